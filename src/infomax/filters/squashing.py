"""A non-linear filter for sparse, skewed images such as straight lines (Smith 1995, ch. 7)."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr, ndtri, wrightomega
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.messages import warn
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.filters.covariance import measure_ordinary_rows
from infomax.filters.linear import LinearFilter
from infomax.filters.span import log_volume
from infomax.filters.white_filters import whiten
from infomax.progress import progress
from infomax.rows.blocks import Rows, as_float
from infomax.rows.checks import check_rows, column_label, inside_unit_interval

_ROOT_E = np.exp(0.5)


class SquashingFilter(LinearFilter):
    """Outputs f(W (x - mean_) - θ) between 0 and 1, spread as evenly as one such layer can.

    Whitening uses only correlations, so it cannot tell images of lines from Gaussian noise with the
    same spectrum. The thesis proposes two ways past that (Smith 1995, ch. 7), and both find the
    lines as features. For general data, see `InfomaxICA` and `MaxEntFilter`.

    Parameters
    ----------
    method : "entropy" or "moments"
        "entropy" uses logistic units, and climbs the entropy of the outputs. "moments" fits a
        generator, which mixes independent sources z + a·exp(z) with z normal, to the second and
        third moments, and inverts it. It sees nothing in data without skew, such as lines that are
        as often dark as bright, and a source's skewness is matched only up to about 6.
    tol, max_iter
        The relative gain at which to stop, and the limit on steps.
    reject_spikes : bool
        Leave out of the fit, and name, occasional rows that lie far beyond all the others.
    random_state, n_jobs

    Attributes
    ----------
    components_ : (outputs, columns)
    mixing_ : (columns, outputs), the features.
    thresholds_ : (outputs,)
    skews_ : (outputs,), each source's a for "moments"; None for "entropy".
    mean_, n_iter_, converged_

    Examples
    --------
    >>> X = np.random.default_rng(0).exponential(size=(2000, 2)) @ [[1, 1], [0, 1]]
    >>> features = SquashingFilter(random_state=0).fit(X).mixing_
    >>> sorted(np.abs(features[0] / features[1]).round(1).tolist())
    [0.0, 1.0]
    """

    thresholds_: Array
    skews_: Array | None
    n_iter_: int
    converged_: bool

    def __init__(
        self,
        method: str = "entropy",
        *,
        tol: float = 1e-5,
        max_iter: int = 500,
        random_state: Seed = None,
        reject_spikes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.reject_spikes = reject_spikes
        self.n_jobs = n_jobs

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the filter from the rows of X."""
        check_choice("method", self.method, ("entropy", "moments"))
        check_choice("reject_spikes", self.reject_spikes, (True, False))
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        rows = check_rows(self, X, reset=True, min_rows=2)
        label = partial(column_label, self)
        rows, moments = measure_ordinary_rows(rows, self.reject_spikes, label)
        white, span = whiten(moments, "pca-cor")
        if loss := span.describe_loss(label):
            warn(loss)
        rows = rows.map(affine(white.components, before=moments.mean)).cached()

        rng = make_rng(self.random_state)
        rotation, skewness, self.n_iter_ = _most_skewed(
            rows, span.rank, self.tol, self.max_iter, rng
        )
        if self.method == "moments":
            skews, spreads = _match_skewness(skewness)
            weights = spreads[:, None] * rotation
            self.thresholds_, self.skews_ = -skews * _ROOT_E, skews
        else:
            weights, self.thresholds_, self.n_iter_ = _climb(
                rows, rotation, self.tol, self.max_iter
            )
            self.skews_ = None
        self.components_, self.mean_ = weights @ white.components, moments.mean
        self.mixing_ = white.mixing @ np.linalg.inv(weights)
        self.converged_ = self.n_iter_ < self.max_iter
        if not self.converged_:
            message = f"The filter was still improving after {self.max_iter} steps. Raise max_iter."
            warn(message, ConvergenceWarning)
        return self

    def _drives(self, X: Any) -> Rows:
        rows = check_rows(self, X, reset=False).map(as_float)
        return rows.map(affine(self.components_, before=self.mean_, after=-self.thresholds_))

    @threaded
    def transform(self, X: Any) -> Any:
        """The outputs. Far from the training data they round to 0 or 1, and cannot be inverted."""
        drives, skews = self._drives(X), self.skews_
        return drives.map(expit if skews is None else lambda s: ndtr(_unskew(s, skews))).collect()

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows that have these outputs. From uniform noise, this generates new data."""
        codes, skews, thresholds = self._check_codes(X), self.skews_, self.thresholds_

        def unsquash(block: Array) -> Array:
            block = inside_unit_interval(block)
            if skews is None:
                return logit(block) + thresholds
            return ndtri(block) + skews * np.exp(ndtri(block)) + thresholds

        return codes.map(unsquash).map(affine(self.mixing_, after=self.mean_)).collect()

    @threaded
    def score_samples(self, X: Any) -> Any:
        """log |det ∂y/∂x| for each row, in nats, which is also its log-density."""
        drives, skews = self._drives(X), self.skews_
        volume = log_volume(self.mixing_)

        def log_slopes(drive: Array) -> Array:
            if skews is None:
                return -np.abs(drive) - 2 * np.log1p(np.exp(-np.abs(drive)))
            normal = _unskew(drive, skews)
            return -(normal**2 + np.log(2 * np.pi)) / 2 - np.log1p(drive - normal)

        return drives.map(lambda drive: log_slopes(drive).sum(axis=1) - volume).collect()

    def score(self, X: Any, y: Any = None) -> float:
        """The outputs' entropy less the inputs', in nats."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _unskew(sources: Array, skews: Array) -> Array:
    """The z for which z + a·exp(z) is the source."""
    return sources - wrightomega(sources + np.log(skews))


def _match_skewness(skewness: Array) -> tuple[Array, Array]:
    """The a that gives z + a·exp(z) each skewness, and the standard deviation that results."""

    def variance(a: Array) -> Array:
        return 1 + 2 * a * _ROOT_E + a**2 * (np.e**2 - np.e)

    a = np.geomspace(1e-4, 20, 2000)
    third = 3 * a * _ROOT_E + 6 * a**2 * (np.e**2 - np.e)
    third += a**3 * _ROOT_E**3 * (np.e**3 - 3 * np.e + 2)
    skews = np.interp(skewness, third / variance(a) ** 1.5, a)
    return skews, np.sqrt(variance(skews))


def _most_skewed(
    white: Rows, size: int, tol: float, max_iter: int, rng: np.random.Generator
) -> tuple[Array, Array, int]:
    """The rotation whose outputs' own third moments account for most of the third-moment array.

    Returns it, those moments in falling order, and the steps taken.
    """

    def pull_on(rotation: Array) -> Array:
        turn = rotation.T.astype(white.dtype if white.dtype == np.float32 else np.float64)
        return white.sum(lambda block: ((block @ turn) ** 2).T @ block) / white.n_rows

    rotation, before = np.linalg.qr(rng.normal(size=(size, size)))[0], 0.0
    for n_iter in range(1, max_iter + 1):
        pull = pull_on(rotation)
        skewness = np.sum(pull * rotation, axis=1)
        explained = skewness @ skewness
        if abs(explained - before) <= 10 * tol * explained or n_iter == max_iter:
            break
        # Staying close to the old rotation stops outputs with little skew from swinging about.
        left, _, right = np.linalg.svd(skewness[:, None] * pull + 0.1 * explained / size * rotation)
        rotation, before = left @ right, explained
    order = np.argsort(-np.abs(skewness))
    signs = np.where(skewness < 0, -1, 1)
    return (signs[:, None] * rotation)[order], np.abs(skewness)[order], n_iter


def _climb(white: Rows, rotation: Array, tol: float, max_iter: int) -> tuple[Array, Array, int]:
    """The weights and thresholds of logistic units with the greatest output entropy."""
    size = len(rotation)

    def loss(flat: Array) -> tuple[float, Array]:
        weights, thresholds = flat[size:].reshape(size, size), flat[:size]

        def sums(block: Array) -> tuple[float, Array, Array]:
            drive = block @ weights.T - thresholds
            tail = np.exp(-np.abs(drive))
            slope = np.copysign((1 - tail) / (1 + tail), drive)
            return (
                np.abs(drive).sum() + 2 * np.log1p(tail).sum(),
                slope.sum(axis=0),
                slope.T @ block,
            )

        cost, shift, pull = (total / white.n_rows for total in white.sum(sums, 256))
        gradient = pull - np.linalg.inv(weights).T
        return cost - np.linalg.slogdet(weights)[1], np.concatenate([-shift, gradient.ravel()])

    start = np.concatenate([np.zeros(size), rotation.ravel() * np.pi / np.sqrt(3)])
    options = {"maxiter": max_iter, "ftol": tol}
    with progress("Learning") as advance:
        found = minimize(
            loss, start, jac=True, method="L-BFGS-B", options=options, callback=lambda _: advance(1)
        )
    return found.x[size:].reshape(size, size), found.x[:size], max(int(found.nit), 1)
