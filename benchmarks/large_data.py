"""Data larger than memory, and Dask.

python benchmarks/large_data.py memory [GB]   peak allocated memory on files of this size
python benchmarks/large_data.py filter [GB]   the same of the table model, at its defaults
python benchmarks/large_data.py scaling       time on ten times the rows
python benchmarks/large_data.py workers       one worker, two, and threads: needs a quiet machine
python benchmarks/large_data.py peer          whitening beside dask-ml's PCA and Dask's SVD

Files are made in the temporary folder, which needs twice GB free, and are deleted afterwards.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import print_table, timed

# isort: split
import dask
import dask.array as da
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster, wait

from infomax import InfomaxICA, KohonenMap, MaxEntFilter, Whitening
from infomax.io.tables import write_table

CHANNELS = 32
PART_ROWS = 250_000


def recording(n_rows, seed=0, channels=CHANNELS):
    """Float64 mixtures of Laplacian sources."""
    rng = np.random.default_rng([1, seed])
    sources = rng.standard_exponential((n_rows, channels))
    sources *= rng.integers(0, 2, sources.shape, np.int8) * 2 - 1
    return sources @ np.random.default_rng(0).normal(size=(channels, channels))


def table(n_rows, seed=0):
    """Eight curved, clustered columns and a label."""
    rng = np.random.default_rng([2, seed])
    group, x = rng.integers(4, size=n_rows), rng.normal(size=(8, n_rows))
    x[0] += 2 * group
    for j in range(1, 8):
        x[j] = np.sin(x[j - 1] * 2) * 1.5 + 0.4 * x[j]
    labels = pl.Series("kind", ["oak", "elm", "ash", "yew"]).gather(group)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)}).with_columns(labels)


def write_recording(path, n_parts):
    write_table((pl.DataFrame(recording(PART_ROWS, seed)) for seed in range(n_parts)), path)


def write_data_set(folder, n_parts, make):
    folder.mkdir()
    for seed in range(n_parts):
        pl.DataFrame(make(PART_ROWS, seed)).write_parquet(
            folder / f"{seed}.parquet", compression="lz4"
        )


def watched(job, *arguments):
    """Run Python, and sample the memory that it holds which no file backs."""
    start, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.PIPE)
    while process.poll() is None:
        memory = process.memory_info()
        peak, cpu = max(peak, memory.rss - memory.shared), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(process.stderr.read().decode())
    row = {"job": job, "peak GB": peak / 1e9, "CPU s": cpu, "wall s": time.perf_counter() - start}
    print(row, file=sys.stderr, flush=True)
    return row


def library(model, path, method="transform"):
    script = f"import infomax; infomax.{model}.fit({str(path)!r}).{method}({str(path)!r})"
    return watched(f"{model}: fit, {method} {path.name}", "-c", script)


def command(*arguments):
    job = " ".join(getattr(argument, "name", argument) for argument in arguments)
    return watched(f"infomax {job}", "-m", "infomax", *arguments)


def memory(gigabytes="10"):
    n_parts = int(np.ceil(float(gigabytes) * 1e9 / (8 * CHANNELS * PART_ROWS)))
    with tempfile.TemporaryDirectory() as name:
        write_recording(path := Path(name) / "recording.npy", n_parts)
        rows = [library("Whitening()", path), library("InfomaxICA(random_state=0)", path)]
    with tempfile.TemporaryDirectory() as name:
        write_data_set(path := Path(name) / "recording", n_parts, recording)
        rows.append(library("Whitening()", path))
    print(f"{n_parts * PART_ROWS:,} rows of {CHANNELS} float64 columns")
    print_table(rows)


def table_model(gigabytes="10"):
    n_parts = int(np.ceil(float(gigabytes) * 1e9 / (8 * CHANNELS * PART_ROWS)))
    with tempfile.TemporaryDirectory() as name:
        write_data_set(path := Path(name) / "recording", n_parts, recording)
        model, code = Path(name) / "model.npz", Path(name) / "code.parquet"
        rows = [command("fit", path, "-o", model)]
        rows.append(command("encode", model, path / "0.parquet", "-o", code))
    print(f"{n_parts * PART_ROWS:,} rows of {CHANNELS} float64 columns, {PART_ROWS:,} to a file")
    print_table(rows)


def scaling():
    rows, held = [], table(50_000, 10**6)
    with tempfile.TemporaryDirectory() as name:
        for n_parts in (1, 2, 20):
            write_recording(Path(name) / f"{n_parts}.npy", n_parts)
            write_data_set(Path(name) / f"{n_parts}", n_parts, table)
        for model, suffix in [
            (Whitening(), ".npy"),
            (InfomaxICA(random_state=0), ".npy"),
            (KohonenMap(random_state=0), ".npy"),
            (MaxEntFilter(random_state=0), ""),
        ]:
            seconds = {}
            for n_parts in (1, 2, 20):  # The first run loads the kernels.
                seconds[n_parts] = timed(partial(model.fit, f"{name}/{n_parts}{suffix}"))[1]
                if not suffix:
                    print(f"{n_parts * PART_ROWS:,} rows: held-out score {model.score(held):.4f}")
            few, many = seconds[2], seconds[20]
            rows.append({"model": type(model).__name__, "500,000 rows": few, "5,000,000": many})
            rows[-1]["ratio"] = many / few
    print_table(rows)


def on_workers(make, n_parts):
    shape = PART_ROWS, make(1, 0).shape[1]
    parts = (dask.delayed(make)(PART_ROWS, seed) for seed in range(n_parts))
    X = da.concatenate([da.from_delayed(part, shape, float) for part in parts]).persist()
    wait(X)
    return X


def local_cluster(n_workers):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "12GB"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **settings)


def numbers(n_rows, seed):
    return table(n_rows, seed).drop("kind").to_numpy(order="c")


def workers():
    """Wall seconds, with the rows already where the work is done."""
    jobs = [
        (recording, 32, [InfomaxICA(random_state=0), KohonenMap((20, 20), random_state=0)]),
        (numbers, 16, [MaxEntFilter(effort=0.3, random_state=0)]),
    ]
    rows = {}

    def measure(setting, models, X, n_jobs):
        for model in models:
            # Rows from every part, so that every worker has loaded the kernels.
            model.set_params(n_jobs=n_jobs).fit(X[::800])
            name, seconds = (
                type(model).__name__,
                timed(partial(model.fit, X), 1, time.perf_counter)[1],
            )
            rows.setdefault(name, {"model": name})[setting] = seconds

    for count in (1, 2):
        with local_cluster(count) as cluster, Client(cluster):
            for make, n_parts, models in jobs:
                measure(f"workers: {count}", models, on_workers(make, n_parts), count)
    for make, n_parts, models in jobs:
        X = np.concatenate([make(PART_ROWS, seed) for seed in range(n_parts)])
        measure("threads: 2", models, X, 2)
    for row in rows.values():
        row["gain from a second worker"] = row["workers: 1"] / row["workers: 2"]
        row["workers over threads"] = row["workers: 2"] / row["threads: 2"]
    print_table(list(rows.values()))


def peer():
    """CPU seconds, in this process alone."""
    X = da.from_array(recording(2_000_000), (PART_ROWS, -1), name=False).persist()

    def by_svd():
        _, values, axes = da.linalg.svd(X - X.mean(axis=0))
        return dask.compute(values, axes)[0] ** 2 / (len(X) - 1)

    def by_dask_ml():
        from dask_ml.decomposition import PCA

        return PCA(whiten=True, svd_solver="full").fit(X).explained_variance_

    def by_infomax():
        return np.sum(Whitening("pca").fit(X).mixing_ ** 2, axis=0)

    exact, rows = np.linalg.eigvalsh(np.cov(X.compute().T))[::-1], []
    with dask.config.set(scheduler="synchronous"):
        for name, fit in [("infomax", by_infomax), ("dask-ml", by_dask_ml), ("Dask SVD", by_svd)]:
            try:
                variances, seconds = timed(fit, repeats=2)
            except ImportError as error:
                print(f"{name} is left out: {error}")
                continue
            error = float(np.abs(variances / exact - 1).max())
            rows.append({"fit": name, "CPU s": seconds, "error of variances": error})
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, scaling, workers, peer)}
    parts["filter"] = table_model
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
