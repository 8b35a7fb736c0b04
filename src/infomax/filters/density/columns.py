"""What kind of thing each column holds, and what a number column's values look like."""

import re
from dataclasses import field, replace
from typing import Any

import numpy as np

from infomax.aliases import Array
from infomax.state import record

KINDS = ("continuous", "rounded", "category", "date", "constant", "ignored")
MAX_COLUMNS = 2000
MAX_LABELS = 10_000
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|uuid|row|rowid|no|nr|unnamed)($|[\W_\d]))|[a-z]I[Dd]$|^#?$"
)


@record
class Column:
    name: str
    kind: str
    storage: str  # "float", "integer", "boolean", "text", "date", "datetime" or "duration".
    time_zone: str | None = None
    labels: list[Any] = field(default_factory=list)  # A category's, a flag's or a constant's.
    step: float = 0.0  # Values lie on origin + step * whole numbers, if this is not zero.
    origin: float = 0.0
    masses: list[float] = field(default_factory=list)  # Values with a probability of their own.
    mass_widths: list[float] = field(default_factory=list)  # The room that each is spread over.
    levels: list[float] = field(default_factory=list)  # All the values, if they are a few tiers.
    low: float = -np.inf  # Generated values stay within these.
    high: float = np.inf

    @property
    def is_number(self) -> bool:
        return self.kind in ("continuous", "rounded", "date")

    @property
    def is_flag(self) -> bool:
        """Whether the column holds numbers, of which the mixture treats its two as labels."""
        return self.is_number and bool(self.labels)

    @property
    def is_labelled(self) -> bool:
        """Whether a cell holds a position in `labels`, and not a value."""
        return self.kind == "category" or (self.kind == "constant" and self.storage == "text")

    def snap(self, values: Array) -> Array:
        """The nearest values on the column's grid, or among its levels."""
        if self.levels:
            levels = np.array(self.levels)
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
            return np.where(np.isnan(values), values, nearest)
        if not self.step:
            return values
        snapped = self.origin + self.step * np.round((values - self.origin) / self.step)
        decimals = _decimals(np.array([self.step, self.origin]))
        return (snapped if decimals is None else np.round(snapped, decimals)) + 0.0

    def describe(self) -> str:
        if self.kind == "category":
            return f"category, {len(self.labels)} labels"
        details = [self.kind]
        if self.kind == "rounded":
            details.append(f"step {self.step:g}")
        if self.masses and self.kind != "date":
            listed = ", ".join(f"{mass:g}" for mass in self.masses[:3])
            details.append(f"point mass at {listed}" + " and more" * (len(self.masses) > 3))
        return ", ".join(details)


def mark_flag(column: Column, values: Array) -> Column:
    """Note a rounded column's values if it has only two: labels capture its dependences best."""
    values = values[~np.isnan(values)]
    if column.kind != "rounded" or len(values) < 30:
        return column
    ends = [float(values.min()), float(values.max())]
    return replace(column, labels=ends) if np.isin(values, ends).all() else column


def is_identifier(name: str, values: Array) -> bool:
    """Whether numbers only name their rows: whole, all different, and under a name that says so."""
    if len(values) < 10 or not _IDENTIFIER.search(name):
        return False
    return bool((values == np.round(values)).all()) and len(np.unique(values)) == len(values)


def is_free_text(counts: Array) -> bool:
    """Whether labels with these counts are too often unique to be learnt from."""
    rows, single = counts.sum(), np.count_nonzero(counts == 1)
    return bool(
        len(counts) > MAX_LABELS or (rows >= 10 and single == rows) or single > 10 + rows / 2
    )


def profile(values: Array, copies: float, find_ties: bool) -> dict[str, Any]:
    """The grid, point masses and bounds of a column's values, as fields of `Column`.

    `copies` is how often a typical row is repeated, which makes ties that mean nothing.
    """
    distinct, counts = np.unique(values, return_counts=True)
    step, origin = _grid(distinct, counts) if find_ties else (0.0, 0.0)
    is_mass = _masses(distinct, counts, step, copies) & find_ties
    low, high = _bounds(distinct, counts, step, is_mass)
    # Few values, nearly all masses, and next to none seen only once: a new one is not expected.
    is_tiered = len(distinct) <= 200 and counts @ is_mass > 0.5 * counts.sum() > 100 * sum(
        counts == 1
    )
    return {
        "step": step,
        "origin": origin,
        "masses": distinct[is_mass].tolist(),
        "mass_widths": _mass_widths(distinct, counts, is_mass),
        "levels": distinct.tolist() if is_tiered else [],
        "low": low,
        "high": high,
    }


def _decimals(values: Array) -> int | None:
    """The fewest decimal places in which these values are exact, if they are few."""
    for decimals in range(13):
        if np.abs(values).max() * 10.0**decimals > 1e15:
            break
        if (np.round(values, decimals) == values).all():
            return decimals
    return None


def _grid(distinct: Array, counts: Array) -> tuple[float, float]:
    """The step and origin of the coarsest grid that holds nearly all values, or zeros."""
    if len(distinct) < 2:
        return 1.0, float(distinct[0])
    # The commonest value lies on any grid through it, so it is no evidence for one.
    evidence = counts.astype(float)
    evidence[counts.argmax()] = 0
    gaps, support = np.diff(distinct), np.minimum(counts[1:], counts[:-1])
    has_ties = np.count_nonzero(counts > 1) >= min(3, len(distinct))
    candidates = []
    if has_ties:
        order = np.argsort(gaps)
        shares = np.cumsum(support[order]) / support.sum()
        candidates = list(np.unique(gaps[order][np.searchsorted(shares, [0.02, 0.2, 0.5])])[::-1])
    for guess in candidates:
        if support @ (gaps < 0.02 * guess) > 0.05 * support.sum():
            continue  # Different values would share a point of this grid.
        step = _refine_step(gaps, guess)
        # The commonest value, if it is a small minority, may be a cap that lies off the grid.
        tried = 5 if counts.max() < 0.2 * counts.sum() else 1
        origins = distinct[np.argsort(-counts, kind="stable")[:tried]]
        positions = (distinct - origins[:, None]) / step
        misses = np.abs(positions - np.round(positions))
        best = np.round(np.minimum(misses, 0.1) @ evidence / evidence.sum(), 6).argmin()
        if evidence @ (misses[best] < 0.01) >= 0.95 * evidence.sum():
            offset = origins[best] / step
            return step, 0.0 if abs(offset - round(offset)) < 1e-4 else float(origins[best])
    decimals = _decimals(distinct[:: max(1, len(distinct) // 64)])
    if decimals is not None and decimals <= 6:
        decimals = _decimals(distinct)
        if decimals is not None and decimals <= 6:
            return 10.0**-decimals, 0.0
    return 0.0, 0.0


def _refine_step(gaps: Array, guess: float) -> float:
    """The step of which most gaps are multiples, as a short decimal if it nearly is one."""
    multiples = np.round(gaps / guess)
    close = (np.abs(gaps / guess - multiples) < 0.02) & (multiples > 0) & (multiples < 50)
    gaps, multiples = gaps[close], multiples[close]
    errors = np.abs(gaps - multiples * np.median(gaps / multiples))
    agree = errors <= 3 * np.median(errors) + 3e-3 * guess
    step = float(gaps[agree].sum() / multiples[agree].sum())
    tidy = float(f"{step:.4g}")
    return tidy if abs(tidy / step - 1) < 1e-6 else step


def _masses(distinct: Array, counts: Array, step: float, copies: float) -> Array:
    """Which values are far commoner than the grid points near them.

    Points 2, 5 and 10 steps away count too, because people favour round numbers.
    """
    least = max(8, 0.01 * counts.sum(), 5 * copies if len(distinct) > 20 else 0)
    is_mass = counts >= least
    if step:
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
    n, cumulative = counts.sum(), np.cumsum(counts)
    few = max(3, int(np.sqrt(n) / 2))
    near_low, quarter, three_quarters, near_high = distinct[
        np.searchsorted(cumulative, np.clip([few, n / 4, 3 * n / 4, n - few + 1], 1, n))
    ]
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
