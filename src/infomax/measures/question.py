"""Every measure is a signed sum of entropies of groups of columns, and so is every answer."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from infomax.core.aliases import Array
from infomax.core.parameters import nats_in
from infomax.measures.variables import Variable


class Question(NamedTuple):
    """The information that the parts share, or the entropy of a lone part. No cell is blank."""

    parts: list[list[Variable]]
    given: list[Variable]

    @property
    def variables(self) -> list[Variable]:
        return [variable for part in (*self.parts, self.given) for variable in part]

    @property
    def terms(self) -> list[tuple[int, list[int]]]:
        """The answer is Σ weight · H(group), with each group as positions in `variables`."""
        ends = [0, *itertools.accumulate(map(len, self.parts))]
        known = list(range(ends[-1], ends[-1] + len(self.given)))
        terms = [(1, [*range(start, end), *known]) for start, end in itertools.pairwise(ends)]
        if self.is_entropy:
            return terms
        terms.append((-1, [*range(ends[-1]), *known]))
        return terms + [(1 - len(self.parts), known)] * bool(known)

    @property
    def n_rows(self) -> int:
        return len(self.parts[0][0].values)

    @property
    def is_entropy(self) -> bool:
        return len(self.parts) == 1

    def take(self, rows: Array) -> "Question":
        *parts, given = ([v.take(rows) for v in part] for part in (*self.parts, self.given))
        return Question(parts, given)


@dataclass(frozen=True)
class Estimate:
    """An amount of information. `float()` gives its value.

    `stderr` covers the luck of the sample, and not a method's bias. `n_rows` is how many rows
    were used, and `note` says when the value is only a bound.
    """

    value: float
    stderr: float
    method: str
    n_rows: int
    unit: str = "nats"
    note: str = ""

    @staticmethod
    def mean_of(pointwise: Array, method: str, extra_variance: float = 0.0) -> "Estimate":
        n = len(pointwise)
        stderr = math.sqrt(pointwise.var() / (n - 1) + extra_variance)
        return Estimate(float(pointwise.mean()), stderr, method, n)

    def to(self, unit: str) -> "Estimate":
        """The same amount in "nats" or "bits"."""
        scale = nats_in(self.unit) / nats_in(unit)
        return replace(self, value=self.value * scale, stderr=self.stderr * scale, unit=unit)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        text = f"{self.value:.4f} ± {self.stderr:.4f} {self.unit} ({self.method})"
        return f"{text}. {self.note}" if self.note else text
