"""Finding many values among a few sorted ones."""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel

_CHUNK = 256


def bisect(ordered: Array, values: Array, side: str = "left") -> Array:
    """As `np.searchsorted`, which is four times slower: each of its steps is a branch at random."""
    values, places = np.ascontiguousarray(values, float), np.zeros(len(values), np.uint64)
    if len(ordered):
        _bisect(np.ascontiguousarray(ordered, float), values, side == "right", places)
    return places.view(np.int64)


@kernel
def _bisect(ordered: Array, values: Array, is_right: bool, places: Array) -> None:
    for first in range(0, len(values), _CHUNK):
        some, found = values[first : first + _CHUNK], places[first : first + _CHUNK]
        span = len(ordered) + 1
        while span > 1:
            half = np.uint64(span >> 1)
            for n in range(len(some)):
                middle = ordered[found[n] + half - np.uint64(1)]
                is_before = (some[n] < middle) | ((some[n] == middle) & (not is_right))
                found[n] += half * np.uint64(not is_before)
            span -= span >> 1
