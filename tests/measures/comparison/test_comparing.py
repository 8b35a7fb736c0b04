import numpy as np
import polars as pl
import pytest
from scipy import stats

from infomax import compare

ROW = pl.int_range(pl.len())


def changed(result):
    return [change.name for change in result.changed]


def test_two_samples_of_one_table_do_not_differ(a, b):
    result = compare(a, b)
    assert not result.differ and abs(result.auc - 0.5) < 3 * result.auc_error
    assert sorted(result.columns) == sorted(a.columns)
    assert not (result.changed or result.pairs or result.broken_rules or result.copying)
    assert str(result).startswith("No difference was found (p = ")


@pytest.mark.parametrize(("rows", "repeats"), [((150, 150), 1), ((270, 30), 1), ((60, 60), 3)])
def test_false_alarms_keep_to_the_stated_rate(orders, rows, repeats):
    table = orders(sum(rows), 2).select("town", "weight", "price", "rating", "gift")
    p_values = []
    for seed in range(60):
        mixed = table.sample(fraction=1, shuffle=True, seed=seed)
        halves = (pl.concat([half] * repeats) for half in (mixed[: rows[0]], mixed[rows[0] :]))
        p_values.append(compare(*halves, n_jobs=1).p_value)
    assert np.sum(np.array(p_values) < 0.05) <= stats.binom.ppf(0.95, 60, 0.05)


@pytest.mark.parametrize("name", ["weight", "price"])
def test_a_shift_of_a_twentieth_is_named(a, b, name):
    shifted = b.with_columns((pl.col(name) * 1.05).round(2))
    result = compare(a, shifted)
    assert result.differ and result.columns[0] == name and changed(result) == [name]
    assert result.changes[name].description.startswith("median ")
    assert result.changes[name].distance == pytest.approx(stats.ks_2samp(a[name], shifted[name])[0])


def test_a_shift_that_the_spread_hides_shows_beside_a_related_column(rng):
    a, b = rng.normal(size=(2, 1000, 1)) + 0.03 * rng.normal(size=(2, 1000, 3))
    b[:, 1] += 0.02
    assert stats.ks_2samp(a[:, 1], b[:, 1]).pvalue > 0.05
    result = compare(a, b)
    assert changed(result) == ["x1"] and "higher in b, among rows" in str(result)


def test_a_shift_shows_among_the_rows_of_one_product(rng):
    product = rng.integers(200, size=2000)
    price = rng.lognormal(3, 2, 200)[product] * rng.lognormal(0, 0.1, 2000)
    table = pl.DataFrame({"product": [f"p{n}" for n in product], "price": price})
    a, b = table[:1000], table[1000:]
    assert not compare(a, b).differ
    result = compare(a, b.with_columns(pl.col("price") * 1.05))
    assert changed(result) == ["price"]
    assert "price: higher in b, among rows with the same product" in str(result)


def test_a_few_recurring_amounts_that_moved_are_named(a, b, rng):
    fees = rng.choice(rng.integers(1000, 9000, 40), (2, 2000)) * (rng.random((2, 2000)) < 0.06)
    a, b = a.with_columns(fee=fees[0]), b.with_columns(fee=fees[1])
    assert not compare(a, b).differ
    result = compare(a, b.with_columns((pl.col("fee") * 1.05).round()))
    assert changed(result) == ["fee"] and "fee: equal to another value of a in" in str(result)


def test_a_whole_number_that_no_longer_occurs_is_named(rng):
    a, b = rng.integers(300, size=(2, 9000, 1))
    b[b == 151] = 150
    assert "x0: other values recur, such as 151 in" in str(compare(a, b))


@pytest.mark.parametrize("rows", [300, 900])
def test_repeated_records_are_not_taken_for_recurring_values(rng, rows):
    records = rng.normal(size=(400, 3)).round(2)
    table = rng.permutation(records.repeat(rng.integers(1, 10, 400), axis=0))
    assert not compare(table[rows:], table[:rows]).changed
    assert not compare(records.repeat(3, axis=0), records[:200]).changed
    assert not compare(records[:100].repeat(20, axis=0), records[100:]).differ


def test_a_shift_that_its_digits_give_away_is_still_called_one(rng):
    a, b = (20 * rng.lognormal(size=(2, 1000, 1)) * rng.lognormal(0, 0.05, (2, 1000, 3))).round(1)
    b[:, 1] *= 1.037
    assert compare(a, b).changes["x1"].description.startswith("higher in b")


@pytest.mark.parametrize("name", ["town", "price", "rating", "gift", "placed"])
def test_an_eighth_going_blank_is_named(a, b, name):
    blanked = b.with_columns(pl.when(ROW % 8 > 0).then(name))
    result = compare(a, blanked)
    assert result.columns[0] == name and changed(result) == [name]
    shares = [table[name].null_count() / 2000 for table in (a, blanked)]
    assert result.changes[name].blank == pytest.approx(shares)
    assert result.changes[name].description.startswith("blank in ")


def test_a_new_label_is_named(a, b):
    result = compare(
        a, b.with_columns(town=pl.when(ROW < 40).then(pl.lit("Rye")).otherwise("town"))
    )
    assert result.changes["town"].new_labels == ["Rye"]
    assert "town: the new label 'Rye' in 0% of a and 2% of b" in str(result)


def test_a_lost_relation_is_blamed_on_its_pair(a, b):
    result = compare(a, b.with_columns(pl.col("price").shuffle(0)))
    assert result.auc > 0.65 and not result.changed
    assert [pair.names for pair in result.pairs] == [("weight", "price")]
    assert set(result.columns[:2]) == {"weight", "price"}


def test_only_the_classifier_sees_a_relation_of_three(rng):
    a, b = rng.integers(2, size=(2, 1000, 6))
    b[:, 4] = b[:, 0] ^ b[:, 2]
    result = compare(a, b)
    assert result.differ and not (result.changed or result.pairs)
    assert result.auc == pytest.approx(0.75, abs=0.04)
    assert set(result.columns[:3]) == {"x0", "x2", "x4"} and "classifier relied" in str(result)


@pytest.mark.parametrize(
    ("fault", "names"),
    [
        (pl.col("placed").dt.offset_by("-3d").alias("sent"), ["placed", "sent"]),
        (pl.col("region").replace({"north": "east", "south": "east", "east": "north"}), ["town"]),
    ],
)
def test_broken_rules_are_listed_and_counted(a, b, fault, names):
    result = compare(a, pl.concat([b[:30].with_columns(fault), b[30:]]))
    (broken,) = result.broken_rules
    assert broken.rows == (0, 30) and all(name in broken.rule for name in names)
    assert result.differ and f"{broken.rule}: 30 of 2,000 rows" in str(result)


def test_one_slip_is_listed_and_raises_no_alarm(a, b):
    slip = b[:1].with_columns(sent=pl.col("placed").dt.offset_by("-3d"))
    result = compare(a, pl.concat([slip, b[1:]]))
    assert not result.differ and [rule.is_slip for rule in result.broken_rules] == [True]


def test_the_auc_nears_that_of_the_best_classifier(rng):
    a, b = rng.normal(size=(2, 4000, 2))
    result = compare(a, b + np.array([1.5, 0]))
    assert result.auc == pytest.approx(stats.norm.cdf(1.5 / np.sqrt(2)), abs=0.03)


def test_threads_do_not_change_the_result(a, b):
    assert compare(a[:500], b[:500], b[500:900], n_jobs=1) == compare(
        a[:500], b[:500], b[500:900], n_jobs=3
    )


def test_halves_of_a_real_table(data_dir):
    loans = pl.read_parquet(data_dir / "mixed/everyday/loans_train.parquet")
    loans = loans.sample(4000, shuffle=True, seed=0)
    assert not compare(loans[:2000], loans[2000:]).differ
    result = compare(loans[:2000], loans[2000:].with_columns(pl.col("interest_rate") * 1.05))
    assert result.differ and result.columns[0] == "interest_rate"
