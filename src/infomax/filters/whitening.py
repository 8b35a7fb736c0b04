"""Whitening: the maximum-entropy filter for Gaussian data (Smith 1995, ch. 4)."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from infomax.aliases import Array, Seed
from infomax.filters.covariance import Moments, Span, find_span, graded_svd, leading_signs
from infomax.filters.second_order import SecondOrderFilter
from infomax.inputs import check_choice, check_number, check_rows, column_label, make_rng
from infomax.parallel import threaded

METHODS = ("zca", "pca", "cholesky", "zca-cor", "pca-cor")
SAFE_CONDITION = 1e10
_LARGEST_ERROR = 1e-4


@dataclass(frozen=True)
class WhiteFilter:
    """A filter (outputs x columns) and its generator (columns x outputs).

    `columns` gives the column that each output stands for, if the method pairs them.
    """

    components: Array
    mixing: Array
    columns: Array | None = None

    def rotated(self, rotation: Array, columns: Array | None = None) -> "WhiteFilter":
        return WhiteFilter(rotation @ self.components, self.mixing @ rotation.T, columns)

    def first(self, count: int) -> "WhiteFilter":
        """The leading outputs, each signed so that its largest loading is positive."""
        signs = leading_signs(self.mixing.T[:count])
        return WhiteFilter(self.components[:count] * signs[:, None], self.mixing[:, :count] * signs)


class WhiteningFilter(SecondOrderFilter):
    """A filter with uncorrelated outputs of variance 1, and so a Gaussian model of the data.

    A subclass has the parameters `shrinkage` and `ridge`.
    """

    columns_: Array | None
    shrinkage_: float

    def sample(self, n: int = 1, random_state: Seed = None) -> Array:
        """New rows with the data's mean and covariance: white noise through the generator."""
        check_is_fitted(self)
        check_number("n", n, at_least=1, whole=True)
        return self.inverse_transform(
            make_rng(random_state).normal(size=(n, len(self.components_)))
        )

    @threaded
    def score_samples(self, X: Any) -> Any:
        """Each row's Gaussian log-density in nats, within the directions that the filter keeps."""
        rows, mean, components = check_rows(self, X, reset=False), self.mean_, self.components_
        peak = -self._log_volume - len(components) * np.log(2 * np.pi) / 2
        return rows.map(
            lambda block: peak - np.sum(((block - mean) @ components.T) ** 2, axis=1) / 2
        ).collect()

    @cached_property
    def _log_volume(self) -> float:
        return float(np.log(graded_svd(self.mixing_)[1]).sum())

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density of the rows, in nats."""
        return float(self.score_samples(X).mean())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Outputs that each stand for one column keep its name; others are numbered."""
        numbered = super().get_feature_names_out(input_features)
        if self.columns_ is None:
            return numbered
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.columns_]

    def _check_parameters(self) -> None:
        check_number("ridge", self.ridge, at_least=0)
        if self.shrinkage != "auto":
            check_number("shrinkage", self.shrinkage, at_least=0, at_most=1)

    def _regularised(self, moments: Moments) -> Moments:
        auto = self.shrinkage == "auto"
        self.shrinkage_ = best_shrinkage(moments) if auto else float(self.shrinkage)
        if not (self.shrinkage_ or self.ridge):
            return moments
        covariance = moments.covariance * (1 - self.shrinkage_)
        np.fill_diagonal(covariance, np.diag(moments.covariance) + self.ridge)
        return Moments(0, moments.mean, covariance, np.zeros(len(covariance)))

    def _keep(self, white: WhiteFilter) -> None:
        self.__dict__.pop("_log_volume", None)
        self.components_, self.mixing_, self.columns_ = (
            white.components,
            white.mixing,
            white.columns,
        )

    def _report_rank(self, span: Span, n_outputs: int) -> None:
        if n_outputs < span.rank or span.rank == len(span.scale):
            return
        if 0 < self.moments_.count <= span.rank + 1:
            message = (
                "There are too few rows to fill every direction, so the filter has fewer outputs "
                "than columns. Add rows, or set shrinkage='auto'."
            )
        else:
            loss = span.describe_loss(lambda column: column_label(self, column))
            message = f"{loss} The filter has {n_outputs} outputs."
        warnings.warn(message, stacklevel=2)


class Whitening(WhiteningFilter):
    """A linear filter whose outputs are uncorrelated, each with variance 1.

    For Gaussian data this is the maximum-entropy filter (Smith 1995, ch. 4); it leaves any other
    dependence in place. The five methods (Kessy, Lewin and Strimmer 2018) differ by a rotation.

    The outputs are always white. If flat, duplicated or dependent columns lower the rank, there are
    fewer outputs than columns, and a warning names the cause. A covariance too ill-conditioned to
    whiten in float64 is refused.

    Parameters
    ----------
    method : "zca", "pca", "cholesky", "zca-cor" or "pca-cor"
        "zca" stays closest to the input, and "pca" orders outputs by the variance they explain. The
        "-cor" forms do the same for standardised columns, so units do not matter. With "cholesky",
        each output is the part of its column that the earlier columns do not predict.
    n_components : int, optional
        Keep only this many principal directions.
    cutoff : float
        Drop principal directions with less than this share of the largest one's variance.
    shrinkage : float from 0 to 1, or "auto"
        Scale all correlations by 1 - shrinkage first. "auto" suits few rows of many columns.
    ridge : float
        Add this to every variance first. With either remedy it is the altered covariance that is
        whitened, so weak directions come out with a variance under 1.
    n_jobs : int, optional
        Threads; every core by default.

    Attributes
    ----------
    components_ : (outputs, columns), the filter.
    mixing_ : (columns, outputs), the generator.
    mean_ : (columns,)
    columns_ : (outputs,), the column that each output stands for; None for the PCA methods.
    shrinkage_ : the shrinkage used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2)) @ [[2, 1], [0, 1]]
    >>> np.allclose(np.cov(Whitening().fit_transform(X).T), np.eye(2))
    True
    """

    def __init__(
        self,
        method: str = "zca",
        *,
        n_components: int | None = None,
        cutoff: float = 0.0,
        shrinkage: float | str = 0.0,
        ridge: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.cutoff = cutoff
        self.shrinkage = shrinkage
        self.ridge = ridge
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("method", self.method, METHODS)
        check_number("cutoff", self.cutoff, at_least=0, at_most=1)
        if self.n_components is not None:
            limits = {"at_least": 1, "at_most": self.n_features_in_}
            check_number("n_components", self.n_components, **limits, whole=True)

    def _solve(self, moments: Moments) -> None:
        moments = self._regularised(moments)
        white, span = whiten(moments, self.method, self.n_components, self.cutoff)
        self._keep(white)
        if len(white.components) != self.n_components:
            self._report_rank(span, len(white.components))


def whiten(
    moments: Moments, method: str, n_components: int | None = None, cutoff: float = 0.0
) -> tuple[WhiteFilter, Span]:
    """A whitening filter for these moments, and the span within which it works."""
    standardised = method.endswith("-cor")
    principal, span = principal_filter(moments, standardised)
    if span.rank == 0:
        raise ValueError("Every column is flat, so there is nothing to whiten.")
    unit = np.where(span.scale > 0, span.scale, 1.0)[:, None]
    variances = span.variances if standardised else np.sum(principal.mixing**2, axis=0)
    count = min(int(np.sum(variances >= cutoff * variances[0])), n_components or span.rank)
    white = principal.first(count)

    weakest = 1 / np.max(np.sum((white.components * unit.T) ** 2, axis=1))
    if span.rank < np.count_nonzero(span.scale) and weakest < 10 * span.floor:
        raise _ill_conditioned("its weakest directions fade into rounding error")

    own_scale = method == "zca-cor" or (method == "zca" and np.ptp(span.scale) == 0)
    if own_scale and count == len(unit):
        white = _symmetric(span)
    elif not method.startswith("pca"):
        columns = _representative_columns(white.mixing / unit)
        loadings = (white.mixing / unit if standardised else white.mixing)[columns]
        if method == "cholesky":
            white = _triangular(white, loadings, columns)
        else:
            left, _, right = graded_svd(loadings)
            white = white.rotated(left @ right, columns)
    check_whiteness(white.components, moments.covariance, span.variances[0] / weakest)
    return white, span


def principal_filter(moments: Moments, standardised: bool = False) -> tuple[WhiteFilter, Span]:
    """The filter whose outputs are the principal components, largest first, and their span."""
    variances = np.diag(moments.scatter)
    if not standardised and variances.min() > 1e-4 * variances.max():
        # Columns of like size and full rank need only one decomposition.
        span = find_span(moments, common_unit=True)
        if span.rank == len(variances) and span.variances[-1] > 1e-7 * span.variances[0]:
            return WhiteFilter(span.whitener, span.generator), span
    span = find_span(moments)
    white = WhiteFilter(span.whitener, span.generator)
    if standardised or span.rank == 0:
        return white, span
    return white.rotated(span.principal_rotation()), span


def _representative_columns(loadings: Array) -> Array:
    """As many columns as there are outputs, far from dependent. Of twins, the first is chosen."""
    n_columns, n_outputs = loadings.shape
    if n_columns == n_outputs:
        return np.arange(n_columns)
    basis = np.linalg.qr(loadings)[0].T * np.linspace(1, 0.999, n_columns)
    return np.sort(scipy.linalg.qr(basis, mode="r", pivoting=True)[1][:n_outputs])


def _symmetric(span: Span) -> WhiteFilter:
    """ZCA in the span's own scale, at full rank."""
    shrunk, grown = span.axes * span.variances**-0.25, span.axes * span.variances**0.25
    mixing = span.scale[:, None] * (grown @ grown.T)
    return WhiteFilter(shrunk @ shrunk.T / span.scale, mixing, np.arange(span.rank))


def _triangular(white: WhiteFilter, loadings: Array, columns: Array) -> WhiteFilter:
    basis, triangle = np.linalg.qr(loadings.T)
    white = white.rotated((basis * np.sign(np.diag(triangle))).T, columns)
    if len(columns) < len(white.mixing):
        return white
    mixing = np.tril(white.mixing)
    inverse = scipy.linalg.solve_triangular(mixing, np.eye(len(mixing)), lower=True)
    return WhiteFilter(inverse, mixing, columns)


def check_whiteness(components: Array, covariance: Array, condition: float) -> None:
    """Refuse a filter that rounding has spoilt, and warn of one that it has touched."""
    if condition <= SAFE_CONDITION:
        return
    error = np.abs(components @ covariance @ components.T - np.eye(len(components))).max()
    if not error <= _LARGEST_ERROR:
        raise _ill_conditioned(f"its condition number is {condition:.1e}")
    warnings.warn(
        f"The covariance has condition number {condition:.1e}, so the outputs are white only to "
        f"{error:.0e}, and noise in the input is greatly amplified. Consider a ridge or a cutoff.",
        stacklevel=2,
    )


def _ill_conditioned(reason: str) -> ValueError:
    return ValueError(
        f"This covariance cannot be whitened: {reason}. Set a ridge (try 1e-6 of a typical "
        "variance), or drop the weak directions with Whitening's cutoff (try 1e-8)."
    )


def best_shrinkage(moments: Moments) -> float:
    """The shrinkage of least squared error in Gaussian correlations (Schäfer and Strimmer 2005)."""
    if moments.count == 0:
        raise ValueError("shrinkage='auto' needs rows, not a covariance. Give it a number instead.")
    spread = np.sqrt(np.diag(moments.scatter))
    live = spread > 0
    correlations = moments.scatter[np.ix_(live, live)] / np.outer(spread[live], spread[live])
    squares = correlations[np.triu_indices(len(correlations), 1)] ** 2
    if not squares.any():
        return 0.0
    return float(min(1, np.sum((1 - squares) ** 2) / (moments.count - 1) / squares.sum()))
