"""MaxEntFilter on long and wide tables: time on one and two threads, peak memory and file size.

python benchmarks/density_scale.py [CASE ...]

Each case runs in a process of its own. Wall-clock times need a quiet machine.
"""

import copy
import multiprocessing
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import print_table, timed  # isort: skip

import numpy as np
from real_data import mixed
from scipy import stats

from infomax import MaxEntFilter, save


def million(rng):
    """Rows generated from the first 30 columns of `loans`."""
    return MaxEntFilter(random_state=0).fit(mixed("loans")[0][:, :30]).sample(1_005_000, None, rng)


def wide(rng):
    X = rng.normal(size=(2500, 400)) + rng.normal(size=(2500, 20)) @ rng.normal(size=(20, 400))
    return np.where(rng.random(X.shape) < 0.2, np.nan, X)


def parted(rows, held):
    return rows[held:], rows[:held]


CASES = {
    "loans": lambda rng: mixed("loans"),
    "adult": lambda rng: mixed("adult"),
    "wide": lambda rng: parted(wide(rng), 500),
    "million": lambda rng: parted(million(rng), 5000),
}


def run(name):
    train, held = CASES[name](np.random.default_rng(0))
    copy.deepcopy(MaxEntFilter().fit(mixed("loans")[0][:300])).sample(5)  # Loads the kernels.
    seconds = {}
    for n_jobs in (1, 2):
        model = MaxEntFilter(n_jobs=n_jobs, random_state=0)
        jobs = {
            "fit": partial(model.fit, train),
            "predictors": partial(copy.deepcopy, model),  # A copy has them learnt.
            "encode": partial(model.transform, train[:30_000]),
        }
        for job, work in jobs.items():
            seconds[job, n_jobs] = timed(work, clock=time.perf_counter)[1]
        if n_jobs == 1:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder) / "model.npz")
        size = path.stat().st_size / 1e6
    code = model.dithered_code(held, random_state=0).T
    return {
        "table": name,
        "rows x columns": f"{len(train):,} x {train.shape[1]}",
        "fit on one core, s": seconds["fit", 1],
        "predictors, s": seconds["predictors", 1],
        "two cores over one: fit": seconds["fit", 1] / seconds["fit", 2],
        "encode": seconds["encode", 1] / seconds["encode", 2],
        "peak MB": peak,
        "file MB": size,
        "worst Kolmogorov distance": max(
            stats.kstest(z[z == z], "uniform").statistic for z in code if (z == z).mean() > 0.5
        ),
    }


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_table(pool.map(run, sys.argv[1:] or CASES, chunksize=1))
