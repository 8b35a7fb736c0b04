"""Traits: columns, such as a date of birth, that repeat only because a person has several rows.

Their values are as rare as the people who have them, so recurrence is counted once a person.
"""

import numpy as np

from infomax.columns.twins import first_twins
from infomax.core.aliases import Array

_FEWEST = 10  # People, repeated rows and distinct values.
_STEADY = 0.9  # The share of a person's later rows that agree with their first.
_PEOPLE_A_VALUE = 3


def first_of_person(keys: Array) -> Array:
    """Like `first_twins`, but a row whose keys are all blank stands alone."""
    return np.where(np.isnan(keys).all(1), np.arange(len(keys)), first_twins(keys))


def find_traits(sample: Array, identifiers: list[int]) -> set[int]:
    """The columns that are traits of the people whom these identifiers name."""
    found = set()
    for key in identifiers:
        rows = sample[~np.isnan(sample[:, key])]
        firsts = first_twins(rows[:, [key]])
        is_later = firsts < np.arange(len(rows))
        if is_later.sum() < _FEWEST:
            continue
        later = np.flatnonzero(is_later)[:2000]
        values, before = rows[later], rows[firsts[later]]
        compared = (~np.isnan(values + before)).sum(0)
        for j in np.flatnonzero(
            (values == before).sum(0) >= np.maximum(_STEADY * compared, _FEWEST)
        ):
            own = rows[~is_later & ~np.isnan(rows[:, j]), j]
            if j not in identifiers and len(np.unique(own)) >= max(
                len(own) / _PEOPLE_A_VALUE, _FEWEST
            ):
                found.add(int(j))
    return found
