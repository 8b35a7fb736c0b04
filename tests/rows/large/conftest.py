import numpy as np
import pandas as pd
import pytest

from infomax.density import stages
from infomax.rows import parquet


@pytest.fixture(scope="session")
def recording():
    rng = np.random.default_rng(0)
    return rng.laplace(size=(20_000, 5)) @ rng.normal(size=(5, 5)) + 10


@pytest.fixture(scope="session")
def table():
    """Sorted by its labels, the last of which is rare. Its first 9,000 notes are blank."""
    rng, n = np.random.default_rng(0), 12_000
    group = np.repeat([0, 1, 2], [6000, 5997, 3])
    x = rng.normal(size=n) + 3 * group
    return pd.DataFrame(
        {
            "kind": np.array(["oak", "elm", "yew"])[group],
            "x": x,
            "y": np.where(rng.random(n) < 0.05, np.nan, np.sin(x) + 0.2 * rng.normal(size=n)),
            "count": rng.poisson(3, n),
            "note": np.where(np.arange(n) < 9000, None, rng.choice(["a", "b"], n)),
        }
    )


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Tables of test size come in many parts, and outgrow the filter's sample."""
    monkeypatch.setattr(parquet, "_PART_CELLS", 1)
    monkeypatch.setattr(stages, "sample_size", lambda columns, effort: 2000)
    monkeypatch.setattr(stages, "_TREE_CELLS", 0)


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connected:
        connected.wait_for_workers(2)
        yield connected
