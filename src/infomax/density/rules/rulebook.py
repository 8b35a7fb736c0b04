"""All the rules of one table: finding them, checking rows, and saying what they ask of a cell."""

import itertools
from dataclasses import field
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.arithmetic import Linear, Order, find_orders
from infomax.density.rules.calendars import Calendar
from infomax.density.rules.date_parts import DatePart, agreeing, find_date_parts
from infomax.density.rules.declared import Declared
from infomax.density.rules.demands import Demands
from infomax.density.rules.dummies import Dummies, find_dummies
from infomax.density.rules.equations import Equation, find_equations
from infomax.density.rules.facts import Facts
from infomax.density.rules.implications import Implication, find_implications
from infomax.density.rules.lookups import Bands, Lookup, find_lookups
from infomax.density.rules.shared_blanks import SharedBlanks, find_shared_blanks

Rule = (
    Declared
    | Equation
    | Order
    | Lookup
    | Bands
    | Implication
    | SharedBlanks
    | Calendar
    | DatePart
    | Dummies
)
_FEWEST_REASONED = 4
_MANY_KEYS = 40
_MOST_REDRAWN = 0.5  # Beyond this share of the rows, drawing again would distort the rest.


@record
class Rulebook:
    """Samples keep the `rules`. The `habits` guide each cell alike, but cannot all be kept."""

    rules: list[Rule]
    habits: list[Rule] = field(default_factory=list)

    @cached_property
    def _by_column(self) -> dict[int, list[Rule]]:
        found: dict[int, list[Rule]] = {}
        for rule in self.rules + self.habits:
            for j in rule.columns:
                found.setdefault(j, []).append(rule)
        return found

    def about(self, j: int) -> list[Rule]:
        return self._by_column.get(j, [])

    @property
    def texts(self) -> list[str]:
        """Each rule that says something new, with the consequences of one condition together."""
        merged: dict[str, list[str]] = {}
        for rule in _without_repeats(_without_implied(self.rules)):
            head, _, tail = (
                rule.text.rpartition(" then ")
                if isinstance(rule, Implication)
                or (isinstance(rule, SharedBlanks) and rule.causes != rule.effects)
                else (rule.text, "", "")
            )
            merged.setdefault(head, []).extend([tail] * bool(tail))
        return [
            f"{head} then {' and '.join(dict.fromkeys(tails))}" if tails else head
            for head, tails in merged.items()
            if head
        ]

    def demands(
        self, j: int, cells: Array, reached: Array, coming: Array, blanks_count: bool = False
    ) -> Demands:
        """What the rules ask of column j, given the columns that have been `reached`."""
        demands = Demands(len(cells), coming, blanks_count)
        for rule in self.about(j):
            rule.demand(j, cells, reached, demands)
        return demands

    def fixed(self, j: int, cells: Array, order: Array) -> Array | None:
        """The values that rules give column j, from the columns before it in this order."""
        places = np.argsort(order)
        return self.demands(j, cells, places < places[j], places > places[j]).value

    @staticmethod
    def breaks(rule: Rule, cells: Array, blanks_count: bool) -> Array:
        return (
            rule.broken(cells, blanks_count)
            if isinstance(rule, Implication | SharedBlanks)
            else rule.broken(cells)
        )

    def broken(self, cells: Array, blanks_count: bool = False) -> Array:
        """(rules, rows)"""
        found = [self.breaks(rule, cells, blanks_count) for rule in self.rules]
        return np.reshape(found, (len(found), len(cells))).astype(bool)

    def newly_defied(self, before: Array, after: Array) -> dict[str, int]:
        """For each declared rule, how many rows break it only once they are filled."""
        declared = [rule for rule in self.rules if isinstance(rule, Declared)]
        counts = {
            rule.text: int((rule.broken(after) & ~rule.broken(before)).sum())
            for rule in declared
            if len(after)
        }
        return {text: count for text, count in counts.items() if count}

    def keepable(self, generated: Array) -> "Rulebook":
        """With those learnt rules made habits that too many of these generated rows break."""
        broken, is_kept = self.broken(generated, blanks_count=True), np.ones(len(self.rules), bool)
        is_learnt = np.array([not isinstance(rule, Declared) for rule in self.rules], bool)
        while broken[is_kept & is_learnt].any(0).mean() > _MOST_REDRAWN:
            is_kept[np.argmax(broken.sum(1) * is_kept * is_learnt)] = False
        kept, habits = (
            list(itertools.compress(self.rules, which)) for which in (is_kept, ~is_kept)
        )
        return Rulebook(kept, self.habits + habits)

    @cached_property
    def explaining_blanks(self) -> list[Rule]:
        """The rules by which a value says that another cell is blank."""
        return [r for r in self.rules if isinstance(r, Implication) and r.explains_blanks]

    def limiting_blanks(self, j: int) -> list[int]:
        """The columns whose blanks limit the value of column j in generated rows."""
        return [
            clause.column
            for rule in self.about(j)
            if isinstance(rule, Implication)
            for clause in (rule.condition, rule.consequence)
            if clause.is_blank is not None and clause.column != j
        ]

    def blanks_asked(self, cells: Array, is_blank: bool) -> Array:
        """(rows, columns): where a row's values say that a cell is blank, or that it is not."""
        found = np.zeros(cells.shape, bool)
        for rule in self.rules:
            if (
                isinstance(rule, Implication)
                and rule.condition.is_blank is None
                and rule.consequence.is_blank is is_blank
            ):
                found[:, rule.consequence.column] |= rule.condition.truth(cells)[0]
        return found

    def calendar(self, j: int) -> Calendar | None:
        return next((rule for rule in self.about(j) if isinstance(rule, Calendar)), None)

    def date_parts(self, j: int) -> list[DatePart]:
        return [r for r in self.about(j) if isinstance(r, DatePart) and r.columns[0] == j]

    def mended(self, j: int, drawn: Array, cells: Array) -> Array:
        """Values drawn for column j, with any date moved to agree with its parts in the row."""
        parts = self.date_parts(j)
        return agreeing(drawn, cells, parts, self.calendar(j)) if parts else drawn

    def precedences(self, width: int) -> list[tuple[list[int], int]]:
        """Columns, and one that is best drawn after them. The most pressing come first."""
        found = []
        for rule in self.rules:
            if isinstance(rule, Declared):
                equations = [
                    (needs, j)
                    for j, relation, _, needs in rule.comparisons
                    if relation == "eq" and needs
                ]
                found += (equations or rule.precedences)[:1]
            elif (
                isinstance(rule, Equation | Lookup | Bands | DatePart)
                or rule in self.explaining_blanks
                or (isinstance(rule, Dummies) and rule.is_exhaustive)
            ):
                found.append((rule.columns[:-1], rule.columns[-1]))
        # A date's link could not learn which weekday or month goes with an earlier column.
        dated = {j for r in self.rules if isinstance(r, DatePart) for j in r.columns}
        for leading in filter(None, [dated, self._entity()]):
            found += [(sorted(leading), j) for j in range(width) if j not in leading]
        return found

    def _entity(self) -> set[int]:
        """The key with most values, such as a school, and the columns that it determines.

        Other columns are easily fitted to its attributes, but one among hundreds is hard to choose.
        """
        lookups = [r for r in self.rules if isinstance(r, Lookup) and len(r.columns) == 2]
        widest = max(lookups, key=lambda rule: len(rule.keys), default=None)
        if widest is None or len(widest.keys) < _MANY_KEYS:
            return set()
        return {j for rule in lookups if rule.columns[0] == widest.columns[0] for j in rule.columns}

    def relations(self, numbers: list[int], width: int) -> Array:
        """The linear rules among these columns, as rows of weights with a constant last."""
        linear = [
            rule
            for rule in self.rules
            if isinstance(rule, Linear) and set(rule.columns) <= set(numbers)
        ]
        relations = np.zeros((len(linear), width + 1))
        for row, rule in zip(relations, linear, strict=True):
            row[[*rule.columns, -1]] = np.r_[rule.weights, -rule.total] / np.ptp(rule.ranges[-1])
        return relations


def _without_implied(rules: list[Rule]) -> list[Rule]:
    """If other rules lead from one column's value to another's, no more is said of those two."""
    steps = {
        place: rule.columns
        for place, rule in enumerate(rules)
        if isinstance(rule, Equation | Lookup | Bands | DatePart) and len(rule.columns) == 2
    }

    def leads(start: int, end: int) -> bool:
        reached = {start}
        while new := {b for a, b in steps.values() if a in reached} - reached:
            reached |= new
        return end in reached

    kept = []
    for place, rule in enumerate(rules):
        is_implied = False
        if isinstance(rule, Lookup | Bands) and place in steps:
            if not (is_implied := leads(*steps.pop(place))):
                steps[place] = rule.columns
        elif isinstance(rule, Order) or (isinstance(rule, Implication) and rule.is_about_values):
            is_implied = leads(*rule.columns) or leads(*rule.columns[::-1])
        kept += [] if is_implied else [rule]
    return kept


def _without_repeats(rules: list[Rule]) -> list[Rule]:
    """Without a rule about two labels, if it bars only pairs that earlier rules have barred."""
    kept: list[Rule] = []
    barred: dict[tuple[int, int], Array] = {}
    for rule in rules:
        if isinstance(rule, Implication) and (pairs := rule.barred_labels) is not None:
            key = min(rule.columns), max(rule.columns)
            known = barred.setdefault(key, np.zeros_like(pairs))
            if known[pairs].all():
                continue
            known |= pairs
        kept.append(rule)
    return kept


def find_rules(facts: Facts, shared: Array, sums: list[list[int]]) -> list[Rule]:
    """`shared` is the information between columns, and `sums` are threes that seem to add up."""
    equations = find_equations(facts, sums)
    linear = [rule for rule in equations if isinstance(rule, Linear)]
    parts = find_date_parts(facts)
    # Such a number is best drawn first, so its sum gives way to lookups of its dummies.
    spelt_out = [rule for rule in linear if rule.is_sum_of_own_dummies(facts)]
    formulas: list[Rule] = [*(rule for rule in equations if rule not in spelt_out), *parts]
    related = [set(rule.columns) for rule in formulas]
    dummies = find_dummies(facts, related)
    related += [set(rule.columns) for rule in dummies]
    results = {rule.columns[-1] for rule in formulas if not isinstance(rule, Linear)}
    lookups = [rule for rule in find_lookups(facts, related) if rule.columns[-1] not in results]
    tied = related + [set(rule.columns) for rule in lookups if len(rule.columns) == 2]
    tied += [set(rule.columns) for rule in spelt_out]
    implications, leads = find_implications(facts, shared, tied)
    found: list[Rule] = [
        *formulas,
        *dummies,
        *lookups,
        *spelt_out,
        *find_shared_blanks(facts, leads, [rule.columns for rule in formulas]),
        *implications,
        *find_orders(facts, linear),
    ]
    return [rule for rule in found if not _has_reasoned_exceptions(rule, facts)]


def _has_reasoned_exceptions(rule: Rule, facts: Facts) -> bool:
    """Slips fall anywhere. Rows that break a rule and make up much of one class are no slips."""
    if len(rows := np.flatnonzero(Rulebook.breaks(rule, facts.cells, True))) < _FEWEST_REASONED:
        return False
    for j in set(facts.varying) - set(rule.columns):
        codes, counts = np.unique(facts.codes[j, rows], return_counts=True)
        is_much = (codes >= 0) & (4 * counts >= facts.counts[j][codes])
        if (is_much & (counts >= max(_FEWEST_REASONED, len(rows) / 3))).any():
            return True
    return False
