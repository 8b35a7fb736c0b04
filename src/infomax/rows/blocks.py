"""Rows visited block by block: the one way in which a batch fit sees its data.

A solver asks for a statistic summed over the rows, and does small linear algebra on the answer.
The functions that it passes must be pure and picklable by cloudpickle, and must not write to
their block, so that the same solver runs over an array, a file or a cluster.
"""

import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from infomax.core.aliases import Array, BlockFunction
from infomax.core.parallel import visit

BLOCK_ROWS = 1024
# Rows that came from disk are held in memory only up to this size.
MEMORY_BYTES = 2**28
_STRETCH_BLOCKS = 256
_BLOCK_VALUES = 2**16
Combine = Callable[[Any, Any], Any]


class Total:
    """A running float64 sum of numbers, arrays, or tuples of them."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._is_tuple = False

    def add(self, term: Any) -> None:
        self._is_tuple = isinstance(term, tuple)
        parts = term if self._is_tuple else (term,)
        if not self._parts:
            self._parts = [np.array(part, dtype=np.float64) for part in parts]
            return
        for total, part in zip(self._parts, parts, strict=True):
            total += part

    @property
    def value(self) -> Any:
        parts = tuple(part[()] for part in self._parts)
        return parts if self._is_tuple else parts[0]


def add_totals(first: Any, second: Any) -> Any:
    total = Total()
    total.add(first)
    total.add(second)
    return total.value


class Rows(ABC):
    """A table of numbers that may be too large to hold. `dtype` is that of the source."""

    n_rows: int
    dtype: np.dtype[Any]
    is_lazy = False

    @abstractmethod
    def sum(self, statistic: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        """Add up `statistic(block)` in float64, in the order of the rows."""

    def sum_in_stretches(
        self, statistic: Callable[[Array], Any], block_rows: int, first_row: int
    ) -> Iterator[tuple[int, Any]]:
        """Where each stretch of rows ends, and its sum, so that a long pass can be broken off.

        Rows that yield only one stretch need not honour `first_row`.
        """
        yield self.n_rows, self.sum(statistic, block_rows)

    @abstractmethod
    def reduce(
        self, statistic: Callable[[Array], Any], combine: Combine, block_rows: int = BLOCK_ROWS
    ) -> Any:
        """Merge every `statistic(block)`, in order, by the associative `combine`."""

    @abstractmethod
    def map(self, function: BlockFunction) -> "Rows":
        """These rows with a row-wise function applied whenever a block is visited."""

    @abstractmethod
    def collect(self, block_rows: int = BLOCK_ROWS) -> Any:
        """All the rows as one array: a lazy one if `is_lazy`, and on disk if they must be."""

    def collect_as(self, build: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        """All the rows as the table that the row-wise `build` makes of an array."""
        return build(self.collect(block_rows))

    @abstractmethod
    def cached(self) -> "Rows":
        """The same rows, with mapped functions applied once if there is room for the result."""

    @abstractmethod
    def take(self, positions: Array) -> Array:
        """The rows at these positions, in memory."""

    @abstractmethod
    def in_order(self) -> Iterator[Array]:
        """Consecutive parts, for a rule that learns from one row after another."""

    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Up to `n_rows` rows drawn evenly without replacement, in random order, in memory.

        A seed picks the same positions however the rows are stored.
        """
        return self.take(draw_positions(self.n_rows, min(n_rows, self.n_rows), rng))

    def pilot(self, n_rows: int) -> Array:
        """(columns, rows) in float64: each column's sorted values in a fixed sample of the rows."""
        columns = self.sample(n_rows, np.random.default_rng(0)).T.astype(np.float64, order="C")
        columns.sort()
        return columns

    def find(self, test: BlockFunction, limit: int = 1) -> tuple[int, Array]:
        """How many rows pass the row-wise test, and the positions of the first few."""

        def search(block: Array) -> tuple[int, int, Array]:
            found = np.flatnonzero(test(block))
            return len(block), len(found), found[:limit]

        def join(first: Any, second: Any) -> tuple[int, int, Array]:
            found = np.concatenate([first[2], first[0] + second[2]])
            return first[0] + second[0], first[1] + second[1], found[:limit]

        return self.reduce(search, join, 4 * BLOCK_ROWS)[1:]


def draw_positions(total: int, count: int, rng: np.random.Generator) -> Array:
    if total <= max(2**22, 4 * count):
        return rng.choice(total, count, replace=False)
    # NumPy's own method may list every position first.
    chosen = np.empty(0, np.int64)
    while len(chosen) < count:
        chosen = np.sort(np.r_[chosen, rng.integers(total, size=count - len(chosen))])
        chosen = chosen[np.r_[True, chosen[1:] > chosen[:-1]]]
    return rng.permutation(chosen)


class ArrayRows(Rows):
    """The rows of an array or a memory map, visited by the current threads."""

    def __init__(self, array: Array, functions: tuple[BlockFunction, ...] = ()) -> None:
        self._array = array
        self._functions = functions
        self.n_rows = len(array)
        self.dtype = array.dtype

    def _read(self, which: slice | Array) -> Array:
        block = np.asarray(self._array[which])
        for function in self._functions:
            block = function(block)
        return block

    def sum(self, statistic: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        total = Total()
        visit(lambda span: statistic(self._read(span)), spans(self.n_rows, block_rows), total.add)
        return total.value

    def sum_in_stretches(
        self, statistic: Callable[[Array], Any], block_rows: int, first_row: int
    ) -> Iterator[tuple[int, Any]]:
        for start in range(first_row, self.n_rows, _STRETCH_BLOCKS * block_rows):
            stop = min(start + _STRETCH_BLOCKS * block_rows, self.n_rows)
            stretch = ArrayRows(self._array[start:stop], self._functions)
            yield stop, stretch.sum(statistic, block_rows)

    def reduce(
        self, statistic: Callable[[Array], Any], combine: Combine, block_rows: int = BLOCK_ROWS
    ) -> Any:
        merged: list[Any] = []

        def merge(term: Any) -> None:
            merged.append(combine(merged.pop(), term) if merged else term)

        visit(lambda span: statistic(self._read(span)), spans(self.n_rows, block_rows), merge)
        return merged[0]

    def map(self, function: BlockFunction) -> "ArrayRows":
        return ArrayRows(self._array, (*self._functions, function))

    def collect(self, block_rows: int = BLOCK_ROWS) -> Array:
        if not self._functions:
            return self._array
        if not self._outgrows_memory():
            return self._gather(block_rows)
        count = max(1, MEMORY_BYTES // 16 // (self._read(slice(1)).nbytes * block_rows))
        parts = (self._array[span] for span in spans(self.n_rows, count * block_rows))
        return stack(ArrayRows(part, self._functions)._gather(block_rows) for part in parts)

    def _gather(self, block_rows: int) -> Array:
        return gather(self._read, self.n_rows, block_rows)

    def _outgrows_memory(self) -> bool:
        # A memory map is on disk because it may not fit in memory.
        return _is_mapped(self._array) and self._read(slice(1)).nbytes * self.n_rows > MEMORY_BYTES

    def cached(self) -> "ArrayRows":
        return self if self._outgrows_memory() else ArrayRows(self.collect())

    def take(self, positions: Array) -> Array:
        return gather(lambda span: self._read(positions[span]), len(positions))

    def in_order(self) -> Iterator[Array]:
        yield self.collect()


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap):
            return True
        array = array.base
    return False


def spans(n_rows: int, block_rows: int = BLOCK_ROWS) -> list[slice]:
    """Slices that cover the rows; one empty slice if there are none."""
    starts = range(0, max(n_rows, 1), block_rows)
    return [slice(start, min(start + block_rows, n_rows)) for start in starts]


def in_blocks(work: Callable[..., Array], most_rows: int, *arrays: Array) -> Array:
    """The work on equal blocks of these arrays' rows, joined again."""
    n = len(arrays[0])
    blocks = spans(n, math.ceil(n / math.ceil(n / most_rows)) if n else 1)
    return np.concatenate([work(*(array[span] for array in arrays)) for span in blocks])


def groups(keys: Array) -> list[tuple[int, Array]]:
    """Each whole number in `keys`, with the positions where it occurs."""
    order = np.argsort(keys, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[part[0]]), part) for part in parts if len(part)]


def stack(blocks: Iterable[Array]) -> Array:
    """The blocks as one array, which maps a nameless temporary file if it outgrows memory."""
    blocks, held, size = iter(blocks), [], 0
    for block in blocks:
        held.append(block)
        size += block.nbytes
        if size > MEMORY_BYTES and block.dtype != object:
            break
    else:
        return np.concatenate(held)
    # Written and then mapped, since a full disk is an error to `write` but a crash to a map.
    with tempfile.TemporaryFile() as file:
        while (following := held.pop(0) if held else next(blocks, None)) is not None:
            file.write(np.ascontiguousarray(following, block.dtype).data)
        file.flush()
        return np.memmap(file, block.dtype, "r+").reshape(-1, *block.shape[1:])


def gather(compute: Callable[[slice], Array], n_rows: int, block_rows: int = BLOCK_ROWS) -> Array:
    """Stack `compute(span)` over all spans of rows, in parallel and without a second copy."""
    blocks = spans(n_rows, block_rows)
    if len(blocks) == 1:
        return compute(blocks[0])
    probe = compute(slice(0, 1))
    result = np.empty((n_rows, *probe.shape[1:]), probe.dtype)

    def fill(span: slice) -> None:
        result[span] = compute(span)

    visit(fill, blocks, lambda _: None)
    return result


def block_length(n_columns: int) -> int:
    """Rows in a block: enough to be worth a matrix product, few enough to stay in cache."""
    return max(2048, _BLOCK_VALUES // n_columns, min(8 * n_columns, 2**23 // n_columns))


def as_float(block: Array) -> Array:
    """The one array type that kernels are compiled for: float64, C-ordered and writeable."""
    block = np.ascontiguousarray(block, np.float64)
    return block if block.flags.behaved else block.copy()


def is_surely_finite(block: Array) -> bool:
    """One quick pass for blanks and infinities. It also says no to huge values or odd strides."""
    if not (block.flags.forc and block.dtype.itemsize in (4, 8)):
        return False
    flat = block.ravel("K")
    return math.isfinite(np.vdot(flat, flat))
