"""Infomax independent component analysis: the linear maximum-entropy filter."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from infomax.core.affine import affine, subtract_row
from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.choices import DEVICES, MAX_STARTS
from infomax.core.messages import warn
from infomax.core.parallel import thread_count, threaded
from infomax.core.parameters import check_choice, check_number, make_rng, nats_in
from infomax.core.state import all_or_nothing
from infomax.filters.covariance import measure_moments
from infomax.filters.ica import passes
from infomax.filters.ica.densities import LogCosh, SourceDensity, marginal_entropies
from infomax.filters.ica.descent import SolverSettings, Unmixing
from infomax.filters.ica.solver import solve
from infomax.filters.linear import LinearFilter
from infomax.filters.span import Span, find_span, leading_signs, log_volume
from infomax.filters.spikes import find_spikes
from infomax.progress import progress
from infomax.rows.blocks import Rows
from infomax.rows.checkpoints import resuming
from infomax.rows.checks import check_rows, column_label


class InfomaxICA(LinearFilter):
    """Find the independent sources of which the columns are linear mixtures.

    It maximises the likelihood of independent sources, which is also the entropy of the sources
    after each has passed through its own distribution function (Bell and Sejnowski 1995). It cannot
    separate two normal sources, nor mixtures with delays or echoes, and it needs many more rows
    than the square of the component count to be reliable.

    Components are ordered by the share of the standardised columns' variance that they explain, and
    signed so that their largest standardised weight in `mixing_` is positive. Sources have the
    scale that their densities prefer, or variance 1 if `orthogonal`.

    Parameters
    ----------
    n_components : int, float or None
        How many sources. Fewer than the rank keeps the leading principal components of the
        standardised columns; a fraction keeps that share of their variance. None is the rank.
    extended : bool
        Let each source be sub-Gaussian (mains hum, say) as well as super-Gaussian.
    orthogonal : bool
        Keep the sources exactly uncorrelated, as FastICA does.
    tol : float
        Stop when no entry of the relative gradient is larger.
    adaptive : bool
        Learn each source's density as a spline. Slower, and separates real signals better.
    n_starts : int
        Fit this many starts, up to 100, keep the most likely, and measure `stability_`.
    device : "cpu" or "cuda"
        Where the passes over the rows run. "cuda" needs an NVIDIA GPU and the `cuda` extra.
    max_iter : int
        The most steps on all the rows. Cheaper steps on samples of them come first.
    reject_spikes : bool
        Leave out of the fit, and name, occasional rows that lie far beyond all the others.
    warm_start : bool
        Begin from the previous fit.
    random_state : int, generator or None
        Chooses the start. On real data, different starts end at slightly different optima.
    n_jobs : int or None
        Threads; None is every core. The result does not depend on it.

    Attributes
    ----------
    components_ : array (components, columns)
        The unmixing matrix: sources are `(X - mean_) @ components_.T`.
    mixing_ : array (columns, components)
        Each source's pattern over the columns.
    mean_ : array (columns,)
    density_ : LogCosh or LogSpline
        The sources' densities.
    stability_ : array (components,), or None for one start
        ICASSO's index of how well each component recurs over the starts, from 0 to 1.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sources = np.column_stack([rng.laplace(size=5000), rng.uniform(-1, 1, 5000)])
    >>> found = InfomaxICA(random_state=0).fit_transform(sources @ [[1, 2], [3, 1]])
    >>> np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    density_: SourceDensity
    stability_: Array | None
    n_iter_: int
    converged_: bool

    def __init__(
        self,
        n_components: int | float | None = None,
        extended: bool = True,
        orthogonal: bool = False,
        tol: float = 1e-6,
        *,
        adaptive: bool = False,
        n_starts: int = 1,
        device: str = "cpu",
        max_iter: int = 2000,
        reject_spikes: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.extended = extended
        self.orthogonal = orthogonal
        self.tol = tol
        self.adaptive = adaptive
        self.n_starts = n_starts
        self.device = device
        self.max_iter = max_iter
        self.reject_spikes = reject_spikes
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None, *, checkpoint: FilePath | None = None) -> Self:
        """Learn the sources of X (rows x columns).

        A fit that was stopped resumes from the file `checkpoint`, which is deleted at the end.
        """
        if checkpoint is not None and self.device == "cuda":
            raise ValueError("A fit on a GPU keeps no checkpoint. Leave it out, or use the CPU.")
        settings = self._settings()
        warm = self.warm_start and self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=not warm, min_rows=2)
        with resuming(checkpoint, self) as kept:
            self._fit(kept.watch(rows), settings, make_rng(kept.seed), warm)
        return self

    def _fit(
        self, rows: Rows, settings: SolverSettings, rng: np.random.Generator, warm: bool
    ) -> None:
        label = partial(column_label, self)
        if self.reject_spikes:
            rows = find_spikes(rows, label).mended
        moments = measure_moments(rows)
        span = find_span(moments, digitised=True)
        n = self._component_count(span)
        if n == span.rank < len(span.scale) and n != self.n_components:
            warn(f"{span.describe_loss(label)} Fitting {n} components.")

        # The solver averages over n rows, where the covariance divides by n − 1.
        correction = math.sqrt(rows.n_rows / (rows.n_rows - 1))
        whitener, generator = span.whitener[:n] * correction, span.generator[:, :n] / correction
        mean, transposed = moments.mean, np.ascontiguousarray(whitener.T)
        white = rows.map(lambda block: subtract_row(block, mean) @ transposed)
        start = self._previous_estimate(generator) if warm else None
        with progress("Unmixing") as advance:
            found, stability = solve(white, n, settings, rng, start, lambda _: advance(1))

        mixing = generator @ np.linalg.inv(found.unmixing)
        live = span.scale > 0
        patterns = mixing[live] / span.scale[live, None]
        explained = np.sum(patterns**2, axis=0) * np.sum(found.unmixing**2, axis=1)
        order, signs = np.argsort(-explained, kind="stable"), leading_signs(patterns.T)
        self.components_ = (signs[:, None] * found.unmixing @ whitener)[order]
        self.mixing_ = (mixing * signs)[:, order]
        self.mean_ = mean
        self.density_ = found.density.rearranged(order, signs)
        self.stability_ = None if stability is None else stability[order]
        self.n_iter_ = max(found.n_iter, 1)
        self.converged_ = found.gradient < self.tol
        if not self.converged_:
            remedy = "max_iter or tol" if found.n_iter >= self.max_iter else "tol"
            warn(
                f"ICA did not converge: after {found.n_iter} steps the gradient is "
                f"{found.gradient:.1e}, above tol={self.tol:g}. Raise {remedy}, or fit fewer "
                "components.",
                ConvergenceWarning,
            )

    def _settings(self) -> SolverSettings:
        for name in ("extended", "orthogonal", "adaptive", "reject_spikes", "warm_start"):
            check_choice(name, getattr(self, name), (True, False))
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        check_number("n_starts", self.n_starts, at_least=1, at_most=MAX_STARTS, whole=True)
        check_choice("device", self.device, DEVICES)
        return SolverSettings(
            self.extended,
            self.orthogonal,
            self.adaptive,
            self.tol,
            self.max_iter,
            self.n_starts,
            thread_count(self.n_jobs),
            passes.open_cuda() if self.device == "cuda" else None,
        )

    def _component_count(self, span: Span) -> int:
        wanted = self.n_components
        if wanted is None:
            return span.rank
        if isinstance(wanted, Real) and 0 < wanted < 1:
            explained = np.cumsum(span.variances) / np.sum(span.variances)
            return min(int(np.searchsorted(explained, wanted)) + 1, span.rank)
        check_number("n_components", wanted, at_least=1, at_most=len(span.scale), whole=True)
        return min(int(wanted), span.rank)

    def _previous_estimate(self, generator: Array) -> Unmixing:
        """The last fit, as it acts on the new white rows."""
        unmixing, density, n = self.components_ @ generator, self.density_, generator.shape[1]
        if len(unmixing) != n or np.linalg.matrix_rank(unmixing) < n:
            raise ValueError(
                f"The {len(unmixing)} components of the last fit do not span the {n} dimensions "
                "wanted now. Fit with warm_start=False."
            )
        if self.orthogonal:
            unmixing = scipy.linalg.polar(unmixing)[0]
        else:  # The new rows may be in other units.
            lengths = np.linalg.norm(unmixing, axis=1, keepdims=True)
            unmixing = np.where((lengths > 0.1) & (lengths < 100), unmixing, unmixing / lengths)
        was_extended = density.kinds.all() if isinstance(density, LogCosh) else None
        if was_extended != self.extended and not (was_extended is None and self.adaptive):
            density = LogCosh(np.full(n, int(self.extended)))
        return Unmixing(unmixing, density)

    @threaded
    def score_samples(self, X: Any) -> Any:
        """Each row's log-density in nats.

        With fewer components than columns, it is the density within the span of `mixing_`.
        """
        rows = check_rows(self, X, reset=False)
        unmixing, mean, density = self.components_, self.mean_, self.density_
        volume = log_volume(self.mixing_)
        return rows.map(
            lambda block: density.log_density(unmixing @ (block - mean).T).sum(axis=0) - volume
        ).collect()

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density in nats a row."""
        return float(np.mean(self.score_samples(X)))

    @threaded
    def remove(self, X: Any, components: int | Iterable[int]) -> Any:
        """X without these components. Whatever lies outside all the components is kept."""
        rows = check_rows(self, X, reset=False)
        chosen = chosen_components(components, len(self.components_))
        projection = np.eye(len(self.mean_)) - self.mixing_[:, chosen] @ self.components_[chosen]
        return rows.map(affine(projection, before=self.mean_, after=self.mean_)).collect()

    @threaded
    def information_removed(self, X: Any, unit: str = "nats") -> float:
        """The mutual information among the columns of X, less that among its sources, per row.

        It needs only one-dimensional entropies, and compares decompositions without favouring any
        density (Delorme et al. 2012). With k components and more columns, the columns are the k
        most distinct ones, as rebuilt from the sources.
        """
        size = nats_in(unit)
        rows = check_rows(self, X, reset=False, min_rows=2)
        mean = rows.sum(lambda block: block.sum(axis=0, dtype=np.float64)) / rows.n_rows
        lengths = np.linalg.norm(self.mixing_, axis=1, keepdims=True)
        patterns = self.mixing_ / np.where(lengths > 0, lengths, 1)
        distinct = scipy.linalg.qr(patterns.T, mode="r", pivoting=True)[1]
        square = patterns[distinct[: len(self.components_)]]
        before = marginal_entropies(rows.map(affine(square @ self.components_, before=mean)))
        after = marginal_entropies(rows.map(affine(self.components_, before=mean)))
        return float(before.sum() - after.sum() - np.linalg.slogdet(square)[1]) / size


def chosen_components(components: int | Iterable[int], count: int) -> list[int]:
    """The distinct component numbers, each of which must exist."""
    chosen = list(components) if isinstance(components, Iterable) else [components]
    for number in chosen:
        if isinstance(number, bool) or not isinstance(number, Integral) or not 0 <= number < count:
            raise ValueError(f"There is no component {number}: they run from 0 to {count - 1}.")
    return sorted({int(number) for number in chosen})
