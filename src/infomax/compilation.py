"""How kernels are compiled: lazily, without the GIL, and cached where that is possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from infomax.progress import announce_once

F = TypeVar("F", bound=Callable[..., Any])

# Reassociation lets sums vectorise. NaN and infinity keep their meaning: blanks are NaN.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Start a counter from this. From a literal 0, each kernel that it is passed to compiles twice.
ZERO = cast(int, np.int64(0))


def _compile(function: F, **options: Any) -> F:
    # Without inlining, a caller binds to its own copy of a callee when cached and to the original
    # when fresh. Their sums run in different orders, so a seed's first run would differ.
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, forceinline=True)
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile a hot loop."""
    return _compile(function, fastmath=_FAST_MATH)


def scalar(function: F) -> F:
    """Compile a small helper that is inlined, so that the loop that calls it can vectorise.

    Its arithmetic keeps the order in which it is written.
    """
    return _compile(function, fastmath={"contract"}, no_cpython_wrapper=True)


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("infomax."):
            announce_once("Compiling for this machine. Later runs skip this step.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
