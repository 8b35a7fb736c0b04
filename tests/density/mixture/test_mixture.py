"""The mixture's kernels against slow twins built on scipy.stats."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from infomax.density.mixture import em, rosenblatt
from infomax.density.mixture.components import (
    BLANK,
    Mixture,
    Points,
    posterior,
    without_each_number,
)
from infomax.density.mixture.forecasts import Walk
from infomax.density.mixture.residuals import LAG, MOST_CARRIED, most_carried
from infomax.density.mixture.triangular import inverse_roots


def random_mixture(rng, count, d, dof):
    roots = rng.normal(size=(count, d, d + 3)) / np.sqrt(d + 3)
    scales = roots @ roots.mT
    tables = rng.dirichlet(np.ones(3), count).T.copy()
    weights, means = rng.dirichlet(np.full(count, 5)), rng.normal(size=(count, d))
    return Mixture(weights, means, inverse_roots(scales), dof, tables, np.array([0, 3])), scales


def slow_log_terms(mixture, scales, numbers, label):
    seen = ~np.isnan(numbers)
    terms = np.log(mixture.weights * (1 if label == BLANK else mixture.tables[label]))
    for k, (mean, scale) in enumerate(zip(mixture.means, scales, strict=True)):
        if seen.any():
            t = stats.multivariate_t(mean[seen], scale[np.ix_(seen, seen)], df=mixture.dof)
            terms[k] += t.logpdf(numbers[seen])
    return terms


def slow_cdf(mixture, scales, numbers, label, j):
    """P(column j <= its value | the label and the other numbers that are present)."""
    others = numbers.copy()
    others[j] = np.nan
    seen = np.flatnonzero(~np.isnan(others))
    terms = slow_log_terms(mixture, scales, others, label)
    total = 0
    for share, mean, scale in zip(
        np.exp(terms - logsumexp(terms)), mixture.means, scales, strict=True
    ):
        inverse, offset = np.linalg.inv(scale[np.ix_(seen, seen)]), numbers[seen] - mean[seen]
        slope, dof = scale[j, seen] @ inverse, mixture.dof + len(seen)
        variance = (scale[j, j] - slope @ scale[seen, j]) * (
            mixture.dof + offset @ inverse @ offset
        )
        total += share * stats.t.cdf(
            numbers[j], dof, mean[j] + slope @ offset, np.sqrt(variance / dof)
        )
    return total


def with_blanks(mixture, rng, n=12):
    numbers, labels = mixture.sample(n, rng)
    numbers[2:][rng.random(numbers[2:].shape) < 0.35] = np.nan
    labels[::4] = BLANK
    return Points(numbers, labels)


@pytest.mark.parametrize(("count", "d", "dof"), [(1, 1, 1), (3, 4, 5), (14, 5, 30), (2, 75, 200)])
def test_density_marginalises_blanks(rng, count, d, dof):
    mixture, scales = random_mixture(rng, count, d, dof)
    points = with_blanks(mixture, rng)
    slow = [
        logsumexp(slow_log_terms(mixture, scales, x, c[0])) for x, c in zip(*points, strict=True)
    ]
    np.testing.assert_allclose(mixture.log_density(points), slow, atol=1e-6)


@pytest.mark.parametrize("dof", [1, 2, 7, 100, 2000])
def test_code_is_the_conditional_distribution_function(rng, dof):
    mixture, scales = random_mixture(rng, 4, 5, dof)
    points = with_blanks(mixture, rng)
    logits, label_logits = rosenblatt.encode(mixture, points)
    assert np.array_equal(np.isnan(logits), np.isnan(points.numbers))
    for i, j in np.argwhere(~np.isnan(logits)):
        earlier = np.where(np.arange(5) <= j, points.numbers[i], np.nan)
        slow = slow_cdf(mixture, scales, earlier, points.labels[i, 0], j)
        assert expit(logits[i, j]) == pytest.approx(slow, abs=2e-5)
    decoded = rosenblatt.decode(mixture, logits, label_logits)
    np.testing.assert_allclose(decoded.numbers, points.numbers, rtol=1e-9, atol=1e-9)
    assert np.array_equal(decoded.labels, points.labels)


def test_code_with_many_blanks_is_that_of_the_marginal_mixture(rng):
    mixture, _ = random_mixture(rng, 6, 30, 5)
    points = with_blanks(mixture, rng)
    points.numbers[0, :-1] = points.numbers[1] = np.nan
    logits = rosenblatt.encode(mixture, points)[0]
    assert np.isnan(logits[1]).all()
    for row in (0, 2, 3, 4):
        seen = np.flatnonzero(~np.isnan(points.numbers[row]))
        alone = Points(points.numbers[[row]][:, seen], points.labels[[row]])
        expected = rosenblatt.encode(mixture.marginal(seen), alone)[0][0]
        np.testing.assert_allclose(logits[row, seen], expected, atol=1e-9)


def test_leaving_out_a_cell_is_the_same_as_blanking_it(rng):
    mixture, _ = random_mixture(rng, 4, 6, 5)
    points = with_blanks(mixture, rng)
    conditionals = mixture.conditionals(points.numbers, every=True)
    found = (
        *without_each_number(points.numbers, mixture.distances(points), *conditionals),
        *conditionals,
    )
    for j in range(6):
        hidden = np.where(np.arange(6) == j, np.nan, points.numbers)
        own = np.nonzero(np.isnan(hidden))[1] == j
        centres, spreads = mixture.conditionals(hidden)
        slow = *mixture.distances(Points(hidden, points.labels)), centres[own], spreads[own]
        for ours, expected in zip(found, slow, strict=True):
            np.testing.assert_allclose(ours[j::6], expected, atol=1e-9)
    (found,) = mixture.without_each_label(points)
    slow = mixture.distances(Points(points.numbers, np.full_like(points.labels, BLANK)))
    np.testing.assert_allclose(found.log_prior, slow.log_prior)


def test_blanks_centres_and_scales_are_those_of_a_regression(rng):
    mixture, scales = random_mixture(rng, 11, 7, 5)
    numbers = with_blanks(mixture, rng).numbers
    centres, spreads = mixture.conditionals(numbers)
    for cell, (i, j) in enumerate(np.argwhere(np.isnan(numbers))):
        seen = ~np.isnan(numbers[i])
        for k, (mean, scale) in enumerate(zip(mixture.means, scales, strict=True)):
            slope = np.linalg.solve(scale[np.ix_(seen, seen)], scale[seen, j])
            assert centres[cell, k] == pytest.approx(mean[j] + slope @ (numbers[i] - mean)[seen])
            assert spreads[cell, k] ** 2 == pytest.approx(scale[j, j] - slope @ scale[seen, j])


def test_a_row_scores_the_same_whatever_row_comes_before_it(rng):
    mixture, _ = random_mixture(rng, 11, 5, 5)
    points = with_blanks(mixture, rng).take(np.arange(12).repeat(3))
    points.numbers[::3] += 1
    alone = [mixture.log_density(points.take([i]))[0] for i in range(36)]
    np.testing.assert_allclose(mixture.log_density(points), alone, atol=1e-12)


def test_median_of_a_blank_and_the_density_at_its_top(rng):
    mixture, scales = random_mixture(rng, 11, 3, 4)
    points = Points(np.array([[0.3, np.nan, -1.0]]), np.array([[1]]))
    distances, (centres, spreads) = mixture.distances(points), mixture.conditionals(points.numbers)
    of_others, shares = posterior(distances, 4)
    found, tops = rosenblatt.quantiles(
        distances, 4, shares, np.array([0]), centres, spreads, [0.5], with_tops=True
    )
    tallest = (shares / spreads / np.sqrt(4 + distances.squared)).argmax()
    rows = [np.array([0.3, value, -1.0]) for value in (found[0, 0], centres[0, tallest])]
    assert slow_cdf(mixture, scales, rows[0], 1, 1) == pytest.approx(0.5, abs=2e-5)
    joint = max(logsumexp(slow_log_terms(mixture, scales, row, 1)) for row in rows)
    assert tops[0] == pytest.approx(joint - of_others[0], abs=1e-5)


def test_far_tail_does_not_underflow(rng):
    mixture, scales = random_mixture(rng, 1, 1, 2000)
    points = Points(mixture.means - 80 * np.sqrt(scales[0]), np.array([[BLANK]]))
    logits, label_logits = rosenblatt.encode(mixture, points)
    # Far out, the tail is the density over its logarithmic slope.
    expected = stats.t.logpdf(80, 2000) - np.log(2001 * 80 / (2000 + 80**2))
    assert logits[0, 0] == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(
        rosenblatt.decode(mixture, logits, label_logits).numbers, points.numbers
    )


@pytest.mark.parametrize("count", [3, 11])
def test_drawn_blanks_follow_their_conditional_distribution(rng, count):
    mixture, scales = random_mixture(rng, count, 4, 4)
    row = np.array([np.nan, 1.5, np.nan, -0.5])
    drawn = mixture.complete(Points(np.tile(row, (400, 1)), np.full((400, 1), 1)), rng).numbers
    second = [slow_cdf(mixture, scales, x, 1, 2) for x in drawn]
    first = [slow_cdf(mixture, scales, np.r_[x[0], row[1:]], 1, 0) for x in drawn]
    assert min(stats.kstest(u, "uniform").pvalue for u in (first, second)) > 0.01


@pytest.mark.parametrize("d", [1, 3, 15, 16, 75])
def test_em_statistics_match_a_slow_e_step(rng, d):
    mixture, scales = random_mixture(rng, 3, d, 6)
    points = mixture.sample(150, rng)
    frame = em.WhiteBasis.around(points.numbers)
    entered = frame.enter(points)
    counts, moments, label_counts = em.Sweep(mixture, frame).expect(entered)

    terms = np.array(
        [slow_log_terms(mixture, scales, x, c[0]) for x, c in zip(*points, strict=True)]
    )
    shares = np.exp(terms - logsumexp(terms, axis=1, keepdims=True))
    offsets = points.numbers[:, None] - mixture.means
    squared = np.einsum("ika,kab,ikb->ik", offsets, np.linalg.inv(scales), offsets)
    u, (a, b) = entered.numbers.astype(float), np.tril_indices(d)
    features = np.c_[np.ones(150), u, u[:, a] * u[:, b]]
    np.testing.assert_allclose(counts, shares.sum(0), rtol=1e-3)
    np.testing.assert_allclose(moments, (shares / (1 + squared / 6)).T @ features, atol=2e-3)
    np.testing.assert_allclose(label_counts, np.eye(3)[points.labels[:, 0]].T @ shares, atol=1e-2)


def walked_logits(mixture, numbers):
    walk, found = Walk(mixture, len(numbers)), []
    for z in numbers.T:
        found.append(walk.forecast_number().logits(z)[0])
        walk.observe_number(z)
    return np.array(found).T


def test_a_walk_forecasts_each_number_from_those_before_it(rng):
    mixture, scales = random_mixture(rng, 11, 6, 5)
    numbers, _ = with_blanks(mixture, rng)
    found = expit(walked_logits(mixture, numbers))
    for i, j in np.argwhere(~np.isnan(numbers)):
        before = np.where(np.arange(6) <= j, numbers[i], np.nan)
        assert found[i, j] == pytest.approx(slow_cdf(mixture, scales, before, BLANK, j), abs=1e-3)


def one_component(scale):
    tables, starts = np.zeros((0, 1)), np.zeros(1, int)
    return Mixture(
        np.ones(1), np.ones((1, len(scale))), inverse_roots(scale[None]), 8, tables, starts
    )


def test_a_walk_along_a_very_wide_row_loses_little_by_fixing_old_blanks(rng):
    d = 2 * LAG + 50
    loadings, lags = rng.normal(size=(d, 3)), np.subtract.outer(np.arange(d), np.arange(d))
    scale = loadings @ loadings.T + 0.8 ** np.abs(lags)
    mixture = one_component(scale)
    numbers = mixture.sample(4, rng).numbers
    numbers[:, :-1][rng.random((4, d - 1)) < 0.2] = np.nan
    assert most_carried(np.isnan(numbers)) < np.isnan(numbers).sum(1).max()
    exact = [slow_cdf(mixture, scale[None], row, BLANK, d - 1) for row in numbers]
    np.testing.assert_allclose(expit(walked_logits(mixture, numbers)[:, -1]), exact, atol=0.01)


def test_a_walk_carries_only_so_many_blanks(rng):
    d = MOST_CARRIED + 30
    scale = 0.9 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    mixture = one_component(scale)
    numbers = mixture.sample(4, rng).numbers
    numbers[:, :-1][rng.random((4, d - 1)) < 0.85] = np.nan
    assert most_carried(np.isnan(numbers)) == MOST_CARRIED + 1 < np.isnan(numbers).sum(1).min()
    exact = [slow_cdf(mixture, scale[None], row, BLANK, d - 1) for row in numbers]
    np.testing.assert_allclose(expit(walked_logits(mixture, numbers)[:, -1]), exact, atol=0.03)


def test_a_lone_component_draws_many_blanks_from_their_conditional(rng):
    scale = random_mixture(rng, 1, 60, 8)[1][0]
    mixture = one_component(scale)
    row, labels = mixture.sample(1, rng)
    row[:, 10:] = np.nan
    drawn = mixture.complete(Points(row.repeat(3000, 0), labels.repeat(3000, 0)), rng).numbers
    assert (drawn[:, :10] == row[:, :10]).all()
    for j, level in itertools.product((10, 59), (0.1, 0.5, 0.9)):
        probe = np.where(np.arange(60) == j, np.quantile(drawn[:, j], level), row[0])
        assert slow_cdf(mixture, scale[None], probe, BLANK, j) == pytest.approx(level, abs=0.03)


def test_each_member_of_an_average_has_an_equal_say_in_a_prediction(rng):
    mixture = replace(random_mixture(rng, 5, 2, 7)[0], member_starts=np.array([0, 2, 4]))
    shares = np.array([[16, 1, 81e-8, 1e-8, 17 / 9]]) * 0.9 / 17
    before = shares.copy()
    replace(mixture, member_starts=np.array([0, 4])).pool(shares)
    assert np.array_equal(shares, before)
    mixture.pool(shares)
    np.testing.assert_allclose(shares, [[0.45 * 8 / 9, 0.45 / 9, 0.45 * 27 / 28, 0.45 / 28, 0.1]])
