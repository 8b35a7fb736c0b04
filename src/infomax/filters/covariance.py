"""Means and covariances summed over blocks, and the directions in which data really vary."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dgejsv, dpotrf

from infomax.aliases import Array
from infomax.blocks import Rows
from infomax.state import record

EPSILON = float(np.finfo(np.float64).eps)
MAX_COLUMNS = 16_384
_PILOT_ROWS = 127
_BLOCK_VALUES = 2**16
_LARGE_TABLE = 2**20


@record
class Moments:
    """What a linear filter needs to know of its data.

    `scatter` is the sum of the centred rows' outer products. `step` is the typical gap between
    the values that each column can hold: 1 for whole numbers, about 1e-7 of a value in float32.
    A `count` of 0 means that the covariance was given, not measured; `scatter` then holds it.
    """

    count: int
    mean: Array
    scatter: Array
    step: Array

    @property
    def covariance(self) -> Array:
        """The unbiased estimate, as `numpy.cov` gives."""
        return self.scatter / max(self.count - 1, 1)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together (Chan, Golub and LeVeque 1979)."""
        count = self.count + other.count
        share, gap = other.count / count, other.mean - self.mean
        scatter = self.scatter + other.scatter + np.outer(gap, gap) * (self.count * share)
        # A few rows can lie on a coarse grid by chance, so steps are averaged on a log scale.
        pooled = self.step ** (1 - share) * other.step**share
        step = np.where(pooled > 0, pooled, np.maximum(self.step, other.step))
        return Moments(count, self.mean + gap * share, scatter, step)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"There are {columns:,} columns, and the limit for a covariance matrix is "
            f"{MAX_COLUMNS:,}. Check that rows are samples, or cut images into patches."
        )


def measure_moments(rows: Rows, *, refuse_spikes: bool = False) -> Moments:
    """The mean and scatter of the rows, whatever their offset.

    Products are taken in float64. A large float32 table is first tried in its own precision, which
    is twice as fast, and the result is kept if no direction is weak enough to suffer from that.
    """
    pilot = np.sort(rows.sample(_PILOT_ROWS, np.random.default_rng(0)).astype(np.float64), axis=0)
    check_width(pilot.shape[1])
    # Products are taken about a central value of each column, so that a flat one gives exactly 0.
    origin, step = pilot[len(pilot) // 2], _grid_step(pilot)
    if rows.dtype == np.float32 and rows.n_rows * len(origin) >= _LARGE_TABLE:
        moments = _sum_products(rows, origin.astype(np.float32), step)
        if _suits_float32(moments.covariance):
            return moments
    moments = _sum_products(rows, origin, step)
    if not np.isfinite(moments.scatter).all():
        column = np.argmax(np.nan_to_num(np.diag(moments.scatter), nan=np.inf))
        raise ValueError(f"Column {column} is too large to square. Divide it by a constant.")
    if refuse_spikes:
        _check_spikes(rows, moments, pilot)
    return moments


def block_length(n_columns: int) -> int:
    """Rows in a block: enough to be worth a matrix product, few enough to stay in cache."""
    return max(2048, _BLOCK_VALUES // n_columns, min(8 * n_columns, 2**23 // n_columns))


def _sum_products(rows: Rows, origin: Array, step: Array) -> Moments:
    def products(block: Array) -> tuple[Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = subtract_row(block, origin)
            return np.ones(len(block), shifted.dtype) @ shifted, shifted.T @ shifted

    with np.errstate(over="ignore", invalid="ignore"):
        total, scatter = rows.sum(products, block_length(len(origin)))
        shift = total / rows.n_rows
        scatter -= np.outer(shift, shift) * rows.n_rows
    return Moments(rows.n_rows, origin + shift, scatter, step)


def subtract_row(block: Array, row: Array) -> Array:
    """`block - row`. NumPy is slow along short rows, so 32 of them are laid end to end."""
    if len(block) % 32 or not block.flags.c_contiguous:
        return block - row
    return (block.reshape(-1, 32 * len(row)) - np.tile(row, 32)).reshape(block.shape)


def _suits_float32(covariance: Array) -> bool:
    """Whether no product left float32's range, and no correlation eigenvalue is under 0.001."""
    variances = np.diag(covariance)
    if not np.all((variances > 1e-30) & (variances < 1e30)):
        return False
    return dpotrf((covariance - np.diag(variances / 1000)).T, overwrite_a=True)[1] == 0


def _check_spikes(rows: Rows, moments: Moments, pilot: Array) -> None:
    """Refuse a row so far out that the other rows' covariance is lost in rounding beside it."""
    usual = pilot[len(pilot) * 9 // 10] - pilot[len(pilot) // 10]
    spread = np.sqrt(np.maximum(np.diag(moments.covariance), 0))
    swamped = np.flatnonzero((usual > 0) & (spread > 1e5 * usual))
    if len(swamped) < 2:
        return
    correlations = (moments.covariance[swamped] / spread[swamped, None])[:, swamped]
    if np.linalg.eigvalsh(correlations / spread[swamped])[0] > 1e-11:
        return
    centre, unit = pilot[len(pilot) // 2, swamped], usual[swamped]
    distances = rows.map(lambda block: np.abs((block[:, swamped] - centre) / unit).max(axis=1))
    farthest = distances.reduce(np.max, max)
    row = distances.find(lambda block: block == farthest)[1][0]
    raise ValueError(
        f"Row {row} (counting from 0) lies {farthest:.0e} times the usual "
        "range away, which drowns the covariance of the others. Correct it or drop it."
    )


def _grid_step(values: Array) -> Array:
    """The median worth of the last binary digit in use, by column; 0 for a column of zeros.

    Values tell more than their type does: float32 recordings are often handed over as float64.
    """
    fraction, exponent = np.frexp(np.where(np.isfinite(values), values, 0))
    digits = np.ldexp(fraction, 53).astype(np.int64)
    worth = np.sort(np.ldexp((digits & -digits).astype(np.float64), exponent - 53), axis=0)
    zeros = np.count_nonzero(worth == 0, axis=0)
    step = worth[(zeros + len(values) - 1) // 2, np.arange(values.shape[1])]
    whole = (values == np.rint(values)).all(axis=0)
    return np.where(whole, np.minimum(step, 1.0), step)


@dataclass(frozen=True)
class Span:
    """The directions in which data vary: the eigenvectors of their correlation matrix.

    `scale` (columns) holds standard deviations, and 0 for a flat column. `variances` (rank) fall,
    and `axes` (columns x rank) are orthonormal. A variance under `floor` is lost in the arithmetic.
    """

    scale: Array
    variances: Array
    axes: Array
    floor: float = 0.0

    @property
    def rank(self) -> int:
        return len(self.variances)

    @property
    def whitener(self) -> Array:
        """Rank x columns: takes centred rows to uncorrelated outputs of variance 1."""
        inverse = np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)
        return (self.axes / np.sqrt(self.variances)).T * inverse

    @property
    def generator(self) -> Array:
        """Columns x rank: the inverse of `whitener`."""
        return self.scale[:, None] * self.axes * np.sqrt(self.variances)

    def principal_rotation(self) -> Array:
        """Rank x rank: turns the whitener's outputs into principal components in the data's units.

        `rotation[:k] @ whitener` and `generator @ rotation[:k].T` keep the k largest.
        """
        return graded_svd(self.generator)[2]

    def describe_loss(self, label: Callable[[int], str] = str) -> str:
        """A sentence naming the columns that lower the rank; empty at full rank."""
        n_columns = len(self.scale)
        if self.rank == n_columns:
            return ""
        flat = np.flatnonzero(self.scale == 0)
        causes = [f"column {label(column)} is flat" for column in flat.tolist()]
        unexplained = (self.scale > 0) & (np.sum(self.axes**2, axis=1) < 1 - 1e-6)
        tied = np.flatnonzero(unexplained)
        loadings = self.axes[tied] * np.sqrt(self.variances)
        same = np.abs(loadings @ loadings.T) > 1 - 1e-9
        for position, column in enumerate(tied.tolist()):
            if (first := np.argmax(same[position])) < position:
                causes.append(f"column {label(column)} duplicates column {label(tied[first])}")
                unexplained[column] = False
        if len(causes) < n_columns - self.rank:
            names = [label(int(column)) for column in np.flatnonzero(unexplained)]
            who = f"columns {', '.join(names)}" if 0 < len(names) <= 8 else "many columns"
            causes.insert(0, f"{who} are linear combinations of each other")
        listed = "; ".join(causes[:10]) + (f"; and {len(causes) - 10} more" * (len(causes) > 10))
        return f"The {n_columns} columns have rank {self.rank}: {listed}."


def find_span(moments: Moments, *, digitised: bool = False, common_unit: bool = False) -> Span:
    """The directions whose variance is more than rounding error, whatever each column's unit.

    Whole numbers are taken as exact, as counts are. With `digitised` they are rounded readings, and
    a lone direction that holds nothing but that rounding is dropped too. With `common_unit`, all
    columns share one scale, so the axes are principal ones, but small columns may be lost.
    """
    covariance = moments.covariance
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    live = scale > 4 * EPSILON * np.abs(moments.mean)
    scale = np.where(live, scale, 0.0)
    if not live.any():
        return Span(scale, np.zeros(0), np.zeros((len(scale), 0)))
    # A column that takes few values is a code or a count, not a rounded measurement.
    step = np.where(scale > 4 * moments.step, moments.step, 0.0)[live]
    if common_unit:
        scale = live * scale.max()
    spread = scale[live]
    variances, vectors = np.linalg.eigh(covariance[np.ix_(live, live)] / np.outer(spread, spread))
    variances, vectors = variances[::-1], vectors[:, ::-1]

    floor = max(len(spread), 16) * EPSILON * variances[0]
    if moments.count == 0:
        floor = max(floor, _entry_precision(covariance) * np.sqrt(len(spread)))
        if variances[-1] < -10 * floor:
            raise ValueError(
                "This is not a covariance matrix: it gives some direction a negative variance "
                f"({variances[-1] / variances[0]:.2g} of the largest). If it was rounded, "
                "compute it again in float64."
            )

    # Arithmetic across channels, such as an average reference, piles up floating-point errors.
    allowance = np.where(step == 1, 1.5 * digitised, 16.0 * len(spread))
    noise = ((step / spread) ** 2 / 12 * allowance) @ vectors**2
    rank = int(np.sum(variances > floor))
    rank = _above_noise(variances[:rank], noise[:rank])
    if moments.count:
        rank = min(rank, moments.count - 1)

    axes = np.zeros((len(scale), rank))
    axes[live] = vectors[:, :rank]
    return Span(scale, variances[:rank], axes * leading_signs(axes.T), floor)


def _entry_precision(matrix: Array) -> float:
    with np.errstate(over="ignore"):
        single = np.array_equal(matrix.astype(np.float32), matrix)
    return float(np.finfo(np.float32).eps) if single else EPSILON


def _above_noise(variances: Array, noise: Array) -> int:
    """How many variances precede a sharp fall to the noise. A gradual fall is signal."""
    all_noise_from_here = np.logical_and.accumulate((variances <= noise)[::-1])[::-1]
    cuts = np.flatnonzero(all_noise_from_here[1:] & (variances[:-1] > 30 * variances[1:]))
    return int(cuts[0]) + 1 if len(cuts) else len(variances)


def leading_signs(vectors: Array) -> Array:
    """The sign of each row's largest entry, with near ties going to the first."""
    size = np.abs(vectors)
    first = np.argmax(size >= size.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1)
    return np.where(vectors[np.arange(len(vectors)), first] < 0, -1.0, 1.0)


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The thin SVD of a tall matrix, accurate even if its rows differ vastly in size."""
    sizes = np.abs(matrix).max(axis=1)
    if sizes[sizes > 0].min() > 1e-4 * sizes.max():
        return np.linalg.svd(matrix, full_matrices=False)
    values, left, right, work, _, _ = dgejsv(matrix, joba=2, jobp=1)  # Jacobi, with row pivoting.
    return left, values * work[0] / work[1], right.T
