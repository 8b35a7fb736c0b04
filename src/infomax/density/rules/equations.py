"""Equations that share columns: which column each is solved for, so that all can be kept."""

from collections import Counter
from dataclasses import replace

from infomax.density.rules.arithmetic import Linear
from infomax.density.rules.derived import Derived
from infomax.density.rules.facts import Facts

Equation = Linear | Derived


def solvable(facts: Facts, linear: list[Linear], derived: list[Derived]) -> list[Equation]:
    """The linear rules, and each derived one that can be kept beside those before it."""
    kept: list[Equation] = list(linear)
    solved = _unknowns(facts, kept)
    for rule in derived:
        trial = _unknowns(facts, [*kept, rule])
        if len(trial) > len(solved) and rule in trial:
            kept, solved = [*kept, rule], trial
    return [
        _solved_for(rule, solved[rule]) if isinstance(rule, Linear) and rule in solved else rule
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
        best = min(rank for rank, _, _ in free)
        found |= {rule: j for rank, rule, j in free if rank == best}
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
