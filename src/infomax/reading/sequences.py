"""Words and pronunciations as sequences of numbered symbols.

Inside the readers both are Python strings whose code points are symbol numbers, counted from 1.
Number 0 is the edge of a word, so no character of the user's is reserved.

A graphone is a letter with the run of phones that it stands for, and a path is a sequence of them.
In the table of graphones, a row holds a letter and then its phones, padded with zeros. Rows are
sorted, so one letter's graphones are adjacent. Row 0, all zeros, is the edge of a word.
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

    def part(self, span: slice) -> "Packed":
        starts = self.starts[span.start : span.stop + 1]
        return Packed(self.symbols[starts[0] : starts[-1]], starts - starts[0])


def starts_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def pack(texts: Sequence[str]) -> Packed:
    symbols = np.frombuffer("".join(texts).encode("utf-32-le"), "<i4").astype(np.int32)
    return Packed(symbols, starts_of(np.fromiter(map(len, texts), np.int64, len(texts))))


def as_text(symbols: Array) -> str:
    return str(symbols.astype("<i4").data, "utf-32-le")


def unpack(packed: Packed) -> list[str]:
    text = as_text(packed.symbols)
    return [text[start:stop] for start, stop in pairwise(packed.starts.tolist())]


def runs(firsts: Array, lengths: Array) -> tuple[Array, Array]:
    """Runs of consecutive numbers end to end, and for each number the run that it is in."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(which)) + (firsts - starts_of(lengths)[:-1])[which], which


def narrowed(numbers: Array) -> Array:
    """Counts or indices in the fewest bytes that hold them, for a model file."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def letter_ranges(graphones: Array) -> Array:
    """Letter `c` has the rows from `ranges[c]` up to `ranges[c + 1]`."""
    return starts_of(np.bincount(graphones[:, 0]))


def matched_side(graphones: Array, spelling: bool) -> tuple[Array, Array]:
    """The columns that must match the input, and bounds of the ranges of rows to try together."""
    if spelling:
        return graphones[:, 1:], np.array([0, 1, len(graphones)])
    return graphones[:, :1], letter_ranges(graphones)


def write_out(paths: Packed, side: Array) -> Packed:
    """The symbols along paths of graphones; `side` is the table's letter or phone columns."""
    symbols = side[paths.symbols]
    present = symbols > 0
    return Packed(symbols[present], starts_of(present.sum(axis=1))[paths.starts])
