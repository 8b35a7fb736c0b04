"""Numbers against an equation that nearly every row keeps exactly, such as a total."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.table_rules import Equation, find_table_equations, solved
from infomax.outliers.checks.base import EXPECTED

_ROWS_A_SLIP = 80  # With more slips, a rare term is likelier to have been missed.
_LEAST_SUPPORT = 40  # Rows, among which one slip is allowed.
# The search tolerates few slips, so it also tries handfuls of rows, which may have none.
_HANDFULS = (1000, 200, 100, 50, 50, 50)
_BASE_NATS = 1.5  # So that the least slip is suspect.
_PRECISION = 1e-6  # Of float32 arithmetic.


@dataclass
class Term:
    """One column of an equation."""

    rule: Equation
    column: int
    rounding: float  # By which the result may miss, with no fault in the row.
    deviation: float  # Of the result.
    nats: float = 0.0
    wording: str = EXPECTED

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys([self.column, *self.rule.columns]))

    def misses(self, cells: Array) -> Array:
        """Of the result, in the rows that break the equation. Elsewhere 0."""
        misses, result = np.zeros(len(cells)), self.rule.columns[-1]
        broken = cells[rows := np.flatnonzero(self.rule.broken(cells))]
        found = np.abs(solved(self.rule, result, broken) - broken[:, result])
        misses[rows] = np.where(
            found > self.rounding + _PRECISION * np.abs(broken[:, result]), found, 0
        )
        return misses

    def evidence(self, cells: Array) -> Array:
        misses = self.misses(cells)
        size = np.log1p(10 * np.minimum(misses / self.deviation, 1))
        return np.where(misses > 0, self.nats + size, 0)

    def expected(self, cells: Array) -> Array:
        return np.where(
            self.misses(cells), solved(self.rule, self.column, cells), cells[:, self.column]
        )


def fit_equation_checks(
    columns: list[Column], sample: Array, rng: np.random.Generator
) -> Iterator[Term]:
    handfuls = (sample[rng.permutation(len(sample))[:size]] for size in _HANDFULS)
    rules = [rule for handful in handfuls for rule in find_table_equations(columns, handful)]

    def coarseness(rule: Equation) -> float:
        """Solved for a whole quantity, an equation would let a wrong price pass."""
        return columns[rule.columns[-1]].step / float(np.nanstd(sample[:, rule.columns[-1]]))

    found: list[set[int]] = []
    for rule in sorted(rules, key=coarseness):
        if set(rule.columns) not in found and (terms := _terms(rule, columns, sample)):
            found.append(set(rule.columns))
            yield from terms


def _terms(rule: Equation, columns: list[Column], sample: Array) -> list[Term]:
    whole = sample[~np.isnan(sample[:, rule.columns]).any(1)]
    result, step = rule.columns[-1], columns[rule.columns[-1]].step
    term = Term(rule, result, 1.5 * step * (step < 1), float(whole[:, result].std()))
    # Rows of zeros keep any sum, so the commonest result is no support.
    support = len(whole) - int(np.unique(whole[:, result], return_counts=True)[1].max())
    if support < _LEAST_SUPPORT or rule.broken(whole).sum() > max(support / _ROWS_A_SLIP, 1):
        return []
    nats = math.log(support / (np.count_nonzero(term.misses(whole)) or 1)) + _BASE_NATS
    return [replace(term, column=j, nats=nats) for j in rule.columns[::-1]]
