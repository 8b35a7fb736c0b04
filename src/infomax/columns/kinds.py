"""What kind of thing each column holds."""

from dataclasses import field, replace
from typing import Any

import numpy as np

from infomax.columns.frame_types import FrameType
from infomax.columns.grids import decimal_places, without_dust
from infomax.columns.text.spelling import Spelling
from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.core.state import record

MAX_COLUMNS = 2000
MAX_LABELS = 10_000
UNSEEN = -2  # The cell of a label that a column does not have.
NUMERIC_STORAGES = ("boolean", "integer", "float")
IDENTIFIER, FREE_TEXT = "identifier", "free text"


@record
class Form:
    """What a column's identifiers look like, and which ones are free: see `fresh_identifiers`."""

    alphabets: list[str]  # The characters that each place may hold.
    longest: int
    rows_each: float
    blank_share: float
    gaps: list[int] = field(default_factory=list)  # Where each free stretch of numbers starts.
    gap_size: int = 1
    beyond: int = 0  # From here on, all are free.
    end: int = 0  # Samples keep below this number while they can.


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
    decimals: int | None = None  # In how many places its values are exact, if in few.
    dust: str = ""  # What blurred those places as they came: "arithmetic" or "float32".
    frame_type: FrameType | None = None
    spelling: Spelling | None = None  # How its values are read from text, and written as text.
    is_spelt: bool = False  # Whether values came as text, and so go back as text.
    role: str = ""  # Why it is ignored, unless it was declared so: IDENTIFIER or FREE_TEXT.
    form: Form | None = None
    in_samples: bool = True
    is_trait: bool = False  # See `traits`.
    # Values of a rescaled grid, whose last digit no formula gives. Rare ones are not kept.
    recurring: list[float] = field(default_factory=list)
    zero_dust: float = 0.0  # Smaller values count as zero.

    @property
    def text_spelling(self) -> Spelling:
        return self.spelling or Spelling(self.storage)

    @property
    def is_number(self) -> bool:
        return self.kind in ("continuous", "rounded", "date")

    @property
    def is_flag(self) -> bool:
        """Whether the column holds numbers, of which the mixture treats its two as labels."""
        return self.is_number and bool(self.labels)

    @property
    def day(self) -> float:
        """A day's length in cells, or 0 unless they are dates or timestamps."""
        return float({"date": 1, "datetime": SECONDS_A_DAY}.get(self.storage, 0))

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
            return _nearest(np.array(self.levels), values)
        if not self.step:
            return values
        snapped = self.origin + self.step * np.round((values - self.origin) / self.step)
        decimals = decimal_places(np.array([self.step, self.origin]))
        decimals = self.decimals if decimals is None else decimals
        return (snapped if decimals is None else np.round(snapped, decimals)) + 0.0

    def undusted(self, values: Array) -> Array:
        assert self.decimals is not None
        return without_dust(values, self.decimals, self.dust == "float32")

    def tidy(self, values: Array) -> Array:
        """The values without the error that arithmetic leaves beyond the column's decimals."""
        if self.decimals is None:
            # A mass may lie off the grid, as where blanks were once filled with the mean.
            if not self.step or not (known := self.recurring + self.masses):
                return values
            nearest = _nearest(np.unique(known), values)
            return np.where(np.abs(nearest - values) < 1e-5 * self.step, nearest, values)
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.round(values, self.decimals) + 0.0
            # A decoded value errs by 1e-11 of the range, or by up to 1e-8 far out in a tail.
            width = self.high - self.low
            slack = np.clip(1e-3 * 10.0**-self.decimals, 1e-11 * width, 1e-8 * width)
            given = rounded
            if self.dust == "float32":
                given = np.where(
                    values.astype(np.float32) == values, values, rounded.astype(np.float32)
                )
            return np.where(np.abs(rounded - values) < slack, given, values)

    def describe(self) -> str:
        if self.role:
            fate = "fresh values" if self.form else "blank"
            return f"ignored: {self.role}, {fate} in samples"
        if self.kind == "category":
            return f"category, {len(self.labels)} labels"
        details = [self.kind]
        if self.kind == "rounded":
            details.append(f"step {self.step:g}")
        if self.masses and self.kind != "date":
            details.append("point mass at " + listed(self.masses, "{:g}".format, most=3))
        return ", ".join(details)


def _nearest(ordered: Array, values: Array) -> Array:
    nearest = ordered[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)]
    return np.where(np.isnan(values), values, nearest)


def mark_flag(column: Column, values: Array) -> Column:
    """Note a rounded column's values if it has only two: labels capture its dependences best."""
    values = values[~np.isnan(values)]
    if column.kind != "rounded" or len(values) < 30:
        return column
    ends = [float(values.min()), float(values.max())]
    return replace(column, labels=ends) if np.isin(values, ends).all() else column
