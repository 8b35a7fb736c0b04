import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile
from scipy.signal import fftconvolve

import infomax
from infomax import InfomaxIVA
from infomax.filters.iva import solver
from infomax.filters.iva.spectra import filter_spectra


def room(sources, rng, n_microphones, echo=200):
    """Sources x time x microphones: a direct path of its own length to each, then dying echoes."""
    shape = (sources.shape[1], echo, n_microphones)
    paths = 0.04 * rng.normal(size=shape) * np.exp(-5 * np.arange(echo) / echo)[:, None]
    for source, microphone in np.ndindex(shape[::2]):
        paths[source, 8 + (2 * source - 1) * microphone, microphone] = 1
    return fftconvolve(sources.T[:, :, None], paths, axes=1)[:, : len(sources)]


def least_decibels(truth, found):
    errors = np.sum((truth[:, :, None] - found) ** 2, axis=1).min(axis=1)
    return np.min(10 * np.log10(np.sum(truth**2, axis=1) / errors))


@pytest.fixture
def images(rng):
    bursts = rng.exponential(size=(40, 3)).repeat(2000, axis=0) ** 2
    return room(bursts * rng.normal(size=bursts.shape), rng, 3, echo=60)


def test_each_source_comes_out_as_the_first_microphone_hears_it(images):
    X = images.sum(axis=0) + 5
    model = InfomaxIVA(frame_length=1024).fit(X)
    found = model.transform(X)
    assert least_decibels(images[:, :, 0], found) > 15
    assert (np.diff(found.std(axis=0)) < 0).all()
    np.testing.assert_allclose(found.sum(axis=1), X[:, 0] - X[:, 0].mean(), atol=1e-8)
    loudest = np.argmax(images[:, :, 0].std(axis=1))
    error = model.remove(X, 0) - (X - images[loudest])
    assert error.std() < 0.15 * images[loudest].std()


def test_real_voices_are_separated(data_dir, rng):
    paths = sorted((data_dir / "signals").glob("speech*.wav"))[:2]
    images = room(np.column_stack([wavfile.read(path)[1] for path in paths]), rng, 2)
    assert least_decibels(images[:, :, 0], InfomaxIVA().fit_transform(images.sum(axis=0))) > 15


@pytest.mark.parametrize("spare", ["dead", "repeated", "working"])
def test_a_spare_microphone_does_no_harm(images, spare):
    X = images[:2].sum(axis=0)
    extra = {"dead": 0 * X[:, 0], "repeated": X[:, 0], "working": X[:, 2]}[spare]
    X = np.c_[extra, X[:, :2]] if spare == "dead" else np.c_[X[:, :2], extra]
    assert least_decibels(images[:2, :, 0], InfomaxIVA(2, frame_length=1024).fit_transform(X)) > 15


def test_units_threads_and_files_change_nothing(images, tmp_path):
    X = images.sum(axis=0)[:20_000]
    model = InfomaxIVA(n_steps=6, n_jobs=1).fit(X)
    infomax.save(InfomaxIVA(n_steps=6, n_jobs=3).fit(X * 2.0**-80), tmp_path / "m.npz")
    np.testing.assert_array_equal(infomax.load(tmp_path / "m.npz").transform(X), model.transform(X))


@given(n_rows=st.integers(1, 300), hop=st.integers(1, 20))
def test_a_matrix_that_is_the_same_at_every_frequency_acts_on_each_sample(n_rows, hop):
    rng = np.random.default_rng(hop)
    X, matrix = rng.normal(size=(n_rows, 3)), rng.normal(size=(2, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("infomax.filters.iva.spectra._STRETCH_VALUES", 1)
        found = filter_spectra(X, np.tile(matrix, (hop + 1, 1, 1)))
    np.testing.assert_allclose(found, X @ matrix.T, atol=1e-12)


def test_a_sweep_is_iterative_projection(rng):
    spectra, start = rng.normal(size=(2, 4, 3, 30, 2)).view(complex)[..., 0]
    weights, votes = rng.uniform(size=(3, 30)).astype(np.float32), rng.uniform(size=4)
    expected, found = start[:, :, :3].copy(), start[:, :, :3].copy()
    for k in range(3):
        covariance = (spectra * weights[k]) @ spectra.conj().mT
        row = np.linalg.inv(expected @ covariance)[:, :, k : k + 1]
        expected[:, k] = (row.conj() / np.sqrt(row.conj().mT @ covariance @ row))[:, :, 0]
    power = solver._sweep(solver._products(np.ascontiguousarray(spectra)), weights, votes, found)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(
        power, np.tensordot(votes, np.abs(found @ spectra) ** 2, 1), atol=1e-5
    )


@pytest.mark.parametrize("shape", [(2, 2), (9, 3), (500, 1), (40, 16)])
def test_tiny_recordings_give_a_usable_filter(rng, shape):
    X = rng.normal(size=shape)
    found = InfomaxIVA().fit_transform(X)
    np.testing.assert_allclose(found.sum(axis=1), X[:, 0] - X[:, 0].mean(), atol=1e-5)


def test_silence_is_refused():
    with pytest.raises(ValueError, match="flat"):
        InfomaxIVA().fit(np.ones((999, 2)))
