"""What every file format gives the table reader."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

MAX_COLUMNS = 20_000
MAX_UNPACKED_BYTES = 2**31
BATCH_CELLS = 2**21
LARGE_TEXT_BYTES = 2**25

Numbers = Mapping[str, type[pl.Float64] | type[pl.Int64]]


class Batch(NamedTuple):
    """Consecutive rows, with the numbers that a spreadsheet would show beside them."""

    cells: pl.DataFrame
    rows: pl.Series

    @classmethod
    def starting_at(cls, first_row: int, cells: pl.DataFrame) -> "Batch":
        return cls(cells, pl.int_range(first_row, first_row + cells.height, eager=True))

    @classmethod
    def joining(cls, batches: Iterable["Batch"]) -> "Batch":
        cells, rows = zip(*batches, strict=True)
        if len(cells) == 1:
            return cls(cells[0], rows[0])
        return cls(pl.concat(cells, how="vertical_relaxed"), pl.concat(rows))

    def filter(self, keep: pl.Series) -> "Batch":
        return self if keep.all() else Batch(self.cells.filter(keep), self.rows.filter(keep))


class Source:
    """The cells of a table, before text is read as numbers or dates."""

    names: list[str]
    named = True  # False: the names are only places.
    typed = False  # Whether the format stores each column's type.
    index: Sequence[str] = ()
    row_count: int | None = None  # If it is known without reading the rows.
    is_large = False  # Whether the table is better read again than held.
    separator: str | None = None
    decimal: str | None = None  # The mark of the numbers in `plain_numbers`.

    def batches(self, numbers: Numbers) -> Iterator[Batch]:
        """Visit the rows. Columns in `numbers` may come already parsed, where that is quicker."""
        raise NotImplementedError

    def plain_numbers(self) -> Numbers:
        """The columns of text that begin with numbers which the source can parse by itself."""
        return {}


def with_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches that have rows, of which there must be one."""
    empty = True
    for batch in batches:
        if batch.cells.height:
            empty = False
            yield batch
    if empty:
        raise ValueError("The table has no rows of data.")


def check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(
            f"The table has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row should be one sample."
        )


def batch_rows(width: int) -> int:
    return max(256, BATCH_CELLS // max(width, 8))


def check_unpacked_size(archive: Path) -> None:
    """Workbooks and .npz files are read whole, so a small file must not unpack without bound."""
    with zipfile.ZipFile(archive) as opened:
        size = sum(member.file_size for member in opened.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. "
            "Save it as Parquet, CSV or npy, which have no limit."
        )
