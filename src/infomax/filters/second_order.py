"""Filters that depend on their data only through its mean and covariance."""

from functools import partial
from typing import Any, Self

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice
from infomax.core.state import all_or_nothing
from infomax.filters.covariance import Moments, check_width, measure_ordinary_rows
from infomax.filters.linear import LinearFilter
from infomax.rows.blocks import Rows
from infomax.rows.checks import (
    KnownColumns,
    check_numbers,
    check_rows,
    column_label,
    unchecked_rows,
)


class SecondOrderFilter(LinearFilter):
    """Learns from rows, a stream or a covariance.

    A subclass has the parameter `reject_spikes`, and turns `Moments` into the filter.
    """

    moments_: Moments

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _solve(self, moments: Moments) -> None:
        """Set `components_`, `mixing_` and whatever else the subclass declares."""
        raise NotImplementedError

    @threaded
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from rows, in one pass."""
        self._fit_rows(X)
        return self

    @threaded
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from rows, and return their code."""
        return self._encode(self._fit_rows(X))

    @all_or_nothing
    def _fit_rows(self, X: Any) -> Rows:
        with unchecked_rows(self, X, min_rows=2) as rows:
            self._check_settings()
            moments = self._measure(rows)
        self._learn(moments)
        return rows

    @threaded
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those seen so far. The result is that of `fit` on them all.

        Spikes are judged within each call. There is no filter until two rows have differed.
        """
        first = not hasattr(self, "moments_")
        if not first and self.moments_.count == 0:
            raise ValueError(
                "This filter came from a covariance matrix, so rows cannot be added. Use fit."
            )
        owner = self if first or self.__sklearn_is_fitted__() else self._columns()
        rows = check_rows(owner, X, reset=first)
        self._check_settings()
        moments = self._measure(rows)
        if not first:
            moments = self.moments_.merge(moments)
        if moments.scatter.any():
            return self._learn(moments)
        self.moments_ = moments
        return self

    @threaded
    @all_or_nothing
    def fit_covariance(self, covariance: Any, mean: Any = None) -> Self:
        """Learn from a covariance matrix (columns x columns). `mean` is zero by default."""
        matrix = check_numbers(self, covariance, reset=True).astype(np.float64)
        self._check_settings()
        self._check_covariance(matrix)
        size = len(matrix)
        centre = np.zeros(size) if mean is None else np.array(mean, dtype=np.float64)
        if centre.shape != (size,) or not np.isfinite(centre).all():
            raise ValueError(f"mean must hold {size} finite numbers, one for each column.")
        return self._learn(Moments(0, centre, (matrix + matrix.T) / 2, np.zeros(size)))

    def _measure(self, rows: Rows) -> Moments:
        return measure_ordinary_rows(rows, self.reject_spikes, partial(column_label, self))[1]

    def _check_settings(self) -> None:
        check_choice("reject_spikes", self.reject_spikes, (True, False))
        check_width(self.n_features_in_)
        self._check_parameters()

    def _columns(self) -> KnownColumns:
        """A stream's columns are known even while it has given no filter."""
        columns = KnownColumns()
        names = {"n_features_in_", "feature_names_in_"} & vars(self).keys()
        columns.__dict__.update({name: vars(self)[name] for name in names})
        return columns

    def _check_covariance(self, matrix: Array) -> None:
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"A covariance is square, not {matrix.shape}. For rows, use fit.")
        impossible = (np.diag(matrix) <= 0) & matrix.any(axis=0)
        if len(negative := np.flatnonzero(impossible)):
            raise ValueError(
                f"Column {column_label(self, negative[0])} has a negative variance, or has none "
                "and yet covaries. For rows, use fit."
            )
        spread = np.sqrt(np.diag(matrix))
        if len(faults := np.argwhere(np.abs(matrix - matrix.T) > 1e-5 * np.outer(spread, spread))):
            row, column = faults[0]
            raise ValueError(
                f"A covariance is symmetric, but entries ({row}, {column}) and ({column}, {row}) "
                "differ. For rows, use fit."
            )

    def _learn(self, moments: Moments) -> Self:
        self.moments_, self.mean_ = moments, moments.mean
        self._solve(moments)
        return self
