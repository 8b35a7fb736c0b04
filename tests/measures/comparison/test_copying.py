import numpy as np
import polars as pl
import pytest

from infomax import compare
from infomax.measures.comparison import alignment, copying


@pytest.fixture(scope="module")
def tables(orders):
    return [orders(800, seed) for seed in (3, 4, 5)]


def test_fresh_rows_do_not_lean(tables):
    result = compare(*tables)
    assert result.closeness == pytest.approx(0.5, abs=0.05) and result.copies == 0
    assert not result.copying.leans and "does not seem to lean" in str(result)


def test_a_few_copies_are_counted(tables):
    train, fresh, held = tables
    result = compare(train, pl.concat([train[:40], fresh[40:]]), holdout=held)
    assert result.copies == 0.05 and result.copying.holdout_copies == 0 and result.copying.leans


def test_copies_with_noise_are_close(tables):
    train, _, held = tables
    result = compare(train, train.with_columns(pl.col("price") + 0.01), held)
    assert result.copies == 0 and result.closeness > 0.95 and result.copying.leans


def test_rows_that_recur_by_chance_are_not_held_against_b(tables):
    result = compare(*(table.select("town", "gift") for table in tables))
    assert result.copies == result.copying.holdout_copies == 1
    assert result.closeness == 0.5 and not result.copying.leans


def test_copies_are_sought_in_all_of_a_sampled_table(tables, monkeypatch):
    monkeypatch.setattr(alignment, "_MOST_ROWS", 200)
    train, _, held = tables
    result = compare(train, train[-100:], held)
    assert result.compared_rows == (200, 100) and result.copies == 1
    assert "Rows were sampled: 200 in a and 100 in b." in str(result)


def test_nearest_rows_match_a_slow_search(rng):
    judged, rows = rng.integers(3, size=(2, 40, 6), dtype=np.int16)
    distances = (judged[:, None] != rows).sum(2)
    found = copying._nearest(judged, np.ascontiguousarray(rows.T))
    assert found.T.tolist() == [distances.min(1).tolist(), distances.argmin(1).tolist()]
