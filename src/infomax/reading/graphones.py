"""Graphones: the chunks, each a letter with the run of phones that it stands for."""

import numpy as np

from infomax.core.aliases import Array
from infomax.reading.sequences import Packed, starts_of


def number_graphones(words: Packed, sounds: Packed, counts: Array) -> tuple[Array, Packed]:
    """The table of distinct graphones, and the aligned entries as sequences of its row numbers.

    A row holds a letter and then its phones, padded with zeros. Rows are sorted, so one letter's
    graphones are adjacent. Row 0, all zeros, is the edge of a word.
    """
    first_phone = starts_of(counts)[:-1]
    columns = [words.symbols]
    numbers = words.symbols.astype(np.int64)
    for k in range(counts.max()):
        columns.append(np.where(k < counts, sounds.symbols.take(first_phone + k, mode="clip"), 0))
        _, numbers = np.unique(numbers << 16 | columns[-1], return_inverse=True)
    table = np.zeros((numbers.max() + 2, len(columns)), np.int32)
    table[numbers + 1] = np.column_stack(columns)
    return table, Packed((numbers + 1).astype(np.int32), words.starts)


def letter_ranges(graphones: Array) -> Array:
    """Letter `c` has the rows from `ranges[c]` up to `ranges[c + 1]`."""
    return starts_of(np.bincount(graphones[:, 0]))


def write_out(paths: Packed, side: Array) -> Packed:
    """The symbols along paths of graphones; `side` is the table's letter or phone columns."""
    symbols = side[paths.symbols]
    present = symbols > 0
    return Packed(symbols[present], starts_of(present.sum(axis=1))[paths.starts])
