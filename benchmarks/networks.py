"""Maps, their clusters, streaming PCA and competitive learning, beside their peers.

    pip install xpysom && pip install --no-deps flowsom
    INFOMAX_DATA=... python benchmarks/networks.py [maps clusters streaming competitive]

Times are the least CPU seconds of a few runs on one thread, after compilation.
"""

from harness import data_dir, print_table, timed  # isort: skip

import importlib.util
import math
import runpy
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import real_data
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, MiniBatchKMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import IncrementalPCA
from sklearn.metrics import adjusted_rand_score, f1_score

from infomax import CompetitiveNetwork, KohonenMap, StreamingPCA

SIDE = 20
SEEDS = (10, 11, 12)


def patches(n_rows, side=8, centred=False):
    """Grey patches. `centred` removes each one's mean."""
    X = real_data.patches(n_rows, side, np.random.default_rng(1)) / 255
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


def over_seeds(work, measure, seeds=SEEDS):
    """The mean of the measures over the seeds, followed by the least time."""
    runs = [timed(partial(work, seed)) for seed in seeds]
    return *np.mean([measure(result) for result, _ in runs], axis=0), min(t for _, t in runs)


def fed(model, X):
    for start in range(0, len(X), 1000):
        model.partial_fit(X[start : start + 1000])
    return model


def map_errors(X, units):
    distances = cdist(X, units)
    rows, columns = np.divmod(np.argpartition(distances, 1, axis=1)[:, :2], math.isqrt(len(units)))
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


def flowsom_map(kernel, X, seed, side=SIDE, passes=5):
    """What FlowSOM's SOMEstimator does, without its final labelling."""
    places = np.indices((side, side)).reshape(2, -1).T
    gaps = cdist(places, places, "chebyshev")
    start = X[np.random.default_rng(seed).choice(len(X), side**2, replace=False)]
    radii = np.quantile(gaps, 0.67), 0
    return kernel(X, start, gaps, (0.05, 0.01), radii, side**2, passes, seed=seed)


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


def populations():
    """Rows and their classes, with -1 for none. In a table of two classes, class 1 is rare."""
    cells = pl.read_parquet(data_dir() / "tables/cells.parquet")
    X, gates = cells.drop("gate").to_numpy().astype(float), cells["gate"].to_numpy()
    gated = gates != "Unlabeled"
    yield "cells", X, np.where(gated, np.unique(gates, return_inverse=True)[1], -1)
    for gate in np.unique(gates[gated]):
        inside, others = np.flatnonzero(gates == gate), np.flatnonzero(gates != gate)
        kept = np.r_[others, inside[: len(others) // 99]]
        yield f"cells with 1% {gate}", X[kept], np.where(gated, gates == gate, -1)[kept]
    for name in ("31_satimage-2", "25_musk", "38_thyroid", "32_shuttle"):
        table = np.load(data_dir() / f"tables/anomaly/{name}.npz")
        X, y = table["X"].astype(float), table["y"]
        yield f"{name[3:]} ({y.mean():.0%} rare)", (X - X.mean(axis=0)) / X.std(axis=0), y


def our_clusters(X, seed):
    som = KohonenMap(random_state=seed).fit(X)
    return som.components_, som.cluster_units(10)


def flowsom_clusters(kernel, X, seed):
    """FlowSOM's defaults: 10 x 10 units, ten passes, and average linkage."""
    units = flowsom_map(kernel, X, seed, side=10, passes=10)
    return units, AgglomerativeClustering(10, linkage="average").fit_predict(units)


def cluster_scores(X, classes, found):
    """The map's errors, and the adjusted Rand index or else the rare class's best F1."""
    (units, merged), known = found, classes >= 0
    given, classes = merged[cdist(X[known], units).argmin(axis=1)], classes[known]
    if classes.max() > 1:
        return *map_errors(X, units), adjusted_rand_score(classes, given)
    return *map_errors(X, units), max(f1_score(classes, given == each) for each in set(given))


def clusters():
    flowsom, rows = partial(flowsom_clusters, flowsom_kernel()), []
    for name, X, classes in populations():
        found = [
            over_seeds(partial(tool, X), partial(cluster_scores, X, classes), range(100, 110))
            for tool in (our_clusters, flowsom)
        ]
        measures = ["Quantisation", "Topographic", "Agreement"]
        rows.append({"Ten clusters": named(name, X), **compared(measures, *found, "FlowSOM")})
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


if __name__ == "__main__":
    sections = {section.__name__: section for section in (maps, clusters, streaming, competitive)}
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
