"""Four views of how odd a row is, and how they make one score.

A row may lie far from its neighbours, have none close by, hold rare values, or hold values that
rarely meet. Each view is measured against the spread of the ordinary rows. The first ranks those
best, so the others, which are more fickle, start with a handicap.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import entr

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.state import record
from infomax.density.trimmed import Points, TrimmedMixture, Warping, fit_trimmed
from infomax.outliers.neighbours import Neighbourhood, fit_neighbourhood

# Warped values, closest where most lie, and reaching as far as any float does.
_FAR = np.geomspace(12, 10_000, 10)
_KNOTS = np.r_[-_FAR[::-1], 0.9 * np.sinh(np.linspace(-3, 3, 109)), _FAR]
# Distance, isolation, rare values and rare combination, from the costs that `Views.costs` gives.
_VIEWS = np.array([[0, 0, 0, 1], [0, 0, 1, 0], [1, 0, 0, 0], [-1, 1, 0, 0]])
_HANDICAPS = np.array([0, 0.25, 1.25, 1.5])  # In spreads. Less lets a view overrule the first.
_COMBINATION = 0.5  # Its weight. More finds more broken relations, and fewer rows that lie far out.
_LEAST_SPREADS = np.array([0.05, 0.05, 0.6, 0.6])  # Most rows of a table may be alike.
_SAMPLED_CELLS = 40_000, 250_000  # More see a little more dependence in a wide table, slowly.
_MEASURED_ROWS = 512  # For the views' centres and spreads. More gain nothing.
_LINE_SPREAD = 0.7  # Along one number, most rows are so crowded that their distances hardly vary.


@record
class Margins:
    """Each cell's cost in nats, taken alone."""

    knots: Array  # (numbers, knots) warped values, rising.
    number_costs: Array  # (numbers, knots)
    label_costs: Array  # (labels,)
    typical: Array  # (numbers + categories,) the mean costs, which a blank is given.

    def costs(self, points: Points) -> Array:
        labels = points.labels
        known, typical = self.label_costs[np.maximum(labels, 0)], self.typical[len(self.knots) :]
        totals = np.where(labels < 0, typical, known).sum(1)
        _add_interpolated(self.knots, self.number_costs, self.typical, points.numbers, totals)
        return totals


@record
class Views:
    """A row is as odd as the strongest case against it, and a case as its weakest claim."""

    warping: Warping
    margins: list[Margins]
    mixtures: list[TrimmedMixture]
    neighbourhoods: list[Neighbourhood]
    cases: list[Array]  # (claims, costs + 1): the weight of each cost, and then a constant.
    unexpected_costs: Array  # (columns,) for a new label or a changed constant.

    def costs(self, cells: Array, points: Points) -> Array:
        """(costs, rows), in the order of the fields."""
        found = [density.costs(points) for density in self.margins + self.mixtures]
        found += [part.costs(self.filled(cells, points)) for part in self.neighbourhoods]
        return np.vstack(found)

    def filled(self, cells: Array, points: Points) -> Array:
        """The cells with each blank or new label as the mixture expects it."""
        rows = np.flatnonzero(np.isnan(points.numbers).any(1) | (points.labels < 0).any(1))
        if len(rows):
            cells = cells.copy()
            cells[rows] = self.warping.cells(self.mixtures[0].filled(points.take(rows)))
        return cells

    def score(self, cells: Array) -> Array:
        """Minus the number of spreads by which a row is odder than the median one."""
        points, layout = self.warping.points(cells), self.warping.layout
        costs = self.costs(cells, points)
        oddness = np.max([(case[:, :-1] @ costs + case[:, -1:]).min(0) for case in self.cases], 0)
        is_changed = cells[:, layout.constants] != layout.constant_cells
        if len(rows := np.flatnonzero((points.labels < 0).any(1) | is_changed.any(1))):
            oddness[rows] += layout.unexpected(cells[rows]) @ self.unexpected_costs
        return -oddness


def sample_size(columns: int) -> int:
    """How many rows the fit looks at: what the mixture needs, and more where they are cheap."""
    least, most = np.array(_SAMPLED_CELLS) / max(columns, 1)
    return int(np.clip(np.clip(6 * columns**1.5, least, most), 1500, 4096))


def fit_views(columns: list[Column], sample: Array, rng: np.random.Generator) -> Views:
    """`sample` holds cells in random order."""
    warping, mixture, spread = fit_trimmed(columns, sample, rng)
    margins = _fit_margins(spread, warping.layout.label_starts, len(sample))
    views = Views(warping, [margins], [mixture], [], [], _unexpected_costs(warping, sample))
    filled, gappy = sample.copy(), np.isnan(sample).any(1)
    if gappy.any():
        filled[gappy] = views.filled(sample[gappy], warping.points(sample[gappy]))
    neighbourhood = fit_neighbourhood(columns, filled, rng)
    views = replace(views, neighbourhoods=[neighbourhood])
    some = slice(None, None, math.ceil(len(sample) / _MEASURED_ROWS))
    costs = views.costs(sample[some], warping.points(sample[some]))
    as_new = np.r_[costs[:2], neighbourhood.costs(filled[some], are_known=True)]
    return replace(views, cases=_cases(costs, as_new, len(warping.layout.numbers)))


def _cases(costs: Array, as_new: Array, numbers: int) -> list[Array]:
    """The worst of distance, isolation and rare values, plus whatever a rare combination adds.

    The views are weighed on rows `as_new`, and the median of the training rows' `costs` scores 0.
    """
    # Anomalies hardly move these quantiles.
    low, centres, high = np.quantile(_VIEWS @ as_new, [0.1, 0.5, 0.8], axis=1)
    least = np.maximum(_LEAST_SPREADS, _LINE_SPREAD * (numbers == 1) * np.array([1, 1, 0, 0]))
    claims = np.c_[_VIEWS, -centres] / np.maximum((high - low) / 2, least)[:, None]
    claims[:, -1] -= _HANDICAPS
    cases = np.r_[claims[:-1], claims[:-1] + _COMBINATION * claims[-1]]
    cases[:, -1] -= np.median((cases[:, :-1] @ costs + cases[:, -1:]).max(0))
    return list(cases[:, None])


def _fit_margins(points: Points, label_starts: Array, rows: int) -> Margins:
    """Frequencies of labels, and a kernel estimate with heavy tails for each number."""
    edges, d = np.r_[(_KNOTS[1:] + _KNOTS[:-1]) / 2, np.nan], points.numbers.shape[1]
    shares = np.zeros((d, len(_KNOTS)))
    for share, values in zip(shares, np.sort(points.numbers.T), strict=True):
        below = values.searchsorted(edges)
        share += np.diff(below, prepend=0) / below[-1]
    bandwidths = (_KNOTS[:, None] - _KNOTS) * rows**0.2  # Scott's rule.
    number_costs = -np.log(shares @ (1 + bandwidths**2 / 4) ** -2.5)
    counts = np.bincount(points.labels[points.labels >= 0], minlength=label_starts[-1]) + 0.5
    frequencies = counts / np.add.reduceat(counts, label_starts[:-1]).repeat(np.diff(label_starts))
    entropies = np.add.reduceat(entr(frequencies), label_starts[:-1])
    typical = np.r_[(shares * number_costs).sum(1), entropies]
    return Margins(np.tile(_KNOTS, (d, 1)), number_costs, -np.log(frequencies), typical)


def _unexpected_costs(warping: Warping, sample: Array) -> Array:
    """Minus the log of Good and Turing's chance of something new in each column."""
    singles = np.zeros(len(warping.columns))
    for j in warping.layout.categories:
        singles[j] = np.count_nonzero(np.unique(sample[:, j], return_counts=True)[1] == 1)
    return np.log((len(sample) + 1) / (singles + 0.25))


@kernel
def _add_interpolated(
    knots: Array, costs: Array, typical: Array, numbers: Array, totals: Array
) -> None:
    """Like `np.interp`, but all the rows bisect in step, with no branch to mispredict."""
    values, places = np.empty(len(numbers)), np.empty(len(numbers), np.uint64)
    for j in range(len(knots)):
        for i in range(len(numbers)):
            values[i], places[i] = numbers[i, j], 0
        span = knots.shape[1] - 1
        while span > 1:
            half = np.uint64(span >> 1)
            for i in range(len(values)):
                places[i] += half * np.uint64(knots[j, places[i] + half] <= values[i])
            span -= span >> 1
        for i in range(len(values)):
            this, following = places[i], places[i] + np.uint64(1)
            width = max(knots[j, following] - knots[j, this], 1e-100)
            share = min(max((values[i] - knots[j, this]) / width, 0.0), 1.0)
            cost = (1 - share) * costs[j, this] + share * costs[j, following]
            totals[i] += typical[j] if math.isnan(values[i]) else cost
