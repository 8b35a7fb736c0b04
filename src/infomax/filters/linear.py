"""What every linear filter does once it is fitted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array
from infomax.blocks import Rows, block_length, subtract_row
from infomax.inputs import check_codes, check_rows
from infomax.parallel import threaded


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
        codes = affine(rows, self.components_, before=self.mean_, single=single)
        return codes.collect(block_length(len(self.mean_)))

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes."""
        return affine(self._check_codes(X), self.mixing_, after=self.mean_).collect()

    def _cancels_little(self) -> bool:
        """Whether no output is so small a difference of large terms that float32 would blur it."""
        return bool(np.max(self.components_**2 @ np.sum(self.mixing_**2, axis=1)) < 300)

    def _check_codes(self, X: Any) -> Rows:
        """Codes as rows. A frame that has the output names is matched by name."""
        check_is_fitted(self)
        return check_codes(X, self.get_feature_names_out())

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def affine(
    rows: Rows,
    matrix: Array,
    *,
    before: Array | None = None,
    after: Array | None = None,
    single: bool = False,
) -> Rows:
    """The rows `matrix @ (x - before) + after`, worked out in float64 unless `single`."""
    dtype = np.float32 if rows.dtype == np.float32 else np.float64
    working = np.float32 if single else np.float64
    transposed = matrix.T.astype(working, order="C")
    origin = None if before is None else before.astype(working)
    if single and before is not None:
        # With a large offset, what rounding took from the origin would show in the result.
        lost = matrix @ (origin - before)
        if np.abs(lost).max() > 1e-5:
            after = lost if after is None else after + lost

    def apply(block: Array) -> Array:
        result = (block if origin is None else subtract_row(block, origin)) @ transposed
        if after is not None:
            result += after
        return result.astype(dtype, copy=False)

    return rows.map(apply)
