"""infomax fit: learn a maximum-entropy filter from a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import (
    checkpoint_option,
    jobs_option,
    scheduler_option,
    seed_option,
    table_argument,
    table_options,
)
from infomax.cli.paths import check_model_path, check_outputs, check_page_path

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


@click.command()
@table_argument
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    help="Model file to write, such as model.npz.",
)
@click.option("--report", type=click.Path(dir_okay=False), help="Also write an HTML report here.")
@click.option(
    "--effort",
    type=click.FloatRange(0.05, 100),
    default=1.0,
    show_default=True,
    metavar="X",
    help="More takes longer and fits more closely.",
)
@click.option(
    "--code",
    type=click.Choice(["normal", "uniform"]),
    default="normal",
    show_default=True,
    help="How each column of the code is spread.",
)
@click.option(
    "--rule",
    "rules",
    multiple=True,
    metavar="SQL",
    help="A condition that every row keeps, such as 'end >= start'. Repeatable.",
)
@click.option(
    "--trees/--no-trees",
    default=True,
    show_default=True,
    help="Without the trees, the fit is quicker and the rows less real.",
)
@seed_option
@jobs_option
@scheduler_option
@checkpoint_option
@table_options
def command(
    table: str,
    output: str,
    report: str | None,
    effort: float,
    code: str,
    rules: tuple[str, ...],
    trees: bool,
    seed: int,
    jobs: int | None,
    spread: Spread,
    checkpoint: str | None,
    options: ReadOptions,
) -> None:
    """Learn a model of a table.

    TABLE is a CSV, TSV, xlsx, Parquet, Feather, JSON lines or npy file, a folder of Parquet files,
    or - for standard input. The model can then encode, decode, score, sample, impute and
    predict.
    """
    from infomax.cli.fitting import table_title
    from infomax.cli.training_table import open_training_table
    from infomax.density.table_learner import TableLearner
    from infomax.io.models import save

    check_outputs([output, report, checkpoint], [table])
    check_model_path(output)
    check_page_path(report)
    with open_training_table(table, options, spread) as training:
        frame, rows = training.excerpt
        kinds = training.kinds or None
        model = TableLearner(
            code,
            trees=trees,
            rules=list(rules) or None,
            effort=effort,
            kinds=kinds,
            n_jobs=jobs,
            random_state=seed,
        )
        model.fit(training.rows, checkpoint=checkpoint)
    save(model, output)
    click.echo(f"{model.summary()}\nWrote {output}.", err=True)
    if report:
        from infomax.plot.report import write_report

        title = table_title(table)
        if frame.height < training.n_rows:
            title += f" ({frame.height:,} evenly spaced rows of {training.n_rows:,})"
        write_report(model, frame, report, title=title, row_numbers=rows, random_state=seed)
        click.echo(f"Wrote {report}.", err=True)
