"""What every network must do, whatever its rule."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax.networks.base import DivergenceError

NETWORKS = {
    "oja": infomax.OjaNetwork(2),
    "normalized": infomax.OjaNetwork(2, rule="normalized"),
    "sanger": infomax.SangerNetwork(2),
    "one-way": infomax.LateralPCA(2),
    "symmetric": infomax.LateralPCA(2, connections="symmetric"),
    "streaming": infomax.StreamingPCA(2),
    "foldiak": infomax.FoldiakNetwork(4),
    "detector": infomax.FeatureDetectorNetwork(4),
    "competitive": infomax.CompetitiveNetwork(5),
    "batch map": infomax.KohonenMap((3, 4)),
    "online map": infomax.KohonenMap((4, 3), algorithm="online", topology="hexagonal"),
}
X = np.random.default_rng(1).normal(size=(1300, 5)) * [3, 2, 1, 0.5, 0.2] + 1


@pytest.fixture(params=NETWORKS)
def network(request):
    return clone(NETWORKS[request.param]).set_params(random_state=0)


def streamed(network, cuts):
    network = clone(network)
    for part in np.split(X, cuts):
        network.partial_fit(part)
    return network


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [n for n in NETWORKS if n not in ("normalized", "one-way")])
def test_passes_scikit_learns_checks(name):
    network = clone(NETWORKS[name])
    if "n_epochs" in network.get_params():
        network.set_params(n_epochs=3)
    check_estimator(network)


def test_a_stream_gives_the_same_weights_row_by_row_as_in_one_piece(network):
    whole, single = streamed(network, []), streamed(network, range(1, len(X)))
    assert_allclose(single.components_, whole.components_, rtol=1e-9, atol=1e-12)
    assert single.n_samples_seen_ == whole.n_samples_seen_ == len(X)


@pytest.mark.parametrize(
    ("network", "change"),
    [
        (infomax.OjaNetwork(2), {"n_components": 3}),
        (infomax.LateralPCA(2), {"n_components": 3}),
        (infomax.FoldiakNetwork(4), {"n_units": 3}),
        (infomax.CompetitiveNetwork(5), {"n_units": 6}),
        (infomax.EntropyNetwork(4), {"n_units": 6}),
    ],
)
def test_a_stream_cannot_change_its_number_of_units(network, change):
    network = streamed(network, [])
    before = network.components_.copy()
    with pytest.raises(ValueError, match=f"not fitted with {next(iter(change))}="):
        network.set_params(**change).partial_fit(X)
    assert_array_equal(network.components_, before)


@given(st.sampled_from(list(NETWORKS)), st.sets(st.integers(1, len(X) - 1), max_size=5))
def test_any_cuts_give_the_same_weights(name, cuts):
    network = clone(NETWORKS[name]).set_params(random_state=0)
    expected = streamed(network, []).components_
    assert_allclose(streamed(network, sorted(cuts)).components_, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("cut", [100, 1100])
def test_a_saved_stream_goes_on_as_if_unbroken(network, cut, tmp_path):
    network.set_params(record_every=400)
    infomax.save(clone(network).partial_fit(X[:cut]), tmp_path / "half.npz")
    resumed = infomax.load(tmp_path / "half.npz").partial_fit(X[cut:])
    whole = streamed(network, [])
    assert_allclose(resumed.components_, whole.components_, rtol=1e-9, atol=1e-12)
    assert resumed.history_["step"].tolist() == [0, 400, 800, 1200]
    assert_allclose(resumed.history_["components"], whole.history_["components"], atol=1e-9)


def test_a_fit_survives_saving_and_pickling_and_holds_no_rows(network, tmp_path):
    expected = network.fit(X).transform(X)
    infomax.save(network, tmp_path / "model.npz")
    assert_array_equal(infomax.load(tmp_path / "model.npz").transform(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(network)).transform(X), expected)
    assert network.first_rows_ is None


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_the_data_changes_nothing(network, scale, method):
    plain = getattr(clone(network), method)(X)
    scaled = getattr(network, method)(X * scale)
    unit = scale if hasattr(network, "predict") else 1
    assert_allclose(scaled.components_ / unit, plain.components_, atol=1e-4)


def test_threads_and_history_do_not_change_the_result(network):
    rows = np.tile(X, (4, 1))
    plain = clone(network).set_params(n_jobs=1).fit(rows)
    other = network.set_params(n_jobs=3, record_every=7000).fit(rows)
    assert_allclose(other.components_, plain.components_, rtol=1e-12, atol=1e-14)
    assert not plain.history_


def test_learning_leaves_the_callers_arrays_alone(network):
    rows = X.copy()
    earlier = network.partial_fit(rows).components_
    kept = earlier.copy()
    network.partial_fit(rows)
    assert_array_equal(rows, X)
    assert_array_equal(earlier, kept)


def test_a_read_only_memory_map_of_integers_is_read_like_floats(network, tmp_path):
    np.save(tmp_path / "rows.npy", (X * 1000).astype(np.int16))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    expected = clone(network).fit(np.array(mapped, float)).components_
    assert_allclose(network.fit(mapped).components_, expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [X[:1], np.zeros((50, 3)), np.full((50, 3), 7.0)])
def test_rows_that_do_not_vary_give_finite_weights(network, rows):
    assert np.isfinite(clone(network).partial_fit(rows).transform(rows)).all()
    assert np.isfinite(network.fit(rows).transform(rows)).all()


def test_frames_are_matched_by_name_and_outputs_are_named(network):
    frame = pd.DataFrame(X, columns=list("abcde"))
    pipeline = make_pipeline(StandardScaler(), network).set_output(transform="pandas")
    assert pipeline.fit_transform(frame).columns[0] == f"{type(network).__name__.lower()}0"
    assert network.transform(frame[list("edcba")]).equals(network.transform(frame))
    with pytest.raises(ValueError, match="'c'"):
        network.partial_fit(frame.drop(columns="c"))


def test_a_bad_value_is_located_and_the_stream_survives(network):
    before = network.partial_fit(X).components_.copy()
    bad = X.copy()
    bad[17, 3] = np.inf
    with pytest.raises(ValueError, match=r"row 17 .* column 3"):
        network.partial_fit(bad)
    assert_array_equal(network.components_, before)


@pytest.mark.parametrize("name", ["oja", "sanger", "one-way", "symmetric"])
def test_a_rate_that_diverges_is_named_and_leaves_no_bad_weights(name):
    network = clone(NETWORKS[name]).set_params(learning_rate=0.001, random_state=0)
    with pytest.raises(DivergenceError, match=r"learning_rate=0\.001"):
        network.fit(X * 1000)
    with pytest.raises(NotFittedError):
        network.transform(X)
    before = network.partial_fit(X).components_.copy()
    with pytest.raises(DivergenceError):
        network.partial_fit(X * 1000)
    assert_array_equal(network.components_, before)
    assert network.n_samples_seen_ == len(X)


@pytest.mark.parametrize("name", ["oja", "sanger", "one-way", "symmetric", "streaming"])
def test_values_too_large_to_square_are_refused(name):
    with pytest.raises(ValueError, match="overflowed"):
        clone(NETWORKS[name]).partial_fit(X * 1e200)


@pytest.mark.parametrize("name", ["competitive", "online map", "foldiak"])
def test_a_rate_that_overshoots_the_row_is_refused(name):
    with pytest.raises(ValueError, match=r"learning_rate .* not 2\.5"):
        clone(NETWORKS[name]).set_params(learning_rate=2.5).fit(X)
