"""infomax map: lay a table's rows out on a self-organising map."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    checkpoint_option,
    figure_option,
    jobs_option,
    model_option,
    output_option,
    scheduler_option,
    seed_option,
    table_argument,
    table_options,
)
from infomax.cli.paths import (
    FIGURE_SUFFIXES,
    check_figure_path,
    check_model_path,
    check_outputs,
)
from infomax.core.choices import MAX_UNITS

if TYPE_CHECKING:
    import polars as pl

    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


def _parse_shape(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×*, ]\s*(\d{1,9})\s*)?", text)
    if not sides:
        raise click.BadParameter(f"write ROWSxCOLUMNS, such as 10x15, not {text!r}.")
    rows, columns = int(sides[1]), int(sides[2] or sides[1])
    if not 1 <= rows * columns <= MAX_UNITS:
        raise click.BadParameter(
            f"a map has from 1 to {MAX_UNITS:,} units, not {rows * columns:,}."
        )
    return rows, columns


@click.command()
@table_argument
@output_option
@figure_option(
    help="Draw the map in this .png, .svg or .pdf file.  [default: a new file, NAME-map.png]",
)
@click.option("--no-figure", is_flag=True, help="Draw nothing.")
@model_option(help="Save the map.")
@click.option(
    "--shape",
    metavar="ROWSxCOLUMNS",
    callback=_parse_shape,
    help="Size of the map.  [default: chosen by the number of rows]",
)
@click.option(
    "--label", metavar="COLUMN", help="Colour the map by this column, and do not learn it."
)
@click.option("--hexagonal", is_flag=True, help="Give each unit six neighbours.")
@click.option("--toroidal", is_flag=True, help="Join opposite edges.")
@click.option("--online", is_flag=True, help="Learn row by row: a closer fit, in more time.")
@click.option("--epochs", type=click.IntRange(min=1), metavar="N", help="Passes over the rows.")
@click.option(
    "--standardize/--no-standardize",
    default=True,
    show_default=True,
    help="Give every column the same weight, whatever its unit.",
)
@seed_option
@jobs_option
@scheduler_option
@checkpoint_option
@table_options
def command(
    table: str,
    output: str | None,
    figure: str | None,
    no_figure: bool,
    model_path: str | None,
    label: str | None,
    spread: Spread,
    checkpoint: str | None,
    options: ReadOptions,
    **settings: Any,
) -> None:
    """Draw a self-organising map, and give each row's unit.

    Rows that are alike in their columns of numbers land near each other. Blank cells are skipped.
    The table is written out with three more columns: unit, map_row and map_column, counted from 0.

    \b
    infomax map penguins.csv --label species -o units.csv --figure map.png
    """
    from infomax.cli.fitting import number_columns
    from infomax.cli.frames import beside
    from infomax.cli.training_table import open_training_table
    from infomax.io.models import save
    from infomax.io.tables import check_table_path
    from infomax.io.tables.names import find

    if figure and no_figure:
        raise click.UsageError("Give --figure or --no-figure, not both.")
    check_figure_path(figure)
    if output and Path(output).suffix.lower() in FIGURE_SUFFIXES:
        raise ValueError(f"-o names the table. For the picture, use --figure {output}.")
    check_table_path(output)
    figure = figure or (None if no_figure else _unused_name(table))
    check_model_path(model_path)
    check_outputs([output, figure, model_path, checkpoint], [table])

    with open_training_table(table, options, spread) as training:
        excerpt = training.excerpt.cells
        label = label and find(label, excerpt.columns)
        names = number_columns(excerpt.drop(label) if label else excerpt, training.kinds, "map")
        numbers = training.select(names)
        som = _make_map(training.n_rows, **settings).fit(numbers, checkpoint=checkpoint)
        click.echo(
            f"Mapped {training.n_rows:,} rows by {len(names):,} columns onto {som.shape[0]} x "
            f"{som.shape[1]} units. Quantisation error {som.quantization_error(numbers):.3g}, "
            f"topographic error {som.topographic_error(numbers):.1%}.",
            err=True,
        )
        if unplaced := training.n_rows - int(som.hits(numbers).sum()):
            click.echo(f"Rows that have no numbers, and so no unit: {unplaced:,}.", err=True)
        if figure:
            _draw(som, excerpt, names, label, figure)
            some = f", from {excerpt.height:,} evenly spaced rows" * (
                len(excerpt) < training.n_rows
            )
            click.echo(f"Drew {figure}{some}.", err=True)
        if model_path:
            save(som, model_path)
        training.write(
            lambda cells: beside(cells, _places(som.predict(cells[names]), som.shape[1])), output
        )


def _draw(som: Any, cells: pl.DataFrame, names: list[str], label: str | None, path: str) -> None:
    from infomax.plot.maps import map_overview
    from infomax.plot.style import save_figure

    save_figure(map_overview(som, cells[names], cells[label].to_list() if label else None), path)


def _unused_name(table: str) -> str:
    stem = "table" if table == "-" else Path(table).resolve().name.split(".")[0] or "table"
    names = (f"{stem}-map{f'-{count}' * (count > 1)}.png" for count in itertools.count(1))
    return next(name for name in names if not Path(name).exists())


def _make_map(
    n_rows: int,
    shape: tuple[int, int] | None,
    hexagonal: bool,
    toroidal: bool,
    online: bool,
    epochs: int | None,
    standardize: bool,
    seed: int,
    jobs: int | None,
) -> Any:
    from infomax.networks.kohonen import KohonenMap, suggested_shape

    return KohonenMap(
        shape or suggested_shape(n_rows),
        topology="hexagonal" if hexagonal else "rectangular",
        toroidal=toroidal,
        standardize=standardize,
        algorithm="online" if online else "batch",
        n_epochs=epochs,
        random_state=seed,
        n_jobs=jobs,
    )


def _places(units: Any, n_columns: int) -> pl.DataFrame:
    import polars as pl

    unit = pl.Series(units).replace(-1, None)
    return pl.DataFrame(
        {"unit": unit, "map_row": unit // n_columns, "map_column": unit % n_columns}
    )
