"""Words and pronunciations as sequences of numbered symbols.

Inside the readers both are Python strings whose code points are symbol numbers, counted from 1.
Number 0 is the edge of a word, so no character of the user's is reserved.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array

EDGE = "\0"

# Outputs with their probabilities, likeliest first.
Guesses = list[tuple[str, float]]


class Packed(NamedTuple):
    """Sequences end to end: number `i` is `symbols[starts[i]:starts[i + 1]]`."""

    symbols: Array
    starts: Array

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)


def starts_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def pack(texts: Sequence[str]) -> Packed:
    symbols = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4").astype(np.int32)
    return Packed(symbols, starts_of(np.fromiter(map(len, texts), np.int64, len(texts))))


def unpack(packed: Packed) -> list[str]:
    text = packed.symbols.astype("<i4").tobytes().decode("utf-32-le")
    return [text[start:stop] for start, stop in pairwise(packed.starts.tolist())]
