"""What holds in every real row holds in every generated or filled one."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import infomax
from infomax import MaxEntFilter
from infomax.density.rules.arithmetic import Linear, Order
from infomax.density.rules.rulebook import Rulebook
from infomax.density.rules.sql import FUNCTIONS
from infomax.density.table_model import BlanksLeftWarning
from infomax.density.trees.links import Link
from infomax.density.trees.redrawing import keeping_rules

N = 1500
col = pl.col
with_and_without_trees = pytest.mark.parametrize("trees", [True, False])


def fit(table, **settings):
    return MaxEntFilter(random_state=0, effort=0.3, **settings).fit(table)


def generate(table, **settings):
    return fit(table, **settings).sample(4000, random_state=0)


def holds(table, condition):
    return table.select(condition.all()).item()


def blanked(values, where):
    return pl.Series(np.where(where, np.nan, values), nan_to_null=True)


@pytest.fixture
def homes(rng):
    owns = rng.random(N) < 0.6
    income = rng.lognormal(10, 0.4, N).round()
    return pl.DataFrame(
        {
            "tenure": np.where(owns, "owner", "renter"),
            "mortgage": blanked((3 * income * rng.lognormal(0, 0.2, N)).round(), ~owns),
            "income": blanked(income, rng.random(N) < 0.1),
        }
    )


@pytest.fixture
def stays(rng):
    start = np.datetime64("2020-01-01") + rng.integers(900, size=N)
    nights = rng.choice([1, 2, 3, 7, 14], N)
    return pl.DataFrame({"start": start, "end": start + nights, "price": rng.gamma(9, 9, N)})


@with_and_without_trees
def test_a_relation_of_the_complete_rows_is_not_forced_on_the_rest(rng, trees):
    billed, is_paid = rng.lognormal(5, 1, N).round(2), rng.random(N) < 0.42
    days = blanked(rng.poisson(20, N), ~is_paid)
    table = pl.DataFrame({"billed": billed, "paid": billed * is_paid, "days": days})
    model = fit(table, trees=trees)
    made = model.sample(4000, random_state=0)
    assert (made["paid"] == 0).mean() == pytest.approx(0.58, abs=0.05)
    assert holds(made, col("days").is_null() == (col("paid") == 0))
    if trees:
        assert ((made["paid"] == 0) | (made["paid"] == made["billed"])).mean() > 0.995
        unpaid = table.filter(col("paid") == 0).with_columns(paid=None)
        assert (model.impute(unpaid)["paid"] == 0).mean() > 0.95


@with_and_without_trees
@pytest.mark.parametrize("fault", ["a slip", "a gross slip", "alternating blanks", "blanks"])
def test_a_total_is_found_whatever_lies_beside_it(rng, fault, trees):
    a, b = rng.integers(1, 500, (2, N)).astype(float)
    columns = {"a": a, "b": b, "t": a + b, "u": rng.random(N), "v": rng.random(N)}
    if "slip" in fault:
        columns["t"][7] += 1 if fault == "a slip" else 1e5
    elif fault == "blanks":
        columns = {name: blanked(v, rng.random(N) < 0.3) for name, v in columns.items()}
    else:
        columns |= {n: blanked(columns[n], np.arange(N) % 2 == i) for i, n in enumerate("uv")}
    model = fit(table := pl.DataFrame(columns), trees=trees)
    assert "t = a + b" in model.rules_
    assert holds(model.sample(2000, random_state=0), col("t") == col("a") + col("b"))
    for hidden in (["a"], ["t"], ["a", "t"]):
        rows = table[10:60].with_columns(pl.lit(None, pl.Float64).alias(name) for name in hidden)
        for filled in (model.impute(rows), *model.impute(rows, draws=1, random_state=0)):
            assert holds(filled, col("t") == col("a") + col("b"))


@with_and_without_trees
def test_a_grand_total_adds_up_its_subtotals_where_a_part_is_blank(rng, trees):
    a, b, c, d, e = rng.lognormal(4, 0.5, (5, N)).round(2)
    parts = {"a": a, "b": b, "c": c, "d": d, "e": e}
    table = pl.DataFrame(
        {name: blanked(values, rng.random(N) < 0.1) for name, values in parts.items()}
        | {"goods": a + b + c, "services": d + e, "total": a + b + c + d + e}
    )
    model = fit(table, trees=trees)
    assert {"total = goods + services", "goods = a + b + c", "services = d + e"} <= {*model.rules_}
    made = model.sample(2000, random_state=0)
    assert holds(made, (col("total") - col("goods") - col("services")).abs() < 1e-6)


@pytest.mark.parametrize("blank_is_zero", [False, True])
def test_room_is_left_for_a_term_that_may_be_blank_only_if_blanks_hide_values(rng, blank_is_zero):
    parts, is_blank = rng.uniform(5, 10, (N, 2)), rng.random(N) < 0.3
    total = parts[:, 0] + parts[:, 1] * ~(is_blank & blank_is_zero)
    cells = np.c_[parts[:, 0], np.where(is_blank, np.nan, parts[:, 1]), total]
    model = fit(pl.DataFrame(cells, ["a", "b", "t"]), trees=False)
    rulebook = Rulebook([r for r in model.distribution_.rulebook.rules if isinstance(r, Linear)])
    row, reached = np.array([[np.nan, np.nan, 12.0]]), np.array([False, False, True])
    demands = rulebook.demands(0, row, reached, np.zeros(3, bool))
    assert len(rulebook.rules) == 1
    assert demands.high is None if blank_is_zero else demands.high == pytest.approx(7, abs=0.05)


@with_and_without_trees
def test_blanks_keep_their_reasons_and_their_rates(homes, trees):
    model = fit(homes, trees=trees)
    assert "if tenure = 'renter' then mortgage is blank" in model.rules_
    assert "mortgage is blank" in model.summary()
    made = model.sample(6000, random_state=0)
    assert holds(made, col("mortgage").is_null() == (col("tenure") == "renter"))
    for name in ("income", "mortgage"):
        assert made[name].null_count() / 6000 == pytest.approx(
            homes[name].null_count() / N, abs=0.025
        )
    complete = model.sample(3000, random_state=0, blanks=False)
    assert not complete.null_count().sum_horizontal().item()
    assert (complete["tenure"] == "renter").mean() == pytest.approx(0.4, abs=0.04)


@with_and_without_trees
def test_a_blank_that_a_rule_explains_is_left(homes, trees):
    model, renters = fit(homes, trees=trees), homes["mortgage"].null_count()
    holed = homes.with_columns(mortgage=pl.when(pl.int_range(N) >= 50).then("mortgage"))
    with pytest.warns(UserWarning, match=f"Left {renters} blanks .* 'mortgage'"):
        filled = model.impute(holed)
    assert filled.null_count().row(0) == (0, renters, 0)
    assert model.impute(holed, everywhere=True).null_count().row(0) == (0, 0, 0)
    assert model.set_params(output="imputed").transform(holed).null_count().row(0) == (0, 0, 0)


def test_a_threshold_explains_blanks(rng):
    age = rng.integers(0, 80, N)
    income = blanked(rng.lognormal(10, 1, N), (age < 15) | (rng.random(N) < 0.1))
    model = fit(pl.DataFrame({"age": age, "income": income}))
    assert model.rules_ == ["if age <= 14 then income is blank"]
    made = model.sample(5000, random_state=0)
    assert made.filter(col("age") < 15)["income"].count() == 0
    assert made.filter(col("age") >= 15)["income"].is_null().mean() == pytest.approx(0.1, abs=0.03)


@with_and_without_trees
def test_a_town_stays_in_its_region(rng, trees):
    town = rng.integers(300, size=3000)
    names = {"town": [f"t{t}" for t in town], "region": [f"r{t * 7 % 12}" for t in town]}
    table = pl.DataFrame(names | {"x": rng.normal(size=3000)})
    model = fit(table, trees=trees)
    assert model.rules_ == ["town determines region"]
    real = set(table[:, :2].rows())
    assert set(model.sample(4000, random_state=0)[:, :2].rows()) <= real
    assert set(model.sample(300, {"region": "r3"}, random_state=0)[:, :2].rows()) <= real
    assert set(model.impute(table.head(200).with_columns(town=None))[:, :2].rows()) <= real


def test_two_columns_give_a_third(rng):
    origin, dest = rng.integers(6, size=N), rng.integers(20, size=N)
    distance = rng.integers(100, 3000, (6, 20))[origin, dest]
    table = pl.DataFrame({"a": origin.astype(str), "b": [f"d{d}" for d in dest], "km": distance})
    table = table.with_columns(a="o" + col("a"), delay=rng.normal(size=N))
    assert set(generate(table)[:, :3].rows()) <= set(table[:, :3].rows())


def test_a_group_follows_its_number(rng):
    age = rng.uniform(0, 90, N)
    group = np.array(["child", "adult", "senior"])[np.searchsorted([18, 65], age)]
    made = generate(pl.DataFrame({"group": group, "age": age}))
    spans = made.group_by("group").agg(low=col("age").min(), high=col("age").max()).sort("low")
    assert spans["group"].to_list() == ["child", "adult", "senior"]
    assert (spans["high"][:2] < spans["low"][1:] + 0.3).all()


@with_and_without_trees
def test_a_label_fixes_a_value(rng, trees):
    garage = rng.choice(["none", "attached", "detached"], N, p=[0.1, 0.6, 0.3])
    area = (garage != "none") * rng.normal(450, 100, N).round()
    made = generate(pl.DataFrame({"area": area, "garage": garage}), trees=trees)
    assert holds(made, (col("area") == 0) == (col("garage") == "none"))
    assert (made["area"] == 0).mean() == pytest.approx(0.1, abs=0.03)


@with_and_without_trees
def test_an_end_follows_its_start(stays, trees):
    model = fit(stays, trees=trees)
    assert model.rules_ == ["end > start"]
    made = model.sample(4000, random_state=0)
    assert holds(made, col("end") > col("start"))
    assert stays["start"].min() <= made["start"].min() and made["end"].max() <= stays["end"].max()
    if trees:
        nights = (made["end"] - made["start"]).dt.total_days()
        assert nights.is_in([1, 2, 3, 7, 14]).mean() > 0.99
        decoded = model.inverse_transform(np.random.default_rng(0).normal(size=(2000, 3)))
        assert (decoded["end"] > decoded["start"]).mean() > 0.997


def test_a_close_lies_between_the_low_and_the_high(rng):
    close = rng.lognormal(4, 0.5, N)
    low, high = close * (1 - rng.exponential(0.02, N)), close * (1 + rng.exponential(0.02, N))
    model = fit(pl.DataFrame({"low": low, "high": high, "close": close}))
    assert sorted(model.rules_) == ["close >= low", "high >= close"]
    assert holds(model.sample(3000, random_state=0), col("close").is_between("low", "high"))


@with_and_without_trees
def test_one_flag_a_row(rng, trees):
    which = rng.choice(20, N, p=np.arange(1, 21) / 210)
    table = pl.DataFrame({f"is_{j}": which == j for j in range(20)})
    made = generate(table.with_columns(x=which + rng.normal(size=N)), trees=trees).drop("x")
    assert (made.sum_horizontal() == 1).all()
    if trees:
        assert np.abs(made.mean().to_numpy() - table.mean().to_numpy()).max() < 0.02


def calendars(rng):
    days = pl.Series(np.datetime64("2015-01-01") + rng.integers(3000, size=N))
    minutes = rng.integers(300, 1440, N)
    return {
        "a weekday": (days.filter(days.dt.weekday() < 6), lambda v: v.dt.weekday() < 6),
        "the first day": (days.dt.month_start(), lambda v: v.dt.day() == 1),
        "the last day": (days.dt.month_end().cast(pl.Datetime), lambda v: v == v.dt.month_end()),
        "a date written": (
            days.dt.strftime("%Y%m%d").cast(int),
            lambda v: v.cast(str).str.to_date("%Y%m%d", strict=False).is_not_null(),
        ),
        "a time written": (pl.Series(minutes // 60 * 100 + minutes % 60), lambda v: v % 100 < 60),
    }


@with_and_without_trees
@pytest.mark.parametrize("form", list(calendars(np.random.default_rng(0))))
def test_values_stay_on_their_calendar(rng, form, trees):
    values, is_possible = calendars(rng)[form]
    table = pl.DataFrame({"when": values, "x": rng.normal(size=len(values))})
    model = fit(table, trees=trees)
    assert model.rules_[0].startswith(f"when is {form}")
    assert is_possible(model.sample(3000, random_state=0)["when"]).all()
    assert is_possible(model.impute(table.head(50).with_columns(when=None))["when"]).all()
    assert model.inverse_transform(model.transform(table))["when"].equals(table["when"])


@given(st.integers(0, 10**6), st.sampled_from([30, 200, 2000]))
def test_independent_columns_have_no_rules(seed, n):
    rng = np.random.default_rng(seed)
    makers = [
        lambda: rng.normal(rng.normal(0, 3), 1, n),
        lambda: rng.lognormal(3, 1, n).round(),
        lambda: rng.poisson(rng.exponential(3), n),
        lambda: rng.random(n) < rng.random() ** 3,
        lambda: rng.integers(rng.integers(2, 1000), size=n),
        lambda: np.char.add("k", rng.zipf(1.7, n).clip(0, 60).astype(str)),
        lambda: blanked(rng.random(n), rng.random(n) < rng.random()),
        lambda: (rng.random(n) < 0.2) * rng.exponential(size=n),
        lambda: np.datetime64("2020-01-01") + rng.integers(rng.integers(5, 900), size=n),
    ]
    table = pl.DataFrame({f"c{j}": makers[j % len(makers)]() for j in range(18)})
    assert MaxEntFilter(trees=False, effort=0.05, random_state=0).fit(table).rules_ == []


def test_strong_association_is_no_rule(rng):
    x = rng.normal(size=4000)
    label = np.where(rng.logistic(size=4000) < 5 * x, "yes", "no")
    table = pl.DataFrame({"x": x, "y": x + 0.6 + 0.2 * rng.normal(size=4000), "label": label})
    assert fit(table, trees=False).rules_ == []


@with_and_without_trees
@pytest.mark.parametrize(
    ("rule", "condition"),
    [
        ("end >= start", col("end") >= col("start")),
        ("total = price * quantity", (col("total") - col("price") * col("quantity")).abs() < 0.006),
        ("price < 90 OR quantity < 5", (col("price") < 90) | (col("quantity") < 5)),
        ("start >= '2020-02-01' AND quantity BETWEEN 1 AND 9", col("quantity") < 10),
        (
            "\"sale kind\" <> 'bulk' or quantity > 3",
            (col("sale kind") != "bulk") | (col("quantity") > 3),
        ),
    ],
)
def test_declared_rules_hold_and_are_saved(stays, rng, tmp_path, rule, condition, trees):
    table = stays.with_columns(col("price").round(2), quantity=rng.integers(1, 10, N))
    table = (
        table.with_columns(
            pl.Series("sale kind", rng.choice(["bulk", "single"], N)),
            total=(col("price") * col("quantity")).round(2),
        )
        .filter(condition, col("start") >= dt.date(2020, 2, 1))
        .head(400)
    )
    infomax.save(fit(table, rules=[rule], trees=trees), tmp_path / "model.npz")
    model = infomax.load(tmp_path / "model.npz")
    assert model.rules_[0] == rule
    assert holds(model.sample(1000, random_state=0), condition)
    assert holds(
        model.impute(table.head(60).with_columns(total=None, end=None, quantity=None)), condition
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("end < start", r"broken by 1,500 of the 1,500 rows, first in row 0"),
        ("cost > 0", "names 'cost', which is not a modelled column"),
        ("1 > 0", "names no modelled column"),
        ("price >", "cannot be used"),
        ("__import__('os').getpid()", "cannot be used"),
        ("price + 1", "not true or false"),
        ("price > avg(price)", "calls avg.*each row alone"),
        ("price <= MAX (price)", "calls MAX.*each row alone"),
        ('price <= "max"(price)', "each row alone"),
        ("price <= max -- it's\n(price)", "each row alone"),
        ("price <= max/**/(price)", r"for its /\*"),
        ("price < 1e9 * count(*)", "each row alone"),
        ("price >= lag(price) over (order by price)", "each row alone"),
        ("price in (select price from read_csv('prices.csv'))", "calls read_csv"),
        ("nullif(" * 40 + "price" + ", 1)" * 40 + " > 0", "nested too deeply"),
        ("case " * 12 + "price" + " when 1 then 1 when 2 then 2 end" * 12, "nested too deeply"),
        ("(" * 8 + "price > 0" + " in (true, price > 1, price > 2))" * 8, "nested too deeply"),
        ("start > price", "compares 'start' with values of another kind"),
        ("price > '\ud800'", "cannot be used"),
        ("0 <= price <= 1000", "chains comparisons"),
        ("price > 'high'", "cannot be used"),
        ("price > 0" + " " * 1000, "at most 1,000 characters"),
    ],
)
def test_bad_rules_are_refused(stays, rule, message):
    with pytest.raises(ValueError, match=message):
        fit(stays, rules=[rule])


@given(
    st.lists(
        st.sampled_from(
            [
                *"ab()+-*/<>=,'\"0",
                "1.5",
                " and ",
                " or ",
                "not ",
                " in ",
                "null",
                "abs",
                " is ",
                "::",
                ".",
            ]
        ),
        max_size=9,
    )
)
def test_any_text_is_a_rule_or_a_clear_error(words):
    table = pl.DataFrame({"a": [1.5, 2, 3, 5] * 3, "b": ["x", "y", "z"] * 4})
    try:
        MaxEntFilter(rules=["a > " + "".join(words)], trees=False).fit(table).sample(3)
    except ValueError as error:
        assert "rule" in str(error)


def test_quotes_and_comments_may_hold_anything():
    table = pl.DataFrame({"cost ($)": [1.5, 2, 3, 5] * 3, "b": ["max(x)", "it's /*", "#"] * 4})
    rule = """abs("cost ($)") > 1 or (b in ('max(x)', 'it''s /*', '#')) -- not sum(b)"""
    assert MaxEntFilter(rules=[rule], trees=False).fit(table).rules_[0] == rule


TERMS = st.recursive(
    st.sampled_from(["a", "b", "day", "0", "1e999", "null", "'x'", "'2020-01-02'", "true"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/%<", "||", "or"]), inner)
        | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
        | st.builds("{}::{}".format, inner, st.sampled_from(["int", "text", "date"]))
    ),
    max_leaves=3,
)


@settings(max_examples=150)
@given(st.sampled_from(["a", "b", "day"]), st.sampled_from(["=", "<", ">=", "<>"]), TERMS)
def test_any_comparison_is_refused_at_once_or_can_be_used(name, relation, term):
    days = [dt.date(2020, 1, day) for day in range(1, 13)]
    table = pl.DataFrame({"a": [1.5, 2, 3, 5] * 3, "b": ["x", "y", "z"] * 4, "day": days})
    model = MaxEntFilter(rules=[f"{name} {relation} {term}"], trees=False, random_state=0)
    try:
        model.fit(table)
    except ValueError as error:
        assert "rule" in str(error)
    else:
        assert model.sample(3, random_state=0).shape == (3, 3)


def test_a_row_that_breaks_a_rule_is_unlikely_but_has_a_code(stays):
    model = fit(stays)
    swapped = stays.head(20).with_columns(start="end", end="start")
    assert (model.score_samples(swapped) < model.score_samples(stays.head(20)) - 6).all()
    assert np.isfinite(model.score_samples(swapped)).all()
    assert model.inverse_transform(model.transform(swapped))["end"].equals(swapped["end"])
    assert (model.explain(swapped).surprise[:, :2].max(1) > 6).all()


def test_a_learnt_rule_that_generated_rows_cannot_keep_is_not_promised():
    kept, hopeless = Order([0, 1], 0.0, "b >= a"), Order([2, 0], 0.0, "a >= c")
    rulebook = Rulebook([kept, hopeless]).keepable(np.tile([1.0, 2, 3], (10, 1)))
    assert rulebook.texts == ["b >= a"]
    assert hopeless in rulebook.about(2)


def test_a_filled_label_explains_a_blank(homes):
    model = fit(homes)
    holed = homes.head(400).with_columns(tenure=None, mortgage=None)
    with pytest.warns(BlanksLeftWarning, match="mortgage"):
        drawn = model.impute(holed, draws=1, random_state=0)[0]
    assert holds(drawn, (col("tenure") == "renter") == col("mortgage").is_null())
    assert drawn["mortgage"].null_count() > 0


@pytest.mark.parametrize("rule", ["total = count * price", "total - count * price = 0"])
def test_a_declared_equation_is_solved_for_any_blank(rng, rule):
    count, price = rng.integers(1, 20, N), rng.lognormal(3, 0.5, N).round(2)
    table = pl.DataFrame({"count": count, "price": price, "total": (count * price).round(2)})
    model = fit(table, rules=[rule])
    for name in table.columns:
        filled = model.impute(table.head(100).with_columns(pl.lit(None).alias(name)))
        np.testing.assert_allclose(filled[name], table[name].head(100))


def test_a_filling_that_breaks_a_declared_rule_is_named(rng):
    count, price = rng.integers(1, 20, N), rng.lognormal(3, 0.5, N).round(2)
    table = pl.DataFrame({"count": count, "price": price, "total": (count * price).round(2)})
    model = fit(table, rules=["total = count * price"])
    with pytest.warns(UserWarning, match="In 1 rows, no filling"):
        model.impute(pl.DataFrame({"count": [None], "price": [20.0], "total": [30.0]}))


def test_exceptions_that_are_one_class_are_no_slips(rng):
    is_fraud, balance = np.arange(6000) < 10, rng.lognormal(5, 1, 6000).round(2)
    limit = balance + np.where(is_fraud, -900, rng.exponential(20, 6000).round(2))
    table = pl.DataFrame({"fraud": is_fraud, "balance": balance, "limit": limit})
    assert "limit >= balance" not in fit(table, trees=False).rules_
    assert "limit >= balance" in fit(table.drop("fraud"), trees=False).rules_


def test_a_kind_of_row_that_often_breaks_a_rule_keeps_its_share(rng):
    kind = np.where(rng.random(N) < 0.5, "near", "far")
    low = rng.normal(0, 1, N)
    high = low + np.where(kind == "near", rng.normal(0, 1, N), 9 + rng.normal(0, 1, N))
    found = fit(pl.DataFrame({"kind": kind, "low": low, "high": high})).distribution_

    class Unguided(Order):
        def demand(self, *_):
            pass

    stage = replace(
        found.stage, order=np.arange(3), links=list(map(Link.plain, found.stage.leaves))
    )
    ruled = replace(found, rulebook=Rulebook([Unguided([1, 2], 0.0, "")]), stage=stage)
    cells = ruled.sample(4000, rng, blanks=True)
    assert (cells[:, 2] >= cells[:, 1]).all()
    assert cells[:, 0].mean() == pytest.approx(0.5, abs=0.04)  # Dropping rows would give a third.


@pytest.mark.parametrize("time", ["'07:00'", "'07:00:00'", "25200"])
def test_a_rule_may_name_a_time_of_day(rng, time):
    starts = [f"{minute // 60:02}:{minute % 60:02}" for minute in rng.integers(420, 700, 300)]
    table = pl.DataFrame({"start": starts, "x": rng.normal(size=300)})
    assert generate(table, rules=[f"start >= {time}"])["start"].min() >= "07:00"
    with pytest.raises(ValueError, match="is broken by"):
        fit(table, rules=[f"start < {time}"])


def test_a_chain_of_lookups_is_listed_without_its_shortcut(rng):
    town = rng.integers(24, size=1500)
    places = {"town": town, "county": town // 3, "region": town // 12}
    table = pl.DataFrame({name: [f"{name}{k}" for k in ks] for name, ks in places.items()})
    rules = MaxEntFilter(trees=False, random_state=0).fit(table).rules_
    assert sorted(rules) == ["county determines region", "town determines county"]


def test_labels_that_never_meet_are_said_so_once(rng):
    smokes = rng.choice(["never", "now", "once"], 3000)
    number = np.where(smokes == "never", "none", rng.choice(["few", "some", "many"], 3000))
    model = MaxEntFilter(trees=False, random_state=0)
    assert sorted(model.fit(pl.DataFrame({"smokes": smokes, "number": number})).rules_) == [
        "if number = 'none' then smokes = 'never'",
        "if smokes = 'never' then number = 'none'",
    ]


@pytest.mark.parametrize("trees", [True, False])
def test_a_few_skipped_pages_are_skipped_whole(trees, rng):
    answers = rng.integers(1, 6, (300, 9)).astype(float)
    answers[:3, 1:5] = answers[:6, 5:8] = np.nan
    model = MaxEntFilter(trees=trees, random_state=0).fit(answers)
    assert model.rules_[:2] == [
        "x1, x2, x3 and x4 are blank together",
        "x5, x6 and x7 are blank together",
    ]
    blank = np.isnan(model.sample(20_000, random_state=0))
    assert (blank[:, 1:5] == blank[:, [1]]).all() and (blank[:, 5:8] == blank[:, [5]]).all()
    np.testing.assert_allclose(blank[:, [1, 5]].mean(0), [0.01, 0.02], rtol=0.35)
    assert not np.isnan(model.impute(answers)).any()


def test_a_row_that_breaks_a_rule_does_not_escape_by_a_blank(rng):
    model = MaxEntFilter(rules=["x0 <= x1"], trees=False).fit(np.sort(rng.random((100, 2))))

    def draw(rows, start):
        return np.where(rng.random((len(rows), 1)) < 0.1, np.nan, rng.random(start.shape))

    cells = keeping_rules(model.distribution_.chain, 20_000, draw, False)
    assert not (cells[:, 0] > cells[:, 1]).any()
    assert np.isnan(cells).mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("filler", [999_999_999.0, 1e20])
@pytest.mark.parametrize("n_filled", [1, 45])
def test_rows_of_fillers_make_no_equation(rng, filler, n_filled):
    X = rng.normal([10, 50, 6], [2, 9, 1], (N, 3))
    X[:n_filled] = filler
    model = fit(X)
    assert not [rule for rule in model.rules_ if not rule.startswith("if ")]
    made = model.sample(4000, random_state=0)
    assert np.median(made, 0) == pytest.approx([10, 50, 6], rel=0.04)


def test_a_row_of_fillers_is_a_slip_in_a_true_equation(rng):
    a, b = rng.normal([10, 50], [2, 9], (N, 2)).T
    table = pl.DataFrame({"a": a, "b": b, "c": a + b}).vstack(
        pl.DataFrame({name: [999_999_999.0] for name in "abc"})
    )
    assert fit(table).rules_ == ["c = a + b"]


def test_a_row_that_breaks_a_rule_again_and_again_is_no_slip(rng):
    a, b = rng.normal([10, 50], [2, 9], (N, 2)).T
    X = np.c_[a, b, a + b]
    X[:60] = -1
    made = fit(X).sample(4000, random_state=0)
    assert (made == -1).all(1).mean() == pytest.approx(0.04, abs=0.015)


@with_and_without_trees
def test_a_second_unit_does_not_distort_the_first(rng, trees):
    inches = rng.normal(10, 2, N)
    table = pl.DataFrame({"inches": inches, "cm": 2.54 * inches, "other": rng.gamma(2, 3, N)})
    levels = [0.05, 0.25, 0.75, 0.95]
    made = generate(table, trees=trees)["inches"]
    assert np.quantile(made, levels) == pytest.approx(np.quantile(inches, levels), abs=0.35)


def test_measurements_agree_with_the_attributes_of_their_key(rng):
    firm, sizes = np.arange(N) % 300, rng.lognormal(4, 1, 300).round(2)
    sales = sizes[firm, None] * rng.lognormal(0, 0.2, (N, 4))
    table = pl.DataFrame({"firm": firm, "size": sizes[firm]}).hstack(pl.DataFrame(sales))
    model = fit(table)
    assert any("firm" in rule for rule in model.rules_)
    made = model.sample(3000, random_state=0)
    assert (made["column_0"] / made["size"]).log().std() == pytest.approx(0.2, abs=0.05)


@with_and_without_trees
def test_a_value_that_a_blank_settles_keeps_its_share_elsewhere(rng, trees):
    is_absent, age = rng.random(N) < 0.4, rng.integers(20, 60, N)
    is_urban = ~is_absent & (rng.random(N) < 0.55 + age / 200)
    wage = blanked(rng.gamma(5 + age / 5, 2 + is_urban).round(1), is_absent)
    table = pl.DataFrame({"age": age, "wage": wage, "urban": is_urban.astype(int)})
    model = fit(table, trees=trees)
    assert "if wage is blank then urban = 0" in model.rules_
    made = model.sample(4000, random_state=0)
    assert made["urban"].mean() == pytest.approx(is_urban.mean(), abs=0.04)
    assert made["wage"].is_null().mean() == pytest.approx(is_absent.mean(), abs=0.04)


def test_a_term_with_a_point_mass_is_not_the_one_computed(rng):
    work = (rng.random(N) < 0.93) * rng.normal(2200, 800, N).round().clip(100)
    sleep = rng.normal(3300, 400, N).round()
    table = pl.DataFrame({"sleep": sleep, "free": 10080 - sleep - work, "work": work})
    table = table.with_columns(sleep=col("sleep") - work // 3, free=col("free") + work // 3)
    made = generate(table)
    assert holds(made, col("sleep") + col("free") + col("work") == 10080)
    assert (made["work"] == 0).mean() == pytest.approx((work == 0).mean(), abs=0.02)


def test_a_blank_code_is_filled_from_the_number_that_goes_with_it(rng):
    school = rng.integers(0, 60, N)
    codes, means = rng.choice(9000, 60, replace=False), rng.normal(size=60)
    table = pl.DataFrame({"code": codes[school], "mean": means[school], "x": rng.normal(size=N)})
    model = fit(table)
    assert "code and mean determine each other" in model.rules_
    assert model.impute(table.with_columns(code=None))["code"].equals(table["code"])


def test_what_the_present_cells_settle_is_filled_before_anything_is_drawn(rng):
    kind = rng.integers(0, 3, N)
    table = pl.DataFrame(
        {
            "large": rng.normal(0, 50, N),
            "small": rng.normal(0, 20, N),
            "kind": np.array(list("abc"))[kind],
            "bonus": np.array([-30, -8, 8])[kind],
        }
    ).with_columns(total=col("large") + col("small") + col("bonus"))
    # These put `large` first in the order.
    table = table.with_columns(**{c: table["large"] + rng.normal(0, 9, N) for c in "uvw"})
    model, holed = fit(table), table.with_columns(large=None, bonus=None)
    for filled in model.impute(holed), *model.impute(holed, draws=1, random_state=0):
        assert filled["bonus"].equals(table["bonus"])
        np.testing.assert_allclose(filled["large"], table["large"], atol=1e-6)


def test_a_balance_that_is_often_zero_is_still_the_one_computed(rng):
    lent = rng.integers(10, 400, N) * 100.0
    paid = np.where(rng.random(N) < 0.1, lent, (lent * rng.beta(2, 30, N)).round(2))
    table = pl.DataFrame({"lent": lent, "paid": paid, "balance": (lent - paid).round(2)})
    model = fit(table)
    assert model.distribution_.stage.order[-1] == 2
    made = model.sample(4000, random_state=0)
    assert (made["balance"] == 0).mean() == pytest.approx((paid == lent).mean(), abs=0.02)
