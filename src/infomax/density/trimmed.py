"""A small mixture, fitted in milliseconds to rows among which there may be anomalies."""

import itertools
import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import entr

from infomax.columns.kinds import UNSEEN, Column, mark_flag
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.core.state import record
from infomax.density.mixture.components import BLANK, Mixture, Points, posterior
from infomax.density.mixture.dequantisation import Dequantiser
from infomax.density.mixture.em import Prior
from infomax.density.mixture.splitting import split
from infomax.density.mixture.training import Trainer
from infomax.density.mixture.warp import Splines, gentle

__all__ = ["Points", "TrimmedMixture", "Warping", "fit_trimmed"]

_NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2
_TAIL_BEND = 0.1  # Nearly straight, so that a gross error stays far out.
_ENOUGH_DRAWS = 1500  # Fewer rows are repeated, to even out the noise of spreading their ties.
_STEPS = 6
_TRIMMED = 0.05  # Of the rows. More keeps larger groups of anomalies odd, and true tails too.
_COMPONENTS = 16, 64  # More than the first are only for keeping many labels apart.
_WORK = 3000  # Components times squared columns. More would see finer dependence, more slowly.


@record
class Warping:
    """From cells to points, whose numbers are each about standard normal."""

    columns: list[Column]
    splines: Splines

    @cached_property
    def layout(self) -> Dequantiser:
        return Dequantiser(self.columns)

    def points(self, cells: Array) -> Points:
        """A label that was never seen counts as a blank."""
        numbers, labels = self.layout.open(cells).points
        return Points(self.splines.apply(numbers)[0], np.where(labels == UNSEEN, BLANK, labels))

    def cells(self, points: Points) -> Array:
        numbers = self.splines.apply(points.numbers, inverse=True)[0]
        return self.layout.close(Points(numbers, points.labels))


@record
class TrimmedMixture:
    mixture: Mixture

    def costs(self, points: Points) -> Array:
        """Minus the log density that each row would be expected to have, were its blanks filled."""
        mixture, d = self.mixture, points.numbers.shape[1]
        distances = mixture.distances(points)
        log_density, shares = posterior(distances, mixture.dof)
        if len(rows := np.flatnonzero(distances.present < d)):
            whole = mixture.distances(Points(np.zeros((len(rows), d)), points.labels[rows]))
            narrowing = (shares[rows] * (whole.log_prior - distances.log_prior[rows])).sum(1)
            log_density[rows] += narrowing - (d - distances.present[rows]) * _NORMAL_ENTROPY
        for j in np.flatnonzero((points.labels == BLANK).any(0)):
            first, last = mixture.label_starts[j : j + 2]
            entropies = entr(mixture.tables[first:last]).sum(0)
            log_density -= (points.labels[:, j] == BLANK) * (shares @ entropies)
        return -log_density

    def filled(self, points: Points) -> Points:
        """The points with each blank as their likeliest component expects it."""
        mixture, numbers = self.mixture, points.numbers.copy()
        likeliest = posterior(mixture.distances(points), mixture.dof)[1].argmax(1)
        rows, columns = np.nonzero(np.isnan(numbers))
        centres = mixture.conditionals(numbers)[0]
        numbers[rows, columns] = centres[np.arange(len(rows)), likeliest[rows]]
        return Points(numbers, np.where(points.labels < 0, self._modes[likeliest], points.labels))

    @cached_property
    def _modes(self) -> Array:
        """(components, categories)"""
        tables, starts = self.mixture.tables, self.mixture.label_starts
        modes = [a + tables[a:b].argmax(0) for a, b in itertools.pairwise(starts)]
        return np.array(modes, int).reshape(-1, tables.shape[1]).T


def fit_trimmed(
    columns: list[Column], sample: Array, rng: np.random.Generator
) -> tuple[Warping, TrimmedMixture, Points]:
    """Also gives the points that it learnt from, with their ties spread.

    The mixture doubles in size, each time without the rows that it found least likely. So a group
    of anomalies that is left out early never gets a component of its own.
    """
    columns = list(map(mark_flag, columns, sample.T))
    layout, rows = Dequantiser(columns), len(sample)
    unwarped = layout.open(np.tile(sample, (math.ceil(_ENOUGH_DRAWS / rows), 1))).spread(rng)
    curves = parallel_map(lambda values: gentle(_bulk(values)), unwarped.numbers[:rows].T)
    splines, d = Splines.join(curves, _TAIL_BEND), len(layout.numbers)
    points = Points(splines.apply(unwarped.numbers)[0], unwarped.labels)

    def trainer_of(kept: Array) -> Trainer:
        return Trainer(unwarped.take(kept), unwarped.take(kept[:1]), layout.label_starts, rows, 1)

    # With fewer rows than this to a component, new rows would look odder than those it saw.
    needed = 2 * d**1.5 + 20
    prior = Prior(4.0 + d, 0.03 + (needed - 20) * min(needed / rows, 4) ** 2, 1.0)
    wanted = np.clip(4 * np.diff(layout.label_starts).max(initial=0), *_COMPONENTS)
    most = int(max(1, min(wanted, rows / needed, max(2, _WORK / (d**2 + 1)))))
    sizes = [2**power for power in range(most.bit_length())]
    kept = np.arange(len(points.numbers))
    fit = trainer_of(kept).single(splines, prior, rng)
    numbers = fit.space.unbent  # With draws in place of the blanks.
    for size in [*sizes[1:], sizes[-1]]:
        costs = TrimmedMixture(fit.members[0]).costs(points)
        kept = np.flatnonzero(costs <= np.quantile(costs, 1 - _TRIMMED))
        trainer = trainer_of(kept)
        grown = [split(fit.members[0], size, rng)]
        space = trainer.space(splines, None, numbers[kept])
        fit = trainer.train(replace(fit, space=space, members=grown), _STEPS, rng)
        numbers[kept] = fit.space.unbent
    return Warping(columns, splines), TrimmedMixture(fit.members[0]), points


def _bulk(values: Array) -> Array:
    """The values in order, but for gross errors, such as 9999, that would set the scale."""
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    few = max(len(ordered) // 50, min(3, len(ordered) // 5))
    low, high = ordered[few], ordered[-1 - few]
    reach = 20 * (high - low) or np.inf
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]
