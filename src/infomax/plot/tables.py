"""Figures of a table beside its model: generated rows, the code, dependence and surprise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from scipy.special import bdtrik, ndtr

from infomax.columns.grids import without_fillers
from infomax.core.aliases import Array
from infomax.core.messages import percent
from infomax.plot.captions import captions, titles
from infomax.plot.frames import drawable
from infomax.plot.style import BLUE, GREEN, GREY, ORANGE, UNSIGNED, caption, styled

_PANELS_ACROSS = 4
_MOST_POINTS = 3000
_MOST_LABELS = 8
_FEW_VALUES = 4  # So few numbers are drawn as labels are.
_LINE, _NAME, _TICK = 24, 34, 18  # Characters above a panel, along a map, and beside a panel.
_SHOWN_SPREADS = 20.0  # Beyond the quartiles of the distinct values.
_FEW_BEYOND = 0.01  # Of the rows. If a panel leaves out more, its title says so.
_CALENDAR_DAYS = 3e5  # From 1970. Matplotlib fails if a date axis leaves the years 1 to 9999.
_SIDES = ("data", "generated")


@styled
def marginals(
    data: Any, samples: Any, columns: Sequence[str] | None = None, labels: Sequence[str] = _SIDES
) -> Figure:
    """Each column's spread in the data and in generated rows. Both are frames or arrays.

    Bars are shares of all the rows, and a title gives the shares of blanks. `labels` name the two
    tables.
    """
    real, made = drawable(data), drawable(samples)
    names = [] if columns is None else list(columns)
    # A column that only the data fills is one that the model leaves out.
    names = names or [c.name for c in made if c.count()] or made.columns
    figure, panels = _panels(len(names), height=1.9)
    for axes, name, title in zip(panels, names, titles(names, _LINE), strict=True):
        pair = real[name], made[name]
        if not (pair[0].count() or pair[1].count()):
            axes.set(xticks=[], yticks=[])
        elif not _are_measured(*pair):
            _draw_shares(axes, *pair)
        elif max(beyond := _draw_histograms(axes, *pair)) > _FEW_BEYOND:
            title += "\nfar off: {} and {}".format(*map(percent, beyond))
        if any(blanks := [cells.null_count() / max(len(cells), 1) for cells in pair]):
            title += "\nblank: {} and {}".format(*map(percent, blanks))
        axes.set_title(title, fontsize=9)
    handles = [Patch(color=BLUE, alpha=0.45), Patch(facecolor="none", edgecolor=ORANGE, lw=1.5)]
    figure.legend(handles, list(map(caption, labels)), loc="outside upper right", ncols=2)
    return figure


def _draw_histograms(axes: Axes, real: pl.Series, made: pl.Series) -> list[float]:
    """Returns the shares of the rows that lie beyond the panel."""
    both = [_numbers(cells.drop_nulls()) for cells in (real, made)]
    edges = _bin_edges(np.concatenate(both))
    shares = [
        np.histogram(values, edges)[0] / max(len(cells), 1)
        for values, cells in zip(both, (real, made), strict=True)
    ]
    axes.stairs(shares[0], edges, fill=True, color=BLUE, alpha=0.45)
    axes.stairs(shares[1], edges, color=ORANGE, linewidth=1.5)
    _set_ticks(axes.xaxis, made, edges[[0, -1]])
    _set_share_ticks(axes.yaxis)
    return [
        cells.count() / max(len(cells), 1) - drawn.sum()
        for cells, drawn in zip((real, made), shares, strict=True)
    ]


def _bin_edges(values: Array) -> Array:
    """About 30 bins over the bulk, each a whole number of steps, so that a grid makes no comb."""
    low, high = _ends(values)
    distinct = np.unique(values[(values >= low) & (values <= high)])
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else max(abs(low), 1.0)
    width = step * max(1, round((high - low) / step / 30))
    return low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)


def _draw_shares(axes: Axes, real: pl.Series, made: pl.Series) -> None:
    labels, shares = _telling_labels(real, made)
    axes.barh(range(len(labels)), shares[0], color=BLUE, alpha=0.45)
    axes.barh(range(len(labels)), shares[1], fill=False, edgecolor=ORANGE, linewidth=1.5)
    axes.set_yticks(range(len(labels)), _label_ticks(labels), fontsize=8)
    axes.invert_yaxis()
    _set_share_ticks(axes.xaxis)


def _telling_labels(real: pl.Series, made: pl.Series) -> tuple[list[Any], Array]:
    """The commonest labels and those whose shares differ most, with (2, labels) shares."""
    tallies = [
        dict(cells.drop_nulls().alias("label").value_counts().iter_rows())
        for cells in _alike(real, made)
    ]
    labels = sorted(tallies[0] | tallies[1])
    counts = np.array([[tally.get(label, 0) for label in labels] for tally in tallies])
    shares = counts / np.maximum([[len(real)], [len(made)]], 1)
    commonest = np.argsort(-shares.sum(0), kind="stable")
    changed = np.argsort(-np.abs(np.sqrt(shares[0]) - np.sqrt(shares[1])), kind="stable")
    chosen = [*dict.fromkeys([*changed[: _MOST_LABELS // 2], *commonest])][:_MOST_LABELS]
    chosen.sort()
    return [labels[place] for place in chosen], shares[:, chosen]


@styled
def column_pairs(
    data: Any, samples: Any, pairs: Sequence[tuple[str, str]], labels: Sequence[str] = _SIDES
) -> Figure:
    """Pairs of columns: the data above, and as many generated rows below.

    Tied values are spread a little, and blanks lie in a grey band.
    """
    real, made = drawable(data), drawable(samples)
    figure = Figure(figsize=(2.6 * len(pairs) + 0.4, 5.2))
    grid = figure.subplots(2, len(pairs), sharex="col", sharey="col", squeeze=False)
    count = min(real.height, made.height, _MOST_POINTS)
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    title = dict(zip(names, titles(names, _LINE), strict=True))
    both = [frame[names].sample(count, seed=0) for frame in (real, made)]
    rng = np.random.default_rng(0)
    for (above, below), pair in zip(grid.T, pairs, strict=True):
        xs, ys = (
            _places(above, below, axis, [frame[name] for frame in both], rng)
            for axis, name in zip("xy", pair, strict=True)
        )
        for side, (axes, colour) in enumerate(((above, BLUE), (below, ORANGE))):
            _dots(axes, xs[side], ys[side], colour)
            axes.set(title=caption(labels[side]), ylabel=title[pair[1]])
        below.set_xlabel(title[pair[0]])
    return figure


def _places(
    above: Axes, below: Axes, name: str, cells: list[pl.Series], rng: np.random.Generator
) -> list[Array]:
    """Where two tables' cells lie along the shared axis "x" or "y", which gets ticks and limits."""
    axis, is_across = getattr(below, f"{name}axis"), name == "x"
    if _are_measured(*cells):
        values = np.concatenate(list(map(_numbers, cells)))
        distinct = np.unique(values[~np.isnan(values)])
        step = np.median(np.diff(distinct)) if 1 < len(distinct) <= 30 else 0.0
        low, high = _bulk(values) + np.array([-step, step]) / 2
        _set_ticks(axis, cells[0], np.array([low, high]))
    else:
        labels = _telling_labels(*cells)[0]
        places = {label: place for place, label in enumerate(labels)}
        values = np.array([places.get(cell, np.nan) for cell in pl.concat(_alike(*cells))])
        step, low, high, ticks = 1.0, -0.5, max(len(labels), 1) - 0.5, _label_ticks(labels)
        is_crowded = is_across and len(ticks) * max(map(len, ticks), default=0) > _LINE - 4
        axis.set_ticks(range(len(ticks)), ticks, rotation=90 * is_crowded)
    values = np.where(values < low, np.nan, values) + step * rng.uniform(-0.3, 0.3, len(values))
    if (is_blank := np.concatenate([side.is_null() for side in cells])).any():
        below.set(**{f"{name}lim": (low, high)})
        axis.set_ticks([tick for tick in axis.get_majorticklocs() if low <= tick <= high])
        edge, low = low, low - 0.15 * (high - low)
        values[is_blank] = low + (edge - low) * rng.uniform(0.15, 0.85, is_blank.sum())
        for axes in (above, below):
            (axes.axvspan if is_across else axes.axhspan)(low, edge, color=GREY, alpha=0.15, lw=0)
    below.set(**{f"{name}lim": (low, high)})
    return np.split(values, [len(cells[0])])


@styled
def flattening(model: Any, data: Any, x: str, y: str, random_state: int = 0) -> Figure:
    """Two columns of the data, the same two of their code, and of rows generated afresh."""
    real = drawable(data)
    count = min(real.height, 3 * _MOST_POINTS)
    code = drawable(_uniform(model.transform(data), model.output))
    code.columns = list(model.get_feature_names_out())
    made = drawable(model.sample(count, random_state=random_state))
    for name in (x, y):
        if made[name].dtype in (pl.String, pl.Categorical, pl.Enum):
            raise ValueError(f"{name!r} holds text. Choose two columns of numbers or dates.")
    figure = Figure(figsize=(10, 3.4))
    left, middle, right = figure.subplots(1, 3)
    _scatter(left, real.sample(count, seed=0), x, y, BLUE, "data")
    _scatter(middle, code.sample(count, seed=0), x, y, GREEN, "its code")
    _scatter(right, made, x, y, ORANGE, "generated")
    middle.set(xlabel=f"code of {caption(x)}", ylabel=f"code of {caption(y)}")
    for axes in (left, right):
        axes.set(xlim=_bulk(_numbers(real[x])), ylim=_bulk(_numbers(real[y])))
    return figure


def _scatter(axes: Axes, frame: pl.DataFrame, x: str, y: str, colour: str, title: str) -> None:
    _dots(axes, _numbers(frame[x]), _numbers(frame[y]), colour)
    axes.set(title=title, **dict(zip(("xlabel", "ylabel"), captions([x, y]), strict=True)))
    for axis, name in ((axes.xaxis, x), (axes.yaxis, y)):
        _set_ticks(axis, frame[name], _ends(_numbers(frame[name])))


def _dots(axes: Axes, x: Array, y: Array, colour: str) -> None:
    size, alpha = (3, 0.4) if len(x) > 1000 else (9, 0.6)
    axes.scatter(x, y, s=size, color=colour, alpha=alpha, linewidths=0, rasterized=True)


def _ends(values: Array) -> Array:
    """Of the bulk, so that no wild value, nor a heap on 9999, squeezes the rest into a corner."""
    values = np.sort(values[~np.isnan(values)]) if np.isfinite(values).any() else np.zeros(1)
    return np.quantile(without_fillers(values, _SHOWN_SPREADS), [0.002, 0.998], method="nearest")


def _bulk(values: Array) -> Array:
    ends = _ends(values)
    return ends + np.array([-0.08, 0.08]) * (np.ptp(ends) or max(abs(ends[0]), 1))


@styled
def code_flatness(code: Any, names: Sequence[str], output: str = "normal") -> Figure:
    """A histogram of each code column, on the scale where a perfect code is flat.

    Pass the code of rows that the model was not fitted on. `output` is the filter's own.
    """
    uniform = _uniform(code, output)
    figure, panels = _panels(len(names), height=1.35)
    bins = int(np.clip(np.sqrt(len(uniform)) / 2, 4, 20))
    for axes, title, column in zip(panels, titles(names, _LINE), uniform.T, strict=True):
        values = column[~np.isnan(column)]
        even = max(len(values), 1) / bins
        counts, edges = np.histogram(values, bins, (0, 1))
        axes.stairs(counts / even, edges, fill=True, color=GREEN, alpha=0.6)
        chance = np.ceil(bdtrik([0.025, 0.975], max(len(values), 1), 1 / bins)) / even
        axes.axhspan(*chance, color=GREY, alpha=0.2, linewidth=0)
        axes.axhline(1, color=GREY, linewidth=0.8)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
        axes.set_title(title, fontsize=9)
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
    _name_columns(axes, names)
    axes.set_yticks(range(len(names)), captions(names, _NAME), fontsize=_tick_size(len(names)))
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
    figure = Figure(figsize=(float(np.clip(3 + 0.5 * len(names), 5, 10)), 2.4 + 0.25 * len(rows)))
    axes = figure.subplots()
    image = axes.imshow(np.asarray(surprise, float), cmap="OrRd", vmin=0, aspect="auto")
    _name_columns(axes, names)
    axes.set_yticks(range(len(rows)), [caption(str(row)) for row in rows])
    axes.set_ylabel("row")
    figure.colorbar(image, label="surprise (nats)")
    return figure


def _name_columns(axes: Axes, names: Sequence[str]) -> None:
    """Slanted names read more easily, and upright ones fit closer."""
    turn: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    turn = turn if len(names) <= 14 else {"rotation": 90}
    size = _tick_size(len(names))
    axes.set_xticks(range(len(names)), captions(names, _NAME), fontsize=size, **turn)


def _tick_size(count: int) -> float:
    """In points, for so many names along a whole figure."""
    return min(9, 320 / max(count, 1))


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    across = min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure = Figure(figsize=(2.5 * across + 0.4, height * down + 0.5))
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _alike(real: pl.Series, made: pl.Series) -> list[pl.Series]:
    if real.dtype.is_numeric() and made.dtype.is_numeric():
        is_single = pl.Float32 in (real.dtype, made.dtype)
        return [cells.cast(pl.Float32 if is_single else pl.Float64) for cells in (real, made)]
    return [cells.cast(pl.String) for cells in (real, made)]


def _label_ticks(labels: list[Any]) -> list[str]:
    return captions((f"{v:.7g}" if isinstance(v, float) else v for v in labels), _TICK)


def _are_measured(real: pl.Series, made: pl.Series) -> bool:
    if real.dtype.is_numeric() and made.dtype.is_numeric():
        return pl.concat(_alike(real, made)).drop_nulls().n_unique() > _FEW_VALUES
    return _is_date(real) and _is_date(made)


def _is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def _numbers(column: pl.Series) -> Array:
    """Dates become days, as Matplotlib counts them."""
    if _is_date(column):
        return column.dt.epoch("us").to_numpy() / 86_400e6
    return column.cast(pl.Float64).to_numpy()


def _set_ticks(axis: Any, column: pl.Series, ends: Array) -> None:
    if _is_date(column) and np.abs(ends).max() > _CALENDAR_DAYS:
        axis.set_major_locator(MaxNLocator(4))
        axis.set_major_formatter(lambda days, _: f"{1970 + days / 365.2425:.0f}")
    elif _is_date(column):
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        is_whole = column.dtype.is_integer()
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1))
        axis.set_major_formatter(_ShortNumbers())


class _ShortNumbers(ScalarFormatter):
    """Writes 250000 as 250k, since five such ticks do not fit a panel."""

    def format_ticks(self, values: list[float]) -> list[str]:
        size, step = np.abs(values).max(initial=0), np.diff(values).min(initial=np.inf)
        if 1e4 <= size < 1e12 and 100 * step >= size:
            unit = int(np.log10(size) // 3)
            return [f"{v / 1000**unit:g}{' kMB'[unit]}" if v else "0" for v in values]
        self.set_powerlimits((-3, 5))
        return super().format_ticks(values)


def _set_share_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def _uniform(code: Any, output: str) -> Array:
    values = np.asarray(code, float)
    return ndtr(values) if output == "normal" else values
