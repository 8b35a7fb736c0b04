"""Accuracy and speed of the measures: python benchmarks/information.py [SECTION ...].

The sections are the functions in SECTIONS. Those beside a peer need it installed: ennemi,
infomeasure, frites or LightGBM. `selection` and the EEG of `noise` need INFOMAX_DATA.
"""

import functools
import importlib
import importlib.util
import itertools
import sys

from harness import data_dir, print_table, timed

# isort: split
import numpy as np
import polars as pl
from information_noise import DEPENDENT, INDEPENDENT, population
from information_tasks import (
    BEYOND_NORMAL,
    FURTHER,
    clustered,
    half_cube,
    paired,
    sparse,
    spiral,
    student,
)
from scipy.signal import lfilter
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_regression
from sklearn.metrics import get_scorer
from sklearn.neighbors import KDTree

from infomax import InformationSelector, mutual_information, transfer_entropy
from infomax.measures import information_matrix

SEED = 311


def root_mean_square(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def tasks():
    for group in (BEYOND_NORMAL, FURTHER):
        rows = []
        for seed, task in enumerate(group):
            x, y = task.draw(10_000, np.random.default_rng(seed))
            found, seconds = timed(lambda x=x, y=y: mutual_information(x, y))
            solved = abs(found.value - task.nats) <= max(0.05, 0.1 * task.nats)
            rows.append(
                {"task": task.name, "true": round(task.nats, 3) + 0.0}
                | {"estimate": found.value, "stderr": found.stderr, "method": found.method}
                | {"CPU s": seconds, "solved": solved}
            )
        print_table(rows)
        print(f"Solved {sum(row['solved'] for row in rows)} of {len(rows)}.\n")


def ksg_on_trees(x, y, k=3):
    """KSG on scikit-learn's trees, as NPEET computes it."""
    both = np.c_[x, y]
    radii = KDTree(both, metric="chebyshev").query(both, k + 1)[0][:, k] * (1 - 1e-12)
    near = [KDTree(v, metric="chebyshev").query_radius(v, radii, count_only=True) for v in (x, y)]
    return digamma(k) + digamma(len(x)) - digamma(near).sum(0).mean()


def default():
    """What the default's time buys: its root mean square error beside that of plain KSG."""
    rows = []
    for task in (
        paired(3, 0),
        sparse(3),
        half_cube(paired(3, 3)),
        student(3, 2),
        clustered(3),
        spiral(sparse(3)),
    ):
        for n, repeats in ((100, 20), (1000, 10), (10_000, 3)):
            draws = [task.draw(n, np.random.default_rng(seed)) for seed in range(repeats)]
            row = {"task": task.name, "true": task.nats + 0.0, "rows": n}
            for name, estimate in (("infomax", mutual_information), ("KSG", ksg_on_trees)):
                runs = [timed(lambda f=estimate, draw=draw: float(f(*draw))) for draw in draws]
                values, seconds = np.transpose(runs)
                row[f"{name} error"] = round(root_mean_square(values - task.nats), 3)
                row[f"{name} ms"] = round(1000 * np.median(seconds), 1)
            rows.append(row)
    print_table(rows)


def ksg():
    rows = []
    for task in (paired(1, 0.5), sparse(3)):
        x, y = task.draw(100_000, np.random.default_rng(0))
        peers = {"infomax": lambda x, y: mutual_information(x, y, method="ksg", n_neighbors=3)}
        peers["scikit-learn trees"] = ksg_on_trees
        if x.shape[1] == 1:
            peers["scikit-learn"] = lambda x, y: mutual_info_regression(x, y[:, 0])[0]
        if importlib.util.find_spec("ennemi"):
            peers["ennemi"] = importlib.import_module(
                "ennemi._entropy_estimators"
            )._estimate_single_mi
        if importlib.util.find_spec("infomeasure"):
            estimate = importlib.import_module("infomeasure").mutual_information
            peers["infomeasure"] = lambda x, y, f=estimate: f(x, y, approach="ksg", k=3)
        for name, peer in peers.items():
            peer(x[:500], y[:500])
            repeats = 3 if x.shape[1] == 1 else 1
            nats, seconds = timed(lambda f=peer, x=x, y=y: float(f(x, y)), repeats)
            rows.append(
                {"task": task.name, "true": task.nats, "by": name, "nats": nats, "CPU s": seconds}
            )
    print_table(rows)
    table = np.random.default_rng(0).normal(size=(20_000, 30))
    print(f"All pairs of 20,000 x 30: {timed(lambda: information_matrix(table))[1]:.1f} CPU s\n")


def noise():
    """False findings in independent data: above two standard errors, and by p-value."""
    import mne

    paths = sorted((data_dir() / "signals").glob("*.edf"))
    runs = [mne.io.read_raw_edf(path, verbose="error").get_data() * 1e6 for path in paths]

    def eeg(n, rng):
        first, second = (runs[j] for j in rng.choice(len(runs), 2, replace=False))
        return [rng.choice(run)[rng.integers(run.shape[1] - n) :][:n] for run in (first, second)]

    rows = []
    for seed, (name, draw) in enumerate((INDEPENDENT | {"EEG of different runs": eeg}).items()):
        rng, row, p_values = np.random.default_rng([SEED, seed]), {"kind": name}, []
        for n, repeats in ((100, 100), (1000, 100), (10_000, 30)):
            found = [mutual_information(*draw(n, rng), permutations=19) for _ in range(repeats)]
            row[f"{n} rows"] = np.mean([each.value > 2 * each.stderr for each in found])
            p_values += [each.p_value for each in found]
        rows.append(row | {f"p ≤ {p}": np.mean(np.array(p_values) <= p) for p in (0.05, 0.2, 0.5)})
    print_table(rows)


def errors():
    """How often two standard errors cover the truth, and how often a lower bound is declared."""
    rows = []
    for seed, task in enumerate(DEPENDENT):
        rng, row = np.random.default_rng([SEED, seed]), {"task": task.name, "true": task.nats}
        for n in (300, 1000, 3000):
            found = [mutual_information(*task.draw(n, rng)) for _ in range(60)]
            values, stderr, bound = np.transpose(
                [(f.value, f.stderr, f.is_lower_bound) for f in found]
            )
            row[f"covered, {n}"] = round(np.mean(np.abs(values - task.nats) <= 2 * stderr), 2)
            row[f"bounds, {n}"] = round(bound.mean(), 2)
            row[f"stderr / error, {n}"] = round(
                stderr.mean() / root_mean_square(values - task.nats), 1
            )
        rows.append(row)
    print_table(rows)


def neurons():
    """Root mean square error in nats for 8 stimuli, beside the Gaussian copula of frites."""
    from frites.core import gcmi_model_1d_cd

    rows = []
    for peak, size in itertools.product((2, 10), (1, 2, 4, 8)):
        task, row = population(size, peak), {"neurons": size, "peak rate": peak}
        for trials in (10, 40):
            rng, found = np.random.default_rng([SEED, size, trials]), []
            for _ in range(60):
                counts, stimulus = task.draw(8 * trials, rng)
                # frites breaks ties by position, so sorted trials would leak their stimulus to it.
                order = rng.permutation(len(stimulus))
                theirs = gcmi_model_1d_cd(counts[order].T.astype(float), stimulus[order])
                found.append([mutual_information(counts, stimulus).value, theirs * np.log(2)])
            for name, values in zip(("infomax", "frites"), np.transpose(found), strict=True):
                row[f"{name}, {trials} trials"] = round(root_mean_square(values - task.nats), 3)
        rows.append(row | {"true": task.nats})
    print_table(rows)


def transfer():
    """Transfer entropy on 10,000 rows: its error over 20 draws, and 200 permutations of one."""
    import infomeasure

    def theirs(source, target, permutations=0):
        estimator = infomeasure.estimator(source, target, measure="te", approach="ksg")
        if permutations:
            estimator.statistical_test(permutations, method="permutation_test")
        return estimator.global_val()

    rows = []
    for memory, coupling, bend in ((0.5, 0.5, np.positive), (0.9, 0.2, np.exp)):
        rng, draws = np.random.default_rng(SEED), []
        for _ in range(20):
            source, luck = rng.standard_normal((2, 10_000))
            target = lfilter([1], [1, -memory], coupling * np.roll(source, 1) + luck)
            draws.append((bend(source), target))
        nats = np.log1p(coupling**2) / 2
        for name, estimate in (("infomax", transfer_entropy), ("infomeasure", theirs)):
            values = np.array([float(estimate(*draw)) for draw in draws])
            seconds = timed(functools.partial(estimate, *draws[0], permutations=200))[1]
            error = root_mean_square(values - nats)
            rows.append({"true": nats, "by": name, "error": error, "CPU s": seconds})
    print_table(rows)


def selection():
    """The test score of a boosted model on six columns: R², or minus the log loss of a label."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows = []
    for name, target in (
        ("everyday/hotel", "avg_price_per_room"),
        ("everyday/ames", "Sale_Price"),
        ("published/adult", "income"),
        ("published/beijing", "pm2.5"),
        ("published/shoppers", "Revenue"),
        ("published/default", "LIMIT_BAL"),
    ):
        parts = [
            pl.read_parquet(data_dir() / f"mixed/{name}_{p}.parquet") for p in ("train", "test")
        ]
        table, n = (
            pl.concat(parts).with_columns(pl.selectors.temporal().to_physical()),
            len(parts[0]),
        )
        y, X = table[target].to_numpy(), table.drop(target)
        coded = X.with_columns(pl.selectors.string().cast(pl.Categorical)).to_pandas()
        is_label = not table[target].dtype.is_numeric()
        boosted = (LGBMClassifier if is_label else LGBMRegressor)(
            importance_type="gain", n_jobs=1, verbose=-1
        )
        scorer, row = get_scorer("neg_log_loss" if is_label else "r2"), {"table": name}
        InformationSelector(6).fit(X[:200], y[:200])
        ours, our_time = timed(functools.partial(InformationSelector(6).fit, X[:n], y[:n]))
        trees, their_time = timed(functools.partial(boosted.fit, coded[:n], y[:n]))
        for by, chosen, seconds in (
            ("infomax", ours.order_, our_time),
            ("importances", np.argsort(-trees.feature_importances_)[:6], their_time),
        ):
            kept = coded.iloc[:, np.sort(chosen)]
            row[by] = round(scorer(boosted.fit(kept[:n], y[:n]), kept[n:], y[n:]), 3)
            row[f"{by}, CPU s"] = round(seconds, 2)
        rows.append(row)
    print_table(rows)


SECTIONS = [tasks, default, ksg, noise, errors, neurons, transfer, selection]

if __name__ == "__main__":
    warm_up = clustered(3).draw(500, np.random.default_rng(0))
    print(f"First call, with loading: {timed(lambda: mutual_information(*warm_up))[1]:.1f} CPU s\n")
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
