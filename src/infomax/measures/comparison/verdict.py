"""What a comparison of two tables found, as a record and in words."""

from dataclasses import dataclass
from typing import NamedTuple

from infomax.columns.kinds import FREE_TEXT, IDENTIFIER
from infomax.core.messages import listed, on_one_line, percent, quoted
from infomax.measures.comparison.copying import Copying
from infomax.measures.comparison.evidence import LEVEL
from infomax.measures.comparison.wording import Sides, spelt_p

_LISTED = 5
_LONGEST_NAME = 120
_FEW_ROWS = 50
_NOTABLE_SHARE = 0.01


class ColumnChange(NamedTuple):
    """How one column differs.

    Attributes
    ----------
    name : str
    p_value : float
        Corrected for all the tests of the comparison.
    distance : float
        From 0 to 1: Kolmogorov's for numbers and dates, and the total variation for labels.
    blank : (float, float)
        The share of blanks in a and in b.
    new_labels : list of str
        Those that only b has, the commonest first.
    description : str
        Empty unless `p_value` is under 0.05.
    """

    name: str
    p_value: float
    distance: float
    blank: tuple[float, float]
    new_labels: list[str]
    description: str


class PairChange(NamedTuple):
    """Two columns that go together differently: their `names`, `p_value` and `description`."""

    names: tuple[str, str]
    p_value: float
    description: str


class BrokenRule(NamedTuple):
    """A rule of a that b breaks.

    Attributes
    ----------
    rule : str
    rows : (int, int)
        How many of the compared rows break it, in a and in b.
    is_slip : bool
        Whether those of b are so few that more rows like a's might break it as often.
    """

    rule: str
    rows: tuple[int, int]
    is_slip: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Printing it gives the verdict.

    Attributes
    ----------
    auc : float
        How well boosted trees tell rows of b from rows of a: 0.5 by chance, and 1 if they always
        can. `auc_error` is its standard error, and `auc_p_value` the p-value of this test alone.
    p_value : float
        That the tables are samples of one distribution, over all the tests together. `differ` is
        whether it is under 0.05.
    columns : list of str
        The compared columns, the most changed first.
    changes : dict of ColumnChange
        By name, in that order.
    pairs : list of PairChange
        Those that changed by more than their columns explain, the most changed first.
    broken_rules : list of BrokenRule
        The rules of a that b breaks more often than a does, the most broken first.
    copying : Copying or None
        With `holdout`. Its `closeness` and `copies` are attributes of this record too.
    rows, compared_rows : (int, int)
        Of a and of b. Large tables are sampled.
    repeated : (float, float)
        The share of each table's compared rows that repeat an earlier one.
    shared : float
        The share of b's compared rows that equal one of a's.
    only_in_a, only_in_b : list of str
        Columns that could not be compared.
    left_out : dict
        Columns whose values were not compared, each with the reason.
    """

    auc: float
    auc_error: float
    auc_p_value: float
    p_value: float
    changes: dict[str, ColumnChange]
    pairs: list[PairChange]
    broken_rules: list[BrokenRule]
    copying: Copying | None
    rows: tuple[int, int]
    compared_rows: tuple[int, int]
    repeated: tuple[float, float]
    shared: float
    only_in_a: list[str]
    only_in_b: list[str]
    left_out: dict[str, str]
    sides: Sides

    @property
    def columns(self) -> list[str]:
        return list(self.changes)

    @property
    def differ(self) -> bool:
        return self.p_value < LEVEL

    @property
    def closeness(self) -> float | None:
        return self.copying and self.copying.closeness

    @property
    def copies(self) -> float | None:
        return self.copying and self.copying.copies

    @property
    def changed(self) -> list[ColumnChange]:
        """The columns that differ by themselves."""
        return [change for change in self.changes.values() if change.p_value < LEVEL]

    @property
    def clearly_broken(self) -> list[BrokenRule]:
        return [rule for rule in self.broken_rules if not rule.is_slip]

    def headline(self) -> str:
        if self.differ:
            return f"The tables differ ({spelt_p(self.p_value)})."
        where = " in the columns that both have" * bool(self.only_in_a or self.only_in_b)
        return f"No difference was found{where} ({spelt_p(self.p_value)})."

    def notes(self) -> list[str]:
        """What to know when reading the verdict."""
        notes, (a, b) = [], self.sides
        slips = [rule for rule in self.broken_rules if rule.is_slip]
        if self.differ and not (self.changed or self.pairs or self.clearly_broken):
            leading = listed(self.columns[:3])
            notes.append(f"No one column or pair carries it. The classifier relied on {leading}.")
        if len(self.changes) > 1 and (apart := [c.name for c in self.changed if c.distance > 0.99]):
            notes.append(
                f"{listed(apart, most=3)} alone can tell the tables apart. For the AUC of the "
                f"rest, leave {'it' if len(apart) == 1 else 'them'} out."
            )
        if self.auc < 0.48 - 3 * self.auc_error and min(self.rows) >= _FEW_ROWS:
            notes.append(f"An AUC under 0.5 means that rows of {b} are near copies of rows of {a}.")
        if slips:
            counted = (f"{on_one_line(s.rule, _LONGEST_NAME)} ({s.rows[1]:,})" for s in slips)
            rules = listed(counted, str, most=2)
            notes.append(f"Rules that a few rows of {b} break, as chance allows: {rules}.")
        for side, names in ((a, self.only_in_a), (b, self.only_in_b)):
            if names:
                notes.append(f"Only in {side}: {listed(names, most=8)}.")
        if self.left_out:
            reasons = (f"{quoted(name)} ({why})" for name, why in self.left_out.items())
            is_guessed = not {IDENTIFIER, FREE_TEXT}.isdisjoint(self.left_out.values())
            advice = " If one holds labels, give it the kind 'category'." * is_guessed
            notes.append(f"Values not compared: {listed(reasons, str, most=8)}.{advice}")
        if self.rows != self.compared_rows:
            counts = self.sides.values(f"{count:,}" for count in self.compared_rows)
            notes.append(f"Rows were sampled: {counts}.")
        elif self.shared > max(_NOTABLE_SHARE, 3 * self.repeated[0]) and not self.copying:
            notes.append(f"{percent(self.shared)} of the rows of {b} are also in {a}.")
        if max(self.repeated) > 2 * min(self.repeated) + 10 * _NOTABLE_SHARE:
            shares = self.sides.values(map(percent, self.repeated))
            notes.append(f"Rows that repeat another: {shares}.")
        if not self.differ and min(self.rows) < _FEW_ROWS:
            notes.append(f"With {min(self.rows)} rows, only a large difference would show.")
        return notes

    def summary(self) -> str:
        """The verdict, with the first few findings of each kind."""
        lines = [
            self.headline(),
            f"A classifier tells their rows apart with AUC {self.auc:.2f} ± {self.auc_error:.2f}, "
            "where 0.5 is chance and 1 is always.",
        ]
        for title, entries in {
            "Columns that differ": [(c.name, c.description) for c in self.changed],
            "Pairs that differ": [(" and ".join(p.names), p.description) for p in self.pairs],
            "Rules of {} that {} breaks".format(*self.sides): [
                (rule.rule, f"{rule.rows[1]:,} of {self.compared_rows[1]:,} rows")
                for rule in self.clearly_broken
            ],
        }.items():
            lines += [f"{title}:"] * bool(entries)
            lines += [
                f"  {on_one_line(name, _LONGEST_NAME)}: {words}"
                for name, words in entries[:_LISTED]
            ]
            lines += [f"  and {len(entries) - _LISTED:,} more"] * (len(entries) > _LISTED)
        return "\n".join(lines + (self.copying.sentences() if self.copying else []) + self.notes())

    __repr__ = summary
