"""A column's values in order, cut into leaves, and how a number is spread inside its leaf."""

import math
from functools import cached_property

import numpy as np

from infomax.columns.grids import ON_GRID, decimal_places
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.bisection import bisect
from infomax.core.state import record
from infomax.density.trees.questions import Questions
from infomax.density.trees.rhythm import Rhythm

UNSEEN = 0.02  # Rows imagined, in each leaf and tail, on values like none that was seen.
_SINGLE_ERROR = 2e-7  # Relative, of a float32 that has been printed.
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
        places = decimal_places(np.array([self.step, self.origin]))
        if places is None and self.decimals and 10.0**-self.decimals < 1e-6 * self.step:
            return self.decimals  # Such as thirds that were written to nine places.
        return places

    @property
    def is_rescaled(self) -> bool:
        return bool(self.step) and decimal_places(np.array([self.step, self.origin])) is None

    def nearest(self, values: Array) -> Array:
        if not self.step:
            return values
        points = self.origin + self.step * np.rint((values - self.origin) / self.step)
        if self._decimals is not None:
            points = _rounded(points, self._decimals)
        elif self.is_single and self.decimals is None:  # Such as sixths that were stored so.
            points = np.clip(points, -1e38, 1e38).astype(np.float32).astype(float)
        return np.where(np.abs(values) < 1e12 * self.step, points + 0.0, values)

    def cell(self, values: Array) -> tuple[Array, Array]:
        """The ends of the cell that each value is in."""
        points, half = self.nearest(values), self.step / 2 * (1 - 1e-6)
        return points - half, points + half

    def edge(self, bounds: Array, side: int) -> Array:
        """The outer end of what the last value within each lower (-1) or upper (1) bound owns."""
        if not self.step:  # A bound that was decoded is a little off, and may tie with an atom.
            return bounds * (1 + side * 2e-11 * np.sign(bounds))
        # A price that has been through float32 stands for its point, but lies in a sliver.
        dust = np.clip(_SINGLE_ERROR * np.abs(bounds), 1e-4 * self.step, ON_GRID * self.step)
        points = self.nearest(bounds - side * (self.step / 2 - dust))
        with np.errstate(invalid="ignore"):
            is_dusty = self.is_off(bounds, points) & (np.abs(bounds - points) < dust)
        return points + side * np.where(is_dusty, self.step / 2 * (1 - 1e-6), self.reach)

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
            places = 3 - math.floor(math.log10(self.step))
            likely: list[tuple[Array, Array | float]] = [
                (_rounded(values, places), 2e-6 * self.step)
            ]
            if self.is_single:
                likely.append((values.astype(np.float32), 1e-4 * self.step))
            elif self.decimals is not None:
                likely.append((_rounded(values, self.decimals), 1e-4 * self.step))
            else:
                likely.append((values.astype(np.float32), 2e-11 * np.abs(values)))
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

    Inside another, some weight lies on `atoms`, and the rest, which is `fresh`, is spread evenly,
    by the clock of any `rhythm`.
    """

    cuts: Array  # (leaves - 1,)
    questions: Questions
    atoms: Array
    weights: Array  # (atoms,) in rows.
    fresh: Array  # (leaves,) in rows.
    grid: ValueGrid
    extremes: Array  # (2,) the least and greatest values that were seen.
    tail_scales: Array  # (2,)
    rhythm: Rhythm | None = None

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
        cuts = self._clocked(self.cuts)
        return np.r_[cuts[0], cuts], np.r_[1, np.diff(cuts), 1], atomic

    def _clocked(self, values: Array) -> Array:
        return self.rhythm.forward(values) if self.rhythm else values

    @cached_property
    def is_spread(self) -> Array:
        """Whether each leaf lies within the data and holds more than one value."""
        spread = (self.fresh > 0) | (np.diff(self._atom_starts) > 1)
        spread[[0, -1]] = False
        return spread & (np.r_[1, np.diff(self.cuts), 1] > 1.5 * self.grid.step)

    @cached_property
    def sampled(self) -> Array:
        """Running counts of the leaves that hold data: not the tails, nor those in gaps."""
        return np.r_[0, np.cumsum(self.fresh + self._geometry[2] > 0)].astype(np.int16)

    def _fresh(self, is_sampling: bool) -> Array:
        return self.fresh + (1e-12 if is_sampling else UNSEEN)

    def place(self, leaves: Array, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        """The shares of each leaf below `low`, from there to `high`, and above; and the density."""
        starts, widths, atomic = self._geometry
        fresh = self._fresh(False)
        total = (fresh + atomic)[leaves]
        density = (fresh / widths)[leaves] / total
        start = self._clocked(low)
        below, own = density * (start - starts[leaves]), density * (self._clocked(high) - start)
        if self.rhythm:
            density *= self.rhythm.rate(low)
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
        values = self.rhythm.inverse(values) if self.rhythm else values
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
        off = np.flatnonzero(np.abs(points - values) > self.grid.reach)
        if len(seen := self._blurred_atoms):
            nearest = seen[bisect(seen[1:] / 2 + seen[:-1] / 2, values)]
            values = np.where(np.abs(nearest - values) < ON_GRID * self.grid.step, nearest, values)
        if len(off):
            off = off[np.isin(points[off], self.atoms)]
            values[off] = self.grid.release(points[off])
        return np.clip(values, *self.extremes)

    @cached_property
    def _blurred_atoms(self) -> Array:
        """Those of a rescaled grid, whose points stand for them but miss their last digits."""
        return self.grid.release(self.atoms) if self.grid.is_rescaled else np.zeros(0)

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
        inside = (self._clocked(self.atoms) - starts[homes]) / widths[homes]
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
