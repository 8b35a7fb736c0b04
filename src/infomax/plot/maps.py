"""Figures of a fitted `KohonenMap`. Row 0 is at the top."""

import math
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from infomax.core.aliases import Array
from infomax.plot.style import BLUE, COLOURS, GREY, UNSIGNED, caption, styled
from infomax.rows.checks import select_columns

MOST_PLANES = 24
_EMPTY = "#F3F4F6"
_MOST_POINTS = 5000


@styled
def u_matrix(som: Any) -> Figure:
    """Each unit's mean distance to its neighbours. Dark ridges part the clusters."""
    figure = Figure(figsize=(5.6, 4.6))
    _draw_distances(figure.subplots(), som)
    return figure


@styled
def hit_map(som: Any, X: Any) -> Figure:
    """How many rows of X each unit wins."""
    figure = Figure(figsize=(5.6, 4.6))
    _draw_hits(figure.subplots(), som, X)
    return figure


@styled
def label_map(som: Any, X: Any, labels: Any) -> Figure:
    """The commonest label among the rows that each unit wins."""
    figure = Figure(figsize=(6.2, 4.6))
    _draw_labels(figure.subplots(), som, X, labels)
    return figure


@styled
def cluster_map(som: Any, n: int | None = None) -> Figure:
    """The cluster of each unit, as `cluster_units` gives it."""
    figure = Figure(figsize=(6.2, 4.6))
    _draw_classes(figure.subplots(), som.grid_, som.cluster_units(n).tolist(), "Clusters")
    return figure


@styled
def component_planes(som: Any, columns: Sequence[int | str] | None = None) -> Figure:
    """The value of each input across the map, for the columns given or else the first 24."""
    chosen = _choose_planes(som, columns)
    down, across = _plane_layout(len(chosen))
    figure = Figure(figsize=(3 * across, 2.4 * down + 0.3))
    _draw_planes(figure, som, chosen)
    return figure


@styled
def map_overview(som: Any, X: Any, labels: Any = None) -> Figure:
    """The U-matrix, the hits, any labels and any `n_clusters`, above the component planes."""
    chosen = _choose_planes(som, None)
    heights = [3.8, 2.4 * _plane_layout(len(chosen))[0] + 0.3]
    count = 2 + (labels is not None) + bool(som.n_clusters)
    figure = Figure(figsize=(max(10, 4.33 * count), sum(heights)))
    above, below = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    panels = above.subplots(1, count)
    _draw_distances(panels[0], som)
    _draw_hits(panels[1], som, X)
    if labels is not None:
        _draw_labels(panels[2], som, X, labels)
    if som.n_clusters:
        _draw_classes(panels[-1], som.grid_, som.cluster_units().tolist(), "Clusters")
    _draw_planes(below, som, chosen)
    return figure


@styled
def map_mesh(som: Any, X: Any, columns: tuple[int | str, int | str] = (0, 1)) -> Figure:
    """The units, joined to their neighbours, over two of the map's columns in X."""
    across, up = _choose_planes(som, columns)
    X = select_columns(X, getattr(som, "feature_names_in_", None))
    grid, units = som.grid_, som.components_[:, [across, up]]
    points = np.asarray(X)[:: math.ceil(len(X) / _MOST_POINTS), [across, up]]
    links = [(a, b) for a in range(grid.n_units) for b in grid.neighbours(a) if a < b]
    figure = Figure(figsize=(5, 4.6))
    axes = figure.subplots()
    axes.scatter(points[:, 0], points[:, 1], s=3, color=GREY, alpha=0.3, linewidths=0)
    axes.add_collection(LineCollection([units[[a, b]] for a, b in links], colors=BLUE, lw=0.8))
    axes.scatter(units[:, 0], units[:, 1], s=8, color=BLUE)
    axes.set(xlabel=_names(som)[across], ylabel=_names(som)[up])
    return figure


def _names(som: Any) -> list[str]:
    numbered = [f"Input {index}" for index in range(som.n_features_in_)]
    return [str(name) for name in getattr(som, "feature_names_in_", numbered)]


def _choose_planes(som: Any, columns: Sequence[int | str] | None) -> list[int]:
    check_is_fitted(som)
    names = _names(som)
    if columns is None:
        return list(range(min(len(names), MOST_PLANES)))
    if unknown := [c for c in columns if c not in names and c not in range(len(names))]:
        raise ValueError(f"The map has no column {unknown[0]!r}.")
    return [names.index(column) if isinstance(column, str) else column for column in columns]


def _plane_layout(count: int) -> tuple[int, int]:
    across = min(count, 4)
    return math.ceil(count / across), across


def _draw_cells(axes: Axes, grid: Any, **style: Any) -> PolyCollection:
    sides, reach, turn = (6, 3**-0.5, np.pi / 6) if grid.hexagonal else (4, 2**-0.5, np.pi / 4)
    angles = turn + 2 * np.pi * np.arange(sides) / sides
    corners = grid.positions[:, None] + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    cells = PolyCollection(corners, edgecolors="face", linewidths=0.3, **style)
    axes.add_collection(cells)
    (left, top), (right, bottom) = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    rows, columns = (range(0, n, math.ceil(n / 6)) for n in (grid.rows, grid.columns))
    axes.set_xticks(columns)
    axes.set_yticks([row * grid.row_height for row in rows], map(str, rows))
    axes.spines[:].set_visible(False)
    return cells


def _draw_values(axes: Axes, grid: Any, values: Array, colours: Any, **bar: Any) -> None:
    cells = _draw_cells(axes, grid, array=values.ravel(), cmap=colours)
    axes.figure.colorbar(cells, ax=axes, shrink=0.85, **bar)


def _name_panel(axes: Axes, title: str) -> None:
    axes.set(title=title, xlabel="Map column", ylabel="Map row")


def _draw_distances(axes: Axes, som: Any) -> None:
    heights = som.u_matrix()
    _draw_values(axes, som.grid_, heights, "bone_r", label="Mean distance to neighbours")
    _name_panel(axes, "U-matrix")


def _draw_hits(axes: Axes, som: Any, X: Any) -> None:
    hits = np.ma.masked_equal(som.hit_map(X), 0)
    colours = mpl.colormaps[UNSIGNED].with_extremes(bad=_EMPTY)
    ticks = MaxNLocator(integer=True)
    _draw_values(axes, som.grid_, hits, colours, label="Rows (grey: none)", ticks=ticks)
    _name_panel(axes, "Hits")


def _draw_labels(axes: Axes, som: Any, X: Any, labels: Any) -> None:
    _draw_classes(axes, som.grid_, som.label_map(X, labels).ravel(), "Commonest label")


def _draw_classes(axes: Axes, grid: Any, classes: Any, title: str) -> None:
    counts = Counter(label for label in classes if label is not None)
    paired = mpl.colormaps["tab20"](np.r_[0:14:2, 16, 18, 1:14:2, 17, 19])  # Without its greys.
    palette: Any = COLOURS if len(counts) <= len(COLOURS) else list(map(tuple, paired))
    shown = [label for label, _ in counts.most_common(len(palette))]
    shown.sort(key=lambda label: (0, label) if isinstance(label, Real) else (1, str(label)))
    colour = dict(zip(shown, palette, strict=False))
    faces = [_EMPTY if label is None else colour.get(label, GREY) for label in classes]
    _draw_cells(axes, grid, facecolors=faces)
    keys = [(colour[label], caption(label)) for label in shown]
    keys += [(GREY, "Others")] * (len(counts) > len(shown))
    axes.legend(
        [Patch(color=face) for face, _ in keys],
        [text for _, text in keys],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize=8,
    )
    _name_panel(axes, title)


def _draw_planes(figure: Figure | SubFigure, som: Any, chosen: list[int]) -> None:
    planes, names, grid = som.component_planes(), _names(som), som.grid_
    down, across = _plane_layout(len(chosen))
    for place, column in enumerate(chosen):
        axes = figure.add_subplot(down, across, place + 1)
        _draw_values(axes, grid, planes[column], UNSIGNED)
        axes.set_title(caption(names[column]))
        axes.set_xlabel("Map column" if place + across >= len(chosen) else "")
        axes.set_ylabel("" if place % across else "Map row")
    part = f" ({len(chosen)} of {len(names)})" if len(chosen) < len(names) else ""
    figure.suptitle(f"Component planes{part}", fontsize=10)
