"""The densities that ICA assumes of its sources.

A density is known by its energy −log p(y), its score ψ (the energy's derivative) and the score's
slope ψ′. Sources are components x samples, except where a method says otherwise.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.core.elementary import exp64, log32, log64
from infomax.core.state import record
from infomax.rows.blocks import Rows

Derivatives: TypeAlias = Callable[[Any], tuple[Any, Any, Any]]

NORMAL_LOG_COSH = 0.374567  # E[log cosh y] of a standard normal y.
_BINS = 1024
_SMOOTHING = 1.0
_BLUR_BINS = 12


@record
class LogCosh:
    """Fixed shapes, chosen for each component by `kinds`.

    0 is the energy log cosh y of Bell and Sejnowski. +1 and −1 are y²/2 ± log cosh y, the peaked
    and the flat-topped shape of extended infomax (Lee, Girolami and Sejnowski 1999).
    """

    kinds: Array

    def evaluate(self, sources: Array, slopes: Array) -> Array:
        """Overwrite `sources` with ψ, and return each component's summed energy and ψ′ (2 x n).

        `slopes` receives ψ′. It may be a single scratch row if they are not wanted.
        """
        sums = np.zeros((2, len(sources)))
        _log_cosh_pass(sources, self.kinds, slopes, sums)
        return sums

    def derivatives(self, xp: Any, put: Callable[[Array], Any]) -> Derivatives:
        """A function from sources (..., components) to their energies, ψ and ψ′.

        It uses only the array API, as `xp` gives it. `put` makes an array of the sources' kind.
        """
        sign, linear = put(np.where(self.kinds < 0, -1.0, 1.0)), put(np.abs(self.kinds) * 1.0)

        def evaluate(y: Any) -> tuple[Any, Any, Any]:
            tanh, size, straight = xp.tanh(y), xp.abs(y), linear * y
            log_cosh, signed = size - xp.log1p(xp.abs(tanh)), sign * tanh
            energy = sign * log_cosh + straight * y / 2
            return energy, straight + signed, linear + sign - signed * tanh

        return evaluate

    def log_density(self, sources: Array) -> Array:
        kinds = self.kinds[:, None]
        log_cosh = np.logaddexp(sources, -sources) - math.log(2)
        energy = np.where(kinds == 0, log_cosh, sources**2 / 2 + kinds * log_cosh)
        return -energy - self.log_masses[:, None]

    @property
    def log_masses(self) -> Array:
        """The logs of the normalising constants, which the energies leave out."""
        return _log_masses()[self.kinds]

    def rearranged(self, order: Array, signs: Array) -> "LogCosh":
        """The density of `(signs * sources)[order]`."""
        return LogCosh(self.kinds[order])


@functools.cache
def _log_masses() -> Array:
    """Indexed by kind."""
    y = np.arange(-12, 12, 0.125)
    peaked = np.sum(np.exp(-(y**2) / 2) / np.cosh(y)) * 0.125
    return np.log([math.pi, peaked, math.sqrt(2 * math.pi * math.e)])


@kernel
def _log_cosh_pass(sources: Array, kinds: Array, slopes: Array, sums: Array) -> None:
    for i in range(len(sources)):
        sign, linear = -1.0 if kinds[i] < 0 else 1.0, 1.0 * abs(kinds[i])
        values, written = sources[i], slopes[i % len(slopes)]
        energy, slope_sum = 0.0, 0.0
        for t in range(len(values)):
            y = np.float64(values[t])
            tanh = 1 - 2 / (1 + exp64(2 * y))
            energy += sign * (abs(y) - log64(1 + abs(tanh))) + linear * y * y / 2
            slope = linear + sign * (1 - tanh * tanh)
            slope_sum += slope
            values[t], written[t] = linear * y + sign * tanh, slope
        sums[0, i], sums[1, i] = energy, slope_sum


@record
class LogSpline:
    """A free shape for each component: skewed, flat, sharp or with several peaks.

    t = y / √(width² + y²) lies in (−1, 1), and its energy is a cubic spline with evenly spaced
    knots and B-spline `coefficients` (components x knots), plus rate · √(1 + y²/width²). So the
    tails are heavy whatever the spline: they fall as |y|⁻³, times an exponential of that rate.
    """

    widths: Array
    rates: Array
    coefficients: Array

    @functools.cached_property
    def _pieces(self) -> Array:
        """Components x intervals x 4: each interval's cubic, lowest power first."""
        to_powers = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
        return np.lib.stride_tricks.sliding_window_view(self.coefficients, 4, axis=1) @ to_powers

    def evaluate(self, sources: Array, slopes: Array) -> Array:
        """As `LogCosh.evaluate`."""
        sums = np.zeros((2, len(sources)))
        pieces = self._pieces.astype(sources.dtype)
        _spline_pass(sources, self.widths, self.rates, pieces, slopes, sums)
        return sums

    def derivatives(self, xp: Any, put: Callable[[Array], Any]) -> Derivatives:
        """As `LogCosh.derivatives`."""
        n, n_intervals = self._pieces.shape[:2]
        widths, rates, starts = map(
            put, (self.widths, self.rates, np.arange(n) * n_intervals * 1.0)
        )
        tables = [put(self._pieces[:, :, power].ravel()) for power in range(4)]

        def evaluate(y: Any) -> tuple[Any, Any, Any]:
            x = y / widths
            q = 1 / (1 + x * x)
            root = xp.sqrt(q)
            place = (x * root + 1) * (n_intervals / 2)
            interval = xp.clip(xp.floor(place), 0.0, n_intervals - 1.0)
            u, at = place - interval, xp.reshape(xp.astype(interval + starts, xp.int64), (-1,))
            a, b, c, d = (xp.reshape(xp.take(table, at), y.shape) for table in tables)
            speed, pull, tail = n_intervals / 2 * q * root, 3 * x * q, rates * root
            rise = (b + u * (2 * c + 3 * d * u)) * speed
            energy = a + u * (b + u * (c + u * d)) + tail / q + xp.log(widths / (q * root))
            slope = (2 * c + 6 * d * u) * speed**2 - rise * pull + q * (6 * q - 3 + tail)
            return energy, (rise + pull + tail * x) / widths, slope / widths**2

        return evaluate

    def log_density(self, sources: Array) -> Array:
        widths = self.widths[:, None]
        radius = np.hypot(widths, sources)
        n_intervals = self._pieces.shape[1]
        place = (sources / radius + 1) * (n_intervals / 2)
        interval = np.minimum(place.astype(np.intp), n_intervals - 1)
        cubics = np.moveaxis(self._pieces[np.arange(len(sources))[:, None], interval], -1, 0)
        energy = np.polynomial.polynomial.polyval(place - interval, cubics, tensor=False)
        return (
            2 * np.log(widths) - 3 * np.log(radius) - self.rates[:, None] * radius / widths - energy
        )

    def rearranged(self, order: Array, signs: Array) -> "LogSpline":
        """The density of `(signs * sources)[order]`."""
        mirrored = np.where(signs[:, None] < 0, self.coefficients[:, ::-1], self.coefficients)
        return LogSpline(self.widths[order], self.rates[order], mirrored[order])


SourceDensity: TypeAlias = LogCosh | LogSpline


@scalar
def _log(x: Any) -> Any:
    if isinstance(x, np.float32):
        return log32(x)
    return log64(x)


@kernel
def _spline_pass(
    sources: Array, widths: Array, rates: Array, pieces: Array, slopes: Array, sums: Array
) -> None:
    real, count = sources.dtype.type, sources.shape[1]
    one, half_span, last = real(1), real(pieces.shape[1] / 2), np.int32(pieces.shape[1] - 1)
    intervals, scratch = np.empty(count, np.uint32), np.empty((5, count), sources.dtype)
    roots, offsets, energies = scratch[0], scratch[1], scratch[2]
    rises, bends = scratch[3], scratch[4]
    for i in range(len(sources)):
        shrink, rate, cubics = real(1 / widths[i]), real(rates[i]), pieces[i]
        values, written = sources[i], slopes[i % len(slopes)]
        # Looking up the cubics cannot be vectorised, so it has a loop to itself.
        for k in range(count):
            x = values[k] * shrink
            roots[k] = one / np.sqrt(one + x * x)
            place = (x * roots[k] + one) * half_span
            interval = max(min(np.int32(place), last), np.int32(0))
            intervals[k], offsets[k] = interval, place - real(interval)
        for k in range(count):
            at, u = intervals[k], offsets[k]
            a, b, c, d = cubics[at, 0], cubics[at, 1], cubics[at, 2], cubics[at, 3]
            inner = c + u * d
            outer = b + u * inner
            bend = inner + u * d
            energies[k], rises[k], bends[k] = a + u * outer, outer + u * bend, bend + u * d
        energy, slope_sum = real(0), real(0)
        for k in range(count):
            q = roots[k] * roots[k]
            x, tail = values[k] * shrink, rate * roots[k]
            energy += energies[k] - real(3) * real(_log(roots[k])) + tail * (one + x * x)
            speed = half_span * q * roots[k]
            rise, pull = rises[k] * speed, real(3) * x * q
            values[k] = (rise + pull + tail * x) * shrink
            slope = real(2) * bends[k] * speed * speed - rise * pull + real(3) * q * (q + q - one)
            written[k] = (slope + tail * q) * shrink * shrink
            slope_sum += written[k]
        sums[0, i], sums[1, i] = energy + count * math.log(widths[i]), slope_sum


def fit_log_spline(rows: Rows, *, for_descent: bool = True, stiffness: float = 0.0) -> LogSpline:
    """The penalised maximum-likelihood density of each column, whose mean should be near 0.

    Repeated values, as in a mostly silent source, would make a spike that no descent can follow.
    So `for_descent` blurs the histogram, then trims the tails until the present scale is the best.
    `stiffness` adds so much for each row to the penalty on bending.
    """
    widths, counts = _histograms(rows)
    n_intervals = int(np.clip(rows.n_rows ** (1 / 3), 3, 40) * (1.25 if for_descent else 2))
    t = (np.arange(_BINS) + 0.5) * (2 / _BINS) - 1
    knots = np.arange(-3, n_intervals + 4) * (2 / n_intervals) - 1
    splines = BSpline(knots, np.eye(n_intervals + 3), 3)
    basis = splines(t)
    blurred = gaussian_filter1d(counts, _BLUR_BINS) if for_descent else counts
    # One row's worth of counts, spread evenly, keeps empty stretches from having no density.
    coefficients = _smooth_log_counts(
        blurred + 1 / _BINS, basis, _SMOOTHING + stiffness * rows.n_rows
    )

    root, rates = np.sqrt(1 - t * t), np.zeros(len(widths))
    if for_descent:
        # The scale is best when E[ψ y] = 1. With x = y / width, a unit of rate adds E[x t] to that,
        # which is found from E|x| = 1/2 because the last bins are too wide to show it.
        shares = counts / rows.n_rows
        moment = np.sum(shares * (coefficients @ splines(t, 1).T * root**2 + 3 * t) * t, axis=1)
        rates = np.maximum(1 - moment, 0) / (0.5 - shares @ (np.abs(t) * (1 - np.abs(t)) / root))
    log_mass = logsumexp(-coefficients @ basis.T - np.outer(rates, 1 / root), axis=1, keepdims=True)
    return LogSpline(widths, rates, coefficients + log_mass + math.log(2 / _BINS))


def _histograms(rows: Rows) -> tuple[Array, Array]:
    """Each column's width, twice its mean size, and its counts in even bins of t."""
    sizes = rows.sum(lambda block: np.abs(block).sum(axis=0, dtype=np.float64)) / rows.n_rows
    widths = 2 * np.where(sizes > 0, sizes, 1.0)
    offsets = _BINS * np.arange(len(widths))

    def count(block: Array) -> Array:
        x = block / widths
        bins = ((x / np.sqrt(1 + x * x) + 1) * (_BINS / 2)).astype(np.intp)
        cells = np.minimum(bins, _BINS - 1) + offsets
        return np.bincount(cells.ravel(), minlength=_BINS * len(widths))

    return widths, rows.sum(count, 4 * _BINS).reshape(-1, _BINS)


def _smooth_log_counts(counts: Array, basis: Array, smoothing: float) -> Array:
    """Splines of −log(counts), by penalised Poisson regression (Eilers and Marx 1996)."""
    size = basis.shape[1]
    differences = np.diff(np.eye(size), 2, axis=0)
    penalty = smoothing * differences.T @ differences
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    coefficients = -np.log(counts @ basis / basis.sum(axis=0))
    for _ in range(100):
        expected = np.exp(-coefficients @ basis.T)
        gradient = (counts - expected) @ basis + coefficients @ penalty
        hessian = (expected @ products).reshape(-1, size, size) + penalty
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        # Newton's step is trusted only while no expected count changes by more than a factor e².
        reach = np.abs(step @ basis.T).max(axis=1, keepdims=True)
        coefficients -= step / np.maximum(reach / 2, 1)
        if reach.max() < 1e-4:
            break
    return coefficients


def marginal_entropies(rows: Rows) -> Array:
    """The entropy of each centred column in nats, as that of its own fitted density."""
    density = fit_log_spline(rows, for_descent=False)
    return -rows.sum(lambda block: density.log_density(block.T).sum(axis=1)) / rows.n_rows
