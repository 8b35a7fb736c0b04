"""The types that arrays and frames really come in."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer

from infomax import KohonenMap, MaxEntFilter, StreamingPCA, Whitening


def quick(**settings):
    return MaxEntFilter(effort=0.05, random_state=0, **settings)


@pytest.fixture
def table(rng):
    days = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=100), "D")
    columns = {"id": range(100), "x": rng.normal(size=100), "group": ["a", "b"] * 50, "day": days}
    return pd.DataFrame(columns, index=rng.permutation(100) + 5)


def test_an_imputer_keeps_the_index_and_the_cells_that_are_present(table):
    step = make_column_transformer(
        (quick(output="imputed"), ["id", "x", "group"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    step.set_output(transform="pandas").fit(table)
    new = table[:3].assign(x=[np.nan, 1, 2], group=["a", "new", "b"])
    with pytest.warns(UserWarning, match="'new'"):
        filled = step.transform(new)
    pd.testing.assert_frame_equal(filled[1:], new[1:].drop(columns="id"))
    assert filled.x.notna().all()


def test_filled_cells_take_the_type_of_their_column(table):
    table = table.astype({"x": np.float32, "day": str})
    model = quick().fit(table)
    table.iloc[0, [1, 3]] = np.nan
    filled = model.impute(table)
    assert filled.dtypes.equals(table.dtypes)
    assert dt.date.fromisoformat(filled.day.iloc[0]).year == 2024


def test_a_time_of_day_is_filled():
    table = pl.DataFrame({"at": [dt.time(9, 30), dt.time(17)] * 20, "open": [True, False] * 20})
    holed = table.with_columns(table["at"].clone().scatter(0, None))
    assert quick().fit(table).impute(holed).equals(table)


def test_masked_cells_are_blank(rng):
    X = rng.normal(size=(100, 2))
    X[::10, 1] = -999
    masked = np.ma.masked_equal(X, -999)
    assert quick().fit(masked).impute(masked).min() > -5
    assert KohonenMap((2, 2)).fit(masked).components_.min() > -5
    for model in (Whitening(), StreamingPCA(1)):
        with pytest.raises(ValueError, match=r"row 0 .* column 1 is blank"):
            model.fit(masked)


def test_codes_too_long_for_a_float_are_never_altered(table):
    table = table.assign(shop=2**60 + np.arange(100) % 4)
    assert quick().fit(table).column_kinds_["shop"] == "ignored"
    with pytest.raises(ValueError, match="'shop' holds codes too long"):
        quick(kinds={"shop": "category"}).fit(table)
    samples = quick().fit(table.astype({"shop": "category"})).sample(200, random_state=0)
    assert set(map(int, samples.shop)) == set(table.shop)


def test_numbers_are_not_taken_for_dates(table):
    model = quick().fit(table)
    with pytest.raises(ValueError, match="'day' holds numbers, such as 20240131"):
        model.score_samples(table.assign(day=20240131))
    assert np.isfinite(model.score_samples(table.assign(day=np.nan))).all()


@pytest.mark.parametrize("name", ["group", "day"])
def test_a_model_of_numbers_names_the_column_that_holds_none(table, name):
    with pytest.raises(ValueError, match=f"Column '{name}' holds"):
        Whitening().fit(table[["x", name]])


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "America/Sao_Paulo"])
def test_local_midnights_stay_midnights_across_summer_time(rng, zone):
    """In São Paulo the clocks went forward at midnight, so one day began at 01:00."""
    noons = pd.date_range("2016-01-01 12:00", periods=700, tz=zone, unit="us")
    starts = pd.Series(noons.tz_localize(None).floor("D")).dt.tz_localize(
        zone, nonexistent="shift_forward"
    )
    table = pd.DataFrame({"day": starts, "x": np.arange(700) + 30 * rng.normal(size=700)})
    model = quick().fit(table)
    filled = model.impute(table.assign(day=table.day.where(table.index % 2 == 0)))
    for made in (model.sample(500, random_state=0).day, filled.day):
        assert str(made.dt.tz) == zone
        assert (made.dt.date != (made - pd.Timedelta(seconds=1)).dt.date).all()
    assert (model.sample(3, given={"day": starts[200]}).day == starts[200]).all()
    for moments in (starts, pd.Series(noons)):
        back = model.inverse_transform(model.transform(table.assign(day=moments)))
        assert (back.day - moments).abs().max() < pd.Timedelta(seconds=1)
    sampled = quick().fit(pl.from_pandas(table)).sample(200, random_state=0)["day"]
    assert (sampled.dt.date() != (sampled - dt.timedelta(seconds=1)).dt.date()).all()


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York"])
def test_plain_dates_are_the_local_days_of_a_model_of_midnights(rng, zone):
    days = pd.date_range("2020-01-01", periods=400, tz=zone, unit="us")
    model = quick().fit(pd.DataFrame({"day": days, "x": np.arange(400) + rng.normal(0, 0.02, 400)}))
    asked = pl.DataFrame({"day": [None, dt.date(2020, 6, 1)], "x": [10.0, None]})
    assert model.impute(asked)["day"].to_list() == [dt.date(2020, 1, 11), dt.date(2020, 6, 1)]
    assert (model.sample(3, given={"day": "2020-06-01"}).day == days[152]).all()
