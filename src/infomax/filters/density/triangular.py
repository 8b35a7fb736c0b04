"""Cholesky factors of many small matrices, where LAPACK's overhead would exceed the work."""

import math

import numpy as np

from infomax.aliases import Array
from infomax.compilation import kernel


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
