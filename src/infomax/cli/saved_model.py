"""Running a saved model over a table, a batch at a time."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import numpy as np
import polars as pl

from infomax.cli.frames import frame_of, write_counting
from infomax.cli.paths import check_output
from infomax.columns.fitted import FittedColumns, on_polars
from infomax.core.messages import quoted
from infomax.io.models import load, load_to_apply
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
    """A fitted model, seen as something that takes and gives named columns."""

    def __init__(self, model: Any, path: str, method: str, verb: str, jobs: int | None) -> None:
        is_filter = type(model).__name__ == "TableModel"
        self.title = "MaxEntFilter" if is_filter else type(model).__name__
        if not (hasattr(model, method) and hasattr(model, "n_features_in_")):
            raise ValueError(f"{path} holds a {self.title}, which cannot {verb}.")
        if hasattr(model, "n_jobs"):
            model.n_jobs = jobs
        names = getattr(model, "feature_names_in_", numbered(model.n_features_in_))
        self.names = [str(name) for name in names]
        self.model = _on_polars(model, self.names)
        self.wanted = _wanted_columns(_first_layer(self.model), self.names)
        self.columns = [name for name in self.names if not self.wanted[name].optional]
        self.takes_blanks = is_filter or model.__sklearn_tags__().input_tags.allow_nan

    @classmethod
    def load(cls, path: str, method: str, verb: str, jobs: int | None) -> "SavedModel":
        return cls(load_to_apply(path), path, method, verb, jobs)

    def code_names(self) -> list[str]:
        return [str(name) for name in self.model.get_feature_names_out()]

    def rows(self, frame: pl.DataFrame) -> Any:
        """The model's columns, in the form that it takes."""
        rows = frame[self.columns]
        return rows if hasattr(self.model, "feature_names_in_") else rows.to_numpy()

    def frame(self, rows: Any) -> pl.DataFrame:
        """Rows that the model gave back, as a frame."""
        if isinstance(rows, np.ndarray):
            return frame_of(rows, self.columns)
        return rows.with_columns(pl.selectors.duration().dt.total_seconds(fractional=True))

    def filled(self, frame: pl.DataFrame, rows: Any) -> pl.DataFrame:
        """The frame with its blanks, and nothing else, taken from rows that the model gave."""
        return frame.with_columns(frame[new.name].fill_null(new) for new in self.frame(rows))

    def given(self, texts: Mapping[str, str]) -> dict[Any, Any]:
        """Values typed for some columns, as the model's `sample` takes them."""
        if "given" not in inspect.signature(self.model.sample).parameters:
            raise ValueError(f"A {self.title} cannot hold columns fixed.")
        return read_cells(texts, self.wanted)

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
                    if not self.takes_blanks:
                        self._refuse_blanks(cells[needed], rows, opened.label)
                    for part in cells.iter_slices(max(1, batch_rows(cells.width) // copies)):
                        yield part, part.height == len(rows) and not opened.is_long

            write_counting(spread(run, enumerate(parts())), output, opened.row_count)

    def _refuse_blanks(self, cells: pl.DataFrame, rows: pl.Series, label: str) -> None:
        for column in cells:
            if column.has_nulls():
                raise ValueError(
                    f"{label}: Row {rows[column.is_null().arg_true()[0]]}, column "
                    f"{quoted(column.name)} is blank, and a {self.title} takes no "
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
    model = load(paths[0])
    fitted = SavedModel(model, paths[0], "describe_columns", "judge a table", jobs)
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(f"{paths[0]} was fitted without column names. Give only the table.")
    with open_table(paths[1], options, fitted.wanted) as opened:
        return opened.whole(), fitted.model


def _on_polars(model: Any, names: list[str]) -> Any:
    if hasattr(model, "layers_"):
        model.layers_[0] = _on_polars(model.layers_[0], names)
    return on_polars(model, names) if isinstance(model, FittedColumns) else model


def _first_layer(model: Any) -> Any:
    """The estimator that meets the table: the model itself, unless it is a `Stack`."""
    return _first_layer(model.layers_[0]) if hasattr(model, "layers_") else model


def _wanted_columns(model: Any, names: list[str]) -> dict[str, Wanted]:
    if not isinstance(model, FittedColumns):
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
