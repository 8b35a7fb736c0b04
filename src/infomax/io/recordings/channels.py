"""What a channel's name tells of its type and of its place on the head."""

import functools
import re
from typing import Any

import numpy as np

from infomax.core.extras import require

# The first that matches decides. EDF+ puts the type first, as in "EOG left"; amplifiers use others.
_TYPES_BY_NAME = {
    "stim": r"^(sti ?\d+|stim|status|markers?|events?)\b|^(dig )?d?trig",
    "eog": r"eog|^(eeg )?(loc|roc)\b",
    "ecg": r"e[ck]g",
    "emg": r"emg|^chin",
    "misc": r"^(resp|temp|s[ap]o2|pleth|pulse|gsr|eda|erg|exg|aux|misc|acc|gyro|photic|snore"
    r"|(air)?flow|thor|chest|abd|light|sound|dig |bio|counter|time|battery)",
}
# Caps that number their electrodes A1 to D32 share a few names with the standard, by chance.
_STANDARD_SHARE = 0.6
# With fewer sensors than this, a map would be mostly guesswork.
_FEWEST_FOR_A_MAP = 8
# In metres, in head coordinates. On a standard cap, these take in F7 and F8 but not F3 or F4.
_EYES = np.array([[-0.035, 0.1, 0], [0.035, 0.1, 0]])
_BEYOND_THE_NEAREST = 0.03
_FARTHEST_FROM_AN_EYE = 0.075


def infer_types(signals: Any) -> None:
    """Retype the channels that MNE took for EEG only because their file names no types."""
    in_volts = {name: unit.endswith("V") for name, unit in stored_units(signals).items()}
    others = {name for name, volts in in_volts.items() if not volts and any(in_volts.values())}
    types = {}
    for name, kind in zip(signals.ch_names, signals.get_channel_types(), strict=True):
        named = (new for new, words in _TYPES_BY_NAME.items() if re.search(words, name.lower()))
        new = next(named, "misc" if name in others else None)
        if (kind == "eeg" and new) or (kind, new) == ("misc", "stim"):
            # A trigger line that was recorded as a voltage holds no codes.
            types[name] = "misc" if new == "stim" and (signals.get_data([name]) % 1).any() else new
    units = [channel["unit"] for channel in signals.info["chs"]]
    signals.set_channel_types(types, on_unit_change="ignore")
    for channel, unit in zip(signals.info["chs"], units, strict=True):
        if types.get(channel["ch_name"]) == "misc" and channel["ch_name"] not in others:
            channel["unit"] = unit


def stored_units(signals: Any) -> dict[str, str]:
    """Each channel's unit in the file, for the formats that give one. MNE has no public way."""
    return dict(getattr(signals, "_orig_units", None) or {})


def electrode(name: str) -> str:
    """The electrode that a channel's name refers to, in lower case.

    >>> [electrode(name) for name in ("Fp1.", "EEG FP1-REF", "Fp1-F7")]
    ['fp1', 'fp1', 'fp1-f7']
    """
    return re.sub(r"^eeg[ _]*|[-:_ ]+(ref|le|avg?|[am][12])$|\.+$", "", name.strip().lower())


def has_position(channel: dict[str, Any]) -> bool:
    return bool(np.isfinite(channel["loc"][:3]).all() and channel["loc"][:3].any())


def with_positions(info: Any) -> Any:
    """A copy of MNE's Info. If no electrode has a position, those with standard names get one."""
    info = info.copy()
    kinds = info.get_channel_types()
    electrodes = [ch for ch, kind in zip(info["chs"], kinds, strict=True) if kind == "eeg"]
    if electrodes and not any(map(has_position, electrodes)):
        standard = _standard_positions()
        names = [electrode(channel["ch_name"]) for channel in electrodes]
        if np.mean([name in standard for name in names]) >= _STANDARD_SHARE:
            for channel, name in zip(electrodes, names, strict=True):
                channel["loc"][:3] = standard.get(name, np.nan)
    return info


@functools.cache
def _standard_positions() -> dict[str, Any]:
    """Of the 10-05 system, in MNE's head coordinates."""
    mne = require("mne", "mne")
    # MNE 1.13 renamed this montage.
    renamed = "colin27_1005" in mne.channels.get_builtin_montages()
    montage = mne.channels.make_standard_montage("colin27_1005" if renamed else "standard_1005")
    info = mne.create_info(montage.ch_names, 1, "eeg").set_montage(montage)
    return {channel["ch_name"].lower(): channel["loc"][:3] for channel in info["chs"]}


def near_the_eyes(info: Any) -> list[str]:
    """The electrodes that record the eyes best, from left to right."""
    channels = zip(with_positions(info)["chs"], info.get_channel_types(), strict=True)
    electrodes = sorted((ch for ch, kind in channels if kind == "eeg"), key=lambda ch: ch["loc"][0])
    gaps = [
        np.linalg.norm(channel["loc"][:3] - _EYES, axis=1).min()
        if has_position(channel)
        else np.inf
        for channel in electrodes
    ]
    reach = min(min(gaps, default=0) + _BEYOND_THE_NEAREST, _FARTHEST_FROM_AN_EYE)
    return [
        channel["ch_name"]
        for channel, gap in zip(electrodes, gaps, strict=True)
        if gap < reach or re.match(r"fp|af[78]|f[78]\b", electrode(channel["ch_name"]))
    ]


def scalp_layout(info: Any) -> Any:
    """The Info of the channels to draw on a map of the head, all of one type; or None."""
    mne = require("mne", "mne")
    placed, kinds = with_positions(info), info.get_channel_types()
    for wanted in ("eeg", "mag", "grad", "csd"):
        at = {
            # Planar gradiometers come in pairs at one place. Electrodes may not.
            (*channel["loc"][:3], wanted == "grad" and index): index
            for index, channel in enumerate(placed["chs"])
            if kinds[index] == wanted and has_position(channel)
        }
        if len(at) >= _FEWEST_FOR_A_MAP:
            return mne.pick_info(placed, sorted(at.values()), verbose="error")
    return None


def brain_channels(info: Any) -> list[str]:
    """The channels that MNE's ICA takes unless told otherwise, bad ones included."""
    types = dict.fromkeys(("meg", "eeg", "seeg", "ecog", "dbs", "csd", "fnirs"), True)
    picks = require("mne", "mne").pick_types(info, ref_meg=False, exclude=(), **types)
    return [info.ch_names[index] for index in picks]
