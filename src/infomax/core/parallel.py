"""Who owns the cores: a pool of threads over serial kernels and single-threaded BLAS.

Results are always taken in the order of the work, so the thread count never changes them.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import Context, ContextVar
from numbers import Integral
from typing import Any, TypeVar, cast

import joblib
import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before it can be limited.)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# The pool and how many threads help the caller. None: nobody has claimed the cores yet.
_team: ContextVar[tuple[ThreadPoolExecutor | None, int] | None] = ContextVar("team", default=None)
_ALONE = (None, 0)


@functools.cache
def _blas_libraries() -> list[Any]:
    """Set directly, since threadpoolctl's own `limit` takes longer than a small query."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    """Holds BLAS to one thread while any caller needs that; its limit is process-wide."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0

    def __enter__(self) -> None:
        with self.lock:
            if self.holders == 0:
                self.before = [(blas, blas.num_threads) for blas in _blas_libraries()]
                for blas, _ in self.before:
                    blas.set_num_threads(1)
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                for blas, count in self.before:
                    blas.set_num_threads(count)


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)

_core_count = functools.cache(joblib.cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """None means every core, up to OMP_NUM_THREADS, which joblib and Dask set in workers."""
    if n_jobs is None:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(_core_count(), int(allowed))) if allowed.isdigit() else _core_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a thread count, or -1 for every core, not {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Claim the cores for the work inside. The outermost claim holds."""
    if _team.get() is not None:
        yield
        return
    helpers = thread_count(n_jobs) - 1
    # The pool lives no longer than the call, so a forked child inherits no dead threads.
    with _serial_blas, ThreadPoolExecutor(helpers) if helpers else nullcontext() as pool:
        token = _team.set((pool, helpers))
        try:
            yield
        finally:
            _team.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """Keep the work inside to this thread, as on a worker whose cores another layer shares out."""
    token = _team.set(_ALONE)
    try:
        with _serial_blas:
            yield
    finally:
        _team.reset(token)


def threaded(method: F) -> F:
    """Run an estimator's method on its `n_jobs` threads."""

    @functools.wraps(method)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        with threads(self.n_jobs):
            return method(self, *args, **kwargs)

    return cast(F, run)


def on_as_many_threads(work: Callable[[], R]) -> Callable[[], R]:
    """`work`, to be run later on as many threads as are claimed now, even from inside a worker."""
    count = (_team.get() or _ALONE)[1] + 1

    def run() -> R:
        with threads(count):
            return work()

    return lambda: Context().run(run)


def visit(work: Callable[[T], R], items: Iterable[T], take: Callable[[R], object]) -> None:
    """Run `work` on every item in parallel, and hand the results to `take` in order.

    Items are drawn only as threads come free. Parallel calls made inside `work` run serially.
    """
    pool, helpers = _team.get() or _ALONE
    if pool is None or (isinstance(items, list | range) and len(items) < 2):
        for item in items:
            take(work(item))
        return

    queue = enumerate(items)
    finished: dict[int, R] = {}
    drawing, taking, failed = threading.Lock(), threading.Lock(), threading.Event()
    taken = 0

    def drain() -> None:
        nonlocal taken
        token = _team.set(_ALONE)
        try:
            while not failed.is_set():
                with drawing:
                    entry = next(queue, None)
                if entry is None:
                    return
                result = work(entry[1])
                with taking:
                    finished[entry[0]] = result
                    while taken in finished:
                        take(finished.pop(taken))
                        taken += 1
        except BaseException:
            failed.set()
            raise
        finally:
            _team.reset(token)

    helping = [pool.submit(drain) for _ in range(helpers)]
    try:
        drain()
        wait(helping)
    finally:
        failed.set()  # Ctrl-C may come at any point.
        wait(helping)
    for helper in helping:
        helper.result()


def parallel_map(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[work(item) for item in items]`, in parallel."""
    results: list[R] = []
    visit(work, items, results.append)
    return results
