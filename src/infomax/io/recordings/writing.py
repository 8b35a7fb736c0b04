"""Writing a recording, and finding out beforehand what a format would lose of it."""

import shutil
import tempfile
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatWriteError

from infomax.core.aliases import FilePath
from infomax.core.messages import listed
from infomax.io.atomic import replacing
from infomax.io.recordings.channels import has_position
from infomax.io.recordings.formats import is_edited, onsets, start_time, write_format
from infomax.io.recordings.reading import Recording, quiet_mne, read_recording, recording_suffix

# Rounding is refused past this share of a channel's spread, and named past this share of the usual
# change between its samples, which slow drifts do not inflate.
_MOST_ERROR = 0.05


def write_recording(
    recording: Recording,
    path: FilePath,
    changed: Collection[str] = (),
    protected: Sequence[FilePath] = (),
) -> None:
    """Write in the format that the suffix names. Only `changed` channels differ from the input's.

    Some formats take several files. None of them may be one of the `protected` files.
    """
    with _drafted(recording, Path(path), changed, protected) as places:
        for file, place in places.items():
            with replacing(place) as draft:
                shutil.copyfile(file, draft)


def rehearse_writing(
    recording: Recording,
    path: FilePath,
    changed: Collection[str] = (),
    protected: Sequence[FilePath] = (),
) -> list[str]:
    """Write a draft and read it back, to list what the format leaves out or alters.

    It is an error if samples or trigger codes do not come back.
    """
    target = Path(path)
    with _drafted(recording, target, changed, protected) as places:
        encoding = recording.encoding if is_edited(recording, target) else "utf-8"
        draft = next(file for file, place in places.items() if place == target)
        # Types that the input stated are lost unless the output states them too.
        stated = recording_suffix(recording.path or "").startswith(".fif")
        before, after = recording.signals, read_recording(draft, encoding, infer=not stated).signals
        lost = _changed_samples(before, after) + _lost_details(before, after)
        if recording.is_continuous:
            return lost + _lost_timing(before, after)
        return lost + _lost_epoch_details(before, after)


@contextmanager
def _drafted(
    recording: Recording, target: Path, changed: Collection[str], protected: Sequence[FilePath]
) -> Iterator[dict[Path, Path]]:
    """Yield each file of a draft, with the place that it is meant for."""
    suffix = recording_suffix(target)
    with quiet_mne(), tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        warnings.simplefilter("ignore")  # The rehearsal names what really goes missing.
        main = Path(folder) / (target.name[: -len(suffix)] + suffix)
        try:
            write_format(recording, main, changed)
            places = {file: target.with_name(file.name) for file in Path(folder).iterdir()}
            places[main] = target
            for place in places.values():
                if place.exists() and any(
                    Path(p).exists() and place.samefile(p) for p in protected
                ):
                    raise FileExistsError(
                        f"Writing {target} would replace {place}. Choose another name."
                    )
            yield places
        except (ValueError, RuntimeError, MatWriteError) as error:
            advice = "" if suffix.startswith(".fif") else " Write a .fif file instead."
            raise ValueError(f"Cannot write {target}: {str(error).rstrip('.')}.{advice}") from error


def _changed_samples(before: Any, after: Any) -> list[str]:
    if after.ch_names != before.ch_names:
        missing = [name for name in before.ch_names if name not in after.ch_names]
        raise ValueError(f"it would not keep the channels {listed(missing or before.ch_names)}")
    if not np.isclose(after.info["sfreq"], before.info["sfreq"], rtol=1e-7, atol=0):
        raise ValueError(f"it cannot hold a rate of {before.info['sfreq']:g} Hz exactly")
    spoilt, coarse, length = [], [], len(before.times)
    for index, kind in enumerate(before.get_channel_types()):
        name = before.ch_names[index]
        old, new = before.get_data([index]).ravel(), after.get_data([index])[..., :length].ravel()
        old, new = old[np.isfinite(old)], new[np.isfinite(old)]
        error = np.abs(new - old).max(initial=0)
        if kind == "stim" and np.array_equal(old, np.rint(old)):
            # MNE finds events in the whole part of each value.
            if not np.array_equal(old, np.trunc(new)):
                span = f"from {old.min():.0f} to {old.max():.0f}"
                raise ValueError(f"it cannot hold the trigger codes {span} in {name!r}")
        elif not error <= 1e-6 * np.abs(old).max(initial=0):
            spread = np.subtract(*np.percentile(old, [75, 25])) or np.ptp(old) or np.inf
            spoilt += [name] * (not error <= _MOST_ERROR * spread)
            step = np.median(np.abs(np.diff(old))) or np.inf
            coarse += [name] * bool(kind == "eeg" and error > _MOST_ERROR * step)
    if spoilt:
        raise ValueError(f"it cannot hold the values of {listed(spoilt, most=5)}")
    return [f"the finest detail of {listed(coarse, most=3)}"] if coarse else []


def _lost_details(before: Any, after: Any) -> list[str]:
    old, new = before.info, after.info
    kinds = zip(old.ch_names, before.get_channel_types(), after.get_channel_types(), strict=True)
    retyped = [name for name, was, now in kinds if was != now and was != "misc"]
    places = zip(old["chs"], new["chs"], strict=True)
    subject = [value for value in (old["subject_info"] or {}).values() if value not in ("X", "", 0)]
    losses = {
        f"the bad marks of {listed(old['bads'], most=5)}": old["bads"] != new["bads"],
        f"the types of {listed(retyped, most=3)}": retyped,
        "sensor positions": any(has_position(was) and not has_position(now) for was, now in places),
        "the MEG sensors' geometry": "meg" in before and not new["dig"] and old["dev_head_t"],
        "projectors": len(old["projs"]) > len(new["projs"]),
        "the subject's details": subject and not new["subject_info"],
    }
    return [loss for loss, applies in losses.items() if applies]


def _lost_timing(before: Any, after: Any) -> list[str]:
    losses = []
    if padding := after.n_times - before.n_times:
        losses.append(f"the exact length ({padding} samples are added, marked BAD_ACQ_SKIP)")
    old, new = start_time(before), start_time(after)
    if old and not (new and abs((new - old).total_seconds()) <= 1):
        losses.append("the start time")

    def notes(raw: Any) -> list[tuple[int, str]]:
        samples = np.rint(onsets(raw) * raw.info["sfreq"]).astype(int).tolist()
        return list(zip(samples, raw.annotations.description.tolist(), strict=True))

    kept = set(notes(after))
    if altered := [note for note in notes(before) if note not in kept]:
        sample, label = altered[0]
        became = [new for at, new in kept if at == sample and new.endswith(f"/{label}")]
        example = f"becomes {became[0]!r}" if became else f"at sample {sample}"
        losses.append(f"the exact labels of {len(altered)} annotations ({label!r} {example})")
    if any(before.annotations.ch_names) and not any(after.annotations.ch_names):
        losses.append("which channels an annotation is for")
    return losses


def _lost_epoch_details(before: Any, after: Any) -> list[str]:
    losses = {
        "the events' codes and times (their names are kept)": not np.array_equal(
            before.events[:, ::2], after.events[:, ::2]
        ),
        "the epochs' metadata": before.metadata is not None and after.metadata is None,
        "annotations": before.annotations and not after.annotations,
    }
    return [loss for loss, applies in losses.items() if applies]
