"""What numbers tell of a label, from how well linear discriminant analysis decodes it.

It has few parameters, so it suits a population of neurons with a few trials of each stimulus.
"""

import numpy as np
from scipy.special import logsumexp

from infomax.core.aliases import Array
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import FEW_VALUES, Variable

_FEWEST_TRIALS = 3
_AMPLE_TRIALS = 300  # Of one number. With more, methods that assume nothing do as well.
_MOST_CELLS = 5_000_000  # Rows times labels.
_MOST_COLUMNS = 2000
_NEWTON_STEPS = 8


def by_decoder(question: Question) -> Estimate | None:
    """The mean log ratio of a row's decoded probability to its label's frequency, if it applies."""
    if (sides := _label_and_numbers(question)) is None:
        return None
    label, numbers = sides
    n, freedom = question.n_rows, len(numbers) * (len(label.counts) - 1)
    scales = ([v.mid_scores for v in numbers], list(map(_steadied, numbers)))
    pointwise = max((_log_ratios(np.array(scores), label) for scores in scales), key=np.mean)
    return question.estimate(pointwise, "decoder", freedom / (2 * n**2), freedom / (2 * n))


def _steadied(variable: Variable) -> Array:
    """The square root gives counts an even variance (Anscombe, 1948)."""
    is_count = variable.is_whole and variable.ordered[0] >= 0
    values = np.sqrt(variable.values + 3 / 8) if is_count else variable.standard
    return (values - values.mean()) / (values.std() or 1)


def _log_ratios(scores: Array, label: Variable) -> Array:
    """`scores` is (columns, rows)."""
    codes, counts, n = label.codes, label.counts, len(label.codes)
    rows, own = np.arange(n), counts[codes]
    means = np.array([np.bincount(codes, column) for column in scores]) / counts
    whitener = _whitener(scores - means[:, codes], n - len(counts))
    scores, means = whitener @ scores, whitener @ means
    closeness = scores.T @ means - np.square(means).sum(0) / 2
    closeness -= closeness[rows, codes][:, None]
    # A row draws its own label's mean towards it. The ratio is as much too high with that pull as
    # it is too low without, so half of it is undone.
    pull = np.square(scores - means[:, codes]).sum(0) * ((own / (own - 1)) ** 2 - 1) / 2
    pulls = pull[:, None] * (codes[:, None] != np.arange(len(counts)))
    priors = np.log(counts / n)
    sharpness = _sharpness(closeness + pulls, priors)
    return -logsumexp(sharpness * (closeness + pulls / 2) + priors, axis=1)


def _label_and_numbers(question: Question) -> tuple[Variable, list[Variable]] | None:
    if len(question.parts) != 2 or question.given or question.memory.window:
        return None
    fitting = [
        (side[0], other)
        for side, other in (question.parts, question.parts[::-1])
        if len(side) == 1
        and (side[0].is_label or len(side[0].counts) <= FEW_VALUES)
        and side[0].counts.min() >= _FEWEST_TRIALS
        and len(side[0].counts) * question.n_rows <= _MOST_CELLS
        and question.n_rows <= _AMPLE_TRIALS * len(side[0].counts) * len(other) ** 2
        and len(other) <= _MOST_COLUMNS
        and all(not v.is_label or len(v.counts) == 2 for v in other)
        and (len(other) > 1 or len(other[0].counts) > 2)
    ]
    # Of two columns of few values, the stimulus is the one whose values are evenly used.
    return min(fitting, key=lambda s: s[0].counts.max() / s[0].counts.min(), default=None)


def _whitener(residuals: Array, freedom: int) -> Array:
    """Correlations are shrunk by the share of them that chance would give."""
    covariance, d = residuals @ residuals.T / freedom, len(residuals)
    spreads = np.sqrt(covariance.diagonal() + 1e-6)
    beside = covariance / np.outer(spreads, spreads) * (1 - np.eye(d))
    kept = max(1 - 1e-6 - d * (d - 1) / freedom / (np.square(beside).sum() + 1e-12), 0)
    return np.linalg.inv(np.linalg.cholesky(np.eye(d) + kept * beside)) / spreads


def _sharpness(closeness: Array, priors: Array) -> float:
    """The factor on the log odds that fits best: 1 for a right model, and 0 for a useless one."""
    sharpness = 0.0
    for _ in range(_NEWTON_STEPS):
        logits = sharpness * closeness + priors
        shares = np.exp(logits - logits.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
        means = np.einsum("ij,ij->i", shares, closeness)
        curvature = np.einsum("ij,ij,ij", shares, closeness, closeness) - means @ means
        step = float(np.clip(sharpness - means.sum() / (curvature + 1e-12), 0, 2)) - sharpness
        sharpness += step
        if abs(step) < 0.01:
            break
    return sharpness
