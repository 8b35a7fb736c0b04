"""The filter itself: each column's distribution function, given the columns before it.

Codes here are logits, log(u / (1 - u)), which keep their precision in both tails. Labels come
first, then numbers. Given the earlier columns, a number follows a one-dimensional mixture of t
distributions, which the kernels hold in the rows of one work array, padded to whole runs.
"""

import functools
import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import betainc, betaln
from scipy.special import logit as logit_of

from infomax.columns.kinds import UNSEEN
from infomax.core.aliases import Array
from infomax.core.compilation import ZERO, kernel
from infomax.core.simd import RUN64, add_up, larger, load, root, store, with_sign, zeros
from infomax.density.mixture.components import BLANK, Distances, Mixture, Points

# The very top of each category's range, above any seen label, is for labels that were not seen.
UNSEEN_LOGIT = 30.0
# No share underflows, and the broad last component is held at one that keeps the function rising,
# and so invertible, across gaps between the others.
_FLOOR, _BROAD_FLOOR = 1e-80, 2e-6
_FAR = 1e6
_DEGREE = 9
# A component's residual at z, _OFFSET + _SLOPE * z, is a t variable over √dof. Far-out earlier
# columns widen the component, and _NARROW is the factor by which they have shrunk its residuals.
_WEIGHT, _OFFSET, _SLOPE, _NARROW, _SINE, _COSINE, _VARIABLE, _DENSITY = range(8)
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
    distances: Distances,
    dof: int,
    shares: Array,
    rows: Array,
    centres: Array,
    spreads: Array,
    levels: list[float],
    with_tops: bool = False,
) -> tuple[Array, Array]:
    """(cells, levels) quantiles of blanks, which lie in these `rows` of the distances and shares.

    If asked, also each one's log density at its last quantile or at the centre of its tallest
    component, whichever is higher.
    """
    found, tops = np.empty((len(rows), len(levels))), np.empty(len(rows) * with_tops)
    distinct, which = np.unique(dof + distances.present, return_inverse=True)
    curves = np.array([_tail_curve(int(dof)) for dof in distinct]).reshape(-1, _DEGREE + 5)
    squared, rows, targets = distances.squared, np.ascontiguousarray(rows), logit_of(levels)
    _quantiles(dof, squared, shares, curves[which], rows, centres, spreads, targets, found, tops)
    return found, tops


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
        int(most_blanks),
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
def _evaluate(work: Array, count: int, curve: Array, z: float) -> tuple[float, float, float]:
    """The logit of the distribution function at z, its slope, and its curvature over its slope.

    Leaves each component's density at z, up to a common factor, in the work array.
    """
    dof, rate, least = int(curve[0]), curve[1], curve[3]
    c0, c1, c2, c3, c4 = curve[4], curve[5], curve[6], curve[7], curve[8]
    c5, c6, c7, c8, c9 = curve[9], curve[10], curve[11], curve[12], curve[13]
    for k in range(0, count, RUN64):
        residual = load(work, (_OFFSET, k)) + load(work, (_SLOPE, k)) * z
        stretch = 1.0 + residual * residual
        length = root(stretch)
        # One division serves both the cosine and the polynomial's variable.
        further = length + rate * abs(residual)
        inverse = 1.0 / (length * further)
        cosine = inverse * further
        # A step of Newton's method mends the roundings, which the power would magnify.
        cosine += 0.5 * cosine * (1.0 - stretch * cosine * cosine)
        store(work, (_COSINE, k), cosine)
        store(work, (_SINE, k), cosine * residual)
        store(work, (_VARIABLE, k), inverse * stretch)
    boost, top_bit = 1.0, 1
    while 2 * top_bit <= dof:
        top_bit *= 2
    while True:
        for k in range(0, count, RUN64):
            power = base = larger(load(work, (_COSINE, k)) * boost, least)
            bit = top_bit
            while bit > 1:
                bit >>= 1
                power *= power
                if dof & bit:
                    power *= base
            store(work, (_DENSITY, k), power * load(work, (_WEIGHT, k)))
        behind = before = tail = height = turn = zeros(work)
        for k in range(0, count, RUN64):
            v, sine, mass = (
                load(work, (_VARIABLE, k)),
                load(work, (_SINE, k)),
                load(work, (_DENSITY, k)),
            )
            square = v * v
            even = c0 + square * (c2 + square * (c4 + square * (c6 + square * c8)))
            odd = c1 + square * (c3 + square * (c5 + square * (c7 + square * c9)))
            tail += with_sign(mass, sine) * (even + v * odd)
            signed = with_sign(load(work, (_WEIGHT, k)), sine)
            behind += larger(signed, 0.0)
            before += larger(0.0 - signed, 0.0)
            steep = load(work, (_SLOPE, k)) * load(work, (_COSINE, k))
            store(work, (_DENSITY, k), mass * steep)
            height += mass * steep
            turn += mass * steep * steep * sine
        passed, ahead, tails = add_up(behind), add_up(before), add_up(tail)
        density, turning = add_up(height), add_up(turn)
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
    weights = centres = squares = zeros(work)
    for k in range(0, count, RUN64):
        scale, weight = 1.0 / load(work, (_SLOPE, k)), load(work, (_WEIGHT, k))
        opposite = load(work, (_OFFSET, k)) * scale
        weights += weight
        centres -= weight * opposite
        squares += weight * (opposite * opposite + scale * scale * (1 / curve[0]))
    total, first, second = add_up(weights), add_up(centres), add_up(squares)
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
def _rotate_out(equations: Array, m: int) -> None:
    """Free residual `m` of the blanks by Givens rotations with the m before it, one for each.

    Rotations keep the sum of squares, and those m residuals vanish as the blanks are integrated.
    """
    for a in range(m - 1, -1, -1):
        own = _BLANKS + a
        for k in range(0, equations.shape[2], RUN64):
            pivot, term = load(equations, (a, own, k)), load(equations, (m, own, k))
            length = root(pivot * pivot + term * term)
            store(equations, (a, own, k), length)
            inverse = 1.0 / length
            cosine, sine = pivot * inverse, term * inverse
            for c in range(own):
                old, new = load(equations, (a, c, k)), load(equations, (m, c, k))
                store(equations, (a, c, k), cosine * old + sine * new)
                store(equations, (m, c, k), cosine * new - sine * old)


@kernel
def _filter(
    weights: Array,
    affine: Array,
    tables: Array,
    below: Array,
    label_starts: Array,
    curves: Array,
    most_blanks: int,
    values: Array,
    labels: Array,
    label_logits: Array,
    inverse: bool,
) -> None:
    """Replace numbers by their logits, or the reverse, and fill in labels or their logits."""
    d, count, size = affine.shape[1], len(weights), affine.shape[2]
    work, row, blanks = np.empty((8, size)), np.empty(d), np.empty(d, np.int64)
    shares, equations = (
        work[_DENSITY, :count],
        np.empty((most_blanks + 1, _BLANKS + most_blanks, size)),
    )
    for i in range(len(values)):
        for k in range(size):
            work[_DENSITY, k] = weights[k] if k < count else 0.0
            work[_NARROW, k] = 1 / math.sqrt(curves[0, 0])
        for j in range(labels.shape[1]):
            first, last = label_starts[j], label_starts[j + 1]
            labels[i, j], label_logits[i, j] = _filter_labels(
                shares, tables, below, first, last, labels[i, j], label_logits[i, j]
            )
        m = ZERO
        for j in range(d):
            is_blank = math.isnan(values[i, j])
            blanks[m], summed = j, zeros(work)
            for k in range(0, size, RUN64):
                offset = load(affine, (0, j, k))
                for b in range(j):
                    offset += load(affine, (1 + b, j, k)) * row[b]
                store(equations, (m, _CONSTANT, k), offset)
                store(equations, (m, _IN_Z, k), load(affine, (1 + j, j, k)) * (1 - is_blank))
                for a in range(m + is_blank):
                    store(equations, (m, _BLANKS + a, k), load(affine, (1 + blanks[a], j, k)))
                summed += load(work, (_DENSITY, k))
            if is_blank:
                row[j], m = 0.0, m + 1
                continue
            _rotate_out(equations, m)

            inverse_total = 1 / add_up(summed)
            for k in range(0, size, RUN64):
                narrow = load(work, (_NARROW, k))
                store(work, (_OFFSET, k), load(equations, (m, _CONSTANT, k)) * narrow)
                store(work, (_SLOPE, k), load(equations, (m, _IN_Z, k)) * narrow)
                store(work, (_WEIGHT, k), larger(load(work, (_DENSITY, k)) * inverse_total, _FLOOR))
            work[_WEIGHT, count - 1] = max(work[_WEIGHT, count - 1], _BROAD_FLOOR)

            if inverse:
                z, step = _solve(work, size, curves[j - m], values[i, j])
                values[i, j] = z
                # The last evaluation was `step` short of the root, which a first-order term mends.
                exponent = curves[j - m, 0] + 1
                for k in range(0, size, RUN64):
                    lag = load(work, (_SINE, k)) * load(work, (_SLOPE, k))
                    lag *= load(work, (_COSINE, k)) * step
                    store(work, (_DENSITY, k), load(work, (_DENSITY, k)) * abs(1 - exponent * lag))
                    store(work, (_NARROW, k), load(work, (_NARROW, k)) * (1 - lag))
            else:
                z = values[i, j]
                values[i, j] = _evaluate(work, size, curves[j - m], z)[0]
            row[j] = z
            for k in range(0, size, RUN64):
                store(work, (_NARROW, k), load(work, (_NARROW, k)) * load(work, (_COSINE, k)))
                for a in range(m):
                    known = load(equations, (a, _CONSTANT, k)) + load(equations, (a, _IN_Z, k)) * z
                    store(equations, (a, _CONSTANT, k), known)
                    store(equations, (a, _IN_Z, k), zeros(work))


@kernel
def _quantiles(
    dof: int,
    squared: Array,
    shares: Array,
    curves: Array,
    rows: Array,
    centres: Array,
    spreads: Array,
    targets: Array,
    found: Array,
    tops: Array,
) -> None:
    work, kept = np.empty((8, shares.shape[1] + RUN64)), np.zeros(shares.shape[1], np.uint64)
    for cell in range(len(rows)):
        i, count = rows[cell], 0
        for k in range(len(kept)):
            kept[np.uint64(count)] = k
            count += shares[i, k] > 1e-7
        curve, size = curves[i], count + -count % RUN64
        for n in range(size):
            k = kept[min(n, count - 1)]
            work[_WEIGHT, n], work[_OFFSET, n] = shares[i, k] * (n < count), centres[cell, k]
            work[_SLOPE, n] = spreads[cell, k] ** 2 * (dof + squared[i, k])
        for n in range(0, size, RUN64):
            slope = 1.0 / root(load(work, (_SLOPE, n)))
            store(work, (_SLOPE, n), slope)
            store(work, (_OFFSET, n), 0.0 - load(work, (_OFFSET, n)) * slope)
        for level in range(len(targets)):
            found[cell, level] = _solve(work, size, curve, targets[level])[0]
        if len(tops):
            at_quantile = at_centre = tallest = centre = 0.0
            for n in range(count):
                at_quantile += work[_DENSITY, n]
                if work[_WEIGHT, n] * work[_SLOPE, n] > tallest:
                    tallest, centre = work[_WEIGHT, n] * work[_SLOPE, n], centres[cell, kept[n]]
            _evaluate(work, size, curve, centre)
            for n in range(count):
                at_centre += work[_DENSITY, n]
            tops[cell] = math.log(curve[2] * max(at_quantile, at_centre))
