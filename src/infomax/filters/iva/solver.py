"""An unmixing matrix for each frequency, by iterative projection (Ono 2011).

A source is normal, with a variance that changes from frame to frame and is shared by its
frequencies. That sharing keeps each source in one output across the spectrum. Later steps give
each band a variance partly its own, which fits voices better but could not have sorted them.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.parallel import parallel_map

_BANDS = 8  # Narrower towards the low frequencies, where sound has its energy.
_OWN_SHARE = 0.7
# No frame's variance is taken to be under this share of the mean, lest silence decide the fit.
_QUIETEST = 1e-4
# Under this share of the mean power, a frequency has less say in the variances. Much of a wide
# spectrum is steady hiss, which would make every source look steady.
_FAINT = 0.01
# Keeps a dead or repeated channel from making a covariance singular.
_LOADING = 1e-6


@dataclass(frozen=True)
class Separation:
    """For each frequency, the unmixing matrix and the channels' covariance."""

    unmixing: Array
    covariance: Array


def separate(spectra: Array, n_steps: int) -> Separation:
    """Unmix spectra (frequencies x channels x frames). Half of the steps use the bands."""
    n_frequencies, n, n_frames = spectra.shape
    wide = spectra.astype(complex)
    covariance = wide @ wide.conj().mT / n_frames
    power = np.einsum("fii->f", covariance).real
    loaded = covariance + (1e-12 * (power + 1e-6 * power.mean()))[:, None, None] * np.eye(n)
    # Close microphones are so alike that float32 products need them whitened. The start undoes it.
    root = np.linalg.cholesky(loaded)
    whitener = np.linalg.inv(root)
    products = _products(whitener @ wide)
    del wide
    unmixing = root / np.sqrt(power.mean())

    edges = np.unique(np.ceil(n_frequencies * np.linspace(0, 1, _BANDS + 1) ** 2).astype(int))
    bands = [slice(*pair) for pair in pairwise(edges)]
    votes = np.minimum(power / (_FAINT * power.mean()), 1) + 1e-6
    band_votes = np.add.reduceat(votes, edges[:-1])

    def sweep(job: tuple[slice, Array]) -> Array:
        band, weights = job
        return _sweep(products[band], weights, votes[band], unmixing[band])

    weights = np.empty((len(bands), 0, n_frames), np.float32)
    for step in range(n_steps + 1):
        energies = parallel_map(sweep, list(zip(bands, weights, strict=True)))
        variances = np.maximum(energies, 0) / band_votes[:, None, None]
        own = _OWN_SHARE * (2 * step >= n_steps)
        variances = own * variances + (1 - own) * np.average(variances, 0, band_votes)
        floor = _QUIETEST * variances.mean(axis=2, keepdims=True) + 1e-20
        weights = (1 / (n_frames * (variances + floor))).astype(np.float32)
    return Separation(unmixing @ whitener, covariance)


@kernel
def _products(spectra: Array) -> Array:
    """Each frame's x xᴴ in reals: entry (i, j) holds the real part if i ≥ j, else the imaginary."""
    n_frequencies, n, n_frames = spectra.shape
    products = np.empty((n_frequencies, n * n, n_frames), np.float32)
    for f in range(n_frequencies):
        for i in range(n):
            for j in range(n):
                for t in range(n_frames):
                    product = spectra[f, i, t] * np.conj(spectra[f, j, t])
                    products[f, i * n + j, t] = product.real if i >= j else product.imag
    return products


@kernel
def _sweep(products: Array, weights: Array, votes: Array, unmixing: Array) -> Array:
    """Improve a band's matrices for the frames' `weights`, if any, and give the outputs' power."""
    n, n_frames = unmixing.shape[1], products.shape[2]
    energies, sums = np.zeros((n, n_frames), np.float32), np.empty(n * n)
    covariance, system = np.empty((n, n), np.complex128), np.empty((n, n + 1), np.complex128)
    for f in range(len(products)):
        for k in range(len(weights)):
            for entry in range(n * n):
                total = np.float32(0)
                for t in range(n_frames):
                    total += products[f, entry, t] * weights[k, t]
                sums[entry] = total
            loading = 1e-30
            for i in range(n):
                loading += _LOADING * sums[i * n + i]
            for i in range(n):
                covariance[i, i] = sums[i * n + i] + loading
                for j in range(i):
                    covariance[j, i] = complex(sums[i * n + j], sums[j * n + i])
                    covariance[i, j] = np.conj(covariance[j, i])
            _project(unmixing[f], covariance, k, system)
        for k in range(n):
            for i in range(n):
                for j in range(n):
                    pair = unmixing[f, k, i] * np.conj(unmixing[f, k, j])
                    factor = np.float32(
                        votes[f] * (2 - (i == j)) * (pair.real if i >= j else -pair.imag)
                    )
                    for t in range(n_frames):
                        energies[k, t] += factor * products[f, i * n + j, t]
    return energies


@kernel
def _project(unmixing: Array, covariance: Array, k: int, system: Array) -> None:
    """Make output k uncorrelated with the others, and of variance 1, under this covariance."""
    n = len(unmixing)
    for i in range(n):
        system[i, n] = 1.0 if i == k else 0.0
        for j in range(n):
            total = 0j
            for m in range(n):
                total += unmixing[i, m] * covariance[m, j]
            system[i, j] = total
    # Gauss–Jordan elimination. LAPACK takes longer to call than this does to run.
    for column in range(n):
        pivot, largest = column, 0.0
        for i in range(column, n):
            size = (system[i, column] * np.conj(system[i, column])).real
            if size > largest:
                pivot, largest = i, size
        if largest == 0:
            return
        inverse = np.conj(system[pivot, column]) * (1 / largest)
        for j in range(column, n + 1):
            entry = system[pivot, j] * inverse
            system[pivot, j], system[column, j] = system[column, j], entry
        for i in range(n):
            if i != column:
                for j in range(column + 1, n + 1):
                    system[i, j] -= system[i, column] * system[column, j]
    variance = 0.0
    for i in range(n):
        for j in range(n):
            variance += (np.conj(system[i, n]) * covariance[i, j] * system[j, n]).real
    if variance > 0:
        for i in range(n):
            unmixing[k, i] = np.conj(system[i, n]) * (1 / np.sqrt(variance))
