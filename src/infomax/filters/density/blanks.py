"""Kernels that integrate blank cells out of a row, for all of a mixture's components at once."""

import math

import numpy as np

from infomax.aliases import Array
from infomax.compilation import ZERO, kernel
from infomax.elementary import log64


@kernel
def marginalise(
    missing: Array,
    filled: Array,
    precisions: Array,
    pulls: Array,
    noise: Array,
    squared: Array,
    log_prior: Array,
    centres: Array,
    spreads: Array,
) -> None:
    """Integrate blanks out of distances that took them as zero, for all components at once.

    This is least squares on the blanks: their block of the precision is factored, once for a run
    of rows with the same pattern.
    """
    (rows, d), count = filled.shape, squared.shape[1]
    which = np.zeros(d, np.int64)
    factor, solved = np.empty((d, d, count)), np.empty((d, count))
    log_volume = np.zeros(count)
    m = cell = ZERO
    for i in range(rows):
        known, m, same = m, ZERO, True
        for j in range(d):
            if missing[i, j]:
                same = same and which[m] == j
                which[m] = j
                m += 1
        if m != known or not same:
            _factor_blanks(precisions, which, m, factor, log_volume)
        for a in range(m):
            blank = which[a]
            for k in range(count):
                solved[a, k] = pulls[blank, k]
            for j in range(d):
                value = filled[i, j]
                for k in range(0 if missing[i, j] else count):
                    solved[a, k] -= precisions[blank, j, k] * value
            for b in range(a):
                for k in range(count):
                    solved[a, k] -= factor[a, b, k] * solved[b, k]
            for k in range(count):
                solved[a, k] *= factor[a, a, k]
                squared[i, k] = max(squared[i, k] - solved[a, k] * solved[a, k], 0.0)
        for k in range(count):
            log_prior[i, k] += log_volume[k]
        if len(centres) == 0:
            continue
        _solve_upper(factor, solved, m, centres, cell)
        if len(noise):
            for a in range(m):
                for k in range(count):
                    solved[a, k] = noise[cell + a]
            _solve_upper(factor, solved, m, spreads, cell)
        else:
            _conditional_scales(factor, solved, m, spreads, cell)
        cell += m


@kernel
def _factor_blanks(
    precisions: Array, which: Array, m: int, factor: Array, log_volume: Array
) -> None:
    """The Cholesky factor of the precision of columns `which[:m]`, with its diagonal inverted."""
    count = len(log_volume)
    for k in range(count):
        log_volume[k] = 0.0
    for a in range(m):
        for b in range(a + 1):
            first, second = which[a], which[b]
            for k in range(count):
                factor[a, b, k] = precisions[first, second, k]
            for c in range(b):
                for k in range(count):
                    factor[a, b, k] -= factor[a, c, k] * factor[b, c, k]
            for k in range(count if b < a else 0):
                factor[a, b, k] *= factor[b, b, k]
        blank = which[a]
        for k in range(count):
            pivot = max(factor[a, a, k], 1e-14 * precisions[blank, blank, k])
            factor[a, a, k] = 1.0 / math.sqrt(pivot)
            log_volume[k] += log64(factor[a, a, k])


@kernel
def leave_out(
    numbers: Array,
    precisions: Array,
    pulls: Array,
    blank_centres: Array,
    blank_spreads: Array,
    centres: Array,
    spreads: Array,
) -> None:
    """Each cell's centre and scale given the rest of its row. Those of blanks are copied.

    With the blanks at their centres, the distance is a parabola in any other number.
    """
    (rows, d), count = numbers.shape, pulls.shape[1]
    which = np.zeros(d, np.int64)
    factor, solved = np.empty((d, d, count)), np.empty((d, count))
    slope, curvature = np.empty(count), np.empty(count)
    first = 0
    for i in range(rows):
        m = ZERO
        for j in range(d):
            if math.isnan(numbers[i, j]):
                for k in range(count):
                    centres[i * d + j, k] = blank_centres[first + m, k]
                    spreads[i * d + j, k] = blank_spreads[first + m, k]
                which[m] = j
                m += 1
        _factor_blanks(precisions, which, m, factor, slope)
        for j in range(d):
            own = numbers[i, j]
            if math.isnan(own):
                continue
            for k in range(count):
                slope[k], curvature[k] = -pulls[j, k], precisions[j, j, k]
            for b in range(d):
                value = numbers[i, b]
                for k in range(0 if math.isnan(value) else count):
                    slope[k] += precisions[j, b, k] * value
            for a in range(m):
                blank = which[a]
                for k in range(count):
                    solved[a, k] = precisions[j, blank, k]
                    slope[k] += solved[a, k] * blank_centres[first + a, k]
                for b in range(a):
                    for k in range(count):
                        solved[a, k] -= factor[a, b, k] * solved[b, k]
                for k in range(count):
                    solved[a, k] *= factor[a, a, k]
                    curvature[k] -= solved[a, k] * solved[a, k]
            for k in range(count):
                variance = 1.0 / max(curvature[k], 1e-14 * precisions[j, j, k])
                centres[i * d + j, k] = own - slope[k] * variance
                spreads[i * d + j, k] = math.sqrt(variance)
        first += m


@kernel
def _solve_upper(factor: Array, right: Array, m: int, out: Array, cell: int) -> None:
    for a in range(m - 1, -1, -1):
        for b in range(a + 1, m):
            for k in range(out.shape[1]):
                right[a, k] -= factor[b, a, k] * right[b, k]
        for k in range(out.shape[1]):
            right[a, k] *= factor[a, a, k]
            out[cell + a, k] = right[a, k]


@kernel
def _conditional_scales(factor: Array, column: Array, m: int, out: Array, cell: int) -> None:
    """The length of each column of the factor's inverse."""
    count = out.shape[1]
    for first in range(m):
        for a in range(first, m):
            for k in range(count):
                column[a, k] = 1.0 if a == first else 0.0
            for b in range(first, a):
                for k in range(count):
                    column[a, k] -= factor[a, b, k] * column[b, k]
            for k in range(count):
                column[a, k] *= factor[a, a, k]
                out[cell + first, k] += column[a, k] * column[a, k]
        for k in range(count):
            out[cell + first, k] = math.sqrt(out[cell + first, k])
