"""The filter itself: each column's distribution function, given the columns before it.

Codes here are logits, log(u / (1 - u)), which keep their precision in both tails. Labels come
first, then numbers. Given the earlier columns, a number follows a one-dimensional mixture of t
distributions, which the kernels hold in the rows of one work array.
"""

import functools
import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import betainc, betaln

from infomax.aliases import Array
from infomax.compilation import ZERO, kernel
from infomax.filters.density.mixture import BLANK, UNSEEN, Mixture, Points

# The very top of each category's range, above any seen label, is for labels that were not seen.
UNSEEN_LOGIT = 30.0
# No share underflows, and the broad last component is held at one that keeps the function rising,
# and so invertible, across gaps between the others.
_FLOOR, _BROAD_FLOOR = 1e-80, 2e-6
_FAR = 1e6
_DEGREE = 9
# A component's residual at z, _OFFSET + _SLOPE * z, is a t variable over √dof. Far-out earlier
# columns widen the component, and _NARROW is the factor by which they have shrunk its residuals.
_WEIGHT, _OFFSET, _SLOPE, _NARROW, _SINE, _COSINE, _RATIO, _DENSITY = range(8)
# A residual that depends on blanks has a constant, a term in z, and then a term in each blank.
_CONSTANT, _IN_Z, _BLANKS = range(3)


def encode(mixture: Mixture, points: Points) -> tuple[Array, Array]:
    """The logits of a block's numbers and of its labels. Blanks are marginalised and stay NaN."""
    logits, label_logits = np.array(points.numbers, order="C"), np.full(points.labels.shape, np.nan)
    _run(mixture, logits, np.array(points.labels, order="C"), label_logits, inverse=False)
    return logits, label_logits


def decode(mixture: Mixture, logits: Array, label_logits: Array) -> Points:
    points = Points(np.array(logits, order="C"), np.full(label_logits.shape, BLANK))
    _run(mixture, *points, np.array(label_logits, order="C"), inverse=True)
    return points


def quantiles(
    shares: Array, centres: Array, scales: Array, depths: Array, dofs: Array, levels: Array
) -> Array:
    """(cells, levels) quantiles of one-dimensional mixtures, given as (cells, K) arrays."""
    found = np.empty((len(dofs), len(levels)))
    distinct, which = np.unique(dofs, return_inverse=True)
    curves = np.array([_tail_curve(int(dof)) for dof in distinct]).reshape(-1, _DEGREE + 4)
    _quantiles(shares, centres, scales, depths, curves[which], np.log(levels / (1 - levels)), found)
    return found


def _run(
    mixture: Mixture, values: Array, labels: Array, label_logits: Array, inverse: bool
) -> None:
    most_blanks = np.isnan(values).sum(1).max(initial=0)
    _filter(
        mixture.weights,
        mixture.affine,
        mixture.tables,
        mixture.tables_below,
        mixture.label_starts,
        _tail_curves(mixture.dof, values.shape[1]),
        np.empty((most_blanks + 1, _BLANKS + most_blanks, len(mixture.weights))),
        values,
        labels,
        label_logits,
        inverse,
    )


@functools.lru_cache(64)
def _tail_curves(dof: int, columns: int) -> Array:
    return np.array([_tail_curve(dof + j) for j in range(max(columns, 1))])


@functools.cache
def _tail_curve(dof: int) -> Array:
    """A t distribution's tail beyond residual e, as cos^dof times a polynomial.

    Here sin = e / √(1 + e²), and the polynomial's variable is 1 / (1 + rate·|sin|). Returns
    dof, rate, the density's constant and the coefficients, highest first.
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
    return np.r_[dof, rate, constant, coefficients[::-1]]


@kernel
def _evaluate(work: Array, count: int, curve: Array, z: float) -> tuple[float, float, float]:
    """The logit of the distribution function at z, its slope, and its curvature over its slope.

    Leaves each component's density at z, up to a common factor, in the work array.
    """
    dof, rate = int(curve[0]), curve[1]
    c9, c8, c7, c6, c5 = curve[3], curve[4], curve[5], curve[6], curve[7]
    c4, c3, c2, c1, c0 = curve[8], curve[9], curve[10], curve[11], curve[12]
    for k in range(count):
        residual = work[_OFFSET, k] + work[_SLOPE, k] * z
        # A float32 inverse root and one third-order step are quicker than a float64 one.
        stretch = 1.0 + residual * residual
        rough = np.float64(np.float32(1) / np.sqrt(np.float32(stretch)))
        miss = 1.0 - stretch * rough * rough
        cosine = rough + rough * miss * (0.5 + 0.375 * miss)
        work[_SINE, k], work[_COSINE, k] = residual * cosine, cosine
    boost = 1.0
    while True:
        # cos^dof, three bits of the exponent at a time.
        shift = 0
        while dof >> shift > 7:
            shift += 3
        for k in range(count):
            work[_DENSITY, k] = 1.0
        while shift >= 0:
            four, two, one = dof >> shift & 4, dof >> shift & 2, dof >> shift & 1
            for k in range(count):
                power, cosine = work[_DENSITY, k], work[_COSINE, k] * boost
                power = power if power > 1e-28 else 1e-28
                power = power * power * (cosine if four else 1.0)
                power = power * power * (cosine if two else 1.0)
                work[_DENSITY, k] = power * power * (cosine if one else 1.0)
            shift -= 3
        for k in range(count):
            v = 1.0 / (1.0 + rate * abs(work[_SINE, k]))
            square = v * v
            even = c0 + square * (c2 + square * (c4 + square * (c6 + square * c8)))
            odd = c1 + square * (c3 + square * (c5 + square * (c7 + square * c9)))
            work[_RATIO, k] = even + v * odd
        passed = ahead = tails = density = turning = 0.0
        for k in range(count):
            weight, sine = work[_WEIGHT, k], work[_SINE, k]
            side, steep = math.copysign(1.0, sine), work[_SLOPE, k] * work[_COSINE, k]
            mass = weight * work[_DENSITY, k]
            work[_DENSITY, k] = mass * steep
            passed += weight * (0.5 + 0.5 * side)
            ahead += weight * (0.5 - 0.5 * side)
            tails += mass * work[_RATIO, k] * side
            density += mass * steep
            turning += mass * steep * steep * sine
        if boost != 1.0 or min(passed - tails, ahead + tails) > 1e-150:
            break
        # Beyond every component and about to underflow: take the largest cosine out as a factor.
        largest = 0.0
        for k in range(count):
            largest = max(largest, work[_COSINE, k])
        boost = 1.0 / largest
    lower, upper = passed - tails, ahead + tails
    logit = math.log(lower / upper)
    if boost != 1.0:
        logit += math.copysign(dof * math.log(boost), tails)
    slope = curve[2] * density * (lower + upper) / (lower * upper)
    bend = slope * (lower - upper) / (lower + upper) - (dof + 1) * turning / density
    return logit, slope, bend


@kernel
def _solve(work: Array, count: int, curve: Array, target: float) -> tuple[float, float]:
    """The z with this logit, and how far it lies from the last evaluation. Halley's method."""
    total = first = second = 0.0
    for k in range(count):
        scale = 1.0 / work[_SLOPE, k]
        centre, weight = -work[_OFFSET, k] * scale, work[_WEIGHT, k]
        total += weight
        first += weight * centre
        second += weight * (centre * centre + scale * scale / curve[0])
    mean = first / total
    spread = math.sqrt(max(second / total - mean * mean, 1e-14 * second / total))
    z = min(max(mean + spread * target / (1.55 + 0.11 * abs(target)), -_FAR), _FAR)
    low, high, reach, step = -_FAR, _FAR, 2 * spread, 0.0
    for attempt in range(200):
        logit, slope, bend = _evaluate(work, count, curve, z)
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


@kernel
def _filter_labels(
    weights: Array, tables: Array, below: Array, first: int, last: int, label: int, logit: float
) -> tuple[int, float]:
    """The label and the logit of one category, given either; the weights take it into account."""
    total = 0.0
    for k in range(len(weights)):
        total += weights[k]
    if label == BLANK:
        if math.isnan(logit):
            return label, logit
        if logit > UNSEEN_LOGIT - 1:
            return UNSEEN, logit
        wanted, label, beyond = total / (1 + math.exp(-logit)), first, last
        while beyond - label > 1:
            middle, mass = (label + beyond) >> 1, 0.0
            for k in range(len(weights)):
                mass += weights[k] * below[middle, k]
            label, beyond = (middle, beyond) if mass <= wanted else (label, middle)
    elif label == UNSEEN:
        return label, UNSEEN_LOGIT
    mass = own = 0.0
    for k in range(len(weights)):
        mass += weights[k] * below[label, k]
        weights[k] *= tables[label, k] / total
        own += weights[k]
    middle_share = mass / total + own / 2
    return label, math.log(middle_share / (1 - middle_share))


@kernel
def _rotate_out(equations: Array, m: int, cosines: Array, sines: Array) -> None:
    """Free residual `m` of the blanks by Givens rotations with the m before it, one for each.

    Rotations keep the sum of squares, and those m residuals vanish as the blanks are integrated.
    """
    size = equations.shape[2]
    for a in range(m - 1, -1, -1):
        held, fresh = equations[a], equations[m]
        for k in range(size):
            pivot, term = held[_BLANKS + a, k], fresh[_BLANKS + a, k]
            length = math.sqrt(pivot * pivot + term * term)
            cosines[k], sines[k], held[_BLANKS + a, k] = pivot / length, term / length, length
        for c in range(_BLANKS + a):
            for k in range(size):
                old, new = held[c, k], fresh[c, k]
                held[c, k] = cosines[k] * old + sines[k] * new
                fresh[c, k] = cosines[k] * new - sines[k] * old


@kernel
def _filter(
    weights: Array,
    affine: Array,
    tables: Array,
    below: Array,
    label_starts: Array,
    curves: Array,
    equations: Array,
    values: Array,
    labels: Array,
    label_logits: Array,
    inverse: bool,
) -> None:
    """Replace numbers by their logits, or the reverse, and fill in labels or their logits."""
    d, size = affine.shape[1], len(weights)
    work, row, blanks = np.empty((8, size)), np.empty(d), np.empty(d, np.int64)
    shares = work[_DENSITY]
    for i in range(len(values)):
        for k in range(size):
            shares[k], work[_NARROW, k] = weights[k], 1 / math.sqrt(curves[0, 0])
        for j in range(labels.shape[1]):
            first, last = label_starts[j], label_starts[j + 1]
            labels[i, j], label_logits[i, j] = _filter_labels(
                shares, tables, below, first, last, labels[i, j], label_logits[i, j]
            )
        m = ZERO
        for j in range(d):
            total = 0.0
            for k in range(size):
                work[_OFFSET, k], work[_SLOPE, k] = affine[d, j, k], affine[j, j, k]
                total += shares[k]
            for b in range(0, j - 2, 3):
                one, two, three = row[b], row[b + 1], row[b + 2]
                for k in range(size):
                    work[_OFFSET, k] += (
                        affine[b, j, k] * one
                        + affine[b + 1, j, k] * two
                        + affine[b + 2, j, k] * three
                    )
            for b in range(j - j % 3, j):
                one = row[b]
                for k in range(size):
                    work[_OFFSET, k] += affine[b, j, k] * one

            is_blank = math.isnan(values[i, j])
            if m or is_blank:
                blanks[m] = j
                for k in range(size):
                    equations[m, _CONSTANT, k] = work[_OFFSET, k]
                    equations[m, _IN_Z, k] = 0.0 if is_blank else work[_SLOPE, k]
                for a in range(m + is_blank):
                    b = blanks[a]
                    for k in range(size):
                        equations[m, _BLANKS + a, k] = affine[b, j, k]
                if is_blank:
                    row[j], m = 0.0, m + 1
                    continue
                _rotate_out(equations, m, work[_COSINE], work[_SINE])
                for k in range(size):
                    work[_OFFSET, k] = equations[m, _CONSTANT, k]
                    work[_SLOPE, k] = equations[m, _IN_Z, k]

            shares[size - 1] = max(shares[size - 1], _BROAD_FLOOR * total)
            for k in range(size):
                share = shares[k] / total
                work[_WEIGHT, k] = share if share > _FLOOR else _FLOOR
            for k in range(size):
                work[_OFFSET, k] *= work[_NARROW, k]
                work[_SLOPE, k] *= work[_NARROW, k]

            if inverse:
                row[j], step = _solve(work, size, curves[j - m], values[i, j])
                values[i, j] = row[j]
                # The last evaluation was `step` short of the root, which a first-order term mends.
                exponent = curves[j - m, 0] + 1
                for k in range(size):
                    lag = step * work[_SINE, k] * work[_SLOPE, k] * work[_COSINE, k]
                    shares[k] *= abs(1 - exponent * lag)
                    work[_NARROW, k] *= 1 - lag
            else:
                row[j] = values[i, j]
                values[i, j] = _evaluate(work, size, curves[j - m], row[j])[0]
            for k in range(size):
                work[_NARROW, k] *= work[_COSINE, k]
            z = row[j]
            for a in range(m):
                for k in range(size):
                    equations[a, _CONSTANT, k] += equations[a, _IN_Z, k] * z
                    equations[a, _IN_Z, k] = 0.0


@kernel
def _quantiles(
    shares: Array,
    centres: Array,
    scales: Array,
    depths: Array,
    curves: Array,
    targets: Array,
    found: Array,
) -> None:
    work = np.empty((8, shares.shape[1]))
    for cell in range(len(shares)):
        count = ZERO
        for k in range(shares.shape[1]):
            if shares[cell, k] > 1e-7:
                slope = 1 / (scales[cell, k] * math.sqrt(depths[cell, k]))
                work[_WEIGHT, count], work[_SLOPE, count] = shares[cell, k], slope
                work[_OFFSET, count] = -centres[cell, k] * slope
                count += 1
        for level in range(len(targets)):
            found[cell, level] = _solve(work, count, curves[cell], targets[level])[0]
