"""Anomaly detection beside IsolationForest and nearest neighbours.

"Dirty" fits and scores all the rows. "Clean" fits half of the ordinary rows and scores the rest.
"""

from harness import data_dir, print_table, timed

# isort: split
import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from infomax import NoveltyDetector

SEEDS = 3
MOST_ROWS = 8000


def labelled_sets():
    """In the order of their numbers. Settings were chosen on the first, the third and so on."""
    paths = (data_dir() / "tables" / "anomaly").glob("*.npz")
    for path in sorted(paths, key=lambda path: int(path.stem.split("_")[0])):
        with np.load(path) as arrays:
            rows = np.random.default_rng(0).permutation(len(arrays["y"]))[:MOST_ROWS]
            yield path.stem.split("_")[1], arrays["X"][rows].astype(float), arrays["y"][rows] > 0


def broken_sets():
    """Every value of an anomaly is ordinary. Shuffling leaves some such rows ordinary too."""
    rng, n, odd = np.random.default_rng(0), 5000, 100
    x, noise = rng.normal(size=n), rng.normal(size=(n, 19))
    X = np.c_[x, x + 0.1 * noise[:, 0], noise[:, 1:]]
    X[:odd, :2] = rng.choice([-1, 1], (odd, 1)) * rng.uniform(0.5, 1.5, (odd, 1)) * [1, -1]
    yield "one pair of 20 columns opposed", X, np.arange(n) < odd
    angles = rng.uniform(0, 2 * np.pi, n)
    X = np.c_[np.cos(angles), np.sin(angles)] + 0.03 * noise[:, :2]
    X[:odd] = rng.uniform(-0.5, 0.5, (odd, 2))
    yield "inside a ring", X, np.arange(n) < odd
    tables = {
        "line": np.c_[x, x + 0.05 * noise[:, 0]],
        "parabola": np.c_[x, x**2 + 0.05 * noise[:, 0]],
        "two factors": noise[:, :2] @ rng.normal(size=(2, 8)) + 0.2 * noise[:, 2:10],
    }
    for name in ("abalone", "ccpp", "housing", "magic", "parkinsons", "satimage"):
        tables[name] = np.load(data_dir() / "splits" / f"{name}.npz")["train"]
    for name, X in tables.items():
        is_odd = np.arange(len(X)) < len(X) // 50
        yield f"{name}, shuffled", np.where(is_odd[:, None], rng.permuted(X, axis=0), X), is_odd


def by_neighbours(train, test, seed):
    """Mean distance in standard units, at the better count for each case: 50 dirty, 5 clean."""
    units = StandardScaler().fit(train).scale_
    index = NearestNeighbors(n_neighbors=50 if test is train else 5).fit(train / units)
    return -index.kneighbors(None if test is train else test / units)[0].mean(1)


METHODS = {
    "infomax": lambda train, test, seed: (
        NoveltyDetector(n_jobs=1, random_state=seed).fit(train).score_samples(test)
    ),
    "forest": lambda train, test, seed: (
        IsolationForest(random_state=seed).fit(train).score_samples(test)
    ),
    "neighbours": by_neighbours,
}


def measure(train, test, is_odd):
    """Each method's mean AUC and least CPU seconds."""
    for label, method in METHODS.items():
        runs = [timed(lambda m=method, s=seed: m(train, test, s)) for seed in range(SEEDS)]
        auc = np.mean([roc_auc_score(is_odd, -scores) for scores, _ in runs])
        yield label, auc, min(seconds for _, seconds in runs)


def compare(title, sets):
    rows = []
    for name, X, is_odd in sets:
        is_train = ~is_odd & (np.random.default_rng(0).permutation(len(X)) < len(X) / 2)
        dirty = list(measure(X, X, is_odd))
        clean = list(measure(X[is_train], X[~is_train], is_odd[~is_train]))
        rows.append(
            {title: f"{name}, {X.shape[0]:,} x {X.shape[1]}"}
            | {f"{label} dirty": auc for label, auc, _ in dirty}
            | {f"{label} clean": auc for label, auc, _ in clean}
            | {f"{label} s": seconds for label, _, seconds in dirty}
            | {"forest s / ours": dirty[1][2] / dirty[0][2]}
        )
    means = {key: np.mean([row[key] for row in rows]) for key in list(rows[0])[1:]}
    print_table([*rows, {title: "mean"} | means])


def scale():
    rng, rows = np.random.default_rng(0), []
    for shape in [(200, 10), (300_000, 10), (100_000, 30), (20_000, 60), (5000, 500)]:
        X = rng.standard_t(5, size=shape) @ rng.normal(size=(shape[1], shape[1]))
        rows.append({"shape": f"{shape[0]:,} x {shape[1]}"})
        for label in ("infomax", "forest"):
            rows[-1][f"{label} s"] = timed(lambda m=METHODS[label], X=X: m(X, X, 0), 3)[1]
    print_table(rows)


if __name__ == "__main__":
    labelled = list(labelled_sets())
    compare("tuned on", labelled[::2])
    compare("held out", labelled[1::2])
    compare("broken relations", broken_sets())
    scale()
