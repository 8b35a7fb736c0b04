"""Figures of any network's weights, and of how they were learnt."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from infomax.core.aliases import Array
from infomax.plot.style import MOST_NAMES, SIGNED, styled

_MOST_CURVES = 100


@styled
def weights(network: Any, shape: tuple[int, int] | None = None) -> Figure:
    """A fitted network's `components_`, or an array of weights with one row a unit.

    With `shape`, each unit is drawn as an image of that height and width. Without, the weights
    are drawn as one matrix of units by inputs.
    """
    if not isinstance(network, np.ndarray):
        check_is_fitted(network)
    values = np.asarray(getattr(network, "components_", network))
    if shape is not None:
        return _tiles(values, shape)
    names = getattr(network, "feature_names_in_", None)
    figure = _matrix(values, "Input", "Unit", "Weight")
    if names is not None and len(names) <= MOST_NAMES:
        figure.axes[0].set_xticks(range(len(names)), names, rotation=60, ha="right")
    return figure


@styled
def lateral_weights(network: Any) -> Figure:
    """The connections between a network's units. Negative weights inhibit."""
    check_is_fitted(network)
    return _matrix(network.lateral_, "From unit", "To unit", "Lateral weight")


@styled
def training_history(network: Any) -> Figure:
    """Each recorded quantity against time, for a network fitted with `record_every`.

    Of a large array, 100 evenly spaced entries are drawn.
    """
    history = dict(getattr(network, "history_", None) or {})
    if not history:
        raise ValueError("This network has no history. Fit it with, say, record_every=100.")
    steps = history.pop("step")
    figure = Figure(figsize=(6.4, 0.6 + 2 * len(history)))
    panels = figure.subplots(len(history), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(panels, history.items(), strict=True):
        curves = values.reshape(len(steps), -1)
        count = min(curves.shape[1], _MOST_CURVES)
        shown = np.linspace(0, curves.shape[1] - 1, count).round().astype(int)
        axes.plot(steps, curves[:, shown], linewidth=1)
        axes.set_ylabel(name.replace("_", " ").capitalize())
    panels[-1].set_xlabel("Rows presented")
    return figure


def _draw_signed(figure: Figure, values: Array, label: str, **options: Any) -> Any:
    axes = figure.subplots()
    limit = np.nanmax(np.abs(values)) or 1.0
    image = axes.imshow(
        values, cmap=SIGNED, vmin=-limit, vmax=limit, interpolation="nearest", **options
    )
    figure.colorbar(image, label=label, shrink=0.8)
    return axes


def _matrix(values: Array, across: str, down: str, label: str) -> Figure:
    figure = Figure(figsize=(6.4, min(6, 2.2 + 0.2 * len(values))))
    axes = _draw_signed(figure, values, label, aspect="auto")
    axes.set(xlabel=across, ylabel=down)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def draw_tiles(figure: Figure, tiles: Array, row_names: Iterable[Any], label: str) -> Any:
    """Axes that show (down, across, height, width) signed values as a sheet of images."""
    down, across, height, width = tiles.shape
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    axes = _draw_signed(figure, np.block([list(row) for row in spaced])[:-1, :-1], label)
    axes.set_facecolor("0.6")
    axes.set_xticks(np.arange(across) * (width + 1) + (width - 1) / 2, np.arange(across))
    axes.set_yticks(np.arange(down) * (height + 1) + (height - 1) / 2, map(str, row_names))
    return axes


def _tiles(values: Array, shape: tuple[int, int]) -> Figure:
    height, width = shape
    if height * width != values.shape[1]:
        raise ValueError(
            f"shape={shape} has {height * width} pixels, but a unit has {values.shape[1]} weights."
        )
    across = math.ceil(math.sqrt(len(values)))
    down = math.ceil(len(values) / across)
    tiles = np.full((down * across, height * width), np.nan)
    tiles[: len(values)] = values
    slope = down * (height + 1) / (across * (width + 1))
    figure = Figure(figsize=(6.4, np.clip(5.2 * slope, 2, 8)))
    rows = range(0, len(values), across)
    axes = draw_tiles(figure, tiles.reshape(down, across, *shape), rows, "Weight")
    axes.set(xlabel="Unit within the row", ylabel="First unit of the row")
    return figure
