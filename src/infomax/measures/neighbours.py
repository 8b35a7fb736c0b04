"""Information from nearest neighbours.

Kraskov, Stögbauer and Grassberger's (2004) first estimate finds each row's kth neighbour, and
counts the rows that near it in each group of columns. Rows with different labels are never
neighbours, which makes it Ross's (2014) estimate for a label and Frenzel and Pompe's (2007) for
a condition.
"""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln, ndtr

from infomax.core.aliases import Array
from infomax.measures.counts import corrected_entropy
from infomax.measures.kd_tree import Tree
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import Variable, as_labels, joint_codes, spread_numbers
from infomax.rows.blocks import gather, groups

_LABEL_GAP = 16.0  # Further than any two normal scores lie apart.


def by_neighbours(question: Question, k: int, rng: np.random.Generator) -> Estimate:
    if question.is_entropy:
        return _entropy(question.variables, k, rng)
    n, variables = question.n_rows, question.variables
    apart = as_labels(variables)
    points = np.empty((len(variables), n), np.float32)
    # Columns have the same scores, so without a slight stretch their distances would tie.
    stretches = 1 + np.arange(len(variables)) / (64 * len(variables))
    for j, v in enumerate(variables):
        points[j] = _LABEL_GAP * v.codes if apart[j] else stretches[j] * v.normal_scores(rng)
    radii, inside = Tree(points).reach(min(k, n - 1), _LABEL_GAP)
    # Rounding to float32 can make twins, and a point must still count itself.
    radii, inside = np.maximum(radii, 1e-30), np.maximum(inside, 1)
    digammas = digamma(np.arange(1, n + 1))
    pointwise = np.zeros(n)
    for weight, group in question.terms:
        if all(apart[j] for j in group):
            codes = joint_codes([variables[j] for j in group])
            counts = np.bincount(codes)[codes]
        elif len(group) == len(variables):
            counts = inside
        elif len(group) == 1:
            counts = _count_on_line(points[group[0]], stretches[group[0]], radii)
        else:
            counts = Tree(points[group]).count(radii)
        pointwise += weight * (digammas[-1] - digammas[counts - 1])
    # Neighbours share their luck, which the spread of single rows does not show. The allowance
    # for that was set by simulation.
    return Estimate.mean_of(pointwise, "ksg", (pointwise.var() + 1 / k) / (2 * n))


def _count_on_line(scores: Array, stretch: float, radii: Array) -> Array:
    """Among stretched normal scores, the normal distribution says which is nearest to any place."""
    line, n = np.sort(scores), len(scores)
    # The neighbour that set a radius stays outside it, however its distance was rounded.
    reach = radii.astype(np.float64) * (1 - 2e-7)
    ends = np.array([scores - reach, scores + reach])
    first, last = np.minimum((n * ndtr(ends / stretch)).astype(np.int64), n - 1)
    return last + (line[last] <= ends[1]) - first - (line[first] < ends[0])


def _entropy(variables: list[Variable], k: int, rng: np.random.Generator) -> Estimate:
    """The labels' entropy, and Kozachenko and Leonenko's (1987) of the numbers under each."""
    n, apart = len(variables[0].values), as_labels(variables)
    shared_luck = 0.5 / (k * n)
    if len(variables) == 1 and variables[0].is_fine:
        return Estimate.mean_of(_surprise_on_line(variables[0].ordered, k), "ksg", shared_luck)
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
    return Estimate.mean_of(pointwise, "ksg", shared_luck)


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
