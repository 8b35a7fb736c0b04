"""Table files and the table commands: reading speed, start-up time, and memory while streaming.

python benchmarks/tables.py [reading] [startup] [streaming] [--rows N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import print_table, timed

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import numpy as np
import pandas as pd
import polars as pl

from infomax.io.tables import read_table, write_table


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.lognormal(size=rows)
    columns = {f"x{i}": (size * (i % 2) + rng.normal(size=rows)).round(6) for i in range(6)}
    return pl.DataFrame(
        columns
        | {
            "count": rng.poisson(20 * size),
            "gappy": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, size)).fill_nan(None),
            "label": pl.Series(["north", "south", "east"]).gather(rng.integers(3, size=rows)),
        }
    )


def reading(folder, _):
    rng = np.random.default_rng(0)
    table, seconds = mixed(100_000), rng.integers(10**9, size=100_000)
    moments = pl.Series("day", seconds * 10**6).cast(pl.Datetime)
    cases = {
        "1,000 x 9, mixed": (mixed(1000), {}),
        "100,000 x 9, mixed": (table, {}),
        "100,000 x 10, with dates": (table.with_columns(moments.dt.date()), {}),
        "100,000 x 9, decimal commas": (table, {"separator": ";", "decimal_comma": True}),
        "100,000 x 10, integers": (pl.DataFrame(rng.integers(5000, size=(100_000, 10))), {}),
        "1,000,000 x 9, mixed": (mixed(1_000_000), {}),
        "2,000 x 2,000, floats": (pl.DataFrame(rng.normal(size=(2000, 2000)).round(5)), {}),
    }
    path, results = folder / "table.csv", []
    for name, (frame, dialect) in cases.items():
        frame.write_csv(path, **dialect)
        dates = ["day"] * ("day" in frame)
        german = {"sep": ";", "decimal": ","} if dialect else {}
        readers = {
            "infomax": partial(read_table, path),
            "Polars": partial(pl.read_csv, path, try_parse_dates=bool(dates), **dialect),
            "pandas": partial(pd.read_csv, path, parse_dates=dates, **german),
        }
        assert read_table(path).equals(frame)
        results.append({"table": name} | {n: timed(read, 5)[1] for n, read in readers.items()})
    print("CPU seconds to read a CSV file; the peers are told its dialect.\n")
    print_table(results)


# A child's peak memory starts from its parent's, so a small process stands in between.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def run(*arguments, program=("-m", "infomax")):
    """CPU seconds and peak megabytes of a whole command."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *program, *map(str, arguments)]
    seconds, megabytes = subprocess.check_output(command).split()[-2:]
    return {"CPU s": float(seconds), "peak MB": round(float(megabytes))}


def startup(folder, _):
    table, model = folder / "small.csv", folder / "small.npz"
    write_table(mixed(1000), table)
    commands = [
        ("--help",),
        ("fit", table, "-o", model),
        ("score", model, table),
        ("sample", model),
    ]
    best = [min((run(*c) for _ in range(3)), key=lambda r: r["CPU s"]) for c in commands]
    print_table([{"command": c[0]} | result for c, result in zip(commands, best, strict=True)])


def streaming(folder, rows):
    model, results = folder / "model.npz", []
    write_table(mixed(1000), folder / "train.csv")
    run("fit", folder / "train.csv", "-o", model)
    for suffix in ("csv", "parquet"):
        table, out = folder / f"in.{suffix}", folder / f"out.{suffix}"
        for count in (rows // 4, rows):
            write_table((mixed(50_000, seed) for seed in range(count // 50_000)), table)
            case = {"format": suffix, "rows": count, "file MB": table.stat().st_size >> 20}
            results.append(case | run("score", model, table, "-o", out))
    print_table(results)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, startup, streaming)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, default=8_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            parts[name](Path(scratch), arguments.rows)
