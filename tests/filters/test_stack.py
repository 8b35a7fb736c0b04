import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.utils.estimator_checks import check_estimator

import infomax
from infomax import EntropyNetwork, Stack, Whitening
from infomax.filters.gains import redundancy
from infomax.filters.squashing import SquashingFilter
from infomax.plot.entropy_networks import layer_gains


@pytest.fixture
def correlated(rng):
    return rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_conventions():
    check_estimator(Stack([Whitening(), Whitening("pca")]))


@pytest.mark.parametrize("step", [1e-9, 0.1])
def test_whitening_gains_the_gaussian_information(correlated, step):
    X = np.rint(correlated / step)
    stack = Stack([Whitening(), Whitening("cholesky")]).fit(X)
    np.testing.assert_allclose(stack.gains_, [-np.log(1 - 0.8**2) / 2, 0], atol=0.02)
    assert {layer.method for layer in stack.report(X)} == {"jacobian"}


def test_unmixing_gains_what_whitening_cannot_see(rng):
    # The sum and the difference of two exponentials have entropies 1 + γ and 1 + log 2.
    X = rng.exponential(size=(20_000, 2)) @ [[1, 1], [1, -1]]
    stack = Stack([Whitening(), SquashingFilter("moments")], random_state=0).fit(X)
    np.testing.assert_allclose(stack.gains_, [0, np.euler_gamma], atol=0.06)


def test_the_maximum_entropy_filter_gains_all_the_dependence(correlated):
    stack = Stack([infomax.MaxEntFilter()], random_state=0).fit(np.exp(correlated[:3000]))
    (layer,) = stack.report(np.exp(correlated[3000:]))
    assert layer.method == "jacobian"
    assert layer.gain == pytest.approx(-np.log(1 - 0.8**2) / 2, abs=0.05)


@pytest.mark.parametrize("step", [0.2, 0.01, 0.0001])
def test_the_maximum_entropy_filter_gains_as_much_on_rounded_values(step, correlated):
    layers = [infomax.MaxEntFilter(trees=False), Whitening()]
    stack = Stack(layers, random_state=0).fit(np.rint(correlated[:3000] / step))
    np.testing.assert_allclose(stack.gains_, [-np.log(1 - 0.8**2) / 2, 0], atol=0.06)


@pytest.mark.parametrize("lazy", [False, True])
def test_dates_reach_a_layer_as_dates(lazy, correlated):
    table = pl.DataFrame({"a": correlated[:400, 0], "day": (30 * correlated[:400, 1]).astype(int)})
    table = table.with_columns(pl.col("day").cast(pl.Date))
    stack = Stack([infomax.MaxEntFilter(trees=False), Whitening()], random_state=0)
    assert abs(stack.fit(table.lazy() if lazy else table).gains_[1]) < 0.1


def test_labels_pass_through_unmeasured(correlated):
    table = pd.DataFrame(correlated[:400], columns=["a", "b"]).assign(kind=["x", "y"] * 200)
    stack = Stack([infomax.MaxEntFilter(), Whitening()], random_state=0).fit(table)
    assert list(np.isnan(stack.gains_)) == [True, False]
    assert layer_gains(stack).axes[0].texts[0].get_text() == "not measured"


@pytest.mark.parametrize("form", ["frame", "nullable", "parquet", "npy"])
def test_gains_do_not_depend_on_how_the_numbers_are_held(form, correlated, tmp_path):
    table = pd.DataFrame(correlated, columns=["a", "b"]).assign(high=correlated[:, 0] > 0)
    table.to_parquet(tmp_path / "parquet", row_group_size=7000)
    np.save(tmp_path / "rows.npy", table.to_numpy(float))
    X = {"frame": table, "nullable": table.convert_dtypes(), "npy": tmp_path / "rows.npy"}
    stack = Stack([Whitening()])
    expected = stack.fit(table.to_numpy(float)).gains_
    assert expected[0] > 0.5
    np.testing.assert_allclose(stack.fit(X.get(form, tmp_path / form)).gains_, expected, rtol=1e-6)


def test_rank_redundancy(correlated, rng):
    assert redundancy(norm.cdf(correlated)) == pytest.approx(-np.log(1 - 0.8**2) / 2, abs=0.02)
    assert redundancy(rng.random((300, 60))) == pytest.approx(0, abs=0.3)


def test_frames_saving_and_inversion(correlated, tmp_path):
    table, layers = pd.DataFrame(correlated, columns=["a", "b"]), [Whitening(), Whitening()]
    infomax.save(Stack(layers).fit(table), tmp_path / "stack")
    stack = infomax.load(tmp_path / "stack").set_output(transform="pandas")
    codes = stack.transform(table[["b", "a"]])
    assert list(codes) == list(stack.feature_names_in_) == ["a", "b"]
    np.testing.assert_allclose(stack.inverse_transform(codes), table, atol=1e-10)
    assert stack.report(table[["b", "a"]])[0].gain == pytest.approx(stack.gains_[0])
    assert not hasattr(layers[0], "components_")


def test_networks_are_seeded_and_measured_by_rank(correlated):
    X = correlated[:500]
    first, second = (
        Stack([EntropyNetwork(2, n_epochs=5)], random_state=0).fit(X) for _ in range(2)
    )
    np.testing.assert_array_equal(first.transform(X), second.transform(X))
    assert first.report(X)[0].method == "rank correlation"
    assert not hasattr(first, "inverse_transform")
    assert layer_gains(first).axes[0].patches[0].get_width() == first.gains_[0]


@pytest.mark.parametrize("layers", [[], Whitening(), ["zca"]])
def test_bad_layers(layers, correlated):
    with pytest.raises(ValueError, match="list of transformers"):
        Stack(layers).fit(correlated)
