import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from infomax.core.affine import affine, subtract_row
from infomax.rows.blocks import is_surely_finite


@given(st.integers(0, 15), st.sampled_from([1, 65, 96]), st.integers(1, 8), st.integers(0, 99))
def test_an_offset_costs_no_digits_that_matter(power, n_rows, n_outputs, seed):
    rng = np.random.default_rng(seed)
    origin, matrix = np.full(8, 10.0**power), rng.normal(size=(n_outputs, 8))
    steps, after = rng.integers(-9, 10, (n_rows, 8)), rng.normal(size=n_outputs)
    found = affine(matrix, before=origin, after=after)(origin + steps)
    np.testing.assert_allclose(found, steps @ matrix.T + after, atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_rows", [0, 5, 64])
def test_subtracting_a_row(order, n_rows, rng):
    block, row = np.asarray(rng.normal(size=(n_rows, 3)), order=order), rng.normal(size=3)
    expected = block - row
    np.testing.assert_array_equal(subtract_row(block, row), expected)
    subtract_row(block, row, in_place=True)
    np.testing.assert_array_equal(block, expected)


@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f8"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2], np.s_[:, ::-1]])
def test_no_fault_passes_for_finite(fault, dtype, view):
    block = np.zeros((70, 3), dtype)
    block[68, 2] = fault
    assert not is_surely_finite(block[view]) and not is_surely_finite(block[view].T)


def test_a_wild_first_row_costs_the_others_nothing(rng):
    origin, matrix = np.full(8, 1.7e15), rng.normal(size=(2, 8))
    steps = rng.integers(20, size=(500, 8))
    found = affine(matrix, before=origin)(np.vstack([np.zeros(8), origin + steps]))
    np.testing.assert_allclose(found[1:], steps @ matrix.T, atol=1e-9)
