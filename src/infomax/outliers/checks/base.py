"""What every check of a cell offers, and how the size of a miss becomes evidence."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from infomax.core.aliases import Array

EXPECTED = "expected {expected} from {others}"
_NEAR, _FAR = 0.2, 0.04  # Shares of rows beyond two quantiles. More faults than _FAR hide.
_STEEPEST = 5.0  # The power of a tail that ties or a floor have cut short.
_INSIDE = 1 / 2, 4 / 5  # Of a miss: the sizes that lead up to it.
_CLIFF_NATS = 1.5  # Brings the share of rows at those sizes to about a tail's chance.
_LARGE = 2.0  # Standard deviations of a column: about what a wrong value is off by.


class CellCheck(Protocol):
    @property
    def columns(self) -> list[int]:
        """The column that is checked, and then those that it is checked against."""

    def evidence(self, cells: Array) -> Array:
        """Against each row, in nats: about minus the log of the chance of so bad a cell."""

    def expected(self, cells: Array) -> Array:
        """The checked column's cell in each row, or NaN."""

    @property
    def wording(self) -> str:
        """What follows "x is 5, ", with places for the {expected} value and the {others}."""


class Tail(NamedTuple):
    """A power law through two quantiles of the misses, which faults are too few to move."""

    start: float
    power: float
    ordered: Array

    @staticmethod
    def of(misses: Array, least: float, share: float) -> "Tail":
        """Only a `share` of the rows vary at all, and a miss below `least` is as good as none."""
        ordered = np.sort(misses)
        places = (len(misses) - 1) * (1 - share * np.array([_NEAR, _FAR]))
        near, far = np.maximum(ordered[places.astype(int)], least)
        power = math.log(_NEAR / _FAR) / max(math.log(far / near), 1e-9)
        return Tail(far, min(power, _STEEPEST), ordered)

    def nats(self, misses: Array, steps: Array) -> Array:
        """A miss counts less if many rows lead up to it: faults lie beyond a gap, not a slope."""
        nats = self.power * np.log(np.fmax(misses / self.start, 1e-9)) - math.log(_FAR)
        far = np.flatnonzero(nats > -math.log(_FAR))
        low = np.minimum(misses[far] * _INSIDE[0], misses[far] - 1.6 * steps[far])
        inside = self.ordered.searchsorted(misses[far] * _INSIDE[1]) - self.ordered.searchsorted(
            low
        )
        cap = np.log(len(self.ordered) / (inside + 1)) + _CLIFF_NATS
        nats[far] = np.minimum(nats[far], cap + np.log1p(np.maximum(nats[far] - cap, 0)) / 2)
        return nats


def unless_slight(nats: Array, misses: Array, deviation: float) -> Array:
    """Less the log chance that a wrong value would come so near. A late fee is no typing error."""
    return np.fmax(nats + np.log(np.clip(misses / (_LARGE * deviation), 1e-3, 1)), 0)
