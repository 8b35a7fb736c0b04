"""Callers' tables as Polars frames, for pages and figures."""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from infomax.io.tables.names import POLARS_PATTERN
from infomax.rows.checks import is_blank


def as_polars(table: Any) -> pl.DataFrame:
    """Any frame or array as a Polars frame, with nulls for blanks and labels as plain text."""
    if isinstance(table, list | tuple):
        table = np.array(table, object)
    if isinstance(table, np.ndarray):
        rows = table[:, None] if table.ndim == 1 else table
        columns = (_of_objects(c.tolist()) if c.dtype == object else c for c in rows.T)
        table = pl.DataFrame({f"x{place}": column for place, column in enumerate(columns)})
    elif not isinstance(table, pl.DataFrame):
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(f"Pass a frame or an array in memory, not a {type(table).__name__}.")
        table = pl.DataFrame(list(map(_polars_column, frame.iter_columns())))
    if name := next(filter(POLARS_PATTERN.fullmatch, table.columns), None):
        raise ValueError(f"Rename the column {name!r} to draw it: Polars reads that as a pattern.")
    return table.fill_nan(None)


def drawable(table: Any) -> pl.DataFrame:
    """`as_polars`, with durations in seconds and times of day in hours."""
    seconds = pl.selectors.duration().dt.total_seconds(fractional=True)
    hours = pl.selectors.by_dtype(pl.Time).cast(pl.Int64) / 3600e9
    return as_polars(table).with_columns(seconds, hours)


def _polars_column(column: Any) -> pl.Series:
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return _of_objects([None if blank else cell for cell, blank in cells]).alias(str(column.name))


def _of_objects(cells: list[Any]) -> pl.Series:
    """Cells of mixed or unusual types become text, as they do in a model."""
    cells = [None if is_blank(cell) else cell for cell in cells]
    # Polars goes by the first cell, and would refuse a fraction after a whole number.
    dtype = pl.Float64 if any(isinstance(cell, float | np.floating) for cell in cells) else None
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        if (series := pl.Series(cells, dtype=dtype)).dtype != pl.Object:
            return series
    return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)
