"""The steps on either side of a fit: a copy to learn from, and taking components out."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from infomax.core.aliases import Array
from infomax.core.extras import require
from infomax.core.messages import listed
from infomax.filters.ica.estimator import chosen_components
from infomax.io.recordings import brain_channels
from infomax.mne.fitting import filters, patterns
from infomax.rows.blocks import spans

_BLOCK_SAMPLES = 2048


def check_channels(ica: Any, inst: Any) -> None:
    """Refuse a recording that the ICA cannot be applied to."""
    if missing := [name for name in ica.ch_names if name not in inst.ch_names]:
        raise ValueError(f"The ICA was fitted to channels that are not here: {listed(missing)}.")
    if bad := [name for name in ica.ch_names if name in inst.info["bads"]]:
        raise ValueError(
            f"The ICA uses channels that are marked bad here, and would spread them to the others: "
            f"{listed(bad)}. Interpolate them, or fit this recording."
        )


def remove_components(ica: Any, inst: Any, components: int | Iterable[int]) -> Any:
    """A copy of Raw or Epochs without these components of MNE's `ica`.

    Unlike `ICA.apply`, it keeps each channel's offset and the epochs' baseline, matches channels by
    name, and leaves a sample alone if any channel is blank there.
    """
    mne = require("mne", "mne")
    chosen = chosen_components(components, ica.n_components_)
    check_channels(ica, inst)
    with mne.use_log_level("warning"):
        removal = patterns(ica)[:, chosen] @ filters(ica)[chosen]
        cleaned = inst.copy().load_data()
        if chosen:
            _subtract(*_samples(cleaned, ica.ch_names), removal)
        if getattr(cleaned, "baseline", None):
            cleaned.apply_baseline(cleaned.baseline)
    return cleaned


def _samples(inst: Any, names: list[str]) -> tuple[Array, list[int]]:
    """The loaded samples themselves, as epochs x channels x time, and these channels' places.

    MNE's public `Epochs.apply_function` ignores its picks in some releases.
    """
    data = inst._data
    return data if data.ndim == 3 else data[None], list(map(inst.ch_names.index, names))


def _subtract(data: Array, picks: list[int], removal: Array) -> None:
    """Take `removal` of the centred samples from them, in place and a block at a time."""
    blocks = [epoch[:, span] for epoch in data for span in spans(data.shape[2], _BLOCK_SAMPLES)]
    whole = [np.isfinite(block[picks]).all(axis=0) for block in blocks]
    pairs = list(zip(blocks, whole, strict=True))
    total = sum(block[picks].sum(axis=1, keepdims=True, where=good) for block, good in pairs)
    mean = total / sum(map(np.count_nonzero, whole))
    for block, good in pairs:
        block[picks] -= removal @ np.where(good, block[picks] - mean, 0)


def high_passed(inst: Any, hertz: float, names: list[str]) -> Any:
    """A copy of loaded Raw or Epochs to fit, without the slow drifts that would mislead ICA."""
    mne, copy = require("mne", "mne"), inst.copy()
    usual = {
        *brain_channels(inst.info),
        *np.take(inst.ch_names, mne.pick_types(inst.info, eog=True)),
    }
    others = {name: "eeg" for name in names if name not in usual}  # MNE's ICA would refuse them.
    copy.set_channel_types(others, on_unit_change="ignore")
    witnesses = np.take(
        inst.ch_names, mne.pick_types(copy.info, eog=True, ecg=True, ref_meg=True)
    ).tolist()
    picks = list(dict.fromkeys([*brain_channels(copy.info), *witnesses]))
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if hertz > inst.info["highpass"]:
        # No bad stretch rings into the rest. An epoch is shorter than the usual filter.
        how = {"skip_by_annotation": ("edge", "bad")} if is_raw else {"method": "iir"}
        copy.filter(hertz, None, picks, verbose="error", **how)
    if hertz and not is_raw:
        # A baseline gives each epoch an offset, which ICA would take for a source.
        data, places = _samples(copy, picks)
        data[:, places] -= data[:, places].mean(axis=2, keepdims=True)
        copy.baseline = None
    return copy
