"""Densities on a line, from the spacings of sorted values (Vasicek, 1976)."""

import numpy as np
from scipy.special import digamma

from infomax.core.aliases import Array


def log_spacings(ordered: Array, reach: int, random: bool = True) -> Array:
    """The log of the gap from one value to the next, over `reach` values on either side of each.

    Values are sorted along the last axis, and ties give minus infinity. The logarithm of a
    `random` gap is too low on average, and is corrected.
    """
    places = np.arange(ordered.shape[-1])
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach, places[-1])
    with np.errstate(divide="ignore"):
        log_gaps = np.log(ordered[..., high] - ordered[..., low])
    return log_gaps - (digamma if random else np.log)(high - low)
