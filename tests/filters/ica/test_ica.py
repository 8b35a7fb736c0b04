import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import wavfile
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import infomax
from infomax import InfomaxICA


def fit(X, **settings):
    return InfomaxICA(**{"random_state": 0} | settings).fit(X)


def least_match(sources, found):
    n = sources.shape[1]
    return np.abs(np.corrcoef(sources.T, found.T)[:n, n:]).max(axis=1).min()


def relative_gradient(model, X):
    Y, kinds = model.transform(X), model.density_.kinds
    scores = np.where(kinds == 0, np.tanh(Y), Y + kinds * np.tanh(Y))
    gradient = scores.T @ Y / len(Y) - np.eye(Y.shape[1])
    return np.abs((gradient - gradient.T) / 2 if model.orthogonal else gradient).max()


@pytest.fixture
def sources(rng):
    n = 10_000
    hum = np.sin(0.3 * np.arange(n))
    return np.column_stack(
        [rng.laplace(size=n), rng.standard_t(5, n), rng.uniform(-1, 1, n), hum, rng.laplace(size=n)]
    )


@pytest.fixture
def X(sources, rng):
    return sources @ rng.normal(size=(5, 5))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([InfomaxICA(random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("orthogonal", [False, True])
@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_sources_of_both_kinds_are_recovered(sources, X, orthogonal, adaptive, seed):
    model = fit(X, orthogonal=orthogonal, adaptive=adaptive, random_state=seed)
    assert model.converged_
    assert least_match(sources, model.transform(X)) > 0.997
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-10)


@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-7, 1e-11])
@pytest.mark.parametrize("settings", [{}, {"extended": False}, {"orthogonal": True}])
def test_convergence_means_a_gradient_below_tol(X, tol, settings):
    model = fit(X, tol=tol, **settings)
    assert model.converged_
    assert relative_gradient(model, X) < tol


def test_orthogonal_sources_are_white(X):
    np.testing.assert_allclose(
        np.cov(fit(X, orthogonal=True).transform(X).T, bias=True), np.eye(5), atol=1e-10
    )


def test_the_plain_likelihood_is_that_of_hyperbolic_secant_sources(X):
    model = fit(X, extended=False)
    expected = stats.hypsecant.logpdf(model.transform(X)).sum(axis=1)
    expected += np.linalg.slogdet(model.components_)[1]
    np.testing.assert_allclose(model.score_samples(X), expected)
    assert model.score_samples(X[:1])[0] == pytest.approx(expected[0])


def test_adaptive_densities_separate_sources_that_are_only_skewed(rng):
    sources = stats.beta(2, 5.5).rvs((20_000, 4), random_state=rng)  # Kurtosis is near 0.
    X = sources @ rng.normal(size=(4, 4))
    adaptive, fixed = fit(X[::2], adaptive=True), fit(X[::2])
    assert least_match(sources, adaptive.transform(X)) > 0.995
    assert adaptive.score(X[1::2]) > fixed.score(X[1::2]) + 0.2


@pytest.mark.parametrize("kind", ["silent", "binary", "cauchy"])
def test_adaptive_densities_cope_with_spiky_distributions(rng, kind):
    sources = {
        "silent": rng.normal(size=(5000, 4)) * (rng.random((5000, 4)) < 0.05),
        "binary": rng.choice([-1.0, 1.0], (5000, 4)),
        "cauchy": rng.standard_cauchy((5000, 4)),
    }[kind]
    X = sources @ rng.normal(size=(4, 4))
    model = fit(X, adaptive=True, reject_spikes=False)
    assert model.converged_
    assert least_match(sources, model.transform(X)) > 0.999


def test_information_removed_matches_a_closed_form(rng):
    # Sums and differences of two uniform sources are triangular: I = 1 − log 2.
    X = rng.uniform(-1, 1, (50_000, 2)) @ [[1, 1], [1, -1]]
    model = fit(X)
    assert model.information_removed(X) == pytest.approx(1 - np.log(2), abs=0.025)
    assert model.information_removed(X, "bits") == model.information_removed(X) / np.log(2)
    twice = np.column_stack([X, 5 * X[:, 0]])
    assert fit(twice, n_components=2).information_removed(twice) == pytest.approx(
        model.information_removed(X), abs=1e-4
    )


@pytest.mark.parametrize("n_components", [5, 0.99])
def test_dimension_reduction_keeps_the_sources(sources, rng, n_components):
    X = sources @ rng.normal(size=(5, 30)) + 0.02 * rng.normal(size=(len(sources), 30))
    model = fit(X, n_components=n_components)
    assert model.components_.shape == (5, 30)
    assert least_match(sources, model.transform(X)) > 0.997
    np.testing.assert_allclose(model.remove(X, []), X, atol=1e-12)
    assert model.remove(X, range(5)).std(axis=0).mean() == pytest.approx(0.02, rel=0.1)


def test_removing_a_component_removes_its_source_alone(sources, rng):
    mixing = rng.normal(size=(5, 5))
    X = sources @ mixing
    model = fit(X)
    hum = np.argmax(np.abs(model.transform(X).T @ sources[:, 3]))
    error = model.remove(X, hum) - (X - np.outer(sources[:, 3], mixing[3]))
    assert error.std() < 0.05 * np.outer(sources[:, 3], mixing[3]).std()
    with pytest.raises(ValueError, match="no component 5"):
        model.remove(X, [0, 5])


@pytest.mark.parametrize("settings", [{}, {"orthogonal": True}, {"extended": False}])
def test_a_warm_start_has_nothing_left_to_do(X, settings):
    model = fit(X, warm_start=True, **settings)
    before = model.components_
    assert model.fit(X).n_iter_ == 1
    np.testing.assert_allclose(model.components_, before, atol=1e-4)
    np.testing.assert_allclose(model.fit(X * 1e-6).components_ * 1e-6, before, atol=1e-3)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(n_components=3).fit(X)


@pytest.mark.parametrize("adaptive", [False, True])
def test_models_survive_files_and_pickles(X, tmp_path, adaptive):
    model = fit(X, adaptive=adaptive)
    infomax.save(model, tmp_path / "ica.npz")
    for copy in (infomax.load(tmp_path / "ica.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.score_samples(X), model.score_samples(X))


def test_threads_do_not_change_the_result(rng):
    X = rng.laplace(size=(12_000, 24)) @ rng.normal(size=(24, 24))
    np.testing.assert_array_equal(fit(X, n_jobs=1).components_, fit(X, n_jobs=3).components_)


def test_several_starts_keep_the_likeliest_and_tell_sources_from_noise(rng):
    sources = np.hstack([rng.laplace(size=(3000, 4)), rng.normal(size=(3000, 12))])
    X = sources @ rng.normal(size=(16, 16))
    single, several = fit(X), fit(X, n_starts=6)
    assert single.stability_ is None
    assert several.score(X) > single.score(X)
    real = np.abs(np.corrcoef(several.transform(X).T, sources.T[:4])[:16, 16:]).max(axis=1) > 0.9
    assert several.stability_[real].min() > 0.9
    assert np.median(several.stability_[~real]) < 0.7
    np.testing.assert_array_equal(fit(X, n_starts=6, n_jobs=3).stability_, several.stability_)


@pytest.mark.parametrize("seed", range(3))
def test_a_hum_does_not_hide_among_nearly_normal_sources(rng, seed):
    sources = rng.standard_t(12, (4000, 24)) * np.exp(0.25 * rng.normal(size=(4000, 1)))
    sources[:, 0] = np.sin(0.3 * np.arange(4000))
    X = sources @ rng.normal(size=(24, 24))
    assert least_match(sources[:, :1], fit(X, random_state=seed).transform(X)) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_many_mildly_flat_sources_are_all_found(seed):
    rng, shape = np.random.default_rng(seed), (30_000, 64)
    sources = np.where(np.arange(64) % 2, rng.standard_t(8, shape), rng.beta(4, 4, shape))
    X = sources @ rng.normal(size=(64, 64))
    assert least_match(sources, fit(X, tol=1e-4, random_state=seed).transform(X)) > 0.95


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_average_reference_makes_no_ghost(sources, rng, dtype):
    X = (sources @ rng.normal(size=(5, 6)) + 1e-2 * rng.normal(size=(len(sources), 6))).astype(
        dtype
    )
    X -= X.mean(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="rank 5"):
        model = fit(X)
    assert least_match(sources, model.transform(X)) > 0.99
    back = model.inverse_transform(model.transform(X))
    np.testing.assert_allclose(back, X, atol=200 * np.finfo(dtype).eps * np.abs(X).max())


def test_flat_and_duplicated_channels_are_named(sources, X):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(dead=3.0, twin=X[:, 1])
    with pytest.warns(UserWarning, match="'dead' is flat.*'twin' duplicates column 'b'"):
        model = fit(frame)
    assert least_match(sources, model.transform(frame)) > 0.997
    assert np.isfinite(model.score(frame))


@pytest.mark.parametrize("n_components", [None, 3])
@pytest.mark.parametrize("units", [[1e-13] * 5, [1e-5, 1e-13, 1e-5, 1e-13, 1e9]])
def test_units_do_not_change_the_sources(X, units, n_components):
    plain, scaled = (fit(data, n_components=n_components) for data in (X, X * units))
    np.testing.assert_allclose(scaled.transform(X * units), plain.transform(X), atol=1e-3)
    if n_components is None:
        assert scaled.score(X * units) == pytest.approx(plain.score(X) - np.log(units).sum())


def test_integers_and_offsets_are_as_floats(X):
    whole = np.rint(X * (30_000 / np.abs(X).max())).astype(np.int16)
    expected = fit(whole.astype(float)).transform(whole)
    np.testing.assert_allclose(fit(whole).transform(whole), expected, atol=1e-9)
    np.testing.assert_allclose(fit(whole + 1e12).transform(whole + 1e12), expected, atol=1e-3)


def test_a_blank_is_located(X):
    X[17, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 17 .*column 3"):
        fit(X)


@pytest.mark.parametrize("columns", [2, slice(None)])
@pytest.mark.parametrize("size", [1e3, 1e6, -1e12])
def test_separation_survives_a_spike_which_is_named(sources, X, columns, size):
    spiked = X.copy()
    spiked[1234, columns] = size
    with pytest.warns(UserWarning, match="spikes.* row 1234 "):
        model = fit(spiked)
    assert least_match(sources, model.transform(X)) > 0.997


def test_separation_survives_a_burst_on_one_channel(sources, X):
    faulty = X.copy()
    faulty[500:560, 1] = 1e5
    with pytest.warns(UserWarning, match="rows 500, .* and 50 more .*column 1.*left out"):
        assert least_match(sources, fit(faulty).transform(X)) > 0.997


def test_a_sparse_source_is_kept(sources, rng):
    sources[:, 0] = 0
    sources[::150, 0] = 300
    X = sources @ rng.normal(size=(5, 5))
    with pytest.warns(UserWarning, match="they were kept"):
        assert least_match(sources, fit(X).transform(X)) > 0.997


def test_running_out_of_steps_warns(X):
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        model = fit(X, max_iter=2)
    assert (model.converged_, model.n_iter_) == (False, 2)


def test_an_impossible_tolerance_ends_early(X):
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        assert fit(X, tol=1e-30).n_iter_ < 300


@pytest.mark.parametrize("seed", range(1, 4))
def test_order_and_sign_are_canonical(X, rng, seed):
    model = fit(X)
    nudged = fit(X * (1 + 1e-15 * rng.normal(size=X.shape)), random_state=seed)
    np.testing.assert_allclose(nudged.transform(X), model.transform(X), atol=1e-3)
    patterns = model.mixing_ * model.transform(X).std(axis=0) / X.std(axis=0)[:, None]
    assert (np.diff(np.sum(patterns**2, axis=0)) < 0).all()
    assert (patterns.max(axis=0) > -patterns.min(axis=0)).all()


def test_a_read_only_memory_map_is_not_copied(rng, tmp_path):
    np.save(tmp_path / "x.npy", rng.laplace(size=(200_000, 16)) @ rng.normal(size=(16, 16)))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    fit(mapped[:3000])
    tracemalloc.start()
    model = fit(mapped, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.converged_
    assert peak < 0.9 * mapped.nbytes


@pytest.mark.parametrize("shape", [(2, 2), (5, 3), (4, 9), (500, 1), (3000, 6)])
@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_tiny_wide_and_normal_data_give_a_usable_filter(rng, shape, adaptive):
    X = rng.normal(size=shape)
    model = fit(X, adaptive=adaptive)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-8)
    assert np.isfinite(model.score(X))
    assert model.converged_


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 6},
        {"n_components": 1.5},
        {"tol": 0},
        {"max_iter": 0},
        {"extended": "no"},
        {"n_starts": 0},
        {"device": "gpu"},
    ],
)
def test_bad_settings_are_named(X, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        fit(X, **settings)


def test_constant_data_is_refused():
    with pytest.raises(ValueError, match="flat"):
        fit(np.ones((100, 3)))


@pytest.mark.filterwarnings("error")
def test_real_recordings_are_recovered(data_dir, rng):
    paths = sorted((data_dir / "signals").glob("*.wav"))
    sources = np.column_stack([wavfile.read(path)[1] for path in paths])
    X = sources @ rng.normal(size=(5, 5))
    assert least_match(sources, fit(X).transform(X)) > 0.99
