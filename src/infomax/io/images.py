"""Grey images, and the square patches that filters are fitted to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import ExifTags, Image, ImageOps

from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.parameters import check_number, make_rng
from infomax.io.atomic import replacing
from infomax.progress import announce_once

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def is_image(path: FilePath) -> bool:
    return Path(path).suffix.lower() in IMAGE_SUFFIXES


def read_image(path: FilePath) -> Array:
    """An image's brightness, upright, in float32 from 0 (black) to 1 (white).

    Transparent parts count as white. A floating-point image keeps its values.
    """
    with Path(path).open("rb") as file:
        try:
            with Image.open(file, formats=_FORMATS) as image:
                if getattr(image, "is_animated", False):
                    announce_once(f"{path} has several frames. Only the first is used.")
                pixels = _brightness(ImageOps.exif_transpose(image), getattr(image, "tag_v2", {}))
        except Image.DecompressionBombError as error:
            raise ValueError(f"{path} has too many pixels. Crop it or scale it down.") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise ValueError(f"{path} is damaged, or is not an image.") from error
    if len(faults := np.argwhere(~np.isfinite(pixels))):
        raise ValueError(f"{path} has a blank pixel in row {faults[0, 0]}, column {faults[0, 1]}.")
    return pixels


def _brightness(image: Image.Image, tiff_tags: Mapping[int, Any]) -> Array:
    # Past 8 bits, Pillow's conversions would clip, and it leaves a TIFF's WhiteIsZero to us.
    if image.mode == "F" or image.mode.startswith("I"):
        bits = min(16, *tiff_tags.get(ExifTags.Base.BitsPerSample, [16]))
        values = np.asarray(image, dtype=np.float32) / (1 if image.mode == "F" else 2**bits - 1)
        return 1 - values if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else values
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").convert("F")) / 255


def write_image(values: Array, path: FilePath) -> None:
    """Write values of variance about 1 as a grey image: -3 is black and 3 is white."""
    levels = np.rint(np.clip(values / 6 + 0.5, 0, 1) * 255).astype(np.uint8)
    with replacing(path) as draft:
        Image.fromarray(levels).save(
            draft, Image.registered_extensions()[Path(path).suffix.lower()]
        )


def patch_grid(image: Array, size: int) -> Array:
    """Every patch of an image, as a view: (top, left, size, size)."""
    check_number("The patch size", size, at_least=1, whole=True)
    if image.ndim != 2:
        raise ValueError(f"An image must be a grey array (height, width), not shape {image.shape}.")
    if min(image.shape) < size:
        height, width = image.shape
        raise ValueError(f"An image of {width} x {height} pixels has no patch of {size} x {size}.")
    return sliding_window_view(image, (size, size))


def sample_patches(
    images: Sequence[Array], size: int, n_patches: int, random_state: Seed = None
) -> Array:
    """Up to `n_patches` different patches, drawn evenly from all the images, one in each row.

    >>> sample_patches([np.eye(20)], 4, 100, random_state=0).shape
    (100, 16)
    """
    check_number("n_patches", n_patches, at_least=1, whole=True)
    grids = [patch_grid(image, size) for image in images]
    starts = np.cumsum([0, *(grid.shape[0] * grid.shape[1] for grid in grids)])
    chosen = make_rng(random_state).choice(starts[-1], min(n_patches, starts[-1]), replace=False)
    source = np.searchsorted(starts, chosen, side="right") - 1
    patches = np.empty((len(chosen), size, size), np.result_type(*images))
    for index, grid in enumerate(grids):
        here = source == index
        patches[here] = grid[np.divmod(chosen[here] - starts[index], grid.shape[1])]
    return patches.reshape(len(chosen), -1)


def tile_patches(image: Array, size: int) -> tuple[Array, Array]:
    """Patches that cover an image, one in each row, and the (top, left) of each.

    They do not overlap, except that the last in each direction is moved in to end at the edge.
    """
    grid = patch_grid(image, size)
    tops, lefts = (np.unique([*range(0, places, size), places - 1]) for places in grid.shape[:2])
    corners = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
    return grid[corners[:, 0], corners[:, 1]].reshape(len(corners), -1), corners


def filter_image(image: Array, weights: Array, mean: Array) -> Array:
    """The response of a patch's middle output at every pixel. Edges are mirrored.

    `weights` and `mean` are those of a filter with one output on each pixel of a square patch.
    """
    from scipy.ndimage import correlate

    size = round(len(mean) ** 0.5)
    middle = weights[size // 2 * (size + 1)]
    return correlate(image.astype(float), middle.reshape(size, size), mode="mirror") - middle @ mean
