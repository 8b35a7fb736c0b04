"""Figures of a table beside its model: generated rows, the code, dependence and surprise."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.special import bdtrik, ndtr

from infomax.core.aliases import Array
from infomax.plot.style import BLUE, GREEN, GREY, ORANGE, UNSIGNED, caption, styled
from infomax.rows.checks import is_blank

_PANELS_ACROSS = 4
_MOST_POINTS = 3000
_MOST_LABELS = 8


@styled
def marginals(data: Any, samples: Any, columns: Sequence[str] | None = None) -> Figure:
    """Each column's spread in the data and in generated rows. Both are frames or arrays."""
    real, made = as_polars(data), as_polars(samples)
    names = list(columns or made.columns)
    figure, panels = _panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        pair = real[name].drop_nulls(), made[name].drop_nulls()
        if not len(pair[0]):
            axes.set(title=f"{caption(name)}: all blank", xticks=[], yticks=[])
            continue
        (_draw_histograms if _is_ordered(pair[1]) else _draw_shares)(axes, *pair)
        axes.set_title(caption(name))
    handles = [Patch(color=BLUE, alpha=0.45), Patch(facecolor="none", edgecolor=ORANGE, lw=1.5)]
    figure.legend(handles, ["data", "generated"], loc="outside upper right", ncols=2)
    figure.supylabel("share of rows", fontsize=9)
    return figure


def _draw_histograms(axes: Axes, real: pl.Series, made: pl.Series) -> None:
    both = [_numbers(real), _numbers(made)]
    edges = _bin_edges(np.concatenate(both))
    shares = [np.histogram(values, edges)[0] / max(len(values), 1) for values in both]
    axes.stairs(shares[0], edges, fill=True, color=BLUE, alpha=0.45)
    axes.stairs(shares[1], edges, color=ORANGE, linewidth=1.5)
    _set_ticks(axes.xaxis, made)


def _bin_edges(values: Array) -> Array:
    """About 30 bins over the bulk, each a whole number of steps, so that a grid makes no comb."""
    low, high = np.quantile(values, [0.002, 0.998], method="nearest") if len(values) else (0, 0)
    distinct = np.unique(values[(values >= low) & (values <= high)])
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else max(abs(low), 1.0)
    width = step * max(1, round((high - low) / step / 30))
    return low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)


def _draw_shares(axes: Axes, real: pl.Series, made: pl.Series) -> None:
    real, made = real.cast(pl.String).alias("label"), made.cast(pl.String)
    counts = real.value_counts().sort("count", "label", descending=[True, False])
    labels = counts["label"][:_MOST_LABELS].to_list()
    shares = [[(cells == label).mean() or 0 for label in labels] for cells in (real, made)]
    axes.bar(range(len(labels)), shares[0], color=BLUE, alpha=0.45)
    axes.bar(range(len(labels)), shares[1], fill=False, edgecolor=ORANGE, linewidth=1.5)
    slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 20 else {}
    axes.set_xticks(range(len(labels)), [caption(label, 12) for label in labels], **slant)


@styled
def column_pairs(data: Any, samples: Any, pairs: Sequence[tuple[str, str]]) -> Figure:
    """Pairs of numeric columns: the data above, and as many generated rows below."""
    real, made = as_polars(data), as_polars(samples)
    figure = Figure(figsize=(2.6 * len(pairs) + 0.4, 5.2))
    grid = figure.subplots(2, len(pairs), sharex="col", sharey="col", squeeze=False)
    count = min(real.height, made.height, _MOST_POINTS)
    for (above, below), (x, y) in zip(grid.T, pairs, strict=True):
        _scatter(above, real.sample(count, seed=0), x, y, BLUE, "data")
        _scatter(below, made.sample(count, seed=0), x, y, ORANGE, "generated")
        _frame_bulk(above, real, x, y)
        above.set_xlabel("")
    return figure


@styled
def flattening(model: Any, data: Any, x: str, y: str, random_state: int = 0) -> Figure:
    """Two columns of the data, the same two of their code, and of rows generated afresh."""
    real = as_polars(data)
    count = min(real.height, 3 * _MOST_POINTS)
    code = as_polars(_uniform(model.transform(data), model.output))
    code.columns = list(model.get_feature_names_out())
    made = as_polars(model.sample(count, random_state=random_state))
    figure = Figure(figsize=(10, 3.4))
    left, middle, right = figure.subplots(1, 3)
    _scatter(left, real.sample(count, seed=0), x, y, BLUE, "data")
    _scatter(middle, code.sample(count, seed=0), x, y, GREEN, "its code")
    _scatter(right, made, x, y, ORANGE, "generated")
    middle.set(xlabel=f"code of {caption(x)}", ylabel=f"code of {caption(y)}")
    for axes in (left, right):
        _frame_bulk(axes, real, x, y)
    return figure


def _scatter(axes: Axes, frame: pl.DataFrame, x: str, y: str, colour: str, title: str) -> None:
    size, alpha = (3, 0.4) if frame.height > 1000 else (9, 0.6)
    points = _numbers(frame[x]), _numbers(frame[y])
    axes.scatter(*points, s=size, color=colour, alpha=alpha, linewidths=0, rasterized=True)
    axes.set(title=title, xlabel=caption(x), ylabel=caption(y))
    _set_ticks(axes.xaxis, frame[x])
    _set_ticks(axes.yaxis, frame[y])


def _frame_bulk(axes: Axes, frame: pl.DataFrame, x: str, y: str) -> None:
    """Keep one wild value from squeezing the rest into a corner."""
    for name, set_limits in ((x, axes.set_xlim), (y, axes.set_ylim)):
        if len(values := _numbers(frame[name].drop_nulls())):
            low, high = np.quantile(values, [0.002, 0.998])
            if high > low:
                set_limits(low - 0.08 * (high - low), high + 0.08 * (high - low))


@styled
def code_flatness(code: Any, names: Sequence[str], output: str = "normal") -> Figure:
    """A histogram of each code column, on the scale where a perfect code is flat.

    Pass the code of rows that the model was not fitted on. `output` is the filter's own.
    """
    uniform = _uniform(code, output)
    figure, panels = _panels(len(names), height=1.35)
    bins = int(np.clip(np.sqrt(len(uniform)) / 2, 4, 20))
    for axes, name, column in zip(panels, names, uniform.T, strict=True):
        values = column[~np.isnan(column)]
        even = max(len(values), 1) / bins
        counts, edges = np.histogram(values, bins, (0, 1))
        axes.stairs(counts / even, edges, fill=True, color=GREEN, alpha=0.6)
        chance = np.ceil(bdtrik([0.025, 0.975], max(len(values), 1), 1 / bins)) / even
        axes.axhspan(*chance, color=GREY, alpha=0.2, linewidth=0)
        axes.axhline(1, color=GREY, linewidth=0.8)
        axes.set(title=caption(name), xlim=(0, 1), xticks=[0, 0.5, 1])
        axes.set_ylim(0, max(2, 1.05 * counts.max() / even))
    figure.supxlabel("code, on the uniform scale", fontsize=9)
    figure.supylabel("density", fontsize=9)
    return figure


@styled
def dependence_map(information: Any, names: Sequence[str], unit: str = "bits") -> Figure:
    """The mutual information of every pair of columns, from a square matrix in `unit`."""
    matrix = np.array(information, float)
    np.fill_diagonal(matrix, np.nan)
    finite = matrix[np.isfinite(matrix)]
    top = max(finite.max(initial=0), 0.1)
    side = float(np.clip(2.5 + 0.4 * len(names), 4, 9.5))
    figure = Figure(figsize=(side + 1, side))
    axes = figure.subplots()
    # A square-root scale keeps weak dependence visible beside strong.
    image = axes.imshow(np.clip(matrix, 0, top), cmap=UNSIGNED, norm=PowerNorm(0.5, 0, top))
    labels = [caption(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), labels)
    if len(names) <= 14:
        for (row, column), value in np.ndenumerate(matrix):
            if not np.isnan(value):
                text = "∞" if np.isinf(value) else f"{max(value, 0):.2f}"
                colour = "black" if value > 0.35 * top else "white"
                axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    figure.colorbar(image, label=f"mutual information ({unit})", shrink=0.7)
    return figure


@styled
def cell_surprise(surprise: Any, names: Sequence[str], rows: Sequence[Any] | Array) -> Figure:
    """How surprising each cell of a few rows is, from `explain(X).surprise`."""
    figure = Figure(figsize=(float(np.clip(3 + 0.5 * len(names), 5, 10)), 1.8 + 0.25 * len(rows)))
    axes = figure.subplots()
    image = axes.imshow(np.asarray(surprise, float), cmap="OrRd", vmin=0, aspect="auto")
    labels = [caption(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), [caption(str(row)) for row in rows])
    axes.set_ylabel("row")
    figure.colorbar(image, label="surprise (nats)")
    return figure


def _panels(count: int, height: float = 1.8) -> tuple[Figure, list[Axes]]:
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure = Figure(figsize=(2.5 * across + 0.4, height * down + 0.5))
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def as_polars(table: Any) -> pl.DataFrame:
    """Any frame or array as a Polars frame, with nulls for blanks and labels as plain text."""
    if isinstance(table, np.ndarray):
        columns = (_of_objects(c.tolist()) if c.dtype == object else c for c in table.T)
        table = pl.DataFrame({f"x{place}": column for place, column in enumerate(columns)})
    elif not isinstance(table, pl.DataFrame):
        table = pl.DataFrame([_polars_column(c) for c in nw.from_native(table).iter_columns()])
    seconds = pl.selectors.duration().dt.total_seconds(fractional=True)
    hours = pl.selectors.by_dtype(pl.Time).cast(pl.Int64) / 3600e9
    return table.with_columns(seconds, hours).fill_nan(None)


def _polars_column(column: Any) -> pl.Series:
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return _of_objects([None if blank else cell for cell, blank in cells]).alias(str(column.name))


def _of_objects(cells: list[Any]) -> pl.Series:
    """Cells of mixed or unusual types become text, as they do in a model."""
    cells = [None if is_blank(cell) else cell for cell in cells]
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        if (series := pl.Series(cells)).dtype != pl.Object:
            return series
    return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _is_ordered(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime)


def _numbers(column: pl.Series) -> Array:
    """Dates become days, as Matplotlib counts them."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us").to_numpy() / 86_400e6
    return column.cast(pl.Float64).to_numpy()


def _set_ticks(axis: Any, column: pl.Series) -> None:
    if column.dtype in (pl.Date, pl.Datetime):
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))


def _uniform(code: Any, output: str) -> Array:
    values = np.asarray(code, float)
    return ndtr(values) if output == "normal" else values
