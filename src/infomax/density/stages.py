"""Fitting the stages in turn: rules, the mixture, and the trees that correct it."""

from dataclasses import replace
from typing import Any

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.distribution import TableDistribution
from infomax.density.fitting import FOLDS, fit_density, sample_size
from infomax.density.information import Information
from infomax.density.model import Density
from infomax.density.rules.facts import Facts
from infomax.density.rules.rulebook import Rulebook
from infomax.density.table_rules import find_table_rules
from infomax.density.trees.chain import Chain, Stage
from infomax.density.trees.learning import StageLearner
from infomax.density.trees.plain import plain_stage
from infomax.rows.blocks import Rows

_LAST_ROWS = 1000
_TRIED_ROWS = 100
_TREE_CELLS = 3e6  # More gain little, and the trees hold about 50 bytes for each.


def rows_to_hold(columns: int, effort: float, trees: bool) -> int:
    """How many rows the trees learn from. The mixture's search takes the first of them."""
    searched = sample_size(columns, effort)
    return (
        max(searched, int(_TREE_CELLS * max(effort, 1)) // max(columns, 20)) if trees else searched
    )


def fit_stages(
    columns: list[Column],
    cells: Rows,
    sample: Array,
    effort: float,
    trees: bool,
    rules: Any,
    rng: np.random.Generator,
) -> tuple[TableDistribution, Information]:
    """`sample` holds some of the cells, or all, in random order."""
    rulebook, division, facts, association = find_table_rules(columns, cells, sample, rules)
    columns = facts.columns

    # The last rows of a large table's sample are those that show its rare values.
    searched = (np.arange(len(sample)) + _LAST_ROWS) % len(sample) < sample_size(
        len(columns), effort
    ) + _LAST_ROWS
    folds = []
    if trees and division.is_held.any():
        # More repeats than the proportions need would only teach the trees to be too sure.
        folds = [sample[division.is_needed & (division.folds == f)] for f in range(FOLDS + 1)]
    fit = fit_density(
        columns,
        cells,
        sample[searched],
        effort * _mixture_size(facts) if trees else effort,
        rng,
        division.take(searched),
        folds,
    )
    information = fit.measure()
    density = replace(
        fit.density, relations=rulebook.relations(fit.density.layout.quantities, len(columns))
    )
    if not folds:
        is_needed = rulebook.rules or np.isnan(sample).any()
        stage = plain_stage(density, rulebook, sample) if is_needed else None
        return _joined(density, rulebook, stage, rng), information

    learnt = StageLearner(folds, fit.unseeing, rulebook, facts, association, rng).learn(density)
    gain = information.entropy + learnt.joint
    information = Information(
        -learnt.joint, learnt.joint - learnt.apart, information.gain_over_gaussian + gain
    )
    return _joined(density, rulebook, learnt.stage, rng), information


def _joined(
    density: Density, rulebook: Rulebook, stage: Stage | None, rng: np.random.Generator
) -> TableDistribution:
    """Rules that each hold can leave a generated row no way to keep them all, so they are tried."""
    if stage and rulebook.rules:
        chain = Chain(density, rulebook, stage)
        rulebook = rulebook.keepable(chain.draw(min(_TRIED_ROWS, chain.block_rows()), rng))
    return TableDistribution(density, rulebook, stage)


def _mixture_size(facts: Facts) -> float:
    """Beside trees, a large mixture helps with finely graded numbers, and memorises the rest."""
    is_fine = [facts.sizes[j] > min(128, facts.n / 4) for j in facts.numbers]
    return 0.25 + 1.5 * (sum(is_fine) / len(facts.columns)) ** 1.5
