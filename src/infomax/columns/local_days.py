"""Moments counted in the days of a time zone, which summer time makes 23 or 25 hours long."""

import datetime as dt
import re
from bisect import bisect_left
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array

_DAYS = (-719_000, 2_932_000)  # Python's dates end a little beyond these.
_PERIOD_DAYS = 128  # A zone's changes of the clocks are looked up and kept for so many at once.


def is_named_zone(zone: str) -> bool:
    """As against a fixed offset."""
    try:
        return bool(ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        return False


def are_midnights(seconds: Array, zone: str | None) -> bool:
    """Whether every moment begins a day in a named zone, whose clocks may therefore change."""
    if zone is None or zone == "UTC" or (seconds % 900).any() or not is_named_zone(zone):
        return False
    return bool(np.isin(seconds, _midnights(seconds / SECONDS_A_DAY, zone)[1]).all())


def wall_clock(seconds: Array, zone: str | None) -> Array:
    """Moments as the clocks of a named zone, or of an offset such as +05:30, show them."""
    if zone is None or zone == "UTC":
        return seconds
    if not is_named_zone(zone):
        offset = re.search(r"([+-])(\d\d):(\d\d)$", zone)
        return seconds + (
            int(f"{offset[1]}60") * (60 * int(offset[2]) + int(offset[3])) if offset else 0
        )
    known = np.clip(seconds, *np.multiply(_DAYS, SECONDS_A_DAY))
    periods = np.unique(np.floor(np.append(known, 0) / (_PERIOD_DAYS * SECONDS_A_DAY)))
    starts, offsets = np.hstack([_offsets(zone, int(period)) for period in periods])
    return seconds + offsets[starts.searchsorted(known, "right") - 1]


@lru_cache(maxsize=2**14)
def _offsets(zone: str, period: int) -> Array:
    """The second at which each of a period's offsets from UTC begins, over those offsets."""
    first, clocks = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), ZoneInfo(zone)

    def offset(second: int) -> float:
        moment = (first + dt.timedelta(seconds=second)).astimezone(clocks)
        return (moment.utcoffset() or dt.timedelta()).total_seconds()

    start, length = period * _PERIOD_DAYS * SECONDS_A_DAY, _PERIOD_DAYS * SECONDS_A_DAY
    found = [(start, offset(start))]
    for second in range(start, start + length, SECONDS_A_DAY):
        if (new := offset(second + SECONDS_A_DAY)) != found[-1][1]:
            day = range(second, second + SECONDS_A_DAY)
            found.append((second + bisect_left(day, True, key=lambda s: offset(s) == new), new))
    return np.array(found).T


def to_days(seconds: Array, zone: str) -> Array:
    days, midnights = _midnights(seconds / SECONDS_A_DAY, zone)
    return np.interp(seconds, midnights, days)


def to_seconds(days: Array, zone: str) -> Array:
    return np.interp(days, *_midnights(days, zone))


def _midnights(near: Array, zone: str) -> tuple[Array, Array]:
    """The days around these, and the second at which each begins."""
    floors = np.unique(np.floor(np.clip(np.r_[0, np.nan_to_num(near)], *_DAYS)))
    days = np.unique(floors[:, None] + np.arange(-1, 3))
    first = dt.datetime(1970, 1, 1, tzinfo=ZoneInfo(zone))
    return days, np.array([(first + dt.timedelta(day)).timestamp() for day in days.tolist()])
