"""Information from nearest neighbours.

Kraskov, Stögbauer and Grassberger's (2004) first estimate finds each row's kth neighbour, and
counts the rows that near it in each group of columns. Rows with different labels are never
neighbours, which makes it Ross's (2014) estimate for a label and Frenzel and Pompe's (2007) for
a condition.
"""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma, gammaln

from infomax.aliases import Array
from infomax.blocks import gather
from infomax.filters.density.layout import Layout
from infomax.filters.density.mixture import groups
from infomax.measures.counts import corrected_entropy
from infomax.measures.question import Estimate, Question
from infomax.measures.tree import Tree
from infomax.measures.variables import Variable, joint_codes

_LABEL_GAP = 16.0  # Further than any two normal scores lie apart.
_ROWS_A_VALUE = 50


def by_neighbours(question: Question, k: int, rng: np.random.Generator) -> Estimate:
    if question.is_entropy:
        return _entropy(question.variables, k, rng)
    n, variables = question.n_rows, question.variables
    apart = _kept_apart(variables)
    points = np.empty((len(variables), n), np.float32)
    for j, variable in enumerate(variables):
        points[j] = _LABEL_GAP * variable.codes if apart[j] else variable.normal_scores(rng)
    radii, inside = Tree(points).reach(min(k, n - 1), _LABEL_GAP)
    # Rounding to float32 can make twins, and a point must still count itself.
    radii, inside = np.maximum(radii, 1e-30), np.maximum(inside, 1)
    digammas = digamma(np.arange(1, n + 1))
    pointwise = np.zeros(n)
    for sign, group in question.terms:
        if len(group) == len(variables):
            counts = inside
        elif all(apart[j] for j in group):
            codes = joint_codes([variables[j] for j in group])
            counts = np.bincount(codes)[codes]
        elif len(group) == 1:
            counts = _count_on_line(points[group[0]], variables[group[0]].order, radii)
        else:
            counts = Tree(points[group]).count(radii)
        pointwise += sign * (digammas[-1] - digammas[counts - 1])
    # Neighbours share their luck, which the spread of single rows does not show.
    return Estimate.mean_of(pointwise, "ksg", 0.5 / (k * n))


def _kept_apart(variables: list[Variable]) -> list[bool]:
    """Labels, and numbers with so few values that every combination of them has many rows."""
    apart = [variable.is_label for variable in variables]
    cells = math.prod(len(variable.counts) for variable in variables if variable.is_label)
    for j in np.argsort([len(variable.counts) for variable in variables], kind="stable"):
        size, n = len(variables[j].counts), len(variables[j].values)
        if not apart[j] and (size <= 2 or cells * size * _ROWS_A_VALUE <= n and size <= 20):
            apart[j], cells = True, cells * size
    return apart


def _count_on_line(values: Array, order: Array, radii: Array) -> Array:
    """Asking in nearly sorted `order` keeps the searches in cache."""
    asking = values[order].astype(np.float64)
    # The neighbour that set a radius stays outside it, however its distance was rounded.
    line, reach = np.sort(asking), radii[order].astype(np.float64) * (1 - 2e-7)
    counts = np.empty(len(values), np.int64)
    counts[order] = line.searchsorted(asking + reach, "right") - line.searchsorted(asking - reach)
    return counts


def _entropy(variables: list[Variable], k: int, rng: np.random.Generator) -> Estimate:
    """The labels' entropy, and Kozachenko and Leonenko's (1987) of the numbers under each."""
    n, apart = len(variables[0].values), _kept_apart(variables)
    apart = [alone and v.is_discrete for v, alone in zip(variables, apart, strict=True)]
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
    return Estimate.mean_of(pointwise, "ksg", 0.5 / (k * n))


def spread_numbers(variables: list[Variable], rng: np.random.Generator) -> tuple[Array, Array]:
    """The values spread over the room that ties share, and the log of what turns their density
    into the probability of discrete values and point masses."""
    columns, log_stretch = [], 0.0
    for variable in variables:
        if variable.is_discrete and not variable.is_whole:
            variable = Variable(variable.name, variable.codes.astype(float), False)
        column = variable.column
        opened = Layout([column]).open(variable.values[:, None])
        values = opened.spread(rng).numbers[:, 0]
        if not column.step and len(variable.counts) < len(values):
            values = _part_twins(values, rng)
        columns.append(values)
        log_stretch += opened.log_stretch + math.log(variable.is_discrete and column.step or 1)
    return np.stack(columns, axis=1), np.asarray(log_stretch)


def _part_twins(values: Array, rng: np.random.Generator) -> Array:
    """Spread values that tie on no grid between the midpoints to their neighbours."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = np.gradient(distinct) * (counts > 1)
    return values + room[which] * (rng.random(len(values)) - 0.5)


def _surprise(numbers: Array, k: int) -> Array:
    """Minus the log density at each row. Whitening makes round neighbourhoods fit the data."""
    (n, d), k = numbers.shape, min(k, len(numbers) - 1)
    centred = numbers - np.median(numbers, axis=0)
    scales = np.median(np.abs(centred), axis=0) + 1e-300
    standard = centred / scales
    # Far rows count only by their direction, so heavy tails do not set the shape.
    bounded = standard / np.sqrt(1 + np.square(standard).mean(1, keepdims=True) / 4)
    variances, axes = np.linalg.eigh(bounded.T @ bounded / n)
    spreads = np.sqrt(np.maximum(variances, 1e-15))
    white = standard @ axes / spreads
    tree = KDTree(white)
    radii = gather(lambda span: tree.query(white[span], [k + 1])[0][:, 0], n, 4096)
    log_ball = d / 2 * math.log(math.pi) - gammaln(d / 2 + 1) + np.log(scales * spreads).sum()
    return digamma(n) - digamma(k) + log_ball + d * np.log(np.maximum(radii, 1e-15))
