"""Columns of floats that know what they hold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from typing import Any, TypeVar

import numpy as np
from scipy.special import ndtri

from infomax.columns.grids import profile
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.density.model import spread_ties

T = TypeVar("T")

FEW_VALUES = 20
_ROWS_A_VALUE = 50


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: Array  # Labels are numbered, and blanks are NaN.
    is_label: bool  # Its values have no order.
    _found: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, find: Callable[["Variable"], T]) -> T:
        """`find(self)`, kept for every other question about this column."""
        if find not in self._found:
            self._found[find] = find(self)
        return self._found[find]

    def know(self, find: Callable[["Variable"], T], found: T) -> None:
        self._found[find] = found

    def take(self, rows: Array) -> "Variable":
        return Variable(self.name, self.values[rows], self.is_label)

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
    def typical_count(self) -> float:
        return float(np.median(self.counts))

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
        found = profile(self.values, self.typical_count, find_ties=True)
        return Column(self.name, "rounded" if found["step"] else "continuous", "float", **found)

    @cached_property
    def is_sorted(self) -> bool:
        values, ordered = self.values, self.ordered
        rising = ordered if values[0] == ordered[0] else ordered[::-1]
        return values[0] == rising[0] and bool((values == rising).all())

    @cached_property
    def median_and_scale(self) -> tuple[float, float]:
        """A few wild values do not set them."""
        ordered, n = self.ordered, len(self.values)
        middle, scale = ordered[n // 2], ordered[3 * n // 4] - ordered[n // 4]
        if not scale and ordered[0] < ordered[-1]:
            scale = np.median(np.abs(ordered[ordered != middle] - middle))
        return float(middle), float(scale) or 1.0

    @cached_property
    def standard(self) -> Array:
        middle, scale = self.median_and_scale
        return np.clip((self.values - middle) / scale, -1e100, 1e100)

    @cached_property
    def mid_scores(self) -> Array:
        """Ranks on a normal scale, with ties at the middle of theirs."""
        if not self.has_ties:
            return normal_quantiles(len(self.values))[self.codes]
        return ndtri((self.counts.cumsum() - self.counts / 2) / len(self.values))[self.codes]

    def normal_scores(self, rng: np.random.Generator) -> Array:
        """Ranks on a normal scale. Ties are broken at random, which changes no information."""
        if not self.has_ties:
            return self.mid_scores
        quantiles = normal_quantiles(len(self.values))
        return _dealt(quantiles, self.order, self.counts, rng.random(len(quantiles)))


@kernel
def _dealt(quantiles: Array, order: Array, counts: Array, uniforms: Array) -> Array:
    """The quantiles in each row's place, shuffled among ties as by Fisher and Yates."""
    shuffled, scores, start = quantiles.copy(), np.empty(len(order)), 0
    for count in counts:
        for i in range(start + count - 1, start - 1, -1):
            other = start + int(uniforms[i] * (i - start + 1))
            scores[order[i]], shuffled[other] = shuffled[other], shuffled[i]
        start += count
    return scores


@lru_cache(maxsize=8)
def normal_quantiles(n: int) -> Array:
    return ndtri((np.arange(n) + 0.5) / n)


def joint_codes(variables: list[Variable]) -> Array:
    """A number for each distinct combination of values, counting from 0."""
    return reduce(paired_codes, (variable.codes for variable in variables))


@kernel
def paired_codes(first: Array, second: Array) -> Array:
    """Pairs are numbered in the order of the first code. A tally of the second avoids a sort."""
    starts = np.zeros(first.max() + 2, np.int64)
    for code in first:
        starts[code + 1] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    rows, codes = np.empty(len(first), np.int64), np.empty(len(first), np.int64)
    for row in range(len(first)):
        rows[starts[first[row]]] = row
        starts[first[row]] += 1
    numbers, beside, count = np.empty(second.max() + 1, np.int64), np.full(second.max() + 1, -1), 0
    for i in rows:
        if beside[second[i]] != first[i]:
            beside[second[i]], numbers[second[i]] = first[i], count
            count += 1
        codes[i] = numbers[second[i]]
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
