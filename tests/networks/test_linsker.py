import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import LinskerNetwork, Stack
from infomax.plot.entropy_networks import orientation_map, receptive_fields


def test_scikit_learn_conventions():
    check_estimator(LinskerNetwork(2, n_synapses=20, n_epochs=2))


@pytest.mark.parametrize("rule", ["online", "average"])
def test_the_three_regimes(rule):
    oriented, concentric, excitatory = (
        LinskerNetwork(k1=k1, rule=rule, random_state=0).grow() for k1 in (0, 0.6, 2)
    )
    centre, orientation = oriented.field_scores()
    assert np.median(orientation) > 0.8
    assert (orientation > np.abs(centre)).all()
    assert concentric.field_scores()[0].min() > 0.7
    assert concentric.field_scores()[1].max() < 0.5
    assert excitatory.weights_.min() > 0.45
    assert 0.45 < np.median(np.abs(oriented.weights_)) <= np.abs(oriented.weights_).max() <= 0.5


def test_the_kernel_matches_its_slow_twin(rng):
    network = LinskerNetwork(1, blur=0, n_synapses=30, random_state=0)
    network.partial_fit(rng.normal(size=(256, 25)))
    w, more = network.weights_[0].copy(), rng.normal(size=(50, 25))
    for row in more:
        x = 1 + (row[network.synapses_[0]] - network.mean_) / network.scale_
        y = w @ x / 30
        w = np.clip(w + 0.005 * (y * x - 4 * y + 0.6), -0.5, 0.5)
    np.testing.assert_allclose(network.partial_fit(more).weights_[0], w)
    assert network.transform(more)[-1, 0] == pytest.approx(w @ (x - 1) / 30)


def test_excitation_adds_the_mean_of_nearby_cells(rng):
    network = LinskerNetwork((2, 3), blur=0, n_synapses=30, excitation=1.5, random_state=0)
    network.partial_fit(rng.normal(size=(256, 25)))
    places, w = np.indices((2, 3)).reshape(2, -1).T, network.weights_.copy()
    near = np.exp(-np.sum((places[:, None] - places) ** 2, axis=2) / 8)
    mixing = np.eye(6) + 1.5 * near / near.sum(axis=1, keepdims=True)
    for row in (more := rng.normal(size=(50, 25))):
        x = 1 + (row[network.synapses_] - network.mean_) / network.scale_
        y = mixing @ np.mean(w * x, axis=1, keepdims=True)
        w = np.clip(w + 0.002 * (y * x - 4 * y + 0.6), -0.5, 0.5)
    np.testing.assert_allclose(network.partial_fit(more).weights_, w)
    np.testing.assert_allclose(network.transform(more)[-1], mixing @ np.mean(w * (x - 1), axis=1))
    with pytest.raises(ValueError, match="rows, columns"):
        LinskerNetwork(4, excitation=1).grow(10)


def test_an_orientation_is_the_border_between_the_lobes():
    network = LinskerNetwork((1, 3), shape=(31, 93), radius=3, n_synapses=4000, random_state=0)
    down, across = np.moveaxis(network.grow(1).synapse_offsets(), -1, 0)
    network.weights_ = np.sign([down[0] + across[0], across[1], down[2] - across[2]])
    np.testing.assert_allclose(network.orientations(), [45, 90, 135], atol=4)
    drawn = orientation_map(network).axes[0].images[0].get_array()
    np.testing.assert_array_equal(drawn, [network.orientations()])


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scale_and_offset_do_not_matter(rng, scale):
    X = rng.normal(size=(500, 49))
    plain, moved = (LinskerNetwork(random_state=0).fit_transform(x) for x in (X, (X + 7) * scale))
    np.testing.assert_allclose(moved, plain, atol=1e-8)


def test_cuts_in_a_stream_do_not_matter(rng, tmp_path):
    stream, cut = rng.normal(size=(600, 35)), LinskerNetwork((2, 3), shape=(5, 7), random_state=0)
    whole = LinskerNetwork(**cut.get_params()).partial_fit(stream)
    for chunk in np.split(stream, [1, 2, 100, 400]):
        infomax.save(cut.partial_fit(chunk), tmp_path / "network")
        cut = infomax.load(tmp_path / "network")
    np.testing.assert_allclose(cut.components_, whole.components_)


def test_a_sheet_of_centre_surround_cells_feeds_another_layer(rng):
    sheet = LinskerNetwork((15, 15), radius=1.5, n_synapses=100, n_epochs=3)
    noise = rng.normal(size=(3000, 225))
    stack = Stack([sheet, LinskerNetwork(k1=0, blur=0, radius=1.5)], random_state=0).fit(noise)
    cells = stack.activations(noise)[0].reshape(-1, 15, 15)[:, 4:11]
    ring = [np.mean(cells[..., 5:8] * cells[..., 5 + gap : 8 + gap]) for gap in (1, 4)]
    assert ring[0] > 0 > ring[1]
    assert np.median(stack.layers_[1].field_scores()[1]) > 0.6


def test_a_wrong_shape_is_explained(rng):
    with pytest.raises(ValueError, match="does not hold the 10 columns"):
        LinskerNetwork(shape=(3, 3)).fit(rng.normal(size=(20, 10)))


def test_the_figure_shows_each_synapse():
    network = LinskerNetwork(5, n_epochs=1, random_state=0).grow(100)
    dots = receptive_fields(network).axes[4].collections[0]
    np.testing.assert_array_equal(dots.get_array(), network.weights_[4])
