"""The rotation of a filter's outputs that makes its wiring shortest (Smith 1995, ch. 5).

The cost is Σ lengths ∘ f², and f moves by rotations exp(S) f with S antisymmetric. Each step is
Newton's, found by preconditioned conjugate gradients inside a trust region (Steihaug 1983).
"""

from dataclasses import dataclass

import numpy as np

from infomax.core.aliases import Array
from infomax.progress import progress

_MAX_PRODUCTS = 200
_NO_COST = 1e-30  # The wiring is then lost in the rounding of the largest weight.


@dataclass(frozen=True)
class Rewiring:
    rotation: Array
    n_iter: int
    converged: bool


def shorten_wiring(start: Array, lengths: Array, tol: float, max_iter: int) -> Rewiring:
    """Rotate the rows of `start` until the cost's relative gradient is under `tol`.

    `lengths` (outputs x inputs) is the cost of a unit weight on each connection.
    """
    identity = np.eye(len(start))
    rotation: Array = identity
    lengths, start = lengths / (lengths.mean() or 1), start / np.abs(start).max()
    cost = np.vdot(start * lengths, start)
    if cost < _NO_COST:
        return Rewiring(rotation, 0, True)
    # The cost sets the scale for float32. In mixed units the largest weights add nothing to it.
    weights = start = start / np.sqrt(cost / len(start))
    cost = np.vdot(weights * lengths, weights)
    radius = 0.3 * np.sqrt(cost)
    with progress("Shortening the wiring") as advance:
        for n_iter in range(max_iter + 1):
            pull = (weights * lengths) @ weights.T
            slope = 2 * np.linalg.norm(pull - pull.T)
            if (converged := bool(slope <= tol * np.linalg.norm(pull))) or n_iter == max_iter:
                break
            step, promised, size = _newton_step(weights, lengths, pull, radius)
            turned = np.linalg.solve(identity - step / 2, (identity + step / 2) @ rotation)
            trial = turned @ start
            gained = cost - np.vdot(trial * lengths, trial)
            if gained > 0:
                rotation, weights, cost = turned, trial, cost - gained
            if gained < promised / 4:
                radius = size / 4
            elif gained > promised * 3 / 4:
                radius = max(radius, 2 * size)
            if promised < 1e-15 * cost:  # Nothing that float64 could show is left to gain.
                return Rewiring(rotation, n_iter + 1, True)
            advance(1)
    return Rewiring(rotation, n_iter, converged)


def _newton_step(
    weights: Array, lengths: Array, pull: Array, radius: float
) -> tuple[Array, float, float]:
    """An antisymmetric step, the fall in cost that it promises, and its preconditioned size."""
    # Entry (i, j) is the cost that output j's weights would have at output i's place.
    swapped = lengths @ (weights**2).T
    own = np.diag(swapped)
    stiffness = np.maximum(np.abs(swapped + swapped.T - own - own[:, None]), 0.01 * own.mean())
    # A step need not be exact, and single precision is twice as fast.
    gradient, symmetric, stiffness, weights, lengths = (
        _single(part) for part in (pull - pull.T, (pull + pull.T) / 2, stiffness, weights, lengths)
    )

    def curvature(direction: Array) -> Array:
        change = ((direction @ weights) * lengths) @ weights.T - direction @ symmetric
        return change - change.T

    step, residual = np.zeros_like(gradient), -gradient
    direction = residual / stiffness
    remaining = np.vdot(residual, direction)
    enough = 0.01 * remaining
    for _ in range(_MAX_PRODUCTS):
        bent = curvature(direction)
        bend = np.vdot(direction, bent)
        to_edge = _distance_to_edge(step, direction, stiffness, radius)
        stopped = bend * to_edge <= remaining
        stride = to_edge if stopped else remaining / bend
        step += stride * direction
        residual -= stride * bent
        scaled = residual / stiffness
        before, remaining = remaining, np.vdot(residual, scaled)
        if stopped or remaining < enough:
            break
        direction = scaled + remaining / before * direction
    promised = float(np.vdot(step, residual - gradient)) / 2
    return step.astype(np.float64), promised, float(np.sqrt(np.vdot(step * stiffness, step)))


def _single(matrix: Array) -> Array:
    """In float32, without the tiny entries whose products would be slow subnormal numbers."""
    return np.where(np.abs(matrix) > 1e-12, matrix, 0).astype(np.float32)


def _distance_to_edge(step: Array, direction: Array, stiffness: Array, radius: float) -> float:
    weighted = direction * stiffness
    square, cross = float(np.vdot(weighted, direction)), float(np.vdot(weighted, step))
    room = max(radius**2 - float(np.vdot(step * stiffness, step)), 0.0)
    return float((np.sqrt(cross**2 + square * room) - cross) / square)
