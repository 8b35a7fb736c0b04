"""Rows outside a sample that show what the sample would get wrong about a column."""

import numpy as np

from infomax.aliases import Array
from infomax.blocks import Rows

_EXCEPTIONS = 100


def find_witnesses(rows: Rows, sample: Array) -> tuple[Array, Array]:
    """In one pass: the rows that hold each column's extremes, if the sample does not; and the
    first exceptions to each column that has no more than two values in the sample."""
    if len(sample) == rows.n_rows:
        return sample[:0], sample[:0]
    low = np.nan_to_num(np.fmin.reduce(sample).astype(np.float64), nan=np.inf)
    high = np.nan_to_num(np.fmax.reduce(sample).astype(np.float64), nan=-np.inf)
    flat = ~((sample > low) & (sample < high)).any(axis=0)
    few = np.flatnonzero(flat)

    def choose(block: Array) -> tuple[Array, Array]:
        beyond = (block < low) | (block > high)
        beyond[:, few] |= (block[:, few] > low[few]) & (block[:, few] < high[few])
        extreme, exceptional = np.zeros((2, len(block)), bool)
        for j in np.flatnonzero(beyond.any(axis=0)) if beyond.any() else ():
            where = np.flatnonzero(beyond[:, j])
            ends = where[[block[where, j].argmin(), block[where, j].argmax()]]
            extreme[ends] = True
            exceptional[np.r_[where[:_EXCEPTIONS], ends]] |= flat[j]
        return extreme, exceptional

    def keep(block: Array) -> Array:
        return block[np.logical_or(*choose(block))]

    found = rows.reduce(keep, lambda first, second: keep(np.r_[first, second]), 8192)
    exceptional = choose(found)[1]
    return found[~exceptional], found[exceptional]
