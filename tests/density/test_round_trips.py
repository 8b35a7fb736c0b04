"""Numbers as real files have them decode to themselves, and keep their rules in samples."""

import numpy as np
import polars as pl
import pytest

from infomax import MaxEntFilter

N = 600


def as_float32(values):
    return values.astype(np.float32).astype(float)


def differences(rng):
    low = rng.normal(50, 9, N).round(1)
    return (low + rng.gamma(3, 2, N)).round(1) - low


KINDS = {
    "widened float32": lambda rng: as_float32(rng.gamma(9, 2, N).round(2)),
    "float32 with a few sums": lambda rng: np.where(
        rng.random(N) < 0.1,
        np.nextafter(hundredths := np.float32(rng.gamma(9, 2, N).round(2)), np.float32(99)),
        hundredths,
    ).astype(float),
    "differences of tenths": differences,
    "thirds to five places": lambda rng: np.r_[9.5, (rng.poisson(30, N - 1) / 3).round(5)],
    "cents a millionth off": lambda rng: (
        rng.normal(60, 1, N).round(2) + 1e-6 * rng.integers(-1, 2, N)
    ).round(6),
}


@pytest.mark.parametrize("kind", KINDS)
def test_numbers_near_a_grid_decode_to_themselves(kind, rng):
    values = KINDS[kind](rng)
    X = np.c_[values, values + rng.normal(size=N), rng.permutation(values)]
    model = MaxEntFilter(random_state=0, effort=0.3).fit(X)
    assert model.column_kinds_["x0"] == "rounded"
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, 1e-13, 1e-11)


def test_samples_of_widened_float32_are_such_too(rng):
    X = np.c_[KINDS["widened float32"](rng), rng.normal(size=N)]
    drawn = MaxEntFilter(random_state=0, effort=0.3).fit(X).sample(500, random_state=0)[:, 0]
    assert (drawn == as_float32(drawn.round(2))).all()


def test_an_order_that_ties_with_a_heap_decodes(rng):
    low = np.where(rng.random(N) < 0.3, np.pi, np.pi * rng.random(N))
    high = np.where(rng.random(N) < 0.004, np.pi, low + rng.exponential(size=N))
    X = np.c_[low, high, high + rng.normal(size=N)]
    model = MaxEntFilter(random_state=0, effort=0.3).fit(X)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-8)


@pytest.mark.parametrize("trees", [True, False])
def test_a_rule_may_give_values_that_lie_off_the_grid(trees, rng):
    room = rng.integers(40, size=N)
    seconds = rng.integers(7000, 9000, N)
    table = pl.DataFrame(
        {
            "room": [f"r{number}" for number in room],
            "rating": (rng.integers(14, 30, 40) / 7).round(5)[room],
            "seconds": seconds,
            "hours": seconds / 3600,
        }
    )
    model = MaxEntFilter(random_state=0, effort=0.3, trees=trees).fit(table)
    drawn = model.sample(1000, random_state=0)
    assert len(model.rules_) == 2
    assert drawn.join(table, ["room", "rating"], "anti").is_empty()
    np.testing.assert_allclose(drawn["seconds"], 3600 * drawn["hours"])


def test_a_column_whose_training_rows_hold_one_value_fits(rng):
    for seed in range(6):
        X = np.c_[rng.normal(size=(80, 2)), np.r_[1.5, 2.25, np.full(78, np.nan)]]
        assert np.isfinite(MaxEntFilter(random_state=seed, effort=0.1).fit(X).score(X))


def test_a_number_that_all_but_equals_its_copy_does_not_upset_later_columns(rng):
    first = np.where(rng.random(N) < 0.3, 0, rng.lognormal(9, 1, N))
    second = np.where(rng.random(N) < 0.6, first, rng.lognormal(9, 1, N))
    second[np.flatnonzero(first == 0)[:3]] = 1e-7
    X = np.c_[first, second, np.log1p(second) + rng.normal(size=N)]
    model = MaxEntFilter(random_state=0, effort=0.3).fit(X)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, 1e-8, 2e-7)


@pytest.mark.parametrize("trees", [True, False])
def test_standardised_ratings_come_back_to_the_last_digit(trees, rng):
    ratings = np.clip(rng.normal(4, 1.5, (600, 1)) + rng.normal(size=(600, 3)), 1, 7).round()
    X = (ratings - ratings.mean(0)) / ratings.std(0)
    holed = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    model = MaxEntFilter(trees=trees, random_state=0).fit(holed)
    for made in (model.sample(500, random_state=0, blanks=False), model.impute(holed)):
        assert all(np.isin(new, real).all() for new, real in zip(made.T, X.T, strict=True))
    assert np.array_equal(model.inverse_transform(model.transform(X)), X)


def test_signed_values_of_every_size_are_not_taken_for_zeros(rng):
    X = rng.choice([-1, 1], (N, 1)) * 10 ** rng.uniform(-30, 10, (N, 1))
    made = MaxEntFilter(random_state=0, effort=0.3).fit(X).sample(4000, random_state=0)
    is_tiny = [(values != 0) & (np.abs(values) < 1e-12) for values in (made, X)]
    assert is_tiny[0].mean() == pytest.approx(is_tiny[1].mean(), abs=0.06)


def test_zeros_that_a_subtraction_missed_are_zeros_and_tiny_chances_are_not(rng):
    x = 1e4 * rng.normal(size=N)
    change = np.where(rng.random(N) < 0.3, x * 0.1 * 3 - x * 0.3, rng.normal(size=N) * 1e3)
    X = np.c_[change, x + change, 10 ** -rng.uniform(0, 30, N)]
    model = MaxEntFilter(random_state=0, effort=0.3).fit(X)
    made = model.sample(4000, random_state=0)
    assert (made[:, 0] == 0).mean() == pytest.approx((np.abs(change) < 1e-10).mean(), abs=0.03)
    assert np.median(np.log10(made[:, 2])) == pytest.approx(-15, abs=2)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, 1e-9, 1e-9)


def test_printed_float32_prices_keep_the_orders_that_they_tie_with(rng):
    low = rng.uniform(40, 120, N).round(2)
    high = low + (rng.random(N) < 0.6) * rng.gamma(2, 1, N).round(2)
    prices = {"low": low, "high": high, "open": (low + rng.random(N) * (high - low)).round(2)}
    table = pl.DataFrame({name: as_float32(values).round(6) for name, values in prices.items()})
    model = MaxEntFilter(random_state=0).fit(table)
    assert "high >= open" in model.rules_
    np.testing.assert_allclose(model.inverse_transform(model.transform(table)), table, 0, 1e-6)
    flat = table.filter(pl.col("low") == pl.col("high"))
    assert np.ptp(model.score_samples(flat)) < 6  # A row that broke a rule would lose more.
