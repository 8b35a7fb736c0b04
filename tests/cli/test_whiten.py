import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.ndimage import gaussian_filter

import infomax
from infomax.cli import main
from infomax.io.images import read_image, tile_patches
from infomax.plot.filters import channel_gains, linear_filters


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)), columns=list("abc"))
    table.insert(1, "name", [f"row {index}" for index in range(200)])
    table.to_csv("t.csv", index=False)
    smooth = gaussian_filter(rng.normal(size=(60, 70)), 1)
    Image.fromarray((128 + 100 * smooth).astype(np.uint8)).save("a.png")
    return table


@pytest.mark.parametrize("method", ["zca", "pca-cor", "local"])
def test_a_table_is_whitened_and_keeps_its_labels(table, method):
    result = run(f"whiten t.csv --method {method} --model m.npz")
    codes = pd.read_csv(io.StringIO(result.stdout))
    assert list(codes.pop("name")) == list(table.pop("name"))
    np.testing.assert_allclose(codes.cov(), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(infomax.load("m.npz").inverse_transform(codes), table, atol=1e-9)


def test_a_numeric_label_can_be_carried(table):
    table.assign(id=range(200), fold=[0, 1] * 100).to_csv("t.csv", index=False)
    codes = pd.read_csv(io.StringIO(run("whiten t.csv --kind FOLD=ignored").stdout))
    assert list(codes) == ["a", "name", "b", "c", "id", "fold"]
    assert list(codes.id) == list(range(200)) and set(codes.fold) == {0, 1}
    codes = pd.read_csv(io.StringIO(run("whiten t.csv --kind id=continuous").stdout))
    assert codes.id.std() == pytest.approx(1)


@pytest.mark.parametrize("command", ["whiten", "unmix"])
def test_a_blank_is_placed_as_a_spreadsheet_shows_it(table, command):
    table.loc[3, "b"] = np.nan
    Path("t.csv").write_text("A title\n\n" + table.to_csv(index=False))
    assert "t.csv: The value in row 7, column 'b' is blank" in run(f"{command} t.csv").stderr


@pytest.mark.parametrize("command", ["whiten", "unmix", "map"])
def test_a_model_never_replaces_a_table(command):
    Path("other.csv").write_text("mine")
    assert "End it in .npz" in run(f"{command} t.csv --model other.csv").stderr
    assert Path("other.csv").read_text() == "mine"


def test_a_stack_that_learnt_labels_from_pandas_encodes_and_decodes(table):
    table = table.assign(name=["u", "v"] * 100)
    table.to_csv("t.csv", index=False)
    stack = infomax.Stack([infomax.MaxEntFilter(effort=0.05), infomax.Whitening()], random_state=0)
    infomax.save(stack.fit(table), "m.npz")
    run("encode m.npz t.csv -o code.csv")
    back = pd.read_csv(io.StringIO(run("decode m.npz code.csv").stdout))
    pd.testing.assert_frame_equal(back, table, atol=1e-6)


def test_patches_become_rows_that_decode():
    run("whiten a.png --patch 4 -o codes.csv --model m.npz --figure f.png")
    patches, corners = tile_patches(read_image("a.png"), 4)
    codes = pd.read_csv("codes.csv")
    np.testing.assert_array_equal(codes[["top", "left"]], corners)
    np.testing.assert_allclose(infomax.load("m.npz").inverse_transform(codes), patches, atol=1e-5)
    assert read_image("f.png").std() > 0.05


def test_a_whitened_image_has_uncorrelated_neighbours():
    run("whiten a.png --method local --patch 7 -o white.png")
    white = read_image("white.png")[4:-4, 4:-4]
    assert white.std() == pytest.approx(1 / 6, rel=0.1)
    assert abs(np.corrcoef(white[1:].ravel(), white[:-1].ravel())[0, 1]) < 0.1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("t.csv a.png", "one table"),
        ("t.csv -o t.csv", "in use"),
        ("a.png --figure a.png", "in use"),
        ("a.png -o x.png --figure x.png", "in use"),
        ("t.csv -o x.png", "single image"),
        ("a.png -o x.png --method pca", "--method zca"),
        ("a.png -o x.png --components 3", "every pixel"),
        ("a.png --patch 64", "--patch 60"),
        ("t.csv --columns name", "no column of numbers"),
        ("t.csv --shrinkage lots", "--shrinkage"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(f"whiten {line}")
    assert result.exit_code != 0
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_figures_show_the_model(table):
    numbers = table[["a", "b", "c"]]
    axes = linear_filters(infomax.Whitening("cholesky").fit(numbers)).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b", "c"]
    assert not np.triu(axes.images[0].get_array(), 1).any()
    channel = infomax.InfomaxChannel(2).fit(numbers)
    heights = [bar.get_height() for bar in channel_gains(channel).axes[1].patches]
    np.testing.assert_allclose(heights, channel.gains_)
