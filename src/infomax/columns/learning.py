"""Learning what a table's columns are. It needs no scikit-learn, so commands start quickly."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from infomax.columns.cells import to_cells
from infomax.columns.extremes import find_extremes
from infomax.columns.fitted import FittedColumns
from infomax.columns.frames_in import match_frame, read_source
from infomax.columns.inference import infer_columns
from infomax.columns.partitioned_frames import holds_frames, read_partitions
from infomax.core.aliases import Array
from infomax.rows.blocks import ArrayRows, Rows
from infomax.rows.checks import open_input


def learn_columns(
    model: FittedColumns,
    X: Any,
    kinds: Mapping[Any, str] | None,
    rng: np.random.Generator,
    sample_size: Callable[[int], int],
) -> tuple[Rows, Array]:
    """Give the model its columns. Returns all the cells, and `sample_size(columns)` of the rows."""
    X = open_input(X)
    if holds_frames(X):
        source = read_partitions(*match_frame(model, X, reset=True), kinds)
    else:
        source = read_source(model, X, reset=True)
    if source.rows.n_rows < 2:
        raise ValueError(f"A fit needs at least 2 rows, and the table has {source.rows.n_rows}.")
    sample = source.rows.sample(sample_size(len(source.fields)), rng)
    extremes, exceptions = find_extremes(source.rows, sample)
    sample = np.concatenate([sample, exceptions])
    model.columns_ = infer_columns(source, np.concatenate([sample, extremes]), kinds)
    model.container_ = source.container
    sampled = to_cells(source._replace(rows=ArrayRows(sample)), model._modelled)
    return to_cells(source, model._modelled), sampled.collect(8192)
