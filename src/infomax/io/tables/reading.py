"""The ways in to a table: opening it as its format needs, and reading it."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from infomax.core.aliases import FilePath
from infomax.io.tables import typed
from infomax.io.tables.delimited import DelimitedSource
from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.source import Source
from infomax.io.tables.table import Table, naming_file
from infomax.io.tables.workbook import WorkbookSource
from infomax.rows.formats import file_format

_DEFAULTS = ReadOptions()


def read_table(path: FilePath, options: ReadOptions = _DEFAULTS) -> pl.DataFrame:
    """Read a table file of any format, or standard input if `path` is "-".

    Text comes as numbers, Boolean, Date, Datetime, Time, Duration or String, and blanks as nulls. A
    cell that does not fit its column, or could mean two things, raises a ValueError that names it.
    """
    with open_table(path, options) as table:
        return table.collect()


@contextmanager
def open_table(
    path: FilePath,
    options: ReadOptions = _DEFAULTS,
    wanted: Mapping[str, Wanted] | None = None,
) -> Iterator[Table]:
    """Open a table to read in batches.

    With `wanted`, those columns are found by name, or by place in a file without a header, and
    read as the types given. The other columns are then carried as they are.
    """
    label = _label(path)
    with rereadable(path) as file:
        with naming_file(label):
            table = Table(label, _open_source(Path(file), options, wanted or {}), options, wanted)
        yield table


class _Copy(str):
    """The path of a pipe's copy, which messages still call by the pipe's `label`."""

    label: str


def _label(path: FilePath) -> str:
    if isinstance(path, _Copy):
        return path.label
    return "Standard input" if str(path) == "-" else str(path)


@contextmanager
def rereadable(path: FilePath) -> Iterator[str]:
    """The path itself, or of a copy if it is a pipe, since some tables need a second look."""
    file, piped = Path(path), str(path) == "-"
    if not piped and (file.is_file() or file.is_dir()):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        with (
            nullcontext(sys.stdin.buffer) if piped else file.open("rb") as stream,
            Path(folder, "input").open("wb") as copy,
        ):
            shutil.copyfileobj(stream, copy)
        copied = _Copy(copy.name)
        copied.label = _label(path)
        yield copied


def _open_source(path: Path, options: ReadOptions, wanted: Mapping[str, Wanted]) -> Source:
    match found := file_format(path):
        case "text" | "gzipped text":
            return DelimitedSource(path, options, wanted, zipped=found != "text")
        case "workbook":
            return WorkbookSource(path, options, wanted)
        case "npz":
            return typed.npz_source(path, options.sheet)
    return typed.SOURCES[found](path)
