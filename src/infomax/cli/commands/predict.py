"""infomax predict: any one column, given the rest of each row."""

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

_MOST_LABELS = 50  # That get a column each.


def _parse_levels(_: click.Context, __: click.Parameter, text: str) -> list[float]:
    return [click.FloatRange(0, 1)(level) for level in text.split(",")]


@click.command()
@model_argument
@table_argument
@click.option("-c", "--column", required=True, metavar="NAME", help="The column to predict.")
@click.option(
    "--quantiles",
    "levels",
    default="0.1,0.9",
    show_default=True,
    metavar="P,Q",
    callback=_parse_levels,
    help="Of a number or a date, beside its median.",
)
@output_option
@jobs_option
@scheduler_option
@model_table_options
def command(
    model: str,
    table: str,
    column: str,
    levels: list[float],
    output: str | None,
    jobs: int | None,
    spread: Spread,
    options: ReadOptions,
) -> None:
    """Predict a column from the rest of each row.

    NAME_predicted has the likeliest label or the median. A number also gets a column for each
    quantile, such as NAME_q0.9. A label gets NAME_probability and, if there are at most 50, a
    column NAME=LABEL with the probability of each. TABLE need not have the column.
    """
    from dataclasses import replace

    import numpy as np
    import polars as pl

    from infomax.cli.frames import beside
    from infomax.cli.saved_model import SavedModel
    from infomax.io.tables.names import find

    check_output(output, model)
    fitted = SavedModel.load(model, "conditional", "predict a column", jobs)
    name = find(column, fitted.names)
    others = [other for other in fitted.columns if other != name]

    def predict(frame: pl.DataFrame, _: int) -> pl.DataFrame:
        answer = fitted.model.conditional(frame[others or frame.columns], name)
        if answer.has_labels:
            labels, chances = answer.labels, answer.probabilities
            best = pl.Series(labels).gather(chances.argmax(1))
            added = {f"{name}_predicted": best, f"{name}_probability": chances.max(1)}
            if len(labels) <= _MOST_LABELS:
                added |= {f"{name}={label}": p for label, p in zip(labels, chances.T, strict=True)}
        else:
            names = [f"{name}_predicted", *(f"{name}_q{level:g}" for level in levels)]
            added = dict(zip(names, answer.typed_quantiles(np.r_[0.5, levels]), strict=True))
        return beside(frame, pl.DataFrame(added))

    wanted = fitted.wanted | {name: replace(fitted.wanted[name], optional=True)}
    fitted.apply(predict, table, options, output, spread, wanted)
