import numpy as np
import pytest
from numpy.testing import assert_array_equal

from infomax.core.compilation import IS_COMPILING, kernel
from infomax.core.scratch import scratch, zeroed


@kernel
def _made(n):
    return zeroed(n), zeroed((2, np.uint8(3), n), np.float32), zeroed((n, 2), np.bool_)


@kernel
def _counted(n):
    table = scratch((n, 3), np.int16)
    for i in range(n):
        for j in range(3):
            table[i, j] = 3 * i + j
    return table


@pytest.mark.parametrize("n", [0, 1, 50])
def test_arrays_are_as_numpy_makes_them(n):
    expected = np.zeros(n), np.zeros((2, 3, n), np.float32), np.zeros((n, 2), bool)
    for _ in range(2):  # The second round may be given the memory that the first one spoilt.
        for made, wanted in zip(_made(n), expected, strict=True):
            assert_array_equal(made, wanted, strict=True)
            made.fill(1)
    assert_array_equal(_counted(n), np.arange(3 * n, dtype=np.int16).reshape(n, 3), strict=True)


@pytest.mark.skipif(not IS_COMPILING, reason="NumPy makes the arrays")
def test_arrays_start_on_a_cache_line():
    assert [made.ctypes.data % 64 for made in _made(5)] == [0, 0, 0]


def test_an_array_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError):
        _counted(2**58)
