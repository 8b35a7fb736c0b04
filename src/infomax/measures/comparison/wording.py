"""How the findings of a comparison are put."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import percent


class Sides(NamedTuple):
    """What the two tables are called."""

    a: str
    b: str

    def values(self, values: Iterable[object]) -> str:
        first, second = values
        return f"{first} in {self.a} and {second} in {self.b}"

    def shares(self, counts: Array, sizes: Array) -> str:
        first, second = map(percent, counts / np.maximum(sizes, 1))
        return f"{first} of {self.a} and {second} of {self.b}"


LETTERS = Sides("a", "b")


def spelt_p(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {p_value:.3f}" if p_value < 0.1 else f"p = {p_value:.2f}"
