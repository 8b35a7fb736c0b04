"""The pass that nearly every step of a fit makes: fixed densities, in float32, on the processor.

Both matrix products and the function between them are done on a few rows at a time, which never
leave the cache. Lanes run across the components. BLAS would pack each matrix afresh for each block.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.core.elementary import f32, log32
from infomax.core.simd import (
    HAS_WIDE_REGISTERS,
    RUN32,
    larger,
    load,
    prefetch,
    repeat,
    store,
    with_sign,
    zeros,
)

# Multiplied together, this many factors between 0.75 and 1.5 stay well within float32.
_CHUNK = 96
_TILE = 6
_WORK = 3 * _CHUNK + 4  # Rows of scratch: sources, slopes, squares, and four to read lanes from.


def fused_statistic(
    unmixing: Array, kinds: Array, with_curvature: bool
) -> Callable[[Array], tuple[Array, ...]]:
    """The function of a block that `passes.array_statistic` also is, for `LogCosh(kinds)`.

    `unmixing` may have fewer rows than columns, but then there is no curvature.
    """
    k, n = unmixing.shape
    # Narrow rows are laid side by side, to fill the lanes.
    abreast = max(RUN32 // n, 1)
    width = abreast * k + -(abreast * k) % RUN32
    weights, shapes = _aligned(abreast * n, width), _aligned(2, width)
    for place in range(abreast):
        lanes = slice(place * k, place * k + k)
        weights[place * n : place * n + n, lanes] = unmixing.T
        shapes[0, lanes], shapes[1, lanes] = np.where(kinds < 0, -1, 1), np.abs(kinds)

    def statistic(block: Array) -> tuple[Array, ...]:
        if spare := -len(block) % abreast:
            block = np.vstack([block, np.zeros((spare, n), np.float32)])
        laid = np.require(block, np.float32, ["C", "W"]).reshape(-1, abreast * n)
        count = 1 + with_curvature
        sums, work = np.zeros((3, width)), _aligned(_WORK + count * (len(weights) + _TILE), width)
        totals = work[_WORK:].reshape(count, -1, width)
        _pass(laid, weights, shapes, work, sums, totals)
        if abreast == 1:
            return sums[:, :k], *(total[:n, :k].T for total in totals)
        sums = sums[:, : abreast * k].reshape(3, abreast, k).sum(axis=1)
        sums[1] -= spare * shapes[:, :k].sum(axis=0)  # The slope at 0.
        each = totals[:, : abreast * n, : abreast * k].reshape(count, abreast, n, abreast, k)
        return sums, *np.einsum("sajai->sij", each)

    return statistic


def _aligned(rows: int, width: int) -> Array:
    """Zeros whose runs each fill one cache line. One that straddles two takes twice as long."""
    memory = np.zeros(rows * width + RUN32, np.float32)
    start = -(memory.ctypes.data // 4) % RUN32
    return memory[start : start + rows * width].reshape(rows, width)


@kernel
def _pass(
    rows: Array, weights: Array, shapes: Array, work: Array, sums: Array, totals: Array
) -> None:
    """Add each source's energy, ψ′ and y² to `sums`; xᵀψ to `totals[0]`; (y²)ᵀψ′ to any other."""
    n, width = weights.shape
    sources, slopes, squares = (
        work[:_CHUNK],
        work[_CHUNK : 2 * _CHUNK],
        work[2 * _CHUNK : 3 * _CHUNK],
    )
    for first in range(0, len(rows), _CHUNK):
        chunk = rows[first : first + _CHUNK].ravel()
        count = len(chunk) // n
        for product in range(1 + len(totals)):
            if product == 0:
                left, right, out, shape = chunk, weights, sources, (count, n, n, 1)
            elif product == 1:
                _respond(sources, count, shapes, slopes, squares, len(totals) > 1, work, sums)
                left, right, out, shape = chunk, sources, totals[0], (n, count, 1, n)
            else:
                left, right, out, shape = squares.ravel(), slopes, totals[1], (n, count, 1, width)
            _multiply(left, shape, right, out, product > 0)


@kernel
def _multiply(left: Array, shape: Any, right: Array, out: Array, add: bool) -> None:
    """`out = left @ right`, or `+=`. Up to five more rows of `out` are spoilt.

    `left` is flat, and `shape` holds its two sides and then their strides.
    """
    column, width, ahead = 0, right.shape[1], len(left)
    while column < width:
        two = HAS_WIDE_REGISTERS and column + 2 * RUN32 <= width
        for row in range(0, shape[0], _TILE):
            # The next chunk follows `left` in memory. Half comes in during each product.
            for _ in range(_TILE if two else _TILE // 2):
                prefetch(left, (ahead + add * (len(left) // 2),))
                ahead += RUN32
            if two:
                _tile(left, shape, right, out, add, row, column, True)
            else:
                _tile(left, shape, right, out, add, row, column, False)
        column += RUN32 * (1 + two)


@scalar
def _tile(
    left: Array, shape: Any, right: Array, out: Array, add: bool, row: int, column: int, two: bool
) -> None:
    """Six rows of the product, by one run or two, summed in registers."""
    n_rows, depth, down, across = shape
    last, second = n_rows - 1, column + RUN32 * two
    r0, r1, r2 = row * down, min(row + 1, last) * down, min(row + 2, last) * down
    r3, r4, r5 = min(row + 3, last) * down, min(row + 4, last) * down, min(row + 5, last) * down
    a0 = a1 = a2 = a3 = a4 = a5 = b0 = b1 = b2 = b3 = b4 = b5 = zeros(out)
    for k in range(depth):
        at, a, b = k * across, load(right, (k, column)), load(right, (k, second))
        x = repeat(left, (r0 + at,))
        a0, b0 = a0 + x * a, b0 + x * b
        x = repeat(left, (r1 + at,))
        a1, b1 = a1 + x * a, b1 + x * b
        x = repeat(left, (r2 + at,))
        a2, b2 = a2 + x * a, b2 + x * b
        x = repeat(left, (r3 + at,))
        a3, b3 = a3 + x * a, b3 + x * b
        x = repeat(left, (r4 + at,))
        a4, b4 = a4 + x * a, b4 + x * b
        x = repeat(left, (r5 + at,))
        a5, b5 = a5 + x * a, b5 + x * b
    _put(out, row, column, add, (a0, a1, a2, a3, a4, a5))
    if two:
        _put(out, row, second, add, (b0, b1, b2, b3, b4, b5))


@scalar
def _put(out: Array, row: int, column: int, add: bool, runs: Any) -> None:
    for k in range(_TILE):
        store(out, (row + k, column), runs[k] + load(out, (row + k, column)) if add else runs[k])


@scalar
def _tanh(size: Any) -> Any:
    """Of lanes from 0 up: a minimax ratio of polynomials, within 2e-8 before rounding."""
    y = f32(0) - larger(f32(0) - size, f32(-8.7))
    s = y * y
    above = f32(3.517889797e-3) + s * (f32(2.098020749e-5) + s * f32(1.387966257e-8))
    below = f32(2.596162224e-2) + s * (f32(3.322268602e-4) + s * f32(7.988977281e-7))
    above = f32(1) + s * (f32(0.1339974135) + s * above)
    return y * above / (f32(1) + s * (f32(0.4673306289) + s * below))


@kernel
def _respond(
    sources: Array,
    count: int,
    shapes: Array,
    slopes: Array,
    squares: Array,
    keep: bool,
    work: Array,
    sums: Array,
) -> None:
    """Overwrite `sources` with ψ, and add to `sums`. If `keep`, fill `slopes` and `squares`."""
    spare = 3 * _CHUNK
    for column in range(0, sources.shape[1], RUN32):
        sign, linear = load(shapes, (0, column)), load(shapes, (1, column))
        sizes = powers = saturation = zeros(work)
        product = sizes + f32(1)
        for t in range(count):
            y = load(sources, (t, column))
            tanh, square = _tanh(abs(y)), y * y
            # log cosh y = |y| − log(1 + |tanh y|), which needs one log for many values.
            product *= f32(0.75) + f32(0.75) * tanh
            sizes, powers, saturation = sizes + abs(y), powers + square, saturation + tanh * tanh
            store(sources, (t, column), linear * y + sign * with_sign(tanh, y))
            if keep:
                store(slopes, (t, column), linear + sign - sign * tanh * tanh)
                store(squares, (t, column), square)
        store(work, (spare, 0), product)
        store(work, (spare + 1, 0), sign * sizes + f32(0.5) * linear * powers)
        store(work, (spare + 2, 0), (linear + sign) * count - sign * saturation)
        store(work, (spare + 3, 0), powers)
        for lane in range(RUN32):
            logs = log32(work[spare, lane]) - count * math.log(0.75)
            sums[0, column + lane] += work[spare + 1, lane] - shapes[0, column + lane] * logs
            sums[1, column + lane] += work[spare + 2, lane]
            sums[2, column + lane] += work[spare + 3, lane]
