import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from infomax.cli import main

MARKUP, LABEL = "<b>size</b> $x$", "<i>{{ 7 * 7 }}"


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, ["compare", *arguments], stdin, catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 900
    size = rng.normal(50, 5, n)
    table = pl.DataFrame(
        {MARKUP: size, "price": size + rng.normal(size=n), "zone": rng.choice(["01", "02"], n)}
    )
    table[:300].write_csv("old.csv")
    table[300:600].write_parquet("same.parquet")
    new = table[600:].with_columns(
        pl.col(MARKUP).reverse() + 5, pl.col("zone").replace("02", LABEL)
    )
    new.write_csv("<new>.csv", separator=";")
    return table


def test_the_verdict_is_printed_and_check_sets_the_status():
    same, other = run("old.csv", "same.parquet", "--check"), run("old.csv", "<new>.csv")
    assert same.exit_code == other.exit_code == 0
    assert same.stdout.startswith("a: old.csv, 300 rows\nb: same.parquet, 300 rows\nNo difference")
    assert "The tables differ (p < 0.001)." in other.stdout and f"{MARKUP}: median" in other.stdout
    assert run("old.csv", "<new>.csv", "--check").exit_code == 3


def test_a_lost_column_fails_the_check_unless_excluded(files):
    arguments, text = ["old.csv", "-", "--check"], files[300:600].drop("zone").write_csv()
    lost = run(*arguments, stdin=text)
    assert lost.exit_code == 3 and "Only in a: 'zone'." in lost.stdout
    assert run(*arguments, "--exclude", "zone", stdin=text).exit_code == 0


def test_holdout_exposes_copies():
    shown = run("old.csv", "old.csv", "--holdout", "same.parquet").stdout
    assert "100% of b's rows are copies" in shown and "So b leans" in shown


def test_the_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    run("old.csv", "<new>.csv", "--holdout", "same.parquet", "-o", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    for text in MARKUP, LABEL, "<new>":
        assert text not in page and html.escape(text) in page
    assert "<script" not in page and "Closeness to a" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    marginals, pairs = (
        set(ElementTree.fromstring(base64.b64decode(data)).itertext())
        for data in re.findall(r'base64,([^"]*)', page)
    )
    assert {MARKUP, LABEL} <= marginals and {MARKUP, "price"} <= pairs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-", "-"], "Only one table can come from standard input"),
        (["old.csv", "gone.csv"], "'gone.csv' does not exist"),
        (["old.csv", "same.parquet", "-o", "old.csv"], "old.csv"),
        (["old.csv", "same.parquet", "--exclude", "prise"], "'prise'"),
    ],
)
def test_bad_use_is_refused_and_loses_nothing(arguments, message, tmp_path):
    before = (tmp_path / "old.csv").read_bytes()
    result = run(*arguments)
    assert result.exit_code in (1, 2) and message in result.stderr and not result.stdout
    assert (tmp_path / "old.csv").read_bytes() == before
