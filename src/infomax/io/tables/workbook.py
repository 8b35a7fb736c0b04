"""Reading one sheet of a workbook."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from infomax.io.tables.layout import HEAD_ROWS, data_rows, empty_rows, find_layout, is_value
from infomax.io.tables.options import ReadOptions
from infomax.io.tables.source import Batch, Numbers, Source, check_unpacked_size, choose_part
from infomax.progress import announce_once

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
