"""Every column given the rest of its row, beside a histogram gradient-boosting model for each.

python benchmarks/prediction.py [unseen | everyday | published | TABLE ...]

Labels are judged by log loss, and numbers by the pinball loss of three quantiles. A column that
either side predicts all but exactly is timed, but not judged.
"""

import sys
import warnings

from harness import print_table, timed

import numpy as np  # isort: skip
import polars as pl
from judges import as_features, as_numbers, is_label, stacked
from real_data import chosen_groups, mixed
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from infomax import MaxEntFilter

LEVELS = np.array([0.1, 0.5, 0.9])
MOST_LABELS, FEWEST_VALUES = 30, 30
TRIVIAL = 0.05  # Of the loss without any other column.


def log_loss(labels, chances, truth):
    places = {label: place for place, label in enumerate(labels)}
    found = np.c_[chances, np.zeros(len(chances))][
        np.arange(len(truth)), [places.get(t, -1) for t in truth]
    ]
    return -np.log(np.maximum(found, 1e-6)).mean()


def pinball(quantiles, truth):
    errors = truth[:, None] - quantiles
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def boosted_loss(train, held, name, early_stopping):
    X, is_category = as_features(stacked(train, held).drop(name))
    settings = {
        "categorical_features": is_category,
        "early_stopping": early_stopping,
        "random_state": 0,
    }
    seen, unseen, y = X[: len(train)], X[len(train) :], train[name].to_numpy()
    if is_label(train[name]):
        model = HistGradientBoostingClassifier(**settings).fit(seen, y)
        return log_loss(model.classes_, model.predict_proba(unseen), held[name])
    models = [
        HistGradientBoostingRegressor(loss="quantile", quantile=q, **settings) for q in LEVELS
    ]
    quantiles = np.column_stack([model.fit(seen, y).predict(unseen) for model in models])
    return pinball(quantiles, as_numbers(held[name]))


def compare_column(model, train, held, name):
    train, held = train.drop_nulls(name), held.drop_nulls(name)
    row, conditional = (
        {"is label": is_label(train[name]), "coverage": None},
        model.conditional(held, name),
    )
    if row["is label"]:
        chances, seconds = timed(lambda: conditional.probabilities)
        ours = log_loss(conditional.labels, chances, held[name])
        plain = stats.entropy(train[name].value_counts()["count"])
    else:
        (quantiles, seconds), truth = (
            timed(lambda: conditional.quantiles(LEVELS)),
            as_numbers(held[name]),
        )
        ours, plain = pinball(quantiles, truth), pinball(np.quantile(train[name], LEVELS), truth)
        low, high = quantiles[:, 0], quantiles[:, 2]
        if np.mean((truth == low) | (truth == high)) < 0.05:  # Ties leave coverage undefined.
            row["coverage"] = np.mean((low <= truth) & (truth <= high))
    theirs, their_seconds = timed(lambda: boosted_loss(train, held, name, "auto"))
    if len(train) <= 10_000 and (
        not row["is label"] or train[name].value_counts()["count"].min() > 1
    ):
        theirs = min(theirs, boosted_loss(train, held, name, True))  # The peer's better setting.
    ratio = ours / theirs if min(ours, theirs) > TRIVIAL * plain else None
    return row | {"ratio": ratio, "seconds": seconds, "their seconds": their_seconds}


def is_target(column):
    if is_label(column):
        return (
            2 <= column.drop_nulls().n_unique() <= MOST_LABELS
            and column.value_counts()["count"].min() > 1
        )
    return column.dtype.is_numeric() and column.n_unique() >= FEWEST_VALUES


def compare(name):
    train, held = mixed(name)
    model, seconds = timed(lambda: MaxEntFilter(n_jobs=1, random_state=0).fit(train))
    kinds = model.column_kinds_
    train, held = (part[list(model.get_feature_names_out())] for part in (train, held))
    targets = [
        c.name for c in train if is_target(c) and is_label(c) == (kinds[c.name] == "category")
    ]
    rows = [{"table": name, "column": c} | compare_column(model, train, held, c) for c in targets]
    return [row | {"seconds": row["seconds"] + seconds / len(rows)} for row in rows]


def summary(name, rows):
    rows = pl.DataFrame(rows, infer_schema_length=None)
    judged = rows.drop_nulls("ratio")
    labels, numbers = judged.filter("is label"), judged.filter(~pl.col("is label"))
    return {
        "table": name,
        "labels": len(labels),
        "log loss, over the peer's": stats.gmean(labels["ratio"]),
        "numbers": len(numbers),
        "pinball loss, over the peer's": stats.gmean(numbers["ratio"]),
        "80% coverage": numbers["coverage"].cast(float).mean(),
        "times the peer's speed": rows["their seconds"].sum() / rows["seconds"].sum(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare("credit")  # Loads the kernels.
    for names in chosen_groups(sys.argv[1:]):
        found = {name: compare(name) for name in names}
        found["all"] = [row for rows in found.values() for row in rows]
        print_table([summary(*entry) for entry in found.items()])
