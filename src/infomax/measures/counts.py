"""Information from how often each combination of values occurs."""

import math

import numpy as np
from scipy.special import digamma, entr, exp1, hyperu

from infomax.core.aliases import Array
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import joint_codes

_MANY_SINGLES = 10


def by_counts(question: Question, corrected: bool = True) -> Estimate:
    n = question.n_rows
    value, pointwise, unseen_variance, cells = 0.0, np.zeros(n), 0.0, 0
    for weight, group in question.terms:
        codes = joint_codes([question.variables[j] for j in group])
        counts = np.bincount(codes)
        entropy, variance = corrected_entropy(counts) if corrected else (plain_entropy(counts), 0)
        value += weight * entropy
        pointwise -= weight * np.log(counts)[codes]
        unseen_variance += weight**2 * variance
        cells += weight * (len(counts) - 1)
    # At independence the first-order variance vanishes, and that of a chi-squared is left.
    variance = pointwise.var() / n + abs(cells) / (2 * n**2) + unseen_variance
    note = ""
    if corrected and single_share(question) > 0.9 and n > 2 * _MANY_SINGLES:
        note = "Nearly every row is unlike any other, so counts can only guess. Merge rare values."
    return Estimate(value, math.sqrt(variance), "counts" if corrected else "plugin", n, note=note)


def single_share(question: Question) -> float:
    """The share of rows that equal no other: about the chance that the next row is new."""
    return np.count_nonzero(np.bincount(joint_codes(question.variables)) == 1) / question.n_rows


def plain_entropy(counts: Array) -> float:
    return float(entr(counts / counts.sum()).sum())


def corrected_entropy(counts: Array) -> tuple[float, float]:
    """The entropy of the source, and the variance that is due to values not yet seen.

    This is Miller and Madow's correction while few values occur just once, and otherwise that of
    Chao, Wang and Jost (2013), which extrapolates the rate at which new values appear.
    """
    n, singles, doubles = int(counts.sum()), int((counts == 1).sum()), int((counts == 2).sum())
    if singles < _MANY_SINGLES:
        unseen = singles * (singles - 1) / (doubles + 1) if singles < n else 0
        corrected = plain_entropy(counts) + (len(counts) - 1) / (2 * n)
        return min(corrected, math.log(len(counts) + unseen)), 0.0
    # The unseen values add (singles / n) Σ_r (1 - rate)^r / (n - 1 + r), summed as an integral.
    rate = 2 * max(doubles, 1) / ((n - 1) * singles + 2 * max(doubles, 1))
    decay = -math.log1p(-rate)
    start = decay * (n - 0.5)
    tail = math.exp(start) * exp1(start) if start < 500 else hyperu(1, 1, start)
    seen = counts @ (digamma(n) - digamma(counts)) / n
    variance = (singles / n * (1 - start * tail)) ** 2 / max(doubles, 1)
    return float(seen + singles / n * math.exp(-decay / 2) * tail), float(variance)
