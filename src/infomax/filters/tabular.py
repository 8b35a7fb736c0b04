"""What every estimator on mixed tables shares: reading columns, and naming their kinds."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array
from infomax.blocks import ArrayRows, Rows
from infomax.filters.density.columns import Column
from infomax.filters.density.mixture import UNSEEN
from infomax.filters.density.schema import infer_columns, to_cells
from infomax.filters.density.sources import Source, read_source


class TableEstimator(BaseEstimator):
    """An estimator that takes arrays and frames of numbers, labels, dates and blanks."""

    columns_: list[Column]
    container_: str | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    @property
    def column_kinds_(self) -> dict[str, str]:
        """Each input column's kind."""
        return {column.name: column.kind for column in self.columns_}

    def describe_columns(self) -> dict[str, str]:
        """Each input column's kind, with its step, point masses or number of labels."""
        check_is_fitted(self)
        return {column.name: column.describe() for column in self.columns_}

    @property
    def _modelled(self) -> list[Column]:
        return [column for column in self.columns_ if column.kind != "ignored"]

    def _learn_columns(
        self, X: Any, rng: np.random.Generator, sample_size: Any
    ) -> tuple[Rows, Array]:
        """Infer the columns. Returns all the cells, and a sample of `sample_size(columns)` rows."""
        vars(self).pop("columns_", None)
        source = read_source(self, X, reset=True)
        if source.rows.n_rows < 2:
            raise ValueError(
                f"A fit needs at least 2 rows, and the table has {source.rows.n_rows}."
            )
        sample = source.rows.sample(sample_size(len(source.fields)), rng)
        self.columns_, self.container_ = infer_columns(source, sample, self.kinds), source.container
        sampled = to_cells(source._replace(rows=ArrayRows(sample)), self._modelled)
        return to_cells(source, self._modelled), sampled.collect(8192)

    def _cells(self, X: Any) -> Rows:
        check_is_fitted(self)
        columns = self._modelled
        source = read_source(self, X, reset=False, needed=[column.name for column in columns])
        cells = to_cells(source, columns)
        _name_unseen(source, columns, cells)
        return cells


def _name_unseen(source: Source, columns: list[Column], cells: Rows) -> None:
    labelled = [j for j, column in enumerate(columns) if column.is_labelled]
    if not labelled or not isinstance(cells, ArrayRows):
        return
    unseen = cells.map(lambda block: block[:, labelled] == UNSEEN).collect(16384)
    names = [field.name for field in source.fields]
    for a in np.flatnonzero(unseen.any(0)):
        j = names.index(columns[labelled[a]].name)
        field = source.fields[j]
        values = np.unique(source.rows.collect()[unseen[:, a], j])
        shown = [
            repr(field.vocabulary[int(v)]) if field.vocabulary else f"{v:g}" for v in values[:5]
        ]
        warnings.warn(
            f"Column {field.name!r} has labels that the model has not seen: {', '.join(shown)}"
            f"{' and more' * (len(values) > 5)}. They count as very rare, and decode as blanks.",
            stacklevel=2,
        )
