import numpy as np
import pytest

from infomax.core.bisection import bisect


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("size", [0, 1, 2, 3, 7, 8, 100])
def test_places_are_numpys(rng, size, side):
    ordered = np.sort(rng.integers(20, size=size)).astype(float)
    values = np.r_[rng.integers(-2, 44, 600) / 2, np.nan, np.inf, -np.inf]
    assert np.array_equal(bisect(ordered, values, side), ordered.searchsorted(values, side))
