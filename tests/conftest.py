import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data that INFOMAX_DATA names."""
    if "INFOMAX_DATA" not in os.environ:
        pytest.skip("set INFOMAX_DATA to run the tests on real data")
    return Path(os.environ["INFOMAX_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)
