"""Figures of unmixed signals."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import welch

from infomax.core.aliases import Array
from infomax.core.extras import require
from infomax.plot.style import BLUE, RED, SIGNED, caption, styled

_MOST_COMPONENTS = 64
_POINTS = 600
_CLOSE_UP_SECONDS = 8
_ROW_INCHES = 0.55


@styled
def independent_components(
    sources: Array,
    patterns: Array,
    names: Sequence[str] | None = None,
    *,
    rate: float | None = None,
    marked: Collection[int] = (),
    scalp: Any = None,
    labels: Sequence[str] | None = None,
) -> Figure:
    """A row for each of the first 64 sources: its course, a close-up, its spectrum and its pattern.

    `sources` is samples x components, and `patterns` channels x components, as `mixing_` is. `rate`
    is in hertz. `marked` components are red. With `scalp`, an MNE Info that has the positions of
    the channels, or of some of those in `names`, patterns are drawn as scalp maps. `labels` stand
    in for the components' numbers.
    """
    total = np.shape(sources)[1]
    sources = np.asarray(sources)[:, :_MOST_COMPONENTS]
    patterns = np.asarray(patterns)[:, :_MOST_COMPONENTS]
    n_samples, count = sources.shape
    figure = Figure(figsize=(12, 1.4 + _ROW_INCHES * count))
    ratios = [4, 3, 2, 2 if scalp is None else 0.7]
    whole, close, spectra, maps = figure.subplots(1, 4, sharey=True, width_ratios=ratios)

    step = 1 / (rate or 1)
    excerpt = np.arange(n_samples)[max((n_samples - _POINTS) // 2, 0) :][:_POINTS]
    for row, source in enumerate(sources.T):
        colour = RED if row in marked else BLUE
        places, extremes = _envelope(_in_row(source, row))
        whole.plot(places * step, extremes, color=colour, linewidth=0.5)
        close.plot(excerpt * step, _in_row(source[excerpt], row), color=colour, linewidth=0.6)
        frequencies, power = welch(source, 1 / step, nperseg=min(512, n_samples))
        level = np.log(np.maximum(power[1:], max(power.max() * 1e-6, 1e-300)))
        spectra.plot(frequencies[1:], _in_row(level, row), color=colour, linewidth=0.8)

    clock = "Time (s)" if rate else "Row"
    whole.set(title="Source", xlabel=clock, ylabel="Component", ylim=(count - 0.5, -0.5))
    whole.set_yticks(range(count), None if labels is None else labels[:count])
    close.set(title="Close-up", xlabel=clock)
    spectra.set(title="Log power", xlabel="Frequency (Hz)" if rate else "Cycles a row")
    for axes in (whole, close, spectra):
        axes.margins(x=0)
        axes.locator_params("x", nbins=6 if axes is whole else 4)
    if scalp is None:
        _pattern_grid(maps, patterns, names)
    else:
        if names is not None and scalp["nchan"] < len(names):
            patterns = patterns[[list(names).index(name) for name in scalp.ch_names]]
        _scalp_maps(maps, patterns, scalp)
    if total > count:
        figure.suptitle(f"The first {count} of {total} components")
    return figure


@styled
def before_and_after(before: Array, after: Array, name: str, unit: str, rate: float) -> Figure:
    """One channel before and after cleaning: all of it, and the seconds that changed most."""
    figure = Figure(figsize=(12, 1.9))
    whole, close = figure.subplots(1, 2, sharey=True, width_ratios=[4, 5.7])
    length = round(_CLOSE_UP_SECONDS * rate)
    first = max(min(int(np.argmax(np.abs(before - after))) - length // 2, len(before) - length), 0)
    for values, colour, label in ((before, RED, "Before"), (after, BLUE, "After")):
        for axes, start, part in ((whole, 0, values), (close, first, values[first:][:length])):
            places, extremes = _envelope(part)
            axes.plot((start + places) / rate, extremes, color=colour, linewidth=0.6, label=label)
            axes.set(xlabel="Time (s)", xmargin=0)
    whole.set(title=f"{caption(name)}, the channel that changed most", ylabel=unit)
    close.set(title="Close-up")
    close.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _envelope(values: Array) -> tuple[Array, Array]:
    """Places and values that trace each stretch's extremes, so that no brief event is lost."""
    starts = np.arange(0, len(values), -(-len(values) // _POINTS))
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return starts.repeat(2), np.c_[low, high].ravel()


def _in_row(values: Array, row: int) -> Array:
    """Values squeezed into a row of an axis that runs downwards."""
    return row - 0.9 * (values - (values.max() + values.min()) / 2) / (np.ptp(values) or 1)


def _pattern_grid(axes: Axes, patterns: Array, names: Sequence[str] | None) -> None:
    shares = (patterns / np.abs(patterns).max(axis=0)).T
    image = axes.imshow(shares, cmap=SIGNED, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    axes.set(title="Pattern", xlabel="Channel")
    if names is not None:
        shown = range(0, len(names), -(-len(names) // 12))
        axes.set_xticks(shown, [str(names[index])[:16] for index in shown], rotation=90)
    axes.figure.colorbar(image, label="Relative weight", aspect=max(20, 3 * len(shares)))


def _scalp_maps(axes: Axes, patterns: Array, scalp: Any) -> None:
    mne = require("mne", "mne")
    axes.set(title="Pattern", xlim=(0, 1))
    axes.set_axis_off()
    for row, pattern in enumerate(patterns.T):
        head = axes.inset_axes((0, row - 0.5, 1, 1), transform=axes.transData)
        head.set_in_layout(False)
        limit = np.abs(pattern).max()
        style = {"cmap": SIGNED, "vlim": (-limit, limit), "contours": 0, "sensors": False}
        mne.viz.plot_topomap(pattern, scalp, axes=head, res=32, show=False, **style)
