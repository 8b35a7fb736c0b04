import numpy as np
import pytest

from infomax.core.compilation import kernel
from infomax.core.elementary import exp32, exp64, log32, log64


def over_array(function):
    import numba

    @numba.njit(fastmath=kernel(over_array).targetoptions["fastmath"], error_model="numpy")
    def apply(values):
        results = np.empty_like(values)
        for i in range(len(values)):
            results[i] = function(values[i])
        return results

    return apply


@pytest.mark.parametrize(
    ("function", "dtype", "limit", "tolerance"),
    [(exp32, np.float32, 86, 4e-7), (exp64, np.float64, 700, 1e-15)],
)
def test_exp_matches_numpy(function, dtype, limit, tolerance):
    x = np.linspace(-limit, limit, 100_001).astype(dtype)
    np.testing.assert_allclose(over_array(function)(x), np.exp(x.astype(float)), rtol=tolerance)


@pytest.mark.parametrize(
    ("function", "dtype", "limit", "tolerance"),
    [(log32, np.float32, 86, 4e-7), (log64, np.float64, 700, 1e-15)],
)
def test_log_matches_numpy(function, dtype, limit, tolerance):
    x = np.exp(np.r_[np.linspace(-limit, limit, 50_001), np.linspace(-1, 1, 50_001)]).astype(dtype)
    np.testing.assert_allclose(over_array(function)(x), np.log(x.astype(float)), rtol=tolerance)
