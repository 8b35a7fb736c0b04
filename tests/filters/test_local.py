import numpy as np
import pytest
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from infomax import LocalWhitening, Whitening
from infomax.filters.local import grid_positions, pixel_covariance, wiring_cost


@pytest.mark.parametrize(
    ("side", "exponent", "zca", "least"),
    [
        (4, 2, 0.258684, 0.240647),
        (4, 1, 0.205931, 0.200549),
        (12, 2, 0.166463, 0.162942),
        (16, 2, 0.112112, 0.110533),
    ],
)
@pytest.mark.parametrize("given", ["shape", "positions"])
def test_known_costs(side, exponent, zca, least, given):
    C, places = pixel_covariance((side, side)), grid_positions((side, side))
    layout = {"shape": (side, side)} if given == "shape" else {"positions": places}
    model = LocalWhitening(**layout, exponent=exponent).fit_covariance(C)
    assert model.wiring_cost_ == pytest.approx(least, abs=1e-6)
    start = Whitening().fit_covariance(C).components_
    assert wiring_cost(start, places, exponent) == pytest.approx(zca, abs=1e-6)
    np.testing.assert_allclose(model.mixing_ @ model.mixing_.T, C, atol=1e-10)
    np.testing.assert_allclose(model.components_ @ model.mixing_, np.eye(side**2), atol=1e-10)


def test_large_gaussian_grid():
    model = LocalWhitening((32, 32)).fit_covariance(pixel_covariance((32, 32)))
    assert model.wiring_cost_ == pytest.approx(0.0354186, abs=1e-7)


def test_an_oblong_grid_matches_its_positions():
    C = 7 * pixel_covariance((3, 5))
    by_lines = LocalWhitening((3, 5)).fit_covariance(C)
    in_full = LocalWhitening(positions=grid_positions((3, 5))).fit_covariance(C)
    np.testing.assert_allclose(by_lines.components_, in_full.components_, atol=1e-3)


def test_no_nearby_rotation_is_cheaper_at_scattered_sensors(rng):
    places = rng.uniform(0, 4, size=(20, 3))
    C = pixel_covariance(positions=places, kernel="exponential")
    model = LocalWhitening(positions=places).fit_covariance(C)
    for turn in rng.normal(0, 0.002, size=(30, 20, 20)):
        turned = scipy.linalg.expm(turn - turn.T) @ model.components_
        assert wiring_cost(turned, places) > model.wiring_cost_
    in_teslas = LocalWhitening(positions=places / 1000).fit_covariance(C * 1e-26)
    np.testing.assert_allclose(in_teslas.components_ * 1e-13, model.components_, atol=1e-4)


@pytest.mark.parametrize("unit", [1e6, 1e12])
def test_the_wiring_is_shortened_in_mixed_units(unit, rng):
    X = rng.normal(size=(500, 2)) @ [[1, 0.5 * unit], [0, unit]]
    local = LocalWhitening().fit(X)
    assert local.converged_
    # Weights on the small column are dear, so only its own output has one: a triangular filter.
    least = wiring_cost(Whitening("cholesky").fit(X[:, ::-1]).components_, [0, 1])
    assert local.wiring_cost_ == pytest.approx(least, rel=1e-4, abs=0)


def test_average_referenced_sensors(rng):
    X = Whitening().fit_covariance(pixel_covariance((3, 3))).sample(2000, rng)
    X -= X.mean(axis=1, keepdims=True)
    with pytest.warns(UserWarning, match="rank 8"):
        model = LocalWhitening((3, 3)).fit(X)
    np.testing.assert_allclose(np.cov(model.transform(X).T), np.eye(8), atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)


def test_running_out_of_steps_warns_but_whitens():
    C = pixel_covariance((5, 5), kernel="exponential")
    with pytest.warns(ConvergenceWarning):
        model = LocalWhitening((5, 5), max_iter=1).fit_covariance(C)
    assert not model.converged_
    np.testing.assert_allclose(model.components_ @ C @ model.components_.T, np.eye(25), atol=1e-10)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"shape": (2, 3)}, "6 places, but there are 4"),
        ({"shape": 4}, "rows, columns"),
        ({"shape": (2, 2), "positions": range(4)}, "not both"),
        ({"positions": [0, 1, np.nan, 3]}, "Position 2"),
    ],
)
def test_bad_layouts(layout, message):
    with pytest.raises(ValueError, match=message):
        LocalWhitening(**layout).fit_covariance(np.eye(4))
