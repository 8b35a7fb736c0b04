"""A k-d tree in the maximum norm, for the two questions that the KSG estimate asks.

Both are asked of the tree's own points, a leaf at a time: one walk finds the leaves near enough
to matter, and each is then compared with all the asking leaf's points in vector registers.
In one dimension, sorting does the tree's work.
"""

import math
from collections.abc import Callable

import numpy as np

from infomax.core.aliases import Array, f32
from infomax.core.compilation import kernel, scalar
from infomax.core.parallel import parallel_map
from infomax.rows.blocks import spans

_LEAF = 32  # A constant, so that loops over a leaf are unrolled.
_LEAVES_A_JOB = 128


class MaxNormTree:
    """`points` is (dimensions, n). Node i has children 2i and 2i + 1, and the root is 1."""

    def __init__(self, points: Array) -> None:
        d, self.n = points.shape
        filled = math.ceil(self.n / _LEAF)
        leaves = 1 << (filled - 1).bit_length()
        self.order = np.arange(self.n)
        self.boxes = np.empty((2 * leaves, 2, d), f32)
        self.sizes = np.zeros(2 * leaves, np.int64)
        self.blocks = np.full((leaves, d, _LEAF), np.inf, f32)
        self.starts = np.zeros(2 * leaves, np.int64)
        points = np.array(points, f32, order="C")
        # Split at random, rows with one label would fill many nodes that overlap.
        keys = points + 1e-6 * points.sum(0, np.float64)
        _build(points, keys, self.order, self.boxes, self.starts, self.sizes, self.blocks)
        self.used = np.arange(_LEAF) < self.sizes[leaves:, None]

    def reach(self, k: int, limit: float, window: int = 0) -> tuple[Array, Array]:
        """Each point's distance to its kth neighbour, and how many points lie strictly within
        that, itself included. With fewer neighbours within `limit` it is the distance to the last,
        and with none it is `limit`. Points whose numbers differ by no more than `window` are not
        neighbours."""
        nearest = np.full((len(self.blocks), k + 1, _LEAF), limit, f32)
        nearest *= self.used[:, None]
        numbers = np.zeros(self.used.shape, np.int32)
        numbers[self.used] = self.order
        self._each(_find_nearest, nearest, numbers, window)
        radii = nearest[:, -1]
        if (radii >= limit).any():
            last = (nearest * (nearest < limit)).max(1)
            radii = np.where(last > 0, last, radii)
        return self._by_point(radii), self._by_point((nearest < radii[:, None]).sum(1))

    def count(self, radii: Array) -> Array:
        """How many points lie strictly within each point's radius, itself included."""
        by_leaf, counts = np.zeros(self.used.shape, f32), np.zeros(self.used.shape, np.int32)
        by_leaf[self.used] = radii[self.order]
        self._each(_count_within, by_leaf, counts)
        return self._by_point(counts)

    def _each(self, search: Callable[..., None], *arguments: Array | int) -> None:
        def run(span: slice) -> None:
            search(self.blocks, self.boxes, self.sizes, span.start, span.stop, *arguments)

        parallel_map(run, spans(len(self.blocks), _LEAVES_A_JOB))

    def _by_point(self, by_leaf: Array) -> Array:
        values = np.empty(self.n, by_leaf.dtype)
        values[self.order] = by_leaf[self.used]
        return values


class Line:
    """The same questions of one column of float32."""

    def __init__(self, values: Array) -> None:
        self.order = np.argsort(values)
        self.line = values[self.order]

    def reach(self, labels: Array, k: int, limit: float, window: int = 0) -> tuple[Array, Array]:
        """As of a tree, where only points with the same label are neighbours."""
        labels = labels[self.order].astype(np.min_scalar_type(labels.max()))
        grouped = np.argsort(labels, kind="stable")
        ends = np.bincount(labels).cumsum()
        return _reach_on_line(self.line[grouped], self.order[grouped], ends, k, f32(limit), window)

    def count(self, radii: Array) -> Array:
        return _count_on_line(self.line, self.order, radii)


@kernel
def _reach_on_line(
    line: Array, order: Array, ends: Array, k: int, limit: np.float32, window: int
) -> tuple[Array, Array]:
    radii, inside, start = np.empty(len(line), f32), np.ones(len(line), np.int64), 0
    for end in ends:
        for i in range(start, end):
            low, high, radius, taken, within = i - 1, i + 1, f32(0), 0, 0
            while taken < k and radius < limit:
                below = line[i] - line[low] if low >= start else limit
                above = line[high] - line[i] if high < end else limit
                is_below, distance = below < above, min(below, above)
                other = min(low if is_below else high, end - 1)
                low, high = low - int(is_below), high + 1 - int(is_below)
                if distance >= limit and radius > 0:
                    break
                if distance >= limit or abs(order[other] - order[i]) > window:
                    within = taken + 1 if distance > radius else within
                    radius, taken = min(distance, limit), taken + 1
            radii[order[i]], inside[order[i]] = radius, within
        start = end
    return radii, inside


@kernel
def _count_on_line(line: Array, order: Array, radii: Array) -> Array:
    """Evenly spaced buckets say about where a radius ends, and the distances say exactly."""
    n = len(line)
    origin, scale = float(line[0]), (2 * n - 1) / (float(line[-1]) - float(line[0]) + 1e-30)
    starts, counts = np.zeros(2 * n + 1, np.int64), np.empty(n, np.int64)
    for value in line:
        starts[int((value - origin) * scale) + 1] += 1
    for bucket in range(2 * n):
        starts[bucket + 1] += starts[bucket]
    for i in range(n):
        own, radius = line[i], radii[order[i]]
        ends = (own - origin - radius) * scale, (own - origin + radius) * scale
        first, last = int(max(ends[0], 0)), int(min(ends[1], 2 * n - 1))
        low, top = max(starts[max(first - 1, 0)], 0), min(starts[min(first + 2, 2 * n)], i)
        while low < top:
            middle = (low + top) // 2
            is_out = own - line[middle] >= radius
            low, top = (middle + 1, top) if is_out else (low, middle)
        bottom, high = max(starts[max(last - 1, 0)], i + 1), starts[min(last + 2, 2 * n)]
        while bottom < high:
            middle = (bottom + high) // 2
            is_out = line[middle] - own >= radius
            bottom, high = (bottom, middle) if is_out else (middle + 1, high)
        counts[order[i]] = high - low
    return counts


@kernel
def _build(
    points: Array,
    keys: Array,
    order: Array,
    boxes: Array,
    starts: Array,
    sizes: Array,
    blocks: Array,
) -> None:
    """Split each node across its widest side, leaving every leaf but the last one full."""
    d, n = points.shape
    leaves = len(blocks)
    sizes[1] = n
    for node in range(1, 2 * leaves):
        start, size, widest = starts[node], sizes[node], 0
        for a in range(d):
            low, high = f32(np.inf), f32(-np.inf)
            for i in range(start, start + size):
                value = points[a, order[i]]
                low, high = value if value < low else low, value if value > high else high
                if node >= leaves:
                    blocks[node - leaves, a, i - start] = value
            boxes[node, 0, a], boxes[node, 1, a] = low, high
            if high - low > boxes[node, 1, widest] - boxes[node, 0, widest]:
                widest = a
        if node < leaves:
            half = min(size, (size + 2 * _LEAF - 1) // (2 * _LEAF) * _LEAF)
            starts[2 * node], starts[2 * node + 1] = start, start + half
            sizes[2 * node], sizes[2 * node + 1] = half, size - half
            if half < size:
                _select(keys[widest], order, start, start + size, start + half)


@kernel
def _select(keys: Array, order: Array, low: int, high: int, middle: int) -> None:
    """Put the smallest keys of order[low:high] before `middle`, by branch-free quickselect."""
    while low < middle < high:
        a, b, c = keys[order[low]], keys[order[(low + high) // 2]], keys[order[high - 1]]
        pivot, cut = max(min(a, b), min(max(a, b), c)), low
        for ties in range(2):
            for i in range(low, high):
                row = order[i]
                order[i] = order[cut]
                order[cut] = row
                cut += (keys[row] < pivot) | ((keys[row] == pivot) & (ties == 1))
            if cut > low:
                break
        if middle <= cut and ties == 1:
            return
        low, high = (low, cut) if middle < cut else (cut, high)


@scalar
def _gaps(blocks: Array, leaf: int, boxes: Array, node: int, gaps: Array) -> None:
    """The distance from each point of a leaf to a node's box."""
    for i in range(_LEAF):
        gaps[i] = 0
    for a in range(blocks.shape[1]):
        low, high = boxes[node, 0, a], boxes[node, 1, a]
        for i in range(_LEAF):
            below, above = low - blocks[leaf, a, i], blocks[leaf, a, i] - high
            gap = below if below > above else above
            gaps[i] = gap if gap > gaps[i] else gaps[i]


@scalar
def _distances(blocks: Array, leaf: int, point: int, other: int, distances: Array) -> None:
    """From one point of a leaf to all those of another."""
    for j in range(_LEAF):
        distances[j] = 0
    for a in range(blocks.shape[1]):
        value = blocks[leaf, a, point]
        for j in range(_LEAF):
            gap = abs(blocks[other, a, j] - value)
            distances[j] = gap if gap > distances[j] else distances[j]


@scalar
def _bar_window(
    numbers: Array, leaf: int, point: int, other: int, window: int, distances: Array
) -> None:
    """Put the points of another leaf that are within one point's window out of its reach."""
    own = numbers[leaf, point]
    for j in range(_LEAF if window else 0):
        apart = abs(numbers[other, j] - own)
        distances[j] = f32(np.inf) if (apart > 0) & (apart <= window) else distances[j]


@kernel
def _find_nearest(
    blocks: Array,
    boxes: Array,
    sizes: Array,
    first: int,
    last: int,
    nearest: Array,
    numbers: Array,
    window: int,
) -> None:
    leaves, k = len(blocks), nearest.shape[1] - 1
    gaps, distances, stack = np.empty(_LEAF, f32), np.empty(_LEAF, f32), np.empty(128, np.int64)
    for leaf in range(first, last):
        # The leaf itself comes first, then its sibling, its parent's sibling and so on.
        top, node = 0, leaves + leaf
        while node >> top > 1:
            top += 1
        for level in range(top):
            stack[top - 1 - level] = (node >> level) ^ 1
        stack[top] = node
        top = top + 1 if sizes[node] else 0
        while top:
            top -= 1
            node, hits = stack[top], 0
            _gaps(blocks, leaf, boxes, node, gaps)
            for i in range(_LEAF):
                hits += gaps[i] < nearest[leaf, k, i]
            if hits and node < leaves:
                stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                top += 2
            elif hits > _LEAF // 2:
                # Every point takes each newcomer at once, by a pass of insertion sort.
                for j in range(sizes[node]):
                    _distances(blocks, node - leaves, j, leaf, distances)
                    _bar_window(numbers, node - leaves, j, leaf, window, distances)
                    for rank in range(k + 1):
                        for i in range(_LEAF):
                            old, new = nearest[leaf, rank, i], distances[i]
                            nearest[leaf, rank, i] = new if new < old else old
                            distances[i] = new if new > old else old
            elif hits:
                for i in range(_LEAF):
                    radius = nearest[leaf, k, i]
                    if not gaps[i] < radius:
                        continue
                    _distances(blocks, leaf, i, node - leaves, distances)
                    _bar_window(numbers, leaf, i, node - leaves, window, distances)
                    hits = 0
                    for j in range(_LEAF):
                        hits += distances[j] < radius
                    for j in range(_LEAF if hits else 0):
                        if distances[j] < nearest[leaf, k, i]:
                            rank = k
                            while rank and nearest[leaf, rank - 1, i] > distances[j]:
                                nearest[leaf, rank, i] = nearest[leaf, rank - 1, i]
                                rank -= 1
                            nearest[leaf, rank, i] = distances[j]


@kernel
def _count_within(
    blocks: Array, boxes: Array, sizes: Array, first: int, last: int, radii: Array, counts: Array
) -> None:
    leaves, d, _ = blocks.shape
    gaps, distances, stack = np.empty(_LEAF, f32), np.empty(_LEAF, f32), np.empty(128, np.int64)
    for leaf in range(first, last):
        size, least = sizes[leaves + leaf], f32(np.inf)
        for i in range(size):
            least = min(least, radii[leaf, i])
        stack[0], top = 1, min(size, 1)
        while top:
            top -= 1
            node, span, hits = stack[top], f32(0), 0
            for a in range(d):
                span = max(span, boxes[node, 1, a] - boxes[leaves + leaf, 0, a])
                span = max(span, boxes[leaves + leaf, 1, a] - boxes[node, 0, a])
            if span < least:
                for i in range(size):
                    counts[leaf, i] += sizes[node]
                continue
            _gaps(blocks, leaf, boxes, node, gaps)
            for i in range(_LEAF):
                hits += gaps[i] < radii[leaf, i]
            if hits and node < leaves:
                stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                top += 2
            elif hits:
                for i in range(size):
                    radius, inside = radii[leaf, i], 0
                    if gaps[i] < radius:
                        _distances(blocks, leaf, i, node - leaves, distances)
                        for j in range(_LEAF):
                            inside += distances[j] < radius
                        counts[leaf, i] += inside
