"""Growing one tree, best split first, on a sketch of each row's gradients.

A sketch is one run of lanes: gradients mixed down to all but the last, which holds the curvature.
So adding a row to a histogram is one vector addition.
"""

from typing import Any, NamedTuple

import numpy as np

from infomax.core.aliases import Array, f32
from infomax.core.compilation import ZERO, kernel, scalar
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN32, add_up, aligned, load, store, zeros

MOST_LEAVES = 32
CURVATURE = RUN32 - 1
_MOST_FEATURES = 16  # Below the root, only those that did best there are tried.
# Chance alone gives a split a gain of about 1. Less is asked, since a split that gains nothing
# itself can open the way to one that does.
_LEAST_GAIN = 0.5
_RIDGE = f32(2.0)
# Labels may be put in any order, which gains by chance in one lane of a sketch. So each is charged
# this much over the lanes in use. A few labels are charged less, since their splits fit less noise.
_LABEL_COST = 0.8


class BinnedRows(NamedTuple):
    bins: Array  # (rows, features) uint8. Bin 0 is for blanks.
    starts: Array  # Each feature's first bin among those of all, and the end of the last.
    is_label: Array  # Whether a feature's bins may be split in any way.


class GrownTree(NamedTuple):
    masks: Array  # (bins,) the leaves that each allows.
    parents: Array  # (leaves,) the leaf that each was split from.

    def pruned(self, size: int) -> "GrownTree":
        """As it was when it had this many leaves."""
        masks = self.masks.copy()
        for leaf in range(len(self.parents) - 1, size - 1, -1):
            masks |= (masks >> leaf & 1) << int(self.parents[leaf])
        return GrownTree(masks & (2**size - 1), self.parents[:size])


class Workspace(NamedTuple):
    histograms: Array  # (leaves, bins, lanes)
    flat: Array  # The same, as (leaves, bins * lanes).
    totals: Array  # (leaves, lanes)
    goes_right: Array  # (leaves, 256): each leaf's best split, by its feature's bins.
    label_cost: float

    @staticmethod
    def of(features: BinnedRows, charge: float) -> "Workspace":
        histograms = aligned((MOST_LEAVES, features.starts[-1], RUN32), f32)
        return Workspace(
            histograms,
            histograms.reshape(MOST_LEAVES, -1),
            np.empty((MOST_LEAVES, RUN32), f32),
            np.empty((MOST_LEAVES, 256), bool),
            _LABEL_COST * charge,
        )


def grow(features: BinnedRows, sketches: Array, rows: Array, work: Workspace) -> GrownTree:
    """`rows` are those that choose the splits. They are reordered."""
    tree = GrownTree(np.ones(features.starts[-1], np.uint32), np.zeros(MOST_LEAVES, np.int64))
    gains = np.zeros(features.bins.shape[1])
    count = _grow(features, sketches, rows, np.empty_like(rows), work, tree, gains)
    return tree._replace(parents=tree.parents[:count])


@kernel
def _grow(
    features: BinnedRows,
    sketches: Array,
    rows: Array,
    spare: Array,
    work: Workspace,
    tree: GrownTree,
    feature_gains: Array,
) -> int:
    (bins, starts, _), (histograms, flat, totals, goes_right, _) = features, work
    width = bins.shape[1]
    tried, ranges = scratch(width, np.int64), zeroed((MOST_LEAVES, 2), np.int64)
    gains, chosen = zeroed(MOST_LEAVES), zeroed(MOST_LEAVES, np.int64)
    order, keys = scratch(256, np.int64), scratch(256)
    places = scratch((2, width), np.uint64)
    for f in range(width):
        tried[f] = f
    ranges[0, 1], count, small, large = len(rows), 1, ZERO, ZERO
    while True:
        # The smaller side is counted, and the larger is what it leaves of their parent.
        target, own = count - 1, rows[ranges[small, 0] : ranges[small, 1]]
        _count(features, sketches, own, tried[:width], places, flat[target])
        if count > 1:
            parent = tree.parents[target]
            for a in range(width):
                for b in range(starts[tried[a]], starts[tried[a] + 1]):
                    counted = load(histograms, (target, b, 0))
                    rest = load(histograms, (parent, b, 0)) - counted
                    store(histograms, (small, b, 0), counted)
                    store(histograms, (large, b, 0), rest)
        for side in range(1 + (count > 1)):
            leaf, total = large if side else small, zeros(sketches)
            for b in range(starts[tried[0]], starts[tried[0] + 1]):
                total += load(histograms, (leaf, b, 0))
            store(totals, (leaf, 0), total)
            gains[leaf] = 0.0
            for a in range(width if totals[leaf, CURVATURE] > _RIDGE else 0):
                f = tried[a]
                gain = _best_split(features, f, leaf, gains[leaf], work, order, keys)
                if count == 1:
                    feature_gains[f] = gain
                if gain > gains[leaf]:
                    gains[leaf], chosen[leaf] = gain, f
        if count == 1 and width > _MOST_FEATURES:
            width = _MOST_FEATURES
            for a in range(width):
                for other in range(a + 1, len(tried)):
                    if feature_gains[tried[other]] > feature_gains[tried[a]]:
                        tried[a], tried[other] = tried[other], tried[a]

        leaf = ZERO
        for other in range(count):
            leaf = other if gains[other] > gains[leaf] else leaf
        if gains[leaf] <= _LEAST_GAIN:
            return count
        f, new = chosen[leaf], count
        tree.parents[new], count = leaf, count + 1
        for b in range(len(tree.masks)):
            tree.masks[b] |= (tree.masks[b] >> leaf & 1) << new
        for b in range(starts[f], starts[f + 1]):
            tree.masks[b] &= 0xFFFFFFFF - (1 << (leaf if goes_right[leaf, b - starts[f]] else new))
        if count == MOST_LEAVES:
            return count
        first, last = ranges[leaf, 0], ranges[leaf, 1]
        kept, moved = np.uint64(first), np.uint64(0)
        for n in range(first, last):
            row = rows[n]
            is_right = np.uint64(goes_right[leaf, bins[np.uint64(row), f]])
            rows[kept], spare[moved] = row, row
            kept, moved = kept + np.uint64(1) - is_right, moved + is_right
        middle = np.int64(kept)
        for n in range(last - middle):
            rows[middle + n] = spare[n]
        ranges[leaf, 1], ranges[new, 0], ranges[new, 1] = middle, middle, last
        small, large = (leaf, new) if middle - first < last - middle else (new, leaf)


@scalar
def _count(
    features: BinnedRows, sketches: Array, rows: Array, tried: Array, places: Array, lanes: Array
) -> None:
    """Sum these rows' sketches in each bin of the features that are tried, in a flat histogram."""
    (bins, starts, _), run = features, np.uint64(RUN32)
    for f in tried:
        for b in range(starts[f], starts[f + 1]):
            store(lanes, (b * RUN32,), zeros(sketches))
    # Unsigned copies spare each index the test for being negative.
    for a in range(len(tried)):
        places[0, a], places[1, a] = tried[a], starts[tried[a]]
    for row in rows:
        sketch = load(sketches, (row, 0))
        for a in range(len(tried)):
            b = (places[1, a] + bins[row, places[0, a]]) * run
            store(lanes, (b,), load(lanes, (b,)) + sketch)


@kernel
def _gain(part: Any, curvature: float, mean: Any, whole: float, ridge: float) -> float:
    """Of splitting a part, with this curvature, from a whole whose gradients have this mean."""
    excess = part - mean * curvature
    return (
        add_up(excess * excess)
        * (whole + ridge + ridge)
        / ((curvature + ridge) * (whole - curvature + ridge))
    )


@kernel
def _best_split(
    features: BinnedRows,
    f: int,
    leaf: int,
    to_beat: float,
    work: Workspace,
    order: Array,
    keys: Array,
) -> float:
    """The gain of a feature's best split, which is written down if it beats the leaf's best."""
    histograms, _, totals, goes_right, label_cost = work
    start, size = features.starts[f], features.starts[f + 1] - features.starts[f]
    whole, ridge = totals[leaf, CURVATURE], _RIDGE
    mean = load(totals, (leaf, 0)) / whole
    # One bin against the rest.
    count, best, lone = ZERO, f32(0), ZERO
    for b in range(size):
        order[count] = b
        count += histograms[leaf, start + b, CURVATURE] > f32(1e-4) * ridge
    for n in range(count):
        b = start + order[n]
        gain = _gain(
            load(histograms, (leaf, b, 0)), histograms[leaf, b, CURVATURE], mean, whole, ridge
        )
        if gain > best:
            best, lone = gain, order[n]
    cost, has_blanks = f32(0), order[0] == 0
    if features.is_label[f] and count > 3:
        # Labels are put in order along the direction in which the oddest of them differs.
        b = start + lone
        direction = load(histograms, (leaf, b, 0)) - mean * histograms[leaf, b, CURVATURE]
        for n in range(count):
            label, place = order[n], n
            curvature = histograms[leaf, start + label, CURVATURE]
            excess = load(histograms, (leaf, start + label, 0)) - mean * curvature
            key = add_up(excess * direction) / (curvature + ridge)
            while place and keys[place - 1] > key:
                keys[place], order[place] = keys[place - 1], order[place - 1]
                place -= 1
            keys[place], order[place] = key, label
        cost, has_blanks = f32(label_cost * count * min(0.25 + count / 128, 1.0)), False
    # A run of bins against the rest, from the blanks on or from the bin after them.
    skipped, end, left = ZERO, ZERO, f32(0)
    for skip in range(1 + has_blanks if count > 3 else 0):
        part, curvature = zeros(totals), f32(0)
        for n in range(skip, count - 1):
            part += load(histograms, (leaf, start + order[n], 0))
            curvature += histograms[leaf, start + order[n], CURVATURE]
            gain = _gain(part, curvature, mean, whole, ridge) - cost
            if gain > best:
                best, skipped, end, left = gain, skip, n + 1, curvature
    if best > to_beat:
        if not end:
            for b in range(size):
                goes_right[leaf, b] = b == lone
        elif cost:
            unseen = keys[end] > 0  # Labels that no row here has go with the average.
            for b in range(size):
                goes_right[leaf, b] = not unseen
            for n in range(count):
                goes_right[leaf, order[n]] = n >= end
        else:
            for b in range(size):
                goes_right[leaf, b] = 2 * b > order[end - 1] + order[end]
            # Where no row was blank, a blank goes with most of the rows.
            goes_right[leaf, 0] = skipped > 0 if has_blanks else 2 * left < whole
    return best
