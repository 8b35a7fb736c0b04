"""Columns that were worked out from others are found, and worked out again."""

import numpy as np
import polars as pl
import pytest

import infomax
from infomax import MaxEntFilter
from infomax.density.rules.derived import find_derived
from infomax.density.rules.facts import Facts

N = 600
a, b = pl.col("a"), pl.col("b")
FORMULAS = {
    "c = a * b": a * b,
    "c = 100 * a / b": (100 * a / b).round(2),
    "c = 10000 * a / pow(b, 2)": (1e4 * a / b**2).round(1),
    "c = 100 * a / b - 100": 100 * (a - b) / b,
    "c = ln(a)": a.log().cast(pl.Float32).cast(float),
    "c = log10(a + 1)": (a + 1).log10().round(5),
    "c = 2.54 * a": (2.54 * a).round(2),
}


def fit(table, **settings):
    return MaxEntFilter(random_state=0, effort=0.3, **settings).fit(table)


@pytest.fixture
def inputs(rng):
    return pl.DataFrame({"a": rng.gamma(20, 4, N).round(1), "b": rng.integers(150, 200, N)})


@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_is_found_and_kept_in_every_direction(inputs, text):
    table = inputs.with_columns(c=FORMULAS[text])
    model = fit(table[:500])
    assert [rule for rule in model.rules_ if " = " in rule] == [text]
    made = model.sample(2000, random_state=0)
    step = {"100 * a / b": 0.01, "10000 * a / pow(b, 2)": 0.1, "2.54 * a": 0.01}.get(text[4:], 0)
    errors = made.select((pl.col("c") - FORMULAS[text]).abs())["c"]
    assert errors.max() < 1.01 * step + 2e-5 and (errors < 2e-5).mean() > 0.9
    assert made["a"].std() == pytest.approx(table["a"].std(), rel=0.1)
    seen = table[:100]
    for name in "ac":
        filled = model.impute(seen.with_columns(pl.lit(None, float).alias(name)))
        np.testing.assert_allclose(filled[name], seen[name], atol=2 * step + 2e-5)
    back = model.inverse_transform(model.transform(table))
    np.testing.assert_allclose(back.to_numpy(), table.to_numpy(), 1e-9, 1e-9)
    wrong = table[500:].with_columns(pl.col("c") * 1.02 + 0.2)
    assert np.median(model.score_samples(table[500:]) - model.score_samples(wrong)) > 5


def test_a_sum_gives_way_to_a_logarithm(inputs, rng, tmp_path):
    table = inputs.with_columns(log=a.log(), growth=rng.normal(0, 0.1, N))
    model = fit(table.with_columns(before=pl.col("log") - pl.col("growth")), trees=False)
    infomax.save(model, tmp_path / "model.npz")
    made = infomax.load(tmp_path / "model.npz").sample(1000, random_state=0)
    np.testing.assert_allclose(made["log"], made["a"].log(), atol=1e-6)
    np.testing.assert_allclose(made["log"], made["before"] + made["growth"], atol=1e-6)


def test_a_smooth_trend_through_coarse_steps_is_no_formula(rng):
    year = rng.integers(1990, 2000, N)
    prices = 1.4 * 1.03 ** (year - 1990) + rng.normal(0, 0.002, 10)[year - 1990]
    nearly = (40 * prices + rng.normal(0, 0.5, N)).round()
    rules = fit(pl.DataFrame({"year": year, "prices": prices, "nearly": nearly})).rules_
    assert not [rule for rule in rules if " = " in rule and not rule.startswith("if ")]


@pytest.mark.parametrize("is_passed_on", [True, False])
def test_a_result_is_blank_with_its_input_if_it_always_was(inputs, is_passed_on):
    table = inputs.with_columns(c=a * b)
    is_lost = pl.int_range(N) < 2
    table = table.with_columns(
        pl.when(~is_lost).then(pl.col(["a", "c"] if is_passed_on else ["a"]))
    )
    model = fit(table)
    made = model.sample(6000, random_state=0).filter(a.is_null())
    assert ("if a is blank then c is blank" in model.rules_) == is_passed_on
    assert len(made) > 5
    assert made["c"].null_count() == len(made) * is_passed_on
    assert model.impute(table).null_count().row(0) == (0, 0, 0)


@pytest.mark.parametrize("trees", [True, False])
def test_formulas_hold_for_new_rows_beyond_the_data(inputs, trees):
    table = inputs.with_columns(total=(a + b).round(1), c=(a * b).round(1))
    model = fit(table.with_columns(b.cast(pl.UInt8)), trees=trees)
    new = pl.DataFrame(
        {"a": [500.0, None, 70.0], "b": [160, 160, None], "total": [None, 900.0, 400.0], "c": None}
    ).cast({"b": pl.UInt8, "c": float})
    right = [(500, 160, 660, 80_000), (740, 160, 900, 118_400), (70, 330, 400, 23_100)]
    for filled in [*model.impute(new, interval=0.9), *model.impute(new, draws=1)]:
        assert filled.rows() == right
    assert model.conditional(new, "c").quantiles(0.5).tolist() == [row[3] for row in right]
    assert model.sample(1, {"a": 500, "b": 160}).rows() == right[:1]


def test_an_equation_is_solved_for_its_finest_column(rng):
    old, new = 5 * rng.integers(12, 60, 300), rng.gamma(5, 60, 300).round(1)
    model = fit(pl.DataFrame({"old": old, "new": new, "gain": (new - 1.4617 * old).round(4)}))
    made = model.sample(1000, random_state=0)
    np.testing.assert_allclose(made["new"], made["gain"] + 1.4617 * made["old"], atol=1e-9)


@pytest.mark.parametrize("row", [3, 120])
def test_one_slip_hides_no_formula_wherever_it_falls(inputs, row):
    table = inputs.with_columns(c=a * b)
    table[row, "c"] += 500
    facts = Facts(fit(table, trees=False).distribution_.density.columns, table.to_numpy())
    assert find_derived(facts, [])[0].text == "c = a * b"


def test_a_total_is_computed_from_its_parts_when_their_shares_add_up_too(rng):
    size = rng.lognormal(10, 1.5, N)
    parts = {"most": size, "rural": 0.3 * size**0.6, "few": 2e-4 * size**1.3}
    table = pl.DataFrame(
        {name: (mean * rng.lognormal(0, 0.3, N)).round() for name, mean in parts.items()}
    ).with_columns(total=pl.sum_horizontal(list(parts)))
    table = table.with_columns((pl.col(list(parts)) * 100 / pl.col("total")).name.suffix("_share"))
    model = fit(table)
    assert model.distribution_.stage.order.tolist().index(3) == 3  # After its three parts.
    made = model.sample(2000, random_state=0)["few_share"]
    assert made.quantile(0.9) == pytest.approx(table["few_share"].quantile(0.9), rel=0.2)


def test_a_blank_input_is_filled_within_the_slack_of_its_logarithm(rng):
    wage = np.where(rng.random(N) < 0.1, 12.5, rng.lognormal(2, 0.6, N)).astype(np.float32)
    table = pl.DataFrame({"wage": wage.astype(float), "log_wage": np.log(wage).astype(float)})
    table = table.with_columns(age=rng.normal(40, 9, N) + 5 * np.log(wage))
    model, holed = fit(table), table.with_columns(wage=None)
    for filled in model.impute(holed), *model.impute(holed, draws=1, random_state=0):
        np.testing.assert_allclose(filled["wage"], wage, rtol=3e-6)
