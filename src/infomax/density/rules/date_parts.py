"""Columns that were read off a date or a timestamp: its month, weekday, quarter or day."""

import itertools

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import Facts, is_slight
from infomax.density.rules.lookups import ROWS_A_KEY

_SIZES = {
    "weekday": 7,
    "month": 12,
    "hour": 24,
    "day of the month": 31,
    "week": 53,
    "minute": 60,
    "day of the year": 366,
    "month and day": 372,
}
_SCREENED_ROWS = 400
_MOST_DISTORTED = 0.1  # Of a column's rows, if it follows dates that are drawn smoothly.


def _part(name: str, days: Array) -> Array:
    """Counted from 0, of days since 1970. Weeks are those of ISO 8601."""
    whole = np.floor(days).astype(np.int64)
    if a_day := {"hour": 24, "minute": 1440}.get(name):
        return ((days - whole) * a_day + 1e-7).astype(int) % _SIZES[name]
    weekday = (whole + 3) % 7
    if name == "weekday":
        return weekday
    dates = (whole + (3 - weekday) * (name == "week")).astype("M8[D]")
    if name in ("week", "day of the year"):
        return (dates - dates.astype("M8[Y]")).astype(int) // (7 if name == "week" else 1)
    months = dates.astype("M8[M]")
    month, day = months.astype(int) % 12, (dates - months).astype(int)
    return {"month": month, "day of the month": day}.get(name, 31 * month + day)


@record
class DatePart:
    """The second column is the first's date, or follows from one part of it."""

    columns: list[int]
    part: str
    days: list[float]  # The length of a day in each column's cells, or 1.
    results: Array  # For each value of the part, or NaN if that was not seen.
    text: str

    def evaluate(self, moments: Array) -> Array:
        days = np.clip(moments / self.days[0], -1e9, 1e9)
        if self.part == "date":
            return np.floor(days) * self.days[1]
        return np.where(np.isnan(days), np.nan, self.results[_part(self.part, np.nan_to_num(days))])

    def broken(self, cells: Array) -> Array:
        moments, results = cells[:, self.columns].T
        return np.abs(self.evaluate(moments) - results) > 1e-9 * np.abs(results)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        moment, result = self.columns
        if j == result and reached[moment]:
            demands.fix(self.evaluate(cells[:, moment]))
        elif j == moment and reached[result] and self.part == "date":
            demands.at_least(midnight := cells[:, result] * (self.days[0] / self.days[1]))
            demands.at_most(midnight + self.days[0] - 1e-3)


def find_date_parts(facts: Facts) -> list[DatePart]:
    """Each column follows at most one date, and one that does is followed by none."""
    days = {
        j: 1.0 if facts.columns[j].storage == "date" else 86_400.0
        for j in facts.numbers
        if facts.columns[j].storage in ("date", "datetime")
    }
    found: dict[int, DatePart] = {}
    for a, j in itertools.product(sorted(days, key=lambda a: -facts.sizes[a]), facts.varying):
        if j not in found and a not in found and facts.sizes[j] < facts.sizes[a]:
            rule = _date_of(facts, a, j, days) if j in days else _following(facts, a, j, days[a])
            found |= {j: rule} if rule else {}
    return list(found.values())


def _date_of(facts: Facts, a: int, j: int, days: dict[int, float]) -> DatePart | None:
    text = f"{facts.name(j)} is the date of {facts.name(a)}"
    rule = DatePart([a, j], "date", [days[a], days[j]], np.zeros(0), text)
    n = np.count_nonzero((facts.codes[[a, j]] >= 0).all(0))
    is_sure = n * facts.entropies[j] > facts.needed(2)
    return rule if is_sure and is_slight(rule.broken(facts.cells).sum(), n) else None


def _following(facts: Facts, a: int, j: int, day: float) -> DatePart | None:
    if not len(rows := np.flatnonzero((facts.codes[[a, j]] >= 0).all(0))):
        return None
    days, codes, size = facts.cells[rows, a] / day, facts.codes[j, rows], facts.sizes[j]

    def tally(name: str, which: slice) -> Array:
        pairs = _part(name, days[which]) * size + codes[which]
        return np.bincount(pairs, minlength=_SIZES[name] * size).reshape(-1, size)

    for name in (name for name, count in _SIZES.items() if count >= size):
        if (table := tally(name, slice(_SCREENED_ROWS))).max(1).sum() < 0.95 * table.sum():
            continue
        table = tally(name, slice(None))
        is_seen, results = table.any(1), facts.values[j][table.argmax(1)]
        offsets = (results - np.arange(len(table)))[is_seen]
        is_count = facts.columns[j].is_number and not np.ptp(offsets)
        entries, shares = 1 if is_count else is_seen.sum(), table.sum(0) / len(rows)
        # Rows that share a date, or the one that an entry was read from, show nothing new.
        surprise = (len(np.unique(days)) - entries) * -np.log(shares.max())
        if (
            not is_slight(len(rows) - table.max(1).sum(), len(rows))
            or surprise < facts.needed(2)
            or entries * ROWS_A_KEY > len(rows)
        ):
            continue
        results = offsets[0] + np.arange(len(table)) if is_count else results
        text = f"the {name} of {facts.name(a)} determines {facts.name(j)}"
        rule = DatePart([a, j], name, [day, 1], np.where(is_seen | is_count, results, np.nan), text)
        return rule if _keeps_shares(rule, facts, shares, len(rows)) else None
    return None


def _keeps_shares(rule: DatePart, facts: Facts, shares: Array, n: int) -> bool:
    """Dates are drawn with the rhythm of a week. Any other shows only in such a column."""
    if rule.part in ("hour", "weekday"):
        return True
    a, j = rule.columns
    moments, rng = facts.cells[facts.codes[a] >= 0, a], np.random.default_rng(0)
    knots = np.linspace(0, 1, int(np.clip(n / 20, 4, 32)))
    drawn = np.interp(rng.random(20_000), knots, np.quantile(moments, knots))
    results = np.sort(rule.evaluate(drawn))
    counts = results.searchsorted(facts.values[j], "right") - results.searchsorted(facts.values[j])
    lacking = shares - counts / len(results) - 2 * np.sqrt(shares / n)
    return bool(np.maximum(lacking, 0).sum() <= _MOST_DISTORTED)
