"""What every linear filter does once it is fitted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array
from infomax.blocks import Rows
from infomax.inputs import check_rows, select_columns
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
        rows = check_rows(self, X, reset=False)
        return affine(rows, self.components_, before=self.mean_).collect()

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these codes."""
        return affine(self._check_codes(X), self.mixing_, after=self.mean_).collect()

    def _check_codes(self, X: Any) -> Rows:
        """Codes as rows. A frame that has the output names is matched by name."""
        check_is_fitted(self)
        names = self.get_feature_names_out()
        if set(names) <= set(getattr(X, "columns", ())):
            X = select_columns(X, names)
        codes = ColumnRecord()
        rows = check_rows(codes, X, reset=True)
        if codes.n_features_in_ != len(names):
            raise ValueError(
                f"This filter's code has {len(names)} columns, not {codes.n_features_in_}. "
                "Pass what transform returned."
            )
        return rows

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class ColumnRecord(BaseEstimator):
    """Stands in for a filter while columns other than those of its fitted input are checked."""

    n_features_in_: int

    def fit(self, X: Any, y: Any = None) -> "ColumnRecord":
        check_rows(self, X, reset=True)
        return self


def affine(
    rows: Rows, matrix: Array, *, before: Array | None = None, after: Array | None = None
) -> Rows:
    """The rows `matrix @ (x - before) + after`, worked out in float64 as each block is visited."""
    dtype = np.float32 if rows.dtype == np.float32 else np.float64
    transposed = np.ascontiguousarray(matrix.T)

    def apply(block: Array) -> Array:
        result = (block if before is None else block - before) @ transposed
        if after is not None:
            result += after
        return result.astype(dtype, copy=False)

    return rows.map(apply)
