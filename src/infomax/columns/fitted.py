"""The columns that a model was fitted on."""

import copy
import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from infomax.columns.cells import given_cells, text_columns, to_cells, unseen_values
from infomax.columns.frames_in import TypedTable, column_names, match_frame, read_source
from infomax.columns.frames_out import build_sample, build_table, fill_table, modelled_part
from infomax.columns.fresh_identifiers import SamplePart
from infomax.columns.kinds import Column
from infomax.columns.partitioned_frames import holds_frames, part_cells
from infomax.core.aliases import Array
from infomax.core.messages import warn
from infomax.rows.blocks import Rows
from infomax.rows.checks import open_input

_NAMED_LABELS = 5


class FittedColumns:
    """A model sees only cells. This turns callers' tables into cells, and cells into tables."""

    n_features_in_: int
    columns_: list[Column]
    container_: str | None
    _gives_polars = False
    _part = cast("SamplePart | None", None)  # Of a sample that is made in several.

    def _check_fitted(self) -> None:
        """Only an estimator can be unfitted."""

    @property
    def column_kinds_(self) -> dict[str, str]:
        """Each input column's kind."""
        return {column.name: column.kind for column in self.columns_}

    def describe_columns(self) -> dict[str, str]:
        """Each input column's kind, with its step, point masses or number of labels."""
        self._check_fitted()
        return {column.name: column.describe() for column in self.columns_}

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The modelled columns, each of which has one output."""
        self._check_fitted()
        names = column_names(self) if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and names != column_names(self):
            raise ValueError("input_features is not equal to feature_names_in_.")
        kept = [
            n for n, column in zip(names, self.columns_, strict=True) if column.kind != "ignored"
        ]
        return np.array(kept, dtype=object)

    @property
    def _modelled(self) -> list[Column]:
        return [column for column in self.columns_ if column.kind != "ignored"]

    @property
    def _library(self) -> str | None:
        return "polars" if self._gives_polars else self.container_

    def _cells(self, X: Any) -> Rows:
        self._check_fitted()
        X, columns = open_input(X), self._modelled
        needed = [column.name for column in columns]
        if not holds_frames(X):
            return _cells_naming_unseen(
                read_source(self, X, reset=False, needed=needed, labelled=text_columns(columns)),
                columns,
            )
        parts, names = match_frame(self, X, reset=False, needed=needed)
        labels = dict(zip(names, parts.template.columns, strict=True))
        return part_cells(parts.select([labels[n] for n in needed]), columns, _cells_naming_unseen)

    def _given_cells(self, given: Mapping[Any, Any], n: int) -> Array:
        """`n` rows of cells, blank but for the columns given one value, or `n`."""
        return given_cells(self.columns_, given, n)

    def _builder(self, is_lazy: bool = False) -> Callable[[Array], Any]:
        """The function that makes a table of the modelled columns from cells."""
        # The partitions of a Dask data frame are pandas frames.
        container = "pandas" if is_lazy and self._library else self._library
        return functools.partial(build_table, self._modelled, container=container)

    def _generated_table(self, cells: Array, rng: np.random.Generator, blanks: bool = True) -> Any:
        """New rows with all the input columns. Identifiers have `blanks` as the real ones did."""
        return build_sample(self.columns_, cells, self._library, self._part, rng, blanks)

    def _filled_table(self, X: Any, blank: Array, cells: Array) -> Any:
        """A copy of X in which only the `blank` cells are taken from `cells`."""
        return fill_table(X, column_names(self), self._modelled, blank, cells)

    def _modelled_part(self, table: Any) -> Any:
        return modelled_part(table, self.columns_, hasattr(self, "feature_names_in_"))


Model = TypeVar("Model", bound=FittedColumns)


def on_polars(model: Model, names: list[str]) -> Model:
    """A view of a model that takes and gives Polars frames with these column names."""
    view = copy.copy(model)
    columns = [replace(c, name=name) for c, name in zip(model.columns_, names, strict=True)]
    vars(view).update(
        columns_=columns, feature_names_in_=np.array(names, object), _gives_polars=True
    )
    return view


def in_plain_values(model: Model) -> Model:
    """A view of a model that gives Polars frames of the modelled columns, to compute with.

    Numbers and dates come as such, even if it was fitted on their text.
    """
    view = copy.copy(model)
    view._gives_polars = True
    view.columns_ = [
        replace(column, frame_type=None, is_spelt=False, in_samples=column.kind != "ignored")
        for column in model.columns_
    ]
    return view


def read_in_plain_values(model: FittedColumns, table: Any) -> Any:
    """A table's modelled columns as `in_plain_values` gives them. An unseen label is blank."""
    return in_plain_values(model)._builder()(np.asarray(model._cells(table).collect()))


def sampling_from(model: Model, part: SamplePart) -> Model:
    """A view of a model whose `sample` is one part of a larger one, and repeats no identifier."""
    view = copy.copy(model)
    view._part = part
    return view


def _cells_naming_unseen(source: TypedTable, columns: list[Column]) -> Rows:
    cells = to_cells(source, columns)
    for column in () if cells.is_lazy else columns:
        if column.is_labelled and (shown := unseen_values(source, column, _NAMED_LABELS + 1)):
            warn(
                f"Column {column.name!r} has labels that the model has not seen: "
                f"{', '.join(shown[:_NAMED_LABELS])}{' and more' * (len(shown) > _NAMED_LABELS)}. "
                "They count as very rare, and decode as blanks."
            )
    return cells
