import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.io import wavfile

import infomax
from infomax.cli import main
from infomax.io.sounds import read_sounds
from infomax.plot.signals import independent_components


def run(arguments, code=0):
    result = CliRunner().invoke(main, ["unmix", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def least_match(sources, found):
    n = sources.shape[1]
    return np.abs(np.corrcoef(sources.T, np.asarray(found).T)[:n, n:]).max(axis=1).min()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sources(rng):
    return rng.laplace(size=(4000, 3))


@pytest.fixture
def mixed(sources):
    return sources @ [[1, 0.5, 0.2], [0.4, 1, -0.6], [0.3, -0.2, 1]] / 20


@pytest.fixture
def table(mixed):
    frame = pl.DataFrame({"t": np.arange(4000) / 250, "a": mixed[:, 0], "note": "rest"})
    frame = frame.with_columns(b=mixed[:, 1], c=mixed[:, 2])
    frame.write_csv("in.csv")
    return frame


@pytest.fixture
def sounds(mixed):
    wavfile.write("a.wav", 8000, np.rint(mixed[:, :2] * 2**15).astype(np.int16))
    wavfile.write("b.wav", 8000, mixed[:, 2].astype(np.float32))


def test_a_table_keeps_its_clock_and_text(table, sources):
    found = pl.read_csv(io.StringIO(run("in.csv --model m.npz --figure f.png").stdout))
    assert found[:, :2].equals(table["t", "note"])
    assert least_match(sources, found[:, 2:]) > 0.995
    np.testing.assert_allclose(infomax.load("m.npz").transform(table), found[:, 2:], atol=1e-12)


def test_a_clock_may_have_gaps(table):
    table.with_columns(t=table["t"].clone().scatter(7, None)).write_csv("in.csv")
    assert run("in.csv").stdout.startswith("t,note,infomaxica0,")


def test_a_removed_component_leaves_the_table_otherwise_alone(table):
    run("in.csv --remove 1 -o out.csv --model m.npz")
    cleaned, model = pl.read_csv("out.csv"), infomax.load("m.npz")
    assert cleaned.columns == table.columns
    expected = model.transform(table) * [1, 0, 1]
    np.testing.assert_allclose(model.transform(cleaned), expected, atol=1e-9)


@pytest.mark.usefixtures("sounds")
def test_sounds_are_separated_into_one_file_or_several(sources):
    run("a.wav b.wav -o out.wav")
    run("a.wav b.wav -o part.wav --split")
    rate, found = wavfile.read("out.wav")
    assert rate == 8000
    assert least_match(sources, found) > 0.995
    np.testing.assert_array_equal(wavfile.read("part-2.wav")[1], found[:, 2])


@pytest.fixture
def voices(rng):
    return (
        rng.exponential(size=(60, 2)).repeat(800, axis=0) ** 2 * rng.normal(size=(48_000, 2)) / 99
    )


@pytest.mark.parametrize(("delay", "said"), [(0, "without delays"), (5, "with delays")])
def test_the_filter_that_separates_sound_better_is_chosen(voices, delay, said):
    a, b = voices.T
    wavfile.write("a.wav", 4000, np.c_[a + 0.8 * b, 0.7 * np.roll(a, delay) + np.roll(b, -delay)])
    result = run("a.wav -o out.wav --figure f.png --model m.npz")
    assert said in result.stderr
    assert "Warning" not in result.stderr
    assert least_match(voices, wavfile.read("out.wav")[1]) > 0.995
    assert ("still mixed" in run("a.wav -o out.wav --no-delays").stderr) == bool(delay)
    pl.DataFrame(voices[:9], ["a_1", "a_2"]).write_csv("t.csv")
    assert CliRunner().invoke(main, ["encode", "m.npz", "t.csv"]).exit_code == bool(delay)


@pytest.mark.usefixtures("table")
def test_several_starts_say_which_components_recur():
    assert "3 recur over the starts" in run("in.csv --starts 3 --figure f.png").stderr


@pytest.mark.parametrize(
    "stored", [np.uint8([128, 192]), np.int16([0, 2**14]), np.int32([0, 2**30]), np.array([0, 0.5])]
)
def test_every_wav_encoding_has_one_scale(stored):
    wavfile.write("x.wav", 8000, stored)
    assert read_sounds(["x.wav"]).samples.tolist() == [[0], [0.5]]


@pytest.mark.usefixtures("sounds")
def test_damaged_sounds_are_refused(tmp_path):
    whole = (tmp_path / "a.wav").read_bytes()
    for size in range(45):
        (tmp_path / "cut.wav").write_bytes(whole[:size])
        assert "cut.wav" in run("cut.wav", 1).stderr


@pytest.mark.usefixtures("sounds", "table")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("b.wav", "two or more channels"),
        ("a.wav fast.wav", "16000 Hz"),
        ("a.wav short.wav", "10 samples"),
        ("a.wav -o a.wav", "would replace"),
        ("a.wav x-1.wav -o x.wav --split", "would replace"),
        ("in.csv --remove 3", "no component 3"),
        ("in.csv -o .", "Cannot write"),
        ("in.csv -o out.wav", "Cannot write a table"),
    ],
)
def test_faults_are_sentences(arguments, message):
    wavfile.write("fast.wav", 16000, np.ones(4000))
    wavfile.write("short.wav", 8000, np.ones(10))
    wavfile.write("x-1.wav", 8000, np.ones(4000))
    assert message in run(arguments, 1).stderr


def test_the_figure_shows_a_one_sample_event(rng):
    sources = rng.normal(size=(50_000, 2))
    sources[12_345, 1] = 100
    line = independent_components(sources, np.eye(2), rate=1000).axes[0].lines[1]
    assert line.get_xdata()[np.argmin(line.get_ydata())] == pytest.approx(12.345, abs=0.1)
