"""Bending each column so that the rows within components become as Gaussian as they can.

The bend is a quadratic spline, linear in its slopes at the knots. With rows assigned to
components, each component's best covariance follows from the slopes, so the likelihood can be
climbed in the slopes alone. Alternating the two instead would crawl along every tight relation.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.parallel import parallel_map
from infomax.core.scratch import zeroed
from infomax.density.mixture.components import Mixture, Points, choose
from infomax.density.mixture.em import VARIANCE_FLOOR
from infomax.density.mixture.warp import Splines
from infomax.rows.blocks import groups, spans

_ROUGHNESS = 5.0  # Nats charged for a unit change in log slope between knots, squared and halved.
_NEWTON_STEPS = 3


@dataclass(frozen=True)
class Bend:
    knots: Array  # (d, m)
    slopes: Array  # (d, m)

    @staticmethod
    def none(numbers: Array, count: int) -> "Bend":
        """Straight splines, with knots between evenly spaced and evenly filled."""
        even = np.linspace(0, 1, count)
        levels = np.quantile(numbers[:4000], 0.001 + 0.998 * even, axis=0).T
        spaced = levels[:, :1] + even * np.maximum(levels[:, -1:] - levels[:, :1], 1e-3)
        return Bend(0.3 * levels + 0.7 * spaced, np.ones(levels.shape))

    @cached_property
    def splines(self) -> Splines:
        (d, m), knots, slopes = self.knots.shape, self.knots, self.slopes
        values = np.zeros((d, m))
        rises = (knots[:, 1:] - knots[:, :-1]) * (slopes[:, 1:] + slopes[:, :-1]) / 2
        values[:, 1:] = rises.cumsum(1)
        nodes = np.array([knots, values - values[:, m // 2, None], slopes])
        return Splines(nodes.reshape(3, -1), m * np.arange(d + 1), 1e-3)


class Assignment(NamedTuple):
    """Unbent rows, each with a component and a weight that is low in that component's tails."""

    numbers: Array
    components: Array
    weights: Array


class _Likelihood:
    """The likelihood of one assignment as a function of the slopes."""

    def __init__(self, assignment: Assignment, knots: Array, pooling: float) -> None:
        d, m = knots.shape
        members = [rows for _, rows in groups(assignment.components)]
        self.counts = np.array([len(rows) for rows in members], float)
        self.scatter = np.empty((len(members), d * m, d * m))
        self.pieces = np.empty(assignment.numbers.shape, np.int64)
        self.shares = np.empty(assignment.numbers.shape)
        for rows, scatter in zip(members, self.scatter, strict=True):
            basis = np.empty((len(rows), d * m))
            _basis(
                assignment.numbers, assignment.weights, rows, knots, basis, self.pieces, self.shares
            )
            np.dot(basis.T, basis, out=scatter)
        borrowed = pooling * self.scatter.sum(0) / self.counts.sum()
        self.scatter += borrowed
        self.scatter /= (self.counts + pooling)[:, None, None]

    def evaluate(self, slopes: Array, curvature: bool = False) -> tuple[float, Array, Array]:
        """The value, the gradient and, if asked for, the Gauss-Newton curvature."""
        (d, m), count = slopes.shape, len(self.counts)
        mixed = slopes[:, None, :] @ self.scatter.reshape(count, d, m, d * m)
        mixed = mixed.reshape(count, d, d * m)
        covariances = np.einsum("kajm,jm->kaj", mixed.reshape(count, d, d, m), slopes)
        covariances += VARIANCE_FLOOR * np.eye(d)
        precisions = np.linalg.inv(covariances)
        solved = precisions @ mixed
        gradient, bands = np.zeros((d, m)), np.zeros((d, m, m))
        value = _log_slopes(self.pieces, self.shares, slopes, gradient, bands)
        value -= self.counts @ np.linalg.slogdet(covariances)[1] / 2
        gradient -= np.einsum("k,kjjm->jm", self.counts, solved.reshape(count, d, d, m))
        if not curvature:
            return value, gradient, bands
        hessian = _block_diagonal(bands)
        for k in range(count):
            _add_curvature(
                self.scatter[k], mixed[k].T @ solved[k], self.counts[k] * precisions[k], hessian
            )
        return value, gradient, hessian


def _block_diagonal(blocks: Array) -> Array:
    d, m, _ = blocks.shape
    whole = np.zeros((d, m, d, m))
    whole[np.arange(d), :, np.arange(d)] = blocks
    return whole.reshape(d * m, d * m)


def assign(member: Mixture, points: Points, unbent: Array, rng: np.random.Generator) -> Assignment:
    """Draw each row's component. `unbent` holds the same rows before the bend."""
    components, weights = np.empty(len(unbent), int), np.empty(len(unbent))
    for span in spans(len(unbent), member.block_rows):
        distances = member.distances(points.take(span))
        components[span], squared = choose(distances, member.dof, rng.random(len(unbent[span])))
        weights[span] = 1 / (member.dof + squared)
    return Assignment(unbent, components, weights)


def transport(member: Mixture, old: Bend | None, new: Bend) -> Mixture:
    """Carry components to a new bend by its chords across them."""
    reach = np.linalg.norm(member.roots, axis=2)
    ends = np.concatenate([member.means - reach, member.means + reach])
    if old is not None:
        ends = old.splines.apply(ends, inverse=True)[0]
    low, high = new.splines.apply(ends)[0].reshape(2, *reach.shape)
    factors = member.factors * (2 * reach / (high - low))[:, None, :]
    return replace(member, means=(low + high) / 2, factors=factors)


def refine(bend: Bend, assignments: list[Assignment], pooling: float, weight: float) -> Bend:
    """A better bend. `weight` is how much of an independent row each given row is worth."""
    d, m = bend.slopes.shape
    likelihoods = parallel_map(lambda part: _Likelihood(part, bend.knots, pooling), assignments)
    differences = np.diff(np.eye(m), axis=0)
    roughness = _ROUGHNESS * differences.T @ differences

    def evaluate(slopes: Array, curvature: bool = False) -> tuple[Any, Any, Any]:
        parts = parallel_map(lambda part: part.evaluate(slopes, curvature), likelihoods)
        value, gradient, hessian = (weight * sum(terms) for terms in zip(*parts, strict=True))
        pull = np.log(slopes) @ roughness
        return value - np.vdot(pull, np.log(slopes)) / 2, gradient - pull / slopes, hessian

    slopes = bend.slopes
    value, gradient, hessian = evaluate(slopes, curvature=True)
    hessian += _block_diagonal(roughness / (slopes[:, :, None] * slopes[:, None, :]))
    hessian += np.diag(1e-9 * hessian.diagonal())
    try:
        factor = cho_factor(hessian)
    except LinAlgError:  # An exact relation leaves nothing to gain and no digits to gain it with.
        return bend
    length = 1.0
    for _ in range(_NEWTON_STEPS):
        step = length * cho_solve(factor, gradient.ravel()).reshape(d, m)
        trial = np.maximum(slopes + step, 0.3 * slopes)
        trial_value, trial_gradient, _ = evaluate(trial)
        if trial_value > value:
            slopes, value, gradient = trial, trial_value, trial_gradient
        else:
            length /= 3
    spread = Bend(bend.knots, slopes).splines.apply(assignments[0].numbers[:2000])[0].std(0)
    return Bend(bend.knots, slopes / np.maximum(spread, 1e-3)[:, None])


@kernel
def _basis(
    numbers: Array,
    weights: Array,
    rows: Array,
    knots: Array,
    basis: Array,
    pieces: Array,
    shares: Array,
) -> None:
    """Each slope's contribution to each bent value: centred, and times the root of the weight."""
    d, m = knots.shape
    mean, total = zeroed(d * m), 0.0
    for i in range(len(rows)):
        row = rows[i]
        for j in range(d):
            value, piece, carried = numbers[row, j], 0, min(numbers[row, j] - knots[j, 0], 0.0)
            for a in range(m - 1):
                width = knots[j, a + 1] - knots[j, a]
                t = min(max((value - knots[j, a]) / width, 0.0), 1.0)
                basis[i, j * m + a] = carried + width * t * (1 - t / 2)
                carried = width * t * t / 2
                piece = a if t > 0 else piece
            basis[i, j * m + m - 1] = carried + max(value - knots[j, m - 1], 0.0)
            share = (value - knots[j, piece]) / (knots[j, piece + 1] - knots[j, piece])
            pieces[row, j], shares[row, j] = piece, min(max(share, 0.0), 1.0)
        total += weights[row]
        for a in range(d * m):
            mean[a] += weights[row] * basis[i, a]
    for i in range(len(rows)):
        root = np.sqrt(weights[rows[i]] * len(rows) / total)
        for a in range(d * m):
            basis[i, a] = (basis[i, a] - mean[a] / total) * root


@kernel
def _log_slopes(
    pieces: Array, shares: Array, slopes: Array, gradient: Array, bands: Array
) -> float:
    total, product = 0.0, 1.0
    for i in range(pieces.shape[0]):
        for j in range(pieces.shape[1]):
            a, share = pieces[i, j], shares[i, j]
            slope = slopes[j, a] + share * (slopes[j, a + 1] - slopes[j, a])
            product *= slope
            if not 1e-100 < product < 1e100:  # One logarithm serves many factors.
                total, product = total + np.log(product), 1.0
            left, right = (1 - share) / slope, share / slope
            gradient[j, a] += left
            gradient[j, a + 1] += right
            bands[j, a, a] += left * left
            bands[j, a, a + 1] += left * right
            bands[j, a + 1, a + 1] += right * right
    return total + np.log(product)


@kernel
def _add_curvature(scatter: Array, explained: Array, precision: Array, hessian: Array) -> None:
    """Add to the upper triangle the scatter that a component's covariance cannot absorb."""
    d = len(precision)
    m = len(scatter) // d
    for j in range(d):
        for other in range(j, d):
            weight = precision[j, other]
            for a in range(j * m, (j + 1) * m):
                for b in range(other * m, (other + 1) * m):
                    hessian[a, b] += weight * (scatter[a, b] - explained[a, b])
