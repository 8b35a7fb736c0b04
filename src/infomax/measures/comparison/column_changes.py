"""How each column differs between two tables, tested and put in words."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import listed, percent, quoted
from infomax.core.parallel import parallel_map
from infomax.measures.comparison import evidence
from infomax.measures.comparison.alignment import UNREADABLE, SharedColumn
from infomax.measures.comparison.hidden_shifts import Regression, shifts_within_groups
from infomax.measures.comparison.pool import Pool, Tally, normal_scores

_MOST_DIGITS = 4  # Significant ones. Beyond them, how a number is rounded is no change.
_MOST_HIDDEN_SHIFTS = 5
_REGRESSION_WEIGHT, _GROUPS_WEIGHT = 3.0, 1.0
_NOTABLE = -math.log(0.002)  # The evidence that is worth words, once a column is known to differ.


class Finding(NamedTuple):
    """One test of a column. `weight` is its part of the column's allowance of false alarms."""

    evidence: float
    weight: float
    words: Callable[[], str]
    is_vague: bool = False
    is_plain: bool = False  # It says which way the column moved, or that it lost values.


class _ColumnTests:
    """A column's findings, with the plainest first."""

    def __init__(self, pool: Pool, column: SharedColumn, tally: Tally) -> None:
        self.pool, self.column, self.sides = pool, column, pool.sides
        self.present = tally.counts.sum(1)
        readable = tally.values != UNREADABLE
        self.values, self.counts = tally.values[readable], tally.counts[:, readable]
        self.record_counts = tally.record_counts[:, readable]
        self.bins, self.sizes = tally.bins[readable], self.counts.sum(1)

    def __iter__(self) -> Iterator[Finding]:
        rows, column = self.pool.sizes, self.column
        if (strays := self.present - self.sizes).any():
            kind = "a date or time" if column.column.kind == "date" else "a number"
            yield self._share(strays, rows, 1, lambda: f"not {kind} ({quoted(column.stray)})")
        if 0 < self.present.sum() < rows.sum():
            yield self._share(rows - self.present, rows, 2, lambda: "blank")
        if len(self.values) > 1 and self.sizes.all():
            yield from self._of_numbers() if column.is_ordered else self._of_labels()

    def _share(self, counts: Array, sizes: Array, weight: float, trait: Callable) -> Finding:
        found = float(evidence.of_shares(counts, sizes, self.pool.overdispersion))
        return Finding(
            found, weight, lambda: f"{trait()} in {self.sides.shares(counts, sizes)}", is_plain=True
        )

    def _most_changed(self, counts: Array, weight: float, trait: Callable[[int], str]) -> Finding:
        """The best of several traits, as columns of `counts`."""
        found = evidence.of_shares(counts, self.sizes, self.pool.overdispersion)
        best = int(found.argmax())
        return Finding(
            found[best] - math.log(max(len(found) - (len(found) == 2), 1)),
            weight,
            lambda: f"{trait(best)} in {self.sides.shares(counts[:, best], self.sizes)}",
        )

    def _of_bins(self, weight: float, trait: Callable[[Array], str]) -> Iterator[Finding]:
        places = np.unique(self.bins, return_inverse=True)[1]
        counts = np.array([np.bincount(places, side) for side in self.counts])
        one = self._most_changed(counts, weight, lambda bin: trait(np.flatnonzero(places == bin)))
        yield one
        if counts.shape[1] > 2:
            found = evidence.of_histograms(counts, self.pool.overdispersion)
            yield Finding(found, weight, lambda: f"other shares, such as {one.words()}", True)

    def _of_labels(self) -> Iterator[Finding]:
        def trait(members: Array) -> str:
            if len(members) == 1:
                return quoted(self.column.spelt(self.values[members[0]]))
            return "rare labels"

        yield from self._of_bins(2, trait)

    def _of_numbers(self) -> Iterator[Finding]:
        spelt, values = self.column.spelt, self.values

        def trait(members: Array) -> str:
            ends = dict.fromkeys(map(spelt, values[members[[0, -1]]]))
            return f"{'from' if len(ends) > 1 else 'equal to'} {' to '.join(ends)}"

        if len(values) > 2:
            scores = normal_scores(self.counts.sum(0))
            yield Finding(self._mean_shift(scores), 3, self._centres, is_plain=True)
            yield Finding(self._mean_shift(scores**2), 1, self._spreads)
            yield self._beyond_range()
        yield from self._of_bins(1 if len(values) > 2 else 4, trait)
        if len(values) > 20 and self.column.column.kind != "date":
            digits = _significant_digits(values)
            counts = self.counts @ (digits[:, None] <= np.arange(1, _MOST_DIGITS + 1))
            yield self._most_changed(
                counts, 0.5, lambda n: f"at most {n + 1} significant digit{'s' * (n > 0)}"
            )
        if len(values) > 2:
            yield Finding(evidence.of_ties(self.record_counts), 2, self._recurring, is_vague=True)

    def _recurring(self) -> str:
        """The value that changed most, or else how many rows have one of a's."""
        in_a, in_b = self.counts

        def trait(place: int) -> str:
            if place < len(in_a):
                return f"other values recur, such as {self.column.spelt(self.values[place])}"
            return f"equal to another value of {self.sides.a}"

        known = in_a @ (in_a > 1), in_b @ (in_a > 0)
        return self._most_changed(np.c_[self.counts, known], 0, trait).words()

    def _mean_shift(self, scores: Array) -> float:
        sums = self.counts @ scores, self.counts @ scores**2
        shift = evidence.mean_shift(self.sizes, *sums, self.pool.overdispersion)
        return float(evidence.of_normal(shift))

    def _quantiles(self, levels: list[float]) -> list[list[str]]:
        places = (
            np.cumsum(side).searchsorted(side.sum() * np.array(levels)) for side in self.counts
        )
        return [list(map(self.column.spelt, self.values[side])) for side in places]

    def _centres(self) -> str:
        (first,), (second,) = self._quantiles([0.5])
        if first != second:
            return f"median {self.sides.values([first, second])}"
        means = self.counts / self.sizes[:, None] @ self.values
        return f"mean {self.sides.values(map(self.column.spelt, means))}"

    def _spreads(self) -> str:
        for tail in (0.1, 0.01, 1e-9):
            first, second = map(" to ".join, self._quantiles([tail, 1 - tail]))
            if first != second:
                break
        which = f"the middle {1 - 2 * tail:.0%} span" if tail > 1e-9 else "values span"
        return f"{which} {self.sides.values([first, second])}"

    def _beyond_range(self) -> Finding:
        """How many of the greatest values, or of the least, are all b's."""
        first, last = np.flatnonzero(self.counts[0])[[0, -1]]
        beyond = np.array([self.counts[1, :first].sum(), self.counts[1, last + 1 :].sum()])
        counts = np.array([0, beyond.max()])
        side, end = ("above the greatest", last) if beyond.argmax() else ("below the least", first)
        return Finding(
            float(evidence.of_shares(counts, self.sizes, self.pool.overdispersion)),
            0.5,
            lambda: (
                f"{beyond.max():,} values of {self.sides.b} are {side} of {self.sides.a}, "
                + self.column.spelt(self.values[end])
            ),
        )


def _significant_digits(values: Array) -> Array:
    """In which each value is exact, or more than `_MOST_DIGITS`."""
    sizes = np.clip(np.abs(values), 1e-300, None)
    leading = sizes / 10 ** np.floor(np.log10(sizes))
    scaled = leading * 10.0 ** np.arange(_MOST_DIGITS)[:, None]
    return 1 + (np.abs(scaled - np.round(scaled)) > 2e-7 * scaled).sum(0)


class ColumnEvidence(NamedTuple):
    evidence: float  # After allowing for all the tests that were tried.
    description: str


def column_evidence(pool: Pool, allowance: float) -> list[ColumnEvidence]:
    """`allowance` is the share of false alarms that all the columns may cause together."""
    tests = map(_ColumnTests, [pool] * len(pool.columns), pool.columns, pool.tallies)
    findings = parallel_map(list, list(tests))
    numbers = [
        j
        for j, (column, tally) in enumerate(zip(pool.columns, pool.tallies, strict=True))
        if column.is_ordered and len(tally.values) > 2 and len(pool.columns) > 1
    ]
    tested = max(sum(map(bool, findings)), 1)
    weights = [
        sum(finding.weight for finding in found)
        + (_REGRESSION_WEIGHT + _GROUPS_WEIGHT) * (j in numbers)
        for j, found in enumerate(findings)
    ]

    def net(j: int, finding: Finding) -> float:
        return finding.evidence + math.log(finding.weight / weights[j] * allowance / tested)

    def best(j: int) -> float:
        return max((net(j, finding) for finding in findings[j]), default=-math.inf)

    # A shift in one column also moves what it predicts of the others, so it is taken out first.
    regression = Regression(pool, numbers)

    def adjusted(
        shift: float, weight: float = _REGRESSION_WEIGHT, alike: str = "that are otherwise alike"
    ) -> Finding:
        words = f"{'higher' if shift > 0 else 'lower'} in {pool.sides.b}, among rows {alike}"
        return Finding(float(evidence.of_normal(shift)), weight, words.__str__, is_plain=True)

    def unchanged() -> list[int]:
        return [j for j in range(len(findings)) if best(j) <= evidence.NEEDED]

    for _ in range(_MOST_HIDDEN_SHIFTS):
        if not (shifts := regression.shifts(unchanged())):
            break
        j = max(shifts, key=lambda j: abs(shifts[j]))
        findings[j].append(adjusted(shifts[j]))
        if best(j) <= evidence.NEEDED:
            break
    for j, (group, shift) in shifts_within_groups(pool, numbers, unchanged()).items():
        alike = f"with the same {pool.columns[group].name}"
        findings[j].append(adjusted(shift, _GROUPS_WEIGHT, alike))

    # A number that its digits or its range gave away may have moved too, which is plainer to say.
    rest = unchanged()
    for j in sorted(set(numbers) - set(rest), key=best)[-_MOST_HIDDEN_SHIFTS:]:
        if not any(finding.is_plain and finding.evidence > _NOTABLE for finding in findings[j]):
            findings[j].insert(0, adjusted(regression.shifts([*rest, j]).get(j, 0.0)))

    def described(j: int) -> str:
        if best(j) <= evidence.NEEDED:
            return ""
        notable = [f for f in findings[j] if f.evidence > _NOTABLE or net(j, f) == best(j)]
        notable = [finding for finding in notable if not finding.is_vague] or notable
        chosen = notable[0], max(notable, key=lambda finding: finding.evidence)
        parts = [*dict.fromkeys(finding.words() for finding in chosen)]
        new = new_labels(pool.columns[j], pool.tallies[j])
        if len(new) == 1 and parts[-1].startswith(quoted(*new)):
            parts[-1] = f"the new label {parts[-1]}"
        elif new:
            share = percent(sum(new.values()) / pool.sizes[1])
            parts.append(f"new labels in {share} of {pool.sides.b}: {listed(new, most=3)}")
        return "; ".join(parts)

    return [ColumnEvidence(best(j), described(j)) for j in range(len(findings))]


def new_labels(column: SharedColumn, tally: Tally) -> dict[str, int]:
    """Those of b alone, the commonest first, with their rows."""
    if not column.is_labelled:
        return {}
    places, labels = np.flatnonzero(tally.counts[0] == 0), column.labels
    places = places[np.argsort(-tally.counts[1, places], kind="stable")]
    return {labels[int(tally.values[place])]: int(tally.counts[1, place]) for place in places}


def distance(column: SharedColumn, tally: Tally, sizes: Array) -> float:
    """Kolmogorov's between numbers, and the total variation between labels. Blanks count too."""
    shares = tally.counts / sizes[:, None]
    gaps = np.append(shares[0].sum() - shares[1].sum(), shares[1] - shares[0])
    return float(np.abs(np.cumsum(gaps)).max() if column.is_ordered else np.abs(gaps).sum() / 2)
