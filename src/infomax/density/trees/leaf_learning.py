"""Choosing a number's leaves: where to cut, and which values recur or lie in heaps."""

import itertools
import math
from dataclasses import replace

import numpy as np

from infomax.columns.grids import RECURRING, decimal_places
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.trees.leaves import UNSEEN, NumberLeaves, ValueGrid
from infomax.density.trees.questions import Questions, middle
from infomax.density.trees.rhythm import Rhythm, find_rhythm

# Leaves hold about equal shares of the rows, unless that makes them small. Among few values each
# that recurs has its own, and among many, each that has a fair share.
_LEAVES, _FEWEST_IN_LEAF = (48, 96), 32
_FEW_VALUES, _HEAP_SHARE = 128, 1 / 400
_WIDE_GAP, _MOST_GAPS = 30.0, 64  # Times the spacing beside it.
# Another column's value may lie exactly midway between two, and decode to either side of a cut.
_OFF_CENTRE = 0.5 + math.pi / 1000
_LATTICE = 256  # The most round numbers of one size that a leaf lists.
_MOST_POINTS = 16 * _LATTICE


def number_leaves(
    column: Column, values: Array, calendar: Array | None = None, grid: ValueGrid | None = None
) -> tuple[NumberLeaves, float]:
    """The leaves of a column's values, and the nats a row that its atoms gain over even leaves.

    `calendar` lists the only values that are possible, if a rule does.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if calendar is not None:
        grid = ValueGrid(
            float(np.gcd.reduce(np.diff(calendar).astype(np.int64))), float(calendar[0])
        )
    elif not grid and (calendar := _rounded_lattice(column, distinct)) is not None:
        grid = ValueGrid(10.0 ** -(column.decimals or 0), 0.0)
    grid = grid or _drawing_grid(column, distinct, counts)
    step, (points, which) = grid.step, np.unique(grid.nearest(distinct), return_inverse=True)
    cuts = _cuts(points, np.bincount(which, counts), grid, np.array(column.masses))
    homes = cuts.searchsorted(points)[which]
    rows = np.bincount(homes, counts, len(cuts) + 1)
    # An extreme that is rare will be passed about as often as it was seen.
    rows[[0, -1]] = np.where(counts[[0, -1]] < RECURRING, 0.7, UNSEEN)
    low, high = grid.squeeze(distinct)
    widths = step * np.where(low == high, grid.sliver, 1)  # Off the grid, a value owns little.
    weights, gain = _recurring_weights(counts, homes, rows, widths / np.diff(cuts)[homes - 1])
    rest = counts - weights
    fresh = np.bincount(homes, rest, len(rows))
    rhythm, nats = find_rhythm(column, step, distinct, rest)
    gain += nats / len(values)
    if calendar is not None:
        heaps = [_spread_over(calendar, cuts, fresh, rhythm)]
    else:
        sizes = _round_sizes(column, step, distinct, rest)
        heaps = _round_heaps(sizes, step, distinct, rest, cuts, rhythm)
    for _, _, taken in heaps:
        fresh = np.where(fresh - taken > 1e-9, fresh - taken, 0)
        gain += taken.sum() / len(values)
    points = np.concatenate(
        [np.where(low == high, low, points[which])[weights > 0], *(heap[0] for heap in heaps)]
    )
    atoms, which = np.unique(points, return_inverse=True)
    weights = np.bincount(which, np.concatenate([weights[weights > 0], *(h[1] for h in heaps)]))
    inner = distinct[np.cumsum(counts).searchsorted([0.1 * len(values), 0.9 * len(values)])]
    typical = np.median(np.diff(cuts))
    scales = np.maximum(np.abs(distinct[[0, -1]] - inner), max(step, typical))
    questions = Questions.halving(np.maximum(rows, UNSEEN))
    return NumberLeaves(
        cuts, questions, atoms, weights, fresh, grid, distinct[[0, -1]], scales, rhythm
    ), gain


def holding(
    leaves: NumberLeaves, column: Column, values: Array, fixed: Array | None
) -> NumberLeaves:
    """These leaves, or others on a grid that holds the values at which rules fix the column."""
    if fixed is None or column.is_trait or not leaves.grid.step or not len(values):
        return leaves
    met = np.unique(values[np.abs(fixed - values) < leaves.grid.step / 4])
    if not np.equal(*leaves.grid.squeeze(met)).any():
        return leaves
    step = 0.0 if column.decimals is None or column.decimals > 8 else 10.0**-column.decimals
    return number_leaves(
        column, values[~np.isnan(values)], grid=replace(leaves.grid, step=step, origin=0.0)
    )[0]


def _rounded_lattice(column: Column, distinct: Array) -> Array | None:
    """The possible values, if they are few and were rounded from a step such as a third."""
    grid, span, places = (
        ValueGrid.of(column),
        distinct[-1] / 2 - distinct[0] / 2,
        column.decimals or 0,
    )
    if not (0 < span < _MOST_POINTS * grid.step and 0 < places < 9):
        return None
    if np.allclose(grid.nearest(distinct), distinct, 0, 1e-9 * grid.step) or decimal_places(
        np.array([grid.step, grid.origin])
    ) in range(places + 1):
        return None
    points = grid.nearest(np.arange(distinct[0], distinct[-1], grid.step))
    unseen = np.setdiff1d(points, grid.nearest(distinct)).round(places)
    return np.union1d(distinct, unseen[(unseen > distinct[0]) & (unseen < distinct[-1])])


def _drawing_grid(column: Column, distinct: Array, counts: Array) -> ValueGrid:
    """The column's grid, or another that suits the values which do not recur.

    A finer one holds the few that are off it, if its own points can be listed as heaps. A coarser
    one serves for whole dollars among which a few amounts have cents.
    """
    grid, span = ValueGrid.of(column), np.ptp(distinct / 2) * 2
    largest = np.abs(distinct).max()
    is_fraction = grid.decimals is None and largest < 1e3 * grid.step
    if (not grid.step or is_fraction) and largest < 1e38:
        grid = replace(grid, is_single=np.allclose(distinct.astype(np.float32), distinct, 1e-12, 0))
    if (
        not grid.step
        or column.origin
        or (decimals := decimal_places(np.r_[distinct, grid.step])) is None
    ):
        return grid
    if span > _MOST_POINTS * grid.step:
        rare = distinct[counts < RECURRING]
        for size in (1000.0, 100.0, 10.0, 1.0, 0.1):
            if (
                grid.step < size < span / 1000
                and len(rare) > 20
                and _is_multiple(rare, size).mean() > 0.9
            ):
                return replace(grid, step=size, sliver=0.02)
    elif (np.abs(grid.nearest(distinct) - distinct) > 1e-6 * grid.step).any():
        return replace(grid, step=10.0**-decimals)
    return grid


def _cuts(points: Array, counts: Array, grid: ValueGrid, masses: Array) -> Array:
    """Midway between the leaves' values, or on either side of an empty leaf in a wide gap."""
    half_gaps, half = np.diff(points / 2), grid.step / 2
    # The mean spacing of the eight values on each side of a gap.
    spans = np.r_[np.full(8, np.nan), (points[8:] / 2 - points[:-8] / 2) / 8, np.full(8, np.nan)]
    sides = (
        np.array([spans[: len(half_gaps)], spans[len(spans) - len(half_gaps) :]])
        if len(points) > 8
        else np.full((2, len(half_gaps)), np.nan)
    )
    typical = np.median(half_gaps) if len(half_gaps) else 1.0
    is_wide = (half_gaps > _WIDE_GAP * sides.max(0)) | (half_gaps > _WIDE_GAP**4 * typical)
    wide = np.flatnonzero(is_wide)[np.argsort(-half_gaps[is_wide], kind="stable")[:_MOST_GAPS]]
    starts = np.setdiff1d(_leaf_starts(points, counts, grid.nearest(masses)), wide + 1)
    share = 0.5 if grid.step else _OFF_CENTRE
    cuts = [points[starts - 1] * share + points[starts] * (1 - share)]
    for side, ends in enumerate((points[wide], points[wide + 1])):
        margins = np.fmin(
            np.fmax(sides[side, wide], 1e-12 * np.abs(ends) + typical), half_gaps[wide] / 2
        )
        cuts.append(ends + (1 - 2 * side) * margins)
    inner = np.concatenate(cuts)
    inner = grid.nearest(inner - half / 2) + half
    margins = np.maximum(half or 1e-9 * typical, 1e-12 * np.abs(points[[0, -1]]))
    return np.unique(np.r_[inner, points[[0, -1]] + margins * [-1, 1]])


def _leaf_starts(distinct: Array, counts: Array, masses: Array) -> Array:
    """Where each leaf but the first starts among the distinct values."""
    totals, size = np.r_[0, np.cumsum(counts)], len(distinct)
    fullest = max(totals[-1] / np.clip(totals[-1] / 250, *_LEAVES), _FEWEST_IN_LEAF)
    least = RECURRING if size <= _FEW_VALUES else max(totals[-1] * _HEAP_SHARE, RECURRING)
    is_discrete = size <= 128 or np.mean(counts >= RECURRING) > 0.5
    alone = np.isin(distinct, masses) | ((counts >= least) & is_discrete)
    alone_before = np.r_[0, np.cumsum(alone)]
    bounds, waiting = [], [(0, size)]
    while waiting:
        first, last = waiting.pop()
        # Values thin out towards the ends, so leaves there go down to single ones.
        is_end = first == 0 or last == size
        is_mixed = alone_before[last] > alone_before[first]
        if last - first > 1 and (totals[last] - totals[first] > fullest or is_end or is_mixed):
            cut = middle(totals, first, last)
            waiting += [(first, cut), (cut, last)]
        else:
            bounds.append(first)
    return np.sort(bounds)[1:]


def _recurring_weights(
    counts: Array, homes: Array, rows: Array, cells: Array
) -> tuple[Array, float]:
    """How much of each value's count is its own, and not chance on a grid: by leaving one row out.

    `cells` is the share of its leaf that each value's grid cell takes.
    """
    is_recurring = counts >= RECURRING
    if not is_recurring.any() or not cells.any():
        return counts * is_recurring * 1.0, float(counts @ is_recurring / counts.sum())
    scores = {}
    for discount, share in [(0, 0), *itertools.product([0, 0.5, 1, 2], [1, 0.7, 0.3])]:
        own, others = (share * (c - discount) * (c >= RECURRING) for c in (counts, counts - 1))
        fresh = np.bincount(homes, counts - own)[homes] - (counts - own) + (counts - 1 - others)
        chances = (others + (fresh + 0.1) * np.minimum(cells, 1)) / (rows[homes] - 0.9)
        scores[discount, share] = counts @ np.log(chances) / counts.sum()
    discount, share = max(scores, key=lambda key: scores[key] + 1e-6 * (key == (0, 1)))
    return share * (counts - discount) * is_recurring, scores[discount, share] - scores[0, 0]


def _is_multiple(values: Array, size: float) -> Array:
    """The tolerance shrinks towards zero, which would otherwise claim every small value."""
    counts = values / size
    return np.abs(counts - np.rint(counts)) <= 1e-9 * np.abs(counts) ** 0.5


def _round_sizes(column: Column, step: float, distinct: Array, rows: Array) -> list[float]:
    """The sizes, each a multiple of the last, on which far more rows lie than by chance."""
    span = distinct[-1] - distinct[0]
    if column.kind == "date":
        sizes = [] if column.storage == "date" else [60.0, 300.0, 900.0, 3600.0, 86400.0]
    else:
        top = int(np.log10(max(span, 1e-300)))
        sizes = sorted({column.step, *(m * 10.0**k for k in range(top - 5, top) for m in (1, 5))})
    decimals = None if step else decimal_places(distinct)
    kept, finer, among = [], step if decimals is None else 10.0**-decimals, rows > 0
    for size in sizes:
        if size <= finer or (finer and not _is_multiple(np.array(size), finer)):
            continue
        on, chance = among & _is_multiple(distinct, size), finer / size
        seen, expected = rows @ on, chance * (rows @ among)
        if seen > 1.3 * expected + 4 * np.sqrt(expected) + 3:
            kept += [size] * bool(step or span < _MOST_POINTS * size)
            finer, among = size, on
    return kept


def _round_heaps(
    sizes: list[float],
    step: float,
    distinct: Array,
    rows: Array,
    cuts: Array,
    rhythm: Rhythm | None,
) -> list[tuple[Array, Array, Array]]:
    """For each size, its multiples, the weight of each, and what that takes from each leaf."""
    if not sizes:
        return []
    homes = cuts.searchsorted(distinct)
    roundness = np.sum([_is_multiple(distinct, size) for size in sizes], axis=0)
    seen = np.zeros((len(cuts) + 1, len(sizes) + 1))
    np.add.at(seen, (homes, roundness), rows)
    fresh = seen.sum(1)
    seen += 2 * seen.sum(0) / seen.sum()
    # A multiple of one size also gets what every finer size spreads over it.
    spacings = np.r_[step or 1e-9 * sizes[0], sizes]
    heights = seen / -np.diff(np.r_[1 / spacings, 0])
    shares = np.diff(np.maximum.accumulate(heights, axis=1), axis=1, prepend=0) / spacings
    shares *= (fresh / shares.sum(1))[:, None]
    heaps, carried = [], 0.0
    for size, wanted in reversed(list(zip(sizes, shares.T[1:], strict=True))):
        firsts, lasts = np.ceil(cuts[:-1] / size), np.floor(cuts[1:] / size)
        listed = [
            np.arange(a, b + 1) for a, b in zip(firsts, lasts, strict=True) if b - a < _LATTICE
        ]
        points = np.round(
            size * np.concatenate([np.zeros(0), *listed]), decimal_places(np.array([size])) or 0
        )
        heaps.append(_spread_over(points, cuts, wanted + carried, rhythm))
        carried = wanted + carried - heaps[-1][2]
    return heaps


def _spread_over(
    points: Array, cuts: Array, wanted: Array, rhythm: Rhythm | None
) -> tuple[Array, Array, Array]:
    homes, rates = (
        cuts.searchsorted(points),
        rhythm.rate(points) if rhythm else np.ones(len(points)),
    )
    sizes = np.bincount(homes, rates, len(wanted))
    kept = wanted[homes] > 0
    return points[kept], (rates * wanted[homes] / sizes[homes])[kept], wanted * (sizes > 0)
