"""Rows visited block by block: the one way in which a batch fit sees its data.

A solver asks for a statistic summed over the rows, and does small linear algebra on the answer.
The functions that it passes must be pure and picklable by cloudpickle, and must not write to
their block, so that the same solver runs over an array, a file or a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from infomax.aliases import Array
from infomax.parallel import visit

BLOCK_ROWS = 1024
BlockFunction = Callable[[Array], Array]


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


class Rows(ABC):
    """A table of numbers that may be too large to hold. `dtype` is that of the source."""

    n_rows: int
    dtype: np.dtype[Any]

    @abstractmethod
    def sum(self, statistic: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        """Add up `statistic(block)` in float64, in the order of the rows."""

    @abstractmethod
    def map(self, function: BlockFunction) -> "Rows":
        """These rows with a row-wise function applied whenever a block is visited."""

    @abstractmethod
    def collect(self, block_rows: int = BLOCK_ROWS) -> Any:
        """All the rows as one array."""

    @abstractmethod
    def cached(self) -> "Rows":
        """The same rows, with mapped functions applied once if there is room for the result."""

    @abstractmethod
    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Up to `n_rows` rows drawn evenly without replacement, in random order, in memory."""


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

    def map(self, function: BlockFunction) -> "ArrayRows":
        return ArrayRows(self._array, (*self._functions, function))

    def collect(self, block_rows: int = BLOCK_ROWS) -> Array:
        if not self._functions:
            return self._array
        return gather(self._read, self.n_rows, block_rows)

    def cached(self) -> "ArrayRows":
        # A memory map is on disk because it may not fit in memory.
        if _is_mapped(self._array) and self._array.nbytes > _MAPPED_CACHE_BYTES:
            return self
        return ArrayRows(self.collect())

    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(self.n_rows, min(n_rows, self.n_rows), replace=False)
        return gather(lambda span: self._read(chosen[span]), len(chosen))


_MAPPED_CACHE_BYTES = 2**29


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
