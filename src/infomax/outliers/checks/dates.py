"""A date against the columns that were read off it, such as its month, weekday or hour."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.table_rules import DatePart, agreeing, find_table_date_parts
from infomax.outliers.checks.base import EXPECTED, CellCheck

_ROWS_A_SLIP = 33  # As for an order: about 3% of the rows.
_BASE_NATS = 4.0  # So that a contradiction is suspect even among as many slips as that.


@dataclass
class PartOfDate:
    rule: DatePart
    nats: float
    wording: str = EXPECTED

    @property
    def columns(self) -> list[int]:
        return self.rule.columns[::-1]

    def evidence(self, cells: Array) -> Array:
        return self.nats * self.rule.broken(cells)

    def expected(self, cells: Array) -> Array:
        return self.rule.evaluate(cells[:, self.rule.columns[0]])


@dataclass
class DateOfParts:
    """A date that several of its parts contradict is likelier to be wrong than they all are."""

    parts: list[PartOfDate]
    wording: str = EXPECTED

    @property
    def columns(self) -> list[int]:
        return [self.parts[0].columns[1], *(part.columns[0] for part in self.parts)]

    def evidence(self, cells: Array) -> Array:
        return np.sort([part.evidence(cells) for part in self.parts], axis=0)[-2]

    def expected(self, cells: Array) -> Array:
        dates, rules = cells[:, self.columns[0]], [part.rule for part in self.parts]
        return agreeing(np.where(self.evidence(cells) > 0, dates, np.nan), cells, rules, None)


def fit_date_checks(columns: list[Column], sample: Array) -> Iterator[CellCheck]:
    by_date: dict[int, list[PartOfDate]] = {}
    for rule in find_table_date_parts(columns, sample, _ROWS_A_SLIP):
        nats = math.log(len(sample) / (rule.broken(sample).sum() + 1)) + _BASE_NATS
        by_date.setdefault(rule.columns[0], []).append(PartOfDate(rule, nats))
    for parts in by_date.values():
        yield from parts
        if len(parts) > 1:
            yield DateOfParts(parts)
