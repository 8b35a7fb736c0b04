"""Descent on the ICA loss over white rows: preconditioned L-BFGS in relative coordinates.

The loss of an unmixing matrix W is the sources' mean energy less log |det W|. A step D takes W to
about exp(D) W. The preconditioner is the Hessian that independent sources would have, which splits
into a 2 x 2 block for each pair of components (Ablin, Cardoso and Gramfort 2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.filters.ica.densities import LogCosh, SourceDensity
from infomax.filters.ica.passes import Card, CardPasses, CpuPasses, Passes, Precision
from infomax.rows.blocks import Rows

_MEMORY = 20
_LEAST_CURVATURE = 0.01
_DAMPING = 0.5
_LONGEST_STEP = 0.5
_REFRESH_AFTER = 1.0  # Radians of travel, after which the preconditioner is measured again.
_WOLFE = 0.9
_TRIALS = 8
_PATIENCE = 15
_MOST_SWITCHES = 4
# The standard deviation at which each kind of `LogCosh` best fits a normal source.
NATURAL_SCALE = np.array([1.47, 0.76, 1.38])


@dataclass(frozen=True)
class Unmixing:
    """All that a fit needs in order to carry on.

    `unmixing` acts on white rows. `gradient` is the largest entry of the relative gradient.
    """

    unmixing: Array
    density: SourceDensity
    n_iter: int = 0
    gradient: float = np.inf
    loss: float = np.inf


@dataclass(frozen=True)
class _Point:
    """The loss and its derivatives at one unmixing matrix."""

    unmixing: Array
    energy: float
    gradient: Array
    stiffness: Array  # E[ψ(yᵢ) yᵢ]
    stability: Array  # E[ψ′] E[y²] − E[ψ y], which is negative where a density has the wrong shape
    curvature: Array | None  # E[ψ′(yᵢ) yⱼ²]

    @cached_property
    def loss(self) -> float:
        return float(self.energy - np.linalg.slogdet(self.unmixing)[1])


@dataclass(frozen=True)
class Problem:
    """Passes over rows of mean 0 and covariance I, and whether W must be a rotation."""

    passes: Passes
    orthogonal: bool

    def measure(self, unmixing: Array, density: SourceDensity, with_curvature: bool) -> _Point:
        """One pass over the rows."""
        n = len(unmixing)
        sums, products, *curvature = self.passes.means(unmixing, density, with_curvature)
        energy, slope, variance = sums
        gradient = products @ unmixing.T
        stiffness = np.diag(gradient).copy()
        stability = slope * variance - stiffness
        if self.orthogonal:
            gradient = (gradient - gradient.T) / 2
        else:
            gradient.flat[:: n + 1] -= 1
        return _Point(
            unmixing, energy.sum(), gradient, stiffness, stability, next(iter(curvature), None)
        )

    def move(self, unmixing: Array, step: Array) -> Array:
        """exp(step) @ unmixing, to second order, and exactly a rotation if it must be one."""
        if self.orthogonal:
            return np.linalg.solve(np.eye(len(step)) - step / 2, unmixing + step @ unmixing / 2)
        # The change needs no more digits than the passes have. Beside a GPU, its time shows.
        step = step.astype(self.passes.dtype)
        change = step @ unmixing.astype(self.passes.dtype)
        # The second-order term keeps a step in the curved valley along which sources rotate.
        return unmixing + (change + step @ change / 2)

    def preconditioner(self, point: _Point, least: float) -> tuple[Array, Array]:
        """Matrices A and B such that A * G + B * Gᵀ is the inverse block Hessian applied to G.

        No block's curvature is taken to be under `least`.
        """
        h = point.curvature
        assert h is not None
        if self.orthogonal:
            excess = h - point.stiffness[:, None]
            return 1 / np.maximum((excess + excess.T) / 2, least), np.zeros_like(h)
        diagonal = np.maximum(np.diag(h) + 1, 0.5)
        smaller_eigenvalue = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2
        h = h + np.maximum(least - smaller_eigenvalue, 0)
        determinant = h * h.T - 1
        np.fill_diagonal(determinant, np.inf)
        return h.T / determinant + np.diag(1 / diagonal), -1 / determinant


@dataclass(frozen=True)
class SolverSettings:
    """The parameters of `InfomaxICA` that the solver needs. Without a `card`, it uses the CPU."""

    extended: bool
    orthogonal: bool
    adaptive: bool
    tol: float
    max_iter: int
    n_starts: int = 1
    n_threads: int = 1
    card: Card | None = None

    def problem(self, rows: Rows, dtype: Precision = np.float32) -> Problem:
        passes = CardPasses(self.card, rows, dtype) if self.card else CpuPasses(rows, dtype)
        return Problem(passes, self.orthogonal)


class _Memory:
    """The latest steps, and the changes of gradient that they made."""

    def __init__(self, n: int) -> None:
        self.pairs = np.empty((_MEMORY, 2, n * n), np.float32)
        self.products = np.empty(_MEMORY)
        self.count = 0

    def add(self, step: Array, change: Array) -> None:
        if (product := np.vdot(step, change)) > 0:
            slot = self.count % _MEMORY
            self.pairs[slot, 0], self.pairs[slot, 1] = step.ravel(), change.ravel()
            self.products[slot] = product
            self.count += 1

    def direction(self, gradient: Array, direct: Array, crossed: Array) -> Array:
        """The two-loop recursion of L-BFGS."""
        slots = np.arange(max(self.count - _MEMORY, 0), self.count) % _MEMORY
        weights = np.zeros(_MEMORY)
        rest = gradient.astype(np.float32)
        _recursion(self.pairs, self.products, slots[::-1].copy(), 0, weights, rest.ravel())
        result = (direct * rest + crossed * rest.T).astype(np.float32, order="C")
        _recursion(self.pairs, self.products, slots, 1, weights, result.ravel())
        return -result.astype(np.float64)


@kernel
def _recursion(
    pairs: Array, products: Array, slots: Array, side: int, weights: Array, vector: Array
) -> None:
    for slot in slots:
        along, update = pairs[slot, side], pairs[slot, 1 - side]
        overlap = np.float32(0)
        for k in range(len(vector)):
            overlap += along[k] * vector[k]
        weights[slot] = overlap / products[slot] - weights[slot]
        weight = np.float32(weights[slot])
        for k in range(len(vector)):
            vector[k] -= weight * update[k]


def descend(problem: Problem, start: Unmixing, tol: float) -> Iterator[Unmixing]:
    """Yield the start with its gradient, then the estimate after each step.

    It ends when the gradient is below `tol`, or when rounding error leaves no way down.
    """
    density, n_iter = start.density, start.n_iter
    point = problem.measure(start.unmixing, density, start.gradient >= tol)
    if point.curvature is None and np.abs(point.gradient).max() >= tol:
        point = problem.measure(start.unmixing, density, True)
    memory = _Memory(len(start.unmixing))
    switches = np.zeros(len(start.unmixing), int)
    travelled, least, idle = 0.0, np.inf, 0
    while True:
        if isinstance(density, LogCosh):
            # A nearly normal source can prefer each shape in turn for ever.
            wrong = (density.kinds != 0) & (point.stability < 0) & (switches < _MOST_SWITCHES)
            if wrong.any():
                switches += wrong
                density, unmixing = switch_shapes(problem, density, point.unmixing, wrong)
                point = problem.measure(unmixing, density, True)
                memory.count = 0
        size = float(np.abs(point.gradient).max())
        yield Unmixing(point.unmixing, density, n_iter, size, point.loss)
        if size < tol:
            return
        if point.curvature is not None:
            # Far from a minimum the blocks promise more than they keep, so they are stiffened.
            floor = _LEAST_CURVATURE + _DAMPING * min(size, 0.3)
            preconditioner, travelled = problem.preconditioner(point, floor), 0.0
            # Rounding the matrix itself moves the gradient by about this much.
            noise = np.finfo(problem.passes.dtype).eps * max(3, point.curvature.max())
        least, idle = (size, 0) if size < least else (least, idle + 1)
        if size < noise and idle > _PATIENCE:
            return
        direction = memory.direction(point.gradient, *preconditioner)
        if problem.orthogonal:
            direction = (direction - direction.T) / 2
        travelled += np.abs(direction).max() + 0.01
        found = _line_search(problem, density, point, direction, travelled > _REFRESH_AFTER)
        if found is not None:
            step, reached = found
            memory.add(step, reached.gradient - point.gradient)
            point = reached
        elif memory.count > 0:
            memory.count = 0
        else:
            return
        n_iter += 1


def switch_shapes(
    problem: Problem, density: LogCosh, unmixing: Array, wrong: Array
) -> tuple[LogCosh, Array]:
    """Give the `wrong` components the other shape, and the scale that suits it."""
    switched = replace(density, kinds=np.where(wrong, -density.kinds, density.kinds))
    if not problem.orthogonal:
        unmixing = unmixing.copy()
        lengths = np.linalg.norm(unmixing[wrong], axis=1)
        unmixing[wrong] *= (NATURAL_SCALE[switched.kinds[wrong]] / lengths)[:, None]
    return switched, unmixing


def _line_search(
    problem: Problem, density: SourceDensity, point: _Point, direction: Array, with_curvature: bool
) -> tuple[Array, _Point] | None:
    """A step along `direction` that lowers the loss, and the point that it reaches."""
    slope = float(np.vdot(point.gradient, direction))
    if not slope < 0:
        return None
    longest = _LONGEST_STEP / np.abs(direction).max()
    noise = 4 * np.finfo(problem.passes.dtype).eps * max(abs(point.loss), len(direction))
    length, best, best_change = min(1.0, longest), None, 0.0
    for _ in range(_TRIALS):
        step = length * direction
        trial = problem.measure(problem.move(point.unmixing, step), density, with_curvature)
        end_slope = float(np.vdot(trial.gradient, direction))
        change = trial.loss - point.loss
        if abs(change) < noise:  # Rounding hides the change, but the slopes still tell it.
            change = length * (slope + end_slope) / 2
        if change < best_change:
            best, best_change = (step, trial), change
            if end_slope > _WOLFE * slope or length >= longest:
                break
            length = min(4 * length, longest)  # Still as steep, as when leaving a saddle.
        elif best is not None:
            break
        else:
            parabola = -slope * length / (2 * (change - slope * length))
            length = longest = length * (min(parabola, 0.5) if parabola > 0.1 else 0.1)
    return best
