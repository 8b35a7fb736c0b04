"""Cells back to the arrays and frames that callers use."""

import importlib.util
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.kinds import Column
from infomax.columns.local_days import to_seconds
from infomax.core.aliases import Array


def build_table(columns: list[Column], cells: Array, container: str | None) -> Any:
    """A frame of the named library, or else an array: of floats if it can be, or of objects."""
    if container == "pandas" and importlib.util.find_spec("pandas"):
        import pandas as pd

        return pd.DataFrame({c.name: _pandas(c, v) for c, v in zip(columns, cells.T, strict=True)})
    if container:
        import polars as pl

        return pl.DataFrame([_polars(c, v) for c, v in zip(columns, cells.T, strict=True)])
    numeric = all(column.storage in ("float", "integer", "boolean") for column in columns)
    table = np.empty(cells.shape, float if numeric else object)
    for j, column in enumerate(columns):
        table[:, j] = (_numbers if numeric else _values)(column, cells[:, j])
    return table


def fill_table(X: Any, names: list[str], columns: list[Column], blank: Array, cells: Array) -> Any:
    """A copy of X in which only the `blank` cells are taken from `cells`.

    `names` are those of the model's input columns, for when X has none of its own.
    """
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    wanting = [(j, column) for j, column in enumerate(columns) if blank[:, j].any()]
    if not isinstance(frame, nw.DataFrame):
        numeric = np.asarray(X).dtype.kind not in "OUS"
        table: Any = np.array(X, None if numeric else object)
        for j, column in wanting:
            values = (_numbers if numeric else _values)(column, cells[blank[:, j], j])
            table[blank[:, j], names.index(column.name)] = values
        return table
    is_pandas = frame.implementation.is_pandas_like()
    table = X.copy() if is_pandas else frame.to_polars()
    for j, column in wanting:
        name = (
            column.name if column.name in frame.columns else frame.columns[names.index(column.name)]
        )
        fill = _fill_pandas if is_pandas else _fill_polars
        table = fill(table, name, column, blank[:, j], cells[:, j])
    return table


def modelled_part(table: Any, columns: list[Column], named: bool) -> Any:
    """The modelled columns of a caller's array or frame, which keeps its types and index."""
    kept = [j for j, column in enumerate(columns) if column.kind != "ignored"]
    if isinstance(table, np.ndarray):
        return table[:, kept]
    frame = nw.from_native(table, eager_only=True)
    by_name = named and isinstance(frame.columns[0], str)
    return frame[:, [columns[j].name for j in kept] if by_name else kept].to_native()


def _fill_pandas(table: Any, name: Any, column: Column, blank: Array, cells: Array) -> Any:
    old, new = table[name], _pandas(column, cells).set_axis(table.index)
    if old.dtype == np.float32 and new.dtype.kind in "if":
        new = new.astype(np.float32)
    elif not blank.all() and isinstance(old.iloc[blank.argmin()], str):
        new = new.astype(str).where(new.notna())  # Numbers or dates that were given as text.
    try:
        table[name] = old.mask(blank, new)
    except (TypeError, ValueError):  # The column's type cannot hold the new values.
        table[name] = old.astype(object).mask(blank, new).infer_objects()
    return table


def _fill_polars(table: Any, name: str, column: Column, blank: Array, cells: Array) -> Any:
    import polars as pl

    old, new = table[name], _polars(column, np.where(blank, cells, np.nan))
    if old.null_count() == len(old) or (old.dtype.is_integer() and new.dtype.is_float()):
        old = old.cast(new.dtype)
    if old.dtype == pl.Date and new.dtype == pl.Datetime:
        new = new.dt.date()  # A cast would give the day in UTC.
    if old.dtype == pl.Time:
        new = new.str.to_time("%H:%M:%S%.f")
    new = new.cast(pl.String) if old.dtype == pl.Categorical else new
    return table.with_columns(new.cast(old.dtype).zip_with(pl.Series(blank), old).alias(name))


def _numbers(column: Column, cells: Array) -> Array:
    return _labels(column, cells, np.nan).astype(float) if column.is_labelled else cells


def _labels(column: Column, cells: Array, blank: Any) -> Array:
    positions = np.where(cells >= 0, cells, len(column.labels)).astype(np.int64)
    return np.array([*column.labels, blank], object if blank is None else float)[positions]


def _values(column: Column, cells: Array) -> Array:
    """A column in the NumPy type nearest to the one that it was given in."""
    if column.storage == "text":
        return _labels(column, cells, None)
    if zone := column.day_zone:
        return _values(replace(column, storage="datetime"), to_seconds(cells, zone))
    values = _numbers(column, cells)
    blank = np.isnan(values)
    if column.storage == "boolean":
        return np.where(blank, np.array(None), values > 0) if blank.any() else values > 0
    if column.storage == "integer" and _is_whole(values):
        return values.astype(np.int64)
    if column.storage in ("float", "integer"):
        return values
    unit, per_cell, limit = ("D", 1, 7e5) if column.storage == "date" else ("us", 1e6, 6e10)
    ticks = np.round(np.clip(np.where(blank, 0, values), -limit, 4 * limit) * per_cell)
    times = ticks.astype(np.int64).view(f"{'m' if column.storage == 'duration' else 'M'}8[{unit}]")
    times[blank] = "NaT"
    return times


def _is_whole(values: Array) -> bool:
    return bool(((values == np.round(values)) & (np.abs(values) < 2**62)).all())


def _pandas(column: Column, cells: Array) -> Any:
    import pandas as pd

    series = pd.Series(_values(column, cells))
    return (
        series.dt.tz_localize("UTC").dt.tz_convert(column.time_zone) if column.time_zone else series
    )


def _polars(column: Column, cells: Array) -> Any:
    import polars as pl

    values = _values(column, cells)
    if values.dtype == object:
        return pl.Series(
            column.name, values.tolist(), pl.String if column.storage == "text" else pl.Boolean
        )
    series = pl.Series(column.name, values, nan_to_null=True)
    if column.time_zone:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(column.time_zone)
    if column.storage == "integer" and _is_whole(series.drop_nulls().to_numpy()):
        return series.cast(pl.Int64)
    return series
