"""Dates, times of day and durations as people spell them, read as seconds."""

import datetime as dt
import functools
import re

import numpy as np

from infomax.columns.text.shapes import Shape
from infomax.core.aliases import Array

SECONDS_A_DAY = 86_400
CALENDAR = np.array(["0001-01-01", "9999-12-31T23:59:59.999999"], "M8[us]")
_FINE_SECONDS = 2**33  # Beyond so many, a float cannot tell one microsecond from the next.
# Not `calendar`'s, which follow the locale.
MONTHS = "January February March April May June July August September October November December"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DAYS = (
    r"(?P<year>9999)[-/.](?P<month>99?)[-/.](?P<day>99?)",
    r"(?=9+\.9+\.9999|99\.99\.99)(?P<day>99?)\.(?P<month>99?)\.(?P<year>9999|99)",
    r"(?=9+[-/]9+[-/]9999|9+/9+/)(?P<day>99?)[-/](?P<month>99?)(?P<either>[-/])(?P<year>9999|99)",
    rf"(?P<day>99?)[- ]{_NAME},?[- ](?P<year>9999|99)",
    rf"{_NAME} (?P<day>99?),? (?P<year>9999)",
)
_AFTER_HOUR = r":(?P<minute>99)(:(?P<second>99)(\.(?P<fraction>9+))?)?( ?(?P<half>[ap]m))?"
_ZONE = r"( ?(?P<zone>z|utc|gmt|(?P<east>[-+]99)(:?(?P<east_minutes>99))?))?"
_MOMENTS = [re.compile(rf"(?i){day}(,?[ T]+(?P<hour>99?){_AFTER_HOUR}{_ZONE})?") for day in _DAYS]
_WHOLE_DAYS = r"((?P<days>-?9{1,5}) days?,? \+?)?"
CLOCK = re.compile(rf"(?i){_WHOLE_DAYS}(?P<minus>-)?(?P<hour>9{{1,6}}){_AFTER_HOUR}")


@functools.lru_cache(4096)
def moment_parts(shape: str) -> re.Match[str] | None:
    found = next(filter(None, (pattern.fullmatch(shape) for pattern in _MOMENTS)), None)
    return found if found and ("name" not in found.groupdict() or _month(found["name"])) else None


def _month(name: str) -> int:
    names = enumerate(MONTHS.lower().split(), 1)
    return next((number for number, month in names if month.startswith(name.lower())), 0)


def read_moments(shape: Shape, order: str, last_year: int) -> Array | float:
    """Seconds since 1970, in UTC where a zone is given. NaN for a day or time that cannot be."""
    if not (found := moment_parts(shape.text)):
        return np.nan
    year, day = shape.number(found.span("year")), shape.number(found.span("day"))
    name = found.groupdict().get("name")
    month = np.full(len(day), _month(name)) if name else shape.number(found.span("month"))
    if order == "month-first" and "either" in found.groupdict():
        day, month = month, day
    if len(found["year"]) == 2:
        year = (last := last_year or latest_year()) - (last - year) % 100
    months = (12 * (year - 1970) + month - 1).astype(np.int64).view("M8[M]")
    first, following = ((months + ahead).astype("M8[D]").view(np.int64) for ahead in (0, 1))
    clock = _seconds(shape, found)
    exists = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (day <= following - first)
    seconds = (first + day - 1) * SECONDS_A_DAY + clock - offsets(shape, found)
    return np.where(exists & (clock <= SECONDS_A_DAY), seconds, np.nan)


def read_clocks(shape: Shape) -> Array | float:
    if not (found := CLOCK.fullmatch(shape.text)):
        return np.nan
    days = _signed(shape, *found.span("days")) if found["days"] else 0
    return days * SECONDS_A_DAY + _seconds(shape, found) * (-1 if found["minus"] else 1)


def offsets(shape: Shape, found: re.Match[str]) -> Array:
    """Seconds east of UTC."""
    if not found["east"]:
        return np.zeros(1)
    hours = _signed(shape, *found.span("east"))
    return 3600 * hours + 60 * np.copysign(shape.number(found.span("east_minutes")), hours)


def _signed(shape: Shape, start: int, stop: int) -> Array:
    sign = shape.text[start]
    return shape.number((start + (sign != "9"), stop)) * (-1 if sign == "-" else 1)


def _seconds(shape: Shape, found: re.Match[str]) -> Array:
    fields = ("hour", "minute", "second", "fraction")
    hour, minute, second, fraction = (shape.number(found.span(field)) for field in fields)
    if found["half"]:
        hour = np.where(hour <= 12, hour % 12 + 12 * (found["half"].lower() == "pm"), np.nan)
    seconds = 3600 * hour + 60 * minute + second + fraction / 10 ** len(found["fraction"] or "")
    return np.where((minute < 60) & (second <= 60), seconds, np.nan)


def microseconds(seconds: Array, *, are_moments: bool) -> Array:
    """As whole numbers. Moments stay in the calendar, whose ends tables use for "still open"."""
    tick = np.where(np.abs(seconds) < _FINE_SECONDS, 1, 1000)
    ticks = tick * np.round(np.clip(seconds, -1e12, 1e12) * (1e6 / tick)).astype(np.int64)
    return ticks.clip(*CALENDAR.view(np.int64)) if are_moments else ticks


def latest_year() -> int:
    """The last year that two digits may mean: loans and passports end some way ahead."""
    return dt.date.today().year + 20


def last_of_run(years: Array) -> int:
    """The end of the hundred years that hold these two-digit years as one unbroken run."""
    years, latest = np.unique(years), latest_year()
    gaps = np.diff(years, append=years[0] + 100)
    last = int(latest - (latest - years[gaps.argmax()]) % 100)
    # With a gap of only a few years, where the run ends is anyone's guess.
    return min(last + int(gaps.max()) // 2, latest) if gaps.max() > 1 else latest - 20
