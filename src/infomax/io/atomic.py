"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def unwinding_when_stopped() -> Iterator[None]:
    """Let SIGTERM or SIGHUP clean up as Ctrl-C does, before it ends the process as usual."""
    named = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    can_handle = threading.current_thread() is threading.main_thread()
    unhandled = [each for each in named if can_handle and signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise SystemExit(128 + number)

    try:
        for each in unhandled:
            signal.signal(each, stop)
        yield
    finally:
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which takes the name `path` on success."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if Path(path).exists() and not Path(path).is_file():  # A device or pipe cannot be replaced.
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".draft-{secrets.token_hex(4)}{''.join(target.suffixes[-2:])}")
    with unwinding_when_stopped():
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        except OSError as error:
            if error.strerror and error.filename in (None, str(draft)):
                raise OSError(error.errno, error.strerror, str(path)) from error
            raise
        finally:
            draft.unlink(missing_ok=True)
