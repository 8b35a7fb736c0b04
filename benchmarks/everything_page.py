"""The manual's page of timings, which is also the record of what has been timed."""

import os
import platform
import re
from pathlib import Path

from infomax.io.atomic import replacing

COLUMNS = ["Job", "Rows", "Small", "Usual", "Large", "Growth", "Peak MB", "Peer"]
OPENING = """\
# Timings of every method and command

`python benchmarks/everything.py` writes this page, so do not edit it. It holds {n_timed} of the
{n_jobs} jobs. Only time is compared here: [Benchmarks](benchmarks.md) compares quality.

{machine}

- Times are CPU time on one thread, after compilation. A command is a whole process. Calls under
  0.3 s give the best of several runs and the rest one, so differences under a fifth mean little.
- In brackets is the peer's time over ours, so above 1x is a win. Slow peers skip the larger sizes.
- Growth is the large time over the usual one, so 10 is linear.
- Peak MB is ours / the peer's on the largest input: what a call adds, or a command's whole process.
- Queries go to a model fitted on the usual size. Inputs are generated, and no default was tuned on
  them. "Gappy" has a fifth of its cells blank, and "records" mix numbers, counts, blanks and text.
- A table model's predictors count in `fit_transform, imputed` and in the command `fit`, and not in
  the method `fit` or in any query.
- The flow and the tree imputer (20 trees, 2 rounds) learn from 300 rows. A script reads with
  Polars, calls scikit-learn and writes CSV.
- Figures are timed only within the commands that draw them.
"""


def machine():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = name[1] if name else platform.machine()
    return f"Machine: {processor}, {os.cpu_count()} cores, Python {platform.python_version()}."


class Page:
    """`sections` gives the names of all the jobs under each heading."""

    def __init__(self, path, sections):
        self.path, self.sections = path, sections

    def rows(self):
        """Each timed job's cells. Those from another machine are dropped."""
        text = self.path.read_text("utf-8") if self.path.exists() else ""
        lines = re.findall(r"^\| (.*) \|$", text if machine() in text else "", re.MULTILINE)
        known = {name for names in self.sections.values() for name in names}
        rows = ([cell.strip() for cell in line.split("|")] for line in lines)
        return {name: cells for name, *cells in rows if name in known}

    def n_times(self, name):
        return sum(map(bool, self.rows().get(name, [])[1:4]))

    def set_row(self, name, cells):
        rows = {job: row for job, row in (self.rows() | {name: cells}).items() if row}
        n_jobs = sum(map(len, self.sections.values()))
        text = OPENING.format(n_timed=len(rows), n_jobs=n_jobs, machine=machine())
        for heading, names in self.sections.items():
            if timed := [[job, *rows[job]] for job in names if job in rows]:
                lines = [COLUMNS, ["---"] * len(COLUMNS), *timed]
                text += f"\n## {heading}\n\n" + "".join(f"| {' | '.join(c)} |\n" for c in lines)
        with replacing(self.path) as draft:
            draft.write_text(text, "utf-8")
