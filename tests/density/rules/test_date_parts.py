import datetime as dt

import numpy as np
import polars as pl
import pytest

from infomax import MaxEntFilter, compare, load, save

AT = pl.col("at").dt
PARTS = {
    "date": AT.date(),
    "month": AT.strftime("%b"),
    "quarter": AT.quarter(),
    "week": AT.week(),
    "weekend": AT.weekday() > 5,
    "day": AT.day(),
    "ordinal": AT.ordinal_day(),
    "hour": AT.hour(),
    "minute": AT.minute(),
}


def moments(n, rng, seconds=None):
    seconds = rng.integers(0, 86_400, n) if seconds is None else seconds
    since = 1000 * (86_400 * rng.integers(-800, 800, n) + seconds)
    return pl.DataFrame({"at": since.astype("M8[ms]"), "amount": rng.normal(size=n)})


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_a_timestamp_agrees_with_it(name, rng):
    table = moments(400, rng).with_columns(part=PARTS[name])
    model = MaxEntFilter(random_state=0).fit(table)
    assert model.sample(1000, random_state=0).select((PARTS[name] == pl.col("part")).all()).item()
    holed = table.with_columns(part=pl.lit(None, table["part"].dtype))
    assert model.impute(holed)["part"].equals(table["part"])
    assert model.inverse_transform(model.transform(table))["part"].equals(table["part"])


@pytest.mark.parametrize("trees", [True, False])
def test_parts_hold_together_under_a_condition_and_in_a_saved_model(trees, rng, tmp_path):
    table = moments(600, rng).with_columns(**PARTS)
    save(MaxEntFilter(trees=trees, random_state=0).fit(table), tmp_path / "model.npz")
    rows = load(tmp_path / "model.npz").sample(200, given={"month": "Mar"}, random_state=0)
    assert (rows["month"] == "Mar").all() and rows.equals(rows.with_columns(**PARTS))


def test_a_wrong_month_is_the_most_surprising_cell(rng):
    table = moments(1500, rng).with_columns(month=AT.month())
    table[7, "month"] = table["month"][7] % 12 + 1
    assert MaxEntFilter(random_state=0).fit(table).explain(table).surprise[:, 2].argmax() == 7


def test_compare_names_a_part_that_no_longer_agrees(rng):
    a, b = (moments(500, rng).with_columns(hour=AT.hour()) for _ in range(2))
    (broken,) = compare(a, b.with_columns((pl.col("hour") + 1) % 24)).broken_rules
    assert (broken.rule, broken.rows) == ("the hour of at determines hour", (0, 500))


@pytest.mark.parametrize("trees", [True, False])
def test_busy_hours_keep_their_rates(trees, rng):
    table = moments(1000, rng, rng.normal(13 * 3600, 7000, 1000).astype(int))
    model = MaxEntFilter(trees=trees, random_state=0).fit(table.with_columns(hour=AT.hour()))
    rows = model.sample(2000, random_state=0)
    assert rows["hour"].is_between(9, 16).mean() > 0.9 and rows["hour"].equals(rows["at"].dt.hour())


def test_busy_seasons_keep_their_rates(rng):
    months = 12 * rng.integers(0, 40, 500) + rng.choice([5, 6, 7, 0], 500, p=[0.3, 0.3, 0.3, 0.1])
    table = pl.DataFrame({"at": months.astype("M8[M]").astype("M8[D]") + rng.integers(0, 28, 500)})
    rows = MaxEntFilter(random_state=0).fit(table.with_columns(month=AT.month())).sample(2000)
    assert rows["month"].is_between(6, 8).mean() > 0.8


def test_unrelated_columns_follow_no_date(rng):
    for n in (30, 100, 1000):
        noise = {f"x{k}": np.minimum(rng.geometric(k / 10, n), 12) for k in range(1, 10)}
        table = moments(n, rng).with_columns(**noise)
        assert not MaxEntFilter(trees=False, random_state=0).fit(table).rules_


@pytest.mark.parametrize("trees", [True, False])
def test_other_columns_keep_their_tie_to_a_part(trees, rng):
    table = moments(1000, rng).with_columns(weekday=AT.strftime("%A"))
    table = table.with_columns(pl.col("amount") + 3 * PARTS["weekend"])
    rows = MaxEntFilter(trees=trees, random_state=0).fit(table).sample(3000, random_state=0)
    assert rows.filter(PARTS["weekend"])["amount"].mean() == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
def test_drawn_timestamps_agree_with_the_parts_that_are_there(zone, rng):
    parts = {name: PARTS[name] for name in ("hour", "month", "day")} | {"year": AT.year()}
    table = moments(800, rng)
    table = (
        table.with_columns(AT.replace_time_zone("UTC").dt.convert_time_zone(zone))
        if zone
        else table
    )
    table = table.with_columns(**parts)
    model = MaxEntFilter(random_state=0).fit(table)
    holed = table.head(100).with_columns(at=pl.lit(None, table["at"].dtype))
    given = model.sample(50, given={"hour": 9, "month": "Mar", "day": 15}, random_state=0)
    for rows in (model.sample(500), model.impute(holed), model.impute(holed, draws=1)[0], given):
        assert rows.equals(rows.with_columns(**parts))


def test_a_step_in_time_is_no_season(rng):
    table = pl.DataFrame({"at": (19_358 + rng.integers(0, 365, 600)).astype("M8[D]")})
    table = table.with_columns(is_late=AT.month() > 6, stamp=100 * AT.year() + AT.month())
    assert not any("month of" in rule for rule in MaxEntFilter(random_state=0).fit(table).rules_)


def test_a_date_beyond_the_data_can_be_given(rng):
    table = pl.DataFrame({"at": (19_358 + rng.integers(0, 280, 600)).astype("M8[D]")})
    model, day = MaxEntFilter().fit(table.with_columns(month=AT.month())), dt.date(2023, 11, 3)
    assert model.sample(5, given={"at": day})["at"].to_list() == [day] * 5


def test_a_month_that_had_no_rows_gets_none(rng):
    table = moments(1000, rng).filter(AT.month() != 8).with_columns(month=PARTS["month"])
    rows = MaxEntFilter(random_state=0).fit(table).sample(2000, random_state=0)
    assert rows.equals(rows.with_columns(month=PARTS["month"]))


def test_a_timestamp_is_not_also_said_to_follow_its_own_day(rng):
    table = moments(600, rng).with_columns(day=AT.truncate("1d"))
    assert MaxEntFilter(trees=False, random_state=0).fit(table).rules_ == ["day is the date of at"]


def test_a_later_date_than_any_seen_has_its_own_parts_and_precedes_its_end(rng):
    start = pl.Series(rng.integers(19_358, 19_500, 600)).cast(pl.Int32).cast(pl.Date)
    end = start + pl.Series(rng.integers(0, 90, 600)) * dt.timedelta(days=1)
    table = pl.DataFrame({"start": start, "month": start.dt.month(), "end": end})
    model, later = MaxEntFilter(random_state=0).fit(table), dt.date(2024, 9, 3)
    new = pl.DataFrame([(later, None, None)], table.schema, orient="row")
    assert model.impute(new).rows() == [(later, 9, later)]
    assert set(model.sample(20, {"start": later})["month"]) == {9}


def test_one_recurring_date_says_nothing_of_its_day_of_the_year(rng):
    ends, is_open = np.datetime64("2020-01-01") + rng.integers(900, size=900), rng.random(900) < 0.3
    ends[is_open] = "9999-12-31"
    model = MaxEntFilter(random_state=0, effort=0.3).fit(pl.DataFrame({"end": ends, "on": is_open}))
    assert model.rules_ == ["end determines on"]
