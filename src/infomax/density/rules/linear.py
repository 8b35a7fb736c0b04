"""Exact linear relations between columns, such as a total and its parts.

The mixture holds them only to within its noise floor or the columns' rounding. Generated and
filled rows should hold them exactly.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.density.mixture.warp import mean_and_spread

_TOLERANCE = 1e-5  # In standard deviations.


def find_relations(cells: Array, numbers: list[int]) -> Array:
    """(relations, columns + 1) coefficients with `[cells, 1] @ coefficients.T == 0`."""
    values = cells[:4000, numbers]
    values = np.unique(values[~np.isnan(values).any(1)], axis=0) if len(numbers) > 1 else values[:0]
    if len(values) < 2 * len(numbers) + 10:
        return np.empty((0, cells.shape[1] + 1))
    mean, spread = mean_and_spread(values)
    varying = np.flatnonzero(spread > 0)
    standard = (values - mean)[:, varying] / spread[varying]
    variances, directions = np.linalg.eigh(standard.T @ standard / len(values))
    weights = directions[:, variances < 1e-13].T
    weights = np.where(np.abs(weights) < 1e-7, 0, weights) / spread[varying]
    relations = np.zeros((len(weights), cells.shape[1] + 1))
    relations[:, np.array(numbers)[varying]] = weights
    relations[:, -1] = -weights @ mean[varying]
    # A relation must also hold in the rows that were not used to find it.
    scatter = np.abs(np.nan_to_num(cells[:, numbers] @ relations[:, numbers].T + relations[:, -1]))
    return relations[scatter.max(0, initial=0) < _TOLERANCE]


def enforce(relations: Array, cells: Array, free: Array, spreads: Array) -> Array:
    """Recompute as few of the `free` cells as make the relations hold, widest first:
    a total follows from its parts without breaking their bounds, as they need not from it."""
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
