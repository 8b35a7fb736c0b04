"""How far a row lies from its nearest neighbours, near and far ones alike."""

import math
import operator
from dataclasses import replace
from functools import cached_property

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array, f32
from infomax.core.compilation import kernel
from infomax.core.simd import RUN32, larger, load, repeat, store
from infomax.core.state import record

_REFERENCES = 768  # More gain little, and score more slowly.
_STEPS = 512  # From a row to its nearest neighbour, for learning the metric. More gain nothing.
_ROWS_A_REFERENCE = 3  # More hide a row better in a saved model, and blur the data's shape.
_GROUPS = 4 * RUN32
_REACH = 0.5  # The share of the rows that count as neighbours at all.
_DECAY = 1.5  # Of a neighbour's weight with its rank. More suits clean rows, and less dirty ones.
_STRAIGHT = 2.0  # Mean deviations, beyond which a number counts by its logarithm.
_GROSS = 10  # Times the deviation that only one row in 50 exceeds.
_NORMAL_MEAN_DEVIATION = math.sqrt(2 / math.pi)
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
        found = _standardised(cells, np.array(self.numbers, int), self.centres, self.scales)
        np.arcsinh(found, out=found)
        if self.categories:
            labels = cells.T[self.categories].astype(int)
            found = np.c_[found, sum(map(operator.getitem, self.label_places, labels))]
        return (found @ self.metric).astype(f32)


@record
class Neighbourhood:
    """The references fall into random groups, of which only each one's nearest is found.

    Sorted, those stand for the neighbours at every rank, and cost no search.
    """

    embedding: Embedding
    references: Array  # (references, dimensions), each the mean of a few rows.

    def costs(self, cells: Array, are_known: bool = False) -> Array:
        """(2, rows) logs of squared distances: to the nearest reference, and to the nearer half.

        The first shows a lone row. The second, a mean in which the nearer count more, also shows a
        small cluster of rows. If rows `are_known` from training, the nearest reference is partly
        their own. It is left out, so that they look about as new rows would.
        """
        squared, size = np.empty((len(cells), _GROUPS), f32), len(self._weights)
        _nearest_of_groups(self.embedding.places(cells), self._slabs, squared)
        squared.sort(axis=1)
        squared = squared[:, int(are_known and len(self.references) > 1) :]
        return np.log(np.array([squared[:, 0], squared[:, :size] @ self._weights]) + _SAME)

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
    cells = cells[: (_ROWS_A_REFERENCE + 1) * _REFERENCES]  # Spare rows give a choice of partners.
    standard = _standard_embedding(columns, cells, rng)
    metric = standard.metric @ _local_whitening(standard.places(cells[:_STEPS]))
    embedding = replace(standard, metric=metric)
    places = embedding.places(cells)
    means = _local_means(places)
    # Means huddle closer than their rows, which would make the edge of the data look odd.
    centre, widening = means.mean(0), np.sqrt(places.var(0).sum() / (means.var(0).sum() + _SAME))
    return Neighbourhood(embedding, centre + widening * (means - centre))


def _local_means(places: Array) -> Array:
    """The means of a few neighbouring rows each, so that a saved model holds no row.

    No row is in two of them, or their differences would give it away.
    """
    count = min(len(places) // _ROWS_A_REFERENCE, _REFERENCES)
    if not count:
        return places.mean(0, keepdims=True)
    firsts, others = places[:count], places[count:]
    squared = _squared_distances(firsts, others)
    # Lonely rows choose first, since those in a crowd have other partners nearly as good.
    partners = _take_nearest(squared, np.argsort(-squared.min(1)), _ROWS_A_REFERENCE - 1)
    return (firsts + others[partners].sum(1)) / _ROWS_A_REFERENCE


def _squared_distances(first: Array, second: Array) -> Array:
    """As one product, which passes over the large result only once."""
    a, b = np.square(first).sum(1), np.square(second).sum(1)
    return np.c_[first, a, np.ones_like(a)] @ np.c_[-2 * second, np.ones_like(b), b].T


@kernel
def _take_nearest(distances: Array, order: Array, each: int) -> Array:
    """Each row in turn takes its nearest columns of those that are left."""
    n, m = distances.shape
    # The bits of a distance sort as it does, and the least of whole numbers vectorises.
    bits, last = distances.view(np.int32), np.int64(2**63 - 1)
    taken, floors = np.empty((n, each), np.int64), np.zeros(m, np.int64)
    for i in order:
        for turn in range(each):
            least = last
            for j in range(m):
                least = min(least, max(np.int64(max(bits[i, j], 0)) << 32 | j, floors[j]))
            taken[i, turn] = least % 2**32
            floors[taken[i, turn]] = last
    return taken


@kernel
def _standardised(cells: Array, numbers: Array, centres: Array, scales: Array) -> Array:
    found = np.empty((len(cells), len(numbers)), f32)
    for i in range(len(cells)):
        for a in range(len(numbers)):
            found[i, a] = min(max((cells[i, numbers[a]] - centres[a]) / scales[a], -1e30), 1e30)
    return found


def _standard_embedding(columns: list[Column], cells: Array, rng: np.random.Generator) -> Embedding:
    """A normal number has unit variance. Two labels lie as far apart as a fair coin's sides."""
    numbers = [j for j, column in enumerate(columns) if column.is_number]
    centres, scales, spreads = _units(cells.T[numbers])
    categories = [j for j, column in enumerate(columns) if column.kind == "category"]
    starts = np.cumsum([0, *(len(columns[j].labels) for j in categories)])
    axes = np.linalg.qr(rng.standard_normal((starts[-1], min(starts[-1], _LABEL_AXES))))[0]
    axes *= math.sqrt(2) / np.linalg.norm(axes, axis=1, keepdims=True)
    label_places = [
        places - places[cells[:, j].astype(int)].mean(0)
        for j, places in zip(categories, np.split(axes, starts[1:]), strict=False)
    ]
    metric = np.diag(np.r_[1 / spreads, np.ones(axes.shape[1])])
    return Embedding(numbers, centres, scales, categories, label_places, metric)


def _units(values: Array) -> tuple[Array, Array, Array]:
    """For (numbers, rows): the centres, the scales of the arcsinh, and the spreads after it."""
    n = values.shape[1]
    centres = np.sort(values)[:, n // 2]
    sizes = np.sort(np.abs(values - centres[:, None]))
    # Gross errors would set the scale, and so hide all else in their column.
    reach = _GROSS * sizes[:, -2 - n // 50, None]
    np.minimum(sizes, np.where(reach, reach, np.inf), out=sizes)
    scales = sizes @ np.full(n, _STRAIGHT / n)
    scales[scales == 0] = 1
    bent = np.arcsinh((sizes / scales[:, None]).astype(f32))
    deviations, means = np.sqrt(np.square(bent).mean(1)), bent.mean(1)
    deviations[means == 0] = means[means == 0] = 1
    # By its deviation alone, a rare flag would outweigh all else. Rare values have their own view.
    return centres, scales, deviations * np.sqrt(_NORMAL_MEAN_DEVIATION * deviations / means)


def _local_whitening(places: Array) -> Array:
    """A metric in which the step from a row to its nearest neighbour is alike in all directions.

    A step across a relation between columns then counts for more than a step along it.
    """
    n, d = places.shape
    if not d:
        return np.zeros((0, 0))
    squared = _squared_distances(places, places)
    np.fill_diagonal(squared, np.inf)
    steps = (places - places[squared.argmin(1)]).astype(float)
    lengths = np.square(steps).sum(1, keepdims=True)
    # Only a step's direction counts, as the long steps of anomalies would hide their like.
    steps /= np.sqrt(lengths + 0.1 * lengths.mean() + _SAME**2)
    variances, directions = np.linalg.eigh(steps.T @ steps / n)
    # Few rows for their columns make some directions quiet by chance.
    floor = (_SHRINKAGE + 3 * (d / n) ** 2) * variances.mean() + _SAME**2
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
