"""A regression on generated or filled rows should find what it finds on real ones."""

import numpy as np
import pytest
from scipy import stats

from infomax import MaxEntFilter
from infomax.density.trees.boosting import Answers
from infomax.density.trees.doubt import doubtful_uniforms
from infomax.density.trees.effects import fit_weights, main_effects
from infomax.density.trees.growth import BinnedRows


def linear_table(n, rng):
    flags, number = rng.random((n, 5)) < 0.4, rng.normal(size=n)
    response = flags @ [1, 0.7, 0.4, 0, 0] + 0.5 * number + rng.normal(size=n)
    return np.c_[response, flags, number]


def slopes(table):
    return np.linalg.lstsq(np.c_[table[:, 1:], np.ones(len(table))], table[:, 0])[0][:-1]


def test_generated_rows_keep_the_slopes_of_a_regression(rng):
    ratios = []
    for seed in range(4):
        table = linear_table(2000, rng)
        rows = MaxEntFilter(random_state=seed).fit(table).sample(40_000, random_state=seed)
        ratios.append((slopes(rows) / slopes(table))[[0, 1, 2, 5]])
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.15)


def test_a_main_effect_is_the_slope_given_the_other_features(rng):
    cause = rng.random(20_000) < 0.5
    bystander, said = cause ^ (rng.random(20_000) < 0.2), rng.random(20_000) < 0.4 + 0.2 * cause
    bins = (1 + np.c_[bystander, cause]).astype(np.uint8)
    rows, zeros = np.arange(20_000, dtype=np.uint32), np.zeros(20_000, np.float32)
    answers = Answers(rows, zeros.astype(np.uint16), said.astype(np.float32), zeros)
    features = BinnedRows(bins, np.array([0, 3, 6]), np.ones(2, bool))
    effects = main_effects(features, 2, answers, np.ones((1, 1)), 10.0)
    logits = sum(effect.tree.values[effect.leaves, 0] for effect in effects)
    # A difference of 0.2 in probability, over the logistic's slope of a quarter.
    np.testing.assert_allclose(slopes(np.c_[logits, bystander, cause]), [0, 0.8], atol=0.1)


def test_doubt_leaves_each_cell_uniform_and_moves_like_rows_together(rng):
    table = linear_table(200, rng)
    leaves = MaxEntFilter(random_state=0).fit(table).distribution_.stage.leaves
    rows = np.tile(table[0], (400, 1))
    uniforms = np.array([doubtful_uniforms(leaves, rows, seed, rng)[:, 0] for seed in range(600)])
    assert stats.kstest(uniforms[:, 0], "uniform").pvalue > 0.001
    # Eight terms learnt from 200 rows err by far more than the mean of 400 draws does.
    assert 5 < 400 * stats.norm.ppf(uniforms).mean(1).var() < 40


def test_the_spread_between_filled_tables_covers_the_error_of_a_mean(rng):
    """By Rubin's rules, the variance between draws is the error that the blanks add."""
    table = rng.normal(size=(1000, 2))
    table[200:, 0] = np.nan
    tables = MaxEntFilter(random_state=0).fit(table).impute(table, draws=200, random_state=0)
    between = np.var([filled[:, 0].mean() for filled in tables])
    assert between == pytest.approx(np.nanvar(table[:, 0]) * (1 / 200 - 1 / 1000), rel=0.35)


def test_parts_of_a_table_can_share_their_doubt(rng):
    table = rng.normal(size=(100, 2))
    model, blank = MaxEntFilter(random_state=0).fit(table), np.full((2000, 2), np.nan)

    def means(seed, shared):
        tables = model.impute(blank, draws=20, random_state=seed, shared_state=shared)
        return [filled[:, 0].mean() for filled in tables]

    assert np.corrcoef(means(1, 0), means(2, 0))[0, 1] > 0.8
    assert np.corrcoef(means(1, None), means(2, None))[0, 1] < 0.6


def test_the_weight_of_a_strong_rare_effect_is_its_log_odds_ratio():
    said, is_exposed = np.zeros(2000, np.float32), np.arange(2000) < 40
    said[:20] = said[-20:] = 1
    rows, start = np.arange(2000, dtype=np.uint32), np.full(2000, np.log(40 / 1960), np.float32)
    answers = Answers(rows, np.zeros(2000, np.uint16), said, start)
    weights, _ = fit_weights(answers, is_exposed[None].astype(np.float32), np.array([1e-3]), 1)
    assert weights[0] == pytest.approx(np.log(1940 / 20), abs=0.5)
