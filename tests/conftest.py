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


@pytest.fixture(autouse=True)
def same_luck_in_every_run(monkeypatch):
    """Generators without a seed still differ from each other, but not from one run to the next."""
    make, seeds = np.random.default_rng, np.random.default_rng(1)
    monkeypatch.setattr(
        np.random,
        "default_rng",
        lambda seed=None: make(seeds.spawn(1)[0] if seed is None else seed),
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)
