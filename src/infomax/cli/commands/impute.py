"""infomax impute: fill the blanks of a table."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    jobs_option,
    model_and_table_arguments,
    output_option,
    scheduler_option,
    seed_option,
    table_options,
)
from infomax.cli.paths import check_output

if TYPE_CHECKING:
    import polars as pl

    from infomax.cli.saved_model import Counted
    from infomax.io.tables import ReadOptions
    from infomax.io.tables.passages import Passage
    from infomax.rows.partitions import Spread


@click.command()
@model_and_table_arguments
@output_option
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="Add NAME_lower and NAME_upper, which hold a blank's value with probability P, e.g. 0.9.",
)
@click.option(
    "--draws",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Write each row N times with random fillings, numbered in a column named draw.",
)
@click.option("--everywhere", is_flag=True, help="Also fill the blanks that a rule explains.")
@seed_option
@jobs_option
@scheduler_option
@table_options
def command(
    paths: tuple[str, ...],
    output: str | None,
    interval: float | None,
    draws: int | None,
    everywhere: bool,
    seed: int,
    jobs: int | None,
    spread: Spread,
    options: ReadOptions,
) -> None:
    """Fill missing values.

    Each blank cell gets its best value, and every other is written as it was typed. A blank that a
    rule explains, such as a renter's mortgage, is left. Without MODEL, one is fitted to TABLE.
    """
    if interval and draws:
        raise click.UsageError("Give --interval or --draws, not both.")
    import numpy as np
    import polars as pl

    from infomax.cli.frames import beside
    from infomax.cli.saved_model import load_or_fit
    from infomax.density.table_model import BlanksLeftWarning, blanks_left
    from infomax.io.tables import check_table_path

    check_output(output, *paths)
    check_table_path(output)
    fitted, table = load_or_fit(paths, "impute", "fill blanks", options, seed, jobs, spread)
    ordered = [
        n for n in fitted.columns if fitted.wanted[n].spelling.type not in ("text", "boolean")
    ]
    # A column that the model only ever saw blank has nothing to be filled with.
    fillable = [c.name for c in fitted.model.columns_ if c.is_number or c.labels]

    def impute(batch: Passage, **settings: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=BlanksLeftWarning):
            return fitted.model.impute(fitted.rows(batch.cells), everywhere=everywhere, **settings)

    def filled(batch: Passage, rows: pl.DataFrame) -> pl.DataFrame:
        return batch.originals.with_columns(map(batch.filled, rows))

    def blanks_in(rows: pl.DataFrame) -> dict[str, int]:
        return {name: count for name in fillable if (count := rows[name].null_count())}

    def fill(batch: Passage, _: int) -> Counted:
        rows = impute(batch)
        return filled(batch, rows), blanks_in(rows)

    def fill_with_bounds(batch: Passage, _: int) -> Counted:
        result = impute(batch, interval=interval)
        ends = {end: filled(batch, getattr(result, end)) for end in ("lower", "upper")}
        bounds = {f"{name}_{end}": ends[end][name] for name in ordered for end in ends}
        return beside(filled(batch, result.values), pl.DataFrame(bounds)), blanks_in(result.values)

    def fill_at_random(batch: Passage, number: int) -> Counted:
        rng = np.random.default_rng([seed, number])
        results = impute(batch, draws=draws, random_state=rng, shared_state=seed)
        stacked = pl.concat((filled(batch, rows) for rows in results), how="vertical_relaxed")
        order = np.arange(stacked.height).reshape(len(results), -1).T.ravel()
        numbers = pl.DataFrame({"draw": order // len(batch.rows) + 1})
        return beside(stacked[order], numbers), blanks_in(results[0])

    work = fill_with_bounds if interval else fill_at_random if draws else fill
    left = fitted.apply_to_passages(work, table, options, output, spread, copies=draws or 1)
    if left and not everywhere:
        click.echo(f"{blanks_left(left)} To fill those too, add --everywhere.", err=True)
