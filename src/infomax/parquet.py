"""Parquet data sets and other Polars lazy frames, read a part at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from infomax.parts import StreamedParts

_PART_CELLS = 2**21


def scan_parquet(path: Path) -> pl.LazyFrame:
    """One file, or a folder of them whose subfolders may be named column=value."""
    path = path.absolute()  # Workers have folders of their own.
    files = _data_files(path) if path.is_dir() else [path]
    with parquet_errors():
        scan = pl.scan_parquet(files, glob=False, hive_partitioning=path.is_dir())
    return scan.drop("__null_dask_index__", strict=False)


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


def parquet_parts(path: Path) -> StreamedParts:
    """The data set without the unnamed index that pandas may have saved in it."""
    scan = scan_parquet(path).select(pl.exclude(r"^__index_level_\d+__$"))
    return lazy_frame_parts(scan, str(path))


def lazy_frame_parts(frame: pl.LazyFrame, subject: str = "The lazy frame") -> StreamedParts:
    with parquet_errors(subject):
        template = pl.DataFrame(schema=frame.collect_schema())
        n_rows = frame.select(pl.len()).collect(engine="streaming").item()

    def produce(names: list[str]) -> Iterator[pl.DataFrame]:
        # A power of two, so that parts end where the blocks of an array would.
        part_rows = max(2048, _PART_CELLS >> max(len(names) - 1, 7).bit_length())
        places = [template.get_column_index(name) for name in names]
        with parquet_errors(subject):
            yield from frame.select(pl.nth(places)).collect_batches(chunk_size=part_rows)

    return StreamedParts(produce, template, n_rows)
