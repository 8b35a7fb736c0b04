"""The mathematics of the Kohonen map: its start, its batch step and its online rule."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import exp32
from infomax.filters.span import leading_signs
from infomax.networks.codebook import NO_UNIT, Coordinates, nearest
from infomax.networks.grid import Grid
from infomax.rows.blocks import ArrayRows, Rows

# The online neighbourhood ends at this many radii, where its weight is about 1%.
REACH = 3.0
_EXACT_PCA_COLUMNS = 256
_SAMPLED_STEPS, _SMALL_TABLE_STEPS = 18, 12
_ROWS_PER_UNIT = (1, 6)
# A small map samples as if it had this many units, or it would miss a population of 1%.
_LEAST_UNITS = 400


def principal_sheet(sample: Array, grid: Grid) -> Array:
    """Units spread over the plane of the two principal components, the first along the long side.

    A torus has no corners to pin, so each of its two circles is laid in a principal plane. Where
    the data have too few dimensions, the spare side fills the gaps between the other's units:
    units that start as one would never part.
    """
    mean = sample.mean(axis=0)
    axes = _principal_axes(sample - mean, 4)
    lengths, n_gaps = np.linalg.norm(axes, axis=1), max(grid.rows, grid.columns)
    rank = max(int(np.sum(lengths * n_gaps >= lengths[0])), 1)
    for spare in range(rank, len(axes)):
        axes[spare] += axes[spare - rank] / n_gaps
    across, down = grid.positions.T
    sides = [(across, float(grid.columns)), (down, grid.rows * grid.row_height)]
    sides.sort(key=lambda side: -side[1])
    if grid.toroidal:
        angles = [2 * np.pi * place / length for place, length in sides]
        loadings = [*map(np.cos, angles), *map(np.sin, angles)]
    else:
        loadings = [(place - place.mean()) * 3 / length for place, length in sides]
    return mean + np.column_stack(loadings) @ axes[: len(loadings)]


def _principal_axes(centred: Array, count: int) -> Array:
    """`count` rows: the principal directions times their standard deviations, then zeros."""
    if centred.shape[1] > _EXACT_PCA_COLUMNS:
        _, sizes, directions = randomized_svd(centred, count, random_state=0)
    else:
        squares, vectors = np.linalg.eigh(centred.T @ centred)
        sizes, directions = np.sqrt(np.abs(squares[::-1][:count])), vectors.T[::-1][:count]
    # An eigenvector's sign is arbitrary, and would mirror the map.
    signs = leading_signs(directions)
    axes = np.zeros((count, centred.shape[1]))
    axes[: len(sizes)] = directions * (signs * sizes / np.sqrt(len(centred)))[:, None]
    return axes


@dataclass(frozen=True)
class BatchStep:
    """One update of every unit. `rows` are float32, within the map's frame.

    The units go `stride` times as far as the batch rule says.
    """

    rows: Rows
    radius: float
    stride: float = 1.0


def full_steps(
    rows: Rows, frame: Coordinates, radii: tuple[float, float], count: int
) -> list[BatchStep]:
    """The classic plan: `count` passes over all the rows, ending at the last radius."""
    prepared = rows.map(frame.enter_single)
    return [BatchStep(prepared, radius) for radius in np.geomspace(radii[1], radii[0], count)[::-1]]


def sample_size(grid: Grid) -> int:
    """How many rows `sampled_steps` can use."""
    return 2 * _ROWS_PER_UNIT[1] * max(grid.n_units, _LEAST_UNITS)


def sampled_steps(
    rows: Rows, sample: Array, frame: Coordinates, radii: tuple[float, float], grid: Grid
) -> list[BatchStep]:
    """Many quick steps on growing parts of a sample, then one pass over all the rows.

    A wide neighbourhood averages many rows, so a small sample is enough to order the map. A wide
    last radius is reached only in the full pass, which tightens the fit before the sheet has time
    to fold. A narrow one is reached sooner, because units need several steps to leave the gaps.
    """
    first, last = radii
    pool = ArrayRows(sample).map(frame.enter_single).collect()
    n_units = max(grid.n_units, _LEAST_UNITS)
    # Steps that can only go over the same rows again add little.
    count = _SAMPLED_STEPS if len(pool) >= _ROWS_PER_UNIT[1] * n_units else _SMALL_TABLE_STEPS
    sizes = np.geomspace(*_ROWS_PER_UNIT, count) * n_units
    next_to_last = last * np.clip(1.2 * last, 1, 1.5)
    widths = np.geomspace(first, max(min(first, next_to_last), last), count)
    steps: list[BatchStep] = []
    start = 0
    for size, radius in zip(sizes.astype(int), widths, strict=True):
        start = start if start + size <= len(pool) else 0
        # The batch rule creeps towards its fixed point, so overshooting gets there sooner. The
        # first steps shrink the sheet so much that overshooting would turn it inside out.
        stride = 1.0 if len(steps) < 2 else 1.4
        steps.append(BatchStep(ArrayRows(pool[start : start + size]), radius, stride))
        start += size
    return [*steps, BatchStep(rows.map(frame.enter_single), last)]


def learn_batch(units: Array, won: tuple[Array, Array], step: BatchStep, grid: Grid) -> Array:
    """Move each unit to the mean of the rows, weighted by how near it their winners lie.

    `won` is the `sums_by_winner` of the step's rows.
    """
    smoothed = grid.smooth(np.hstack(won), step.radius)
    sums, counts = smoothed[:, : units.shape[1]], smoothed[:, units.shape[1] :]
    means = np.divide(sums, counts, out=units.copy(), where=counts > 0)
    return means if step.stride == 1 else units + step.stride * (means - units)


@kernel
def learn_online(
    block: Array, weights: Array, rates: Array, radii: Array, down: Array, across: Array
) -> Array:
    """Kohonen's rule on float32 rows, with weights as inputs x units and a Grid's tables.

    Returns each row's winner, or `NO_UNIT` if the row is wholly blank.
    """
    n_inputs, n_units = weights.shape
    n_rows, n_columns = len(down), across.shape[2]
    costs = np.empty(n_units, np.float32)
    pull = np.empty(n_units, np.float32)
    winners = np.empty(len(block), np.int64)
    for t in range(len(block)):
        x = block[t]
        for unit in range(n_units):
            costs[unit] = 0
        winner, winners[t] = nearest(x, weights, costs), NO_UNIT
        row, column = divmod(winner, n_columns)
        reach = np.float32((REACH * radii[t]) ** 2)
        first, last = 0, n_rows - 1
        while down[row, first] > reach:
            first += 1
        while down[row, last] > reach:
            last -= 1
        for r in range(first, last + 1):
            gaps = across[row % 2, r % 2, column]
            for c in range(n_columns):
                pull[np.uint64(r * n_columns + c)] = down[row, r] + gaps[c]
        # Whole groups of 32 leave the vectorised loops no remainder. Unsigned indices need no wrap.
        start = first * n_columns
        stop = min(start + ((last + 1 - first) * n_columns + 31) // 32 * 32, n_units)
        for unit in range((last + 1) * n_columns, stop):
            pull[unit] = 2 * reach
        band = range(np.uint64(start), np.uint64(stop))
        rate, falloff = np.float32(rates[t]), np.float32(-0.5 / radii[t] ** 2)
        for u in band:
            pull[u] = rate * exp32(pull[u] * falloff) * np.float32(pull[u] <= reach)
        for j in range(n_inputs):
            value = x[j]
            if not np.isnan(value):
                winners[t] = winner
                for u in range(np.uint64(start), np.uint64(stop)):
                    weights[j, u] += pull[u] * (value - weights[j, u])
    return winners
