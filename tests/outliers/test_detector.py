import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import NoveltyDetector


def fit(X, **settings):
    return NoveltyDetector(random_state=0, **settings).fit(X)


def auc(X, odd):
    return roc_auc_score(np.arange(len(X)) < odd, -fit(X).score_samples(X))


@pytest.fixture
def homes(rng):
    zone = rng.choice(["north", "south", "east"], 2000)
    size = rng.lognormal(4, 0.3, 2000)
    price = size * np.where(zone == "north", 5, 2) * rng.lognormal(0, 0.03, 2000)
    garden = rng.exponential(20, 2000) * (rng.random(2000) < 0.3)
    return pd.DataFrame({"zone": zone, "size": size, "price": price, "garden": garden, "tax": 7})


def test_follows_scikit_learn():
    check_estimator(NoveltyDetector(random_state=0), on_skip=None)


def test_a_cluster_of_anomalies_in_training_stays_odd(rng):
    X = rng.normal(size=(3000, 5))
    X[:150] = 3 + 0.1 * X[:150]
    assert auc(X, 150) > 0.99


@pytest.mark.parametrize("blanks", [0, 0.2])
def test_finds_a_broken_dependence_among_unrelated_columns(rng, blanks):
    X = rng.normal(size=(3000, 15))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X[:60, :2] = [1, -1] + 0.2 * X[:60, 2:4]
    X[60:][rng.random((2940, 15)) < blanks] = np.nan
    assert auc(X, 60) > 0.99


def test_finds_the_inside_of_a_ring(rng):
    angles = rng.uniform(0, 2 * np.pi, 2000)
    X = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.03, (2000, 2))
    X[:40] = rng.uniform(-0.5, 0.5, (40, 2))
    assert auc(X, 40) > 0.99


def test_finds_a_value_in_the_gap_between_modes(rng):
    X = rng.choice([-3, 3], (2000, 1)) + rng.normal(0, 0.3, (2000, 1))
    assert fit(X).predict([[0], [3], [30]]).tolist() == [-1, 1, -1]


def test_finds_labels_that_do_not_go_together(rng):
    town = rng.integers(12, size=3000)
    country = town // 3
    country[:45] = (country[:45] + rng.integers(1, 4, 45)) % 4
    table = pd.DataFrame({"town": town, "country": country}).astype("category")
    assert auc(table.assign(age=rng.normal(size=3000)), 45) > 0.95


def test_finds_a_label_that_does_not_suit_its_numbers(homes):
    homes.loc[:29, "zone"] = np.where(homes.zone[:30] == "north", "south", "north")
    assert auc(homes, 30) > 0.95


def test_blanks_are_not_held_against_a_row(homes, rng):
    model, hidden = fit(homes), homes.mask(rng.random(homes.shape) < 0.4)
    scores = model.score_samples(hidden)
    assert abs(np.median(scores)) < 0.7
    assert (scores < model.offset_).mean() < 0.02
    assert model.predict(homes[:1].mask(np.ones((1, 5), bool))) == 1


def test_new_labels_and_changed_constants_are_odd(homes):
    model = fit(homes)
    with pytest.warns(UserWarning, match="'west'"):
        assert (model.predict(homes[:20].assign(zone="west")) == -1).all()
    assert (model.predict(homes[:20].assign(tax=8)) == -1).all()


@pytest.mark.parametrize("shape", [(5, 1), (30, 3), (60, 150), (300, 20), (3000, 4)])
def test_new_ordinary_rows_pass_and_far_ones_fall_in_order(rng, shape):
    model, new = fit(rng.normal(size=shape)), rng.normal(size=(500, shape[1]))
    assert (model.predict(new) == -1).mean() < (0.03 if shape[0] > 50 else 0.3)
    scores = model.score_samples(np.outer([20, 500, 1e12], np.ones(shape[1])))
    assert np.isfinite(scores).all()
    assert model.offset_ > scores[0] > scores[1] > scores[2]


def test_gross_errors_come_first_and_hide_nothing(rng):
    X = rng.normal(size=(1000, 4))
    X[:10, 2], X[10, 2] = 9999, 8
    order = fit(X).score_samples(X).argsort()
    assert set(order[:10]) == set(range(10))
    assert order[10] == 10


@pytest.mark.parametrize(("rows", "wild"), [(10, 1), (30, 1), (30, 12), (300, 100)])
@pytest.mark.parametrize("value", [1e9, 1e30])
def test_wild_values_leave_scores_finite(rng, rows, wild, value):
    X = rng.normal(size=(rows, 1))
    X[:wild] = value
    scores = fit(X).score_samples(X)
    assert np.isfinite(scores).all()
    assert wild > 1 or scores.argmin() == 0


def test_exact_relations_and_repeated_rows(rng):
    x = np.repeat(rng.normal(size=300), 5)
    model = fit(np.c_[x, 3 * x])
    assert model.predict([[0.5, 1.5], [0.5, 0.5]]).tolist() == [1, -1]


def test_units_do_not_matter(rng):
    X = rng.standard_t(4, size=(1000, 3))
    scaled = X * [1e-9, 20, 1e9]
    assert_allclose(fit(scaled).score_samples(scaled), fit(X).score_samples(X), atol=0.02)


def test_one_score_whatever_the_batch_order_threads_or_file(homes, tmp_path):
    homes.loc[::7, "price"] = np.nan
    model = fit(homes, n_jobs=1)
    scores = model.score_samples(homes)
    assert_allclose(model.score_samples(homes[7:8]), scores[7:8], atol=1e-6)
    assert_array_equal(model.score_samples(homes[homes.columns[::-1]]), scores)
    assert_array_equal(fit(homes, n_jobs=3).score_samples(homes), scores)
    infomax.save(model, tmp_path / "model.npz")
    assert_array_equal(infomax.load(tmp_path / "model.npz").score_samples(homes), scores)
    assert_array_equal(pickle.loads(pickle.dumps(model)).score_samples(homes), scores)


def test_contamination_sets_the_share_called_odd(homes):
    assert (fit(homes, contamination=0.1).predict(homes) == -1).mean() == pytest.approx(0.1)
    with pytest.raises(ValueError, match=r"contamination.*0\.9"):
        fit(homes, contamination=0.9)


def test_is_ahead_of_an_isolation_forest_on_the_sets_that_it_was_not_tuned_on(data_dir):
    """Settings were chosen on the first set, the third and so on. These are the others."""
    paths = (data_dir / "tables" / "anomaly").glob("*.npz")
    leads = []
    for path in sorted(paths, key=lambda path: int(path.stem.split("_")[0]))[1::2]:
        X, y = (np.load(path)[key][:8000] for key in "Xy")
        ours, forest = fit(X), IsolationForest(random_state=0).fit(X)
        leads.append(np.diff([roc_auc_score(y, -m.score_samples(X)) for m in (forest, ours)]))
    assert np.mean(leads) > 0.03


def test_few_values_of_one_normal_column_are_odd(rng):
    X = rng.normal(size=(4000, 1))
    assert (fit(X).predict(X) == -1).mean() < 0.04


def test_a_table_of_constants_has_scores():
    model = fit(np.ones((20, 2)))
    assert model.predict([[1, 1], [1, np.nan]]).tolist() == [1, 1]
    assert model.score_samples([[1, 2]]) < -4


def test_a_far_value_that_fills_several_knots_has_a_score(rng):
    X = np.r_[rng.random(29), 15][:, None]
    scores = NoveltyDetector(random_state=0).fit(X).score_samples(X)
    assert np.isfinite(scores).all() and scores.argmin() == 29
