"""Progress of long work. The library is silent until a caller asks to see it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_visible = False
_announced: set[str] = set()


@contextmanager
def show_progress() -> Iterator[None]:
    """Within this block, long work draws a progress bar on standard error."""
    global _visible
    before, _visible = _visible, True
    try:
        yield
    finally:
        _visible = before


def announce_once(message: str) -> None:
    """Explain a wait that has no steps to count."""
    if _visible and message not in _announced:
        _announced.add(message)
        print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with the number of steps just done."""
    if not (_visible and sys.stderr.isatty()):
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=0.5, leave=False, unit="") as bar:
        yield bar.update
