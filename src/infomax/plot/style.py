"""The look that every figure shares."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from infomax.core.aliases import FilePath
from infomax.core.messages import on_one_line
from infomax.io.atomic import replacing

P = ParamSpec("P")

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#6B7280"
SIGNED = "RdBu_r"
UNSIGNED = "viridis"
MOST_NAMES = 40  # Along one axis.

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.dpi": 110,
    "font.size": 9,
    "image.cmap": UNSIGNED,
    "legend.frameon": False,
    # A dollar sign in a column name is text, not the start of a formula.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the library's style, leaving the caller's Matplotlib settings alone."""

    @functools.wraps(draw)
    def draw_styled(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return draw_styled


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure in the format that the path's suffix names."""
    with replacing(path) as draft, mpl.rc_context(_SETTINGS):
        figure.savefig(draft, format=Path(path).suffix.lstrip(".").lower() or "png")


def caption(name: object, most: int = 24) -> str:
    """A user's name or label, on one line that fits a panel."""
    return on_one_line(name, most)
