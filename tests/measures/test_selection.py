import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import InformationSelector
from infomax.measures.selection import _fit_table


def test_scikit_learns_checks():
    check_estimator(InformationSelector(2))


def test_copies_are_passed_over_and_partners_found(rng):
    a, b, c, noise = rng.normal(size=(4, 2000))
    X = np.c_[noise, a, np.exp(a), a + 0.01 * noise, b, c]
    y = 2 * a + np.sign(a) * b + 0.5 * c + 0.3 * rng.normal(size=2000)
    selector = InformationSelector(3).fit(X, y)
    assert selector.order_[0] in (1, 2, 3) and selector.order_[1:].tolist() == [4, 5]
    assert_array_equal(InformationSelector(3, n_jobs=3).fit(X, y).gains_, selector.gains_)


def test_gains_are_near_the_information(rng):
    X = rng.normal(size=(5000, 3))
    selector = InformationSelector(3).fit(X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=5000))
    assert selector.gains_ == approx([np.log(3) / 2, np.log(2) / 2, 0], abs=0.05)
    label = rng.integers(5, size=5000)
    assert InformationSelector(1).fit(np.c_[X, label], label).gains_ == approx(np.log(5), abs=0.02)


def test_a_column_that_sets_only_the_spread_is_found(rng):
    X = rng.normal(size=(1000, 6))
    assert InformationSelector(1).fit(X, np.exp(X[:, 4]) * rng.normal(size=1000)).order_ == [4]


def test_many_are_chosen_from_many(rng):
    X = rng.normal(size=(1500, 70))
    assert set(InformationSelector(12).fit(X, X[:, 58:].sum(1)).order_) == set(range(58, 70))


@pytest.mark.parametrize("container", [pl.DataFrame, pd.DataFrame])
def test_labels_blanks_and_identifiers(rng, container, tmp_path):
    job, income = rng.choice(["fixed", "free", "none"], 900), rng.lognormal(size=900)
    income[rng.random(900) < 0.3] = np.nan
    y = np.where((job == "none") ^ np.isnan(income), "bad", "good").astype(object)
    y[:9] = None
    towns = rng.integers(250, size=900).astype(str)
    table = container({"row_id": np.arange(900), "town": towns, "job": job, "income": income})
    infomax.save(InformationSelector(2).fit(table, y), tmp_path / "selector.npz")
    kept = infomax.load(tmp_path / "selector.npz").transform(table)
    assert type(kept) is container and kept.equals(table[["job", "income"]])
    assert InformationSelector(9).fit(table, y).get_support().tolist() == [False, True, True, True]


def test_a_target_of_one_value_is_refused(rng):
    with pytest.raises(ValueError, match="only one"):
        InformationSelector().fit(rng.normal(size=(20, 2)), ["a"] * 20)


def test_a_table_is_judged_on_rows_left_out(rng):
    first, second = rng.integers(4, size=(2, 60)).astype(np.uint16)
    values = rng.normal(size=(60, 2)) + first[:, None]
    same = np.equal.outer(first, first) & np.equal.outer(second, second)
    unseen = (same @ values - values) / (same.sum(1, keepdims=True) - 1 + 3)
    explained, means = _fit_table(values, first, second, np.array([3.0]))
    assert explained == approx((np.square(values) - np.square(values - unseen)).sum() / 60)
    assert_allclose(means[first, second], same @ values / (same.sum(1, keepdims=True) + 3))


def test_a_pipeline_on_credit(data_dir):
    train, test = (
        pl.read_parquet(data_dir / f"mixed/everyday/credit_{part}.parquet")
        .with_columns(pl.selectors.string().cast(pl.Categorical))
        .to_pandas()
        for part in ("train", "test")
    )
    model = make_pipeline(InformationSelector(6), HistGradientBoostingClassifier(max_iter=30))
    model.fit(train.drop(columns="Status"), train["Status"])
    assert model.score(test.drop(columns="Status"), test["Status"]) > 0.76


def test_one_form_of_a_date_is_enough(data_dir):
    hotel = pl.read_parquet(data_dir / "mixed/everyday/hotel_train.parquet")
    selector = InformationSelector(6).fit(
        hotel.drop("avg_price_per_room"), hotel["avg_price_per_room"]
    )
    assert sum("date" in name or "adr" in name for name in selector.get_feature_names_out()) == 1


def test_chosen_cells_come_back_as_they_were(rng):
    x = rng.normal(size=100)
    rows = [[value, "label"] for value in x.tolist()]
    assert InformationSelector(1).fit(rows, x).transform(rows)[:, 0].tolist() == x.tolist()
    masked = np.ma.masked_greater(x[:, None], 1)
    chosen = InformationSelector(1).fit(masked, x).transform(masked)
    assert_array_equal(chosen, masked.filled(np.nan))
