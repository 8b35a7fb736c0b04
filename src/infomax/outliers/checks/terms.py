"""What a regression may be made of, and choosing a few of those terms."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array

_ROWS_A_TERM = 20
_MOST_TERMS = 6  # More predict a little better, and spread a row's fault over more of its cells.
_FEWEST_ALIKE = 4  # Rows of a label that has an effect of its own.
_INDICATED_LABELS = 6


class Scale(NamedTuple):
    """A number in units of its spread, or its logarithm, which is straight near zero."""

    column: int
    unit: float
    is_log: bool
    centre: float = 0.0

    def forward(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            values = np.clip((values - self.centre) / self.unit, -1e30, 1e30)
        return np.arcsinh(values) if self.is_log else values

    def inverse(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return (np.sinh(values) if self.is_log else values) * self.unit + self.centre

    def __call__(self, cells: Array) -> Array:
        return self.forward(cells[:, self.column])


class Effect(NamedTuple):
    column: int
    values: Array  # For each label, then for an unseen one and for a blank. NaN says nothing.

    def __call__(self, cells: Array) -> Array:
        return self.values[label_codes(cells[:, self.column])]


class Product(NamedTuple):
    """An interaction or a square, of terms that are held to their usual ranges."""

    first: "Term"
    second: "Term"
    ranges: Array  # (terms, 2)

    @property
    def column(self) -> int:
        return self.first.column

    def __call__(self, cells: Array) -> Array:
        values = np.array([self.first(cells), self.second(cells)]).T.clip(*self.ranges.T)
        return np.prod(values - self.ranges.mean(1), axis=1)


Term = Scale | Effect | Product


def label_codes(cells: Array) -> Array:
    """Places in an array that ends with entries for an unseen label (-2) and a blank (-1)."""
    return np.where(np.isnan(cells), -1, cells).astype(int)


def design(terms: Sequence[Term], cells: Array) -> Array:
    return np.array([*(term(cells) for term in terms), np.ones(len(cells))]).T


def bulk(ordered: Array) -> Array:
    """The ends of sorted values, but for one in 50 at each."""
    return ordered[[len(ordered) // 50, -1 - len(ordered) // 50]]


def scales_of(j: int, column: Column, values: Array) -> Iterator[Scale]:
    values = np.sort(values[~np.isnan(values)])
    if len(values) < 3 or values[0] == values[-1]:
        return
    centre = values[len(values) // 2]
    deviations = np.sort(np.abs(values / 2 - centre / 2)[values != centre])
    yield Scale(j, deviations[len(deviations) // 2], False, centre)
    low, high = bulk(values)
    if column.kind != "date" and 0 <= low < high / 1.5 and deviations[0] < deviations[-1]:
        yield Scale(j, bulk(values[values > 0])[0] * (0.01 if low else 1), True)


def indicators(j: int, counts: Array) -> list[Effect]:
    """Of a column's commonest labels. A label seen once may be a slip for any of them."""
    common = np.argsort(-counts, kind="stable")[:_INDICATED_LABELS]
    return [
        Effect(j, np.where(counts < 2, np.nan, np.arange(len(counts)) == label))
        for label in common[counts[common] >= _FEWEST_ALIKE]
    ]


def medians_by_label(j: int, codes: Array, values: Array, size: int) -> Effect:
    """`values` are in rising order, and `codes` from 0."""
    counts = np.bincount(codes, minlength=size)
    middles = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(values) - 1)
    medians = values[np.argsort(codes.astype(np.uint16), kind="stable")[middles]]
    return Effect(j, np.where(counts < _FEWEST_ALIKE, np.nan, medians))


def standardised(terms: Sequence[Term], sample: Array) -> Array:
    """(terms, rows) of unit length, with blanks at the mean and gross errors drawn in."""
    found = np.zeros((len(terms), len(sample)), np.float32)
    for row, term in zip(found, terms, strict=True):
        values = term(sample)
        if len(present := values[is_present := ~np.isnan(values)]):
            low, high = bulk(np.sort(present))
            if reach := (high - low) / 2:
                present = present.clip(low - reach, high + reach)
            present -= present.mean()
            row[is_present] = present / (np.linalg.norm(present) or 1)
    return found


def select_forward(
    covariances: Callable[[int], Array], target: int, allowed: Array, rows: int, least_gain: float
) -> list[int]:
    """Among features of unit length. Each must explain `least_gain` of what is left, or more."""
    left, lengths = covariances(target).copy(), np.ones(len(allowed))
    chosen: list[int] = []
    basis: list[Array] = []
    needed = max(least_gain, 3 * math.log(len(allowed) + 1) / rows)  # Well beyond chance.
    while len(chosen) < min(_MOST_TERMS, rows // _ROWS_A_TERM):
        gains = np.where(allowed & (lengths > 1e-4), left**2 / np.maximum(lengths, 1e-4), 0)
        best = int(gains.argmax())
        if left[target] < 1e-5 or gains[best] <= needed * left[target]:
            break
        direction = (covariances(best) - sum(b * b[best] for b in basis)) / math.sqrt(lengths[best])
        left -= direction * direction[target]
        lengths -= direction**2
        chosen.append(best)
        basis.append(direction)
    return chosen
