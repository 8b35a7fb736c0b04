"""Arrays and frames as rows of floats, whatever their columns hold."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from infomax.core.aliases import Array
from infomax.rows.blocks import ArrayRows, Rows
from infomax.rows.checks import check_rows, is_blank, select_columns, template_of, validate
from infomax.rows.partitions import RowError

SECONDS_A_DAY = 86_400
EXACT_INTEGERS = 2**53  # Beyond this, a float cannot tell neighbouring whole numbers apart.


class Field(NamedTuple):
    """A column as it was given. Text is a position in `vocabulary`; a date is in days, and a
    datetime or duration in seconds."""

    name: str
    storage: str
    time_zone: str | None = None
    vocabulary: tuple[str, ...] = ()
    is_categorical: bool = False  # The caller's type says so.


class TypedTable(NamedTuple):
    fields: list[Field]
    rows: Rows
    container: str | None  # The library whose frame this was.


def read_source(estimator: Any, X: Any, *, reset: bool, needed: Iterable[str] = ()) -> TypedTable:
    """Check X against the estimator, or with `reset` record its columns there.

    Of a frame with names, a fitted estimator reads only the `needed` columns.
    """
    frame = X if type(X) is np.ndarray else nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return read_frame(*match_frame(estimator, X, reset=reset, needed=needed))
    if isinstance(X, list | tuple | np.ndarray) and np.asarray(X).dtype.kind in "OUS":
        X = validate(
            estimator, np.asarray(X, object), reset=reset, dtype=None, ensure_all_finite=False
        )
        return _join(list(map(_read_objects, column_names(estimator), X.T)), len(X), None)
    rows = check_rows(estimator, X, reset=reset, allow_blank=True, min_rows=2 if reset else 1)
    storage = "float" if rows.dtype.kind == "f" else "integer"
    return TypedTable([Field(name, storage) for name in column_names(estimator)], rows, None)


def match_frame(
    estimator: Any, X: Any, *, reset: bool, needed: Iterable[str] = ()
) -> tuple[Any, list[str]]:
    """The columns to read of a frame, or of its parts, and the model's names for them."""
    template = template_of(X)
    labels = nw.from_native(template).columns
    if not reset and hasattr(estimator, "feature_names_in_") and isinstance([*labels, 0][0], str):
        names = list(needed)
        return select_columns(X, names), names
    validate(estimator, template, reset=reset, skip_check_array=True)
    return X, column_names(estimator)


def read_frame(X: Any, names: list[str]) -> TypedTable:
    """A frame in memory, whose first columns are given these names."""
    frame = nw.from_native(X, eager_only=True)
    container = "pandas" if frame.implementation.is_pandas_like() else "polars"
    return _join(list(map(_read_series, names, frame.iter_columns())), len(frame), container)


def read_given(given: Mapping[str, Any], n: int) -> TypedTable:
    """Columns given as one value, or as `n`, in rows."""
    read = []
    for name, value in given.items():
        single = np.ndim(value) == 0
        field, values = _read_objects(name, [value] if single else list(value))
        if not single and len(values) != n:
            raise ValueError(f"Give one value for {name!r} or {n:,} of them, not {len(values):,}.")
        read.append((field, values))
    return _join(read, n, None)


def column_names(estimator: Any) -> list[str]:
    unnamed = (f"x{j}" for j in range(estimator.n_features_in_))
    return [str(name) for name in getattr(estimator, "feature_names_in_", unnamed)]


def _join(read: list[tuple[Field, Array]], n_rows: int, container: str | None) -> TypedTable:
    values = np.empty((n_rows, len(read)), order="F")
    for j, (field, column) in enumerate(read):
        values[:, j] = column
        if np.isinf(column).any():
            fault = f", column {field.name!r} is infinite. Correct it or leave it blank."
            raise RowError("The value in", int(np.isinf(column).argmax()), fault)
    return TypedTable([field for field, _ in read], ArrayRows(values), container)


def _read_series(name: str, series: Any) -> tuple[Field, Array]:
    dtype, present = series.dtype, np.ones(len(series), bool)
    if series.null_count():
        present, series = ~series.is_null().to_numpy().astype(bool), series.drop_nulls()
    if dtype.is_numeric() or dtype == nw.Boolean:
        storage = "integer" if dtype.is_integer() else "boolean" if dtype == nw.Boolean else "float"
        field, found = Field(name, storage), series.cast(nw.Float64).to_numpy()
    elif dtype == nw.Date:
        field, found = (
            Field(name, "date"),
            series.dt.timestamp("ms").to_numpy() / (1e3 * SECONDS_A_DAY),
        )
    elif dtype == nw.Datetime:
        field, found = (
            Field(name, "datetime", dtype.time_zone),
            series.dt.timestamp("us").to_numpy() / 1e6,
        )
    elif dtype == nw.Duration:
        field, found = Field(name, "duration"), series.dt.total_microseconds().to_numpy() / 1e6
    else:
        field, found = _read_objects(name, series.to_list())
        field = field._replace(is_categorical=dtype in (nw.Categorical, nw.Enum))
    values = np.full(len(present), np.nan)
    values[present] = found
    return field, values


def _read_objects(name: str, objects: Any) -> tuple[Field, Array]:
    positions: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        which = np.fromiter(map(positions.__getitem__, objects), np.int64, len(objects))
    except TypeError as error:
        raise TypeError(
            f"In column {name!r}, each argument must be a string, a number or a date ({error})."
        ) from error
    present = {position: item for item, position in positions.items() if not is_blank(item)}
    values = np.full(len(positions), np.nan)
    whole = (int(item) for item in positions if isinstance(item, int | np.integer))
    exact = max(map(abs, whole), default=0) <= EXACT_INTEGERS
    for storage, types in (("boolean", bool | np.bool_), ("integer", Integral), ("float", Real)):
        if exact and present and all(isinstance(item, types) for item in present.values()):
            values[list(present)] = list(present.values())
            return Field(name, storage), values[which]
    vocabulary = sorted({str(item) for item in present.values()})
    place = {word: position for position, word in enumerate(vocabulary)}
    values[list(present)] = [place[str(item)] for item in present.values()]
    return Field(name, "text", vocabulary=tuple(vocabulary)), values[which]
