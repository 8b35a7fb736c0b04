import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from infomax.columns.kinds import Column
from infomax.density.trimmed import Points
from infomax.outliers.neighbours import _local_means, fit_neighbourhood
from infomax.outliers.views import Margins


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
    columns = [Column(name, "continuous", "float") for name in "abc"]
    neighbourhood, probes = fit_neighbourhood(columns, cells, rng), new if is_new else cells
    places = neighbourhood.embedding.places(probes)
    squared = np.sort(cdist(places, neighbourhood.references, "sqeuclidean"))
    ranks = np.arange(1, len(neighbourhood.references) // 2)
    exact = squared[:, : len(ranks)] @ ranks**-1.3
    assert spearmanr(neighbourhood.costs(probes), exact).statistic > agreement


@pytest.mark.parametrize("rows", [3, 5, 40, 4000])
def test_no_reference_is_a_training_row(rng, rows):
    cells = rng.standard_t(3, size=(rows, 6))
    columns = [Column(name, "continuous", "float") for name in "abcdef"]
    neighbourhood = fit_neighbourhood(columns, cells, rng)
    assert cdist(neighbourhood.embedding.places(cells), neighbourhood.references).min() > 0.01
    assert np.ptp(neighbourhood.costs(np.r_[cells, 100 + cells])) > 1


def test_each_reference_is_the_mean_of_three_rows_that_no_other_uses():
    shares = _local_means(np.eye(100))
    assert_allclose(np.sort(shares)[:, -3:], 1 / 3)
    assert (shares > 0).sum(0).max() == 1
