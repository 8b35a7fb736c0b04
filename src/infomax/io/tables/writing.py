"""Writing a table, a batch at a time, so that a failure leaves no partial file."""

import errno
import gzip
import io
import math
import queue
import sys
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


def _alike(frames: Frames) -> Iterator[pl.DataFrame]:
    """Give every frame the first one's types, where that changes no value."""
    schema = None
    for frame in frames:
        schema = schema or frame.schema
        for name, dtype in frame.schema.items():
            if dtype != schema[name]:
                column = frame[name].cast(schema[name], strict=False)
                if not column.cast(dtype, strict=False).equals(frame[name]):
                    raise ValueError(
                        f"Column {name!r} turns from {schema[name]} to {dtype} midway."
                    )
                frame = frame.with_columns(column)
        yield frame


def _write_text(frames: Frames, file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    header = True
    for frame in frames:
        schema = frame.schema
        if unfit := [n for n, t in schema.items() if t.is_nested() or t == pl.Binary]:
            raise ValueError(f"Text cannot hold {listed(unfit)}. Write Parquet, or use --exclude.")
        zoned = any(isinstance(t, pl.Datetime) and t.time_zone for t in schema.values())
        with_nan = [i for i, c in enumerate(frame) if c.dtype.is_float() and math.isnan(c.sum())]
        if with_nan or pl.Duration in schema.dtypes():
            frame = frame.with_columns(
                pl.nth(with_nan).fill_nan(None), pl.selectors.duration().dt.to_string()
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
    """Polars pulls its batches from another thread; ours keeps the work, errors and Ctrl-C."""
    frames = _alike(frames)
    first = next(frames, pl.DataFrame())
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
                hand(frame)
                if sink.done():
                    break
        finally:
            hand(None)
            with suppress(queue.Full):  # Release a reader that outlives a failed sink.
                handed.put_nowait(None)
        if error := sink.exception():
            raise OSError(errno.EIO, str(error).splitlines()[0]) from error


_WRITERS: dict[str, Callable[[Frames, Path], None]] = {
    "": _text_writer(","),
    ".csv": _text_writer(","),
    ".txt": _text_writer(","),
    ".tsv": _text_writer("\t"),
    ".csv.gz": _text_writer(",", zipped=True),
    ".tsv.gz": _text_writer("\t", zipped=True),
    ".xlsx": write_workbook,
    ".parquet": _write_parquet,
    ".npy": _write_npy,
}
