"""A file's columns under the rules of `columns.text`. Polars reads the plainest texts by itself."""

import math
import re
import shlex
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from infomax.columns.text.labels import MOST_MERGED
from infomax.columns.text.numbers import LONG_CODE
from infomax.columns.text.shapes import bare, witnesses
from infomax.columns.text.spelling import CLOCK, DATE, FAMILIES, NUMBER, Spelling
from infomax.columns.text.survey import Survey, are_words
from infomax.columns.text.times import SECONDS_A_DAY, microseconds
from infomax.core.messages import quoted
from infomax.io.tables.passages import as_text

_PLAIN = r"^(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?|[0-9]{4}-[0-9-]{5}([ T][0-9:.]{8,15})?)$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(\.\d+)?)?")
_HEAD = 2 * MOST_MERGED


def tally(text: pl.Series) -> dict[str, int] | None:
    """How often each text occurs, unless they are too many to be labels."""
    if len(text) > _HEAD and text.head(_HEAD).n_unique() > MOST_MERGED:
        return None
    counts = text.alias("cell").drop_nulls().value_counts()
    return dict(zip(counts["cell"].to_list(), counts["count"].to_list(), strict=True))


def sample_tally(text: pl.Series) -> dict[str, int]:
    """An even sample of the texts, and the witnesses to the rest."""
    text = text.drop_nulls()
    step = max(1, len(text) // 300)
    sample = {cell: step * n for cell, n in Counter(text.gather_every(step).to_list()).items()}
    if are_words(sample):
        return sample
    kinds = 2 * text.str.len_bytes() + text.str.contains(".", literal=True)
    shown = ~text.str.contains(_PLAIN) | kinds.is_first_distinct()
    return dict.fromkeys(witnesses(text.filter(shown).unique().to_list()), 1) | sample


@dataclass(frozen=True)
class CellReader:
    """Gives a column its type, or names the cell at fault."""

    spelling: Spelling | None  # None: the column has its type already.
    blanks: frozenset[str] = frozenset()
    corrections: dict[str, str | None] | None = None  # Of labels, if all of them have been seen.
    inferred: bool = False
    as_typed: bool = False  # Whether a label that is not blank keeps its spelling.

    def __call__(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        spelling, dtype = self.spelling, cells.dtype
        if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Object):
            raise ValueError(
                f"Column {quoted(cells.name)} holds {dtype}, which cannot be read as text or "
                "numbers. Leave it out with --exclude."
            )
        if spelling and spelling.type == "text":
            read = self._labels(text := as_text(cells))
            return text.set(read.is_null(), None) if self.as_typed else read
        family = spelling and FAMILIES[spelling.type]
        if family in (NUMBER, CLOCK) and dtype.is_numeric():
            cells = cells.cast(pl.Float64) if dtype.is_decimal() else cells
        elif family == NUMBER and dtype in (pl.Boolean, pl.Duration):
            cells = (
                cells.cast(pl.Int8)
                if dtype == pl.Boolean
                else cells.dt.total_seconds(fractional=True)
            )
        elif spelling and not (family == DATE and dtype in (pl.Date, pl.Datetime)):
            cells = self._values(as_text(cells), rows, spelling)
        if not cells.dtype.is_float() or math.isfinite(cells.sum()):
            return cells
        if len(infinite := cells.is_infinite().arg_true()):
            place = f"Row {rows[infinite[0]]}, column {quoted(cells.name)}"
            raise ValueError(f"{place}: the value is infinite. Correct it or leave it blank.")
        return cells.fill_nan(None)

    def _labels(self, text: pl.Series) -> pl.Series:
        if (changes := self.corrections) is not None:
            return text.replace(changes) if changes else text
        if (text.str.len_bytes() != text.str.len_chars()).any():
            text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
        text = text.str.strip_chars()
        return text.set(text.is_in(list(self.blanks)).fill_null(False), None)

    def _values(self, text: pl.Series, rows: pl.Series, spelling: Spelling) -> pl.Series:
        values = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        if not (spelling.symbol or re.search(r"\d", "".join(self.blanks))):
            if (moments := _iso_moments(text, spelling)) is not None:
                return moments
            values = _bare_numbers(text, spelling) if FAMILIES[spelling.type] == NUMBER else values
        if values.null_count() > text.null_count():
            rest = text.gather(unread := (values.is_null() & text.is_not_null()).arg_true())
            words = rest.unique(maintain_order=True)
            found, faulty = spelling.read(words.to_list(), self.blanks)
            if (faulty := faulty & ~np.isinf(found)).any():
                raise self._fault(words[int(faulty.argmax())], text, rows, spelling)
            read = rest.replace_strict(words, pl.Series(found, nan_to_null=True))
            values = read if len(read) == len(values) else values.scatter(unread, read)
        return _narrowest(values, spelling).alias(text.name)

    def _fault(self, cell: str, text: pl.Series, rows: pl.Series, spelling: Spelling) -> ValueError:
        Survey({text.name: {cell: 1}}, separator=";").spelling(text.name, spelling)  # If in doubt.
        advice = (
            "Correct it or leave it blank; if it marks a blank, name all such marks with --blank"
        )
        if self.inferred:
            kind = shlex.quote(text.name + "=category")
            advice += f"; if the column holds labels, give --kind {kind}"
        if self.inferred and cell == text[0]:
            advice += "; if the row is a header, give --header or --skip-rows"
        return ValueError(f"{place(cell, text, rows)} is not {FAMILIES[spelling.type]}. {advice}.")


def place(cell: str, text: pl.Series, rows: pl.Series) -> str | None:
    """Where a column first has this text."""
    at = next((at for at, each in enumerate(text) if each and bare(each) == bare(cell)), None)
    return (
        None if at is None else f"Row {rows[at]}, column {quoted(text.name)}: {quoted(bare(cell))}"
    )


def _bare_numbers(text: pl.Series, spelling: Spelling) -> pl.Series:
    if spelling.convention != ".":
        text = text.set(text.str.contains(".", literal=True).fill_null(False), None)
    text = text.str.replace(",", ".", literal=True) if spelling.convention == "," else text
    return text.cast(pl.Float64, strict=False)


def _iso_moments(text: pl.Series, spelling: Spelling) -> pl.Series | None:
    """The column, if all of it is in the ISO form of its first cell."""
    iso = _ISO.fullmatch(str(text.first(ignore_nulls=True)))
    if (
        not iso
        or spelling.offset is not None
        or spelling.type != ("datetime" if iso[1] else "date")
    ):
        return None
    form = "%Y-%m-%d" + (f"{iso[1]}%H:%M:%S" if iso[1] else "") + "%.f" * bool(iso[2])
    moments = text.str.strptime(
        pl.Datetime("us") if iso[1] else pl.Date, form, strict=False, cache=False
    )
    # A year below 1000 is some other spelling's day.
    return moments if moments.count() == text.count() and (moments.dt.year() > 999).all() else None


def _narrowest(values: pl.Series, spelling: Spelling) -> pl.Series:
    """Floats or seconds in the spelling's type, or in a wider one if it cannot hold them."""
    if (kind := spelling.type) in ("float", "boolean"):
        return values.cast(pl.Boolean) if kind == "boolean" else values
    array = values.drop_nulls().to_numpy()
    if kind == "integer":
        is_whole = ((array == np.rint(array)) & (np.abs(array) < LONG_CODE)).all()
        return values.cast(pl.Int64) if is_whole else values
    whole = microseconds(values.fill_null(0).to_numpy(), are_moments=FAMILIES[kind] == DATE)
    ticks = pl.Series(whole).set(values.is_null(), None)
    if FAMILIES[kind] == DATE:
        moments = ticks.cast(pl.Datetime("us", None if spelling.offset is None else "UTC"))
        return (
            moments.dt.date() if kind == "date" and not (array % SECONDS_A_DAY).any() else moments
        )
    is_time = kind == "time" and ((array >= 0) & (array < SECONDS_A_DAY)).all()
    return (1000 * ticks).cast(pl.Time) if is_time else ticks.cast(pl.Duration("us"))
