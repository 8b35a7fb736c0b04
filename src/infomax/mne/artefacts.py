"""Which components of a recording are eyes, muscle, heart or mains hum, and why."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.signal import welch
from scipy.stats import kurtosis

from infomax.core.aliases import Array
from infomax.core.choices import ARTEFACTS
from infomax.core.extras import require
from infomax.core.messages import warn
from infomax.core.parameters import check_choice
from infomax.io.recordings import joined, near_the_eyes, scalp_layout
from infomax.mne.cleaning import check_channels
from infomax.mne.fitting import filters, patterns, scaffold

# Each limit trades an artefact left in against brain signal taken out, and leans to the former.
# MNE picks the correlations that stand out: some do with no blink, and none can among ten or fewer.
_WEAKEST_CORRELATION = 0.3
_CLEAR_CORRELATION = 0.7
_LEAST_KURTOSIS = 1.0
_HEART_SCORE = 0.3
# Chance gives a score of this over the count of beats about twice in 10⁹ tries.
_BEATS_BY_CHANCE = 10
_MUSCLE_SCORE = 0.5
# MNE's measure of a focal pattern is a sum over pairs of sensors, which is blind past this many.
_MOST_SENSORS_FOR_MUSCLE = 100
_HUM_SHARE = 0.5
_ICLABEL_SURE = 0.9
_ICLABEL_BRAIN = 0.8
_ICLABEL_CLASSES = ("brain", "muscle", "eye", "heart")
# More than this tells the detectors nothing new, and would take longer than the fit.
_ENOUGH_SAMPLES = 200_000
_JUDGED_SECONDS = (180, 600)
_STRETCHES = 20


@dataclass(frozen=True)
class Artefact:
    """A component, what it is ("eye", "muscle", "heart" or "line"), and the evidence in words."""

    component: int
    kind: str
    reason: str

    def __str__(self) -> str:
        return f"component {self.component} ({self.kind}): it {self.reason}"


class _NoEvidenceError(Exception):
    """The recording lacks what a detector needs."""


def find_artefacts(ica: Any, inst: Any, kinds: str | Iterable[str] = ARTEFACTS) -> list[Artefact]:
    """The components of MNE's `ica` that are artefacts of these kinds, in order.

    `inst` is the high-passed Raw or Epochs, with any EOG and ECG channels. MNE's detectors decide,
    joined by ICLabel if `mne-icalabel` is installed and suits the recording. A kind that cannot be
    looked for gives a warning. Neither argument is changed.
    """
    mne, kinds = require("mne", "mne"), [kinds] if isinstance(kinds, str) else list(kinds)
    for kind in kinds:
        check_choice("Each kind", kind, ARTEFACTS)
    check_channels(ica, inst)
    found: dict[int, Artefact] = {}
    blind = []
    with mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Their advice is for those who call the detectors.
        judge = _Judge(ica.copy(), inst)
        chances = judge.iclabel()
        # Hum has the flat spectrum of muscle, and the heart is seen by the eyes' electrodes.
        for kind in (kind for kind in ("line", "heart", "eye", "muscle") if kind in kinds):
            try:
                reasons = dict(getattr(judge, kind)())
            except _NoEvidenceError as lack:
                reasons = {}
                if chances is None or kind not in _ICLABEL_CLASSES:
                    blind.append(f"Cannot look for {kind} components: {lack}.")
            if chances is not None:
                reasons = judge.with_iclabel(reasons, kind, chances)
            found = {n: Artefact(n, kind, reason) for n, reason in reasons.items()} | found
    for message in blind:
        warn(message)
    return [found[number] for number in sorted(found)]


def _excerpt(samples: Array, rate: float) -> Array:
    """All the samples of a short recording, or stretches from all through a long one."""
    length = round(np.clip(_ENOUGH_SAMPLES / rate, *_JUDGED_SECONDS) * rate) // _STRETCHES
    if len(samples) <= _STRETCHES * length:
        return samples
    starts = np.linspace(0, len(samples) - length, _STRETCHES).astype(int)
    return samples[(starts[:, None] + np.arange(length)).ravel()]


class _Judge:
    """The detectors. Each yields components with its reasons."""

    def __init__(self, ica: Any, inst: Any) -> None:
        self.mne, self.ica = require("mne", "mne"), ica
        self.rate = inst.info["sfreq"]
        self.highest = min(inst.info["lowpass"], self.rate / 2)
        extras = self.mne.pick_types(inst.info, eog=True, ecg=True)
        names = list(dict.fromkeys([*ica.ch_names, *(inst.ch_names[index] for index in extras)]))
        data = joined(inst, names, good=True)
        whole = np.isfinite(data[: len(ica.ch_names)]).all(axis=0)
        data = data[:, _excerpt(np.flatnonzero(whole), self.rate)]
        info = self.mne.pick_info(inst.info, [inst.ch_names.index(name) for name in names])
        dead = ~(np.ptp(data, axis=1) > 0)
        info["bads"] = [name for name in np.array(names)[dead].tolist() if name not in ica.ch_names]
        self.raw = self.mne.io.RawArray(data, info)
        self.sources = filters(ica) @ data[: len(ica.ch_names)]
        self.sources -= self.sources.mean(axis=1, keepdims=True)
        self.patterns, self.layout = patterns(ica), scalp_layout(ica.info)
        self.frontal = near_the_eyes(ica.info)

    def _named(self, kind: str) -> list[str]:
        picks = self.mne.pick_types(self.raw.info, **{kind: True})
        return [self.raw.ch_names[index] for index in picks]

    @cached_property
    def _spectra(self) -> tuple[Array, Array]:
        """Frequencies, and each source's share of its power at them."""
        length = min(round(2 * self.rate), self.sources.shape[1])
        spectra = [welch(source, self.rate, nperseg=length) for source in self.sources]
        return spectra[0][0], np.array([power / power.sum() for _, power in spectra])

    def _strongest_electrode(self, component: int) -> str:
        electrodes = self.mne.pick_types(self.ica.info, eeg=True)
        pattern = self.patterns[electrodes, component]
        # About its median, a pattern is much the same under any reference.
        return str(self.ica.ch_names[electrodes[np.argmax(np.abs(pattern - np.median(pattern)))]])

    def eye(self) -> Iterator[tuple[int, str]]:
        names = eog = self._named("eog")
        if not eog:
            if not self.frontal:
                raise _NoEvidenceError("there is no EOG channel, and no electrode near the eyes")
            # Blinks show best in the middle, and glances at the sides.
            places = np.rint(np.array([0, 0.4, 0.6, 1]) * (len(self.frontal) - 1)).astype(int)
            names = [self.frontal[place] for place in np.unique(places)]
        outliers, scores = self.ica.find_bads_eog(self.raw, names)
        frequencies, shares = self._spectra
        for number, sizes in enumerate(np.abs(np.atleast_2d(scores)).T):
            if sizes.max() < (_WEAKEST_CORRELATION if number in outliers else _CLEAR_CORRELATION):
                continue
            reason = f"correlates {sizes.max():.2f} with {names[np.argmax(sizes)]}"
            if eog:
                yield number, reason
            # Electrodes also record the brain, so the component must look like the eyes too.
            elif (
                (peak := self._strongest_electrode(number)) in self.frontal
                and shares[number, frequencies <= 5].sum() > 0.5
                and kurtosis(self.sources[number]) > _LEAST_KURTOSIS
            ):
                yield number, f"{reason}, is strongest at {peak}, and comes in slow bursts"

    def heart(self) -> Iterator[tuple[int, str]]:
        name = next(iter(self._named("ecg")), None)
        if name is None and "meg" not in self.raw:
            raise _NoEvidenceError("there is no ECG channel, no MEG, and no ICLabel that suits")
        where = name or "the MEG"
        beats = len(self.mne.preprocessing.find_ecg_events(self.raw, ch_name=name)[0])
        if beats <= _BEATS_BY_CHANCE:
            raise _NoEvidenceError(f"{where} shows only {beats} beats")
        least = max(_HEART_SCORE, _BEATS_BY_CHANCE / beats)
        numbers, scores = self.ica.find_bads_ecg(self.raw, name, threshold=least)
        for number in numbers:
            yield int(number), f"is locked to the beats in {where} (score {scores[number]:.2f})"

    def muscle(self) -> Iterator[tuple[int, str]]:
        if self.highest < 30:
            raise _NoEvidenceError(f"the recording holds nothing above {self.highest:g} Hz")
        top = min(45, self.highest)
        energies = self.ica.get_components() ** 2
        half = energies.sum(axis=0) / 2
        if self.layout and self.layout["nchan"] <= _MOST_SENSORS_FOR_MUSCLE:
            parts = [ica.find_bads_muscle(raw, h_freq=top)[1] for ica, raw in self._stand_ins()]
            seen = energies[np.isin(self.ica.ch_names, self.layout.ch_names)].sum(axis=0) > half
            scores, evidence = np.concatenate(parts) * seen, "at the edge of the head"
        else:
            nowhere = self.raw.copy()
            for channel in nowhere.info["chs"]:
                channel["loc"][:3] = np.nan
            # Without positions, MNE judges by the slope of the spectrum alone.
            slopes = self.ica.find_bads_muscle(nowhere, h_freq=top)[1]
            focal = np.sort(energies, axis=0)[-max(2, len(energies) // 20) :].sum(axis=0) > half
            scores, evidence = slopes * focal, "on a few sensors"
        for number in np.flatnonzero(scores > _MUSCLE_SCORE).tolist():
            yield number, f"has a flat spectrum and lies {evidence} (score {scores[number]:.2f})"

    def line(self) -> Iterator[tuple[int, str]]:
        known = self.raw.info["line_freq"]
        possible = [hertz for hertz in ([known] if known else [50, 60]) if hertz < self.rate / 2]
        if not possible:
            raise _NoEvidenceError(f"the rate of {self.rate:g} Hz is too low")
        frequencies, shares = self._spectra
        for hertz in possible:
            harmonic = np.maximum(np.rint(frequencies / hertz), 1) * hertz
            hum = shares[:, np.abs(frequencies - harmonic) <= 1].sum(axis=1)
            for number in np.flatnonzero(hum > _HUM_SHARE).tolist():
                yield number, f"has {hum[number]:.0%} of its power at {hertz:g} Hz and harmonics"

    def _stand_ins(self) -> Iterator[tuple[Any, Any]]:
        """An ICA and its Raw for a few components at a time, on the sensors that have positions.

        MNE's muscle detector takes one type of sensor, and ICLabel an average reference. Neither
        may have the rank for all the components at once.
        """
        info = self.mne.create_info(self.layout.ch_names, self.rate, "eeg")
        places = {channel["ch_name"]: channel["loc"][:3] for channel in self.layout["chs"]}
        info.set_montage(self.mne.channels.make_dig_montage(places, coord_frame="head"))
        seen = self.patterns[[self.ica.ch_names.index(name) for name in info.ch_names]]
        seen = (seen - seen.mean(axis=0)) * self.sources.std(axis=1)
        noise = np.random.default_rng(0).standard_normal((len(seen), 2 * len(seen)))
        count = len(self.sources)
        for group in np.array_split(np.arange(count), -(-count // (len(seen) // 2))):
            ica = scaffold(info, noise, None, n_components=len(group))
            axes, ica.mixing_matrix_ = np.linalg.qr(seen[:, group] / np.abs(seen).max())
            ica.unmixing_matrix_ = np.linalg.pinv(ica.mixing_matrix_)
            ica.pca_components_[: len(group)] = axes.T
            ica.pca_mean_[:], ica.pre_whitener_[:] = 0, 1
            sources = self.sources[group] / self.sources[group].std(axis=1, keepdims=True)
            yield ica, self.mne.io.RawArray(seen[:, group] @ sources, info)

    def iclabel(self) -> Array | None:
        """Each component's chance of each class; None if ICLabel is absent or does not suit.

        It was trained on minutes of EEG from whole caps, and reads the spectrum well into gamma.
        """
        if (
            set(self.ica.info.get_channel_types()) - {"eog"} != {"eeg"}
            or not self.layout
            or self.layout["nchan"] < 19
            or self.highest < 50
            or self.raw.times[-1] < 60
        ):
            return None
        try:
            from mne_icalabel.iclabel import iclabel_label_components as label

            return np.vstack([label(raw, ica, inplace=False) for ica, raw in self._stand_ins()])
        except ImportError:  # It also needs ONNX Runtime or PyTorch.
            return None

    def with_iclabel(self, reasons: dict[int, str], kind: str, chances: Array) -> dict[int, str]:
        """Add what ICLabel is sure of, and spare what it takes for brain."""
        kept = {n: reason for n, reason in reasons.items() if chances[n, 0] < _ICLABEL_BRAIN}
        if kind not in _ICLABEL_CLASSES:  # It calls a component hum for a trace of it.
            return kept
        for number, chance in enumerate(chances[:, _ICLABEL_CLASSES.index(kind)]):
            plausible = kind != "eye" or self._strongest_electrode(number) in self.frontal
            if chance >= _ICLABEL_SURE and (plausible or number in kept):
                verdict = f"has a probability of {chance:.0%} by ICLabel"
                kept[number] = f"{kept[number]}; it {verdict}" if number in kept else verdict
        return kept
