"""Pairs of columns that go together differently in two tables, whatever each does alone."""

import math
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.messages import quoted
from infomax.measures.comparison import evidence
from infomax.measures.comparison.alignment import UNREADABLE, SharedColumn
from infomax.measures.comparison.pool import Pool, Tally, by_frequency, equal_parts, normal_scores

_MOST_PAIRS = 3000  # Of more, those that are most correlated in both tables together.
_MOST_PARTS, _ROWS_A_CELL = 6, 25  # A column's parts: more see finer changes, and need more rows.
_SWEEPS = 12
_LEAST_VARIANCE = 1.0  # Added to each cell's, so that sparse cells cannot look significant.
_LEAST_ROWS = 15  # That must carry each column's variance in each table, for a correlation.
_LEAST_CHANGE = 0.01  # Of a correlation. Ties alone can move one that is near 1 by so much.


class PairEvidence(NamedTuple):
    columns: tuple[int, int]
    evidence: float  # After allowing for all the tests that were tried.
    description: str


def changed_pairs(pool: Pool, allowance: float, most: int) -> tuple[float, list[PairEvidence]]:
    """The strongest evidence, and the `most` pairs that have enough, the strongest first."""
    count = int(np.clip(math.sqrt(pool.sizes.min() / _ROWS_A_CELL), 2, _MOST_PARTS))
    parts = list(map(_parts, pool.columns, pool.tallies, [count] * len(pool.columns)))
    coarse = np.array([t.of_rows(p, 0) for t, p in zip(pool.tallies, parts, strict=True)])
    pairs = _worth_testing(coarse)
    if not len(pairs):
        return -math.inf, []
    tables = np.zeros((2, len(pairs), count + 1, count + 1), np.int32)
    for side, table in zip(np.split(coarse, pool.sizes[:1], axis=1), tables, strict=True):
        _cross_tabulate(np.ascontiguousarray(side), pairs, table)
    of_tables, cells = _interaction(tables / pool.overdispersion)
    of_trends, correlations = _correlation_change(pool, pairs)
    found = np.maximum(of_tables, of_trends)
    found += math.log(allowance / (len(pairs) + np.isfinite(of_trends).sum()))

    def described(place: int) -> str:
        if of_trends[place] > of_tables[place] / 3:
            rounded = np.round(correlations[:, place], 2) + 0.0
            return f"correlation {pool.sides.values(map('{:.2f}'.format, rounded))}"
        cell = np.unravel_index(cells[place].argmax(), cells[place].shape)
        traits = (
            _trait(pool.columns[j], pool.tallies[j], np.flatnonzero(parts[j] == part))
            for j, part in zip(pairs[place], cell, strict=True)
        )
        shares = pool.sides.shares(tables[:, place, cell[0], cell[1]], pool.sizes)
        return f"{' with '.join(traits)} in {shares}"

    return float(found.max()), [
        PairEvidence(tuple(pairs[place].tolist()), float(found[place]), described(place))
        for place in np.argsort(-found, kind="stable")[:most]
        if found[place] > evidence.NEEDED
    ]


def _parts(column: SharedColumn, tally: Tally, count: int) -> Array:
    """For each value, from 1: equal parts of a number, or the commonest labels and the rest."""
    if not column.is_ordered:
        places = np.minimum(by_frequency(tally.totals), count - 1)
    elif len(tally.values) <= count:
        places = np.arange(len(tally.values))
    else:
        places = equal_parts(tally.totals, count)
    return ((1 + places) * (tally.values != UNREADABLE)).astype(np.uint8)


def _trait(column: SharedColumn, tally: Tally, members: Array) -> str:
    if not len(members) or tally.values[members[0]] == UNREADABLE:
        return "blank"
    if not column.has_values:
        return "not blank"
    ends = list(dict.fromkeys(map(column.spelt, tally.values[members[[0, -1]]])))
    if column.is_labelled:
        return quoted(ends[0]) if len(members) == 1 else "a rarer label"
    return " to ".join(ends)


def _worth_testing(coarse: Array) -> Array:
    varying = np.flatnonzero(coarse.min(1) < coarse.max(1))
    places = np.triu_indices(len(varying), 1)
    pairs = varying[np.column_stack(places)]
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    strengths = np.abs(np.asarray(np.corrcoef(coarse[varying], dtype=np.float32))[places])
    return pairs[np.sort(np.argpartition(-strengths, _MOST_PAIRS)[:_MOST_PAIRS])]


@kernel
def _cross_tabulate(coarse: Array, pairs: Array, tables: Array) -> None:
    for place in range(len(pairs)):
        first, second, table = coarse[pairs[place, 0]], coarse[pairs[place, 1]], tables[place]
        for i in range(len(first)):
            table[first[i], second[i]] += 1


def _interaction(tables: Array) -> tuple[Array, Array]:
    """The evidence that each pair's odds ratios differ, and what each cell adds to it.

    Under the null model, a cell's odds of being b's are a product of one factor for each column.
    """
    in_b, totals = (np.ascontiguousarray(t.transpose(1, 2, 0)) for t in (tables[1], tables.sum(0)))
    odds = np.ones(totals.shape) * in_b.sum((0, 1)) / (totals - in_b).sum((0, 1))
    for axis in (0, 1) * _SWEEPS:
        expected = totals * odds / (1 + odds)
        variance = (expected / (1 + odds)).sum(axis, keepdims=True)
        step = (in_b - expected).sum(axis, keepdims=True) / (variance + 1e-9)
        odds *= np.exp(np.clip(step, -2, 2))
    expected = totals * odds / (1 + odds)
    variance = expected / (1 + odds)
    cells = (in_b - expected) ** 2 / (variance + _LEAST_VARIANCE)
    is_free = variance > 0.01
    freedom = is_free.sum((0, 1)) - is_free.any(0).sum(0) - is_free.any(1).sum(0) + 1
    # Parts that share no cell with the rest lose the count some freedom.
    found = evidence.of_chi_square(cells.sum((0, 1)), np.maximum(freedom, 1))
    return found, cells.transpose(2, 0, 1)


def _correlation_change(pool: Pool, pairs: Array) -> tuple[Array, Array]:
    """For pairs of numbers: the evidence, or minus infinity; and (2, pairs) correlations.

    These are of each table's own normal scores, which a shift in one column leaves alone.
    """
    is_number = np.array([column.is_ordered for column in pool.columns])
    found, correlations = np.full(len(pairs), -np.inf), np.zeros((2, len(pairs)))
    tested = np.flatnonzero(is_number[pairs].all(1))
    numbers, places = np.unique(pairs[tested], return_inverse=True)
    if not len(tested):
        return found, correlations
    moments = np.zeros((2, len(tested), 4))
    for side, rows in enumerate((~pool.is_b, pool.is_b)):
        tallies = (pool.tallies[j] for j in numbers)
        scores = [t.of_rows(normal_scores(t.counts[side]), np.nan)[rows] for t in tallies]
        _correlate(np.array(scores), places.reshape(-1, 2), moments[side])
    counts, each, variances, carriers = moments.transpose(2, 0, 1)
    # A table in which a rare pairing happens not to occur would seem too sure of its correlation.
    variance = (variances.max(0) / np.maximum(counts, 1)).sum(0) * pool.overdispersion
    change = np.maximum(np.abs(each[1] - each[0]) - _LEAST_CHANGE, 0)
    is_enough = (carriers >= _LEAST_ROWS).all(0)
    found[tested] = is_enough * evidence.of_normal(change / np.sqrt(variance + 1e-12))
    correlations[:, tested] = each
    return found, correlations


@kernel
def _correlate(scores: Array, pairs: Array, found: Array) -> None:
    """Each pair's rows; its correlation; that one's variance times the rows; and the rows over the
    greater kurtosis, which for a rare flag is how often it is raised."""
    for place in range(len(pairs)):
        xs, ys = scores[pairs[place, 0]], scores[pairs[place, 1]]
        n = x_sum = y_sum = xx = yy = xy = 0.0
        for i in range(len(xs)):
            is_known = xs[i] + ys[i] == xs[i] + ys[i]
            x, y = xs[i] if is_known else 0.0, ys[i] if is_known else 0.0
            n, x_sum, y_sum = n + is_known, x_sum + x, y_sum + y
            xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
        x_mean, y_mean = x_sum / max(n, 1), y_sum / max(n, 1)
        xx, yy = xx / max(n, 1) - x_mean**2, yy / max(n, 1) - y_mean**2
        if min(xx, yy) < 1e-9:
            continue
        x_scale, y_scale = xx**-0.5, yy**-0.5
        r = (xy / n - x_mean * y_mean) * x_scale * y_scale
        squares = x_fourths = y_fourths = 0.0
        for i in range(len(xs)):
            x, y = (xs[i] - x_mean) * x_scale, (ys[i] - y_mean) * y_scale
            is_known = x + y == x + y
            x, y = x if is_known else 0.0, y if is_known else 0.0
            squares += (x * y - r / 2 * (x * x + y * y)) ** 2
            x_fourths, y_fourths = x_fourths + x**4, y_fourths + y**4
        found[place, 0], found[place, 1], found[place, 2] = n, r, squares / n
        found[place, 3] = n * n / max(x_fourths, y_fourths)
