"""Filling blanks beside scikit-learn's imputers: 15% of numeric cells hidden at random.

Usage: python benchmarks/imputation.py [MOST_ROWS]
"""

import sys
import warnings

from harness import print_table, timed  # isort: skip

import numpy as np
import polars.selectors as cs
from real_data import TABLES, anomaly_set, table
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from infomax import MaxEntFilter


def tables():
    for name in TABLES:
        yield name, table(name).select(cs.numeric()).drop_nulls().to_numpy()
    yield "cardio, 300 rows", anomaly_set("cardio")[::6][:300, :20]
    yield "parkinsons, 300 rows", table("parkinsons_updrs.data").to_numpy()[::19][:300, 2:]
    yield "breast cancer, 300 rows", load_breast_cancer().data[:300, :20]
    yield "diabetes", load_diabetes().data
    yield "wine cultivars", load_wine().data


def hide(X, most_rows):
    """Standardised rows, and a copy with blanks."""
    rng = np.random.default_rng(0)
    X = rng.permutation(X.astype(float))[:most_rows]
    X = (X - X.mean(0)) / np.where(X.std(0) > 0, X.std(0), 1)
    return X, np.where(rng.random(X.shape) < 0.15, np.nan, X)


def peers():
    trees = ExtraTreesRegressor(50, random_state=0)
    return {
        "trees": IterativeImputer(trees, max_iter=5, random_state=0),
        "iterative": IterativeImputer(random_state=0),
        "neighbours": KNNImputer(),
    }


def compare(name, X, holed):
    blank = np.isnan(holed)
    model, fit_seconds = timed(lambda: MaxEntFilter(random_state=0).fit(holed))
    filled, fill_seconds = timed(lambda: model.impute(holed))
    _, lower, upper = model.impute(holed, interval=0.9)
    mean = np.mean(model.impute(holed, draws=20, random_state=0), axis=0)
    results = {
        label: timed(lambda peer=peer: peer.fit_transform(holed)) for label, peer in peers().items()
    }

    def error(filled, power):
        return np.mean(np.abs(filled - X)[blank] ** power)

    return {
        "table": name,
        "rows x columns": f"{len(X):,} x {X.shape[1]}",
        "ours": error(filled, 1),
        **{label: error(theirs, 1) for label, (theirs, _) in results.items()},
        "over the best peer's": error(filled, 1) / min(error(f, 1) for f, _ in results.values()),
        "squared, of 20 draws' mean": error(mean, 2)
        / min(error(f, 2) for f, _ in results.values()),
        "ours, s": fit_seconds + fill_seconds,
        "times the trees' speed": results["trees"][1] / (fit_seconds + fill_seconds),
        "90% coverage": ((lower <= X) & (upper >= X))[blank].mean(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    most_rows = int(sys.argv[1]) if sys.argv[1:] else None
    holed = hide(load_wine().data, None)[1]
    MaxEntFilter().fit(holed).impute(holed)
    print_table(rows := [compare(name, *hide(X, most_rows)) for name, X in tables()])
    print_table([{key: stats.gmean([row[key] for row in rows]) for key in list(rows[0])[2:]}])
