import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pytest import approx
from scipy import stats
from scipy.special import digamma, ndtri

from infomax import entropy, mutual_information, total_correlation
from infomax.measures import pattern_information
from infomax.measures.gaussian import _has_normal_moments, _log_slopes
from infomax.measures.kd_tree import MaxNormTree
from infomax.measures.neighbours import _radii_on_line
from infomax.measures.question import Question
from infomax.measures.screening import find_links
from infomax.measures.sources import read_variables
from infomax.measures.variables import normal_quantiles

XOR = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
NORMAL = math.log(2 * math.pi * math.e) / 2
CONTINUOUS = ["auto", "gaussian", "ksg", "filter"]


def correlated(rng, rho, shape=3000):
    x = rng.normal(size=shape)
    return x, rho * x + math.sqrt(1 - rho**2) * rng.normal(size=shape)


def assert_covers(found, truth, slack=0.0):
    assert abs(found.value - truth) <= 3 * found.stderr + slack, found
    assert found.stderr < 0.2


def test_smiths_examples():
    symbols = np.repeat(list("abcd"), [3, 1, 4, 2])
    assert entropy(symbols, method="plugin").value == approx(1.279854, abs=1e-6)
    assert entropy(np.tile(symbols, 1000), unit="bits").value == approx(1.846439, abs=3e-4)
    assert float(pattern_information([1, 2, 5, 9], 0.4)) == approx(1.260438, abs=1e-6)


@pytest.mark.parametrize("copies", [1, 250])
def test_xor_is_redundant_without_correlation(copies):
    table = np.tile(XOR, (copies, 1))
    a, b, c = table.T
    assert total_correlation(table, unit="bits").value == approx(1)
    assert mutual_information(a, b).value == approx(0)
    assert mutual_information(a, b, given=c, unit="bits").value == approx(1)
    assert mutual_information(table[:, :2], c, unit="bits").value == approx(1)


@given(st.integers(2, 300), st.integers(1, 5), st.integers(1, 6), st.booleans())
def test_tree_agrees_with_comparing_every_pair(n, d, k, tied):
    points = np.random.default_rng(n).normal(size=(d, n)).astype(np.float32)
    points, k = points.round() if tied else points, min(k, n - 1)
    distances = np.abs(points[:, :, None] - points[:, None]).max(0)
    tree = MaxNormTree(points)
    radii, inside = tree.reach(k, 16.0)
    assert_array_equal(radii, np.sort(distances)[:, k])
    assert_array_equal(inside, (distances < radii[:, None]).sum(1))
    assert_array_equal(tree.count(3 * radii), (distances < 3 * radii[:, None]).sum(1))


@pytest.mark.parametrize("d", [1, 2])
def test_ksg_agrees_with_its_formula(rng, d):
    x, y = correlated(rng, 0.8, (400, d))
    scores = ndtri((stats.rankdata(np.c_[x, y], axis=0) - 0.5) / 400)
    scores *= 1 + np.arange(2 * d) / (128 * d)
    apart = [np.abs(v[:, None] - v).max(2) for v in np.hsplit(scores, 2)]
    radii = np.sort(np.maximum(*apart))[:, [3]]
    inside, *near = ((v < radii).sum(1) for v in (np.maximum(*apart), *apart))
    wanted = np.mean(digamma(inside) + digamma(400) - digamma(near).sum(0))
    assert mutual_information(x, y, method="ksg", n_neighbors=3).value == approx(wanted, abs=1e-6)


@pytest.mark.parametrize("method", CONTINUOUS)
def test_gaussian_closed_forms(rng, method):
    x, y = correlated(rng, 0.8)
    shared = -math.log(0.6)
    assert_covers(mutual_information(x, y, method=method), shared)
    assert_covers(total_correlation(np.c_[x, y], method=method), shared)
    assert_covers(entropy(5 * x, method=method), NORMAL + math.log(5))
    assert_covers(entropy(np.c_[x, 1e-6 * y], method=method), 2 * NORMAL - shared + math.log(1e-6))
    z = y + rng.normal(size=3000)
    assert_covers(mutual_information(x, z, y, method=method), 0)
    assert_covers(mutual_information(y, z, x, method=method), math.log(1.36) / 2)


@pytest.mark.parametrize("method", CONTINUOUS)
def test_scale_does_not_matter(rng, method):
    x, y = correlated(rng, 0.6, 1000)
    wanted = mutual_information(x, y, method=method).value
    assert mutual_information(1e4 * x, 1e-9 * y, method=method).value == approx(wanted, abs=1e-3)


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_scale_does_not_matter_to_rounded_values(rng, decimals):
    x, y = np.round(correlated(rng, 0.6, 20_000), decimals)
    wanted = mutual_information(x, y).value
    assert mutual_information(np.round(1e4 * x), np.round(1e4 * y)).value == approx(wanted)
    assert wanted == approx(-math.log(0.8), abs=0.05)


DRAWS = {
    "normal": lambda rng: rng.normal(size=1500),
    "cauchy": lambda rng: rng.standard_cauchy(1500),
    "block": lambda rng: rng.lognormal(size=(1500, 3)),
    "counts": lambda rng: rng.poisson(30, 1500),
    "coin": lambda rng: rng.random(1500) < 0.1,
    "words": lambda rng: rng.integers(60, size=1500).astype(str),
    "zeros": lambda rng: rng.exponential(size=1500) * (rng.random(1500) < 0.3),
}


@pytest.mark.parametrize("first", DRAWS)
@pytest.mark.parametrize("second", ["zeros", "counts", "words"])
def test_independence_is_covered(rng, first, second):
    found = mutual_information(DRAWS[first](rng), DRAWS[second](rng))
    assert 0 <= found.value < 0.1
    assert_covers(found, 0)


@pytest.mark.parametrize("method", ["auto", "ksg", "filter"])
@pytest.mark.parametrize("gap", [0, 2, 100])
def test_a_number_and_a_label(rng, method, gap):
    label = rng.random(2000) < 0.3
    found = mutual_information(gap * label + rng.normal(size=2000), label, method=method)
    assert 0 <= found.value <= entropy(label, method="plugin").value
    assert_covers(found, pattern_information([0, gap], 1, [0.7, 0.3]).value, 1e-9)


@pytest.mark.parametrize(("rows", "first", "second"), [(120, 100, 1), (300, 50, 50), (2, 1, 1)])
def test_few_rows_of_noise_share_nothing(rng, rows, first, second):
    found = mutual_information(rng.normal(size=(rows, first)), rng.normal(size=(rows, second)))
    assert found.value <= min(3 * found.stderr, 0.1)


@pytest.mark.parametrize("method", ["counts", "plugin", "ksg", "filter"])
def test_every_method_that_takes_labels_agrees_on_them(rng, method):
    die = rng.integers(6, size=1000)
    assert mutual_information(die, die % 2, method=method).value == approx(math.log(2), abs=0.01)


def test_heavy_tails_in_several_dimensions(rng):
    both = stats.multivariate_t(shape=np.eye(6), df=2)
    x, y = np.hsplit(both.rvs(4000, random_state=rng), 2)
    found = mutual_information(x, y)
    assert found.method == "filter"
    assert_covers(found, 2 * stats.multivariate_t(shape=np.eye(3), df=2).entropy() - both.entropy())


def clusters(rng, n, gap=8):
    """Four far clusters tell their label to both sides, which share nothing else."""
    label = rng.integers(4, size=n)
    centres = gap * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    return centres[label] + rng.normal(size=(2, n, 3))


@pytest.mark.parametrize("rows", [400, 6000])
def test_the_default_measures_clusters(rng, rows):
    x, y = clusters(rng, rows)
    for found, truth in [
        (mutual_information(x, y), math.log(4)),
        (entropy(np.c_[x, y]), 6 * NORMAL + math.log(4)),
        (mutual_information(x[:, 0], y[:, 0], given=x[:, 1:]), 0.5 * math.log(2)),
    ]:
        assert_covers(found, truth)
    assert mutual_information(x, y, n_jobs=1) == mutual_information(x, y, n_jobs=3)
    assert_covers(mutual_information(x, rng.permutation(y)), 0)


def test_a_copula_measures_bent_gaussians(rng):
    x, y = correlated(rng, 0.9, (3000, 3))
    shared = -1.5 * math.log(1 - 0.81)
    for found, truth in [
        (mutual_information(x, np.exp(y)), shared),
        (total_correlation(np.c_[x**3, y]), shared),
        (entropy(np.c_[5 * x, np.exp(y)]), 6 * NORMAL - shared + 3 * math.log(5)),
    ]:
        assert found.method == "copula"
        assert_covers(found, truth)


def test_normal_moments_pass_and_others_do_not(rng):
    def passes(rows):
        centred = rows - rows.mean(0)
        return _has_normal_moments(np.linalg.svd(centred, False)[0].T * math.sqrt(len(rows)))

    draws = rng.normal(size=(100, 1000, 4))
    assert np.mean(list(map(passes, draws))) > 0.8
    x = draws[0]
    assert not passes(np.c_[x[:, :3], np.abs(x[:, 3]) * np.sign(x[:, 0] * x[:, 1])])
    assert not passes(np.c_[x[:, :3], np.abs(x[:, 3]) * np.sign(x[:, :3].prod(1))])
    assert not passes(x / np.sqrt(rng.chisquare(10, (1000, 1))))


def test_dependence_that_moments_miss_is_found(rng):
    x, noise = rng.normal(size=(2, 2000, 2))
    y = np.abs(noise) * np.sign(np.sin(5 * x))
    assert mutual_information(x, y).value > 0.15


def test_spacings_give_the_slope_of_a_map(rng):
    ordered = np.sort(rng.lognormal(size=(1, 20_000)))
    slopes = _log_slopes(ordered, normal_quantiles(20_000))
    assert (slopes + np.log(ordered)).mean() == approx(0, abs=0.015)


def test_a_nearly_exact_relation_of_skewed_columns(rng):
    x = rng.lognormal(size=(1000, 3))
    assert mutual_information(x, x.sum(1) + 1e-7 * rng.normal(size=1000)).value > 15


def test_a_few_huge_values_change_little(rng):
    x, y = clusters(rng, 1500)
    y[:5] = 1e30
    assert_covers(mutual_information(x, y), math.log(4), 0.05)


def test_high_information_and_many_columns(rng):
    x, y = correlated(rng, math.sqrt(1 - math.exp(-16)))
    assert_covers(mutual_information(x, y), 8)
    x, y = correlated(rng, 0.8, (2000, 10))
    assert_covers(mutual_information(x, np.exp(y)), -10 * math.log(0.6))


def test_a_curved_common_cause_explains_everything(rng):
    z, first, second = rng.normal(size=(3, 3000))
    x, y = z**2 + 0.5 * first, np.cos(2 * z) + 0.3 * second
    assert mutual_information(x, y).value > 0.2
    assert mutual_information(x, y, given=z).value < 0.02


@pytest.mark.parametrize("method", CONTINUOUS)
def test_exact_functions_are_unbounded(rng, method):
    x = rng.normal(size=(500, 2))
    for first, second in [(x[:, 0], x[:, 0]), (x, -np.exp(x[:, 1])), (x, x.sum(1) + 3)]:
        with pytest.warns(UserWarning, match="unbounded"):
            assert mutual_information(first, second, method=method).value == math.inf
    assert mutual_information(x[:, 0], x[:, 0], given=x[:, 0], method=method).value == 0


def test_rounding_bounds_a_copy(rng):
    x = rng.normal(size=3000).round(2)
    found = mutual_information(x, x)
    assert "rounding" in found.note
    assert_covers(found, NORMAL - math.log(0.01))


def test_an_unresolved_function_says_so(rng):
    x = rng.normal(size=1000)
    assert "unbounded" in mutual_information(x, x**2).note


@pytest.mark.parametrize("scale", [1, 10**6])
def test_repeated_rows_are_not_dependence(rng, scale):
    x, y = np.repeat(rng.normal(size=(2, 600)), 6, axis=1)
    if scale > 1:
        x, y = np.round([scale * x, scale * y])
    else:
        assert_covers(entropy(x), NORMAL)
    found = mutual_information(x, y)
    assert found.n_rows == approx(600, abs=2)
    assert_covers(found, 0)


def test_entropy_of_each_kind(rng):
    x, label = rng.normal(size=4000), rng.choice(["a", "b"], 4000)
    assert_covers(entropy(x.round(1)), NORMAL)
    assert_covers(entropy(np.round(1e5 * x).astype(int)), NORMAL + math.log(1e5))
    assert_covers(entropy(rng.choice([0.1, 0.25, 7.5], 4000)), math.log(3), 1e-3)
    assert_covers(entropy(np.where(label == "a", 0, x)), math.log(2) + NORMAL / 2)
    assert_covers(entropy(pd.DataFrame({"x": x, "label": label})), NORMAL + math.log(2))
    assert_covers(entropy(rng.integers(2, size=(1000, 20))), 20 * math.log(2), 0.05)
    assert_covers(entropy(rng.poisson(100, (2000, 2))), 2 * stats.poisson(100).entropy())
    assert entropy(range(1000)).value == approx(math.log(1000))
    assert entropy([True, False, True]).value <= math.log(2)
    for wrap in (list, pl.Series, pd.Series):
        assert entropy(wrap([2**60, 2**60 + 1] * 5), unit="bits").value == approx(1)
    assert entropy([2.5] * 10).value == total_correlation(x).value == 0


def test_counts_correct_for_values_not_seen(rng):
    words = rng.integers(1000, size=800).astype(str)
    assert entropy(words, method="plugin").value < math.log(1000) - 0.5
    assert_covers(entropy(words), math.log(1000))


def test_containers_agree_and_blanks_are_left_out(rng):
    x = rng.normal(size=300)
    label = np.where(x + rng.normal(size=300) > 0, "yes", "no")
    wanted = mutual_information(x, label)
    for wrap in (list, tuple, pd.Series, pl.Series, pd.DataFrame, lambda v: v[:, None]):
        assert mutual_information(wrap(x), wrap(label)) == wanted
    assert mutual_information([*x, np.nan, 1.0], [*label, "yes", None]) == wanted
    for table in (np.c_[x, label], list(zip(x, label, strict=True)), pl.DataFrame([x, label])):
        assert total_correlation(table) == wanted
    assert wanted.to("bits").value == approx(wanted.value / math.log(2))
    assert str(wanted).endswith("nats (decoder)")


def test_threads_change_nothing(rng):
    x, y = correlated(rng, 0.5, (5000, 2))
    assert mutual_information(x, y, n_jobs=1) == mutual_information(x, y, n_jobs=3)


@pytest.mark.parametrize(
    ("x", "y", "settings", "message"),
    [
        ([1, 2, 3], [1, 2], {}, "x has 3 rows and y has 2"),
        ([], [], {}, "x needs at least 2 rows"),
        ([1, 2], [1, np.inf], {}, "y: .*row 1.*infinite"),
        ([1, np.nan, 3], [np.nan, 2, 3], {}, "no blank"),
        ([[1, 2], [3]], [1, 2], {}, "one length"),
        (np.ones((2, 2, 2)), [1, 2], {}, "3 dimensions"),
        ([1, 2], [1, 2], {"unit": "bytes"}, "'nats', 'bits'"),
        ([1, 2], [1, 2], {"method": "best"}, "'ksg'"),
        ([1, 2], [1, 2], {"method": "filter"}, "at least 20 rows"),
        (list("abcabc"), range(6), {"method": "gaussian"}, "x holds labels"),
    ],
)
def test_bad_input_is_named(x, y, settings, message):
    with pytest.raises(ValueError, match=message):
        mutual_information(x, y, **settings)


@pytest.mark.parametrize(("n", "k"), [(2, 1), (6, 5), (200, 1), (200, 5)])
def test_neighbours_on_a_line_are_those_of_all_pairs(n, k, rng):
    values = np.sort(rng.normal(size=n).round(1))
    slow = np.sort(np.abs(values[:, None] - values), axis=1)[:, k]
    assert_array_equal(_radii_on_line(values, k), slow)


@pytest.mark.parametrize("width", [2, 4, 10])
def test_a_fine_curve_is_not_lost_among_other_columns(width, rng):
    x, y = rng.normal(size=(2, 2000, width))
    y[:, 1] = 2 * x[:, 0] % 1 + 0.1 * y[:, 1]
    alone, among = mutual_information(x[:, 0], y[:, 1]), mutual_information(x, y)
    assert alone.value > 0.7 and among.value == pytest.approx(alone.value, abs=0.1)
    assert "x[0] and y[1] alone" in among.note


@pytest.mark.parametrize("n", [100, 1000, 20_000])
def test_gaussian_pairs_are_not_curved(n, rng):
    X = np.exp(rng.normal(size=(n, 8)) * [1, 1, 0.1, 1, 3, 1, 0.01, 1] @ np.tri(8).T / 4)
    assert not find_links(Question([read_variables(X, "x")], []), rng).curved.any()


def test_the_default_follows_a_tight_product(rng):
    u = rng.random((1000, 2))
    # The product's entropy is Euler's constant less 1, and the noise hardly blurs it.
    truth = np.euler_gamma - 1 - np.log(0.002 * np.sqrt(2 * np.pi * np.e))
    found = mutual_information(u, u.prod(axis=1) + 0.002 * rng.normal(size=1000))
    assert found.value == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: str(np.datetime64("2010-01-01") + n),
        lambda n: f"${n:,}",
        lambda n: f"{n / 100:.2f}".replace(".", ","),
    ],
    ids=["dates", "dollars", "decimal commas"],
)
def test_values_given_as_text_are_measured_as_values(spell, rng):
    x = rng.integers(3000, size=2000)
    y = x + rng.normal(0, 300, len(x))
    as_text = mutual_information(list(map(spell, x.tolist())), y)
    assert as_text.value == approx(mutual_information(x, y).value, abs=0.03)
