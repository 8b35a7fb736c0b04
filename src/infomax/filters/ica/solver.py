"""The stages of an ICA fit: growing samples, then all the rows, in float32 while that will do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from infomax.core.affine import affine
from infomax.core.aliases import Array
from infomax.filters.ica.densities import LogCosh, fit_log_spline
from infomax.filters.ica.descent import NATURAL_SCALE, Problem, Unmixing, descend
from infomax.rows.blocks import ArrayRows, Rows

_SAMPLE_BYTES = 2**27
_SAMPLE_RATIO = 4
_LEAST_ROWS = 50
_SAMPLE_TOL = 0.3
_SAMPLE_STEPS = 100
# Float32 passes measure the gradient to about 1e-7.
_TRUSTED_IN_FLOAT32 = 1e-6
_ADAPTIVE_ROUNDS = 20
_STEPS_PER_ROUND = 20


@dataclass(frozen=True)
class Settings:
    """The parameters of `InfomaxICA` that the solver needs."""

    extended: bool
    orthogonal: bool
    adaptive: bool
    tol: float
    max_iter: int


def solve(
    white: Rows,
    n_components: int,
    settings: Settings,
    rng: np.random.Generator,
    start: Unmixing | None = None,
    on_step: Callable[[Unmixing], object] = lambda estimate: None,
) -> Unmixing:
    """Unmix float64 rows of mean 0 and covariance I.

    `on_step` sees the estimate after each step on all the rows. Given one of those as `start`, a
    fit carries on from there.
    """
    rounded = white.map(lambda block: block.astype(np.float32)).cached()
    fast = Problem(rounded, np.float32, settings.orthogonal)

    def advance(problem: Problem, estimate: Unmixing, tol: float, steps: int) -> Unmixing:
        first = estimate.n_iter
        steps = max(min(steps, settings.max_iter - first), 0)
        for reached in islice(descend(problem, estimate, tol), steps + 1):
            if reached.n_iter > first:
                on_step(reached)
        return reached

    estimate = start or _rough_estimate(rounded, n_components, settings, rng)
    if settings.adaptive:
        if isinstance(estimate.density, LogCosh):
            estimate = advance(fast, estimate, 1e-3, 2 * _STEPS_PER_ROUND)
        for _ in range(_ADAPTIVE_ROUNDS):
            density = fit_log_spline(rounded.map(affine(estimate.unmixing)))
            before = replace(estimate, density=density)
            estimate = advance(fast, before, max(settings.tol, 1e-4), _STEPS_PER_ROUND)
            if _largest_turn(before.unmixing, estimate.unmixing) < 0.01:
                break
    estimate = advance(fast, estimate, max(0.8 * settings.tol, 8e-8), settings.max_iter)
    if settings.tol < _TRUSTED_IN_FLOAT32 or estimate.gradient >= settings.tol:
        exact = Problem(white, np.float64, settings.orthogonal)
        estimate = advance(exact, estimate, settings.tol, settings.max_iter)
    return estimate


def _rough_estimate(rows: Rows, n: int, settings: Settings, rng: np.random.Generator) -> Unmixing:
    """A random rotation, improved on ever larger samples, each to the precision it can give."""
    kind = int(settings.extended)
    rotation = np.linalg.qr(rng.standard_normal((n, n)))[0]
    scale = 1.0 if settings.orthogonal else NATURAL_SCALE[kind]
    estimate = Unmixing(scale * rotation, LogCosh(np.full(n, kind)))

    sizes, size = [], min(rows.n_rows // _SAMPLE_RATIO, _SAMPLE_BYTES // (4 * n))
    while size >= max(_LEAST_ROWS * n, 2000):
        sizes.append(size)
        size //= _SAMPLE_RATIO
    sample = rows.sample(sum(sizes), rng) if sizes else np.empty((0, n))
    # The samples share no rows, so that none confirms the noise that another has fitted.
    for part in reversed(np.split(sample, np.cumsum(sizes, dtype=int))[:-1]):
        if _whiten_in_place(part):
            problem = Problem(ArrayRows(part), np.float32, settings.orthogonal)
            steps = descend(problem, estimate, _SAMPLE_TOL / np.sqrt(len(part)))
            for reached in islice(steps, min(_SAMPLE_STEPS, settings.max_iter) + 1):
                estimate = Unmixing(reached.unmixing, reached.density)
    return estimate


def _whiten_in_place(sample: Array) -> bool:
    """Remove a sample's chance correlations, unless it has missed a rare source altogether."""
    covariance = ArrayRows(sample).sum(lambda block: block.T @ block, 4096) / len(sample)
    variances, axes = np.linalg.eigh(covariance)
    if variances[0] < 0.01:
        return False
    whitener = ((axes / np.sqrt(variances)) @ axes.T).astype(np.float32)
    for block in np.array_split(sample, len(sample) // 4096 + 1):
        block[:] = block @ whitener
    return True


def _largest_turn(before: Array, after: Array) -> float:
    """The largest angle, in radians, between a row of one matrix and that of the other."""
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    return float(np.arccos(min(np.min(np.sum(before * after, axis=1) / lengths), 1.0)))
