"""Figures of Linsker's cells, entropy-raising networks and stacks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from infomax.plot.style import BLUE, SIGNED, styled

_MOST_CELLS = 16


@styled
def receptive_fields(network: Any) -> Figure:
    """The synapses of up to 16 cells of a `LinskerNetwork`, coloured by weight."""
    check_is_fitted(network)
    offsets, (centre, oriented) = network.synapse_offsets(), network.field_scores()
    shown = np.linspace(0, len(offsets) - 1, min(len(offsets), _MOST_CELLS)).round().astype(int)
    across = min(len(shown), 4)
    down = math.ceil(len(shown) / across)
    figure = Figure(figsize=(2.1 * across + 1.3, 2.2 * down + 0.5))
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    # Synapses on the same input would hide each other.
    places = offsets + np.random.default_rng(0).uniform(-0.45, 0.45, offsets.shape)
    for axes, unit in zip(panels, shown, strict=False):
        y, x = places[unit].T
        dots = axes.scatter(x, y, 9, network.weights_[unit], cmap=SIGNED, vmin=-0.5, vmax=0.5)
        title = f"Cell {unit}\ncentre {centre[unit]:.2f}, oriented {oriented[unit]:.2f}"
        axes.set(title=title, aspect="equal")
    for axes in panels[len(shown) :]:
        axes.set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("Inputs across from the cell", fontsize="medium")
    figure.supylabel("Inputs down", fontsize="medium")
    figure.colorbar(dots, ax=list(panels), label="Weight", shrink=0.8)
    return figure


@styled
def orientation_map(network: Any) -> Figure:
    """The preferred orientation of each cell of a `LinskerNetwork` whose `n_units` is a grid."""
    check_is_fitted(network)
    if np.ndim(network.n_units) == 0:
        raise ValueError("A map needs a grid of cells. Give n_units as (rows, columns).")
    angles = network.orientations().reshape(network.n_units)
    figure = Figure(figsize=(5.6, 4.6))
    axes = figure.subplots()
    image = axes.imshow(angles, cmap="hsv", vmin=0, vmax=180, alpha=0.6, interpolation="nearest")
    across, up = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    plain: dict[str, Any] = {"headwidth": 1, "headlength": 0, "headaxislength": 0}
    axes.quiver(across, up, pivot="middle", units="x", scale=1.3, width=0.12, **plain)
    axes.set(xlabel="Column of cells", ylabel="Row of cells")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.colorbar(image, label="Orientation, degrees", ticks=range(0, 181, 45))
    return figure


@styled
def pattern_responses(
    network: Any, patterns: Any, labels: Sequence[Any] | None = None, frequencies: Any = None
) -> Figure:
    """The response of each unit of an `EntropyNetwork` to each pattern, and their information."""
    responses = np.asarray(network.transform(patterns))
    bits = network.information(patterns, frequencies).value / np.log(2)
    figure = Figure(figsize=(6.4, min(6, 1.6 + 0.25 * len(responses))))
    axes = figure.subplots()
    image = axes.imshow(responses, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    title = f"{network.rule}: {bits:.2f} bits at noise {network.noise:g}"
    axes.set(xlabel="Unit", ylabel="Pattern", title=title)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if labels is not None:
        axes.set_yticks(range(len(responses)), list(map(str, labels)))
    figure.colorbar(image, label="Response")
    return figure


@styled
def layer_gains(stack: Any) -> Figure:
    """The redundancy that each layer of a fitted `Stack` removed from its training rows."""
    check_is_fitted(stack)
    names = [f"{depth}. {type(layer).__name__}" for depth, layer in enumerate(stack.layers_, 1)]
    figure = Figure(figsize=(6.4, 1.1 + 0.4 * len(names)))
    axes = figure.subplots()
    bars = axes.barh(names, np.nan_to_num(stack.gains_), color=BLUE)
    texts = ["not measured" if np.isnan(gain) else f"{gain:.2f}" for gain in stack.gains_]
    axes.bar_label(bars, texts, padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set(xlabel="Redundancy removed, nats", ylabel="Layer")
    return figure
