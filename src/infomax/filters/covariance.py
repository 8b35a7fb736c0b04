"""Means and covariances, summed over blocks of rows."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from infomax.aliases import Array
from infomax.blocks import Rows, block_length, subtract_row
from infomax.state import record

MAX_COLUMNS = 16_384
_PILOT_ROWS = 127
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
