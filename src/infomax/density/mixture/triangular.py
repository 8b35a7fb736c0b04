"""Algebra with many small triangular matrices, where LAPACK's overhead would exceed the work.

A *padded* matrix has zeros added to make both its sides whole runs of lanes.
"""

import math

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import inlined, kernel, scalar
from infomax.core.simd import RUN64, load, repeat, store, zeros


def inverse_roots(scales: Array) -> Array:
    """Inverse Cholesky factors of a stack of matrices."""
    count, d, _ = scales.shape
    padded, factors = np.zeros((2, count, d + -d % RUN64, d + -d % RUN64))
    padded[:, :d, :d] = scales
    for scale, factor in zip(padded, factors, strict=True):
        invert_root(scale, d, factor)
    return factors[:, :d, :d].copy()


def inverses(lowers: Array) -> Array:
    """Of a stack of lower triangular matrices."""
    found = np.zeros(lowers.shape)
    _invert(np.ascontiguousarray(lowers), found)
    return found


@scalar
def upper_root(scale: Array, d: int) -> None:
    """Turn a padded matrix's upper triangle into its Cholesky factor, with the diagonal inverted.

    A pivot lost to rounding is kept positive.
    """
    for first in range(0, d, 4):
        own = first // RUN64 * RUN64
        floors = (
            scale[first, first],
            scale[first + 1, first + 1],
            scale[first + 2, first + 2],
            scale[first + 3, first + 3],
        )
        # Four rows at once share their loads, and do not wait for each other.
        for b in range(own, d, RUN64):
            one, two = load(scale, (first, b)), load(scale, (first + 1, b))
            three, four = load(scale, (first + 2, b)), load(scale, (first + 3, b))
            for c in range(first):
                x = load(scale, (c, b))
                one -= repeat(scale, (c, first)) * x
                two -= repeat(scale, (c, first + 1)) * x
                three -= repeat(scale, (c, first + 2)) * x
                four -= repeat(scale, (c, first + 3)) * x
            store(scale, (first, b), one)
            store(scale, (first + 1, b), two)
            store(scale, (first + 2, b), three)
            store(scale, (first + 3, b), four)
        for a in range(first, min(first + 4, d)):
            for c in range(first, a):
                for b in range(own, d, RUN64):
                    store(scale, (a, b), load(scale, (a, b)) - scale[c, a] * load(scale, (c, b)))
            inverse = 1.0 / math.sqrt(max(scale[a, a], 1e-14 * floors[a - first]))
            for b in range(own, d, RUN64):
                store(scale, (a, b), load(scale, (a, b)) * inverse)
            scale[a, a] = inverse


@kernel
def invert_root(scale: Array, d: int, factor: Array) -> None:
    """Put the inverse Cholesky factor in the lower triangle of `factor`. Both are padded.

    The upper triangle of `scale` is read and spoilt.
    """
    upper_root(scale, d)
    for a in range(d):
        inverse = scale[a, a]
        for b in range(0, a + 1, RUN64):
            rest = zeros(factor)
            for c in range(b, a):
                rest -= repeat(scale, (c, a)) * load(factor, (c, b))
            store(factor, (a, b), rest * inverse)
        factor[a, a] = inverse


@kernel
def _invert(lowers: Array, found: Array) -> None:
    for k in range(len(lowers)):
        for a in range(lowers.shape[1]):
            found[k, a, a] = 1.0 / lowers[k, a, a]
            for b in range(a):
                step = lowers[k, a, b] * found[k, a, a]
                for c in range(b + 1):
                    found[k, a, c] -= step * found[k, b, c]


@scalar
def upper_product(left: Array, triangle: Array, d: int, is_upper: bool, out: Array) -> None:
    """Put the upper triangle of `left.T @ triangle` in `out`. All three are padded."""
    for b in range(0, d, RUN64):
        end = min(b + RUN64, d)
        for a in range(0, end, 4):
            first = second = third = fourth = zeros(out)
            for c in range(0 if is_upper else b, end if is_upper else d):
                x = load(triangle, (c, b))
                first += repeat(left, (c, a)) * x
                second += repeat(left, (c, a + 1)) * x
                third += repeat(left, (c, a + 2)) * x
                fourth += repeat(left, (c, a + 3)) * x
            store(out, (a, b), first)
            store(out, (a + 1, b), second)
            store(out, (a + 2, b), third)
            store(out, (a + 3, b), fourth)


@inlined
def squared_lengths(maps: Array, panels: Array, rows: int, out: Array) -> None:
    """Set `out[k, i]` to the squared length of `maps[k] @ [1, x]` for each row x.

    `maps` is (K, d padded to fours, 1 + d): shifts beside lower triangles. `panels` is
    (runs, d, lanes): the rows, in transposed runs.
    """
    d, width = panels.shape[1], panels.shape[2]
    for k in range(len(maps)):
        for run in range((rows + width - 1) // width):
            total = zeros(panels)
            for a in range(0, d, 4):
                first, second = repeat(maps, (k, a, 0)), repeat(maps, (k, a + 1, 0))
                third, fourth = repeat(maps, (k, a + 2, 0)), repeat(maps, (k, a + 3, 0))
                for b in range(min(a + 4, d)):
                    x = load(panels, (run, b, 0))
                    first += repeat(maps, (k, a, b + 1)) * x
                    second += repeat(maps, (k, a + 1, b + 1)) * x
                    third += repeat(maps, (k, a + 2, b + 1)) * x
                    fourth += repeat(maps, (k, a + 3, b + 1)) * x
                total += first * first + second * second + third * third + fourth * fourth
            store(out, (k, run * width), total)
