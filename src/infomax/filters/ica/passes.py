"""The one thing that the solver asks of the rows, on the processor or on a GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np

from infomax.core.aliases import Array
from infomax.core.extras import require
from infomax.filters.ica.densities import LogCosh, SourceDensity
from infomax.filters.ica.fused import fused_statistic
from infomax.rows.blocks import Rows, spans, stack

# Short enough that a float32 sum keeps its digits, and long enough to be worth a call.
_BLOCK_ROWS = 1920
# Past this many components, the fused pass outgrows the cache and BLAS is the faster.
_MOST_FUSED = 512
# A card is sent this many values at a time, and needs room for about 24 arrays of that size.
_BATCH_VALUES = 2**24
_WORKING_ARRAYS = 24

Precision = type[np.floating[Any]]
Statistic = Callable[[Any], tuple[Any, ...]]


class Passes(Protocol):
    """Rows x, held in `dtype`."""

    @property
    def dtype(self) -> Precision: ...

    def means(self, unmixing: Array, density: SourceDensity, with_curvature: bool) -> list[Array]:
        """For y = unmixing @ x: E[energy, ψ′, y²] (3 x n), E[ψ xᵀ], and perhaps E[ψ′ (y²)ᵀ]."""


@dataclass(frozen=True)
class CpuPasses:
    rows: Rows
    dtype: Precision

    def means(self, unmixing: Array, density: SourceDensity, with_curvature: bool) -> list[Array]:
        dtype, n = self.dtype, unmixing.shape[1]
        if isinstance(density, LogCosh) and dtype == np.float32 and n <= _MOST_FUSED:
            statistic = fused_statistic(unmixing, density.kinds, with_curvature)
            length = _BLOCK_ROWS * max(1, 128 // n)  # It cuts its block up itself.
        else:
            statistic = _blas_statistic(unmixing.astype(dtype), density, with_curvature)
            length = _BLOCK_ROWS * max(1, 32 // n)
        totals = self.rows.sum(statistic, length)
        return [total / self.rows.n_rows for total in totals]


def _blas_statistic(weights: Array, density: SourceDensity, with_curvature: bool) -> Statistic:
    def statistic(block: Array) -> tuple[Array, ...]:
        sources = weights @ block.T
        squares = sources * sources if with_curvature else None
        slopes, power = (
            np.empty_like(sources if with_curvature else sources[:1]),
            np.vecdot(sources, sources),
        )
        sums = np.vstack([density.evaluate(sources, slopes), power])
        if squares is None:
            return sums, sources @ block
        return sums, sources @ block, slopes @ squares.T

    return statistic


def array_statistic(
    xp: Any,
    put: Callable[[Array], Any],
    unmixing: Array,
    density: SourceDensity,
    with_curvature: bool,
) -> Statistic:
    """The sums behind `Passes.means` for a block, or for each of a stack, in the array API."""
    weights, derivatives = put(np.ascontiguousarray(unmixing.T)), density.derivatives(xp, put)

    def statistic(blocks: Any) -> tuple[Any, ...]:
        flat = xp.reshape(blocks, (-1, blocks.shape[-1]))
        sources = xp.reshape(flat @ weights, blocks.shape)
        energies, scores, slopes = derivatives(sources)
        # As products, these sums go to BLAS, which is quick down the columns.
        ones = xp.ones_like(sources[..., :1])
        across = ones.mT
        squares = sources * sources
        sums = xp.concat([across @ energies, across @ slopes, across @ squares], axis=-2)
        products = scores.mT @ blocks
        if not with_curvature:
            return sums, products
        return sums, products, slopes.mT @ squares

    return statistic


@dataclass(frozen=True)
class Card:
    """An array library, the ways to and from its memory, and how many bytes of that are free."""

    xp: Any
    upload: Callable[[Array], Any]
    download: Callable[[Any], Array]
    free_bytes: Callable[[], int]


def open_cuda() -> Card:
    """CuPy's current GPU."""
    cupy = require("cupy", "cuda")
    if not cupy.is_available():
        raise ValueError(
            "CuPy finds no GPU. Install NVIDIA's driver, check with nvidia-smi, or use the CPU."
        )
    pool = cupy.get_default_memory_pool()
    return Card(
        cupy,
        cupy.asarray,
        cupy.asnumpy,
        lambda: cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes(),
    )


class CardPasses:
    """Rows stay on the card as far as it has room. The rest are sent again for each pass."""

    def __init__(self, card: Card, rows: Rows, dtype: Precision) -> None:
        self.dtype, self._card, self._n_rows = dtype, card, rows.n_rows
        free, size = card.free_bytes(), np.dtype(dtype).itemsize
        self._batch_values = min(_BATCH_VALUES, free // (2 * _WORKING_ARRAYS * size))
        room = free - _WORKING_ARRAYS * size * self._batch_values
        self._resident: list[Any] = []
        self._waiting = np.empty((0, 1), dtype)
        parts = rows.in_order()
        for part in parts:
            count = min(len(part), room // (size * part.shape[1]))
            self._resident += self._sent(part[:count])
            room -= part[:count].nbytes
            if count < len(part):
                # Later parts came from files or workers, and may not fit in memory either.
                more = next(parts, None)
                rest = part[count:]
                self._waiting = rest if more is None else stack(chain([rest, more], parts))

    def _sent(self, rows: Array) -> Iterator[Any]:
        """The rows on the card, in stacks of blocks. One long product would lose digits."""
        n = rows.shape[1]
        length = _BLOCK_ROWS * max(self._batch_values // (n * _BLOCK_ROWS), 1)
        for span in spans(len(rows), length):
            batch = rows[span]
            whole = len(batch) - len(batch) % _BLOCK_ROWS
            for blocks in (batch[:whole].reshape(-1, _BLOCK_ROWS, n), batch[None, whole:]):
                if blocks.size:
                    yield self._put(blocks)

    def _put(self, array: Array) -> Any:
        return self._card.upload(np.ascontiguousarray(array, self.dtype))

    def means(self, unmixing: Array, density: SourceDensity, with_curvature: bool) -> list[Array]:
        xp = self._card.xp
        statistic = array_statistic(xp, self._put, unmixing, density, with_curvature)
        total = 0.0
        for blocks in chain(self._resident, self._sent(self._waiting)):
            total = total + xp.sum(xp.concat(statistic(blocks), axis=1), axis=0, dtype=xp.float64)
        # The only wait for the card in a pass.
        sums, products = np.split(self._card.download(total / self._n_rows), [3])
        return [sums, *np.split(products, 1 + with_curvature)]
