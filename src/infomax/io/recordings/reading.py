"""Reading a recording, continuous or cut into epochs."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from infomax.core.aliases import Array, FilePath
from infomax.core.extras import require
from infomax.io.recordings.channels import infer_types

_SUFFIXES = (".edf", ".bdf", ".fif", ".fif.gz", ".vhdr", ".set")


def recording_suffix(path: FilePath) -> str:
    """In lower case, and empty if it is not that of a recording."""
    return next((suffix for suffix in _SUFFIXES if str(path).lower().endswith(suffix)), "")


def is_recording(path: FilePath) -> bool:
    return bool(recording_suffix(path))


@contextmanager
def quiet_mne() -> Iterator[Any]:
    """Yield MNE, keeping its log off standard output and its views on file names to itself."""
    mne = require("mne", "mne")
    with mne.use_log_level("warning"), redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*does not conform to MNE naming conventions")
        yield mne


@dataclass(frozen=True)
class Recording:
    """MNE's Raw or Epochs, in memory, and the file that they came from, if any."""

    signals: Any
    path: Path | None = None
    encoding: str = "utf-8"

    @property
    def is_continuous(self) -> bool:
        return not hasattr(self.signals, "events")

    @property
    def files(self) -> list[Path]:
        """The main file and its companions."""
        if self.path is None:
            return []
        companions = {".vhdr": (".vmrk", ".eeg"), ".set": (".fdt",)}.get(self.path.suffix, ())
        named = filter(None, getattr(self.signals, "filenames", ()))
        return [self.path, *map(Path, named), *map(self.path.with_suffix, companions)]


def read_recording(path: FilePath, encoding: str = "utf-8", *, infer: bool = True) -> Recording:
    """An EDF, BDF, FIF, BrainVision or EEGLAB file. `encoding` is that of EDF's annotations.

    Where the file gives no channel types, `infer` takes them from the names and units.
    """
    suffix = recording_suffix(path)
    with quiet_mne() as mne:
        try:
            signals = _read_signals(mne, path, suffix, encoding)
        except (MemoryError, FileNotFoundError):
            raise
        except Exception as error:  # Each of MNE's readers fails in ways of its own.
            if isinstance(error.__cause__, UnicodeDecodeError):
                raise ValueError(
                    f"The annotations of {path} are not in {encoding}. Try --encoding latin1."
                ) from error
            raise ValueError(f"{path} cannot be read as a recording: {error}") from error
        if infer and not suffix.startswith(".fif"):
            infer_types(signals)
    return Recording(signals, Path(path), encoding)


def _read_signals(mne: Any, path: FilePath, suffix: str, encoding: str) -> Any:
    if suffix in (".edf", ".bdf"):
        return mne.io.read_raw(path, preload=True, encoding=encoding)
    try:
        return mne.io.read_raw(path, preload=True)
    except (TypeError, ValueError):
        with suppress(TypeError, ValueError):
            if suffix == ".set":
                return mne.read_epochs_eeglab(path)
            if suffix.startswith(".fif"):
                return mne.read_epochs(path, proj=False)
        raise


def joined(signals: Any, picks: Any = "all", *, good: bool = False) -> Array:
    """Channels x samples, with epochs end to end. `good` leaves out the stretches marked bad."""
    if hasattr(signals, "events"):
        return np.hstack(signals.get_data(picks))
    return np.asarray(signals.get_data(picks, reject_by_annotation="omit" if good else None))
