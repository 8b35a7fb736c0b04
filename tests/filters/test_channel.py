import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning

from infomax import InfomaxChannel

AXES = ortho_group.rvs(5, random_state=0)
C = AXES * [4, 2, 1, 0.5, 0.25] @ AXES.T
every_solver = pytest.mark.parametrize(
    "solver",
    [{"solver": "exact"}, {"solver": "ascent"}, {"solver": "ascent", "learning_rate": 0.1}],
    ids=["exact", "ascent", "fixed rate"],
)
pytestmark = pytest.mark.filterwarnings("error")


@every_solver
@pytest.mark.parametrize(
    ("output_noise", "input_noise", "gains", "nats"),
    [
        (1e-6, 0, [1, 1, 1], 21.76299),
        (0.75, 0, [0.8125, 0.625, 0.25], 1.47124),
        (1.5, 0, [0.625, 0.25, 0], 0.63426),
        (3, 0, [0.25, 0, 0], 0.14384),
        (5, 0, [0, 0, 0], 0),
        (0.75, 0.5, [0.5, 0.349, 0.11803], 0.89864),
        (1.5, 0.5, [0.44152, 0.15959, 0], 0.44512),
    ],
)
def test_known_optima(solver, output_noise, input_noise, gains, nats):
    model = InfomaxChannel(3, output_noise, input_noise, **solver, random_state=0).fit_covariance(C)
    J = model.components_
    np.testing.assert_allclose(J.T @ J, AXES[:, :3] * gains @ AXES[:, :3].T, atol=1e-5)
    np.testing.assert_allclose(model.gains_, gains, atol=1e-5)
    assert model.information_ == pytest.approx(nats, abs=1e-5)
    assert model.n_active_ == np.count_nonzero(gains)


@every_solver
@pytest.mark.parametrize(
    ("constraint", "power", "input_noise", "nats"),
    [
        ("weights", 1, 0, 1.080819),
        ("weights", 0.3, 0, 0.486336),
        ("weights", 1, 0.5, 0.914931),
        ("output", 3, 0, 1.270947),
        ("output", 3, 0.5, 0.914410),
    ],
)
def test_fixed_power(solver, constraint, power, input_noise, nats):
    limit = {"power": power, "constraint": constraint}
    model = InfomaxChannel(3, 0.75, input_noise, **limit, **solver, random_state=0)
    J = model.fit_covariance(C).components_
    metric = C + input_noise * np.eye(5) if constraint == "output" else np.eye(5)
    assert np.trace(J @ metric @ J.T) == pytest.approx(power)
    assert model.information_ == pytest.approx(nats, abs=1e-6)


@given(st.integers(0, 10_000), st.sampled_from([1e-26, 1, 1e12]))
def test_ascent_meets_the_closed_form_at_any_scale(seed, scale):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(6, 8))
    settings = (rng.integers(1, 7), *scale * rng.uniform(0.01, 3, 2), rng.uniform(0.1, 3))
    exact, climbed = (
        InfomaxChannel(*settings, solver, random_state=0).fit_covariance(scale * root @ root.T)
        for solver in ("exact", "ascent")
    )
    assert climbed.information_ == pytest.approx(exact.information_, abs=1e-5)
    assert climbed.n_active_ == exact.n_active_


def test_decoder_is_the_regression_on_noisy_outputs(rng):
    X = rng.multivariate_normal(np.arange(5), C, size=100_000)
    model = InfomaxChannel(3, 0.75, 0.5).fit(X)
    received = model.transmit(X, random_state=1)
    regression = np.linalg.lstsq(received, X - X.mean(axis=0))[0].T
    np.testing.assert_allclose(model.mixing_, regression, atol=0.02)
    left_over = np.cov((X - model.inverse_transform(received)).T)
    learnt = (np.linalg.slogdet(C)[1] - np.linalg.slogdet(left_over)[1]) / 2
    assert model.information_ == pytest.approx(learnt, abs=0.02)


def test_slow_and_diverging_rates_are_reported():
    slow = InfomaxChannel(3, 0.001, 0.5, solver="ascent", learning_rate=0.1, max_iter=500)
    with pytest.warns(ConvergenceWarning):
        assert not slow.fit_covariance(C).converged_
    with pytest.raises(ValueError, match="learning_rate=5"):
        InfomaxChannel(3, solver="ascent", learning_rate=5).fit_covariance(C)
