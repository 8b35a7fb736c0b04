import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from infomax import KohonenMap, LateralPCA, plot
from infomax.plot import maps, networks

FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(size=(300, 4)) * [4, 3, 2, 1], columns=list("abcd")
)


@pytest.fixture(scope="module", params=["rectangular", "hexagonal"])
def som(request):
    return KohonenMap((5, 4), topology=request.param, random_state=0).fit(FRAME)


def cells(figure):
    return figure.axes[0].collections[0]


def test_maps_colour_each_units_cell_by_its_value(som):
    assert_allclose(cells(maps.u_matrix(som)).get_array(), som.u_matrix().ravel())
    assert_allclose(cells(maps.hit_map(som, FRAME)).get_array().filled(0), som.hits(FRAME))
    plane = cells(maps.component_planes(som, ["c"]))
    assert_allclose(plane.get_array(), som.components_[:, 2])
    centres = [path.vertices[:-1].mean(axis=0) for path in plane.get_paths()]
    assert_allclose(centres, som.grid_.positions, atol=1e-12)


def test_the_legend_names_labels_and_pools_the_rest(som):
    def legend(labels):
        texts = maps.label_map(som, FRAME, labels).axes[0].get_legend().get_texts()
        return [text.get_text() for text in texts]

    assert legend(np.where(FRAME.a > 0, 10, 9)) == ["9", "10"]
    assert legend(range(300))[-1] == "Others"


def test_the_mesh_joins_neighbours(som):
    links = maps.map_mesh(som, FRAME).axes[0].collections[1].get_segments()
    assert len(links) == (31 if som.topology == "rectangular" else 43)


def test_weights_and_history_are_drawn():
    network = LateralPCA(3, record_every=100, random_state=0).partial_fit(FRAME)
    matrix = networks.weights(network).axes[0]
    assert_allclose(matrix.images[0].get_array(), network.components_)
    assert [tick.get_text() for tick in matrix.get_xticklabels()] == list("abcd")
    sheet = networks.weights(network, shape=(2, 2)).axes[0].images[0].get_array()
    assert_allclose(sheet[3:, :2].ravel(), network.components_[2])
    assert_allclose(
        networks.lateral_weights(network).axes[0].images[0].get_array(), network.lateral_
    )
    curve = networks.training_history(network).axes[0].lines[0]
    assert curve.get_xydata()[-1].tolist() == [300, network.components_[0, 0]]
    with pytest.raises(ValueError, match="record_every"):
        networks.training_history(LateralPCA().partial_fit(FRAME))
    with pytest.raises(ValueError, match="9 pixels"):
        networks.weights(network, shape=(3, 3))


@pytest.mark.parametrize("columns", [(0, 2), ("a", "c")])
def test_the_mesh_finds_a_frames_columns_by_name(som, columns):
    axes = maps.map_mesh(som, FRAME[list("dcba")].assign(note="n"), columns).axes[0]
    assert_allclose(axes.collections[0].get_offsets(), FRAME[["a", "c"]])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "c")


def test_every_figure_of_a_map_is_in_the_package():
    assert {name for name in vars(maps) if name.endswith("_map")} <= set(plot.__all__)


def test_components_take_arrays_of_names():
    labels = np.array(["eye", "heart"])
    figure = plot.independent_components(FRAME[["a", "b"]], np.eye(2), np.r_[7, 9], labels=labels)
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == ["eye", "heart"]
    assert [text.get_text() for text in figure.axes[3].get_xticklabels()] == ["7", "9"]
