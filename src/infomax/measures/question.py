"""Every measure is a signed sum of entropies of groups of columns, and so is every answer."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.choices import MAX_PERMUTATIONS, MEASURING_METHODS
from infomax.core.parameters import check_choice, check_number, nats_in
from infomax.measures.variables import Variable

NEIGHBOURS = 5


@dataclass(frozen=True)
class MeasureSettings:
    """How a caller wants a question answered."""

    method: str = "auto"
    n_neighbors: int = NEIGHBOURS
    permutations: int = 0
    independent_rows: bool = False
    quick: bool = False  # Whether "auto" takes the first answer from counts or neighbours.

    def __post_init__(self) -> None:
        check_choice("method", self.method, MEASURING_METHODS)
        check_number("n_neighbors", self.n_neighbors, at_least=1, at_most=1000, whole=True)
        check_number(
            "permutations", self.permutations, at_least=0, at_most=MAX_PERMUTATIONS, whole=True
        )

    @property
    def counts_copies_once(self) -> bool:
        return self.method in ("auto", "ksg", "filter")


class Memory(NamedTuple):
    """How far the rows are from independent. The default is that they are."""

    window: int = 0  # Rows this close together are too alike to be evidence for each other.
    inflation: float = 1.0  # How many rows are worth one independent row.
    is_drift: bool = False  # They change too slowly for a window to help.

    @property
    def is_series(self) -> bool:
        return self != Memory()


class Question(NamedTuple):
    """The information that the parts share, or the entropy of a lone part. No cell is blank."""

    parts: list[list[Variable]]
    given: list[Variable]
    memory: Memory = Memory()

    @property
    def variables(self) -> list[Variable]:
        return [variable for part in (*self.parts, self.given) for variable in part]

    @property
    def places(self) -> list[list[int]]:
        """Each part's positions in `variables`, and last those of the given ones."""
        ends = [0, *itertools.accumulate(map(len, (*self.parts, self.given)))]
        return [list(range(start, end)) for start, end in itertools.pairwise(ends)]

    @property
    def terms(self) -> list[tuple[int, list[int]]]:
        """The answer is Σ weight · H(group), with each group as positions in `variables`."""
        *parts, known = self.places
        terms = [(1, part + known) for part in parts]
        if self.is_entropy:
            return terms
        terms.append((-1, [*itertools.chain(*parts), *known]))
        return terms + [(1 - len(parts), known)] * bool(known)

    @property
    def n_rows(self) -> int:
        return len(self.parts[0][0].values)

    @property
    def is_entropy(self) -> bool:
        return len(self.parts) == 1

    def take(self, rows: Array) -> "Question":
        *parts, given = ([v.take(rows) for v in part] for part in (*self.parts, self.given))
        return Question(parts, given, self.memory)

    def estimate(
        self, pointwise: Array, method: str, doubt: float = 0.0, chance: float = 0.0
    ) -> "Estimate":
        """The mean of each row's share of the answer, with its error.

        `doubt` is variance that the spread of those shares does not show. `chance` is how much
        the method allowed for coincidence among independent rows; a series has more of it.
        """
        variance = self.variance_of_mean(pointwise) + doubt
        variance += (chance * (self.memory.inflation - 1)) ** 2
        return Estimate(
            float(pointwise.sum()) / len(pointwise), math.sqrt(variance), method, len(pointwise)
        )

    def variance_of_mean(self, pointwise: Array) -> float:
        """In a series it comes from overlapping batch means (Meketon and Schmeiser, 1984)."""
        n, centred = len(pointwise), pointwise - pointwise.sum() / len(pointwise)
        variance = float(centred @ centred) / (n * (n - 1))
        if not self.memory.is_series:
            return variance
        batch = max(1, int(min(3 * max(self.memory.window, self.memory.inflation), n / 5)))
        sums = np.concatenate([[0], centred.cumsum()])
        few = 1 + 3 * batch / n  # As Student's t allows for a variance from few batches.
        batches = sums[batch:] - sums[:-batch]
        return max(variance, float(batches @ batches) / len(batches) / (batch * (n - batch)) * few)


@dataclass(frozen=True)
class Estimate:
    """An amount of information. `float()` gives its value.

    Attributes
    ----------
    value, stderr : float
        The truth lies within two standard errors about 19 times in 20, unless it `is_lower_bound`.
    method : str
    n_rows : int
        How many rows were used.
    unit : str
    note : str
        What limits the answer, if anything does.
    is_lower_bound : bool
        The rows are too few to show all of the dependence, so the truth may be well above `value`.
    p_value : float or None
        With `permutations`, the chance of finding as much if there were nothing to find.
    lag : int or None
        For transfer entropy, the lag that was measured, or the best of several.
    by_lag : dict
        For transfer entropy over several lags, the estimate at each.
    """

    value: float
    stderr: float
    method: str
    n_rows: int
    unit: str = "nats"
    note: str = ""
    is_lower_bound: bool = False
    p_value: float | None = None
    lag: int | None = None
    by_lag: dict[int, "Estimate"] = field(default_factory=dict, repr=False, hash=False)

    def to(self, unit: str) -> "Estimate":
        """The same amount in "nats" or "bits"."""
        if unit == self.unit:
            return self
        scale = nats_in(self.unit) / nats_in(unit)
        by_lag = {lag: found.to(unit) for lag, found in self.by_lag.items()}
        value, stderr = self.value * scale, self.stderr * scale
        return replace(self, value=value, stderr=stderr, unit=unit, by_lag=by_lag)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        text = f"{self.value:.4f} ± {self.stderr:.4f} {self.unit} ({self.method})"
        text += "" if self.lag is None else f" at lag {self.lag}"
        text += "" if self.p_value is None else f", p = {self.p_value:.2g}"
        return f"{text}. {self.note}" if self.note else text


def noted(found: Estimate, note: str) -> Estimate:
    return replace(found, note=f"{found.note} {note}".strip())


def lower_bound(found: Estimate, reason: str) -> Estimate:
    if found.is_lower_bound:
        return found
    return noted(replace(found, is_lower_bound=True), f"{reason}, so this is a lower bound.")
