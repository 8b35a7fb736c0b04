"""What a fitted model consists of, and so what a model file holds.

An estimator declares its fitted state by annotating attributes in its class body. A value is an
array, a number, text, None, a list, tuple or text-keyed dict of values, a NumPy generator,
another estimator, or a `record`. Those names are the file format: changing one needs a migration
in `infomax.io.migrations`. Anything else, such as a `functools.cached_property`, is not saved.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast, dataclass_transform

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

RECORDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: type[T]) -> type[T]:
    """Make a frozen data class that model files may hold."""
    RECORDS[cls.__name__] = made = dataclass(frozen=True, eq=False)(cls)
    return made


def declared_state(cls: type) -> list[str]:
    """The names of the attributes that make up a fitted estimator of this class."""
    names = ["n_features_in_", "feature_names_in_"]
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("infomax."):
            annotations = inspect.get_annotations(base)
            names += [name for name, kind in annotations.items() if "ClassVar" not in str(kind)]
    return list(dict.fromkeys(names))


def stands_in(model: Any) -> bool:
    """Whether this is a form of an estimator that commands use, since it imports sooner."""
    return "stands_for" in vars(type(model))


def estimator_name(model: Any) -> str:
    return model.stands_for if stands_in(model) else type(model).__name__


def parameters_of(model: Any) -> dict[str, Any]:
    """As scikit-learn's `get_params(deep=False)`."""
    names = sorted(inspect.signature(type(model)).parameters)
    return {name: getattr(model, name) for name in names}


def all_or_nothing(method: F) -> F:
    """If the method fails, the estimator's attributes are put back as they were."""

    @functools.wraps(method)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(F, run)
