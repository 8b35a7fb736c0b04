"""Cholesky factors of many small matrices, where LAPACK's overhead would exceed the work."""

import math

import numpy as np

from infomax.aliases import Array
from infomax.compilation import kernel
from infomax.filters.density.lanes import load, repeat, store, zeros


def inverse_roots(scales: Array) -> Array:
    """Inverse Cholesky factors of a stack of matrices."""
    factors = np.zeros(scales.shape)
    for scale, factor in zip(np.array(scales, order="C"), factors, strict=True):
        cholesky(scale)
        invert_lower(scale, factor)
    return factors


@kernel
def cholesky(matrix: Array) -> None:
    """Overwrite the lower triangle with its factor. A pivot lost to rounding is kept positive."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = rest / matrix[b, b]
            else:
                matrix[a, a] = math.sqrt(max(rest, 1e-14 * matrix[a, a]))


@kernel
def invert_lower(lower: Array, inverse: Array) -> None:
    for a in range(len(lower)):
        for c in range(a):
            inverse[a, c] = 0.0
        inverse[a, a] = 1.0 / lower[a, a]
        for b in range(a):
            step = lower[a, b] * inverse[a, a]
            for c in range(b + 1):
                inverse[a, c] -= step * inverse[b, c]


@kernel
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
