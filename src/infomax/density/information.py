"""What a fit found, in nats a row, measured on rows that it had not yet seen."""

from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.mixture.components import BLANK, Mixture, Points
from infomax.density.mixture.triangular import inverse_roots
from infomax.density.mixture.warp import Warp, mean_and_spread
from infomax.rows.blocks import gather


class Information(NamedTuple):
    entropy: float
    redundancy: float  # The columns' separate entropies, less their joint one.
    gain_over_gaussian: float


def measure(
    warp: Warp, mixture: Mixture, train: Points, held: Points, log_stretch: Array
) -> Information:
    """`train` is complete and warped. `held` is unwarped, and `log_stretch` belongs to it."""
    numbers, log_slopes = warp.with_log_slopes(held.numbers)
    warped = Points(numbers, held.labels)
    joint = _log_density(mixture, warped)
    apart = _log_marginals(mixture, warped)
    total = joint + log_slopes.sum(1)
    gaussian = _log_gaussian(warp.inverse(train.numbers[:8000]), mixture, held)
    return Information(
        -float(np.mean(total + log_stretch)),
        float(np.mean(joint - apart)),
        float(np.mean(total - gaussian)),
    )


def _log_density(mixture: Mixture, points: Points) -> Array:
    rows = len(points.numbers)
    return gather(lambda span: mixture.log_density(points.take(span)), rows, mixture.block_rows)


def _log_marginals(mixture: Mixture, points: Points) -> Array:
    def alone(j: int) -> Array:
        return mixture.log_marginal(j, points.numbers[:, j])

    frequencies = np.log(mixture.tables @ mixture.weights)
    labels = np.where(points.labels == BLANK, 0, frequencies[points.labels]).sum(1)
    return labels + sum(parallel_map(alone, range(points.numbers.shape[1])))


def shrunken_covariance(rows: Array) -> Array:
    """Oracle approximating shrinkage (Chen et al., 2010). scikit-learn's is slow to import."""
    (n, d), covariance = rows.shape, np.cov(rows.T, bias=True)
    variance, square = covariance.trace() / d, np.mean(covariance**2)
    excess = (n + 1) * (square - variance**2 / d)
    shrinkage = min((square + variance**2) / excess, 1) if excess > 0 else 1
    return (1 - shrinkage) * covariance + shrinkage * variance * np.eye(d)


def _log_gaussian(train: Array, like: Mixture, held: Points) -> Array:
    """The log density under one shrunken Gaussian, with each category independent."""
    mean, spread = mean_and_spread(train)
    spread[spread == 0] = 1e-300
    standard = (train - mean) / spread
    correlation = shrunken_covariance(standard) if len(mean) > 1 else np.eye(len(mean))
    frequencies = (like.tables @ like.weights)[:, None]
    factors = inverse_roots(correlation[None])
    gaussian = Mixture(np.ones(1), 0 * mean[None], factors, 10**6, frequencies, like.label_starts)
    log_density = _log_density(gaussian, Points((held.numbers - mean) / spread, held.labels))
    return log_density - ~np.isnan(held.numbers) @ np.log(spread)
