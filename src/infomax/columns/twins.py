"""Twins are equal rows: copies, as oversampling or a join makes, or else coincidences."""

from collections.abc import Iterable

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array

_CHANCE_TWINS = 0.05  # Expected of a row. With fewer, its twins are copies.
_MOST_VOTES = 30


def row_hashes(values: Array) -> Array:
    return _cell_hashes(values).sum(1)


def first_twins(values: Array) -> Array:
    """For each row, the position of the first row that equals it."""
    _, first, which = np.unique(row_hashes(values), return_index=True, return_inverse=True)
    return first[which]


def originals(columns: Iterable[Column], cells: Array) -> Array:
    """Like `first_twins`, but a row that would recur by chance stands alone."""
    twins, places = first_twins(cells), np.arange(len(cells))
    if (twins < places).any():
        return np.where(_repeat_by_chance(columns, cells, twins), places, twins)
    return twins


def _cell_hashes(values: Array) -> Array:
    """A row's hash is the sum of these."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float64).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    return (bits ^ bits >> np.uint64(32)) * (2 * multipliers + 1)


def _repeat_by_chance(columns: Iterable[Column], cells: Array, twins: Array) -> Array:
    """Which rows would recur even if nothing had been copied."""
    sizes = np.bincount(twins)[twins]
    rows = np.flatnonzero(sizes > 1)
    shares, is_fine = np.empty((len(rows), cells.shape[1])), np.zeros(len(rows), bool)
    for j, (column, values) in enumerate(zip(columns, cells.T, strict=True)):
        distinct, counts = np.unique(values, return_counts=True)
        shares[:, j] = counts[distinct.searchsorted(values[rows])] / len(cells)
        if column.kind == "continuous":
            is_fine |= ~np.isnan(values[rows]) & ~np.isin(values[rows], column.masses)
    # They would if the columns' values were combined at random. Where columns depend on each other,
    # the signs are that many rows have all of a row's values but its rarest, or that another has
    # its rarest, and all its others but one.
    near, rarest = _near_twins(cells, twins, rows), (np.arange(len(rows)), shares.argmin(1))
    expected = np.maximum(len(cells) * shares.prod(1), near[rarest] * shares[rarest])
    near[rarest] = 0
    found = np.zeros(len(cells), bool)
    found[rows] = near.any(1) | (~is_fine & (expected > _CHANCE_TWINS))
    # Where most repeats are by chance, so are the others. One very common row has few votes.
    votes = np.minimum(_MOST_VOTES / sizes[rows], 1)
    return found | (votes @ found[rows] > votes.sum() / 2)


def _near_twins(cells: Array, twins: Array, rows: Array) -> Array:
    """(rows, columns): how many distinct rows differ from each of these in that column alone."""
    terms = _cell_hashes(cells)
    hashes, is_first = terms.sum(1), twins == np.arange(len(cells))
    asked, which = np.unique(twins[rows], return_inverse=True)
    found = np.empty((len(asked), cells.shape[1]), np.int32)
    for j, own in enumerate(terms.T):
        rest = hashes - own
        ordered, sought = np.sort(rest[is_first]), rest[asked]
        found[:, j] = ordered.searchsorted(sought, "right") - ordered.searchsorted(sought) - 1
    return found[which]
