"""Bringing a model file's contents from one format to the next, before any class sees them.

Each module here covers one part of the library, and registers its steps with `@migration`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Saved:
    """A record, or with `parameters` an estimator, as a file holds it."""

    name: str
    fields: dict[str, Any]
    parameters: dict[str, Any] | None = None


Step = Callable[[Saved], None]
_STEPS: dict[tuple[int, str], Step] = {}


def migration(old_format: int, name: str) -> Callable[[Step], Step]:
    """Register the function that changes what this format saved under this name, in place."""
    return lambda step: _STEPS.setdefault((old_format, name), step)


def migrate(saved: Any, old_format: int) -> None:
    """Raise by one format. A step sees its own parts before their steps have changed them."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    waiting = [saved]
    while waiting:
        match value := waiting.pop():
            case Saved():
                if step := _STEPS.get((old_format, value.name)):
                    step(value)
                waiting += [value.fields, value.parameters]
            case dict():
                waiting += value.values()
            case list() | tuple():
                waiting += value
