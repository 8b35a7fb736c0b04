"""Between cells and unwarped points: opening room for ties, and numbering labels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from infomax.columns.kinds import UNSEEN, Column
from infomax.core.aliases import Array
from infomax.density.mixture.components import BLANK, Points
from infomax.density.mixture.warp import Warp


class Opened(NamedTuple):
    """Rows whose every number stands at the middle of the room that its ties share."""

    points: Points
    widths: Array  # (rows, d) that room.
    log_stretch: Array  # (rows,) turns a density of points into a density or probability of cells.

    def spread(self, rng: np.random.Generator) -> Points:
        """The points moved evenly over their room, so that ties make no spikes."""
        if not self.widths.any():
            return self.points
        noise = rng.random(self.widths.shape) - 0.5
        return Points(self.points.numbers + self.widths * noise, self.points.labels)


class _Ties:
    """A column's point masses, each of which pushes the greater values up to make room."""

    def __init__(self, column: Column) -> None:
        self._masses, self._room = np.r_[column.masses, np.inf], np.r_[column.mass_widths, 0.0]
        self._added = np.r_[0, np.cumsum(self._room[:-1])]
        # Values that differ from a mass only by arithmetic's rounding belong to it.
        self._slack = np.r_[1e-13 * (np.abs(self._masses) + self._room)[:-1], 0]

    def open(self, values: Array) -> tuple[Array, Array]:
        """The moved values, and the room of the mass that each is on."""
        passed = np.searchsorted((self._masses + self._slack)[:-1], values)
        own = self._room[passed] * ((self._masses - self._slack)[passed] <= values)
        return values + (self._added[passed] + own / 2), own

    def close(self, values: Array) -> Array:
        passed = np.searchsorted(self._masses[:-1] + self._added[1:], values)
        return np.minimum(values - self._added[passed], self._masses[passed])


class Dequantiser:
    """Where each modelled column goes. A labelled cell holds its label's position, or UNSEEN."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.quantities = [j for j, column in enumerate(columns) if column.is_number]
        self.flags = [j for j in self.quantities if columns[j].is_flag]
        self.numbers = [j for j in self.quantities if not columns[j].is_flag]
        self.categories = [j for j, c in enumerate(columns) if c.kind == "category" or c.is_flag]
        self.constants = [j for j, column in enumerate(columns) if column.kind == "constant"]
        self.label_starts = np.cumsum([0, *(len(columns[j].labels) for j in self.categories)])
        self._steps = np.array([columns[j].step for j in self.numbers])
        self._massed = [
            (a, _Ties(columns[j])) for a, j in enumerate(self.numbers) if columns[j].masses
        ]

    @cached_property
    def constant_cells(self) -> Array:
        constants = [self.columns[j] for j in self.constants]
        return np.array([0.0 if c.is_labelled else (c.labels or [np.nan])[0] for c in constants])

    @cached_property
    def anchors(self) -> tuple[list[int], Array]:
        """The constants and flags, each with a value to measure its unexpected values from."""
        lows = [self.columns[j].labels[0] for j in self.flags]
        return self.constants + self.flags, np.r_[np.nan_to_num(self.constant_cells), lows]

    def open(self, cells: Array) -> Opened:
        is_all = len(self.numbers) == cells.shape[1]
        numbers = np.array(cells if is_all else cells[:, self.numbers], np.float64, order="C")
        widths = np.broadcast_to(self._steps, numbers.shape)
        log_stretch = np.zeros(len(cells))
        if self._massed:
            widths = widths.copy()
        for a, ties in self._massed:
            numbers[:, a], own = ties.open(numbers[:, a])
            widths[:, a] += own
            log_stretch[own > 0] += np.log(widths[own > 0, a] / (self._steps[a] or 1))
        positions = self._positions(cells)
        for j in self.flags:
            log_stretch -= np.log(self.columns[j].step) * ~np.isnan(cells[:, j])
        labels = np.where(positions >= 0, positions + self.label_starts[:-1], positions)
        labels = np.nan_to_num(labels, nan=BLANK).astype(np.int64, order="C")
        return Opened(Points(numbers, labels), widths, log_stretch)

    def _positions(self, cells: Array) -> Array:
        positions = cells[:, self.categories]
        for j in self.flags:
            low, high = self.columns[j].labels
            share = (cells[:, j] - low) / (high - low)
            nearest = np.clip(np.round(share), 0, 1)
            unseen = np.abs(share - nearest) > 1e-6
            positions[:, self.categories.index(j)] = np.where(unseen, UNSEEN, nearest)
        return positions

    def close(self, points: Points) -> Array:
        """The cells of points, undoing `open` exactly."""
        cells = np.empty((len(points.numbers), len(self.columns)))
        cells[:, self.numbers] = points.numbers
        for a, ties in self._massed:
            cells[:, self.numbers[a]] = ties.close(points.numbers[:, a])
        positions = np.where(
            points.labels == UNSEEN, np.nan, points.labels - self.label_starts[:-1]
        )
        cells[:, self.categories] = np.where(points.labels == BLANK, np.nan, positions)
        cells[:, self.constants] = self.constant_cells
        for j in self.flags:
            choices = [*self.columns[j].labels, np.nan]
            cells[:, j] = np.take(choices, np.nan_to_num(cells[:, j], nan=2).astype(int))
        return cells

    def tidy(self, cells: Array) -> Array:
        """Remove the last digits' error from decoded values that lie on their grid."""
        for j in self.quantities:
            column = self.columns[j]
            if column.step:
                snapped = column.snap(cells[:, j])
                close = np.abs(snapped - cells[:, j]) < min(
                    1e-3 * column.step, 1e-8 * (column.high - column.low)
                )
                cells[close, j] = snapped[close]
        return cells

    def confine(self, cells: Array, reflect: bool, snap: bool = True) -> Array:
        """Bring generated values within their bounds and onto their grid."""
        for j in self.numbers:
            column, values = self.columns[j], cells[:, j]
            # Reflection makes no ties at a bound, unless the bound is a mass and should have them.
            if reflect and column.low not in column.masses:
                values = np.maximum(values, 2 * column.low - column.step - values)
            if reflect and column.high not in column.masses:
                values = np.minimum(values, 2 * column.high + column.step - values)
            values = np.clip(values, column.low, column.high)
            if snap:
                snapped = np.clip(column.snap(values), column.low, column.high)
                values = np.where(np.isin(values, column.masses), values, snapped)
            cells[:, j] = values
        return cells

    def unexpected(self, cells: Array) -> Array:
        """(rows, columns): cells that training ruled out, an unseen label or a changed constant."""
        found = np.zeros(cells.shape, bool)
        found[:, self.categories] = self._positions(cells) == UNSEEN
        constants = cells[:, self.constants]
        changed = ~np.isclose(constants, self.constant_cells, rtol=1e-12, atol=0)
        found[:, self.constants] = changed & ~np.isnan(constants)
        return found


class ColumnWarp:
    """One number's way to the mixture's scale and back."""

    def __init__(self, column: Column, warp: Warp, place: int) -> None:
        self.masses = column.masses
        self._ties = _Ties(column) if column.masses else None
        self._warp = Warp(tuple(stage.column(place) for stage in warp.stages))

    def _opened(self, values: Array) -> Array:
        return (self._ties.open(values)[0] if self._ties else values)[:, None]

    def forward(self, values: Array) -> Array:
        return self._warp.forward(self._opened(values))[:, 0]

    def with_log_slopes(self, values: Array) -> tuple[Array, Array]:
        warped, log_slopes = self._warp.with_log_slopes(self._opened(values))
        return warped[:, 0], log_slopes[:, 0]

    def inverse(self, warped: Array) -> Array:
        values = self._warp.inverse(warped[:, None])[:, 0]
        return self._ties.close(values) if self._ties else values
