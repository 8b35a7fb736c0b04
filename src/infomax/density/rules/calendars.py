"""Rules of the calendar and the clock: weekdays only, firsts of months, 20240131, 2359."""

import calendar
import math
from collections.abc import Iterator

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import Facts, is_slight

_MOST_LISTED = 2**20


@record
class Calendar:
    columns: list[int]
    form: str  # "weekday", "first", "last", "yyyymmdd", "yyyymm" or "hhmm".
    allowed: list[int]  # Days of the week from Monday, or months from January.
    day: float  # The length of a day in cells, or 1.
    text: str

    def is_possible(self, values: Array) -> Array:
        whole = np.floor(np.clip(np.nan_to_num(values) / self.day, -1e9, 1e9)).astype(np.int64)
        if self.form == "weekday":
            return np.isin((whole + 3) % 7, self.allowed)
        if self.form in ("first", "last"):
            days = whole.astype("M8[D]")
            months = days.astype("M8[M]")
            ends = months + int(self.form == "last")
            return (days + int(self.form == "last") == ends) & np.isin(
                months.astype(int) % 12, self.allowed
            )
        if self.form == "hhmm":
            return (whole == values) & (whole >= 0) & (whole <= 2400) & (whole % 100 < 60)
        stamp, day = divmod(whole, 100) if self.form == "yyyymmdd" else (whole, 1)
        year, month = divmod(stamp, 100)
        start = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        length = ((start + 1).astype("M8[D]") - start.astype("M8[D]")).astype(int)
        return (
            (whole == values)
            & (year >= 1500)
            & (year < 2300)
            & (month >= 1)
            & (month <= 12)
            & (day >= 1)
            & (day <= length)
        )

    def between(self, values: Array) -> Array | None:
        """All that is possible within the range of these values, if they fall on whole days."""
        low, span = values.min(), np.ptp(values) / self.day
        if span > _MOST_LISTED or ((values - low) % self.day).any():
            return None
        days = low + self.day * np.arange(span + 1)
        return days[self.is_possible(days)]

    def broken(self, cells: Array) -> Array:
        values = cells[:, self.columns[0]]
        return ~self.is_possible(values) & ~np.isnan(values)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        """Nothing: a column's leaves hold only the values that its calendar has."""


def find_calendars(facts: Facts) -> list[Calendar]:
    found = []
    for j in facts.numbers:
        values, counts = facts.values[j], facts.counts[j]
        for rule in _candidates(facts, j):
            possible = rule.is_possible(values)
            if is_slight(counts @ ~possible, counts.sum()) and possible.sum() > 2:
                # Chance is judged on distinct values, against all that lie between them.
                step = (
                    max(facts.columns[j].step, rule.day)
                    if facts.columns[j].kind != "date"
                    or facts.columns[j].step % (7 * rule.day) == 0
                    else rule.day
                )
                probes = values[0] + step * np.floor(
                    np.random.default_rng(0).random(1000) * (np.ptp(values) / step + 1)
                )
                surprise = -possible.sum() * math.log(max(rule.is_possible(probes).mean(), 1e-3))
                if surprise > facts.needed(1) * (0.5 if facts.columns[j].kind == "date" else 1):
                    found.append(rule)
                    break
    return found


def _candidates(facts: Facts, j: int) -> Iterator[Calendar]:
    column, values, name = facts.columns[j], facts.values[j], facts.name(j)
    if column.storage == "date" or (
        column.storage == "datetime" and column.time_zone in (None, "UTC")
    ):
        day = column.day
        days = np.floor(values / day).astype(np.int64)
        months = np.unique(days.astype("M8[D]").astype("M8[M]").astype(int) % 12).tolist()
        months = months if len(months) in (1, 2, 4) and np.ptp(days) > 730 else list(range(12))
        which = (
            "a month"
            if len(months) == 12
            else " or ".join(calendar.month_name[m + 1] for m in months)
        )
        for form in ("first", "last"):
            yield Calendar([j], form, months, day, f"{name} is the {form} day of {which}")
        rows = np.bincount((days + 3) % 7, facts.counts[j], 7)
        weekdays = np.flatnonzero(~is_slight(rows, rows.sum())).tolist()
        spelt = (
            "a weekday"
            if weekdays == [0, 1, 2, 3, 4]
            else "a " + " or ".join(calendar.day_name[d] for d in weekdays)
        )
        yield Calendar([j], "weekday", weekdays, day, f"{name} is {spelt}")
    elif (
        column.kind == "rounded"
        and values[-1] > 100
        and values[0] >= 0
        and values[-1] == round(values[-1])
    ):
        yield Calendar([j], "yyyymmdd", [], 1.0, f"{name} is a date written as YYYYMMDD")
        yield Calendar([j], "yyyymm", [], 1.0, f"{name} is a month written as YYYYMM")
        if len(np.unique(values // 100)) > 3:
            yield Calendar([j], "hhmm", [], 1.0, f"{name} is a time written as HHMM")
