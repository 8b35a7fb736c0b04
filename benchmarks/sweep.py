"""Every method of the table model on real tables drawn at random, and samples beside CART's.

python benchmarks/sweep.py [--seed 0] [--skip 0] [--count 300] [package/table ...]
"""

import argparse
import tempfile
import traceback
import warnings
from pathlib import Path

from harness import print_table, timed

import numpy as np  # isort: skip
import pandas as pd
import polars as pl
from judges import closeness, detection_auc, sequential_cart
from r_tables import as_polars, drawn_names, split_r_table
from real_csv_files import BLANKS_AMONG_VALUES

import infomax
from infomax.plot import write_report

MOST_ROWS = 6000
FEWEST_JUDGED = 50  # Held-out rows.


def text(column):
    return column.astype("string").fillna("").str.strip().replace(list(BLANKS_AMONG_VALUES), "")


def same(a, b):
    if pd.api.types.is_numeric_dtype(a) and pd.api.types.is_numeric_dtype(b):
        return np.allclose(a.astype(float), b.astype(float), 0, 1e-7 * a.abs().max(), True)
    return text(a).eq(text(b)).all()


def faults_of_queries(model, train, held, modelled):
    if not np.isfinite(model.score_samples(pd.concat([train, held]))).all():
        yield "a score is not finite"
    back = model.inverse_transform(model.transform(train))
    yield from (f"{c} does not decode" for c in modelled if not same(train[c], back[c]))
    holed = held.head(200).copy()
    holed[modelled] = holed[modelled].mask(
        np.random.default_rng(0).random(holed[modelled].shape) < 0.1
    )
    filled = model.impute(holed, everywhere=True)
    for c in modelled:
        if filled[c].isna().any() and train[c].notna().any():
            yield f"{c} is not filled"
        if not same(holed[c][present := text(holed[c]) != ""], filled[c][present]):
            yield f"impute changes {c}"
    if np.isinf(model.explain(held.head(200)).surprise).any():
        yield "a surprise is not finite"


def faults_of_samples(model, train, drawn, modelled):
    if list(drawn.columns) != list(train.columns):
        yield "samples have other columns"
    rates = np.isnan(model.transform(train)).mean(0)  # Some texts, such as "NA", are blanks too.
    for c, rate in zip(modelled, rates, strict=True):
        real, made = train[c], drawn[c]
        if made.dtype != real.dtype:
            yield f"{c} is {made.dtype}, not {real.dtype}"
        elif pd.api.types.is_numeric_dtype(real) and not same(
            made, made.clip(real.min(), real.max())
        ):
            yield f"{c} leaves its range"
        if abs(made.isna().mean() - rate) > 0.03 + 2 * np.sqrt(rate * (1 - rate) / len(train)):
            yield f"{c} is {made.isna().mean():.0%} blank, not {rate:.0%}"
    yield from (f"samples break {rule}" for rule in infomax.compare(train, drawn).broken_rules)


def faults_of_files(model, train, drawn):
    infomax.odd_rows(train, 5, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        write_report(model, train, Path(folder) / "report.html")
        infomax.save(model, path := Path(folder) / "model.npz")
        if not infomax.load(path).sample(len(drawn), random_state=0).equals(drawn):
            yield "the saved model draws other rows"


def judged(train, held, generate):
    """The mean AUC over a few draws, and closeness. Small tables get more draws."""
    draws = [generate(len(held), seed) for seed in range(int(np.clip(1500 // len(held), 1, 5)))]
    auc = np.mean([detection_auc(held, rows, seed) for seed, rows in enumerate(draws)])
    return auc, closeness(train, held, pl.concat(draws, how="vertical_relaxed"))


def beside_cart(model, train, held, modelled):
    train, held = (as_polars(part[modelled]) for part in (train, held))
    ours = judged(
        train, held, lambda n, seed: as_polars(model.sample(n, random_state=seed)[modelled])
    )
    cart = judged(train, held, lambda n, seed: sequential_cart(train, n, seed))
    return dict(
        zip(["ours", "our closeness", "CART", "CART's closeness"], ours + cart, strict=True)
    )


def examine(name):
    train, held = split_r_table(name, MOST_ROWS)
    row = {"table": name, "shape": train.shape, "faults": []}
    try:
        model, row["seconds"] = timed(
            lambda: infomax.MaxEntFilter(n_jobs=1, random_state=0).fit(train)
        )
    except ValueError as error:
        return row | {"refused": str(error)}
    modelled, drawn = list(model.get_feature_names_out()), model.sample(2000, random_state=0)
    row["faults"] += faults_of_queries(model, train, held, modelled)
    row["faults"] += faults_of_samples(model, train, drawn, modelled)
    row["faults"] += faults_of_files(model, train, drawn)
    return row | (beside_cart(model, train, held, modelled) if len(held) >= FEWEST_JUDGED else {})


def summarise(rows):
    rated = pl.DataFrame([row for row in rows if "ours" in row]).drop("shape", "faults")
    print_table(rated.sort(pl.col("CART") - pl.col("ours")).head(10).to_dicts())
    counts = {
        "tables": len(rows),
        "refused": sum("refused" in row for row in rows),
        "with a fault": sum(bool(row["faults"]) for row in rows),
        "judged": len(rated),
        "our AUC is lower": (rated["ours"] < rated["CART"]).sum(),
    }
    print_table([counts | rated.drop("table").mean().row(0, named=True)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("names", nargs="*")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in options.names or drawn_names(options.seed)[options.skip :][: options.count]:
        try:
            rows.append(examine(name))
        except Exception:
            rows.append({"table": name, "faults": [traceback.format_exc(-3)]})
        if rows[-1]["faults"] or "refused" in rows[-1]:
            print(name, rows[-1].get("refused") or rows[-1]["faults"], flush=True)
    if any("ours" in row for row in rows):
        summarise(rows)
