"""Finding a table's rules: the first stage of a fit, and all that comparing two tables needs."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from infomax.columns.kinds import Column, mark_flag
from infomax.core.aliases import Array
from infomax.core.messages import quoted
from infomax.density.fitting import Division, divide
from infomax.density.rules.calendars import find_calendars
from infomax.density.rules.date_parts import DatePart, agreeing, find_date_parts
from infomax.density.rules.declared import Declared, declare
from infomax.density.rules.equations import Equation, find_equations, solved
from infomax.density.rules.facts import Facts, is_slight
from infomax.density.rules.implications import Implication
from infomax.density.rules.lookups import Lookup
from infomax.density.rules.rulebook import Rule, Rulebook, find_rules
from infomax.density.trees.association import Association
from infomax.rows.blocks import Rows
from infomax.rows.partitions import RowError

__all__ = [
    "DatePart",
    "Equation",
    "TableRules",
    "agreeing",
    "find_table_date_parts",
    "find_table_equations",
    "find_table_rules",
    "solved",
]


class TableRules(NamedTuple):
    """The rules, with what was learnt on the way to them, which the later stages use too."""

    rulebook: Rulebook
    division: Division
    facts: Facts
    association: Association


def find_table_rules(
    columns: list[Column], cells: Rows, sample: Array, rules: Any = None
) -> TableRules:
    """`sample` holds some of the cells, or all, in random order. Declared `rules` must hold."""
    columns = [
        _within_data(mark_flag(column, values), values)
        for column, values in zip(columns, sample.T, strict=True)
    ]
    declared = declare(rules, columns, sample)
    for rule in declared:
        _check_kept(rule, cells)
    division = divide(columns, sample)
    facts = Facts(columns, sample[division.is_first])
    calendars = find_calendars(facts)
    association = Association.of(
        facts, [rule.columns[0] for rule in calendars if rule.form == "hhmm"]
    )
    sums = [entry.columns for entry in association.sums if entry.share > 0.9]
    learnt = find_rules(facts, association.shared, sums)
    if traits := {j for j, column in enumerate(columns) if column.is_trait}:
        # A rule that lists a trait's values needs the support of many people, or it names them.
        def lists_traits(rule: Rule) -> bool:
            return isinstance(rule, Lookup | Implication) and not traits.isdisjoint(rule.columns)

        people = Facts(columns, facts.cells[facts.are_new_people])
        general = filter(lists_traits, find_rules(people, association.shared, sums))
        learnt = [
            *itertools.filterfalse(lists_traits, learnt),
            *(rule for rule in general if is_slight(rule.broken(facts.cells).sum(), facts.n)),
        ]
    found = [*learnt, *calendars]
    if not division.is_first.all():  # A row that breaks a rule again and again is no slip.
        slips = Rulebook(found).broken(sample, True).sum(1)
        found = list(itertools.compress(found, is_slight(slips, len(sample))))
    rulebook = Rulebook([*declared, *found])
    return TableRules(rulebook, division, facts, association)


def find_table_date_parts(columns: list[Column], sample: Array, rows_a_slip: int) -> list[DatePart]:
    """Those rules alone, in rows that may break them oftener than a fit allows."""
    return find_date_parts(Facts(columns, sample), rows_a_slip)


def find_table_equations(columns: list[Column], sample: Array) -> list[Equation]:
    return find_equations(Facts(columns, sample), [])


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
