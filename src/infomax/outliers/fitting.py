"""Fitting the novelty detector's mixtures to rows among which there may be anomalies.

Each mixture grows from the one before by splitting, and sees only the rows which that one found
ordinary. A cluster of anomalies that is left out early so never gets a component of its own.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import betaln, entr, ndtri

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.mixture import em
from infomax.density.mixture.components import Mixture, Points
from infomax.density.mixture.dequantisation import Dequantiser
from infomax.density.mixture.splitting import split
from infomax.density.mixture.warp import Splines, gentle
from infomax.outliers.views import Margins, Views, filled_log_density

_BATCH = 1024
_TAIL_BEND = 0.1  # Nearly straight, so that a gross error stays far out.
_LEAST_SPREADS = np.array([0.4, 0.2, 0.6, 0.6])  # Nats. Most rows of a table may be alike.
_ODD_SPREADS = 5.0
_ENOUGH_DRAWS = 1500
_QUANTILES = 64
_BLUR = 1.4  # Standard deviations of each warped column.


def sample_size(columns: int) -> int:
    """How many rows the fit looks at."""
    return int(np.clip(max(40_000 / max(columns, 1), 6 * columns**1.5), 1500, 4096))


def fit_views(
    columns: list[Column], sample: Array, rng: np.random.Generator
) -> tuple[Views, float]:
    """The views, and the score below which a row is odd. `sample` holds cells in random order."""
    layout = Dequantiser(columns)
    opened = layout.open(np.tile(sample, (math.ceil(_ENOUGH_DRAWS / len(sample)), 1)))
    numbers, labels = opened.spread(rng)
    ordered = [_bulk(column) for column in numbers[: len(sample)].T]
    warp = Splines.join(parallel_map(gentle, ordered), _TAIL_BEND)
    grower = _Grower(Points(warp.apply(numbers)[0], labels), layout.label_starts, len(sample), rng)
    sharp, margins = grower.sharp(_Tabulator(ordered, warp))
    unexpected = _unexpected_costs(layout, sample)
    views = Views(
        columns, warp, grower.blurred(), sharp, margins, unexpected, np.zeros(4), np.ones(4), 0.0
    )
    return _calibrate(views, views.oddness(sample), overfitted=len(sample) < grower.needed)


def _calibrate(views: Views, oddness: Array, overfitted: bool) -> tuple[Views, float]:
    """Scale each view by quantiles that anomalies hardly move, and set the thresholds."""
    low, centres, high = np.quantile(oddness, [0.1, 0.5, 0.8], axis=0)
    spreads = np.maximum((high - low) / 2, _LEAST_SPREADS)
    far_cells, far_row, _, together = ((oddness - centres) / spreads).T
    # A combination is suspect as it nears being rarer than chance would make it. Rows that were
    # too few for their columns fit better than new ones will.
    suspect = np.clip(-centres[3] / spreads[3], 1.5, 4.0) - 0.75 + 1.5 * overfitted
    # Where the plain anomalies are broken combinations more than far rows, milder ones count too.
    broken, far = np.sum(together > suspect + 3), np.sum(far_cells + far_row > 8)
    alertness = np.clip(5 * broken / (broken + far + 5) - 1, 0, 1)
    calibrated = replace(
        views, centres=centres, spreads=spreads, suspect=float(suspect - alertness)
    )
    return calibrated, -float(_ODD_SPREADS + 2 * alertness)


def _unexpected_costs(layout: Dequantiser, sample: Array) -> Array:
    """Minus the log of Good and Turing's chance of something new in each column."""
    singles = np.zeros(len(layout.columns))
    for j in layout.categories:
        singles[j] = np.count_nonzero(np.unique(sample[:, j], return_counts=True)[1] == 1)
    return np.log((len(sample) + 1) / (singles + 0.25))


class _Tabulator:
    """Tables of each column's costs, at its quantiles and at knots that reach far beyond them."""

    def __init__(self, ordered: list[Array], warp: Splines) -> None:
        d, shares = len(ordered), (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        quantiles = np.reshape([v[(shares * len(v)).astype(int)] for v in ordered], (d, _QUANTILES))
        even = np.tile(0.9 * np.sinh(np.linspace(-3, 3, 65)), (d, 1))
        knots = np.hstack([warp.apply(quantiles.T)[0].T, even])
        order = knots.argsort(axis=1)
        self.knots, self.is_quantile = np.take_along_axis(knots, order, 1), order < _QUANTILES
        unwarped = warp.apply(self.knots.T, inverse=True)[0].T
        self.far = np.reshape(list(map(_far_costs, ordered, unwarped)), knots.shape)

    def margins(self, mixture: Mixture) -> Margins:
        scales, dof = np.linalg.norm(mixture.roots, axis=2).T[:, :, None], mixture.dof
        residuals = (self.knots[:, None] - mixture.means.T[:, :, None]) / scales
        heights = np.exp(-(dof + 1) / 2 * np.log1p(residuals**2 / dof)) / scales
        rare = betaln(0.5, dof / 2) + math.log(dof) / 2 - np.log(mixture.weights @ heights)
        costs, frequencies = np.stack([self.far, rare], axis=2), mixture.tables @ mixture.weights
        of_numbers = (costs * self.is_quantile[:, :, None]).sum(1) / _QUANTILES
        of_labels = np.diff(np.r_[0, np.cumsum(entr(frequencies))][mixture.label_starts])
        typical = np.vstack([of_numbers, np.c_[of_labels, of_labels]])
        return Margins(self.knots, costs, -np.log(frequencies), typical)


def _far_costs(ordered: Array, values: Array) -> Array:
    """The mean of two costs: by rank, which ignores skew, and by distance, which sees gaps."""
    n = len(ordered)
    scores = ndtri(np.interp(values, ordered, (np.arange(n) + 0.5) / n))
    span = ordered[-1] - ordered[0] or 1.0
    distances = (values - ordered[n // 2]) / span / (((ordered - ordered[0]) / span).std() or 1.0)
    return (scores**2 / 2 + 4.5 * np.log1p(distances**2 / 8)) / 2


class _Grower:
    """`points` are warped, and repeat the `rows` real ones if those are few."""

    def __init__(
        self, points: Points, label_starts: Array, rows: int, rng: np.random.Generator
    ) -> None:
        self.points, self.label_starts, self.rows, self.rng = points, label_starts, rows, rng
        self.d = d = points.numbers.shape[1]
        self.blank = np.isnan(points.numbers)
        self.incomplete = np.flatnonzero(self.blank.any(1))
        points.numbers[self.blank] = rng.standard_normal(np.count_nonzero(self.blank))
        # With fewer rows than this to a component, new rows would look odder than those it saw.
        self.needed = 2 * d**1.5 + 20
        crowding = min(self.needed / rows, 4) ** 2
        self.prior = em.Prior(4.0 + d, 0.03 + (self.needed - 20) * crowding, 1.0)

    def sharp(self, tabulator: _Tabulator) -> tuple[Mixture, Margins]:
        points, frame = self.points, em.WhiteBasis.around(self.points.numbers)
        mixture, kept = frame.one_component(10, self.label_starts), points
        for _ in range(4 if len(self.incomplete) else 0):
            mixture = self._train(mixture, frame, points, 2)
            self._redraw(mixture)
        most_labels = np.diff(self.label_starts).max(initial=0)
        sizes = self._sizes(np.clip(4 * most_labels, 32 if self.d <= 5 else 16, 64))
        for size in sizes:
            mixture = self._train(split(mixture, size, self.rng), frame, kept, 10)
            self._redraw(mixture)
            rare_values = tabulator.margins(mixture).costs(points)[:, 1]
            kept = points.take(_plausible(filled_log_density(mixture, points) + rare_values))
        mixture = self._train(mixture, frame, kept, 4)
        return mixture, tabulator.margins(mixture)

    def blurred(self) -> Mixture:
        numbers, labels = self.points
        points = Points(numbers + _BLUR * self.rng.standard_normal(numbers.shape), labels)
        frame = em.WhiteBasis.around(points.numbers)
        mixture, kept = frame.one_component(4, self.label_starts), points
        for size in self._sizes(2):
            mixture = self._train(split(mixture, size, self.rng), frame, kept, 5)
            log_density = filled_log_density(mixture, self.points)
            kept = points.take(log_density >= np.quantile(log_density, 0.15))
        return self._train(mixture, frame, kept, 4)

    def _sizes(self, most: int) -> list[int]:
        """Powers of two, as far as the rows support them and the columns make them affordable."""
        most = int(max(1, min(most, self.rows / self.needed, max(2, 3000 / (self.d**2 + 1)))))
        return [2**power for power in range(most.bit_length())]

    def _train(self, mixture: Mixture, frame: em.WhiteBasis, points: Points, steps: int) -> Mixture:
        n, size = len(points.numbers), len(mixture.weights)
        batch = max(min(_BATCH, 256 + 96 * size), 5 * self.d * size)
        batches = np.full(steps if size > 1 else 2, min(n, batch))
        batches[-1] = n
        start = int(self.rng.integers(n))
        sums = em.iterate(
            mixture, frame, frame.enter(points), self.prior, batches, start, self.rows
        )
        return em.maximise(sums, mixture, frame, self.prior)

    def _redraw(self, mixture: Mixture) -> None:
        if len(rows := self.incomplete):
            numbers, labels = self.points.take(rows)
            hidden = Points(np.where(self.blank[rows], np.nan, numbers), labels)
            drawn = np.clip(mixture.complete(hidden, self.rng).numbers, -8, 8)
            self.points.numbers[rows] = np.where(self.blank[rows], drawn, numbers)


def _plausible(log_ratios: Array) -> Array:
    """All rows but those, at most a twentieth, whose values meet far less often than by chance."""
    least, low, middle, high = np.quantile(log_ratios, [0.05, 0.2, 0.5, 0.9])
    spread = (high - low) / 2
    cut = max(min(-2, middle - 2.5 * spread), middle - 6 * max(spread, 0.6))
    return log_ratios >= min(cut, least)


def _bulk(column: Array) -> Array:
    """The values in order, but for gross errors, such as 9999, that would set the scale."""
    ordered = np.sort(column)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    few = max(len(ordered) // 50, min(3, len(ordered) // 5))
    low, high = ordered[few], ordered[-1 - few]
    reach = 20 * (high - low) or np.inf
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]
