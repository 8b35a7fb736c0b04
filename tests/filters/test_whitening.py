import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import InfomaxChannel, LocalWhitening, Whitening
from infomax.core.choices import WHITENING_METHODS
from infomax.filters.local import pixel_covariance

every_method = pytest.mark.parametrize("method", WHITENING_METHODS)
every_filter = pytest.mark.parametrize(
    "make", [Whitening, LocalWhitening, InfomaxChannel], ids=lambda make: make.__name__
)


@pytest.fixture
def X(rng):
    return rng.laplace(size=(3000, 8)) @ rng.normal(size=(8, 8)) + 3


def assert_white(codes, atol=1e-8):
    np.testing.assert_allclose(np.cov(codes.T), np.eye(codes.shape[1]), atol=atol)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        Whitening(),
        Whitening("pca"),
        LocalWhitening(),
        InfomaxChannel(),
        InfomaxChannel(solver="ascent"),
    ],
    ids=repr,
)
def test_scikit_learn_conventions(model):
    check_estimator(model)


@every_method
def test_each_method_is_its_textbook_matrix(X, method):
    C, unit = np.cov(X.T), X.std(axis=0, ddof=1)
    expected = {
        "zca": np.linalg.inv(scipy.linalg.sqrtm(C)),
        "zca-cor": np.linalg.inv(scipy.linalg.sqrtm(np.corrcoef(X.T))) / unit,
        "cholesky": np.linalg.inv(np.linalg.cholesky(C)),
    }
    for name, scale in (("pca", 1), ("pca-cor", unit)):
        pca = PCA().fit(X / scale)
        expected[name] = pca.components_ / np.sqrt(pca.explained_variance_)[:, None] / scale
    found = Whitening(method).fit(X).components_
    signs = np.sign(np.sum(found * expected[method], axis=1))[:, None] if "pca" in method else 1
    np.testing.assert_allclose(found * signs, expected[method], atol=1e-8)


@every_method
@given(st.lists(st.integers(-13, 9), min_size=2, max_size=30))
def test_any_mix_of_units_is_whitened_and_restored(method, powers):
    rng, units = np.random.default_rng(len(powers)), 10.0 ** np.array(powers)
    X = rng.normal(size=(400, len(units))) + rng.normal(size=(400, 1))
    model = Whitening(method).fit(X * units)
    codes = model.transform(X * units)
    assert codes.shape == X.shape
    assert_white(codes)
    np.testing.assert_allclose(model.inverse_transform(codes) / units, X, atol=1e-8)
    if method not in ("zca", "pca"):
        np.testing.assert_allclose(
            np.abs(codes), np.abs(Whitening(method).fit_transform(X)), atol=1e-7
        )


def test_zca_of_volts_beside_teslas_is_still_symmetric(rng):
    X = (rng.normal(size=(900, 60)) + rng.normal(size=(900, 1))) * np.tile([1e-13, 1.0], 30)
    small = Whitening().fit(X).components_[::2, ::2]
    np.testing.assert_allclose(small / 1e13, small.T / 1e13, atol=1e-9)


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_average_reference_loses_one_output_and_no_data(X, method, dtype):
    X = X.astype(dtype)
    X -= X.mean(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="rank 7"):
        model = Whitening(method).fit(X)
    codes, tolerance = model.transform(X), 500 * np.finfo(dtype).eps
    assert (codes.shape[1], codes.dtype) == (7, dtype)
    assert_white(codes, 100 * tolerance)
    np.testing.assert_allclose(model.inverse_transform(codes), X, atol=10 * tolerance)


def test_flat_and_duplicated_columns_are_named_and_restored(X):
    table = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(flat=0.1, copy=lambda t: t.b)
    with pytest.warns(UserWarning, match="'flat' is flat; column 'copy' duplicates column 'b'"):
        model = Whitening().set_output(transform="pandas").fit(table)
    codes = model.transform(table[table.columns[::-1]])
    assert list(codes) == ["a", "b", "c"]
    np.testing.assert_allclose(model.inverse_transform(codes[["c", "a", "b"]]), table, atol=1e-10)


def test_int16_and_offsets_change_nothing(X):
    whole = np.rint(X * 500).astype(np.int16)
    expected = Whitening().fit_transform(whole.astype(float))
    np.testing.assert_array_equal(Whitening().fit_transform(whole), expected)
    np.testing.assert_allclose(Whitening().fit_transform(whole + 1e12), expected, atol=1e-5)


@pytest.mark.parametrize(("shared", "unit", "offset"), [(1, 1, 1e5), (1000, 1, 0), (1, 1e-25, 0)])
def test_large_float32_tables_are_as_white(rng, shared, unit, offset):
    X = rng.normal(size=(70_000, 16)) + shared * rng.normal(size=(70_000, 1))
    X = (X * unit + offset).astype(np.float32)
    codes = Whitening().fit_transform(X)
    assert_white(codes, 1e-5)
    np.testing.assert_allclose(codes, Whitening().fit_transform(X.astype(float)), atol=1e-4)


def test_a_blank_is_located(X):
    X[2500, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 2500 .* column 3"):
        Whitening().fit(X)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("columns", [1, slice(None)])
@pytest.mark.parametrize("size", [1e3, 1e6, -1e12])
def test_a_spike_is_named_and_left_out(X, method, columns, size):
    spiked = X.copy()
    spiked[17, columns] = size
    with pytest.warns(UserWarning, match="spikes.* row 17 .*left out"):
        model = getattr(Whitening(), method)(spiked)
    assert_white(np.delete(model.transform(spiked), 17, axis=0), 1e-9)


@pytest.mark.parametrize("order", "CF")
def test_among_many_rows_only_a_value_that_may_be_a_spike_costs_a_search(rng, order, monkeypatch):
    X = np.array(rng.uniform(-1, 1, (40_960, 3)), order=order)
    X[17, 1] = -21
    with pytest.warns(UserWarning, match="row 17 .* column 1"):
        Whitening().fit(X)
    X[17, 1] = -12
    monkeypatch.delattr("infomax.filters.covariance.find_spikes")
    assert Whitening().fit(X).moments_.count == len(X)


def test_a_spike_that_is_kept_is_whitened_with_the_rest_or_refused(X):
    spike = 1e6 * (np.arange(len(X)) == 17)[:, None]
    codes = Whitening(reject_spikes=False).fit_transform(X + spike)
    assert codes.shape == X.shape
    assert_white(codes, 1e-4)
    with pytest.raises(ValueError, match="Row 17"):
        Whitening(reject_spikes=False).fit(X * 1e-5 + spike)


@every_method
def test_order_and_sign_survive_a_perturbation(X, rng, method):
    nudged = X * (1 + 1e-15 * rng.normal(size=X.shape))
    first, second = (Whitening(method).fit(rows).components_ for rows in (X, nudged))
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_read_only_memory_map_and_threads(rng, tmp_path):
    np.save(tmp_path / "rows.npy", rng.normal(size=(40_000, 8)).astype(np.float32))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    alone, together = (Whitening(n_jobs=n).fit_transform(mapped) for n in (1, 3))
    np.testing.assert_array_equal(alone, together)
    assert_white(alone, 1e-5)


@every_filter
@pytest.mark.filterwarnings("ignore:There are too few rows")
def test_stream_covariance_and_saved_stream_all_agree(X, make, tmp_path):
    whole, stream = make().fit(X), make()
    for chunk in np.split(X[:1000], [1, 2, 3, 50]):
        stream.partial_fit(chunk)
    infomax.save(stream, tmp_path / "model")
    stream = infomax.load(tmp_path / "model").partial_fit(X[1000:])
    given_covariance = make().fit_covariance(np.cov(X.T), X.mean(axis=0))
    for model in (stream, given_covariance):
        np.testing.assert_allclose(model.transform(X), whole.transform(X), atol=1e-4)
    with pytest.raises(ValueError, match="rows cannot be added"):
        given_covariance.partial_fit(X)


@every_method
def test_truncation_keeps_the_leading_directions(X, method):
    model = Whitening(method, n_components=3).fit(X)
    scale = X.std(axis=0) if method.endswith("cor") else 1
    pca = PCA(3).fit(X / scale)
    assert_white(model.transform(X))
    expected = pca.inverse_transform(pca.transform(X / scale)) * scale
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), expected, atol=1e-8)


def test_shrinkage_helps_with_few_rows(rng):
    train = rng.normal(size=(40, 30)) + 0.5 * rng.normal(size=(40, 1))
    generators = {s: Whitening(shrinkage=s).fit(train).mixing_ for s in (0, "auto", 1)}
    errors = {s: np.linalg.norm(g @ g.T - np.eye(30) - 0.25) for s, g in generators.items()}
    assert errors["auto"] < min(errors[0], errors[1])
    assert Whitening(shrinkage="auto").fit_transform(train[:5]).shape == (5, 30)
    with pytest.warns(UserWarning, match="too few rows"):
        assert_white(Whitening().fit_transform(train[:5]))


def test_generator_and_density(X):
    model = Whitening().fit(X)
    assert_white(model.transform(model.sample(100_000, random_state=0)), 0.02)
    expected = multivariate_normal(X.mean(axis=0), np.cov(X.T)).logpdf(X)
    np.testing.assert_allclose(model.score_samples(X), expected)


def whitening_error(model, C):
    return np.abs(
        model.components_ @ C @ model.components_.T - np.eye(len(model.components_))
    ).max()


@pytest.mark.parametrize(
    "model", [*map(Whitening, WHITENING_METHODS), LocalWhitening((12, 12))], ids=repr
)
def test_ill_conditioning_warns_and_then_refuses(model):
    C = pixel_covariance((12, 12), 2)
    with pytest.warns(UserWarning, match=r"condition number 1.1e\+12"):
        assert whitening_error(model.fit_covariance(C), C) < 1e-4
    for hopeless in (pixel_covariance((12, 12), 2.5), C.astype(np.float32)):
        with pytest.raises(ValueError, match=r"ridge.*cutoff"):
            model.fit_covariance(hopeless)
        assert whitening_error(model, C) < 1e-4


def test_both_remedies():
    C = pixel_covariance((12, 12), 2)
    assert whitening_error(Whitening(ridge=1e-6).fit_covariance(C), C + 1e-6 * np.eye(144)) < 1e-8
    cut = Whitening(cutoff=1e-8).fit_covariance(C)
    assert len(cut.components_) == 130
    assert whitening_error(cut, C) < 1e-7


@every_filter
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((3, 2)), "square"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1, 2], [2, 1]], "negative variance"),
        ([[0, 1], [1, 1]], "negative variance"),
        ([[1, 0], [0, -1]], "Column 1"),
        (np.zeros((2, 2)), "flat"),
    ],
)
def test_what_is_not_a_covariance_is_refused(make, matrix, message):
    with pytest.raises(ValueError, match=message):
        make().fit_covariance(matrix)


def test_wrong_shapes_are_explained(X):
    with pytest.raises(ValueError, match="rows are samples"):
        Whitening().fit(np.zeros((2, 20_000)))
    with pytest.raises(ValueError, match="has 8 columns, not 3"):
        Whitening().fit(X).inverse_transform(X[:, :3])


@pytest.mark.parametrize("weakest", [1, 1e-2, 1e-4])
def test_the_direct_cholesky_filter_is_the_one_found_through_the_span(weakest, rng):
    rotation = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    X = rng.normal(size=(400, 5)) * [1, 2, 3, 4, weakest] @ rotation * [1e-6, 1, 1, 1e5, 1]
    direct, general = (Whitening("cholesky", n_components=n).fit(X) for n in (None, 5))
    np.testing.assert_allclose(direct.transform(X), general.transform(X), atol=1e-5)
    assert not np.triu(direct.components_, 1).any()
