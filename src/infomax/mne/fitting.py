"""Fitting MNE's ICA object with the infomax solver."""

import math
import warnings
from typing import Any

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.extras import require
from infomax.core.messages import warn
from infomax.core.parallel import threads
from infomax.core.parameters import check_number
from infomax.filters.covariance import Moments, measure_moments
from infomax.filters.ica.estimator import InfomaxICA
from infomax.filters.span import find_span, leading_signs
from infomax.filters.spikes import find_spikes
from infomax.rows.blocks import ArrayRows, Rows

Limits = dict[str, float] | None


def fit_ica(
    inst: Any,
    n_components: int | float | None = None,
    *,
    picks: Any = None,
    start: int | float | None = None,
    stop: int | float | None = None,
    decim: int | None = None,
    reject: Limits = None,
    flat: Limits = None,
    tstep: float = 2.0,
    reject_by_annotation: bool = True,
    noise_cov: Any = None,
    extended: bool = True,
    orthogonal: bool = False,
    adaptive: bool = False,
    n_starts: int = 1,
    device: str = "cpu",
    tol: float = 1e-6,
    max_iter: int = 2000,
    reject_spikes: bool = True,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: Any = None,
) -> Any:
    """Fit Raw or Epochs with `InfomaxICA`, and return a fitted `mne.preprocessing.ICA`.

    The arguments up to `noise_cov` mean what they do in MNE's `ICA` and `ICA.fit`, and those from
    `extended` on what they do in `InfomaxICA`. Unlike MNE, `reject` and `flat` also drop epochs,
    and `n_components` is lowered to the data's rank. `inst` is left unchanged. The result also has
    `stability_`, which MNE does not save.

    Examples
    --------
    >>> import mne, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> signals = 1e-5 * rng.normal(size=(4, 4)) @ rng.laplace(size=(4, 5000))
    >>> raw = mne.io.RawArray(signals, mne.create_info(4, 250, "eeg"), verbose=False)
    >>> fit_ica(raw.filter(1, None, verbose=False), random_state=0).n_components_
    4
    """
    mne = require("mne", "mne")
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise TypeError(f"inst must be MNE's Raw or Epochs, not {type(inst).__name__}.")
    decim = 1 if decim is None else decim
    check_number("decim", decim, at_least=1, whole=True)
    check_number("tstep", tstep, above=0)
    is_raw = isinstance(inst, mne.io.BaseRaw)
    model = InfomaxICA(
        None,
        extended,
        orthogonal,
        tol,
        adaptive=adaptive,
        n_starts=n_starts,
        device=device,
        max_iter=max_iter,
        reject_spikes=False,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    model._settings()  # A bad one is refused before any work.

    with threads(n_jobs), mne.use_log_level("warning" if verbose is None else verbose):
        names = _picked_names(inst.info, picks)
        if is_raw:
            first, last = (
                inst.time_as_index(t)[0] if isinstance(t, float) else t for t in (start, stop)
            )
            omit = "omit" if reject_by_annotation else None
            data = inst.get_data(names, first or 0, last, omit)[:, ::decim]
            length = math.ceil(math.ceil(tstep * inst.info["sfreq"]) / decim)
        else:
            data, length = _joined_epochs(inst, names, decim, cropped=(start, stop) != (None, None))
        dropped: list[tuple[int, int]] = []
        if reject is not None or flat is not None:
            data, dropped = _clean_segments(data, length, inst, names, reject, flat)
        _check_samples(data, names)

        rows: Rows = ArrayRows(data.T)
        if reject_spikes:
            rows = find_spikes(rows, lambda index: repr(names[index])).mended
        moments = measure_moments(rows)
        ica = _principal_components(inst.info, names, moments, n_components, noise_cov)
        _unmix(ica, model, rows, moments.mean)

    ica.current_fit = "raw" if is_raw else "epochs"
    ica.reject_ = reject if is_raw or reject else inst.reject and dict(inst.reject)
    if is_raw and (reject is not None or flat is not None):
        ica.drop_inds_ = dropped
    ica.max_iter, ica.fit_params = max_iter, {"extended": extended, "max_iter": max_iter}
    return ica


def scaffold(info: Any, data: Array, picks: Any, **settings: Any) -> Any:
    """MNE's ICA after it has chosen channels and run its PCA, but taken no step of its solver."""
    mne = require("mne", "mne")
    ica = mne.preprocessing.ICA(method="infomax", max_iter=0, **settings)
    return ica.fit(mne.io.RawArray(data, info), picks=picks)


def _picked_names(info: Any, picks: Any) -> list[str]:
    """The channels that MNE's ICA would use. It also warns here of unfiltered data."""
    noise = np.random.default_rng(0).standard_normal((info["nchan"], 16))
    try:
        return list(scaffold(info, noise, picks, n_components=2).ch_names)
    except ValueError as error:
        if "len(picks)" in str(error):
            raise ValueError("ICA needs at least two good channels.") from None
        raise


def _joined_epochs(epochs: Any, names: list[str], decim: int, cropped: bool) -> tuple[Array, int]:
    """Channels x samples, and the samples in each epoch."""
    if cropped:
        raise ValueError("start and stop apply only to Raw. Crop the epochs instead.")
    if epochs.baseline is not None:
        warn(
            "The epochs are baseline-corrected, which harms ICA. Make them with baseline=None.",
            RuntimeWarning,
        )
    data = epochs.copy().get_data(names) if not epochs.preload else epochs.get_data(names)
    data = data[:, :, ::decim]
    return data.transpose(1, 0, 2).reshape(len(names), -1), data.shape[2]


def _clean_segments(
    data: Array, length: int, inst: Any, names: list[str], reject: Limits, flat: Limits
) -> tuple[Array, list[tuple[int, int]]]:
    """The whole segments whose peak-to-peak sizes are within limits, and the others' bounds."""
    reject, flat = reject or {}, flat or {}
    if unknown := {*reject, *flat} - set(require("mne", "mne").channel_indices_by_type(inst.info)):
        raise ValueError(f"reject or flat names {min(unknown)!r}, which is not a type of channel.")
    kinds = inst.get_channel_types(names)
    most = np.array([[reject.get(kind, np.inf)] for kind in kinds])
    least = np.array([[flat.get(kind, 0)] for kind in kinds])
    count = data.shape[1] // length
    segments = data[:, : count * length].reshape(len(data), count, length)
    sizes = np.ptp(segments, axis=2)
    judged = [name not in inst.info["bads"] for name in names]
    bad = ((sizes > most) | (sizes < least))[judged].any(axis=0)
    dropped = [(int(index) * length, (int(index) + 1) * length) for index in np.flatnonzero(bad)]
    return segments.compress(~bad, axis=1).reshape(len(data), -1), dropped


def _check_samples(data: Array, names: list[str]) -> None:
    if data.shape[1] < 2:
        raise ValueError("No clean samples are left to fit. Check reject, flat and annotations.")
    for name, channel in zip(names, data, strict=True):
        if len(faults := np.flatnonzero(~np.isfinite(channel))):
            raise ValueError(
                f"Channel {name!r} is {channel[faults[0]]} at sample {faults[0]} of those chosen "
                "for the fit. Mark it as bad, or use mne.preprocessing.annotate_nan."
            )


def _principal_components(
    info: Any, names: list[str], moments: Moments, n_components: int | float | None, noise_cov: Any
) -> Any:
    """MNE's ICA with its PCA done, on a few stand-in samples with the same mean and covariance."""
    span = find_span(moments, digitised=True)
    if span.rank < 2:
        raise ValueError(f"ICA needs two channels that differ. {span.describe_loss()}")
    if isinstance(n_components, int | np.integer) and span.rank < n_components <= len(names):
        loss = span.describe_loss(lambda index: repr(names[index]))
        warn(f"{loss} Fitting {span.rank} components.")
        n_components = span.rank

    half = np.zeros((len(names), len(names)))
    half[:, : span.rank] = span.generator * math.sqrt(len(names) * (1 - 1 / moments.count))
    stand_in = np.zeros((info["nchan"], 2 * len(names)))
    stand_in[[info["ch_names"].index(name) for name in names]] = (
        np.hstack([half, -half]) + moments.mean[:, None]
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The data has not been high-pass filtered")
        ica = scaffold(info, stand_in, names, n_components=n_components, noise_cov=noise_cov)
    ica.pca_explained_variance_ *= (1 - 1 / stand_in.shape[1]) / (1 - 1 / moments.count)
    ica.n_samples_, ica.n_components_ = moments.count, int(ica.n_components_)
    return ica


def _unmix(ica: Any, model: InfomaxICA, rows: Rows, mean: Array) -> None:
    """Fit `model` to the principal components, and store it in MNE's order of falling variance."""
    ica.unmixing_matrix_ = np.eye(ica.n_components_)
    to_principal = filters(ica).T
    model.fit(rows.map(lambda block: (block - mean) @ to_principal).collect())

    variances = model.components_**2 @ ica.pca_explained_variance_[: ica.n_components_]
    order = np.argsort(-variances * np.sum(model.mixing_**2, axis=0), kind="stable")
    signs = leading_signs(model.mixing_.T @ ica.pca_components_[: ica.n_components_])
    ica.unmixing_matrix_ = (model.components_ * signs[:, None])[order]
    ica.mixing_matrix_ = (model.mixing_ * signs)[:, order]
    ica.n_iter_ = model.n_iter_
    ica.stability_ = None if model.stability_ is None else model.stability_[order]


def filters(ica: Any) -> Array:
    """Components x channels: MNE's projectors, scaling, PCA and unmixing as one matrix."""
    count = len(ica.ch_names)
    impulses = require("mne", "mne").io.RawArray(np.eye(count, count + 1), ica.info)
    responses = ica.get_sources(impulses).get_data()
    return responses[:, :-1] - responses[:, -1:]


def patterns(ica: Any) -> Array:
    """Channels x components, in the channels' own units."""
    if ica.noise_cov is None:
        return ica.pre_whitener_ * ica.get_components()
    return np.linalg.pinv(ica.pre_whitener_, rcond=1e-14) @ ica.get_components()
