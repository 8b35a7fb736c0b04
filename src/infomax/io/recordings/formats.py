"""A writer for each format. Each is given a `Recording`, a path, and the channels that changed.

MNE's own exporters rescale trigger codes, drop channels and move events, so these call the
libraries beneath them. EDF, BDF and EEGLAB files hold more than MNE reads. Where the output has
the input's format, it is therefore a copy of the input with new samples in it.
"""

import math
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from anyascii import anyascii
from scipy.io import loadmat, savemat

from infomax.core.aliases import Array
from infomax.core.extras import require
from infomax.io.recordings.channels import has_position, stored_units
from infomax.io.recordings.reading import Recording, recording_suffix

# Seconds in an EDF data record, best first. Each record also has room for annotations.
_RECORD_SECONDS = (1, 2, 4, 5, 8, 10, 0.5, 0.25, 0.2, 0.125, 0.1, 0.05, 0.04, 0.02)
_EDF_YEARS = range(1985, 2085)
_EDF_UNITS = {"uV": 1e6, "µV": 1e6, "\x83ÊV": 1e6, "mV": 1e3}
# EEGLAB's values are a million times MNE's, which leaves float32 exact up to this trigger code.
_LARGEST_SINGLE_CODE = 1024


def start_time(raw: Any) -> datetime | None:
    """When the first sample was taken, which in FIF may be after the measurement began."""
    return raw.info["meas_date"] and raw.info["meas_date"] + timedelta(seconds=raw.first_time)


def onsets(raw: Any) -> Array:
    """The annotations' times from the first sample."""
    return raw.annotations.onset - raw.first_time


def is_edited(recording: Recording, path: Path) -> bool:
    """Whether this output is made by editing a copy of the input."""
    suffix = recording_suffix(path)
    return suffix in _EDITORS and suffix == recording_suffix(recording.path or "")


def write_format(recording: Recording, path: Path, changed: Collection[str]) -> None:
    suffix = recording_suffix(path)
    if is_edited(recording, path):
        _EDITORS[suffix](recording, path, changed)
    elif suffix.startswith(".fif"):
        if not recording_suffix(recording.path or "").startswith(".fif"):
            for channel in recording.signals.info["chs"]:
                channel["cal"] = channel["range"] = 1.0  # In float32, another would spoil codes.
        recording.signals.save(path)
    elif recording.is_continuous:
        _WRITERS[suffix](recording.signals, path)
    elif suffix == ".set":
        _write_eeglab_epochs(recording.signals, path)
    else:
        raise ValueError("it holds no epochs")


def _units(raw: Any) -> list[str]:
    """Each channel's unit. MNE's values are in volts for "µV", and otherwise as they stand."""
    codes = require("mne", "mne").io.constants.FIFF
    known = {codes.FIFF_UNIT_V: "µV", codes.FIFF_UNIT_T: "T", codes.FIFF_UNIT_T_M: "T/m"}
    stored = {name: unit.replace("µS", "S") for name, unit in stored_units(raw).items()}
    return [
        "n/a" if kind == "stim" else known.get(ch["unit"], stored.get(ch["ch_name"], "n/a"))
        for ch, kind in zip(raw.info["chs"], raw.get_channel_types(), strict=True)
    ]


def _edit_edf(recording: Recording, path: Path, changed: Collection[str]) -> None:
    from scipy.signal import resample

    edfio, raw = require("edfio", "mne"), recording.signals
    read = edfio.read_bdf if path.suffix == ".bdf" else edfio.read_edf
    file = read(recording.path, header_encoding="latin-1")
    for index, (name, signal) in enumerate(zip(raw.ch_names, file.signals, strict=True)):
        if name in changed:
            values = raw.get_data([index])[0] * _EDF_UNITS.get(signal.physical_dimension, 1)
            # MNE raises every channel to the rate of the fastest.
            length = signal.samples_per_data_record * file.num_data_records
            # A narrower range would round the new samples coarsely. edfio has no public way.
            signal._set_digital_range(_digital_range(path))
            signal.update_data(values if length == len(values) else resample(values, length))
    file.write(path)


def _write_edf(raw: Any, path: Path) -> None:
    edfio, info, is_bdf = require("edfio", "mne"), raw.info, path.suffix == ".bdf"
    if "meg" in raw:
        raise ValueError("it has no unit small enough for MEG")
    seconds, padding = _record_layout(raw.n_times, info["sfreq"])
    signals = []
    for index, (name, unit) in enumerate(zip(raw.ch_names, _units(raw), strict=True)):
        if len(name) > 16 or not name.isascii():
            raise ValueError(f"it takes names of up to 16 ASCII characters, unlike {name!r}")
        values = np.pad(raw.get_data([index])[0], (0, padding), "edge") * _EDF_UNITS.get(unit, 1)
        if not np.isfinite(values).all():
            raise ValueError(f"it holds no blank or infinite values, and {name!r} has some")
        signal = (edfio.BdfSignal if is_bdf else edfio.EdfSignal)(
            values,
            info["sfreq"],
            label=name,
            physical_dimension="" if unit == "n/a" else anyascii(unit.replace("µ", "u")),
            physical_range=_code_range(values, path) if unit == "n/a" else None,
            prefiltering=f"HP:{info['highpass']:g}Hz LP:{info['lowpass']:g}Hz",
        )
        signals.append(signal)

    # MNE reads "label@@channel" as an annotation of that channel alone.
    notes = [
        edfio.EdfAnnotation(onset, np.nan_to_num(note["duration"]), note["description"] + ending)
        for onset, note in zip(onsets(raw), raw.annotations, strict=True)
        for ending in [f"@@{name}" for name in note.get("ch_names", ())] or [""]
    ]
    if padding:
        times = np.array([raw.n_times, padding]) / info["sfreq"]
        notes.append(edfio.EdfAnnotation(*times, "BAD_ACQ_SKIP"))
    start = start_time(raw)
    start = start if start and start.year in _EDF_YEARS else None
    (edfio.Bdf if is_bdf else edfio.Edf)(
        signals,
        patient=_patient(edfio, info["subject_info"] or {}),
        recording=edfio.Recording(startdate=start and start.date()),
        starttime=start and start.time(),
        data_record_duration=seconds,
        annotations=notes,
    ).write(path)


def _record_layout(n_samples: int, rate: float) -> tuple[float, int]:
    """A length of record, if possible one that needs no padding, and the samples of padding."""
    layouts = [
        (seconds, int(-n_samples % round(rate * seconds)))
        for seconds in _RECORD_SECONDS
        if math.isclose(rate * seconds, round(rate * seconds), rel_tol=1e-12)
    ]
    if not layouts:
        raise ValueError(f"it cannot hold a rate of {rate:g} Hz exactly")
    return min(layouts, key=lambda layout: layout[1] > 0)


def _digital_range(path: Path) -> tuple[int, int]:
    half = 2**23 if path.suffix == ".bdf" else 2**15
    return -half, half - 1


def _code_range(codes: Array, path: Path) -> tuple[int, int] | None:
    """For whole numbers that fit, a range with one step for each. BDF readers ignore an offset."""
    lowest, highest = _digital_range(path)
    if path.suffix == ".edf" and codes.max() > highest:
        lowest, highest = int(codes.min()), int(codes.min()) + highest - lowest
    fit = lowest <= codes.min() and codes.max() <= highest and not (codes % 1).any()
    return (lowest, highest) if fit else None


def _patient(edfio: Any, subject: dict[str, Any]) -> Any:
    def field(*keys: str) -> str:
        return "_".join(anyascii(" ".join(subject.get(key, "") for key in keys)).split())[:30]

    return edfio.Patient(
        code=field("his_id") or "X",
        sex={1: "M", 2: "F"}.get(subject.get("sex", 0), "X"),
        birthdate=subject.get("birthday"),
        name=field("first_name", "middle_name", "last_name") or "X",
    )


def _write_brainvision(raw: Any, path: Path) -> None:
    start, rate = start_time(raw), raw.info["sfreq"]
    require("pybv", "mne").write_brainvision(
        data=raw.get_data(),
        sfreq=rate,
        ch_names=raw.ch_names,
        fname_base=path.stem,
        folder_out=path.parent,
        resolution=1,
        unit=_units(raw),
        meas_date=start,
    )
    # pybv knows three types of marker, and "Bad Interval" is not among them.
    with path.with_suffix(".vmrk").open("a", encoding="utf-8") as markers:
        notes = zip(onsets(raw), raw.annotations, strict=True)
        for number, (onset, note) in enumerate(notes, 2 if start else 1):
            label = " ".join(note["description"].splitlines()).replace(",", r"\1")
            if "/" not in label:
                label = ("Bad Interval/" if label.lower().startswith("bad") else "Comment/") + label
            place, size = round(onset * rate) + 1, round(np.nan_to_num(note["duration"]) * rate)
            print(f"Mk{number}={label.replace('/', ',', 1)},{place},{size},0", file=markers)


def _edit_eeglab(recording: Recording, path: Path, changed: Collection[str]) -> None:
    contents = {key: value for key, value in loadmat(recording.path).items() if key[0] != "_"}
    values = 1e6 * recording.signals.get_data()
    values = (values if recording.is_continuous else np.moveaxis(values, 0, 2)).astype(
        _eeglab_precision(recording.signals)
    )
    # Older files wrap their fields in one structure. Stored activations would now be stale.
    fields = contents["EEG"][0, 0] if "EEG" in contents else contents
    present = contents["EEG"].dtype.names if "EEG" in contents else contents
    for name, value in {"data": values, "datfile": "", "icaact": np.empty((0, 0))}.items():
        if name in present:
            fields[name] = value
    savemat(path, contents, appendmat=False, long_field_names=True)


def _eeglab_precision(signals: Any) -> str:
    large = "stim" in signals and np.abs(signals.get_data("stim")).max() > _LARGEST_SINGLE_CODE
    return "double" if large else "single"


def _eeglab_arguments(signals: Any) -> dict[str, Any]:
    channels = signals.info["chs"]
    places = np.array([ch["loc"][:3] if has_position(ch) else [np.nan] * 3 for ch in channels])
    return {
        "data": signals.get_data(),
        "sfreq": signals.info["sfreq"],
        "ch_names": signals.ch_names,
        # EEGLAB's x points to the nose and its y to the left ear, in millimetres.
        "ch_locs": None if np.isnan(places).all() else places[:, [1, 0, 2]] * [1e3, -1e3, 1e3],
        "precision": _eeglab_precision(signals),
    }


def _write_eeglab(raw: Any, path: Path) -> None:
    notes = raw.annotations
    require("eeglabio.raw", "mne").export_set(
        str(path),
        annotations=[notes.description.tolist(), onsets(raw), notes.duration] if notes else None,
        ch_types=[kind.upper() for kind in raw.get_channel_types()],
        **_eeglab_arguments(raw),
    )


def _write_eeglab_epochs(epochs: Any, path: Path) -> None:
    require("eeglabio.epochs", "mne").export_set(
        str(path),
        events=epochs.events,
        tmin=epochs.tmin,
        tmax=epochs.tmax,
        event_id=epochs.event_id,
        **_eeglab_arguments(epochs),
    )


_EDITORS = {".edf": _edit_edf, ".bdf": _edit_edf, ".set": _edit_eeglab}
_WRITERS: dict[str, Callable[[Any, Path], None]] = {
    ".edf": _write_edf,
    ".bdf": _write_edf,
    ".vhdr": _write_brainvision,
    ".set": _write_eeglab,
}
