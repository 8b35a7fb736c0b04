"""Formats that store their own types: Parquet, npy and npz."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.io.tables.names import distinct, numbered
from infomax.io.tables.source import (
    Batch,
    Numbers,
    Source,
    batch_rows,
    check_unpacked_size,
    check_width,
    choose_part,
    with_rows,
)
from infomax.progress import announce_once
from infomax.rows.parquet import ParquetSet


class ParquetSource(Source):
    """One file, or a folder of them whose subfolders may be named column=value."""

    typed = True

    def __init__(self, path: Path) -> None:
        self.files = ParquetSet(path)
        self.names = distinct(self.files.schema.names())
        check_width(len(self.names))

    @property
    def row_count(self) -> int:
        return self.files.n_rows

    def whole(self, numbers: Numbers) -> Batch:
        return next(with_rows([self._named(self.files.read_all(), 1)]))

    def batches(self, numbers: Numbers | None = None) -> Iterator[Batch]:
        step = batch_rows(len(self.names))
        for cells, rows in map(self.piece, self.spans()):
            for start in range(0, len(rows), step):
                yield Batch(cells[start : start + step], rows[start : start + step])

    def spans(self) -> list[slice]:
        return self.files.spans()

    def piece(self, span: slice) -> Batch:
        return self._named(self.files.read(span, self.files.schema.names()), span.start + 1)

    def _named(self, cells: pl.DataFrame, first_row: int) -> Batch:
        cells.columns = self.names
        return Batch.starting_at(first_row, cells)


class ArraySource(Source):
    """A matrix with one row a sample, a vector, or an array of records."""

    typed = True

    def __init__(self, load: Callable[[], Array]) -> None:
        self.load = load
        try:
            array = load()
        except _ARRAY_DAMAGE as error:
            raise ValueError(f"The array is damaged or holds Python objects ({error}).") from None
        fields = array.dtype.names
        types = [array.dtype[name] for name in fields] if fields else [array.dtype]
        if array.ndim not in ((1,) if fields else (1, 2)):
            raise ValueError(f"The array has shape {array.shape}; a table has rows and columns.")
        if any(dtype.kind not in "biufUM" for dtype in types):
            raise ValueError(f"The array holds {array.dtype}, not real numbers, text or dates.")
        width = len(fields) if fields else math.prod(array.shape[1:])
        check_width(width)
        self.names, self.named = list(fields or numbered(width)), bool(fields)
        self._height = len(array) if width else 0
        self._is_mapped = isinstance(array, np.memmap)

    @property
    def row_count(self) -> int:
        return self._height

    @property
    def is_large(self) -> bool:
        return self._is_mapped and super().is_large  # An archive's array is already in memory.

    def batches(self, numbers: Numbers | None = None) -> Iterator[Batch]:
        step = batch_rows(len(self.names))
        for start in range(0, self._height, step):
            yield self.piece(slice(start, start + step))

    def piece(self, span: slice) -> Batch:
        # Mapping the file afresh lets go of the pages already read.
        block = self.load()[span]
        if self.named:
            columns = [block[name] for name in self.names]
        else:
            columns = list(block.reshape(len(block), -1).T)
        cells = pl.DataFrame(dict(zip(self.names, map(_native, columns), strict=True)))
        return Batch.starting_at(span.start + 1, cells)


_ARRAY_DAMAGE = (
    EOFError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def _native(column: Array) -> Array:
    """A copy in a type that Polars holds."""
    if column.dtype.kind == "M":
        return column.astype("datetime64[D]" if column.dtype.str.endswith("[D]") else "M8[us]")
    if column.dtype.kind == "f":
        return column.astype(np.float32 if column.itemsize <= 4 else np.float64)
    return column.astype(column.dtype.newbyteorder("="))


def npy_source(path: Path) -> ArraySource:
    path = path.absolute()  # Workers have folders of their own.
    return ArraySource(lambda: np.load(path, mmap_mode="r"))


def npz_source(path: Path, asked: str | None) -> ArraySource:
    """The array asked for, else the archive's only matrix."""
    check_unpacked_size(path)
    try:
        with np.load(path) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (*_ARRAY_DAMAGE, OSError) as error:
        raise ValueError(f"The archive is damaged or holds Python objects ({error}).") from None
    if "header" in arrays and b'"infomax"' in arrays["header"].tobytes()[:40]:
        raise ValueError("This is a model file, where a table is expected.")
    choices = [name for name, array in arrays.items() if array.ndim == 2] or list(arrays)
    if asked is None and len(choices) > 1:
        raise ValueError(f"The archive holds {listed(choices)}. Choose one with --sheet.")
    name = choose_part(asked, list(arrays), "array") if asked else choices[0]
    if asked is None and len(arrays) > 1:
        announce_once(f"Reading array {name!r} of {len(arrays)}; see --sheet.")
    return ArraySource(lambda: arrays[name])
