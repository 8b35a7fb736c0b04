"""What the commands that learn from a table make of its columns."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl

from infomax.columns.identifiers import is_identifier
from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.io.tables import Table
from infomax.progress import announce_once


def declared_kinds(table: Table) -> dict[str, str] | None:
    """The `kinds` to give a model."""
    return {name: kind for name, kind in table.kinds.items() if name in table.columns} or None


def number_columns(
    cells: pl.DataFrame, declared: Collection[str], verb: str, *, clocks: bool = True
) -> list[str]:
    """The columns that hold measurements. The others are named on standard error.

    Numbers that only name the rows are left out, as are clocks without `clocks`, unless their kind
    was declared.
    """
    numbers = [column for column in cells if column.dtype.is_numeric() and column.count()]

    def counts_rows(column: pl.Series) -> bool:
        values = column.drop_nulls().cast(pl.Float64).to_numpy()
        return is_identifier(column.name, values) or (not clocks and _is_clock(values))

    counters = [c.name for c in numbers if c.name not in declared and counts_rows(c)]
    names = [column.name for column in numbers if column.name not in counters]
    advice = (
        f" The numbers in {listed(counters)} only count or name the rows. To {verb} such a "
        "column, add --kind COLUMN=continuous."
    ) * bool(counters)
    if not names:
        raise ValueError(f"The table has no column of numbers to {verb}.{advice}")
    if carried := cells.drop(names).columns:
        announce_once(f"Carried along unchanged: {listed(carried)}.{advice}")
    return names


def table_title(table: str) -> str:
    return "Standard input" if table == "-" else Path(table).resolve().name


def _is_clock(values: Array) -> bool:
    """Whether a column of a table counts time or rows: it rises throughout, mostly evenly."""
    steps = np.diff(values[np.isfinite(values)].astype(np.float64))
    if len(steps) < 10 or not (steps > 0).all():
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.5) > 0.9)
