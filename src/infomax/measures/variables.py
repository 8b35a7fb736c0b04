"""Columns of floats that know what they hold."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri

from infomax.columns.grids import profile
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.model import spread_ties

FEW_VALUES = 20
_ROWS_A_VALUE = 50


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: Array  # Labels are numbered, and blanks are NaN.
    is_label: bool  # Its values have no order.

    def take(self, rows: Array) -> "Variable":
        return replace(self, values=self.values[rows])

    @cached_property
    def order(self) -> Array:
        return np.argsort(self.values)

    @cached_property
    def ordered(self) -> Array:
        return np.sort(self.values)

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.ordered[1:] == self.ordered[:-1]).any())

    @cached_property
    def counts(self) -> Array:
        """How often each distinct value occurs, from the least."""
        if not self.has_ties:
            return np.ones(len(self.values), np.int64)
        ends = np.flatnonzero(self.ordered[1:] != self.ordered[:-1])
        return np.diff(np.concatenate([[-1], ends, [len(self.values) - 1]]))

    @cached_property
    def codes(self) -> Array:
        """Each value's place among the distinct values."""
        places, codes = np.arange(len(self.counts)), np.empty(len(self.values), np.int64)
        codes[self.order] = places.repeat(self.counts) if self.has_ties else places
        return codes

    @cached_property
    def is_whole(self) -> bool:
        return float(self.values[0]).is_integer() and bool(
            (self.values == np.rint(self.values)).all()
        )

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it takes labels, whole numbers, or a few values again and again."""
        few = len(self.counts) <= max(1, min(FEW_VALUES, len(self.values) / 2))
        return self.is_label or few or self.is_whole

    @property
    def is_fine(self) -> bool:
        """Whether its values can be taken as they are for draws from a density."""
        return not (self.has_ties or self.is_discrete)

    @cached_property
    def column(self) -> Column:
        """The grid and point masses of its numbers."""
        found = profile(self.values, float(np.median(self.counts)), find_ties=True)
        return Column(self.name, "rounded" if found["step"] else "continuous", "float", **found)

    def normal_scores(self, rng: np.random.Generator) -> Array:
        """Ranks on a normal scale. Ties are broken at random, which changes no information."""
        n, codes = len(self.values), self.codes
        if not self.has_ties:
            return normal_quantiles(n)[codes]
        scores = np.empty(n)
        scores[np.argsort(codes + 0.5 * rng.random(n))] = normal_quantiles(n)
        return scores


@lru_cache(maxsize=1)
def normal_quantiles(n: int) -> Array:
    return ndtri((np.arange(n) + 0.5) / n)


def joint_codes(variables: list[Variable]) -> Array:
    """A number for each distinct combination of values, counting from 0."""
    codes = variables[0].codes
    for variable in variables[1:]:
        codes = codes * len(variable.counts) + variable.codes
        if codes.max() < 4 * len(codes):
            codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        else:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def as_labels(variables: list[Variable]) -> list[bool]:
    """Labels, and numbers with so few values that every combination of them has many rows."""
    apart = [variable.is_label for variable in variables]
    if not any(variable.is_discrete for variable in variables):
        return apart
    cells = math.prod(len(variable.counts) for variable in variables if variable.is_label)
    for j in np.argsort([len(variable.counts) for variable in variables], kind="stable"):
        size, n = len(variables[j].counts), len(variables[j].values)
        crowded = size <= FEW_VALUES and cells * size * _ROWS_A_VALUE <= n
        if not apart[j] and variables[j].is_discrete and (size <= 2 or crowded):
            apart[j], cells = True, cells * size
    return apart


def spread_numbers(variables: list[Variable], rng: np.random.Generator) -> tuple[Array, Array]:
    """The values spread over the room that ties share, and the log of what turns their density
    into the probability of discrete values and point masses."""
    columns, log_stretch = [], np.zeros(len(variables[0].values))
    for variable in variables:
        if variable.is_fine:
            columns.append(variable.values)
            continue
        if variable.is_discrete and len(variable.counts) <= FEW_VALUES:
            variable = Variable(variable.name, variable.codes.astype(float), False)
        column = variable.column
        values, stretch = spread_ties(column, variable.values, rng)
        if not column.step and variable.has_ties:
            values = _part_twins(values, rng)
        columns.append(values)
        log_stretch += stretch + (math.log(column.step or 1) if variable.is_discrete else 0)
    return np.stack(columns, axis=1), log_stretch


def _part_twins(values: Array, rng: np.random.Generator) -> Array:
    """Spread values that tie on no grid between the midpoints to their neighbours."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = np.gradient(distinct) * (counts > 1)
    return values + room[which] * (rng.random(len(values)) - 0.5)
