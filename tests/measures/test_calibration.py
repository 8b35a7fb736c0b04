"""The default finds nothing in noise, and its error covers a known answer."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import signal, special, stats
from scipy.interpolate import make_lsq_spline

from infomax import entropy, mutual_information, total_correlation
from infomax.measures.counts import _tally
from infomax.measures.kd_tree import Line, MaxNormTree
from infomax.measures.neighbours import Neighbourhoods
from infomax.measures.question import Memory, Question
from infomax.measures.regression import _fit_spline, unexplained
from infomax.measures.series import find_memory
from infomax.measures.sources import read_variables
from infomax.measures.variables import paired_codes


def slow(rng, n, memory=0.98):
    noise = math.sqrt(1 - memory**2) * rng.normal(size=n + 500)
    return signal.lfilter([1], [1, -memory], noise)[500:]


def sticky(rng, n):
    return rng.choice(list("abcde"), n)[np.cumsum(rng.random(n) < 0.1)]


def question(*parts, known=None):
    given = [] if known is None else read_variables(known, "z")
    return Question([read_variables(part, "x") for part in parts], given)


NOISE = {
    "sparse counts": lambda rng: (rng.poisson(0.3, (320, 5)), np.arange(320) // 40),
    "slow series": lambda rng: (slow(rng, 2000), slow(rng, 2000)),
    "random walks": lambda rng: rng.normal(size=(2, 400)).cumsum(1),
    "sticky labels": lambda rng: (sticky(rng, 600), sticky(rng, 600)),
    "blocks and a drift": lambda rng: (slow(rng, 600, 0.95), np.arange(600) // 100),
    "rare labels": lambda rng: rng.integers(60, size=(2, 300)).astype(str),
    "rare events": lambda rng: rng.random((2, 100)) < 0.1,
    "heavy tails": lambda rng: rng.standard_cauchy((2, 200)),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_no_findings_and_even_p_values(rng, kind):
    runs = 8 if kind == "sparse counts" else 40
    found = [mutual_information(*NOISE[kind](rng), permutations=9) for _ in range(runs)]
    assert sum(each.value > 2 * each.stderr for each in found) <= 2
    p_values = np.array([each.p_value for each in found])
    assert abs(p_values.mean() - 0.55) < 0.9 / math.sqrt(runs)
    assert np.mean(p_values == 0.1) < 0.3


def test_slow_series_lose_their_bias_unless_declared_independent(rng):
    draws = [(slow(rng, 2000), slow(rng, 2000)) for _ in range(10)]
    assert np.median([mutual_information(*draw).value for draw in draws]) < 0.02
    assert np.mean([mutual_information(*d, independent_rows=True).value for d in draws]) > 0.08
    assert "series" in mutual_information(*draws[0]).note


def test_errors_cover_dependent_series(rng):
    def misses():
        x = slow(rng, 2000, 0.9)
        found = mutual_information(x, 0.6 * x + 0.8 * slow(rng, 2000, 0.9))
        assert found.stderr < 0.1
        return abs(found.value + math.log(0.8)) > 2 * found.stderr

    assert sum(misses() for _ in range(40)) <= 5


def test_a_series_widens_the_error_of_its_entropy(rng):
    x = slow(rng, 4000)
    assert entropy(x).stderr > 3 * entropy(x, independent_rows=True).stderr


def test_memory_matches_bartletts_formula(rng):
    memory = find_memory(question(slow(rng, 50_000, 0.8), slow(rng, 50_000, 0.8)))
    assert memory.inflation == approx(1.64 / 0.36, rel=0.15)
    assert 4 <= memory.window <= 10


def test_sorting_alone_makes_no_series(rng):
    x, stimulus = np.linspace(0, 1, 1000), np.arange(1000) // 100
    for pair in [
        (x, np.sin(40 * x) + 0.01 * rng.normal(size=1000)),
        (stimulus, rng.poisson(1 + stimulus)),
        (np.tile(stimulus[::10], 10).astype(str), np.tile(stimulus[::10], 10) + rng.random(1000)),
        (slow(rng, 1000), rng.normal(size=1000)),
    ]:
        assert find_memory(question(*pair)) == Memory()


def test_a_grouped_table_keeps_its_value(rng):
    x, y = np.repeat([0, 3, 6], 200) + rng.normal(size=(2, 600))
    found, plain = mutual_information(x, y), mutual_information(x, y, independent_rows=True)
    assert found.value == plain.value
    assert found.stderr > plain.stderr


@pytest.mark.parametrize("neurons", [1, 8])
def test_ten_trials_measure_a_population(rng, neurons):
    angles = 2 * np.pi * (np.arange(8)[:, None] - np.arange(neurons)) / 8
    rates, many = 1 + 4 * np.exp(2 * (np.cos(angles) - 1)), np.arange(40_000) % 8
    likelihoods = rng.poisson(rates[many]) @ np.log(rates).T - rates.sum(1)
    truth = special.log_softmax(likelihoods, 1)[np.arange(40_000), many].mean() + math.log(8)
    stimulus = np.arange(80) // 10
    found = [mutual_information(rng.poisson(rates[stimulus]), stimulus) for _ in range(30)]
    errors = np.array([each.value for each in found]) - truth
    assert abs(errors.mean()) < 0.06
    assert np.mean(np.abs(errors) <= [2 * each.stderr for each in found]) >= 0.9


@pytest.mark.parametrize("rows", [100, 1000])
def test_errors_cover_separate_clusters(rng, rows):
    centres = 6 * np.vstack([np.eye(3), -np.eye(3)])
    draws = centres[rng.integers(6, size=(4, 1, rows))] + rng.normal(size=(4, 2, rows, 3))
    found = [mutual_information(*draw) for draw in draws]
    errors = [abs(each.value - math.log(6)) / each.stderr for each in found]
    assert sorted(errors)[-2] < 2 and max(errors) < 3
    assert max(each.stderr for each in found) < 3 / math.sqrt(rows)


def test_sparse_labels_that_do_depend(rng):
    word = rng.integers(100, size=400)
    found = mutual_information(word.astype(str), (word % 10).astype(str))
    assert found.value == approx(math.log(10), abs=0.02)


def test_too_few_rows_give_a_lower_bound(rng):
    x = rng.normal(size=(60, 3))
    found = mutual_information(x, np.abs(x) + 0.05 * rng.normal(size=(60, 3)))
    assert found.is_lower_bound and "lower bound" in found.note


@pytest.mark.parametrize(("rows", "width"), [(400, 1), (1500, 3), (1500, 10)])
def test_a_tight_curve_is_found_under_a_condition(rng, rows, width):
    x, z = rng.normal(size=rows), rng.normal(size=(rows, width))
    y = 2 * x % 1 + 0.05 * rng.normal(size=rows)
    alone = mutual_information(x, y, method="ksg").value
    assert mutual_information(x, y, z).value > 0.85 * alone > 0.3


@pytest.mark.parametrize("cause", [lambda a, b: np.sin(5 * a), np.multiply])
def test_a_tight_common_cause_is_no_finding(rng, cause):
    z = rng.normal(size=(1000, 2))
    x, y = cause(*z.T) + 0.2 * rng.normal(size=(2, 1000))
    found = mutual_information(x, y, z, permutations=19)
    assert found.value < 2 * found.stderr and found.p_value > 0.05


def test_a_common_gain_is_not_lost_among_many_columns(rng):
    x, y = rng.normal(size=(2, 3000, 12))
    y[:, 0] = x[:, 0] + 0.1 * y[:, 0] + np.square(x[:, 1:]).mean(1)
    assert mutual_information(x, y).value > 1.8  # Of 2.38; the first columns alone share 1.


@pytest.mark.parametrize("method", ["auto", "counts", "gaussian", "ksg", "filter"])
def test_every_method_has_a_p_value(rng, method):
    x, z = rng.integers(4, size=(2, 300))
    y = x + z + rng.integers(3, size=300)
    assert mutual_information(x, y, method=method, permutations=19).p_value == 0.05
    assert mutual_information(x, y, z, method=method, permutations=19).p_value == 0.05


def test_p_values_see_faint_lines_curves_and_series(rng):
    x, noise = rng.normal(size=(2, 2000))
    series = slow(rng, 2000, 0.9)
    for pair in [
        (x, 0.1 * x + noise),
        (x, np.cos(3 * x) + noise),
        (series, series + slow(rng, 2000)),
    ]:
        assert mutual_information(*pair, permutations=39).p_value <= 0.05
    assert total_correlation(np.c_[x, noise, x * noise][:300], permutations=19).p_value == 0.05
    assert mutual_information(x, np.ones(2000), permutations=9).p_value == 1
    assert mutual_information(x, noise).p_value is None
    once, again = (mutual_information(x, noise, permutations=19, n_jobs=n) for n in (1, 3))
    assert once == again


def test_a_p_value_agrees_with_fishers_exact_test():
    table = [[14, 6], [7, 13]]
    x, y = np.divmod(np.random.default_rng(0).permutation(np.repeat(range(4), np.ravel(table))), 2)
    most, beyond = stats.fisher_exact(table).pvalue, stats.fisher_exact([[15, 5], [6, 14]]).pvalue
    assert beyond / 2 < mutual_information(x, y, permutations=999).p_value < 1.5 * most


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("window", [0, 7])
def test_shuffled_neighbours_agree_with_comparing_every_pair(rng, window, labelled):
    n, order = 150, rng.permutation(150)
    x = rng.choice(list("abc"), n) if labelled else rng.normal(size=(n, 2))
    search = Neighbourhoods(question(x, rng.normal(size=n))._replace(memory=Memory(window)), 4, rng)
    search.pointwise()  # Whatever this builds must still be right for the shuffle.
    points, gaps = search.points, np.abs(np.subtract.outer(range(n), range(n)))
    barred = np.where((gaps > 0) & (gaps <= window), np.inf, 0)
    apart = [
        np.abs(p[:, :, None] - p[:, None]).max(0) + barred
        for p in (points[:-1, order], points[-1:])
    ]
    radii = np.sort(np.maximum(*apart))[:, [4]]
    inside, *near = (special.digamma((d < radii).sum(1)) for d in (np.maximum(*apart), *apart))
    wanted = inside + special.digamma((barred == 0).sum(1)) - sum(near)
    assert_allclose(search.pointwise({0: order}), wanted, atol=1e-9)


@given(st.integers(2, 200), st.integers(1, 6), st.integers(0, 5), st.booleans())
def test_a_line_answers_as_a_tree_does(n, k, window, tied):
    rng = np.random.default_rng(n)
    values, labels = rng.normal(size=n).astype(np.float32), rng.integers(4, size=n)
    values = values.round(1) if tied else values
    radii, inside = MaxNormTree(np.array([values, 32 * labels])).reach(k, 32.0, window)
    found = Line(values).reach(labels, k, 32.0, window)
    assert_array_equal(found[0], radii)
    assert_array_equal(np.maximum(found[1], 1), np.maximum(inside, 1))
    radii = np.maximum(radii, 1e-30)
    assert_array_equal(Line(values).count(radii), MaxNormTree(values[None]).count(radii))


@given(st.integers(1, 60), st.integers(0, 9))
def test_tallies_agree_with_comparing_every_pair(n, window):
    first, second = np.random.default_rng(n).integers(4, size=(2, n))
    cells = paired_codes(first, second)
    same = np.equal.outer(first, first)
    assert_array_equal(np.equal.outer(cells, cells), same & np.equal.outer(second, second))
    counts, near = _tally(np.array([cells, first]), window)
    close = np.abs(np.subtract.outer(range(n), range(n))) <= window
    assert_array_equal(counts[1, cells], same.sum(1))
    assert_allclose(near[1], np.bincount(cells, (same & close).sum(1)) / np.bincount(cells))


def test_splines_are_those_of_least_squares(rng):
    places, values = np.sort(rng.uniform(0, 6, 500)), rng.normal(size=500)
    wanted = make_lsq_spline(places, values, np.r_[[0] * 3, range(7), [6] * 3])(places)
    assert_allclose(_fit_spline(values, places, 6), wanted, atol=0.02)


def test_regression_takes_out_causes_and_not_noise(rng):
    z, noise = rng.normal(size=(2000, 3)), rng.normal(size=2000)
    predictors = read_variables(z, "z")
    left = unexplained(np.sin(3 * z[:, 0]) + 5 * z[:, 1] + 0.1 * noise, predictors)
    assert np.corrcoef(left, noise)[0, 1] > 0.98
    assert_allclose(unexplained(noise, predictors), noise - noise.mean())


def test_whole_numbers_may_be_codes(rng):
    code = rng.integers(100, size=2000)
    size = rng.normal(size=100)[code] + 0.3 * rng.normal(size=2000)
    as_text = mutual_information(code.astype(str), size)
    assert mutual_information(code, size).value == approx(as_text.value, abs=0.05)
