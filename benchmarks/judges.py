"""How generated rows are judged, and the sequential CART that they are judged beside."""

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier


def is_label(column):
    return not (column.dtype.is_numeric() or column.dtype.is_temporal())


def as_numbers(column):
    """Labels by their rank in frequency, and blanks as NaN."""
    if not is_label(column):
        return column.to_physical().cast(pl.Float64).to_numpy().clip(-1e38, 1e38)  # For float32.
    text = column.cast(pl.String).alias("text")
    ranked = text.drop_nulls().value_counts().sort("count", "text", descending=True)["text"]
    return text.replace_strict(ranked, range(len(ranked)), default=None).cast(pl.Float64).to_numpy()


def as_features(table):
    """Numbers for boosted trees, and which of them stand for labels."""
    X = np.column_stack([as_numbers(column) for column in table])
    return X, np.array([is_label(column) and column.n_unique() < 255 for column in table])


def stacked(*tables):
    return pl.concat([table[tables[0].columns] for table in tables], how="vertical_relaxed")


def detection_auc(real, generated, seed=0):
    """Of default XGBoost in threefold cross-validation, with 100 labels a column one-hot."""
    parts = []
    for column in stacked(real, generated):
        values = as_numbers(column)[:, None]
        parts.append(
            values == np.arange(min(column.n_unique(), 100)) if is_label(column) else values
        )
    X, y = np.hstack(parts, dtype=np.float32), np.repeat([0, 1], [len(real), len(generated)])
    scores = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y):
        judge = XGBClassifier(n_jobs=1).fit(X[train], y[train])
        scores.append(roc_auc_score(y[test], judge.predict_proba(X[test])[:, 1]))
    return float(np.mean(scores))


def closeness(train, held, generated, most=2000):
    """The share of generated rows nearer a training row than a held-out one. Ties count half."""
    size = min(len(train), len(held))
    generated, columns = generated.head(most), []
    for column in stacked(train.sample(size, seed=0), held.head(size), generated):
        values = as_numbers(column)
        if not is_label(column) and column.count():
            deciles = np.nanquantile(values[: 2 * size], np.arange(1, 10) / 10)
            values = np.where(np.isnan(values), -1, np.searchsorted(deciles, values))
        columns.append(np.nan_to_num(values, nan=-1).astype(np.int16))
    distances = np.zeros((len(generated), 2 * size), np.int16)
    for values in columns:
        distances += values[2 * size :, None] != values[: 2 * size]
    to_train, to_held = distances[:, :size].min(1), distances[:, size:].min(1)
    return float(np.mean((to_train < to_held) + (to_train == to_held) / 2))


def share_of_copies(train, rows):
    both = stacked(train, rows).hash_rows().to_numpy()
    return float(np.isin(both[len(train) :], both[: len(train)]).mean())


def sequential_cart(table, n, seed=0):
    """synthpop's method: each value is copied from a training row in the same leaf of a tree."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([as_numbers(column) for column in table])
    X = np.where(np.isnan(X), np.nanmin(X, axis=0, initial=0) - 1, X)
    donors = np.empty((n, table.width), int)
    donors[:, 0] = rng.integers(len(X), size=n)
    for j in range(1, table.width):
        kind = DecisionTreeClassifier if is_label(table[:, j]) else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=seed).fit(X[:, :j], X[:, j])
        leaves, wanted = tree.apply(X[:, :j]), tree.apply(X[donors[:, :j], np.arange(j)])
        order = np.argsort(leaves)
        first, last = (leaves[order].searchsorted(wanted, side) for side in ("left", "right"))
        donors[:, j] = order[rng.integers(first, last)]
    return pl.DataFrame([column.gather(donors[:, j]) for j, column in enumerate(table)])
