"""What every linear filter does once it is fitted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.core.affine import affine
from infomax.core.aliases import Array
from infomax.core.parallel import threaded
from infomax.rows.blocks import Rows, block_length
from infomax.rows.checks import check_codes, check_rows


class LinearFilter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A code y = components_ @ (x - mean_), and its inverse x = mixing_ @ y + mean_.

    A subclass has an `n_jobs` parameter, and its `fit` sets `components_` (outputs x columns),
    `mixing_` (columns x outputs) and `mean_` (columns) in float64.
    """

    components_: Array
    mixing_: Array
    mean_: Array
    n_features_in_: int

    @threaded
    def transform(self, X: Any) -> Any:
        """The code of each row: float32 for float32 input, otherwise float64."""
        return self._encode(check_rows(self, X, reset=False))

    def _encode(self, rows: Rows) -> Any:
        single = rows.dtype == np.float32 and self._cancels_little()
        codes = rows.map(affine(self.components_, before=self.mean_, single=single))
        return codes.collect(block_length(len(self.mean_)))

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes."""
        return self._check_codes(X).map(affine(self.mixing_, after=self.mean_)).collect()

    def _cancels_little(self) -> bool:
        """Whether no output is so small a difference of large terms that float32 would blur it."""
        return bool(np.max(self.components_**2 @ np.sum(self.mixing_**2, axis=1)) < 300)

    def _check_codes(self, X: Any) -> Rows:
        check_is_fitted(self)
        return check_codes(self, X, len(self.components_))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
