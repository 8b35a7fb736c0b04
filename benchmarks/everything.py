"""Time every public method and command on three sizes of input, and rank the gaps.

    pip install torch zuko python-picard xpysom phonetisaurus && pip install --no-deps flowsom
    python benchmarks/everything.py [PATTERN ...]

A pattern is a regular expression, sought in the jobs' names. Inputs are generated, and no default
was tuned on them. Times are CPU seconds on one thread, after compilation. Peak memory is read from
/proc, so this needs Linux. Peers that are not installed are left out.
"""

from harness import print_table  # isort: skip

import math
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from everything_commands import command_jobs
from everything_jobs import Cost, Job
from everything_library import library_jobs

SIZES = ("small", "usual", "large")
# Ten times the rows may take this many times as long: n log n, and the fall out of cache.
FAIR_GROWTH = 14
N_RANKED = 25


class Result(NamedTuple):
    job: Job
    ours: list[Cost]
    theirs: list[Cost]  # A slow peer has only the first sizes.

    @property
    def growth(self):
        return self.ours[2].seconds / self.ours[1].seconds if len(self.ours) == 3 else None


def run(job):
    ours = [job.ours(size) for size in job.sizes]
    try:
        theirs = [job.peer.cost(size) for size in job.sizes[: job.peer.n_sizes]] if job.peer else []
    except ModuleNotFoundError as error:
        print(f"{job.name}: {error}", file=sys.stderr)
        theirs = []
    return Result(job, ours, theirs)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def count(size):
    return f"{size // 1000}k" if size >= 1000 and not size % 1000 else f"{size:,}"


def line(result):
    job, ours, theirs = result
    cells = [duration(cost.seconds) for cost in ours]
    for i, cost in enumerate(theirs):
        ratio = cost.seconds / ours[i].seconds
        cells[i] += f" ({ratio:.1f}x)" if ratio >= 0.05 else f" ({ratio:.1g}x)"
    memory = [costs[-1].megabytes for costs in (ours, theirs) if len(costs) == len(ours)]
    return {
        "Job": job.name,
        "Rows": " / ".join(map(count, job.sizes)) if len(job.sizes) > 1 else "",
        **dict(zip(map(str.capitalize, SIZES), [*cells, "", ""], strict=False)),
        "Growth": f"{result.growth:.1f}" if result.growth else "",
        "Peak MB": " / ".join(f"{megabytes:.0f}" for megabytes in memory),
        "Peer": job.peer.name if theirs else "",
    }


def gaps(result):
    """(weight, row) for each size at which the peer wins, and for too steep a growth."""
    job, ours, theirs = result
    marks = [(i, job.peer.name, cost.seconds) for i, cost in enumerate(theirs)]
    if result.growth:
        marks.append((2, "fair growth", FAIR_GROWTH * ours[1].seconds))
    for i, against, seconds in marks:
        if (taken := ours[i].seconds) > 1.1 * seconds:
            row = {"Job": job.name, "Rows": count(job.sizes[i]), "Ours": duration(taken)}
            row |= {"Against": f"{against}, {duration(seconds)}"}
            row |= {"Times as long": f"{taken / seconds:.1f}"}
            # A large ratio matters little on a call that nobody waits for, and the reverse.
            yield math.log(taken / seconds) * math.sqrt(taken - seconds), row


def main(patterns):
    warnings.simplefilter("ignore")
    results = []
    with tempfile.TemporaryDirectory() as name:
        for heading, jobs in [*library_jobs(Path(name)), *command_jobs(Path(name))]:
            chosen = [job for job in jobs if re.search("|".join(patterns), job.name)]
            if section := list(map(run, chosen)):
                print(f"### {heading}\n")
                print_table(list(map(line, section)))
                results += section
    if not results:
        raise SystemExit(f"No job's name matches {' or '.join(patterns)}.")
    if ranked := sorted((gap for r in results for gap in gaps(r)), key=lambda gap: -gap[0]):
        print(f"### Gaps, worst first ({len(ranked)} in all)\n")
        print_table([row for _, row in ranked[:N_RANKED]])


if __name__ == "__main__":
    main(sys.argv[1:])
