import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import entr
from scipy.stats import norm

from infomax.measures.patterns import MAX_PATTERNS, information_bounds, pattern_information

POINTS = np.array([1.0, 2, 5, 9])


@pytest.mark.parametrize(
    ("frequencies", "information", "entropy"),
    [(None, 1.260438, 1.763086), ([3, 1, 4, 2], 1.195479, 1.698127)],
)
def test_the_four_noisy_points(frequencies, information, entropy):
    result = pattern_information(POINTS, 0.4, frequencies)
    assert float(result) == pytest.approx(information, abs=1e-6)
    assert result.value + result.noise_entropy == pytest.approx(entropy, abs=1e-6)
    assert (result.method, result.stderr) == ("quadrature", 0)


def test_bounds_of_the_four_points():
    assert information_bounds(POINTS, 0.4) == pytest.approx((1.197443, 1.364795), abs=1e-6)


@given(st.integers(0, 1000))
def test_quadrature_agrees_with_adaptive_integration(seed):
    rng = np.random.default_rng(seed)
    points, shares = 2 * rng.normal(size=4), rng.dirichlet(np.ones(4))
    entropy = quad(lambda y: entr(shares @ np.exp(-((y - points) ** 2) / 2)), -20, 20, limit=200)[0]
    entropy = entropy / np.sqrt(2 * np.pi) + np.log(2 * np.pi) / 2
    assert pattern_information(points, 1, shares).value == pytest.approx(entropy - norm.entropy())


def test_monte_carlo_has_an_honest_standard_error():
    line = np.outer(POINTS, [0.6, 0.8])
    runs = [pattern_information(line, 0.4, n_samples=2000, random_state=s) for s in range(60)]
    errors = np.array([(run.value - 1.260438) / run.stderr for run in runs])
    assert abs(errors.mean()) < 0.4
    assert 0.75 < errors.std() < 1.3


def test_repeated_patterns_act_as_frequencies():
    repeated = pattern_information(np.repeat(POINTS, [3, 1, 4, 2]), 0.4)
    assert repeated.value == pytest.approx(
        pattern_information([*POINTS, 7], 0.4, [3, 1, 4, 2, 0]).value
    )


@pytest.mark.parametrize("width", [1, 3])
def test_limits_of_noise(width):
    patterns = np.outer(POINTS, np.ones(width))
    assert pattern_information(patterns, 1e-9).value == pytest.approx(np.log(4))
    assert pattern_information(patterns, 1e9).value == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((POINTS, 0), "noise must be"),
        (([1, np.nan], 1), "Pattern 1"),
        (([], 1), "shape"),
        ((POINTS, 1, [1, 2]), "each of the 4"),
        ((POINTS, 1, [1, -2, 1, 1]), "entry 1"),
        ((POINTS, 1, [0] * 4), "all zero"),
        ((np.arange(MAX_PATTERNS + 1), 1), "limit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pattern_information(*arguments)
