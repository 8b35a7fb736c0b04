"""Exact linear relations between columns, such as a total and its parts.

The mixture holds them only to within its noise floor or the columns' rounding. Generated and
filled rows should hold them exactly.
"""

import numpy as np

from infomax.core.aliases import Array

_TOLERANCE = 1e-5  # In standard deviations.


def enforce(relations: Array, cells: Array, free: Array, spreads: Array) -> Array:
    """Recompute, in place, as few of the `free` cells as make the relations hold.

    The widest go first: a total follows from its parts within its bounds, as they may not from it.
    """
    involved = np.flatnonzero(np.abs(relations[:, :-1]).sum(0))
    if not len(involved):
        return cells
    patterns, which = np.unique(free[:, involved], axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        candidates = involved[pattern]
        solved: list[int] = []
        for j in candidates[np.argsort(-spreads[candidates], kind="stable")]:
            trial = relations[:, [*solved, j]] * spreads[[*solved, j]]
            if np.linalg.matrix_rank(trial, tol=1e-6) > len(solved):
                solved.append(j)
        rows = np.flatnonzero(which.ravel() == index)
        excess = cells[np.ix_(rows, involved)] @ relations[:, involved].T + relations[:, -1]
        correction = np.linalg.pinv(relations[:, solved] * spreads[solved]).T * spreads[solved]
        cells[np.ix_(rows, np.array(solved, int))] -= excess @ correction
    return cells


def holds(relations: Array, cells: Array) -> Array:
    """Which rows keep every relation."""
    excess = np.nan_to_num(cells) @ relations[:, :-1].T + relations[:, -1]
    return (np.abs(excess) < _TOLERANCE).all(1)
