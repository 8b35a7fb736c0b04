"""Dummy variables: neighbouring flags of which no row sets two."""

import re
from collections.abc import Iterator

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import Facts, is_slight, log_choose
from infomax.density.rules.lookups import differ

_OWN_NATS = 8.0  # Of evidence, which a flag at a group's end needs if its name is unlike the rest.


@record
class Dummies:
    """At most one of the columns is `on`, or with `is_exhaustive` exactly one."""

    columns: list[int]  # The most often set is last.
    off: float
    on: float
    is_exhaustive: bool
    text: str

    def _tally(self, values: Array) -> tuple[Array, Array]:
        """How many of each row's values are on, and whether all are known to be off."""
        is_known = ~np.isnan(values)
        is_on, is_off = (is_known & ~differ(values, np.array(v)) for v in (self.on, self.off))
        return is_on.sum(1), np.asarray(is_off.all(1))

    def broken(self, cells: Array) -> Array:
        count, is_none = self._tally(cells[:, self.columns])
        return (count > 1) | (is_none & self.is_exhaustive)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        if others := [a for a in self.columns if a != j and reached[a]]:
            count, is_none = self._tally(cells[:, others])
            is_left = is_none & self.is_exhaustive & (len(others) == len(self.columns) - 1)
            demands.fix(np.select([count > 0, is_left], [self.off, self.on], np.nan))


def find_dummies(facts: Facts, related: list[set[int]]) -> list[Dummies]:
    """`related` are groups of columns that equations already tie."""
    found: list[Dummies] = []
    for run in _exclusive_runs(facts):
        rule = _verified(facts, _trimmed(facts, run))
        if rule and not any(set(rule.columns) <= set(other.columns) for other in found):
            found = [other for other in found if not set(other.columns) < set(rule.columns)]
            found.append(rule)
    return [rule for rule in found if set(rule.columns) not in related]


def _exclusive_runs(facts: Facts) -> Iterator[list[int]]:
    """The longest runs of flags, in the table's order, that have like values and do not meet."""
    flags = [j for j in facts.varying if facts.sizes[j] == 2]
    is_on = (facts.codes[flags] == 1).astype(np.float32)
    meetings = is_on @ is_on.T
    clashes = ~is_slight(meetings, np.minimum.outer(meetings.diagonal(), meetings.diagonal()))
    forms = [[(value, facts.spelt(j, value)) for value in facts.values[j]] for j in flags]
    start = 0
    for end in range(1, len(flags) + 1):
        is_alike = end < len(flags) and forms[end] == forms[start]
        met = np.flatnonzero(clashes[end, start:end]) if is_alike else [end - start - 1]
        if len(met):
            if end - start > 1:
                yield flags[start:end]
            start += met[-1] + 1


def _surprises(facts: Facts, columns: list[int]) -> tuple[list[float], float]:
    """The nats against chance keeping each flag clear of all the others, and all of them apart."""
    codes = facts.codes[columns]
    codes = codes[:, (codes >= 0).all(0)]
    n, counts = codes.shape[1], (codes * (codes.sum(0) == 1)).sum(1).tolist()
    unset = n - sum(counts)
    own = [log_choose(n, k) - log_choose(unset + k, k) for k in counts]
    rows_left = n - np.cumsum(counts) + counts
    return own, sum(
        log_choose(n, k) - log_choose(left, k) for k, left in zip(counts, rows_left, strict=True)
    )


def _trimmed(facts: Facts, run: list[int]) -> list[int]:
    """Without rare flags that lie beside a group and miss it by luck."""
    stem = _stem(facts.columns[max(run, key=lambda j: facts.counts[j][1])].name)
    belongs = [
        nats > _OWN_NATS or _stem(facts.columns[j].name) == stem
        for j, nats in zip(run, _surprises(facts, run)[0], strict=True)
    ]
    return run[belongs.index(True) : len(run) - belongs[::-1].index(True)]


def _stem(name: str) -> str:
    """A name's first word, as in town_Leeds, townLeeds and town12."""
    return re.split(r"(?<=[^\W_])[\W\d_]|(?<=[a-z])[A-Z]", name)[0]


def _verified(facts: Facts, columns: list[int]) -> Dummies | None:
    counts = (facts.codes[columns] == 1).sum(0)
    slips, is_whole = np.count_nonzero(counts > 1), (facts.codes[columns] >= 0).all(0)
    if not is_slight(slips, facts.n) or (
        _surprises(facts, columns)[1] < facts.needed(1) + 10 * slips
    ):
        return None
    (off, on), is_exhaustive = facts.values[columns[0]].tolist(), bool(counts[is_whole].all())
    *names, last = map(facts.name, columns)
    text = f"{'exactly' if is_exhaustive else 'at most'} one of {', '.join(names)} and {last}"
    ordered = sorted(columns, key=lambda j: facts.counts[j][1])
    return Dummies(ordered, off, on, is_exhaustive, f"{text} is {facts.spelt(columns[0], on)}")
