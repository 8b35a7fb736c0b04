"""Talkers in simulated rooms: InfomaxIVA beside pyroomacoustics' AuxIVA.

    pip install pyroomacoustics
    python benchmarks/rooms.py --seeds 100 110

A room's size, its microphones (10 cm apart) and its talkers' places are drawn from the seed.
Separation is the mean signal-to-interference ratio, after 512-tap filters as in BSS Eval.
"""

from harness import data_dir, print_table, timed  # isort: skip

import argparse
from functools import partial

import numpy as np
import pyroomacoustics as pra
import scipy.linalg
from scipy.io import wavfile
from scipy.optimize import linear_sum_assignment
from scipy.signal import correlate

from infomax import InfomaxIVA

RATE, TAPS = 16_000, 512


def talkers(count, rng, kind="speech"):
    paths = sorted((data_dir() / "signals").glob(f"{kind}*.wav"))
    voices = [wavfile.read(path)[1] for path in rng.permutation(paths)[:count]]
    return np.column_stack([np.roll(v, rng.integers(len(v))) / v.std() for v in voices])


def record(sources, rt60, rng):
    """The microphones, with a little noise, and each source as the first of them hears it."""
    count, size = sources.shape[1], rng.uniform([4, 4, 2.5], [7, 6, 3.2])
    absorption, order = pra.inverse_sabine(rt60, size) if rt60 else (1.0, 0)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=order)
    middle = size * [0.5, 0.35, 0] + [0, 0, 1.4]
    room.add_microphone_array(middle[:, None] + np.outer([0.1, 0, 0], np.arange(count)))
    angles = np.pi * (np.arange(count) + rng.uniform(0.25, 0.75, count)) / count
    for source, angle in zip(sources.T, angles, strict=True):
        offset = rng.uniform(1, 1.8) * np.array([np.cos(angle), np.sin(angle), 0.1])
        room.add_source(middle + offset, signal=source)
    images = room.simulate(return_premix=True)[:, :, : len(sources)]
    mixed = images.sum(axis=0).T
    return mixed + 1e-3 * mixed.std() * rng.normal(size=mixed.shape), images[:, 0].T


def separation(truth, found):
    """In decibels."""

    def lags(a, b):
        return correlate(a, b, method="fft")[len(a) - TAPS : len(a) + TAPS - 1]

    def toeplitz(values):
        return scipy.linalg.toeplitz(values[TAPS - 1 :], values[TAPS - 1 :: -1])

    grams = [[toeplitz(lags(b, a)) for b in truth.T] for a in truth.T]
    cross = np.array([[lags(y, s)[TAPS - 1 :] for y in found.T] for s in truth.T]).swapaxes(1, 2)

    def explained(gram, products):
        return np.sum(products * np.linalg.solve(gram, products), axis=0)

    total = explained(np.block(grams), np.vstack(cross))
    own = np.array([explained(grams[k][k], cross[k]) for k in range(len(grams))])
    ratios = 10 * np.log10(own / np.maximum(total - own, 1e-12 * total))
    return ratios[linear_sum_assignment(ratios, maximize=True)].mean()


def auxiva(mixed, model="laplace", frame=2048):
    hop, window = frame // 2, pra.hann(frame)
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    spectra = pra.transform.stft.analysis(np.pad(mixed, ((0, frame), (0, 0))), frame, hop, window)
    outputs = pra.bss.auxiva(spectra, n_iter=30, model=model)
    return pra.transform.stft.synthesis(outputs, frame, hop, dual)[frame - hop :][: len(mixed)]


METHODS = {
    "AuxIVA": auxiva,
    "AuxIVA, Gaussian, 4,096": partial(auxiva, model="gauss", frame=4096),
    "InfomaxIVA": lambda mixed: InfomaxIVA().fit_transform(mixed),
}


def contest(count, rt60, seeds):
    results = {name: [] for name in METHODS}
    for seed in seeds:
        rng = np.random.default_rng([seed, count, round(10 * rt60)])
        mixed, truth = record(talkers(count, rng), rt60, rng)
        for name, method in METHODS.items():
            found, seconds = timed(partial(method, mixed), repeats=2)
            results[name].append((separation(truth, found), seconds))
    row = {"talkers": count, "RT60": rt60}
    for name, runs in results.items():
        decibels, seconds = np.transpose(runs)
        row[name] = f"{decibels.mean():.1f} dB (least {decibels.min():.1f}), {seconds.mean():.3f} s"
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 110], help="a range")
    seeds = range(*parser.parse_args().seeds)
    print_table([contest(count, rt60, seeds) for count in (2, 3) for rt60 in (0, 0.2, 0.4)])
