"""Summaries of a stream from which its principal components follow. Neither changes in place."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from infomax.core.aliases import Array
from infomax.core.state import record

BATCH_ROWS = 1000
EXACT_COLUMNS = 512
_PROBES = 8


@record
class StreamScatter:
    """The sum of the rows' outer products, about their mean if `centred`. It is exact."""

    count: int
    mean: Array
    centred: bool
    matrix: Array

    @property
    def total(self) -> float:
        return float(np.trace(self.matrix))

    def add(self, block: Array) -> "StreamScatter":
        mean, news = _innovations(self, block)
        return StreamScatter(
            self.count + len(block), mean, self.centred, self.matrix + news.T @ news
        )

    def complete(self) -> "StreamScatter":
        return self

    def spectrum(self, count: int) -> tuple[Array, Array]:
        """The largest sums of squares, falling, and their directions as rows."""
        size = len(self.matrix)
        squares, vectors = scipy.linalg.eigh(self.matrix, subset_by_index=(size - count, size - 1))
        return np.maximum(squares[::-1], 0), vectors.T[::-1]


@record
class StreamSketch:
    """A few orthogonal `rows` whose scatter is close to that of the stream.

    New rows wait in `pending` until there are `BATCH_ROWS`, so that the result does not depend on
    how the stream was cut. `count`, `mean` and `total` (the sum of squares) leave them out.
    """

    count: int
    mean: Array
    centred: bool
    total: float
    rows: Array
    pending: tuple[Array, ...]
    seed: int

    def add(self, block: Array) -> "StreamSketch":
        sketch = self
        while len(block) >= (room := BATCH_ROWS - sum(map(len, sketch.pending))):
            sketch = replace(sketch, pending=(*sketch.pending, block[:room])).complete()
            block = block[room:]
        return replace(sketch, pending=(*sketch.pending, block.copy())) if len(block) else sketch

    def complete(self) -> "StreamSketch":
        """The sketch with the pending rows folded in."""
        if not self.pending:
            return self
        block = np.concatenate(self.pending) if len(self.pending) > 1 else self.pending[0]
        mean, news = _innovations(self, block)
        rows = _compress(self.rows, news, np.random.default_rng([self.seed, self.count]))
        total = self.total + float(np.vdot(news, news))
        return replace(
            self, count=self.count + len(block), mean=mean, total=total, rows=rows, pending=()
        )

    def spectrum(self, count: int) -> tuple[Array, Array]:
        """The largest sums of squares, falling, and their directions as rows."""
        _, sizes, axes = np.linalg.svd(self.rows, full_matrices=False)
        return sizes[:count] ** 2, axes[:count]


def empty_summary(
    n_columns: int, rank: int, centred: bool, seed: int
) -> StreamScatter | StreamSketch:
    """A sketch of this rank, unless the scatter matrix is no larger than a sketch's workspace."""
    mean = np.zeros(n_columns)
    if n_columns <= max(EXACT_COLUMNS, 4 * rank):
        return StreamScatter(0, mean, centred, np.zeros((n_columns, n_columns)))
    return StreamSketch(0, mean, centred, 0.0, np.zeros((rank, n_columns)), (), seed)


def _innovations(summary: StreamScatter | StreamSketch, block: Array) -> tuple[Array, Array]:
    """The new mean, and rows whose scatter is what the block adds to the summary's.

    Taking the rows about a point between the two means accounts for the shift of the mean.
    """
    if not summary.centred:
        return summary.mean, block
    share = len(block) / (summary.count + len(block))
    gap = np.ones(len(block)) @ block / len(block) - summary.mean
    return summary.mean + share * gap, block - (summary.mean + (1 - np.sqrt(1 - share)) * gap)


def _compress(old: Array, news: Array, rng: np.random.Generator) -> Array:
    """As many rows as `old` has, with nearly the scatter of `old` and `news` together.

    This is a randomised SVD (Halko, Martinsson and Tropp 2011) started from the old directions.
    Random mixtures of the new rows are added, to catch directions that have not been seen before.
    """
    sizes = np.linalg.norm(old, axis=1)
    known = sizes > 1e-12 * sizes[0]
    axes = old[known] / sizes[known, None]
    probes = rng.standard_normal((len(old) - len(axes) + _PROBES, len(news))) @ news
    probes -= (probes @ axes.T) @ axes
    trial = np.vstack([axes, probes / (np.abs(probes).max() or 1.0)]).T
    # Fewer rounds lose weak components among many of nearly their size.
    for _ in range(3 if known.any() else 4):
        basis = scipy.linalg.qr(
            np.vstack([old @ trial, news @ trial]), mode="economic", check_finite=False
        )[0]
        reduced = basis[: len(old)].T @ old + basis[len(old) :].T @ news
        trial = reduced.T / (sizes[0] or np.abs(reduced).max() or 1.0)
    rotation = np.linalg.eigh(reduced @ reduced.T)[1]
    return rotation[:, : -len(old) - 1 : -1].T @ reduced
