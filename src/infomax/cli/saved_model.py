"""Running a saved model over a table, a batch at a time."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import numpy as np
import polars as pl
from sklearn.utils import get_tags

from infomax.cli.frames import frame_of, write_counting
from infomax.cli.paths import check_output
from infomax.core.messages import quoted
from infomax.io.models import load
from infomax.io.tables import (
    ReadOptions,
    Wanted,
    check_table_path,
    open_table,
    read_cells,
    stores_types,
)
from infomax.io.tables.names import numbered
from infomax.io.tables.source import Batch, batch_rows
from infomax.rows.partitions import Spread

_TYPES: dict[str, Any] = {"text": "text", "boolean": "boolean", "date": "date", "datetime": "date"}


class SavedModel:
    """A fitted estimator, seen as something that takes and gives named columns."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.named = hasattr(model, "feature_names_in_")
        names = model.feature_names_in_ if self.named else numbered(model.n_features_in_)
        self.names = [str(name) for name in names]
        self.wanted = _wanted_columns(_first_layer(model), self.names)
        self.columns = [name for name in self.names if not self.wanted[name].optional]

    @classmethod
    def load(cls, path: str, method: str, verb: str, jobs: int | None) -> "SavedModel":
        model = load(path)
        if not (hasattr(model, method) and hasattr(model, "n_features_in_")):
            raise ValueError(f"{path} holds a {type(model).__name__}, which cannot {verb}.")
        if "n_jobs" in model.get_params():
            model.set_params(n_jobs=jobs)
        if getattr(first := _first_layer(model), "container_", None):
            first.container_ = "polars"  # Whichever library's frame it was fitted on.
        return cls(model)

    def code_names(self) -> list[str]:
        if hasattr(self.model, "describe_columns"):
            return self.columns
        return [str(name) for name in self.model.get_feature_names_out()]

    def rows(self, frame: pl.DataFrame) -> Any:
        """The model's columns, in the form that it was fitted on."""
        if self.named:
            return frame[self.columns]
        absent = [pl.lit(None, pl.Float64).alias(n) for n in self.names if n not in self.columns]
        return frame[self.columns].with_columns(absent)[self.names].to_numpy()

    def frame(self, rows: Any) -> pl.DataFrame:
        """Rows that the model gave back, as a frame of the columns that it models."""
        if not self.named or isinstance(rows, np.ndarray):
            rows = frame_of(rows, self.names if rows.shape[1] == len(self.names) else self.columns)
        seconds = pl.selectors.duration().dt.total_seconds(fractional=True)
        return rows[self.columns].with_columns(seconds)

    def filled(self, frame: pl.DataFrame, rows: Any) -> pl.DataFrame:
        """The frame with its blanks, and nothing else, taken from rows that the model gave."""
        return frame.with_columns(frame[new.name].fill_null(new) for new in self.frame(rows))

    def given(self, texts: Mapping[str, str]) -> dict[Any, Any]:
        """Values typed for some columns, as the model's `sample` takes them."""
        if "given" not in inspect.signature(self.model.sample).parameters:
            raise ValueError(f"A {type(self.model).__name__} cannot hold columns fixed.")
        values = read_cells(texts, self.wanted)
        return values if self.named else {self.names.index(n): v for n, v in values.items()}

    def apply(
        self,
        work: Callable[[pl.DataFrame, int], pl.DataFrame],
        table: str,
        options: ReadOptions,
        output: str | None,
        spread: Spread,
        wanted: Mapping[str, Wanted] | None = None,
        copies: int = 1,
    ) -> None:
        """Write `work(batch, its number)` for each batch of the table, read as `wanted`.

        Batches are smaller where `work` gives several `copies` of each row.
        """
        wanted = self.wanted if wanted is None else wanted
        check_output(output, table)
        check_table_path(output)
        needed = [name for name, column in wanted.items() if not column.optional]
        takes_blanks = get_tags(self.model).input_tags.allow_nan
        typed = stores_types(output)

        def run(job: tuple[int, tuple[pl.DataFrame, bool]]) -> tuple[pl.DataFrame, int]:
            number, (part, is_alone) = job
            result = work(part, number)
            if typed and not is_alone:
                result = _floats_stay_floats(part, result)
            return result, part.height

        with open_table(table, options, wanted) as opened:

            def parts() -> Iterator[tuple[pl.DataFrame, bool]]:
                for cells, rows in opened.batches(fixed_types=typed):
                    if not takes_blanks:
                        self._refuse_blanks(cells[needed], rows, opened.label)
                    for part in cells.iter_slices(max(1, batch_rows(cells.width) // copies)):
                        yield part, part.height == len(rows) and not opened.is_long

            write_counting(spread(run, enumerate(parts())), output, opened.row_count)

    def _refuse_blanks(self, cells: pl.DataFrame, rows: pl.Series, label: str) -> None:
        for column in cells:
            if column.has_nulls():
                raise ValueError(
                    f"{label}: Row {rows[column.is_null().arg_true()[0]]}, column "
                    f"{quoted(column.name)} is blank, and a {type(self.model).__name__} takes no "
                    "blanks. Fill it, with infomax impute for one, or remove the row."
                )


def read_for_model(
    paths: tuple[str, ...], options: ReadOptions, jobs: int | None
) -> tuple[Batch, Any]:
    """Read MODEL TABLE."""
    if len(paths) > 2:
        raise click.UsageError("Give a table, or a model and a table.")
    if options.kinds:
        raise click.UsageError("The model has fixed each column's kind, so leave out --kind.")
    fitted = SavedModel.load(paths[0], "describe_columns", "judge a table", jobs)
    if not fitted.named:
        raise ValueError(f"{paths[0]} was fitted without column names. Give only the table.")
    with open_table(paths[1], options, fitted.wanted) as opened:
        return opened.whole(), fitted.model


def _first_layer(model: Any) -> Any:
    """The estimator that meets the table: the model itself, unless it is a `Stack`."""
    return _first_layer(model.layers_[0]) if hasattr(model, "layers_") else model


def _wanted_columns(model: Any, names: list[str]) -> dict[str, Wanted]:
    if not hasattr(model, "describe_columns"):
        return dict.fromkeys(names, Wanted("number"))
    return {
        name: Wanted(
            _TYPES.get(column.storage, "number"),
            labels=tuple(column.labels) if column.storage == "text" else (),
            optional=column.kind == "ignored",
        )
        for name, column in zip(names, model.columns_, strict=True)
    }


def _floats_stay_floats(given: pl.DataFrame, result: pl.DataFrame) -> pl.DataFrame:
    """Results that are whole in one batch may have fractions in the next."""
    floats = {column.name for column in given if column.dtype.is_float()}
    whole = (column for column in result if column.name in floats and column.dtype.is_integer())
    return result.with_columns(column.cast(pl.Float64) for column in whole)
