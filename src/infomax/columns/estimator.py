"""What every estimator on mixed tables shares: learning what its columns are."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.columns.fitted import FittedColumns
from infomax.columns.frames_in import match_frame, read_source
from infomax.columns.learning import learn_columns
from infomax.columns.partitioned_frames import holds_frames, read_partitions
from infomax.core.aliases import Array
from infomax.rows.blocks import Rows
from infomax.rows.checks import open_input


class TableEstimator(FittedColumns, BaseEstimator):
    """An estimator that takes arrays and frames of numbers, labels, dates and blanks."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    def _learn_columns(
        self, X: Any, rng: np.random.Generator, sample_size: Any
    ) -> tuple[Rows, Array]:
        """Infer the columns. Returns all the cells, and a sample of `sample_size(columns)` rows."""
        X = open_input(X)
        if holds_frames(X):
            source = read_partitions(*match_frame(self, X, reset=True), self.kinds)
        else:
            source = read_source(self, X, reset=True)
        return learn_columns(self, source, self.kinds, rng, sample_size)
