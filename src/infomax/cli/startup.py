"""Loading the numerical libraries, which is most of what a small job waits for."""

import atexit
import functools
import gc
import importlib
import sys
import threading
from types import ModuleType
from typing import Any

_replacing = threading.Lock()


class _Deferred(ModuleType):
    """Stands in for a package until something in it is wanted.

    `importlib.util.LazyLoader` will not do, since a later `import` statement sets it off.
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__all__"):
            raise AttributeError(name)
        with _replacing:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


@functools.cache
def load_libraries() -> None:
    """Import scikit-learn without scipy.stats and pandas, which take most of its time.

    It needs them only for calls that no command makes. Both can still be imported afterwards.
    """
    # Imports make a million lasting objects, which the collector would walk again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.modules.setdefault("scipy.stats", _Deferred("scipy.stats"))
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault("pandas", None) is None
    try:
        importlib.import_module("sklearn.base")
    finally:
        if is_hidden:
            del modules["pandas"]
