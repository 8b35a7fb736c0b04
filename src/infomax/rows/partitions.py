"""Tables that come a part at a time, from files or a cluster, and their rows.

A part is an array or a frame that fits in memory. Within it, blocks are visited by `ArrayRows`.
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from infomax.core.aliases import Array
from infomax.progress import progress
from infomax.rows.blocks import (
    BLOCK_ROWS,
    MEMORY_BYTES,
    ArrayRows,
    BlockFunction,
    Combine,
    Rows,
    add_totals,
    stack,
)

# Like the built-in `map`, which is the local one: results come in the order of the items.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
# Takes a part and the position of its first row, if that is known.
Work = Callable[[Any, Any], Any]


class RowError(ValueError):
    """A fault in one row: the words before its place, its position, and the words after."""

    def __str__(self) -> str:
        before, row, after = self.args
        return f"{before} row {row} (counting from 0){after}"


class Place(NamedTuple):
    """Where a part lies in its table."""

    number: int
    first_row: int | None


def work_on(work: Work, part: Any, place: Place) -> Any:
    """`work` on one part, with any fault placed in the whole table."""
    try:
        return work(part, place.first_row)
    except RowError as error:
        before, row, after = error.args
        if place.first_row is None:
            raise RowError(before, row, f" of partition {place.number}{after}") from None
        raise RowError(before, place.first_row + row, after) from None


class Partitions(ABC):
    """A table in consecutive parts. `template` is a part with no rows."""

    template: Any
    is_lazy = False  # Whether row-wise results stay uncomputed.

    @abstractmethod
    def count(self) -> int:
        """The number of rows, which may cost a pass the first time."""

    @abstractmethod
    def select(self, names: Sequence[Any]) -> "Partitions":
        """Only these columns of a table of frames."""

    @abstractmethod
    def each(self, work: Work) -> Iterator[Any]:
        """The result of `work` on each part that has rows, one after another."""

    @abstractmethod
    def fold(self, work: Work, combine: Combine, positions: Array | None = None) -> Any:
        """Combine in order the results of `work` on each part that has rows.

        Parts that hold none of the sorted `positions`, if those are given, may be skipped.
        """

    @abstractmethod
    def apply(self, function: Callable[[Any], Any], example: Any) -> Any:
        """One table of `function(part)`, a row-wise function whose results are like `example`."""

    @abstractmethod
    def keep(self, function: Callable[[Any], Array], example: Array) -> "Partitions | Array | None":
        """Like `apply`, but computed once and held for many passes. None if there is no room."""


def no_rows() -> ValueError:
    return ValueError("The table has no rows.")


class Piece(NamedTuple):
    """A part that is read by whoever works on it."""

    read: Callable[[], Any]
    n_rows: int


class StreamedPartitions(Partitions):
    """Polars frames, or pieces of them, which `produce(names)` yields afresh in each pass."""

    def __init__(
        self,
        produce: Callable[[list[str]], Iterable[Any]],
        template: Any,
        n_rows: int | None = None,
        spread: Spread = map,
    ) -> None:
        self._produce, self.template, self._n_rows, self._spread = produce, template, n_rows, spread

    def _placed(self, start: int = 0) -> Iterator[tuple[Any, Place]]:
        first_row = 0
        with progress("Rows", self._n_rows) as advance:
            for number, part in enumerate(self._produce(self.template.columns)):
                length = part.n_rows if isinstance(part, Piece) else len(part)
                if length and first_row + length > start:
                    yield part, Place(number, first_row)
                first_row += length
                advance(length)
        if not first_row:
            raise no_rows()
        self._n_rows = first_row

    def each(self, work: Work, start: int = 0) -> Iterator[Any]:
        """The result of `work` on each part, from that which holds the row `start`."""
        return self._spread(functools.partial(_read_and_work, work), self._placed(start))

    def count(self) -> int:
        if self._n_rows is None:
            for _ in self._placed():
                pass
        return self._n_rows or 0

    def select(self, names: Sequence[Any]) -> "StreamedPartitions":
        return StreamedPartitions(
            self._produce, self.template[list(names)], self._n_rows, self._spread
        )

    def fold(self, work: Work, combine: Combine, positions: Array | None = None) -> Any:
        return functools.reduce(combine, self.each(work))

    def apply(self, function: Callable[[Any], Any], example: Any) -> Any:
        results = self.each(lambda part, _: function(part))
        if isinstance(example, np.ndarray):
            return stack(results)
        if nw.dependencies.is_polars_dataframe(example):
            return nw.get_native_namespace(example).concat(results, how="vertical_relaxed")
        return nw.get_native_namespace(example).concat(results, ignore_index=True)

    def keep(self, function: Callable[[Any], Array], example: Array) -> Array | None:
        has_room = self._spread is map and self.count() * example.nbytes <= MEMORY_BYTES
        return self.apply(function, example) if has_room else None


def _read_and_work(work: Work, placed: tuple[Any, Place]) -> Any:
    part, place = placed
    return work_on(work, part.read() if isinstance(part, Piece) else part, place)


class PartitionRows(Rows):
    """The rows of parts, each of which `read` turns into an array of rows like `example`."""

    def __init__(
        self,
        parts: Partitions,
        read: Callable[[Any], Array],
        example: Array,
        functions: tuple[BlockFunction, ...] = (),
    ) -> None:
        self._parts, self._read, self._example, self._functions = parts, read, example, functions
        self.dtype = example.dtype
        self.is_lazy = parts.is_lazy

    @functools.cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._parts.count()

    def _opener(self) -> Callable[[Any], ArrayRows]:
        # What is sent to a worker must not refer to `self`, which holds the whole table.
        read, functions = self._read, self._functions
        return lambda part: ArrayRows(read(part), functions)

    def sum(self, statistic: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        rows = self._opener()
        return self._parts.fold(lambda part, _: rows(part).sum(statistic, block_rows), add_totals)

    def sum_in_stretches(
        self, statistic: Callable[[Array], Any], block_rows: int, first_row: int
    ) -> Iterator[tuple[int, Any]]:
        if not isinstance(self._parts, StreamedPartitions):
            return super().sum_in_stretches(statistic, block_rows, first_row)
        rows = self._opener()

        def add_up(part: Any, start: int) -> tuple[int, Any]:
            rest = part[max(first_row - start, 0) :]
            return start + len(part), rows(rest).sum(statistic, block_rows)

        return self._parts.each(add_up, first_row)

    def reduce(
        self, statistic: Callable[[Array], Any], combine: Combine, block_rows: int = BLOCK_ROWS
    ) -> Any:
        rows = self._opener()
        return self._parts.fold(
            lambda part, _: rows(part).reduce(statistic, combine, block_rows), combine
        )

    def map(self, function: BlockFunction) -> "PartitionRows":
        return PartitionRows(self._parts, self._read, self._example, (*self._functions, function))

    def _mapped_example(self) -> Array:
        with np.errstate(all="ignore"):
            return ArrayRows(self._example, self._functions).collect()

    def collect(self, block_rows: int = BLOCK_ROWS) -> Any:
        return self.collect_as(np.asarray, block_rows)

    def collect_as(self, build: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        rows = self._opener()
        return self._parts.apply(
            lambda part: build(rows(part).collect(block_rows)), build(self._mapped_example())
        )

    def cached(self) -> Rows:
        rows, example = self._opener(), self._mapped_example()
        kept = self._parts.keep(lambda part: rows(part).collect(), example)
        if kept is None:
            return self
        return (
            PartitionRows(kept, np.asarray, example)
            if isinstance(kept, Partitions)
            else ArrayRows(kept)
        )

    def take(self, positions: Array) -> Array:
        if not self.n_rows:
            raise no_rows()
        order = np.argsort(positions)
        rising, rows = positions[order], self._opener()
        gaps = np.diff(rising, prepend=0)
        gaps = gaps.astype(np.min_scalar_type(gaps.max()))  # They are sent to every worker.

        def pick(part: Any, first_row: int) -> list[Array]:
            wanted = np.cumsum(gaps, dtype=np.int64)
            start, stop = np.searchsorted(wanted, [first_row, first_row + len(part)])
            return [rows(part).take(wanted[start:stop] - first_row)] if stop > start else []

        picked = self._parts.fold(pick, operator.add, rising)
        taken, start = np.empty((len(order), *picked[0].shape[1:]), picked[0].dtype), 0
        for block in picked:
            taken[order[start : start + len(block)]] = block
            start += len(block)
        return taken

    def in_order(self) -> Iterator[Array]:
        rows = self._opener()
        return self._parts.each(lambda part, _: rows(part).collect())
