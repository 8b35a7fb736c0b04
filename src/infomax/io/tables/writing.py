"""Writing a table, a batch at a time, so that a failure leaves no partial file."""

import errno
import gzip
import io
import math
import queue
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from infomax.core.aliases import FilePath
from infomax.core.messages import listed
from infomax.io.atomic import replacing
from infomax.io.tables.body import empty_rows
from infomax.io.tables.formulas import guarded
from infomax.io.tables.passages import as_text
from infomax.io.tables.source import batch_rows
from infomax.io.tables.workbook_writing import check_sheet_size, write_workbook

Frames = Iterable[pl.DataFrame]


def write_table(frames: pl.DataFrame | Frames, path: FilePath | None) -> None:
    """Write a frame, or frames with the same columns, in the format that the suffix names.

    With no path, or "-", CSV goes to standard output. Floats come back exactly in every format.
    """
    check_table_path(path)
    batches = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None or str(path) == "-":
        sys.stdout.flush()
        _write_text(batches, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft:
        _WRITERS[_suffix(path)](batches, draft)


def check_table_path(path: FilePath | None, rows: int | None = None) -> None:
    """Refuse a format that we do not write, or that cannot hold the rows, before any work."""
    if rows and _suffix(path) == ".xlsx":
        check_sheet_size(rows + 1)
    if _suffix(path) not in _WRITERS:
        raise ValueError(
            f"Cannot write a table to {path}. End the name in .csv, .tsv, .xlsx, .parquet or .npy."
        )


def stores_types(path: FilePath | None) -> bool:
    """Whether the format tells numbers from text."""
    return _suffix(path) in (".xlsx", ".parquet", ".npy")


def _suffix(path: FilePath | None) -> str:
    suffixes = Path(str(path or "").lower()).suffixes
    return "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])


def _marking_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """A row that is left empty in text or a sheet would be skipped when it is read."""
    if not all(column.has_nulls() for column in frame) or not (empty := empty_rows(frame)).any():
        return frame
    first = next((column for column in frame if column.dtype.is_float()), frame.to_series())
    return frame.with_columns(
        as_text(first).set(empty, "NaN")
        if not first.dtype.is_float()
        else first.set(empty, math.nan)
    )


def _write_text(frames: Frames, file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    header = True
    for frame in frames:
        schema = frame.schema
        if unfit := [n for n, t in schema.items() if t.is_nested() or t == pl.Binary]:
            raise ValueError(f"Text cannot hold {listed(unfit)}. Write Parquet, or use --exclude.")
        zoned = any(isinstance(t, pl.Datetime) and t.time_zone for t in schema.values())
        names = guarded(pl.Series(frame.columns, dtype=pl.String))
        frame = _marking_blank_rows(
            pl.DataFrame(dict(zip(names, map(_for_text, frame), strict=True)))
        )
        step = batch_rows(frame.width)
        for start in range(0, max(frame.height, 1), step):
            # Python does the writing, so that a full disk or closed pipe is a plain OSError.
            text = io.BytesIO()
            frame[start : start + step].write_csv(
                text,
                include_header=header,
                separator=separator,
                datetime_format=None if zoned else "%Y-%m-%d %H:%M:%S%.f",
            )
            file.write(text.getbuffer())
            header = False


def _for_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if column.dtype in (pl.Duration, pl.Time):
        return as_text(column)
    return (
        guarded(as_text(column)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column
    )


def _text_writer(separator: str, zipped: bool = False) -> Callable[[Frames, Path], None]:
    def write(frames: Frames, path: Path) -> None:
        with path.open("wb") as file:
            if zipped:
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                    _write_text(frames, packed, separator)
            else:
                _write_text(frames, file, separator)

    return write


def _write_npy(frames: Frames, path: Path) -> None:
    with path.open("wb") as file:
        count, header = 0, None
        for frame in frames:
            if others := [
                n for n, t in frame.schema.items() if not t.is_numeric() and t != pl.Boolean
            ]:
                raise ValueError(
                    f"An npy file holds only numbers, which {listed(others)} does not. "
                    "Write CSV or Parquet, or leave such columns out."
                )
            if header is None:
                single = set(frame.dtypes) == {pl.Float32}
                dtype = np.dtype(np.float32 if single else np.float64)
                header = {"descr": dtype.str, "fortran_order": False, "shape": (0, frame.width)}
                np.lib.format.write_array_header_1_0(file, header)
            block = frame.cast(pl.Float32 if single else pl.Float64).to_numpy(order="c")
            file.write(np.ascontiguousarray(block).data)
            count += frame.height
        if header is not None:
            file.seek(0)  # NumPy pads the header so that the row count can grow.
            np.lib.format.write_array_header_1_0(file, header | {"shape": (count, frame.width)})


def _write_parquet(frames: Frames, path: Path) -> None:
    """If a column turns out to need a wider type, what has been written is written again."""
    frames = iter(frames)
    if (wider := _sink(next(frames, pl.DataFrame()), frames, path)) is not None:
        with tempfile.TemporaryDirectory() as folder:
            earlier = pl.scan_parquet(shutil.copy(path, folder), glob=False).collect_batches()
            _write_parquet(chain([wider[:0]], earlier, [wider], frames), path)


def _sink(first: pl.DataFrame, frames: Frames, path: Path) -> pl.DataFrame | None:
    """Write frames until one is too wide for the first one's types, and return that one.

    Polars pulls its batches from another thread; ours keeps the work, errors and Ctrl-C.
    """
    handed: queue.Queue[pl.DataFrame | None] = queue.Queue(maxsize=1)

    def receive(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := handed.get()) is not None:
            yield frame

    source = pl.io.plugins.register_io_source(receive, schema=first.schema)
    with ThreadPoolExecutor(1) as pool:
        sink = pool.submit(source.sink_parquet, path, row_group_size=batch_rows(first.width))

        def hand(frame: pl.DataFrame | None) -> None:
            while not sink.done():
                with suppress(queue.Full):
                    handed.put(frame, timeout=0.1)
                    return

        try:
            for frame in chain([first], frames):
                frame = pl.concat([first.clear(), frame], how="vertical_relaxed")
                if sink.done() or frame.schema != first.schema:
                    break
                hand(frame)
        finally:
            hand(None)
            with suppress(queue.Full):  # Release a reader that outlives a failed sink.
                handed.put_nowait(None)
        if error := sink.exception():
            raise OSError(errno.EIO, str(error).splitlines()[0]) from error
    return None if frame.schema == first.schema else frame


_WRITERS: dict[str, Callable[[Frames, Path], None]] = {
    "": _text_writer(","),
    ".csv": _text_writer(","),
    ".txt": _text_writer(","),
    ".tsv": _text_writer("\t"),
    ".csv.gz": _text_writer(",", zipped=True),
    ".tsv.gz": _text_writer("\t", zipped=True),
    ".xlsx": lambda frames, path: write_workbook(
        map(_marking_blank_rows, (f.fill_nan(None) for f in frames)), path
    ),
    ".parquet": _write_parquet,
    ".npy": _write_npy,
}
