"""Cells back to the arrays and frames that callers use, in the types that they came in."""

import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.frame_types import cast_pandas, cast_polars
from infomax.columns.frames_in import read_series, spelt_as
from infomax.columns.fresh_identifiers import SamplePart, fresh
from infomax.columns.kinds import NUMERIC_STORAGES, Column
from infomax.columns.local_days import is_named_zone, to_seconds
from infomax.columns.text.times import CALENDAR, SECONDS_A_DAY
from infomax.columns.text.writing import with_template, write
from infomax.core.aliases import Array

_NANOSECOND_CALENDAR = np.array([1 - 2**63 // 1000, 2**63 // 1000], "M8[us]")
_MICROSECONDS = {"s": 10**6, "ms": 10**3}


def build_table(columns: list[Column], cells: Array, container: str | None) -> Any:
    """A frame of the named library, or else an array: of floats if it can be, or of objects."""
    return _table(columns, list(map(_values, columns, cells.T)), container)


def build_sample(
    columns: list[Column],
    cells: Array,
    container: str | None,
    part: SamplePart | None,
    rng: np.random.Generator,
    blanks: bool,
) -> Any:
    """The same, with fresh identifiers and blank free text among the modelled columns.

    Without a `part`, the cells are a whole sample.
    """
    modelled, count = iter(cells.T), len(cells)

    def values(column: Column) -> Array:
        if column.kind != "ignored":
            return _values(column, _in_whole_numbers(column, next(modelled)))
        if not column.form:
            return _values(column, np.full(count, np.nan))
        most = column.frame_type.most_counted if column.frame_type else np.inf
        made = fresh(column.form, part or SamplePart(0, rng.random()), count, rng, most)
        if column.storage != "text":
            made = (
                made.astype(np.int64) if column.form.longest < 18 else np.array([*map(int, made)])
            )
        if (blank := rng.random(count) < column.form.blank_share * blanks).any():
            return np.where(blank, np.array(None), made)
        return made

    shown = [column for column in columns if column.in_samples]
    return _table(shown, list(map(values, shown)), container)


def _in_whole_numbers(column: Column, cells: Array) -> Array:
    """Drawn cells as a frame's integer type needs them. A fraction that was given stays."""
    if column.storage != "integer" or not column.frame_type:
        return cells
    rounded = np.round(cells)
    return np.where(np.abs(cells - rounded) < 1e-3, rounded, cells) if column.step else rounded


def _table(columns: list[Column], values: Sequence[Array], container: str | None) -> Any:
    if container == "pandas" and importlib.util.find_spec("pandas"):
        import pandas as pd

        return pd.DataFrame({c.name: _pandas(c, v) for c, v in zip(columns, values, strict=True)})
    if container:
        import polars as pl

        return pl.DataFrame(list(map(_polars, columns, values)))
    numeric = all(column.storage in NUMERIC_STORAGES and not column.is_spelt for column in columns)
    table = np.empty((len(values[0]), len(columns)), float if numeric else object)
    for j, column in enumerate(values):
        table[:, j] = column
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
            table[blank[:, j], names.index(column.name)] = _values(column, cells[blank[:, j], j])
        return table
    is_pandas = frame.implementation.is_pandas_like()
    table = X.copy() if is_pandas else frame.to_polars()
    for j, column in wanting:
        name = (
            column.name if column.name in frame.columns else frame.columns[names.index(column.name)]
        )
        like = _as_in(frame.get_column(name), column, blank[:, j])
        values = _values(like, cells[blank[:, j], j])
        if is_pandas:
            table[name] = _fill_pandas(table[name], _pandas(like, values), blank[:, j])
        else:
            old, new = table[name].alias(""), _polars(like, values).alias("")
            table = table.with_columns(_fill_polars(old, new, blank[:, j]).alias(name))
    return table


def _as_in(series: Any, column: Column, blank: Array) -> Column:
    """The column with the type and spelling of the series that is to be filled, if it shows any."""
    if blank.all() and (series.dtype in (nw.Object, nw.Unknown, nw.Float64, nw.String)):
        return column
    field = read_series(column.name, series)[0]
    like = replace(column, frame_type=field.frame_type, is_spelt=False)
    if field.storage != "text" or column.storage == "text" or field.is_categorical:
        return like
    spelling = with_template(spelt_as(field, column.text_spelling), field.vocabulary)
    return replace(like, is_spelt=True, spelling=spelling)


def modelled_part(table: Any, columns: list[Column], named: bool) -> Any:
    """The modelled columns of a caller's array or frame, which keeps its types and index."""
    kept = [j for j, column in enumerate(columns) if column.kind != "ignored"]
    if isinstance(table, np.ndarray):
        return table[:, kept]
    frame = nw.from_native(table, eager_only=True)
    by_name = named and isinstance(frame.columns[0], str)
    return frame[:, [columns[j].name for j in kept] if by_name else kept].to_native()


def _fill_pandas(old: Any, new: Any, blank: Array) -> Any:
    if blank.all():
        return new.set_axis(old.index)
    if old.dtype.name == "category":
        old = old.cat.add_categories(
            [v for v in new.dropna().unique() if v not in old.cat.categories]
        )
        new = new.astype(object).astype(old.dtype)
    try:
        filled = old.copy()
        filled.iloc[np.flatnonzero(blank)] = new.array
    except (TypeError, ValueError):  # The column's type cannot hold the new values.
        filled = old.astype(object)
        filled.iloc[np.flatnonzero(blank)] = new.astype(object).array
        return filled.where(filled.notna(), np.nan).infer_objects()
    return filled


def _fill_polars(old: Any, new: Any, blank: Array) -> Any:
    import polars as pl

    if old.dtype == pl.Date and new.dtype == pl.Datetime:
        new = new.dt.date()  # A cast would give the day in UTC.
    if old.dtype == pl.Time and new.dtype == pl.String:
        new = new.str.to_time("%H:%M:%S%.f")
    # `new` has another type only if that of `old` cannot hold it.
    widens = blank.all() or old.dtype.is_integer() or old.dtype == pl.Enum
    old, new = (old.cast(new.dtype), new) if widens else (old, new.cast(old.dtype))
    rows = pl.Series(np.maximum(blank.cumsum() - 1, 0))
    return new.gather(rows).zip_with(pl.Series(blank), old)


def _labels(column: Column, cells: Array, blank: Any) -> Array:
    positions = np.where(cells >= 0, cells, len(column.labels)).astype(np.int64)
    return np.array([*column.labels, blank], object if blank is None else float)[positions]


def _values(column: Column, cells: Array) -> Array:
    """A column in the NumPy type nearest to the one that it was given in."""
    if column.storage == "text":
        return _labels(column, cells, None)
    if zone := column.day_zone:
        return _values(replace(column, storage="datetime"), to_seconds(cells, zone))
    values = _labels(column, cells, np.nan) if column.is_labelled else column.tidy(cells)
    blank = np.isnan(values)
    if column.is_spelt:
        return write(
            column.text_spelling, values * (SECONDS_A_DAY if column.storage == "date" else 1)
        )
    if column.storage == "boolean":
        return np.where(blank, np.array(None), values > 0) if blank.any() else values > 0
    if column.storage == "integer" and _is_whole(values):
        return values.astype(np.int64)
    if column.storage in ("float", "integer"):
        return values
    unit, per_cell = ("D", 1) if column.storage == "date" else ("us", 1e6)
    arguments = column.frame_type.arguments if column.frame_type and unit == "us" else []
    tick = _MICROSECONDS.get(arguments[0], 1) if arguments else 1
    ends = _NANOSECOND_CALENDAR if arguments == ["ns"] else CALENDAR
    ticks = np.round(np.clip(np.where(blank, 0, values), -1e12, 1e12) * (per_cell / tick))
    ticks = ticks.astype(np.int64).clip(*ends.astype(f"M8[{unit}]").view(np.int64) // tick)
    times = (tick * ticks).view(f"{'m' if column.storage == 'duration' else 'M'}8[{unit}]")
    times[blank] = "NaT"
    return times


def _is_whole(values: Array) -> bool:
    return bool(((values == np.round(values)) & (np.abs(values) < 2**62)).all())


def _pandas(column: Column, values: Array) -> Any:
    import pandas as pd

    series = pd.Series(values)
    if column.storage in ("integer", "float") and values.dtype == object and not column.is_spelt:
        series = series.astype("Int64" if column.form and column.form.longest < 19 else object)
    if column.time_zone and values.dtype.kind == "M":
        series = series.dt.tz_localize("UTC").dt.tz_convert(column.time_zone)
    return cast_pandas(series, column.frame_type)


def _polars(column: Column, values: Array) -> Any:
    import polars as pl

    if values.dtype == object:
        is_text = column.storage == "text" or column.is_spelt
        dtype = pl.String if is_text else pl.Boolean if column.storage == "boolean" else None
        series = pl.Series(values=values.tolist(), dtype=dtype)
    else:
        series = pl.Series(values=values, nan_to_null=True)
    if column.time_zone and series.dtype == pl.Datetime:
        zone = column.time_zone if is_named_zone(column.time_zone) else "UTC"
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if series.dtype == pl.Duration and column.text_spelling.type == "time":
        series = (series.cast(pl.Int64) % (SECONDS_A_DAY * 10**6) * 1000).cast(pl.Time)
    if column.storage == "integer" and series.dtype.is_float():
        series = series.cast(pl.Int64) if _is_whole(series.drop_nulls().to_numpy()) else series
    # Named last, since Polars takes a name such as ^x$ for a pattern.
    return cast_polars(series, column.frame_type).alias(column.name)
