"""Equations that share columns: which column each is solved for, so that all can be kept."""

from collections import Counter
from dataclasses import replace

import numpy as np

from infomax.core.aliases import Array
from infomax.density.rules.arithmetic import Linear, find_linear
from infomax.density.rules.demands import Demands
from infomax.density.rules.derived import Derived, find_derived
from infomax.density.rules.facts import Facts

Equation = Linear | Derived


def find_equations(facts: Facts, sums: list[list[int]]) -> list[Equation]:
    """`sums` are threes of columns that seem to add up."""
    linear = find_linear(facts, sums)
    return _solvable(facts, linear, find_derived(facts, [set(rule.columns) for rule in linear]))


def solved(rule: Equation, j: int, cells: Array) -> Array:
    """What each row's other cells give for column j, or NaN."""
    demands = Demands(len(cells), np.zeros(cells.shape[1], bool))
    rule.demand(j, cells, np.ones(cells.shape[1], bool), demands)
    unknown = np.full(len(cells), np.nan)
    value, low, high = (
        unknown if a is None else a for a in (demands.value, demands.low, demands.high)
    )
    return np.where(np.isnan(value), low / 2 + high / 2, value)


def _solvable(facts: Facts, linear: list[Linear], derived: list[Derived]) -> list[Equation]:
    """The linear rules, and each derived one that can be kept beside those before it."""
    kept: list[Equation] = list(linear)
    unknowns = _unknowns(facts, kept)
    for rule in derived:
        trial = _unknowns(facts, [*kept, rule])
        if len(trial) > len(unknowns) and rule in trial:
            kept, unknowns = [*kept, rule], trial
    return [
        _solved_for(rule, unknowns[rule]) if isinstance(rule, Linear) and rule in unknowns else rule
        for rule in kept
    ]


def _unknowns(facts: Facts, equations: list[Equation]) -> dict[Equation, int]:
    """An equation can be solved last for a column that no other has. Those in a circle are left."""
    found: dict[Equation, int] = {}
    while waiting := [rule for rule in equations if rule not in found]:
        uses = Counter(j for rule in waiting for j in rule.columns)
        free = [
            (rank, rule, j)
            for rule in waiting
            for rank, j in enumerate(_options(facts, rule))
            if uses[j] == 1
        ]
        if not free:
            break
        if best := {rule: j for rank, rule, j in free if rank == 0}:
            found |= best
            continue
        # One makes do with a worse column: one that stands in another's way, so that it need not.
        wanted = Counter(rule.columns[-1] for rule in waiting)
        _, rule, j = min(
            free, key=lambda each: (sum(wanted[a] for a in each[1].columns) == 1, each[0])
        )
        found[rule] = j
    return found


def _options(facts: Facts, rule: Equation) -> list[int]:
    """The columns that a rule can give on their own grids, the best first."""
    if isinstance(rule, Derived):
        return rule.columns[-1:]
    steps = [
        facts.columns[j].step * abs(w) for j, w in zip(rule.columns, rule.weights, strict=True)
    ]
    options = {
        j: step
        for j, step in zip(rule.columns[::-1], steps[::-1], strict=True)
        if j == rule.columns[-1] or facts.sizes[j] > 2
    }
    return [j for j, step in options.items() if step <= 1.001 * min(options.values())]


def _solved_for(rule: Linear, j: int) -> Linear:
    order = sorted(range(len(rule.columns)), key=lambda place: rule.columns[place] == j)
    columns = [rule.columns[place] for place in order]
    return replace(rule, columns=columns, weights=rule.weights[order], ranges=rule.ranges[order])
