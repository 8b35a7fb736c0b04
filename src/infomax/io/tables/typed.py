"""Columns that come with a type of their own."""

import math

import polars as pl

from infomax.core.messages import quoted

_AS_THEY_ARE = (pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)


def read_typed(cells: pl.Series, rows: pl.Series) -> pl.Series:
    """A column that has its type already, in one of the types that models take."""
    if cells.dtype.is_float():
        if math.isfinite(cells.sum()):
            return cells
        if len(infinite := cells.is_infinite().arg_true()):
            raise ValueError(
                f"Row {rows[infinite[0]]}, column {quoted(cells.name)}: the value is infinite. "
                "Correct it or leave it blank."
            )
        return cells.fill_nan(None)
    if cells.dtype.is_integer() or cells.dtype in _AS_THEY_ARE:
        return cells
    if cells.dtype.is_decimal():
        return cells.cast(pl.Float64)
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    return as_text(cells)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise ValueError(
            f"Column {quoted(cells.name)} holds {cells.dtype}, which cannot be read as text or "
            "numbers. Leave it out with --exclude."
        )
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
