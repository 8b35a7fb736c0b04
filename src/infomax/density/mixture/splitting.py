"""Growing a mixture by cutting its heaviest components in two."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from infomax.core.aliases import Array
from infomax.density.mixture.components import Mixture, Points

_ROWS = 10_000


class LabelGuide(NamedTuple):
    """Which categories shape the numbers, and how their labels differ."""

    interest: Array  # (categories,) zero unless the labels clearly differ.
    profiles: Array  # (labels, features) each label's mean powers of the numbers.

    @staticmethod
    def of(points: Points, label_starts: Array) -> "LabelGuide | None":
        if not points.labels.size or not points.numbers.size:
            return None
        numbers, labels = points.take(slice(0, _ROWS))
        numbers = np.clip((numbers - numbers.mean(0)) / (numbers.std(0) + 1e-9), -3, 3)
        features = np.hstack([numbers, numbers**2, numbers**3 - 3 * numbers])
        features = (features - features.mean(0)) / (features.std(0) + 1e-9)
        rows, seen = np.nonzero(labels >= 0)[0], labels[labels >= 0]
        members = coo_array((np.ones(len(rows)), (seen, rows)), (label_starts[-1], len(labels)))
        sums, counts = members @ features, np.bincount(seen, minlength=label_starts[-1])
        profiles = sums / (counts[:, None] + 1)
        chi_squared = np.add.reduceat((profiles * sums).sum(1), label_starts[:-1])
        chance = (np.diff(label_starts) - 1) * features.shape[1]
        interest = np.maximum(chi_squared - chance - 6 * np.sqrt(chance), 0)
        return LabelGuide(np.sqrt(interest), profiles)


def split(
    mixture: Mixture, count: int, rng: np.random.Generator, guide: LabelGuide | None = None
) -> Mixture:
    """Grow to `count` components, along random directions or, with a guide, between labels."""
    size, d = mixture.means.shape
    parents = np.argsort(-mixture.weights * rng.uniform(0.7, 1.3, size))[: count - size]
    sources, children = np.concatenate([np.arange(size), parents]), slice(size, None)
    weights = mixture.weights.copy()
    weights[parents] /= 2
    grown = Mixture(
        weights[sources],
        mixture.means[sources],
        mixture.factors[sources],
        mixture.dof,
        mixture.tables.take(sources, axis=1),
        mixture.label_starts,
    )
    roots = mixture.roots[parents]
    direction = roots.mT @ rng.standard_normal((len(parents), d, 1))
    shift = 0.6 * (roots @ (direction / np.linalg.norm(direction, axis=1, keepdims=True)))[:, :, 0]
    tilt = np.tanh(0.5 * rng.standard_normal((len(grown.tables), len(parents))))
    for i, parent in enumerate(parents):
        if guide and (cut := _cut_labels(mixture, parent, guide, rng)):
            labels, sides = cut
            tilt[labels, i], shift[i] = 0.99 * sides, 0
    grown.means[parents] += shift
    grown.means[children] -= shift
    grown.tables[:, parents] *= 1 + tilt
    grown.tables[:, children] *= 1 - tilt
    return grown


def _cut_labels(
    mixture: Mixture, component: int, guide: LabelGuide, rng: np.random.Generator
) -> tuple[slice, Array] | None:
    """Two sides for the labels of a category that the component still mixes, if there is one.

    EM would not find such a cut when the groups differ only in shape, as it gains nothing at first.
    """
    table, starts = mixture.tables[:, component], mixture.label_starts
    odds = guide.interest * (np.maximum.reduceat(table, starts[:-1]) < 0.85)
    if not odds.any() or rng.random() < 0.3:
        return None
    category = rng.choice(len(odds), p=odds / odds.sum())
    labels = slice(starts[category], starts[category + 1])
    shares, profiles = table[labels] / table[labels].sum(), guide.profiles[labels]
    profiles = profiles - shares @ profiles
    direction = (np.sqrt(shares) * rng.standard_normal(len(shares))) @ profiles
    return labels, np.where(profiles @ direction > 0, 1.0, -1.0)
