"""A table that a command passes over several times: held if it is small, else read afresh."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl

from infomax.cli.fitting import declared_kinds
from infomax.cli.frames import beside, write_counting
from infomax.io.tables import ReadOptions, Table, open_table, stores_types
from infomax.io.tables.passages import Passage
from infomax.io.tables.source import Batch
from infomax.rows.partitions import RowError, Spread

_EXCERPT_CELLS = 2**21


class TrainingTable:
    """`rows` is what an estimator takes: a frame, or the parts of one."""

    def __init__(self, table: Table, spread: Spread) -> None:
        self.kinds, self._table, self._spread = declared_kinds(table) or {}, table, spread
        self._whole = table.whole() if spread is map and not table.is_large else None
        self.rows: Any = self._whole.cells if self._whole else table.parts(spread)
        self.n_rows = len(self._whole.rows) if self._whole else table.row_count or 0

    def select(self, names: list[str]) -> Any:
        return self.rows[names] if self._whole else self.rows.select(names)

    def _batches(self) -> Iterator[Batch]:
        return iter([self._whole]) if self._whole else self._table.batches()

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows: all of a small table."""
        return next(self._batches()).cells

    @cached_property
    def excerpt(self) -> Batch:
        """Evenly spaced rows, to judge and draw the columns by: all of a small table."""
        if self._whole:
            return self._whole
        step = 1 + self.n_rows // max(1000, _EXCERPT_CELLS // max(len(self._table.columns), 16))
        kept, seen = [], 0
        for batch in self._batches():
            kept.append(
                batch.filter(pl.int_range(seen, seen + len(batch.rows), eager=True) % step == 0)
            )
            seen += len(batch.rows)
        return Batch.joining(kept)

    def row_number(self, position: int) -> int:
        """The number that a spreadsheet shows beside the row at this position."""
        for batch in self._batches():
            if position < len(batch.rows):
                break
            position -= len(batch.rows)
        return int(batch.rows[position])

    def write(self, work: Callable[[pl.DataFrame], pl.DataFrame], output: str | None) -> None:
        """Write the result of the row-wise `work`. What it left unchanged goes as it was typed."""
        columns, used = self._table.columns, set(self._table.columns)

        def run(passage: Passage) -> tuple[pl.DataFrame, int]:
            index = [column for column in passage.originals if column.name not in used]
            result = passage.restored(work(passage.cells[columns]))
            return beside(pl.DataFrame(index), result) if index else result, result.height

        # Only what the work leaves alone need be read again as text.
        trial = work(first := self.head[:1]).to_dict()
        replaced = {c.name for c in first if not (c.name in trial and c.equals(trial[c.name]))}
        passages = self._table.passages(not stores_types(output), replaced)
        write_counting(self._spread(run, passages), output, self.n_rows)


@contextmanager
def open_training_table(
    path: str, options: ReadOptions, spread: Spread = map
) -> Iterator[TrainingTable]:
    with open_table(path, options) as table:
        training = TrainingTable(table, spread)
        try:
            yield training
        except RowError as error:
            before, position, after = error.args
            row = training.row_number(position)
            raise ValueError(f"{table.label}: {before} row {row}{after}") from None
