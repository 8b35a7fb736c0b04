"""The work of `infomax whiten`, on a table or on images."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from infomax.cli.fitting import number_columns
from infomax.cli.frames import after_carried, frame_of
from infomax.cli.training_table import open_training_table
from infomax.core.aliases import Array
from infomax.io import images as image_io
from infomax.io.models import save
from infomax.io.tables import ReadOptions, write_table
from infomax.rows.partitions import Spread

_PATCH_VALUES = 2**24


@dataclass(frozen=True)
class WhitenJob:
    """A filter to fit, and the files to write."""

    model: Any
    output: str | None
    figure: str | None
    model_path: str | None

    def encode(self, rows: pl.DataFrame) -> pl.DataFrame:
        return frame_of(self.model.transform(rows), list(self.model.get_feature_names_out()))

    def keep(self, shape: tuple[int, int] | None) -> None:
        """Draw and save the fitted filter."""
        if self.figure:
            from infomax.plot import linear_filters, save_figure

            save_figure(linear_filters(self.model, shape), self.figure)
        if self.model_path:
            save(self.model, self.model_path)


def whiten_table(job: WhitenJob, path: str, options: ReadOptions, spread: Spread) -> None:
    with open_training_table(path, options, spread) as training:
        excerpt = training.excerpt.cells
        names = number_columns(excerpt, training.kinds, "whiten")
        job.model.fit(training.select(names))

        def whiten(table: pl.DataFrame) -> pl.DataFrame:
            result = after_carried(table, names, job.encode(table[names]))
            if job.model.columns_ is None:
                return result
            return result[[name for name in table.columns if name in result]]

        whiten(excerpt[:1])  # A clash of names is refused before anything is written.
        job.keep(None)
        training.write(whiten, job.output)


def whiten_images(job: WhitenJob, paths: tuple[str, ...], size: int, seed: int) -> None:
    model, images = job.model, [image_io.read_image(path) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if min(image.shape) < size:
            raise ValueError(f"{path} is smaller than a patch. Try --patch {min(image.shape)}.")
    pixels = [f"pixel_{row}_{column}" for row in range(size) for column in range(size)]
    count = max(_PATCH_VALUES // size**2, 8 * size**2)
    model.fit(frame_of(image_io.sample_patches(images, size, count, seed), pixels))

    def patch_table(path: str, image: Array) -> pl.DataFrame:
        patches, corners = image_io.tile_patches(image, size)
        places = pl.DataFrame({"image": path, "top": corners[:, 0], "left": corners[:, 1]})
        return places.hstack(job.encode(frame_of(patches, pixels)))

    picture = job.output if image_io.is_image(job.output or "") else None
    if picture and len(model.components_) < size**2:
        raise ValueError("An image needs an output for every pixel. Use --ridge, and no cut.")
    job.keep((size, size))
    if picture:
        filtered = image_io.filter_image(images[0], model.components_, model.mean_)
        image_io.write_image(filtered, picture)
    else:
        write_table(pl.concat(map(patch_table, paths, images)), job.output)
