"""An open table: matching its columns, and giving each its type, whole or in batches."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import polars as pl

from infomax.columns.text import labels
from infomax.columns.text.shapes import witnesses
from infomax.columns.text.spelling import DATE, NUMBER, TEXT_BLANKS, VALUE_BLANKS, Spelling
from infomax.columns.text.survey import DECLARED, DOUBTS, TEXT, AmbiguityError, Survey, are_words
from infomax.core.messages import quoted, warn
from infomax.io.tables import names as naming
from infomax.io.tables.cells import CellReader, place, sample_tally, tally
from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.passages import Passage
from infomax.io.tables.source import Batch, Numbers, Source, with_rows
from infomax.io.tables.typed import TypedSource
from infomax.progress import announce_once
from infomax.rows.partitions import Piece, Spread, StreamedPartitions

Readers = dict[str, CellReader]
_DOUBTS = {
    NUMBER: f"{DOUBTS[NUMBER]}. Give --decimal . or --decimal ,",
    DATE: f"{DOUBTS[DATE]}. Give --date-order day-first or month-first.",
}


@contextmanager
def naming_file(label: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{label}: {str(error).removeprefix(label + ': ')}") from None


class Table:
    """An open table. `columns` are the names that its frames will have."""

    def __init__(
        self, label: str, source: Source, options: ReadOptions, wanted: Mapping[str, Wanted] | None
    ) -> None:
        self.label, self.source, self.options = label, source, options
        self.is_large, self.row_count = source.is_large, source.row_count
        names = source.names
        chosen = naming.find_all(options.columns, names) if options.columns else names
        excluded = set(naming.find_all(options.exclude, names))
        chosen = [name for name in chosen if name not in excluded]
        self.kinds = {naming.find(name, names): kind for name, kind in options.kinds.items()}
        self._wanted = {
            n: Wanted(DECLARED.get(k, TEXT)) for n, k in self.kinds.items() if k != "constant"
        }
        # The index that pandas saved is no data, but it is passed on with its rows.
        asked = chosen if options.columns or wanted else self.kinds
        self._index = index = [n for n in source.index if n in chosen and n not in asked]
        self._needed = [name for name in chosen if name not in index]
        found = naming.find_wanted(wanted, chosen, source.named) if wanted else {}
        if not self._needed:
            raise ValueError("No column is left to read.")
        if wanted:
            self._wanted = {
                n: wanted[name] for name, n in found.items() if not wanted[name].optional
            }
            self._needed = list(self._wanted)
        elif not (source.named or source.typed or options.header is False):
            announce_once(
                f"{label} has no header, so its columns are column_1, column_2 and so on."
            )
        renamed = {name: asked for asked, name in found.items()}
        self._names = {name: renamed.get(name, name) for name in chosen}
        self.columns = [new for name, new in self._names.items() if name not in index]
        self._held: tuple[Numbers, list[Batch]] | None = None
        self._numbers = {
            name: dtype
            for name, dtype in source.plain_numbers().items()
            if name not in self._wanted or self._wanted[name].spelling.type in ("float", "integer")
        }

    def collect(self) -> pl.DataFrame:
        """The whole table."""
        return self.whole().cells

    def whole(self) -> Batch:
        """The same, with the number of each row."""
        self.is_large = False
        return Batch.joining(self.batches())

    def batches(self) -> Iterator[Batch]:
        """Visit the rows in bounded memory. Judging text costs a first pass."""
        with naming_file(self.label):
            readers = self._readers
            for batch in self._cells(self._numbers):
                cells = self._read(batch, readers)
                yield Batch(cells.drop(self._index) if self._index else cells, batch.rows)

    def passages(self, as_text: bool, replaced: Collection[str] = ()) -> Iterator[Passage]:
        """The batches, for a command that passes on all but the `replaced` columns.

        Unless they are wanted `as_text`, untyped cells go on as numbers or dates if all can.
        """
        with naming_file(self.label):
            readers, kept = vars(self).get("_readers"), {}
            numbers = {n: t for n, t in self._numbers.items() if self._names.get(n) in replaced}
            if not (as_text or self.source.typed):
                readers, kept, numbers = self._readers, self._lossless(), self._numbers
            for batch in self._cells(numbers):
                try:  # The first batch mostly shows enough, which saves a pass.
                    cells = self._read(batch, readers := readers or self._judge([batch], False))
                except AmbiguityError:
                    cells = self._read(batch, readers := self._readers)
                spellings = {self._names[name]: readers[name].spelling for name in self._needed}
                yield Passage(cells, batch.rows, self._read(batch, kept, kept), spellings)

    def _lossless(self) -> Readers:
        readers, needed = self._readers, set(self._needed)
        carried = {n: r for n, r in readers.items() if n not in needed and r.spelling is not TEXT}
        for cells, rows in self._cells(self._numbers) if carried else ():
            for name in list(carried):
                try:
                    carried[name](cells[name], rows)
                except ValueError:
                    del carried[name]
        return carried | {name: replace(readers[name], as_typed=True) for name in needed}

    def scan(self) -> pl.LazyFrame:
        """The table as a lazy frame, which can be run any number of times while it is open."""

        def produce(columns: Any, keep: Any, limit: int | None, _: Any) -> Iterator[pl.DataFrame]:
            for frame, _rows in self.batches():
                if limit is not None:
                    if limit <= 0:
                        return
                    frame, limit = frame.head(limit), limit - frame.height
                frame = frame if keep is None else frame.filter(keep)
                yield frame if columns is None else frame[columns]

        return pl.io.plugins.register_io_source(produce, schema=next(self.batches()).cells.schema)

    def parts(self, spread: Spread = map) -> StreamedPartitions:
        """The table for an estimator, while it is open. Workers read typed files themselves."""
        template, source = next(self.batches()).cells.clear(), self.source

        def read(span: slice, names: list[str]) -> pl.DataFrame:
            with naming_file(self.label):
                return self._read(source.piece(span), self._readers)[names]  # type: ignore[attr-defined]

        def produce(names: list[str]) -> Iterator[Any]:
            if spread is not map and isinstance(source, TypedSource) and self.is_large:
                return (Piece(partial(read, s, names), s.stop - s.start) for s in source.spans)
            return (batch.cells[names] for batch in self.batches())

        return StreamedPartitions(produce, template, self.row_count, spread)

    def _cells(self, numbers: Numbers) -> Iterator[Batch]:
        if self.is_large:
            return with_rows(self.source.batches(numbers))
        if not self._held or self._held[0] != numbers:
            held = list(with_rows(self.source.batches(numbers)))
            are_alike = all(batch.cells.dtypes == held[0].cells.dtypes for batch in held[1:])
            self._held = numbers, [Batch.joining(held)] if are_alike else held
        return iter(self._held[1])

    @cached_property
    def _readers(self) -> Readers:
        """Judged by all the rows, if any of them is text."""
        first = next(rest := self._cells(self._numbers))
        is_known = self.source.typed and pl.String not in first.cells.dtypes
        return self._judge(chain([first], () if is_known else rest))

    def _judge(self, batches: Iterable[Batch], are_all: bool = True) -> Readers:
        counts, dtypes, height = defaultdict[str, Counter[str]](Counter), defaultdict(set), 0
        sampled = set[str]()
        for cells, _ in batches:
            height += cells.height
            for column in cells:
                dtypes[column.name].add(column.dtype)
                if column.dtype == pl.String and (are_all or column.name not in self._numbers):
                    seen, exact = counts[column.name], tally(column)
                    more = sample_tally(column) if exact is None else exact
                    sampled |= {column.name} if exact is None else set()
                    is_full = len(seen) > 10 * labels.MOST_MERGED
                    seen.update(more if not is_full else () if are_words(more) else witnesses(more))
        if mixed := {name for name in counts if len(dtypes[name]) > 1}:
            self._numbers = {n: t for n, t in self._numbers.items() if n not in mixed}
            return self._judge(self._cells(self._numbers))
        self.row_count = self.row_count or (height if are_all else None)
        options, source = self.options, self.source
        blanks = frozenset({"", *options.blanks}) if options.blanks else VALUE_BLANKS
        declared = (options.decimal, options.date_order)
        survey = Survey(counts, source.typed, blanks, source.separator, declared, (source.decimal,))
        readers, needed = {}, set(self._needed)
        for name in self._names:
            try:
                readers[name] = self._reader(
                    name, survey, name in needed, are_all and name not in sampled
                )
            except AmbiguityError as doubt:
                if name in needed and not are_all:
                    raise
                for cells, rows in self._cells({}) if name in needed else ():
                    if found := place(doubt.args[1], cells[name], rows):
                        raise ValueError(f"{found} {_DOUBTS[doubt.args[2]]}") from None
        return readers

    def _reader(self, name: str, survey: Survey, is_needed: bool, are_all: bool) -> CellReader:
        wanted, typed = self._wanted.get(name), self.source.typed
        like = wanted.spelling if wanted else None
        if name in survey.counts:
            spelling: Spelling | None = survey.spelling(name, like)
        elif name in self._numbers:
            kind = "integer" if self._numbers[name] == pl.Int64 else "float"
            spelling = Spelling(
                kind, self.source.decimal or ("." if self.source.separator == "," else "")
            )
        else:
            spelling = like
        if not (spelling and spelling.type == "text"):
            return CellReader(spelling, survey.blanks, inferred=not wanted)
        blanks = survey.blanks if self.options.blanks else frozenset([""]) if typed else TEXT_BLANKS
        counts = survey.counts.get(name)
        if wanted and wanted.labels:
            return CellReader(TEXT, blanks - set(wanted.labels), as_typed=True)
        if typed and not self.options.blanks:
            return CellReader(TEXT, corrections={})
        if is_needed and counts and (stray := survey.columns[name].stray) and not wanted:
            warn(f"Column {quoted(name)} is read as labels, because it holds {quoted(stray)}.")
        if not (is_needed and are_all and counts and len(counts) <= labels.MOST_MERGED):
            return CellReader(TEXT, blanks)
        return CellReader(TEXT, corrections=labels.corrections(name, counts, blanks, not wanted))

    def _read(
        self, batch: Batch, readers: Readers, names: Iterable[str] | None = None
    ) -> pl.DataFrame:
        """The batch with these columns read: by default, those that are needed."""
        columns = batch.cells.to_dict()
        for name in self._needed if names is None else names:
            columns[name] = readers[name](columns[name], batch.rows)
        return pl.DataFrame([columns[name].alias(new) for name, new in self._names.items()])
