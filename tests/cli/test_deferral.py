import subprocess
import sys

import numpy as np
import pytest
from sklearn.covariance import oas

from infomax.filters.density.information import _shrunken_covariance

START = """
import sys
from infomax.cli.deferral import defer
defer("scipy.stats")
import infomax
infomax.MaxEntFilter, infomax.NoveltyDetector, infomax.ContextReader
assert "scipy.stats._stats_py" not in sys.modules
"""


@pytest.mark.parametrize(
    "use", ["from scipy import stats", "import scipy.stats.distributions, scipy.stats as stats"]
)
def test_statistics_are_imported_only_when_they_are_used(use):
    subprocess.run(
        [sys.executable, "-c", f"{START}{use}\nassert stats.norm.cdf(0) == 0.5"], check=True
    )


@pytest.mark.parametrize("shape", [(5, 9), (200, 3)])
def test_shrinkage_is_that_of_scikit_learn(shape, rng):
    X = rng.normal(size=shape).cumsum(axis=1)
    np.testing.assert_allclose(_shrunken_covariance(X - X.mean(0)), oas(X)[0])
