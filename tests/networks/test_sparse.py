import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from infomax import FeatureDetectorNetwork, FoldiakNetwork


def bars(side):
    return np.vstack([np.repeat(np.eye(side), side, axis=1), np.tile(np.eye(side), side)])


def bar_images(rng, n_rows, side=8):
    return ((rng.random((n_rows, 2 * side)) < 1 / side) @ bars(side)).clip(0, 1)


def bars_learnt(network, side=8):
    correlations = np.corrcoef(bars(side), network.components_)[: 2 * side, 2 * side :]
    return np.sum(correlations.max(axis=1) > 0.8)


def words(rng, n_rows):
    """Four letters in one-of-26 codes, some letters much commoner than others."""
    odds = 1 / np.arange(1, 27)
    return np.eye(26)[rng.choice(26, (n_rows, 4), p=odds / odds.sum())].reshape(n_rows, -1)


def test_foldiak_follows_the_published_equations(rng):
    X = bar_images(rng, 250)
    network = FoldiakNetwork(scale=1, tol=0, record_every=250, random_state=0).partial_fit(X)
    W, U, theta = network.history_["components"][0], np.zeros((16, 16)), np.zeros(16)
    for t, x in enumerate(X):
        y = np.zeros(16)
        for _ in range(50):
            y += 0.2 * (expit(10 * (W @ x + U @ y - theta)) - y)
        y = y.round()
        theta += (0.1 if t < 100 else 0.02) * (y - 1 / 8)
        if t >= 100:
            U = np.minimum(0, U - 0.1 * (np.outer(y, y) - 1 / 64)) * (1 - np.eye(16))
            W = W + 0.02 * y[:, None] * (x - W)
    assert_allclose(network.components_, W, atol=1e-9)
    assert_allclose(network.lateral_, U, atol=1e-9)
    assert_allclose(network.thresholds_, theta, atol=1e-9)


def test_foldiak_learns_all_the_bars_in_19_of_20_seeds(rng):
    networks = [
        FoldiakNetwork(random_state=s).partial_fit(bar_images(rng, 3000)) for s in range(20)
    ]
    assert sum(bars_learnt(network) == 16 for network in networks) >= 19


def test_foldiak_codes_are_binary_sparse_and_name_the_bars(rng):
    X = bar_images(rng, 2000) * 255
    network = FoldiakNetwork(random_state=0).fit(X)
    codes = network.transform(X)
    assert set(np.unique(codes)) == {0, 1}
    assert_allclose(codes.mean(axis=0), 1 / 8, atol=0.04)
    assert_array_equal(network.transform(bars(8) * 255).sum(axis=0), 1)


def test_foldiak_learns_larger_bars(rng):
    network = FoldiakNetwork(24, random_state=0).fit(bar_images(rng, 4000, 12))
    assert bars_learnt(network, 12) == 24


def test_detectors_follow_their_equations(rng):
    X = words(rng, 200)
    settings = {"update": "batch", "scale": 1, "tol": 0, "max_sweeps": 20, "step": 0.3}
    network = FeatureDetectorNetwork(record_every=200, random_state=0, **settings).partial_fit(X)
    W, U = network.history_["components"][0], np.zeros((10, 10))
    theta, a = np.full(10, 0.5), np.full(10, 0.1)
    for x in X:
        y = np.zeros(10)
        for _ in range(20):
            y = np.clip(y + 0.3 * (W @ x - theta + U @ y), 0, 1)
        a += 0.01 * (y - a)
        theta += 0.02 * (a - a.clip(0.05, 0.15))
        W = W + 0.02 * y[:, None] * (x - W)
        U = np.minimum(0, U - 0.05 * (np.outer(y, y) - np.outer(a, a))) * (1 - np.eye(10))
    assert_allclose(network.components_, W, atol=1e-9)
    assert_allclose(network.lateral_, U, atol=1e-9)
    assert_allclose(network.thresholds_, theta, atol=1e-9)


@pytest.fixture(scope="module")
def detectors():
    X = words(np.random.default_rng(0), 2000)
    return FeatureDetectorNetwork(random_state=0).fit(X), X


def test_detectors_are_nearly_binary_and_find_letters(detectors):
    network, X = detectors
    codes = network.transform(X)
    assert np.isin(codes, [0, 1]).mean() > 0.98
    assert 0.02 < codes.mean(axis=0).min() < codes.mean(axis=0).max() < 0.25
    assert np.median(network.components_.max(axis=1)) > 0.9


def test_the_order_of_updates_changes_a_few_codes(detectors):
    network, X = detectors
    first, second = (network.settle(X, random_state=seed).outputs.round() for seed in (1, 2))
    assert 0 < (first != second).any(axis=1).mean() < 0.15


def test_large_batch_steps_oscillate(detectors):
    network, X = detectors
    shaky = copy.deepcopy(network).set_params(update="batch", step=10)
    oscillating = shaky.settle(X).oscillating
    assert oscillating.any()
    rescued = shaky.transform(X[oscillating])
    assert_array_equal(rescued, shaky.set_params(update="random").transform(X[oscillating]))
    assert not network.settle(X).oscillating.any()
