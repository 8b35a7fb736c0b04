"""Linear maps of rows, which keep their digits however far from zero the data lie."""

import numpy as np

from infomax.core.aliases import Array, BlockFunction


def affine(
    matrix: Array,
    *,
    before: Array | None = None,
    after: Array | None = None,
    single: bool = False,
) -> BlockFunction:
    """The function `matrix @ (x - before) + after` of rows, worked out in float64 unless `single`.

    Float32 rows give float32 results.
    """
    transposed = matrix.T.astype(np.float32 if single else np.float64, order="C")
    origin = None if before is None else before.astype(transposed.dtype)
    if single and before is not None:
        # With a large offset, what rounding took from the origin would show in the result.
        lost = matrix @ (origin - before)
        if np.abs(lost).max() > 1e-5:
            after = lost if after is None else after + lost

    def apply(block: Array) -> Array:
        result = (block if origin is None else subtract_row(block, origin)) @ transposed
        if after is not None:
            subtract_row(result, -after, in_place=True)
        return result.astype(np.float32 if block.dtype == np.float32 else np.float64, copy=False)

    return apply


def subtract_row(block: Array, row: Array, in_place: bool = False) -> Array:
    """`block - row`. NumPy is slow along short rows, so 32 of them are laid end to end."""
    laid = block
    if block.flags.c_contiguous and len(block) % 32 == 0:
        laid, row = block.reshape(-1, 32 * len(row)), row[None].repeat(32, axis=0).ravel()
    return np.subtract(laid, row, out=laid if in_place else None).reshape(block.shape)
