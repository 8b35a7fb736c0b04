"""One-dimensional mixtures of Student-t distributions, as a number has given other columns.

The kernels hold one in the rows of a work array, padded to whole runs.
"""

import functools
import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import betainc, betaln

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.simd import RUN64, add_up, larger, load, root, store, with_sign, zeros

# No share underflows, and the broad last component is held at one that keeps the function rising,
# and so invertible, across gaps between the others.
FLOOR, BROAD_FLOOR = 1e-80, 2e-6
_FAR = 1e6
_DEGREE = 9
CURVE_LENGTH = 5 + _DEGREE
WORK_ROWS = 8
# A component's residual at z, OFFSET + SLOPE * z, is a t variable over √dof. Far-out earlier
# columns widen the component, and NARROW is the factor by which they have shrunk its residuals.
WEIGHT, OFFSET, SLOPE, NARROW, SINE, COSINE, _VARIABLE, DENSITY = range(WORK_ROWS)


@functools.lru_cache(64)
def tail_curves(dof: int, columns: int) -> Array:
    return np.array([tail_curve(dof + j) for j in range(max(columns, 1))])


@functools.cache
def tail_curve(dof: int) -> Array:
    """A t distribution's tail beyond residual e, as cos^dof times a polynomial.

    Here sin = e / √(1 + e²), and the polynomial's variable is 1 / (1 + rate·|sin|). Returns
    dof, rate, the density's constant, the least cosine whose power is safe from underflow, and the
    coefficients, lowest first.
    """
    rate, half = 0.3 * math.sqrt(dof) + 0.5, dof / 2
    nearest = 1 / (1 + rate)
    # These nodes include sin = 0, where the two sides of the distribution must meet.
    nodes = nearest + (1 - nearest) * (1 + np.cos(np.linspace(0, np.pi, _DEGREE + 1))) / 2
    sines = np.clip((1 / nodes - 1) / rate, 0, 1)
    squares = 1 - sines**2
    constant = math.exp(-betaln(half, 0.5))
    # The hypergeometric series, where the incomplete beta function would underflow.
    steps = np.arange(600)
    terms = np.cumprod(squares[:, None] * (half + 0.5 + steps) / (half + 1 + steps), axis=1)
    ratios = constant * sines / dof * (1 + terms.sum(1))
    near = squares**half > 1e-250
    ratios[near] = betainc(half, 0.5, squares[near]) / 2 / squares[near] ** half
    coefficients = Chebyshev.fit(nodes, ratios, _DEGREE).convert(kind=Polynomial).coef
    coefficients[0] += 0.5 - coefficients.sum()
    return np.r_[dof, rate, constant, 1e-224 ** (1 / dof), coefficients]


@kernel
def masses(
    work: Array, count: int, curve: Array, z: float
) -> tuple[float, float, float, float, float]:
    """The masses below and above z, the density, a term of its slope, and a `boost`.

    Where it would underflow, the smaller mass comes multiplied by `boost` to the power of the
    degrees of freedom. Leaves each component's density, up to a factor, in the work array.
    """
    dof, rate, least = int(curve[0]), curve[1], curve[3]
    c0, c1, c2, c3, c4 = curve[4], curve[5], curve[6], curve[7], curve[8]
    c5, c6, c7, c8, c9 = curve[9], curve[10], curve[11], curve[12], curve[13]
    for k in range(0, count, RUN64):
        residual = load(work, (OFFSET, k)) + load(work, (SLOPE, k)) * z
        stretch = 1.0 + residual * residual
        length = root(stretch)
        # One division serves both the cosine and the polynomial's variable.
        further = length + rate * abs(residual)
        inverse = 1.0 / (length * further)
        cosine = inverse * further
        # A step of Newton's method mends the roundings, which the power would magnify.
        cosine += 0.5 * cosine * (1.0 - stretch * cosine * cosine)
        store(work, (COSINE, k), cosine)
        store(work, (SINE, k), cosine * residual)
        store(work, (_VARIABLE, k), inverse * stretch)
    boost, top_bit = 1.0, 1
    while 2 * top_bit <= dof:
        top_bit *= 2
    while True:
        for k in range(0, count, RUN64):
            power = base = larger(load(work, (COSINE, k)) * boost, least)
            bit = top_bit
            while bit > 1:
                bit >>= 1
                power *= power
                if dof & bit:
                    power *= base
            store(work, (DENSITY, k), power * load(work, (WEIGHT, k)))
        behind = before = tail = height = turn = zeros(work)
        for k in range(0, count, RUN64):
            v, sine, mass = (
                load(work, (_VARIABLE, k)),
                load(work, (SINE, k)),
                load(work, (DENSITY, k)),
            )
            square = v * v
            even = c0 + square * (c2 + square * (c4 + square * (c6 + square * c8)))
            odd = c1 + square * (c3 + square * (c5 + square * (c7 + square * c9)))
            tail += with_sign(mass, sine) * (even + v * odd)
            signed = with_sign(load(work, (WEIGHT, k)), sine)
            behind += larger(signed, 0.0)
            before += larger(0.0 - signed, 0.0)
            steep = load(work, (SLOPE, k)) * load(work, (COSINE, k))
            store(work, (DENSITY, k), mass * steep)
            height += mass * steep
            turn += mass * steep * steep * sine
        passed, ahead, tails = add_up(behind), add_up(before), add_up(tail)
        density, turning = add_up(height), add_up(turn)
        if boost != 1.0 or min(passed - tails, ahead + tails) > 1e-150:
            break
        # Beyond every component and about to underflow: take the largest cosine out as a factor.
        largest = 0.0
        for k in range(count):
            largest = max(largest, work[COSINE, k])
        boost = 1.0 / largest
    return passed - tails, ahead + tails, density, turning, boost


@kernel
def evaluate(work: Array, count: int, curve: Array, z: float) -> tuple[float, float, float]:
    """The logit of the distribution function at z, its slope, and its curvature over its slope."""
    lower, upper, density, turning, boost = masses(work, count, curve, z)
    logit = math.log(lower / upper)
    if boost != 1.0:
        logit += math.copysign(curve[0] * math.log(boost), logit)
    slope = curve[2] * density * (lower + upper) / (lower * upper)
    bend = slope * (lower - upper) / (lower + upper) - (curve[0] + 1) * turning / density
    return logit, slope, bend


@kernel
def solve(work: Array, count: int, curve: Array, target: float) -> tuple[float, float]:
    """The z with this logit, and how far it lies from the last evaluation. Halley's method."""
    weights = centres = squares = zeros(work)
    for k in range(0, count, RUN64):
        scale, weight = 1.0 / load(work, (SLOPE, k)), load(work, (WEIGHT, k))
        opposite = load(work, (OFFSET, k)) * scale
        weights += weight
        centres -= weight * opposite
        squares += weight * (opposite * opposite + scale * scale * (1 / curve[0]))
    total, first, second = add_up(weights), add_up(centres), add_up(squares)
    mean = first / total
    spread = math.sqrt(max(second / total - mean * mean, 1e-14 * second / total))
    z = min(max(mean + spread * target / (1.55 + 0.11 * abs(target)), -_FAR), _FAR)
    low, high, reach, step = -_FAR, _FAR, 2 * spread, 0.0
    for attempt in range(200):
        logit, slope, bend = evaluate(work, count, curve, z)
        step = (target - logit) / slope
        if abs(step) < 1e-7 * min(spread, 1 / slope):
            return z + step, step
        if logit < target:
            low = z
        else:
            high = z
        if high - low < 4e-16 * abs(z) or low == _FAR or high == -_FAR:
            break
        step /= min(max(1 + step * bend / 2, 0.5), 3.0)
        if not abs(step) < reach:
            step, reach = math.copysign(reach, target - logit), 3 * reach
        z += step
        # Forced bisections end any cycle between steep and flat stretches.
        if not low < z < high or (attempt > 6 and attempt % 2 == 1 and high - low < _FAR):
            z = (low + high) / 2
    return z, 0.0
