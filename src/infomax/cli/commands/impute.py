"""infomax impute: fill the blanks of a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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
    from infomax.io.tables.passages import Passage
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

    Every other cell is written as it was typed.
    """
    if interval and draws:
        raise click.UsageError("Give --interval or --draws, not both.")
    import numpy as np
    import polars as pl

    from infomax.cli.frames import beside
    from infomax.cli.saved_model import SavedModel

    check_output(output, model)
    fitted = SavedModel.load(model, "impute", "fill blanks", jobs)
    ordered = [
        n for n in fitted.columns if fitted.wanted[n].spelling.type not in ("text", "boolean")
    ]

    def impute(batch: Passage, **settings: Any) -> Any:
        return fitted.model.impute(fitted.rows(batch.cells), **settings)

    def filled(batch: Passage, rows: pl.DataFrame) -> pl.DataFrame:
        return batch.originals.with_columns(map(batch.filled, rows))

    def fill(batch: Passage, _: int) -> pl.DataFrame:
        return filled(batch, impute(batch))

    def fill_with_bounds(batch: Passage, _: int) -> pl.DataFrame:
        result = impute(batch, interval=interval)
        ends = {end: filled(batch, getattr(result, end)) for end in ("lower", "upper")}
        bounds = {f"{name}_{end}": ends[end][name] for name in ordered for end in ends}
        return beside(filled(batch, result.values), pl.DataFrame(bounds))

    def fill_at_random(batch: Passage, number: int) -> pl.DataFrame:
        results = impute(batch, draws=draws, random_state=np.random.default_rng([seed, number]))
        stacked = pl.concat((filled(batch, rows) for rows in results), how="vertical_relaxed")
        order = np.arange(stacked.height).reshape(len(results), -1).T.ravel()
        return beside(stacked[order], pl.DataFrame({"draw": order // len(batch.rows) + 1}))

    work = fill_with_bounds if interval else fill_at_random if draws else fill
    fitted.apply_to_passages(work, table, options, output, spread, copies=draws or 1)
