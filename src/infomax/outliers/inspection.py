"""All the checks of a table's cells: the evidence against each, and which cell is at fault."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.outliers.checks.base import EXPECTED, CellCheck
from infomax.outliers.checks.labels import fit_crosstabs, fit_suspects
from infomax.outliers.checks.orders import Ceiling, fit_ceilings
from infomax.outliers.checks.regressions import Regression, fit_regressions
from infomax.rows.blocks import Rows

_SAMPLED_CELLS = 500_000  # More rows see rarer exceptions, and take longer.
_SAMPLED_ROWS = 1000, 10_000
_FEWEST_JUDGED = 200
_TOLERATED = 2.0  # Nats of evidence that a mended row may keep.
_FEW_VALUES = 6  # Each is tried as a mend.
_RIVAL = 0.85  # Of the best mend's relief: the fault may as well lie there.
_TIE = 0.2  # Nats.
MOST_FAULTS = 3


class Fault(NamedTuple):
    row: int
    columns: list[int]  # The one to blame, and then those that speak against it.
    expected: float
    wording: str  # As a check's.
    is_rival: bool = False  # Whether it is another reading of the fault before it.


class Inspection:
    """Learns what is usual from `cells`, faults and all.

    Generated cells blur the sharpest relations, so those are also learnt from the rows `judged`.
    """

    def __init__(
        self, columns: list[Column], cells: Rows, judged: Rows, rng: np.random.Generator
    ) -> None:
        size = int(np.clip(_SAMPLED_CELLS // len(columns), *_SAMPLED_ROWS))
        sample = np.asfortranarray(cells.sample(size, rng))
        self.columns = columns
        exact, are_tied = _date_checks(columns, sample), np.zeros((len(columns),) * 2, bool)
        for check in exact:
            j, *others = check.columns
            are_tied[j, others] = are_tied[others, j] = True
        regressions = list(fit_regressions(columns, sample, are_tied))
        own = sample
        if judged is not cells and judged.n_rows >= _FEWEST_JUDGED:
            own = np.asfortranarray(judged.sample(size, rng))
            regressions += [c for c in fit_regressions(columns, own, are_tied) if c.is_sharp]
        self.checks: list[CellCheck] = [
            *_with_equations(regressions, columns, own, rng),
            *fit_crosstabs(columns, sample, are_tied),
            *fit_ceilings(columns, sample),
            *_label_checks(columns, cells),
            *exact,
        ]
        self._about: list[list[int]] = [[] for _ in columns]
        for place, check in enumerate(self.checks):
            for j in check.columns:
                self._about[j].append(place)
        self._values = [np.unique(values[~np.isnan(values)]) for values in sample.T]

    def surprise(self, cells: Array) -> Array:
        """(rows, columns): the strongest evidence against each cell, in nats."""
        cells, found = np.asfortranarray(cells), np.zeros(cells.shape, order="F")
        for check in self.checks:
            nats = found[:, check.columns[0]]
            np.maximum(nats, check.evidence(cells), out=nats)
        return found

    def faults(self, cells: Array, least: float) -> list[Fault]:
        """What explains the evidence above `least` nats, the worst of each row first.

        A wrong cell upsets the checks of all that it predicts. The one to blame is the cell whose
        mending settles most of them.
        """
        nats, found = self._evidence(range(len(self.checks)), cells), []
        for _ in range(MOST_FAULTS if self.checks else 0):
            rows = np.flatnonzero(nats.max(0) > least)
            worst = nats[:, rows].argmax(0)
            mends: dict[int, list[tuple[float, Fault]]] = {row: [] for row in rows.tolist()}
            for j in sorted({j for place in set(worst) for j in self.checks[place].columns}):
                for relief, fault in self._mends(
                    j, cells, rows[np.isin(worst, self._about[j])], nats
                ):
                    mends[fault.row].append((relief, fault))
            for (row, options), place in zip(mends.items(), worst, strict=True):
                # Of equal mends, that of the cell which the worst check is about comes first.
                own = self.checks[place].columns[0]
                options.sort(key=lambda option: -option[0] - _TIE * (option[1].columns[0] == own))
                (most, fault), *others = options
                found.append(self._as_order(fault, cells[row], nats[:, row] > least))
                if others and others[0][0] > _RIVAL * abs(most):
                    rival = others[0][1]
                    if rival.columns[0] not in found[-1].columns[1:] or found[-1] is fault:
                        found.append(rival._replace(is_rival=True))
                for j in self.checks[place].columns:
                    nats[self._about[j], row] = 0
        return found

    def _as_order(self, fault: Fault, cells: Array, is_failed: Array) -> Fault:
        """A broken order says more to a reader than an expected value does."""
        for place in self._about[j := fault.columns[0]]:
            check = self.checks[place]
            if is_failed[place] and isinstance(check, Ceiling) and check.is_limit:
                (other,) = set(check.columns) - {j}
                wording = check.wording if j == check.columns[0] else check.floor_wording
                return Fault(fault.row, [j, other], cells[other], wording)
        return fault

    def doubts(self, cells: Array) -> list[Fault]:
        """The least expected cells of rows that have no clear fault."""
        nats, found = self._evidence(range(len(self.checks)), cells), []
        targets, rows = np.array([check.columns[0] for check in self.checks]), np.arange(len(cells))
        for turn in range(MOST_FAULTS if self.checks else 0):
            worst = nats.argmax(0)
            is_doubt = nats[worst, rows] > (_TOLERATED if turn else 0)
            for place in np.unique(worst[is_doubt]):
                check, some = self.checks[place], rows[is_doubt & (worst == place)]
                values = self._expected(check, cells[some])
                found += [
                    Fault(row, check.columns, v, check.wording)
                    for row, v in zip(some, values, strict=True)
                ]
            nats[targets[:, None] == targets[worst]] = 0
        return found

    def _evidence(self, places: range | list[int], cells: Array) -> Array:
        found = [self.checks[place].evidence(cells) for place in places]
        return np.reshape(found, (len(found), len(cells)))

    def _expected(self, check: CellCheck, cells: Array) -> Array:
        """A value that the column could hold, or else the row's own."""
        j, values = check.columns[0], check.expected(cells)
        column, seen = self.columns[j], self._values[j]
        if column.is_labelled:
            return values
        if len(seen) <= _FEW_VALUES:
            nearest = seen[np.abs(values[:, None] / 2 - seen / 2).argmin(1)]
            return np.where(np.isnan(values), np.nan, nearest)
        return column.snap(
            values.clip(np.fmin(seen[0], cells[:, j]), np.fmax(seen[-1], cells[:, j]))
        )

    def _mends(
        self, j: int, cells: Array, rows: Array, nats: Array
    ) -> Iterator[tuple[float, Fault]]:
        """For each row, the best other value of column j, and the nats that it would settle."""
        about, block = self._about[j], cells[rows]
        before = nats[about][:, rows]
        own = [a for a, place in enumerate(about) if self.checks[place].columns[0] == j]
        if not own and len(self._values[j]) > _FEW_VALUES:
            return
        sources = [self.checks[about[a]] for a in own]
        tried = [self._expected(check, block) for check in sources]
        if len(self._values[j]) <= _FEW_VALUES:
            tried += [np.full(len(rows), value) for value in self._values[j]]
        mended = np.tile(block, (len(tried), 1))
        mended[:, j] = np.ravel(tried)
        after = self._evidence(about, mended).reshape(len(about), len(tried), len(rows))
        relief = (np.maximum(before, _TOLERATED)[:, None] - np.maximum(after, _TOLERATED)).sum(0)
        # A check speaks for its own value if it objects. A blank settles all, so it must object.
        objects = np.zeros(relief.shape)
        objects[: len(own)] = before[own]
        is_void = (tried == block[:, j]) | (np.isnan(tried) & (objects < before.max(0)))
        relief = np.where(is_void, -np.inf, relief - after.sum(0) / 100)
        for i, best in enumerate((relief + objects / 2).argmax(0)):
            check = sources[best] if best < len(own) else self.checks[about[before[:, i].argmax()]]
            columns = list(dict.fromkeys([j, *check.columns]))
            wording = check.wording if check.columns[0] == j else EXPECTED
            yield relief[best, i], Fault(int(rows[i]), columns, tried[best][i], wording)


def _with_equations(
    regressions: list[Regression], columns: list[Column], sample: Array, rng: np.random.Generator
) -> list[CellCheck]:
    """An equation takes the place of the regressions that come near it, which miss sound rows."""
    if not any(check.is_sharp for check in regressions):
        return [*regressions]
    from infomax.outliers.checks.equations import fit_equation_checks  # It imports all the rules.

    terms = list(fit_equation_checks(columns, sample, rng))

    def is_replaced(check: Regression) -> bool:
        own = [set(term.columns) for term in terms if term.column == check.columns[0]]
        return any(tied <= set(check.columns) for tied in own)

    return [*terms, *itertools.filterfalse(is_replaced, regressions)]


def _date_checks(columns: list[Column], sample: Array) -> list[CellCheck]:
    if not any(column.day for column in columns):
        return []
    from infomax.outliers.checks.dates import fit_date_checks  # It imports all the rules.

    return list(fit_date_checks(columns, sample))


def _label_checks(columns: list[Column], cells: Rows) -> Iterator[CellCheck]:
    """Labels are counted in all the rows, since a sample would miss the rare ones."""
    categories = [j for j, column in enumerate(columns) if column.is_labelled and column.labels]
    starts = np.cumsum([0, *(len(columns[j].labels) for j in categories)])

    def count(block: Array) -> Array:
        codes = block[:, categories]
        return np.bincount((codes + starts[:-1])[codes >= 0].astype(int), minlength=starts[-1])

    if categories:
        for j, counts in zip(categories, np.split(cells.sum(count), starts[1:-1]), strict=True):
            yield from fit_suspects(j, columns[j], counts)
