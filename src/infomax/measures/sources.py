"""Whatever a caller passes to be measured, as variables."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.cells import to_cells
from infomax.columns.frames_in import Field, TypedTable, read_frame, read_source
from infomax.columns.inference import infer_columns, spellings
from infomax.columns.text.spelling import VALUE_BLANKS
from infomax.core.aliases import Array
from infomax.measures.variables import FEW_VALUES, Variable

_EXACT_IN_FLOAT = 2**52  # Long serial numbers are counted from their least, or they would merge.
_SAMPLED_ROWS = 20_000


def read_variables(x: Any, name: str) -> list[Variable]:
    """The columns of a list, array, series or frame. `name` stands for it in messages."""
    if _is_plain(x):
        columns = np.array(x.T, np.float64, order="C", ndmin=2)
        names = (name + f"[{j}]" * (len(columns) > 1) for j in range(len(columns)))
        return [Variable(*column, False) for column in zip(names, columns, strict=True)]
    source = _read(x, name)
    cells = np.asarray(source.rows.collect(), np.float64)
    named = source.container is not None
    fields = [
        field if named else field._replace(name=name + f"[{j}]" * (cells.shape[1] > 1))
        for j, field in enumerate(source.fields)
    ]
    return [_variable(field, values) for field, values in zip(fields, cells.T, strict=True)]


def read_columns(
    table: Any, kinds: Mapping[Any, str] | None, rng: np.random.Generator, estimator: Any = None
) -> dict[str, Variable | None]:
    """Every column by name, as a model would read it: None for identifiers and free text.

    An `estimator` records the columns' names and number.
    """
    source = _read(table, "The table", estimator)
    columns = infer_columns(source, source.rows.sample(_SAMPLED_ROWS, rng), kinds)
    kept = [column for column in columns if column.kind != "ignored"]
    cells = to_cells(source, kept).collect(8192).T.copy()
    variables: dict[str, Variable | None] = dict.fromkeys(column.name for column in columns)
    for column, values in zip(kept, cells, strict=True):
        variables[column.name] = Variable(column.name, values, column.is_labelled)
    return variables


def read_target(y: Any, n_rows: int) -> Variable:
    target, *more = read_variables(y, "y")
    if more or len(target.values) != n_rows:
        raise ValueError(
            f"y must hold one value for each of the {n_rows:,} rows of X, "
            f"but has shape {np.shape(y)}."
        )
    return target


def as_array(table: Any) -> Array:
    """Unlike `np.asarray`, it leaves a list's numbers and blanks beside text as they are."""
    array = np.asarray(table)
    is_mixed = array.dtype.kind in "US" and not isinstance(table, np.ndarray)
    return np.array(table, object) if is_mixed else array


def _is_plain(x: Any) -> bool:
    """Whether x would pass the full checks untouched. They take longer than a small measure."""
    floats = type(x) is np.ndarray and x.dtype.kind == "f" and x.ndim in (1, 2)
    return floats and len(x) > 1 and x.size > 0 and not np.isinf(x).any()


def _read(x: Any, name: str, estimator: Any = None) -> TypedTable:
    native = nw.from_native(x, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.Series):
        native = native.alias(str(native.name or name)).to_frame()
    if isinstance(native, nw.DataFrame):
        whole = (c for c in native.iter_columns() if c.dtype.is_integer() and c.count())
        huge = [c - c.min() for c in whole if c.min() > _EXACT_IN_FLOAT]
        x = (native.with_columns(huge) if huge else native).to_native()
    else:
        x = _as_rows(x, name)
    if len(x) < 2 or not x.shape[1]:
        raise ValueError(f"{name} needs at least 2 rows and a column, but has shape {x.shape}.")
    try:
        if (
            isinstance(native, nw.DataFrame)
            and estimator is None
            and all(isinstance(c, str) for c in native.columns)
        ):
            return read_frame(x, native.columns)
        from sklearn.base import BaseEstimator  # A command on a table file starts without it.

        return read_source(estimator or BaseEstimator(), x, reset=True)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _as_rows(x: Any, name: str) -> Array:
    if np.ma.isMaskedArray(x):
        x = x.tolist()
    try:
        array = as_array(list(x) if isinstance(x, str) else x)
    except ValueError as error:
        raise ValueError(f"The rows of {name} are not all of one length.") from error
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must hold a value or a row for each observation, but has {array.ndim} "
            "dimensions. Pass a list, an array, a series or a frame."
        )
    if array.dtype.kind in "mM":
        array = np.where(np.isnat(array), np.nan, array.astype(np.int64))
    elif array.dtype.kind in "iu" and array.size:
        least = array.min(0)
        array = array - least * (least > _EXACT_IN_FLOAT)
    return array[:, None] if array.ndim == 1 else array


def _variable(field: Field, values: Array) -> Variable:
    if field.storage != "text":
        return Variable(field.name, values.copy(), field.is_categorical)
    if len(field.vocabulary) > FEW_VALUES and (numbers := _spelt_values(field)) is not None:
        places = np.nan_to_num(values, nan=-1).astype(int)
        return Variable(field.name, np.r_[numbers, np.nan][places], False)
    return Variable(field.name, values.copy(), True)


def _spelt_values(field: Field) -> Array | None:
    """What the words spell, if all are numbers, dates or times. Bare digits are codes."""
    if all(word.isdecimal() or word in VALUE_BLANKS for word in field.vocabulary):
        return None
    if not (spelling := spellings([field], {}).get(0)):
        return None
    values, faulty = spelling.read(field.vocabulary, VALUE_BLANKS)
    return None if faulty.any() else values
