"""infomax encode: rows to their code."""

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
    """Turn rows into their code.

    Each modelled column of TABLE is replaced, and the others pass through unchanged. MODEL is any
    saved model that transforms rows. TABLE may be - for standard input.
    """
    from infomax.cli.frames import frame_of, in_place_of
    from infomax.cli.saved_model import SavedModel

    check_output(output, model)
    fitted = SavedModel.load(model, "transform", "encode rows", jobs)

    def encode(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        code = frame_of(fitted.model.transform(fitted.rows(frame)), fitted.code_names())
        return in_place_of(frame, fitted.columns, code)

    fitted.apply(encode, table, options, output, spread, replaces=True)
