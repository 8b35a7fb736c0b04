"""Where the units of a map lie, and who neighbours whom."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array

# Far units keep a tiny weight, so that no average over a neighbourhood is 0/0.
_LEAST_EXPONENT = -150.0


@dataclass(frozen=True)
class Grid:
    """Units in row-major order, with neighbours at distance 1.

    On a hexagonal grid the odd rows are shifted right by half a unit. A toroidal grid joins each
    edge to the opposite one.

    >>> Grid(11, 7, hexagonal=True).neighbours(10).tolist()
    [3, 4, 9, 11, 17, 18]
    >>> Grid(4, 4, toroidal=True).neighbours(0).tolist()
    [1, 3, 4, 12]
    """

    rows: int
    columns: int
    hexagonal: bool = False
    toroidal: bool = False

    @property
    def n_units(self) -> int:
        return self.rows * self.columns

    @property
    def row_height(self) -> float:
        return math.sqrt(3) / 2 if self.hexagonal else 1.0

    @property
    def positions(self) -> Array:
        """Units x 2: the distance of each unit across, then down, from the first."""
        row, column = np.divmod(np.arange(self.n_units), self.columns)
        return np.column_stack([column + self.hexagonal * (row % 2) / 2, row * self.row_height])

    @cached_property
    def down(self) -> Array:
        """Rows x rows: squared vertical distances."""
        return (self._gaps(self.rows, 0.0) * self.row_height) ** 2

    @cached_property
    def across(self) -> Array:
        """Squared horizontal distances, by the parity of each unit's row and then its column.

        The shape is 2 x 2 x columns x columns.
        """
        shifts = np.array([[0.0, -0.5], [0.5, 0.0]]) * self.hexagonal
        return self._gaps(self.columns, shifts[:, :, None, None]) ** 2

    def _gaps(self, count: int, shift: float | Array) -> Array:
        gaps = np.abs(np.arange(count)[:, None] - np.arange(count) + shift)
        return np.minimum(gaps, count - gaps) if self.toroidal else gaps

    def distance(self, first: int | Array, second: int | Array) -> Array:
        """The distance between units, given by number. Arrays are broadcast."""
        row, column = np.divmod(first, self.columns)
        other_row, other_column = np.divmod(second, self.columns)
        across = self.across[row % 2, other_row % 2, column, other_column]
        return np.sqrt(self.down[row, other_row] + across)

    def touching(self, first: int | Array, second: int | Array) -> Array:
        """Whether the units' cells share at least a corner, which includes diagonal squares."""
        return self.distance(first, second) < 1.5

    def neighbours(self, unit: int) -> Array:
        """The units at distance 1: four on a rectangular grid and six on a hexagonal one."""
        row, column = divmod(unit, self.columns)
        rows = np.unique(np.arange(row - 1, row + 2) % self.rows)
        columns = np.unique(np.arange(column - 1, column + 2) % self.columns)
        around = (rows[:, None] * self.columns + columns).ravel()
        return around[np.abs(self.distance(unit, around) - 1) < 1e-9]

    def links(self) -> Iterator[tuple[Array, Array]]:
        """For each direction in turn, the units that have a neighbour there, and the neighbours."""
        units = np.arange(self.n_units)
        row, column = np.divmod(units, self.columns)
        for down in np.unique(np.arange(-1, 2) % self.rows):
            for across in np.unique(np.arange(-1, 2) % self.columns):
                others = (row + down) % self.rows * self.columns + (column + across) % self.columns
                linked = np.abs(self.distance(units, others) - 1) < 1e-9
                yield units[linked], others[linked]

    def smooth(self, values: Array, radius: float) -> Array:
        """For each unit, the sum of all units' values weighted by exp(-distance² / 2 radius²).

        The weight factorises, so this takes rows + columns steps a unit, not rows x columns.
        """
        down, across = (
            np.exp(np.maximum(gaps / (-2 * radius**2), _LEAST_EXPONENT))
            for gaps in (self.down, self.across)
        )
        sheet = values.reshape(self.rows, self.columns, -1)
        if not self.hexagonal:
            return (down @ (across[0, 0] @ sheet).reshape(self.rows, -1)).reshape(values.shape)
        result = np.empty((self.rows, sheet[0].size))
        parities = np.arange(self.rows) % 2
        for parity in (0, 1):
            along_rows = across[parity, parities] @ sheet
            result[parity::2] = down[parity::2] @ along_rows.reshape(self.rows, -1)
        return result.reshape(values.shape)
