"""What `infomax unmix --remove eye` does to real blinks, beside MNE's own recipe.

    pip install python-picard
    python benchmarks/artefacts.py    # --alone leaves out the peer.

Sizes are taken above 1 Hz, and averaged over Fp1, Fpz and Fp2, or over O1, Oz and O2. A blink is a
frontal peak above 200 µV before cleaning. A channel's peaks are the 99.9th percentile of its size.
"""

from harness import data_dir, print_table, timed  # isort: skip

import sys
import tempfile
from pathlib import Path

import mne
import numpy as np
from click.testing import CliRunner
from scipy.signal import find_peaks

from infomax.cli import main

FRONTAL, OCCIPITAL = ["Fp1.", "Fpz.", "Fp2."], ["O1..", "Oz..", "O2.."]


def ours(path, cleaned):
    result = CliRunner().invoke(main, ["unmix", str(path), "-o", str(cleaned), "--remove", "eye"])
    assert result.exit_code == 0, result.output
    return result.stderr.count("Removing")


def mne_recipe(path, cleaned):
    raw = mne.io.read_raw(path, preload=True)
    fitted = raw.copy().filter(1, None)
    settings = {"ortho": False, "extended": True}
    ica = mne.preprocessing.ICA(method="picard", fit_params=settings, random_state=0).fit(fitted)
    ica.exclude = ica.find_bads_eog(fitted, ["Fp1.", "Fp2."])[0]
    ica.apply(raw).export(cleaned, overwrite=True)
    return len(ica.exclude)


def sizes(raw, blinks):
    frontal, occipital = np.abs(raw.get_data(FRONTAL)), np.abs(raw.get_data(OCCIPITAL))
    peaks = [np.percentile(channels, 99.9, axis=1).mean() for channels in (frontal, occipital)]
    return np.array([frontal[:, blinks].mean(), frontal.max(axis=1).mean(), *peaks])


def contest(path, method, cleaned):
    removed, seconds = timed(lambda: method(path, cleaned))
    before, after = (mne.io.read_raw(p, preload=True).filter(1, None) for p in (path, cleaned))
    blinks = find_peaks(before.get_data(FRONTAL).mean(axis=0), height=2e-4, distance=80)[0]
    at_blinks, largest, frontal, occipital = sizes(after, blinks) / sizes(before, blinks)
    return {
        "run": path.stem[-2:],
        "method": method.__name__,
        "components removed": removed,
        "blinks fall": f"{1 - at_blinks:.0%}",
        "largest value falls": f"{1 - largest:.0%}",
        "frontal peaks fall": f"{1 - frontal:.0%}",
        "occipital peaks kept": f"{occipital:.0%}",
        "seconds": seconds,
    }


if __name__ == "__main__":
    mne.set_log_level("error")
    paths = sorted((data_dir() / "signals").glob("*.edf"))
    methods = [ours] if "--alone" in sys.argv else [ours, mne_recipe]
    with tempfile.TemporaryDirectory() as folder:
        cleaned = Path(folder) / "cleaned.edf"
        ours(paths[0], cleaned)  # Imports are not timed.
        print_table([contest(path, method, cleaned) for method in methods for path in paths])
