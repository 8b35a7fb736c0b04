"""Taking out of a column what other columns predict, each by a curve of its own."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.measures.question import Question
from infomax.measures.variables import FEW_VALUES, Variable, as_labels

_ROWS_A_SLOPE = 10
_BEYOND_CHANCE = 3.0  # Standard deviations. A curve that is fitted to noise blurs what is left.
_SWEEPS = 3
_KNOTS = 9
_STRONG = 0.75  # The share of a column's spread that a strong cause leaves.
_BUMP_CELLS = 10_000_000


def unexplained(target: Array, predictors: list[Variable], joint: Array | None = None) -> Array:
    """The residuals of an additive model, fitted by backfitting from a linear one.

    `joint` holds orthonormal functions of several predictors at once, as (functions, rows).
    """
    n, left = len(target), target - target.mean()
    numbers = [v for v in predictors if not v.is_label]
    lines = [v.once(_smooth_scores) for v in numbers] + [
        v.standard for v in numbers if len(v.counts) > 2
    ]
    smoothers: list[Callable[[Array], tuple[Array, int]]] = []
    for v in predictors:
        if v.is_label or len(v.counts) <= FEW_VALUES:
            smoothers.append(partial(group_means, groups=v))
        else:
            # Values keep a smooth curve smooth, and ranks give crowded stretches their share.
            smoothers += [
                partial(_spline, along=x) for x in (np.arcsinh(v.standard), v.once(_smooth_scores))
            ]
    if joint is not None:
        smoothers.append(lambda values: (joint @ values @ joint, len(joint)))
    if 2 < len(numbers) < n / 3:  # Causes that are too faint one by one may add up.
        smoothers.append(partial(_plane, lines=lines[: len(numbers)]))
    straight = np.zeros(n)
    for _ in range(_SWEEPS):
        if lines:  # They are chosen afresh, since with the curves gone the choice is clearer.
            whole = left + straight
            left = _without_lines(whole, np.array(lines), n // _ROWS_A_SLOPE)
            straight = whole - left
        before = left
        for smoother in smoothers:
            fit, freedom = smoother(left)
            left = left - fit if _explains(fit, left, freedom) else left
        if left is before:
            break
    return left


def without_given_trends(
    question: Question, rng: np.random.Generator, only_strong: bool = False
) -> Question:
    """The parts' numbers less what the given columns predict, which changes no information.

    A strong common cause would otherwise have to be resolved before anything else could be, and
    what an estimate missed of it would pass for dependence. With `only_strong`, a column that
    mostly varies on its own keeps its shape, which a mixture may fit better.
    """
    if not question.given:
        return question
    apart = dict(zip(question.variables, as_labels(question.variables), strict=True))
    joint = (
        None
        if all(apart[v] for part in question.parts for v in part)
        else _bumps(question.given, rng)
    )

    def residual(variable: Variable) -> Variable:
        if apart[variable]:
            return variable
        scales = [variable.normal_scores(rng)] + [variable.standard] * variable.is_fine
        lefts = [unexplained(values, question.given, joint) for values in scales]
        shares = [_spread(left) / _spread(v) for left, v in zip(lefts, scales, strict=True)]
        if only_strong and min(shares) > _STRONG:
            return variable
        return Variable(variable.name, lefts[int(np.argmin(shares))], False)

    return question._replace(parts=[list(map(residual, part)) for part in question.parts])


def group_means(values: Array, groups: Variable) -> tuple[Array, int]:
    """Each row's group's mean, and the degrees of freedom."""
    return (np.bincount(groups.codes, values) / groups.counts)[groups.codes], len(groups.counts) - 1


def _smooth_scores(variable: Variable) -> Array:
    """Normal scores along a broken line, without the roughness of single ranks."""
    if len(variable.counts) <= FEW_VALUES:
        return variable.mid_scores
    scores, values = variable.mid_scores[variable.order], np.arcsinh(variable.standard)
    knots = np.minimum(
        scores.searchsorted(np.linspace(scores[0], scores[-1], _KNOTS)), len(scores) - 1
    )
    return np.interp(values, values[variable.order[knots]], scores[knots])


def _plane(values: Array, lines: list[Array]) -> tuple[Array, int]:
    centred = np.array([line - line.mean() for line in lines])
    slopes = np.linalg.lstsq(centred @ centred.T, centred @ values, rcond=1e-10)[0]
    return slopes @ centred, len(lines)


def _spline(values: Array, along: Array) -> tuple[Array, int]:
    """A cubic spline with evenly spaced knots."""
    pieces = round(2.5 * len(values) ** (1 / 3))
    return _fit_spline(
        values, (along - along.min()) * ((pieces - 1e-6) / np.ptp(along)), pieces
    ), pieces + 2


@kernel
def _fit_spline(values: Array, places: Array, pieces: int) -> Array:
    n, size = len(values), pieces + 3
    weights, gram, moments = np.empty((n, 4)), np.zeros((size, size)), np.zeros(size)
    for i in range(n):
        first = int(places[i])
        up = places[i] - first
        down = 1 - up
        weights[i, 0], weights[i, 1] = down**3, 4 - 6 * up**2 + 3 * up**3
        weights[i, 3], weights[i, 2] = up**3, 4 - 6 * down**2 + 3 * down**3
        for a in range(4):
            moments[first + a] += weights[i, a] * values[i]
            for b in range(4):
                gram[first + a, first + b] += weights[i, a] * weights[i, b]
    # Gaussian elimination within the band. The ridge settles pieces that hold no row.
    for a in range(size):
        gram[a, a] += 1e-3
        for b in range(a + 1, min(a + 4, size)):
            factor = gram[b, a] / gram[a, a]
            moments[b] -= factor * moments[a]
            for c in range(a, min(a + 4, size)):
                gram[b, c] -= factor * gram[a, c]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, min(a + 4, size)):
            moments[a] -= gram[a, b] * moments[b]
        moments[a] /= gram[a, a]
    fit = np.zeros(n)
    for i in range(n):
        for a in range(4):
            fit[i] += weights[i, a] * moments[int(places[i]) + a]
    return fit


def _bumps(given: list[Variable], rng: np.random.Generator) -> Array | None:
    """Orthonormal mixtures of Gaussian bumps about random rows, for what columns do together."""
    n = len(given[0].values)
    numbers = [np.arcsinh(v.standard / 2) for v in given if not v.is_label or len(v.counts) == 2]
    count = min(round(2 * math.sqrt(n)), n // 4, _BUMP_CELLS // n, 10 * len(numbers) ** 2)
    if len(numbers) < 2 or count < 4:
        return None
    points = np.array([column / (column.std() or 1) for column in numbers]).T
    distances = cdist(points[rng.choice(n, count, replace=False)], points, "sqeuclidean")
    bumps = np.exp(distances / (-2 * len(numbers)))
    variances, axes = np.linalg.eigh(bumps @ bumps.T)
    kept = variances > 1e-11 * variances[-1]
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ bumps


def _without_lines(centred: Array, lines: Array, most: int) -> Array:
    """Forward selection among the (lines, rows), each made orthogonal to those taken."""
    lines = lines - lines.mean(1, keepdims=True)
    gram, moments = lines @ lines.T, lines @ centred
    floor, left, taken = 1e-10 * gram.diagonal(), float(centred @ centred), []
    rest, products = gram.copy(), moments.copy()
    for _ in range(most):
        usable = rest.diagonal() > floor
        gains = usable * products**2 / np.where(usable, rest.diagonal(), 1)
        best = int(gains.argmax())
        if gains[best] * len(centred) <= _BEYOND_CHANCE**2 * max(left, 0):
            break
        taken.append(best)
        left -= gains[best]
        slopes = rest[best] / rest[best, best]
        products, rest = products - slopes * products[best], rest - np.outer(slopes, rest[best])
    return centred - np.linalg.solve(gram[taken][:, taken], moments[taken]) @ lines[taken]


def _explains(fit: Array, values: Array, freedom: int) -> bool:
    """An F test."""
    left = values - fit
    noise = left @ left / max(len(values) - freedom - 1, 1)
    chance = freedom + _BEYOND_CHANCE * math.sqrt(2 * freedom)
    return freedom < len(values) - 1 and values @ values - left @ left > noise * chance


def _spread(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values)))) + 1e-300
