"""Rows and values that repeat: copies teach nothing new, but their numbers are part of the data."""

import numpy as np
import polars as pl
import pytest

from infomax import MaxEntFilter
from infomax.columns.kinds import Column
from infomax.density.fitting import FOLDS, divide


def fit(table):
    return MaxEntFilter(random_state=0, effort=0.3).fit(table)


def test_an_oversampled_class_keeps_its_share(rng):
    is_rare = rng.random(800) < 0.1
    table = pl.DataFrame({"rare": is_rare, "x": rng.normal(2.0 * is_rare), "y": rng.random(800)})
    table = table[np.arange(800).repeat(np.where(is_rare, 14, 1))]
    made = fit(table).sample(5000, random_state=0)
    assert made["rare"].mean() == pytest.approx(table["rare"].mean(), abs=0.03)
    assert made["x"].mean() == pytest.approx(table["x"].mean(), abs=0.15)
    assert made["x"].is_in(table["x"].implode()).mean() < 0.01


def test_a_table_of_few_kinds_of_row_keeps_their_frequencies(rng):
    model = rng.zipf(1.3, 3000) % 90
    table = pl.DataFrame(
        {
            "model": [f"m{m}" for m in model],
            "seats": 100 + 3 * model,
            "range": 900 + 7 * (model * 13 % 90),
            "year": 1980 + model % 30 + rng.integers(3, size=3000),
        }
    )
    made = fit(table).sample(6000, random_state=0)
    for label in ("m1", "m2"):
        assert (made["model"] == label).mean() == pytest.approx(
            (table["model"] == label).mean(), abs=0.02
        )


def test_copies_share_a_fold_and_are_thinned_in_proportion(rng):
    columns = [Column(name, "continuous", "float") for name in "ab"]
    which = rng.permutation(np.arange(300).repeat(np.where(np.arange(300) < 100, 9, 3)))
    division = divide(columns, rng.normal(size=(300, 2))[which])
    assert len(set(zip(which, division.folds, strict=True))) == division.is_first.sum() == 300
    assert set(division.folds) == set(range(FOLDS + 1))
    assert np.bincount(which[division.is_needed]).tolist() == [3] * 100 + [1] * 200


def test_a_mean_that_filled_the_blanks_is_generated_exactly(rng):
    ages = rng.gamma(9, 5, 1200).round()
    ages[:360] = mean = ages[360:].mean() + np.pi / 1000
    made = fit(pl.DataFrame({"age": ages, "x": rng.random(1200)})).sample(3000, random_state=0)
    assert (made["age"] == mean).mean() == pytest.approx(0.3, abs=0.03)
    assert ((made["age"] == mean) | (made["age"] % 1 == 0)).all()
