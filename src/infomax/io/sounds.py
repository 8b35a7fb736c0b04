"""WAV files."""

import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from infomax.core.aliases import Array, FilePath
from infomax.io.atomic import replacing


def is_sound(path: FilePath) -> bool:
    return str(path).lower().endswith(".wav")


@dataclass(frozen=True)
class Sound:
    """`samples` (time x channels) with full scale at ±1, and their `rate` in hertz."""

    samples: Array
    rate: int
    names: list[str]


def read_sounds(paths: Sequence[FilePath]) -> Sound:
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


def _read_wav(path: FilePath) -> Sound:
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


def write_sound(samples: Array, rate: int, path: FilePath, *, normalise: bool = False) -> None:
    """Write float32, which cannot clip; or 16 bits with each channel's peak at 0.9."""
    if normalise:
        peaks = np.abs(samples).max(axis=0)
        stored = np.rint(samples * (0.9 * 2**15 / np.where(peaks > 0, peaks, 1))).astype(np.int16)
    else:
        stored = samples.astype(np.float32)
    with replacing(path) as draft:
        wavfile.write(draft, rate, stored)
