import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.exceptions import ConvergenceWarning

import infomax
from infomax import LateralPCA, OjaNetwork, SangerNetwork, StreamingPCA
from infomax.networks.base import DivergenceError
from infomax.networks.settling import LINEAR, OSCILLATING, SETTLED, Dynamics, settle_rows

# The trained three-unit network of Smith (1995, ch. 2).
PUBLISHED = -np.array([[0, 0.462, 0.748], [0.462, 0, 0.42], [0.748, 0.42, 0]])


def thesis_rows(rng, n_rows, n_inputs):
    """Variances 1/3, 1/9, 1/27 and so on along the axes."""
    u = rng.uniform(-1, 1, (n_rows, n_inputs))
    return u * np.c_[np.ones(n_rows), np.cumprod(1 - abs(u), axis=1)[:, :-1]]


def axes_of(X, count):
    return np.linalg.eigh(np.cov(X.T))[1].T[::-1][:count]


def cosines(weights, axes):
    return abs(np.sum(weights * axes, axis=1)) / np.linalg.norm(weights, axis=1)


def subspace_error(weights, axes):
    basis = np.linalg.qr(weights.T)[0]
    return np.linalg.norm(basis @ basis.T - axes.T @ axes) / np.sqrt(len(axes))


def orthonormal(W):
    q, r = np.linalg.qr(W.T)
    return (q * np.sign(np.diag(r))).T


@pytest.mark.parametrize(
    ("network", "step"),
    [
        (OjaNetwork(3, rule="hebb"), lambda W, x, y: W + 0.02 * np.outer(y, x)),
        (OjaNetwork(3, rule="normalized"), lambda W, x, y: orthonormal(W + 0.02 * np.outer(y, x))),
        (OjaNetwork(3), lambda W, x, y: W + 0.02 * np.outer(y, x - y @ W)),
        (
            SangerNetwork(3),
            lambda W, x, y: W + 0.02 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W),
        ),
    ],
)
def test_fixed_rates_follow_the_published_equations(network, step, rng):
    X = thesis_rows(rng, 200, 4)
    network.set_params(learning_rate=0.02, center=False, record_every=200).partial_fit(X)
    W = network.history_["components"][0]
    for x in X:
        W = step(W, x, W @ x)
    assert_allclose(network.components_, W, atol=1e-10)


@pytest.mark.parametrize("connections", ["one-way", "symmetric"])
def test_lateral_rules_follow_the_published_equations(connections, rng):
    X = thesis_rows(rng, 300, 4)
    settings = {"learning_rate": 0.05, "tol": 0, "max_sweeps": 300, "center": False}
    network = LateralPCA(3, connections=connections, record_every=300, random_state=0, **settings)
    W, U = network.partial_fit(X).history_["components"][0], np.zeros((3, 3))
    wired = np.tri(3, k=-1) if connections == "one-way" else 1 - np.eye(3)
    for x in X:
        y = np.linalg.solve(np.eye(3) - U, W @ x)
        W = W + 0.05 * y[:, None] * (x - y[:, None] * W)
        U = U - 0.1 * np.outer(y, y) * wired
    assert_allclose(network.components_, W, atol=1e-9)
    assert_allclose(network.lateral_, U, atol=1e-9)
    assert_allclose(network.settle(X).outputs, network.transform(X), atol=1e-9)


def test_hebbs_rule_grows_and_ojas_does_not(rng):
    X, settings = thesis_rows(rng, 2500, 4), {"learning_rate": 0.01, "random_state": 0}
    hebb = OjaNetwork(rule="hebb", **settings).partial_fit(X).components_
    oja = OjaNetwork(**settings).partial_fit(X).components_
    assert np.linalg.norm(hebb) > 10
    assert np.linalg.norm(oja) == pytest.approx(1, abs=0.01)
    assert abs(oja[0, 0]) > 0.99


@pytest.mark.parametrize(
    "network", [SangerNetwork(4), OjaNetwork(4, rule="normalized"), LateralPCA(4)]
)
def test_defaults_find_the_components_in_order(network, rng):
    X = thesis_rows(rng, 3000, 6) @ np.linalg.qr(rng.normal(size=(6, 6)))[0] + 1e4
    network.set_params(random_state=0).fit(X)
    assert cosines(network.components_, axes_of(X, 4)).min() > 0.999
    assert_allclose(network.mean_, X.mean(axis=0))


@pytest.mark.parametrize("kind", [OjaNetwork, SangerNetwork, LateralPCA])
def test_defaults_cope_with_few_rows_and_variances_far_apart(kind):
    X = load_wine().data
    assert subspace_error(kind(4, random_state=0).fit(X).components_, axes_of(X, 4)) < 0.02


@pytest.mark.parametrize("kind", [OjaNetwork, SangerNetwork, LateralPCA, StreamingPCA])
def test_rows_in_the_subspace_come_back(kind, rng):
    X = rng.normal(size=(500, 2)) * [2, 1] @ np.linalg.qr(rng.normal(size=(5, 2)))[0].T + 3
    network = kind(2, random_state=0).fit(X)
    assert_allclose(network.inverse_transform(network.transform(X)), X, atol=1e-3)
    with pytest.raises(ValueError, match="n_components=6"):
        kind(6).fit(X)


def test_ojas_subspace_is_orthonormal(rng):
    W = OjaNetwork(3, random_state=0).fit(thesis_rows(rng, 2000, 5)).components_
    assert_allclose(W @ W.T, np.eye(3), atol=1e-3)


def test_one_way_lateral_weights_rise_and_then_decay(rng):
    network = LateralPCA(3, record_every=50, random_state=0).fit(thesis_rows(rng, 5000, 4))
    sizes = abs(network.history_["lateral"]).max(axis=(1, 2))
    assert sizes[-1] < 0.03 < 0.2 < sizes.max()
    assert not np.triu(network.lateral_).any()


@pytest.mark.parametrize("n_units", [2, 3, 5])
def test_symmetric_units_span_the_subspace(n_units, rng):
    X = thesis_rows(rng, 5000, 6)
    network = LateralPCA(n_units, connections="symmetric", random_state=0).fit(X)
    assert subspace_error(network.components_, axes_of(X, n_units)) < 0.02
    assert_allclose(network.lateral_, network.lateral_.T)


@pytest.mark.filterwarnings("ignore:The lateral weights have an eigenvalue")
@pytest.mark.parametrize("settings", [{}, {"learning_rate": 0.01, "center": False}])
def test_sweeps_rise_with_the_units(settings, rng):
    def sweeps(n_units, seed):
        X = thesis_rows(rng, 3800, max(4, n_units + 1))
        network = LateralPCA(n_units, connections="symmetric", random_state=seed, **settings)
        try:
            return network.partial_fit(X).settle(X).sweeps.mean()
        except DivergenceError:  # At the published rates, about one five-unit run in ten does.
            return np.inf

    two, three, five = (np.median([sweeps(n, seed) for seed in range(15)]) for n in (2, 3, 5))
    assert 2 <= two < three < five < 12


def test_lateral_weights_that_cannot_settle_are_reported(rng):
    X = thesis_rows(rng, 10, 4)
    network = LateralPCA(connections="symmetric", learning_rate=1e-9).partial_fit(X)
    network.lateral_ = -1.01 * (1 - np.eye(2))
    with pytest.warns(ConvergenceWarning, match="no longer settle"):
        network.partial_fit(X)


def test_a_symmetric_network_that_misses_a_component_says_so():
    with pytest.warns(ConvergenceWarning, match="correlation"):
        LateralPCA(4, connections="symmetric", random_state=0).fit(load_wine().data)


@pytest.mark.parametrize(
    ("in_turn", "step", "status"),
    [
        (False, 1.0, OSCILLATING),
        (False, 0.96, OSCILLATING),
        (False, 0.9, SETTLED),
        (True, 1.0, SETTLED),
    ],
)
def test_the_published_network_settles_as_its_eigenvalues_say(in_turn, step, status, rng):
    drives = rng.normal(size=(20, 3))
    found = settle_rows(drives, PUBLISHED, Dynamics(LINEAR, in_turn, step, 1e-8, 500), 0, False)
    assert (found[:, -1] == status).all()
    if status == SETTLED:
        assert_allclose(found[:, :3], drives @ np.linalg.inv(np.eye(3) - PUBLISHED), atol=1e-5)


def test_oscillation_in_training_is_counted_and_reported(rng):
    X = thesis_rows(rng, 4000, 6)
    network = LateralPCA(5, connections="symmetric", update="batch", random_state=0)
    with pytest.warns(ConvergenceWarning, match="oscillated"):
        network.partial_fit(X)
    assert network.n_oscillating_ > 0
    assert np.linalg.eigvalsh(network.lateral_)[0] < -1
    assert network.settle(X).oscillating.mean() > 0.9
    assert not network.set_params(update="random").settle(X).oscillating.any()


def fed(model, X, size=1000):
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size])
    return model


@pytest.fixture(scope="module")
def wide():
    return np.random.default_rng(0).normal(size=(2500, 520)) / np.arange(1, 521) ** 0.7 + 5


def test_streaming_is_exact_on_narrow_rows_with_a_large_offset(rng):
    X = rng.normal(size=(3000, 12)) @ rng.normal(size=(12, 12))
    exact, ours = PCA(4, svd_solver="full").fit(X), fed(StreamingPCA(4), X + 1e8, 700)
    assert_allclose(ours.components_, exact.components_, atol=1e-6)
    assert_allclose(ours.explained_variance_, exact.explained_variance_, rtol=1e-6)
    assert_allclose(ours.explained_variance_ratio_, exact.explained_variance_ratio_, rtol=1e-6)


@pytest.mark.parametrize("stream", ["shuffled", "sorted", "outlier"])
def test_the_sketch_is_no_worse_than_incremental_pca(stream, wide):
    X = wide[np.argsort(wide[:, 0])] if stream == "sorted" else wide.copy()
    if stream == "outlier":
        X[3] += 1e4 * np.sin(np.arange(520))
    axes = axes_of(X, 8)
    ours, theirs = fed(StreamingPCA(8), X), fed(IncrementalPCA(8), X)
    assert subspace_error(ours.components_, axes) < subspace_error(theirs.components_, axes)
    assert_allclose(ours.mean_, X.mean(axis=0))
    assert_allclose(ours.explained_variance_, (X @ axes.T).var(axis=0, ddof=1), rtol=0.01)


def test_the_sketch_ignores_how_the_stream_is_cut_or_saved(wide, tmp_path):
    infomax.save(fed(StreamingPCA(3), wide[:1234], 77), tmp_path / "half.npz")
    resumed = fed(infomax.load(tmp_path / "half.npz"), wide[1234:], 1)
    assert_allclose(resumed.components_, StreamingPCA(3).fit(wide).components_, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_sketch_is_scale_free(wide, scale):
    expected = StreamingPCA(3).fit(wide).components_
    assert_allclose(StreamingPCA(3).fit(wide * scale).components_, expected, atol=1e-8)


def test_the_sketch_finds_columns_that_wake_late(rng):
    X = np.zeros((3000, 600))
    X[1000:2000, :30], X[2000:, 500:503] = rng.normal(size=(1000, 30)), rng.normal(0, 5, (1000, 3))
    assert subspace_error(fed(StreamingPCA(3), X).components_, axes_of(X, 3)) < 1e-3


def test_the_sketch_is_small(rng):
    model = StreamingPCA(4).fit(rng.normal(size=(300, 5000)))
    assert len(pickle.dumps(model)) < 40 * 5000 * 8
