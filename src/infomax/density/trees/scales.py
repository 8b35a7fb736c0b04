"""What the links of one column share: its leaves, its bins, and where those lie for the mixture."""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.bisection import bisect
from infomax.density.mixture.dequantisation import ColumnWarp
from infomax.density.mixture.forecasts import Forecast
from infomax.density.rules.demands import Demands
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves, ValueGrid
from infomax.density.trees.questions import Questions

HINT_BINS = 32  # Of each summary of a forecast, with the first for blanks.
_FEWEST_IN_BIN = 10


class _Scale:
    leaves: LabelLeaves | NumberLeaves
    grid: ValueGrid
    cuts: Array  # As `Odds` has them.

    def __init__(self, questions: Questions) -> None:
        self._bin_of_leaf = np.r_[1 + questions.bins(_FEWEST_IN_BIN), 0].astype(np.uint8)
        self.n_bins = int(self._bin_of_leaf[-2]) + 1

    def bins(self, cells: Array) -> Array:
        """The cells as trees see them. A blank, or a label that was not seen, is 0."""
        return self._bin_of_leaf[self.leaves.find(cells)]


class LabelScale(_Scale):
    """Of a category, flag or constant. `first_label` is where the mixture's tables have it."""

    leaves: LabelLeaves

    def __init__(self, leaves: LabelLeaves, tables: Array, first_label: int | None) -> None:
        super().__init__(leaves.questions)
        self.leaves, self.grid, self.first_label = leaves, ValueGrid(0.0, 0.0), first_label
        self.positions = np.argsort(np.argsort(leaves.cells))
        ordered = (
            np.ones((1, tables.shape[1]))
            if first_label is None
            else tables[first_label + self.positions]
        )
        self.cuts = np.cumsum(ordered, axis=0)[:-1]
        self._expected = (self._bin_of_leaf[:-1] - 1.0) @ ordered / max(self.n_bins - 2, 1)

    def hints(self, forecast: Forecast) -> tuple[Array, Array | int]:
        """Two bins that sum a forecast up. A label needs only one: how far along it is expected."""
        return 1 + (HINT_BINS - 1.001) * np.clip(forecast.parts[:, 0] @ self._expected, 0, 1), 1

    def points(self, cells: Array) -> Array:
        """Cells as distributions take them."""
        leaves = self.leaves.find(cells)
        return np.where(leaves < 0, np.nan, leaves)

    def cells(self, points: Array) -> Array:
        return np.append(self.leaves.cells, np.nan)[np.fmax(points, -1).astype(int)]

    def table_rows(self, cells: Array) -> Array:
        return np.append(self.positions + (self.first_label or 0), -1)[self.leaves.find(cells)]

    def allowed(self, demands: Demands) -> Array:
        """Running counts of the leaves that are open to each row."""
        cells = self.leaves.cells
        if demands.allowed is None and demands.low is None and demands.high is None:
            return open_leaves(len(cells))
        is_open = (
            np.ones((demands.n_rows, len(cells)), bool)
            if demands.allowed is None
            else demands.allowed[:, self.positions]
        )
        if demands.low is not None:
            is_open &= ~(cells < demands.low[:, None])
        if demands.high is not None:
            is_open &= ~(cells > demands.high[:, None])
        running = np.zeros((len(is_open), len(cells) + 1), np.int16)
        np.cumsum(is_open, axis=1, out=running[:, 1:])
        return running


class NumberScale(_Scale):
    leaves: NumberLeaves

    def __init__(self, leaves: NumberLeaves, warp: ColumnWarp, day: float) -> None:
        """`day` is the length of one in cells, or 0 unless they are dates."""
        super().__init__(leaves.questions)
        self.leaves, self.grid, self.warp, self.day = leaves, leaves.grid, warp, day
        self._masses = np.array(warp.masses)
        self.cuts = warp.forward(leaves.cuts)[:, None]

    def hints(self, forecast: Forecast) -> tuple[Array, Array | int]:
        """The bin in which the forecast is centred, and one for its spread."""
        centres, spreads = forecast.moments
        return self._bin_of_leaf[bisect(self.cuts[:, 0], centres)], spread_bins(spreads)

    def observed(self, cells: Array) -> Array:
        """On the mixture's scale. A value off the grid decodes with fewer digits, so later columns
        go by the nearest on it, or by its point mass."""
        points = self.grid.nearest(cells)
        if self.grid.step:
            for mass in self._masses[self.grid.nearest(self._masses) != self._masses]:
                points = np.where(np.abs(cells - mass) < 1e-4 * self.grid.step, mass, points)
        return self.warp.forward(points)

    def second_bins(self, cells: Array, z: Array, forecast: Forecast) -> Array:
        """What else later trees see of a number, since they could not work it out from its bin.

        For a date that is the weekday, and otherwise how far it lay from its forecast, which stands
        for a difference or a ratio.
        """
        if self.day:
            return np.fmax(np.floor(cells / self.day) % 7 + 1, 0)
        standard = (z - forecast.moments[0]) / forecast.moments[1]
        return np.fmax(
            1 + (HINT_BINS - 1.001) / 2 * (1 + standard / np.sqrt(0.64 + standard**2)), 0
        )

    def points(self, cells: Array) -> Array:
        return cells

    def cells(self, points: Array) -> Array:
        return points

    def bounds(self, demands: Demands) -> tuple[Array, Array]:
        """The outer edges of what the values within the rules' bounds own. NaN is no bound."""
        none = np.full(demands.n_rows, np.nan)
        return (
            none if demands.low is None else self.grid.edge(demands.low, -1),
            none if demands.high is None else self.grid.edge(demands.high, 1),
        )


Scale = LabelScale | NumberScale


def spread_bins(spreads: Array) -> Array:
    return np.clip(HINT_BINS - 4 + 5 * np.log(spreads), 1, HINT_BINS - 1)


def open_leaves(count: int) -> Array:
    return np.arange(count + 1, dtype=np.int16)[None]


def leaves_between(
    leaves: NumberLeaves, low: Array | None, high: Array | None, is_sampling: bool
) -> Array:
    """Running counts of the leaves that reach within each row's bounds."""
    running = leaves.sampled[None] if is_sampling else open_leaves(len(leaves.fresh))
    if low is not None:
        running = np.maximum(running, running[0, np.maximum(leaves.find(low), 0), None])
    if high is not None:
        whole = leaves.sampled if is_sampling else np.arange(len(leaves.fresh) + 1, dtype=np.int16)
        running = np.minimum(running, whole[bisect(leaves.cuts, high) + 1, None])
    return running
