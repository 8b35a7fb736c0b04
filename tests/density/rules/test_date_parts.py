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
