"""infomax report: one HTML page about a table and its model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import jobs_option, model_and_table_arguments, seed_option, table_options
from infomax.cli.paths import check_output, check_page_path

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions


@click.command()
@model_and_table_arguments
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    default="report.html",
    show_default=True,
    help="Page to write.",
)
@seed_option
@jobs_option
@table_options
def command(
    paths: tuple[str, ...], output: str, seed: int, jobs: int | None, options: ReadOptions
) -> None:
    """Write a page that shows what a model found in a table.

    It opens with a verdict on the model's generated rows. Then come the rules, the column kinds,
    the columns that fit worst, the flatness of the code, the dependence between columns and the
    oddest rows. Without MODEL, one is fitted first. The page shows real rows, so share it as you
    would the table.
    """
    from infomax.cli.fitting import declared_kinds, table_title
    from infomax.cli.saved_model import open_to_judge
    from infomax.density.maxent import MaxEntFilter
    from infomax.plot.report import write_report

    check_output(output, *paths)
    check_page_path(output)
    with open_to_judge(paths, options, jobs) as (model, table):
        if not isinstance(model, MaxEntFilter | None):
            raise ValueError(f"{paths[0]} holds a {type(model).__name__}, which has no report.")
        frame, rows = table.whole()
    if model is None:
        model = MaxEntFilter(kinds=declared_kinds(table), n_jobs=jobs, random_state=seed).fit(frame)
    title = table_title(paths[-1])
    write_report(model, frame, output, title=title, row_numbers=rows, random_state=seed)
    click.echo(f"Wrote {output}.", err=True)
