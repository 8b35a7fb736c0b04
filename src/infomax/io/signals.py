"""Sound files, and EEG or MEG recordings through MNE-Python."""

import shutil
import struct
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import wavfile

from infomax.aliases import Array
from infomax.extras import require
from infomax.io.atomic import replacing

File = str | PathLike[str]

RECORDINGS = (".edf", ".bdf", ".fif", ".fif.gz", ".vhdr", ".set")


def is_sound(path: File) -> bool:
    return str(path).lower().endswith(".wav")


def is_recording(path: File) -> bool:
    return str(path).lower().endswith(RECORDINGS)


@dataclass(frozen=True)
class Sound:
    """`samples` (time x channels) with full scale at ±1, and their `rate` in hertz."""

    samples: Array
    rate: int
    names: list[str]


def read_sounds(paths: Sequence[File]) -> Sound:
    """The channels of WAV files side by side. The files must have one rate and one length."""
    sounds = [_read_wav(path) for path in paths]
    first = sounds[0]
    for path, sound in zip(paths, sounds, strict=True):
        if sound.rate != first.rate:
            raise ValueError(
                f"{path} is sampled at {sound.rate} Hz and {paths[0]} at {first.rate} Hz. "
                "Resample them to one rate."
            )
        if len(sound.samples) != len(first.samples):
            raise ValueError(
                f"{path} has {len(sound.samples):,} samples and {paths[0]} has "
                f"{len(first.samples):,}. Cut them to the same stretch of time."
            )
    names = [name for sound in sounds for name in sound.names]
    if len(set(names)) < len(names):
        names = [f"{name}_{place + 1}" for place, name in enumerate(names)]
    return Sound(np.hstack([sound.samples for sound in sounds]), first.rate, names)


def _read_wav(path: File) -> Sound:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # Tags and cue points are skipped.
        warnings.filterwarnings("default", "Reached EOF prematurely")
        try:
            rate, stored = wavfile.read(path)
        except (ValueError, TypeError, ArithmeticError, UnboundLocalError, struct.error) as error:
            raise ValueError(f"{path} is damaged, or not an uncompressed WAV ({error})") from None
    if stored.size == 0 or rate == 0:
        raise ValueError(f"{path} holds no sound.")
    samples = stored.reshape(len(stored), -1).astype(np.float64)
    if stored.dtype.kind != "f":
        samples /= 2.0 ** (8 * stored.itemsize - 1)
        samples -= stored.dtype.kind == "u"
    stem, count = Path(path).stem, samples.shape[1]
    return Sound(samples, rate, [f"{stem}_{n + 1}" for n in range(count)] if count > 1 else [stem])


def write_sound(samples: Array, rate: int, path: File, *, normalise: bool = False) -> None:
    """Write float32, which cannot clip; or 16 bits with each channel's peak at 0.9."""
    if normalise:
        peaks = np.abs(samples).max(axis=0)
        stored = np.rint(samples * (0.9 * 2**15 / np.where(peaks > 0, peaks, 1))).astype(np.int16)
    else:
        stored = samples.astype(np.float32)
    with replacing(path) as draft:
        wavfile.write(draft, rate, stored)


@contextmanager
def quiet_mne() -> Iterator[Any]:
    """Yield MNE, keeping its log off standard output and its views on file names to itself."""
    mne = require("mne", "mne")
    with mne.use_log_level("warning"), redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*does not conform to MNE naming conventions")
        yield mne


def read_recording(path: File) -> Any:
    """A continuous EDF, BDF, FIF, BrainVision or EEGLAB recording, as MNE's Raw, in memory."""
    with quiet_mne() as mne:
        try:
            return mne.io.read_raw(path, preload=True)
        except (MemoryError, FileNotFoundError):
            raise
        except Exception as error:  # Each of MNE's readers fails in ways of its own.
            raise ValueError(f"{path} cannot be read as a continuous recording: {error}") from error


def write_recording(raw: Any, path: File, protected: Sequence[File] = ()) -> None:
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


def is_clock(values: Array) -> bool:
    """Whether a column of a table counts time or rows: it rises throughout, mostly evenly."""
    steps = np.diff(values[np.isfinite(values)].astype(np.float64))
    if len(steps) < 10 or not (steps > 0).all():
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.5) > 0.9)
