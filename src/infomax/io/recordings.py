"""EEG and MEG recordings, through MNE-Python."""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from infomax.core.aliases import FilePath
from infomax.core.extras import require
from infomax.io.atomic import replacing

RECORDINGS = (".edf", ".bdf", ".fif", ".fif.gz", ".vhdr", ".set")


def is_recording(path: FilePath) -> bool:
    return str(path).lower().endswith(RECORDINGS)


@contextmanager
def quiet_mne() -> Iterator[Any]:
    """Yield MNE, keeping its log off standard output and its views on file names to itself."""
    mne = require("mne", "mne")
    with mne.use_log_level("warning"), redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*does not conform to MNE naming conventions")
        yield mne


def read_recording(path: FilePath) -> Any:
    """A continuous EDF, BDF, FIF, BrainVision or EEGLAB recording, as MNE's Raw, in memory."""
    with quiet_mne() as mne:
        try:
            return mne.io.read_raw(path, preload=True)
        except (MemoryError, FileNotFoundError):
            raise
        except Exception as error:  # Each of MNE's readers fails in ways of its own.
            raise ValueError(f"{path} cannot be read as a continuous recording: {error}") from error


def write_recording(raw: Any, path: FilePath, protected: Sequence[FilePath] = ()) -> None:
    """Write MNE's Raw in the format that the suffix names.

    Some formats take several files. None of them may be one of the `protected` files.
    """
    target = Path(path)
    suffix = next(suffix for suffix in RECORDINGS if target.name.lower().endswith(suffix))
    with quiet_mne(), tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        main = Path(folder) / (target.name[: -len(suffix)] + suffix)
        try:
            if suffix.startswith(".fif"):
                raw.save(main)
            else:
                raw.export(main, physical_range="channelwise")
        except RuntimeError as error:  # An exporter is missing, or refuses a name or a value.
            raise ValueError(f"Cannot write {path}: {error} A .fif file always works.") from error
        places = {file: target.with_name(file.name) for file in Path(folder).iterdir()}
        places[main] = target
        for place in places.values():
            if place.exists() and any(map(place.samefile, protected)):
                raise ValueError(f"Writing {path} would replace {place}. Choose another name.")
        for file, place in places.items():
            with replacing(place) as draft:
                shutil.copyfile(file, draft)


def scalp_layout(info: Any) -> Any:
    """EEG `info` with electrode positions, its own or the standard ones for its names; or None."""
    with quiet_mne() as mne:
        if set(info.get_channel_types()) != {"eeg"} or info["nchan"] < 8:
            return None
        places = np.array([channel["loc"][:3] for channel in info["chs"]])
        if np.isfinite(places).all() and len(np.unique(places, axis=0)) == len(places):
            return info
        # MNE 1.13 renamed this montage.
        renamed = "colin27_1005" in mne.channels.get_builtin_montages()
        montage = mne.channels.make_standard_montage("colin27_1005" if renamed else "standard_1005")
        known = {name.lower(): tuple(at) for name, at in montage.get_positions()["ch_pos"].items()}
        names = [name.lower().removeprefix("eeg").strip(". ") for name in info["ch_names"]]
        if len({known[name] for name in names if name in known}) < len(names):
            return None
        return mne.create_info(names, info["sfreq"], "eeg").set_montage(montage, match_case=False)
