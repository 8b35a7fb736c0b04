"""Parquet data sets and other Polars lazy frames, read a part at a time."""

import functools
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from infomax.core.aliases import Array
from infomax.rows.partitions import Piece, StreamedPartitions

_PART_CELLS = 2**23
_DASK_INDEX = "__null_dask_index__"


class ParquetSet:
    """One file, or a folder of them whose subfolders may be named column=value.

    It is read a span of rows at a time, since a scan of it all reads ahead on every core.
    """

    def __init__(self, path: Path) -> None:
        path = path.absolute()  # Workers have folders of their own.
        self._files = _data_files(path) if path.is_dir() else [path]
        with parquet_errors():
            self.schema = self._stored = _scan_alone(self._files[0]).collect_schema()
            if path.is_dir():
                whole = pl.scan_parquet(self._files, glob=False, hive_partitioning=True)
                self.schema = whole.collect_schema()
        self._in_folder_names = {n: t for n, t in self.schema.items() if n not in self._stored}
        self._all_names = self.schema.names()
        if _DASK_INDEX in self.schema:
            self.schema = pl.Schema({n: t for n, t in self.schema.items() if n != _DASK_INDEX})

    @functools.cached_property
    def _starts(self) -> Array:
        with parquet_errors():
            counts = [_scan_alone(file).select(pl.len()).collect().item() for file in self._files]
        return np.cumsum([0, *counts])

    @property
    def n_rows(self) -> int:
        return int(self._starts[-1])

    def spans(self) -> list[slice]:
        """Spans of a size to hold, which end where a file does if one ends near."""
        step, cuts = _part_rows(len(self.schema)), [0]
        while cuts[-1] < self.n_rows:
            aim = cuts[-1] + step
            end = int(self._starts[np.abs(self._starts - aim).argmin()])
            cuts.append(end if abs(end - aim) < step // 2 else min(aim, self.n_rows))
        return list(itertools.starmap(slice, itertools.pairwise(cuts)))

    def read(self, span: slice, names: list[str]) -> pl.DataFrame:
        first, last = np.searchsorted(self._starts, [span.start, span.stop - 1], "right") - 1
        with parquet_errors():
            scan = self._scan(self._files[first : last + 1], names)
            return scan.slice(
                span.start - int(self._starts[first]), span.stop - span.start
            ).collect()

    def read_all(self) -> pl.DataFrame:
        """Every row, without the cost of counting them first."""
        with parquet_errors():
            return self._scan(self._files, self.schema.names()).collect()

    def _scan(self, files: list[Path], names: list[str]) -> pl.LazyFrame:
        scan = pl.scan_parquet(
            files,
            glob=False,
            schema=self._stored,
            hive_partitioning=bool(self._in_folder_names),
            hive_schema=self._in_folder_names or None,
        )
        return scan if names == self._all_names else _select(scan, names)


def _scan_alone(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _part_rows(width: int) -> int:
    return max(2048, _PART_CELLS >> max(width - 1, 7).bit_length())


def _select(frame: pl.LazyFrame, names: list[str]) -> pl.LazyFrame:
    """By position, since Polars takes some names for patterns."""
    places = {name: place for place, name in enumerate(frame.collect_schema())}
    return frame.select(pl.nth([places[name] for name in names]))


def _data_files(folder: Path) -> list[Path]:
    """In natural order, so that part.2 comes before part.10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise ValueError("This is a folder without Parquet files. Name a table file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


@contextmanager
def parquet_errors(subject: str = "The Parquet data") -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{subject} cannot be read ({str(error).splitlines()[0]}).") from None


def parquet_parts(path: Path) -> StreamedPartitions:
    """The data set without the unnamed index that pandas may have saved in it."""
    files = ParquetSet(path)
    kept = {n: t for n, t in files.schema.items() if not re.fullmatch(r"__index_level_\d+__", n)}

    def produce(names: list[str]) -> Iterator[Piece]:
        for span in files.spans():
            yield Piece(functools.partial(files.read, span, names), span.stop - span.start)

    return StreamedPartitions(produce, pl.DataFrame(schema=kept), files.n_rows)


def lazy_frame_parts(frame: pl.LazyFrame) -> StreamedPartitions:
    with parquet_errors("The lazy frame"):
        template = pl.DataFrame(schema=frame.collect_schema())
        n_rows = frame.select(pl.len()).collect(engine="streaming").item()

    def produce(names: list[str]) -> Iterator[pl.DataFrame]:
        with parquet_errors("The lazy frame"):
            yield from _select(frame, names).collect_batches(chunk_size=_part_rows(4 * len(names)))

    return StreamedPartitions(produce, template, n_rows)
