"""Rules by which one or two columns determine another."""

import itertools
import math
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.scratch import scratch, zeroed
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import ROWS_A_SLIP, Facts, is_slight

ROWS_A_KEY = 3  # With fewer, a key is nearly a row's name, and a table of it only copies rows.
_SCREENED_ROWS = 4000
_MOST_PAIRED = 60  # Columns that are tried in pairs.
_MOST_BANDED = 40
_SAME = 1e-10  # Relative. A decoded value is about a thousandth of this off.


def _places(values: Array, cells: Array, slack: float = _SAME) -> Array:
    """Where each cell stands among sorted values, or -1."""
    places = np.searchsorted((values[1:] + values[:-1]) / 2, cells)
    return np.where(np.abs(values[places] - cells) <= slack * (np.abs(cells) + 1e-300), places, -1)


def differ(first: Array, second: Array) -> Array:
    """By more than decoding errs. A blank differs from nothing."""
    return np.abs(first - second) > _SAME * np.abs(first)


@record
class Lookup:
    """The last column's value for each key that was seen. A new key says nothing."""

    columns: list[int]
    key_values: list[Array]  # Of each column of the key.
    keys: Array  # Sorted; of two columns, the first's place times the second's size plus its place.
    results: Array
    label_counts: list[int]  # Of each column of the key, or 0 for a number.
    is_closed: bool  # Whether new keys are so rare that none should be generated.
    text: str

    def evaluate(self, cells: Array, slack: float = _SAME) -> Array:
        places = [
            _places(v, cells[:, j], slack)
            for v, j in zip(self.key_values, self.columns, strict=False)
        ]
        keys = places[0] if len(places) == 1 else places[0] * len(self.key_values[1]) + places[1]
        found = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        is_known = (self.keys[found] == keys) & (places[0] >= 0) & (places[-1] >= 0)
        return np.where(is_known, self.results[found], np.nan)

    @cached_property
    def _key_ranges(self) -> tuple[Array, Array]:
        """The distinct results, and (2, results + 1): the least and greatest key, then NaN."""
        results, which = np.unique(self.results, return_inverse=True)
        ends = np.full((2, len(results) + 1), np.nan)
        np.fmin.at(ends[0], which, self.key_values[0][self.keys])
        np.fmax.at(ends[1], which, self.key_values[0][self.keys])
        return results, ends

    def broken(self, cells: Array) -> Array:
        return differ(self.evaluate(cells), cells[:, self.columns[-1]])

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        *key, last = self.columns
        if j == last:
            if reached[key].all():
                # A number that is drawn afresh takes the result of the nearest that was seen.
                is_fresh = demands.blanks_count and self.label_counts == [0]
                demands.fix(self.evaluate(cells, np.inf if is_fresh else _SAME))
            return
        if self.label_counts == [0] and self.is_closed and reached[last]:
            results, ends = self._key_ranges
            low, high = ends[:, _places(results, cells[:, last])]
            demands.at_least(low)
            demands.at_most(high)
        place = key.index(j)
        others = [
            a
            for a in self.columns
            if a != j and reached[a] and (a == last or self.is_closed or reached[last])
        ]
        if not others or not 0 < self.label_counts[place] * len(self.keys) <= 2**24:
            return
        # The labels that the table has beside this row's other cells.
        places = np.unravel_index(self.keys, [len(values) for values in self.key_values])
        entries = np.column_stack(
            [*(v[p] for v, p in zip(self.key_values, places, strict=True)), self.results]
        )
        of_entries, of_rows = np.zeros(len(entries), int), np.zeros(len(cells), int)
        for a in others:
            values, which = np.unique(entries[:, self.columns.index(a)], return_inverse=True)
            of_entries = of_entries * (len(values) + 1) + which + 1
            of_rows = of_rows * (len(values) + 1) + _places(values, cells[:, a]) + 1
        groups, of_entries = np.unique(of_entries, return_inverse=True)
        allowed = np.zeros((len(groups) + 1, self.label_counts[place]), bool)
        allowed[of_entries, entries[:, place].astype(int)] = allowed[-1] = True
        demands.allow(allowed[_places(groups, of_rows)])


@record
class Bands:
    """The second column is a step function of the first, as an age group is of age."""

    columns: list[int]
    spans: Array  # (bands, 2): the least and greatest value seen in each.
    results: Array
    text: str

    def _bands(self, values: Array) -> Array:
        return np.searchsorted(self.spans[1:, 0] / 2 + self.spans[:-1, 1] / 2, values)

    def broken(self, cells: Array) -> Array:
        values, results = cells[:, self.columns].T
        low, high = self.spans[bands := self._bands(values)].T
        return (values >= low) & (values <= high) & differ(self.results[bands], results)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        number, result = self.columns
        if j == result and reached[number]:
            # Between the bands and beyond them, only generated rows take the nearest.
            values = cells[:, number]
            low, high = self.spans[bands := self._bands(values)].T
            is_known = (
                ~np.isnan(values) if demands.blanks_count else (values >= low) & (values <= high)
            )
            demands.fix(np.where(is_known, self.results[bands], np.nan))
        elif j == number and reached[result]:
            is_its = cells[:, [result]] == self.results
            demands.at_least(np.fmin.reduce(np.where(is_its, self.spans[:, 0], np.nan), axis=1))
            demands.at_most(np.fmax.reduce(np.where(is_its, self.spans[:, 1], np.nan), axis=1))


def find_lookups(facts: Facts, related: list[set[int]]) -> list[Lookup | Bands]:
    """`related` are groups of columns that other rules already tie together."""
    keys = [j for j in facts.varying if facts.sizes[j] * ROWS_A_KEY <= facts.counts[j].sum()]
    found: list[Lookup | Bands] = list(_find_bands(facts, keys, related))
    tied = [*related, *(set(rule.columns) for rule in found)]
    codes = np.ascontiguousarray(facts.codes[keys, :_SCREENED_ROWS])
    chance = np.array([1 - np.square(facts.counts[j] / facts.counts[j].sum()).sum() for j in keys])

    def consider(key: list[int], rates: Array) -> None:
        joint = (
            codes[key[0]]
            if len(key) == 1
            else _joint(codes[key[0]], codes[key[1]], facts.sizes[keys[key[1]]])
        )
        for target in np.flatnonzero(_screen(joint, codes, rates, facts.needed(1) / 2)).tolist():
            columns = [keys[a] for a in (*key, target)]
            is_known = any(
                set(columns) <= group or group in ({a, columns[-1]} for a in columns)
                for group in tied
            )
            if target not in key and not is_known and (rule := _verified(facts, columns)):
                found.append(rule)
                tied.append(set(columns))

    # Of two columns that determine each other, the label is the key.
    for a in sorted(range(len(keys)), key=lambda a: facts.columns[keys[a]].is_number):
        consider([a], chance)
    determined = {rule.columns[-1] for rule in found}
    is_free = np.array([j not in determined for j in keys])
    paired = sorted(range(len(keys)), key=lambda a: -facts.entropies[keys[a]])[:_MOST_PAIRED]
    rates = {a: _disagreement(codes[a], codes) * is_free for a in paired}
    for a, b in itertools.combinations(paired, 2):
        if {keys[a], keys[b]} not in tied and facts.sizes[keys[a]] * facts.sizes[keys[b]] < 2**22:
            consider([a, b], np.minimum(rates[a], rates[b]))
    return _without_detours(facts, found)


def _joint(first: Array, second: Array, size: int) -> Array:
    return np.where((first < 0) | (second < 0), -1, first * size + second).astype(np.int32)


def _disagreement(key: Array, codes: Array) -> Array:
    """How often each column differs between successive rows with the same key."""
    order = np.argsort(key, kind="stable")
    pairs = (key[order][1:] == key[order][:-1]) & (key[order][1:] >= 0)
    first, second = codes[:, order[1:][pairs]], codes[:, order[:-1][pairs]]
    both = (first >= 0) & (second >= 0)
    return ((first != second) & both).sum(1) / np.maximum(both.sum(1), 1)


@kernel
def _screen(key: Array, codes: Array, rates: Array, needed: float) -> Array:
    """Which columns agree between rows with the same key, where at these rates they would not."""
    size, n = 0, len(key)
    for i in range(n):
        size = max(size, key[i] + 1)
    last, pairs, count = zeroed(size, np.int32), scratch((n, 2), np.int32), 0
    for i in range(n):
        if key[i] >= 0:
            pairs[count, 0], pairs[count, 1] = i, last[key[i]] - 1
            count += last[key[i]] > 0
            last[key[i]] = i + 1
    passed = zeroed(len(codes), np.bool_)
    for j in range(len(codes)):
        slips, allowed = 0, 2 + 4 * count // ROWS_A_SLIP
        if 3 * count > n and rates[j] * count > needed:
            for pair in range(count):
                first, second = codes[j, pairs[pair, 0]], codes[j, pairs[pair, 1]]
                slips += (first != second) & (first >= 0) & (second >= 0)
                if slips > allowed:
                    break
            passed[j] = slips <= allowed and 10 * slips < rates[j] * count
    return passed


def _modes(keys: Array, results: Array) -> tuple[Array, Array, Array, int]:
    """The distinct keys, each one's commonest result and its rows, and the rows that differ."""
    size = int(results.max()) + 1
    pairs, counts = np.unique(keys.astype(np.int64) * size + results, return_counts=True)
    order = np.lexsort([-counts, pairs // size])
    distinct, firsts = np.unique(pairs[order] // size, return_index=True)
    best = order[firsts]
    return distinct, pairs[best] % size, counts[best], len(keys) - int(counts[best].sum())


def _verified(facts: Facts, columns: list[int]) -> Lookup | None:
    codes = facts.codes[columns]
    *key, results = codes[:, (codes >= 0).all(0)]
    joint = key[0] if len(key) == 1 else _joint(key[0], key[1], facts.sizes[columns[1]])
    if not len(joint):
        return None
    keys, modes, counts, slips = _modes(joint, results)
    support = len(joint) - len(keys)
    if not is_slight(slips, support) or len(keys) * ROWS_A_KEY > len(joint):
        return None
    # What the best simpler rule would get wrong, on the rows whose key had been seen before.
    repeated = counts[keys.searchsorted(joint)] > 1
    simpler = [0 * joint] if len(key) == 1 else key
    missed = (
        min(_modes(part[repeated], results[repeated])[3] for part in simpler)
        * support
        / repeated.sum()
    )
    if missed < facts.needed(len(columns)) + 20 * slips:
        return None
    *names, name = map(facts.name, columns)
    text = f"{' and '.join(names)} determine{'s' * (len(key) == 1)} {name}"
    if len(key) == 1 and len(np.unique(modes)) == len(modes):
        text = f"{names[0]} and {name} determine each other"
    label_counts = [
        len(facts.columns[j].labels) * facts.columns[j].is_labelled for j in columns[:-1]
    ]
    is_closed = bool(100 * np.count_nonzero(counts == 1) < len(joint))
    key_values = [facts.values[j] for j in columns[:-1]]
    return Lookup(
        columns, key_values, keys, facts.values[columns[-1]][modes], label_counts, is_closed, text
    )


def _find_bands(facts: Facts, results: list[int], related: list[set[int]]) -> list[Bands]:
    results, found = [j for j in results if facts.sizes[j] <= _MOST_BANDED], []
    for a in facts.numbers if results else ():
        if facts.sizes[a] <= 12:  # A lookup serves.
            continue
        rows = np.argsort(facts.codes[a], kind="stable")[facts.n - facts.counts[a].sum() :]
        some = facts.codes[:, rows[:: 1 + len(rows) // 1000]][results]
        changes = ((some[:, 1:] != some[:, :-1]) & (some[:, 1:] >= 0) & (some[:, :-1] >= 0)).sum(1)
        for b in np.array(results)[changes <= 2 * facts.sizes[results] + 8].tolist():
            if (
                b != a
                and not any({a, b} <= group for group in related)
                and (rule := _bands(facts, a, b, rows))
            ):
                found.append(rule)
    return found


def _bands(facts: Facts, a: int, b: int, rows: Array) -> Bands | None:
    rows = rows[facts.codes[b, rows] >= 0]
    if len(rows) < 20:
        return None
    keys, modes, counts, slips = _modes(facts.codes[a, rows], facts.codes[b, rows])
    if len(keys) < 3:
        return None
    # A lone row between two runs of one result is a slip.
    is_lone = np.r_[False, (modes[2:] == modes[:-2]) & (modes[1:-1] != modes[2:]), False] & (
        counts == 1
    )
    keys, modes, slips = keys[~is_lone], modes[~is_lone], slips + is_lone.sum()
    starts = np.flatnonzero(np.r_[True, modes[1:] != modes[:-1]])
    shares = np.bincount(facts.codes[b, rows]) / len(rows)
    evidence = -np.log(shares[facts.codes[b, rows]]).sum() - (len(starts) + 2 * slips) * math.log(
        len(rows) * len(shares)
    )
    is_simple = len(starts) <= min(
        len(np.unique(modes)) + 2 * (facts.columns[a].kind == "date"), len(keys) / 3
    )
    if not (is_simple and is_slight(slips, len(rows)) and evidence > 2 * facts.needed(2)):
        return None
    spans = facts.values[a][keys[np.c_[starts, np.r_[starts[1:], len(keys)] - 1]]]
    spans += _SAME * (np.abs(spans) + np.median(np.abs(spans))) * [-1, 1]
    return Bands(
        [a, b], spans, facts.values[b][modes[starts]], f"{facts.name(a)} determines {facts.name(b)}"
    )


def _without_detours(facts: Facts, rules: list[Lookup | Bands]) -> list[Lookup | Bands]:
    """Without a column's second rule, if that has two keys, or a key that is a computed number."""
    computed = {rule.columns[-1] for rule in rules if facts.columns[rule.columns[-1]].is_number}
    kept, served = [], set()
    for rule in sorted(
        rules, key=lambda rule: (len(rule.columns), rule.columns[0] in computed, len(rule.results))
    ):
        if (len(rule.columns) == 2 and rule.columns[0] not in computed) or rule.columns[
            -1
        ] not in served:
            kept.append(rule)
            served.add(rule.columns[-1])
    return kept
