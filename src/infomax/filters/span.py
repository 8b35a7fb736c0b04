"""The directions in which data really vary, as against rounding error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dgejsv

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.filters.covariance import Moments

EPSILON = float(np.finfo(np.float64).eps)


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
        causes_named = listed(causes, str, separator="; ")
        return f"The {n_columns} columns have rank {self.rank}: {causes_named}."


def find_span(moments: Moments, *, digitised: bool = False, common_unit: bool = False) -> Span:
    """The directions whose variance is more than rounding error, whatever each column's unit.

    Whole numbers are taken as exact, as counts are. With `digitised` they are rounded readings, and
    a lone direction that holds nothing but that rounding is dropped too. With `common_unit`, all
    columns share one scale, so the axes are principal ones, but small columns may be lost.
    """
    covariance = moments.covariance
    scale = _deviations(moments)
    live = scale > 0
    if not live.any():
        raise ValueError("Every column is flat, so there is nothing to learn.")
    noise = _rounding_noise(moments, scale, digitised)[live]
    if common_unit:
        scale = live * scale.max()
    spread = scale[live]
    if not live.all():
        covariance = covariance[np.ix_(live, live)]
    variances, vectors = np.linalg.eigh(covariance / spread / spread[:, None])
    variances, vectors = variances[::-1], vectors[:, ::-1]

    floor = max(len(spread), 16) * EPSILON * variances[0]
    if moments.count == 0:
        floor = max(floor, _entry_precision(moments.scatter) * np.sqrt(len(spread)))
        if variances[-1] < -10 * floor:
            raise ValueError(
                "This is not a covariance matrix: it gives some direction a negative variance "
                f"({variances[-1] / variances[0]:.2g} of the largest). If it was rounded, "
                "compute it again in float64."
            )

    rank, noise = int(np.count_nonzero(variances > floor)), (noise / spread) ** 2
    if variances[rank - 1] <= noise.max():
        rank = _above_noise(variances[:rank], noise @ vectors[:, :rank] ** 2)
    if moments.count:
        rank = min(rank, moments.count - 1)

    axes = np.zeros((len(scale), rank))
    axes[live] = vectors[:, :rank]
    return Span(scale, variances[:rank], axes * leading_signs(axes.T), floor)


def is_plainly_full_rank(moments: Moments) -> bool:
    """Whether every direction lies so far above rounding that `find_span` would keep them all."""
    scale = _deviations(moments)
    if not scale.all() or 0 < moments.count <= len(scale):
        return False
    noise = np.max(_rounding_noise(moments, scale, digitised=False) / scale) ** 2
    return moments.exceeds(max(noise, 1e-6 * np.sqrt(len(scale))))


def _deviations(moments: Moments) -> Array:
    """Of each column: 0 for one that is flat but for rounding."""
    scale = np.sqrt(np.maximum(moments.scatter.diagonal() / max(moments.count - 1, 1), 0))
    return scale * (scale > 4 * EPSILON * np.abs(moments.mean))


def _rounding_noise(moments: Moments, scale: Array, digitised: bool) -> Array:
    """The most that rounding could add to each column, as a standard deviation."""
    # A column that takes few values is a code or a count, not a rounded measurement.
    step = moments.step * (scale > 4 * moments.step)
    # Arithmetic across channels, such as an average reference, piles up floating-point errors.
    allowance = np.where(step == 1, 1.5 * digitised, 16.0 * np.count_nonzero(scale))
    return step * np.sqrt(allowance / 12)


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


def log_volume(mixing: Array) -> float:
    """Of the image of a unit cube under a tall matrix: the sum of its log singular values."""
    # Pivoting, with the largest rows first, keeps the volume exact when units are mixed.
    largest_first = np.argsort(-np.abs(mixing).max(axis=1))
    triangle = scipy.linalg.qr(mixing[largest_first], mode="r", pivoting=True)[0]
    return float(np.log(np.abs(np.diag(triangle))).sum())


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The thin SVD of a tall matrix, accurate even if its rows differ vastly in size."""
    sizes = np.abs(matrix).max(axis=1)
    if sizes[sizes > 0].min() > 1e-4 * sizes.max():
        return np.linalg.svd(matrix, full_matrices=False)
    values, left, right, work, _, _ = dgejsv(matrix, joba=2, jobp=1)  # Jacobi, with row pivoting.
    return left, values * work[0] / work[1], right.T
