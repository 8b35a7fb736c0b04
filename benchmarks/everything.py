"""Time every public method and command on three sizes of input, and write docs/timings.md.

    pip install torch zuko python-picard xpysom phonetisaurus pyroomacoustics infomeasure lightgbm
    pip install --no-deps flowsom
    python benchmarks/everything.py [PATTERN ...] [--sizes 2] [--missing]

Each job's row replaces its old one as soon as it is timed, so a run may be partial or stopped. The
gaps are printed at the end, worst first. Peak memory is read from /proc, so this needs Linux. Peers
that are not installed are left out.
"""

from harness import print_table  # isort: skip

import argparse
import math
import re
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

from everything_commands import command_jobs
from everything_jobs import NO_ROWS, Cost, Job
from everything_library import library_jobs
from everything_page import Page

PAGE = Path(__file__).parents[1] / "docs" / "timings.md"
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
    is_matched = theirs and job.peer.n_sizes == 3
    memory = [costs[-1].megabytes for costs in ([ours, theirs] if is_matched else [ours])]
    return [
        " / ".join(map(count, job.sizes)) if job.sizes != NO_ROWS else "",
        *[*cells, "", ""][:3],
        f"{result.growth:.1f}" if result.growth else "",
        " / ".join(f"{megabytes:.0f}" for megabytes in memory),
        job.peer.name if theirs else "",
    ]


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


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("patterns", nargs="*", help="regular expressions, sought in 'Section: job'")
    option("--sizes", type=int, choices=(1, 2, 3), default=3, help="how many, from the smallest")
    option("--missing", action="store_true", help="only the jobs that lack times on the page")
    option("--list", action="store_true", help="name the jobs, and time none")
    option("--output", type=Path, default=PAGE, help="the page to bring up to date")
    return parser.parse_args()


def time_jobs(jobs, page):
    """The results of those that ran. One that fails loses its row, and does not stop the rest."""
    for job in jobs:
        print(job.name, file=sys.stderr)
        try:
            result = run(job)
        except Exception:
            traceback.print_exc()
            page.set_row(job.name, None)
        else:
            page.set_row(job.name, line(result))
            yield result


def main(folder, options):
    sections = {name: list(jobs) for name, jobs in [*library_jobs(folder), *command_jobs(folder)]}
    page = Page(options.output, {name: [j.name for j in jobs] for name, jobs in sections.items()})
    chosen = {
        title: job._replace(sizes=job.sizes[: options.sizes])
        for section, jobs in sections.items()
        for job in jobs
        if re.search("|".join(options.patterns), title := f"{section}: {job.name}")
    }
    if not chosen:
        raise SystemExit(f"No job's name matches {' or '.join(options.patterns)}.")
    if options.missing:
        chosen = {t: job for t, job in chosen.items() if page.n_times(job.name) < len(job.sizes)}
    if options.list:
        print(*chosen, sep="\n")
        return
    results = list(time_jobs(chosen.values(), page))
    if ranked := sorted((gap for r in results for gap in gaps(r)), key=lambda gap: -gap[0]):
        print(f"Gaps, worst first ({len(ranked)} in all)\n")
        print_table([row for _, row in ranked[:N_RANKED]])
    if failed := {job.name for job in chosen.values()} - {r.job.name for r in results}:
        raise SystemExit(f"These jobs failed: {'; '.join(sorted(failed))}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parse_arguments())
