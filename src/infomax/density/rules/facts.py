"""A sample of rows as the search for rules sees it, and the standard that a rule must meet."""

import datetime as dt
import math
import re
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from infomax.columns.grids import without_fillers
from infomax.columns.kinds import Column
from infomax.columns.traits import first_of_person
from infomax.core.aliases import Array

MOST_RULES = 400  # Of a kind.
ROWS_A_SLIP = 500  # Real tables have typing errors, so a rule may fail once in this many rows.
_ORDINARY_SPREADS = 1e3  # Ranges between the quartiles of the distinct values.
_MARGIN = 12.0  # Nats of evidence asked beyond what the number of rules tried explains.


def is_slight(slips: ArrayLike, rows: ArrayLike) -> Array:
    return np.asarray(slips) * ROWS_A_SLIP <= np.asarray(rows)


class Facts:
    """`codes` is (columns, rows): each value's place among its column's `values`, or -1."""

    def __init__(self, columns: list[Column], cells: Array) -> None:
        self.columns, self.cells, self.n = columns, np.asfortranarray(cells), len(cells)
        self.codes = np.full(cells.T.shape, -1, np.int32)
        self.values: list[Array] = []
        self.counts: list[Array] = []
        for column, codes in zip(self.cells.T, self.codes, strict=True):
            present = ~np.isnan(column)
            values, codes[present], counts = np.unique(
                column[present], return_inverse=True, return_counts=True
            )
            self.values.append(values)
            self.counts.append(counts)
        self.sizes = np.array([len(values) for values in self.values])
        self.varying = np.flatnonzero(self.sizes > 1).tolist()
        self.numbers = [j for j in self.varying if columns[j].is_number]

    @cached_property
    def ordinary(self) -> Array:
        """The cells, less any like 999999999. Beside those, all others seem to fit any equation."""
        cells = self.cells.copy(order="F")
        for j in self.numbers:
            low, high = without_fillers(self.values[j], _ORDINARY_SPREADS)[[0, -1]]
            cells[(cells[:, j] < low) | (cells[:, j] > high), j] = np.nan
        return cells

    def once_a_person(self, j: int) -> Array:
        """A column's cells, and of a trait only each person's first."""
        return self.cells[self.are_new_people if self.columns[j].is_trait else slice(None), j]

    @cached_property
    def are_new_people(self) -> Array:
        traits = [column.is_trait for column in self.columns]
        return first_of_person(self.cells[:, traits]) == np.arange(self.n)

    def needed(self, columns_a_rule: int) -> float:
        """The nats by which chance must be surprised at a rule among so many columns."""
        return _MARGIN + columns_a_rule * math.log(len(self.columns))

    @cached_property
    def entropies(self) -> Array:
        return np.array(
            [math.log(c.sum() or 1) - c @ np.log(c) / (c.sum() or 1) for c in self.counts]
        )

    def computed_last(self, columns: list[int]) -> list[int]:
        """Columns in the order in which one may be computed from those before it.

        A round price must not be, nor any number on a grid from one that has none. Nor one that
        would lose its point masses. A small part would drown in the errors of large ones.
        """
        most = self.entropies[columns].max(initial=0)

        def merit(j: int) -> tuple[bool, float, bool, float]:
            shares = self.counts[j] / self.counts[j].sum()
            halves = self.values[j] / 2
            return (
                self.columns[j].kind == "continuous",
                min(self.entropies[j], 0.85 * most),
                self._keeps_masses(j, [a for a in columns if a != j]),
                shares @ np.abs(halves - shares @ halves),
            )

        return sorted(columns, key=merit)

    def _keeps_masses(self, j: int, inputs: list[int]) -> bool:
        """A difference keeps its zeros, since one input can be drawn as a copy of the other."""
        masses = self.columns[j].masses
        if masses != [0] or len(inputs) != 2:
            return not masses
        first, second = self.cells[self.cells[:, j] == 0][:, inputs].T
        return bool(np.mean(first == second) > 0.5)

    def name(self, j: int) -> str:
        name = self.columns[j].name
        return name if re.fullmatch(r"[A-Za-z_]\w*", name) else '"' + name.replace('"', '""') + '"'

    def spelt(self, j: int, cell: float) -> str:
        """A cell as a rule's text has it."""
        column = self.columns[j]
        value = column.labels[int(cell)] if column.is_labelled else cell
        if column.day:
            moment = dt.datetime(1970, 1, 1) + dt.timedelta(value / column.day)
            value = str(moment).removesuffix(" 00:00:00")
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return str(bool(value)).lower() if column.storage == "boolean" else f"{value:.12g}"


def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
