"""Putting off the import of a module that a dependency imports but our commands seldom use."""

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


def defer(package: str) -> None:
    sys.modules.setdefault(package, _Deferred(package))
