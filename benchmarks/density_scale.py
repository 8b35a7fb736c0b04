"""MaxEntFilter on long and wide tables: time on one and two threads, and peak memory.

Each case runs in a process of its own. Wall-clock times need a quiet machine.
"""

import multiprocessing
import resource
import time

from harness import print_table, timed  # isort: skip

import numpy as np
from real_data import anomaly_set, patches, split
from sklearn.covariance import LedoitWolf

from infomax import MaxEntFilter


def wide(rng):
    return rng.normal(size=(6000, 500)) + rng.normal(size=(6000, 20)) @ rng.normal(size=(20, 500))


CASES = {
    "magic": lambda rng: np.concatenate(split("magic")),
    "cover": lambda rng: anomaly_set("cover"),
    "8 x 8 patches": lambda rng: patches(51_000, 8, rng),
    "20 factors and noise": wide,
}


def run(name):
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(CASES[name](rng)), [1000])
    MaxEntFilter().fit(train[:500, :3]).transform(train[:5, :3])
    row = {"table": name, "rows x columns": f"{len(train):,} x {train.shape[1]}"}
    seconds = {}
    for n_jobs in (1, 2):
        model = MaxEntFilter(n_jobs=n_jobs, random_state=0)
        seconds["fit", n_jobs] = timed(lambda m=model: m.fit(train), clock=time.perf_counter)[1]
        seconds["encode", n_jobs] = timed(
            lambda m=model: m.transform(train[:30_000]), repeats=2, clock=time.perf_counter
        )[1]
    return row | {
        "fit on one core, s": seconds["fit", 1],
        "fit, two cores over one": seconds["fit", 1] / seconds["fit", 2],
        "encode, two cores over one": seconds["encode", 1] / seconds["encode", 2],
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
        "nats above Ledoit-Wolf": model.score(test)
        - LedoitWolf().fit(train.astype(float)).score(test),
    }


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_table(pool.map(run, CASES, chunksize=1))
