import base64
import datetime as dt
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import infomax
from infomax.cli import main
from infomax.density.table_learner import TableLearner
from infomax.io.tables import read_table, write_table
from infomax.outliers.ranking import odd_rows, odd_rows_under
from infomax.plot import findings, report, tables
from infomax.plot.report import write_report

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = ["<script>alert(1)</script>", "{{ 7 * 7 }}", "$\\frac$ 東京\x07"]
ODD = 17  # Ordinary in each column, but far from the line that the others lie on.


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 600
    x = rng.normal(size=n)
    y = x + 0.05 * rng.normal(size=n)
    x[ODD], y[ODD] = -1.25, 1.25
    return pl.DataFrame(
        {
            "email": [f"private{i}@example.org" for i in range(n)],
            "x": x,
            MARKUP: y,
            "$a_b$ & c": rng.choice(LABELS, n),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(d)) for d in rng.integers(300, size=n)],
        }
    )


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_table(frame, folder / "a&b.csv")
    run("fit", folder / "a&b.csv", "-o", folder / "model.npz", "--report", folder / "report.html")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return infomax.load(folder / "model.npz")


@pytest.fixture(scope="module")
def page(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_page_is_self_contained_and_keeps_text_as_text(page):
    assert "<script" not in page and MARKUP not in page and html.escape(MARKUP) in page
    assert "{{ 7 * 7 }}" in page and "private" not in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    figures = [base64.b64decode(data) for data in re.findall(r'base64,([^"]*)', page)]
    assert len(figures) == 5
    assert {"$a_b$ & c", "x"} <= set(ElementTree.fromstring(figures[0]).itertext())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_browser(page, tmp_path):
    # The page itself may run no script, so a second one frames it and looks inside.
    (tmp_path / "probe.html").write_text(
        f"""<meta charset="utf-8"><pre></pre>
        <iframe width="390" srcdoc="{html.escape(page)}"></iframe>
        <script>onload = () => {{
          const inner = frames[0].document;
          document.querySelector("pre").textContent = JSON.stringify({{
            widths: [...inner.images].map(image => image.naturalWidth),
            names: [...inner.querySelectorAll("#columns tbody th")].map(cell => cell.innerText),
            oddest: inner.querySelector("#odd tbody th").innerText,
            links: [...inner.links].map(a => !!inner.querySelector(a.getAttribute("href"))),
            overflow: inner.documentElement.scrollWidth - inner.documentElement.clientWidth,
          }});
        }}</script>""",
        encoding="utf-8",
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "probe.html").as_uri()], timeout=180)
    seen = json.loads(html.unescape(re.search(r"<pre>(\{.*\})</pre>", dom.decode())[1]))
    assert len(seen["widths"]) == 5 and min(seen["widths"]) > 200
    assert seen["names"] == ["email", "x", MARKUP, "$a_b$ & c", "day"]
    assert seen["oddest"] == str(ODD + 2) and all(seen["links"]) and seen["overflow"] == 0


def test_flatness_is_measured_on_rows_never_fitted_even_as_twins(frame, model, rng, monkeypatch):
    seen = {}

    def watch(name):
        method = getattr(TableLearner, name)

        def record(self, X, *more):
            seen[name] = set(X["x"])
            return method(self, X, *more)

        monkeypatch.setattr(TableLearner, name, record)

    watch("fit")
    watch("dithered_code")
    held_out = findings.judge_held_out(model, pl.concat([frame, frame]), rng)
    assert not seen["fit"] & seen["dithered_code"] and 90 < len(seen["dithered_code"]) < 150
    assert sorted(held_out.flatness.names) == sorted(frame.columns[1:])


def test_tied_values_are_spread_before_flatness_is_judged(rng):
    table = pl.DataFrame({"flag": rng.random(2000) < 0.1, "count": rng.poisson(0.5, 2000)})
    model = infomax.MaxEntFilter(effort=0.25, random_state=0).fit(table)
    flatness = findings.judge_held_out(model, table, rng).flatness
    assert flatness.distance < flatness.chance_distance < 0.08


def test_the_page_opens_with_its_verdict(page):
    assert re.search(r'<main>\s*<section id="verdict">\s*<p class="verdict">No test could', page)


def test_the_page_lists_rules_and_draws_the_worst_column_first(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MOST_PANELS", 2)
    start = rng.integers(100, size=400)
    table = pl.DataFrame({"start": start, "end": start + rng.integers(30, size=400)})
    table = table.with_columns(other=rng.normal(size=400), last=rng.normal(size=400))
    model = infomax.MaxEntFilter(effort=0.25, rules=["end >= start"], random_state=0).fit(table)
    write_report(model, table.with_columns(pl.col("last") + 3), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Generated rows are easy to tell from real ones." in page
    assert model.rules_ and all(f"<bdi>{html.escape(rule)}</bdi>" in page for rule in model.rules_)
    marginals = ElementTree.fromstring(base64.b64decode(re.search(r'base64,([^"]*)', page)[1]))
    drawn = [text for text in marginals.itertext() if text in table.columns]
    assert drawn[0] == "last" and len(drawn) == 2


def test_copies_are_counted():
    real = pl.DataFrame({"a": [1, 1, 2, 3], "b": ["x", "x", "y", None]})
    made = pl.DataFrame({"a": [1.0, 2.0, 2.5, 2.0, 1.0], "b": ["x", "x", "y", "y", "x"]})
    assert findings.count_copies(real, made) == (0.6, 0.5, 5)


def test_a_table_of_few_distinct_rows_is_reported_as_copied(rng, tmp_path):
    table = pl.DataFrame({"a": rng.choice(["u", "v"], 60), "b": rng.choice(["s", "t"], 60), "c": 1})
    write_table(table, tmp_path / "few.csv")
    run("report", tmp_path / "few.csv", "-o", tmp_path / "few.html")
    assert "<strong>100%</strong> equal a row" in (tmp_path / "few.html").read_text("utf-8")


def test_a_report_on_five_rows_of_an_array(rng, tmp_path):
    X = rng.normal(size=(5, 1))
    write_report(infomax.MaxEntFilter().fit(X), X, tmp_path / "tiny.html")
    assert "too few rows" in (tmp_path / "tiny.html").read_text("utf-8")


def test_flattening_takes_pandas(frame, model):
    figure = tables.flattening(model, frame.to_pandas(), "x", MARKUP)
    data, code, _ = (np.corrcoef(axes.collections[0].get_offsets().T)[0, 1] for axes in figure.axes)
    assert data > 0.9 and abs(code) < 0.15


@pytest.mark.parametrize("with_model", [False, True])
def test_outliers_ranks_rows_and_blames_cells(folder, tmp_path, with_model):
    paths = [folder / "model.npz"] * with_model + [folder / "a&b.csv"]
    run("outliers", *paths, "--top", 5, "-o", tmp_path / "odd.parquet")
    odd = pl.read_parquet(tmp_path / "odd.parquet")
    assert odd.columns[:5] == ["row", "oddness", "blame", "email", "x"] and odd.height == 5
    assert odd["oddness"].is_sorted(descending=True)
    assert odd["row", "x"].row(0) == (ODD + 2, -1.25)
    assert re.search(r"x is -1\.25, expected (0\.9|1\.[0-4])", odd["blame"][0])


def test_new_rows_are_judged_against_the_model_whatever_is_blank(frame, model):
    new = frame[:3].clone()
    new[0, "day"], new[2, "x"] = None, new[2, "x"] + 1
    odd = odd_rows_under(model, new, random_state=0)
    assert odd.positions[0] == 2 and "x is" in odd.blame[0]


def test_a_new_table_as_long_as_the_training_one_is_judged_against_the_model(frame, model):
    shifted = frame.with_columns(pl.col("x") + 3 * (pl.int_range(pl.len()) % 3 == 0))
    odd = odd_rows_under(model, shifted, frame.height // 4, random_state=0)
    assert np.mean(odd.positions % 3 == 0) > 0.95


def test_a_cluster_of_faults_that_the_model_learnt_is_still_odd(rng):
    rows = rng.normal(size=(1500, 3))
    rows[:30] = 6 + 0.3 * rows[:30]
    table = pl.DataFrame(rows)
    model = infomax.MaxEntFilter(effort=0.25, random_state=0).fit(table)
    assert np.mean(odd_rows_under(model, table[:1000], 30, random_state=0).positions < 30) > 0.9


def test_a_saved_detector_ranks_and_scores(frame, folder, tmp_path):
    infomax.save(infomax.NoveltyDetector(random_state=0).fit(frame), path := tmp_path / "d.npz")
    assert (
        run("outliers", path, folder / "a&b.csv").stdout.splitlines()[1].startswith(f"{ODD + 2},")
    )
    assert run("score", path, folder / "a&b.csv").stdout.splitlines()[0].endswith(",day,score")


def test_cells_that_are_extreme_together_are_named(frame):
    far = frame["x", MARKUP].clone()
    far[0, "x"] = far[0, MARKUP] = 6.0
    odd = odd_rows(far, 2, random_state=0)
    assert "x is 6, " in odd.blame[list(odd.positions).index(0)]


def test_demo(tmp_path):
    shown = run("demo", "-o", folder := tmp_path / "demo").stdout
    assert "$ infomax fit" in shown and (folder / "report.html").as_uri() in shown
    assert set(read_table(folder / "samples.csv")["age"]) == {60}
    assert "332 of 332 rows came back exactly" in shown
    assert read_table(folder / "samples.csv")["bmi"].min() >= 29.9
    assert "bmi determines weight" in infomax.load(folder / "model.npz").rules_


def test_demo_spares_files_that_it_did_not_write(tmp_path):
    (tmp_path / "model.npz").write_text("mine")
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path)])
    assert "would replace" in result.stderr and (tmp_path / "model.npz").read_text() == "mine"


def test_times_are_shown_as_times(tmp_path, rng):
    starts = rng.integers(8 * 60, 16 * 60, 200)
    ends = starts + rng.integers(5, 200, 200)
    ends[5] = 3 * 60
    clocks = [[f"{m // 60:02}:{m % 60:02}" for m in minutes] for minutes in (starts, ends)]
    table = pl.DataFrame(clocks, ["start", "end"])
    model = infomax.MaxEntFilter(trees=False, random_state=0).fit(table)
    write_report(model, table, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "end is 03:00:00" in page and f"03:00:00 to {max(clocks[1])}:00" in page


@pytest.mark.parametrize("kinds", [{0: "continuous"}, {"id": "rounded"}])
def test_serial_numbers_that_were_declared_numbers_are_judged(kinds, rng):
    table = pl.DataFrame({"id": np.arange(1000, 1300), "x": rng.normal(size=300)})
    model = infomax.MaxEntFilter(kinds=kinds, random_state=0).fit(table)
    assert odd_rows_under(model, table, 2, 0).names == ["id", "x"]
    assert not findings.judge_samples(model, table, model.sample(300, random_state=0), rng).left_out


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_rows_without_names_take_those_of_the_model(rng, tmp_path):
    table = pl.DataFrame({"size": rng.normal(size=60), "zone": rng.choice(["a", "b"], 60)})
    model = infomax.MaxEntFilter(random_state=0).fit(table)
    write_report(model, table.rows(), tmp_path / "page.html")
    assert "<bdi>zone</bdi>" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="2 row_numbers for 60 rows"):
        write_report(model, table, tmp_path / "page.html", row_numbers=[1, 2])
    with pytest.raises(ValueError, match="'zone' holds text"):
        tables.flattening(model, table, "size", "zone")
