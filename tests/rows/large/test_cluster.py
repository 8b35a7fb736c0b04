"""Two worker processes give the answer that memory gives, even if one is lost."""

import os
import pickle
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from infomax import InfomaxChannel, InfomaxICA, KohonenMap, MaxEntFilter, Whitening, load
from infomax.cli import main
from infomax.io.tables import source
from infomax.rows.cluster import DaskPartitions


def matched(first, second):
    """The least correlation between corresponding columns."""
    return np.diag(np.corrcoef(first.T, second.T), first.shape[1]).min()


def test_linear_models_and_the_map(client, recording):
    X = da.from_array(recording, (1100, 3))
    for model in (Whitening(), InfomaxChannel(2)):
        assert_allclose(model.fit_transform(X), model.fit_transform(recording), atol=1e-10, rtol=0)
    ica, som = InfomaxICA(random_state=0), KohonenMap((4, 4), random_state=0)
    assert matched(ica.fit_transform(X).compute(), ica.fit_transform(recording)) > 0.999999
    assert_allclose(som.fit(X).components_.copy(), som.fit(recording).components_, atol=1e-4)


def test_the_filter(client, table):
    train, held = table[table.index % 5 > 0], table[::5]
    model = MaxEntFilter(effort=0.1, random_state=0)
    expected = model.fit(train).score(held)
    score = model.fit(dd.from_pandas(train, 5)).score(dd.from_pandas(held, 2))
    assert score == pytest.approx(expected, abs=0.02)


def test_only_statistics_travel(client, monkeypatch):
    X = da.random.default_rng(0).normal(size=(400_000, 8), chunks=(50_000, 8)).persist()
    fold, sizes = DaskPartitions.fold, []

    def measured(self, work, *arguments):
        sizes.append(len(pickle.dumps(result := fold(self, work, *arguments))))
        return result

    monkeypatch.setattr(DaskPartitions, "fold", measured)
    Whitening().fit(X)
    assert len(sizes) == 2 and sum(sizes) < X.nbytes / 1000


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_commands(cluster, table, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "BATCH_CELLS", 2**14)
    table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
    there = ("--scheduler", cluster.scheduler_address)
    run("fit", name, "-o", "here.npz", "--effort", 0.1)
    run("fit", name, "-o", "there.npz", "--effort", 0.1, *there)
    assert load("there.npz").score(table) == pytest.approx(load("here.npz").score(table), abs=0.02)
    run("encode", "here.npz", name, "-o", "code.parquet", *there)
    assert_allclose(pl.read_parquet("code.parquet"), load("here.npz").transform(table))
    for command in [
        ("decode", "here.npz", "code.parquet"),
        ("score", "here.npz", name),
        ("impute", "here.npz", name, "--draws", 2),
        ("sample", "here.npz", "-n", 5000),
    ]:
        assert run(*command, *there) == run(*command)
    for command in [("whiten",), ("unmix",), ("map", "--no-figure", "--shape", 3)]:
        run(*command, name, "--columns", "x,count", "-o", "here.npy")
        run(*command, name, "--columns", "x,count", "-o", "there.npy", *there)
        assert np.isclose(np.load("there.npy"), np.load("here.npy"), atol=1e-3).mean() > 0.999


def test_a_lost_worker_changes_nothing(client, recording, monkeypatch):
    X = da.from_array(recording, (2500, 5))
    expected = InfomaxICA(random_state=0).fit(X).components_
    victim, fold, passes = min(client.run(os.getpid).values()), DaskPartitions.fold, []

    def interrupted(self, work, *arguments):
        passes.append(self)
        if len(passes) != 8:
            return fold(self, work, *arguments)

        def fatal(part, first_row):
            if os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)
            return work(part, first_row)

        return fold(self, fatal, *arguments)

    monkeypatch.setattr(DaskPartitions, "fold", interrupted)
    assert np.array_equal(InfomaxICA(random_state=0).fit(X).components_, expected)
    assert victim not in client.run(os.getpid).values()
