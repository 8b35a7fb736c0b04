"""What `everything.py` runs: a job, its cost, and the generated inputs."""

from harness import timed  # isort: skip

import ctypes
import functools
import gc
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import numpy as np
import polars as pl
from scipy.signal import lfilter

SEED = 907
NO_ROWS = (0,)  # The sizes of a job that takes none.
_PATIENCE = 0.03


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Peer(NamedTuple):
    name: str
    cost: Callable[[int], Cost]
    n_sizes: int = 3


class Job(NamedTuple):
    name: str
    sizes: tuple[int, ...]
    ours: Callable[[int], Cost]
    peer: Peer | None = None


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def in_process(prepare):
    """From a function that readies a call on so many rows, one that gives the call's cost.

    Its first call is not counted, since it loads kernels. Quick calls give the best of several.
    """
    warm = False

    def cost(size):
        nonlocal warm
        work = prepare(size)
        if not warm:
            work()
            warm = True
        gc.freeze()  # Or a collection of all that the peers imported may fall within the call.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        before = _megabytes("VmRSS")
        seconds = timed(work)[1]
        peak = _megabytes("VmHWM") - before
        repeats = min(int(_PATIENCE / seconds) + 1, 20) if seconds < 10 * _PATIENCE else 0
        return Cost(min(seconds, timed(work, repeats)[1]) if repeats else seconds, max(peak, 0))

    return cost


@functools.lru_cache(6)
def curved(n_rows, width=10):
    """Skewed, curved functions of a few causes, which fall in six clusters."""
    shape, rng = np.random.default_rng([SEED, width]), np.random.default_rng([SEED, width, n_rows])
    n_causes = 3 + width // 8
    causes = shape.normal(0, 1.5, (6, n_causes))[rng.integers(6, size=n_rows)]
    causes += rng.normal(size=causes.shape)
    X = causes @ shape.normal(0, n_causes**-0.5, (n_causes, width))
    X[:, ::3] = np.exp(X[:, ::3] / 3)
    X[:, 1::3] += np.sin(2 * X[:, 1::3])
    X += 0.3 * rng.standard_normal(X.shape, np.float32)
    return X


def wide(width):
    return functools.partial(curved, width=width)


def single(n_rows, width=10):
    return curved(n_rows, width).astype(np.float32)


def gappy(n_rows, width=20):
    """With a fifth of the cells blank, so that few rows share a pattern."""
    blank = np.random.default_rng(SEED).random((n_rows, width)) < 0.2
    return np.where(blank, np.nan, curved(n_rows, width))


def polars_frame(n_rows, width=10):
    return pl.DataFrame(curved(n_rows, width), [f"x{j}" for j in range(width)])


def pandas_frame(n_rows, width=10):
    return polars_frame(n_rows, width).to_pandas()


def records(n_rows, n_labels=5):
    """Numbers beside a count, a price with many zeros, a column with blanks and two of text."""
    X = curved(n_rows)
    names = pl.Series([f"place {i}" for i in range(n_labels)])
    return polars_frame(n_rows).select(
        pl.nth(range(5)).round(5),
        visits=np.floor(np.abs(4 * X[:, 5])).astype(int),
        price=np.maximum(20 * X[:, 7], 0).round(2),
        depth=pl.Series(np.where(X[:, 6] > 2, np.nan, X[:, 8].round(3))).fill_nan(None),
        place=names.gather((np.abs(X[:, 2]) * n_labels / 2).astype(int) % n_labels),
        grade=pl.Series(list("abc")).gather(np.digitize(X[:, 9], [0.8, 1.4])),
    )


def drifted_records(n_rows):
    """Other rows, whose prices have risen by a tenth."""
    return records(n_rows + 1)[1:].with_columns((pl.col("price") * 1.1).round(2))


def pandas_records(n_rows):
    return records(n_rows).to_pandas()


def many_labels(n_rows):
    return records(n_rows, n_labels=200)


@functools.lru_cache(3)
def signals(n_rows, width=16):
    """A linear mixture of heavy-tailed sources."""
    mixing = np.random.default_rng([SEED, width]).normal(size=(width, width))
    return np.random.default_rng([SEED, n_rows]).laplace(size=(n_rows, width)) @ mixing


def talkers(n_rows):
    """Two sources that rise and fall, each reaching two microphones with its own delay."""
    rng = np.random.default_rng([SEED, n_rows])
    loudness = rng.exponential(size=(n_rows // 2000 + 1, 2)).repeat(2000, axis=0)[:n_rows] ** 2
    a, b = (loudness * rng.normal(size=loudness.shape)).T
    return np.column_stack([a + 0.7 * np.roll(b, 5), 0.6 * np.roll(a, 9) + b])


def driven(n_rows):
    """A series, and one with a memory that follows it a row later."""
    source, luck = np.random.default_rng([SEED, n_rows]).normal(size=(2, n_rows))
    return np.column_stack([source, lfilter([1], [1, -0.6], np.tanh(np.roll(source, 1)) + luck)])


def recording(n_rows):
    """MNE's `Raw`, at 200 Hz. Its first two channels are near the eyes."""
    import mne

    mne.set_log_level("error")
    names = "Fp1 Fp2 F7 F3 F4 F8 T7 C3 C4 T8 P7 P3 P4 P8 O1 O2"
    return mne.io.RawArray(signals(n_rows).T * 1e-5, mne.create_info(names.split(), 200, "eeg"))


def sparse_pixels(n_rows):
    """Images of 6 x 6 pixels, each a few of twelve overlapping shapes."""
    rng = np.random.default_rng(SEED)
    shapes = rng.random((12, 36)) < 0.2
    return ((rng.random((n_rows, 12)) < 0.15) @ shapes).astype(float)


@functools.cache
def lexicon(n_words, seed=0):
    """Words and phones of a made-up language, with digraphs and letters that depend on the next."""
    rng = np.random.default_rng([SEED, seed])
    onsets = [*zip("bdfglmnprstv", "BDFGLMNPRSTV", strict=True), ("sh", "SH"), ("x", "K S")]
    vowels = [*zip("aeiou", "AEIOU", strict=True), ("ea", "I"), ("oo", "U"), ("y", "A I")]
    entries = {}
    while len(entries) < n_words:
        parts = []
        for _ in range(rng.integers(2, 5)):
            vowel = vowels[rng.integers(len(vowels))]
            hard_or_soft = ("c", "S" if vowel[0][0] in "eiy" else "K")
            parts += [[*onsets, hard_or_soft][rng.integers(len(onsets) + 1)], vowel]
        letters, phones = zip(*parts, strict=True)
        entries["".join(letters)] = " ".join(phones).split()
    return list(entries), list(entries.values())
