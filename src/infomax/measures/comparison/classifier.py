"""Boosted trees that tell the rows of two tables apart, and a test of whether they can.

Each classifier is tested on rows that come after all those that it learnt from. The folds of
cross-validation would each depend on the others, and their p-value would be too small.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr
from scipy.stats import rankdata

from infomax.core.aliases import Array
from infomax.core.compilation import ZERO, kernel
from infomax.core.parallel import parallel_map
from infomax.measures.comparison.pool import Pool

_CUTS = (0.5, 0.75, 1.0)  # Each classifier learns from the rows before a cut, up to the next.
_MOST_IMBALANCE = 4  # Beyond this, more rows of the larger table add little but time.
_TREES, _LEAVES, _RATE = 90, 48, 0.25  # As keen as XGBoost's defaults. Fewer are quicker.
_COLUMN_SHARE, _FEW_COLUMNS = 0.6, 8  # That each tree may split on.
_RIDGE, _LEAST_CURVATURE = 3.0, 0.5
_SETTLED = 0.01  # The mean error at which more trees would change nothing.


class Detection(NamedTuple):
    auc: float
    error: float
    log_p: float
    reliance: Array  # On each column: how well its splits told the tested rows apart.


def detect(pool: Pool, rng: np.random.Generator) -> Detection:
    bins, is_b = pool.bins, pool.is_b
    places = _places(pool, rng)

    def test(job: tuple[float, float, np.random.Generator]) -> Array:
        start, stop, own_rng = job
        learnt, tested = places < start, (places >= start) & (places < stop)
        if len(np.unique(is_b[learnt])) < 2 or len(np.unique(is_b[tested])) < 2:
            return np.zeros(4 + bins.shape[1])
        scores, reliance = boost(bins[learnt], is_b[learnt], bins[tested], is_b[tested], own_rng)
        return np.r_[_wins(scores, is_b[tested]), reliance]

    jobs = list(zip(_CUTS[:-1], _CUTS[1:], rng.spawn(len(_CUTS) - 1), strict=True))
    totals = np.sum(parallel_map(test, jobs), axis=0)
    (pairs, lead, chance, spread), reliance = totals[:4], totals[4:]
    if not chance:
        return Detection(0.5, 0.0, 0.0, reliance)
    log_p = log_ndtr(-lead / np.sqrt(chance * pool.overdispersion))
    error = np.sqrt(spread * pool.overdispersion) / pairs
    return Detection(float(0.5 + lead / pairs), float(error), float(log_p), reliance)


def _places(pool: Pool, rng: np.random.Generator) -> Array:
    """For each row a place from 0 to 1, evenly spread in each table, or 1 if it is not used.

    The rows of one record share a place, so that memorising it neither helps nor misleads.
    """
    places = np.ones(len(pool.is_b))
    for side in (False, True):
        records = rng.permutation(np.unique(pool.records[pool.is_b == side]))
        places[records] = (np.arange(len(records)) + 0.5) / len(records)
    places = places[pool.records]
    for start, size in zip((0, pool.sizes[0]), pool.sizes, strict=True):
        places[start + _MOST_IMBALANCE * pool.sizes.min() : start + size] = 1
    return places


def _wins(scores: Array, is_b: Array) -> list[float]:
    """Of the pairs of a row of each table: their number, and by how many more than half of them
    b scores higher. Then that lead's variance by chance (Mann-Whitney), and as it is (DeLong)."""
    ranks, n = rankdata(scores), len(scores)
    pairs = is_b.sum() * (~is_b).sum()
    beaten = [ranks[side] - rankdata(scores[side]) for side in (is_b, ~is_b)]
    spread = sum(len(counts) * counts.var() for counts in beaten)
    return [pairs, beaten[0].sum() - pairs / 2, pairs * ranks.var() / (n - 1), spread]


class _Tree(NamedTuple):
    """A row goes to a node's first child if its bin lies from `low` to `high`, else to the next."""

    splits: Array  # (nodes, 4): the column, low, high, and the first child or 0.
    values: Array  # (nodes,) log-odds.


def boost(
    bins: Array, is_b: Array, tested: Array, tested_is_b: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The tested rows' log-odds of being b's, and what each column added to telling them apart."""
    sizes = bins.max(0) + np.int64(1)
    varying = np.flatnonzero(sizes > 1 + bins.min(0).astype(int))
    count = min(len(varying), max(_FEW_COLUMNS, int(_COLUMN_SHARE * len(varying))))
    margins = np.full(len(bins), np.log(is_b.sum() / (~is_b).sum()))
    scores, reliance = np.zeros(len(tested)), np.zeros(bins.shape[1])
    histograms = np.empty((_LEAVES, np.sort(sizes)[::-1][:count].sum(), 2))
    signs = tested_is_b - tested_is_b.mean()
    for _ in range(_TREES if count else 0):
        chances = expit(margins)
        if np.abs(errors := is_b - chances).mean() < _SETTLED:
            break
        tried = np.sort(rng.permutation(varying)[:count])
        tree = _Tree(np.zeros((2 * _LEAVES, 4), np.int64), np.zeros(2 * _LEAVES))
        starts = np.append(0, np.cumsum(sizes[tried]))
        pulls = np.column_stack([errors, chances * (1 - chances)])
        _grow(bins.take(tried, axis=1), starts, pulls, histograms, tree, margins)
        tree.splits[:, 0] = tried[tree.splits[:, 0]]
        _descend(tested, signs, tree, scores, reliance)
    return scores, reliance


@kernel
def _grow(
    bins: Array, starts: Array, pulls: Array, histograms: Array, tree: _Tree, margins: Array
) -> None:
    """Best split first. `pulls` are the rows' gradients and curvatures; `margins` take the step."""
    splits, values = tree
    rows, spare = np.arange(len(bins)), np.arange(len(bins))
    # Of each leaf: its node and its stretch of `rows`, and the gain of its best split.
    leaves, gains = np.zeros((len(histograms), 3), np.int64), np.zeros(len(histograms))
    leaves[0, 2], count = len(bins), 1
    _add_rows(bins, starts, pulls, rows, histograms[0])
    gains[0] = _best_split(histograms[0], starts, tree, ZERO)
    while count < len(histograms):
        leaf = ZERO
        for other in range(count):
            leaf = other if gains[other] > gains[leaf] else leaf
        if gains[leaf] <= 0:
            break
        node, first, last = leaves[leaf, 0], leaves[leaf, 1], leaves[leaf, 2]
        column, low, high = splits[node, 0], splits[node, 1], splits[node, 2]
        splits[node, 3] = child = 2 * count - 1
        middle, moved = first, 0
        for n in range(first, last):
            rows[middle] = spare[moved] = row = rows[n]
            is_inside = (bins[row, column] >= low) & (bins[row, column] <= high)
            middle, moved = middle + is_inside, moved + 1 - is_inside
        for n in range(moved):
            rows[middle + n] = spare[n]
        # The smaller side becomes the new leaf, and the larger is what it leaves of their parent.
        inside, outside = (count, leaf) if middle - first < moved else (leaf, count)
        leaves[inside, 0], leaves[inside, 1], leaves[inside, 2] = child, first, middle
        leaves[outside, 0], leaves[outside, 1], leaves[outside, 2] = child + 1, middle, last
        small, large = histograms[count], histograms[leaf]
        _add_rows(bins, starts, pulls, rows[leaves[count, 1] : leaves[count, 2]], small)
        for b in range(starts[-1]):
            large[b, 0] -= small[b, 0]
            large[b, 1] -= small[b, 1]
        for side in (leaf, count):
            gains[side] = _best_split(histograms[side], starts, tree, leaves[side, 0])
        count += 1
    for leaf in range(count):
        for n in range(leaves[leaf, 1], leaves[leaf, 2]):
            margins[rows[n]] += values[leaves[leaf, 0]]


@kernel
def _add_rows(bins: Array, starts: Array, pulls: Array, rows: Array, histogram: Array) -> None:
    for b in range(starts[-1]):
        histogram[b, 0] = histogram[b, 1] = 0.0
    for n in range(len(rows)):
        row = np.uint64(rows[n])
        gradient, curvature = pulls[row, 0], pulls[row, 1]
        for j in range(bins.shape[1]):
            place = np.uint64(starts[j] + bins[row, j])
            histogram[place, 0] += gradient
            histogram[place, 1] += curvature


@kernel
def _best_split(histogram: Array, starts: Array, tree: _Tree, node: int) -> float:
    """Note the node's value, and its best split: one bin, or a run with or without the blanks."""
    whole, weight = 0.0, 0.0
    for b in range(starts[1]):
        whole, weight = whole + histogram[b, 0], weight + histogram[b, 1]
    tree.values[node] = _RATE * whole / (weight + _RIDGE)
    best = unsplit = whole * whole / (weight + _RIDGE)
    for j in range(len(starts) - 1 if weight > 2 * _LEAST_CURVATURE else 0):
        start, run, run_weight = starts[j], 0.0, 0.0
        blank, blank_weight = histogram[start, 0], histogram[start, 1]
        for b in range(1, starts[j + 1] - start):
            own, own_weight = histogram[np.uint64(start + b), 0], histogram[np.uint64(start + b), 1]
            run, run_weight = run + own, run_weight + own_weight
            for low, part, part_weight in (
                (1, run, run_weight),
                (b, own, own_weight),
                (0, run + blank, run_weight + blank_weight),
            ):
                left, right = part_weight + _RIDGE, weight - part_weight + _RIDGE
                gain = part * part * right + (whole - part) ** 2 * left
                if gain > best * left * right and min(left, right) > _RIDGE + _LEAST_CURVATURE:
                    best = gain / (left * right)
                    tree.splits[node, 0], tree.splits[node, 1], tree.splits[node, 2] = j, low, b
    return best - unsplit


@kernel
def _descend(bins: Array, signs: Array, tree: _Tree, scores: Array, reliance: Array) -> None:
    splits, values = tree
    for i in range(len(bins)):
        node = ZERO
        while splits[node, 3]:
            column = splits[node, 0]
            is_outside = (bins[i, column] < splits[node, 1]) | (bins[i, column] > splits[node, 2])
            child = splits[node, 3] + is_outside
            reliance[column] += signs[i] * (values[child] - values[node])
            node = child
        scores[i] += values[node]
