"""Maps, streaming PCA and competitive learning beside their peers, and the published experiments.

    pip install xpysom && pip install --no-deps flowsom
    INFOMAX_DATA=... python benchmarks/networks.py [maps streaming competitive published]

Times are the least CPU seconds of a few runs on one thread, after compilation.
"""

from harness import data_dir, print_table, timed  # isort: skip

import importlib.util
import runpy
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import datasets
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import IncrementalPCA

from infomax import CompetitiveNetwork, FoldiakNetwork, KohonenMap, LateralPCA, StreamingPCA

SIDE = 20
SEEDS = (10, 11, 12)


def patches(n_rows, side=8, centred=False):
    """Grey patches. `centred` removes each one's mean."""
    X = datasets.patches(n_rows, side, np.random.default_rng(1)) / 255
    return X - X.mean(axis=1, keepdims=True) if centred else X


def tables(n_rows):
    rng = np.random.default_rng(1)
    yield "patches", patches(n_rows)
    yield "centred patches", patches(n_rows, centred=True)
    centres = rng.normal(0, 2, (30, 64))
    yield "30 clusters", centres[rng.integers(30, size=n_rows)] + rng.normal(size=(n_rows, 64))
    yield "htru2", np.load(data_dir() / "splits/htru2.npz")["train"].astype(float)
    yield "digits", load_digits().data


def named(name, X):
    return f"{name}, {len(X):,} x {X.shape[1]}"


def over_seeds(work, measure):
    """The mean of the measures over the seeds, followed by the least time."""
    runs = [timed(partial(work, seed)) for seed in SEEDS]
    return *np.mean([measure(result) for result, _ in runs], axis=0), min(t for _, t in runs)


def fed(model, X):
    for start in range(0, len(X), 1000):
        model.partial_fit(X[start : start + 1000])
    return model


def map_errors(X, units):
    distances = cdist(X, units)
    rows, columns = np.divmod(np.argpartition(distances, 1, axis=1)[:, :2], SIDE)
    apart = np.maximum(np.ptp(rows, axis=1), np.ptp(columns, axis=1)) > 1
    return distances.min(axis=1).mean(), apart.mean()


def our_map(algorithm, X, seed):
    return KohonenMap((SIDE, SIDE), algorithm=algorithm, random_state=seed).fit(X).components_


def xpysom(X, seed):
    from xpysom import XPySom

    settings = {"sigma": 5, "sigmaN": 1, "decay_function": "linear", "std_coeff": 1}
    som = XPySom(SIDE, SIDE, X.shape[1], random_seed=seed, xp=np, **settings)
    som.pca_weights_init(X)
    som.train(X, 5)
    return som


def xpysom_map(X, seed):
    return xpysom(X, seed).get_weights().reshape(SIDE**2, -1)


def flowsom_kernel():
    # Importing the package would need its whole cytometry stack, so only its kernel is loaded.
    if not (found := importlib.util.find_spec("flowsom")):
        raise ModuleNotFoundError("No module named 'flowsom'")
    return runpy.run_path(str(Path(found.origin).parent / "models/_som.py"))["SOM"]


def flowsom_map(kernel, X, seed):
    """What FlowSOM's SOMEstimator does, with five passes and without its final labelling."""
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    gaps = cdist(places, places, "chebyshev")
    start = X[np.random.default_rng(seed).choice(len(X), SIDE**2, replace=False)]
    return kernel(X, start, gaps, (0.05, 0.01), (np.quantile(gaps, 0.67), 0), SIDE**2, 5, seed=seed)


def maps():
    flowsom = partial(flowsom_map, flowsom_kernel())
    for algorithm, peer, peer_map in [
        ("batch", "XPySom", xpysom_map),
        ("online", "FlowSOM", flowsom),
    ]:
        rows = []
        for name, X in tables(20_000):
            X = X.astype(np.float32) if algorithm == "batch" else X
            ours = over_seeds(partial(our_map, algorithm, X), partial(map_errors, X))
            theirs = over_seeds(partial(peer_map, X), partial(map_errors, X))
            rows.append(
                {
                    f"{algorithm.capitalize()} map": named(name, X),
                    **compared(["Quantisation", "Topographic"], ours, theirs, peer),
                }
            )
        print_table(rows)


def compared(measures, ours, theirs, peer):
    pairs = zip([*measures, "Seconds"], ours, theirs, strict=True)
    row = {f"{name} (ours / {peer})": f"{a:.4g} / {b:.4g}" for name, a, b in pairs}
    return row | {"Speed-up": f"{theirs[-1] / ours[-1]:.1f}"}


def streams():
    rng = np.random.default_rng(1)
    for X in (patches(200_000), patches(10_000, side=32)):
        yield "patches", X
        yield "sorted by brightness", X[np.argsort(X.sum(axis=1))]
        X[3] += 1e4 * rng.normal(size=X.shape[1])
        yield "early outlier", X
    yield (
        "8 sources in noise",
        rng.normal(size=(6000, 600)) * np.r_[np.linspace(3, 2, 8), [1] * 592],
    )
    yield "patches", patches(50_000, side=4)


def streamed_components(kind, X):
    return fed(kind(8), X).components_


def streaming():
    rows = []
    for name, X in streams():
        axes = np.linalg.eigh(np.cov(X.T))[1][:, -8:]
        found = []
        for kind, repeats in [(StreamingPCA, 3), (IncrementalPCA, 1 + 2 * (X.shape[1] < 100))]:
            W, seconds = timed(partial(streamed_components, kind, X), repeats)
            found.append((np.linalg.norm(W.T @ W - axes @ axes.T) / np.sqrt(8), seconds))
        rows.append({"Stream": named(name, X), **compared(["Error"], *found, "IncrementalPCA")})
    print_table(rows)

    rows = []
    for n_columns in (1000, 4000, 16_000):
        block, model = np.random.default_rng(1).normal(size=(1000, n_columns)), StreamingPCA(8)
        tracemalloc.start()
        model.partial_fit(block).partial_fit(block).transform(block[:1])
        rows.append({"Columns": n_columns, "Peak MB": tracemalloc.get_traced_memory()[1] / 1e6})
        tracemalloc.stop()
    print_table(rows)


def prototypes(kind, stream, X, seed):
    model = kind(64, random_state=seed)
    model = fed(model, X) if stream else model.fit(X)
    return model.cluster_centers_ if kind is MiniBatchKMeans else model.components_


def inertia_and_dead_units(X, units):
    squares = (X**2).sum(axis=1)[:, None] - 2 * X @ units.T + (units**2).sum(axis=1)
    return squares.min(axis=1).mean(), len(units) - len(np.unique(squares.argmin(axis=1)))


def competitive():
    rows = []
    for name, X in tables(200_000):
        for stream in (False, True)[: 1 + (name == "patches")]:
            found = [
                over_seeds(partial(prototypes, kind, stream, X), partial(inertia_and_dead_units, X))
                for kind in (CompetitiveNetwork, MiniBatchKMeans)
            ]
            rows.append(
                {
                    "64 units": named(name, X) + ", in blocks of 1,000" * stream,
                    **compared(["Inertia a row", "Dead units"], *found, "MiniBatchKMeans"),
                }
            )
    print_table(rows)


def thesis_rows(rng, n_rows, n_inputs):
    u = rng.uniform(-1, 1, (n_rows, n_inputs))
    return u * np.c_[np.ones(n_rows), np.cumprod(1 - abs(u), axis=1)[:, :-1]]


def published():
    rng = np.random.default_rng(1)
    bars = np.vstack([np.repeat(np.eye(8), 8, axis=1), np.tile(np.eye(8), 8)])
    learnt = []
    for seed in range(100):
        images = ((rng.random((3000, 16)) < 1 / 8) @ bars).clip(0, 1)
        weights = FoldiakNetwork(random_state=seed).fit(images).components_
        learnt.append(np.corrcoef(bars, weights)[:16, 16:].max(axis=1).min() > 0.8)
    print(f"FoldiakNetwork learnt all 16 bars in {sum(learnt)} of {len(learnt)} seeds.\n")

    rows = []
    for n_units, sweeps in [(2, 2.4), (3, 5.4), (5, 8.3)]:
        found = []
        for seed in range(10):
            X = thesis_rows(rng, 4000, max(4, n_units + 1))
            symmetric = LateralPCA(n_units, connections="symmetric", random_state=seed).fit(X)
            one_way = LateralPCA(n_units, record_every=20, random_state=seed).fit(X)
            sizes = abs(one_way.history_["lateral"]).max(axis=(1, 2))
            found.append((symmetric.settle(X).sweeps.mean(), sizes.max(), sizes[-1]))
        names = ["Sweeps", "Largest one-way weight, at its peak", "At the end"]
        medians = dict(zip(names, np.median(found, axis=0), strict=True))
        rows.append({"Units": n_units, "Published sweeps": sweeps, **medians})
    print_table(rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (maps, streaming, competitive, published)}
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
