import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from infomax.density.trees import boosting
from infomax.density.trees.boosting import Answers
from infomax.density.trees.forest import UNIT
from infomax.density.trees.growth import BinnedRows


def answers_to(said):
    rows, questions = np.indices(said.shape).reshape(2, -1)
    flat = said.ravel().astype(np.float32)
    return Answers(rows.astype(np.uint32), questions.astype(np.uint16), flat, np.zeros_like(flat))


def learn(bins, said, rng):
    features = BinnedRows(bins, 12 * np.arange(bins.shape[1] + 1), np.arange(bins.shape[1]) == 0)
    width, counted = said.shape[1], np.ones(said.size, bool)
    boosted = boosting.boost(features, answers_to(said), 3000, width, counted, rng)
    answers = answers_to(said)
    trees = boosting.refit(features, answers, boosted._replace(stretch=1.0), width)
    return (
        boosting.forest_of(trees, features, np.arange(bins.shape[1])),
        answers,
        boosted.gains,
    )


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


def test_columns_of_many_labels_do_not_hide_a_rare_interaction(rng):
    bins = np.c_[rng.integers(1, 200, (4000, 3)), rng.integers(1, 3, (4000, 4))].astype(np.uint8)
    features = BinnedRows(bins, np.cumsum([0, 200, 200, 200, 3, 3, 3, 3]), np.ones(7, bool))
    truth = np.where((bins[:, 3:] == 1).all(1), 3.0, 0.0)
    answers = answers_to(rng.logistic(size=(4000, 1)) < truth[:, None])
    gains = boosting.boost(features, answers, 3000, 1, np.ones(4000, bool), rng).gains
    possible = 1000 / 16 * (np.log(2) - stats.bernoulli(expit(3)).entropy())
    assert gains[0] > possible / 2
