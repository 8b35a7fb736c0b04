"""Checks on the parameters of estimators and functions."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.choices import UNITS
from infomax.core.messages import shortened


def make_rng(seed: Seed) -> np.random.Generator:
    """A generator from any `random_state` that scikit-learn or NumPy accepts."""
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31))
    return np.random.default_rng(seed)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:  # A whole number beyond any float.
        return False


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    whole: bool = False,
) -> None:
    if (
        isinstance(value, Integral if whole else Real)
        and _is_finite(value)
        and (at_least is None or float(value) >= at_least)
        and (above is None or float(value) > above)
        and (at_most is None or float(value) <= at_most)
    ):
        return
    limits = {"at least": at_least, "above": above, "at most": at_most}
    wanted = "".join(f", {word} {limit}" for word, limit in limits.items() if limit is not None)
    given = shortened(repr(value), 60)
    raise ValueError(f"{name} must be a {'whole ' * whole}number{wanted}, not {given}.")


def check_shape(name: str, value: Any, longest: int | None = None) -> tuple[int, int]:
    """The two sides of a grid."""
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be (rows, columns), not {value!r}.")
    for side in value:
        check_number(f"Each side of {name}", side, at_least=1, at_most=longest, whole=True)
    return int(value[0]), int(value[1])


def nats_in(unit: str) -> float:
    """How many nats make one "nats" or "bits"."""
    check_choice("unit", unit, UNITS)
    return UNITS[unit]


def check_points(name: str, points: Any, noun: str) -> Array:
    """Finite values with a row for each point. A flat list is points on a line."""
    values = np.asarray(points, dtype=np.float64)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"{name} must have a row for each {noun}, not shape {values.shape}.")
    values = values.reshape(len(values), -1)
    if len(faults := np.argwhere(~np.isfinite(values))):
        raise ValueError(
            f"{noun.capitalize()} {faults[0, 0]} (counting from 0) has a blank or infinite value."
        )
    return values
