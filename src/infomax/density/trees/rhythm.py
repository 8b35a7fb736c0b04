"""The busy hours and weekdays of a column of dates or timestamps."""

from functools import cached_property

import numpy as np

from infomax.columns.kinds import Column
from infomax.columns.local_days import wall_clock
from infomax.core.aliases import Array
from infomax.core.state import record

_LEAST_GAIN = 4.0  # Nats over all the rows.
_FEWEST_CYCLES = 3  # Among fewer, the leaves follow the rhythm themselves.
_IMAGINED = np.array([0.05, 0.3, 2, 10, 50])  # Rows in each slot, to choose from.


@record
class Rhythm:
    """A clock that runs faster when rows are more frequent, and keeps time over a week."""

    origin: float  # Where the first slot of some week starts.
    slot: float  # An hour or a day, in cells.
    rates: Array  # (slots of a week,) with a mean of 1.

    @cached_property
    def _ticks(self) -> tuple[Array, Array]:
        """Where each slot starts, in cells and on this clock."""
        return self.slot * np.arange(len(self.rates) + 1), self.slot * np.r_[0, self.rates.cumsum()]

    def rate(self, values: Array) -> Array:
        slots = np.nan_to_num((values - self.origin) / self.slot % len(self.rates))
        return self.rates.take(slots.astype(int), mode="clip")

    def forward(self, values: Array) -> Array:
        return _by_weeks(values - self.origin, *self._ticks)

    def inverse(self, times: Array) -> Array:
        return _by_weeks(times, *self._ticks[::-1]) + self.origin


def _by_weeks(times: Array, own: Array, other: Array) -> Array:
    with np.errstate(invalid="ignore"):
        weeks, rest = np.divmod(times, own[-1])
    return weeks * other[-1] + np.interp(rest, own, other)


def find_rhythm(
    column: Column, step: float, values: Array, rows: Array
) -> tuple[Rhythm | None, float]:
    """Of sorted values with these weights, and the nats that it gains over all of them."""
    if not (day := column.day):
        return None, 0.0
    # The same clocks serve all the year, so summer time blurs the hours a little.
    middle = values[len(values) // 2, None]
    offset = float((wall_clock(middle, column.time_zone) - middle)[0]) * (day > 1)
    values = values + offset
    days, span = values / day, (values[-1] - values[0]) / day
    first, weekly, daily, gain = np.floor(days[0]), np.ones(7), np.ones(1), 0.0
    if step <= day and span > 7 * _FEWEST_CYCLES:
        weekly, gain = _profile(np.floor(days - first) % 7, rows, 7)
    if step <= day / 24 and span > _FEWEST_CYCLES:
        # Among finer times, a midnight is mostly a date whose time was not noted.
        is_timed = (values % day > 0) | (step == day / 24)
        daily, more = _profile(values % day // (day / 24), rows * is_timed, 24)
        gain += more
    if not gain:
        return None, 0.0
    return Rhythm(
        first * day - offset - step / 2, day / len(daily), np.outer(weekly, daily).ravel()
    ), gain


def _profile(slots: Array, rows: Array, size: int) -> tuple[Array, float]:
    """Each slot's rate, smoothed as leaving one row out prefers; or even ones, if those do."""
    counts, imagined = np.bincount(slots.astype(int), rows, size), _IMAGINED[:, None]
    others = np.maximum(counts - 1, 0) + imagined
    gains = np.log(size * others / (max(counts.sum() - 1, 0) + size * imagined)) @ counts
    if gains.max() < _LEAST_GAIN:
        return np.ones(size), 0.0
    smoothed = counts + _IMAGINED[gains.argmax()]
    return smoothed / smoothed.mean(), float(gains.max())
