"""`infomax unmix` on recordings. What it writes is read back by MNE alone."""

import io
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.io import loadmat, savemat

from infomax.cli import main
from infomax.io.recordings import Recording, read_recording, write_recording

mne = pytest.importorskip("mne")
edfio = pytest.importorskip("edfio")
pytestmark = pytest.mark.filterwarnings("ignore:.*naming conventions")

FORMATS = ["fif", "edf", "bdf", "vhdr", "set"]
EEG = ["Fp1", "Cz", "O2"]
EVENTS = [[101, 1], [503, 2], [997, 3], [1499, 100], [2003, 200]]
START = datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)


def run(arguments, code=0):
    result = CliRunner().invoke(main, ["unmix", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def read(path):
    return mne.io.read_raw(path, preload=True)


@pytest.fixture(autouse=True)
def _quietly_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def raw(rng):
    sources = rng.laplace(size=(3, 2550))
    sources[0] = 8 * np.convolve(np.arange(2550) % 400 == 200, np.hanning(60), "same")
    sources[0] += 0.05 * rng.normal(size=2550)
    data = np.zeros((6, 2550))
    data[:3] = 1e-5 * np.array([[3, 0.3, 0.2], [0.8, 1, -0.6], [0.1, -0.2, 1]]) @ sources + 1e-3
    data[3], data[4] = 1e-4 * sources[0], 1e-5 * rng.normal(size=2550)
    for sample, code in EVENTS:
        data[5, sample : sample + 5] = code
    names, kinds = [*EEG, "VEOG", "T7", "STI 014"], ["eeg"] * 3 + ["eog", "eeg", "stim"]
    raw = mne.io.RawArray(data, mne.create_info(names, 250, kinds), first_samp=750)
    raw.set_meas_date(START).info["bads"] = ["T7"]
    onsets = np.array([29, 571, 1153]) / 250
    raw.set_annotations(mne.Annotations(onsets, [0, 1, 0.4], ["go, left", "task", "BAD_move"]))
    raw.save("in.fif")
    return raw


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_a_cleaned_recording_loses_nothing_unsaid(raw, source, output):
    write_recording(Recording(raw), f"a.{source}")
    said = run(f"a.{source} --exclude T7 --remove 0 -o b.{output}").stderr
    before, after = read(f"a.{source}"), read(f"b.{output}")

    assert (after.ch_names, after.n_times, after.info["sfreq"]) == (raw.ch_names, 2550, 250)
    found = mne.find_events(after, "STI 014")[:, ::2] - [after.first_samp, 0]
    assert found.tolist() == EVENTS
    np.testing.assert_allclose(after.get_data([3, 4]), raw.get_data([3, 4]), atol=3e-8)
    change = np.linalg.svd(raw.get_data(EEG) - after.get_data(EEG), compute_uv=False)
    assert change[1] < 1e-3 * change[0]
    np.testing.assert_allclose(after.get_data(EEG).mean(1), raw.get_data(EEG).mean(1), rtol=1e-4)

    notes = after.annotations
    np.testing.assert_allclose((notes.onset - after.first_time) * 250, [29, 571, 1153], atol=0.01)
    np.testing.assert_allclose(notes.duration, [0, 1, 0.4], atol=1e-5)
    assert [text.split("/")[-1] for text in notes.description] == ["go, left", "task", "BAD_move"]
    assert after.get_data(reject_by_annotation="omit").shape[1] == 2450
    relabelled = list(notes.description) != list(before.annotations.description)
    assert relabelled == ("exact labels" in said)
    assert (after.info["bads"] != before.info["bads"]) == ("bad marks of 'T7'" in said)
    if source == "fif":
        assert (after.get_channel_types() != raw.get_channel_types()) == ("the types of" in said)
    if "set" in (source, output):
        assert (source != "set") == ("start time" in said)
    else:
        first = after.info["meas_date"] + timedelta(seconds=after.first_time)
        assert first == START + timedelta(seconds=3)


@pytest.mark.parametrize("output", FORMATS[1:])
def test_sources_are_the_same_in_every_format(raw, output):
    write_recording(Recording(raw), "a.edf")
    for suffix in ("fif", output):
        run(f"a.edf --components 2 -o s.{suffix}")
    np.testing.assert_allclose(read(f"s.{output}").get_data(), read("s.fif").get_data(), atol=1e-3)


def with_meg(raw):
    raw.set_channel_types({"Cz": "mag"}).apply_function(lambda values: 1e-8 * values, ["Cz"])


def with_wide_codes(raw):
    raw[5, 7:9] = 70_000


def with_a_spike(raw):
    raw[1, 7] = 10


@pytest.mark.parametrize(
    ("spoil", "output", "message"),
    [
        (with_meg, "edf", "MEG"),
        (with_meg, "bdf", "MEG"),
        (with_wide_codes, "edf", "codes from 0 to 70000"),
        (with_a_spike, "edf", "values of 'Cz'"),
        (lambda raw: raw.resample(600.615), "edf", "rate of 600.615 Hz"),
        (lambda raw: raw.rename_channels({"Cz": "a name of 20 letters"}), "bdf", "16 ASCII"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_the_fit(raw, spoil, output, message):
    spoil(raw)
    raw.save("in.fif", overwrite=True)
    said = run(f"in.fif --remove 0 -o out.{output}", 1).stderr
    assert message in said
    assert "Found" not in said
    assert [path.name for path in Path().iterdir()] == ["in.fif"]


@pytest.mark.parametrize(
    ("output", "code"), [("edf", 65_535), ("bdf", 70_000), ("set", 70_001), ("vhdr", 70_001)]
)
def test_large_trigger_codes_are_exact(raw, output, code):
    raw[5, 7:10] = code
    write_recording(Recording(raw), f"a.{output}")
    assert mne.find_events(read(f"a.{output}"), "STI 014")[0].tolist() == [7, 0, code]


def test_padding_is_named_and_marked(raw):
    raw.crop(0, 2502 / 250).save("in.fif", overwrite=True)
    assert "247 samples are added" in run("in.fif --remove 0 -o a.edf").stderr
    assert read("a.edf").annotations.description[-1] == "BAD_ACQ_SKIP"


def test_an_edf_keeps_what_mne_does_not_read(raw):
    def signal(values, rate, label, unit):
        return edfio.EdfSignal(
            values, rate, label=label, physical_dimension=unit, transducer_type="AgCl"
        )

    data = raw.get_data()[:, :2500]
    signals = [signal(1e3 * data[n], 250, f"EEG {EEG[n]}-REF", "mV") for n in range(3)]
    signals += [
        signal(1e6 * data[3], 250, "EOG left", "uV"),
        signal(90 + np.arange(10.0), 1, "O", "%"),
    ]
    edfio.Edf(signals, recording=edfio.Recording(equipment_code="amp7")).write("a.edf")
    assert "3 channels" in (said := run("a.edf --remove eye -o b.edf").stderr)
    assert "with EOG left" in said
    after = edfio.read_edf("b.edf")
    assert after.recording.equipment_code == "amp7"
    assert {signal.transducer_type for signal in after.signals} == {"AgCl"}
    np.testing.assert_array_equal(after.signals[4].data, signals[4].data)
    assert after.signals[0].data.std() < 0.3 * signals[0].data.std()


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_eeglab_file_keeps_what_mne_does_not_read(raw, wrapped):
    write_recording(Recording(raw), "a.set")
    fields = {key: value for key, value in loadmat("a.set").items() if key[0] != "_"}
    fields["data"].T.astype(np.float32).tofile("a.fdt")
    fields |= {"data": "a.fdt", "datfile": "a.fdt", "history": "pop_loadset"}
    savemat("a.set", {"EEG": fields} if wrapped else fields, appendmat=False)
    run("a.set --remove eye -o b.set")
    Path("a.fdt").unlink()
    after = loadmat("b.set", simplify_cells=True)
    assert after.get("EEG", after)["history"] == "pop_loadset"
    assert read("b.set").get_data("Fp1").std() < 0.3 * raw.get_data("Fp1").std()


def test_annotations_in_another_encoding_ask_for_it(raw):
    write_recording(Recording(raw), "a.edf")
    Path("a.edf").write_bytes(Path("a.edf").read_bytes().replace(b"task", b"t\xe2ch"))
    assert "--encoding latin1" in run("a.edf", 1).stderr
    for output in ("edf", "bdf"):
        assert "labels" not in run(f"a.edf --encoding latin1 --remove 0 -o b.{output}").stderr
    assert "tâch" in read("b.bdf").annotations.description


@pytest.mark.usefixtures("raw")
def test_a_table_of_sources_and_an_mne_model():
    found = pl.read_csv(io.StringIO(run("in.fif --model m-ica.fif --figure f.png").stdout))
    assert found.columns == ["time", "ICA000", "ICA001", "ICA002"]
    assert mne.preprocessing.read_ica("m-ica.fif").ch_names == EEG
    assert "ICA002" not in run("in.fif --exclude Cz").stdout


@pytest.mark.parametrize("suffix", ["fif", "set"])
def test_epochs_keep_their_events_and_baseline(raw, suffix):
    events = mne.make_fixed_length_events(raw, 7, duration=1.0)
    raw.set_annotations(None)
    epochs = mne.Epochs(raw, events, {"tone": 7}, -0.2, 0.796, preload=True)
    epochs.save("a-epo.fif")
    run(f"a-epo.fif --remove eye -o b-epo.{suffix}")
    after = read_recording(f"b-epo.{suffix}").signals
    assert (list(after.event_id), len(after), after.tmin) == (["tone"], len(epochs), -0.2)
    assert after.get_data("Fp1").std() < 0.3 * epochs.get_data("Fp1").std()
    np.testing.assert_allclose(after.get_data(EEG, tmax=0.004).mean(axis=2), 0, atol=1e-10)
    assert "holds no epochs" in run("a-epo.fif --remove eye -o b.edf", 1).stderr
    assert run("a-epo.fif").stdout.startswith("epoch,time,ICA000")


def test_a_study_is_cleaned_past_a_broken_file_and_shown_on_one_page(raw):
    for name in ("s1", "s2", "<b>"):
        Path(name).mkdir()
        raw.save(f"{name}/eeg.fif")
    Path("<b>/eeg.fif").write_text("broken")
    files = "<b>/eeg.fif s1/eeg.fif s2/eeg.fif"
    said = run(f"{files} --remove eye,heart -o out --model ica/{{name}}-ica.fif", 1).stderr
    assert said.count("Removing component 0 (eye)") == said.count("Cannot look for heart") == 2
    assert "1 of the 3 recordings failed" in said
    page = Path("out/report.html").read_text()
    assert page.count("with VEOG") == 2
    assert "<b>" not in page
    assert mne.preprocessing.read_ica("ica/s2/eeg-ica.fif").labels_["eog"] == [0]

    run("s2/eeg.fif --apply ica/s2/eeg-ica.fif -o again.fif")
    cleaned = read("out/s2/eeg.fif").get_data(EEG)
    np.testing.assert_allclose(read("again.fif").get_data(EEG), cleaned, atol=1e-9)


def test_blanks_in_a_bad_stretch_stay_where_they_are(raw):
    raw[1, 1160:1200] = np.nan
    raw.save("in.fif", overwrite=True)
    run("in.fif --remove eye -o out.fif --report r.html --figure f.png")
    cleaned = read("out.fif").get_data(EEG)
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(raw.get_data(EEG)))
    assert cleaned[0].std() < 0.3 * raw.get_data("Fp1").std()


def test_a_saved_ica_matches_channels_by_name(raw):
    run("in.fif --remove 0 -o clean.fif --model m-ica.fif")
    raw.copy().reorder_channels(raw.ch_names[::-1]).save("turned.fif")
    run("turned.fif --apply m-ica.fif -o a.fif")
    np.testing.assert_allclose(*(read(f).get_data(EEG) for f in ("a.fif", "clean.fif")), atol=1e-9)
    raw.copy().drop_channels("Cz").save("fewer.fif")
    assert "not here: 'Cz'" in run("fewer.fif --apply m-ica.fif", 1).stderr
    raw.info["bads"] = ["O2"]
    raw.save("marked.fif")
    assert "marked bad" in run("marked.fif --apply m-ica.fif", 1).stderr
    assert "cannot be read as an ICA" in run("marked.fif --apply in.fif", 1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.fif b.fif --remove eye -o one.fif", "give -o a folder"),
        ("in.fif b.fif --remove 0 -o out", "its own components"),
        ("in.fif b.fif --remove eye -o .", "would replace"),
        ("in.fif b.fif --remove eye -o out --figure f.png", "put {name}"),
        ("in.fif --remove ear", "eye,muscle,heart,line"),
        ("in.fif --report r.html", "needs --remove"),
        ("in.fif --columns Cz", "two good"),
    ],
)
def test_faults_are_sentences(raw, arguments, message):
    raw.save("b.fif")
    result = CliRunner().invoke(main, ["unmix", *arguments.split()], catch_exceptions=False)
    assert result.exit_code > 0
    assert message in result.stderr


@pytest.mark.usefixtures("raw")
def test_a_recordings_companion_files_are_not_replaced():
    run("in.fif --remove 0 -o a.vhdr")
    Path("a.vhdr").rename("b.vhdr")
    before = Path("a.eeg").read_bytes()
    assert "would replace" in run("b.vhdr --remove 1 -o a.vhdr", 1).stderr
    assert Path("a.eeg").read_bytes() == before


@pytest.mark.parametrize("suffix", FORMATS)
def test_damaged_recordings_are_refused(suffix):
    Path(f"x.{suffix}").write_text("not a recording")
    assert "cannot be read" in run(f"x.{suffix}", 1).stderr
