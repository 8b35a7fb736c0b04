"""A mixture of Student-t components with a table of label probabilities in each."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import exp32, log64
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN64, pad
from infomax.core.state import record
from infomax.density.mixture.marginals import (
    conditionals,
    draw,
    draw_from_one,
    leave_out,
    marginalise,
)
from infomax.density.mixture.triangular import inverse_roots, inverses, squared_lengths
from infomax.rows.blocks import as_float, groups, spans

BLANK = -1
_CHUNK = 8 * RUN64
_MANY_BLANKS = 10  # In a row. From here on, a lone component does better with lanes of its own.


class Points(NamedTuple):
    """Rows as the mixture sees them."""

    numbers: Array  # (rows, d), NaN where blank.
    labels: Array  # (rows, categories): a row of `Mixture.tables`, or BLANK or UNSEEN.

    def take(self, rows: slice | Array) -> "Points":
        return Points(self.numbers[rows], self.labels[rows])


class Distances(NamedTuple):
    """How rows stand to each component, on the cells that are present."""

    squared: Array  # (rows, K) Mahalanobis distances.
    log_prior: Array  # (rows, K): log of weight, label probabilities and inverse volume.
    present: Array  # (rows,) how many numbers were present.


@record
class Mixture:
    weights: Array  # (K,)
    means: Array  # (K, d)
    factors: Array  # (K, d, d) lower triangular; `factors[k] @ (z - means[k])` is standard t.
    dof: int
    tables: Array  # (labels of all categories, K) probabilities.
    label_starts: Array  # Where each category's labels begin, and where the last one's end.
    # In an average, likewise for each member's components. A broad one follows them.
    member_starts: Array | None = None

    @staticmethod
    def average(members: "list[Mixture]") -> "Mixture":
        return Mixture(
            np.concatenate([m.weights for m in members]) / len(members),
            np.concatenate([m.means for m in members]),
            np.concatenate([m.factors for m in members]),
            members[0].dof,
            np.concatenate([m.tables for m in members], axis=1),
            members[0].label_starts,
        )

    def take(self, components: Array) -> "Mixture":
        weights = self.weights[components]
        return Mixture(
            weights / weights.sum(),
            self.means[components],
            self.factors[components],
            self.dof,
            np.ascontiguousarray(self.tables[:, components]),
            self.label_starts,
        )

    def marginal(self, columns: Array) -> "Mixture":
        """The mixture over some of the numbers, and all the labels."""
        roots = self.roots[:, columns]
        return Mixture(
            self.weights,
            self.means[:, columns],
            inverse_roots(roots @ roots.mT),
            self.dof,
            self.tables,
            self.label_starts,
        )

    @cached_property
    def roots(self) -> Array:
        """(K, d, d) Cholesky factors of the scale matrices."""
        return inverses(self.factors)

    @cached_property
    def _maps(self) -> Array:
        """(K, d padded to fours, 1 + d): times `[1, z]`, each gives standardised residuals."""
        count, d = self.means.shape
        maps = np.zeros((count, d + -d % 4, 1 + d))
        maps[:, :d, 1:] = self.factors
        maps[:, :d, :1] = self.factors @ -self.means[:, :, None]
        return maps

    @cached_property
    def affine(self) -> Array:
        """(1 + d, d, padded K): the same maps, with the components last."""
        return pad(self._maps[:, : self.means.shape[1]].T)

    @cached_property
    def padded_tables(self) -> Array:
        return np.pad(self.tables, [(0, 0), (0, -len(self.weights) % RUN64)])

    @cached_property
    def _precisions(self) -> tuple[Array, Array]:
        """(d, d, padded K) inverse scale matrices, and their products with the means."""
        precisions = self.factors.mT @ self.factors
        return pad(precisions.T), pad((precisions @ self.means[:, :, None])[:, :, 0].T)

    @cached_property
    def _first_precision(self) -> Array:
        return self.factors[0].T @ self.factors[0]

    @cached_property
    def _log_prior(self) -> Array:
        return np.log(self.weights) + np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(1)

    @cached_property
    def _log_tables(self) -> Array:
        """With two last rows of zeros, which BLANK and UNSEEN index."""
        log_tables = np.zeros((len(self.tables) + 2, len(self.weights)))
        np.log(self.tables, out=log_tables[:-2])
        return log_tables

    @property
    def block_rows(self) -> int:
        """How many rows to take at once so that the work stays in cache."""
        return min(max(2**16 // len(self.weights), 64), 2**15 // (self.means.shape[1] + 16))

    def distances(self, points: Points) -> Distances:
        """Measure a block of rows."""
        numbers, labels = as_float(points.numbers), np.ascontiguousarray(points.labels, np.int64)
        shape = len(numbers), len(self.weights)
        found = Distances(np.empty(shape), np.empty(shape), np.empty(len(numbers), np.int64))
        if _measure(numbers, labels, self._maps, self._log_prior, self._log_tables, *found):
            marginalise(numbers, *self._precisions, found.squared, found.log_prior)
        return found

    def conditionals(self, numbers: Array, every: bool = False) -> tuple[Array, Array]:
        """Where each component expects each blank, or `every` number, given the rest of its row.

        Returns (cells, K) centres, and scales that the tails have yet to widen.
        """
        cells = numbers.size if every else np.count_nonzero(np.isnan(numbers))
        centres, spreads = np.empty((2, cells, len(self.weights)))
        if cells:
            conditionals(as_float(numbers), *self._precisions, every, centres, spreads)
        return centres, spreads

    def without_each_label(self, points: Points) -> Iterator[Distances]:
        """For each category in turn, how the rows would stand if it were blank."""
        if points.labels.size:
            whole = self.distances(points)
            for labels in points.labels.T:
                yield whole._replace(log_prior=whole.log_prior - self._log_tables[labels])

    def pool(self, shares: Array) -> None:
        """Change the components' (rows, K) shares to those that best predict a number.

        Given many cells, one component of one member takes nearly all of a row, and the average
        then averages nothing. So each member gets an equal say, and is made less sure of itself.
        """
        if self.member_starts is not None and len(self.member_starts) > 2:
            _pool(shares, self.member_starts)

    def log_density(self, points: Points) -> Array:
        blocks = (points.take(span) for span in spans(len(points.numbers), self.block_rows))
        return np.concatenate([posterior(self.distances(block), self.dof)[0] for block in blocks])

    def log_marginal(self, place: int, z: Array) -> Array:
        """The log density of one number alone."""
        points = Points(z[:, None], np.zeros((len(z), 0), int))
        return self.marginal(np.array([place])).log_density(points)

    def sample(self, n: int, rng: np.random.Generator) -> Points:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        numbers = rng.standard_normal((n, self.means.shape[1]))
        numbers *= np.sqrt(self.dof / rng.chisquare(self.dof, n))[:, None]
        for component, rows in groups(chosen):
            numbers[rows] = numbers[rows] @ self.roots[component].T + self.means[component]
        return Points(numbers, self._draw_labels(chosen, rng))

    def complete(self, points: Points, rng: np.random.Generator) -> Points:
        """A block of rows with all their blanks drawn jointly, given the cells present."""
        numbers = np.array(points.numbers, np.float64, order="C")
        if len(self.weights) == 1 and np.isnan(numbers).sum() > _MANY_BLANKS * len(numbers):
            chosen = np.zeros(len(numbers), int)
            draw_from_one(numbers, self.means[0], self._first_precision, self.dof, rng)
        else:
            chosen = self._draw_numbers(numbers, self.distances(points), rng)
        if not points.labels.size:
            return Points(numbers, points.labels)
        labels = np.where(points.labels == BLANK, self._draw_labels(chosen, rng), points.labels)
        return Points(numbers, labels)

    def _draw_numbers(
        self, numbers: Array, distances: Distances, rng: np.random.Generator
    ) -> Array:
        """Fill the blanks in place, and give each row's component."""
        blanks = numbers.shape[1] - distances.present
        noise = rng.standard_normal(blanks.sum())
        chosen, squared = choose(distances, self.dof, rng.random(len(numbers)))
        widening = np.sqrt((self.dof + squared) / rng.chisquare(self.dof + distances.present))
        if len(noise):
            draw(numbers, *self._precisions, chosen, noise * widening.repeat(blanks))
        return chosen

    @cached_property
    def tables_below(self) -> Array:
        """For each label, the probability of the earlier labels of its category."""
        running = np.cumsum(self.tables, axis=0) - self.tables
        return running - np.repeat(running[self.label_starts[:-1]], np.diff(self.label_starts), 0)

    @cached_property
    def _ladders(self) -> Array:
        """(K * labels,) running totals of the tables: each category adds one."""
        return np.cumsum(self.tables.T)

    def _draw_labels(self, components: Array, rng: np.random.Generator) -> Array:
        starts = self.label_starts
        categories = len(starts) - 1
        heights = components[:, None] * categories + np.arange(categories)
        drawn = np.searchsorted(self._ladders, heights + rng.random(heights.shape))
        return np.clip(drawn - components[:, None] * starts[-1], starts[:-1], starts[1:] - 1)


def without_each_number(
    numbers: Array, whole: Distances, centres: Array, spreads: Array
) -> Distances:
    """For each number of each row in turn, how the row would stand if it were blank."""
    present = (whole.present[:, None] - ~np.isnan(numbers)).ravel()
    others = Distances(np.empty(centres.shape), np.empty(centres.shape), present)
    leave_out(as_float(numbers), centres, spreads, *whole[:2], *others[:2])
    return others


def posterior(distances: Distances, dof: int, inflation: float = 1.0) -> tuple[Array, Array]:
    """Each row's log density, and each component's share of it, with scale matrices inflated."""
    log_density, shares = np.empty(len(distances.present)), np.empty(distances.squared.shape)
    # Logarithms and exponentials run over all the rows at once, to vectorise with few components.
    flat = distances.squared.ravel(), shares.ravel()
    _share_out(flat, *distances[1:], float(dof), dof * float(inflation), log_density, shares)
    return log_density, shares


def choose(
    distances: Distances, dof: int, uniforms: Array, inflation: float = 1.0
) -> tuple[Array, Array]:
    """A component for each row, drawn in proportion to its share, and the distance from it."""
    chosen, squared = np.empty(len(uniforms), np.int64), np.empty(len(uniforms))
    _pick(posterior(distances, dof, inflation)[1], distances.squared, uniforms, chosen, squared)
    return chosen, squared


@kernel
def _measure(
    numbers: Array,
    labels: Array,
    maps: Array,
    log_weights: Array,
    log_tables: Array,
    squared: Array,
    log_prior: Array,
    present: Array,
) -> bool:
    """Fill in the distances with blanks taken as zero, and say whether there are any."""
    (rows, d), count, any_blank = numbers.shape, len(maps), False
    panels, lengths = zeroed((_CHUNK // RUN64, d, RUN64)), scratch((count, _CHUNK + RUN64))
    for first in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - first)
        for i in range(size):
            seen = 0
            for a in range(d):
                value = numbers[first + i, a]
                panels[i // RUN64, a, i % RUN64] = 0.0 if math.isnan(value) else value
                seen += not math.isnan(value)
            present[first + i], any_blank = seen, any_blank or seen < d
        squared_lengths(maps, panels, size, lengths)
        for i in range(size):
            for k in range(count):
                squared[first + i, k] = lengths[k, i]
            for k in range(count):
                log_prior[first + i, k] = log_weights[k]
            for j in range(labels.shape[1]):
                label = labels[first + i, j]
                for k in range(count):
                    log_prior[first + i, k] += log_tables[label, k]
    return any_blank


@kernel
def _share_out(
    flat: tuple[Array, Array],
    log_prior: Array,
    present: Array,
    dof: float,
    scale: float,
    log_density: Array,
    shares: Array,
) -> None:
    """`flat` holds the squared distances and `shares` itself, each in one dimension."""
    (rows, count), (flat_squared, flat_shares) = shares.shape, flat
    for n in range(len(flat_shares)):
        flat_shares[n] = log64(1.0 + flat_squared[n] / scale)
    known, constant = -1, 0.0
    for i in range(rows):
        half = (dof + present[i]) / 2
        if present[i] != known:
            known, constant = present[i], math.lgamma(half) - math.lgamma(dof / 2)
            constant -= known / 2 * math.log(math.pi * scale)
        # A whole number near the maximum will do, and unlike a float's it vectorises.
        top = np.int32(-(2**30))
        for k in range(count):
            shares[i, k] = log_prior[i, k] - half * shares[i, k]
            top = max(top, np.int32(shares[i, k]))
        for k in range(count):
            shares[i, k] -= top
        log_density[i] = top + constant
    for n in range(len(flat_shares)):
        flat_shares[n] = exp32(np.float32(flat_shares[n]))
    for i in range(rows):
        total = 0.0
        for k in range(count):
            total += shares[i, k]
        for k in range(count):
            shares[i, k] /= total
        log_density[i] += math.log(total)


@kernel
def _pool(shares: Array, starts: Array) -> None:
    for i in range(len(shares)):
        say = (1 - shares[i, -1]) / (len(starts) - 1)
        for k in range(shares.shape[1] - 1):
            shares[i, k] = math.sqrt(shares[i, k] * math.sqrt(shares[i, k])) + 1e-30
        for member in range(len(starts) - 1):
            first, last, total = np.uint64(starts[member]), np.uint64(starts[member + 1]), 0.0
            for k in range(first, last):
                total += shares[i, k]
            for k in range(first, last):
                shares[i, k] *= say / total


@kernel
def _pick(shares: Array, squared: Array, uniforms: Array, chosen: Array, own: Array) -> None:
    for i in range(len(shares)):
        k, passed = 0, shares[i, 0]
        while passed < uniforms[i] and k + 1 < shares.shape[1]:
            k += 1
            passed += shares[i, k]
        chosen[i], own[i] = k, squared[i, k]
