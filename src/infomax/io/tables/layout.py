"""Where the table starts in a grid of text: below titles, and under a header."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from infomax.columns.text.shapes import shape_of
from infomax.columns.text.spelling import FAMILIES, TEXT_BLANKS, TRUTHS, VALUE_BLANKS
from infomax.columns.text.survey import family_of
from infomax.io.tables.names import distinct, folded, numbered, tidy
from infomax.io.tables.options import ReadOptions
from infomax.io.tables.source import check_width
from infomax.progress import announce_once

HEAD_ROWS = 200
_TITLE_ROWS = 50
_PLAIN_NUMBERS = re.compile(r"(?:-?+[0-9][0-9.,]{0,70}+\n)++")  # A line each.

Row = Sequence[str]


@dataclass(frozen=True)
class Extent:
    """`start` rows precede the data. `columns` maps the place of each column to its name."""

    start: int
    columns: dict[int, str]
    named: bool


@functools.lru_cache(4096)
def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, date or truth value, however it is spelt."""
    return family_of(shape_of(cell)) in FAMILIES.values() or cell.lower() in TRUTHS


def find_layout(head: Sequence[Row], options: ReadOptions, expected: Collection[str]) -> Extent:
    """Find the header among the first rows. Names that a model expects settle any doubt."""
    check_width(max(map(len, head), default=0))
    skip = options.skip_rows or 0
    rows = {number: row for number, row in enumerate(_tidied(head)) if number >= skip and any(row)}
    if not rows:
        raise ValueError("The file holds no table.")
    grid = _Grid(list(rows.values()))
    known = grid.row_naming(expected) if options.header is not False else None
    if options.skip_rows is not None:
        first = 0
    elif known is not None:
        first = known
    else:
        first = grid.first_table_row(may_have_header=options.header is not False)
    named = True if options.header_rows else options.header
    if named is None:
        named = known == first or grid.is_header(first, expected)

    number = list(rows)[first]
    if first:
        announce_once(f"The table starts in row {number + 1}; the rows above are skipped.")
    body = grid.rows[first + named :]
    used = {place for place, column in enumerate(grid.columns) if any(column[first + named :])}
    if named:
        if not options.header_rows and grid.is_subheading(first + 1):
            raise ValueError(
                f"Row {list(rows)[first + 1] + 1} looks like units or a second row of the header. "
                "Give --header-rows 2 to skip it, or --header-rows 1 if it is data."
            )
        names = _header_names(grid.rows[first], body, used)
        return Extent(number + (options.header_rows or 1), names, named=True)
    width = max(max(used) + 1, min(len(expected), len(body[0])))
    return Extent(number, dict(enumerate(numbered(width))), named=False)


def _tidied(rows: Sequence[Row]) -> Sequence[Row]:
    """Most files are tidy already, which one look at all the cells can show."""
    text = "|".join(map("|".join, rows))
    if tidy(text) == text and " |" not in text and "| " not in text:
        return rows
    return [[tidy(cell) for cell in row] for row in rows]


def _header_names(header: Row, body: Sequence[Row], used: set[int]) -> dict[int, str]:
    cells = list(header)
    if re.match(r"# (?!of )\S", cells[0]):  # As numpy.savetxt writes it.
        cells[0] = cells[0][2:]
    longer = len(cells) in used and all(len(row) == len(cells) + 1 for row in body)
    are_names = longer and len({row[0] for row in body}) == len(body) > 1
    if are_names and not all(cell.lstrip("-").isdigit() for cell in body[0][-2:]):
        cells.insert(0, "")  # R gives its row names no heading. Unquoted decimal commas differ.
    return {
        place: name for place, name in enumerate(distinct(cells)) if cells[place] or place in used
    }


class _Grid:
    """The first rows that are not empty, and which columns hold mostly values."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.columns = list(zip_longest(*rows))  # None where a row is short.
        self.filled = [len(row) - row.count("") for row in rows]
        self.first_full_row = self.filled.index(max(self.filled))
        self.value_columns = {
            place
            for place, column in enumerate(self.columns)
            if _mostly_values(list(filter(None, column[len(rows) // 2 :])))
        }

    def values(self, number: int) -> list[str]:
        """A row's values in the columns that hold values."""
        return [cell for cell in self._above_values(number) if is_value(cell)]

    def headings(self, number: int) -> list[str]:
        """Words above values are what marks a header."""
        return [c for c in self._above_values(number) if not (c in VALUE_BLANKS or is_value(c))]

    def _above_values(self, number: int) -> list[str]:
        return [cell for place, cell in enumerate(self.rows[number]) if place in self.value_columns]

    def row_naming(self, expected: Collection[str]) -> int | None:
        names, hits = set(map(folded, expected)), []
        for row in self.rows[:_TITLE_ROWS]:
            hits.append(len(names.intersection(map(folded, row))))
            if hits[-1] == len(names):
                break
        return hits.index(max(hits)) if 2 * max(hits) > len(names) else None

    def first_table_row(self, may_have_header: bool) -> int:
        fullest = max(self.filled)
        for number, row in enumerate(self.rows[:_TITLE_ROWS] if may_have_header else ()):
            full = self.filled[number] + (not row[0]) >= fullest > 1
            if full and self.headings(number):
                return number
            if self.filled[number] > 2 and self.values(number):
                break
            if self.filled[number] == fullest:
                break
        for number, row in enumerate(self.rows[:_TITLE_ROWS]):
            sparse = self.filled[number] <= min(2, (fullest - 1) / 2) or len(row) < fullest - 1
            lone = len(row) == 1 < fullest
            place, text = next((place, cell) for place, cell in enumerate(row) if cell)
            wordy = not (is_value(text) or self._recurs(number, place))
            if not (wordy and (lone or (sparse and (may_have_header or len(row) < fullest)))):
                return number
        return 0

    def is_header(self, number: int, expected: Collection[str]) -> bool:
        row, below = self.rows[number], self.rows[number + 1 :]
        values = self.values(number)
        if headings := self.headings(number):
            return len(headings) > len(values) or all(cell.isdigit() for cell in values)
        if values:
            return _counts_columns(values, below)
        if expected and all(re.fullmatch(r"column_\d+", name) for name in expected):
            return False
        recurring = sum(self._recurs(number, place) for place, cell in enumerate(row) if cell)
        return 2 * recurring < self.filled[number]

    def is_subheading(self, number: int) -> bool:
        """Whether a row has nothing in common with the columns of values and labels below it."""
        if len(self.rows) < number + 3:
            return False
        if (
            not self.headings(number)
            and self.value_columns
            and set(self.rows[number]) - VALUE_BLANKS
        ):
            return False  # A dash beside a label is a blank.
        odd = []
        for place, cell in enumerate(self.rows[number]):
            below = [other for other in self.columns[place][number + 1 :] if other]
            if place in self.value_columns and cell not in TEXT_BLANKS:
                odd += [not is_value(cell) and cell not in below] * 2
            elif cell and len(below) >= 10 * len(set(below)) > 0:
                odd.append(cell not in below)
        return len(odd) > 1 and all(odd)

    def _recurs(self, number: int, place: int) -> bool:
        """Whether a cell's text comes again in its column, as labels do and titles do not."""
        return (
            self.rows[number][place] in self.columns[place][max(number + 1, self.first_full_row) :]
        )


def _mostly_values(cells: Row) -> bool:
    if _PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):
        return True
    counts = Counter(cells)
    values = sum(count for cell, count in counts.items() if is_value(cell))
    others = sum(count for cell, count in counts.items() if cell not in VALUE_BLANKS) - values
    return values >= max(others, 1)


def _counts_columns(values: Row, below: Sequence[Row]) -> bool:
    """Whether numbers are headings: 0, 1, 2 as pandas writes them, years or wavelengths."""
    if len(values) < 2 or not below or not all(re.fullmatch("[0-9]{1,4}", v) for v in values):
        return False
    first, *_, last = numbers = list(map(int, values))
    steps = {after - before for before, after in pairwise(numbers)}
    cells = [cell for row in below for cell in row[-len(values) :] if is_value(cell)]
    if min(steps) > 0 and first >= 1500 and last <= 2100 and (len(steps) == 1 or len(values) > 3):
        return 2 * sum(bool(re.fullmatch(r"(1[5-9]|20)\d\d", cell)) for cell in cells) <= len(cells)
    if len(steps) > 1 or last <= first:
        return False
    fractions = sum(not cell.lstrip("-").isdigit() for cell in cells)
    if len(values) <= 4:
        return first == 0 and steps == {1} and fractions == len(cells)
    continues = cells[:1] == [str(last + 1)]
    return 2 * fractions > len(cells) or (first == 0 and steps == {1} and not continues)
