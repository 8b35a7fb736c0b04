"""Formulas that a column often equals, though not always: a bill that is paid in full."""

from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.state import record
from infomax.density.rules.facts import Facts

_ROWS = 1000
_MOST_SUMMED = 40  # Columns that are tried in threes.
_FEWEST_SUMMED = 30  # Distinct values. Among fewer, sums coincide by chance.
MOST_COPIES = 3
_FEWEST_HITS = 8
_OFTEN_EQUAL = 0.1
_FEWEST_SHARED = 20  # Distinct values. Common ones, such as zero, are drawn without copying.
_LEAST_GAIN = 0.03  # Nats a row, roughly.


@record
class Formula:
    """A signed sum of columns; or, with `labels`, the label of the same name as another's."""

    columns: list[int]
    signs: Array
    tolerance: float = 0.0
    labels: Array | None = None
    clocks: Array | None = None  # Which of the terms, and then the result, are written as HHMM.

    def evaluate(self, cells: Array) -> Array:
        terms = cells[:, self.columns]
        if self.clocks is not None:
            minutes = np.where(self.clocks[:-1], _in_minutes(terms), terms) @ self.signs % 1440
            return (
                minutes + 40 * (minutes // 60) if self.clocks[-1] else (minutes + 240) % 1440 - 240
            )
        values = terms @ self.signs
        if self.labels is None:
            return values
        return self.labels[np.where(values >= 0, values, -1).astype(int)]


def _in_minutes(times: Array) -> Array:
    return times - 40 * (times // 100)


class Sum(NamedTuple):
    """In this share of the rows, the first two columns add up to the third."""

    columns: list[int]
    share: float
    clocks: Array

    def solved_for(self, j: int, tolerance: float) -> Formula:
        place = self.columns.index(j)
        terms, signs = ([0, 1], [1.0, 1.0]) if place == 2 else ([2, 1 - place], [1.0, -1.0])
        clocks = self.clocks[[*terms, place]] if self.clocks.any() else None
        return Formula([self.columns[a] for a in terms], np.array(signs), tolerance, None, clocks)


def frequent_sums(facts: Facts, clocks: list[int]) -> list[Sum]:
    """The most frequent come first. `clocks` are the columns of times written as HHMM."""
    varied = [j for j in facts.numbers if facts.sizes[j] >= _FEWEST_SUMMED]
    columns = np.array(sorted(varied, key=lambda j: -facts.sizes[j])[:_MOST_SUMMED], int)
    values, is_clock = facts.cells[:300, columns], np.isin(columns, clocks)
    values = np.where(is_clock, _in_minutes(values), values)
    values = np.ascontiguousarray(np.where(values == 0, np.nan, values).T)
    hits, present = np.zeros((len(columns),) * 3, np.int32), ~np.isnan(values)
    if len(columns) > 2:
        _count_sums(values, hits)
    found = [
        Sum(
            columns[triple].tolist(), hits[*triple] / present[triple].all(0).sum(), is_clock[triple]
        )
        for triple in np.argwhere(hits >= 5)
    ]
    found.sort(key=lambda entry: -entry.share)
    return [entry for entry in found if entry.share > 0.04][: 5 * len(columns)]


@kernel
def _count_sums(values: Array, hits: Array) -> None:
    for total in range(len(values)):
        for a in range(len(values)):
            for b in range(a):
                count = 0
                for i in range(values.shape[1]):
                    gap = values[a, i] + values[b, i] - values[total, i]
                    count += abs(gap) < 1e-7 * min(abs(values[a, i]), abs(values[b, i]))
                hits[a, b, total] = count * (a != total and b != total)


def coarse_originals(facts: Facts) -> list[tuple[list[int], int]]:
    """A column, and a finer one that often equals it. That can copy it, but not the reverse."""
    columns = [j for j in facts.numbers if facts.sizes[j] >= _FEWEST_SUMMED]
    steps, cells = np.array([facts.columns[j].step for j in columns]), facts.cells[:_ROWS, columns]
    found = []
    for place, j in enumerate(columns):
        finer, values = np.flatnonzero(steps < steps[place] / 2), cells[:, [place]]
        is_equal = cells[:, finer] == values
        for a in np.flatnonzero(is_equal.mean(0) > _OFTEN_EQUAL):
            if len(np.unique(values[is_equal[:, a]])) >= _FEWEST_SHARED:
                found.append(([j], columns[finer[a]]))
    return found


def find_copies(
    facts: Facts, j: int, earlier: list[int], sums: list[Sum], fixed: Array | None
) -> list[Formula]:
    """The formulas in earlier columns that best foretell column j, where no rule has `fixed` it."""
    cells, column = facts.cells[:_ROWS], facts.columns[j]
    values, codes = cells[:, j], facts.codes[j, :_ROWS]
    is_open = (codes >= 0) & (True if fixed is None else np.isnan(fixed[:_ROWS]))
    if facts.sizes[j] < 6 or is_open.sum() < 20:
        return []
    tolerance = 1e-9 * float(np.median(np.abs(facts.values[j])))
    equals = (np.abs(cells[:, earlier] - values[:, None]) <= tolerance).sum(0)
    formulas = []
    for a, count in zip(earlier, equals.tolist(), strict=True):
        other = facts.columns[a]
        if column.is_labelled and other.is_labelled:
            places = {label: place for place, label in enumerate(column.labels)}
            labels = np.array([*(places.get(label, np.nan) for label in other.labels), np.nan])
            formulas += [Formula([a], np.ones(1), labels=labels)] * bool(
                np.isfinite(labels).sum() > 5
            )
        elif count >= _FEWEST_HITS and column.is_number and other.is_number and facts.sizes[a] > 2:
            formulas.append(Formula([a], np.ones(1), tolerance))
    for entry in sums:
        if set(entry.columns) - set(earlier) == {j}:
            formulas.append(entry.solved_for(j, tolerance))
    if not formulas:
        return []
    offers = np.array([formula.evaluate(cells) for formula in formulas])
    # Against hits stand those by chance, and near misses, which a smooth dependence gives as often.
    worth = np.log(facts.counts[j].sum() / facts.counts[j][codes])
    hits = np.abs(offers - values) <= tolerance
    misses = (np.abs(np.abs(offers - values) - column.step) <= tolerance) * (column.step > 0) / 2
    chance = np.maximum(misses, np.abs(np.roll(offers, 1, axis=1) - values) <= tolerance)
    chosen = []
    for _ in range(MOST_COPIES):
        found, expected = hits @ (worth * is_open), chance @ (worth * is_open)
        gains = np.where(
            (found > 2.5 * expected) & (hits[:, is_open].sum(1) >= _FEWEST_HITS),
            found - expected,
            0,
        )
        gains = gains / np.count_nonzero(codes >= 0) - [
            0.01 * len(formula.columns) for formula in formulas
        ]
        if gains.max() < _LEAST_GAIN:
            break
        chosen.append(formulas[gains.argmax()])
        is_open = is_open & ~hits[gains.argmax()]
    return chosen
