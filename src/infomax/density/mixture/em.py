"""Expectation-maximisation for one mixture, on complete numbers.

Sweeps run in float32 on globally whitened rows, where that precision is enough. Sums and the
small linear algebra are float64.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from infomax.core.aliases import Array, f32
from infomax.core.compilation import ZERO, inlined, kernel, scalar
from infomax.core.elementary import exp32, log32
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN32, RUN64, add_up, larger, load, repeat, store, zeros
from infomax.density.mixture.components import Mixture, Points
from infomax.density.mixture.triangular import (
    inverse_roots,
    inverses,
    invert_root,
    squared_lengths,
    upper_product,
)

_BLOCK = 128  # Longer sums in float32 would lose more than the M step allows for.
# As plain constants, each of these would compile a kernel anew.
_LOWER, _UPPER = cast(bool, np.False_), cast(bool, np.True_)
_FLOAT32_ROWS = 16 * _BLOCK  # How many are summed before the sums move to float64.
# Most rows are nothing to most components, and are left out of their moments.
_SLIGHT_SHARE = f32(1e-5)
# No direction of the warped space is given less variance, so exact relations stay finite.
VARIANCE_FLOOR = 1e-10


class Prior(NamedTuple):
    """Each strength is a number of imaginary rows that every component also sees."""

    pooling: float  # Rows shaped like the average component, scaled to this one's size.
    ridge: float  # Rows with this component's variances and no correlation.
    smoothing: float  # Rows whose labels follow the whole table's; more if there are many.
    spectral: bool = False  # A lone component has its eigenvalues shrunk, in place of the ridge.


class Statistics(NamedTuple):
    counts: Array  # (K,)
    moments: Array  # (K, terms): tail-weighted sums of 1, the numbers and their products.
    label_counts: Array  # (labels, K)


class WhiteBasis(NamedTuple):
    """The frame: the coordinates in which sweeps run."""

    centre: Array
    whiten_t: Array  # Transposed, to multiply rows.
    colour_t: Array

    @staticmethod
    def around(numbers: Array) -> "WhiteBasis":
        centre = np.ones(len(numbers)) @ numbers / len(numbers)
        centred = numbers - centre
        colour = np.linalg.cholesky(centred.T @ centred / len(centred) + 1e-8 * np.eye(len(centre)))
        return WhiteBasis(centre, inverses(colour[None])[0].T.copy(), colour.T.copy())

    def one_component(self, dof: int, label_starts: Array) -> Mixture:
        """Where training starts: the frame's own shape, with every label equally likely."""
        sizes = np.diff(label_starts)
        even = 1 / np.repeat(sizes, sizes)[:, None]
        return Mixture(
            np.ones(1), self.centre[None], self.whiten_t.T[None], dof, even, label_starts
        )

    def enter(self, points: Points) -> Points:
        whitened = (points.numbers - self.centre) @ self.whiten_t
        return Points(whitened.astype(f32), np.ascontiguousarray(points.labels))


class Sweep:
    """The E step of one mixture, ready to run on many blocks of rows."""

    def __init__(self, mixture: Mixture, frame: WhiteBasis) -> None:
        self._state, self._frame = _enter(mixture, frame), frame

    def expect(self, entered: Points) -> Statistics:
        n = len(entered.numbers)
        return _run(entered, self._state, self._frame, Prior(0.0, 0.0, 0.0), np.array([n]), 0, n)


def iterate(
    mixture: Mixture,
    frame: WhiteBasis,
    entered: Points,
    prior: Prior,
    batches: Array,
    start: int,
    effective_rows: float,
) -> Statistics:
    """Take an EM step on each of successive batches of rows, and return the last statistics.

    Small batches are cheaper than full passes, and their noise shakes the fit out of poor optima.
    """
    return _run(entered, _enter(mixture, frame), frame, prior, batches, start, effective_rows)


def maximise(statistics: Statistics, previous: Mixture, frame: WhiteBasis, prior: Prior) -> Mixture:
    state = _enter(previous, frame)
    spectral = prior.spectral and len(state.weights) == 1
    prior = prior._replace(ridge=0.0) if spectral else prior
    # Each component's size is estimated from its last precision, so repeating refines it.
    for _ in range(2 if len(state.weights) > 1 else 1):
        _update(statistics, frame, prior, state)
    factors = state.factors @ frame.whiten_t.T
    return Mixture(
        state.weights,
        state.means @ frame.colour_t + frame.centre,
        _shrink_spectrum(factors[0], statistics.counts[0]) if spectral else factors,
        previous.dof,
        state.tables,
        previous.label_starts,
    )


def _shrink_spectrum(factor: Array, rows: float) -> Array:
    """Undo the spread that sampling gives eigenvalues, by quadratic-inverse shrinkage.

    This is Ledoit and Wolf (2022), with each column in units of what the others leave unexplained.
    """
    units = np.linalg.norm(factor, axis=0)
    inverse, vectors = np.linalg.eigh((factor / units).T @ (factor / units))
    inverse, ratio = np.maximum(inverse, 1e-14), len(factor) / rows
    width = inverse * (ratio**2 / len(factor)) ** 0.35
    gaps = inverse - inverse[:, None]
    transform = (inverse * (gaps + 1j * width) / (gaps**2 + width**2)).mean(1)
    variances = 1 / (inverse * np.abs(1 - ratio + ratio * transform) ** 2)
    return inverse_roots(((vectors * variances) @ vectors.T)[None]) * units


class _State(NamedTuple):
    """A mixture inside the frame, which kernels change in place."""

    weights: Array
    means: Array
    factors: Array
    dof: float
    tables: Array
    label_starts: Array


def _enter(mixture: Mixture, frame: WhiteBasis) -> _State:
    return _State(
        mixture.weights.copy(),
        (mixture.means - frame.centre) @ frame.whiten_t,
        mixture.factors @ frame.colour_t.T,
        float(mixture.dof),
        mixture.tables.copy(),
        mixture.label_starts,
    )


def _run(
    entered: Points,
    state: _State,
    frame: WhiteBasis,
    prior: Prior,
    batches: Array,
    start: int,
    effective_rows: float,
) -> Statistics:
    """Sweep each batch into running statistics, with an M step between one batch and the next."""
    count, d = state.means.shape
    terms = (d + 1) * (d + 2) // 2
    statistics = Statistics(np.zeros(count), np.zeros((count, terms)), np.zeros(state.tables.shape))
    n = len(entered.numbers)
    # Inside a kernel, this loop would compile the M step a second time.
    for step, rows in enumerate(batches.tolist()):
        if step:
            _update(statistics, frame, prior, state)
        keep = 0.4 if step and rows < n else 0.0
        weight = (1.0 - keep) * effective_rows / rows
        _sweep(entered, start % n, rows, state, keep, weight, statistics)
        start += rows
    return statistics


@kernel
def _sweep(
    points: Points,
    row: int,
    rows: int,
    state: _State,
    keep: float,
    weight: float,
    statistics: Statistics,
) -> None:
    """The E step: `keep` a share of the statistics, and add those of so many rows from `row` on."""
    (numbers, labels), (counts, moments, label_counts) = points, statistics
    (count, d), categories = state.means.shape, labels.shape[1]
    maps = zeroed((count, d + -d % 4, d + 1), f32)
    log_prior, log_tables = scratch((count, 1), f32), scratch((count, len(label_counts)), f32)
    # A block is held twice: in runs of rows for distances, and in runs of columns for moments.
    panels = zeroed((_BLOCK // RUN32, d, RUN32), f32)
    strips = zeroed((d // RUN32 + 1, _BLOCK, RUN32), f32)
    sums = zeroed((count, d // 4 * 4 + 4, len(strips) * RUN32), f32)
    shares, stretch = scratch((count, _BLOCK), f32), scratch((count, _BLOCK), f32)
    top, total = scratch(_BLOCK, f32), scratch(_BLOCK, f32)
    sources, claimed = scratch(_BLOCK, np.uint64), scratch(_BLOCK, np.uint64)
    half = f32((state.dof + d) / 2)
    _pack(state, maps, log_prior)
    for k in range(count):
        counts[k] *= keep
        for label in range(len(label_counts)):
            label_counts[label, k] *= keep
            log_tables[k, label] = log32(f32(state.tables[label, k]))

    for first in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - first)
        padded = size + -size % (2 * RUN32)
        for i in range(size):
            sources[i], strips[0, i, 0] = row, 1
            for a in range(d):
                panels[i // RUN32, a, i % RUN32] = numbers[row, a]
                strips[(a + 1) // RUN32, i, (a + 1) % RUN32] = numbers[row, a]
            row = row + 1 if row + 1 < len(numbers) else 0

        # `stretch` is 1 + (Mahalanobis distance)² / dof.
        squared_lengths(maps, panels, padded, stretch)
        for i in range(_BLOCK):
            top[i], total[i] = -np.inf, 0
        for k in range(count):
            base = log_prior[k, 0]
            for i in range(padded):
                stretch[k, i] += f32(1)
                shares[k, i] = base - half * log32(stretch[k, i])
            for j in range(categories):
                for i in range(size):
                    label = labels[sources[i], j]
                    if label >= 0:
                        shares[k, i] += log_tables[k, label]
            for i in range(0, padded, RUN32):
                store(top, (i,), larger(load(shares, (k, i)), load(top, (i,))))
        for k in range(count):
            for i in range(padded):
                gap = shares[k, i] - top[i]
                shares[k, i] = exp32(gap if gap > f32(-30) else f32(-30))
                total[i] += shares[k, i]
        for i in range(_BLOCK):
            total[i] = f32(1) / total[i] if i < size else f32(0)

        for k in range(count):
            summed, found = zeros(shares), ZERO
            for i in range(0, padded, RUN32):
                share = load(shares, (k, i)) * load(total, (i,))
                summed += share
                store(shares, (k, i), share)
                store(stretch, (k, i), share / load(stretch, (k, i)))
            counts[k] += weight * add_up(summed)
            for i in range(size):
                claimed[np.uint64(found)] = i
                found += shares[k, i] > _SLIGHT_SHARE
            for j in range(categories):
                for n in range(found):
                    label = labels[sources[claimed[n]], j]
                    if label >= 0:
                        label_counts[label, k] += weight * shares[k, claimed[n]]
            _add_products(strips, claimed, found, stretch, k, sums)

        if first + size == rows or (first + size) % _FLOAT32_ROWS == 0:
            for k in range(count):
                term = d + 1
                for a in range(d + 1):
                    for b in range(a + 1):
                        place = term + b - 1 if b else a
                        moments[k, place] = keep * moments[k, place] + weight * sums[k, a, b]
                        sums[k, a, b] = 0
                    term += a
            keep = 1.0


@inlined
def _add_products(
    strips: Array, rows: Array, count: int, weights: Array, k: int, sums: Array
) -> None:
    """Add the weighted outer products of `rows[:count]` to the lower triangle of `sums[k]`."""
    for a in range(0, sums.shape[1], 4):
        own, lane = a // RUN32, a % RUN32
        for strip in range(own + 1):
            first = second = third = fourth = zeros(strips)
            for n in range(count):
                i = rows[n]
                x = load(strips, (strip, i, 0)) * repeat(weights, (k, i))
                first += repeat(strips, (own, i, lane)) * x
                second += repeat(strips, (own, i, lane + 1)) * x
                third += repeat(strips, (own, i, lane + 2)) * x
                fourth += repeat(strips, (own, i, lane + 3)) * x
            b = strip * RUN32
            store(sums, (k, a, b), load(sums, (k, a, b)) + first)
            store(sums, (k, a + 1, b), load(sums, (k, a + 1, b)) + second)
            store(sums, (k, a + 2, b), load(sums, (k, a + 2, b)) + third)
            store(sums, (k, a + 3, b), load(sums, (k, a + 3, b)) + fourth)


@scalar
def _pack(state: _State, maps: Array, log_prior: Array) -> None:
    """Write each component as the map from a row to its residuals over √dof."""
    means, factors = state.means, state.factors
    count, d = means.shape
    for k in range(count):
        log_weight = math.log(state.weights[k])
        for a in range(d):
            log_weight += math.log(factors[k, a, a])
            pull = 0.0
            for b in range(a + 1):
                entry = factors[k, a, b] / math.sqrt(state.dof)
                maps[k, a, 1 + b] = entry
                pull += entry * means[k, b]
            maps[k, a, 0] = -pull
        log_prior[k, 0] = log_weight


@kernel
def _update(statistics: Statistics, frame: WhiteBasis, prior: Prior, state: _State) -> None:
    """The M step."""
    counts, moments, label_counts = statistics
    means, factors = state.means, state.factors
    count, d = means.shape
    side = d + -d % RUN64
    scales, work = zeroed((count, side, side)), zeroed((6, side, side))
    pooled, colour_t, whiten_t = work[0], work[1], work[2]
    factor, weighted, product = work[3], work[4], work[5]
    for a in range(d):
        for b in range(d):
            colour_t[a, b], whiten_t[a, b] = frame.colour_t[a, b], frame.whiten_t[a, b]
    rows = 1e-3 * count
    for k in range(count):
        rows += counts[k]
    for k in range(count):
        share = state.weights[k] = (counts[k] + 1e-3) / rows
        inverse, term = 1.0 / (moments[k, 0] + 1e-30), d + 1
        for a in range(d):
            means[k, a] = moments[k, 1 + a] * inverse
        for a in range(d):
            for b in range(a + 1):
                entry = moments[k, term + b] * inverse - means[k, a] * means[k, b]
                scales[k, a, b] = scales[k, b, a] = entry
            # What float32 sums can lose.
            lost = 2e-6 + 1e-6 * d * moments[k, term + a] * inverse
            scales[k, a, a] = max(scales[k, a, a], 0.0) + lost
            term += a + 1
        _mix(pooled, 1.0, scales[k], share)

    for k in range(count if d else 0):
        scale, size = scales[k], 1.0
        if count > 1:
            for a in range(d):
                for b in range(a + 1):
                    factor[a, b] = factors[k, a, b]
            upper_product(factor, factor, d, _LOWER, product)
            trace = 1e-300
            for b in range(d):
                for a in range(b):
                    trace += 2 * product[a, b] * pooled[a, b]
                trace += product[b, b] * pooled[b, b]
            size = d / trace
        # A little of the unscaled average stops a component collapsing onto a few rows.
        total = counts[k] + prior.pooling + 0.02
        _mix(scale, counts[k] / total, pooled, (prior.pooling * size + 0.02) / total)
        # The ridge and the floor are diagonal in the warped space, not in the frame.
        ridge = prior.ridge / (total + prior.ridge)
        upper_product(scale, colour_t, d, _UPPER, product)
        for j in range(d):
            variance = 0.0
            for a in range(j + 1):
                variance += product[a, j] * colour_t[a, j]
            added = ridge * variance + VARIANCE_FLOOR
            for a in range(0, side, RUN64):
                store(weighted, (j, a), added * load(whiten_t, (j, a)))
        upper_product(weighted, whiten_t, d, _UPPER, product)
        _mix(scale, 1 - ridge, product, 1.0)
        invert_root(scale, d, factor)
        for a in range(d):
            for b in range(a + 1):
                factors[k, a, b] = factor[a, b]

    starts, tables = state.label_starts, state.tables
    for j in range(len(starts) - 1):
        smoothing = prior.smoothing * max(1.0, (starts[j + 1] - starts[j]) / 8)
        for label in range(starts[j], starts[j + 1]):
            seen = 0.5
            for k in range(count):
                seen += label_counts[label, k]
            for k in range(count):
                # No label's interval in the code may be too narrow for float64 to find.
                imagined = max(smoothing * seen / rows, 1e-10 * counts[k])
                tables[label, k] = label_counts[label, k] + imagined
        for k in range(count):
            total = 0.0
            for label in range(starts[j], starts[j + 1]):
                total += tables[label, k]
            for label in range(starts[j], starts[j + 1]):
                tables[label, k] /= total


@scalar
def _mix(matrix: Array, keep: float, other: Array, add: float) -> None:
    """Set a padded matrix to `keep` times itself plus `add` times another."""
    for a in range(len(matrix)):
        for b in range(0, len(matrix), RUN64):
            store(matrix, (a, b), keep * load(matrix, (a, b)) + add * load(other, (a, b)))
