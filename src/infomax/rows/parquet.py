"""Parquet data sets and other Polars lazy frames, read a part at a time."""

import base64
import functools
import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from infomax.core.aliases import Array
from infomax.rows.formats import is_parquet
from infomax.rows.partitions import Piece, StreamedPartitions

_PART_CELLS = 2**23
_FEATHER_SCHEMA_LENGTH_AT = 12  # After the padded signature and a continuation mark.
_NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
# Such a table's log says which of its files are current.
_LOGS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


class ParquetSet:
    """One file, or a folder of them whose subfolders may be named column=value.

    It is read a span of rows at a time, since a scan of it all reads ahead on every core. `index`
    names the columns that pandas would make the index. One that has no name is left out.
    """

    def __init__(self, path: Path) -> None:
        path = path.absolute()  # Workers have folders of their own.
        self._files = _data_files(path) if path.is_dir() else [path]
        self._in_folder_names = _folder_columns(path, self._files)
        with polars_errors():
            notes = pl.read_parquet_metadata(self._files[0])
            self._needs_arrow = _has_offset(base64.b64decode(notes.get("ARROW:schema", "")))
            # A column that is all blank in one file has its type only in the others.
            schemas = {str(s): s for s in (scan.collect_schema() for scan in self._scans())}
            empty = (pl.DataFrame(schema=schema) for schema in schemas.values())
            schema = pl.concat(empty, how="diagonal_relaxed").schema
        self.schema = pl.Schema({n: t for n, t in schema.items() if not _NAMELESS_INDEX.match(n)})
        index = json.loads(notes.get("pandas", "{}")).get("index_columns", [])
        self.index = [name for name in self.schema if name in index]

    @functools.cached_property
    def _starts(self) -> Array:
        with polars_errors():
            counts = [scan.select(pl.len()).collect().item() for scan in self._scans()]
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
        with polars_errors():
            scan = pl.concat(self._conformed(scan, names) for scan in self._scans(first, last + 1))
            offset = span.start - int(self._starts[first])
            return scan.slice(offset, span.stop - span.start).collect()

    def _scans(self, start: int = 0, stop: int | None = None) -> Iterator[pl.LazyFrame]:
        for place, file in list(enumerate(self._files))[start:stop]:
            scan = _scan_in_utc(file, "parquet") if self._needs_arrow else _scan_alone(file)
            stored = scan.collect_schema()
            changed = _plain_columns(stored) + [
                pl.lit(column[place], column.dtype).alias(column.name)
                for column in self._in_folder_names
                if column.name not in stored
            ]
            yield scan.with_columns(changed) if changed else scan

    def _conformed(self, scan: pl.LazyFrame, names: list[str]) -> pl.LazyFrame:
        stored, types = scan.collect_schema(), {name: self.schema[name] for name in names}
        if list(stored.items()) == list(types.items()):
            return scan
        absent = (pl.lit(None).alias(name) for name in names if name not in stored)
        changed = {name: dtype for name, dtype in types.items() if stored.get(name) != dtype}
        return _select(scan.with_columns(absent), names).cast(changed)  # type: ignore[arg-type]


def _scan_alone(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _has_offset(arrow_schema: bytes) -> bool:
    """Polars panics at a zone such as +05:30, which Arrow's own schema spells out."""
    return bool(re.search(rb"[-+]\d\d:(?!00)\d\d", arrow_schema))


def _scan_in_utc(file: Path, file_format: str) -> pl.LazyFrame:
    import pyarrow as pa
    from pyarrow import dataset

    fields = [
        field.with_type(pa.timestamp(field.type.unit, "UTC"))
        if ":" in (getattr(field.type, "tz", None) or "")
        else field
        for field in dataset.dataset(file, format=file_format).schema
    ]
    return pl.scan_pyarrow_dataset(dataset.dataset(file, pa.schema(fields), file_format))


def scan_feather(file: Path) -> pl.LazyFrame:
    """Its columns as a `ParquetSet` gives them: in plain types, with no nameless index."""
    with file.open("rb") as opened:
        opened.seek(_FEATHER_SCHEMA_LENGTH_AT)
        length = int.from_bytes(opened.read(4), "little")
        needs_arrow = _has_offset(opened.read(min(length, file.stat().st_size)))
    scan = _scan_in_utc(file, "ipc") if needs_arrow else pl.scan_ipc(file, glob=False)
    stored = scan.collect_schema()
    names = [name for name in stored if not _NAMELESS_INDEX.match(name)]
    return _select(scan.with_columns(_plain_columns(stored)), names)


def _plain_columns(stored: pl.Schema) -> list[pl.Expr]:
    return [
        _from_pandas(pl.nth(j), dtype).alias(name)
        for j, (name, dtype) in enumerate(stored.items())
        if isinstance(dtype, pl.Extension)
    ]


def _from_pandas(column: pl.Expr, dtype: pl.Extension) -> pl.Expr:
    """An interval as the label that pandas prints, and a period as the moment when it starts."""
    stored, name = column.ext.storage(), dtype.ext_name()
    if name not in ("pandas.interval", "pandas.period"):
        return stored
    details = json.loads(dtype.ext_metadata() or "{}")
    if name == "pandas.interval":
        brackets = {"right": "(]", "left": "[)", "both": "[]"}.get(details["closed"], "()")
        ends = (stored.struct.field(end) for end in ("left", "right"))
        return pl.format("{}, {}".join(brackets), *ends)
    import pandas as pd

    def starts(ordinals: pl.Series) -> pl.Series:
        periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(-(2**63)), freq=details["freq"])
        return pl.Series(periods.start_time.to_numpy("M8[us]"))

    return stored.map_batches(starts, pl.Datetime("us"), is_elementwise=True)


def _folder_columns(folder: Path, files: list[Path]) -> pl.DataFrame:
    """A row for each file, of the values that name its folders below the data set's own."""
    pairs = ([part.split("=", 1) for part in f.relative_to(folder).parts[:-1]] for f in files)
    rows = [{unquote(p[0]): unquote(p[1]) for p in each if len(p) == 2} for each in pairs]
    columns = []
    for name in dict.fromkeys(itertools.chain(*rows)):
        text = pl.Series(name, [row.get(name) for row in rows], pl.String)
        text = text.replace("__HIVE_DEFAULT_PARTITION__", None)
        whole = text.cast(pl.Int64, strict=False)
        columns.append(whole if whole.cast(pl.String).equals(text) else text)  # 007 is a code.
    return pl.DataFrame(columns)


def _part_rows(width: int) -> int:
    return max(2048, _PART_CELLS >> max(width - 1, 7).bit_length())


def _select(frame: pl.LazyFrame, names: list[str]) -> pl.LazyFrame:
    """By position, since Polars takes some names for patterns."""
    places = {name: place for place, name in enumerate(frame.collect_schema())}
    return frame.select(pl.nth([places[name] for name in names]))


def _data_files(folder: Path) -> list[Path]:
    """In natural order, so that part.2 comes before part.10."""
    for log, name in _LOGS.items():
        if any(folder.glob(log)):
            raise ValueError(
                f"This is {name} table, whose files may hold rows that were since changed or "
                "deleted. Read it with its own library, and save the rows as plain Parquet."
            )
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part[0] in "._" and "=" not in part for part in file.relative_to(folder).parts)
        and is_parquet(file)
    ]
    if not files:
        raise ValueError("This is a folder without Parquet files. Name a table file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


@contextmanager
def polars_errors(subject: str = "The Parquet data") -> Iterator[None]:
    """Turn Polars's errors and panics into one that says that `subject` cannot be read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{subject} cannot be read ({str(error).splitlines()[0]}).") from None


def parquet_parts(path: Path) -> StreamedPartitions:
    """The data set without the index that pandas may have saved in it."""
    files = ParquetSet(path)
    kept = {n: t for n, t in files.schema.items() if n not in files.index}

    def produce(names: list[str]) -> Iterator[Piece]:
        for span in files.spans():
            yield Piece(functools.partial(files.read, span, names), span.stop - span.start)

    return StreamedPartitions(produce, pl.DataFrame(schema=kept), files.n_rows)


def lazy_frame_parts(frame: pl.LazyFrame) -> StreamedPartitions:
    with polars_errors("The lazy frame"):
        template = pl.DataFrame(schema=frame.collect_schema())
        n_rows = frame.select(pl.len()).collect(engine="streaming").item()

    def produce(names: list[str]) -> Iterator[pl.DataFrame]:
        with polars_errors("The lazy frame"):
            yield from _select(frame, names).collect_batches(chunk_size=_part_rows(4 * len(names)))

    return StreamedPartitions(produce, template, n_rows)
