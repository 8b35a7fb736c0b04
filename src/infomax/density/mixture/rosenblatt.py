"""The filter itself: each column's distribution function, given the columns before it.

Codes here are logits, log(u / (1 - u)), which keep their precision in both tails. Labels come
first, then numbers.
"""

import math

import numpy as np
from scipy.special import logit as logit_of

from infomax.columns.kinds import UNSEEN
from infomax.core.aliases import Array
from infomax.core.compilation import ZERO, kernel
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN64, add_up, larger, load, root, store, zeros
from infomax.density.mixture.components import BLANK, Distances, Mixture, Points
from infomax.density.mixture.residuals import CONSTANT, IN_Z, Residuals, residual, settle
from infomax.density.mixture.student import (
    BROAD_FLOOR,
    COSINE,
    CURVE_LENGTH,
    DENSITY,
    FLOOR,
    NARROW,
    OFFSET,
    SINE,
    SLOPE,
    WEIGHT,
    WORK_ROWS,
    evaluate,
    solve,
    tail_curve,
    tail_curves,
)

# The very top of each category's range, above any seen label, is for labels that were not seen.
UNSEEN_LOGIT = 30.0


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
    curves = np.array([tail_curve(int(dof)) for dof in distinct]).reshape(-1, CURVE_LENGTH)
    squared, rows, targets = distances.squared, np.ascontiguousarray(rows), logit_of(levels)
    _quantiles(dof, squared, shares, curves[which], rows, centres, spreads, targets, found, tops)
    return found, tops


def _run(
    mixture: Mixture, values: Array, labels: Array, label_logits: Array, inverse: bool
) -> None:
    most_blanks = np.isnan(values).sum(1).max(initial=0)
    _filter(
        mixture.weights,
        Residuals.start(mixture, 1, int(most_blanks)),
        mixture.tables,
        mixture.tables_below,
        mixture.label_starts,
        tail_curves(mixture.dof, values.shape[1]),
        values,
        labels,
        label_logits,
        inverse,
    )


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
def _filter(
    weights: Array,
    system: Residuals,
    tables: Array,
    below: Array,
    label_starts: Array,
    curves: Array,
    values: Array,
    labels: Array,
    label_logits: Array,
    inverse: bool,
) -> None:
    """Replace numbers by their logits, or the reverse, and fill in labels or their logits."""
    d, count, size = system.affine.shape[1], len(weights), system.affine.shape[2]
    work, equations = scratch((WORK_ROWS, size)), system.equations
    shares = work[DENSITY, :count]
    for i in range(len(values)):
        for k in range(size):
            work[DENSITY, k] = weights[k] if k < count else 0.0
            work[NARROW, k] = 1 / math.sqrt(curves[0, 0])
        for j in range(labels.shape[1]):
            first, last = label_starts[j], label_starts[j + 1]
            labels[i, j], label_logits[i, j] = _filter_labels(
                shares, tables, below, first, last, labels[i, j], label_logits[i, j]
            )
        m = ZERO
        for j in range(d):
            residual(system, ZERO, ZERO, j, m)
            if math.isnan(values[i, j]):
                settle(system, ZERO, j, m, values[i, j])
                m += 1
                continue
            summed = zeros(work)
            for k in range(0, size, RUN64):
                summed += load(work, (DENSITY, k))
            inverse_total = 1 / add_up(summed)
            for k in range(0, size, RUN64):
                narrow = load(work, (NARROW, k))
                store(work, (OFFSET, k), load(equations, (0, m, CONSTANT, k)) * narrow)
                store(work, (SLOPE, k), load(equations, (0, m, IN_Z, k)) * narrow)
                store(work, (WEIGHT, k), larger(load(work, (DENSITY, k)) * inverse_total, FLOOR))
            work[WEIGHT, count - 1] = max(work[WEIGHT, count - 1], BROAD_FLOOR)

            if inverse:
                z, step = solve(work, size, curves[j - m], values[i, j])
                values[i, j] = z
                # The last evaluation was `step` short of the root, which a first-order term mends.
                exponent = curves[j - m, 0] + 1
                for k in range(0, size, RUN64):
                    lag = load(work, (SINE, k)) * load(work, (SLOPE, k))
                    lag *= load(work, (COSINE, k)) * step
                    store(work, (DENSITY, k), load(work, (DENSITY, k)) * abs(1 - exponent * lag))
                    store(work, (NARROW, k), load(work, (NARROW, k)) * (1 - lag))
            else:
                z = values[i, j]
                values[i, j] = evaluate(work, size, curves[j - m], z)[0]
            settle(system, ZERO, j, m, z)
            for k in range(0, size, RUN64):
                store(work, (NARROW, k), load(work, (NARROW, k)) * load(work, (COSINE, k)))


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
    work = scratch((WORK_ROWS, shares.shape[1] + RUN64))
    kept = zeroed(shares.shape[1], np.uint64)
    for cell in range(len(rows)):
        i, count = rows[cell], 0
        for k in range(len(kept)):
            kept[np.uint64(count)] = k
            count += shares[i, k] > 1e-7
        curve, size = curves[i], count + -count % RUN64
        for n in range(size):
            k = kept[min(n, count - 1)]
            work[WEIGHT, n], work[OFFSET, n] = shares[i, k] * (n < count), centres[cell, k]
            work[SLOPE, n] = spreads[cell, k] ** 2 * (dof + squared[i, k])
        for n in range(0, size, RUN64):
            slope = 1.0 / root(load(work, (SLOPE, n)))
            store(work, (SLOPE, n), slope)
            store(work, (OFFSET, n), 0.0 - load(work, (OFFSET, n)) * slope)
        for level in range(len(targets)):
            found[cell, level] = solve(work, size, curve, targets[level])[0]
        if len(tops):
            at_quantile = at_centre = tallest = centre = 0.0
            for n in range(count):
                at_quantile += work[DENSITY, n]
                if work[WEIGHT, n] * work[SLOPE, n] > tallest:
                    tallest, centre = work[WEIGHT, n] * work[SLOPE, n], centres[cell, kept[n]]
            evaluate(work, size, curve, centre)
            for n in range(count):
                at_centre += work[DENSITY, n]
            tops[cell] = math.log(curve[2] * max(at_quantile, at_centre))
