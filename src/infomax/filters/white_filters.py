"""From a covariance to the filters that whiten it (Kessy, Lewin and Strimmer 2018)."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtrtri

from infomax.core.aliases import Array
from infomax.core.messages import warn
from infomax.filters.covariance import Moments
from infomax.filters.span import Span, find_span, graded_svd, is_plainly_full_rank, leading_signs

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


def whiten(
    moments: Moments, method: str, n_components: int | None = None, cutoff: float = 0.0
) -> tuple[WhiteFilter, Span]:
    """A whitening filter for these moments, and the span within which it works."""
    standardised = method.endswith("-cor")
    span = find_span(moments) if standardised else _span_in_own_units(moments)
    own_scale = method == "zca-cor" or (method == "zca" and _has_one_scale(span))
    condition = span.variances[0] / span.variances[-1]
    cut = min(span.rank, n_components or span.rank) < len(span.scale) or cutoff * condition > 1
    if own_scale and not cut:
        white = _symmetric(span)
        check_whiteness(white.components, moments, condition)
        return white, span

    principal = WhiteFilter(span.whitener, span.generator) if standardised else _principal(span)
    unit = np.where(span.scale > 0, span.scale, 1.0)[:, None]
    variances = span.variances if standardised else np.sum(principal.mixing**2, axis=0)
    count = min(int(np.sum(variances >= cutoff * variances[0])), n_components or span.rank)
    white = principal.first(count)

    weakest = 1 / np.max(np.sum((white.components * unit.T) ** 2, axis=1))
    if span.rank < np.count_nonzero(span.scale) and weakest < 10 * span.floor:
        raise _ill_conditioned("its weakest directions fade into rounding error")

    if not method.startswith("pca"):
        columns = _representative_columns(white.mixing / unit)
        loadings = (white.mixing / unit if standardised else white.mixing)[columns]
        if method == "cholesky":
            white = _triangular(white, loadings, columns)
        else:
            left, _, right = graded_svd(loadings)
            white = white.rotated(left @ right, columns)
    check_whiteness(white.components, moments, span.variances[0] / weakest)
    return white, span


def principal_filter(moments: Moments) -> WhiteFilter:
    """The filter whose outputs are the principal components, largest first."""
    span = _span_in_own_units(moments)
    return _principal(span).first(span.rank)


def _span_in_own_units(moments: Moments) -> Span:
    """Columns of like size and full rank share one scale, which spares a second decomposition."""
    variances = moments.scatter.diagonal()
    if variances.min() > 1e-4 * variances.max():
        span = find_span(moments, common_unit=True)
        if span.rank == len(variances) and span.variances[-1] > 1e-7 * span.variances[0]:
            return span
    return find_span(moments)


def _has_one_scale(span: Span) -> bool:
    return bool((span.scale == span.scale[0]).all())


def _principal(span: Span) -> WhiteFilter:
    white = WhiteFilter(span.whitener, span.generator)
    return white if _has_one_scale(span) else white.rotated(span.principal_rotation())


def plain_cholesky(moments: Moments) -> WhiteFilter | None:
    """The Cholesky filter without an eigendecomposition, if no direction is at all weak."""
    if not is_plainly_full_rank(moments):
        return None
    return _from_lower(np.linalg.cholesky(moments.covariance))


def _from_lower(mixing: Array) -> WhiteFilter:
    return WhiteFilter(dtrtri(mixing, lower=True)[0], mixing, np.arange(len(mixing)))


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
    return white if len(columns) < len(white.mixing) else _from_lower(np.tril(white.mixing))


def check_whiteness(components: Array, moments: Moments, condition: float) -> None:
    """Refuse a filter that rounding has spoilt, and warn of one that it has touched."""
    if condition <= SAFE_CONDITION:
        return
    error = np.abs(components @ moments.covariance @ components.T - np.eye(len(components))).max()
    if not error <= _LARGEST_ERROR:
        raise _ill_conditioned(f"its condition number is {condition:.1e}")
    warn(
        f"The covariance has condition number {condition:.1e}, so the outputs are white only to "
        f"{error:.0e}, and noise in the input is greatly amplified. Consider a ridge or a cutoff."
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
