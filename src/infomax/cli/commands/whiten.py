"""infomax whiten: remove the correlations from a table or from images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    bare_text_option,
    figure_option,
    jobs_option,
    model_option,
    scheduler_option,
    seed_option,
    table_options,
)
from infomax.cli.paths import (
    check_figure_path,
    check_model_path,
    check_outputs,
)
from infomax.core.choices import WHITENING_METHODS

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


def _parse_shrinkage(_: click.Context, __: click.Parameter, text: str) -> float | str:
    return text if text == "auto" else click.FloatRange(0, 1)(text)


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Table to write or, for one image, an image.  [default: CSV on standard output]",
)
@bare_text_option
@figure_option(help="Draw the filters in this .png, .svg or .pdf file.")
@model_option(help="Save the filter, for encode and decode.")
@click.option(
    "--method",
    type=click.Choice([*WHITENING_METHODS, "local"], case_sensitive=False),
    default="zca",
    show_default=True,
    help="The -cor forms ignore units. 'local' has the shortest wiring.",
)
@click.option(
    "--components", type=click.IntRange(min=1), metavar="N", help="Keep N principal directions."
)
@click.option(
    "--cutoff",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="Drop directions with less than this share of the largest variance.",
)
@click.option(
    "--shrinkage",
    default="0",
    metavar="SHARE",
    callback=_parse_shrinkage,
    help="Weaken correlations by this share, from 0 to 1, or 'auto'.",
)
@click.option("--ridge", type=click.FloatRange(min=0), default=0.0, help="Add to every variance.")
@click.option(
    "--reject-spikes/--keep-spikes",
    default=True,
    help="Whether isolated spikes are left out of the fit.",
)
@click.option(
    "--patch",
    type=click.IntRange(2, 64),
    default=8,
    show_default=True,
    metavar="N",
    help="Side of an image patch, in pixels.",
)
@seed_option
@jobs_option
@scheduler_option
@table_options
def command(
    inputs: tuple[str, ...],
    output: str | None,
    figure: str | None,
    model_path: str | None,
    patch: int,
    seed: int,
    spread: Spread,
    options: ReadOptions,
    **settings: Any,
) -> None:
    """Remove the correlations from a table, or from patches of images.

    INPUTS is one table, or any number of images. A table's columns of numbers are whitened, and its
    other columns are carried along. Images are read as grey and cut into patches, each of which
    becomes a row; with `-o NAME.png` the whole image is filtered instead.

    \b
    infomax whiten sales.csv -o white.csv --figure filters.png
    infomax whiten photo.jpg --method local -o white.png --figure cells.png
    """
    from infomax.cli.whitening import WhitenJob, whiten_images, whiten_table
    from infomax.io.images import is_image
    from infomax.io.tables import check_table_path

    pictures = all(map(is_image, inputs))
    as_image = output is not None and is_image(output)
    if not pictures and len(inputs) > 1:
        raise click.UsageError("Give one table, or else only images.")
    if as_image and not (pictures and len(inputs) == 1):
        raise click.UsageError("Only a single image can be written as an image. Try --figure.")
    if as_image and settings["method"] not in ("zca", "zca-cor", "local"):
        raise click.UsageError("To write an image, use --method zca, zca-cor or local.")
    if not as_image:
        check_table_path(output)
    check_model_path(model_path)
    check_figure_path(figure)
    check_outputs([output, figure, model_path], inputs)

    model = _make_filter((patch, patch) if pictures else None, **settings)
    job = WhitenJob(model, output, figure, model_path)
    if pictures:
        whiten_images(job, inputs, patch, seed)
    else:
        whiten_table(job, inputs[0], options, spread)


def _make_filter(
    shape: tuple[int, int] | None,
    method: str,
    components: int | None,
    cutoff: float,
    jobs: int | None,
    **shared: Any,
) -> Any:
    from infomax import LocalWhitening, Whitening

    shared["n_jobs"] = jobs
    if method != "local":
        return Whitening(method, n_components=components, cutoff=cutoff, **shared)
    if components or cutoff:
        raise click.UsageError("--method local keeps every direction. Use --ridge instead.")
    return LocalWhitening(shape, **shared)
