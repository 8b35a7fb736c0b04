"""Every way of storing rows gives the answer that memory gives."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from infomax import InfomaxChannel, InfomaxICA, KohonenMap, MaxEntFilter, Whitening
from infomax.rows import blocks
from infomax.rows.checks import KnownColumns, check_rows

ARRAYS = ["memmap", "npy", "dask", "unknown chunks", "empty chunks"]
FRAMES = ["parquet", "folder", "lazy", "dask frame"]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def store(tmp_path):
    def stored(X, how):
        if how in ("memmap", "npy"):
            np.save(path := tmp_path / "rows.npy", X)
            return path if how == "npy" else np.load(path, mmap_mode="r")
        if how in ARRAYS:
            chunks = ((0, 7, 0, len(X) - 7), -1) if how == "empty chunks" else (1100, 2)
            array = da.from_array(X, chunks)
            unknown = ((np.nan,) * array.numblocks[0], array.chunks[1])
            return array.map_blocks(np.asarray, chunks=unknown) if "unknown" in how else array
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        if how == "parquet":
            frame.set_axis(np.arange(len(frame)) ** 2).to_parquet(tmp_path / "rows.parquet")
            return str(tmp_path / "rows.parquet")
        if how == "folder":
            dd.from_pandas(frame, 12).to_parquet(tmp_path / "set")
            return tmp_path / "set"
        return pl.from_pandas(frame).lazy() if how == "lazy" else dd.from_pandas(frame, 7)

    return stored


def quick_filter(**settings):
    return MaxEntFilter(effort=0.1, random_state=0, **settings)


@pytest.mark.parametrize("how", ARRAYS + FRAMES)
def test_rows(store, recording, how):
    rows = check_rows(KnownColumns(), store(recording, how), reset=True).map(np.negative)
    memory = blocks.ArrayRows(-recording)
    assert rows.n_rows == len(recording)
    assert_array_equal(*(r.sample(300, np.random.default_rng(1)) for r in (rows, memory)))
    assert_array_equal(rows.collect(), -recording)
    assert_allclose(rows.cached().sum(lambda block: block.sum(axis=0)), -recording.sum(axis=0))
    count, first = rows.find(lambda block: block[:, 0] < -17, limit=9)
    assert count == np.sum(recording[:, 0] > 17) > 9
    assert_array_equal(first, np.flatnonzero(recording[:, 0] > 17)[:9])


def test_a_sample_of_very_many_rows_is_even_and_distinct(rng):
    positions = blocks.draw_positions(2**23, 200_000, rng)
    assert len(set(positions.tolist())) == 200_000
    assert_allclose([positions[:50_000].mean(), positions.mean()], 2**22, rtol=0.01)


@pytest.mark.parametrize("how", ARRAYS + FRAMES)
@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (Whitening(), 1e-10),
        (InfomaxChannel(2), 1e-10),
        (InfomaxICA(random_state=0), 1e-3),
        (KohonenMap((4, 4), standardize=True, random_state=0), 1e-4),
    ],
    ids=lambda value: type(value).__name__,
)
def test_numeric_models(store, recording, how, model, tolerance):
    expected, X = model.fit(recording).transform(recording), store(recording, how)
    assert_allclose(np.asarray(model.fit(X).transform(X)), expected, atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def fitted():
    return {}


@pytest.mark.parametrize("how", FRAMES)
def test_mixed_table(store, table, how, fitted):
    memory = fitted.get("table") or fitted.setdefault("table", quick_filter().fit(table))
    X = store(table, how)
    model = quick_filter().fit(X)
    assert [repr(replace(c, frame_type=None)) for c in model.columns_] == [
        repr(replace(c, frame_type=None)) for c in memory.columns_
    ]
    assert model.columns_[0].labels == ["elm", "oak", "yew"]
    assert model.score(X) == pytest.approx(memory.score(table), abs=0.02)
    assert "chosen on 2,0" in model.summary()
    assert_allclose(np.asarray(memory.transform(X)), memory.transform(table))
    filled = memory.impute(X)
    filled = filled.compute() if how == "dask frame" else filled
    assert_allclose(filled["y"], memory.impute(table)["y"])


@pytest.mark.parametrize("how", ["npy", "unknown chunks"])
def test_filter_on_arrays(store, recording, how):
    X = recording[:6000, :2]
    expected = quick_filter().fit(X).score(X)
    assert quick_filter().fit(store(X, how)).score(store(X, how)) == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("how", ["memory", "lazy", "dask frame"])
def test_what_only_a_few_late_rows_show(store, rng, how):
    n = 60_000
    frame = pd.DataFrame({"size": rng.exponential(size=n), "flat": 0.0, "late": np.nan})
    frame = frame.assign(share=rng.random(n), label="usual", code=1, flag=False)
    frame.iloc[-2] = [-0.5, 2.5, 1.5, 1.5, "rare", 7, True]
    frame.iloc[-1] = [0.5, -1.25, 3.25, 0.5, "rare", 7, True]
    model = quick_filter(kinds={"code": "category"})
    model.fit(frame if how == "memory" else store(frame, how))
    size, flat, late, share, label, code, flag = model.columns_
    assert size.low <= -0.5 and share.high >= 1.5
    assert flat.is_number and flat.low <= -1.25 and late.is_number
    assert (label.labels, code.labels, flag.labels) == (["rare", "usual"], [1, 7], [0, 1])
    back = model.inverse_transform(model.transform(frame[-2:]))
    assert_allclose(np.asarray(back[["size", "flat", "late"]]), frame.iloc[-2:, :3], atol=1e-6)
    assert np.mean(np.asarray(model.sample(2000, random_state=0)["flat"]) == 0) > 0.99


def test_a_third_value_outside_the_sample_is_no_flag(rng):
    X = np.c_[rng.normal(size=60_000), 2 * rng.integers(2, size=60_000)]
    X[-1, 1] = 1
    assert not quick_filter().fit(X).distribution_.density.columns[1].is_flag


def test_rows_beyond_the_sample_improve_the_model(rng):
    X = rng.normal(size=(110_000, 4))
    for j in range(1, 4):
        X[:, j] = 1.5 * np.sin(2 * X[:, j - 1]) + 0.3 * X[:, j]
    few, many = (MaxEntFilter(random_state=0).fit(X[:n]) for n in (2000, 100_000))
    assert many.score(X[100_000:]) > few.score(X[100_000:]) + 0.03


@pytest.mark.parametrize("how", ["lazy", "dask frame"])
def test_text_of_many_words(store, rng, how):
    n = 12_000
    moments = pd.date_range("2024-01-01", periods=n, freq="min").strftime("%Y-%m-%d %H:%M")
    numerals = rng.normal(size=n).astype(str)
    frame = pd.DataFrame({"name": [f"u{i}" for i in range(n)], "when": moments, "x": numerals})
    model = quick_filter().fit(store(frame, how))
    assert model.column_kinds_ == {"name": "ignored", "when": "date", "x": "continuous"}
    made = model.sample(20_000, random_state=0)
    assert len(set(made["name"]) - set(frame["name"])) == 20_000
    assert all(len(text) == len(moments[0]) for text in made["when"])
    frame.loc[11_000, "x"] = "oops"
    with pytest.raises(ValueError, match="'oops' in row 11000 "):
        quick_filter().fit(store(frame, how))


@pytest.mark.parametrize("how", ARRAYS + FRAMES)
@pytest.mark.parametrize(
    "model", [Whitening(), InfomaxICA(), KohonenMap(), quick_filter()], ids=str
)
def test_a_bad_cell_is_placed(store, recording, how, model):
    X = recording.copy()
    X[17_123, 3] = np.inf
    with pytest.raises(ValueError, match=r"row 17123 \(counting from 0\), column '?x?3'? is inf"):
        model.fit(store(X, how))


def test_a_bad_cell_in_a_lazy_result_is_placed(store, recording):
    X = recording.copy()
    X[1105, 3] = np.nan
    model = Whitening().fit(recording)
    for how, place in [("dask", "row 1105 "), ("unknown chunks", "row 5 .* of partition 1,")]:
        code = model.transform(store(X, how))
        with pytest.raises(ValueError, match=place):
            code.compute()


def test_results_on_dask_are_lazy(table, recording):
    def refuse(*_, **__):
        raise AssertionError("Something was computed.")

    frame, array = dd.from_pandas(table[table.columns[::-1]], 3), da.from_array(recording, 7000)
    model, ica = quick_filter().fit(table), InfomaxICA(random_state=0).fit(recording)
    som, white = KohonenMap((3, 3)).fit(recording), Whitening().fit(recording)
    with dask.config.set(scheduler=refuse):
        decoded, scores = (
            model.inverse_transform(model.transform(frame)),
            model.score_samples(frame),
        )
        imputed = model.set_params(output="imputed").transform(frame)
        restored, units = ica.inverse_transform(ica.transform(array)), som.predict(array)
        densities = white.score_samples(array)
    assert restored.chunks == array.chunks
    assert_allclose(restored, recording)
    assert_array_equal(units, som.predict(recording))
    assert_allclose(densities, white.score_samples(recording))
    assert_allclose(scores.compute(), model.score_samples(table))
    assert decoded.compute()["kind"].tolist() == table["kind"].tolist()
    assert not imputed.compute().isna().any().any()


@pytest.mark.parametrize("how", ["memmap", "parquet"])
def test_large_results_go_to_disk_and_no_copy_is_made(store, rng, how, monkeypatch):
    X = rng.normal(size=(600_000, 4)).astype(np.float32)
    stored = store(X, how)
    white, model = Whitening(n_jobs=1).fit(stored), quick_filter(n_jobs=1).fit(stored)
    model.score(stored)
    monkeypatch.setattr(blocks, "MEMORY_BYTES", 2**18)
    tracemalloc.start()
    code, scores = white.transform(stored), model.score_samples(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert isinstance(code, np.memmap) and scores.shape == (len(X),)
    assert_allclose(code, (X - white.mean_) @ white.components_.T, atol=1e-5)


def test_unseen_labels_are_named_in_parts(table):
    model = quick_filter().fit(table[:-3])
    with pytest.warns(UserWarning, match="'yew'"):
        model.score(pl.from_pandas(table).lazy())


def test_refusals(tmp_path, table):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1\x15 and no more")
    for X, message in [
        (tmp_path / "a.csv", "not Parquet or .npy"),
        (tmp_path / "cut.parquet", "cannot be read"),
        (dd.from_pandas(table, 2), "'kind' holds String"),
        (pl.LazyFrame({"a": [1.0]}), "At least 2 rows"),
        (da.zeros(5), "2 dimensions"),
    ]:
        with pytest.raises(ValueError, match=message):
            Whitening().fit(X)
    for X in (da.zeros((0, 2)), pl.LazyFrame(schema={"a": pl.Float64})):
        with pytest.raises(ValueError, match="no rows"):
            KohonenMap().fit(X)


def test_dask_is_not_imported_until_it_is_used(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n2,1\n4,4\n")
    script = (
        "import sys, infomax.cli; infomax.MaxEntFilter, infomax.KohonenMap;"
        "infomax.cli.main(['whiten', 'a.csv'], standalone_mode=False);"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_masked_cells_of_a_dask_array_are_blank(rng):
    X = np.ma.masked_array(rng.normal(size=(300, 2)), rng.random((300, 2)) < 0.1)
    X.data[X.mask] = -999
    model = quick_filter().fit(lazy := da.from_array(X, (100, 2)))
    assert repr(model.columns_) == repr(quick_filter().fit(X).columns_)
    assert_allclose(model.impute(lazy).compute(), model.impute(X))
    with pytest.raises(ValueError, match="is blank"):
        Whitening().fit(lazy)
