"""Running a saved model over a table, a batch at a time."""

import csv
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import starmap
from typing import Any

import click
import numpy as np
import polars as pl

from infomax.cli.frames import frame_of, write_counting
from infomax.cli.paths import check_output
from infomax.columns.fitted import FittedColumns, in_plain_values, on_polars, sampling_from
from infomax.columns.fresh_identifiers import SamplePart
from infomax.columns.text.spelling import CLOCK, DATE, FAMILIES, NUMBER, Spelling
from infomax.columns.text.survey import Survey
from infomax.core.messages import quoted
from infomax.core.state import estimator_name, stands_in
from infomax.io.models import load, load_to_apply
from infomax.io.tables import (
    ReadOptions,
    Table,
    Wanted,
    check_table_path,
    open_table,
    stores_types,
)
from infomax.io.tables.cells import CellReader
from infomax.io.tables.names import find, numbered
from infomax.io.tables.passages import Passage
from infomax.io.tables.reading import rereadable
from infomax.io.tables.source import batch_rows
from infomax.rows.blocks import spans
from infomax.rows.partitions import Spread

Counted = tuple[pl.DataFrame, Mapping[str, int]]  # A batch's result, and counts to be added up.
NUMBERS = Wanted(Spelling("float"))
_EXAMPLES = {NUMBER: " such as 1234.5", DATE: " such as 2024-01-31", CLOCK: " such as 09:30"}


class SavedModel:
    """A fitted model, seen as something that takes and gives named columns."""

    def __init__(self, model: Any, path: str, method: str, verb: str, jobs: int | None) -> None:
        self.title = estimator_name(model)
        by_rows = self.title != "InfomaxIVA"  # Its echoes would be cut between batches.
        if not (by_rows and hasattr(model, method) and hasattr(model, "n_features_in_")):
            raise ValueError(f"{path} holds a {self.title}, which cannot {verb}.")
        if hasattr(model, "n_jobs"):
            model.n_jobs = jobs
        names = getattr(model, "feature_names_in_", numbered(model.n_features_in_))
        self.names = [str(name) for name in names]
        self.model = _on_polars(model, self.names)
        self.wanted = _wanted_columns(_first_layer(self.model), self.names)
        self.columns = [name for name in self.names if not self.wanted[name].optional]
        self.takes_blanks = stands_in(model) or model.__sklearn_tags__().input_tags.allow_nan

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
        return frame_of(rows, self.columns) if isinstance(rows, np.ndarray) else rows

    def sample(self, part: SamplePart, count: int, **settings: Any) -> pl.DataFrame:
        """One batch of a sample."""
        is_filter = isinstance(self.model, FittedColumns)
        model = sampling_from(self.model, part) if is_filter else self.model
        return self.frame(model.sample(count, **settings))

    def given(self, texts: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """Conditions typed for some columns, read by the same rules as a table's cells."""
        if "given" not in inspect.signature(self.model.sample).parameters:
            raise ValueError(f"A {self.title} cannot hold columns fixed.")
        row: dict[str, str] = {}
        for asked, text in texts:
            if row.setdefault(name := find(asked, self.names), text) != text:
                raise ValueError(
                    f"Column {quoted(name)} is given twice. Write one condition: a range such as "
                    "30..40, or a set such as a,b."
                )
        return {name: _read_condition(name, text, self.wanted[name]) for name, text in row.items()}

    def apply(
        self, work: Callable[[pl.DataFrame, int], pl.DataFrame], *files: Any, **settings: Any
    ) -> None:
        """`apply_to_passages` for work on typed cells. What it leaves alone goes on as typed."""
        self.apply_to_passages(
            lambda batch, number: (batch.restored(work(batch.cells, number)), {}),
            *files,
            **settings,
        )

    def apply_to_passages(
        self,
        work: Callable[[Passage, int], Counted],
        table: str,
        options: ReadOptions,
        output: str | None,
        spread: Spread,
        wanted: Mapping[str, Wanted] | None = None,
        *,
        replaces: bool = False,
        copies: int = 1,
    ) -> Counter[str]:
        """Write `work(batch, its number)` for each batch of the table, read as `wanted`.

        Either `work` passes on the cells that it reads, or it `replaces` them. Batches are smaller
        where it gives several `copies` of each row. Returns the sum of its counts.
        """
        wanted = self.wanted if wanted is None else wanted
        check_output(output, table)
        check_table_path(output)
        needed = [name for name, column in wanted.items() if not column.optional]

        def run(job: tuple[int, Passage]) -> tuple[Counted, int]:
            return work(job[1], job[0]), len(job[1].rows)

        totals = Counter[str]()

        def add_up(result: Counted, n_rows: int) -> tuple[pl.DataFrame, int]:
            totals.update(result[1])
            return result[0], n_rows

        with open_table(table, options, wanted) as opened:

            def parts() -> Iterator[Passage]:
                passages = opened.passages(
                    not stores_types(output), set(needed if replaces else ())
                )
                for cells, rows, originals, spellings in passages:
                    if not self.takes_blanks:
                        self._refuse_blanks(cells[needed], rows, opened.label)
                    for span in spans(len(rows), max(1, batch_rows(cells.width) // copies)):
                        yield Passage(cells[span], rows[span], originals[span], spellings)

            results = starmap(add_up, spread(run, enumerate(parts())))
            write_counting(results, output, opened.row_count)
        return totals

    def _refuse_blanks(self, cells: pl.DataFrame, rows: pl.Series, label: str) -> None:
        for column in cells:
            if column.has_nulls():
                raise ValueError(
                    f"{label}: Row {rows[column.is_null().arg_true()[0]]}, column "
                    f"{quoted(column.name)} is blank, and a {self.title} takes no "
                    "blanks. Fill it, with infomax impute for one, or remove the row."
                )


@contextmanager
def open_to_judge(
    paths: tuple[str, ...], options: ReadOptions, jobs: int | None
) -> Iterator[tuple[Any, Table]]:
    """The model of [MODEL] TABLE, or None; and the table, which is read as that model needs."""
    model = wanted = None
    if len(paths) > 1:
        _check_model_and_table(paths, options)
        loaded = load(paths[0])
        fitted = SavedModel(loaded, paths[0], "describe_columns", "judge a table", jobs)
        if not hasattr(loaded, "feature_names_in_"):
            raise ValueError(f"{paths[0]} was fitted without column names. Give only the table.")
        model, wanted = in_plain_values(fitted.model), fitted.wanted
    with open_table(paths[-1], options, wanted) as table:
        yield model, table


def load_or_fit(
    paths: tuple[str, ...],
    method: str,
    verb: str,
    options: ReadOptions,
    seed: int,
    jobs: int | None,
    spread: Spread,
) -> tuple[SavedModel, str]:
    """The model of MODEL TABLE, or a filter of TABLE if that comes alone; and the table's path."""
    if len(paths) > 1:
        _check_model_and_table(paths, options)
        return SavedModel.load(paths[0], method, verb, jobs), paths[1]
    from infomax.cli.training_table import open_training_table
    from infomax.density.table_learner import TableLearner

    table = click.get_current_context().with_resource(rereadable(paths[0]))
    with open_training_table(table, options, spread) as training:
        model = TableLearner(kinds=training.kinds or None, n_jobs=jobs, random_state=seed)
        return SavedModel(model.fit(training.rows), paths[0], method, verb, jobs), table


def _check_model_and_table(paths: tuple[str, ...], options: ReadOptions) -> None:
    if len(paths) > 2:
        raise click.UsageError("Give a table, or a model and a table.")
    if options.kinds:
        raise click.UsageError("The model has fixed each column's kind, so leave out --kind.")


def _on_polars(model: Any, names: list[str]) -> Any:
    if hasattr(model, "layers_"):
        model.layers_[0] = _on_polars(model.layers_[0], names)
    return on_polars(model, names) if isinstance(model, FittedColumns) else model


def _first_layer(model: Any) -> Any:
    """The estimator that meets the table: the model itself, unless it is a `Stack`."""
    return _first_layer(model.layers_[0]) if hasattr(model, "layers_") else model


def _wanted_columns(model: Any, names: list[str]) -> dict[str, Wanted]:
    if not isinstance(model, FittedColumns):
        return dict.fromkeys(names, NUMBERS)
    return {
        column.name: Wanted(
            column.text_spelling,
            labels=tuple(column.labels) if column.storage == "text" else (),
            optional=column.kind == "ignored",
        )
        for column in model.columns_
    }


def _read_condition(name: str, text: str, wanted: Wanted) -> Any:
    """Whatever reads as one value is one, so that a label may hold a comma or two stops."""
    if not text:
        return None
    is_label = wanted.spelling.type == "text"
    if text in wanted.labels or (".." not in text and "," not in text):
        return _read_cell(name, text, wanted)
    if ".." in text and not is_label:
        ends = (end.strip() for end in text.split("..", 1))
        return slice(*(_read_cell(name, end, wanted) if end else None for end in ends))
    if not is_label and re.fullmatch(r"[^,]*\d,\d[^,]*|[^,]*\d(,\d{3})+[^,]*", text):
        # As in 1,200 or 2,5. For a set of such numbers, put a space after each comma.
        with suppress(ValueError):
            value = _read_cell(name, text, wanted)
            if wanted.spelling.type != "integer" or value == round(value):
                return value
    members = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return {_read_cell(name, member.strip(), wanted) if member else None for member in members}


def _read_cell(name: str, text: str, wanted: Wanted) -> Any:
    if wanted.spelling.type == "text":
        return text
    with suppress(ValueError):
        spelling = Survey({name: {text: 1}}).spelling(name, wanted.spelling)
        if (
            value := CellReader(spelling)(pl.Series(name, [text]), pl.Series([1])).item()
        ) is not None:
            return value
    family = FAMILIES[wanted.spelling.type]
    raise ValueError(
        f"Column {name!r} takes {family}{_EXAMPLES.get(family, '')}, not {quoted(text)}."
    )
