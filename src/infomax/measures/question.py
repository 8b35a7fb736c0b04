"""Every measure is a signed sum of entropies of groups of columns, and so is every answer."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from infomax.aliases import Array
from infomax.inputs import check_choice
from infomax.measures.variables import Variable

UNITS = {"nats": 1.0, "bits": math.log(2)}


class Question(NamedTuple):
    """Σ sign · H(group), over variables that have no blanks."""

    variables: list[Variable]
    terms: list[tuple[int, list[int]]]

    @staticmethod
    def entropy(x: list[Variable]) -> "Question":
        return Question(x, [(1, list(range(len(x))))])

    @staticmethod
    def shared(parts: list[list[Variable]], given: list[Variable]) -> "Question":
        """What the parts have in common: mutual information if they are two."""
        variables = [variable for part in (*parts, given) for variable in part]
        ends = np.cumsum([0, *map(len, parts)])
        known = list(range(ends[-1], len(variables)))
        terms = [(1, [*range(ends[i], ends[i + 1]), *known]) for i in range(len(parts))]
        terms.append((-1, list(range(len(variables)))))
        return Question(variables, terms + [(1 - len(parts), known)] * bool(known))

    @property
    def n_rows(self) -> int:
        return len(self.variables[0].values)

    @property
    def is_entropy(self) -> bool:
        return len(self.terms) == 1

    def take(self, rows: Array) -> "Question":
        return Question([variable.take(rows) for variable in self.variables], self.terms)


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
        check_choice("unit", unit, UNITS)
        scale = UNITS[self.unit] / UNITS[unit]
        return replace(self, value=self.value * scale, stderr=self.stderr * scale, unit=unit)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        text = f"{self.value:.4f} ± {self.stderr:.4f} {self.unit} ({self.method})"
        return f"{text}. {self.note}" if self.note else text
