"""Information from a Gaussian: of the values, or of their normal scores if those are plain."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import digamma

from infomax.core.aliases import Array
from infomax.core.spacings import log_spacings
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import Variable, normal_quantiles, spread_numbers

_MOST_COPULA_COLUMNS = 16  # The check of fourth moments grows as the fourth power.
_CHECKED_ROWS = 20_000


def by_gaussian(question: Question) -> Estimate:
    """Exact for a Gaussian, with the bias of each log-determinant taken away."""
    variables, n = question.variables, question.n_rows
    if labels := [v.name for v in variables if v.is_label and len(v.counts) > 2]:
        raise ValueError(f"{labels[0]} holds labels, which no Gaussian describes. Try 'auto'.")
    if n <= len(variables) + 1:
        raise ValueError(f"A Gaussian of {len(variables)} columns needs more than {n} rows.")
    return _of_normal(np.array([v.values - v.values.mean() for v in variables]), question)


def by_copula(question: Question, rng: np.random.Generator) -> Estimate | None:
    """The estimate for a Gaussian whose columns were each bent, unless the rows deny being one."""
    variables, n = question.variables, question.n_rows
    if len(variables) > min(_MOST_COPULA_COLUMNS, n / 8) or any(
        v.is_label or (v.has_ties and v.counts.max() > n / 8) for v in variables
    ):
        return None
    variables, log_stretch = _untied(variables, rng)
    ordered, quantiles = np.array([v.ordered for v in variables]), normal_quantiles(n)
    standard = (ordered - ordered[:, [n // 2]]) / (ordered[:, -1:] - ordered[:, :1])
    standard -= standard.mean(1, keepdims=True)
    spreads = np.sqrt(np.square(standard).mean(1, keepdims=True))
    standard /= spreads
    # Ranks are noisy, so a column that passes Shapiro and Francia's test is left straight.
    is_bent = (standard @ quantiles) ** 2 < (n - 4) * (quantiles @ quantiles)
    standard[is_bent] = quantiles
    ranks = _ranks_of(variables)
    scores = np.take_along_axis(standard, ranks, 1)
    variances, axes = np.linalg.eigh(scores @ scores.T / n)
    # The noise of ranks would blur a tight relation.
    if variances[0] < (4 / n if is_bent.any() else 1e-12):
        return None
    checked = scores[:, :: math.ceil(n / _CHECKED_ROWS)]
    if not _has_normal_moments((axes / np.sqrt(variances)).T @ checked):
        return None
    method = "copula" if is_bent.any() else "gaussian"
    if not question.is_entropy:
        return replace(_of_normal(scores, question), method=method)
    straight = -np.log(spreads * (ordered[:, -1:] - ordered[:, :1]))
    slopes = np.where(is_bent[:, None], _log_slopes(ordered, quantiles), straight)
    log_stretch += np.take_along_axis(slopes, ranks, 1).sum(0)
    return replace(_of_normal(scores, question, log_stretch), method=method)


def _of_normal(centred: Array, question: Question, log_stretch: Array | float = 0.0) -> Estimate:
    """`centred` is (columns, rows)."""
    n, scales = question.n_rows, np.abs(centred).max(1)
    scaled, biases = centred / scales[:, None], digamma((n - 1 - np.arange(len(centred))) / 2) / 2
    pointwise = np.zeros(n) - log_stretch
    value, parameters = pointwise.mean(), 0.0
    for weight, group in question.terms:
        d = len(group)
        directions, lengths, _ = np.linalg.svd(scaled[group].T, False)
        log_volume = np.log(np.maximum(lengths, 1e-15 * lengths[0]) * scales[group]).sum()
        value += weight * (log_volume - biases[:d].sum() + d / 2 * math.log(math.pi * math.e))
        pointwise += weight * n / 2 * np.einsum("ij,ij->i", directions, directions)
        parameters += weight * d * (d + 1) / 2
    chance = abs(parameters) / (2 * n)
    return question.estimate(pointwise + value - pointwise.mean(), "gaussian", chance / n, chance)


def _has_normal_moments(white: Array) -> bool:
    """Whether the third and fourth moments of (columns, rows) are a standard normal's.

    Each sum of squared errors is about chi-squared. Heavy tails show sooner in Mardia's kurtosis.
    """
    d, n = white.shape
    first, second, weights, normal = _pairs_of_columns(d)
    products = white[first] * white[second] * weights
    third, fourth = products @ white.T / n, products @ products.T / n
    radial = np.square(np.square(white).sum(0)).mean() / (d * (d + 2)) - (n - 1) / (n + 1)
    misfits = n / 6 * np.square(third).sum(), n / 24 * np.square(fourth - normal).sum()
    freedoms = math.comb(d + 2, 3), math.comb(d + 3, 4)
    return abs(radial) < 2 * math.sqrt(8 / (d * (d + 2) * n)) and all(
        misfit < freedom + 2 * math.sqrt(2 * freedom)
        for misfit, freedom in zip(misfits, freedoms, strict=True)
    )


@lru_cache(maxsize=_MOST_COPULA_COLUMNS)
def _pairs_of_columns(d: int) -> tuple[Array, Array, Array, Array]:
    """Each pair once, weighted to count as both its orders, and a normal's moments of those."""
    first, second = np.tril_indices(d)
    same = (first == second).astype(float)
    return first, second, np.sqrt(2 - same)[:, None], 2 * np.eye(len(same)) + np.outer(same, same)


def _untied(variables: list[Variable], rng: np.random.Generator) -> tuple[list[Variable], Array]:
    """The variables with their ties spread out, and the log stretch of `spread_numbers`."""
    numbers, log_stretch = spread_numbers(variables, rng)
    pairs = zip(variables, numbers.T, strict=True)
    return [v if v.is_fine else Variable(v.name, spread, False) for v, spread in pairs], log_stretch


def _ranks_of(variables: list[Variable]) -> Array:
    """(columns, rows)."""
    n = len(variables[0].values)
    ranks = np.empty((len(variables), n), np.int64)
    for row, variable in zip(ranks, variables, strict=True):
        row[variable.order] = np.arange(n)
    return ranks


def _log_slopes(ordered: Array, quantiles: Array) -> Array:
    """The log slope at each value of the map from rows of sorted values to rising quantiles.

    It is a ratio of spacings, of which only the values' are random.
    """
    reach = round(len(quantiles) ** (1 / 3))
    runs = np.maximum(log_spacings(ordered, reach), -700)
    return log_spacings(quantiles, reach, random=False) - runs
