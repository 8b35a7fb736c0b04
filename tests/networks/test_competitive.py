import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_digits

from infomax import CompetitiveNetwork


def ring(rng, n_rows):
    angles = 2 * np.pi * rng.integers(8, size=n_rows) / 8
    return np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.05, (n_rows, 2))


def test_the_rule_matches_a_plain_loop(rng):
    X, W, f = rng.normal(size=(500, 7)), rng.normal(size=(6, 7)), np.full(6, 1 / 6)
    settings = {"conscience": 30, "conscience_scale": 1, "learning_rate": 0.05}
    network = CompetitiveNetwork(6, init=W.copy(), **settings).partial_fit(X)
    for x in X:
        winner = np.argmin(((x - W) ** 2).sum(axis=1) + 30 * (f - 1 / 6))
        f += 0.001 * (np.eye(6)[winner] - f)
        W[winner] += 0.05 * (x - W[winner])
    assert_allclose(network.components_, W, atol=1e-5)
    assert_allclose(network.frequencies_, f)


@pytest.mark.parametrize(("conscience", "used"), [(0, 1), (100, 8)])
def test_a_conscience_brings_in_units_that_start_far_away(conscience, used, rng):
    X, start = ring(rng, 20_000), 3 + rng.normal(0, 0.01, (8, 2))
    settings = {"conscience": conscience, "conscience_scale": 1, "learning_rate": 0.05}
    network = CompetitiveNetwork(8, init=start, **settings).partial_fit(X)
    assert np.count_nonzero(network.hits(X)) == used


def test_a_conscience_raises_the_entropy_of_the_winners(rng):
    X = rng.lognormal(size=(5000, 2))
    networks = [CompetitiveNetwork(16, conscience=c, random_state=0).fit(X) for c in (0, 0.1, 10)]
    none, mild, strong = (network.winner_entropy(X, unit="bits") for network in networks)
    assert none < mild < strong
    assert 3.8 < strong <= 4


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("copies", [1, 200])
@pytest.mark.parametrize("seed", range(5))
def test_eleven_units_share_sixteen_points(seed, copies, method):
    X = np.tile(np.indices((4, 4)).reshape(2, -1).T, (copies, 1))
    network = getattr(CompetitiveNetwork(11, random_state=seed), method)(X)
    assert len(set(network.predict(X))) == 11


def test_rare_points_are_given_the_spare_units(rng):
    X = np.zeros((50_000, 2))
    X[rng.choice(len(X), 15, replace=False)] = rng.normal(size=(15, 2))
    assert CompetitiveNetwork(11, random_state=0).fit(X).hits(X).all()


def test_more_units_than_rows_put_one_on_each_row(rng):
    X = rng.normal(size=(5, 3))
    assert CompetitiveNetwork(9, random_state=0).fit(X).quantization_error(X) < 1e-5


def test_the_error_is_within_one_percent_of_mini_batch_k_means():
    X = load_digits().data
    network = CompetitiveNetwork(64, random_state=0).fit(X)
    assert -network.score(X) * len(X) < 1.01 * MiniBatchKMeans(64, random_state=0).fit(X).inertia_
    assert network.hits(X).all()


def test_answers_match_direct_distances_despite_an_offset_and_an_outlier(rng):
    X = ring(rng, 1000) + 1e7
    X[0] = 1e13
    network = CompetitiveNetwork(9, random_state=0).fit(X)
    distances = cdist(X[1:], network.components_)
    assert_allclose(network.transform(X[1:]), distances, rtol=1e-6, atol=1e-6)
    assert_array_equal(network.predict(X[1:]), distances.argmin(axis=1))
    assert network.quantization_error(X[1:]) < 0.08


def test_starting_weights_of_the_wrong_shape_are_refused(rng):
    with pytest.raises(ValueError, match=r"4 units by 2 inputs.*\(3, 2\)"):
        CompetitiveNetwork(4, init=np.zeros((3, 2))).fit(ring(rng, 20))


@pytest.mark.parametrize("spread", [100, 1e4, 1e7])
def test_times_with_zeros_for_blanks_still_find_their_nearest_unit(spread, rng):
    X = np.c_[1.7e9 + rng.uniform(0, spread, 2000), rng.normal(20, 5, 2000)]
    X[::20, 0] = 0
    network = CompetitiveNetwork(random_state=0).fit(X)
    times = X[X[:, 0] > 0]
    distances = np.linalg.norm(times[:, None] - network.components_, axis=2)
    np.testing.assert_array_equal(network.predict(times), distances.argmin(axis=1))
    np.testing.assert_allclose(network.transform(times), distances, atol=1e-6 * spread)
