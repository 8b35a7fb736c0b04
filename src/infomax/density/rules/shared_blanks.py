"""Blanks that go together, as those of a survey's skipped page do, or that lead to others."""

from collections.abc import Iterator

import numpy as np

from infomax.columns.twins import first_twins
from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import MOST_RULES, Facts, log_choose
from infomax.rows.blocks import groups


@record
class SharedBlanks:
    """Where any of the `causes` is blank, so are all the `effects`, which may be the same."""

    causes: list[int]
    effects: list[int]
    text: str

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(self.causes + self.effects))

    def broken(self, cells: Array, blanks_count: bool = False) -> Array:
        """Unless `blanks_count`, a blank may be merely unknown, and breaks nothing."""
        causes, effects = (np.isnan(cells[:, side]) for side in (self.causes, self.effects))
        return np.asarray(causes.any(1) & ~effects.all(1) & blanks_count)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        for own, others, is_blank in (
            (self.effects, self.causes, True),
            (self.causes, self.effects, False),
        ):
            # The columns of a side agree, so the first speaks for all.
            if j in own and (known := [a for a in others if reached[a] and a != j]):
                demands.set_blank(np.isnan(cells[:, known[0]]) == is_blank, is_blank)


def find_shared_blanks(
    facts: Facts, leads: list[tuple[int, int]], formulas: list[list[int]]
) -> list[SharedBlanks]:
    """`leads` are pairs whose first's blanks are the second's too. A formula ends in its result."""
    sides, found = {j: [j] for j in range(len(facts.columns))}, []
    for group in _blank_together(facts):
        *names, last = map(facts.name, group)
        text = f"{', '.join(names)} and {last} are blank together"
        found.append(SharedBlanks(group, group, text))
        sides |= dict.fromkeys(group, group)
    pairs = [*_passed_on(facts, formulas), *leads]
    for a, b in dict.fromkeys((sides[a][0], sides[b][0]) for a, b in pairs):
        text = f"if {facts.name(a)} is blank then {facts.name(b)} is blank"
        found += [SharedBlanks(sides[a], sides[b], text)] * (a != b)
    return found[:MOST_RULES]


def _blank_together(facts: Facts) -> Iterator[list[int]]:
    """The more columns share them, the fewer blanks are needed to show it."""
    is_blank = facts.codes < 0
    for first, columns in groups(first_twins(is_blank)):
        surprise = (len(columns) - 1) * log_choose(facts.n, int(is_blank[first].sum()))
        if surprise > facts.needed(0) + log_choose(len(facts.columns), len(columns)):
            yield columns.tolist()


def _passed_on(facts: Facts, formulas: list[list[int]]) -> Iterator[tuple[int, int]]:
    """From an input to its result. That is expected, so a single blank is evidence enough."""
    for *inputs, result in formulas:
        for a in inputs:
            beside = facts.codes[result, facts.codes[a] < 0]
            if len(beside) and (beside < 0).all():
                yield a, result
