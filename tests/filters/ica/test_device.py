"""The GPU's path, run on NumPy, and on a strict array API whose device the host cannot read."""

import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from infomax import InfomaxICA
from infomax.filters.ica import passes
from infomax.filters.ica.densities import LogCosh
from infomax.filters.ica.passes import Card, CardPasses, CpuPasses
from infomax.rows.blocks import ArrayRows


def strict_card(free=2**30):
    xp = pytest.importorskip("array_api_strict")
    return Card(
        xp,
        lambda array: xp.asarray(array, device=xp.Device("device1")),
        lambda array: np.from_dlpack(array.to_device(xp.Device("CPU_DEVICE"))),
        lambda: free,
    )


def as_cupy(available):
    """NumPy, with the few names that only CuPy has."""
    return SimpleNamespace(
        **vars(np),
        asnumpy=np.asarray,
        is_available=lambda: available,
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
        cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (2**30, 2**31))),
    )


@pytest.fixture
def X(rng):
    sources = np.hstack([rng.laplace(size=(5000, 10)), rng.uniform(size=(5000, 2))])
    return sources @ rng.normal(size=(12, 12))


@pytest.mark.parametrize(
    "settings", [{}, {"tol": 1e-9}, {"orthogonal": True}, {"adaptive": True}, {"n_starts": 2}]
)
def test_a_card_finds_what_the_processor_does(X, settings, monkeypatch):
    expected = InfomaxICA(random_state=0, **settings).fit(X)
    monkeypatch.setattr(passes, "open_cuda", strict_card)
    model = InfomaxICA(random_state=0, device="cuda", **settings).fit(X)
    assert model.converged_
    assert model.score(X) == pytest.approx(expected.score(X), abs=1e-4)
    np.testing.assert_allclose(model.transform(X), expected.transform(X), atol=0.02)


@pytest.mark.parametrize(("free", "sent_again"), [(2**30, 0), (300_000, 1876), (0, 5000)])
def test_rows_that_exceed_the_card_are_sent_again_for_each_pass(X, free, sent_again):
    sent = []
    card = Card(np, lambda array: sent.append(array) or array, np.asarray, lambda: free)
    rows, asked = ArrayRows(X.astype(np.float32)), (np.eye(12), LogCosh(np.ones(12, int)), True)
    on_card = CardPasses(card, rows, np.float32)
    sent.clear()
    means = zip(on_card.means(*asked), CpuPasses(rows, np.float32).means(*asked), strict=True)
    for found, expected in means:
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    assert sum(blocks.size // 12 for blocks in sent if blocks.ndim == 3) == pytest.approx(
        sent_again, abs=2
    )


def test_parts_of_files_overflow_a_small_card(X, tmp_path, monkeypatch):
    for number, part in enumerate(pl.from_numpy(X).iter_slices(1000)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr("infomax.rows.parquet._part_rows", lambda width: 1000)
    monkeypatch.setattr("infomax.rows.partitions.MEMORY_BYTES", 0)
    monkeypatch.setattr(passes, "open_cuda", lambda: strict_card(150_000))
    model = InfomaxICA(random_state=0, device="cuda").fit(tmp_path)
    expected = InfomaxICA(random_state=0).fit(X)
    np.testing.assert_allclose(model.components_, expected.components_, atol=1e-3)


def test_cupy_is_opened_or_the_message_says_what_is_missing(X, monkeypatch, tmp_path):
    model = InfomaxICA(device="cuda")
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ModuleNotFoundError, match="cuda extra"):
        model.fit(X)
    monkeypatch.setitem(sys.modules, "cupy", as_cupy(available=False))
    with pytest.raises(ValueError, match="no GPU"):
        model.fit(X)
    monkeypatch.setitem(sys.modules, "cupy", as_cupy(available=True))
    assert model.fit(X).converged_
    with pytest.raises(ValueError, match="no checkpoint"):
        model.fit(X, checkpoint=tmp_path / "c")
