"""Rows outside a sample that show what the sample would get wrong about a column."""

import numpy as np

from infomax.core.aliases import Array
from infomax.rows.blocks import Rows

_EXCEPTIONS = 100


def find_extremes(rows: Rows, sample: Array) -> tuple[Array, Array]:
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
        rows = np.flatnonzero(beyond.any(axis=1))
        if len(rows):
            values, beyond = block[rows], beyond[rows]
            lowest = np.where(beyond, values, np.inf).argmin(axis=0)
            highest = np.where(beyond, values, -np.inf).argmax(axis=0)
            ends, reached = rows[np.array([lowest, highest])], beyond.any(axis=0)
            extreme[ends[:, reached]] = exceptional[ends[:, reached & flat]] = True
            firsts = beyond[:, few] & (beyond[:, few].cumsum(axis=0) <= _EXCEPTIONS)
            exceptional[rows[firsts.any(axis=1)]] = True
        return extreme, exceptional

    def keep(block: Array) -> Array:
        return block[np.logical_or(*choose(block))]

    found = rows.reduce(keep, lambda first, second: keep(np.r_[first, second]), 8192)
    exceptional = choose(found)[1]
    return found[~exceptional], found[exceptional]
