"""Writing a workbook in which text stays text and floats come back exactly."""

import datetime
import io
import math
import tempfile
import traceback
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from infomax.columns.text.numbers import LONG_CODE

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 1_048_576, 16_384, 32_767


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
            # XlsxWriter leaves its archive open, which must be dropped before `built` is.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        path.write_bytes(built.getbuffer())


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.sheet, self.height = book.add_worksheet(), 0
        self.bold = book.add_format({"bold": True})
        self.day = book.add_format({"num_format": "yyyy-mm-dd"})
        self.moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self.clock = book.add_format({"num_format": "[hh]:mm:ss"})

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
            case int() if abs(value) < LONG_CODE:
                self.sheet.write_number(self.height, place, value)
            case Decimal() if Decimal(repr(float(value))) == value:
                self.sheet.write_number(self.height, place, _Exact(value))
            # A sheet has no time zones, nothing finer than a millisecond and no dates before 1901.
            case datetime.datetime(tzinfo=None, microsecond=0) if value.year > 1900:
                self.sheet.write_datetime(self.height, place, value, self.moment)
            case datetime.date() if type(value) is datetime.date and value.year > 1900:
                self.sheet.write_datetime(self.height, place, value, self.day)
            case datetime.time() | datetime.timedelta() if not str(value).startswith("-"):
                self.sheet.write_datetime(self.height, place, value, self.clock)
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
