"""Learning what a table's columns are. It needs no scikit-learn, so commands start quickly."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from infomax.columns.cells import to_cells
from infomax.columns.extremes import find_extremes
from infomax.columns.fitted import FittedColumns
from infomax.columns.frames_in import TypedTable
from infomax.columns.inference import infer_columns
from infomax.core.aliases import Array
from infomax.rows.blocks import ArrayRows, Rows


def learn_columns(
    model: FittedColumns,
    source: TypedTable,
    kinds: Mapping[Any, str] | None,
    rng: np.random.Generator,
    sample_size: Callable[[int], int],
) -> tuple[Rows, Array]:
    """Give the model its columns. Returns all the cells, and a sample of them."""
    if source.rows.n_rows < 2:
        raise ValueError(f"A fit needs at least 2 rows, and the table has {source.rows.n_rows}.")
    sample = source.rows.sample(sample_size(len(source.fields)), rng)
    extremes, exceptions = find_extremes(source.rows, sample)
    sample = np.concatenate([sample, exceptions])
    model.columns_ = infer_columns(source, np.concatenate([sample, extremes]), kinds)
    model.container_ = source.container
    sampled = to_cells(source._replace(rows=ArrayRows(sample)), model._modelled)
    return to_cells(source, model._modelled), sampled.collect(8192)
