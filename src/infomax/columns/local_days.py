"""Moments counted in the days of a time zone, which summer time makes 23 or 25 hours long."""

import datetime as dt
import re
from zoneinfo import ZoneInfo

import numpy as np

from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array

_DAYS = (-719_000, 2_932_000)  # Python's dates end a little beyond these.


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
    limits, clocks = np.multiply(_DAYS, SECONDS_A_DAY), ZoneInfo(zone)
    quarters, which = np.unique(np.clip(seconds, *limits) // 900, return_inverse=True)
    first = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
    moments = (first + dt.timedelta(minutes=15 * quarter) for quarter in quarters.tolist())
    offsets = np.array([moment.astimezone(clocks).utcoffset() for moment in moments], "m8[s]")
    return seconds + offsets.astype(float)[which]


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
