"""infomax decode: a code back to rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from infomax.cli.options import (
    jobs_option,
    model_argument,
    model_table_options,
    output_option,
    scheduler_option,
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
@jobs_option
@scheduler_option
@model_table_options
def command(
    model: str,
    table: str,
    output: str | None,
    jobs: int | None,
    spread: Spread,
    options: ReadOptions,
) -> None:
    """Turn a code back into rows.

    TABLE is what encode wrote, or any table with those columns. Other columns pass through
    unchanged.
    """
    from infomax.cli.frames import in_place_of
    from infomax.cli.saved_model import NUMBERS, SavedModel

    check_output(output, model)
    fitted = SavedModel.load(model, "inverse_transform", "decode", jobs)
    names = fitted.code_names()

    def decode(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        rows = fitted.model.inverse_transform(frame[names].to_numpy())
        return in_place_of(frame, names, fitted.frame(rows))

    fitted.apply(
        decode, table, options, output, spread, dict.fromkeys(names, NUMBERS), replaces=True
    )
