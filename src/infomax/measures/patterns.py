"""How much a noisy copy of a pattern tells of which pattern it was (Smith 1995, ch. 4 and 6).

One of a finite set of patterns is chosen, and Gaussian noise is added to each of its values.
Throughout, `noise` is the standard deviation of that noise, and information is in nats.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from infomax.core.aliases import Array, Seed
from infomax.core.parameters import check_number, check_points, make_rng
from infomax.rows.blocks import gather

MAX_PATTERNS = 50_000
_BLOCK_PAIRS = 2**17
_REACH = 9  # Standard deviations beyond which a Gaussian adds nothing in float64.
_NODES = 8  # Quadrature nodes in a standard deviation.


@dataclass(frozen=True)
class PatternInformation:
    """Information in nats, with its bounds. The entropy of the output is `value + noise_entropy`.

    `method` is "quadrature", whose `stderr` is 0, or "monte carlo".
    """

    value: float
    stderr: float
    method: str
    lower: float
    upper: float
    noise_entropy: float

    def __float__(self) -> float:
        return self.value


def pattern_information(
    patterns: Any,
    noise: float,
    frequencies: Any = None,
    *,
    n_samples: int = 20_000,
    random_state: Seed = 0,
) -> PatternInformation:
    """The mutual information between a pattern and its noisy copy.

    `patterns` has a row for each pattern, or is a list of single values. `frequencies` are counts
    or probabilities, equal by default. One dimension is integrated exactly; more take `n_samples`
    draws. The bounds cost time in the square of the number of distinct patterns.

    Examples
    --------
    >>> round(pattern_information([1, 2, 5, 9], noise=0.4).value, 6)
    1.260438
    """
    check_number("n_samples", n_samples, at_least=2, whole=True)
    centres, shares = _distinct(patterns, noise, frequencies)
    lower, upper = _bounds(centres, shares)
    noise_entropy = float(centres.shape[1] * (np.log(2 * np.pi * np.e) / 2 + np.log(noise)))
    if centres.shape[1] == 1:
        value, stderr, method = _integrate(centres[:, 0], shares), 0.0, "quadrature"
    else:
        value, stderr = _simulate(centres, shares, n_samples, make_rng(random_state))
        method = "monte carlo"
    value = min(max(value, lower), upper)
    return PatternInformation(value, stderr, method, lower, upper, noise_entropy)


def information_bounds(patterns: Any, noise: float, frequencies: Any = None) -> tuple[float, float]:
    """The lower and upper bounds K(8) and K(2) of Kolchinsky and Tracey (2017).

    K(c) = -Σ_p π_p log Σ_q π_q exp(-|y_p - y_q|² / (c noise²)).

    Examples
    --------
    >>> [round(bound, 6) for bound in information_bounds([1, 2, 5, 9], noise=0.4)]
    [1.197443, 1.364795]
    """
    return _bounds(*_distinct(patterns, noise, frequencies))


def check_frequencies(frequencies: Any, n_patterns: int, name: str = "frequencies") -> Array:
    """Counts or probabilities, scaled to sum to 1. None means that all are equal."""
    if frequencies is None:
        return np.full(n_patterns, 1 / n_patterns)
    counts = np.asarray(frequencies, dtype=np.float64)
    if counts.shape != (n_patterns,):
        raise ValueError(
            f"{name} must hold one number for each of the {n_patterns} patterns, "
            f"but has shape {counts.shape}."
        )
    if len(faults := np.flatnonzero(~np.isfinite(counts) | (counts < 0))):
        raise ValueError(
            f"{name} must be finite and not negative, but entry {faults[0]} is {counts[faults[0]]}."
        )
    if not counts.any():
        raise ValueError(f"{name} must not be all zero: give some pattern a positive weight.")
    return counts / counts.sum()


def _distinct(patterns: Any, noise: float, frequencies: Any) -> tuple[Array, Array]:
    """The patterns that occur, sorted and in units of the noise, and their probabilities."""
    check_number("noise", noise, above=0)
    values = check_points("patterns", patterns, "pattern")
    shares = check_frequencies(frequencies, len(values))
    centres, which = np.unique(values[shares > 0], axis=0, return_inverse=True)
    if len(centres) > MAX_PATTERNS:
        raise ValueError(
            f"There are {len(centres):,} distinct patterns, and the limit is {MAX_PATTERNS:,}. "
            "Pass a random sample of them."
        )
    return (centres - centres[0]) / noise, np.bincount(which.ravel(), shares[shares > 0])


def _log_overlap(points: Array, centres: Array, shares: Array, width: float) -> Array:
    """log Σ_q π_q exp(-|point - centre_q|² / width), for each point."""

    def compute(span: slice) -> Array:
        distances = cdist(points[span], centres, "sqeuclidean")
        nearest = distances.min(axis=1)
        return np.log(np.exp((nearest[:, None] - distances) / width) @ shares) - nearest / width

    return gather(compute, len(points), max(1, _BLOCK_PAIRS // len(centres)))


def _bounds(centres: Array, shares: Array) -> tuple[float, float]:
    lower, upper = (-shares @ _log_overlap(centres, centres, shares, width) for width in (8, 2))
    return max(0.0, float(lower)), max(0.0, float(upper))


def _integrate(centres: Array, shares: Array) -> float:
    """The trapezium rule, which converges exponentially fast on a sum of Gaussians."""
    # Closing gaps that no tail crosses keeps the grid short, however small the noise is.
    places = np.cumsum(np.minimum(np.diff(centres, prepend=centres[0]), 2 * _REACH)) + _REACH
    reach = np.arange(-_REACH * _NODES, _REACH * _NODES + 1)
    nodes = np.rint(places * _NODES).astype(np.int64)[:, None] + reach
    heights = np.exp(-((nodes / _NODES - places[:, None]) ** 2) / 2) / np.sqrt(2 * np.pi)
    density = np.bincount(nodes.ravel(), (shares[:, None] * heights).ravel())
    return float(entr(density).sum() / _NODES - np.log(2 * np.pi * np.e) / 2)


def _simulate(
    centres: Array, shares: Array, n_samples: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean of log p(y | pattern) / p(y), and its standard error.

    Each pattern gets its share of the draws, and at least two, so only the noise is random.
    """
    draws = np.maximum(2, np.rint(shares * n_samples).astype(np.int64))
    which = np.repeat(np.arange(len(centres)), draws)
    jitter = rng.standard_normal((len(which), centres.shape[1]))
    ratios = -np.sum(jitter**2, axis=1) / 2
    ratios -= _log_overlap(centres[which] + jitter, centres, shares, 2)
    means = np.bincount(which, ratios) / draws
    variances = np.bincount(which, (ratios - means[which]) ** 2) / (draws - 1)
    return float(shares @ means), float(np.sqrt(shares**2 @ (variances / draws)))
