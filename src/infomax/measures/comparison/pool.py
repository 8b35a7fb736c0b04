"""The rows of two tables together, ranked and binned without a look at which table has which.

Whatever is computed from the pool alone is unrelated to the tables if they do not differ. Every
test rests on that.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from infomax.columns.twins import first_twins
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.measures.comparison.alignment import UNREADABLE, SharedColumn
from infomax.measures.comparison.wording import LETTERS, Sides

_EQUAL_PARTS = 48  # Of a number's values, for the classifier. More see finer relations, slowly.
_MOST_HEAPS, _MOST_LABELS = 100, 250  # Values with a bin to themselves. All bins fit a byte.
_LEAST_OWN_BIN = 8  # Rows.
# A row that occurs up to this many times more than is usual may be one record, stored repeatedly.
_MOST_REPEATS = 10
_FEWEST_REPEATED = 50  # Rows that show how often is usual.


class Tally(NamedTuple):
    """One column. `codes` give each row's place among the sorted `values`, or -1 for a blank."""

    values: Array
    codes: Array
    counts: Array  # (2, values): the rows of a and of b.
    record_counts: Array  # The same, of one row for each record.
    bins: Array  # Of each value, from 1. Labels are in order of frequency, with the rare ones last.

    @property
    def totals(self) -> Array:
        return self.counts[0] + self.counts[1]

    def of_rows(self, per_value: Array, blank: float) -> Array:
        return np.append(per_value, np.array(blank, per_value.dtype))[self.codes]


class Pool:
    """The rows of a, and then those of b.

    Attributes
    ----------
    records : for each row, the first row that may be the same record, in either table.
    bins : (rows, columns), with 0 for a blank.
    overdispersion : how many times repeated records raise the variance of any difference.
    """

    def __init__(
        self, columns: list[SharedColumn], a: Array, b: Array, sides: Sides = LETTERS
    ) -> None:
        self.columns, self.sizes, self.sides = columns, np.array([len(a), len(b)]), sides
        cells = np.concatenate([a.T, b.T], axis=1)
        self.is_b = np.arange(cells.shape[1]) >= len(a)
        self.twins = first_twins(cells[[column.has_values for column in columns]].T)
        ranked = parallel_map(lambda j: _ranked(columns[j], cells[j]), range(len(columns)))
        self.records = find_records(self.twins, (codes for _, codes in ranked))
        share = len(b) / len(self.is_b)
        imbalance = np.bincount(self.records, self.is_b - share)
        chance = len(self.is_b) * share * (1 - share)
        self.overdispersion = max(1.0, float(imbalance @ imbalance) / chance)
        # At random, or a record that both tables have would always count as a's.
        shuffled = np.random.default_rng(0).permutation(len(self.is_b))
        chosen = shuffled[np.unique(self.records[shuffled], return_index=True)[1]]
        self.tallies = [
            self._tally(column, values, codes, chosen)
            for column, (values, codes) in zip(columns, ranked, strict=True)
        ]
        self.bins = np.column_stack([tally.of_rows(tally.bins, 0) for tally in self.tallies])

    def _tally(self, column: SharedColumn, values: Array, codes: Array, chosen: Array) -> Tally:
        cells, size = 2 * (codes + 1) + self.is_b, 2 * len(values) + 2
        counts, record_counts = (
            np.bincount(some, minlength=size)[2:].reshape(-1, 2).T.copy()
            for some in (cells, cells[chosen])
        )
        # Counted by rows, a value would be commoner for being in a record that both tables have.
        once = record_counts.sum(0)
        bins = _number_bins(values, once) if column.is_ordered else _label_bins(once)
        return Tally(values, codes, counts, record_counts, bins.astype(np.uint8))


def find_records(twins: Array, codes: Iterable[Array]) -> Array:
    """Each row's first twin, unless they are so many as to be a frequent combination of values.

    `codes` number each column's values from 0, with -1 for a blank.
    """
    rows, repeats = np.arange(len(twins)), np.bincount(twins)[twins]
    if repeats.max() <= _MOST_REPEATS:
        return twins
    # What is usual shows in the rows that recur, but would not if values were combined at random.
    log_chances = sum(np.log(np.bincount(c + 1)[c + 1] / len(rows)) for c in codes)
    unlikely = repeats[(twins == rows) & (repeats > 1) & (log_chances < -np.log(len(rows)))]
    usual = np.median(unlikely) if len(unlikely) > _FEWEST_REPEATED else 1
    return np.where(repeats <= _MOST_REPEATS * usual, twins, rows)


def _ranked(column: SharedColumn, cells: Array) -> tuple[Array, Array]:
    present, codes = ~np.isnan(cells), np.full(len(cells), -1)
    values, codes[present] = np.unique(cells[present], return_inverse=True)
    if not column.is_labelled:
        return values, codes
    # The labels of b alone have the last cells, and that order would give them away.
    order = np.argsort(np.array(column.labels, object)[values.astype(int)])
    return values[order], np.append(np.argsort(order), -1)[codes]


def normal_scores(counts: Array) -> Array:
    """Of sorted values with these counts."""
    return ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))


def by_frequency(counts: Array) -> Array:
    """Each value's place, the commonest first."""
    return np.argsort(np.argsort(-counts, kind="stable"))


def equal_parts(counts: Array, most: int) -> Array:
    """Consecutive values in parts of about as many rows, numbered from 0."""
    parts = (np.cumsum(counts) - counts / 2) * most // max(counts.sum(), 1)
    return np.cumsum(np.diff(parts, prepend=parts[:1]) > 0)


def _label_bins(counts: Array) -> Array:
    common = int((counts >= min(_LEAST_OWN_BIN, counts.sum() / 20)).sum())
    return 1 + np.minimum(by_frequency(counts), min(common, _MOST_LABELS))


def _number_bins(values: Array, counts: Array) -> Array:
    """Equal parts, in which a frequent value stands alone."""
    is_heap = counts >= max(_LEAST_OWN_BIN, counts.sum() / _MOST_HEAPS)
    is_heap |= values == UNREADABLE
    is_cut = np.diff(equal_parts(counts, _EQUAL_PARTS), prepend=-1) > 0
    return np.cumsum(is_cut | is_heap | np.roll(is_heap, 1))
