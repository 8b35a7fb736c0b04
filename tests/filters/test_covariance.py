import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from infomax.filters.covariance import measure_moments
from infomax.filters.span import find_span
from infomax.rows.blocks import ArrayRows


def span_of(X, **options):
    return find_span(measure_moments(ArrayRows(X)), **options)


def mixed(rng, n_columns=32):
    return rng.laplace(size=(3000, n_columns)) @ rng.normal(size=(n_columns, n_columns))


@given(st.integers(1, 2999), st.sampled_from([0, 1e3, 1e9]))
def test_merged_moments_equal_numpy_at_any_offset(cut, offset):
    X = mixed(np.random.default_rng(cut), 5) + offset
    both = measure_moments(ArrayRows(X[:cut])).merge(measure_moments(ArrayRows(X[cut:])))
    np.testing.assert_allclose(both.covariance, np.cov(X.T), atol=1e-11 + offset * 1e-14)
    np.testing.assert_allclose(both.mean, X.mean(axis=0), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("each_its_own_offset", [False, True])
@pytest.mark.parametrize("stored", [np.float32, np.float64])
@pytest.mark.parametrize("computed", [np.float32, np.float64])
def test_average_reference_costs_one_rank(rng, computed, stored, offset, each_its_own_offset):
    X = (mixed(rng) + offset * (rng.normal(size=32) if each_its_own_offset else 1)).astype(computed)
    assert span_of(X.astype(stored)).rank == 32
    X -= X.mean(axis=1, keepdims=True)
    assert span_of(X.astype(stored)).rank == 31


def test_units_do_not_change_the_span(rng):
    X, units = mixed(rng, 6), np.array([1e-13, 1e-13, 1e-6, 1, 1e9, 1e9])
    plain, scaled = span_of(X), span_of(X * units)
    np.testing.assert_allclose(scaled.whitener * units, plain.whitener, atol=1e-9)


def test_flat_duplicated_and_dependent_columns_are_named(rng):
    X = mixed(rng, 8)
    X[:, 1], X[:, 4], X[:, 7] = 0.1, -3 * X[:, 2], X[:, 5] + X[:, 6]
    message = span_of(X).describe_loss()
    assert "rank 5" in message
    assert "column 1 is flat" in message
    assert "column 4 duplicates column 2" in message
    assert "5, 6, 7 are linear combinations" in message


def test_whole_numbers_are_exact_unless_digitised(rng):
    X = 100 * mixed(rng, 8)
    X = np.rint(X - X.mean(axis=1, keepdims=True)).astype(np.int16)
    assert span_of(X).rank == 8
    assert span_of(X, digitised=True).rank == span_of(X * 1.0, digitised=True).rank == 7


def test_rare_flags_and_coarse_float32_keep_their_rank(rng):
    assert span_of(rng.random((3000, 5)) < 0.01, digitised=True).rank == 5
    assert span_of((rng.normal(size=(3000, 32)) + 1e6).astype(np.float32)).rank == 32


def test_values_too_large_to_square_are_refused(rng):
    with pytest.raises(ValueError, match="Column 1 is too large"):
        span_of(mixed(rng, 2) * [1, 1e200])
