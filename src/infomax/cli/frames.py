"""Putting a command's results beside the columns that it was given, and writing them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from infomax.io.tables import (
    check_table_path,
    write_table,
)
from infomax.io.tables.names import distinct
from infomax.progress import progress


def write_counting(
    results: Iterable[tuple[pl.DataFrame, int]], output: str | None, total: int | None
) -> None:
    """Write frames, each given with the number of rows that it accounts for."""
    check_table_path(output, total)
    with progress("Rows", total) as advance:

        def frames() -> Iterator[pl.DataFrame]:
            for frame, count in results:
                yield frame
                advance(count)

        write_table(frames(), output)


def frame_of(matrix: Any, names: list[str]) -> pl.DataFrame:
    columns = np.asarray(matrix).T
    pairs = zip(names, columns, strict=True)
    return pl.DataFrame(
        [pl.Series(n, c.tolist() if c.dtype == object else c, nan_to_null=True) for n, c in pairs]
    )


def beside(frame: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Add columns on the right. One whose name is taken gets a number."""
    names = distinct(frame.columns + added.columns)
    return pl.DataFrame(dict(zip(names, [*frame, *added], strict=True)))


def in_place_of(frame: pl.DataFrame, old: list[str], new: pl.DataFrame) -> pl.DataFrame:
    """Swap some columns for others, and leave the rest where they are."""
    replaced = set(old)
    if replaced == set(new.columns):
        return frame.with_columns(new)
    first = next(place for place, name in enumerate(frame.columns) if name in replaced)
    others = [column for column in frame if column.name not in replaced]
    # A carried column gives way, since the next command finds the new ones by name.
    names = distinct(new.columns + [column.name for column in others])[new.width :]
    others = [column.alias(name) for column, name in zip(others, names, strict=True)]
    return pl.DataFrame([*others[:first], *new, *others[first:]])


def after_carried(table: pl.DataFrame, used: list[str], made: pl.DataFrame) -> pl.DataFrame:
    """The columns of the table that were not used, and then those that were made."""
    spent = set(used)
    carried = [column for column in table if column.name not in spent]
    if clashes := set(made.columns) & {column.name for column in carried}:
        raise ValueError(f"The column {min(clashes)!r} has an output's name. Rename or exclude it.")
    return pl.DataFrame([*carried, *made])
