"""Columns that often equal each other do so as often in samples, whatever their grids."""

import numpy as np
import polars as pl
import pytest

from infomax import MaxEntFilter
from infomax.columns.kinds import Column
from infomax.density.trees.leaf_learning import number_leaves

N = 1500


def generate(table):
    return MaxEntFilter(random_state=0, effort=0.3).fit(table).sample(4000, random_state=0)


@pytest.mark.parametrize("order", [["real", "nominal"], ["nominal", "real"]])
def test_a_fine_number_copies_a_coarse_one(rng, order):
    nominal, is_base_year = rng.gamma(9, 500, N).round(), rng.random(N) < 0.3
    real = nominal * np.where(is_base_year, 1, rng.uniform(0.7, 1.3, N))
    made = generate(pl.DataFrame({"real": real, "nominal": nominal})[order])
    assert (made["real"] == made["nominal"]).mean() == pytest.approx(0.3, abs=0.05)


def test_a_point_of_a_rescaled_grid_is_drawn_as_the_value_that_it_stands_for(rng):
    dollars = np.r_[0, 5000, rng.choice([0, 5000], 300), rng.integers(1, 13200, N)]
    values = np.array([float(f"{each * 1.9592671:.7g}") for each in dollars])
    column = Column("pay", "rounded", "float", step=1.95926778348346, origin=1052.126, decimals=6)
    leaves = number_leaves(column, values)[0]
    heaps = values[:2]
    copies = leaves.grid.nearest(heaps)
    assert (copies != heaps).any()
    np.testing.assert_array_equal(leaves.settle(copies), heaps)
