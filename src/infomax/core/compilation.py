"""How kernels are compiled: lazily, without the GIL, and cached where that is possible."""

import contextlib
import functools
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from infomax.progress import announce_once

F = TypeVar("F", bound=Callable[..., Any])

# Reassociation lets sums vectorise. NaN and infinity keep their meaning: blanks are NaN.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Start a counter from this. From a literal 0, each kernel that it is passed to compiles twice.
ZERO = cast(int, np.int64(0))
IS_COMPILING = not numba.config.DISABLE_JIT
_IMPORT = re.compile(rb"^from (infomax[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _fingerprint(module: str) -> int:
    """A checksum of a loaded module's source, and of all that it imports from this package."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return 0
    source = Path(file).read_bytes()
    imported = [
        name.decode()
        for package, names in _IMPORT.findall(source)
        for name in [package, *(package + b"." + word for word in re.findall(rb"\w+", names))]
    ]
    modules = (name for name in imported if not hasattr(sys.modules.get(name), "__path__"))
    return zlib.crc32(source + repr(list(map(_fingerprint, modules))).encode())


class _KernelCache(FunctionCache):
    """Numba's own cache sees only a kernel's file, but what it calls is compiled into it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _fingerprint(function.__module__)

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return (*super()._index_key(*arguments), self._sources)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (AttributeError, ImportError):  # The index names a class that an upgrade removed.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs only the next run's time.
            super().save_overload(*arguments)


def _compile(function: F, **options: Any) -> F:
    if not IS_COMPILING:
        return function
    # Without inlining, a caller binds to its own copy of a callee when cached and to the original
    # when fresh. Their sums run in different orders, so a seed's first run would differ.
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, forceinline=True)
    compiled = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # No cache folder can be written.
        compiled._cache = _KernelCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a hot loop."""
    # Left unsaid, `_nrt` would be taken from a scalar that happened to be the first caller.
    return _compile(function, fastmath=_FAST_MATH, _nrt=True)


def scalar(function: F) -> F:
    """Compile a helper that only kernels can call, and that makes no arrays.

    It compiles sooner than a kernel, having no entry from Python and no references to count. Its
    arithmetic keeps the order in which it is written.
    """
    return _compile(function, fastmath={"contract"}, no_cpython_wrapper=True, _nrt=False)


def inlined(function: F) -> F:
    """Write a helper into its callers, whose rules of arithmetic it takes.

    A `scalar` is optimised alone and again in each caller. With few callers, this is sooner.
    """
    return _compile(function, inline="always")


def instruction(twin: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Like Numba's `intrinsic`, with a `twin` in plain Python that runs under NUMBA_DISABLE_JIT."""
    return lambda definition: intrinsic(definition) if IS_COMPILING else twin


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("infomax."):
            announce_once("Compiling for this machine. Later runs skip this step.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
