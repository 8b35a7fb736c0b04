"""Figures that the reproductions need beyond those of single models."""

import math
import string
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from infomax.core.aliases import Array
from infomax.plot.networks import draw_tiles, weights
from infomax.plot.style import COLOURS, GREY, styled

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class Curves:
    """One panel. Lines and dots are keyed by label, and the nth of each share a colour.

    Dots that have a line's label stay out of the legend. `log` holds "x", "y" or both.
    """

    title: str
    xlabel: str
    ylabel: str
    lines: Series
    dots: Series = field(default_factory=dict)
    log: str = ""


@dataclass(frozen=True)
class Bars:
    """One panel. Each series has a value, or several runs, for each group."""

    title: str
    ylabel: str
    groups: Sequence[str]
    series: Mapping[str, Sequence[ArrayLike] | Array]
    xlabel: str = ""


def _row(count: int, height: float = 3.1) -> tuple[Figure, Array]:
    figure = Figure(figsize=(6.4 if count == 1 else 10, height))
    return figure, figure.subplots(1, count, squeeze=False)[0]


@styled
def curves(*panels: Curves) -> Figure:
    """Panels of lines and dots, side by side."""
    figure, row = _row(len(panels))
    for axes, panel in zip(row, panels, strict=True):
        for colour, (label, points) in zip(COLOURS, panel.lines.items(), strict=False):
            axes.plot(*points, color=colour, label=label)
        for colour, (label, points) in zip(COLOURS, panel.dots.items(), strict=False):
            axes.plot(*points, "o", color=colour, ms=4, label="" if label in panel.lines else label)
        axes.set(title=panel.title, xlabel=panel.xlabel, ylabel=panel.ylabel)
        for name in panel.log:
            axes.set(**{f"{name}scale": "log"})
            # The default labels are formulas, which the style leaves unparsed.
            getattr(axes, f"{name}axis").set_major_formatter(StrMethodFormatter("{x:g}"))
            getattr(axes, f"{name}axis").set_minor_formatter(NullFormatter())
        if len({*panel.lines, *panel.dots}) > 1:
            axes.legend()
    return figure


@styled
def grouped_bars(*panels: Bars) -> Figure:
    """Panels of bars, side by side. Of several runs, the bar is the median and the dots are all."""
    figure, row = _row(len(panels))
    for axes, panel in zip(row, panels, strict=True):
        width = 0.8 / len(panel.series)
        for rank, (label, values) in enumerate(panel.series.items()):
            places = np.arange(len(panel.groups)) + (rank + 0.5) * width - 0.4
            runs = [np.atleast_1d(value) for value in values]
            axes.bar(places, list(map(np.median, runs)), 0.92 * width, label=label)
            for place, run in zip(places, runs, strict=True):
                if len(run) > 1:
                    axes.plot(np.full(len(run), place), run, ".", color="0.15", ms=3)
        room = max(10, (70 if len(panels) == 1 else 110 // len(panels)) // len(panel.groups))
        names = [textwrap.fill(name, room, break_long_words=False) for name in panel.groups]
        axes.set_xticks(range(len(names)), names)
        axes.set(title=panel.title, xlabel=panel.xlabel, ylabel=panel.ylabel)
        if len(panel.series) > 1:
            axes.margins(y=0.2)
            axes.legend(ncols=len(panel.series), loc="upper center", columnspacing=1)
    return figure


@styled
def unit_paths(rows: Array, histories: Mapping[str, Array]) -> Figure:
    """Over the first two inputs, where each unit has been. A history is (times, units, inputs)."""
    across = min(len(histories), 3)
    down = math.ceil(len(histories) / across)
    figure = Figure(figsize=(10, 3.2 * down))
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (title, history) in zip(panels, histories.items(), strict=True):
        axes.scatter(*rows[:1500, :2].T, s=3, color=GREY, alpha=0.3, linewidths=0, rasterized=True)
        for path in history[..., :2].swapaxes(0, 1):
            [line] = axes.plot(*path.T, linewidth=1, rasterized=True)
            axes.plot(*path[-1], "o", color=line.get_color(), mec="black", ms=6, zorder=3)
        axes.set(title=title, xlabel="Input 1", ylabel="Input 2", aspect="equal")
        axes.label_outer()
    return figure


@styled
def weights_over_time(history: Array, times: Sequence[int], shape: tuple[int, int]) -> Figure:
    """A row of images for each time, each less its mean. `history` is (times, units, pixels)."""
    (height, width), (down, across) = shape, history.shape[:2]
    centred = history - history.mean(axis=2, keepdims=True)
    figure = Figure(figsize=(10, 0.7 + 8.4 * down * (height + 1) / (across * (width + 1))))
    tiles = centred.reshape(down, across, *shape)
    axes = draw_tiles(figure, tiles, times, "Weight, less the unit's mean")
    axes.set(xlabel="Unit", ylabel="Passes")
    return figure


@styled
def letter_weights(fields: Array, names: Sequence[str]) -> Figure:
    """Weights of shape (units, places in the word, 26 letters), with a panel for each place."""
    figure = Figure(figsize=(10, 2.9))
    panels = figure.subplots(1, fields.shape[1], sharey=True, squeeze=False)[0]
    for place, axes in enumerate(panels):
        image = axes.imshow(fields[:, place], vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set_xticks(range(26), string.ascii_lowercase, fontsize=7)
        axes.set_xlabel(f"Letter {place + 1}")
    panels[0].set_yticks(range(len(names)), names, family="monospace")
    panels[0].set_ylabel("Unit, named by what it detects")
    figure.colorbar(image, label="Weight")
    return figure


@styled
def image_sheet(images: Array, shape: tuple[int, int]) -> Figure:
    """Input images in grey, laid out as `weights` lays out units."""
    figure = weights(images, shape)
    axes, scale = figure.axes
    axes.images[0].set(cmap="gray", clim=(images.min(), images.max()))
    axes.set(xlabel="Image within the row", ylabel="First image of the row", facecolor=COLOURS[5])
    scale.set_ylabel("Brightness")
    return figure
