"""Figures of linear filters."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from infomax.plot.networks import weights
from infomax.plot.style import BLUE, GREY, MOST_NAMES, RED, styled


@styled
def linear_filters(
    model: Any, shape: tuple[int, int] | None = None, *, generator: bool = False
) -> Figure:
    """What each output of a linear filter responds to or, with `generator`, what it produces.

    With `shape`, each is an image patch. Without, they are the rows of one matrix, in which each
    column is standardised. Every row is scaled to a peak of 1, or the weak ones would not show.
    """
    check_is_fitted(model)
    shape = shape or getattr(model, "shape", None)
    values = model.mixing_.T if generator else model.components_
    if shape is None:
        spread = np.linalg.norm(model.mixing_, axis=1)
        values = values / np.where(spread > 0, spread, 1) if generator else values * spread
    peaks = np.abs(values).max(axis=1, keepdims=True)
    figure = weights(values / np.where(peaks > 0, peaks, 1), shape)
    axes, scale = figure.axes
    scale.set_ylabel("Weight, relative to the output's largest")
    axes.set_title(f"{'Generator' if generator else 'Filters'} of {type(model).__name__}")
    if shape is not None:
        axes.set(xlabel="Output within the row", ylabel="First output of the row")
        return figure
    axes.set(xlabel="Column (standardised)", ylabel="Output")
    if hasattr(model, "feature_names_in_") and values.shape[1] <= MOST_NAMES:
        axes.set_xticks(range(values.shape[1]), model.feature_names_in_, rotation=60, ha="right")
        axes.set_yticks(range(len(values)), model.get_feature_names_out())
        figure.set_figheight(figure.get_figheight() + 1)
    return figure


@styled
def channel_gains(channel: Any) -> Figure:
    """The input's spectrum, and the gain that a fitted `InfomaxChannel` gives each component."""
    check_is_fitted(channel)
    variances = np.linalg.eigvalsh(channel.moments_.covariance)[::-1]
    places = np.arange(1, len(variances) + 1)
    figure = Figure(figsize=(6.4, 4.4))
    above, below = figure.subplots(2, sharex=True)
    above.bar(places, variances, color=[BLUE if p <= channel.n_active_ else GREY for p in places])
    if channel.power is None:
        threshold = channel.decay * channel.output_noise
        above.axhline(threshold, color=RED, label="Variance needed to survive")
        above.legend()
    title = f"{channel.n_active_} components carry {channel.information_:.3g} nats"
    above.set(ylabel="Input variance", title=title)
    below.bar(places[: len(channel.gains_)], channel.gains_, color=BLUE)
    below.set(xlabel="Principal component", ylabel="Squared weight")
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
