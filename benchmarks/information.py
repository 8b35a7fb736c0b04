"""Accuracy and speed of the measures: python benchmarks/information.py [SECTION ...].

The sections are tasks, default, ksg and errors. The third includes ennemi and infomeasure if they
are installed.
"""

import importlib
import importlib.util
import sys

from harness import print_table, timed

# isort: split
import numpy as np
from information_tasks import (
    BEYOND_NORMAL,
    FURTHER,
    clustered,
    half_cube,
    labelled,
    paired,
    sparse,
    spiral,
    student,
)
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_regression
from sklearn.neighbors import KDTree

from infomax import mutual_information
from infomax.measures import information_matrix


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
                row[f"{name} error"] = round(np.sqrt(np.mean((values - task.nats) ** 2)), 3)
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


def errors():
    """How often two standard errors cover the truth, at 1,000 rows."""
    rows = []
    for task, repeats in [
        *((paired(1, nats), 200) for nats in (0, 0.1, 1)),
        (labelled([0, 1], 1), 200),
        *((task, 100) for task in (paired(3, 0), sparse(3), student(3, 2), clustered(3))),
    ]:
        rng = np.random.default_rng(0)
        found = [mutual_information(*task.draw(1000, rng)) for _ in range(repeats)]
        values, stderr = np.array([(each.value, each.stderr) for each in found]).T
        rows.append(
            {"task": task.name, "method": found[0].method, "bias": values.mean() - task.nats}
            | {"spread": values.std(), "stderr": stderr.mean()}
            | {"covered": np.mean(np.abs(values - task.nats) <= 2 * stderr)}
        )
    print_table(rows)


if __name__ == "__main__":
    warm_up = clustered(3).draw(500, np.random.default_rng(0))
    print(f"First call, with loading: {timed(lambda: mutual_information(*warm_up))[1]:.1f} CPU s\n")
    for name in sys.argv[1:] or ["tasks", "default", "ksg", "errors"]:
        {"tasks": tasks, "default": default, "ksg": ksg, "errors": errors}[name]()
