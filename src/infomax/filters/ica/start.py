"""Where the descent starts, which decides at which of many optima it ends.

A random rotation is improved in three ways, all on samples of the rows: clearly flat-topped
sources are sought, noisy steps settle into a wide basin, and larger samples sharpen the result.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import visit
from infomax.filters.ica.densities import NORMAL_LOG_COSH, LogCosh
from infomax.filters.ica.descent import (
    NATURAL_SCALE,
    Problem,
    SolverSettings,
    Unmixing,
    descend,
    switch_shapes,
)
from infomax.filters.ica.passes import CpuPasses
from infomax.rows.blocks import ArrayRows, Rows, spans

_SAMPLE_BYTES = 2**27
# With this many rows for each entry of the matrix, a sample has the basins of the whole.
_ROWS_AN_ENTRY = 20
_FEWEST_ROWS = 2000
_SAMPLE_RATIO = 4
_WORTH_SAMPLING = 2**19  # Values. Fewer take longer to gather than they save.
_SAMPLE_TOL = 0.3  # Times a sample's own error.
_SAMPLE_STEPS = 100

_SEARCHES = 16
_SEARCH_STEPS = 30
_SEARCH_MOMENTUM = 0.7
_SEARCH_CURVATURE = 0.1
_SEARCH_ROWS = 300  # For each component.
# Flatter than this by both measures, a direction is a source and not a quirk of the sample.
_FLAT_LOG_COSH = NORMAL_LOG_COSH + 0.015
_FLAT_KURTOSIS = -0.6

# Fewer components have so few optima that noisy steps would only cost time.
_FEWEST_TO_ANNEAL = 12
_BATCHES = 8
_EPOCHS = 20
_MOMENTUM = 0.85
_NOISY_CURVATURE = 0.04  # The least that a batch's gradient is divided by.
_FASTEST = 0.15  # Radians a step, for the typical source. Past this, noise undoes what was learnt.
_STEPS_A_CURVATURE = 8
_NEARLY_NORMAL = 0.015  # In `stability`, for a kurtosis of about 0.3.


def rough_estimate(
    rows: Rows,
    n: int,
    settings: SolverSettings,
    rng: np.random.Generator,
) -> Unmixing:
    """A start for the descent on white float32 rows."""
    most = _SAMPLE_BYTES // (4 * n)
    sizes, size = [], min(rows.n_rows // _SAMPLE_RATIO, most)
    smallest = min(max(_ROWS_AN_ENTRY * n * n, _FEWEST_ROWS), most)
    while size >= max(_SAMPLE_RATIO * smallest, _WORTH_SAMPLING // n):
        sizes.append(size)
        size //= _SAMPLE_RATIO
    # The samples share no rows, so that none confirms the noise that another has fitted.
    *larger, first = np.split(rows.sample(sum(sizes) + smallest, rng), np.cumsum(sizes, dtype=int))
    usable = len(first) == rows.n_rows or _whiten_in_place(first)

    flat = _flat_directions(first, rng) if settings.extended and usable else np.empty((0, n))
    rotation = np.linalg.qr(np.vstack([flat, rng.standard_normal((n - len(flat), n))]).T)[0].T
    kinds = np.where(np.arange(n) < len(flat), -1, int(settings.extended))
    scales = 1.0 if settings.orthogonal else NATURAL_SCALE[kinds, None]
    estimate = Unmixing(scales * rotation, LogCosh(kinds))

    if usable and n >= _FEWEST_TO_ANNEAL and len(first) >= _BATCHES * 4 * n:
        batches = [settings.problem(ArrayRows(part)) for part in np.array_split(first, _BATCHES)]
        estimate = _anneal(batches, estimate)
        if settings.extended:
            estimate = _free_hidden_flat_sources(first, estimate, settings, rng)
    is_small = usable and len(first) * _SAMPLE_RATIO <= rows.n_rows
    for part in [first] * is_small + larger[::-1]:
        if part is first or _whiten_in_place(part):
            steps = descend(
                settings.problem(ArrayRows(part)), estimate, _SAMPLE_TOL / np.sqrt(len(part))
            )
            for reached in islice(steps, _SAMPLE_STEPS + 1):
                estimate = Unmixing(reached.unmixing, reached.density)
    return estimate


def _flat_directions(sample: Array, rng: np.random.Generator) -> Array:
    """Orthonormal directions in which white rows are clearly sub-Gaussian, as mains hum is.

    The descent seldom finds such a source among peaked ones: a little of it hides in each. So
    several searches climb E[log cosh], each by FastICA's step for one unit, with momentum.
    """
    n = sample.shape[1]
    rows, count = ArrayRows(sample[: max(_SEARCH_ROWS * n, _FEWEST_ROWS)]), min(_SEARCHES, n)
    passes, density = CpuPasses(rows, np.float32), LogCosh(np.zeros(count, int))
    directions, velocity = rng.standard_normal((count, n)), 0.0
    for _ in range(min(_SEARCH_STEPS, 2 * n)):
        directions = directions + velocity
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        (log_cosh, slope, _), products = passes.means(directions, density, False)
        along = np.vecdot(products, directions)[:, None]
        curvature = np.maximum(along - slope[:, None], _SEARCH_CURVATURE)
        velocity = _SEARCH_MOMENTUM * velocity + (products - along * directions) / curvature

    found = np.empty((0, n))
    for index in np.argsort(-log_cosh)[: np.count_nonzero(log_cosh > _FLAT_LOG_COSH)]:
        new = directions[index] - directions[index] @ found.T @ found
        if new @ new > 0.5:
            squares = (sample[: rows.n_rows] @ directions[index].astype(np.float32)) ** 2
            if np.mean(squares**2) / np.mean(squares) ** 2 - 3 < _FLAT_KURTOSIS:
                found = np.vstack([found, new / np.linalg.norm(new)])
    return found


def _anneal(batches: list[Problem], start: Unmixing) -> Unmixing:
    """Steps on one batch after another, with momentum, that shrink to nothing.

    The batches' noise carries the estimate over the shallow optima that would hold a descent. It
    also keeps a source from fitting the noise of the rows, and so from taking a shape by chance.
    """
    unmixing, density, count = start.unmixing, start.density, _EPOCHS * len(batches)
    assert isinstance(density, LogCosh)
    first = batches[0].measure(unmixing, density, True)
    curvature, velocity = first.curvature, np.zeros_like(unmixing)
    stability = np.zeros(len(unmixing))
    for step in range(count):
        batch = batches[step % len(batches)]
        point = batch.measure(unmixing, density, step < 3 or step % _STEPS_A_CURVATURE == 0)
        if point.curvature is not None:
            curvature = 0.6 * curvature + 0.4 * point.curvature  # type: ignore[operator]
            blended = replace(point, curvature=curvature)
            direct, crossed = batch.preconditioner(blended, _NOISY_CURVATURE)
        direction = direct * point.gradient + crossed * point.gradient.T
        share = (1 - _MOMENTUM) / max(np.abs(direction).max(), 1)
        velocity = _MOMENTUM * velocity + share * direction
        speed = np.linalg.norm(velocity) / np.sqrt(len(velocity))
        rate = min(1, 2 - 2 * step / count) * _FASTEST / max(speed, _FASTEST)
        unmixing = batch.move(unmixing, -rate * velocity)
        stability += point.stability
        if batch is batches[-1]:
            wrong = (density.kinds != 0) & (stability < 0)
            stability[:] = 0
            density, unmixing = switch_shapes(batch, density, unmixing, wrong)
    # Where a few rows hold most of a source, the noise can be too much.
    last = batches[0].measure(unmixing, density, False)
    improved = np.abs(last.gradient).max() < max(np.abs(first.gradient).max(), 1)
    return Unmixing(unmixing, density) if improved else start


def _free_hidden_flat_sources(
    sample: Array, estimate: Unmixing, settings: SolverSettings, rng: np.random.Generator
) -> Unmixing:
    """Start the nearly normal sources afresh if, taken together, they are flat-topped.

    Mixtures of many mildly flat sources are so nearly normal that each can be made to look peaked.
    Mardia's kurtosis of them all is the sum of the true ones, however they are mixed.
    """
    density = estimate.density
    assert isinstance(density, LogCosh)
    point = settings.problem(ArrayRows(sample)).measure(estimate.unmixing, density, False)
    weak = (density.kinds > 0) & (point.stability < _NEARLY_NORMAL)
    if (k := np.count_nonzero(weak)) < 2:
        return estimate
    basis = np.linalg.qr(estimate.unmixing[weak].T @ rng.standard_normal((k, k)))[0]
    fourth = ArrayRows(sample).sum(lambda block: np.sum(np.sum((block @ basis) ** 2, axis=1) ** 2))
    normal = k * (k + 2)
    if fourth / len(sample) > normal - 4 * np.sqrt(8 * normal / len(sample)):
        return estimate
    unmixing = estimate.unmixing.copy()
    unmixing[weak] = basis.T * (1 if settings.orthogonal else NATURAL_SCALE[-1])
    return Unmixing(unmixing, LogCosh(np.where(weak, -1, density.kinds)))


def _whiten_in_place(sample: Array) -> bool:
    """Remove a sample's chance correlations, unless it has missed a rare source altogether."""
    covariance = ArrayRows(sample).sum(lambda block: block.T @ block, 4096) / len(sample)
    variances, axes = np.linalg.eigh(covariance)
    if variances[0] < 0.01:
        return False
    whitener = ((axes / np.sqrt(variances)) @ axes.T).astype(np.float32)

    def whiten(span: slice) -> None:
        sample[span] = sample[span] @ whitener

    visit(whiten, spans(len(sample), 4096), lambda _: None)
    return True
