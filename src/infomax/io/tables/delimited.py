"""CSV and its relatives, read a chunk of lines at a time."""

import codecs
import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from infomax.columns.text.numbers import LONG_CODE, spelt_twice
from infomax.core.aliases import Array
from infomax.core.messages import warn
from infomax.io.tables.body import FOOTNOTE, data_rows, empty_rows
from infomax.io.tables.formulas import unguarded
from infomax.io.tables.layout import HEAD_ROWS, find_layout, is_value
from infomax.io.tables.options import ReadOptions
from infomax.io.tables.source import LARGE_TEXT_BYTES, Batch, Numbers, Source
from infomax.rows.formats import gzip_errors

CHUNK_CHARACTERS = 2**23
MAX_LINE = 2**24
_HEAD_CHARACTERS = 2**15
_PIECE = 2**16  # Copies this small stay in the cache, and need no fresh memory.
# In order of trust: commas also occur inside numbers and sentences.
_SEPARATORS = "\t;|,"
# A character that no cell holds stands in for the separator of a table of one column.
_NO_SEPARATOR = "\x1f"
# Cells, a line each.
_WHOLE = re.compile(r"(?=\D*\d)(?:(?:-?+[1-9][0-9]{0,14}+|0|NA|)\n)*+")
_FLOATS = {
    mark: re.compile(rf"(?:(?:-?+[0-9]++(?:[{mark}][0-9]++)?+(?:[eE][-+]?[0-9]++)?+|NA|)\n)*+")
    for mark in ".,"
}
_NO_THOUSANDS = re.compile(r"[.,](?![0-9]{3}\n)|(?<![0-9])0[.,]")
_Parsed = tuple[pl.DataFrame, pl.Series]  # The rows, and which of them are empty lines.


class DelimitedSource(Source):
    separator: str

    def __init__(
        self, path: Path, options: ReadOptions, expected: Collection[str], zipped: bool = False
    ) -> None:
        self.path, self.options, self.zipped = path, options, zipped
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        # A carriage return belongs to its cell, unless it is how this file ends its lines.
        self.newline: str | None = "\n"
        if re.match(r"[^\n]*\r(?!\n)", head := self._head()):
            self.newline = None
            head = self._head()
        head = head.replace("\r\n", "\n")
        if head.count("\0") > len(head) // 10:
            raise ValueError("This is not a table in UTF-8 text. If it is text, give --encoding.")
        split = cache(partial(_first_rows, head, HEAD_ROWS + (options.skip_rows or 0)))
        self.separator = options.separator or _find_separator(head, split, options)
        rows = split(self.separator)
        if re.match(r"sep=.\n", head):
            rows[0] = []
        self.layout = find_layout(rows, options, expected)
        self.names, self.named = list(self.layout.columns.values()), self.layout.named
        if "'" in head:
            self.names = unguarded(pl.Series(self.names)).to_list()
        self.needed = max(self.layout.columns) + 1
        self.first_rows = [row for row in rows[self.layout.start :] if len(row) >= self.needed]
        self.width = max(map(len, self.first_rows), default=self.needed)
        self.is_large = path.stat().st_size * (4 if zipped else 1) > LARGE_TEXT_BYTES

    def plain_numbers(self) -> Numbers:
        if self.options.blanks:
            return {}
        columns = list(zip(*self.first_rows, strict=False))
        texts = {
            name: "\n".join(columns[place]) + "\n" if columns else "?"
            for place, name in self.layout.columns.items()
        }
        whole: Numbers = {n: pl.Int64 for n, text in texts.items() if _WHOLE.fullmatch(text)}
        for mark in self.options.decimal or ".,":
            floats: Numbers = {
                name: pl.Float64
                for name, text in texts.items()
                if mark in text and _FLOATS[mark].fullmatch(text) and not _may_be_codes(text)
            }
            if self.options.decimal or any(_NO_THOUSANDS.search(texts[name]) for name in floats):
                self.decimal = mark
                return {**whole, **floats}
        return whole

    def batches(self, numbers: Numbers) -> Iterator[Batch]:
        return data_rows(partial(self._parsed_chunks, numbers))

    def _head(self) -> str:
        head = ""
        with closing(self._chunks(_HEAD_CHARACTERS)) as chunks:
            for chunk in chunks:
                head += chunk.decode()
                if head.count("\n") > 20 + (self.options.skip_rows or 0):
                    break
        return head

    def _chunks(
        self, size: int, skip_rows: int = 0, top: bytes = b""
    ) -> Generator[bytes, None, None]:
        """Whole rows in UTF-8, each chunk under `top`."""
        encoding = self.options.encoding
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            opener = gzip.open if self.zipped else open
            with (
                gzip_errors(),
                opener(self.path, "rt", encoding=codec, newline=self.newline) as file,
            ):
                if skip_rows:
                    list(islice(_records(file, self.separator), skip_rows))
                while chunk := _read_rows(file, size, top):
                    yield chunk
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding. Try cp1252.") from None
        except UnicodeError:
            raise ValueError(
                f"The text is not {encoding}. Name its encoding with --encoding: "
                "Excel on Windows usually writes cp1252, or utf-16 for Unicode text."
            ) from None

    def _parsed_chunks(self, numbers: Numbers) -> Iterator[Batch]:
        first_row = self.layout.start + 1
        # A line of names keeps Polars from judging the width by a chunk's first row.
        names = f"{self.separator.join(map(str, range(self.width)))}\n".encode()
        for chunk in self._chunks(CHUNK_CHARACTERS, self.layout.start, names):
            safe = self._safe_to_parse(chunk, numbers)
            cells, empty_lines = (
                self._parse_quickly(chunk, safe)
                or (safe and self._parse_quickly(chunk, {}))
                or self._parse_by_row(chunk.removeprefix(names).decode(), first_row)
            )
            if b"'" in chunk:
                cells = pl.DataFrame([unguarded(c) if c.dtype == pl.String else c for c in cells])
            yield Batch.starting_at(first_row, cells).filter(~empty_lines)
            first_row += cells.height

    def _safe_to_parse(self, chunk: bytes, numbers: Numbers) -> Numbers:
        """Polars would read the identifier 007 as 7, and 1.234 among decimal commas as 1,234."""
        if self.decimal != "." and b"." in chunk:
            numbers = {name: dtype for name, dtype in numbers.items() if dtype == pl.Int64}
        if pl.Int64 in numbers.values() and _count(chunk, self._have_leading_zeros):
            numbers = {name: dtype for name, dtype in numbers.items() if dtype != pl.Int64}
        return numbers

    def _have_leading_zeros(self, codes: Array) -> Array:
        is_edge, is_digit = (codes <= ord('"')) | (codes == ord(self.separator)), codes - 48 < 10
        return is_edge[:-3] & (codes[1:-2] == 48) & is_digit[2:-1] & (is_edge | is_digit)[3:]

    def _parse_quickly(self, chunk: bytes, numbers: Numbers) -> _Parsed | None:
        """Parse with Polars. None: something in the chunk needs a closer look."""
        if self.separator == " " or (b'"' in chunk and f'{self.separator} "'.encode() in chunk):
            return None
        names = self.layout.columns
        schema = {str(i): numbers.get(names.get(i, ""), pl.String) for i in range(self.width)}
        blanks = {name: "NA" for name, dtype in schema.items() if dtype != pl.String}
        try:
            cells = pl.read_csv(
                chunk,
                separator=self.separator,
                schema=schema,
                null_values=blanks if blanks and b"N" in chunk else None,
                decimal_comma=self.decimal == "," and pl.Float64 in numbers.values(),
            )
        except pl.exceptions.PolarsError:
            return None
        ends = (end for c in cells if c.dtype == pl.Int64 for end in (c.min(), c.max()))
        if any(abs(cast(int, end or 0)) >= LONG_CODE for end in ends):
            return None
        empty = pl.Series([False]).new_from_index(0, cells.height)
        if cells[:, -1].has_nulls():
            empty = empty_rows(cells) if self.width > 1 else cells.to_series().is_null()
            # A row of NA is a row of data, and could not be told from an empty one.
            if empty.any() and blanks and (b"NA" in chunk or self.width == 1):
                return None
            # Polars pads a short row with blanks, so count the separators.
            count = _count(chunk, lambda codes: codes == ord(self.separator))
            count -= self.width - 1  # Those of the line of names.
            for text in (c for c in cells if c.dtype == pl.String) if b'"' in chunk else ():
                count -= int(text.str.count_matches(self.separator, literal=True).sum())
            if count != (self.width - 1) * (cells.height - empty.sum()):
                empty &= False
            if count != (self.width - 1) * (cells.height - empty.sum()):
                return None
        if self.width > len(names):
            if not empty_rows(cells.drop(map(str, names))).all():
                return None
            cells = cells[:, list(names)]
        cells.columns = self.names
        return cells, empty

    def _parse_by_row(self, chunk: str, first_row: int) -> _Parsed:
        """Parse with the standard library, which allows stray quotes and can name a bad row."""
        places = list(self.layout.columns)
        unnamed = [place for place in range(self.needed) if place not in self.layout.columns]
        rows: list[list[str | None]] = []
        # An unclosed quote swallows this last line, which gives it away.
        lines = io.StringIO(chunk.removesuffix("\n") + "\n\n")
        try:
            records = list(_records(lines, self.separator))
        except csv.Error:
            records = [["unclosed"]]
        if records.pop():
            raise ValueError(f"A quote opens in row {first_row + len(records)} and never closes.")
        is_empty = [len(row) < self.needed and not "".join(row).strip() for row in records]
        short, empty = [], pl.Series(is_empty, dtype=pl.Boolean)
        for number, row in enumerate(records, first_row):
            if len(row) < self.needed and "".join(row).strip():
                short.append(number)
            is_note = 0 < len(row) < min(self.needed, 3) and FOOTNOTE.match(row[0])
            if is_note or any(cell.strip() for cell in row[self.needed :]):
                raise ValueError(
                    f"Row {number} has {len(row)} cell{'s' * (len(row) > 1)} where the table has "
                    f"{self.needed}. Correct or remove it. Text that holds the separator "
                    "needs quotes."
                )
            row += [""] * (self.needed - len(row))
            if any(row[place].strip() for place in unnamed):
                raise ValueError(f"Row {number} has a value in a column without a name. Name it.")
            rows.append([row[place] or None for place in places])
        if short:
            warn(f"Rows that end early, from row {short[0]} on, have blanks in their last columns.")
        return pl.DataFrame(rows, dict.fromkeys(self.names, pl.String), orient="row"), empty


def _may_be_codes(lines: str) -> bool:
    return "0\n" in lines and bool(spelt_twice(Counter(lines.split())))


def _count(chunk: bytes, test: Callable[[Array], Array]) -> int:
    """How many bytes pass a test that sees three more. A pattern would be several times slower."""
    codes = np.frombuffer(chunk, np.uint8)
    pieces = (codes[start : start + _PIECE + 3] for start in range(0, len(codes), _PIECE))
    return sum(int(np.count_nonzero(test(piece)[:_PIECE])) for piece in pieces)


def _read_rows(file: io.TextIOBase, size: int, top: bytes) -> bytes:
    """`top`, then so many characters and the rest of their row. Nothing at the end of the file."""
    rows, quotes = io.BytesIO(), 0
    rows.write(top)
    while piece := file.read(min(size, _PIECE)):
        size -= len(piece)
        rows.write(encoded := piece.encode())
        quotes += _count(encoded, lambda codes: codes == ord('"')) if '"' in piece else 0
    if rows.tell() == len(top):
        return b""
    rows.write(_rest_of_row(file, quotes).encode())
    rows.write(b"\n" * (rows.getbuffer()[-1] != 10))
    return rows.getvalue()


def _rest_of_row(file: io.TextIOBase, quotes: int) -> str:
    """Read on to a line end outside quotes. A quote that is never closed counts as text."""
    lines = [file.readline(MAX_LINE)]
    if len(lines[0]) == MAX_LINE:
        raise ValueError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
    quotes, length = quotes + lines[0].count('"'), 0
    while quotes % 2 and lines[-1] and length < 2**20:
        lines.append(file.readline(MAX_LINE))
        quotes, length = quotes + lines[-1].count('"'), length + len(lines[-1])
    return "".join(lines)


def _records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").removeprefix("# ").strip() + "\n" for line in lines)
    # The standard library would end a row at a lone carriage return.
    lines = (re.sub(r"\r(?!\n)", "\udc0d", line) if "\r" in line else line for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.replace("\udc0d", "\r") for cell in row] if "\udc0d" in "".join(row) else row


def _first_rows(head: str, count: int, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The full read names the row.
        rows.extend(islice(_records(io.StringIO(head), separator), count))
    return rows


def _find_separator(
    head: str, first_rows: Callable[[str], list[list[str]]], options: ReadOptions
) -> str:
    """The separator that gives the most rows one width."""
    if declared := re.match(r"sep=([ -~\t])\n", head):
        return declared[1]
    if re.match(r'"[^"\n]*"( "[^"\n]*")+\n', head):  # As R's write.table has it.
        return " "

    @cache
    def split(separator: str) -> list[list[str]]:
        return [row for row in first_rows(separator)[options.skip_rows :] if "".join(row).strip()]

    def agreement(rows: list[list[str]]) -> float:
        widths = Counter(map(len, rows))
        del widths[1]
        share = max(widths.values(), default=0) / max(len(rows), 1)
        # One column of text has the odd comma, but neither in its header nor in most rows.
        return share if share >= 0.5 or (share and max(len(rows[0]), len(rows[-1]) - 1) > 1) else 0

    shares = {each: agreement(split(each)) if each in head else 0 for each in _SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    if best == "," and _is_one_column_of_decimal_commas(split(best), options):
        return _NO_SEPARATOR
    if shares[best]:
        return best
    spaced = split(" ")
    cells = [cell for row in spaced[1:] or spaced for cell in row]
    # Spaces part the cells only where they part numbers, and not a date from its time.
    numbers = sum(
        is_value(cell) and not re.search(r"[:/]|\d-\d|^\d{3}(,|$)", cell) for cell in cells
    )
    is_spaced = agreement(spaced[1:] or spaced) > 0.8 and 2 * numbers > len(cells)
    return " " if is_spaced else _NO_SEPARATOR


def _is_one_column_of_decimal_commas(rows: list[list[str]], options: ReadOptions) -> bool:
    if not rows or (len(rows[0]) > 1 and options.decimal != ","):
        return False
    return all(re.fullmatch(r"-?[\d.]+(,\d+)?|NA", ",".join(row)) for row in rows[1:])
