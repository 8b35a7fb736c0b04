import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


def check_table(seen):
    assert seen["error"] < 1e-6
    assert seen["made"].median() == pytest.approx(seen["real"].median(), rel=0.1)


def check_blanks_and_odd_rows(seen):
    real = seen["real"]
    assert seen["odd"][seen["swapped"]].sum() >= 5
    assert np.mean(np.abs(seen["best"] - real)) < 0.5 * np.mean(np.abs(seen["mean"] - real))
    assert np.mean((seen["low"] <= real) & (real <= seen["high"])) > 0.8


def check_unmix_signals(seen):
    assert abs(np.corrcoef(seen["truth"]["hum"], seen["sources"][:, seen["hum"]])[0, 1]) > 0.99
    assert seen["fall"] > 10


def check_photograph_filters(seen):
    energy = np.sort(seen["ica"].components_ ** 2, axis=1)
    assert np.median(energy[:, -10:].sum(axis=1) / energy.sum(axis=1)) > 0.8  # They are localised.


def check_digit_map(seen):
    assert np.mean(seen["guesses"] == seen["test_digits"]) > 0.85


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_example_does_its_job_and_ends_in_a_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    globals()[f"check_{script.stem}"](runpy.run_path(str(script), run_name="__main__"))
    with Image.open(f"{script.stem}.png") as picture:
        assert np.asarray(picture.convert("L")).std() > 10
