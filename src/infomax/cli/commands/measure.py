"""infomax measure: the information that the columns of a table share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import (
    jobs_option,
    output_option,
    seed_option,
    table_argument,
    table_options,
)
from infomax.cli.paths import check_output
from infomax.core.choices import MEASURING_METHODS, UNITS
from infomax.core.messages import listed, quoted

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions


@click.command()
@table_argument
@output_option
@click.option("--target", metavar="COLUMN", help="Measure every other column against this one.")
@click.option(
    "--given", multiple=True, metavar="A,B", help="Count only what these columns do not explain."
)
@click.option("--unit", type=click.Choice(list(UNITS)), default="nats", show_default=True)
@click.option(
    "--method",
    type=click.Choice(MEASURING_METHODS),
    default="auto",
    show_default=True,
)
@click.option(
    "--max-rows",
    type=click.IntRange(min=2),
    metavar="N",
    help="Rows to draw for each pair.  [default: 4 million / pairs, and at least 5,000]",
)
@seed_option
@jobs_option
@table_options
def command(
    table: str,
    output: str | None,
    target: str | None,
    given: tuple[str, ...],
    unit: str,
    method: str,
    max_rows: int | None,
    seed: int,
    jobs: int | None,
    options: ReadOptions,
) -> None:
    """Rank pairs of columns by their mutual information.

    It is 0 for independent columns, and sees any kind of dependence, between numbers, labels or
    dates. Beside it come its standard error, the correlation of two Gaussians that would share as
    much, the method, and how many rows were used. A pair leaves out rows where either is blank.
    """
    import numpy as np
    import polars as pl

    from infomax.cli.fitting import read_whole
    from infomax.core.parallel import threads
    from infomax.io.tables import check_table_path, names, write_table
    from infomax.measures.pairs import all_pairs, equivalent_correlation, measure_pairs
    from infomax.measures.sources import read_columns

    check_output(output, table)
    check_table_path(output)
    (frame, _), kinds = read_whole(table, options)
    known = names.find_all(given, frame.columns)
    target = None if target is None else names.find(target, frame.columns)
    if target in known:
        raise click.UsageError(f"{quoted(target)} cannot be both the target and given.")
    rng = np.random.default_rng(seed)
    with threads(jobs):
        columns = read_columns(frame, kinds, rng)
        usable = {name: variable for name, variable in columns.items() if variable is not None}
        if left_out := [name for name in columns if name not in usable]:
            if asked := [name for name in left_out if name in (target, *known)]:
                raise ValueError(
                    f"Column {quoted(asked[0])} is left out as an identifier or free text. "
                    "To use it, declare its kind with --kind."
                )
            click.echo(f"Left out as identifiers or free text: {listed(left_out)}.", err=True)
        free = [name for name in usable if name not in known]
        if len(free) < 2:
            raise ValueError(f"A pair needs two columns to measure, and there are {len(free)}.")
        if target is None:
            pairs = all_pairs(len(free))
        else:
            pairs = [(j, free.index(target)) for j, name in enumerate(free) if name != target]
        variables, conditions = ([usable[name] for name in group] for group in (free, known))
        found = measure_pairs(variables, pairs, conditions, unit, method, max_rows, rng)
    values = np.array([estimate.value for estimate in found])
    ranking = pl.DataFrame(
        {
            "column": [free[first] for first, _ in pairs],
            "other": [free[second] for _, second in pairs],
            unit: values.round(6),
            "stderr": np.round([estimate.stderr for estimate in found], 6),
            "correlation": equivalent_correlation(values, unit).round(4),
            "method": [estimate.method for estimate in found],
            "rows": [estimate.n_rows for estimate in found],
            "note": pl.Series([estimate.note or None for estimate in found], dtype=pl.String),
        }
    ).fill_nan(None)
    ranking = ranking.sort(unit, descending=True, nulls_last=True, maintain_order=True)
    # A spreadsheet has no infinity, so an unbounded pair has only its note to say so.
    write_table(ranking.with_columns(pl.when(pl.col(unit).is_finite()).then(unit)), output)
