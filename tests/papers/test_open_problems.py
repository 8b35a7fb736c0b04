import numpy as np

from infomax.papers.open_problems import amorphous_network, line_filter, stacked_layers
from infomax.papers.stimuli import SHAPES, digits, line_images, shape_images, straight_lines


def test_stimuli():
    assert len(np.unique(digits(), axis=0)) == 10
    assert straight_lines().shape == (34, 64)
    lines = line_images(50, noise=0, random_state=0)
    np.testing.assert_array_equal(lines, lines.round().clip(0))
    images, labels = shape_images(200, noise=0, random_state=0)
    assert set(labels) == set(range(len(SHAPES)))
    assert set(images[labels == list(SHAPES).index("square")].sum(axis=1)) == {32, 40, 48}


def test_lines_are_found_and_the_control_gains_nothing():
    outcome = line_filter(n_runs=2)
    assert outcome.passed
    assert outcome.measures["entropy: gain, nats"].min() > 5
    assert outcome.measures["ZCA: share of lines found"].max() == 0


def test_local_layers_beat_full_ones_but_not_random_ones():
    outcome = stacked_layers(n_runs=1, n_images=1000)
    assert outcome.claims["fewer duplicate pairs than the full network"]
    assert not outcome.claims["more information at the top than the untrained network"]
    assert not outcome.passed
    assert "no   more information at the top than the untrained network" in str(outcome)


def test_the_amorphous_experiment_is_repeatable_and_above_chance():
    first, second = (amorphous_network(n_runs=1, n_images=1000) for _ in range(2))
    assert str(first) == str(second)
    assert first.measures["amorphous: brightness, R²"] > 0.1
    assert first.measures["layered: shape accuracy"] > 1.2 / len(SHAPES)
