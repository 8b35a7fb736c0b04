"""Kernels that integrate blank cells out of a row, for all of a mixture's components at once.

Components lie along the last axis, which in `precisions` and `pulls` is padded to whole runs.
"""

import math
from typing import Any

import numpy as np

from infomax.columns.twins import first_twins
from infomax.core.aliases import Array
from infomax.core.compilation import ZERO, kernel, scalar
from infomax.core.elementary import log64
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN64, larger, load, root, store, zeros
from infomax.density.mixture.triangular import upper_root


@kernel
def marginalise(
    numbers: Array, precisions: Array, pulls: Array, squared: Array, log_prior: Array
) -> None:
    """Integrate blanks out of distances that took them as zero.

    This is least squares on the blanks: their block of the precision is factored, once for a run
    of rows with the same pattern.
    """
    d, size = pulls.shape
    order, m = zeroed(d, np.int64), ZERO
    factor, solved = scratch((d, d, size)), scratch((d, size))
    log_volume, explained = zeroed(size), zeroed(size)
    for i in range(len(numbers)):
        m, same = _sort_cells(numbers, i, order, m)
        if not same:
            _factor_blanks(precisions, order, m, factor, ZERO, size)
            _log_volume(factor, m, log_volume)
        repeated = same and i > 0
        for a in range(m, d):
            repeated = repeated and numbers[i, order[a]] == numbers[i - 1, order[a]]
        if not repeated:
            _solve_lower(numbers, i, precisions, pulls, order, m, factor, solved, ZERO, size)
            for k in range(0, size, RUN64):
                total = zeros(solved)
                for a in range(m):
                    total += load(solved, (a, k)) * load(solved, (a, k))
                store(explained, (k,), total)
        for k in range(squared.shape[1]):
            squared[i, k] = max(squared[i, k] - explained[k], 0.0)
            log_prior[i, k] += log_volume[k]


@kernel
def draw(numbers: Array, precisions: Array, pulls: Array, chosen: Array, noise: Array) -> None:
    """Fill each row's blanks with a joint draw from its chosen component, given their noise."""
    d, size = pulls.shape
    order, m, cell, pattern = zeroed(d, np.int64), ZERO, 0, 0
    factor, solved = scratch((d, d, size)), scratch((d, size))
    factored = zeroed(size, np.int64)  # For which pattern each run was last factored.
    for i in range(len(numbers)):
        m, same = _sort_cells(numbers, i, order, m)
        pattern += not same
        first = chosen[i] // RUN64 * RUN64
        if factored[first] != pattern:
            _factor_blanks(precisions, order, m, factor, first, first + RUN64)
            factored[first] = pattern
        _solve_lower(numbers, i, precisions, pulls, order, m, factor, solved, first, first + RUN64)
        for a in range(m):
            store(solved, (a, first), load(solved, (a, first)) + noise[cell + a])
        _solve_upper(factor, solved, m, first, first + RUN64)
        for a in range(m):
            numbers[i, order[a]] = solved[a, chosen[i]]
        cell += m


def draw_from_one(
    numbers: Array, mean: Array, precision: Array, dof: int, rng: np.random.Generator
) -> None:
    """Like `draw`, for a lone component. Rows with the same blanks share a factor."""
    is_blank = np.isnan(numbers)
    centred, counts = np.where(is_blank, 0, numbers - mean), is_blank.sum(1)
    pulls = centred @ precision
    tails = np.array([dof + (centred * pulls).sum(1), rng.chisquare(dof + len(mean) - counts)])
    rows, noise = (
        np.argsort(first_twins(is_blank), kind="stable"),
        rng.standard_normal(counts.sum()),
    )
    _draw_from_one(numbers, rows, mean, precision, pulls, tails, noise, int(counts.max()))


@kernel
def _draw_from_one(
    numbers: Array,
    rows: Array,
    mean: Array,
    precision: Array,
    pulls: Array,
    tails: Array,
    noise: Array,
    most: int,
) -> None:
    """`tails` has each row's squared distance plus the degrees of freedom, and a chi-squared."""
    side = most + -most % RUN64
    order, m, cell = zeroed(len(mean), np.int64), ZERO, 0
    factor, solved = zeroed((side, side)), scratch(side)
    for i in rows:
        m, same = _sort_cells(numbers, i, order, m)
        if not same:
            for a in range(m + -m % 4):
                own = np.uint64(order[min(a, m - 1)])
                for b in range(np.uint64(a // RUN64 * RUN64), np.uint64(m + -m % RUN64)):
                    factor[a, b] = precision[own, np.uint64(order[b])] if b < m else 0.0
            upper_root(factor, m)
        for a in range(m):
            solved[a] = -pulls[i, order[a]]
        left = tails[0, i]
        for a in range(m):
            solved[a] = step = solved[a] * factor[a, a]
            left -= step * step
            for b in range(np.uint64(a + 1), np.uint64(m)):
                solved[b] -= step * factor[a, b]
        widening = math.sqrt(max(left, 1.0) / tails[1, i])
        for a in range(m - 1, -1, -1):
            rest = solved[a] + widening * noise[cell + a]
            for b in range(np.uint64(a + 1), np.uint64(m)):
                rest -= factor[a, b] * solved[b]
            solved[a] = rest * factor[a, a]
            numbers[i, order[a]] = mean[order[a]] + solved[a]
        cell += m


@kernel
def conditionals(
    numbers: Array, precisions: Array, pulls: Array, every: bool, centres: Array, spreads: Array
) -> None:
    """The centre and scale of each blank, or of `every` cell, given the rest of its row."""
    d, size = pulls.shape
    order, m, cell = zeroed(d, np.int64), ZERO, 0
    factor, expected, column = scratch((d, d, size)), scratch((d, size)), scratch((d, size))
    centre, spread = scratch(size), scratch(size)
    for i in range(len(numbers)):
        m, same = _sort_cells(numbers, i, order, m)
        if not same:
            _factor_blanks(precisions, order, m, factor, ZERO, size)
        _solve_lower(numbers, i, precisions, pulls, order, m, factor, expected, ZERO, size)
        _solve_upper(factor, expected, m, ZERO, size)
        for place in range(d if every else m):
            j = order[place]
            for k in range(0, size, RUN64):
                # A blank's variance is the square of a column of the factor's inverse. A number's
                # precision loses the square of its own column, solved likewise.
                square = zeros(factor)
                for a in range(m):
                    rest = zeros(factor) + (1.0 if a == place else 0.0)
                    if place >= m:
                        rest = load(precisions, (j, order[a], k))
                    for b in range(place if place < m else 0, a):
                        rest -= load(factor, (a, b, k)) * load(column, (b, k))
                    rest *= load(factor, (a, a, k))
                    store(column, (a, k), rest)
                    square += rest * rest
                if place < m:
                    store(centre, (k,), load(expected, (place, k)))
                    store(spread, (k,), root(square))
                    continue
                # With the blanks at their centres, the distance is a parabola in this number.
                pull = _pull(numbers, i, precisions, pulls, order, m, j, k)
                for a in range(m):
                    pull -= load(precisions, (j, order[a], k)) * load(expected, (a, k))
                own = load(precisions, (j, j, k))
                variance = 1.0 / larger(own - square, 1e-14 * own)
                store(centre, (k,), numbers[i, j] + pull * variance)
                store(spread, (k,), root(variance))
            target = i * d + j if every else cell + place
            for k in range(centres.shape[1]):
                centres[target, k], spreads[target, k] = centre[k], spread[k]
        cell += m


@kernel
def leave_out(
    numbers: Array,
    centres: Array,
    spreads: Array,
    row_squared: Array,
    row_log_prior: Array,
    squared: Array,
    log_prior: Array,
) -> None:
    """Take each cell's own part out of its row's distances, given its conditionals."""
    for cell in range(len(centres)):
        i, j = divmod(cell, numbers.shape[1])
        value = numbers[i, j]
        present = not math.isnan(value)
        for k in range(centres.shape[1]):
            residual = (value - centres[cell, k]) / spreads[cell, k] if present else 0.0
            squared[cell, k] = max(row_squared[i, k] - residual * residual, 0.0)
        for k in range(centres.shape[1]):
            log_prior[cell, k] = row_log_prior[i, k] + present * log64(spreads[cell, k])


@scalar
def _sort_cells(numbers: Array, i: int, order: Array, before: int) -> tuple[int, bool]:
    """List row i's blank columns, then the rest. How many are blank, and are they as `before`?"""
    m, last, same = ZERO, len(order), True
    for j in range(len(order)):
        if math.isnan(numbers[i, j]):
            same = same and order[m] == j
            order[m] = j
            m += 1
        else:
            last -= 1
            order[last] = j
    return m, same and m == before


@scalar
def _factor_blanks(
    precisions: Array, order: Array, m: int, factor: Array, first: int, last: int
) -> None:
    """The Cholesky factor of the blanks' precision, with its diagonal inverted."""
    for a in range(m):
        for b in range(a + 1):
            one, other = order[a], order[b]
            for k in range(first, last, RUN64):
                rest = whole = load(precisions, (one, other, k))
                for c in range(b):
                    rest -= load(factor, (a, c, k)) * load(factor, (b, c, k))
                if b < a:
                    rest *= load(factor, (b, b, k))
                else:
                    rest = 1.0 / root(larger(rest, 1e-14 * whole))
                store(factor, (a, b, k), rest)


@kernel
def _log_volume(factor: Array, m: int, out: Array) -> None:
    """The log of the product of the diagonal. One logarithm serves four factors."""
    for k in range(len(out)):
        out[k] = 0.0
    for first in range(0, m, 4):
        for k in range(len(out)):
            product = factor[first, first, k]
            for a in range(1, 4):
                if first + a < m:
                    product *= factor[first + a, first + a, k]
            out[k] += log64(product)


@scalar
def _pull(
    numbers: Array, i: int, precisions: Array, pulls: Array, order: Array, m: int, j: int, k: int
) -> Any:
    """How a run of components pulls on column j of row i, with the blanks at zero."""
    pull = load(pulls, (j, k))
    for a in range(len(order) - m):
        seen = np.uint64(order[m + a])
        pull -= load(precisions, (j, seen, k)) * numbers[i, seen]
    return pull


@scalar
def _solve_lower(
    numbers: Array,
    i: int,
    precisions: Array,
    pulls: Array,
    order: Array,
    m: int,
    factor: Array,
    solved: Array,
    first: int,
    last: int,
) -> None:
    """The pulls on row i's blanks, divided by the factor."""
    for a in range(m):
        for k in range(first, last, RUN64):
            rest = _pull(numbers, i, precisions, pulls, order, m, order[a], k)
            for b in range(a):
                rest -= load(factor, (a, b, k)) * load(solved, (b, k))
            store(solved, (a, k), rest * load(factor, (a, a, k)))


@scalar
def _solve_upper(factor: Array, solved: Array, m: int, first: int, last: int) -> None:
    for a in range(m - 1, -1, -1):
        for k in range(first, last, RUN64):
            rest = load(solved, (a, k))
            for b in range(a + 1, m):
                rest -= load(factor, (b, a, k)) * load(solved, (b, k))
            store(solved, (a, k), rest * load(factor, (a, a, k)))
