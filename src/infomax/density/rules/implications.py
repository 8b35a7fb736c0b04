"""Rules of the form "if this cell is so, then that one is so": no garage, and so no garage area."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import MOST_RULES, ROWS_A_SLIP, Facts, is_slight, log_choose

_EDGE_ROWS = 30  # A threshold is a rule only if it mostly fails in so many rows past it.
_LEADING = 0.25  # The share of an outcome that makes a condition a leading cause.
_MOST_TABLED = 2**18  # Cells in a table of two columns' labels.


@record
class Clause:
    """That a cell is blank or not, has one of some labels, or lies between two values."""

    column: int
    is_blank: bool | None = None
    labels: Array | None = None  # Whether each label fits.
    low: float = -math.inf
    high: float = math.inf
    step: float = 0.0

    def truth(self, cells: Array) -> tuple[Array, Array]:
        """Where it holds and where it fails. A clause about a value does neither of a blank."""
        values = cells[:, self.column]
        present = ~np.isnan(values)
        if self.is_blank is not None:
            return present != self.is_blank, present == self.is_blank
        if self.labels is None:
            holds = (values >= self.low - self._slack) & (values <= self.high + self._slack)
        else:
            present &= values >= 0
            holds = present & self.labels[np.where(present, values, 0).astype(int)]
        return holds, present & ~holds

    def impose(self, rows: Array, holds: bool, demands: Demands) -> None:
        """Ask that it hold, or fail, in these rows."""

        def there(value: float) -> Array:
            return np.where(rows, value, np.nan)

        if self.is_blank is not None:
            demands.set_blank(rows, self.is_blank == holds)
        elif self.labels is not None:
            demands.allow((self.labels == holds) | ~rows[:, None])
        elif holds and self.low == self.high:
            demands.fix(there(self.low))
        elif math.isinf(self.low):
            demands.at_most(there(self.high)) if holds else demands.at_least(
                there(self._past(self.high, 1))
            )
        elif math.isinf(self.high):
            demands.at_least(there(self.low)) if holds else demands.at_most(
                there(self._past(self.low, -1))
            )

    @property
    def _slack(self) -> float:
        """An end is a value that occurs, and which decodes a little to either side of it."""
        return 1e-7 * self.step or 1e-10 * min(abs(self.low), abs(self.high))

    def _past(self, value: float, sign: int) -> float:
        return value + sign * (self.step / 2 or 2 * self._slack or 1e-300)


@record
class Implication:
    condition: Clause
    consequence: Clause
    text: str

    @property
    def columns(self) -> list[int]:
        return [self.condition.column, self.consequence.column]

    @property
    def explains_blanks(self) -> bool:
        return self.condition.is_blank is None and self.consequence.is_blank is True

    @property
    def is_about_values(self) -> bool:
        return self.condition.is_blank is None and self.consequence.is_blank is None

    @property
    def barred_labels(self) -> Array | None:
        """Of a rule between labels, which pairs break it: the earlier column's by the later's."""
        if self.condition.labels is None or self.consequence.labels is None:
            return None
        pairs = np.outer(self.condition.labels, ~self.consequence.labels)
        return pairs if self.condition.column < self.consequence.column else pairs.T

    def broken(self, cells: Array, blanks_count: bool = False) -> Array:
        """Unless `blanks_count`, a blank may be merely unknown, and breaks nothing."""
        broken = self.condition.truth(cells)[0] & self.consequence.truth(cells)[1]
        return broken if blanks_count else broken & ~np.isnan(cells[:, self.columns]).any(1)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        is_forward = j == self.consequence.column
        known, asked = (self.condition, self.consequence)[:: 1 if is_forward else -1]
        if reached[known.column]:
            rows = known.truth(cells)[0 if is_forward else 1]
            if asked.is_blank is None and not demands.blanks_count:
                rows = rows & ~np.isnan(cells[:, known.column])
            asked.impose(rows, is_forward, demands)


class _Finder:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.needed = facts, facts.needed(2) + 5

    def outcomes(self) -> Iterator[tuple[Clause, Array]]:
        """Consequences worth trying: 1 where each holds, 0 where it fails and -1 if neither."""
        facts = self.facts
        for j, (column, codes, counts) in enumerate(
            zip(facts.columns, facts.codes, facts.counts, strict=True)
        ):
            if 0 < counts.sum() < facts.n:
                yield Clause(j, is_blank=True), (codes < 0).astype(np.int8)
            tried = 8 if column.is_labelled else 2
            for code in np.argsort(-counts, kind="stable")[: tried if len(counts) > 1 else 0]:
                if counts[code] >= max(8, 0.005 * facts.n):
                    yield (
                        self.equal(j, [code]),
                        np.where(codes < 0, -1, codes == code).astype(np.int8),
                    )

    def equal(self, j: int, codes: list[int] | Array) -> Clause:
        column, values = self.facts.columns[j], self.facts.values[j][codes]
        if column.is_labelled:
            return Clause(j, labels=np.isin(np.arange(len(column.labels)), values))
        return Clause(j, low=float(values[0]), high=float(values[0]), step=column.step)

    def conditions(self, a: int, outcome: Array) -> Iterator[Clause]:
        """Of column a, those under which an outcome always holds."""
        facts, size = self.facts, self.facts.sizes[a]
        table = np.bincount(3 * (facts.codes[a] + 1) + outcome + 1, minlength=3 * size + 3).reshape(
            -1, 3
        )
        (blank_fails, blank_holds), (fails, holds) = table[0, 1:], table[1:, 1:].T
        if self.is_clear(blank_holds, blank_fails, holds.sum(), fails.sum()):
            yield Clause(a, is_blank=True)
        if not fails.any() or size < 2:
            return

        def is_clear(part: Array, choice: float = 0.0) -> bool:
            return self.is_clear(holds @ part, fails @ part, holds @ ~part, fails @ ~part, choice)

        if facts.columns[a].is_labelled:
            is_pure = is_slight(fails, holds) & (holds > 0)
            if np.minimum(holds, fails).sum() > fails[is_pure].sum():
                # Where some labels go both ways, a small one may be pure by luck. And if others
                # like the pure ones do slip, then so will these, in time.
                is_large = holds >= min(ROWS_A_SLIP / 2, holds.sum() * _LEADING)
                is_pure &= is_large
                is_pure &= (
                    4 * np.count_nonzero(is_large & ~is_pure & (20 * fails < holds)) < is_pure.sum()
                )
            if is_clear(is_pure, log_choose(size, int(is_pure.sum()))):
                yield self.equal(a, np.flatnonzero(is_pure))
            return
        covered, step = np.zeros(size, bool), facts.columns[a].step
        for sign in (1, -1):
            part = (np.arange(size) < (count := _pure_run(holds[::sign], fails[::sign])))[::sign]
            if count and is_clear(part, math.log(size)):
                end, covered = float(facts.values[a][::sign][count - 1]), covered | part
                yield Clause(a, high=end, step=step) if sign > 0 else Clause(a, low=end, step=step)
        top = int(facts.counts[a].argmax())
        if (
            not covered[top]
            and facts.values[a][top] in facts.columns[a].masses
            and is_clear(np.arange(size) == top)
        ):
            yield self.equal(a, [top])

    def is_clear(
        self, holds: int, slips: int, other_holds: int, other_fails: int, choice: float = 0
    ) -> bool:
        """Whether chance would all but never give so pure a part. `choice` is nats of choosing it.

        Mere association also makes small parts pure. So a part must be large enough to vouch for
        its rate of slips, or else be a leading cause of the outcome.
        """
        if not (
            other_fails
            and is_slight(slips, holds)
            and holds >= min(ROWS_A_SLIP, _LEADING * (holds + other_holds) + 30 * bool(other_holds))
        ):
            return False
        surprise = log_choose(holds + other_holds + other_fails, holds) - log_choose(
            holds + other_holds, holds
        )
        # An outcome that is usual anyway must fail often elsewhere.
        return bool(surprise > self.needed + choice + 10 * slips and 4 * other_fails > other_holds)

    def limited_labels(self, a: int, b: int) -> Iterator[tuple[Clause, Clause]]:
        """Labels of a beside which much of b never occurs, while the rest occurs freely."""
        facts = self.facts
        both = (facts.codes[a] >= 0) & (facts.codes[b] >= 0)
        pairs = facts.codes[a, both] * facts.sizes[b] + facts.codes[b, both]
        table = np.bincount(pairs, minlength=facts.sizes[a] * facts.sizes[b]).reshape(
            facts.sizes[a], -1
        )
        expected = np.outer(table.sum(1), table.sum(0)) / max(len(pairs), 1)
        is_barred = (table == 0) & (expected > 5)
        barred = (expected * is_barred).sum(1)
        is_strong = (barred > 2 * self.needed) & (barred > _LEADING * table.sum(1))
        is_crisp = ~((table > 0) & (table < np.minimum(expected / 2, 10))).any(1)
        if table[is_strong & is_crisp].sum() > len(pairs) / 2:
            for label in np.flatnonzero(is_strong & is_crisp).tolist():
                yield self.equal(a, [label]), self.equal(b, np.flatnonzero(~is_barred[label]))

    def spelt(self, clause: Clause) -> str:
        facts, j = self.facts, clause.column
        name = facts.name(j)
        if clause.is_blank is not None:
            return f"{name} is {'not ' * (not clause.is_blank)}blank"
        if clause.labels is not None:
            is_few = 2 * clause.labels.sum() <= len(clause.labels)
            labels = np.flatnonzero(clause.labels == is_few)
            if len(labels) == 1:
                return f"{name} {'=' if is_few else '!='} {facts.spelt(j, labels[0])}"
            members = ", ".join(facts.spelt(j, label) for label in labels.tolist())
            return f"{name} {'in' if is_few else 'not in'} ({members})"
        end = clause.high if math.isinf(clause.low) else clause.low
        is_one = (
            np.count_nonzero((facts.values[j] >= clause.low) & (facts.values[j] <= clause.high))
            == 1
        )
        sign = "=" if is_one else "<=" if end == clause.high else ">="
        return f"{name} {sign} {facts.spelt(j, end)}"


def _pure_run(holds: Array, fails: Array) -> int:
    """How many of the first values an outcome holds for, if it then stops sharply."""
    held, failed = np.cumsum(holds), np.cumsum(fails)
    last, rows = int(np.argmax(held - 100.0 * failed)), held + failed
    past = min(int(rows.searchsorted(rows[last] + _EDGE_ROWS)), len(rows) - 1)
    return (last + 1) * bool(failed[past] - failed[last] > 0.6 * (rows[past] - rows[last]))


def find_implications(
    facts: Facts, shared: Array, tied: list[set[int]]
) -> tuple[list[Implication], list[tuple[int, int]]]:
    """The rules about values, and the pairs of columns in which one blank leads to another.

    `shared` is the information between columns. Values within `tied` groups are settled already.
    """
    finder, found = _Finder(facts), []

    def are_free(a: int, b: int) -> bool:
        return not any(a in group and b in group for group in tied)

    partners = [
        [
            a
            for a in np.argsort(-row, kind="stable")[:21].tolist()
            if a != j and row[a] * facts.n > finder.needed / 2
        ]
        for j, row in enumerate(shared)
    ]
    for consequence, outcome in finder.outcomes():
        j = consequence.column
        for a in partners[j]:
            for condition in finder.conditions(a, outcome):
                if consequence.is_blank or condition.is_blank or are_free(a, j):
                    found.append((condition, consequence))
                if (
                    consequence.is_blank
                    and condition.is_blank is None
                    and (reverse := _reverse(facts, condition, outcome))
                ):
                    found.append((reverse, Clause(j, is_blank=False)))
    labelled = {j for j in facts.varying if facts.columns[j].is_labelled}
    for b in sorted(labelled):
        for a in partners[b]:
            if (
                a in labelled
                and are_free(a, b)
                and facts.sizes[a] <= facts.sizes[b] <= _MOST_TABLED / facts.sizes[a]
            ):
                found += finder.limited_labels(a, b)
    leads = [(a.column, b.column) for a, b in found if a.is_blank and b.is_blank]
    found = [(a, b) for a, b in found if not (a.is_blank and b.is_blank)]
    found.sort(key=lambda rule: rule[1].is_blank is None)
    return [
        Implication(
            condition, consequence, f"if {finder.spelt(condition)} then {finder.spelt(consequence)}"
        )
        for condition, consequence in found[:MOST_RULES]
    ], leads


def _reverse(facts: Facts, condition: Clause, is_blank: Array) -> Clause | None:
    """The opposite of a condition that explains blanks, if it explains them all."""
    fails = condition.truth(facts.cells)[1]
    if not is_slight(is_blank[fails].sum(), fails.sum()) or condition.low == condition.high:
        return None
    if condition.labels is not None:
        return replace(condition, labels=~condition.labels)
    values = facts.cells[fails, condition.column]
    if math.isinf(condition.low):
        return replace(condition, low=float(values.min()), high=math.inf)
    return replace(condition, low=-math.inf, high=float(values.max()))
