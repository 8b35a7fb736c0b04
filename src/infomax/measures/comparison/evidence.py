"""Two-sample tests. Each gives its evidence, minus the log of its p-value, which cannot underflow.

They err on the safe side where rows are few, since the smallest of thousands of p-values counts.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, chdtrc, gammaln, log_ndtr, xlogy

from infomax.core.aliases import Array

LEVEL = 0.05  # The rate of false alarms, over all the tests together.
NEEDED = -math.log(LEVEL)
_LEAST_EXPECTED = 3  # Rows of the smaller table in a bin, for the chi-square approximation.
# What `of_ties` averages over: from values wholly in one table to slight leanings, and few to all.
_CONCENTRATIONS, _CHANGED_VALUES = np.array([0.01, 1, 10]), np.array([0.03, 0.3, 0.99])


def p_value(evidence: float) -> float:
    return math.exp(-max(evidence, 0.0))


def of_normal(z: ArrayLike) -> Array:
    return -log_ndtr(-np.abs(z)) - math.log(2)


def of_chi_square(statistic: ArrayLike, freedom: ArrayLike) -> Array:
    half, shape = np.maximum(statistic, 1e-9) / 2, np.maximum(freedom, 1) / 2
    tail = chdtrc(2 * shape, 2 * half)
    far = half - (shape - 1) * np.log(half) + gammaln(shape)
    return np.where(tail > 1e-300, -np.log(tail + 1e-320), far) * (np.asarray(freedom) > 0)


def of_shares(counts: Array, sizes: Array, overdispersion: float) -> Array:
    """Fisher's exact test of each column of `counts`, the rows of a and of b with some trait.

    A geometric series bounds the tail, so that counts need not be whole.
    """
    (in_a, in_b), (a, b) = counts / overdispersion, sizes / overdispersion
    has_more = in_b * a > in_a * b
    high, low = np.where(has_more, in_b, in_a), np.where(has_more, in_a, in_b)
    own, other = np.where(has_more, b, a), np.where(has_more, a, b)
    first = _log_choose(own, high) + _log_choose(other, low) - _log_choose(a + b, high + low)
    ratio = (own - high) * low / ((high + 1) * (other - low + 1))
    return np.maximum(np.log1p(-ratio) - first - math.log(2), 0)


def _log_choose(n: Array, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def of_histograms(counts: Array, overdispersion: float) -> float:
    """The G-test of (2, bins) counts, with Williams's correction. Sparse bins are joined."""
    counts = counts / overdispersion
    sizes, totals = counts.sum(1), counts.sum(0)
    is_full = totals * sizes.min() >= _LEAST_EXPECTED * sizes.sum()
    counts = np.column_stack([counts[:, is_full], counts[:, ~is_full].sum(1)])
    counts = counts[:, counts.any(0)]
    totals, n, freedom = counts.sum(0), sizes.sum(), counts.shape[1] - 1
    if not freedom:
        return 0.0
    statistic = 2 * xlogy(counts, counts * n / np.outer(sizes, totals)).sum()
    excess = ((n / sizes).sum() - 1) * ((n / totals).sum() - 1) / (6 * n * freedom)
    return float(of_chi_square(statistic / (1 + excess), freedom))


def of_ties(counts: Array) -> float:
    """Whether rows with the same value keep to one table, from (2, values) independent rows.

    It is the log of a Bayes factor, which by chance exceeds any k at most once in k times. A value
    that has changed takes its own share of b from a beta distribution.
    """
    sizes = counts.sum(1)
    if not sizes.all():
        return 0.0
    tied = counts[:, counts.sum(0) > 1]
    # Most values have the same few counts.
    _, firsts, times = np.unique(
        tied[0] * (sizes[1] + 1) + tied[1], return_index=True, return_counts=True
    )
    tied, shares = tied[:, firsts], sizes[:, None] / sizes.sum()
    priors = shares[:, None] * _CONCENTRATIONS[:, None]
    ratios = betaln(*(priors + tied[:, None])) - betaln(*priors) - (tied * np.log(shares)).sum(0)
    changed = _CHANGED_VALUES[:, None, None]
    factors = np.logaddexp(np.log1p(-changed), np.log(changed) + ratios) @ times
    return max(float(np.logaddexp.reduce(factors, axis=None)) - math.log(factors.size), 0.0)


def mean_shift(sizes: Array, sums: Array, squares: Array, overdispersion: float) -> Array:
    """In standard errors, how much higher a score is in b. The first axis is the table.

    The error is the larger of the permutation test's and Welch's. The first fails with a skewed
    score in tables of unequal size, and the second when a small table happens to vary little.
    """
    n, each = sizes.sum(0), np.maximum(sizes, 1)
    means = sums / each
    pooled = (squares.sum(0) - sums.sum(0) ** 2 / np.maximum(n, 1)) / np.maximum(n - 1, 1)
    welch = ((squares / each - means**2) / each).sum(0)
    variance = np.maximum(pooled * (1 / each).sum(0), welch) * overdispersion
    return (means[1] - means[0]) * (sizes > 0).all(0) / np.sqrt(np.maximum(variance, 0) + 1e-12)
