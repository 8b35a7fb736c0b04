"""What rules ask of one column, given other cells of the same rows."""

import numpy as np

from infomax.core.aliases import Array


class Demands:
    """Each demand is None until a rule speaks, and then has an entry for each row.

    `coming` marks the columns whose blanks are yet to be filled. With `blanks_count`, any other
    blank is truly blank, as in generated rows; without, it may be a value that is unknown.
    """

    def __init__(self, n_rows: int, coming: Array, blanks_count: bool = False) -> None:
        self.n_rows, self.coming, self.blanks_count, self.tolerance = (
            n_rows,
            coming,
            blanks_count,
            0.0,
        )
        self.value: Array | None = None  # NaN where it is free, as are the bounds.
        self.low: Array | None = None
        self.high: Array | None = None
        self.blank: Array | None = None  # 1 if it must be blank, -1 if it must not.
        self.allowed: Array | None = None  # (rows, labels)

    def fix(self, values: Array, tolerance: float = 0.0) -> None:
        self.value = (
            values if self.value is None else np.where(np.isnan(self.value), values, self.value)
        )
        self.tolerance = max(self.tolerance, tolerance)

    def at_least(self, values: Array) -> None:
        self.low = values if self.low is None else np.fmax(self.low, values)

    def at_most(self, values: Array) -> None:
        self.high = values if self.high is None else np.fmin(self.high, values)

    def set_blank(self, rows: Array, is_blank: bool) -> None:
        if self.blank is None:
            self.blank = np.zeros(self.n_rows, np.int8)
        self.blank[rows] = 1 if is_blank else -1

    def allow(self, labels: Array) -> None:
        self.allowed = labels if self.allowed is None else self.allowed & labels

    def joined(self, other: "Demands") -> "Demands":
        """These demands, which now include the other's on the value."""
        for ask, demand in (
            (self.fix, other.value),
            (self.at_least, other.low),
            (self.at_most, other.high),
            (self.allow, other.allowed),
        ):
            if demand is not None:
                ask(demand)
        return self
