"""InfomaxICA beside Picard, FastICA, MNE's infomax and AMICA, from raw rows, on one thread.

    pip install python-picard "jamica[jax]" mne
    export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=8000000000    # Picard is faster so.
    python benchmarks/ica.py plain extended --data eeg audio --seeds 0 1 2

Every result is judged from its unmixing matrix alone, by the float64 code in this file.
"""

import argparse
import functools
import time
import tracemalloc
import warnings
from itertools import combinations
from pathlib import Path

from harness import data_dir, print_table, timed

# isort: split
import numpy as np
import real_data
from scipy import integrate, stats
from scipy.io import wavfile

import infomax


def eeg(runs, channels=slice(None)):
    import mne

    parts = []
    for run in runs:
        path = data_dir() / "signals" / f"eegmmidb_S001R{run:02}.edf"
        signals = mne.io.read_raw_edf(path, verbose="error").get_data()[channels, :-80]
        parts.append(mne.filter.filter_data(signals, 160, 1, None, verbose="error").T)
    return np.ascontiguousarray(np.vstack(parts))


def patches(side, count):
    return real_data.patches(count, side, np.random.default_rng(0), shuffled=False) / 255


def recordings():
    paths = sorted((data_dir() / "signals").glob("*.wav"))
    return np.column_stack([wavfile.read(path)[1] / 2**15 for path in paths])


def audio(seed=0):
    return recordings() @ np.random.default_rng(seed).normal(size=(5, 5))


DATA = {
    "eeg": lambda: eeg([3]),
    "eeg-32": lambda: eeg([4], slice(None, None, 2)),
    "eeg-4": lambda: eeg([4]),
    "eeg-8": lambda: eeg([8]),
    "eeg-two": lambda: eeg([5, 7]),
    "eeg-all": lambda: eeg(range(3, 9)),
    "patches-8": lambda: patches(8, 50_000),
    "patches-12": lambda: patches(12, 30_000),
    "audio": audio,
}


def ours(X, seed, tol, **settings):
    model = infomax.InfomaxICA(tol=tol, random_state=seed, **settings).fit(X)
    return model.components_, model.n_iter_


def picard(X, seed, tol, **settings):
    from picard import picard as solve

    whitener, rotation, _, n_iter = solve(
        X.T, tol=tol, max_iter=2000, random_state=seed, return_n_iter=True, **settings
    )
    return rotation @ whitener, n_iter


def fastica(X, seed, tol):
    from sklearn.decomposition import FastICA

    # Its tolerance is on the turn of a step, so it stops at a gradient of its own.
    model = FastICA(max_iter=1000, whiten_solver="eigh", random_state=seed).fit(X)
    return model.components_, model.n_iter_


def whitened(X):
    variances, axes = np.linalg.eigh(np.cov(X.T))
    whitener = (axes / np.sqrt(variances)).T
    return (X - X.mean(0)) @ whitener.T, whitener


def mne_infomax(X, seed, tol):
    from mne.preprocessing import infomax as solve

    white, whitener = whitened(X)
    unmixing, n_iter = solve(white, max_iter=500, rng=seed, return_n_iter=True, verbose="error")
    return unmixing @ whitener, n_iter


def amica(X, seed, tol):
    import jamica

    white, whitener = whitened(X)
    _, unmixing, _, n_iter = jamica.amica(white.T, random_state=seed, return_n_iter=True)
    return unmixing @ whitener, n_iter


def log_cosh(y):
    return np.logaddexp(y, -y) - np.log(2)


def log_mass(sign):
    return np.log(integrate.quad(lambda y: np.exp(-y * y / 2 - sign * log_cosh(y)), -30, 30)[0])


def judge(X, unmixing, model):
    """The largest entry of the relative gradient, and the model's measure of fit in nats a row."""
    Y = (X - X.mean(0)) @ unmixing.T
    log_det, tanh = np.linalg.slogdet(unmixing)[1], np.tanh(Y)
    signs = np.sign((1 - tanh**2).mean(0) * Y.var(0) - (tanh * Y).mean(0))
    if model == "adaptive":
        removed = stats.differential_entropy(X).sum() - stats.differential_entropy(Y).sum()
        return np.nan, removed + log_det
    if model == "plain":
        score, energy = tanh, (log_cosh(Y).mean(0) + np.log(np.pi)).sum()
    else:
        score = signs * tanh + Y
        energy = (signs * log_cosh(Y) + Y**2 / 2).mean(0).sum() + sum(map(log_mass, signs))
    gradient = score.T @ Y / len(Y) - np.eye(len(signs))
    if model == "orthogonal":
        # At a fixed variance the likelihood mostly counts the sub-Gaussian sources.
        contrast = np.abs(log_cosh(Y).mean(0) - stats.norm.expect(log_cosh)).sum()
        return np.abs(gradient - gradient.T).max() / 2, contrast
    return np.abs(gradient).max(), log_det - energy


# A contest: the model judged, our settings, the peer, and whether we stop at the peer's gradient.
CONTESTS = {
    "plain": ("plain", {"extended": False}, functools.partial(picard, ortho=False), False),
    "extended": ("extended", {}, functools.partial(picard, ortho=False, extended=True), False),
    "picard-o": ("orthogonal", {"orthogonal": True}, functools.partial(picard, ortho=True), False),
    "fastica": ("orthogonal", {"orthogonal": True}, fastica, True),
    "mne": ("extended", {}, mne_infomax, True),
    "amica": ("adaptive", {"adaptive": True}, amica, False),
}


def run_peer(peer, X, seed, tol, kept):
    if kept and kept.exists():
        with np.load(kept) as earlier:
            return earlier["unmixing"], int(earlier["n_iter"]), float(earlier["seconds"])
    peer(X[::10, :3], seed, tol)  # Imports are not timed.
    (unmixing, n_iter), seconds = timed(lambda: peer(X, seed, tol))
    if kept:
        np.savez(kept, unmixing=unmixing, n_iter=n_iter, seconds=seconds)
    return unmixing, n_iter, seconds


def kept_file(name, data, seed, options):
    return options.keep and options.keep / f"{name}-{data}-{seed}-{options.tol}.npz"


def contest(name, data, X, seed, options):
    model, settings, peer, match_gradient = CONTESTS[name]
    kept = kept_file(name, data, seed, options)
    theirs, their_steps, their_time = run_peer(peer, X, seed, options.tol, kept)
    their_gradient, their_fit = judge(X, theirs, model)
    tol = float(their_gradient) if match_gradient else options.tol
    ours(X[::10, :3], seed, tol, **settings)  # Loads or compiles the kernels.
    (unmixing, steps), seconds = timed(lambda: ours(X, seed, tol, **settings))
    gradient, fit = judge(X, unmixing, model)
    return {
        "contest": name,
        "data": data,
        "seed": seed,
        "peer s (steps)": f"{their_time:.2f} ({their_steps})",
        "our s (steps)": f"{seconds:.3f} ({steps})",
        "speed-up": their_time / seconds,
        "peer gradient": f"{their_gradient:.0e}",
        "our gradient": f"{gradient:.0e}",
        "peer nats": f"{their_fit:.4f}",
        "our gain": f"{fit - their_fit:+.4f}",
    }


def recurrence(data, X, options):
    """How many components correlate above 0.95 with one from each of two other seeds."""

    def recurring(matrices):
        sources = [X @ unmixing.T for unmixing in matrices]
        sources = [stats.zscore(Y) / np.sqrt(len(X)) for Y in sources]
        recurs = [
            [np.abs(a.T @ b).max(axis=1) > 0.95 for b in sources if b is not a] for a in sources
        ]
        return float(np.mean([np.sum(a & b) for each in recurs for a, b in combinations(each, 2)]))

    peer = CONTESTS["extended"][2]
    kept = [kept_file("extended", data, seed, options) for seed in options.seeds]
    runs = zip(options.seeds, kept, strict=True)
    fits = {"Picard": [run_peer(peer, X, seed, options.tol, file)[0] for seed, file in runs]}
    for name, settings in {"default": {}, "adaptive": {"adaptive": True}}.items():
        fits[name] = [ours(X, seed, options.tol, **settings)[0] for seed in options.seeds]
    return {"data": data} | {name: recurring(matrices) for name, matrices in fits.items()}


def recovery(seed):
    sources = infomax.InfomaxICA(random_state=seed).fit_transform(audio(seed))
    match = np.abs(np.corrcoef(recordings().T, sources.T)[:5, 5:])
    return {"mixing": seed, "least correlation": f"{match.max(1).min():.5f}"}


def memory(seed, n_rows=1_000_000, n_channels=256):
    rng = np.random.default_rng(seed)
    mixing, X = rng.normal(size=(n_channels, n_channels)), np.empty((n_rows, n_channels))
    for block in np.array_split(X, 100):
        block[:] = rng.laplace(size=block.shape) @ mixing.T
    ours(X[:2000, :3], seed, 1e-7)
    tracemalloc.start()
    start = time.process_time()
    unmixing, steps = ours(X, seed, 1e-7)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shares = (unmixing @ mixing) ** 2
    return {
        "input": f"{n_rows} x {n_channels}",
        "extra memory / input": peak / X.nbytes,
        "seconds": seconds,
        "steps": steps,
        "least correlation": f"{np.sqrt(shares.max(1) / shares.sum(1)).min():.5f}",
    }


def main():
    solo = {"recovery": recovery, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="+", choices=[*CONTESTS, "recurrence", *solo])
    parser.add_argument("--data", nargs="+", choices=DATA, default=["eeg", "audio"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--tol", type=float, default=1e-7)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse peer runs")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message=".*did not converge")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    contests = [job for job in options.jobs if job in CONTESTS]
    for data in options.data if contests else []:
        X = DATA[data]()
        print_table([contest(c, data, X, s, options) for c in contests for s in options.seeds])
    if "recurrence" in options.jobs:
        print_table([recurrence(data, DATA[data](), options) for data in options.data])
    for job in options.jobs:
        if job in solo:
            print_table([solo[job](seed) for seed in options.seeds])


if __name__ == "__main__":
    main()
