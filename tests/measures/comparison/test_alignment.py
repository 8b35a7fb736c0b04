import numpy as np
import polars as pl
import pytest

from infomax import compare

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def old(a):
    return a[:300]


@pytest.fixture(scope="module")
def new(b):
    return b[:300]


@pytest.mark.parametrize(
    "stored",
    [
        lambda table: table[table.columns[::-1]],
        lambda table: table.to_pandas().astype({"town": "category"}),
        lambda table: table.to_arrow(),
        lambda table: table.lazy(),
        lambda table: table.cast(pl.String),
        lambda table: table.cast({pl.Float64: pl.Float32, pl.Int64: pl.Float64}),
        lambda table: table.cast({pl.Date: pl.Datetime}),
    ],
    ids=["reversed", "pandas", "arrow", "lazy", "text", "other numbers", "datetimes"],
)
def test_how_a_table_is_stored_is_no_difference(old, stored):
    for result in compare(old, stored(old)), compare(stored(old), old):
        assert not result.differ and result.shared == 1
        assert {change.distance for change in result.changes.values()} == {0}


def test_a_parquet_file_gives_what_its_frame_does(old, new, tmp_path):
    old.write_parquet(tmp_path / "old.parquet")
    assert compare(tmp_path / "old.parquet", new) == compare(old, new)


def test_columns_of_one_table_alone_are_named(old, new):
    result = compare(old, new.rename({"items": "count"}))
    assert (result.only_in_a, result.only_in_b) == (["items"], ["count"])
    assert "in the columns that both have" in result.headline()


def test_words_among_numbers_are_a_finding(old, new):
    price = pl.when(ROW < 30).then(pl.lit("ask us")).otherwise(pl.col("price").cast(pl.String))
    result = compare(old, new.with_columns(price=price))
    assert "price: not a number ('ask us') in 0% of a and 10% of b" in str(result)


def test_identifiers_and_ignored_columns_do_not_count(old, new):
    first, second = old.with_columns(order_id=ROW), new.with_columns(order_id=ROW + 300, items=99)
    result = compare(first, second, kinds={"items": "ignored"})
    assert not result.differ and set(result.left_out) == {"order_id", "items"}
    assert "give it the kind 'category'" in str(result)


def test_a_kind_may_name_a_column_of_either_table(old, new):
    extra, kinds = new.with_columns(batch=ROW), {"batch": "ignored"}
    assert (
        compare(old, extra, kinds=kinds, random_state=0).auc
        == compare(old, extra, random_state=0).auc
    )
    with pytest.raises(ValueError, match="no column 'batch'"):
        compare(old, new, kinds=kinds)


@pytest.mark.parametrize(
    ("first", "second", "differ"),
    [(1, 1, False), (None, None, False), (1, 2, True), ("x", "y", True), (None, 1, True)],
)
def test_constant_and_blank_columns(old, new, first, second, differ):
    tables = old.with_columns(k=pl.lit(first)), new.with_columns(k=pl.lit(second))
    for pair in tables, tables[::-1], [table["k",] for table in tables]:
        assert [change.name for change in compare(*pair).changed] == ["k"] * differ


@pytest.mark.parametrize(("stem", "others"), [("s", {}), ("shop ", {"open": True})])
def test_hundreds_of_labels(rng, stem, others):
    first, second = (
        pl.DataFrame({"shop": [f"{stem}{n}" for n in rng.integers(400, size=2000)]} | others)
        for _ in range(2)
    )
    assert not compare(first, second).differ
    busy = second.with_columns(shop=pl.when(ROW < 60).then(pl.lit(f"{stem}7")).otherwise("shop"))
    assert compare(first, busy).changes["shop"].description.startswith(f"'{stem}7' in ")


@pytest.mark.parametrize("rows", [2, 5])
def test_a_few_rows_get_a_verdict_and_a_caution(old, new, rows):
    result = compare(old[:rows], new[:rows], new[-rows:])
    assert not result.differ and f"With {rows} rows, only a large difference" in str(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda t: (t, t[:1]), "at least 2 rows, and b has 1"),
        (lambda t: (t[:0], t), "at least 2 rows, and a has 0"),
        (lambda t: (t["town",], t["price",]), "no column to compare. a has 'town', and b has 'pr"),
        (lambda t: (t, np.ones((5, 2))), "b has 2 columns without names, and a has 9"),
        (lambda t: (np.ones((5, 2, 2)), t), r"a must be a table .* \(5, 2, 2\)"),
        (lambda t: (t, t, t.drop("gift")), "holdout lacks columns that are compared: 'gift'"),
        (lambda t: (t, t.with_columns(price=1 / (ROW - 7))), "b: .* row 7 .*'price' is infinite"),
    ],
)
def test_bad_input_is_named(old, arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(*arguments(old))
