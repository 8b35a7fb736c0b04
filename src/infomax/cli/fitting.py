"""What the commands that fit a table share: fit, outliers and report."""

from pathlib import Path
from typing import Any

import click
import polars as pl

from infomax.filters.density.columns import is_free_text
from infomax.io.tables import ReadOptions, open_table
from infomax.io.tables.source import Batch


def read_whole(table: str, options: ReadOptions) -> tuple[Batch, dict[str, str] | None]:
    """The table, and the kinds declared for its columns."""
    with open_table(table, options) as opened:
        whole = opened.whole()
    return whole, column_kinds(whole.cells, opened.kinds)


def column_kinds(frame: pl.DataFrame, declared: dict[str, str]) -> dict[str, str] | None:
    """The `kinds` to give a model, from a table's rows and what the user declared."""
    return (
        _kinds_of_numerals(frame) | {n: kind for n, kind in declared.items() if n in frame} or None
    )


def _kinds_of_numerals(frame: pl.DataFrame) -> dict[str, str]:
    """Digits that the reader kept as text are codes, which a model must not turn into floats."""
    return {
        column.name: "ignored" if is_free_text(column.unique_counts().to_numpy()) else "category"
        for column in frame
        if column.dtype == pl.String and column.str.contains(r"^[0-9]{16}").any()
    }


def read_for_model(
    paths: tuple[str, ...], options: ReadOptions, jobs: int | None
) -> tuple[Batch, Any]:
    """Read MODEL TABLE."""
    from infomax.cli.modelled import Modelled

    if len(paths) > 2:
        raise click.UsageError("Give a table, or a model and a table.")
    if options.kinds:
        raise click.UsageError("The model has fixed each column's kind, so leave out --kind.")
    fitted = Modelled.load(paths[0], "describe_columns", "judge a table", jobs)
    if not fitted.named:
        raise ValueError(f"{paths[0]} was fitted without column names. Give only the table.")
    with open_table(paths[1], options, fitted.wanted) as opened:
        return opened.whole(), fitted.model


def check_page_path(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path} is no name for a web page. End it in .html.")


def table_title(table: str) -> str:
    return "Standard input" if table == "-" else Path(table).resolve().name
