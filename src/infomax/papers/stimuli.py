"""What the experiments learn from. An image is a row of pixels, read row by row."""

import string
from collections import Counter
from operator import itemgetter
from pathlib import Path
from pydoc_data.topics import topics

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from infomax.core.aliases import Array, Seed
from infomax.core.parameters import make_rng

# One byte for each row of an 8 x 8 glyph. The thesis does not print its font.
_FONT = (
    "3C666E7E76663C00 1838181818187E00 3C66060C18307E00 3C66061C06663C00 0C1C3C6C7E0C0C00 "
    "7E607C0606663C00 1C30607C66663C00 7E060C1830303000 3C66663C66663C00 3C66663E060C3800"
)
# Strokes as (row, column, row, column) on a lattice of 3 x 3 points.
SHAPES = {
    "square": ((0, 0, 0, 2), (0, 2, 2, 2), (2, 2, 2, 0), (2, 0, 0, 0)),
    "diamond": ((0, 1, 1, 2), (1, 2, 2, 1), (2, 1, 1, 0), (1, 0, 0, 1)),
    "plus": ((0, 1, 2, 1), (1, 0, 1, 2)),
    "cross": ((0, 0, 2, 2), (0, 2, 2, 0)),
    "z": ((0, 0, 0, 2), (0, 2, 2, 0), (2, 0, 2, 2)),
    "n": ((2, 0, 0, 0), (0, 0, 2, 2), (2, 2, 0, 2)),
}


def digits() -> Array:
    """The digits 0 to 9 as ten rows of 64 pixels, each 0 or 1.

    >>> digits()[7].reshape(8, 8)[0]
    array([0., 1., 1., 1., 1., 1., 1., 0.])
    """
    return (
        np.unpackbits(np.frombuffer(bytes.fromhex(_FONT), np.uint8)).reshape(10, 64).astype(float)
    )


def characters() -> tuple[str, Array, Array]:
    """The letters and digits, as rows of 15 x 8 pixels, and their shares of Python's manual."""
    names = string.ascii_letters + string.digits
    font = ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 12)
    images = [Image.new("1", (8, 15)) for _ in names]
    for name, image in zip(names, images, strict=True):
        ImageDraw.Draw(image).text((0, 0), name, 1, font)
    counts = np.array(itemgetter(*names)(Counter("".join(topics.values()))))
    return names, np.array(images, float).reshape(len(names), -1), counts / counts.sum()


def straight_lines(side: int = 8) -> Array:
    """Every horizontal, vertical and diagonal line that covers at least half a side."""
    rows, columns = np.indices((side, side)).reshape(2, -1)
    labels = (rows, columns, rows - columns, rows + columns)
    lines = np.concatenate([label == np.unique(label)[:, None] for label in labels])
    return lines[lines.sum(axis=1) >= side / 2].astype(float)


def line_images(
    n_images: int,
    side: int = 8,
    chance: float = 0.06,
    noise: float = 0.1,
    random_state: Seed = None,
) -> Array:
    """Sums of bright lines, each present with this `chance`, under Gaussian noise."""
    rng, lines = make_rng(random_state), straight_lines(side)
    present = rng.random((n_images, len(lines))) < chance
    return present @ lines + rng.normal(0, noise, (n_images, side**2))


def shape_images(
    n_images: int, noise: float = 0.05, random_state: Seed = None
) -> tuple[Array, Array]:
    """16 x 16 outlines of varied size and place, and the index in `SHAPES` of each."""
    rng = make_rng(random_state)
    labels = rng.integers(len(SHAPES), size=n_images)
    pitch = rng.integers(4, 7, size=(n_images, 1, 1))
    corner = rng.integers(0, 16 - 2 * pitch, size=(n_images, 1, 2))
    along = np.linspace(0, 1, 13)[:, None]
    images = np.zeros((n_images, 16, 16))
    for label, strokes in enumerate(SHAPES.values()):
        which = np.flatnonzero(labels == label)
        for start, end in np.reshape(strokes, (-1, 2, 2)):
            points = corner[which] + pitch[which] * (start + along * (end - start))
            pixels = np.rint(points + 1e-6 * along * (end - start)).astype(int)
            images[which[:, None], pixels[..., 0], pixels[..., 1]] = 1
    return images.reshape(n_images, -1) + rng.normal(0, noise, (n_images, 256)), labels


def bar_patterns(side: int = 8) -> Array:
    """The horizontal bars, then the vertical ones."""
    return np.vstack([np.repeat(np.eye(side), side, axis=1), np.tile(np.eye(side), side)])


def tapered_rows(n_rows: int, n_inputs: int = 4, random_state: Seed = None) -> Array:
    """Rows no longer than 1, whose principal axes are the inputs, of variance 1/3, 1/9, 1/27...

    The thesis describes such rows without a recipe. Its weights and variances fit this one.
    """
    draws = make_rng(random_state).uniform(-1, 1, (n_rows, n_inputs))
    room = np.cumprod(1 - np.abs(draws[:, :-1]), axis=1)
    return draws * np.column_stack([np.ones(n_rows), room])
