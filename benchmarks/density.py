"""MaxEntFilter beside a warped neural flow and GaussianMixture. Needs torch and zuko.

Usage: python benchmarks/density.py [TABLE ...]
"""

import sys

from harness import print_table, timed  # isort: skip

import numpy as np
from real_data import SPLITS, UNTUNED, split
from scipy import stats
from sklearn.mixture import GaussianMixture
from warped_flow import WarpedFlow

from infomax import MaxEntFilter


def best_gaussian_mixture(train, validation):
    fits = [GaussianMixture(2**i, random_state=0).fit(train) for i in range(1, 7)]
    return max(fits, key=lambda fit: fit.score(validation))


def query_seconds(model, rows):
    code = model.transform(rows)
    jobs = {
        "score": lambda: model.score_samples(rows),
        "sample": lambda: model.sample(len(rows)),
        "encode": lambda: model.transform(rows),
        "decode": lambda: model.inverse_transform(code),
    }
    return {name: timed(job, repeats=2)[1] for name, job in jobs.items()}


def compare(name):
    train, validation, test = split(name)
    both = np.r_[train, validation]
    flow, flow_seconds = timed(lambda: WarpedFlow().fit(train, validation))
    mixture, mixture_seconds = timed(lambda: best_gaussian_mixture(train, validation))
    ours, seconds = timed(lambda: MaxEntFilter(random_state=0).fit(both))
    plain, plain_seconds = timed(lambda: MaxEntFilter(trees=False, random_state=0).fit(both))
    fitting = {
        "table": name,
        "rows x columns": f"{len(both):,} x {both.shape[1]}",
        "ours": ours.score(test),
        "no trees": plain.score(test),
        "flow": float(flow.score_samples(test).mean()),
        "GaussianMixture": mixture.score(test),
        "ours, s": seconds,
        "no trees, s": plain_seconds,
        "flow, s": flow_seconds,
        "GaussianMixture, s": mixture_seconds,
    }
    mine, theirs = (query_seconds(model, both[:4000]) for model in (ours, flow))
    code = ours.transform(test)
    far = 100 * test[:300]
    queries = {
        "table": name,
        **{f"{job}, times the flow": theirs[job] / mine[job] for job in mine},
        "Kolmogorov": max(stats.kstest(column, "norm").statistic for column in code.T),
        "correlation": np.abs(np.corrcoef(code.T) - np.eye(code.shape[1])).max(),
        "round trip, 100 x": np.abs(ours.inverse_transform(ours.transform(far)) - far).max(),
    }
    return fitting, queries


def warm_up():
    rows = np.random.default_rng(0).normal(size=(2000, 3)) ** 3
    return query_seconds(MaxEntFilter().fit(rows), rows)


if __name__ == "__main__":
    print(f"Compiling or loading kernels: {timed(warm_up)[1]:.1f} s\n")
    for names in [sys.argv[1:]] if sys.argv[1:] else [SPLITS, UNTUNED]:
        fitting, queries = zip(*map(compare, names), strict=True)
        print_table(fitting)
        print_table(queries)
        for ours in ("ours", "no trees"):
            lead = np.mean([row[ours] - row["flow"] for row in fitting])
            speed = stats.gmean([row["flow, s"] / row[f"{ours}, s"] for row in fitting])
            print(f"{ours}: {lead:+.2f} nats a row over the flow, at {speed:.0f} times its speed")
