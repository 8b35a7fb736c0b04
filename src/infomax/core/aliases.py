"""Aliases that the whole library uses."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
FilePath: TypeAlias = str | PathLike[str]
BlockFunction: TypeAlias = Callable[[Array], Array]
f32: Any = np.float32
