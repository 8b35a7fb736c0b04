"""Means and covariances, summed over blocks of rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf

from infomax.core.affine import subtract_row
from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.filters.spikes import find_spikes, spike_distance
from infomax.rows.blocks import Rows, block_length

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

    def exceeds(self, least: float) -> bool:
        """Whether every eigenvalue of the correlation matrix is above this."""
        lowered = self.scatter - np.diag(least * self.scatter.diagonal())
        return bool(dpotrf(lowered.T, overwrite_a=True)[1] == 0)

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


def measure_moments(rows: Rows) -> Moments:
    """The mean and scatter of the rows, whatever their offset."""
    return _measure(rows, rows.pilot(_PILOT_ROWS).T, None)[0]


def measure_ordinary_rows(
    rows: Rows, reject_spikes: bool, label: Callable[[int], str]
) -> tuple[Rows, Moments]:
    """The rows with any spikes mended, and the moments of those that had none.

    Spikes are looked for only if the first pass meets a value far enough out to be one.
    """
    pilot = rows.pilot(_PILOT_ROWS).T
    middle = pilot[len(pilot) // 2]
    with np.errstate(invalid="ignore"):
        usual = np.sort(np.abs(pilot - middle), axis=0)[(len(pilot) - 1) * 9 // 10]
    reach = spike_distance(rows.n_rows) * usual if reject_spikes else None
    moments, far = _measure(rows, pilot, reach)
    if far and (spikes := find_spikes(rows, label)).count:
        rows, pilot = spikes.mended, spikes.mended.pilot(_PILOT_ROWS).T
        moments = _measure(rows, pilot, None)[0]
        stand_ins = Moments(-spikes.count, spikes.centre, 0 * moments.scatter, moments.step)
        moments = moments.merge(stand_ins)
    _check_not_drowned(rows, moments, pilot)
    return rows, moments


def _measure(rows: Rows, pilot: Array, reach: Array | None) -> tuple[Moments, bool]:
    """The moments, and whether any value lies beyond `reach` from its column's middle.

    Products are taken in float64. A large float32 table is first tried in its own precision, which
    is twice as fast, and the result is kept if no direction is weak enough to suffer from that.
    """
    check_width(pilot.shape[1])
    # Products are taken about a central value of each column, so that a flat one gives exactly 0.
    origin, step = pilot[len(pilot) // 2], _grid_step(pilot.T)
    if rows.dtype == np.float32 and rows.n_rows * len(origin) >= _LARGE_TABLE:
        moments, far = _sum_products(rows, origin.astype(np.float32), step, reach)
        if _suits_float32(moments):
            return moments, far
    moments, far = _sum_products(rows, origin, step, reach)
    if not np.isfinite(moments.scatter).all():
        column = np.argmax(np.nan_to_num(np.diag(moments.scatter), nan=np.inf))
        raise ValueError(f"Column {column} is too large to square. Divide it by a constant.")
    return moments, far


def _sum_products(
    rows: Rows, origin: Array, step: Array, reach: Array | None
) -> tuple[Moments, bool]:
    def products(block: Array) -> tuple[Array, Array, bool]:
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = subtract_row(block, origin)
            far = reach is not None and _reaches(shifted, reach)
            return np.ones(len(block), shifted.dtype) @ shifted, shifted.T @ shifted, far

    with np.errstate(over="ignore", invalid="ignore"):
        total, scatter, far = rows.sum(products, block_length(len(origin)))
        shift = total / rows.n_rows
        scatter -= np.outer(shift, shift) * rows.n_rows
    return Moments(rows.n_rows, origin + shift, scatter, step), bool(far)


def _reaches(block: Array, reach: Array) -> bool:
    """Whether any value is larger in size than its column's `reach`."""
    # NumPy is slow along short rows, so 32 of them are laid end to end.
    can_lay = block.flags.c_contiguous and len(block) % 32 == 0
    laid = block.reshape(-1, 32 * len(reach)) if can_lay else block
    return bool(
        (np.maximum(laid.max(axis=0), -laid.min(axis=0)).reshape(-1, len(reach)) > reach).any()
    )


def _suits_float32(moments: Moments) -> bool:
    """Whether no product left float32's range, and no correlation eigenvalue is under 0.001."""
    variances = moments.covariance.diagonal()
    return bool(np.all((variances > 1e-30) & (variances < 1e30))) and moments.exceeds(0.001)


def _check_not_drowned(rows: Rows, moments: Moments, pilot: Array) -> None:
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


def _grid_step(columns: Array) -> Array:
    """The median worth of the last binary digit in use, in each of (columns, rows); 0 for zeros.

    Values tell more than their type does: float32 recordings are often handed over as float64.
    """
    sizes = np.abs(np.where(np.isfinite(columns), columns, 0))
    bits = sizes.view(np.int64)
    # Clear the last digit that is set. A power of two has no other, so it is its own worth.
    worth = sizes - (bits & (bits - 1)).view(np.float64) * (bits << 12 != 0)
    worth.sort()
    zeros = (worth == 0).sum(axis=1)
    step = worth[np.arange(len(worth)), (zeros + worth.shape[1] - 1) // 2]
    whole = (columns == np.rint(columns)).all(axis=1)
    return np.where(whole, np.minimum(step, 1.0), step)
