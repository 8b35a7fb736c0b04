import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import skew
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from infomax.filters.squashing import SquashingFilter

every_method = pytest.mark.parametrize("method", ["entropy", "moments"])


@pytest.fixture
def X(rng):
    return rng.gamma([2, 4, 8], size=(20_000, 3)) @ rng.normal(size=(3, 3))


@every_method
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_conventions(method):
    check_estimator(SquashingFilter(method, max_iter=20))


@every_method
def test_inverse_and_jacobian(X, method):
    model, rows = SquashingFilter(method, random_state=0).fit(X), X[:20]
    np.testing.assert_allclose(model.inverse_transform(model.transform(rows)), rows, atol=1e-7)
    slopes = [approx_fprime(row, lambda x: model.transform([x])[0], 1e-7) for row in rows]
    np.testing.assert_allclose(model.score_samples(rows), np.linalg.slogdet(slopes)[1], atol=1e-3)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.inverse_transform([[0.5, 2, 0.5]])


def test_the_generator_has_the_second_and_third_moments(X, rng):
    new = (
        SquashingFilter("moments", random_state=0)
        .fit(X)
        .inverse_transform(rng.random((400_000, 3)))
    )
    np.testing.assert_allclose(new.mean(axis=0), X.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(np.cov(new.T), np.cov(X.T), rtol=0.03, atol=0.03)
    np.testing.assert_allclose(skew(new), skew(X), atol=0.08)


def test_logistic_outputs_meet_the_conditions_for_a_maximum(X):
    model = SquashingFilter(tol=1e-12, random_state=0).fit(X)
    centred, drive = 2 * model.transform(X) - 1, (X - model.mean_) @ model.components_.T
    np.testing.assert_allclose(centred.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(centred.T @ drive / len(X), np.eye(3), atol=1e-4)


@every_method
def test_running_out_of_steps_warns(X, method):
    with pytest.warns(ConvergenceWarning):
        assert not SquashingFilter(method, max_iter=2, random_state=0).fit(X).converged_
