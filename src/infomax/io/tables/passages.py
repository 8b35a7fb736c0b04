"""Passing a table's cells on as they came, beside a command's results."""

from typing import NamedTuple

import polars as pl

from infomax.columns.text import writing
from infomax.columns.text.spelling import Spelling

_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


class Passage(NamedTuple):
    """A batch as it is read, and the `originals` of its cells."""

    cells: pl.DataFrame
    rows: pl.Series
    originals: pl.DataFrame
    spellings: dict[str, Spelling | None]

    def restored(self, result: pl.DataFrame) -> pl.DataFrame:
        """The result, with the original of each column that it has left unchanged."""
        read = self.cells.to_dict()
        same = [new.name for new in result if new.name in read and new.equals(read[new.name])]
        return result.with_columns(self.originals.get_column(name) for name in same)

    def filled(self, values: pl.Series) -> pl.Series:
        """An original column whose blanks take these values, spelt like its other cells."""
        old, spelling = self.originals[values.name], self.spellings[values.name]
        if not (blank := self.cells[old.name].is_null()).any():
            return old
        new = values.set(~blank, None)
        if old.dtype == pl.String and new.dtype != pl.String and spelling:
            examples = old.filter(~blank)[:2000].to_list()
            new = spelt(new, writing.with_template(spelling, examples))
        elif not (blank.all() or old.dtype.is_integer() or old.dtype == pl.Enum) or _fits(new, old):
            new = new.cast(old.dtype)
        return new.zip_with(blank, old.set(blank, None).cast(new.dtype))


def _fits(new: pl.Series, old: pl.Series) -> bool:
    return old.dtype != pl.Null and new.cast(old.dtype, strict=False).cast(new.dtype).equals(new)


def spelt(values: pl.Series, spelling: Spelling) -> pl.Series:
    """Numbers, dates or times as text."""
    values = values.cast(pl.Datetime) if values.dtype == pl.Date else values
    values = values.cast(pl.Duration) if values.dtype == pl.Time else values
    ticks = _TICKS_A_SECOND.get(getattr(values.dtype, "time_unit", ""), 1)
    numbers = (values.to_physical() if ticks > 1 else values).cast(pl.Float64).to_numpy() / ticks
    return pl.Series(values.name, writing.write(spelling, numbers).tolist(), pl.String)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Duration, pl.Time):
        return spelt(cells, Spelling("duration"))
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
