"""No generated or filled row sets two dummies of one variable."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import infomax
from infomax import MaxEntFilter
from infomax.columns.kinds import Column
from infomax.density.rules.dummies import _stem, _surprises, find_dummies
from infomax.density.rules.facts import Facts

TOWNS = [f"town_{letter}" for letter in "bcdef"]


def facts_of(**flags):
    columns = [Column(name, "rounded", "integer", step=1.0) for name in flags]
    return Facts(columns, np.array(list(flags.values()), float).T)


@pytest.fixture
def people(rng):
    town = rng.choice(list("abcdef"), 800, p=[0.3, 0.3, 0.2, 0.1, 0.08, 0.02])
    table = pd.DataFrame({"pay": rng.normal(size=800) + (town == "c"), "town": town})
    return table.assign(smokes=rng.random(800) < 0.2)


@pytest.mark.parametrize(("trees", "dtype"), [(True, bool), (True, int), (False, float)])
def test_samples_set_at_most_one_at_the_real_rates(people, trees, dtype):
    table = pd.get_dummies(people, drop_first=True, dtype=dtype)
    model = MaxEntFilter(trees=trees, effort=0.3, random_state=0).fit(table)
    on = "true" if dtype is bool else "1"
    assert model.rules_ == [f"at most one of town_b, town_c, town_d, town_e and town_f is {on}"]
    made = model.sample(8000, random_state=0)
    assert made[TOWNS].sum(axis=1).max() == 1
    if trees:
        np.testing.assert_allclose(made[TOWNS].mean(), table[TOWNS].mean(), atol=0.02)
    decoded = model.inverse_transform(model.transform(table))
    assert decoded[TOWNS].equals(table[TOWNS])


def test_filled_cells_conditions_and_saved_models_keep_the_rule(people, rng, tmp_path):
    table = pd.get_dummies(people, drop_first=True, dtype=float)
    infomax.save(MaxEntFilter(effort=0.3, random_state=0).fit(table), tmp_path / "model.npz")
    model = infomax.load(tmp_path / "model.npz")
    (filled,) = model.impute(table.mask(rng.random(table.shape) < 0.4), draws=1, random_state=0)
    assert filled[TOWNS].sum(axis=1).max() == 1
    for town in TOWNS:
        made = model.sample(200, given={town: 1}, random_state=0)
        assert (made[TOWNS].sum(axis=1) == 1).all()
    with pytest.raises(ValueError, match="meets those conditions"):
        model.sample(5, given={"town_b": 1, "town_c": 1})


def test_a_row_that_sets_two_is_scored_and_decoded_and_named_by_compare(people):
    table = pd.get_dummies(people, drop_first=True, dtype=int)
    model, wrong = MaxEntFilter(effort=0.3, random_state=0).fit(table), table.assign(town_b=1)
    drops = (model.score_samples(table) - model.score_samples(wrong))[table["town_c"] == 1]
    assert drops.min() > 3 and np.isfinite(drops).all()
    assert model.inverse_transform(model.transform(wrong))[TOWNS].equals(wrong[TOWNS])
    assert [broken.rule for broken in infomax.compare(table, wrong).broken_rules] == model.rules_


def test_exactly_one_is_set_beside_the_code_that_they_spell(rng):
    city = np.arange(130) % 22
    table = pd.DataFrame({f"c{k}": (city == k) * 1 for k in range(22)})
    table = table.assign(claims=rng.normal(size=130), city=city)
    made = MaxEntFilter(random_state=0).fit(table).sample(2000, random_state=0).to_numpy()
    assert (made[:, :22].sum(1) == 1).all() and (made[:, :22].argmax(1) == made[:, -1]).all()
    assert np.bincount(made[:, -1].astype(int)).max() < 2.5 * 2000 / 22


def test_scaled_dummies_are_found_apart_from_each_other(people):
    table = pd.get_dummies(people, drop_first=True).astype(float)
    table = ((table - table.mean()) / table.std())[[*TOWNS[:2], "smokes", "pay", *TOWNS[2:]]]
    model = MaxEntFilter(effort=0.3, random_state=0).fit(table)
    assert all(f"{town} = {table[town].max():.12g}" in model.rules_[-1] for town in TOWNS)
    assert (model.sample(4000, random_state=0)[TOWNS] > 0).sum(axis=1).max() == 1
    np.testing.assert_allclose(model.inverse_transform(model.transform(table)), table, atol=1e-8)


def test_a_rare_neighbour_joins_only_by_its_name():
    town = np.arange(900) % 3
    rare = np.arange(900) == 0
    for name, columns in [("town_a", {0, 1, 2}), ("died", {1, 2})]:
        facts = facts_of(**{name: rare}, town_b=town == 1, town_c=town == 2)
        assert [set(rule.columns) for rule in find_dummies(facts, [])] == [columns]


def test_independent_flags_have_no_such_rule(rng):
    for n in (30, 200, 3000):
        for rate in (0.002, 0.02, 0.2):
            flags = {f"x{j}": rng.random(n) < rate for j in range(150)}
            assert not find_dummies(facts_of(**flags), [])


def test_the_evidence_of_a_pair_is_hypergeometric():
    rows = np.arange(100)
    own, whole = _surprises(facts_of(a=rows < 30, b=rows >= 80), [0, 1])
    np.testing.assert_allclose([*own, whole], -stats.hypergeom.logpmf(0, 100, 30, 20))


@pytest.mark.parametrize("name", ["town_Leeds", "townLeeds", "town12", "town=New York", "town"])
def test_a_stem_is_the_first_word(name):
    assert _stem(name) == "town"


def test_a_year_is_drawn_before_its_own_dummies(rng):
    year = rng.integers(80, 92, 500)
    table = pd.DataFrame({f"y{each}": (year == each).astype(int) for each in range(81, 92)})
    table = table.assign(income=year + rng.normal(0, 2, 500), year=year)
    model = MaxEntFilter(random_state=0).fit(table)
    made = model.sample(3000, random_state=0)
    assert "year determines y85" in model.rules_ and made["y85"].eq(made["year"] == 85).all()
    real = table["income"].corr(table["year"])
    assert made["income"].corr(made["year"]) == pytest.approx(real, abs=0.04)
