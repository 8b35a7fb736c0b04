"""infomax sample: new rows from a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    assignments,
    jobs_option,
    model_argument,
    output_option,
    scheduler_option,
    seed_option,
)
from infomax.cli.paths import check_output

if TYPE_CHECKING:
    import polars as pl

    from infomax.rows.partitions import Spread


@click.command()
@model_argument
@click.option(
    "-n",
    "--rows",
    "count",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    metavar="N",
    help="How many rows to generate.",
)
@click.option(
    "--given",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Hold a column to a value, a range (30..40, 65..), one of a set (a,b) or, with no value, "
    "blank. Repeatable.",
)
@click.option("--no-blanks", is_flag=True, help="Give complete rows.")
@output_option
@seed_option
@jobs_option
@scheduler_option
def command(
    model: str,
    count: int,
    given: tuple[str, ...],
    no_blanks: bool,
    output: str | None,
    seed: int,
    jobs: int | None,
    spread: Spread,
) -> None:
    """Generate synthetic rows.

    The same seed gives the same rows. Identifiers get fresh values, and free text is blank.
    Generated rows are not anonymous: their other cells may equal those of a real row.
    """
    import numpy as np

    from infomax.cli.frames import write_counting
    from infomax.cli.saved_model import SavedModel
    from infomax.columns.fresh_identifiers import SamplePart
    from infomax.io.tables import check_table_path
    from infomax.io.tables.source import batch_rows

    check_output(output, model)
    check_table_path(output)
    fitted = SavedModel.load(model, "sample", "generate rows", jobs)
    settings: dict[str, Any] = (
        {"given": fitted.given(assignments(given, "--given"))} if given else {}
    )
    if no_blanks and fitted.title == "MaxEntFilter":
        settings["blanks"] = False
    step = batch_rows(len(fitted.columns))
    first_identifier = np.random.default_rng(seed).random()
    # An npy file holds only numbers, and is more use without the identifiers than not at all.
    unfit = (
        set(fitted.names) - set(fitted.columns) if (output or "").lower().endswith(".npy") else ()
    )

    def generate(start: int) -> tuple[pl.DataFrame, int]:
        size, rng = min(step, count - start), np.random.default_rng([seed, start // step])
        part = SamplePart(start, first_identifier)
        rows = fitted.sample(part, size, random_state=rng, **settings)
        return rows.drop(unfit, strict=False), size

    write_counting(spread(generate, range(0, count, step)), output, count)
