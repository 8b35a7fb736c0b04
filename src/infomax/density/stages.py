"""Fitting the stages in turn: rules, the mixture, and the trees that correct it."""

from dataclasses import replace
from typing import Any

import numpy as np

from infomax.columns.kinds import Column, mark_flag
from infomax.core.aliases import Array
from infomax.core.messages import quoted
from infomax.density.distribution import TableDistribution
from infomax.density.fitting import Division, divide, fit_density, sample_size
from infomax.density.information import Information
from infomax.density.rules.calendars import find_calendars
from infomax.density.rules.declared import Declared, declare
from infomax.density.rules.facts import Facts, is_slight
from infomax.density.rules.rulebook import Rulebook, find_rules
from infomax.density.trees.association import Association
from infomax.density.trees.learning import StageLearner
from infomax.density.trees.plain import plain_stage
from infomax.rows.blocks import Rows
from infomax.rows.partitions import RowError

_LAST_ROWS = 1000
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
    columns = [
        _within_data(mark_flag(column, values), values)
        for column, values in zip(columns, sample.T, strict=True)
    ]
    declared = declare(rules, columns, sample)
    for rule in declared:
        _check_kept(rule, cells)
    is_held, is_first = divide(columns, sample)
    facts = Facts(columns, sample[is_first])
    calendars = find_calendars(facts)
    association = Association.of(
        facts, [rule.columns[0] for rule in calendars if rule.form == "hhmm"]
    )
    sums = [entry.columns for entry in association.sums if entry.share > 0.9]
    rulebook = Rulebook([*declared, *find_rules(facts, association.shared, sums), *calendars])

    # The last rows of a large table's sample are those that show its rare values.
    searched = (np.arange(len(sample)) + _LAST_ROWS) % len(sample) < sample_size(
        len(columns), effort
    ) + _LAST_ROWS
    fit = fit_density(
        columns,
        cells,
        sample[searched],
        effort * _mixture_size(facts) if trees else effort,
        rng,
        Division(is_held[searched], is_first[searched]),
    )
    information = fit.measure()
    density = replace(
        fit.density, relations=rulebook.relations(fit.density.layout.quantities, len(columns))
    )
    if not trees or not is_held.any():
        is_needed = rulebook.rules or np.isnan(sample).any()
        return TableDistribution(
            density, rulebook, plain_stage(density, rulebook, sample) if is_needed else None
        ), information

    # Where rows are mostly repeats, the repeats would only teach the trees to be too sure.
    is_used = is_first | (is_first.mean() > 0.5)
    train = sample[~is_held & is_used]
    rows = np.r_[train, sample[is_held & is_used]]
    learnt = StageLearner(fit.unseeing, rulebook, facts, association, rows, len(train), rng).learn(
        density
    )
    gain = information.entropy + learnt.joint
    information = Information(
        -learnt.joint, learnt.joint - learnt.apart, information.gain_over_gaussian + gain
    )
    return TableDistribution(density, rulebook, learnt.stage), information


def _mixture_size(facts: Facts) -> float:
    """Beside trees, a large mixture helps with finely graded numbers, and memorises the rest."""
    is_fine = [facts.sizes[j] > min(128, facts.n / 4) for j in facts.numbers]
    return 0.25 + 1.5 * (sum(is_fine) / len(facts.columns)) ** 1.5


def _within_data(column: Column, values: Array) -> Column:
    """A column whose generated values stay within these."""
    if not column.is_number or np.isnan(values).all():
        return column
    return replace(column, low=float(np.nanmin(values)), high=float(np.nanmax(values)))


def _check_kept(rule: Declared, cells: Rows) -> None:
    count, first = cells.find(rule.broken)
    if not is_slight(count, cells.n_rows):
        raise RowError(
            f"The rule {quoted(rule.text)} is broken by {count:,} of the {cells.n_rows:,} rows, "
            "first in",
            int(first[0]),
            ". Correct the rule, or leave those rows out.",
        )
