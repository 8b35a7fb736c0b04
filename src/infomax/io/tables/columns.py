"""Deciding what a column of text holds, and reading it as that or naming the cell at fault."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from infomax.core.messages import quoted
from infomax.io.tables import dates, numbers
from infomax.io.tables.blanks import NUMBER_BLANKS, PADDING, TEXT_BLANKS, without_blanks
from infomax.io.tables.labels import Labels, few_labels, labels_by_count
from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.source import Batch, Source
from infomax.io.tables.typed import as_text, read_typed

# A column's cells and their row numbers -> the column's values.
Reader = Callable[[pl.Series, pl.Series], pl.Series]

_TRUTH = {"true": True, "false": False, "1": True, "0": False}
_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}
# Found in every number, measurement, date and truth value. Python and Polars both run it.
_HINT_OF_VALUE = re.compile(
    rf"^(?:[\W\d]|[A-Z]{{3}} [-+\d]|{dates.MONTH} \d|(?i:true|false|inf|infinity|nan)$)"
    rf"|{numbers.SYMBOL}"
)


@dataclass(frozen=True)
class Values:
    """Reads a column as numbers, dates or truth values."""

    type: str
    dtype: pl.DataType | None  # None: the narrowest that holds these cells.
    convention: str = "."  # The decimal mark, or the order of day and month.
    blanks: frozenset[str] = NUMBER_BLANKS
    inferred: bool = False

    def __call__(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        if self.type == "date" and cells.dtype in (pl.Date, pl.Datetime):
            return cells
        if self.type == "number" and (
            cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration)
        ):
            values = read_typed(cells, rows)
            return values.cast(self.dtype or values.dtype)
        text = without_blanks(as_text(cells), self.blanks)
        if self.type == "number":
            values = numbers.parse_numbers(text, self.convention)
        elif self.type == "date":
            values = dates.parse_dates(text, self.convention)
        else:
            values = _parse_truths(text)
        if values.null_count() > text.null_count():
            raise self.fault(text, rows, (values.is_null() & text.is_not_null()).arg_true()[0])
        return read_typed(values, rows).cast(self.dtype or _dtype(self.type, text, whole=True))

    def fault(self, text: pl.Series, rows: pl.Series, at: int) -> ValueError:
        advice = "Correct it or leave it blank"
        if self.inferred:
            advice += (
                f"; if the column holds labels, give --kind {shlex.quote(text.name + '=category')}"
            )
        if self.inferred and at == 0:
            advice += "; if the row is a header, give --header or --skip-rows"
        return ValueError(f"{_cell(text, rows, at)} is not {_NOUNS[self.type]}. {advice}.")


class Survey:
    """Chooses a reader for each column from a batch, in the light of the other columns."""

    def __init__(self, batch: Batch, source: Source, options: ReadOptions, whole: bool) -> None:
        self.batch, self.source, self.options, self.whole = batch, source, options, whole
        given = frozenset({"", *options.blanks}) if options.blanks else None
        self.value_blanks = given or NUMBER_BLANKS
        self.text_blanks = given or (frozenset() if source.typed else TEXT_BLANKS)

    def reader(self, name: str, wanted: Wanted | None) -> Reader:
        cells = self.batch.cells[name]
        if wanted and wanted.type == "text":
            if wanted.labels:
                return Labels(self.text_blanks, wanted.labels)
            return self._labels(name, few_labels(cells), merge=False)
        if cells.dtype != pl.String:
            return self._typed_reader(cells, wanted)
        counts = None if wanted else few_labels(cells)
        if counts and self._are_words(counts):
            return self._labels(name, counts, merge=not self.source.typed)
        # Every judgement but the count of numbers needs each spelling only once.
        repeats = 2 * cells.head(1000).n_unique() < min(len(cells), 1000)
        text = without_blanks(
            cells.unique(maintain_order=True) if repeats else cells, self.value_blanks
        )
        type_ = wanted.type if wanted else self._infer(text)
        if type_ == "text":
            return self._labels(name, counts, merge=not self.source.typed)
        choose = {"number": self._decimal_mark, "date": self._date_order}.get(type_)
        convention, dtype = choose(text) if choose else "", _dtype(type_, text, self.whole)
        return Values(type_, dtype, convention, self.value_blanks, inferred=not wanted)

    def _are_words(self, texts: Iterable[str]) -> bool:
        """Settles most columns of labels at a fraction of the cost of `_infer`."""
        words = {text.strip(PADDING) for text in texts} - self.value_blanks
        return bool(words) and not any(map(_HINT_OF_VALUE.search, words))

    def _labels(self, name: str, counts: dict[str, int] | None, merge: bool) -> Labels:
        if counts is None:
            return Labels(self.text_blanks)
        labels = labels_by_count(name, counts, self.text_blanks, merge)
        return replace(labels, texts=tuple(counts)) if self.whole else labels

    def _typed_reader(self, cells: pl.Series, wanted: Wanted | None) -> Reader:
        final = self.whole or self.source.typed
        if wanted is None or wanted.type == "number":
            if final and (wanted is None or cells.dtype.is_numeric()):
                return read_typed
            # A later batch may hold fractions, or come as text.
            mark = self.options.decimal or self.source.decimal or "."
            return Values("number", pl.Float64(), mark, self.value_blanks, inferred=not wanted)
        if wanted.type == "date":
            return Values("date", pl.Datetime("us"), dates.ORDERS[0])
        return Values("boolean", pl.Boolean())

    def settles(self, name: str, reader: Reader) -> bool:
        """Whether the batch shows enough of a column to judge the later ones by."""
        cells = self.batch.cells[name]
        if self.whole or not isinstance(reader, Values):
            return True
        if cells.dtype != pl.String:
            known = self.options.decimal or self.source.decimal
            return self.source.typed or self.source.separator == "," or bool(known)
        text = without_blanks(cells, self.value_blanks)
        if not text.count():
            return False
        if reader.type == "date" and text.str.contains(dates.DAY_OR_MONTH).any():
            return bool(self.options.date_order or self._proved(dates.date_orders))
        if reader.type == "number" and self.source.separator != ",":
            return bool(self.options.decimal or self._marks_elsewhere)
        return True

    def _infer(self, text: pl.Series) -> str:
        cells = text.drop_nulls() if text.has_nulls() else text
        if not len(cells):
            marks = without_blanks(self.batch.cells[text.name], self.text_blanks)
            return "text" if marks.count() else "number"
        if self._are_words([cells[0]]) and not cells.str.contains(_HINT_OF_VALUE.pattern).any():
            return "text"
        if cells.cast(pl.Float64, strict=False).count() == len(cells):
            return "text" if numbers.holds_codes(cells) else "number"
        if dates.look_like_dates(cells.head(1000)):
            return "date"
        distinct = cells.unique()
        if len(distinct) <= 6 and distinct.str.to_lowercase().is_in(["true", "false"]).all():
            return "boolean"
        if not distinct.str.contains("[0-9]").any() or numbers.holds_codes(distinct):
            return "text"
        sample = distinct.sort().gather_every(1 + len(distinct) // 5000)
        numerals = sample.filter(numbers.are_numbers(sample))
        if 2 * len(numerals) + bool(numerals.str.contains("[.,]").any()) > len(sample):
            return "number"
        every = without_blanks(self.batch.cells[text.name], self.value_blanks)
        sample = every.drop_nulls().gather_every(1 + every.count() // 5000)
        if 2 * numbers.are_numbers(sample).sum() > len(sample):
            return "number"
        if dates.look_like_dates(sample):
            return "date"
        if numbers.have_units(sample):
            odd = every.str.contains("[^-+0-9.,]")
            odd = odd if odd.any() else every.is_not_null() & ~numbers.are_numbers(every)
            at = odd.arg_true()[0]
            raise Values("number", pl.Float64(), inferred=True).fault(every, self.batch.rows, at)
        return "text"

    def _decimal_mark(self, text: pl.Series) -> str:
        if self.options.decimal:
            return self.options.decimal
        marked = text.str.contains("[0-9][.,][0-9]|^[-+]?[.,][0-9]")
        marks = numbers.decimal_marks(text) if marked.any() else None
        if marks is None and self.whole:
            return "."
        if marks is None or len(marks) == 2:
            marks = self._marks_elsewhere or set(".,")
        if len(marks) == 1:
            return next(iter(marks))
        # A point is the decimal mark unless the file's form hints at a country that groups with it.
        mixed = self.source.separator not in (",", None) and text.str.contains(r"^-?\d{2,3}$").any()
        suspects = ".," if self.source.separator == ";" or mixed else ","
        doubt = text.str.contains(rf"^[^\pL]*[0-9][{suspects}][0-9]{{3}}").arg_true()
        if not len(doubt):
            return "."
        raise AmbiguityError(
            f"{self._first_cell(text.gather(doubt))} "
            "could have a decimal mark or a thousands separator. Give --decimal . or --decimal ,"
        )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        proved = {self.source.decimal} if self.source.decimal else set()
        return proved | self._proved(numbers.decimal_marks)

    def _date_order(self, text: pl.Series) -> str:
        if self.options.date_order:
            return self.options.date_order
        text = text.filter(text.str.contains(dates.DAY_OR_MONTH))
        if not len(text):
            return dates.ORDERS[0]
        if len(orders := dates.date_orders(text)) == 1:
            return orders.pop()
        day_first, month_first = (dates.parse_dates(text, order) for order in dates.ORDERS)
        doubt = (day_first != month_first).arg_true()
        if not len(doubt):
            return dates.ORDERS[0]
        if len(orders := self._proved(dates.date_orders)) == 1:
            return orders.pop()
        raise AmbiguityError(
            f"{self._first_cell(text.gather(doubt))} "
            "could have the day or the month first. Give --date-order day-first or month-first."
        )

    def _first_cell(self, texts: pl.Series) -> str:
        column = self.batch.cells[texts.name].str.strip_chars()
        return _cell(column, self.batch.rows, column.is_in(texts.implode()).arg_true()[0])

    def _proved(self, candidates: Callable[[pl.Series], set[str]]) -> set[str]:
        """The conventions that some column of the table leaves no doubt about."""
        texts = (column for column in self.batch.cells if column.dtype == pl.String)
        found = (candidates(text.head(10_000).str.strip_chars()) for text in texts)
        return {choice for choices in found if len(choices) == 1 for choice in choices}


class AmbiguityError(ValueError):
    """A cell can be read in two ways. Later rows may still show which is meant."""


def _parse_truths(text: pl.Series) -> pl.Series:
    truths = pl.Series(text.name, [None], pl.Boolean).new_from_index(0, len(text))
    for spelling in text.unique():
        if (truth := _TRUTH.get(str(spelling).lower())) is not None:
            truths = truths.set(text == spelling, truth)
    return truths


def _dtype(type_: str, text: pl.Series, whole: bool) -> pl.DataType:
    """The narrowest type if `text` is the whole column, else one with room for the rest."""
    if type_ == "boolean":
        return pl.Boolean()
    if type_ == "date":
        if not dates.has_times(text):
            return pl.Date() if whole else pl.Datetime("us")
        return pl.Datetime("us", "UTC" if dates.has_zones(text) else None)
    integers = text.cast(pl.Int64, strict=False)
    exact = integers.count() == text.count() > 0 and numbers.are_within(integers, 2**53)
    return pl.Int64() if whole and exact else pl.Float64()


def _cell(text: pl.Series, rows: pl.Series, at: int) -> str:
    return f"Row {rows[at]}, column {quoted(text.name)}: {quoted(text[at])}"
