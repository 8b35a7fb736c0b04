import numpy as np
import pytest

from infomax.density.trees import boosting
from infomax.density.trees.boosting import Answers
from infomax.density.trees.forest import UNIT
from infomax.density.trees.growth import Features


def answers_to(said):
    rows, questions = np.indices(said.shape).reshape(2, -1)
    flat = said.ravel().astype(np.float32)
    return Answers(rows.astype(np.uint32), questions.astype(np.uint16), flat, np.zeros_like(flat))


def learn(bins, said, rng):
    features = Features(bins, 12 * np.arange(bins.shape[1] + 1), np.arange(bins.shape[1]) == 0)
    width, counted = said.shape[1], np.ones(said.size, bool)
    trees, gains = boosting.boost(features, answers_to(said), 3000, width, counted, rng)
    answers = answers_to(said)
    return boosting.refit(features, np.arange(bins.shape[1]), answers, trees, width), answers, gains


@pytest.mark.parametrize("width", [1, 40])
def test_a_forest_finds_an_interaction_and_replays_its_training(width, rng):
    bins = rng.integers(1, 12, (4000, 4), np.uint8)
    truth = np.where(np.isin(bins[:, 0], [2, 5, 9]) & (bins[:, 1] > 4), 2.0, -1.0)
    said = rng.logistic(size=(4000, width)) < truth[:, None]
    forest, answers, _ = learn(bins, said, rng)
    logits = UNIT * forest.corrections(bins)[:, :width]
    np.testing.assert_allclose(logits.ravel(), answers.logits, atol=1e-4)
    assert np.abs(logits - truth[:, None]).mean() < np.abs(truth).mean() / 4


def test_noise_gains_next_to_nothing(rng):
    bins = rng.integers(1, 12, (4000, 4), np.uint8)
    gains = [learn(bins, rng.random((4000, 3)) < 0.5, rng)[2][0] for _ in range(20)]
    assert np.mean(gains) < 1
