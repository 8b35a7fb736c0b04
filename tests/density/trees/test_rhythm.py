import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp

from infomax import MaxEntFilter

WEEKDAYS = np.array([3, 3, 3, 3, 6, 1, 1]) / 20


def busy_days(n, rng, weeks=150):
    return 4 + 7 * (2600 + rng.integers(0, weeks, n)) + rng.choice(7, n, p=WEEKDAYS)


def busy_table(n, rng, microseconds, weeks=150):
    times = rng.normal(14, 2, n).clip(0, 23) * 3.6e9 // microseconds * microseconds
    at = (busy_days(n, rng, weeks) * 86_400_000_000 + times.astype(int)).astype("M8[us]")
    return pl.DataFrame({"at": at, "amount": rng.normal(size=n)})


def weekday_shares(column):
    return np.bincount(column.dt.weekday(), minlength=8)[1:] / len(column)


@pytest.mark.parametrize("microseconds", [1, 10**3, 10**6, 60 * 10**6, 900 * 10**6, 3600 * 10**6])
def test_timestamps_keep_their_hours_and_weekdays_and_decode(microseconds, rng):
    table = busy_table(1000, rng, microseconds)
    model = MaxEntFilter(random_state=0).fit(table)
    at = model.sample(5000, random_state=0)["at"]
    assert at.dt.hour().is_between(10, 17).mean() == pytest.approx(0.954, abs=0.03)
    np.testing.assert_allclose(weekday_shares(at), WEEKDAYS, atol=0.04)
    assert model.inverse_transform(model.transform(table))["at"].equals(table["at"])
    # A microsecond of an hour that no row had is narrower than a code's last digit.
    night = table.with_columns(pl.col("at") + pl.duration(hours=12))
    errors = model.inverse_transform(model.transform(night))["at"] - night["at"]
    assert errors.dt.total_microseconds().abs().max() <= 100 * (microseconds == 1)


def test_dates_keep_their_weekdays(rng):
    table = pl.DataFrame({"day": busy_days(600, rng, 500).astype("M8[D]")})
    days = MaxEntFilter(random_state=0).fit(table).sample(5000, random_state=0)["day"]
    np.testing.assert_allclose(weekday_shares(days), WEEKDAYS, atol=0.05)


def test_the_density_of_timestamps_sums_to_one(rng):
    table = busy_table(400, rng, 60 * 10**6, weeks=6).select("at")
    first, last = table["at"].min(), table["at"].max()
    every = pl.datetime_range(first, last, "1m", eager=True).to_frame("at")
    scores = MaxEntFilter(random_state=0).fit(table).score_samples(every)
    assert 60 * np.exp(logsumexp(scores)) == pytest.approx(1, abs=0.02)
