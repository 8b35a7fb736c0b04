"""What the mixture expects of one column, given some of the others, for a block of rows."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import inlined, kernel, scalar
from infomax.core.scratch import scratch
from infomax.core.simd import RUN64, add_up, aligned, larger, load, root, store, zeros
from infomax.density.mixture.components import (
    Distances,
    Mixture,
    Points,
    posterior,
    without_each_number,
)
from infomax.density.mixture.residuals import (
    CONSTANT,
    IN_Z,
    MOST_CARRIED,
    Residuals,
    residual,
    retire,
    settle,
)
from infomax.density.mixture.student import (
    BROAD_FLOOR,
    FLOOR,
    OFFSET,
    SLOPE,
    WEIGHT,
    WORK_ROWS,
    evaluate,
    solve,
    tail_curves,
)

_SLIGHT = 1e-4  # A component with less weight is left out of a forecast.
_NO_MOMENTS = np.zeros((2, 0))


class Forecast(NamedTuple):
    """For a number, a mixture of t distributions a row. For a label, only the weights count."""

    parts: Array  # (rows, 3, padded K): WEIGHT, OFFSET and SLOPE of each component.
    counts: Array  # (rows,) how many components matter, in whole runs.
    curves: Array  # Tail curves, by degrees of freedom.
    which: Array  # (rows,) each row's curve.
    moments: Array  # (2, rows): a number's mean, and about its standard deviation.

    @staticmethod
    def for_label(shares: Array, curves: Array) -> "Forecast":
        """What a label does not use has the types of a number's, so one kernel serves both."""
        unused = np.zeros(len(shares), int)
        return Forecast(shares[:, None], unused, curves, unused, _NO_MOMENTS)

    @staticmethod
    def for_number(parts: Array, curves: Array, which: Array) -> "Forecast":
        """One for a kernel to fill in."""
        return Forecast(parts, np.empty_like(which), curves, which, np.empty((2, len(parts))))

    def logits(self, z: Array) -> tuple[Array, Array]:
        """The logit of the distribution function at each z that is not NaN, and its slope."""
        found = np.full((2, len(z)), np.nan)
        _logits(self, np.ascontiguousarray(z), found)
        return found[0], found[1]

    def quantiles(self, logits: Array) -> Array:
        found = np.full(len(logits), np.nan)
        _quantiles(self, np.ascontiguousarray(logits), found)
        return found


class Walk:
    """A block of rows whose cells become known one by one: numbers in order, labels at any time."""

    def __init__(self, mixture: Mixture, n_rows: int, most_blanks: int = 0) -> None:
        """Room for more than `most_blanks` in a row is made when it is needed, which is slow."""
        self._mixture, self._column = mixture, 0
        count, (_, d, size) = len(mixture.weights), mixture.affine.shape
        self._shares, self._narrow = aligned((2, n_rows, size))
        self._shares[:] = np.append(mixture.weights, np.zeros(size - count))
        self._narrow[:] = mixture.dof**-0.5
        # Rows without blanks share a last slot: their residuals are quicker to redo than to fetch.
        self._system = Residuals.start(mixture, n_rows + 1, most_blanks)
        self._n_blank, self._n_seen = np.zeros(n_rows, int), np.zeros(n_rows, int)
        self._parts, self._curves = aligned((n_rows, 3, size)), tail_curves(mixture.dof, d)

    def forecast_label(self) -> Forecast:
        return Forecast.for_label(self._shares, self._curves)

    def observe_label(self, labels: Array) -> None:
        """`labels` are rows of the mixture's tables, or negative if unknown."""
        _observe_label(self._shares, self._mixture.padded_tables, labels)

    def forecast_number(self) -> Forecast:
        j, broad = self._column, len(self._mixture.weights) - 1
        found = Forecast.for_number(self._parts, self._curves, self._n_seen)
        _forecast(self._system, j, self._n_blank, self._shares, self._narrow, broad, found)
        return found

    def observe_number(self, z: Array) -> None:
        """Follows `forecast_number`. A blank is marginalised."""
        z, is_seen = np.ascontiguousarray(z), ~np.isnan(z)
        self._system = self._system.with_room(int((self._n_blank + ~is_seen).max(initial=0)))
        counts = self._n_blank, self._n_seen
        _observe(self._system, self._column, counts, self._shares, self._narrow, self._curves, z)
        if self._column >= MOST_CARRIED:
            retire(self._system, self._column, self._n_blank, self._shares)
        self._n_seen = self._n_seen + is_seen
        self._column += 1


class Surroundings:
    """Forecasts of a block's blanks, or of `every` cell, each given the rest of its row."""

    def __init__(self, mixture: Mixture, points: Points, every: bool) -> None:
        self._mixture, self._points, self._every = mixture, points, every
        self._whole = mixture.distances(points)
        self._curves = tail_curves(mixture.dof, points.numbers.shape[1])
        self._size = len(mixture.weights) + -len(mixture.weights) % RUN64

    @cached_property
    def _conditionals(self) -> tuple[Array, Array, Array]:
        numbers = self._points.numbers
        places = np.cumsum(np.isnan(numbers) | self._every).reshape(numbers.shape) - 1
        return places, *self._mixture.conditionals(numbers, self._every)

    def of_number(self, place: int, rows: Array | slice) -> Forecast:
        places, centres, spreads = self._conditionals
        centres, spreads = centres[places[rows, place]], spreads[places[rows, place]]
        others, dof = Distances(*(part[rows] for part in self._whole)), self._mixture.dof
        if self._every:
            others = without_each_number(
                self._points.numbers[rows, place, None], others, centres, spreads
            )
        parts = np.empty((len(centres), 3, self._size))
        found = Forecast.for_number(parts, self._curves, others.present)
        self._mixture.pool(shares := posterior(others, dof)[1])
        _from_centres(shares, centres, spreads, dof + others.squared, found)
        return found

    def of_label(self, place: int | None, rows: Array | slice) -> Forecast:
        shares = self._shares[rows]
        if place is not None and self._every:
            labels = self._points.labels[rows, place]
            shares = shares / np.where(labels[:, None] >= 0, self._mixture.tables[labels], 1)
        padded = np.zeros((len(shares), self._size))
        np.divide(shares, shares.sum(1, keepdims=True), out=padded[:, : shares.shape[1]])
        return Forecast.for_label(padded, self._curves)

    @cached_property
    def _shares(self) -> Array:
        return posterior(self._whole, self._mixture.dof)[1]


@scalar
def enter(forecast: Forecast, i: int, work: Array) -> int:
    """Copy a row's mixture to a work array, and give its number of components."""
    for k in range(0, forecast.counts[i], RUN64):
        store(work, (WEIGHT, k), load(forecast.parts, (i, WEIGHT, k)))
        store(work, (OFFSET, k), load(forecast.parts, (i, OFFSET, k)))
        store(work, (SLOPE, k), load(forecast.parts, (i, SLOPE, k)))
    return forecast.counts[i]


@kernel
def _forecast(
    system: Residuals,
    j: int,
    n_blank: Array,
    shares: Array,
    narrow: Array,
    broad: int,
    found: Forecast,
) -> None:
    equations, size = system.equations, shares.shape[1]
    kept, lines = scratch(size + RUN64, np.uint64), scratch((2, size))
    for i in range(len(shares)):
        m = n_blank[i]
        slot = i if m else len(shares)
        residual(system, i, slot, j, m)
        for k in range(0, size, RUN64):
            shrink = load(narrow, (i, k))
            store(lines, (0, k), load(equations, (slot, m, CONSTANT, k)) * shrink)
            store(lines, (1, k), load(equations, (slot, m, IN_Z, k)) * shrink)
        _keep_likely(shares, lines, broad, i, kept, found)


@kernel
def _from_centres(
    shares: Array, centres: Array, spreads: Array, widening: Array, found: Forecast
) -> None:
    count = shares.shape[1]
    kept, lines = scratch(count + RUN64, np.uint64), scratch((2, count))
    for i in range(len(shares)):
        for k in range(count):
            lines[1, k] = 1.0 / (spreads[i, k] * math.sqrt(widening[i, k]))
            lines[0, k] = -centres[i, k] * lines[1, k]
        _keep_likely(shares, lines, count - 1, i, kept, found)


@kernel
def _keep_likely(
    shares: Array, lines: Array, broad: int, i: int, kept: Array, found: Forecast
) -> None:
    """Write down the components that matter, and the broad one, so that all is possible."""
    parts, count, total = found.parts, np.uint64(0), 0.0
    for k in range(broad):
        kept[count] = k
        count += np.uint64(shares[i, k] > _SLIGHT)
    for n in range(RUN64):
        kept[count + np.uint64(n)] = broad
    last = np.int64(count)
    found.counts[i] = size = (last + RUN64) // RUN64 * RUN64
    for n in range(size):
        k = kept[n]
        parts[i, WEIGHT, n] = shares[i, k] if n < last else 0.0
        parts[i, OFFSET, n], parts[i, SLOPE, n] = lines[0, k], lines[1, k]
        total += parts[i, WEIGHT, n]
    parts[i, WEIGHT, last] = max(shares[i, broad], BROAD_FLOOR)
    inverse = 1.0 / (total + parts[i, WEIGHT, last])
    centres = squares = zeros(parts)
    inverse_dof = 1.0 / found.curves[found.which[i], 0]
    for n in range(0, size, RUN64):
        scale, weight = 1.0 / load(parts, (i, SLOPE, n)), load(parts, (i, WEIGHT, n)) * inverse
        store(parts, (i, WEIGHT, n), weight)
        opposite = load(parts, (i, OFFSET, n)) * scale
        centres -= weight * opposite
        squares += weight * (opposite * opposite + scale * scale * inverse_dof)
    mean, second = add_up(centres), add_up(squares)
    found.moments[0, i] = mean
    found.moments[1, i] = math.sqrt(max(second - mean * mean, 1e-14 * second))


@kernel
def _observe(
    system: Residuals,
    j: int,
    counts: tuple[Array, Array],
    shares: Array,
    narrow: Array,
    curves: Array,
    z: Array,
) -> None:
    equations, (n_blank, n_seen) = system.equations, counts
    for i in range(len(shares)):
        m, summed = n_blank[i], zeros(shares)
        slot = i if m or math.isnan(z[i]) else len(shares)
        if not m:
            residual(system, i, slot, j, m)
        if not math.isnan(z[i]):
            exponent, least = int(curves[n_seen[i], 0]) + 1, curves[n_seen[i], 3]
            for k in range(0, shares.shape[1], RUN64):
                shrink, slope = load(narrow, (i, k)), load(equations, (slot, m, IN_Z, k))
                standard = (load(equations, (slot, m, CONSTANT, k)) + slope * z[i]) * shrink
                cosine = 1.0 / root(1.0 + standard * standard)
                store(narrow, (i, k), shrink * cosine)
                share, power = larger(load(shares, (i, k)), FLOOR) * slope * shrink, exponent
                cosine = larger(cosine, math.sqrt(least))
                while power:
                    if power & 1:
                        share *= cosine
                    power >>= 1
                    if power:
                        cosine *= cosine
                store(shares, (i, k), share)
                summed += share
            _normalise(shares, i, add_up(summed))
        settle(system, i, j, m, z[i])
        n_blank[i] = m + math.isnan(z[i])


@kernel
def _observe_label(shares: Array, tables: Array, labels: Array) -> None:
    for i in range(len(shares)):
        if labels[i] >= 0:
            summed = zeros(shares)
            for k in range(0, shares.shape[1], RUN64):
                share = larger(load(shares, (i, k)), FLOOR) * load(tables, (labels[i], k))
                store(shares, (i, k), share)
                summed += share
            _normalise(shares, i, add_up(summed))


@inlined
def _normalise(shares: Array, i: int, total: float) -> None:
    for k in range(0, shares.shape[1], RUN64):
        store(shares, (i, k), load(shares, (i, k)) * (1.0 / total))


@kernel
def _logits(forecast: Forecast, z: Array, found: Array) -> None:
    work = scratch((WORK_ROWS, forecast.parts.shape[2]))
    for i in range(len(z)):
        if not math.isnan(z[i]):
            count, curve = enter(forecast, i, work), forecast.curves[forecast.which[i]]
            found[0, i], found[1, i], _ = evaluate(work, count, curve, z[i])


@kernel
def _quantiles(forecast: Forecast, logits: Array, found: Array) -> None:
    work = scratch((WORK_ROWS, forecast.parts.shape[2]))
    for i in range(len(logits)):
        if not math.isnan(logits[i]):
            count, curve = enter(forecast, i, work), forecast.curves[forecast.which[i]]
            found[i] = solve(work, count, curve, logits[i])[0]
