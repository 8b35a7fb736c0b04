"""A person with many rows is not copied into samples or model files."""

import numpy as np
import polars as pl
import pytest

import infomax


def visits(rng, people, each):
    patients = pl.DataFrame(
        {
            "patient_id": [f"P{number}" for number in range(people)],
            "born": np.datetime64("1940-01-01") + rng.integers(20_000, size=people),
            "salary": rng.lognormal(10, 1, people).round(2),
            "diagnosis": rng.choice(list("abcd"), people),
        }
    )
    return pl.concat([patients] * each).with_columns(pulse=rng.normal(70, 9, people * each).round())


@pytest.mark.parametrize(("people", "each"), [(300, 3), (300, 6), (40, 40)])
@pytest.mark.parametrize("trees", [True, False])
def test_a_person_with_many_rows_is_as_rare_as_one_row(rng, people, each, trees):
    table = visits(rng, people, each)
    model = infomax.MaxEntFilter(trees=trees, effort=0.3, random_state=0).fit(table)
    drawn = model.sample(1000, random_state=0)
    assert [column.name for column in model.columns_ if column.is_trait] == ["born", "salary"]
    assert len(drawn.join(table, ["born", "salary"], "semi")) <= 5
    assert drawn["salary"].is_in(table["salary"].implode()).mean() < 0.06
    assert not model.rules_


def test_traits_are_found_among_more_people_than_a_file_s_survey_lists(rng, tmp_path):
    visits(rng, 11_000, 3).write_parquet(path := tmp_path / "visits.parquet")
    model = infomax.MaxEntFilter(trees=False, effort=0.05).fit(pl.scan_parquet(path))
    assert [column.name for column in model.columns_ if column.is_trait] == ["born", "salary"]


@pytest.mark.parametrize("name", ["national_id", "tax_id", "policy_number", "tel", "sales_rep"])
def test_people_and_accounts_with_many_rows_are_identifiers(rng, name):
    values = rng.integers(2 * 10**9, 9 * 10**9, 100)
    if name == "sales_rep":
        values = np.array([f"{a}nn {b}ee" for a in "ABCDEFGHIJ" for b in "KLMNOPQRST"])
    table = pl.DataFrame({name: np.tile(values, 10), "x": rng.normal(size=1000)})
    assert (
        infomax.MaxEntFilter(trees=False, effort=0.05).fit(table).column_kinds_[name] == "ignored"
    )
