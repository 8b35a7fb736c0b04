"""Formats that store their own types: Parquet, Feather, JSON lines, npy and npz."""

import gzip
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.io.models import DAMAGE
from infomax.io.tables import source
from infomax.io.tables.names import choose_part, distinct, numbered
from infomax.io.tables.source import Batch, Numbers, Source, batch_rows
from infomax.progress import announce_once
from infomax.rows import blocks
from infomax.rows.formats import GZIP, gzip_errors
from infomax.rows.parquet import ParquetSet, polars_errors, scan_feather

# Python writes NaN, which JSON lacks. Within a text, the quote before it would have a backslash.
_JSON_NAN = re.compile(rb'NaN(?:(?<=[^\\]": NaN)|(?<=[^\\]":NaN))(?= *[,}])')


class TypedSource(Source):
    """A table of which `read` gives any span of rows. Each of `spans` is worth a worker's time."""

    typed = True
    row_count: int

    def __init__(self, names: list[str], row_count: int, read: Callable[[slice], pl.DataFrame]):
        source.check_width(len(names))
        self.names, self.row_count, self._read = distinct(names), row_count, read
        self.is_large = row_count * len(names) > 2 * source.BATCH_CELLS
        self.spans = blocks.spans(row_count, batch_rows(len(names))) if row_count else []

    def batches(self, numbers: Numbers) -> Iterator[Batch]:
        for cells, rows in map(self.piece, self.spans):
            for span in blocks.spans(len(rows), batch_rows(len(self.names))):
                yield Batch(cells[span], rows[span])

    def piece(self, span: slice) -> Batch:
        cells = self._read(span)
        cells.columns = self.names
        return Batch.starting_at(span.start + 1, cells)


def parquet_source(path: Path) -> TypedSource:
    files = ParquetSet(path)
    names = files.schema.names()
    opened = TypedSource(names, files.n_rows, lambda span: files.read(span, names))
    opened.spans, opened.index = files.spans(), files.index
    return opened


def feather_source(path: Path) -> TypedSource:
    with polars_errors("The Feather file"):
        scan = scan_feather(path.absolute())
        names, count = list(scan.collect_schema()), scan.select(pl.len()).collect().item()

    def read(span: slice) -> pl.DataFrame:
        with polars_errors("The Feather file"):
            return scan[span].collect()

    return TypedSource(names, count, read)


def json_lines_source(path: Path) -> TypedSource:
    text = path.read_bytes()
    with gzip_errors():
        text = gzip.decompress(text) if text.startswith(GZIP) else text
    text = _JSON_NAN.sub(b"null", text.removeprefix(b"\xef\xbb\xbf"))
    with polars_errors("The JSON lines, each of which must be one object,"):
        frame = pl.read_ndjson(text, infer_schema_length=None)
    if all(dtype.is_nested() for dtype in frame.dtypes):
        raise ValueError("This is a JSON document. Save the table as JSON lines or CSV.")
    return TypedSource(frame.columns, frame.height, frame.__getitem__)


def _array_source(load: Callable[[], Array]) -> TypedSource:
    """A matrix with one row a sample, a vector, or an array of records."""
    try:
        array = load()
    except (*DAMAGE, MemoryError) as error:
        raise ValueError(f"The array is damaged or holds Python objects ({error}).") from None
    fields = array.dtype.names
    types = [array.dtype[name] for name in fields] if fields else [array.dtype]
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise ValueError(f"The array has shape {array.shape}; a table has rows and columns.")
    if any(dtype.kind not in "biufUM" for dtype in types):
        raise ValueError(f"The array holds {array.dtype}, not real numbers, text or dates.")
    source.check_width(width := len(fields) if fields else math.prod(array.shape[1:]))

    def read(span: slice) -> pl.DataFrame:
        block = load()[span]  # Mapping the file afresh lets go of the pages already read.
        columns = (block[name] for name in fields) if fields else block.reshape(len(block), -1).T
        return pl.DataFrame([pl.Series(str(j), _native(c)) for j, c in enumerate(columns)])

    opened = TypedSource(list(fields or numbered(width)), len(array) if width else 0, read)
    opened.named = bool(fields)
    opened.is_large &= isinstance(array, np.memmap)  # An archive's array is already in memory.
    return opened


def _native(column: Array) -> Array:
    """A copy in a type that Polars holds."""
    if column.dtype.kind == "M":
        return column.astype("datetime64[D]" if column.dtype.str.endswith("[D]") else "M8[us]")
    if column.dtype.kind == "f":
        return column.astype(np.float32 if column.itemsize <= 4 else np.float64)
    return column.astype(column.dtype.newbyteorder("="))


def npy_source(path: Path) -> TypedSource:
    path = path.absolute()  # Workers have folders of their own.
    return _array_source(lambda: np.load(path, mmap_mode="r"))


def npz_source(path: Path, asked: str | None) -> TypedSource:
    """The array asked for, else the archive's only matrix."""
    source.check_unpacked_size(path)
    try:
        with np.load(path) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (*DAMAGE, MemoryError) as error:
        raise ValueError(f"The archive is damaged or holds Python objects ({error}).") from None
    if "header" in arrays and b'"infomax"' in arrays["header"].tobytes()[:40]:
        raise ValueError("This is a model file, where a table is expected.")
    choices = [name for name, array in arrays.items() if array.ndim == 2] or list(arrays)
    if asked is None and len(choices) > 1:
        raise ValueError(f"The archive holds {listed(choices)}. Choose one with --sheet.")
    name = choose_part(asked, list(arrays), "array") if asked else choices[0]
    if asked is None and len(arrays) > 1:
        announce_once(f"Reading array {name!r} of {len(arrays)}; see --sheet.")
    return _array_source(lambda: arrays[name])


SOURCES = {
    "parquet": parquet_source,
    "feather": feather_source,
    "json lines": json_lines_source,
    "npy": npy_source,
}
