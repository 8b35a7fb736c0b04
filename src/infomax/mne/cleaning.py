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
from infomax.rows.blocks import block_length, spans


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
            cleaned.apply_function(
                lambda data: _subtract(data, removal), ica.ch_names, channel_wise=False
            )
        if getattr(cleaned, "baseline", None):
            cleaned.apply_baseline(cleaned.baseline)
    return cleaned


def _subtract(data: Array, removal: Array) -> Array:
    """`data`, whose last two axes are channels and time, less `removal` of its centred samples."""
    joined = np.moveaxis(data, -2, 0).reshape(len(removal), -1)
    whole = np.asarray(np.isfinite(joined).all(axis=0))
    mean = joined.mean(axis=1, keepdims=True, where=whole)
    for span in spans(joined.shape[1], block_length(len(removal))):
        joined[:, span] -= removal @ np.where(whole[span], joined[:, span] - mean, 0)
    return np.moveaxis(joined.reshape(len(removal), *data.shape[:-2], -1), 0, -2)


def high_passed(inst: Any, hertz: float, names: list[str]) -> Any:
    """A copy of loaded Raw or Epochs to fit, without the slow drifts that would mislead ICA."""
    mne, copy = require("mne", "mne"), inst.copy()
    usual = {
        *brain_channels(inst.info),
        *np.take(inst.ch_names, mne.pick_types(inst.info, eog=True)),
    }
    others = {name: "eeg" for name in names if name not in usual}  # MNE's ICA would refuse them.
    copy.set_channel_types(others, on_unit_change="ignore")
    witnesses = np.take(inst.ch_names, mne.pick_types(copy.info, eog=True, ecg=True)).tolist()
    picks = list(dict.fromkeys([*brain_channels(copy.info), *witnesses]))
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if hertz > inst.info["highpass"]:
        # No bad stretch rings into the rest. An epoch is shorter than the usual filter.
        how = {"skip_by_annotation": ("edge", "bad")} if is_raw else {"method": "iir"}
        copy.filter(hertz, None, picks, verbose="error", **how)
    if hertz and not is_raw:
        # A baseline gives each epoch an offset, which ICA would take for a source.
        copy.apply_function(
            lambda data: data - data.mean(-1, keepdims=True), picks, channel_wise=False
        )
        copy.baseline = None
    return copy
