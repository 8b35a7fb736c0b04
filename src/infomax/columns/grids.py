"""What a number column's values look like: their grid, point masses and bounds."""

import math
from typing import Any

import numpy as np

from infomax.core.aliases import Array

RECURRING = 3  # A value seen less often is rare, and is not copied.
ON_GRID = 0.01  # Of a step: how far off its point a rescaled and printed value may lie.
_POWERS = 10.0 ** np.arange(13)
_FEWEST_TO_SHOW_A_STEP = 12  # Distinct values, which are all even or all odd once in 2,000 times.
_MOST_MEANT = 9  # Decimal places.
_DUST_GAP = 1e4  # From the largest error of a subtraction to the smallest value that was meant.
_PRINTED = 1e-11  # The relative error of a float32 that has been through text.


def profile(values: Array, copies: float, find_ties: bool) -> dict[str, Any]:
    """The grid, point masses and bounds of a column's values, as fields of `Column`.

    `copies` is how often a typical row is repeated, which makes ties that mean nothing.
    """
    distinct, counts = np.unique(values, return_counts=True)
    step, origin = _grid(distinct, counts) if find_ties else (0.0, 0.0)
    is_mass = _masses(distinct, counts, step, copies) & find_ties
    low, high = _bounds(distinct, counts, step, is_mass)
    # Few values, nearly all masses, and next to none seen only once: a new one is not expected.
    is_tiered = len(distinct) <= 200 and (
        counts @ is_mass > 0.5 * len(values) > 100 * np.count_nonzero(counts == 1)
    )
    decimals = decimal_places(distinct)
    is_rescaled = bool(step) and decimals is None
    return {
        "step": step,
        "origin": origin,
        "masses": distinct[is_mass].tolist(),
        "mass_widths": _mass_widths(distinct, counts, is_mass),
        "levels": distinct.tolist() if is_tiered else [],
        "low": low,
        "high": high,
        "decimals": decimals,
        "recurring": distinct[is_rescaled & (counts >= RECURRING * copies)].tolist(),
    }


def decimal_places(values: Array) -> int | None:
    """The fewest decimal places in which these values are exact, if they are few."""
    largest = np.abs(values).max()
    # A few values rule out most counts of places, and for unrounded ones all.
    some = values[:: len(values) // 8 + 1, None]
    with np.errstate(over="ignore"):
        possible = (np.rint(some * _POWERS) / _POWERS == some).all(0) & (largest <= 1e15 / _POWERS)
    for decimals in np.flatnonzero(possible).tolist():
        if (np.round(values, decimals) == values).all():
            return decimals
    return None


def meant_decimals(values: Array) -> tuple[int | None, bool]:
    """The decimal places that were meant, if arithmetic or float32 left dust beyond them.

    Also says whether it was float32, as in Stata's files. Dust would hide grids, and split ties.
    """
    distinct = np.unique(values)
    largest = float(np.abs(distinct).max())
    if decimal_places(distinct) in range(_MOST_MEANT + 1):
        return None, False
    # Sums in float32 can leave some values further off.
    with np.errstate(over="ignore"):
        are_singles = np.allclose(distinct.astype(np.float32), distinct, _PRINTED, 0)
    some, kinds = distinct[:: len(distinct) // 8 + 1], [(False, 1e10, 1), (True, 2**22, 1)]
    for is_single, digits, share in [*kinds, (True, 2**19, 0.7)][: 1 + 2 * are_singles]:
        for places in range(_MOST_MEANT + 1):
            if (
                largest * 10**places < digits
                and _are_dusty(some, places, is_single).mean() >= share**2
                and _are_dusty(distinct, places, is_single).mean() >= share
            ):
                return places, is_single
    return None, False


def without_fillers(ordered: Array, spreads: float) -> Array:
    """Sorted values but for any like 999999999, however many they are.

    Those lie so many `spreads` beyond the quartiles of the distinct values.
    """
    distinct = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    low, high = distinct[len(distinct) // 4], distinct[-1 - len(distinct) // 4]
    reach = spreads * (high - low) or np.inf
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]


def zero_dust(values: Array) -> float:
    """The size below which a value is a zero that a subtraction missed, if there are any such.

    A column without negative values may hold probabilities, whose tiniest values are meant. So are
    those of a column that has values of every size.
    """
    sizes = np.unique(np.abs(values))
    floor = min(1e-12 * float(sizes[-1 - len(sizes) // 10]), 1e-10)
    dust, rest = np.split(sizes, [sizes.searchsorted(floor)])
    return floor * bool(values.min() < 0 and dust.any() and rest[0] > _DUST_GAP * dust[-1])


def without_zero_dust(values: Array, floor: float) -> Array:
    return np.where(np.abs(values) < floor, 0.0, values)


def _are_dusty(values: Array, places: int, is_single: bool) -> Array:
    """Which values stand for a number with this many decimal places."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.round(values, places)
        if is_single:
            return np.abs(rounded.astype(np.float32) - values) <= _PRINTED * np.abs(values)
        return np.abs(rounded - values) <= 1e-8 * 10.0**-places + 1e-14 * np.abs(values)


def without_dust(values: Array, places: int, is_single: bool) -> Array:
    """The values as they were meant."""
    is_dusty = _are_dusty(values, places, is_single)
    return np.where(is_dusty, np.round(values * is_dusty, places) + 0.0, values)


def _grid(distinct: Array, counts: Array) -> tuple[float, float]:
    """The step and origin of the coarsest grid that holds nearly all values, or zeros."""
    if len(distinct) < 2:
        return 1.0, float(distinct[0])
    if np.count_nonzero(counts > 1) >= min(3, len(distinct)) and (
        tied := _tied_grid(distinct, counts)
    ):
        return tied
    decimals = decimal_places(distinct)
    if decimals is None or decimals > 6:
        return 0.0, 0.0
    units = np.rint(distinct * 10**decimals).astype(np.int64)
    common = int(np.gcd.reduce(np.diff(units))) if len(units) >= _FEWEST_TO_SHOW_A_STEP else 1
    return common / 10**decimals, int(units[0]) % common / 10**decimals


def _tied_grid(distinct: Array, counts: Array) -> tuple[float, float] | None:
    """The grid that the gaps between recurring values suggest."""
    # The commonest value lies on any grid through it, so it is no evidence for one.
    evidence = counts.astype(float)
    evidence[counts.argmax()] = 0
    gaps, support = np.diff(distinct), np.minimum(counts[1:], counts[:-1])
    order = np.argsort(gaps)
    shares = np.cumsum(support[order]) / support.sum()
    candidates = np.unique(gaps[order][np.searchsorted(shares, [0.02, 0.2, 0.5])])[::-1]
    # The commonest may lie off the grid if it is a minority, like a cap, or unround, like a mean.
    is_unround = decimal_places(distinct[[counts.argmax()]]) is None
    tried = 5 if counts.max() < 0.2 * counts.sum() or is_unround else 1
    for guess in candidates:
        if support @ (gaps < 0.02 * guess) > 0.05 * support.sum():
            continue  # Different values would share a point of this grid.
        step = _refine_step(gaps, guess)
        if step < 1e-5 * np.ptp(distinct) and decimal_places(np.array([step])) not in range(7):
            continue  # So fine a grid that no one chose comes of rounding errors.
        origins = distinct[np.argsort(-counts, kind="stable")[:tried]]
        positions = (distinct - origins[:, None]) / step
        misses = np.abs(positions - np.round(positions))
        best = np.round(np.minimum(misses, 0.1) @ evidence / evidence.sum(), 6).argmin()
        if evidence @ (misses[best] < ON_GRID) >= 0.95 * evidence.sum():
            offset = origins[best] / step
            return step, 0.0 if abs(offset - round(offset)) < 1e-4 else float(origins[best])
    return None


def _refine_step(gaps: Array, guess: float) -> float:
    """The step of which most gaps are multiples, made a short decimal or 1/n if it nearly is."""
    multiples = np.round(gaps / guess)
    close = (np.abs(gaps / guess - multiples) < 0.02) & (multiples > 0) & (multiples < 50)
    gaps, multiples = gaps[close], multiples[close]
    errors = np.abs(gaps - multiples * np.median(gaps / multiples))
    agree = errors <= 3 * np.median(errors) + 3e-3 * guess
    step = float(gaps[agree].sum() / multiples[agree].sum())
    for digits, slack in ((2, 2e-5), (4, 1e-6)):
        if abs((tidy := float(f"{step:.{digits}g}")) / step - 1) < slack:
            return tidy
    return (
        1 / parts if 1e-3 < step < 1 and abs(step * (parts := round(1 / step)) - 1) < 1e-6 else step
    )


def _masses(distinct: Array, counts: Array, step: float, copies: float) -> Array:
    """Which values are far commoner than the grid points near them.

    Points 2, 5 and 10 steps away count too, because people favour round numbers.
    """
    least = max(8, 0.01 * counts.sum(), 5 * copies if len(distinct) > 20 else 0)
    is_mass = counts >= least
    if step and is_mass.any():
        near = distinct[is_mass, None] + step * np.array([-10, -5, -2, -1, 1, 2, 5, 10])
        found = np.minimum(np.searchsorted(distinct, near - step / 2), len(distinct) - 1)
        beside = (counts[found] * (np.abs(distinct[found] - near) < step / 2)).max(1)
        is_mass[is_mass] = counts[is_mass] > 2.5 * beside + 3 * np.sqrt(counts[is_mass])
    return is_mass


def _mass_widths(distinct: Array, counts: Array, is_mass: Array) -> list[float]:
    """Room for each mass at about the density of the values nearest to it."""
    if not is_mass.any():
        return []
    rest = np.repeat(distinct[~is_mass], counts[~is_mass])
    quartiles = rest[[len(rest) // 4, 3 * len(rest) // 4]] if len(rest) else np.zeros(2)
    spread = quartiles[1] - quartiles[0]
    if spread == 0:
        return [float(np.diff(distinct).max()) if len(distinct) > 1 else 1.0] * is_mass.sum()
    widths = []
    for mass, count in zip(distinct[is_mass], counts[is_mass], strict=True):
        nearest = len(rest) // 10
        reach = np.partition(np.abs(rest - mass), nearest)[nearest]
        widths.append(float(np.clip(count * reach / (nearest + 1), 0.05 * spread, 4 * spread)))
    return widths


def _bounds(distinct: Array, counts: Array, step: float, is_mass: Array) -> tuple[float, float]:
    """An end of the range is a bound if values crowd against it, and zero is if none cross it."""
    low, high = float(distinct[0]), float(distinct[-1])
    cumulative = counts.cumsum()
    n = int(cumulative[-1])
    few = max(3, int(math.sqrt(n) / 2))
    ranks = [min(max(rank, 1), n) for rank in (few, -(-n // 4), -(-3 * n // 4), n - few + 1)]
    near_low, quarter, three_quarters, near_high = distinct[cumulative.searchsorted(ranks)]
    crowded = 6 * few / n * (three_quarters - quarter) if n >= 50 else 0.0
    bounds = [low - (high - low), high + (high - low)]
    if is_mass[0] or near_low - low <= crowded:
        bounds[0] = low
    elif low >= 0:
        bounds[0] = max(bounds[0], min(low, step))
    if is_mass[-1] or high - near_high <= crowded:
        bounds[1] = high
    elif high <= 0:
        bounds[1] = min(bounds[1], max(high, -step))
    elif low >= 0:  # Proportions and percentages.
        bounds[1] = next((full for full in (1.0, 100.0) if 0.9 * full < high <= full), bounds[1])
    return bounds[0], bounds[1]
