"""The ways in to a table: telling a file's format, opening it and reading it."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from infomax.core.aliases import FilePath
from infomax.core.messages import quoted
from infomax.io.tables import names as naming
from infomax.io.tables.binary import ParquetSource, npy_source, npz_source
from infomax.io.tables.columns import Survey
from infomax.io.tables.delimited import DelimitedSource
from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.source import Batch, Source
from infomax.io.tables.table import Table, naming_file
from infomax.io.tables.workbook import WorkbookSource

_EXAMPLES = {
    "number": "a number such as 1234.5",
    "date": "a date such as 2024-01-31",
    "boolean": "true or false",
    "text": "a label",
}
_DEFAULTS = ReadOptions()


def read_table(path: FilePath, options: ReadOptions = _DEFAULTS) -> pl.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, npy or npz file, or standard input if `path` is "-".

    Columns come as numbers, Boolean, Date, Datetime or String, and blanks as nulls. A cell that
    does not belong in its column, or could mean two things, raises a ValueError that names it.
    """
    with open_table(path, options) as table:
        return table.collect()


def read_cells(texts: Mapping[str, str], wanted: Mapping[str, Wanted]) -> dict[str, Any]:
    """Values typed on a command line, read by the same rules as a table's cells."""
    row = {naming.find(name, list(wanted)): text for name, text in texts.items()}
    batch = Batch.starting_at(1, pl.DataFrame([row]))
    survey = Survey(batch, Source(), _DEFAULTS, whole=True)
    values = {}
    for name, text in row.items():
        try:
            values[name] = survey.reader(name, wanted[name])(batch.cells[name], batch.rows).item()
        except ValueError:
            values[name] = None
        if values[name] is None:
            example = _EXAMPLES[wanted[name].type]
            raise ValueError(f"Column {name!r} takes {example}, not {quoted(text)}.")
    return values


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
    piped = str(path) == "-"
    label = "Standard input" if piped else str(path)
    with ExitStack() as stack:
        file = Path(path)
        if piped or not (file.is_file() or file.is_dir()):
            # A pipe can be read only once, and some tables need a second look.
            stream = sys.stdin.buffer if piped else stack.enter_context(file.open("rb"))
            file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
            with file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        with naming_file(label):
            table = Table(label, _open_source(file, options, wanted or {}), options, wanted)
        yield table


def _open_source(path: Path, options: ReadOptions, wanted: Mapping[str, Wanted]) -> Source:
    if path.is_dir():
        return ParquetSource(path)
    with path.open("rb") as file:
        start = file.read(6)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return ParquetSource(path)
    if start == b"\x93NUMPY":
        return npy_source(path)
    if start.startswith(b"PK\x03\x04"):
        with suppress(zipfile.BadZipFile, NotImplementedError), zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            if members and all(name.endswith(".npy") for name in members):
                return npz_source(path, options.sheet)
            if not {"[Content_Types].xml", "content.xml"} & set(members):
                raise ValueError("This is a zip archive. Unpack the table first.")
            return WorkbookSource(path, options, wanted)
        raise ValueError("The file is damaged or incomplete.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return WorkbookSource(path, options, wanted)
    return DelimitedSource(path, options, wanted, zipped=start.startswith(b"\x1f\x8b"))
