"""Texts grouped by shape, such as 99.99.9999. One pattern match then serves a whole group."""

import heapq
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.rows.blocks import groups

_NINES = bytes.maketrans(b"012345678", b"9" * 9)


def bare(text: str) -> str:
    """Without padding, or the marks that old programs put at the end of a field or file."""
    return text.rstrip("\0\x1a").strip()


def shape_of(text: str) -> str:
    return text.encode(errors="replace").translate(_NINES).decode()


class Shape:
    """The texts at the positions `at`, which are `text` but for their digits and padding."""

    def __init__(self, text: str, at: Array, words: Array) -> None:
        self.text, self.at = bare(text), at
        self.words = words if self.text == text else np.array(list(map(bare, words)), object)

    @cached_property
    def characters(self) -> Array:
        """(texts, length) code points."""
        return self.words.astype(f"U{len(self.text)}").view(np.uint32).reshape(len(self.at), -1)

    def number(self, span: tuple[int, int]) -> Array:
        """What the digits in this span spell: 0 for the span of a group that did not match."""
        digits = self.characters[:, slice(*span)] - 48.0
        return digits @ 10.0 ** np.arange(digits.shape[1])[::-1]


def by_shape(texts: Sequence[str]) -> list[Shape]:
    masks = shape_of("\x1e".join(texts)).split("\x1e")
    masks = masks if len(masks) == len(texts) else list(map(shape_of, texts))
    numbers = {mask: number for number, mask in enumerate(dict.fromkeys(masks))}
    keys, words = np.fromiter(map(numbers.get, masks), np.int64), np.array(texts, object)
    return [Shape(masks[at[0]], at, words[at]) for _, at in groups(keys)]


def witnesses(texts: Collection[str]) -> set[str]:
    """The ends of each shape, which show a leading zero, a late fraction or a 31st of the month."""
    shapes = sorted(by_shape(list(texts)), key=lambda shape: (len(shape.text), shape.text))
    ends = {end(shape.words) for shape in shapes[:1000] for end in (min, max)}
    return ends | set(heapq.nlargest(1, texts))
