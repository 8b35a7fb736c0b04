"""A chain without trees: the mixture as it is, under the rules and with blanks."""

import numpy as np

from infomax.core.aliases import Array
from infomax.density.model import Density
from infomax.density.rules.rulebook import Rulebook
from infomax.density.rules.shared_blanks import SharedBlanks
from infomax.density.trees.association import column_order
from infomax.density.trees.chain import Stage, most_blanks
from infomax.density.trees.leaf_learning import holding, number_leaves
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves, label_cells
from infomax.density.trees.links import Link
from infomax.density.trees.questions import Questions


def plain_stage(density: Density, rulebook: Rulebook, cells: Array) -> Stage:
    """Blanks that no rule decides are as frequent as in these rows, of which there may be none."""
    d = len(density.columns)
    # The mixture knows nothing of blanks, and a value that one overruled would lose its share.
    blanks_last = [([j], a) for j in range(d) for a in rulebook.limiting_blanks(j)]
    blanks_last += [
        ([a], b)
        for _, a in blanks_last
        for rule in rulebook.about(a)
        if isinstance(rule, SharedBlanks) and a in rule.causes
        for b in rule.effects
        if b != a
    ]
    order = column_order(np.zeros((d, d)), rulebook.precedences(d) + blanks_last)
    reached = np.zeros(d, bool)
    leaves, links = [_leaves(density, rulebook, j, cells, order) for j in range(d)], {}
    for j in order.tolist():
        is_blank, share = np.isnan(cells[:, j]), 0.0
        if is_blank.any():
            demanded = rulebook.demands(j, cells, reached, ~reached).blank
            free = is_blank if demanded is None else is_blank[demanded == 0]
            share = max(free.sum() / max(len(free), 1), 1e-12)
        links[j], reached[j] = Link.plain(leaves[j], share), True
    return Stage(
        order, leaves, [links[j] for j in range(d)], None, most_blanks(density, order, cells)
    )


def _leaves(
    density: Density, rulebook: Rulebook, j: int, table: Array, order: Array
) -> LabelLeaves | NumberLeaves:
    cells = table[:, j]
    column, values, calendar = density.columns[j], cells[~np.isnan(cells)], rulebook.calendar(j)
    if j not in density.layout.numbers:
        return LabelLeaves(
            possible := label_cells(column), Questions.halving(np.ones(len(possible)))
        )
    if column.is_trait:
        values = np.unique(values)
    if len(values) and (calendar or column.levels or rulebook.date_parts(j)):
        leaves = number_leaves(column, values, calendar.between(values) if calendar else None)[0]
    else:
        leaves = NumberLeaves.bare(column)
    return holding(leaves, column, cells, rulebook.fixed(j, table, order))
