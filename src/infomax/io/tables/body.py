"""Which rows under a header are data: not empty ones, totals or footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from infomax.columns.text.spelling import Spelling
from infomax.core.aliases import Array
from infomax.core.messages import listed, quoted, warn
from infomax.io.tables.layout import is_value
from infomax.io.tables.source import Batch

FOOTNOTE = re.compile(r"[*†#`(]|[^\d:]+: |(\S+ ){2}\S")
_TOTAL = r"(?i)^\s*((sub-?)?(totals?|(zwischen)?summe|gesamt|totale|totaal)\b|sum:?$)|total\W*$"
_ROUNDING = 1e-3  # A total of rounded numbers differs by about this share from their sum.


def data_rows(read: Callable[[], Iterable[Batch]]) -> Iterator[Batch]:
    """The rows that `read()` yields, without empty ones and those that sum up others."""
    ledger, left_out, last = None, [], None
    for number, batch in enumerate(_without_spacers(read())):
        named = _named_totals(batch.cells)
        if ledger is None and named:  # Few tables have such a row, so only now are sums kept.
            ledger = _Ledger(batch.cells.row(named[0], named=True))
            for earlier in islice(read(), number):
                ledger.summaries(earlier.cells, [])
        if ledger and (found := ledger.summaries(batch.cells, named)):
            left_out += batch.rows.gather(found).to_list()
            batch = batch.filter(~batch.rows.is_in(left_out))
        last = batch if batch.cells.height else last
        yield batch
    if left_out:
        rows = f"Row {left_out[0]} holds" if len(left_out) == 1 else f"Rows {listed(left_out)} hold"
        warn(f"{rows} totals, which are left out.")
    if last and last.cells.width > 2 and set(last.cells.row(-1)[1:]) == {None}:
        *above, note = map(str, last.cells.to_series().tail(20))
        if above and FOOTNOTE.match(note) and not any(map(FOOTNOTE.match, above[:10])):
            raise ValueError(f"Row {last.rows[-1]} looks like a note: {quoted(note)}. Remove it.")


def _without_spacers(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A row of bare separators is data only above others, and if those have blanks all across."""
    held = pl.Series(dtype=pl.Int64)  # Such rows at the end of the batch before.
    for cells, rows in batches:
        if len(held):
            cells, rows = pl.concat([cells.clear(len(held)), cells]), pl.concat([held, rows])
        if cells.width == 1 or not (empty := empty_rows(cells)).any():
            yield Batch(cells, rows)
            continue
        last = empty.reverse().cum_min().reverse()
        if (between := empty & ~last).any() and not all(
            c.has_nulls() for c in cells.filter(~empty)
        ):
            warn(f"Empty rows are skipped, the first being row {rows.filter(between)[0]}.")
            between &= False
        held = rows.filter(last)
        yield Batch(cells, rows).filter(~empty | between)


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    empty = pl.Series([True]).new_from_index(0, cells.height)
    columns = map(cells.to_series, range(cells.width))
    if any(not column.has_nulls() and column.dtype != pl.String for column in columns):
        return ~empty
    for column in cells:
        if column.dtype == pl.String:
            empty &= column.str.strip_chars().fill_null("") == ""
        else:
            empty &= column.is_null()
        if not empty.any():
            break
    return empty


def _named_totals(cells: pl.DataFrame) -> list[int]:
    """The rows that have a word for a total in one of their first cells, or after empty ones."""
    indented, found = cells.to_series().is_null().arg_true(), set[int]()
    for place in range(cells.width if len(indented) else min(2, cells.width)):
        if (column := cells.to_series(place)).dtype == pl.String:
            at = (column if place < 2 else column.gather(indented)).str.contains(_TOTAL).arg_true()
            found.update(at if place < 2 else indented.gather(at))
    return sorted(found)


class _Ledger:
    """Running sums and counts of the columns where a row has numbers, under each decimal mark."""

    def __init__(self, row: dict[str, object]) -> None:
        self.names = [name for name, cell in row.items() if is_value(str(cell).strip())]
        self.running = self.at_last_summary = np.zeros((2, 2, len(self.names)))

    def summaries(self, cells: pl.DataFrame, named: list[int]) -> list[int]:
        """Those of the `named` rows that sum up all the others so far, or those since the last."""
        columns = [[_numbers(cells[name], mark) for name in self.names] for mark in ".,"]
        values: Array = np.reshape(columns, (2, len(self.names), cells.height))
        terms, found, start = np.stack([np.nan_to_num(values), ~np.isnan(values)]), [], 0
        for row in named:
            self.running, start = self.running + terms[..., start:row].sum(-1), row
            runs = (self.running, self.running - self.at_last_summary)
            if any(_sums_up(values[..., row], *run) for run in runs):
                self.at_last_summary, start = self.running, row + 1
                found.append(row)
        self.running = self.running + terms[..., start:].sum(-1)
        return found


def _sums_up(row: Array, sums: Array, counts: Array) -> bool:
    """Whether half of a row's numbers are sums or means of some rows, and at least one a sum."""
    given = (np.abs(row) > 0).any(0)
    is_sum = (np.isclose(row, sums, _ROUNDING, 0) & (counts > 0)).any(0) & given
    is_mean = np.isclose(row * counts, sums, 10 * _ROUNDING, 0).any(0) & given
    enough = np.all(is_sum == given) or counts.max() > 1
    return bool(is_sum.any() and enough and 2 * (is_sum | is_mean).sum() >= given.sum())


def _numbers(column: pl.Series, mark: str) -> Array:
    if column.dtype != pl.String:
        return column.cast(pl.Float64).to_numpy()
    bare = column.fill_null("").str.replace(r"[A-Z]{0,3}\p{Sc}|%", "")
    return Spelling("float", mark).read(bare.to_list(), frozenset())[0]
