"""Filling labels beside LightGBM and `miceforest`, and the coverage of multiple imputation.

python benchmarks/imputation_mixed.py labels [unseen | everyday | TABLE ...]
python benchmarks/imputation_mixed.py coverage [REPEATS]
"""

import sys
import warnings

from harness import print_table, timed

import numpy as np  # isort: skip
import pandas as pd
import polars as pl
from judges import as_numbers, is_label
from real_data import chosen_groups, mixed
from scipy import stats

from infomax import MaxEntFilter

HIDDEN, MOST_ROWS, MOST_LABELS = 0.15, 5000, 60


def hidden(table, mask):
    return table.select(
        pl.when(pl.Series(~m)).then(c) for c, m in zip(table.columns, mask.T, strict=True)
    )


def by_ours(holed, labels):
    filled = MaxEntFilter(n_jobs=1, random_state=0).fit(holed).impute(holed, everywhere=True)
    return {name: filled[name].to_numpy() for name in labels}


def by_lightgbm(frame, labels):
    """One model a column, from the others with their blanks."""
    from lightgbm import LGBMClassifier

    filled = {}
    for name in labels:
        rest, is_known = frame.drop(columns=name), frame[name].notna()
        model = LGBMClassifier(n_jobs=1, verbose=-1).fit(rest[is_known], frame[name][is_known])
        filled[name] = model.predict(rest)
    return filled


def by_miceforest(frame, labels):
    from miceforest import ImputationKernel

    kernel = ImputationKernel(frame, random_state=0, mean_match_candidates=0)
    kernel.mice(2, n_jobs=1)
    return {name: kernel.complete_data()[name].to_numpy() for name in labels}


def label_accuracy(name):
    table = mixed(name)[0].head(MOST_ROWS)
    kinds = MaxEntFilter(trees=False, effort=0.05).fit(table).column_kinds_
    usable = [
        c
        for c in table
        if (
            kinds[c.name] == "category" and c.n_unique() <= MOST_LABELS
            if is_label(c)
            else kinds[c.name] not in ("ignored", "constant")
        )
    ]
    table = pl.DataFrame([c.cast(pl.String) if is_label(c) else c for c in usable])
    table.columns = [f"c{j}" for j in range(table.width)]
    mask = (np.random.default_rng(0).random(table.shape) < HIDDEN) & table.select(
        pl.all().is_not_null()
    ).to_numpy()
    holed, labels = hidden(table, mask), [c.name for c in table if is_label(c)]
    frame = pd.DataFrame(
        {c.name: pd.Categorical(c.to_list()) if is_label(c) else as_numbers(c) for c in holed}
    )
    row, masks = {"table": name}, dict(zip(table.columns, mask.T, strict=True))
    for label, fill, given in [
        ("ours", by_ours, holed),
        ("LightGBM", by_lightgbm, frame),
        ("miceforest", by_miceforest, frame),
    ]:
        filled, row[f"{label}, s"] = timed(lambda fill=fill, given=given: fill(given, labels))
        hits = [(filled[c] == table[c].to_numpy())[masks[c]] for c in labels]
        row[label] = 100 * np.concatenate(hits).mean()
    return row


def labels(*names):
    label_accuracy("credit")  # Loads the kernels.
    for group in chosen_groups(names or ["unseen", "everyday"]):
        rows = pl.DataFrame([label_accuracy(name) for name in group])
        print_table(pl.concat([rows, rows.mean().fill_null("mean")]).to_dicts())


def regression(table):
    """Of log income on age, sex, a degree and full-time work: coefficients and their variances."""
    terms = table.select(
        one=pl.lit(1.0),
        age=pl.col("age"),
        male=pl.col("gender") == "Male",
        degree=pl.col("educcat").is_in(["Bachelor", "Graduate"]),
        full_time=pl.col("wrkstat") == "Full-Time",
    )
    X, y = terms.cast(pl.Float64).to_numpy(), np.log(table["realrinc"].to_numpy())
    coefficients, squares = np.linalg.lstsq(X, y)[:2]
    return coefficients, squares / (len(X) - X.shape[1]) * np.linalg.inv(X.T @ X).diagonal()


def coverage(repeats="200", rows=500, draws=10):
    """Rubin's rules on samples of `gss`, with income and degree more often hidden over age 45."""
    columns = ["realrinc", "age", "gender", "educcat", "wrkstat", "prestg10", "childs", "year"]
    people = pl.concat(mixed("gss"))[columns].drop_nulls()
    truth, rng, covered, plainly = regression(people)[0], np.random.default_rng(0), [], []
    for seed in range(int(repeats)):
        sample = people.sample(rows, with_replacement=True, seed=seed)
        chances = np.where(sample["age"].to_numpy() > 45, 0.45, 0.2)[:, None] * np.isin(
            columns, ["realrinc", "educcat"]
        )
        holed = hidden(sample, rng.random(sample.shape) < chances)
        tables = (
            MaxEntFilter(n_jobs=1, random_state=seed)
            .fit(holed)
            .impute(holed, draws=draws, random_state=seed)
        )
        estimates, variances = map(np.array, zip(*map(regression, tables), strict=True))
        within, between = variances.mean(0), (1 + 1 / draws) * estimates.var(0, ddof=1)
        reach = stats.t.ppf(0.975, (draws - 1) * (1 + within / between) ** 2) * np.sqrt(
            within + between
        )
        covered.append(np.abs(estimates.mean(0) - truth) < reach)
        whole, variance = regression(sample)
        plainly.append(np.abs(whole - truth) < 1.96 * np.sqrt(variance))
    names = ["constant", "age", "male", "degree", "full time"]
    print_table(
        [
            {"": label, **dict(zip(names, np.mean(hits, 0), strict=True))}
            for label, hits in [("imputed", covered), ("with no blanks", plainly)]
        ]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"labels": labels, "coverage": coverage}[sys.argv[1]](*sys.argv[2:])
