"""How far a row lies from its nearest neighbours, near and far ones alike."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.simd import RUN32, larger, load, repeat, store
from infomax.core.state import record

f32 = np.float32
_REFERENCES = 1024  # Twice as many gain little, and score more slowly.
_ROWS_A_REFERENCE = 3  # More hide a row better in a saved model, and blur the data's shape.
_GROUPS = 4 * RUN32
_REACH = 0.5  # The share of the rows that count as neighbours at all.
_DECAY = 1.3  # Of a neighbour's weight with its rank. More suits clean rows, and less dirty ones.
_STRAIGHT = 2.0  # Mean deviations, beyond which a number counts by its logarithm.
_GROSS = 10  # Times the deviation that only one row in 50 exceeds.
_LABEL_AXES = 32  # More keep labels more evenly apart.
_SHRINKAGE = 0.05  # Less makes more of a broken relation, and of noise in a quiet direction.
_SAME = 1e-3  # A squared distance, in variances, that float32 can barely tell from none.
_TILE = 32  # Rows that meet a slab of references while it is in the first cache.


@record
class Embedding:
    """From cells without blanks to places, among which distances are Euclidean."""

    numbers: list[int]
    centres: Array
    scales: Array
    categories: list[int]
    label_places: list[Array]  # (labels, axes) for each category. A row has the sum of its own.
    metric: Array  # (numbers + axes, dimensions)

    def places(self, cells: Array) -> Array:
        found = np.zeros((len(cells), len(self.metric)))
        with np.errstate(over="ignore"):
            standard = ((cells[:, self.numbers] - self.centres) / self.scales).clip(-1e30, 1e30)
        found[:, : len(self.numbers)] = np.arcsinh(standard.astype(f32))
        for j, places in zip(self.categories, self.label_places, strict=True):
            found[:, len(self.numbers) :] += places[cells[:, j].astype(int)]
        return (found @ self.metric).astype(f32)


@record
class Neighbourhood:
    """The references fall into random groups, of which only each one's nearest is found.

    Sorted, those stand for the neighbours at every rank, and cost no search.
    """

    embedding: Embedding
    references: Array  # (references, dimensions), each the mean of a few rows.

    def costs(self, cells: Array) -> Array:
        """The log of the mean squared distance to the neighbours, of which the nearer count more.

        The first few show a lone row, and the rest a small cluster of rows.
        """
        squared, size = np.empty((len(cells), _GROUPS), f32), len(self._weights)
        _nearest_of_groups(self.embedding.places(cells), self._slabs, squared)
        squared.sort(axis=1)
        return np.log(squared[:, :size] @ self._weights + _SAME)

    @cached_property
    def _slabs(self) -> Array:
        """(slabs, 1 + dimensions, groups): times [1, x], each gives |x|² less squared distances."""
        n, d = self.references.shape
        terms = np.zeros((n + -n % _GROUPS, 1 + d), f32)
        terms[:n] = np.c_[-np.square(self.references).sum(1), 2 * self.references]
        terms[n:, 0] = -np.inf
        return np.ascontiguousarray(terms.reshape(-1, _GROUPS, 1 + d).mT)

    @cached_property
    def _weights(self) -> Array:
        n = len(self.references)
        groups = min(n, _GROUPS)
        # About where each of the sorted groups' nearest ranks among all the references.
        ranks = n * (1 - (1 - np.arange(1, max(groups, 2)) / groups) ** (groups / n))
        weights = (np.diff(ranks, prepend=0) / ranks**_DECAY)[ranks < max(_REACH * n, 3.5)]
        return weights / weights.sum()


def fit_neighbourhood(
    columns: list[Column], cells: Array, rng: np.random.Generator
) -> Neighbourhood:
    """`cells` have no blanks, and are in random order."""
    standard = _standard_embedding(columns, cells, rng)
    metric = standard.metric @ _local_whitening(standard.places(cells[:_REFERENCES]))
    embedding = replace(standard, metric=metric)
    return Neighbourhood(embedding, _local_means(embedding.places(cells)))


def _local_means(places: Array) -> Array:
    """The means of a few neighbouring rows each, so that a saved model holds no row.

    No row is in two of them, or their differences would give it away.
    """
    count = min(len(places) // _ROWS_A_REFERENCE, _REFERENCES)
    if not count:
        return places.mean(0, keepdims=True)
    firsts, others = places[:count], places[count:]
    squared = firsts @ (-2 * others.T) + np.square(others).sum(1)
    partners = _take_nearest(squared, _ROWS_A_REFERENCE - 1)
    return (firsts + others[partners].sum(1)) / _ROWS_A_REFERENCE


@kernel
def _take_nearest(distances: Array, each: int) -> Array:
    """Each row in turn takes its nearest columns of those that are left."""
    n, m = distances.shape
    taken, left = np.empty((n, each), np.int64), np.arange(m)
    for i in range(n):
        for turn in range(each):
            best, least = 0, distances[i, left[0]]
            for j in range(1, m):
                if distances[i, left[j]] < least:
                    best, least = j, distances[i, left[j]]
            m -= 1
            taken[i, turn], left[best] = left[best], left[m]
    return taken


def _standard_embedding(columns: list[Column], cells: Array, rng: np.random.Generator) -> Embedding:
    """Each number has unit variance. Two labels lie as far apart as the sides of a fair coin."""
    numbers = [j for j, column in enumerate(columns) if column.is_number]
    centres = np.sort(cells[:, numbers], axis=0)[len(cells) // 2]
    deviations = cells[:, numbers] - centres
    # Gross errors would set the scale, and so hide all else in their column.
    reach = _GROSS * np.sort(np.abs(deviations), axis=0)[-2 - len(cells) // 50]
    reach[reach == 0] = np.inf
    deviations = deviations.clip(-reach, reach)
    scales = _STRAIGHT * (np.abs(deviations) / len(cells)).sum(0)
    scales[scales == 0] = 1
    spreads = np.arcsinh((deviations / scales).astype(f32)).std(0)

    categories = [j for j, column in enumerate(columns) if column.kind == "category"]
    starts = np.cumsum([0, *(len(columns[j].labels) for j in categories)])
    axes = np.linalg.qr(rng.standard_normal((starts[-1], min(starts[-1], _LABEL_AXES))))[0]
    axes *= math.sqrt(2) / np.linalg.norm(axes, axis=1, keepdims=True)
    label_places = [
        places - places[cells[:, j].astype(int)].mean(0)
        for j, places in zip(categories, np.split(axes, starts[1:]), strict=False)
    ]
    metric = np.diag(np.r_[1 / np.where(spreads, spreads, 1), np.ones(axes.shape[1])])
    return Embedding(numbers, centres, scales, categories, label_places, metric)


def _local_whitening(places: Array) -> Array:
    """A metric in which the step from a row to its nearest neighbour is alike in all directions.

    A step across a relation between columns then counts for more than a step along it.
    """
    n, d = places.shape
    if not d:
        return np.zeros((0, 0))
    squared = places @ (-2 * places.T) + np.square(places).sum(1)
    np.fill_diagonal(squared, np.inf)
    steps = (places - places[squared.argmin(1)]).astype(float)
    variances, directions = np.linalg.eigh(steps.T @ steps / n)
    # Few rows for their columns make some directions quiet by chance.
    floor = (_SHRINKAGE + 10 * (d / n) ** 2) * variances.mean() + _SAME**2
    whitening = directions / np.sqrt(variances + floor)
    return whitening / (np.sqrt((places @ whitening).var(0).mean()) or 1)


@kernel
def _nearest_of_groups(places: Array, slabs: Array, found: Array) -> None:
    n, d = places.shape
    for start in range(0, n, _TILE):
        stop = min(start + _TILE, n)
        for i in range(start, stop):
            for group in range(_GROUPS):
                found[i, group] = -np.inf
        for slab in range(len(slabs)):
            for i in range(start, stop):
                first, second = load(slabs, (slab, 0, 0)), load(slabs, (slab, 0, RUN32))
                third, fourth = load(slabs, (slab, 0, 2 * RUN32)), load(slabs, (slab, 0, 3 * RUN32))
                for a in range(d):
                    x = repeat(places, (i, a))
                    first += x * load(slabs, (slab, a + 1, 0))
                    second += x * load(slabs, (slab, a + 1, RUN32))
                    third += x * load(slabs, (slab, a + 1, 2 * RUN32))
                    fourth += x * load(slabs, (slab, a + 1, 3 * RUN32))
                store(found, (i, 0), larger(first, load(found, (i, 0))))
                store(found, (i, RUN32), larger(second, load(found, (i, RUN32))))
                store(found, (i, 2 * RUN32), larger(third, load(found, (i, 2 * RUN32))))
                store(found, (i, 3 * RUN32), larger(fourth, load(found, (i, 3 * RUN32))))
        for i in range(start, stop):
            length = f32(0)
            for a in range(d):
                length += places[i, a] * places[i, a]
            for group in range(_GROUPS):
                found[i, group] = max(length - found[i, group], f32(0))
