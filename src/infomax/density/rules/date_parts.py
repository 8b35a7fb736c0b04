"""Columns that were read off a date or a timestamp, such as its month, weekday or hour."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from infomax.columns.local_days import wall_clock
from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.calendars import Calendar
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import ROWS_A_SLIP, Facts
from infomax.density.rules.lookups import ROWS_A_KEY, differ

# How many values each part has, and the days after which they come round.
_CYCLES = {
    "weekday": (7, 7),
    "month": (12, 365),
    "hour": (24, 1),
    "day of the month": (31, 31),
    "week": (53, 365),
    "minute": (60, 1 / 24),
    "day of the year": (366, 365),
    "month and day": (372, 365),
}
_SECONDS = {"minute": 60, "hour": 3600}
_SCREENED_ROWS = 400
_MOST_DISTORTED = 0.1  # Of a column's rows, if it follows dates that are drawn smoothly.
_MOST_DAYS_MOVED = 2**12  # A day of the year falls on a given weekday within 11 years.


def _part(name: str, days: Array) -> Array:
    """Of days since 1970. Those that cycle count from 0, and weeks are ISO 8601's."""
    whole = np.floor(days).astype(np.int64)
    if name in _SECONDS:
        ticks = (days - whole) * (SECONDS_A_DAY / _SECONDS[name])
        return (ticks + 1e-7).astype(int) % _CYCLES[name][0]
    weekday = (whole + 3) % 7
    if name in ("date", "weekday"):
        return whole if name == "date" else weekday
    if len(whole) and len(whole) > 2 * np.ptp(whole) + 2:  # NumPy's calendar is slow.
        return _part(name, np.arange(first := whole.min(), whole.max() + 1))[whole - first]
    dates = (whole + (3 - weekday) * (name == "week")).astype("M8[D]")
    if name in ("week", "day of the year"):
        return (dates - dates.astype("M8[Y]")).astype(int) // (7 if name == "week" else 1)
    months = dates.astype("M8[M]")
    (year, month), day = np.divmod(months.astype(int), 12), (dates - months).astype(int)
    return {"year": 1970 + year, "month": month, "day of the month": day}.get(
        name, 31 * month + day
    )


@record
class DatePart:
    """The second column follows from one part of the first, as its own clocks show that."""

    columns: list[int]
    part: str
    day: float  # Its length in the first column's cells.
    zone: str | None
    ranges: Array  # (2, 2): each column's least and greatest value.
    results: Array  # For each value of a part that cycles. For another, one factor.
    text: str

    def days(self, moments: Array) -> Array:
        """Since 1970, on the first column's clocks."""
        return np.clip(wall_clock(moments, self.zone) / self.day, -1e9, 1e9)

    def _on(self, days: Array) -> Array:
        parts = _part(self.part, days)
        return self.results[parts] if self.part in _CYCLES else self.results * parts

    def evaluate(self, moments: Array) -> Array:
        """NaN for a blank, and for a part whose label was never seen."""
        return np.where(np.isnan(moments), np.nan, self._on(self.days(np.nan_to_num(moments))))

    def contradicts(self, moments: Array, results: Array) -> Array:
        return differ(self.evaluate(moments), results)

    def broken(self, cells: Array) -> Array:
        return self.contradicts(*cells[:, self.columns].T)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        if j == self.columns[1] and reached[self.columns[0]]:
            demands.fix(self.evaluate(cells[:, self.columns[0]]))

    def agrees(self, days: Array, results: Array) -> Array:
        """With each result or, where that is blank, with some value that the column has."""
        found, (low, high) = self._on(days), self.ranges[1]
        return (found >= low) & (found <= high) & ~differ(found, results)


def agreeing(
    moments: Array, cells: Array, parts: list[DatePart], calendar: Calendar | None
) -> Array:
    """Each moment moved by whole minutes, hours and days to the nearest that its row's parts allow.

    One that no move can mend stays. No bound could ask this, since a part's values come round.
    """
    (low, high), day = parts[0].ranges[0], parts[0].day
    most_days = min((high - low) / day + 1, _MOST_DAYS_MOVED)

    def test(rules: list[DatePart], is_day: bool) -> Callable[[Array, Array], Array]:
        def is_fine(tried: Array, rows: Array) -> Array:
            fine = (tried >= low) & (tried <= high) if is_day else np.ones(tried.shape, bool)
            if is_day and calendar:
                fine[fine] = calendar.is_possible(tried[fine])
            # Each rule sees only the few moments that those before it have left.
            left, days = np.flatnonzero(fine), parts[0].days(tried[fine])
            for rule in rules:
                is_met = rule.agrees(days, cells[rows[left // tried.shape[1]], rule.columns[1]])
                fine.flat[left[~is_met]] = False
                left, days = left[is_met], days[is_met]
            return fine

        return is_fine

    def moved(moments: Array, rules: list[DatePart]) -> Array:
        for name, seconds in _SECONDS.items():
            if own := [rule for rule in parts if rule.part == name]:
                moments = _nearest(moments, test(own, False), seconds, _CYCLES[name][0])
        return _nearest(moments, test(rules, True), day, most_days)

    mended = moved(moments, [rule for rule in parts if rule.part not in _SECONDS])
    if parts[0].zone is None:
        return mended
    # A move of days can pass a change of the clocks, after which the hour is mended again.
    is_moved = mended != moments
    return np.where(is_moved, moved(np.where(is_moved, mended, np.nan), parts), mended)


def _nearest(
    moments: Array, is_fine: Callable[[Array, Array], Array], step: float, most_steps: float
) -> Array:
    moved, rows, first = moments.copy(), np.flatnonzero(~np.isnan(moments)), 0
    while len(rows) and first <= most_steps:
        distances = np.arange(first, first := min(2 * first + 1, first + 64))
        tried = moments[rows, None] + step * np.outer(distances, [1, -1]).ravel()
        is_met = (fine := is_fine(tried, rows)).any(1)
        moved[rows[is_met]] = tried[is_met, fine[is_met].argmax(1)]
        rows = rows[~is_met]
    return moved


def find_date_parts(facts: Facts, rows_a_slip: int = ROWS_A_SLIP) -> list[DatePart]:
    """Each column follows at most one date, and one that does is followed by none."""
    dates = [j for j in facts.numbers if facts.columns[j].day]
    found: dict[int, DatePart] = {}
    for a, j in itertools.product(sorted(dates, key=lambda a: -facts.sizes[a]), facts.varying):
        if j not in found and a not in found and facts.sizes[j] <= facts.sizes[a] and j != a:
            rows = np.flatnonzero((facts.codes[[a, j]] >= 0).all(0))
            rule = next(_rules(facts, a, j, rows, rows_a_slip), None) if len(rows) else None
            found |= {j: rule} if rule else {}
    return list(found.values())


def _rules(facts: Facts, a: int, j: int, rows: Array, rows_a_slip: int) -> Iterator[DatePart]:
    """Those by which column j follows the date in column a. Both are present in these rows."""
    date, column = facts.columns[a], facts.columns[j]
    ranges = np.array([facts.values[a][[0, -1]], facts.values[j][[0, -1]]])
    zone = date.time_zone if date.storage == "datetime" else None
    part, factor = "date" if column.day else "year", np.array([column.day or 1.0])
    text = f"{facts.name(j)} is the {part} of {facts.name(a)}"
    rule = DatePart([a, j], part, date.day, zone, ranges, factor, text)
    moments, values = facts.cells[rows, a], facts.cells[rows, j]
    days = rule.days(moments)
    shares = np.bincount(facts.codes[j, rows], minlength=facts.sizes[j]) / len(rows)
    firsts = rows[np.unique(moments, return_index=True)[1]]
    commonest = np.bincount(facts.codes[j, firsts]).max() / len(firsts)

    def holds(rule: DatePart, entries: int) -> bool:
        few = slice(_SCREENED_ROWS)
        return bool(
            rule.agrees(days[few], values[few]).mean() > 0.95
            and np.count_nonzero(~rule.agrees(days, values)) * rows_a_slip <= len(rows)
            and entries * ROWS_A_KEY <= len(rows)
            # Rows that share a date, or the one that an entry was read from, show nothing new.
            and (len(firsts) - entries) * -np.log(commonest) > facts.needed(2)
        )

    if column.is_number and (part == "year" or date.step < date.day) and holds(rule, 0):
        yield rule
    if column.day or facts.sizes[j] > max(_CYCLES.values())[0]:
        return
    codes, size = facts.codes[j, rows], facts.sizes[j]

    def tally(part: str, some: slice) -> Array:
        pairs = _part(part, days[some]) * size + codes[some]
        return np.bincount(pairs, minlength=_CYCLES[part][0] * size).reshape(-1, size)

    for part, (count, period) in _CYCLES.items():
        if (
            count < size
            or (few := tally(part, slice(_SCREENED_ROWS))).max(1).sum() < 0.95 * few.sum()
        ):
            continue
        table, counting = tally(part, slice(None)), np.arange(count, dtype=float)
        is_seen, results = table.any(1), facts.values[j][table.argmax(1)]
        starts = np.unique((results - counting)[is_seen]).tolist()
        is_count = column.is_number and starts in ([0], [1])
        # Within one cycle, any step in time would pass for a part.
        if is_count or np.ptp(days) > 1.5 * period:
            results = starts[0] + counting if is_count else np.where(is_seen, results, np.nan)
            text = f"the {part} of {facts.name(a)} determines {facts.name(j)}"
            rule = replace(rule, part=part, results=results, text=text)
            if holds(rule, 1 if is_count else is_seen.sum()) and _keeps_shares(
                rule, moments, facts.values[j], shares
            ):
                yield rule


def _keeps_shares(rule: DatePart, moments: Array, values: Array, shares: Array) -> bool:
    """Whether drawn dates would give the values these shares. They have no rhythm but a week's."""
    if rule.part in ("hour", "weekday"):
        return True
    knots = np.linspace(0, 1, int(np.clip(len(moments) / 20, 4, 32)))
    drawn = np.interp(np.random.default_rng(0).random(20_000), knots, np.quantile(moments, knots))
    results = np.sort(rule.evaluate(drawn))
    counts = results.searchsorted(values, "right") - results.searchsorted(values)
    lacking = shares - counts / len(results) - 2 * np.sqrt(shares / len(moments))
    return bool(np.maximum(lacking, 0).sum() <= _MOST_DISTORTED)
