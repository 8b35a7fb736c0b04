"""Short-time spectra: frames that overlap by half, under a sine window."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from infomax.core.aliases import Array
from infomax.core.parallel import visit
from infomax.rows.blocks import spans

_STRETCH_VALUES = 2**20
_FRAMES_TO_JUDGE = 500
# Levels this far under a frequency's mean count as silence.
_SILENCE = 1e-6


def _window(length: int) -> Array:
    """Its squares, half a frame apart, add up to 1."""
    return np.sin(np.pi * (np.arange(length) + 0.5) / length)


def sample_spectra(signals: Array, length: int, most: int) -> Array:
    """Frequencies x channels x frames, of up to `most` frames spread evenly over the signals."""
    signals = np.pad(signals, ((0, max(length - len(signals), 0)), (0, 0)))
    count = min((len(signals) - length) // (length // 2) + 1, most)
    starts = np.linspace(0, len(signals) - length, count).astype(int)
    frames = sliding_window_view(signals, length, axis=0)[starts]
    frames = frames - frames.mean(axis=(0, 2), keepdims=True)
    frames *= _window(length) / (np.abs(frames).max() or 1)
    return np.ascontiguousarray(scipy.fft.rfft(frames.astype(np.float32)).T)


def filter_spectra(signals: Array, matrices: Array) -> Array:
    """Signals (time x channels) through a matrix (outputs x channels) for each frequency."""
    hop, n_outputs = len(matrices) - 1, matrices.shape[1]
    window, n_hops = _window(2 * hop), -(-len(signals) // hop)
    weights = np.ascontiguousarray(matrices.transpose(2, 1, 0))
    result = np.empty((n_hops, hop, n_outputs))

    def fill(span: slice) -> None:
        first, last = (span.start - 1) * hop, (span.stop + 1) * hop
        margins = (max(-first, 0), max(last - len(signals), 0))
        part = np.pad(signals[max(first, 0) : last].T, ((0, 0), margins))
        spectra = scipy.fft.rfft(sliding_window_view(part, 2 * hop, axis=1)[:, ::hop] * window)
        outputs = sum(w[:, None] * spectrum for w, spectrum in zip(weights, spectra, strict=True))
        frames = scipy.fft.irfft(outputs) * window
        result[span] = (frames[:, :-1, hop:] + frames[:, 1:, :hop]).transpose(1, 2, 0)

    visit(fill, spans(n_hops, max(_STRETCH_VALUES // (hop * signals.shape[1]), 8)), lambda _: None)
    return result.reshape(-1, n_outputs)[: len(signals)]


def shared_information(signals: Array, length: int) -> float:
    """How far sounds rise and fall together: the nats shared by their levels at one frequency.

    Levels are logarithms of power, taken to be jointly normal. Louder frequencies count for more.
    """
    power = np.abs(sample_spectra(signals, length, _FRAMES_TO_JUDGE)).astype(float) ** 2
    totals = power.sum(axis=(0, 2))
    if np.count_nonzero(totals) < 2 or power.shape[2] <= 2 * len(totals):
        return 0.0
    power = power[:, totals > 0] / totals[totals > 0, None]
    loudness = power.mean(axis=2, keepdims=True)
    levels = np.log(power + _SILENCE * loudness + 1e-300)
    levels -= levels.mean(axis=2, keepdims=True)
    levels /= np.maximum(np.linalg.norm(levels, axis=2, keepdims=True), 1e-9)
    correlations = levels @ levels.mT
    correlations[:, *np.diag_indices(power.shape[1])] = 1 + 1e-5
    shared = -np.linalg.slogdet(correlations)[1] / 2
    return float(np.average(shared, weights=np.sqrt(loudness).sum(axis=(1, 2))))
