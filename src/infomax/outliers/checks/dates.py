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
_ZONE_HOURS = np.array(sorted(range(-14, 15), key=abs))


@dataclass
class PartOfDate:
    rule: DatePart
    nats: float
    shifts: Array  # Added to the date, in cells. A part may agree with any of these.
    wording: str = EXPECTED

    @property
    def columns(self) -> list[int]:
        return self.rule.columns[::-1]

    def evidence(self, cells: Array) -> Array:
        return np.where(_are_broken(self.rule, cells, self.shifts).all(0), self.nats, 0.0)

    def expected(self, cells: Array) -> Array:
        return self.rule.evaluate(cells[:, self.rule.columns[0]] + self.shifts[0])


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


def _are_broken(rule: DatePart, cells: Array, shifts: Array) -> Array:
    """(shifts, rows)"""
    moments, results = cells[:, rule.columns].T
    return np.array([rule.contradicts(moments + shift, results) for shift in shifts])


def _shifts(rule: DatePart, sample: Array) -> Array:
    """A local month beside a timestamp in UTC disagrees for a few hours, and is no fault."""
    if rule.day == 1 or not rule.broken(sample).any():
        return np.zeros(1)
    hour = rule.day / 24
    best = _ZONE_HOURS[_are_broken(rule, sample, hour * _ZONE_HOURS).sum(1).argmin()]
    return hour * (best + np.array([0, -1, 1] if best else [0]))  # Summer time moves it by one.


def fit_date_checks(columns: list[Column], sample: Array) -> Iterator[CellCheck]:
    by_date: dict[int, list[PartOfDate]] = {}
    for rule in find_table_date_parts(columns, sample, _ROWS_A_SLIP):
        shifts = _shifts(rule, sample)
        slips = _are_broken(rule, sample, shifts).all(0).sum()
        nats = math.log(len(sample) / (slips + 1)) + _BASE_NATS
        by_date.setdefault(rule.columns[0], []).append(PartOfDate(rule, nats, shifts))
    for parts in by_date.values():
        yield from parts
        if len(parts) > 1:
            yield DateOfParts(parts)
