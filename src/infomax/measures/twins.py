"""Telling rows that were entered more than once from values that recur of their own accord.

Copies of a row would pass for dependence. But where a price list sets one column by another, rows
recur whole too, and that is the very dependence to be measured. How they recur tells the two apart.
"""

import numpy as np

from infomax.columns.kinds import Column
from infomax.columns.twins import first_twins, originals
from infomax.core.aliases import Array
from infomax.measures.question import NEIGHBOURS, Question
from infomax.measures.variables import Variable, joint_codes

_FINE = 24  # Distinct values. Fewer recur by chance.
_FEW_COPIES = 10
_FEWEST_ORIGINALS = 100
_FEW_MASSES = 5
_AMPLE_ROWS = 30
_BY_CHANCE = 0.02  # The share of ties in a fine column that may be between different rows.
# The variance of the numbers of copies over their mean: 0 if every row is copied alike, about 1
# if rows are drawn again at random, and more if some values are popular.
_ALIKE, _RESAMPLED = 0.25, 1.5


def uncopied_rows(variables: list[Variable], rng: np.random.Generator) -> Array | None:
    """One of each row of a table that was entered more than once, or None if none was.

    Several columns together show a copy, though each is so coarse that its own values recur.
    """
    if len(variables) < 3 or not _may_have_copies(variables):
        return None
    cells = np.column_stack([variable.values for variable in variables])
    present = [variable.take(~np.isnan(variable.values)) for variable in variables]
    counts = np.bincount(originals(map(_as_column, present), cells))
    repeated = counts[counts > 1]
    if len(repeated) <= _FEW_MASSES or _is_list(counts[counts > 0], present):
        return None
    twins = first_twins(cells)  # The few that might recur by chance were copied like the rest.
    # A row of zeros, say, is far commoner than any that was copied.
    free = np.bincount(twins)[twins] <= _FEW_COPIES * np.median(repeated)
    return np.sort(_thinned(free, np.unique(twins[free], return_index=True)[1], rng))


def without_twins(question: Question, rng: np.random.Generator) -> Question:
    """Keep one of each row that was entered more than once.

    Even in two columns, copies are told from chance ties by a finely measured one, whose values
    recur only when the whole row does.
    """
    variables, n = question.variables, question.n_rows
    if (rows := uncopied_rows(variables, rng)) is not None:
        return question.take(rows)
    finest = max(variables, key=_fineness)
    if not _FINE < (distinct := _fineness(finest)) < n:
        return question
    if finest.is_whole and (question.is_entropy or finest.typical_count > _FEW_COPIES):
        return question  # These are more likely codes that do recur.
    low, high = finest.ordered[[n // 4, 3 * n // 4]]
    coarsest = (high - low) / (10 * distinct)
    if finest.once(_least_gap) >= coarsest or finest.column.step >= coarsest:
        return question
    free = finest.once(_off_masses)
    codes = joint_codes(variables)[free]
    if not distinct / 2 < np.count_nonzero(np.bincount(codes)) < min(len(codes), 1.1 * distinct):
        return question
    is_popular = np.count_nonzero(np.bincount(finest.codes[~free])) > _FEW_MASSES
    if not question.is_entropy and (is_popular or not are_copies(question, codes)):
        return question
    return question.take(np.sort(_thinned(free, np.unique(codes, return_index=True)[1], rng)))


def are_copies(question: Question, codes: Array) -> bool:
    """Whether the rows with these codes recur as copies do, and not as popular values do."""
    counts = np.bincount(codes)
    counts = counts[counts > 0]
    extra, finest = counts - 1, max(question.variables, key=_fineness)
    if not extra.any():
        return False
    unevenness = extra.var() / extra.mean()
    in_runs = not finest.is_sorted and 2 * (codes[1:] == codes[:-1]).sum() > extra.sum()
    is_regular, typical = in_runs or unevenness < _ALIKE, counts @ counts / len(codes)
    # One row of each must leave enough to learn the labels from.
    rows_a_label = len(counts) / max(map(_n_labels, question.variables))
    if typical > _FEW_COPIES:
        return is_regular and rows_a_label >= NEIGHBOURS
    if rows_a_label < 2:
        return False
    if is_regular or (unevenness < _RESAMPLED and typical < _FEW_COPIES / 2):
        return True
    if len(counts) - _fineness(finest) > _BY_CHANCE * extra.sum():
        return False
    # Uneven copies, as of a class that was oversampled, are believed where the other parts are as
    # fine, or so coarse that one row of each still shows what they depend on.
    others = (joint_codes(part).max() + 1 for part in question.parts if finest not in part)
    return all(size > 0.9 * len(counts) or _AMPLE_ROWS * size <= len(counts) for size in others)


def _may_have_copies(variables: list[Variable]) -> bool:
    """Not if a column has no ties. Nor can they be told if all have few values, as dummies do."""
    are_tied = all(v.has_ties or np.isnan(v.ordered[-1]) for v in variables)
    return are_tied and any(len(np.unique(v.ordered)) > _FINE for v in variables)


def _as_column(variable: Variable) -> Column:
    if not len(variable.values) or variable.is_discrete:
        return Column(variable.name, "category", "float")
    return variable.column


def _is_list(counts: Array, variables: list[Variable]) -> bool:
    """Whether rows with these counts are drawn from a list, such as one of products."""
    labels = max((len(v.counts) for v in variables if v.is_label and len(v.values)), default=0)
    is_uneven = np.median(counts) > _FEW_COPIES and counts.var() > _ALIKE * counts.mean()
    return bool(len(counts) < max(_FEWEST_ORIGINALS, 2 * labels) or is_uneven)


def _fineness(variable: Variable) -> int:
    return 0 if variable.is_label else len(variable.counts)


def _n_labels(variable: Variable) -> int:
    """Consecutive whole numbers may be labels too."""
    size = len(variable.counts)
    is_code = variable.is_whole and variable.ordered[-1] - variable.ordered[0] < 1.1 * size
    return size if variable.is_label or is_code else 1


def _least_gap(variable: Variable) -> float:
    gaps = np.diff(variable.ordered)
    return float(gaps[gaps > 0].min())


def _off_masses(variable: Variable) -> Array:
    """A row may be copied more often than most, but a point mass is far commoner still."""
    is_common = variable.counts > _FEW_COPIES * variable.typical_count
    return ~(is_common[variable.codes] & np.isin(variable.values, variable.column.masses))


def _thinned(free: Array, firsts: Array, rng: np.random.Generator) -> Array:
    """The first of each free row, and as large a share of the rows on point masses."""
    massed = rng.permutation(np.flatnonzero(~free))
    return np.r_[np.flatnonzero(free)[firsts], massed[: len(massed) * len(firsts) // free.sum()]]
