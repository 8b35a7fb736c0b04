"""infomax score: how likely each row is."""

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
    """Add each row's log-density.

    The new column, log_density, is in nats, and lower for less likely rows. Blank cells are
    left out of a row's density. A NoveltyDetector has no density, so its column is named score.
    """
    from infomax.cli.frames import beside, frame_of
    from infomax.cli.saved_model import SavedModel

    check_output(output, model)
    fitted = SavedModel.load(model, "score_samples", "score rows", jobs)
    name = "score" if hasattr(fitted.model, "decision_function") else "log_density"

    def score(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        scores = fitted.model.score_samples(fitted.rows(frame))
        return beside(frame, frame_of(scores[:, None], [name]))

    fitted.apply(score, table, options, output, spread)
