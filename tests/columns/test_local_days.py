import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from infomax.columns.local_days import wall_clock


# Summer time of an hour, of half an hour and around Ramadan; a day that was skipped.
@pytest.mark.parametrize(
    "zone", ["America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"]
)
def test_clocks_show_what_python_says_on_both_sides_of_every_change(zone, rng):
    half_hours = dt.datetime(2011, 1, 1, tzinfo=dt.UTC).timestamp() + 1800 * np.arange(35_000)
    seconds = np.r_[half_hours, half_hours - 1, rng.integers(-4e9, 4e9, 200)]
    offsets = [dt.datetime.fromtimestamp(s, ZoneInfo(zone)).utcoffset() for s in seconds]
    assert (wall_clock(seconds, zone) - seconds).tolist() == [o.total_seconds() for o in offsets]


def test_clocks_take_no_moments_and_those_beyond_any_calendar():
    assert wall_clock(np.empty(0), "Europe/Paris").shape == (0,)
    assert wall_clock(np.array([-1e30, 1e30]), "Europe/Paris").tolist() == [-1e30, 1e30]
