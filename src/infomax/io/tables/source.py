"""What every file format gives the table reader."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from infomax.core.messages import listed
from infomax.io.tables.names import match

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
        return cls(*(pl.concat(parts) for parts in zip(*batches, strict=True)))

    def filter(self, keep: pl.Series) -> "Batch":
        return self if keep.all() else Batch(self.cells.filter(keep), self.rows.filter(keep))


class Source:
    """The cells of a table, before text is read as numbers or dates."""

    names: list[str]
    named = True  # False: the names are only places.
    typed = False  # Whether the format stores each column's type.
    separator: str | None = None
    decimal: str | None = None  # The mark of the numbers in `plain_numbers`.

    @property
    def row_count(self) -> int | None:
        """None if only reading the rows would tell."""
        return None

    @property
    def is_large(self) -> bool:
        """Whether to read the table in batches even where holding it would be simpler."""
        return self.typed and (self.row_count or 0) * len(self.names) > 2 * BATCH_CELLS

    def batches(self, numbers: Numbers | None = None) -> Iterator[Batch]:
        """Visit the rows. Columns in `numbers` may come already parsed, where that is quicker."""
        return iter(())

    def whole(self, numbers: Numbers) -> Batch:
        """All the rows. A column in `numbers` comes parsed only if all of it can."""
        batches = list(with_rows(self.batches(numbers)))
        schemas = [batch.cells.schema for batch in batches] if len(batches) > 1 else []
        if mixed := {name for name in numbers if len({s[name] for s in schemas}) > 1}:
            batches.clear()
            batches += with_rows(self.batches({n: t for n, t in numbers.items() if n not in mixed}))
        return Batch.joining(batches)

    def spans(self) -> list[slice]:
        """Pieces that cover a `typed` table, each worth sending to a worker."""
        total, step = self.row_count or 0, 4 * batch_rows(len(self.names))
        return [slice(start, min(start + step, total)) for start in range(0, total, step)]

    def piece(self, span: slice) -> Batch:
        """Some consecutive rows, read without the others. Only `typed` formats can do that."""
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


def choose_part(asked: str, names: Sequence[str], noun: str) -> str:
    """A sheet or array, by its name or its number from 1."""
    if found := match([asked], names):
        return found[asked]
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise ValueError(f"There is no {noun} {asked!r}. The file has {listed(names)}.")
