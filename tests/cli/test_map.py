import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import infomax
from infomax.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    group = rng.integers(2, size=120)
    frame = pd.DataFrame(
        {
            "id": np.arange(120),
            "kind": np.array(["$a$", "_b"])[group],
            "small": (group * 0.01 + rng.normal(0, 0.001, 120)).round(5),
            "large": rng.normal(0, 1000, 120).round(1),
        }
    )
    frame.loc[3, "large"] = frame.loc[5, ["small", "large"]] = np.nan
    frame.to_csv("data.csv", index=False)
    return frame


def run(*arguments, **options):
    return CliRunner().invoke(main, ["map", *arguments], catch_exceptions=False, **options)


def test_each_row_gets_its_unit_and_the_map_is_drawn_in_a_new_file(table):
    Path("data-map.png").write_text("mine")
    result = run("data.csv", "--label", "Kind", "--shape", "4x6", "--model", "map.npz")
    found, som = pd.read_csv(io.StringIO(result.stdout)), infomax.load("map.npz")
    pd.testing.assert_frame_equal(found[table.columns], table)
    assert found.unit.fillna(-1).tolist() == som.predict(table).tolist()
    assert (found.map_row * 6 + found.map_column).equals(found.unit)
    assert found.index[found.unit.isna()].tolist() == [5]
    assert (found.groupby("unit").kind.nunique() == 1).all()
    assert list(som.feature_names_in_) == ["small", "large"]
    assert "'id'" in result.stderr
    assert Path("data-map.png").read_text() == "mine"
    assert Path("data-map-2.png").read_bytes().startswith(b"\x89PNG")


def test_a_saved_map_gives_new_rows_their_units_and_clusters(table):
    learnt = run("data.csv", "--clusters", "2", "--model", "map.npz", "--figure", "map.svg").stdout
    found = pd.read_csv(io.StringIO(learnt))
    assert found.groupby("cluster").kind.unique().map(len).tolist() == [1, 1]
    assert found.index[found.cluster.isna()].tolist() == [5]
    assert "Clusters" in Path("map.svg").read_text()
    assert run("map.npz", "data.csv").stdout == learnt

    table[["large", "small"]][:20].to_csv("new.csv", index=False, na_rep="NA")
    new = pd.read_csv(io.StringIO(run("map.npz", "new.csv").stdout))
    pd.testing.assert_frame_equal(new[["unit", "cluster"]], found[["unit", "cluster"]][:20])
    more = pd.read_csv(io.StringIO(run("map.npz", "data.csv", "--clusters", "5").stdout))
    assert more.cluster.nunique() == 5
    assert "a file in use" in run("map.npz", "data.csv", "-o", "map.npz").stderr


def test_a_european_file_on_standard_input_gives_the_same_result(table):
    text = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    typed = run("-", "--no-figure", input=text).stdout
    assert re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", typed) == run("data.csv", "--no-figure").stdout
    assert not list(Path().glob("*.png"))


def test_options_reach_the_map(table):
    flags = ["--hexagonal", "--toroidal", "--online", "--no-standardize", "--no-figure"]
    flags += ["--radius", "3,.1"]
    run("data.csv", *flags, "--kind", "id=continuous", "--model", "map.npz", "-o", "out.parquet")
    som = infomax.load("map.npz")
    assert (som.topology, som.toroidal, som.algorithm) == ("hexagonal", True, "online")
    assert (som.standardize, som.radius) == (False, (3, 0.1))
    assert "id" in som.feature_names_in_
    assert len(pd.read_parquet("out.parquet")) == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "data.csv"], "replace a file in use"),
        (["-o", "map.png"], "--figure map.png"),
        (["--figure", "map.doc"], ".svg"),
        (["--shape", "big"], "ROWSxCOLUMNS"),
        (["--shape", "900x900"], "40,000"),
        (["--radius", "0,5"], "FIRST,LAST"),
        (["--clusters", "7", "--shape", "2x3"], "at most 6"),
        (["data.csv", "--no-standardize"], "--no-standardize is for learning"),
        (["data.csv"], "not an infomax model"),
        (["--label", "knd"], "Did you mean 'kind'"),
        (["--columns", "kind"], "no column of numbers"),
        (["--columns", "id"], "name the rows"),
    ],
)
def test_mistakes_are_explained_and_nothing_is_written(arguments, message, table):
    before = Path("data.csv").read_bytes()
    result = run("data.csv", *arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["data.csv"]
    assert Path("data.csv").read_bytes() == before
