"""Saying in words which cells of a row are at fault."""

import datetime as dt
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from infomax.columns.fitted import in_plain_values
from infomax.columns.kinds import UNSEEN, Column
from infomax.core.aliases import Array
from infomax.core.messages import listed, shortened
from infomax.outliers.checks.spelling import misspellings
from infomax.outliers.inspection import MOST_FAULTS, Fault

_BLAME_NATS = 4.5  # Of a filter's surprise: three standard deviations of a normal.
_HIDDEN_CELLS = 40  # Of a row, the most unusual. Each costs a detector one more scoring.


def worded(
    faults: list[Fault], values: pl.DataFrame, build: Callable[[Array], pl.DataFrame]
) -> list[str]:
    """A text for each row of `values`. `build` makes such a frame of cells."""
    texts, names = [""] * values.height, values.columns
    cells = np.full((len(faults), len(names)), np.nan)
    for row, fault in zip(cells, faults, strict=True):
        row[fault.columns[0]] = fault.expected
    expected, series = build(cells).get_columns(), values.get_columns()
    for place, (i, (j, *others), _, wording, is_rival) in enumerate(faults):
        value, instead = _contrasted(series[j][int(i)], expected[j][place])
        complaint = wording.format(
            expected=instead,
            others=listed((names[k] for k in others), str, most=3),
        )
        joint = "; or " if is_rival else "; " * bool(texts[i])
        texts[i] += f"{joint}{names[j]} is {value}, {complaint}"
    return texts


def with_new_labels(
    faults: list[Fault], columns: list[Column], cells: Array, values: pl.DataFrame
) -> list[Fault]:
    """A label that a model has not seen is a fault, whatever the checks made of it."""
    is_new = (cells == UNSEEN) & [column.is_labelled for column in columns]
    found = []
    for j in np.flatnonzero(is_new.any(0)).tolist():
        rows, known = np.flatnonzero(is_new[:, j]), list(map(str, columns[j].labels))
        labels = list(map(str, values[rows, j]))
        meant = misspellings(dict.fromkeys(labels, 0) | dict.fromkeys(known, 3))
        for row, label in zip(rows, labels, strict=True):
            is_slip = label in meant and meant[label][1] > _BLAME_NATS
            place = known.index(meant[label][0]) if is_slip else np.nan
            wording = "perhaps {expected} misspelt" if is_slip else "a new label"
            found.append(Fault(int(row), [j], place, wording))
    return found + [fault for fault in faults if not is_new[fault.row, fault.columns].any()]


def by_filter(model: Any, rows: pl.DataFrame) -> list[str]:
    """The cells that surprise a `MaxEntFilter`."""
    surprise, expected = in_plain_values(model).explain(rows)
    texts, names = [], expected.columns
    for nats, row, instead in zip(
        np.nan_to_num(surprise), rows[names].rows(), expected.rows(), strict=True
    ):
        least = max(_BLAME_NATS, nats.max() / 3)
        worst = [j for j in np.argsort(-nats)[:MOST_FAULTS] if nats[j] >= least]
        texts.append(
            "; ".join(
                "{} is {}, expected {}".format(names[j], *_contrasted(row[j], instead[j]))
                for j in worst
            )
        )
    return texts


def by_detector(model: Any, rows: pl.DataFrame) -> list[str]:
    """A saved detector has no rows to learn checks from, so it names the cells best left blank."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of labels left unseen.
        cells = np.asarray(model._cells(rows).collect())
    views, names = model.views_, [column.name for column in model._modelled]
    layout, each = views.warping.layout, np.arange(len(cells))
    unusual = np.full(cells.shape, 2.0)  # A label ranks with a number two deviations out.
    unusual[:, layout.numbers] = np.abs(views.warping.points(cells).numbers)
    unusual[layout.unexpected(cells)] = np.inf
    relief, scores = np.zeros(cells.shape), views.score(cells)
    for places in np.argsort(-unusual, axis=1)[:, :_HIDDEN_CELLS].T:
        hidden = cells.copy()
        hidden[each, places] = np.nan
        relief[each, places] = views.score(hidden) - scores
    texts = []
    for gains, row in zip(relief, rows[names].rows(), strict=True):
        worst = [j for j in np.argsort(-gains)[:MOST_FAULTS] if gains[j] > max(gains.max() / 2, 0)]
        texts.append("; ".join(f"{names[j]} is {shown(row[j])}" for j in worst) or "no single cell")
    return texts


def _contrasted(value: Any, expected: Any) -> tuple[str, str]:
    """Seven digits of the value and four of what was expected, or more to show the difference."""
    are_numbers = isinstance(expected, int | float) and isinstance(value, int | float)
    ratio = abs(value / (expected - value)) if are_numbers and expected != value else 0
    digits = min(max(math.ceil(math.log10(ratio)) + 2, 7), 15) if ratio > 50 else 4
    return shown(value, max(digits, 7)), shown(expected, digits)


def shown(value: Any, digits: int = 7) -> str:
    """A cell as a person would write it."""
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str) and not (value.isprintable() and value == " ".join(value.split())):
        return repr(shortened(value, 40))  # Or else the fault could not be seen.
    return "blank" if value is None else shortened(str(value), 40)
