"""infomax outliers: the oddest rows of a table, and the cells to blame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import (
    jobs_option,
    model_and_table_arguments,
    output_option,
    seed_option,
    table_options,
)
from infomax.cli.paths import check_output

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions


@click.command()
@model_and_table_arguments
@output_option
@click.option(
    "--top", type=click.IntRange(min=1), metavar="N", help="Write only the N oddest rows."
)
@seed_option
@jobs_option
@table_options
def command(
    paths: tuple[str, ...],
    output: str | None,
    top: int | None,
    seed: int,
    jobs: int | None,
    options: ReadOptions,
) -> None:
    """Rank rows, the oddest first, and name the cells to blame.

    It finds values that are wrong for their row, broken rules, misspelt labels and rows that are
    odd as a whole. Without MODEL, rows are judged against the rest of TABLE. With one, they are
    judged against the data that it was fitted on. Three columns come first: row (as a spreadsheet
    numbers it), oddness (0 for a typical row, and suspect above 5) and blame.
    """
    import polars as pl

    from infomax.cli.fitting import declared_kinds
    from infomax.cli.frames import beside
    from infomax.cli.saved_model import open_to_judge
    from infomax.io.tables import check_table_path, stores_types, write_table
    from infomax.outliers.ranking import odd_rows, odd_rows_under

    check_output(output, *paths)
    check_table_path(output)
    with open_to_judge(paths, options, jobs) as (model, table):
        frame, rows = table.whole()
        if model is None:
            odd = odd_rows(frame, top, kinds=declared_kinds(table), n_jobs=jobs, random_state=seed)
        else:
            odd = odd_rows_under(model, frame, top, seed)
        passages = table.passages(as_text=not stores_types(output))
        originals = pl.concat((each.originals for each in passages), how="vertical_relaxed")
    ranking = pl.DataFrame(
        {
            "row": rows[odd.positions],
            "oddness": odd.oddness.round(3),
            "blame": pl.Series(odd.blame, dtype=pl.String),
        }
    )
    write_table(beside(ranking, originals[odd.positions]), output)
