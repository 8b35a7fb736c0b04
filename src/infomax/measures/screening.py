"""A quick look at every pair of columns, for curves that are lost among many dimensions."""

import math

import numpy as np
from scipy.special import entr, ndtr

from infomax.measures.variables import Variable

_MOST_ROWS = 5000
_ROWS_A_CELL = 5
_BEYOND_CHANCE = 5.0  # Standard deviations.


def curved_pairs(
    variables: list[Variable], rng: np.random.Generator
) -> dict[tuple[int, int], float]:
    """The pairs that clearly share more than their correlation explains, with roughly how much.

    That is the information between their ranks on a coarse grid, which for a Gaussian pair can
    exceed the correlation's only by chance.
    """
    step = math.ceil(len(variables[0].values) / _MOST_ROWS)
    scores = np.array([variable.normal_scores(rng)[::step] for variable in variables])
    d, n = scores.shape
    side = int(math.sqrt(n / _ROWS_A_CELL))
    bins, freedom = (side * ndtr(scores)).astype(np.int64), (side - 1) ** 2
    own = entr(np.array([np.bincount(row, minlength=side) for row in bins]) / n).sum(1)
    linear = -np.log1p(-np.minimum(np.corrcoef(scores) ** 2, 1 - 1e-12)) / 2
    # Twice the rows times the information of independent columns is about chi-squared.
    bias, doubt = freedom / (2 * n), _BEYOND_CHANCE * math.sqrt(2 * freedom) / (2 * n)
    found = {}
    for first in range(d - 1):
        later = np.arange(first + 1, d)
        cells = (np.arange(len(later))[:, None] * side + bins[later]) * side + bins[first]
        counts = np.bincount(cells.ravel(), minlength=len(later) * side**2)
        shared = own[first] + own[later] - entr(counts / n).reshape(len(later), -1).sum(1) - bias
        for place in np.flatnonzero(shared > linear[first, later] + doubt):
            found[first, int(later[place])] = float(shared[place])
    return found
