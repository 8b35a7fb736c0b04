"""Spreadsheets: reading one sheet, and writing a workbook in which text stays text."""

import datetime
import io
import math
import re
import tempfile
import zipfile
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from infomax.io.tables.layout import HEAD_ROWS, data_rows, empty_rows, find_layout, is_value
from infomax.io.tables.options import ReadOptions
from infomax.io.tables.source import Batch, Numbers, Source, check_unpacked_size, choose_part
from infomax.progress import announce_once

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_576, 16_384, 32_767
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


class WorkbookSource(Source):
    def __init__(self, path: Path, options: ReadOptions, expected: Collection[str]) -> None:
        grid = _read_sheet(path, options.sheet)
        head = grid.head(HEAD_ROWS + (options.skip_rows or 0)).fill_null("").rows()
        layout = find_layout(head, options, expected)
        self.names, self.named = list(layout.columns.values()), layout.named
        body = grid[layout.start :]
        cells = body[:, list(layout.columns)]
        beside = body.drop(cells.columns)
        if beside.width and not (empty := empty_rows(beside)).all():
            row = layout.start + 1 + (~empty).arg_true()[0]
            raise ValueError(f"Row {row} has a value in a column without a name. Name it.")
        cells.columns = self.names
        self.batch = Batch.starting_at(layout.start + 1, cells)

    def batches(self, numbers: Numbers | None = None) -> Iterator[Batch]:
        return data_rows([self.batch])


def _read_sheet(path: Path, asked: str | None) -> pl.DataFrame:
    """Every cell as text, so that a sheet and its CSV export are read by the same rules."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            check_unpacked_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        names = [choose_part(asked, book.sheet_names, "sheet")] if asked else book.sheet_names
        sheet = _first_with_table(book, names, hidden_too=bool(asked))
        if len(names) > 1:
            announce_once(f"Reading sheet {sheet.name!r} of {len(names)}; see --sheet.")
        texts, numbers = sheet.to_polars(), _load(book, sheet.name, "float").to_polars()
        huge = any((number.abs() >= 1e15).any() for number in numbers)
        # Only a numeric cell loads as a truth value, which tells 1e15 from a long identifier.
        truths = _load(book, sheet.name, "boolean").to_polars() if huge else None
        errors = sheet.to_arrow_with_errors()[1] if any(c.has_nulls() for c in texts) else None
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The workbook is damaged or protected ({reason}).") from None
    columns = [_exact_text(text, number) for text, number in zip(texts, numbers, strict=True)]
    for place, truth in enumerate(truths if truths is not None else ()):
        large = (truth.is_not_null() & (numbers[:, place].abs() >= 1e15)).arg_true()
        columns[place].scatter(large, numbers[:, place].gather(large).cast(pl.String))
    for error_cell in errors.errors if errors else ():
        if code := re.search(r"Error\((\w+)\)", error_cell.detail):
            row, place = error_cell.position
            columns[place][row] = _ERRORS.get(code[1], f"#{code[1].upper()}!")
    return pl.DataFrame(columns)


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _first_with_table(book: Any, names: list[str], hidden_too: bool) -> Any:
    """Pass over hidden sheets, and a cover sheet of a few lines of text."""
    covers = []
    for name in names:
        sheet = _load(book, name, "string")
        if not sheet.width or not (hidden_too or sheet.visible == "visible"):
            continue
        if sheet.height > 30:
            return sheet
        rows = [[cell for cell in row if cell] for row in sheet.to_polars().rows()]
        if sum(len(row) > 1 or any(map(is_value, row)) for row in rows) > 1:
            return sheet
        covers.append(sheet)
    if not covers:
        raise ValueError("The file holds no table.")
    return covers[0]


def _exact_text(text: pl.Series, number: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel's text rounds off, and drop the padding of dates."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    text = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
    return text.str.replace(r"^1899-12-31 (\d\d:)|^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}${2}")


class _Exact(float):
    """XlsxWriter formats 16 digits, and a float needs up to 17 to come back the same."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        # Built apart from `path`, so that a full disk surfaces as a plain OSError below.
        built = io.BytesIO()
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(built, settings) as book:
                sheet = _Sheet(book)
                for frame in frames:
                    sheet.append(frame)
        except xlsxwriter.exceptions.FileCreateError as error:  # The scratch folder is full.
            raise error.args[0] from None
        path.write_bytes(built.getbuffer())


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.sheet, self.height = book.add_worksheet(), 0
        self.bold = book.add_format({"bold": True})
        self.day = book.add_format({"num_format": "yyyy-mm-dd"})
        self.moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def append(self, frame: pl.DataFrame) -> None:
        check_sheet_size(max(self.height, 1) + frame.height, frame.width)
        if self.height == 0:
            self.sheet.freeze_panes(1, 0)
            for place, (name, dtype) in enumerate(frame.schema.items()):
                width = max(19 if dtype == pl.Datetime else 11, min(len(name) + 2, 40))
                self.sheet.set_column(place, place, width)
                self._write_text(place, name, self.bold)
            self.height = 1
        for row in frame.iter_rows():
            for place, value in enumerate(row):
                if value is not None:
                    self._write(place, value)
            self.height += 1

    def _write(self, place: int, value: Any) -> None:
        match value:
            case bool():
                self.sheet.write_boolean(self.height, place, value)
            case float() if math.isfinite(value):
                self.sheet.write_number(self.height, place, _Exact(value))
            case int() if abs(value) < 10**15:
                self.sheet.write_number(self.height, place, value)
            case Decimal() if Decimal(repr(float(value))) == value:
                self.sheet.write_number(self.height, place, _Exact(value))
            # A sheet has no time zones, nothing finer than a millisecond and no dates before 1901.
            case datetime.datetime(tzinfo=None, microsecond=0) if value.year > 1900:
                self.sheet.write_datetime(self.height, place, value, self.moment)
            case datetime.date() if type(value) is datetime.date and value.year > 1900:
                self.sheet.write_datetime(self.height, place, value, self.day)
            case _:
                self._write_text(place, str(value))

    def _write_text(self, place: int, text: str, style: Any = None) -> None:
        if len(text) > _MAX_TEXT:
            raise ValueError(
                f"Row {self.height + 1} has a text longer than the {_MAX_TEXT:,} characters that "
                "a sheet's cell holds. Write CSV or Parquet instead."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup and copy it unescaped.
            self.sheet.write_rich_string(self.height, place, text[:1], text[1:2], text[2:])
        else:
            self.sheet.write_string(self.height, place, text, style)


def check_sheet_size(rows: int, columns: int = 1) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        raise ValueError(
            f"A sheet holds at most {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns. "
            "Write CSV or Parquet instead."
        )
