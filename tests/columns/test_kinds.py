"""Real columns: rounding, point masses, labels, dates, identifiers and blanks."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import infomax
from infomax import MaxEntFilter


def fit(X, **settings):
    return MaxEntFilter(random_state=0, **settings).fit(X)


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 3000
    group = rng.choice(["left", "right"], n)
    frame = pl.DataFrame(
        {
            "id": rng.permutation(n),
            "group": group,
            "skewed": np.where(group == "left", -1, 1) * (rng.gamma(2, size=n) - 2),
            "spend": (rng.random(n) > 0.7) * rng.lognormal(size=n),
            "month": rng.integers(1, 13, n),
            "price": rng.normal(50, 1, n).round(1),
            "version": np.full(n, 2.5),
            "country": ["NZ"] * n,
            "member": rng.random(n) < 0.2,
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 900, n),
            "seen": np.datetime64("2021-01-01", "us") + rng.integers(10**7, size=n) * 10**6,
            "comment": [f"note {i}" for i in range(n)],
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(rng.random(n) > 0.05)).then(pl.col(name))
        for name in ("group", "month", "price", "member", "joined")
    ).with_columns(pl.col("seen").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))


@pytest.fixture(scope="module")
def model(table):
    return fit(table)


@pytest.fixture(scope="module")
def sampled(model):
    return model.sample(20_000, random_state=0, blanks=False)


def test_kinds(model):
    assert model.describe_columns() == {
        "id": "ignored: identifier, fresh values in samples",
        "group": "category, 2 labels",
        "skewed": "continuous",
        "spend": "continuous, point mass at 0",
        "month": "rounded, step 1",
        "price": "rounded, step 0.1",
        "version": "constant",
        "country": "constant",
        "member": "category, 2 labels",
        "joined": "date",
        "seen": "date",
        "comment": "ignored: free text, blank in samples",
    }


def test_round_trip_restores_values_types_and_blanks(model, table):
    code = model.transform(table)
    modelled = table.drop("id", "comment")
    assert np.array_equal(np.isnan(code), modelled.select(pl.all().is_null()).to_numpy())
    assert_frame_equal(model.inverse_transform(code), modelled, rel_tol=1e-8)


def test_off_grid_values_and_changed_constants_round_trip(model, table):
    odd = table.head(3).with_columns(
        month=np.array([2.5, -40, 7]),
        version=np.array([2.5, 3, -1e6]),
        spend=np.array([-3, 1e-6, 0]),
    )
    assert_frame_equal(model.inverse_transform(model.transform(odd)), odd.drop("id", "comment"))


def test_samples_respect_each_kind(sampled, table):
    assert sampled.schema == table.schema
    assert (sampled["spend"] == 0).mean() == pytest.approx(0.7, abs=0.03)
    assert sampled["spend"].min() == 0
    assert set(sampled["month"]) == set(range(1, 13))
    assert sampled["price"].to_list() == np.round(sampled["price"].to_numpy(), 1).tolist()
    assert (set(sampled["version"]), set(sampled["country"])) == ({2.5}, {"NZ"})
    assert sampled["joined"].min() >= dt.date(2020, 1, 1)


def test_each_group_keeps_its_skew(sampled):
    skews = dict(sampled.group_by("group").agg(pl.col("skewed").skew()).rows())
    assert skews["left"] < -0.9 < 0.9 < skews["right"]


def test_a_point_mass_scores_as_its_probability(rng):
    X = ((rng.random(5000) > 0.7) * rng.exponential(size=5000))[:, None]
    scores = fit(X).score_samples([[0.0], [1.0]])
    np.testing.assert_allclose(scores, [np.log(0.7), np.log(0.3) - 1], atol=0.15)


def test_columns_are_matched_by_name(model, table):
    rows = table.head(20)
    shuffled = rows.select(reversed(rows.columns)).drop("comment").with_columns(extra=1)
    assert np.array_equal(model.score_samples(shuffled), model.score_samples(rows))
    with pytest.raises(ValueError, match="missing here: 'price'"):
        model.transform(rows.drop("price"))


def test_an_unseen_label_is_named_and_unlikely(model, table):
    known = table.head(1).with_columns(group=pl.lit("left"))
    unseen = known.with_columns(group=pl.lit("middle"))
    with pytest.warns(UserWarning, match="'group' has labels .* 'middle'"):
        score, code = model.score(unseen), model.transform(unseen)
    assert model.score(known) - 12 < score < model.score(known) - 3
    assert np.isfinite(code[0, 0])
    assert model.inverse_transform(code)["group"][0] is None


def test_pandas_gives_what_polars_gives(model, table):
    frame = table.to_pandas()
    other = fit(frame).set_output(transform="pandas")
    code = other.transform(frame)
    np.testing.assert_allclose(code, model.transform(table), atol=1e-3)
    decoded = other.inverse_transform(code[code.columns[::-1]])
    assert decoded["group"].equals(frame["group"])
    assert (decoded["seen"] == frame["seen"]).all()


def test_a_saved_model_is_the_same_model(model, table, tmp_path):
    infomax.save(model, tmp_path / "model.npz")
    loaded = infomax.load(tmp_path / "model.npz")
    assert loaded.summary() == model.summary()
    assert np.array_equal(loaded.transform(table), model.transform(table), equal_nan=True)
    assert_frame_equal(loaded.sample(50, random_state=1), model.sample(50, random_state=1))


def test_kinds_can_be_overridden(table):
    kinds = {"month": "category", "price": "continuous", "group": "ignored", "id": "rounded"}
    model = fit(table.select(list(kinds)), kinds=kinds, effort=0.1)
    assert model.column_kinds_ == kinds
    assert set(model.sample(500, random_state=0)["month"].drop_nulls()) == set(range(1, 13))


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"nope": "category"}, "no column 'nope'"),
        ({"month": "whole"}, "kind of 'month'"),
        ({"group": "continuous"}, r"in row \d+ .* column 'group' is not a number"),
        ({"skewed": "rounded"}, "no regular grid"),
    ],
)
def test_bad_kinds_are_refused(table, kinds, message):
    with pytest.raises(ValueError, match=message):
        fit(table, kinds=kinds)


def test_a_stray_word_does_not_turn_numbers_into_labels(rng):
    words = [f"{value:.2f}" for value in rng.normal(size=200)]
    assert fit(pd.DataFrame({"x": words})).column_kinds_ == {"x": "rounded"}
    words[17] = "oops"
    with pytest.raises(ValueError, match=r"'oops' in row 17 .* column 'x'"):
        fit(pd.DataFrame({"x": words}))


def test_infinity_is_located():
    with pytest.raises(ValueError, match=r"row 2 .* column 'b' is infinite"):
        fit(pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, np.inf]}))


@pytest.mark.parametrize("whole", [False, True])
def test_samples_keep_exact_relations(rng, whole):
    a, b = rng.lognormal(size=(2, 2000)) * 10
    a, b = (a.round(), b.round()) if whole else (a, b)
    X = np.c_[a, 3 * a, b, a + b]
    model = fit(X)
    sampled = model.sample(2000, random_state=0)
    assert np.isfinite(model.score_samples(X)).all()
    assert sampled.min() >= 0
    np.testing.assert_allclose(sampled[:, 1], 3 * sampled[:, 0], atol=1e-8)
    np.testing.assert_allclose(sampled[:, 3], sampled[:, 0] + sampled[:, 2], atol=1e-8)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-6)


def test_labels_alone_give_their_joint_distribution(rng):
    a, b = rng.integers(2, size=(2, 4000))
    X = np.array(["no", "yes"], object)[np.c_[a, b, a ^ b]]
    model = fit(X)
    assert model.entropy_ == pytest.approx(2, abs=0.05)
    assert model.redundancy_ == pytest.approx(1, abs=0.05)
    assert np.array_equal(model.inverse_transform(model.transform(X)), X)


def test_incomplete_rows_are_learnt_from(rng):
    covariance = 0.8 + 0.2 * np.eye(3)
    X = rng.multivariate_normal(np.zeros(3), covariance, 6000)
    train, test = X[:3000].copy(), X[3000:]
    train[np.arange(3000), rng.integers(3, size=3000)] = np.nan
    truth = stats.multivariate_normal(np.zeros(3), covariance).logpdf(test).mean()
    assert fit(train).score(test) > truth - 0.04


def test_empty_and_constant_columns_alone():
    X = np.c_[np.full(40, 7.0), np.full(40, np.nan)]
    model = fit(X)
    assert np.array_equal(model.sample(2), X[:2], equal_nan=True)
    assert model.score(X) == pytest.approx(0, abs=1e-6)


def test_flags_keep_their_dependence_and_round_trip_any_value(rng):
    X = (rng.normal(size=(4000, 1)) + 0.3 * rng.normal(size=(4000, 6)) > 0) * 5.0
    model = fit(X)
    sampled = model.sample(20_000, random_state=0)
    assert set(np.unique(sampled)) == {0, 5}
    np.testing.assert_allclose(np.corrcoef(sampled.T), np.corrcoef(X.T), atol=0.03)
    odd = np.array([[0, 5, 2.5, -300, np.nan, 7], [5, 5, 5, 5, 5, 0]])
    np.testing.assert_allclose(model.inverse_transform(model.transform(odd)), odd, atol=1e-9)
    assert model.impute([[5, 5, 5, 5, 5, np.nan]])[0, 5] == 5


def test_one_hot_samples_stay_one_hot(rng):
    group = rng.integers(4, size=2000)
    sampled = fit(np.c_[np.eye(4)[group], group + rng.normal(size=2000)]).sample(
        3000, random_state=0
    )
    assert np.array_equal(np.sort(sampled[:, :4], axis=1), np.tile([0, 0, 0, 1], (3000, 1)))


def test_a_category_of_many_labels_is_learnt_from(rng):
    shop = rng.integers(500, size=15_000)
    table = pl.DataFrame(
        {"shop": [f"s{i}" for i in shop], "sales": shop % 4 * 6 + rng.normal(size=15_000)}
    )
    assert fit(table).redundancy_ > 1.6  # Of 2 bits.


@pytest.mark.parametrize("tiers", [[0.1, np.pi, 1000], [0, 0.5, 1.25, 100], [1 / 3, 2 / 3, 5.5]])
def test_samples_of_a_few_tiers_are_those_tiers(rng, tiers):
    X = rng.choice(tiers, (600, 1))
    values, counts = np.unique(fit(X).sample(6000, random_state=0), return_counts=True)
    assert values.tolist() == tiers
    np.testing.assert_allclose(counts / 10, np.unique(X, return_counts=True)[1], rtol=0.15)


def test_a_cap_just_off_the_grid_does_not_shift_it(rng):
    prices = (rng.lognormal(12, 0.6, (8000, 1)) / 100).round() * 100
    prices[prices > 500_000] = 500_001
    prices[:4] = 14_999
    model = fit(prices)
    sampled = model.sample(3000, random_state=0)
    assert set(np.unique(sampled[sampled % 100 != 0])) <= {14_999, 500_001}
    decoded = model.inverse_transform(model.transform(prices))
    assert np.array_equal(decoded[4:], prices[4:])


@pytest.mark.parametrize(("step", "origin"), [(1000, 0), (0.25, 0), (7, 3), (0.01, 0)])
def test_a_grid_is_found_where_no_value_recurs(step, origin, rng):
    values = (origin + step * rng.choice(5000, 15, replace=False)).round(2)
    model = infomax.MaxEntFilter(trees=False, random_state=0).fit(values[:, None])
    assert (model.columns_[0].step, model.columns_[0].origin) == (step, origin)
    steps = (model.sample(50, random_state=0) - origin) / step
    assert np.allclose(steps, steps.round())
