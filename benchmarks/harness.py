"""What the benchmarks share. Import it before NumPy: it holds every library to one thread."""

import os
import time
from pathlib import Path

for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"


def data_dir():
    if "INFOMAX_DATA" not in os.environ:
        raise SystemExit("Set INFOMAX_DATA to the folder of benchmark data (docs/benchmarks.md).")
    return Path(os.environ["INFOMAX_DATA"])


def timed(work, repeats=1, clock=time.process_time):
    """The result of `work()` and its least time over the repeats, in CPU seconds by default."""
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        result = work()
        best = min(best, clock() - start)
    return result, best


def print_table(rows):
    """Print dicts with the same keys as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in r.values()] for r in rows]
    for line in lines:
        print(f"| {' | '.join(line)} |")
    print(flush=True)
