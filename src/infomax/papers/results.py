"""What a reproduction hands to the page: figures, and values beside those expected."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Check:
    """A computed value beside the one expected, and whether they agree.

    `why` is the known cause of a disagreement, and is shown only when there is one. `published` is
    false where the expectation is this project's own.
    """

    what: str
    expected: str
    computed: str
    holds: bool | np.bool_
    why: str = ""
    published: bool = True

    @property
    def verdict(self) -> str:
        if self.published:
            return "Reproduced" if self.holds else "Not reproduced"
        return "Holds" if self.holds else "Does not hold"


@dataclass(frozen=True)
class ResultTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Result:
    """`figures` are keyed by their captions."""

    summary: str
    checks: list[Check]
    figures: dict[str, Figure]
    tables: list[ResultTable] = field(default_factory=list)


def near(
    what: str, published: float, runs: ArrayLike, margin: float, why: str = "", digits: int = 3
) -> Check:
    """Whether a value, or the median of several runs, is within `margin` of a published number.

    >>> near("Sweeps", 2.4, [2.5, 2.8, 3.4], margin=0.5).computed
    '2.8 (2.5 to 3.4)'
    """
    holds = abs(np.median(np.asarray(runs)) - published) <= margin
    return Check(what, f"{published:g} (margin {margin:.2g})", spread(runs, digits), holds, why)


def spread(runs: ArrayLike, digits: int = 3) -> str:
    """The median, and the range if the runs differ."""
    low, middle, high = (f"{v:.{digits}g}" for v in np.quantile(np.asarray(runs), [0, 0.5, 1]))
    return middle if low == high else f"{middle} ({low} to {high})"


def numerals(values: ArrayLike, digits: int = 3) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in np.ravel(values)) or "none"
