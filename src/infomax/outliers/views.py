"""Four views of how odd a row is, and how they make one score.

Two always count: how far out each cell is, and how far out the row is under a mixture fitted to
blurred rows. Two come from a sharp mixture, which is too fickle to rank ordinary rows, and count
only when they object strongly: how rare the values are, and how rare it is to meet them together.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import entr

from infomax.columns.kinds import UNSEEN, Column
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.state import record
from infomax.density.mixture.components import BLANK, Mixture, Points, posterior
from infomax.density.mixture.dequantisation import Dequantiser
from infomax.density.mixture.warp import Splines

_NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2
_MOST_BUCKETS = 512
_USUAL = 4.0  # Few warped values lie further from zero.


@record
class Margins:
    """Two costs in nats for each cell alone: of lying far out, and of being rare."""

    knots: Array  # (d, knots) warped values, rising.
    number_costs: Array  # (d, knots, 2)
    label_costs: Array  # (labels,) the same for both.
    typical: Array  # (d + categories, 2) the mean costs, which a blank is given.

    def costs(self, points: Points) -> Array:
        """(rows, 2), summed over the cells."""
        totals, labels = np.zeros((len(points.numbers), 2)), points.labels
        _add_tabulated(self.knots, self.number_costs, self.typical, points.numbers, totals)
        if labels.size:
            typical = self.typical[len(self.knots) :, 0]
            known = self.label_costs[np.maximum(labels, 0)]
            totals += np.where(labels < 0, typical, known).sum(1, keepdims=True)
        return totals


@record
class Views:
    columns: list[Column]
    warp: Splines
    blurred: Mixture
    sharp: Mixture
    margins: Margins
    unexpected_costs: Array  # (columns,) for a new label or a changed constant.
    centres: Array  # (4,) each view's median over the training rows.
    spreads: Array  # (4,) and its spread over the ordinary ones.
    suspect: float  # The spreads beyond which a rare combination counts.

    @cached_property
    def layout(self) -> Dequantiser:
        return Dequantiser(self.columns)

    def oddness(self, cells: Array) -> Array:
        """(rows, 4) in nats: cells far out, row far out, rare values, rare combination."""
        numbers, labels = self.layout.open(cells).points
        points = Points(self.warp.apply(numbers)[0], np.where(labels == UNSEEN, BLANK, labels))
        far_cells, rare_values = self.margins.costs(points).T
        far_row = -filled_log_density(self.blurred, points)
        rare_together = -filled_log_density(self.sharp, points) - rare_values
        return np.stack([far_cells, far_row, rare_values, rare_together], axis=1)

    def score(self, cells: Array) -> Array:
        """Minus the number of spreads by which a row is odder than the median one."""
        far_cells, far_row, values, together = (
            (self.oddness(cells) - self.centres) / self.spreads
        ).T
        coarse = (far_cells + far_row) / 2
        # Related columns are all rare in one tail, which must not outweigh a gross error.
        rare_values = np.clip(values - np.maximum(coarse, 0) - 1, 0, 3)
        oddness = coarse + 2 * (rare_values + np.maximum(together - self.suspect, 0))
        if self.layout.categories or self.layout.constants:
            oddness += (self.layout.unexpected(cells) * self.unexpected_costs).sum(1)
        return -oddness


def filled_log_density(mixture: Mixture, points: Points) -> Array:
    """The log density that each row would be expected to have if its blanks were filled."""
    distances = mixture.distances(points)
    log_density, shares = posterior(distances, mixture.dof)
    d = points.numbers.shape[1]
    if len(rows := np.flatnonzero(distances.present < d)):
        whole = mixture.distances(Points(np.zeros((len(rows), d)), points.labels[rows]))
        narrowing = (shares[rows] * (whole.log_prior - distances.log_prior[rows])).sum(1)
        log_density[rows] += narrowing - (d - distances.present[rows]) * _NORMAL_ENTROPY
    for j in np.flatnonzero((points.labels == BLANK).any(0)):
        first, last = mixture.label_starts[j : j + 2]
        entropies = entr(mixture.tables[first:last]).sum(0)
        log_density -= (points.labels[:, j] == BLANK) * (shares @ entropies)
    return log_density


@kernel
def _add_tabulated(
    knots: Array, costs: Array, typical: Array, numbers: Array, totals: Array
) -> None:
    """Linear interpolation. Even buckets over the usual values say where each search starts."""
    buckets, last = min(len(numbers), _MOST_BUCKETS), knots.shape[1] - 2
    starts, width = np.zeros(buckets + 1, np.uint64), 2 * _USUAL / max(buckets, 1)
    one = np.uint64(1)  # Unsigned positions need no check for counting from the end.
    for j in range(len(knots)):
        at = np.uint64(0)
        for bucket in range(1, buckets + 1):
            while at < last and knots[j, at + one] < bucket * width - _USUAL - 1e-9:
                at += one
            starts[bucket] = at
        for i in range(len(numbers)):
            value = numbers[i, j]
            if math.isnan(value):
                totals[i, 0] += typical[j, 0]
                totals[i, 1] += typical[j, 1]
                continue
            at = starts[np.uint64((min(max(value, -_USUAL), _USUAL) + _USUAL) / width)]
            # The first step is hard to predict, so it is taken without a branch.
            at += np.uint64((at < last) & (knots[j, at + one] <= value))
            while knots[j, at + one] <= value and at < last:
                at += one
            share = (value - knots[j, at]) / max(knots[j, at + one] - knots[j, at], 1e-100)
            share = min(max(share, 0.0), 1.0)
            for view in range(2):
                low, high = costs[j, at, view], costs[j, at + one, view]
                totals[i, view] += (1 - share) * low + share * high
