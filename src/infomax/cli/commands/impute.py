"""infomax impute: fill the blanks of a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import (
    jobs_option,
    model_argument,
    model_table_options,
    output_option,
    scheduler_option,
    seed_option,
    table_argument,
)
from infomax.cli.paths import check_output

if TYPE_CHECKING:
    import polars as pl

    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


@click.command()
@model_argument
@table_argument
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
@seed_option
@jobs_option
@scheduler_option
@model_table_options
def command(
    model: str,
    table: str,
    output: str | None,
    interval: float | None,
    draws: int | None,
    seed: int,
    jobs: int | None,
    spread: Spread,
    options: ReadOptions,
) -> None:
    """Fill each blank cell with its best value.

    Cells that have a value keep it, and columns outside the model pass through unchanged.
    """
    if interval and draws:
        raise click.UsageError("Give --interval or --draws, not both.")
    import numpy as np
    import polars as pl

    from infomax.cli.frames import beside
    from infomax.cli.saved_model import SavedModel

    check_output(output, model)
    fitted = SavedModel.load(model, "impute", "fill blanks", jobs)
    ordered = [name for name in fitted.columns if fitted.wanted[name].type in ("number", "date")]

    def fill(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        return fitted.filled(frame, fitted.model.impute(fitted.rows(frame)))

    def fill_with_bounds(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        result = fitted.model.impute(fitted.rows(frame), interval=interval)
        ends = {end: fitted.filled(frame, getattr(result, end)) for end in ("lower", "upper")}
        bounds = {f"{name}_{end}": ends[end][name] for name in ordered for end in ends}
        return beside(fitted.filled(frame, result.values), pl.DataFrame(bounds))

    def fill_at_random(frame: pl.DataFrame, number: int) -> pl.DataFrame:
        rng = np.random.default_rng([seed, number])
        results = fitted.model.impute(fitted.rows(frame), draws=draws, random_state=rng)
        stacked = pl.concat(fitted.filled(frame, result) for result in results)
        order = np.arange(stacked.height).reshape(len(results), -1).T.ravel()
        return beside(stacked[order], pl.DataFrame({"draw": order // frame.height + 1}))

    work = fill_with_bounds if interval else fill_at_random if draws else fill
    fitted.apply(work, table, options, output, spread, copies=draws or 1)
