"""What every estimator on mixed tables shares: reading columns, and naming their kinds."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array
from infomax.blocks import ArrayRows, Rows
from infomax.filters.density.cells import to_cells, unseen_values
from infomax.filters.density.columns import Column
from infomax.filters.density.parted import holds_frames, part_cells, survey
from infomax.filters.density.schema import infer_columns
from infomax.filters.density.sources import Source, match_frame, read_source
from infomax.filters.density.witnesses import find_witnesses
from infomax.inputs import open_input
from infomax.messages import warn

_NAMED_LABELS = 5


class TableEstimator(BaseEstimator):
    """An estimator that takes arrays and frames of numbers, labels, dates and blanks."""

    columns_: list[Column]
    container_: str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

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
        X = open_input(X)
        if holds_frames(X):
            source = survey(*match_frame(self, X, reset=True), self.kinds)
        else:
            source = read_source(self, X, reset=True)
        if source.rows.n_rows < 2:
            raise ValueError(
                f"A fit needs at least 2 rows, and the table has {source.rows.n_rows}."
            )
        sample = source.rows.sample(sample_size(len(source.fields)), rng)
        extremes, exceptions = find_witnesses(source.rows, sample)
        sample = np.concatenate([sample, exceptions])
        self.columns_ = infer_columns(source, np.concatenate([sample, extremes]), self.kinds)
        self.container_ = source.container
        sampled = to_cells(source._replace(rows=ArrayRows(sample)), self._modelled)
        return to_cells(source, self._modelled), sampled.collect(8192)

    def _cells(self, X: Any) -> Rows:
        check_is_fitted(self)
        X, columns = open_input(X), self._modelled
        needed = [column.name for column in columns]
        if not holds_frames(X):
            return _cells_naming_unseen(read_source(self, X, reset=False, needed=needed), columns)
        parts, names = match_frame(self, X, reset=False, needed=needed)
        labels = dict(zip(names, parts.template.columns, strict=True))
        return part_cells(parts.select([labels[n] for n in needed]), columns, _cells_naming_unseen)


def _cells_naming_unseen(source: Source, columns: list[Column]) -> Rows:
    cells = to_cells(source, columns)
    for column in () if cells.is_lazy else columns:
        if column.is_labelled and (shown := unseen_values(source, column, _NAMED_LABELS + 1)):
            warn(
                f"Column {column.name!r} has labels that the model has not seen: "
                f"{', '.join(shown[:_NAMED_LABELS])}{' and more' * (len(shown) > _NAMED_LABELS)}. "
                "They count as very rare, and decode as blanks."
            )
    return cells
