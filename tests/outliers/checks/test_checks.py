import numpy as np
import pytest
from numpy.testing import assert_allclose

from infomax.outliers.checks.base import Tail
from infomax.outliers.checks.spelling import misspellings
from infomax.outliers.checks.terms import medians_by_label, select_forward


def test_a_tail_gives_the_chances_of_a_power_law_despite_faults(rng):
    misses = rng.random(200_000) ** -0.5
    misses[:400] = 1e4
    sizes = np.array([6.0, 12, 24])
    assert_allclose(Tail.of(misses, 0, 1).nats(sizes, 0 * sizes), 2 * np.log(sizes), rtol=0.12)


def test_a_miss_beyond_a_gap_counts_for_more_than_one_on_a_slope(rng):
    bulk, miss = rng.random(5000), np.array([20.0])
    gap, slope = (
        Tail.of(np.r_[bulk, tail], 0, 1).nats(miss, 0 * miss)
        for tail in (np.full(100, 20), np.linspace(1, 20, 100))
    )
    assert gap > slope + 3


def test_forward_selection_matches_refitting_each_time(rng):
    X = rng.normal(size=(500, 8)) @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8)))
    X[:, 0] = 3 * X[:, 5] - 2 * X[:, 2] + X[:, 7] + 0.3 * rng.normal(size=500)
    X /= np.linalg.norm(X, axis=0)
    chosen = select_forward((X.T @ X).__getitem__, 0, np.arange(8) > 0, 500, 0.04)
    assert {2, 5, 7} <= set(chosen)
    for turn, best in enumerate(chosen):
        rest = set(range(1, 8)) - set(chosen[:turn])
        errors = {j: np.linalg.lstsq(X[:, [*chosen[:turn], j]], X[:, 0])[1][0] for j in rest}
        assert best == min(errors, key=errors.get)


def test_medians_by_label(rng):
    codes, values = rng.permutation(np.repeat([0, 1, 3], [9, 2, 5])), np.sort(rng.random(16))
    expected = [np.median(values[codes == 0]), np.nan, np.nan, np.median(values[codes == 3])]
    assert_allclose(medians_by_label(0, codes, values, 4).values, expected)


@pytest.mark.parametrize("slip", ["Londn", "Lonndon", "Lodnon", "Lomdon", "london", "London "])
def test_a_slip_is_matched_to_its_label(slip):
    ((label, (meant, nats)),) = misspellings({"London": 300, "Leeds": 200, slip: 1}).items()
    assert (label, meant) == (slip, "London") and nats > 10


@pytest.mark.parametrize(
    "counts",
    [
        {"male": 500, "female": 5},
        {"Room 12": 500, "Room 13": 1},
        {"UPS AIRLINES": 500, "PSA AIRLINES": 1},
        {"Iran": 90, "Iraq": 60},
        {"A": 500, "B": 400, "C": 30, "G": 2},
        {"CA": 500, "GA": 200, "MA": 200, "MD": 100, "NY": 300, "NJ": 99, "ND": 1},
    ],
)
def test_codes_and_common_labels_are_no_slips(counts):
    assert all(nats < 7 for _, nats in misspellings(counts).values())
