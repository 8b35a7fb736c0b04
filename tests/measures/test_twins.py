import math

import numpy as np
import polars as pl
import pytest
from pytest import approx

from infomax import InformationSelector, entropy, mutual_information
from infomax.measures import information_matrix, information_scores


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("is_even", [True, False])
def test_a_price_list_is_no_repeated_row(rng, rows, is_even):
    rates = np.sort(rng.uniform(5, 30, 58)).round(2)
    rates[1] = rates[0] + 0.01
    shares = np.ones(58) if is_even else rng.gamma(3, size=58)
    chosen = rng.choice(58, rows, p=shares / shares.sum())
    table = pl.DataFrame({"rate": rates[chosen], "grade": (chosen * 32 // 58).astype(str)})
    truth = entropy(table["grade"]).value
    found = mutual_information(table["rate"], table["grade"])
    assert found.n_rows == rows
    assert found.value == approx(truth, rel=0.05)
    assert information_matrix(table).values[0, 1] == approx(truth, rel=0.05)


def test_each_product_has_its_price(rng):
    product = rng.integers(200, size=800)
    found = mutual_information(rng.uniform(0, 100, 200)[product], product.astype(str))
    assert found.value == approx(math.log(200), rel=0.1)


@pytest.mark.parametrize(("rows", "by_name"), [(800, True), (6000, False)])
def test_a_product_with_several_attributes_is_no_copy(rng, rows, by_name):
    product = rng.integers(200, size=rows)
    code, *attributes = rng.uniform(0, 100, (3, 200))[:, product]
    found = mutual_information(np.transpose(attributes), product.astype(str) if by_name else code)
    assert found.n_rows == rows
    assert found.value == approx(math.log(200), rel=0.1)


def test_popular_values_that_go_together_are_found(rng):
    product = np.minimum(rng.geometric(0.004, 3000), 999)
    price, weight = rng.uniform(0, 100, (2, 1000))[:, product]
    weight = np.where(rng.random(3000) < 0.3, rng.uniform(0, 100, 3000), weight)
    found = mutual_information(price, weight)
    assert found.is_lower_bound
    assert 2.5 < found.value < 0.7 * entropy(product).value


@pytest.mark.parametrize("is_label", [True, False])
@pytest.mark.parametrize("copies", ["resampled", "uneven", "many"])
def test_shuffled_copies_are_not_dependence(rng, copies, is_label):
    counts = {"resampled": rng.poisson(1, 500), "uneven": rng.geometric(0.4, 500), "many": 20}
    x, y = rng.permutation(rng.normal(size=(500, 2)).repeat(counts[copies], axis=0)).T
    found = mutual_information(x, y > 0 if is_label else y)
    assert found.value < 2 * found.stderr
    assert "count once" in found.note


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("effect", [0, 1])
def test_labels_with_two_rows_each(rng, effect, columns):
    label = rng.permutation(2000) // 2
    x = effect * rng.normal(size=(1000, columns))[label] + rng.normal(size=(2000, columns))
    found = mutual_information(x, label.astype(str))
    assert found.stderr < 0.1
    assert found.value == approx(columns * math.log1p(effect**2) / 2, abs=3 * found.stderr)


def test_a_shared_point_mass_counts_and_separate_ones_do_not(rng):
    x, y = rng.normal(size=(2, 2000))
    is_set = rng.random(2000) < 0.5
    assert mutual_information(x * is_set, y * is_set).value == approx(math.log(2), abs=0.1)
    found = [mutual_information(*np.minimum(rng.normal(size=(2, 100)), 0.3)) for _ in range(200)]
    assert sum(each.value > 2 * each.stderr for each in found) <= 4


def coarse_people(rng, rows=1500):
    """Each column's values recur by chance. Only `tenure` tells who leaves."""
    tenure = rng.integers(30, size=rows)
    return pl.DataFrame(
        {
            "rate": rng.integers(100, 1000, rows),
            "age": rng.integers(18, 65, rows),
            "team": rng.choice(list("abcdefgh"), rows),
            "tenure": tenure,
            "distance": pl.Series(rng.integers(40, size=rows)).scatter(range(0, rows, 9), None),
            "leaves": rng.random(rows) < 0.2 - tenure / 200,
        }
    )


@pytest.mark.parametrize("how", ["tripled", "resampled", "oversampled", "joined"])
def test_copies_of_coarse_rows_show_in_the_whole_table(rng, how):
    people = coarse_people(rng)
    rows = np.arange(len(people))
    copied = people[
        {
            "tripled": np.tile(rows, 3),
            "resampled": rng.choice(rows, len(rows)),
            "oversampled": np.r_[rows, rng.choice(rows[people["leaves"]], 1100)],
            "joined": rows.repeat(rng.geometric(0.4, len(rows))),
        }[how]
    ]
    found, pairs = information_matrix(copied), np.triu_indices(people.width, 1)
    assert found.values[pairs].max() < 0.06
    assert found.n_rows[0, 1] == approx(copied.n_unique(), rel=0.02)
    assert all("count once" in note for note in found.notes[pairs])
    assert information_scores(copied.drop("leaves"), copied["leaves"]).max() < 0.04
    assert InformationSelector(1).fit(copied.drop("leaves"), copied["leaves"]).order_ == [3]
    assert mutual_information(copied["rate", "age"], copied["team", "tenure"]).value < 0.1
    assert information_matrix(copied, method="counts").n_rows[0, 1] == len(copied)


def test_a_row_of_zeros_keeps_its_share_among_copies(rng):
    table = rng.integers(1, 100, (1200, 5)) * rng.integers(2, size=(1200, 1))
    once, thrice = (information_matrix(np.tile(table, (copies, 1))) for copies in (1, 3))
    assert once.n_rows[0, 1] == thrice.n_rows[0, 1] == 1200
    assert thrice.values[0, 1] == approx(once.values[0, 1], abs=2 * once.stderr[0, 1])


def test_rows_that_tie_by_chance_all_count(rng):
    """Dummies never differ from another row in one column alone."""
    label = (rng.integers(10, size=(4000, 1)) + rng.integers(2, size=(4000, 4))) % 10
    table = np.c_[np.eye(10)[label].reshape(4000, -1)[:, ::2], rng.integers(18, 80, 4000)]
    assert (information_matrix(table).n_rows == 4000).all()


@pytest.mark.parametrize(("values", "rows"), [(100, 1200), (300, 1200), (1000, 5000)])
@pytest.mark.parametrize("kind", [int, str])
def test_a_shared_zero_says_nothing_of_the_rare_values(rng, values, rows, kind):
    x, y = (rng.integers(1, values, (2, rows)) * rng.integers(2, size=rows)).astype(kind)
    found = mutual_information(x, y)
    assert found.value == approx(math.log(2), abs=0.1)
    assert found.stderr < 0.1
