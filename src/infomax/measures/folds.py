"""Information from mixtures that were each fitted without a fold of the rows."""

import numpy as np

from infomax.aliases import Array
from infomax.blocks import gather
from infomax.filters.density.mixture import Mixture, Points
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import as_labels

FOLDS = 6
MOST_ROWS = 100_000
_SHUFFLED_ROWS = 1000


def log_ratios(
    mixture: Mixture, points: Points, question: Question, rng: np.random.Generator
) -> Array:
    """Each row's share of the answer, from the mixture's exact marginals."""
    n, is_label = len(points.numbers), np.array(as_labels(question.variables))
    if not question.is_entropy:
        # Ill-fitting marginals raise the ratio even for rows whose parts were shuffled apart.
        blocks = [*question.parts, question.given]
        orders = np.array([rng.permutation(min(n, _SHUFFLED_ROWS)) for _ in blocks])
        rows = orders.repeat([len(block) for block in blocks], axis=0).T
        numbers, labels = points
        points = Points(
            np.vstack([numbers, np.take_along_axis(numbers, rows[:, ~is_label], 0)]),
            np.vstack([labels, np.take_along_axis(labels, rows[:, is_label], 0)]),
        )

    def log_marginal(group: list[int]) -> Array:
        wanted = np.bincount(group, minlength=len(is_label)) > 0
        kept = np.flatnonzero(wanted[~is_label])
        marginal = mixture if wanted[~is_label].all() else mixture.marginal(kept)
        known = Points(points.numbers[:, kept], points.labels[:, wanted[is_label]])
        return gather(lambda span: marginal.log_density(known.take(span)), len(known.numbers), 4096)

    ratios = -np.sum([weight * log_marginal(group) for weight, group in question.terms], axis=0)
    return ratios if question.is_entropy else ratios[:n] - max(ratios[n:].mean(), 0)


def halfway(pointwise: Array, left_out: Array, question: Question, method: str) -> Estimate:
    """The mean of the (fits, rows) log ratios, between rows that were seen and those left out.

    Noise in a fit raises the ratio on the rows that it saw by as much as it lowers it on new ones.
    The gap is measured on rows that one fit saw and another did not.
    """
    n, seen = pointwise.shape[1], np.average(pointwise, axis=0, weights=~left_out)
    gaps = (pointwise - seen)[left_out]
    middle = seen + gaps.mean() / 2
    if not question.is_entropy:
        # A shrunken fit of pure noise gains on its own rows without losing on new ones.
        middle -= max(middle.mean() - 2 * max(seen.mean() + gaps.mean(), 0), 0)
    # The two errors cancel only to first order, so a share of their gap stays in doubt.
    doubt = gaps.var() / (4 * len(gaps)) + abs(gaps.mean()) / (2 * n) + (gaps.mean() / 8) ** 2
    return Estimate.mean_of(middle, method, doubt)
