"""The stages of an ICA fit: each start in float32, then the best one in float64 if need be."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from infomax.core.affine import affine
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.filters.ica.densities import NORMAL_LOG_COSH, LogCosh, fit_log_spline
from infomax.filters.ica.descent import Problem, SolverSettings, Unmixing, descend
from infomax.filters.ica.start import rough_estimate
from infomax.rows.blocks import ArrayRows, Rows

# Float32 passes measure the gradient to about 1e-7.
_TRUSTED_IN_FLOAT32 = 1e-6
# Splines are refitted in rounds, stiff at first, until no source turns by `_SETTLED` radians.
_STIFF_ROUNDS = (1.5, 1.5, 1.5, 0.15, 0.15, 0.015, 0.0015)
_SUPPLE_ROUNDS = 6
_SETTLED = 0.03
_STEPS_PER_ROUND = 20
# Below this many multiplications a pass, threads gain more from a start each than from its blocks.
_SMALL_PASS = 2**27


def solve(
    white: Rows,
    n_components: int,
    settings: SolverSettings,
    rng: np.random.Generator,
    start: Unmixing | None = None,
    on_step: Callable[[Unmixing], object] = lambda estimate: None,
) -> tuple[Unmixing, Array | None]:
    """Unmix float64 rows of mean 0 and covariance I. With several starts, give `stability` too.

    `on_step` sees the estimate after each step on all the rows. Given one of those as `start`, the
    first start carries on from there.
    """
    rounded = white.map(lambda block: block.astype(np.float32)).cached()
    fast = settings.problem(rounded)

    def advance(problem: Problem, estimate: Unmixing, tol: float, steps: int) -> Unmixing:
        first = estimate.n_iter
        steps = max(min(steps, settings.max_iter - first), 0)
        for reached in islice(descend(problem, estimate, tol), steps + 1):
            if reached.n_iter > first:
                on_step(reached)
        return reached

    def adapt(estimate: Unmixing) -> Unmixing:
        """A spline fits the noise of the source that it is given, and so holds it where it is."""
        loose, stiffnesses = max(settings.tol, 1e-4), [0.0] * _SUPPLE_ROUNDS
        if isinstance(estimate.density, LogCosh):
            estimate = advance(fast, estimate, loose / 3, settings.max_iter // 2)
            stiffnesses = [*_STIFF_ROUNDS, *stiffnesses]
        for stiffness in stiffnesses:
            density = fit_log_spline(rounded.map(affine(estimate.unmixing)), stiffness=stiffness)
            before = replace(estimate, density=density)
            estimate = advance(fast, before, loose, _STEPS_PER_ROUND)
            if not stiffness and _largest_turn(before.unmixing, estimate.unmixing) < _SETTLED:
                break
        return estimate

    def fit(number: int) -> Unmixing:
        estimate = (number == 0 and start) or rough_estimate(
            rounded, n_components, settings, np.random.default_rng(seeds[number])
        )
        if settings.adaptive:
            estimate = adapt(estimate)
        return advance(fast, estimate, max(0.8 * settings.tol, 8e-8), settings.max_iter)

    seeds = rng.integers(2**63, size=settings.n_starts)
    # A card, a cluster and a checkpoint each take one pass at a time.
    side_by_side = (
        isinstance(rounded, ArrayRows)
        and not settings.card
        and (
            settings.n_starts >= settings.n_threads or white.n_rows * n_components**2 < _SMALL_PASS
        )
    )
    fits = list((parallel_map if side_by_side else map)(fit, range(settings.n_starts)))
    fits.sort(key=lambda estimate: _misfit(estimate, settings.orthogonal))
    best = fits[0]
    is_stuck = best.gradient >= settings.tol and best.n_iter < settings.max_iter
    if settings.tol < _TRUSTED_IN_FLOAT32 or is_stuck:
        del fast  # Its rows leave the card.
        best = advance(settings.problem(white, np.float64), best, settings.tol, settings.max_iter)
    others = [estimate.unmixing for estimate in fits[1:]]
    return best, stability(best.unmixing, others) if others else None


def _misfit(estimate: Unmixing, orthogonal: bool) -> float:
    """The negative log-likelihood; or, for fixed shapes at a fixed variance, FastICA's contrast.

    The likelihood would there mostly count the flat-topped sources.
    """
    if not isinstance(density := estimate.density, LogCosh):
        return estimate.loss
    if orthogonal:
        return estimate.loss - NORMAL_LOG_COSH * density.kinds.sum()
    return estimate.loss + density.log_masses.sum()


def stability(unmixing: Array, others: list[Array]) -> Array:
    """ICASSO's index of each component (Himberg, Hyvärinen and Esposito 2004), on white rows.

    A component's cluster holds its match in each other fit. The index is the mean size of the
    correlations within the cluster, less that of those between it and all the other estimates.
    """
    kept, *rest = (w / np.linalg.norm(w, axis=1, keepdims=True) for w in (unmixing, *others))
    matched = [w[linear_sum_assignment(np.abs(kept @ w.T), maximize=True)[1]] for w in rest]
    fits, n = [kept, *matched], len(kept)
    within, between = np.zeros(n), np.zeros(n)
    for one in fits:
        sizes = sum(np.abs(one @ other.T) for other in fits)
        within += np.diag(sizes) - 1
        between += np.sum(sizes, axis=1) - np.diag(sizes)
    count = len(fits)
    return np.clip(within / (count * (count - 1)) - between / (count**2 * max(n - 1, 1)), 0, 1)


def _largest_turn(before: Array, after: Array) -> float:
    """The largest angle, in radians, between a row of one matrix and that of the other."""
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    return float(np.arccos(min(np.min(np.sum(before * after, axis=1) / lengths), 1.0)))
