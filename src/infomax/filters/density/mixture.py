"""A mixture of Student-t components with a table of label probabilities in each."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from infomax.aliases import Array
from infomax.blocks import spans
from infomax.compilation import kernel
from infomax.elementary import exp32, log64
from infomax.filters.density.blanks import leave_out, marginalise
from infomax.filters.density.triangular import inverse_roots, invert_lower
from infomax.state import record

BLANK, UNSEEN = -1, -2
# Beyond this many columns, a product a component is cheaper than forming all quadratic terms.
WIDE = 72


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
    centres: Array  # (blank cells, K) conditional centres, if asked for.
    spreads: Array  # (blank cells, K) conditional scales or draws, before tails widen them.


@record
class Mixture:
    weights: Array  # (K,)
    means: Array  # (K, d)
    factors: Array  # (K, d, d) lower triangular; `factors[k] @ (z - means[k])` is standard t.
    dof: int
    tables: Array  # (labels of all categories, K) probabilities.
    label_starts: Array  # Where each category's labels begin, and where the last one's end.

    @staticmethod
    def average(members: "list[Mixture]", shares: Array | None = None) -> "Mixture":
        shares = np.full(len(members), 1 / len(members)) if shares is None else shares
        return Mixture(
            np.concatenate([m.weights * share for m, share in zip(members, shares, strict=True)]),
            np.concatenate([m.means for m in members]),
            np.concatenate([m.factors for m in members]),
            members[0].dof,
            np.hstack([m.tables for m in members]),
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
        roots = np.zeros_like(self.factors)
        for factor, root in zip(self.factors, roots, strict=True):
            invert_lower(factor, root)
        return roots

    @cached_property
    def affine(self) -> Array:
        """(d + 1, d, K): `[z, 1]` times this gives each component's standardised residuals."""
        shift = -(self.factors @ self.means[:, :, None])
        return np.ascontiguousarray(np.concatenate([self.factors, shift], axis=2).T)

    @cached_property
    def _precisions(self) -> tuple[Array, Array]:
        """(d, d, K) inverse scale matrices, and (d, K) their products with the means."""
        precisions = self.factors.mT @ self.factors
        pulls = (precisions @ self.means[:, :, None])[:, :, 0]
        return np.ascontiguousarray(precisions.T), np.ascontiguousarray(pulls.T)

    @cached_property
    def _quadratic(self) -> tuple[Array, Array, Array]:
        """A centre, a whitening, and each distance's coefficients on products of whitened terms.

        Whitening keeps a tight relation between columns from cancelling the distances' digits.
        """
        d = self.means.shape[1]
        centre = self.weights @ self.means
        offsets = self.means - centre
        scatter = self.roots @ self.roots.mT + offsets[:, :, None] * offsets[:, None]
        whiten = inverse_roots(np.tensordot(self.weights, scatter, 1)[None])[0]
        colour = np.zeros_like(whiten)
        invert_lower(whiten, colour)
        affine = np.concatenate(
            [self.factors @ colour, -self.factors @ offsets[:, :, None]], axis=2
        )
        first, second = np.tril_indices(d + 1)
        coefficients = (affine.mT @ affine)[:, first, second] * (1 + (first != second))
        return centre, whiten.T, np.ascontiguousarray(coefficients.T)

    def _squared_distances(self, numbers: Array) -> Array:
        (count, d), rows = self.means.shape, len(numbers)
        terms = np.ones((d + 1, rows))
        if count < 12 or d > WIDE:
            terms[:d] = numbers.T
            residuals = (self.affine.reshape(d + 1, d * count).T @ terms).reshape(d, count, rows)
            return np.ascontiguousarray(np.einsum("jki,jki->ki", residuals, residuals).T)
        centre, whiten, coefficients = self._quadratic
        terms[:d] = ((numbers - centre) @ whiten).T
        products = np.empty((len(coefficients), rows))
        for a in range(d + 1):
            np.multiply(terms[: a + 1], terms[a], out=products[a * (a + 1) // 2 :][: a + 1])
        return products.T @ coefficients

    @cached_property
    def _log_prior(self) -> Array:
        return np.log(self.weights) + np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(1)

    @cached_property
    def _log_tables(self) -> Array:
        """With two last rows of zeros, which BLANK and UNSEEN index."""
        return np.pad(np.log(self.tables), [(0, 2), (0, 0)])

    @property
    def block_rows(self) -> int:
        """How many rows to take at once so that the work stays in cache."""
        return int(np.clip(2**16 // len(self.weights), 64, 2**15 // (self.means.shape[1] + 16)))

    def distances(
        self, points: Points, blanks: bool = False, noise: Array | None = None
    ) -> Distances:
        """Measure a block of rows. With `blanks`, also say where each component expects them.

        Given standard normal `noise` for each blank, `spreads` holds joint draws, not scales.
        """
        count, d = self.means.shape
        missing = np.isnan(points.numbers)
        filled = np.where(missing, 0, points.numbers)
        squared = self._squared_distances(filled)
        log_prior = np.empty_like(squared)
        log_prior[:] = self._log_prior
        for labels in points.labels.T:
            log_prior += self._log_tables[labels]
        cells = np.count_nonzero(missing)
        centres, spreads = np.zeros((2, cells * blanks, count))
        if cells:
            marginalise(
                np.ascontiguousarray(missing),
                np.ascontiguousarray(filled),
                *self._precisions,
                np.empty(0) if noise is None else noise,
                squared,
                log_prior,
                centres,
                spreads,
            )
        return Distances(squared, log_prior, d - missing.sum(1), centres, spreads)

    def without_each_number(self, points: Points) -> Distances:
        """For each number of each row in turn, how the row would stand if it were blank."""
        numbers = np.ascontiguousarray(points.numbers)
        whole = self.distances(points, blanks=True)
        centres, spreads = np.empty((2, numbers.size, len(self.weights)))
        leave_out(numbers, *self._precisions, whole.centres, whole.spreads, centres, spreads)
        squared, log_prior, present = (np.repeat(a, numbers.shape[1], axis=0) for a in whole[:3])
        values, blank = numbers.reshape(-1, 1), np.isnan(numbers).ravel()
        gained, log_spreads = ((values - centres) / spreads) ** 2, np.log(spreads)
        gained[blank] = log_spreads[blank] = 0
        squared = np.maximum(squared - gained, 0)
        return Distances(squared, log_prior + log_spreads, present - ~blank, centres, spreads)

    def without_each_label(self, points: Points) -> Iterator[Distances]:
        """For each category in turn, how the rows would stand if it were blank."""
        if points.labels.size:
            whole = self.distances(points)
            for labels in points.labels.T:
                yield whole._replace(log_prior=whole.log_prior - self._log_tables[labels])

    def log_density(self, points: Points) -> Array:
        blocks = (points.take(span) for span in spans(len(points.numbers), self.block_rows))
        return np.concatenate([posterior(self.distances(block), self.dof)[0] for block in blocks])

    def sample(self, n: int, rng: np.random.Generator) -> Points:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        numbers = rng.standard_normal((n, self.means.shape[1]))
        numbers *= np.sqrt(self.dof / rng.chisquare(self.dof, n))[:, None]
        for component, rows in groups(chosen):
            numbers[rows] = numbers[rows] @ self.roots[component].T + self.means[component]
        return Points(numbers, self._draw_labels(chosen, rng))

    def complete(self, points: Points, rng: np.random.Generator) -> Points:
        """A block of rows with all their blanks drawn jointly, given the cells present."""
        rows, columns = np.nonzero(np.isnan(points.numbers))
        distances = self.distances(points, blanks=True, noise=rng.standard_normal(len(rows)))
        chosen = choose(posterior(distances, self.dof)[1], rng)
        squared = distances.squared[np.arange(len(chosen)), chosen]
        widening = np.sqrt((self.dof + squared) / rng.chisquare(self.dof + distances.present))
        cells = np.arange(len(rows)), chosen[rows]
        numbers = points.numbers.copy()
        numbers[rows, columns] = (
            distances.centres[cells] + widening[rows] * distances.spreads[cells]
        )
        labels = np.where(points.labels == BLANK, self._draw_labels(chosen, rng), points.labels)
        return Points(numbers, labels)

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


def posterior(distances: Distances, dof: int, inflation: float = 1.0) -> tuple[Array, Array]:
    """Each row's log density, and each component's share of it, with scale matrices inflated."""
    present = distances.present
    half = (dof + present) / 2
    log_total, shares = np.empty(len(half)), np.empty_like(distances.squared)
    _share_out(distances.squared, distances.log_prior, half, dof * inflation, log_total, shares)
    constant = gammaln(half) - gammaln(dof / 2) - present / 2 * math.log(math.pi * dof * inflation)
    return log_total + constant, shares


def choose(shares: Array, rng: np.random.Generator) -> Array:
    """One column for each row, drawn in proportion to its share."""
    below = np.cumsum(shares[:, :-1], axis=1) < rng.random((len(shares), 1))
    return below.sum(1)


def groups(keys: Array) -> list[tuple[int, Array]]:
    """Each whole number in `keys`, with the positions where it occurs."""
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[part[0]]), part) for part in parts if len(part)]


@kernel
def _share_out(
    squared: Array, log_prior: Array, half: Array, scale: float, log_total: Array, shares: Array
) -> None:
    rows, count = squared.shape
    for i in range(rows):
        power = half[i]
        for k in range(count):
            shares[i, k] = log_prior[i, k] - power * log64(1.0 + squared[i, k] / scale)
        # A whole number near the maximum will do, and unlike a float's it vectorises.
        top, total = np.int32(-(2**30)), 0.0
        for k in range(count):
            top = max(top, np.int32(shares[i, k]))
        for k in range(count):
            gap = np.float32(shares[i, k] - top)
            shares[i, k] = exp32(gap)
        for k in range(count):
            total += shares[i, k]
        for k in range(count):
            shares[i, k] /= total
        log_total[i] = top + math.log(total)
