"""A column's values in order, cut into leaves, and how a number is spread inside its leaf."""

import itertools
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from infomax.columns.grids import decimal_places
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.bisection import bisect
from infomax.core.state import record
from infomax.density.trees.questions import Questions, middle

RECURRING = 3  # A value seen less often is rare, and is not copied.
# Leaves hold about equal shares of the rows, unless that makes them small. Among few values each
# that recurs has its own, and among many, each that has a fair share.
_LEAVES, _FEWEST_IN_LEAF = (48, 96), 32
_FEW_VALUES, _HEAP_SHARE = 128, 1 / 400
_WIDE_GAP, _MOST_GAPS = 30.0, 64  # Times the spacing beside it.
# Another column's value may lie exactly midway between two, and decode to either side of a cut.
_OFF_CENTRE = 0.5 + math.pi / 1000
_LATTICE = 256  # The most round numbers of one size that a leaf lists.
_UNSEEN = 0.02  # Rows imagined, in each leaf and tail, on values like none that was seen.
_MOST_POINTS = 16 * _LATTICE
_TAIL_POWER, _TAIL_REACH = 16, 8


@record
class ValueGrid:
    """Values are drawn on `origin` plus whole numbers of steps, unless the step is zero.

    Such a value owns nearly all of its cell. Those off the grid are squeezed into a sliver at the
    cell's edge, so that they too have codes, while a random code all but never decodes to one.
    """

    step: float
    origin: float
    sliver: float = 1e-4
    decimals: int | None = None  # Of the values that were seen off the grid, as is:
    is_single: bool = False  # Whether they were float32's.

    @staticmethod
    def of(column: Column) -> "ValueGrid":
        return ValueGrid(
            column.step, column.origin, 1e-4, column.decimals, column.dust == "float32"
        )

    @property
    def reach(self) -> float:
        """How far to each side a value on the grid owns."""
        return self.step / 2 * (1 - self.sliver)

    @property
    def _inset(self) -> float:
        """Where the values off the grid begin, with a margin for the errors of decoding."""
        return self.step / 2 * (1 - 0.9 * self.sliver)

    @cached_property
    def _decimals(self) -> int | None:
        return decimal_places(np.array([self.step, self.origin]))

    def nearest(self, values: Array) -> Array:
        if not self.step:
            return values
        points = self.origin + self.step * np.rint((values - self.origin) / self.step)
        points = points if self._decimals is None else _rounded(points, self._decimals)
        return np.where(np.abs(values) < 1e12 * self.step, points + 0.0, values)

    def cell(self, values: Array) -> tuple[Array, Array]:
        """The ends of the cell that each value is in."""
        points, half = self.nearest(values), self.step / 2 * (1 - 1e-6)
        return points - half, points + half

    def edge(self, bounds: Array, side: int) -> Array:
        """The outer end of what the last value within each lower (-1) or upper (1) bound owns."""
        if not self.step:  # A bound that was decoded is a little off, and may tie with an atom.
            return bounds * (1 + side * 2e-11 * np.sign(bounds))
        return self.nearest(bounds - side * 0.4999 * self.step) + side * self.reach

    def is_off(self, values: Array, nearest: Array) -> Array:
        return np.abs(values - nearest) > 1e-7 * self.step + 1e-15 * np.abs(values)

    def squeeze(self, values: Array) -> tuple[Array, Array]:
        """The start and end of what each value owns."""
        if not self.step:
            return values, values
        points = self.nearest(values)
        gaps, is_off = values - points, self.is_off(values, points)
        squeezed = points + np.copysign(self._inset, gaps) + self.sliver * 0.8 * gaps
        return np.where(is_off, squeezed, points - self.reach), np.where(
            is_off, squeezed, points + self.reach
        )

    def release(self, squeezed: Array) -> Array:
        if not self.step:
            return squeezed
        values = self.nearest(squeezed)
        if len(off := np.flatnonzero(np.abs(squeezed - values) > self.reach)):
            gaps = squeezed[off] - values[off]
            exact = values[off] + (gaps - np.copysign(self._inset, gaps)) / (self.sliver * 0.8)
            values[off] = self._restored(exact)
        return values

    def _restored(self, values: Array) -> Array:
        """The sliver leaves fewer digits, so a likely value that is near enough is taken."""
        with np.errstate(over="ignore"):
            likely = [(_rounded(values, 3 - math.floor(math.log10(self.step))), 2e-6 * self.step)]
            if self.is_single:
                likely.append((values.astype(np.float32), 1e-4 * self.step))
            elif self.decimals is not None:
                likely.append((_rounded(values, self.decimals), 1e-4 * self.step))
        restored = values
        for candidates, slack in likely:
            restored = np.where(np.abs(candidates - values) < slack, candidates, restored)
        return restored


def _rounded(values: Array, decimals: int) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.round(values, decimals)


@record
class LabelLeaves:
    """A leaf for each label, with like labels together."""

    cells: Array  # (leaves,)
    questions: Questions

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.cells)

    def find(self, cells: Array) -> Array:
        """Each cell's leaf, or -1 for a blank and for what no leaf holds."""
        ordered = self.cells[self._order]
        places = bisect((ordered[1:] + ordered[:-1]) / 2, cells)
        tolerance = 1e-6 * (np.ptp(ordered[:2]) or 1e-6 * abs(ordered[0]))
        return np.where(np.abs(ordered[places] - cells) <= tolerance, self._order[places], -1)


@record
class NumberLeaves:
    """The first and last leaves are the tails beyond the data.

    Inside another, some weight lies on `atoms`, and the rest, which is `fresh`, is spread evenly.
    """

    cuts: Array  # (leaves - 1,)
    questions: Questions
    atoms: Array
    weights: Array  # (atoms,) in rows.
    fresh: Array  # (leaves,) in rows.
    grid: ValueGrid
    extremes: Array  # (2,) the least and greatest values that were seen.
    tail_scales: Array  # (2,)

    @staticmethod
    def bare(column: Column) -> "NumberLeaves":
        """One leaf over a column's range."""
        extremes, none = np.array([column.low, column.high]), np.zeros(0)
        cuts = extremes + np.maximum(column.step / 2, 1e-12 * np.abs(extremes) + 1e-100) * [-1, 1]
        questions, grid = (
            Questions.halving(np.array([1.0, 100, 1])),
            ValueGrid.of(column),
        )
        return NumberLeaves(
            cuts, questions, none, none, np.array([0.0, 1, 0]), grid, extremes, np.ones(2)
        )

    def find(self, values: Array) -> Array:
        return np.where(np.isnan(values), -1, bisect(self.cuts, values))

    @cached_property
    def _atom_starts(self) -> Array:
        return np.r_[0, self.atoms.searchsorted(self.cuts), len(self.atoms)]

    @cached_property
    def _before(self) -> Array:
        """The weight of the atoms before each, and of all."""
        return np.r_[0, np.cumsum(self.weights)]

    @cached_property
    def _geometry(self) -> tuple[Array, Array, Array]:
        """Each leaf's start and width, and the weight of its atoms."""
        atomic = np.diff(self._before[self._atom_starts])
        return np.r_[self.cuts[0], self.cuts], np.r_[1, np.diff(self.cuts), 1], atomic

    @cached_property
    def is_spread(self) -> Array:
        """Whether each leaf lies within the data and holds more than one value."""
        spread = (self.fresh > 0) | (np.diff(self._atom_starts) > 1)
        spread[[0, -1]] = False
        return spread & (self._geometry[1] > 1.5 * self.grid.step)

    @cached_property
    def sampled(self) -> Array:
        """Running counts of the leaves that hold data: not the tails, nor those in gaps."""
        return np.r_[0, np.cumsum(self.fresh + self._geometry[2] > 0)].astype(np.int16)

    def _fresh(self, is_sampling: bool) -> Array:
        return self.fresh + (1e-12 if is_sampling else _UNSEEN)

    def place(self, leaves: Array, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        """The shares of each leaf below `low`, from there to `high`, and above; and the density."""
        starts, widths, atomic = self._geometry
        fresh = self._fresh(False)
        total = (fresh + atomic)[leaves]
        density = (fresh / widths)[leaves] / total
        below, own = density * (low - starts[leaves]), density * (high - low)
        if len(self.atoms):
            first = self._before[bisect(self.atoms, low)]
            below += (first - self._before[self._atom_starts[leaves]]) / total
            own += (self._before[bisect(self.atoms, high, "right")] - first) / total
        above = np.maximum(1 - below - own, 0)
        for side, leaf in enumerate((0, len(self.cuts))):
            if len(rows := np.flatnonzero(leaves == leaf)):
                sign, cut, scale = 2 * side - 1, self.cuts[-side], self.tail_scales[side]
                near, far = (high[rows], low[rows])[::-sign]
                reached, density[rows] = _tail(sign * (near - cut), scale)
                beyond = _tail(sign * (far - cut), scale)[0]
                own[rows] = reached - beyond
                below[rows], above[rows] = (beyond, 1 - reached)[::-sign]
        return below, own, above, density

    def value_at(self, leaves: Array, below: Array, above: Array, is_sampling: bool) -> Array:
        """The value with these shares of its leaf below and above it."""
        starts, widths, atomic = self._geometry
        fresh = self._fresh(is_sampling)
        weight = np.clip(below, 1e-15, 1 - 1e-15) * (fresh + atomic)[leaves]
        ends = self._atom_ends(is_sampling)
        floors = np.r_[0, np.cumsum(fresh + atomic)]
        first, last = self._atom_starts[leaves], self._atom_starts[leaves + 1]
        following = np.clip(bisect(ends, floors[leaves] + weight), first, last)
        passed = self._before[following] - self._before[first]
        values = starts[leaves] + (weight - passed) * (widths / fresh)[leaves]
        values = np.minimum(
            values, np.where(following < last, np.r_[self.atoms, 0][following], np.inf)
        )
        if len(self.atoms):
            values = np.maximum(
                values, np.where(following > first, self.atoms[following - 1], -np.inf)
            )
        for side, leaf in enumerate((0, len(self.cuts))):
            if len(rows := np.flatnonzero(leaves == leaf)):
                beyond = np.clip((below, above)[side][rows], 1e-300, 1)
                stretched = np.minimum(_TAIL_REACH * np.expm1(-np.log(beyond) / _TAIL_POWER), 700)
                values[rows] = self.cuts[-side] + (2 * side - 1) * self.tail_scales[side] * np.sinh(
                    stretched
                )
        return values

    def settle(self, points: Array) -> Array:
        """Drawn points as values: on the grid, unless they are atoms that lie off it."""
        values = self.grid.nearest(points)
        if len(off := np.flatnonzero(np.abs(points - values) > self.grid.reach)):
            off = off[np.isin(points[off], self.atoms)]
            values[off] = self.grid.release(points[off])
        return np.clip(values, *self.extremes)

    def onto_atoms(self, values: Array, slack: float) -> Array:
        """Computed values, moved to an atom that they miss only by rounding or by this slack.

        Later columns would otherwise see a value of another kind than they were coded with.
        """
        if self.grid.step or not len(self.atoms):
            return values
        nearest = self.atoms[bisect(self.atoms[1:] / 2 + self.atoms[:-1] / 2, values)]
        return np.where(
            np.abs(nearest - values) <= 1e-10 * np.abs(nearest) + slack, nearest, values
        )

    def restored(self, values: Array, slack: float) -> Array:
        """Decoded values without the errors of their last digits, which would grow column by
        column. That is possible for atoms, for a few decimals, and for what was once float32."""
        if self.grid.is_single and not self.grid.step:
            with np.errstate(over="ignore"):
                single = values.astype(np.float32)
            values = np.where(np.abs(single - values) < 2e-9 * np.abs(values), single, values)
        elif self.grid.decimals is not None and not self.grid.step:
            rounded = _rounded(values, self.grid.decimals)
            near = min(10.0**-self.grid.decimals / 20, 2e-10 * np.ptp(self.extremes / 2))
            values = np.where(np.abs(rounded - values) < near, rounded, values)
        return self.onto_atoms(values, slack)

    def _atom_ends(self, is_sampling: bool) -> Array:
        """The weight of all that lies up to each atom, itself included."""
        starts, widths, _ = self._geometry
        fresh, homes = self._fresh(is_sampling), self.cuts.searchsorted(self.atoms)
        inside = (self.atoms - starts[homes]) / widths[homes]
        return self._before[1:] + np.r_[0, np.cumsum(fresh)][homes] + inside * fresh[homes]


def _tail(distances: Array, scale: float) -> tuple[Array, Array]:
    """The share of a tail that lies further out than this, and its density there."""
    scaled = np.clip(distances, 0, 1e300 * min(scale, 1)) / scale
    base = 1 + np.arcsinh(scaled) / _TAIL_REACH
    beyond = base**-_TAIL_POWER
    return beyond, beyond / base * (_TAIL_POWER / _TAIL_REACH) / scale / np.hypot(1, scaled)


def label_cells(column: Column) -> Array:
    """The cells that a category, a flag or a constant can have. NaN if it was always blank."""
    if column.is_labelled and column.labels:
        return np.arange(len(column.labels), dtype=float)
    return np.array(column.labels or [np.nan], float)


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
    rows[[0, -1]] = np.where(counts[[0, -1]] < RECURRING, 0.7, _UNSEEN)
    weights, gain = _recurring_weights(counts, homes, rows, step / np.diff(cuts)[homes - 1])
    rest = counts - weights
    fresh = np.bincount(homes, rest, len(rows))
    if calendar is not None:
        heaps = [_spread_over(calendar, cuts, fresh)]
    else:
        heaps = _round_heaps(_round_sizes(column, step, distinct, rest), step, distinct, rest, cuts)
    for _, _, taken in heaps:
        fresh = np.where(fresh - taken > 1e-9, fresh - taken, 0)
        gain += taken.sum() / len(values)
    low, high = grid.squeeze(distinct)
    points = np.concatenate(
        [np.where(low == high, low, points[which])[weights > 0], *(heap[0] for heap in heaps)]
    )
    atoms, which = np.unique(points, return_inverse=True)
    weights = np.bincount(which, np.concatenate([weights[weights > 0], *(h[1] for h in heaps)]))
    inner = distinct[np.cumsum(counts).searchsorted([0.1 * len(values), 0.9 * len(values)])]
    typical = np.median(np.diff(cuts))
    scales = np.maximum(np.abs(distinct[[0, -1]] - inner), max(step, typical))
    questions = Questions.halving(np.maximum(rows, _UNSEEN))
    return NumberLeaves(
        cuts, questions, atoms, weights, fresh, grid, distinct[[0, -1]], scales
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
    if not grid.step and np.abs(distinct).max() < 1e38:
        return replace(grid, is_single=np.allclose(distinct.astype(np.float32), distinct, 1e-12, 0))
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
    return (
        np.abs(values / size - np.rint(values / size))
        < 1e-9 * np.maximum(np.abs(values / size), 1) ** 0.5
    )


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
    sizes: list[float], step: float, distinct: Array, rows: Array, cuts: Array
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
        heaps.append(_spread_over(points, cuts, wanted + carried))
        carried = wanted + carried - heaps[-1][2]
    return heaps


def _spread_over(points: Array, cuts: Array, wanted: Array) -> tuple[Array, Array, Array]:
    homes = cuts.searchsorted(points)
    sizes = np.bincount(homes, minlength=len(wanted))
    kept = wanted[homes] > 0
    return points[kept], (wanted[homes] / sizes[homes])[kept], wanted * (sizes > 0)
