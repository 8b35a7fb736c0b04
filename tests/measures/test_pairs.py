import io
import math

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.stats import false_discovery_control
from sklearn.feature_selection import SelectKBest

from infomax.cli import main
from infomax.io.tables import read_table
from infomax.measures import information_matrix, information_scores


@pytest.fixture
def table(rng):
    x, noise, other = rng.normal(size=(3, 2000))
    return pl.DataFrame(
        {
            "row_id": np.arange(2000),
            "x": x,
            "near": np.where(rng.random(2000) < 0.5, np.nan, 0.8 * x + 0.6 * noise),
            "size": np.where(np.abs(x) > 0.6745, "large", "small"),
            "other": other,
            "one": np.ones(2000),
        }
    ).fill_nan(None)


def measure(table, tmp_path, *arguments):
    table.write_csv(tmp_path / "table.csv")
    return CliRunner().invoke(main, ["measure", *map(str, (tmp_path / "table.csv", *arguments))])


def ranking(*arguments):
    result = measure(*arguments)
    assert result.exit_code == 0, result.output
    return pl.read_csv(io.StringIO(result.stdout))


def test_matrix_of_a_mixed_table(table):
    found = information_matrix(table, unit="bits")
    assert found.names == ["x", "near", "size", "other", "one"]
    assert_array_equal(np.asarray(found), found.values.T)
    assert found.values[0] == approx([math.inf, -math.log2(0.6), 1, 0, 0], abs=0.08)
    assert found.correlation[0, 1] == approx(0.8, abs=0.03)
    assert found.n_rows[0, 1] == table["near"].count()
    assert found.methods[2, 2] == "counts"
    assert_array_equal(information_matrix(table, unit="bits", n_jobs=3), found)


def test_a_sparse_column_keeps_its_rows_when_others_are_sampled(rng):
    X = rng.normal(size=(3000, 4))
    X[100:, 2], X[:100, 3] = np.nan, np.nan
    found = information_matrix(X, max_rows=500)
    assert found.n_rows[0].tolist() == [500, 500, 100, 500]
    assert np.isnan(found.values[2, 3])


def test_too_many_pairs_are_refused(rng):
    with pytest.raises(ValueError, match="501 columns"):
        information_matrix(rng.normal(size=(5, 501)))


def test_scores_select_features(table, rng):
    scores = information_scores(table.drop("size"), table["size"])
    assert scores[[0, 4]].tolist() == [0, 0]
    assert scores[1] > scores[2] > scores[3]
    X = rng.normal(size=(600, 5))
    chosen = SelectKBest(information_scores, k=2).fit(X, X[:, 1] ** 2 + X[:, 3])
    assert chosen.get_support(indices=True).tolist() == [1, 3]
    with pytest.raises(ValueError, match="600 rows"):
        information_scores(X, [1, 2, 3])


def test_command_ranks_all_pairs(table, tmp_path):
    found = ranking(table, tmp_path, "--unit", "bits")
    assert found.height == 10
    assert found["bits"].is_sorted(descending=True)
    assert found.row(0)[:3] == ("x", "size", approx(1, abs=0.02))
    assert "'row_id'" in measure(table, tmp_path).stderr


def test_command_with_a_target_and_a_condition(table, tmp_path):
    found = ranking(table, tmp_path, "--target", "Size")
    assert found["column"][:2].to_list() == ["x", "near"]
    assert set(found["other"]) == {"size"}
    assert ranking(table, tmp_path, "--target", "size", "--given", "x")["nats"].max() < 0.03


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_command_writes_an_unbounded_pair(table, tmp_path, suffix):
    output = tmp_path / f"pairs.{suffix}"
    result = measure(table.select("x", "other", copy=2 * pl.col("x")), tmp_path, "-o", output)
    assert result.exit_code == 0, result.output
    assert "unbounded" in read_table(output)["note"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "sise"], "Did you mean 'size'"),
        (["--target", "row_id"], "--kind"),
        (["--target", "x", "--given", "x"], "both"),
        (["--columns", "x"], "two columns"),
    ],
)
def test_command_explains_mistakes(table, tmp_path, arguments, message):
    result = measure(table, tmp_path, *arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_command_keeps_its_input(table, tmp_path):
    assert measure(table, tmp_path, "-o", tmp_path / "table.csv").exit_code != 0
    assert pl.read_csv(tmp_path / "table.csv").shape == table.shape


def test_q_values_are_benjamini_and_hochbergs(rng):
    X = rng.integers(4, size=(300, 6)).astype(float)
    X[:, 1] += X[:, 0]
    X[150:, 4], X[:150, 5] = np.nan, np.nan
    found = information_matrix(X, permutations=399)
    tested = np.triu(~np.isnan(found.values), 1)
    assert found.q_values[tested] == approx(false_discovery_control(found.p_values[tested]))
    assert np.argwhere(tested & (found.q_values < 0.05)).tolist() == [[0, 1]]
    assert np.isnan(found.p_values[[2, 4], [2, 5]]).all()
    assert information_matrix(X).p_values is None
    with pytest.raises(ValueError, match="10,000,000"):
        information_matrix(rng.normal(size=(9, 20)), permutations=100_000)


def test_command_allows_for_series_and_tests_pairs(tmp_path, rng):
    walks = pl.DataFrame(rng.normal(size=(600, 4)).cumsum(0))
    found = ranking(walks, tmp_path, "--permutations", "19")
    assert (found["nats"] < 2 * found["stderr"]).all() and found["q_value"].min() > 0.05
    plain = ranking(walks, tmp_path, "--independent-rows")
    assert (plain["nats"] > 2 * plain["stderr"]).all()


def test_command_finds_a_tight_curve_under_a_condition(tmp_path, rng):
    table = pl.DataFrame(rng.normal(size=(1500, 7)), list("xyabcde"))
    table = table.with_columns(y=2 * pl.col("x") % 1 + 0.05 * pl.col("y"))
    assert ranking(table, tmp_path, "--given", "a,b,c,d,e")["nats"][0] > 0.9
