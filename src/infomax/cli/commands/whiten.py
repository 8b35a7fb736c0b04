"""infomax whiten"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from infomax.choices import WHITENING_METHODS
from infomax.cli.options import (
    check_model_path,
    check_output,
    jobs_option,
    scheduler_option,
    seed_option,
    table_options,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    import polars as pl

    from infomax.aliases import Array
    from infomax.cli.passes import Passes
    from infomax.io.tables import ReadOptions
    from infomax.parts import Spread

_FILE = click.Path(dir_okay=False)
_PATCH_VALUES = 2**24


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
@click.option("--figure", type=_FILE, help="Draw the filters in this .png, .svg or .pdf file.")
@click.option("--model", "model_path", type=_FILE, help="Save the filter, for encode and decode.")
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
    from infomax.cli.passes import open_passes
    from infomax.io import images as image_io
    from infomax.io.tables import check_table_path, write_table

    pictures = all(map(image_io.is_image, inputs))
    as_image = output is not None and image_io.is_image(output)
    if not pictures and len(inputs) > 1:
        raise click.UsageError("Give one table, or else only images.")
    if as_image and not (pictures and len(inputs) == 1):
        raise click.UsageError("Only a single image can be written as an image. Try --figure.")
    if as_image and settings["method"] not in ("zca", "zca-cor", "local"):
        raise click.UsageError("To write an image, use --method zca, zca-cor or local.")
    if not as_image:
        check_table_path(output)
    check_model_path(model_path)
    written = [output, figure, model_path]
    for index, path in enumerate(written):
        check_output(path, *inputs, *written[:index])

    shape = (patch, patch) if pictures else None
    model = _make_filter(shape, **settings)
    if not pictures:
        with open_passes(inputs[0], options, spread) as passes:
            whiten = _fit_table(model, passes, inputs[0])
            _keep(model, shape, figure, model_path)
            passes.write(whiten, output)
        return

    images = _fit_patches(model, inputs, patch, seed)
    if as_image and len(model.components_) < patch**2:
        raise ValueError("An image needs an output for every pixel. Use --ridge, and no cut.")
    _keep(model, shape, figure, model_path)
    if as_image and output:
        image_io.write_image(
            image_io.filter_image(images[0], model.components_, model.mean_), output
        )
    else:
        write_table(_patch_table(model, inputs, images, patch), output)


def _keep(
    model: Any, shape: tuple[int, int] | None, figure: str | None, model_path: str | None
) -> None:
    from infomax.io.models import save

    if figure:
        from infomax.plot.filters import linear_filters
        from infomax.plot.style import save_figure

        save_figure(linear_filters(model, shape), figure)
    if model_path:
        save(model, model_path)


def _make_filter(
    shape: tuple[int, int] | None,
    method: str,
    components: int | None,
    cutoff: float,
    shrinkage: float | str,
    ridge: float,
    jobs: int | None,
) -> Any:
    from infomax import LocalWhitening, Whitening

    shared: dict[str, Any] = {"shrinkage": shrinkage, "ridge": ridge, "n_jobs": jobs}
    if method != "local":
        return Whitening(method, n_components=components, cutoff=cutoff, **shared)
    if components or cutoff:
        raise click.UsageError("--method local keeps every direction. Use --ridge instead.")
    return LocalWhitening(shape, **shared)


def _code_table(model: Any, codes: Array, carried: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    names = list(model.get_feature_names_out())
    if clashes := set(names) & set(carried.columns):
        raise ValueError(f"The column {min(clashes)!r} has an output's name. Rename or exclude it.")
    return pl.DataFrame([*carried, *pl.from_numpy(codes, names, orient="row")])


def _fit_table(model: Any, passes: Passes, path: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Fit the columns of numbers, and return what whitens a batch of the table."""
    import polars as pl

    from infomax.filters.density.columns import is_identifier
    from infomax.progress import announce_once

    excerpt = passes.excerpt.cells
    names = [
        column.name
        for column in excerpt
        if column.dtype.is_numeric() and column.count()
        if column.name in passes.kinds
        or not is_identifier(column.name, column.drop_nulls().to_numpy())
    ]
    if not names:
        raise ValueError(f"{path} has no column of numbers to whiten.")
    if carried := [name for name in excerpt.columns if name not in set(names)]:
        announce_once(f"Carried along unchanged: {', '.join(map(repr, carried))}.")
    model.fit(passes.select(names))

    def whiten(table: pl.DataFrame) -> pl.DataFrame:
        others = table.select(pl.selectors.by_name(carried))
        result = _code_table(model, model.transform(table[names]), others)
        if model.columns_ is None:
            return result
        return result[[name for name in table.columns if name in set(result.columns)]]

    whiten(excerpt[:1])  # A clash of names is refused before anything is written.
    return whiten


def _pixel_frame(patches: Array, size: int) -> pl.DataFrame:
    import polars as pl

    names = [f"pixel_{row}_{column}" for row in range(size) for column in range(size)]
    return pl.from_numpy(patches, names, orient="row")


def _fit_patches(model: Any, paths: tuple[str, ...], size: int, seed: int) -> list[Array]:
    from infomax.io.images import read_image, sample_patches

    images = [read_image(path) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if min(image.shape) < size:
            raise ValueError(f"{path} is smaller than a patch. Try --patch {min(image.shape)}.")
    count = max(_PATCH_VALUES // size**2, 8 * size**2)
    model.fit(_pixel_frame(sample_patches(images, size, count, seed), size))
    return images


def _patch_table(
    model: Any, paths: tuple[str, ...], images: list[Array], size: int
) -> pl.DataFrame:
    import polars as pl

    from infomax.io.images import tile_patches

    tables = []
    for path, image in zip(paths, images, strict=True):
        patches, corners = tile_patches(image, size)
        places = pl.DataFrame({"image": path, "top": corners[:, 0], "left": corners[:, 1]})
        tables.append(_code_table(model, model.transform(_pixel_frame(patches, size)), places))
    return pl.concat(tables)
