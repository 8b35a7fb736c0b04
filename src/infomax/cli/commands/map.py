"""infomax map: lay a table's rows out on a self-organising map."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from infomax.cli.options import (
    checkpoint_option,
    figure_option,
    jobs_option,
    model_and_table_arguments,
    model_option,
    output_option,
    scheduler_option,
    seed_option,
    table_options,
)
from infomax.cli.paths import (
    FIGURE_SUFFIXES,
    check_figure_path,
    check_model_path,
    check_output,
    check_outputs,
)
from infomax.core.choices import MAX_UNITS

if TYPE_CHECKING:
    import polars as pl

    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread

_LEARNING_OPTIONS = {
    *("shape", "radius", "hexagonal", "toroidal", "online", "epochs", "standardize", "kinds"),
    *("figure", "label", "model_path", "checkpoint"),
}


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


def _parse_radius(
    _: click.Context, __: click.Parameter, text: str | None
) -> str | tuple[float, float]:
    if text is None:
        return "auto"
    number = r"(\d*\.?\d+)"
    ends = re.fullmatch(rf"\s*{number}\s*(?:[,:\s]\s*{number}\s*)?", text)
    first, last = (float(ends[1]), float(ends[2] or ends[1])) if ends else (0, 0)
    if not first >= last > 0:
        raise click.BadParameter(
            f"write FIRST,LAST with FIRST >= LAST > 0, such as 3,0.1, or one number, not {text!r}."
        )
    return first, last


@click.command()
@model_and_table_arguments
@output_option
@figure_option(
    help="Draw the map in this .png, .svg or .pdf file.  [default: a new file, NAME-map.png]",
)
@click.option("--no-figure", is_flag=True, help="Draw nothing.")
@model_option(help="Save the map.")
@click.option(
    "--clusters",
    type=click.IntRange(min=1),
    metavar="N",
    help="Merge the units into N clusters, and give each row's.",
)
@click.option(
    "--shape",
    metavar="ROWSxCOLUMNS",
    callback=_parse_shape,
    help="Size of the map.  [default: chosen by the number of rows]",
)
@click.option(
    "--radius",
    metavar="FIRST,LAST",
    callback=_parse_radius,
    help="Width of the neighbourhood, in units. A smaller LAST fits the rows more closely, and a "
    "larger gives a smoother map.  [default: chosen by the shape]",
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
def command(paths: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Draw a self-organising map, and give each row's unit and cluster.

    Rows that are alike in their columns of numbers land near each other. Blank cells are skipped.
    The table is written out with three more columns: unit, map_row and map_column, counted from 0.
    --clusters adds a fourth. With MODEL, the rows are placed on a map that --model saved.

    \b
    infomax map cells.csv --clusters 8 -o units.csv --model map.npz
    infomax map map.npz new_cells.csv -o new_units.csv
    """
    if len(paths) > 2:
        raise click.UsageError("Give a table, or a saved map and a table.")
    if output and Path(output).suffix.lower() in FIGURE_SUFFIXES:
        raise ValueError(f"-o names the table. For the picture, use --figure {output}.")
    if len(paths) == 1:
        _learn(paths[0], output, **settings)
    else:
        _refuse_learning_options()
        _assign(paths[0], paths[1], output, **settings)


def _refuse_learning_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name in _LEARNING_OPTIONS:
            raise click.UsageError(
                f"{'/'.join(option.opts + option.secondary_opts)} is for learning a map. Leave it "
                "out to use the saved one."
            )


def _assign(
    model: str,
    table: str,
    output: str | None,
    clusters: int | None,
    jobs: int | None,
    spread: Spread,
    options: ReadOptions,
    **_: Any,
) -> None:
    from infomax.cli.saved_model import SavedModel

    check_output(output, model)
    saved = SavedModel.load(model, "cluster_units", "place rows on a map", jobs)
    place = _placer(saved.model, saved.rows, clusters or saved.model.n_clusters)
    saved.apply(lambda cells, _: place(cells), table, options, output, spread)


def _learn(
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
    from infomax.cli.fitting import number_columns
    from infomax.cli.training_table import open_training_table
    from infomax.io.models import save
    from infomax.io.tables import check_table_path
    from infomax.io.tables.names import find

    if figure and no_figure:
        raise click.UsageError("Give --figure or --no-figure, not both.")
    check_figure_path(figure)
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
        training.write(_placer(som, lambda cells: cells[names], som.n_clusters), output)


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
    clusters: int | None,
    radius: str | tuple[float, float],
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
        shape or suggested_shape(n_rows, clusters),
        topology="hexagonal" if hexagonal else "rectangular",
        toroidal=toroidal,
        standardize=standardize,
        algorithm="online" if online else "batch",
        radius=radius,
        n_epochs=epochs,
        n_clusters=clusters,
        random_state=seed,
        n_jobs=jobs,
    )


def _placer(
    som: Any, numbers: Callable[[pl.DataFrame], Any], n_clusters: int | None
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """The function that adds each row's place on the map to a table."""
    import polars as pl

    from infomax.cli.frames import beside

    clusters = som.cluster_units(n_clusters) if n_clusters else None

    def place(cells: pl.DataFrame) -> pl.DataFrame:
        unit, width = pl.Series(som.predict(numbers(cells))).replace(-1, None), som.shape[1]
        places = {"unit": unit, "map_row": unit // width, "map_column": unit % width}
        if clusters is not None:
            places["cluster"] = pl.Series(clusters).gather(unit)
        return beside(cells, pl.DataFrame(places))

    return place
