import numpy as np
import pytest
from scipy.signal import lfilter

from infomax.io.recordings import near_the_eyes, scalp_layout
from infomax.io.recordings.channels import with_positions
from infomax.mne import artefacts, find_artefacts, fit_ica, remove_components
from infomax.plot import independent_components

mne = pytest.importorskip("mne")

NAMES = ["Fp1", "Fp2", "F7", "F8", "Fz", "T7", "T8", "C3", "C4", "Pz", "O1", "O2"]
RATE, LENGTH = 200, 8000
PLANTED = ["eye", "muscle", "heart", "line"]


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("error"):
        yield


def pulses(rng, mean_gap, shape):
    train = np.zeros(LENGTH)
    places = np.cumsum(rng.uniform(0.85, 1.15, 200) * mean_gap * RATE).astype(int)
    train[places[places < LENGTH]] = 1
    return np.convolve(train, shape, "same") + 0.01 * rng.normal(size=LENGTH)


@pytest.fixture
def sources(rng):
    rhythms = lfilter([1], [1, -1.5, 0.56], rng.laplace(size=(12, LENGTH)) ** 3)
    sources = rhythms / rhythms.std(axis=1, keepdims=True)
    sources[0] = 30 * pulses(rng, 3, np.hanning(60))
    sources[1] = 2 * rng.laplace(size=LENGTH)
    sources[2] = 10 * pulses(rng, 0.8, np.hanning(9))
    sources[3] = 3 * np.sin(2 * np.pi * 50 * np.arange(LENGTH) / RATE + 0.4)
    return sources


def recording(sources, extras=("eog", "ecg")):
    mixing = np.random.default_rng(1).normal(size=(12, 12))
    mixing[:4, 4:] *= 0.2
    mixing[:, 0] = [1, 1, 0.5, 0.5, 0.4, 0.1, 0.1, 0.1, 0.1, 0.05, 0, 0]
    mixing[:, 1] = np.array(NAMES) == "T7"
    data = [*mixing @ sources, *(sources[{"eog": 0, "ecg": 2}[kind]] for kind in extras)]
    info = mne.create_info([*NAMES, *extras], RATE, ["eeg"] * 12 + list(extras))
    return mne.io.RawArray(1e-5 * np.array(data), info).filter(1, None, "all")


def planted(found, ica, raw, sources):
    """Each artefact's kind, with the planted source that its component follows."""
    match = np.abs(np.corrcoef(ica.get_sources(raw).get_data(), sources)[:12, 12:])
    return {(artefact.kind, int(match[artefact.component].argmax())) for artefact in found}


@pytest.mark.parametrize("in_epochs", [False, True])
def test_each_planted_artefact_is_named_and_no_brain_source(sources, in_epochs):
    raw = recording(sources)
    ica = fit_ica(raw, random_state=0)
    inst = mne.make_fixed_length_epochs(raw, 4.0, preload=True) if in_epochs else raw
    found = find_artefacts(ica, inst)
    assert planted(found, ica, raw, sources) == set(zip(PLANTED, range(4), strict=True))
    assert ica.labels_ == {}


def test_frontal_electrodes_serve_for_an_eog_channel(sources):
    raw = recording(sources, extras=())
    ica = fit_ica(raw, random_state=0)
    with pytest.warns(UserWarning, match="Cannot look for heart"):
        found = find_artefacts(ica, raw, ["eye", "heart"])
    assert planted(found, ica, raw, sources) == {("eye", 0)}


def test_nothing_is_removed_from_a_recording_without_artefacts(sources, rng):
    sources[:4] = 0.1 * lfilter([1], [1, -1.5, 0.56], rng.laplace(size=(4, LENGTH)))
    raw = recording(sources, extras=())
    assert find_artefacts(fit_ica(raw, random_state=0), raw, ["eye", "muscle", "line"]) == []


def test_muscle_is_found_without_positions(sources):
    raw = recording(sources).rename_channels({name: f"E{n}" for n, name in enumerate(NAMES)})
    ica = fit_ica(raw, random_state=0)
    assert planted(find_artefacts(ica, raw, "muscle"), ica, raw, sources) == {("muscle", 1)}


def test_iclabel_adds_what_it_is_sure_of_and_spares_brain(sources, monkeypatch):
    raw = recording(sources, extras=())
    ica = fit_ica(raw, random_state=0)
    (muscle,) = find_artefacts(ica, raw, "muscle")
    other, chances = (muscle.component + 1) % 12, np.zeros((12, 7))
    chances[muscle.component, 0] = chances[other, 3] = 0.95
    monkeypatch.setattr(artefacts._Judge, "iclabel", lambda self: chances)
    (found,) = find_artefacts(ica, raw, ["muscle", "heart"])
    assert (found.component, found.kind) == (other, "heart")
    with pytest.warns(UserWarning, match="Cannot look for line"):  # ICLabel does not stand in.
        assert find_artefacts(ica, raw.resample(100), "line") == []


def test_removal_is_mnes_but_for_offsets_and_blanks(sources):
    raw = recording(sources)
    ica = fit_ica(raw, 10, random_state=0)
    expected = ica.apply(raw.copy(), exclude=[0, 3]).get_data()
    np.testing.assert_allclose(remove_components(ica, raw, [0, 3]).get_data(), expected, atol=1e-15)
    raw.apply_function(lambda values: values + 1, "all")
    raw[2, 77] = np.nan
    cleaned = remove_components(ica, raw, [0, 3]).get_data()
    np.testing.assert_array_equal(cleaned[:, 77], raw.get_data()[:, 77])
    np.testing.assert_allclose(cleaned[:, 78:] - 1, expected[:, 78:], atol=1e-7)


def test_positions_come_only_from_names_that_are_standard():
    clinical = mne.create_info([f"EEG {name.upper()}-REF" for name in NAMES], RATE, "eeg")
    assert [name[4:-4] for name in near_the_eyes(clinical)] == ["F7", "FP1", "FP2", "F8"]
    numbered = mne.create_info([f"{bank}{n}" for bank in "ABC" for n in range(1, 33)], RATE, "eeg")
    assert scalp_layout(numbered) is None


@pytest.mark.parametrize("kind", ["eeg", "mag"])
def test_scalp_maps_are_drawn_beside_other_channels(rng, kind):
    info = with_positions(mne.create_info([*NAMES, "EOG"], RATE, ["eeg"] * 12 + ["eog"]))
    if kind == "mag":
        mne.io.RawArray(np.zeros((13, 1)), info, copy=None).set_channel_types(
            dict.fromkeys(NAMES, "mag")
        )
    layout = scalp_layout(info)
    assert layout.get_channel_types() == [kind] * 12
    figure = independent_components(
        rng.normal(size=(100, 2)), rng.normal(size=(13, 2)), info.ch_names, scalp=layout
    )
    assert [len(head.images) for head in figure.axes[3].child_axes] == [1, 1]


def test_real_blinks_go_and_the_occipital_signal_stays(data_dir):
    raw = mne.io.read_raw(data_dir / "signals" / "eegmmidb_S001R04.edf", preload=True)
    ica = fit_ica(raw.filter(1, None), tol=1e-3, random_state=0)
    cleaned = remove_components(ica, raw, [a.component for a in find_artefacts(ica, raw, "eye")])
    before, after = (
        np.percentile(np.abs(inst.get_data(["Fpz.", "Oz.."])), 99.9, axis=1)
        for inst in (raw, cleaned)
    )
    assert after[0] < 0.4 * before[0]
    assert after[1] > 0.9 * before[1]
