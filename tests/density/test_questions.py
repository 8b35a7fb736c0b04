"""Blanks, what-ifs and surprises, on data whose conditionals are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from infomax import MaxEntFilter


def make(n, seed):
    """y is 2x plus 3 in group b, with noise of 0.5."""
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=n), rng.choice(["a", "b"], n)
    y = 2 * x + 3 * (group == "b") + 0.5 * rng.normal(size=n)
    return pd.DataFrame({"x": x, "group": group, "y": y, "note": [f"row {i}" for i in range(n)]})


@pytest.fixture(scope="module")
def model():
    return MaxEntFilter(random_state=0).fit(make(4000, 0))


def test_best_values_and_intervals(model):
    table = make(3000, 1)
    values, lower, upper = model.impute(table.assign(y=np.nan), interval=0.9)
    assert (values.y - 2 * table.x - 3 * (table.group == "b")).abs().mean() < 0.05
    assert table.y.between(lower.y, upper.y).mean() == pytest.approx(0.9, abs=0.02)
    assert values.drop(columns="y").equals(table.drop(columns="y"))


def test_blank_labels_get_the_likeliest(model):
    table = make(500, 2)
    assert (model.impute(table.assign(group=None)).group == table.group).mean() > 0.99


def test_draws_scatter_as_the_data_do(model):
    table = make(2000, 3)
    first, second = model.impute(table.assign(y=np.nan), draws=2, random_state=0)
    assert (first.y - second.y).std() == pytest.approx(0.5 * np.sqrt(2), rel=0.08)
    assert first.x.equals(table.x)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.set_axis(t.index[::-1]),
        lambda t: t.astype({"group": "category"}),
        pl.from_pandas,
    ],
)
def test_present_cells_never_change(model, convert):
    table = make(50, 4)
    table.loc[::3, "y"], table.loc[1::5, "group"], table.loc[2, "group"] = np.nan, None, "new"
    with pytest.warns(UserWarning, match="'new'"):
        filled = model.impute(convert(table))
    assert type(filled) is type(convert(table))
    cells, present = filled.to_numpy(), table.notna().to_numpy()
    assert (cells[present] == table.to_numpy()[present]).all()
    assert not pd.isna(cells).any()


def test_a_complete_table_comes_back_as_it_is(model):
    assert model.impute(make(5, 5)).equals(make(5, 5))


def test_imputer_in_a_pipeline(rng):
    X = rng.normal(size=(600, 1)) + 0.1 * rng.normal(size=(600, 3))
    target = X.sum(1)
    X[np.arange(600), rng.integers(3, size=600)] = np.nan
    pipeline = make_pipeline(MaxEntFilter(output="imputed", random_state=0), LinearRegression())
    assert pipeline.fit(X, target).score(X, target) > 0.99


def test_samples_given_a_number_and_a_label(model):
    rows = model.sample(4000, given={"x": 1.0, "group": "b"}, random_state=0)
    assert set(rows.x) == {1.0}
    assert set(rows.group) == {"b"}
    assert (rows.y.mean(), rows.y.std()) == pytest.approx((5, 0.5), abs=0.06)


def test_a_later_column_informs_earlier_ones(model):
    # Within a group y has variance 4.25, so at y = 0 the odds of b are exp(-9 / 8.5).
    rows = model.sample(4000, given={"y": 0}, random_state=0)
    assert (rows.group == "b").mean() == pytest.approx(1 / (1 + np.exp(9 / 8.5)), abs=0.04)


def test_given_values_may_differ_by_row(model):
    assert model.sample(3, given={"x": [-1, 0, 1]}).x.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"z": 1}, "no column 'z'"),
        ({"group": "c"}, "labels are 'a', 'b'"),
        ({"x": "high"}, "not a number"),
        ({"x": [1, 2]}, "one value for 'x' or 5"),
        ({"note": "row 1"}, "left out"),
    ],
)
def test_bad_conditions_are_refused(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.sample(5, given=given)


def test_surprise_is_half_the_squared_residual(model):
    table = pd.DataFrame({"x": [0, 0, 0], "group": "a", "y": [0, 1.0, np.nan]})
    surprise, expected = model.explain(table)
    assert surprise[:2, 2] == pytest.approx([0, 2], abs=0.3)
    assert np.isnan(surprise[2, 2])
    assert expected.y.to_numpy() == pytest.approx(0, abs=0.08)


def test_a_wrong_label_is_blamed(model):
    surprise, expected = model.explain(pd.DataFrame({"x": [0.0], "group": "a", "y": [3.0]}))
    assert surprise[0, 1] > 4
    assert expected.group[0] == "b"


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_training_outlier_is_not_memorised(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 1)) + 0.05 * rng.normal(size=(600, 2))
    X[0] = 1.5, -1.5
    model = MaxEntFilter(random_state=0).fit(X)
    assert model.score_samples(X).argmin() == 0
    assert np.nansum(model.explain(X).surprise, axis=1).argmax() == 0


def test_a_number_that_never_varied_has_quantiles(rng):
    X = np.c_[rng.random(100), np.full(100, 3.5)]
    assert (MaxEntFilter().fit(X).conditional(X[:2], 1).quantiles([0.1, 0.9]) == 3.5).all()


@pytest.mark.parametrize("n_others", [0, 14])
def test_a_draw_heeds_a_telling_blank_that_is_filled_too(rng, n_others):
    """With many blanks a row, the draws start from the mixture's."""
    year, age = rng.integers(1990, 2000, 2000), rng.normal(40, 9, 2000)
    is_asked = rng.random(2000) < np.where(year >= 1997, 0.8, 0.02)
    others = {f"other{j}": age + rng.normal(0, 9, 2000) for j in range(n_others)}
    answer = np.where(is_asked, age + rng.normal(0, 3, 2000), np.nan)
    table = pd.DataFrame({"answer": answer, "age": age, **others, "year": year})
    model = MaxEntFilter(random_state=0, effort=0.3).fit(table)
    holed = table.assign(**dict.fromkeys([*others, "year"], np.nan))
    (drawn,) = model.impute(holed, draws=1, everywhere=True, random_state=0)
    for rows in is_asked, ~is_asked:
        assert drawn.year[rows].mean() == pytest.approx(year[rows].mean(), abs=0.6)


@pytest.mark.parametrize(
    "levels",
    [
        np.round(5.38020833333333 + np.arange(8) / 12, 14),
        np.array([float(f"{np.float32(each):.15g}") for each in np.arange(32, 40) / 10]),
    ],
)
def test_a_range_includes_its_ends_however_they_were_stored(rng, levels):
    table = pd.DataFrame({"level": rng.choice(levels, 1500), "x": rng.normal(size=1500)})
    model = MaxEntFilter(random_state=0, effort=0.3).fit(table)
    for start in range(6):
        drawn = model.sample(600, {"level": slice(*levels[[start, start + 2]])}, random_state=0)
        assert drawn.level.value_counts(normalize=True).tolist() == pytest.approx(
            [1 / 3] * 3, abs=0.1
        )
