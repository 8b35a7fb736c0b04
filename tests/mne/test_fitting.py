import numpy as np
import pytest

from infomax.mne import fit_ica

mne = pytest.importorskip("mne")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

NAMES = ["Fp1", "Fp2", "C3", "C4", "P3", "P4", "O1", "O2"]


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("warning"):
        yield


@pytest.fixture
def sources(rng):
    return rng.laplace(size=(8, 10_050))


def recording(data, names=NAMES, kinds="eeg"):
    raw = mne.io.RawArray(data, mne.create_info(names, 100, kinds), first_samp=700)
    return raw.filter(1, None, method="iir")


@pytest.fixture
def raw(sources, rng):
    data = np.vstack([1e-5 * rng.normal(size=(8, 8)) @ sources, np.zeros(sources.shape[1])])
    return recording(data, [*NAMES, "STI"], ["eeg"] * 8 + ["stim"]).set_montage("easycap-M1")


def least_match(sources, found):
    n = len(sources)
    return np.abs(np.corrcoef(sources, found)[:n, n:]).max(axis=1).min()


def reference(inst, n_components=None, noise_cov=None, **options):
    ica = mne.preprocessing.ICA(
        n_components, noise_cov=noise_cov, method="infomax", max_iter=1, random_state=0
    )
    return ica.fit(inst, **options)


def test_the_result_is_a_working_ica(raw, sources, tmp_path):
    before = raw.get_data()
    ica = fit_ica(raw, random_state=0)
    assert type(ica) is mne.preprocessing.ICA
    np.testing.assert_array_equal(raw.get_data(), before)
    found = ica.get_sources(raw).get_data()
    assert least_match(sources, found) > 0.97
    assert (np.diff(found.var(axis=1) * np.sum(ica.get_components() ** 2, axis=0)) < 0).all()
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), before, atol=1e-16)
    cleaned = ica.get_sources(ica.apply(raw.copy(), exclude=[2])).get_data()
    np.testing.assert_allclose(cleaned, found * (np.arange(8) != 2)[:, None], atol=1e-9)

    ica.save(tmp_path / "a-ica.fif")
    loaded = mne.preprocessing.read_ica(tmp_path / "a-ica.fif")
    np.testing.assert_allclose(loaded.get_sources(raw).get_data(), found, atol=1e-3)
    assert (loaded.n_iter_, loaded.fit_params["extended"]) == (ica.n_iter_, True)


def test_components_can_be_plotted(raw):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = fit_ica(raw, 3).plot_components(show=False, res=8)
    assert [axes.get_title() for axes in figure.axes] == ["ICA000", "ICA001", "ICA002"]
    plt.close(figure)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"picks": ["C3", "O2", "Fp1", "P4"]},
        {"picks": [0, 1, 2]},
        {"decim": 3},
        {"start": 2.0, "stop": 9000},
        {"reject_by_annotation": False},
        {"reject": {"eeg": 3.5e-4}, "decim": 3, "tstep": 1.0},
        {"flat": {"eeg": 1e-4}},
        {"n_components": 0.9},
    ],
    ids=str,
)
def test_the_same_samples_are_used_as_by_mne(raw, options):
    raw.info["bads"] = ["Fp2"]
    raw.annotations.append([20, 50], [5, 5], ["BAD_blink", "task"])
    ours, theirs = fit_ica(raw, **options), reference(raw, **options)
    for name in ("ch_names", "n_samples_", "n_components_", "current_fit", "reject_", "drop_inds_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    for name in ("pre_whitener_", "pca_mean_", "pca_explained_variance_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7)


def test_annotated_and_rejected_stretches_do_not_reach_the_fit(raw, sources, rng):
    noisy = raw.copy()
    noisy[:8, 2000:2400] = 1e-2 * rng.normal(size=(8, 400))
    by_size = fit_ica(noisy, reject={"eeg": 2e-3})
    by_mark = fit_ica(noisy.set_annotations(mne.Annotations(20, 4, "bad")))
    for ica in (by_size, by_mark):
        assert least_match(sources, ica.get_sources(raw).get_data()) > 0.97


def test_epochs_are_fitted(raw, sources):
    epochs = mne.make_fixed_length_epochs(raw, 2.0)
    ica = fit_ica(epochs, decim=2)
    assert (ica.current_fit, ica.n_samples_) == ("epochs", 5000)
    assert least_match(sources, ica.get_sources(raw).get_data()) > 0.97
    limit = np.median(np.ptp(epochs.get_data(), axis=2).max(axis=1))
    assert fit_ica(epochs, reject={"eeg": limit}).n_samples_ == 25 * 200
    assert ica.apply(epochs.load_data(), exclude=[0]).get_data().shape == (50, 9, 200)


@pytest.mark.parametrize("projection", [False, True])
def test_an_average_reference_lowers_the_rank(raw, projection):
    raw.set_eeg_reference(projection=projection).apply_proj()
    assert fit_ica(raw).n_components_ == 7
    with pytest.warns(UserWarning, match="rank 7"):
        ica = fit_ica(raw, 8)
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), raw.get_data(), atol=1e-15)


@pytest.mark.parametrize("with_covariance", [False, True])
def test_volts_and_teslas_are_fitted_together(sources, rng, with_covariance):
    data = np.repeat([1e-5, 1e-13], 4)[:, None] * (rng.normal(size=(8, 8)) @ sources)
    raw = recording(data, kinds=["eeg"] * 4 + ["mag"] * 4)
    noise = mne.make_ad_hoc_cov(raw.info) if with_covariance else None
    with mne.use_log_level("error"):
        ica = fit_ica(raw, 8, noise_cov=noise, verbose="error")
    assert least_match(sources, ica.get_sources(raw).get_data()) > 0.97


def test_a_spike_is_named_and_costs_no_component(raw, sources):
    spiked = raw.copy()
    spiked[2, 500] = 10.0
    with pytest.warns(UserWarning, match="row 500 .*'C3'"):
        ica = fit_ica(spiked)
    assert least_match(sources, ica.get_sources(raw).get_data()) > 0.97


def test_iclabel_finds_the_blinks_in_real_eeg(data_dir):
    icalabel = pytest.importorskip("mne_icalabel")
    raw = mne.io.read_raw_edf(data_dir / "signals" / "eegmmidb_S001R03.edf", preload=True)
    raw.rename_channels(lambda name: name.strip(".")).drop_channels(["T9", "T10"]).crop(0, 60)
    raw.set_montage("easycap-M1", match_case=False).filter(1, None).set_eeg_reference()
    ica = fit_ica(raw, 12, random_state=0)
    with pytest.warns(RuntimeWarning, match="between 1 and 100 Hz"):  # The rate is only 160 Hz.
        assert icalabel.label_components(raw, ica, "iclabel")["labels"][0] == "eye blink"


def test_faults_are_explained(raw):
    with pytest.raises(ValueError, match="No clean samples"):
        fit_ica(raw, reject={"eeg": 1e-9})
    with pytest.raises(ValueError, match="'EEG'"):
        fit_ica(raw, reject={"EEG": 1e-4})
    with pytest.raises(ValueError, match="two good channels"):
        fit_ica(raw, picks=["C3"])
    with pytest.raises(TypeError, match="Raw or Epochs"):
        fit_ica(raw.get_data())
    raw[3, 40] = np.nan
    with pytest.raises(ValueError, match="'C4' is nan at sample 40"):
        fit_ica(raw)


def test_limits_for_absent_types_are_accepted_as_by_mne(raw):
    limits = {"mag": 4e-12, "eeg": 3.5e-4}
    assert fit_ica(raw, reject=limits).n_samples_ == reference(raw, reject=limits).n_samples_


def test_stability_follows_mnes_order_of_components(rng):
    sources = np.vstack([rng.laplace(size=(3, 2000)), rng.normal(size=(17, 2000))])
    raw = recording(1e-5 * rng.normal(size=(20, 20)) @ sources, 20)
    ica = fit_ica(raw, n_starts=5, random_state=0)
    match = np.abs(np.corrcoef(sources[:3], ica.get_sources(raw).get_data())[:3, 3:])
    assert ica.stability_[match.argmax(axis=1)].min() > 0.9 > 0.7 > np.median(ica.stability_)
