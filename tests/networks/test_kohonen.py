import itertools
import tracemalloc
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import infomax
from infomax import KohonenMap
from infomax.networks.grid import Grid
from infomax.networks.metaclusters import merge_groups
from infomax.rows.blocks import ArrayRows, Rows

LAYOUTS = [
    (topology, torus) for topology in ("rectangular", "hexagonal") for torus in (False, True)
]


def grid_distances(shape, topology, toroidal):
    """Between all units, by trying every copy of the sheet."""
    hexagonal = topology == "hexagonal"
    height = 3**0.5 / 2 if hexagonal else 1
    places = np.array([(c + hexagonal * (r % 2) / 2, r * height) for r, c in np.ndindex(shape)])
    turns = (-1, 0, 1) if toroidal else (0,)
    shifts = [(i * shape[1], j * shape[0] * height) for i in turns for j in turns]
    return np.min([np.linalg.norm(places[:, None] - places + s, axis=2) for s in shifts], axis=0)


def squared_distances(X, W):
    return np.nansum((X[:, None] - W) ** 2, axis=2)


def with_blanks(rng, X, share=0.2):
    hidden = rng.random(X.shape) < share
    hidden[:, 0] &= ~hidden.all(axis=1)
    return np.where(hidden, np.nan, X)


@given(st.integers(1, 4), st.integers(1, 7), st.sampled_from(LAYOUTS), st.floats(0.3, 5))
def test_the_grid_matches_plain_geometry(half_rows, columns, layout, radius):
    shape = (2 * half_rows - (not layout[1]), columns)
    grid, expected = (
        Grid(*shape, layout[0] == "hexagonal", layout[1]),
        grid_distances(shape, *layout),
    )
    units = np.arange(grid.n_units)
    values = np.column_stack([np.sin(units), units])
    assert_allclose(grid.distance(units[:, None], units), expected, atol=1e-12)
    assert_allclose(
        grid.smooth(values, radius), np.exp(-(expected**2) / 2 / radius**2) @ values, atol=1e-9
    )
    for unit in units:
        assert_array_equal(grid.neighbours(unit), np.flatnonzero(np.isclose(expected[unit], 1)))


def test_inner_units_of_an_11_by_7_hexagonal_map_have_six_neighbours():
    grid = Grid(11, 7, hexagonal=True)
    for unit in np.arange(77).reshape(11, 7)[1:-1, 1:-1].ravel():
        gaps = grid.positions[grid.neighbours(unit)] - grid.positions[unit]
        assert_allclose(np.linalg.norm(gaps, axis=1), np.ones(6))


@pytest.mark.parametrize("blanks", [0, 0.2])
@pytest.mark.parametrize(("topology", "toroidal"), LAYOUTS)
def test_the_batch_rule_matches_a_plain_loop(topology, toroidal, blanks, rng):
    X, W = with_blanks(rng, rng.normal(size=(300, 6)), blanks), rng.normal(size=(20, 6))
    settings = {"topology": topology, "toroidal": toroidal, "radius": (2, 0.5), "n_epochs": 3}
    som = KohonenMap((4, 5), init=W, **settings).fit(X)
    gaps = grid_distances((4, 5), topology, toroidal)
    for radius in (2, 1, 0.5):
        pull = np.exp(-(gaps[:, squared_distances(X, W).argmin(axis=1)] ** 2) / 2 / radius**2)
        W = pull @ np.nan_to_num(X) / (pull @ ~np.isnan(X))
    assert_allclose(som.components_, W, atol=1e-5)


@pytest.mark.parametrize(("topology", "toroidal"), LAYOUTS)
def test_the_online_rule_matches_a_plain_loop(topology, toroidal, rng):
    X, W = with_blanks(rng, rng.normal(size=(300, 9))), rng.normal(size=(84, 9))
    settings = {"topology": topology, "toroidal": toroidal, "radius": 0.8, "learning_rate": 0.3}
    som = KohonenMap((12, 7), init=W, **settings).partial_fit(X)
    gaps = grid_distances((12, 7), topology, toroidal)
    for x in X:
        gap = gaps[squared_distances(x[None], W).argmin()]
        pull = 0.3 * np.exp(-(gap**2) / 2 / 0.8**2) * (gap <= 2.4)
        W = W + pull[:, None] * np.nan_to_num(x - W)
    assert_allclose(som.components_, W, atol=1e-5)


@pytest.mark.parametrize(("topology", "toroidal"), LAYOUTS)
def test_errors_and_summaries_match_their_definitions(topology, toroidal, rng):
    X = with_blanks(rng, rng.normal(size=(2500, 4)), 0.1)
    som = KohonenMap((4, 4), topology=topology, toroidal=toroidal, random_state=0).fit(X)
    W, gaps = som.components_, grid_distances((4, 4), topology, toroidal)
    distances = np.sqrt(squared_distances(X, W))
    first, second = np.argsort(distances, axis=1)[:, :2].T
    beside = np.isclose(gaps, 1)
    heights = (np.sqrt(squared_distances(W, W)) * beside).sum(axis=1) / beside.sum(axis=1)
    assert_allclose(som.transform(X), distances, atol=1e-6)
    assert_array_equal(som.predict(X), first)
    assert som.quantization_error(X) == pytest.approx(distances.min(axis=1).mean())
    assert som.topographic_error(X) == pytest.approx(np.mean(gaps[first, second] > 1.42))
    assert_allclose(som.u_matrix().ravel(), heights)
    assert_array_equal(som.hit_map(X).ravel(), np.bincount(first, minlength=16))
    assert som.component_planes()[2, 1, 3] == W[7, 2]


@pytest.mark.parametrize("init", ["pca", "random"])
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_a_square_is_covered_without_folds(algorithm, init, rng):
    X = rng.random((5000, 2))
    som = KohonenMap(algorithm=algorithm, init=init, random_state=0).fit(X)
    assert som.quantization_error(X) < 0.05
    assert som.topographic_error(X) < 0.02


def test_the_published_schedule_gives_the_published_error(rng):
    X = rng.random((10_000, 2))
    settings = {"radius": (5, 0.5), "learning_rate": (0.5, 0.01), "n_epochs": 1}
    som = KohonenMap(algorithm="online", init="random", random_state=0, **settings).fit(X)
    assert 0.04 < som.quantization_error(X) < 0.046


def test_a_ring_of_units_closes_round_a_circle(rng):
    angles = rng.uniform(0, 2 * np.pi, 2000)
    X = np.c_[np.cos(angles), np.sin(angles)]
    som = KohonenMap((1, 20), toroidal=True, random_state=0).fit(X)
    assert som.topographic_error(X) == 0
    assert som.u_matrix().max() < 0.4


def test_the_long_side_follows_the_first_component(rng):
    som = KohonenMap((3, 9), random_state=0).fit(
        rng.normal(size=(2000, 300)) * np.r_[9, 3, [0.1] * 298]
    )
    planes = som.component_planes()
    assert (np.diff(planes[0], axis=1) > 0).all()
    assert (np.diff(planes[1], axis=0) > 0).all()


@pytest.mark.parametrize("settings", [{}, {"algorithm": "online"}, {"toroidal": True}])
@pytest.mark.parametrize("columns", [[1], [1, 2], [1, 0]], ids=["one", "twice", "constant"])
def test_data_along_one_line_use_every_unit(columns, settings, rng):
    X = rng.normal(size=(5000, 1)) * columns
    assert np.count_nonzero(KohonenMap(random_state=0, **settings).fit(X).hits(X)) >= 97


@given(st.integers(0, 1000), st.integers(1, 12))
def test_merging_matches_a_search_of_all_pairs(seed, n_clusters):
    rng = np.random.default_rng(seed)
    means, sizes = rng.normal(size=(12, 3)), rng.integers(1, 200, 12)

    def cost(pair):
        a, b = (sizes[group].sum() for group in pair)
        gap = np.subtract(*(np.average(means[group], 0, sizes[group]) for group in pair))
        return gap @ gap * a * b / (a * b + 20 * (a + b))

    groups = [[unit] for unit in range(12)]
    while len(groups) > n_clusters:
        first, second = min(itertools.combinations(groups, 2), key=cost)
        groups.remove(second)
        first += second
    found = merge_groups(means, sizes, n_clusters)
    assert all(len(set(found[group])) == 1 for group in groups)
    assert np.bincount(found, sizes).tolist() == sorted(sizes[g].sum() for g in groups)[::-1]


@pytest.mark.parametrize("method", ["batch", "online", "stream"])
def test_populations_of_one_percent_get_clusters_and_stray_rows_do_not(method, rng):
    kinds = rng.choice(5, 20_000, p=[0.6, 0.28, 0.1, 0.01, 0.01])
    X = 6 * np.eye(8)[kinds] + rng.normal(size=(20_000, 8))
    X[0, 7], X[1] = 15, np.nan
    som = KohonenMap(algorithm=method.replace("stream", "online"), n_clusters=5, random_state=0)
    found = (som.partial_fit(X) if method == "stream" else som.fit(X)).predict_clusters(X)
    assert found[1] == -1
    assert [np.bincount(found[2:][kinds[2:] == kind]).argmax() for kind in range(3)] == [0, 1, 2]
    for kind in (3, 4):
        cluster = found == np.median(found[kinds == kind])
        assert np.sum(cluster != (kinds == kind)) < 20


def test_any_number_of_clusters_up_to_the_units(rng):
    som = KohonenMap((4, 4), random_state=0).fit(rng.random((5, 2)))
    assert [len(set(som.cluster_units(n))) for n in (1, 7, 16)] == [1, 7, 16]
    for n in (None, 0, 17):
        with pytest.raises(ValueError, match="n_clusters must be"):
            som.cluster_units(n)


def test_a_map_from_the_first_release_can_be_clustered_and_go_on_learning(rng):
    som = infomax.load(Path(__file__).parents[1] / "io/saved_models/format-1/KohonenMap.npz")
    assert set(som.cluster_units(2)) == {0, 1}
    assert som.unit_sizes_.sum() + 9 == som.partial_fit(rng.random((9, 4))).unit_sizes_.sum()


@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_cells_agree_with_their_gates(seed, data_dir):
    cells = pd.read_parquet(data_dir / "tables" / "cells.parquet")
    gates = cells.pop("gate")
    som, gated = KohonenMap(random_state=seed).fit(cells), gates != "Unlabeled"
    assert som.quantization_error(cells) < 0.81  # FlowSOM's is 0.79.
    for n in (8, 10):
        assert adjusted_rand_score(gates[gated], som.predict_clusters(cells[gated], n)) > 0.95


def test_standardising_ignores_each_columns_unit(rng):
    X, units = with_blanks(rng, rng.normal(size=(3000, 3)), 0.002), np.array([1e-9, 1, 1e9])
    plain = KohonenMap((4, 4), random_state=0).fit(X / np.nanstd(X, axis=0))
    scaled = KohonenMap((4, 4), standardize=True, random_state=0).fit(X * units)
    assert_allclose(scaled.components_ / units / np.nanstd(X, axis=0), plain.components_, atol=0.02)
    expected = plain.quantization_error(X / np.nanstd(X, axis=0))
    assert scaled.quantization_error(X * units) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_wholly_blank_rows_and_columns_are_set_aside(algorithm, rng):
    X = rng.random((200, 3))
    X[7], X[:, 1] = np.nan, np.nan
    som = KohonenMap((3, 3), algorithm=algorithm, random_state=0).fit(X)
    assert np.isfinite(som.components_).all()
    assert np.flatnonzero(som.predict(X) < 0).tolist() == [7]
    assert som.hit_map(X).sum() == 199
    assert som.quantization_error(X) == pytest.approx(som.quantization_error(np.delete(X, 7, 0)))


def test_blank_rows_of_a_stream_count_for_no_unit(rng):
    X = rng.random((4500, 2))
    X[::2] = np.nan
    som = KohonenMap((3, 3), random_state=0).partial_fit(X)
    assert som.unit_sizes_.sum() == 1000  # Half of those after the first 2,500.


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_a_seldom_filled_column_may_lie_far_from_zero(algorithm, spread, rng):
    X = np.column_stack([rng.normal(size=(20_000, 2)), np.full(20_000, np.nan)])
    X[5::2000, 2] = spread * rng.normal(size=10)
    som = KohonenMap(standardize=True, algorithm=algorithm, random_state=1)
    expected = som.fit(X).u_matrix()
    assert_allclose(som.fit(X + np.array([0, 0, 2020.1])).u_matrix(), expected, atol=1e-4)


def test_the_label_map_takes_a_vote_in_which_blanks_abstain():
    som = KohonenMap((1, 3), init=np.array([[0.0], [1], [2]]), radius=0.01, learning_rate=1e-9)
    X = np.array([[0.0], [0], [0], [2], [2], [2], [2]])
    labels = ["b", "a", "a", None, np.nan, pd.NA, 7]
    assert som.partial_fit(X).label_map(X, labels).tolist() == [["a", None, 7]]
    with pytest.raises(ValueError, match="each of the 7 rows"):
        som.label_map(X, labels[1:])


def test_a_large_input_is_never_copied_or_compared_all_at_once(rng):
    X = rng.random((200_000, 16), np.float32)
    tracemalloc.start()
    KohonenMap((10, 10), n_jobs=1).fit(X).quantization_error(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


class RemoteRows(Rows):
    """Rows that cannot be collected, and that pickle every function as a cluster would."""

    def __init__(self, rows):
        self.rows, self.n_rows, self.dtype = rows, rows.n_rows, rows.dtype

    def sum(self, statistic, block_rows=1024):
        return self.rows.sum(cloudpickle.loads(cloudpickle.dumps(statistic)), block_rows)

    def map(self, function):
        return RemoteRows(self.rows.map(cloudpickle.loads(cloudpickle.dumps(function))))

    def sample(self, n_rows, rng):
        return self.rows.sample(n_rows, rng)

    collect = cached = reduce = take = in_order = None


@pytest.mark.parametrize("n_epochs", [None, 2])
def test_the_batch_map_needs_only_sums_and_a_sample(n_epochs, rng, monkeypatch):
    X = with_blanks(rng, rng.random((5000, 3)), 0.001)
    som = KohonenMap((4, 4), standardize=True, n_epochs=n_epochs, random_state=0)
    expected = som.fit(X).components_, som.topographic_error(X)
    monkeypatch.setattr(
        "infomax.networks.base.check_rows", lambda *_, **__: RemoteRows(ArrayRows(X))
    )
    assert_array_equal(som.fit(None).components_, expected[0])
    assert som.topographic_error(None) == expected[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": 10}, "rows, columns"),
        ({"shape": (0, 3)}, "side of shape"),
        ({"shape": (5, 4), "topology": "hexagonal", "toroidal": True}, "even number of rows"),
        ({"radius": (2, 0)}, "radius"),
        ({"n_clusters": 101}, "n_clusters.*at most 100"),
        ({"topology": "hex"}, "'hexagonal'"),
    ],
)
def test_bad_settings_are_named(settings, message, rng):
    with pytest.raises(ValueError, match=message):
        KohonenMap(**settings).fit(rng.random((9, 2)))


def test_a_map_cannot_change_shape_in_mid_stream(rng):
    som = KohonenMap((2, 2)).fit(rng.random((9, 2)))
    with pytest.raises(ValueError, match=r"shape=\(9, 9\)"):
        som.set_params(shape=(9, 9)).partial_fit(rng.random((9, 2)))


def test_a_map_holds_no_row_as_the_mean_of_a_unit(rng):
    X = rng.normal(size=(150, 5))
    som = KohonenMap(random_state=0).fit(X)
    assert (som.unit_sizes_ == 1).any()
    assert np.abs(som.unit_means_[:, None] - X).max(axis=2).min() > 1e-3
