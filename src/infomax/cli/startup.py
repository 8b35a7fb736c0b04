"""Loading the numerical libraries, which is most of what a small job waits for."""

import atexit
import functools
import gc
import importlib


@functools.cache
def load_libraries() -> None:
    """Import them without the garbage collector, which would walk their objects again and again.

    Those objects live as long as the process, so they are also spared the walk at its end.
    """
    gc.disable()
    try:
        for module in ("polars", "sklearn.base", "numba"):
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
