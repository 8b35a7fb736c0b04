"""Odd rows beside IsolationForest, with the anomalies left in the training rows."""

from harness import data_dir, print_table, timed

# isort: split
import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from infomax import NoveltyDetector

SEEDS = 3


def labelled_sets():
    for path in sorted((data_dir() / "tables" / "anomaly").glob("*.npz")):
        with np.load(path) as arrays:
            yield path.stem.split("_")[1], arrays["X"], arrays["y"]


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


def compare(sets):
    rows = []
    for name, X, is_odd in sets:
        row = {"set": name, "shape": f"{X.shape[0]:,} x {X.shape[1]}"}
        for label, detector in (("infomax", NoveltyDetector), ("forest", IsolationForest)):
            models = [detector(random_state=seed) for seed in range(SEEDS)]
            runs = [timed(lambda m=m, X=X: m.fit(X).score_samples(X)) for m in models]
            row[f"{label} AUC"] = np.mean([roc_auc_score(is_odd, -scores) for scores, _ in runs])
            row[f"{label} s"] = min(seconds for _, seconds in runs)
        rows.append(row | {"speed-up": row["forest s"] / row["infomax s"]})
    means = {key: np.mean([row[key] for row in rows]) for key in list(rows[0])[2:]}
    print_table([*rows, {"set": "mean", "shape": ""} | means])


if __name__ == "__main__":
    warm_up = np.random.default_rng(0).normal(size=(500, 3))
    print(f"First fit, with loading: {timed(lambda: NoveltyDetector().fit(warm_up))[1]:.1f} s\n")
    compare(labelled_sets())
    compare(broken_sets())
