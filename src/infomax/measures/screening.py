"""A quick look at every pair of columns, for dependence that is lost among many dimensions."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr, ndtr

from infomax.core.aliases import Array
from infomax.measures.neighbours import by_neighbours
from infomax.measures.question import NEIGHBOURS, Question
from infomax.measures.variables import Variable

_MOST_ROWS, _MOST_COLUMNS = 5000, 500
_ROWS_A_CELL = 5
_BEYOND_CHANCE = 5.0  # Standard deviations.


class Links(NamedTuple):
    """Square arrays over the columns."""

    linked: Array  # Whether two are clearly dependent.
    curved: Array  # Roughly how much they share if that is clearly more than a line does, or 0.


def find_links(question: Question, rng: np.random.Generator) -> Links:
    """From the information between ranks on a coarse grid.

    For a Gaussian pair, that can exceed the correlation's only by chance.
    """
    variables = question.variables
    if (d := len(variables)) > _MOST_COLUMNS:
        return Links(np.zeros((d, d), bool), np.zeros((d, d)))
    step = math.ceil(len(variables[0].values) / _MOST_ROWS)
    scores = np.array([variable.normal_scores(rng)[::step] for variable in variables])
    d, n = scores.shape
    side = max(int(math.sqrt(n / _ROWS_A_CELL)), 2)
    bins, freedom = (side * ndtr(scores)).astype(np.int64), (side - 1) ** 2
    own = entr(np.array([np.bincount(row, minlength=side) for row in bins]) / n).sum(1)
    linear = -np.log1p(-np.minimum(np.corrcoef(scores) ** 2, 1 - 1e-12)) / 2 * (1 - np.eye(d))
    # Twice the rows times the information of independent columns is about chi-squared.
    bias, doubt = freedom / (2 * n), _BEYOND_CHANCE * math.sqrt(2 * freedom) / (2 * n)
    shared = np.zeros((d, d))
    for first in range(d - 1):
        later = np.arange(first + 1, d)
        cells = (np.arange(len(later))[:, None] * side + bins[later]) * side + bins[first]
        counts = np.bincount(cells.ravel(), minlength=len(later) * side**2)
        joint = entr(counts / n).reshape(len(later), -1).sum(1)
        shared[first, later] = shared[later, first] = own[first] + own[later] - joint - bias
    curved = np.where(shared > linear + doubt, shared, 0)
    if question.given and d - len(question.given) == 2:
        # One pair is in question, so it is worth a finer look than a grid gives.
        near = by_neighbours(question._replace(given=[]), NEIGHBOURS, rng)
        if near.value - linear[0, 1] > 3 * near.stderr:
            curved[0, 1] = curved[1, 0] = near.value
    return Links((shared > doubt) | (2 * n * linear > _BEYOND_CHANCE**2) | (curved > 0), curved)


def summarised(question: Question, links: Links) -> Question | None:
    """The question about the columns that are linked to another part, if that saves several.

    Each part's other numbers become one, their overall size, since a common gain acts on many
    columns too faintly to show in any. No function of a part can tell more than the part does.
    """
    variables, parts = question.variables, []
    *places, known = question.places
    for place in places:
        outside = [j for j in range(len(variables) - len(known)) if j not in place]
        kept = [variables[j] for j in place if links.linked[j, outside].any()]
        rest = [variables[j] for j in place if variables[j] not in kept]
        if kept and (squares := [v.mid_scores**2 for v in rest if not v.is_label]):
            kept.append(Variable("the size of the rest", np.sum(squares, axis=0), False))
        parts.append([v for v in kept if len(v.counts) > 1])
    smaller = question._replace(parts=[part for part in parts if part])
    saves = len(smaller.parts) > 1 and len(smaller.variables) < len(variables) - 1
    return smaller if saves else None
