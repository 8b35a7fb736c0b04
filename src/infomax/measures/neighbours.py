"""Information from nearest neighbours.

Kraskov, Stögbauer and Grassberger's (2004) first estimate finds each row's kth neighbour, and
counts the rows that near it in each group of columns. Rows with different labels are never
neighbours, which makes it Ross's (2014) estimate for a label and Frenzel and Pompe's (2007) for
a condition. In a series, nor are rows within a window of each other (Theiler, 1986).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import chain, compress

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.measures.counts import corrected_entropy
from infomax.measures.kd_tree import Line, MaxNormTree
from infomax.measures.question import NEIGHBOURS, Estimate, Question, lower_bound
from infomax.measures.variables import (
    Variable,
    as_labels,
    joint_codes,
    paired_codes,
    spread_numbers,
)
from infomax.rows.blocks import gather, groups

FEW_COLUMNS = 8  # Among more, neighbours are slow and see little.
_RESOLVED = 3  # Among more numbers, neighbours always fall short of what they find.
_LABEL_GAP = 32.0  # Further than any two values of a number lie apart.
_FARTHEST = 12.0  # Standard deviations, beyond which values are drawn in.


def by_neighbours(
    question: Question, k: int, rng: np.random.Generator, ranked: bool = True
) -> Estimate:
    """Ranks suit skewed columns. Without them, separate clusters keep their shape."""
    if question.is_entropy:
        return _entropy(question, k, rng)
    n, search = question.n_rows, Neighbourhoods(question, k, rng, ranked)
    pointwise = search.pointwise()
    # Neighbours share their luck, which the spread of single rows does not show. The allowance
    # for that was set by simulation.
    stretched = pointwise + (math.sqrt(1.5) - 1) * (pointwise - pointwise.sum() / n)
    found = question.estimate(stretched, "ksg", search.shared_luck() / n, chance=1.5 / n)
    # The density is taken for flat across a neighbourhood, which dependence makes no narrower.
    value, d = max(found.value, 0), max(search.n_numbers, 1)
    most = value + 2 * found.stderr
    width = min(k * math.exp(most) / n, 1) ** (1 / d)
    # Of a smooth dependence, a share is missed that grows as the square of that width.
    if most * width**2 * d / 3 > found.stderr or (d > _RESOLVED and value > found.stderr):
        found = lower_bound(found, f"Neighbours among {n:,} rows cannot resolve all the dependence")
    # At a hard edge, as of uniform noise, the loss is up to half the width itself.
    edges = min(3 * value, 1) * width / 3.5 if d <= _RESOLVED else 0
    return replace(found, stderr=math.hypot(found.stderr, edges))


class Neighbourhoods:
    """The rows as points. What a shuffle of some parts leaves unchanged is built only once."""

    def __init__(
        self, question: Question, k: int, rng: np.random.Generator, ranked: bool = True
    ) -> None:
        n, variables = question.n_rows, question.variables
        self.question, self.k, self.apart = question, min(k, n - 1), _kept_apart(question)
        self.n_numbers = len(variables) - sum(self.apart)
        self.points = np.empty((len(variables), n), np.float32)
        for j, v in enumerate(variables):
            if self.apart[j]:
                self.points[j] = _LABEL_GAP * v.codes
                continue
            # Columns have the same scores, so without a slight stretch their distances would tie.
            scores = v.normal_scores(rng) if ranked or v.is_label else _unranked(v, rng)
            self.points[j] = (1 + j / (64 * len(variables))) * scores
        self.counters: dict[tuple[int, ...], Callable[[Array], Array]] = {}
        if self.n_numbers == 1:
            self.line = Line(self.points[j := self.apart.index(False)])
            self.counters[(j,)] = self.line.count

    def pointwise(self, orders: Mapping[int, Array] | None = None) -> Array:
        """Each row's share of the estimate, with the parts in `orders` put in those orders."""
        question, points, window = self.question, self.points, self.question.memory.window
        moved = {j: order for part, order in (orders or {}).items() for j in question.places[part]}
        if moved:
            points = np.array(
                [row[moved[j]] if j in moved else row for j, row in enumerate(points)]
            )
        if self.n_numbers == 1 and len(points) > 1:
            j = self.apart.index(False)
            line = Line(points[j]) if j in moved else self.line
            radii, inside = line.reach(_codes(points[self.apart]), self.k, _LABEL_GAP, window)
        else:
            radii, inside = MaxNormTree(points).reach(self.k, _LABEL_GAP, window)
        # Rounding to float32 can make twins, and a point must still count itself.
        radii, inside = np.maximum(radii, 1e-30), np.maximum(inside, 1)
        n, terms = question.n_rows, question.terms
        digammas, others = _digammas(n), _rows_beyond(n, window)
        pointwise = sum(weight for weight, _ in terms) * digammas[others]
        for weight, group in terms:
            counts = inside
            if len(group) < len(points) or not self.n_numbers:
                counts = self._count(group, points, moved, radii)
                if window:
                    counts = np.maximum(counts - _count_in_window(points[group], radii, window), 1)
            pointwise -= weight * digammas[counts]
        return pointwise

    def shared_luck(self) -> float:
        """The variance that a row shares with its neighbours, of which a rare label has few."""
        labels = list(compress(self.question.variables, self.apart))
        if not (self.n_numbers and labels):
            return 1 / (2 * self.k)
        sizes = labels[0].counts if len(labels) == 1 else np.bincount(joint_codes(labels))
        luck = np.where(sizes > self.k, 1 / (2 * self.k), (sizes > 1) / np.maximum(sizes - 1, 1))
        return max(float(luck @ sizes / sizes.sum()), 1 / (2 * self.k))

    def _count(
        self, group: list[int], points: Array, moved: dict[int, Array], radii: Array
    ) -> Array:
        order, is_labels = moved.get(group[0]), all(self.apart[j] for j in group)
        if any(moved.get(j) is not order for j in group):
            return _counter(points[group], is_labels)(radii)
        if (key := tuple(group)) not in self.counters:
            self.counters[key] = _counter(self.points[group], is_labels)
        if order is None:
            return self.counters[key](radii)
        # Columns that move together have no condition, so each of their rows is used once.
        unmoved = np.empty_like(radii)
        unmoved[order] = radii
        return self.counters[key](unmoved)[order]


def _kept_apart(question: Question) -> list[bool]:
    """Which columns divide the rows into groups that are never each other's neighbours.

    If two parts did that too finely, a row would be alone in its group, and that would count as
    dependence. So all but one part's labels then become numbers, with their ties spread out.
    """
    variables, apart = question.variables, as_labels(question.variables)
    *parts, known = ([j for j in place if apart[j]] for place in question.places)
    if sum(map(bool, parts)) < 2:
        return apart
    rarest = math.prod(variables[j].counts.min() / question.n_rows for j in chain(*parts, known))
    if rarest * question.n_rows < 2 * NEIGHBOURS:
        finest = max(parts, key=lambda part: math.prod(len(variables[j].counts) for j in part))
        return [j in finest or j in known for j in range(len(variables))]
    return apart


def _unranked(variable: Variable, rng: np.random.Generator) -> Array:
    values = np.clip(spread_numbers([variable], rng)[0][:, 0], -1e100, 1e100)
    low, middle, high = np.quantile(values, [0.025, 0.5, 0.975])
    return _FARTHEST * np.tanh(np.arcsinh((values - middle) / (high - low + 1e-300) / 3))


@lru_cache(maxsize=8)
def _digammas(n: int) -> Array:
    return digamma(np.arange(n + 1))


def _rows_beyond(n: int, window: int) -> Array:
    """How many rows lie outside each one's window, counting itself."""
    rows, edge = np.full(n, n - 2 * window), np.arange(window, 0, -1)
    rows[:window] += edge
    rows[n - window :] += edge[::-1]
    return rows


def _codes(labels: Array) -> Array:
    return reduce(paired_codes, (labels * np.float32(1 / _LABEL_GAP)).astype(np.int64))


def _counter(points: Array, is_labels: bool) -> Callable[[Array], Array]:
    """What counts the (columns, rows) points strictly within each one's radius, itself included."""
    if is_labels:
        codes = _codes(points)
        counts = np.bincount(codes)[codes]
        return lambda radii: counts
    if len(points) > 1:
        return MaxNormTree(points).count
    return Line(points[0]).count


@kernel
def _count_in_window(points: Array, radii: Array, window: int) -> Array:
    """How many of those within each point's radius are also within its window."""
    d, n = points.shape
    counts, distances = np.zeros(n, np.int32), np.empty(n, np.float32)
    for lag in range(1, min(window + 1, n)):
        distances[:] = 0
        for a in range(d):
            earlier, later = points[a], points[a, lag:]
            for i in range(n - lag):
                distances[i] = max(distances[i], abs(later[i] - earlier[i]))
        for start in (0, lag):
            reach, found = radii[start:], counts[start:]
            for i in range(n - lag):
                found[i] += distances[i] < reach[i]
    return counts


def _entropy(question: Question, k: int, rng: np.random.Generator) -> Estimate:
    """The labels' entropy, and Kozachenko and Leonenko's (1987) of the numbers under each."""
    variables, n = question.variables, question.n_rows
    apart, shared_luck = as_labels(variables), 0.5 / (k * n)
    if len(variables) == 1 and variables[0].is_fine and not question.memory.is_series:
        return question.estimate(_surprise_on_line(variables[0].ordered, k), "ksg", shared_luck)
    labels = [v for v, alone in zip(variables, apart, strict=True) if alone]
    codes = joint_codes(labels) if labels else np.zeros(n, np.int64)
    counts = np.bincount(codes)
    pointwise = -np.log(counts / n)[codes]
    pointwise += corrected_entropy(counts)[0] - pointwise.mean()
    if numeric := [v for v, alone in zip(variables, apart, strict=True) if not alone]:
        numbers, log_stretch = spread_numbers(numeric, rng)
        surprise = _surprise(numbers, k)
        for _, rows in groups(codes) if labels else []:
            if len(rows) > max(k, 2 * len(numeric)):
                surprise[rows] = _surprise(numbers[rows], k)
        pointwise += surprise - log_stretch
    return question.estimate(pointwise, "ksg", shared_luck, chance=len(variables) ** 2 / n)


def _surprise(numbers: Array, k: int) -> Array:
    """Minus the log density at each row. Whitening makes round neighbourhoods fit the data."""
    (n, d), k = numbers.shape, min(k, len(numbers) - 1)
    if d == 1:
        order, surprise = np.argsort(numbers[:, 0]), np.empty(n)
        surprise[order] = _surprise_on_line(numbers[order, 0], k)
        return surprise
    centred = numbers - np.median(numbers, axis=0)
    scales = np.median(np.abs(centred), axis=0) + 1e-300
    standard = centred / scales
    # Far rows count only by their direction, so heavy tails do not set the shape.
    bounded = standard / np.sqrt(1 + np.square(standard).mean(1, keepdims=True) / 4)
    variances, axes = np.linalg.eigh(bounded.T @ bounded / n if n > 3 * d else np.eye(d))
    spreads = np.sqrt(np.maximum(variances, 1e-15))
    white = standard @ axes / spreads
    tree = KDTree(white)
    radii = gather(lambda span: tree.query(white[span], [k + 1])[0][:, 0], n, 4096)
    log_ball = d / 2 * math.log(math.pi) - gammaln(d / 2 + 1) + np.log(scales * spreads).sum()
    return digamma(n) - digamma(k) + log_ball + d * np.log(np.maximum(radii, 1e-15))


def _surprise_on_line(ordered: Array, k: int) -> Array:
    n, k = len(ordered), min(k, len(ordered) - 1)
    least = 1e-15 * (ordered[3 * n // 4] - ordered[n // 4]) + 1e-300
    radii = np.maximum(_radii_on_line(ordered, k), least)
    return np.log(radii) + (digamma(n) - digamma(k) + math.log(2))


def _radii_on_line(ordered: Array, k: int) -> Array:
    """How far each value's k-th neighbour is: the least reach of a run of k + 1 that holds it."""
    runs, radii = len(ordered) - k, np.full(len(ordered), np.inf)
    for place in range(k + 1):
        own, least = ordered[place : place + runs], radii[place : place + runs]
        np.minimum(least, np.maximum(own - ordered[:runs], ordered[k:] - own), out=least)
    return radii
