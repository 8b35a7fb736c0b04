"""Dummy variables: flags that are neighbours, by place or by name, of which no row sets two."""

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
    """At most one of the columns is on, or with `is_exhaustive` exactly one."""

    columns: list[int]  # The one that is most often on is last.
    values: Array  # (2, columns): off and on, which scaling makes each column's own.
    is_exhaustive: bool
    text: str

    def _tally(self, cells: Array, which: Array | slice) -> tuple[Array, Array]:
        """How many of these columns are on in each row, and whether all are known to be off."""
        given = cells[:, np.array(self.columns)[which]]
        is_off, is_on = ~np.isnan(given) & ~differ(given, self.values[:, None, which])
        return is_on.sum(1), np.asarray(is_off.all(1))

    def broken(self, cells: Array) -> Array:
        count, is_none = self._tally(cells, slice(None))
        return (count > 1) | (is_none & self.is_exhaustive)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        is_other = np.not_equal(self.columns, j)
        if (known := reached[self.columns] & is_other).any():
            count, is_none = self._tally(cells, known)
            is_left = is_none & self.is_exhaustive & (known == is_other).all()
            off, on = self.values[:, self.columns.index(j)]
            demands.fix(np.select([count > 0, is_left], [off, on], np.nan))


def find_dummies(facts: Facts, related: list[set[int]]) -> list[Dummies]:
    """`related` are groups of columns that equations already tie."""
    found: list[Dummies] = []
    flags = [j for j in facts.varying if facts.sizes[j] == 2]
    by_name = sorted(flags, key=lambda j: facts.columns[j].name)
    for run in [*_exclusive_runs(facts, flags), *_exclusive_runs(facts, by_name)]:
        rule = _verified(facts, _trimmed(facts, run))
        if rule and not any(set(rule.columns) <= set(other.columns) for other in found):
            found = [other for other in found if not set(other.columns) < set(rule.columns)]
            found.append(rule)
    return [rule for rule in found if set(rule.columns) not in related]


def _exclusive_runs(facts: Facts, flags: list[int]) -> Iterator[list[int]]:
    """The longest runs of these flags of which no two are on together."""
    is_on = (facts.codes[flags] == 1).astype(np.float32)
    meetings = is_on @ is_on.T
    clashes = ~is_slight(meetings, np.minimum.outer(meetings.diagonal(), meetings.diagonal()))
    start = 0
    for end in range(1, len(flags) + 1):
        met = start + np.flatnonzero(clashes[end, start:end]) if end < len(flags) else [end]
        if len(met):
            if end - start > 1:
                yield flags[start:end]
            start = met[-1] + 1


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
    is_exhaustive = bool(counts[is_whole].all())
    ordered = sorted(columns, key=lambda j: facts.counts[j][1])
    text = f"{'exactly' if is_exhaustive else 'at most'} one of {_spelt(facts, columns)}"
    return Dummies(ordered, np.array([facts.values[j] for j in ordered]).T, is_exhaustive, text)


def _spelt(facts: Facts, columns: list[int]) -> str:
    ons = {facts.name(j): facts.spelt(j, facts.values[j][1]) for j in columns}
    is_alike = len(set(ons.values())) == 1
    *terms, last = ons if is_alike else map(" = ".join, ons.items())
    return f"{', '.join(terms)} and {last} " + (f"is {ons[last]}" if is_alike else "holds")
