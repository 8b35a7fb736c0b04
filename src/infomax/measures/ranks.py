"""Columns moved onto a chosen marginal distribution, and what that does to their density."""

import numpy as np
from scipy.special import digamma

from infomax.aliases import Array
from infomax.measures.variables import Variable, spread_numbers


def untied(variables: list[Variable], rng: np.random.Generator) -> tuple[list[Variable], Array]:
    """The variables with their ties spread out, and the log stretch of `spread_numbers`."""
    numbers, log_stretch = spread_numbers(variables, rng)
    pairs = zip(variables, numbers.T, strict=True)
    return [v if v.is_fine else Variable(v.name, spread, False) for v, spread in pairs], log_stretch


def ranks_of(variables: list[Variable]) -> Array:
    """(columns, rows)."""
    n = len(variables[0].values)
    ranks = np.empty((len(variables), n), np.int64)
    for row, variable in zip(ranks, variables, strict=True):
        row[variable.order] = np.arange(n)
    return ranks


def log_slopes(ordered: Array, quantiles: Array) -> Array:
    """The log slope at each value of the map from rows of sorted values to rising quantiles.

    It is a ratio of spacings (Vasicek, 1976), less the bias of the logarithm of a random one.
    """
    n = len(quantiles)
    places, reach = np.arange(n), round(n ** (1 / 3))
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach, n - 1)
    rise = np.log((quantiles[high] - quantiles[low]) / (high - low)) + digamma(high - low)
    return rise - np.log(np.maximum(ordered[:, high] - ordered[:, low], 1e-300))
