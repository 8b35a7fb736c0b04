"""MaxEntFilter on continuous data, against closed forms and its own promises."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.covariance import LedoitWolf, oas
from sklearn.utils.estimator_checks import parametrize_with_checks

from infomax import MaxEntFilter
from infomax.density.information import shrunken_covariance


def banana(n, seed):
    a, b, c = np.random.default_rng(seed).normal(size=(3, n))
    return np.c_[a, a**2 + 0.3 * b, np.exp(0.5 * c + 0.5 * a)]


def banana_log_density(X):
    a, b, c = X.T
    lognormal = stats.lognorm.logpdf(c, 0.5, scale=np.exp(0.5 * a))
    return stats.norm.logpdf(a) + stats.norm.logpdf(b, a**2, 0.3) + lognormal


def fit(X, **settings):
    return MaxEntFilter(random_state=0, **settings).fit(X)


@pytest.fixture(scope="module")
def model():
    return fit(banana(10_000, 0))


@parametrize_with_checks([MaxEntFilter(random_state=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_density_is_close_to_the_truth(model):
    X = banana(20_000, 1)
    assert 0 < banana_log_density(X).mean() - model.score(X) < 0.03


def test_bits_match_closed_forms(model):
    assert model.entropy_ * np.log(2) == pytest.approx(
        -banana_log_density(banana(50_000, 1)).mean(), abs=0.1
    )
    gaussian = fit(
        np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 25_000)
    )
    assert gaussian.redundancy_ == pytest.approx(-0.5 * np.log2(1 - 0.81), abs=0.1)
    assert gaussian.gain_over_gaussian_ == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("shape", [(5, 30), (40, 8), (3000, 2)])
def test_the_gaussian_to_beat_is_shrunk_as_scikit_learn_does(rng, shape):
    rows = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))
    np.testing.assert_allclose(shrunken_covariance(rows), oas(rows)[0])


def test_held_out_code_is_normal_and_uncorrelated(model):
    code = model.transform(banana(20_000, 1))
    assert max(stats.kstest(column, "norm").statistic for column in code.T) < 0.02
    assert np.abs(np.corrcoef(code.T) - np.eye(3)).max() < 0.03


def test_jacobian_agrees_with_the_score(model):
    X = banana(40, 2)
    steps = 1e-5 * np.eye(3)
    jacobians = np.stack([model.transform(X + h) - model.transform(X - h) for h in steps], 2) / 2e-5
    implied = stats.norm.logpdf(model.transform(X)).sum(1) + np.linalg.slogdet(jacobians)[1]
    np.testing.assert_allclose(implied, model.score_samples(X), atol=1e-3)


@pytest.mark.parametrize("reach", [1, 10, 100])
def test_round_trip(model, reach):
    X = banana(500, 3) * reach * np.random.default_rng(0).choice([-1, 1], (500, 3))
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-6, rtol=0)


def test_uniform_output_is_the_normal_one_flattened(model):
    uniform, X = pickle.loads(pickle.dumps(model)).set_params(output="uniform"), banana(100, 4)
    np.testing.assert_allclose(uniform.transform(X), stats.norm.cdf(model.transform(X)), atol=1e-12)
    np.testing.assert_allclose(uniform.inverse_transform(uniform.transform(X)), X, atol=1e-7)
    with pytest.raises(ValueError, match="between 0 and 1"):
        uniform.inverse_transform([[0.5, 1.5, 0.5]])


def test_samples_follow_the_data(model):
    sampled, real = model.sample(10_000, random_state=0), banana(10_000, 5)
    assert (sampled[:, 2] > 0).all()
    assert (
        max(stats.ks_2samp(a, b).statistic for a, b in zip(sampled.T, real.T, strict=True)) < 0.03
    )
    assert np.median(np.abs(sampled[:, 1] - sampled[:, 0] ** 2)) == pytest.approx(0.202, abs=0.02)


def test_far_values_keep_distinct_codes_and_falling_scores(rng):
    model, X = fit(rng.normal(size=(2000, 1))), np.array([[5.0], [500.0], [1e200]])
    assert (np.diff(model.transform(X)[:, 0]) > 0).all()
    assert np.isfinite(model.score_samples(X)).all()
    assert (np.diff(model.score_samples(X)) < 0).all()
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, rtol=1e-8)


def test_gap_between_tight_clusters_round_trips(rng):
    X = rng.normal(size=(3000, 6)) * 0.01 + rng.integers(2, size=(3000, 1))
    model, probes = fit(X), np.r_[X[:20] + 0.4 * np.eye(6)[5], rng.random((50, 6))]
    np.testing.assert_allclose(model.inverse_transform(model.transform(probes)), probes, atol=5e-7)


def test_a_row_does_not_depend_on_its_batch(model):
    X = banana(3000, 6)
    X[5, 1] = np.nan
    for method in (model.score_samples, model.transform):
        alone = np.concatenate([method(X[i : i + 1]) for i in range(8)])
        np.testing.assert_allclose(alone, method(X)[:8], atol=1e-9)


@pytest.mark.parametrize("decimals", [16, 1])
def test_units_do_not_matter(decimals):
    X, scales = banana(1500, 7).round(decimals), np.array([1e-9, 20, 1e9])
    shift = np.log(scales).sum()
    assert fit(X * scales).score(X * scales) == pytest.approx(fit(X).score(X) - shift, abs=0.01)
    # A tree's threshold can turn the last digit into a visible step, so single rows need none.
    plain, scaled = fit(X, trees=False), fit(X * scales, trees=False)
    np.testing.assert_allclose(scaled.transform(X * scales), plain.transform(X), atol=1e-3)
    np.testing.assert_allclose(
        scaled.score_samples(X * scales), plain.score_samples(X) - shift, atol=1e-2
    )


def score_after_fit(n_jobs):
    X = banana(5000, 8)
    X[::7, 1] = np.nan
    return fit(X, n_jobs=n_jobs, effort=0.2).score_samples(X)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_one_result_under_threads_fork_and_joblib():
    expected = score_after_fit(1)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(score_after_fit, [2, 3]))
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        queue = context.SimpleQueue()
        child = context.Process(target=lambda: queue.put(score_after_fit(2)))
        child.start()
        results.append(queue.get())
        child.join()
    assert all(np.array_equal(result, expected) for result in results)
    X = banana(3000, 9)
    remote = joblib.Parallel(2)([joblib.delayed(MaxEntFilter(random_state=0).fit)(X)])[0]
    assert np.array_equal(remote.transform(X), fit(X).transform(X))


def test_duplicates_do_not_reward_memorising():
    X, fresh = banana(400, 10), banana(4000, 11)
    repeated = fit(np.tile(X, (10, 1)))
    assert repeated.score(fresh) > fit(X).score(fresh) - 0.1
    assert repeated.entropy_ * np.log(2) == pytest.approx(-repeated.score(fresh), abs=0.5)


@pytest.mark.parametrize("shape", [(2, 1), (5, 1), (5, 3), (30, 60), (25, 2)])
def test_tiny_tables_get_a_simple_model(rng, shape):
    X, fresh = rng.normal(size=shape), rng.normal(size=(50, shape[1]))
    model = fit(X)
    assert model.score(fresh) > -(2.2 if shape[0] > 5 else 6) * shape[1]
    np.testing.assert_allclose(model.inverse_transform(model.transform(fresh)), fresh, atol=1e-7)


def test_wide_table_beats_ledoit_wolf(rng):
    X = rng.normal(size=(3200, 120)) + rng.normal(size=(3200, 8)) @ rng.normal(size=(8, 120))
    assert fit(X[:1200]).score(X[1200:]) > LedoitWolf().fit(X[:1200]).score(X[1200:])


def test_wide_noise_costs_little_more_than_its_means_and_variances(rng):
    X = rng.normal(size=(3200, 120))
    unavoidable = 2 * 120 / (2 * 1200)  # Each estimated parameter costs 1 / 2n nats.
    truth = stats.norm.logpdf(X[1200:]).sum(1).mean()
    assert fit(X[:1200]).score(X[1200:]) > truth - 2 * unavoidable


def test_one_spike_does_not_spoil_the_fit():
    X, fresh = banana(3000, 12), banana(3000, 13)
    X[0, 1] = 1e12
    assert fit(X).score(fresh) > banana_log_density(fresh).mean() - 0.1


def test_a_memory_map_is_read_in_place(tmp_path):
    X = banana(3000, 14).astype(np.float32)
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert np.array_equal(fit(mapped).transform(mapped), fit(X).transform(X))


@pytest.mark.parametrize(("name", "flow"), [("abalone", 1.187), ("parkinsons", 3.740)])
def test_two_small_real_tables_score_above_a_neural_flow(data_dir, name, flow):
    split = np.load(data_dir / "splits" / f"{name}.npz")
    assert fit(np.r_[split["train"], split["val"]]).score(split["test"]) > flow


@pytest.mark.parametrize("rows", [60, 100, 130])
def test_about_as_many_columns_as_rows(rng, rows):
    model = fit(rng.normal(size=(rows, 101)))
    assert model.sample(300, random_state=0).std() == pytest.approx(1, abs=0.15)
    assert model.score(rng.normal(size=(300, 101))) > -101 * (1.419 + 0.05)


def test_a_very_tight_relation_is_resolved(rng):
    x, noise = rng.normal(size=(2, 3000))
    X = np.c_[x, x + np.exp(-9) * noise]
    assert fit(X).score(X) == pytest.approx(9 - np.log(2 * np.pi * np.e), abs=0.1)


def test_gaussian_clusters_are_not_warped_out_of_shape(rng):
    centres = rng.uniform(-10, 10, (8, 10))
    noise = rng.normal(size=(12_000, 10))
    X = centres[rng.integers(8, size=12_000)] + noise
    truth = stats.norm.logpdf(noise[6000:]).sum(1).mean() - np.log(8)
    assert fit(X[:6000]).score(X[6000:]) > truth - 0.15


@pytest.mark.parametrize(
    ("filler", "share"), [(1e17, 0.3), (1e30, 0.02), (1e30, 0.5), (-1e30, 0.9)]
)
def test_a_huge_filler_costs_the_other_values_no_digits(filler, share, rng):
    X = rng.lognormal(size=(300, 3))
    X[: int(300 * share), 1] = filler
    model = MaxEntFilter(random_state=0).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, rtol=1e-7)
