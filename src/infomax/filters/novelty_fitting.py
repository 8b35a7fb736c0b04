"""Fitting the novelty detector's mixtures to rows among which there may be anomalies.

Each mixture grows from the one before by splitting, and sees only the rows which that one found
ordinary. A cluster of anomalies that is left out early so never gets a component of its own.
"""

import math
from dataclasses import replace

import numpy as np

from infomax.aliases import Array
from infomax.filters.density import em
from infomax.filters.density.columns import Column
from infomax.filters.density.layout import Layout
from infomax.filters.density.mixture import Mixture, Points
from infomax.filters.density.warp import Splines, gentle
from infomax.filters.novelty_views import Margins, Views, calibrate, filled_log_density
from infomax.parallel import parallel_map

_BATCH = 1024
_ENOUGH_DRAWS = 1500
_QUANTILES = 48
_BLUR = 1.4  # Standard deviations of each warped column.


def sample_size(columns: int) -> int:
    """How many rows the fit looks at."""
    return int(np.clip(max(40_000 / max(columns, 1), 6 * columns**1.5), 1500, 4096))


def fit_views(columns: list[Column], sample: Array, rng: np.random.Generator) -> Views:
    """`sample` holds cells in random order."""
    layout = Layout(columns)
    opened = layout.open(np.tile(sample, (math.ceil(_ENOUGH_DRAWS / len(sample)), 1)))
    numbers, labels = opened.spread(rng)
    ordered = [np.sort(column[~np.isnan(column)]) for column in numbers[: len(sample)].T]
    warp = Splines.join(parallel_map(gentle, ordered))
    shares = (np.arange(_QUANTILES + 1) + 0.5) / (_QUANTILES + 1)
    picked = [values[(shares * len(values)).astype(int)] for values in ordered]
    quantiles = warp.apply(np.reshape(picked, (len(picked), len(shares))).T)[0].T

    grower = _Grower(Points(warp.apply(numbers)[0], labels), layout.label_starts, len(sample), rng)
    sharp, margins = grower.sharp(quantiles)
    views = Views(
        columns,
        warp,
        quantiles[:, _QUANTILES // 2].copy(),
        grower.blurred(),
        sharp,
        margins,
        _unexpected_costs(layout, sample),
        np.zeros(4),
        np.ones(4),
    )
    centres, spreads = calibrate(views.oddness(sample))
    return replace(views, centres=centres, spreads=spreads)


def _unexpected_costs(layout: Layout, sample: Array) -> Array:
    """Minus the log of Good and Turing's chance of something new in each column."""
    singles = np.zeros(len(layout.columns))
    for j in layout.categories:
        singles[j] = np.count_nonzero(np.unique(sample[:, j], return_counts=True)[1] == 1)
    return np.log((len(sample) + 1) / (singles + 0.25))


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

    def sharp(self, quantiles: Array) -> tuple[Mixture, Margins]:
        even = np.broadcast_to(0.9 * np.sinh(np.linspace(-3, 3, 65)), (self.d, 65))
        order = np.argsort(knots := np.hstack([quantiles, even]), axis=1)
        knots, is_quantile = np.take_along_axis(knots, order, 1), order <= _QUANTILES
        points, frame = self.points, em.Frame.around(self.points.numbers)
        mixture, kept = self._seed(frame, dof=10), points
        for _ in range(4 if len(self.incomplete) else 0):
            mixture = self._train(mixture, frame, points, 2)
            self._redraw(mixture)
        most_labels = np.diff(self.label_starts).max(initial=0)
        sizes = self._sizes(np.clip(4 * most_labels, 32 if self.d <= 5 else 16, 64))
        for size in sizes:
            mixture = self._train(em.split(mixture, size, self.rng), frame, kept, 10)
            self._redraw(mixture)
            margins = Margins.of(mixture, knots, is_quantile)
            apart = margins.of_numbers(points.numbers) + margins.of_labels(points.labels)
            kept = points.take(_plausible(filled_log_density(mixture, points) - apart))
        mixture = self._train(mixture, frame, kept, 4)
        return mixture, Margins.of(mixture, knots, is_quantile)

    def blurred(self) -> Mixture:
        numbers, labels = self.points
        points = Points(numbers + _BLUR * self.rng.standard_normal(numbers.shape), labels)
        frame = em.Frame.around(points.numbers)
        mixture, kept = self._seed(frame, dof=4), points
        for size in self._sizes(2):
            mixture = self._train(em.split(mixture, size, self.rng), frame, kept, 5)
            log_density = filled_log_density(mixture, self.points)
            kept = points.take(log_density >= np.quantile(log_density, 0.15))
        return self._train(mixture, frame, kept, 4)

    def _sizes(self, most: int) -> list[int]:
        """Powers of two, as far as the rows support them and the columns make them affordable."""
        most = int(max(1, min(most, self.rows / self.needed, max(2, 3000 / (self.d**2 + 1)))))
        return [2**power for power in range(most.bit_length())]

    def _seed(self, frame: em.Frame, dof: int) -> Mixture:
        sizes = np.diff(self.label_starts)
        even = 1 / np.repeat(sizes, sizes)[:, None]
        return Mixture(
            np.ones(1), frame.centre[None], frame.whiten_t.T[None], dof, even, self.label_starts
        )

    def _train(self, mixture: Mixture, frame: em.Frame, points: Points, steps: int) -> Mixture:
        n = len(points.numbers)
        batches = np.full(steps if len(mixture.weights) > 1 else 2, min(n, _BATCH))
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
