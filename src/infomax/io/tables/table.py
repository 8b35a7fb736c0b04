"""An open table: matching its columns, and giving each its type, whole or in batches."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import polars as pl

from infomax.core.messages import listed
from infomax.io.tables import names as naming
from infomax.io.tables import numbers
from infomax.io.tables.columns import AmbiguityError, Reader, Survey, Values
from infomax.io.tables.labels import Labels, as_dict, count_labels, labels_by_count
from infomax.io.tables.options import ReadOptions, Wanted
from infomax.io.tables.source import Batch, Numbers, Source, with_rows
from infomax.progress import announce_once
from infomax.rows.partitions import Piece, Spread, StreamedPartitions

_NUMBER = Wanted("number")
_DECLARED = {
    "continuous": _NUMBER,
    "rounded": _NUMBER,
    "date": Wanted("date"),
    "category": Wanted("text"),
    "ignored": Wanted("text"),
}


@contextmanager
def naming_file(label: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if str(error).startswith(f"{label}: "):
            raise
        raise ValueError(f"{label}: {error}") from None


class Table:
    """An open table. `columns` are the names that its frames will have."""

    def __init__(
        self, label: str, source: Source, options: ReadOptions, wanted: Mapping[str, Wanted] | None
    ) -> None:
        self.label, self.source, self.options = label, source, options
        self.is_long = False  # Whether `batches` has found more than one.
        names = source.names
        chosen = naming.find_all(options.columns, names) if options.columns else names
        excluded = set(naming.find_all(options.exclude, names))
        chosen = [name for name in chosen if name not in excluded]
        if not chosen:
            raise ValueError("No column is left to read.")
        self.kinds = {naming.find(name, names): kind for name, kind in options.kinds.items()}
        self._wanted = {n: _DECLARED[kind] for n, kind in self.kinds.items() if kind in _DECLARED}
        self._carried: set[str] = set()
        found: dict[str, str] = {}
        if wanted is not None:
            found = _find_wanted(wanted, chosen, source.named)
            self._wanted = {
                n: wanted[name] for name, n in found.items() if not wanted[name].optional
            }
            self._carried = set(chosen) - set(self._wanted)
        elif not (source.named or source.typed or options.header is False):
            announce_once(
                f"{label} has no header, so its columns are column_1, column_2 and so on."
            )
        renamed = {name: asked for asked, name in found.items()}
        self._names = {name: renamed.get(name, name) for name in chosen}
        self.columns = list(self._names.values())

    @cached_property
    def row_count(self) -> int | None:
        """None for text, until it has been read through."""
        with naming_file(self.label):
            return self.source.row_count

    @cached_property
    def is_large(self) -> bool:
        with naming_file(self.label):
            return self.source.is_large

    def collect(self) -> pl.DataFrame:
        """The whole table, with each column's type judged from all of its cells."""
        return self.whole().cells

    def whole(self) -> Batch:
        """The same, with the number of each row."""
        with naming_file(self.label):
            whole = self.source.whole(self._numbers)
            survey = Survey(whole, self.source, self.options, whole=True)
            names = [name for name in self._names if name not in self._carried]
            readers = {name: survey.reader(name, self._wanted.get(name)) for name in names}
            return Batch(self._read(whole, readers), whole.rows)

    def batches(self, fixed_types: bool = True) -> Iterator[Batch]:
        """Visit the rows in memory that does not grow with their number.

        With `fixed_types`, all batches have the same types, and a carried column of text becomes
        numbers or dates if all of it can. Without, each batch keeps as close to its text as it
        can: whole numbers stay whole, and carried text is not looked at.
        """
        with naming_file(self.label):
            cells = self._cells()
            first = list(islice(cells, 2))
            self.is_long = len(first) > 1
            readers = self._choose_readers(first[0], whole=not self.is_long)
            if not fixed_types:
                readers = _narrowest(readers)
            elif not self.source.typed:
                readers |= self._carried_readers(first[0], whole=not self.is_long)
            while (batch := first.pop(0) if first else next(cells, None)) is not None:
                yield Batch(self._read(batch, readers), batch.rows)

    def scan(self) -> pl.LazyFrame:
        """The table as a lazy frame, which can be run any number of times while it is open."""
        schema = next(self.batches()).cells.schema

        def produce(
            columns: list[str] | None, keep: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            for frame, _rows in self.batches():
                if limit is not None:
                    if limit <= 0:
                        return
                    frame, limit = frame.head(limit), limit - frame.height
                frame = frame if keep is None else frame.filter(keep)
                yield frame if columns is None else frame[columns]

        return pl.io.plugins.register_io_source(produce, schema=schema)

    def settled_batches(self) -> Iterator[Batch]:
        """Batches with the types and spellings that `whole` would give. Text costs a first pass."""
        readers, template = self._settled
        with naming_file(self.label):
            for batch in self._cells():
                yield Batch(self._read(batch, readers).cast(template.schema), batch.rows)

    def parts(self, spread: Spread = map) -> StreamedPartitions:
        """The table for an estimator, while it is open. Workers read typed files themselves."""
        template = self._settled[1]

        def produce(names: list[str]) -> Iterator[Any]:
            if spread is map or not (self.source.typed and self.is_large):
                yield from (batch.cells[names] for batch in self.settled_batches())
                return
            for span in self.source.spans():
                yield Piece(partial(self._read_piece, span, names), span.stop - span.start)

        return StreamedPartitions(produce, template, self.row_count, spread)

    def _read_piece(self, span: slice, names: list[str]) -> pl.DataFrame:
        with naming_file(self.label):
            readers, template = self._settled
            return self._read(self.source.piece(span), readers).cast(template.schema)[names]

    @cached_property
    def _settled(self) -> tuple[dict[str, Reader], pl.DataFrame]:
        """The readers that suit all the rows, and an empty frame of the types that hold them."""
        with naming_file(self.label):
            try:
                return self._settle()
            except ValueError:
                if not (late := self._late_labels()):
                    raise
            self._wanted |= dict.fromkeys(late, Wanted("text"))
            self.__dict__.pop("_numbers", None)
            return self._settle()

    def _settle(self) -> tuple[dict[str, Reader], pl.DataFrame]:
        cells = self._cells()
        first, *following = islice(cells, 2)
        readers = _narrowest(self._choose_readers(first, whole=not following))
        template = self._read(first, readers).clear()
        if self.source.typed and not any(isinstance(r, Values) for r in readers.values()):
            return readers, template
        labelled = [name for name, reader in readers.items() if isinstance(reader, Labels)]
        counts: dict[str, pl.DataFrame] = {}
        types: dict[str, pl.Series] = {}
        row_count = 0
        for batch in chain([first], following, cells):
            row_count += batch.cells.height
            counts = {name: count_labels(batch.cells[name], counts.get(name)) for name in labelled}
            for column in self._read(batch, readers):
                if column.count():
                    types[column.name] = _wider(types.get(column.name), column)
        self.row_count = row_count
        blanks = Survey(first, self.source, self.options, whole=False).text_blanks
        for name in labelled:
            merge = self.kinds.get(name) not in _DECLARED and not self.source.typed
            readers[name] = labels_by_count(name, as_dict(counts[name]), blanks, merge)
        return readers, template.with_columns(types.values())

    def _late_labels(self) -> list[str]:
        """The columns that hold labels, judged by rows from all over: the first may be numerals."""
        spaced = (
            Batch(cells[:: 1 + len(rows) // 100], rows[:: 1 + len(rows) // 100])
            for cells, rows in self._cells({})
        )
        survey = Survey(Batch.joining(spaced), self.source, self.options, whole=True)
        names = [name for name in self._names if name not in self._wanted]
        late = []
        for name in names:
            with suppress(ValueError):
                late += [name] * isinstance(survey.reader(name, None), Labels)
        return late

    @cached_property
    def _numbers(self) -> Numbers:
        return {
            name: dtype
            for name, dtype in self.source.plain_numbers().items()
            if name not in self._carried and self._wanted.get(name, _NUMBER).type == "number"
        }

    def _cells(self, numbers: Numbers | None = None) -> Iterator[Batch]:
        return with_rows(self.source.batches(self._numbers if numbers is None else numbers))

    def _choose_readers(self, first: Batch, whole: bool) -> dict[str, Reader]:
        """Judge each column by the first batch that settles it."""
        readers: dict[str, Reader] = {}
        pending = [name for name in self._names if name not in self._carried]
        doubts: dict[str, ValueError] = {}
        for batch in chain([first], () if whole else islice(self._cells(), 1, None)):
            survey = Survey(batch, self.source, self.options, whole)
            for name in pending.copy():
                try:
                    reader = survey.reader(name, self._wanted.get(name))
                except AmbiguityError as doubt:
                    doubts.setdefault(name, doubt)
                    continue
                readers[name] = reader
                if survey.settles(name, reader):
                    pending.remove(name)
                    doubts.pop(name, None)
            if not pending:
                break
        if doubts:
            raise next(iter(doubts.values()))
        return readers

    def _carried_readers(self, first: Batch, whole: bool) -> dict[str, Reader]:
        survey = Survey(first, self.source, self.options, whole)
        readers: dict[str, Reader] = {}
        for name in self._carried:
            with suppress(ValueError):
                if isinstance(reader := survey.reader(name, None), Values):
                    readers[name] = reader
        for batch in [first] if whole or not readers else self._cells():
            for name, reader in list(readers.items()):
                try:
                    reader(batch.cells[name], batch.rows)
                except ValueError:
                    del readers[name]
                else:
                    if numbers.holds_codes(batch.cells[name]):
                        del readers[name]
        return readers

    def _read(self, batch: Batch, readers: Mapping[str, Reader]) -> pl.DataFrame:
        cells, rows = batch
        columns = cells.to_dict()
        return pl.DataFrame(
            [
                (readers[name](columns[name], rows) if name in readers else columns[name]).alias(
                    new
                )
                for name, new in self._names.items()
            ]
        )


def _narrowest(readers: Mapping[str, Reader]) -> dict[str, Reader]:
    return {
        name: replace(reader, dtype=None) if isinstance(reader, Values) else reader
        for name, reader in readers.items()
    }


def _wider(known: pl.Series | None, column: pl.Series) -> pl.Series:
    """An empty column of a type that holds both."""
    if known is None or known.dtype == column.dtype:
        return column.clear()
    frames = [known.to_frame(), column.clear().to_frame()]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _find_wanted(wanted: Mapping[str, Wanted], names: list[str], named: bool) -> dict[str, str]:
    found = naming.match(wanted, names)
    needed = [name for name, column in wanted.items() if not column.optional]
    missing = [name for name in needed if name not in found]
    if not missing:
        return found
    if not named or (set(wanted) == set(naming.numbered(len(wanted))) and not found):
        for order in (list(wanted), needed):
            if len(order) == len(names):
                return dict(zip(order, names, strict=True))
    if not named:
        raise ValueError(
            f"The table has {len(names)} columns and no header, and the model needs "
            f"{len(needed)}: {listed(needed)}. Add a header or choose with --columns."
        )
    raise ValueError(f"The model needs columns that are missing here: {listed(missing)}.")
