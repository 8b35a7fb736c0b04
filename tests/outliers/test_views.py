import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from infomax.columns.kinds import Column
from infomax.density.trimmed import Points
from infomax.outliers.neighbours import _local_means, _take_nearest, fit_neighbourhood
from infomax.outliers.views import Margins


def fit(cells, rng):
    columns = [Column(f"x{j}", "continuous", "float") for j in range(cells.shape[1])]
    return fit_neighbourhood(columns, cells, rng)


def test_tabulated_costs_are_linear_interpolation_and_typical_for_a_blank(rng):
    knots, costs = np.sort(rng.normal(size=(2, 37))), rng.random((2, 37))
    numbers = 2 * rng.normal(size=(200, 2))
    numbers[0, 1] = np.nan
    margins = Margins(knots, costs, np.empty(0), np.array([5.0, 7.0]))
    wanted = [np.interp(numbers[:, j], knots[j], costs[j]) for j in range(2)]
    found = margins.costs(Points(numbers, np.empty((200, 0), int)))
    assert_allclose(found, np.nan_to_num(wanted, nan=7).sum(0))


@pytest.mark.parametrize(("rows", "agreement"), [(150, 0.9999), (3000, 0.99)])
@pytest.mark.parametrize("is_new", [False, True])
def test_the_nearest_of_groups_rank_rows_as_all_the_neighbours_do(rng, rows, agreement, is_new):
    cells, new = rng.standard_t(4, size=(2, rows, 3))
    neighbourhood, probes = fit(cells, rng), new if is_new else cells
    places = neighbourhood.embedding.places(probes)
    squared = np.sort(cdist(places, neighbourhood.references, "sqeuclidean"))
    ranks = np.arange(1, len(neighbourhood.references) // 2)
    exact = squared[:, : len(ranks)] @ ranks**-1.5
    nearest, many = neighbourhood.costs(probes)
    assert spearmanr(many, exact).statistic > agreement
    assert_allclose(np.exp(nearest), squared[:, 0] + 1e-3, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("rows", [3, 5, 40, 4000])
def test_no_reference_is_a_training_row(rng, rows):
    cells = rng.standard_t(3, size=(rows, 6))
    neighbourhood = fit(cells, rng)
    assert cdist(neighbourhood.embedding.places(cells), neighbourhood.references).min() > 0.01
    assert np.ptp(neighbourhood.costs(np.r_[cells, 100 + cells])) > 1


def test_each_reference_is_the_mean_of_three_rows_that_no_other_uses():
    shares = _local_means(np.eye(100, dtype=np.float32))
    assert_allclose(np.sort(shares)[:, -3:], 1 / 3)
    assert (shares > 0).sum(0).max() == 1


def test_references_spread_as_widely_as_their_rows(rng):
    cells = rng.normal(size=(600, 30))
    neighbourhood = fit(cells, rng)
    wanted = neighbourhood.embedding.places(cells).var(0).sum()
    assert neighbourhood.references.var(0).sum() == pytest.approx(wanted, rel=1e-3)


def test_training_rows_without_their_own_references_look_like_new_rows(rng):
    cells, new = rng.normal(size=(2, 600, 30))
    neighbourhood = fit(cells, rng)
    wanted = neighbourhood.costs(new).mean(1)
    assert_allclose(neighbourhood.costs(cells, True).mean(1), wanted, atol=0.03)
    assert (neighbourhood.costs(cells).mean(1) < wanted - 0.1).all()


def test_the_first_in_order_take_the_nearest_that_are_left(rng):
    distances, order = rng.random((40, 100), np.float32), rng.permutation(40)
    taken, left = _take_nearest(distances, order, 2), distances.copy()
    for i in order:
        assert taken[i].tolist() == left[i].argsort()[:2].tolist()
        left[:, taken[i]] = np.inf
