"""How a column of text spells its values, and reading it by that spelling."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from infomax.columns.text import numbers, times
from infomax.columns.text.shapes import Shape, by_shape, shape_of
from infomax.core.aliases import Array
from infomax.core.state import record

TEXT_BLANKS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N", "?"}
)
# Among words, "None" and "-" are answers. Among numbers they are not.
VALUE_BLANKS = TEXT_BLANKS.union(["na", "n.a.", "NAN", "None", "none", "Null", "--"], ".-–—")
TRUTHS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
# Each type's family, named as a message would name one of its values.
NUMBER, DATE, CLOCK, TRUTH = "a number", "a date", "a time", "true or false"
FAMILIES = {"integer": NUMBER, "float": NUMBER, "date": DATE, "datetime": DATE, "boolean": TRUTH}
FAMILIES |= {"time": CLOCK, "duration": CLOCK}
CONVENTIONS = {NUMBER: (".", ","), DATE: ("day-first", "month-first")}


@record
class Spelling:
    type: str  # "text", or one of `FAMILIES`.
    convention: str = ""  # The decimal mark, or the order of day and month. Empty: not known.
    symbol: str = ""  # The currency or percent sign.
    percent_exponent: int = -2
    last_year: int = 0  # Of the hundred that two digits stand for. 0: the latest that can be.
    offset: int | None = None  # Seconds east of UTC, if moments are given with a zone.
    # To write values back: the fields of a date or time, or what surrounds a number.
    template: str = ""
    negative: str = ""  # What surrounds a negative number, if one has been seen.
    grouping: str = ""  # Between thousands.
    decimals: int = 0  # The fewest that are written.

    def read(self, texts: Sequence[str], blanks: frozenset[str]) -> tuple[Array, Array]:
        """Each text's value, in seconds if it is a date or time; and which texts have none."""
        values, blank = np.empty(len(texts)), np.zeros(len(texts), bool)
        blank_shapes = set(map(shape_of, blanks))
        for shape in by_shape(texts):
            values[shape.at] = self.read_shape(shape)
            if shape.text in blank_shapes:
                blank[shape.at] = [word in blanks for word in shape.words]
        values[blank] = np.nan
        return values, ~(blank | np.isfinite(values))

    def read_shape(self, shape: Shape) -> Array:
        family = FAMILIES[self.type]
        if self.convention or not needs_convention(shape, family):
            return np.broadcast_to(self._read(shape, family), len(shape.at))
        first, second = self.readings(shape)
        return np.where(np.abs(first - second) > 0, np.nan, np.fmax(first, second))

    def readings(self, shape: Shape) -> list[Array]:
        """The values under each convention."""
        both = CONVENTIONS.get(FAMILIES[self.type], ("", ""))
        return [replace(self, convention=each).read_shape(shape) for each in both]

    def _read(self, shape: Shape, family: str) -> Array | float:
        if family == TRUTH:
            return np.array([TRUTHS.get(word.lower(), np.nan) for word in shape.words])
        if family == DATE:
            return times.read_moments(shape, self.convention, self.last_year)
        if family == CLOCK:
            return times.read_clocks(shape)
        return numbers.read(shape, self.convention or ".", self.symbol, self.percent_exponent)


def needs_convention(shape: Shape, family: str) -> bool:
    if family == NUMBER:
        return "." in shape.text or "," in shape.text
    return family == DATE and shape.text.startswith(("9/", "99/", "9-9", "99-9"))
