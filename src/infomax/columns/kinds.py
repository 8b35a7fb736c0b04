"""What kind of thing each column holds."""

import re
from dataclasses import field, replace
from typing import Any

import numpy as np

from infomax.columns.grids import decimal_places
from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.core.state import record

MAX_COLUMNS = 2000
MAX_LABELS = 10_000
UNSEEN = -2  # The cell of a label that a column does not have.
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|uuid|row|rowid|no|nr|unnamed)($|[\W_\d]))|[a-z]I[Dd]$|^#?$"
)


@record
class Column:
    name: str
    kind: str
    storage: str  # "float", "integer", "boolean", "text", "date", "datetime" or "duration".
    time_zone: str | None = None  # Dates with a zone were given as its midnights.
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
    def day_zone(self) -> str | None:
        """The time zone in whose days the cells count moments, if they do."""
        return self.time_zone if self.storage == "date" else None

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
        decimals = decimal_places(np.array([self.step, self.origin]))
        return (snapped if decimals is None else np.round(snapped, decimals)) + 0.0

    def describe(self) -> str:
        if self.kind == "category":
            return f"category, {len(self.labels)} labels"
        details = [self.kind]
        if self.kind == "rounded":
            details.append(f"step {self.step:g}")
        if self.masses and self.kind != "date":
            details.append("point mass at " + listed(self.masses, "{:g}".format, most=3))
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
