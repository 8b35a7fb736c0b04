"""The densities that ICA assumes of its sources.

A density is known by its energy −log p(y), its score ψ (the energy's derivative) and the score's
slope ψ′. Sources are held components x samples, so that kernels vectorise for any component count.
"""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import logsumexp

from infomax.aliases import Array
from infomax.blocks import Rows
from infomax.compilation import kernel, scalar
from infomax.elementary import exp32, exp64
from infomax.state import record

# Multiplied together, this many factors between 0.75 and 1.5 stay within float32.
_FACTORS = 192
_BINS = 1024
_SMOOTHING = 1.0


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

    def log_density(self, sources: Array) -> Array:
        kinds = self.kinds[:, None]
        log_cosh = np.logaddexp(sources, -sources) - math.log(2)
        energy = np.where(kinds == 0, log_cosh, sources**2 / 2 + kinds * log_cosh)
        return -energy - _log_masses()[kinds]

    def rearranged(self, order: Array, signs: Array) -> "LogCosh":
        """The density of `(signs * sources)[order]`."""
        return LogCosh(self.kinds[order])


@functools.cache
def _log_masses() -> Array:
    """The logs of the normalising constants, indexed by kind."""
    y = np.arange(-12, 12, 0.125)
    peaked = np.sum(np.exp(-(y**2) / 2) / np.cosh(y)) * 0.125
    return np.log([math.pi, peaked, math.sqrt(2 * math.pi * math.e)])


@scalar
def _exp(x: Any) -> Any:
    if isinstance(x, np.float32):
        return exp32(x)
    return exp64(x)


@kernel
def _log_cosh_pass(sources: Array, kinds: Array, slopes: Array, sums: Array) -> None:
    real = sources.dtype.type
    one = real(1)
    for i in range(len(sources)):
        sign, linear = real(-1 if kinds[i] < 0 else 1), real(abs(kinds[i]))
        for start in range(0, sources.shape[1], _FACTORS):
            values = sources[i, start : start + _FACTORS]
            written = slopes[i % len(slopes), start : start + _FACTORS]
            energy, slope_sum, product = real(0), real(0), one
            for t in range(len(values)):
                y = values[t]
                size = abs(y)
                decay = real(_exp(real(-2) * size))
                tanh = (one - decay) / (one + decay)
                # log cosh y = |y| + log((1 + decay) / 2), which needs one log for many values.
                product *= (one + decay) * real(0.75)
                energy += size * (sign + real(0.5) * linear * size)
                slope = linear + sign * (one - tanh * tanh)
                slope_sum += slope
                written[t] = slope
                values[t] = linear * y + sign * np.copysign(tanh, y)
            logs = math.log(np.float64(product)) - len(values) * math.log(1.5)
            sums[0, i] += energy + sign * logs
            sums[1, i] += slope_sum


@record
class LogSpline:
    """A free shape for each component: skewed, flat, sharp or with several peaks.

    t = y / √(width² + y²) lies in (−1, 1), and its energy is a cubic spline with evenly spaced
    knots and B-spline `coefficients` (components x knots). A constant spline is Student's t with
    two degrees of freedom, so the tails always fall as |y|⁻³ and no outlier can dominate a fit.
    """

    widths: Array
    coefficients: Array

    @functools.cached_property
    def _pieces(self) -> Array:
        """Components x intervals x 4: each interval's cubic, lowest power first."""
        to_powers = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
        return np.lib.stride_tricks.sliding_window_view(self.coefficients, 4, axis=1) @ to_powers

    def evaluate(self, sources: Array, slopes: Array) -> Array:
        """As `LogCosh.evaluate`."""
        sums = np.zeros((2, len(sources)))
        _spline_pass(sources, self.widths, self._pieces.astype(sources.dtype), slopes, sums)
        return sums

    def log_density(self, sources: Array) -> Array:
        widths = self.widths[:, None]
        radius = np.hypot(widths, sources)
        n_intervals = self._pieces.shape[1]
        place = (sources / radius + 1) * (n_intervals / 2)
        interval = np.minimum(place.astype(np.intp), n_intervals - 1)
        cubics = np.moveaxis(self._pieces[np.arange(len(sources))[:, None], interval], -1, 0)
        energy = np.polynomial.polynomial.polyval(place - interval, cubics, tensor=False)
        return 2 * np.log(widths) - 3 * np.log(radius) - energy

    def rearranged(self, order: Array, signs: Array) -> "LogSpline":
        """The density of `(signs * sources)[order]`."""
        mirrored = np.where(signs[:, None] < 0, self.coefficients[:, ::-1], self.coefficients)
        return LogSpline(self.widths[order], mirrored[order])


Density: TypeAlias = LogCosh | LogSpline


@kernel
def _spline_pass(sources: Array, widths: Array, pieces: Array, slopes: Array, sums: Array) -> None:
    real = sources.dtype.type
    one, half_span, last = real(1), real(pieces.shape[1] / 2), real(pieces.shape[1] - 1)
    for i in range(len(sources)):
        shrink, cubics = real(1 / widths[i]), pieces[i]
        values, written = sources[i], slopes[i % len(slopes)]
        energy, slope_sum, product = 0.0, 0.0, 1.0
        for k in range(len(values)):
            x = values[k] * shrink
            q = one / (one + x * x)
            root = np.sqrt(q)
            place = (x * root + one) * half_span
            interval = np.uint32(place if place < last else last)
            u = place - real(interval)
            b, c, d = cubics[interval, 1], cubics[interval, 2], cubics[interval, 3]
            energy += cubics[interval, 0] + u * (b + u * (c + u * d))
            speed = half_span * q * root
            rise = (b + u * (real(2) * c + real(3) * u * d)) * speed
            bend = (real(2) * c + real(6) * u * d) * speed * speed
            pull = real(3) * x * q
            values[k] = (rise + pull) * shrink
            slope = (bend - rise * pull + real(3) * q * (real(2) * q - one)) * shrink * shrink
            written[k] = slope
            slope_sum += slope
            product *= q
            if product < 1e-200:
                energy -= 1.5 * math.log(product)
                product = 1.0
        sums[0, i] = energy - 1.5 * math.log(product) + len(values) * math.log(widths[i])
        sums[1, i] = slope_sum


def fit_log_spline(rows: Rows, n_intervals: int | None = None) -> LogSpline:
    """The penalised maximum-likelihood density of each column, whose mean should be near 0."""
    n_intervals = n_intervals or int(np.clip(0.6 * rows.n_rows ** (1 / 3), 4, 32))
    sizes = rows.sum(lambda block: np.abs(block).sum(axis=0, dtype=np.float64)) / rows.n_rows
    widths = 2 * np.where(sizes > 0, sizes, 1.0)
    offsets = _BINS * np.arange(len(widths))

    def histogram(block: Array) -> Array:
        x = block / widths
        bins = ((x / np.sqrt(1 + x * x) + 1) * (_BINS / 2)).astype(np.intp)
        cells = np.minimum(bins, _BINS - 1) + offsets
        return np.bincount(cells.ravel(), minlength=_BINS * len(widths))

    counts = rows.sum(histogram, 4 * _BINS).reshape(-1, _BINS)
    centres = (np.arange(_BINS) + 0.5) * (n_intervals / _BINS)
    basis = BSpline.design_matrix(centres, np.arange(-3.0, n_intervals + 4), 3).toarray()
    # One row's worth of counts, spread evenly, keeps empty stretches from having no density.
    coefficients = _smooth_log_counts(counts + 1 / _BINS, basis)
    log_mass = logsumexp(-coefficients @ basis.T, axis=1, keepdims=True) + math.log(2 / _BINS)
    return LogSpline(widths, coefficients + log_mass)


def _smooth_log_counts(counts: Array, basis: Array) -> Array:
    """Splines of −log(counts), by penalised Poisson regression (Eilers and Marx 1996)."""
    size = basis.shape[1]
    differences = np.diff(np.eye(size), 2, axis=0)
    penalty = _SMOOTHING * differences.T @ differences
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
    density = fit_log_spline(rows, int(np.clip(2 * rows.n_rows ** (1 / 3), 4, 64)))
    return -rows.sum(lambda block: density.log_density(block.T).sum(axis=1)) / rows.n_rows
