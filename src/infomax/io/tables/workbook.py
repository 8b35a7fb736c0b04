"""Reading one sheet of a workbook."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from infomax.columns.text.numbers import LONG_CODE
from infomax.columns.text.spelling import Spelling
from infomax.core.messages import quoted
from infomax.io.tables.body import data_rows, empty_rows
from infomax.io.tables.layout import HEAD_ROWS, find_layout, is_value
from infomax.io.tables.names import choose_part, find_all
from infomax.io.tables.options import ReadOptions
from infomax.io.tables.passages import spelt
from infomax.io.tables.source import Batch, Numbers, Source, check_unpacked_size
from infomax.progress import announce_once

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}
UNCALCULATED = "\0="  # Stands for a formula without a value. No sheet can hold this text.
_UNCALCULATED = rb'<c r="([A-Z]+)(\d+)"(?![^>]*"str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
_MERGED = rb'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"'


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
        chosen = find_all(options.columns, self.names) or self.names
        excluded = set(find_all(options.exclude, self.names))
        for name in (name for name in chosen if name not in excluded):
            if len(rows := (cells[name] == UNCALCULATED).arg_true()):
                raise ValueError(
                    f"Row {layout.start + 1 + rows[0]}, column {quoted(name)} has a formula "
                    "without a stored value. Open the workbook in a spreadsheet and save it again."
                )
        self.batch = Batch.starting_at(layout.start + 1, cells).filter(~empty_rows(cells))

    def batches(self, numbers: Numbers) -> Iterator[Batch]:
        return data_rows(lambda: [self.batch])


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
        huge = any((number.abs() >= LONG_CODE).any() for number in numbers)
        # Only a numeric cell loads as a truth value, which tells 1e15 from a long identifier.
        truths = _load(book, sheet.name, "boolean").to_polars() if huge else None
        has_blanks, spans = any(c.has_nulls() for c in texts), list(filter(_holds_spans, texts))
        errors = sheet.to_arrow_with_errors()[1] if has_blanks else None
        durations = _load(book, sheet.name, "duration").to_polars() if spans else texts
        markup = _markup(path, book.sheet_names.index(sheet.name)) if has_blanks else b""
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"The workbook is damaged or protected ({reason}).") from None
    texts = texts.with_columns(
        c.zip_with(durations[c.name].is_null(), spelt(durations[c.name], Spelling("duration")))
        for c in spans
    )
    columns = [_exact_text(text, number) for text, number in zip(texts, numbers, strict=True)]
    for place, truth in enumerate(truths if truths is not None else ()):
        large = (truth.is_not_null() & (numbers[:, place].abs() >= LONG_CODE)).arg_true()
        columns[place].scatter(large, numbers[:, place].gather(large).cast(pl.String))
    for error_cell in errors.errors if errors else ():
        if code := re.search(r"Error\((\w+)\)", error_cell.detail):
            row, place = error_cell.position
            columns[place][row] = _ERRORS.get(code[1], f"#{code[1].upper()}!")
    places = {_letters(each.absolute_index): each.index for each in sheet.selected_columns}
    for letters, row in re.findall(_UNCALCULATED, markup) if b"<f" in markup else ():
        if letters in places and int(row) <= texts.height:
            columns[places[letters]][int(row) - 1] = UNCALCULATED
    for letters, top, bottom in re.findall(_MERGED, markup):
        if letters in places and int(top) < (end := min(int(bottom), texts.height)):
            column = columns[places[letters]]
            column.scatter(list(range(int(top), end)), column[int(top) - 1])
    return pl.DataFrame(columns)


def _markup(path: Path, number: int) -> bytes:
    """An xlsx sheet's XML, which alone shows merged cells and formulas without a value."""
    with suppress(KeyError, IndexError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        key = re.findall(rb'<sheet [^>]*:id=("[^"]+")', archive.read("xl/workbook.xml"))[number]
        links = archive.read("xl/_rels/workbook.xml.rels")
        target = re.findall(
            rb'<(?=[^>]*Id=%s)[^>]*Target="(?:/xl/)?([^"]+)' % re.escape(key), links
        )
        return archive.read(f"xl/{target[0].decode()}")
    return b""


def _letters(place: int) -> bytes:
    return (_letters(place // 26 - 1) if place >= 26 else b"") + bytes([65 + place % 26])


def _holds_spans(text: pl.Series) -> bool:
    """Times and durations load as moments just after the day from which a sheet counts."""
    if not text.head(HEAD_ROWS).str.contains(r"^(1899|190[0-4])-").any():
        return False
    moments = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
    return (moments < "1905").all() and not moments.str.ends_with("00:00:00").all()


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
    midnight = r"^(\d{4}-\d\d-\d\d) 00:00:00$"
    return text.str.replace(midnight, "${1}") if text.str.ends_with(":00").any() else text
