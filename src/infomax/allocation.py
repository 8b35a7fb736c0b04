"""Letting the C allocator reuse the memory of blocks on a Dask worker.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set. glibc then hands every temporary array back to
the system and faults it in again, which makes a pass over blocks up to three times as slow.
"""

import ctypes
import functools
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP_BYTES = 2**17
# The most that glibc would choose by itself.
_ROOMY = {_TRIM_THRESHOLD: 2**26, _MMAP_THRESHOLD: 2**25}

_lock = threading.Lock()
_holders = 0


@functools.cache
def _worker_settings() -> dict[int, int]:
    """The thresholds that this process started with, or none if it is free to adapt them."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", str(_DEFAULT_MMAP_BYTES))
    if not (trim.isdigit() and mmap.isdigit() and platform.libc_ver()[0] == "glibc"):
        return {}
    settings = {_TRIM_THRESHOLD: int(trim), _MMAP_THRESHOLD: int(mmap)}
    return settings if all(settings[name] < _ROOMY[name] for name in settings) else {}


def _hold(change: int) -> None:
    global _holders
    with _lock:
        _holders += change
        for name, size in _worker_settings().items():
            ctypes.CDLL(None).mallopt(name, _ROOMY[name] if _holders else size)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Raise the thresholds for the work inside, and restore them when no thread needs that."""
    _hold(1)
    try:
        yield
    finally:
        _hold(-1)
