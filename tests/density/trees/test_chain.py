"""Scores, codes and samples all describe one distribution."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import logsumexp

from infomax import MaxEntFilter
from infomax.density import stages


def make(n, seed):
    """Few enough possible rows to list, with an order, a copy and a dependence of labels."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])
    years = rng.binomial(11, np.where(kind == "a", 0.3, 0.7))
    here = np.where(rng.random(n) < 0.4, years, rng.binomial(years, 0.4))
    left = rng.random(n) < np.where((kind == "b") ^ (here > 3), 0.35, 0.1)
    return pl.DataFrame({"kind": kind, "years": years, "here": here, "left": left})


@pytest.fixture(scope="module")
def model():
    return MaxEntFilter(random_state=0).fit(make(6000, 0))


@pytest.fixture(scope="module")
def every_row(model):
    rows = itertools.product("abc", range(-3, 16), range(-3, 16), [False, True])
    table = pl.DataFrame(list(rows), schema=make(1, 0).schema, orient="row")
    return table.with_columns(chance=np.exp(model.score_samples(table)))


def distance(rows, every_row):
    """The total variation between some rows and the distribution that the scores give."""
    counts = every_row.join(rows.group_by(rows.columns).len(), on=rows.columns, how="left")
    chances = counts["chance"] / counts["chance"].sum()
    return (counts["len"].fill_null(0) / len(rows) - chances).abs().sum() / 2


def test_scores_are_probabilities(every_row):
    assert every_row["chance"].sum() == pytest.approx(1, abs=1e-3)


def test_samples_and_decoded_noise_follow_the_scores(model, every_row, rng):
    assert distance(model.sample(60_000, random_state=0), every_row) < 0.03
    decoded = model.inverse_transform(rng.normal(size=(60_000, 4)))
    assert distance(decoded.cast(make(1, 0).schema), every_row) < 0.03


def test_every_row_decodes_to_itself(model, every_row):
    rows = every_row.drop("chance")
    assert model.inverse_transform(model.transform(rows)).equals(rows)


def test_the_trees_remove_redundancy_that_the_mixture_left(model, every_row):
    fresh = make(10_000, 1)
    alone = MaxEntFilter(trees=False, random_state=0).fit(make(6000, 0))
    # Alone, the mixture's density at the middle of a coarse cell only approximates its chance.
    assert (
        model.score(fresh) > alone.score(fresh) - logsumexp(alone.score_samples(every_row)) + 0.02
    )
    assert model.entropy_ * np.log(2) == pytest.approx(-model.score(fresh), abs=0.1)


def test_the_dithered_code_is_flat(model):
    code = model.dithered_code(make(10_000, 1), random_state=0)
    assert max(stats.kstest(column, "uniform").statistic for column in code.T) < 0.025
    assert np.abs(np.corrcoef(code.T) - np.eye(4)).max() < 0.04


@pytest.mark.parametrize("hidden", [["kind"], ["years"], ["here"], ["left"], ["kind", "here"]])
def test_an_unknown_cell_is_marginalised(model, every_row, hidden):
    rows = make(300, 2)
    rest = [name for name in rows.columns if name not in hidden]
    totals = rows.join(
        every_row.group_by(rest).agg(pl.col("chance").sum()), on=rest, maintain_order="left"
    )
    holed = rows.with_columns(pl.lit(None, rows.schema[name]).alias(name) for name in hidden)
    errors = model.score_samples(holed) - np.log(totals["chance"].to_numpy())
    assert np.abs(errors).mean() < 0.06
    assert model.inverse_transform(model.transform(holed)).equals(holed)


def test_a_blank_row_has_probability_one(model):
    assert model.score_samples(make(1, 0).clear(1)) == pytest.approx(0)


@pytest.mark.parametrize(
    ("given", "condition"),
    [
        ({"left": True}, pl.col("left")),
        ({"here": 9}, pl.col("here") == 9),
        ({"years": 2}, pl.col("years") == 2),
        (
            {"kind": {"b", "c"}, "here": slice(2, 5)},
            (pl.col("kind") != "a") & pl.col("here").is_between(2, 5),
        ),
        ({"years": slice(10, None), "left": True}, (pl.col("years") >= 10) & pl.col("left")),
        ({"here": {0, 7}}, pl.col("here").is_in([0, 7])),
    ],
)
def test_conditions_give_the_conditional_distribution(model, every_row, given, condition):
    rows = model.sample(8000, given, random_state=0)
    assert rows.select(condition.all()).item()
    assert distance(rows, every_row.filter(condition)) < 0.075


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"years": 2, "here": 5}, "years >= here"),
        ({"years": slice(0, 1), "here": slice(4, 6)}, "No row could be generated"),
        ({"years": slice(40, 50)}, "no value from 40 to 50"),
        ({"years": None}, "never blank"),
        ({"kind": slice("a", "b")}, "give a set"),
        ({"kind": {"a", "z"}}, "was never"),
        ({"kind": set()}, "is empty"),
    ],
)
def test_impossible_conditions_are_refused(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.sample(5, given)


def test_a_blank_can_be_given(rng):
    x = rng.normal(size=3000)
    X = np.c_[x, np.where(rng.logistic(size=3000) < 2 * x - 2, np.nan, rng.normal(size=3000))]
    rows = MaxEntFilter(random_state=0).fit(X).sample(3000, {1: None}, random_state=0)
    assert np.isnan(rows[:, 1]).all()
    assert rows[:, 0].mean() == pytest.approx(x[np.isnan(X[:, 1])].mean(), abs=0.12)


def test_conditional_agrees_with_the_truth(model):
    rows = make(4000, 3)
    answer = model.conditional(rows.drop("left"), "left")
    truth = np.where((rows["kind"] == "b") ^ (rows["here"] > 3), 0.35, 0.1)
    assert answer.labels == [False, True]
    assert np.abs(answer.probabilities[:, 1] - truth).mean() < 0.03
    quantiles = model.conditional(rows, "here").quantiles([0.05, 0.95])
    assert (quantiles[:, 1] <= rows["years"].to_numpy()).all()
    assert rows["here"].is_between(*map(pl.Series, quantiles.T)).mean() > 0.9
    with pytest.raises(AttributeError, match="ask for its quantiles"):
        _ = model.conditional(rows, "here").probabilities
    with pytest.raises(ValueError, match="ask for its probabilities"):
        model.conditional(rows, "kind").quantiles(0.5)


@pytest.fixture(scope="module")
def edged():
    """Smooth numbers with a hard, curved edge and a gap."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 6000) + 2 * (rng.random(6000) < 0.5) * 1.5
    return MaxEntFilter(random_state=0).fit(
        np.c_[x, rng.uniform(0, 1, 6000) * (1.2 + np.sin(2 * x))]
    )


def test_a_density_of_numbers_integrates_to_one(edged):
    x, y = np.meshgrid(np.linspace(0, 7, 500), np.linspace(-1, 3.2, 300))
    total = logsumexp(edged.score_samples(np.c_[x.ravel(), y.ravel()]))
    assert np.exp(total) * 7 / 499 * 4.2 / 299 == pytest.approx(1, abs=0.01)


def test_tails_are_scored_and_coded_but_not_sampled(edged):
    far = np.array([[7.0, 1], [70, 1], [1e200, 1], [2, -1e9]])
    scores = edged.score_samples(far)
    assert np.isfinite(scores).all() and (np.diff(scores[:3]) < 0).all()
    np.testing.assert_allclose(edged.inverse_transform(edged.transform(far)), far, rtol=1e-6)
    rows = edged.sample(20_000, random_state=0)
    assert rows.min() >= 0 and rows[:, 0].min() >= 1 and rows[:, 0].max() <= 6


def test_heaps_recur_and_rare_numbers_do_not(rng):
    income = rng.lognormal(11, 0.6, 5000)
    income = np.where(rng.random(5000) < 0.85, income.round(-3), income.round())
    made = MaxEntFilter(random_state=0).fit(income[:, None]).sample(20_000, random_state=0)[:, 0]
    assert np.mean(made % 1000 == 0) == pytest.approx(0.85, abs=0.02)
    assert np.isin(made[made % 1000 > 0], income).mean() < 0.03


def test_small_rates_among_huge_totals_make_no_heap_at_zero(rng):
    values = np.r_[rng.normal(1, 1, 400), rng.lognormal(18, 2, 400)]
    (leaves,) = MaxEntFilter(random_state=0).fit(values[:, None]).distribution_.stage.leaves
    assert not len(leaves.atoms)


def test_years_without_a_survey_are_not_generated(rng):
    years = rng.choice([1972, 1973, 1974, 1977, 1980, 1982, 1990, 1991, 1994], 2000)
    made = MaxEntFilter(random_state=0).fit(years[:, None]).sample(20_000, random_state=0)
    assert set(made.ravel()) == set(years)


@pytest.mark.parametrize("trees", [True, False])
@pytest.mark.parametrize(
    "given",
    [
        {0: slice(-2, 2), 1: slice(1.5, 1.6)},
        {1: slice(-2, 2), 0: slice(1.5, 1.6)},
        {0: slice(-2, 2), 1: 1.0},
        {0: slice(0, None), 1: slice(None, 0.005)},
    ],
)
def test_ranges_on_tightly_tied_columns_are_met_together(given, trees, rng):
    x = rng.normal(size=2000)
    X = np.c_[x, x + 0.03 * rng.normal(size=2000)]
    drawn = MaxEntFilter(trees=trees, effort=0.3, random_state=0).fit(X).sample(500, given, 0)
    assert (np.abs(drawn[:, 0] - drawn[:, 1]) < 6 * 0.03).mean() > 0.9


def test_more_rows_give_no_worse_a_model(monkeypatch, rng):
    monkeypatch.setattr(stages, "sample_size", lambda columns, effort: 2000)
    monkeypatch.setattr(stages, "_TREE_CELLS", 20 * 6000)
    X = rng.normal(size=(125_000, 5))
    for j in range(1, 5):
        X[:, j] = 1.5 * np.sin(2 * X[:, j - 1]) + 0.4 * X[:, j]
    few, many = (MaxEntFilter(random_state=0, effort=0.3).fit(X[:n]) for n in (6000, 120_000))
    assert many.score(X[120_000:]) > few.score(X[120_000:]) - 0.02


@pytest.mark.parametrize("n", [100, 1000])
def test_a_date_follows_another_by_the_same_business_days(n, rng):
    ordered = np.busday_offset("2020-01-01", rng.integers(0, 800, n))
    shipped = np.busday_offset(ordered, rng.choice([1, 2, 5], n))
    model = MaxEntFilter(random_state=0).fit(pl.DataFrame({"ordered": ordered, "shipped": shipped}))
    ordered, shipped = (column.to_numpy() for column in model.sample(2000, random_state=0))
    assert np.is_busday(shipped).all()
    assert np.isin(np.busday_count(ordered, shipped), [1, 2, 5]).mean() > 0.9


def test_a_tight_ratio_holds_inside_the_wide_leaves_of_a_skewed_number(rng):
    size = 1.0 + np.round(rng.lognormal(8, 3, 300), -1)
    table = np.c_[size, np.round(1.7 * size * rng.lognormal(0, 0.002, 300))]
    table[:30, 1], table[:30, 0] = 2, 1  # A heap, so that the values need leaves.
    rows = MaxEntFilter(random_state=0).fit(table).sample(3000, random_state=0)
    rows = rows[rows[:, 0] > 1000]
    assert np.median(np.abs(np.log(rows[:, 1] / rows[:, 0] / 1.7))) < 0.015


@pytest.mark.parametrize("items", [3, 6, 11])
@pytest.mark.parametrize(
    "stored",
    [lambda means: means.astype(np.float32).astype(float), lambda means: means.round(9)],
    ids=["as float32", "to nine places"],
)
def test_means_of_items_come_back_as_they_were_stored(items, stored, rng):
    means = stored(rng.integers(1, 6, (600, 2, items)).mean(2))
    model = MaxEntFilter(random_state=0).fit(means)
    possible = stored(np.arange(5 * items + 1) / items)
    assert np.isin(model.sample(2000, random_state=0), possible).all()
    assert np.array_equal(model.inverse_transform(model.transform(means)), means)


def test_predictions_for_later_years_stay_as_sharp(rng):
    year, x = rng.integers(2015, 2020, 1500), rng.normal(size=1500)
    table = pl.DataFrame({"year": year, "x": x, "y": x + 0.2 * rng.normal(size=1500)})
    model = MaxEntFilter(random_state=0).fit(table[:1000])
    later = table[1000:].with_columns(year=2060)
    low, middle, high = model.conditional(later, "y").quantiles([0.1, 0.5, 0.9]).T
    assert np.median(high - low) == pytest.approx(2 * 1.2816 * 0.2, rel=0.2)
    assert np.abs(middle - x[1000:]).mean() < 0.05


def test_a_later_date_that_tells_nothing_widens_no_interval(rng):
    x = rng.standard_t(3, (3000, 2)) * rng.lognormal(0, 0.7, (3000, 1))
    day = np.datetime64("2020-01-01") + np.arange(3000) // 3
    table = pl.DataFrame({"day": day, "x": x[:, 0], "y": x.sum(1)})
    model, later = MaxEntFilter(random_state=0).fit(table[:2000]), table[2000:]
    (low, high), at_the_edge = (
        model.conditional(rows, "y").quantiles([0.1, 0.9]).T
        for rows in (later, later.with_columns(day=table["day"][1999]))
    )
    assert np.allclose([low, high], at_the_edge, rtol=0.01, atol=0.01)
    covered = later["y"].is_between(pl.Series(low), pl.Series(high))
    assert covered.mean() == pytest.approx(0.8, abs=0.07)
