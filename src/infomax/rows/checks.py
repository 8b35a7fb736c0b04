"""Checks on what callers pass to estimators, with errors that say where the fault is.

scikit-learn is imported only where it is called, since commands that apply a filter do without.
"""

import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.rows.blocks import ArrayRows, Rows, as_float, is_surely_finite, spans
from infomax.rows.formats import file_format
from infomax.rows.partitions import PartitionRows, Partitions, RowError


def column_label(estimator: Any, index: int) -> str:
    """How to name an input column in a message."""
    return _label(_names(estimator), index)


def _label(names: Array | None, index: int) -> str:
    return str(index) if names is None else repr(str(names[index]))


def open_input(X: Any) -> Any:
    """A path, lazy frame or Dask collection as a memory map or `Partitions`; the rest as it is."""
    if isinstance(X, str | os.PathLike):
        return _open_path(Path(X).expanduser())
    if type(X).__module__.startswith("dask.") and hasattr(X, "npartitions"):
        from infomax.rows.cluster import DaskPartitions

        return DaskPartitions(X)
    if nw.dependencies.is_polars_lazyframe(X):
        from infomax.rows.parquet import lazy_frame_parts

        return lazy_frame_parts(X)
    return _unmasked(X)


def _unmasked(X: Any) -> Any:
    """Masked cells as blanks: NumPy's conversions would expose whatever lies under the mask."""
    if not isinstance(X, np.ma.MaskedArray):
        return X
    return np.where(X.mask, np.nan, X.data) if X.mask.any() else X.data


def _open_path(path: Path) -> Any:
    from infomax.rows.parquet import parquet_parts

    try:
        found = file_format(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if found == "npy":
        return np.load(path, mmap_mode="r")
    if found == "parquet":
        return parquet_parts(path)
    raise ValueError(
        f"{path} is not Parquet or .npy. Pass infomax.io.tables.read_table(path) or a Polars scan "
        "of it, or use the infomax command."
    )


def select_columns(X: Any, names: Sequence[str] | Array | None) -> Any:
    """A frame's columns in the order that a model was fitted on. Anything else is unchanged."""
    template = template_of(X)
    if names is None or list(getattr(template, "columns", ())) == list(names):
        return X
    frame = nw.from_native(template, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return X
    present = set(frame.columns)
    if not any(isinstance(name, str) for name in present):
        return X
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"The model needs columns that are missing here: {listed(missing)}.")
    return (
        X.select(list(names))
        if isinstance(X, Partitions)
        else frame.select(list(names)).to_native()
    )


def template_of(X: Any) -> Any:
    """Something in memory with the columns of X."""
    return X.template if isinstance(X, Partitions) else X


def validate(estimator: Any, X: Any, **settings: Any) -> Any:
    """scikit-learn's `validate_data`."""
    from sklearn.utils.validation import validate_data

    return validate_data(estimator, X, **settings)


def _check_fitted(estimator: Any) -> None:
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)


def _match_columns(estimator: Any, X: Any, reset: bool) -> Any:
    if reset:
        return X
    _check_fitted(estimator)
    return select_columns(X, _names(estimator))


def _is_plain(estimator: Any, X: Any, reset: bool, min_rows: int) -> bool:
    """Whether X would pass the full checks untouched. They take longer than most small jobs."""
    return (
        type(X) is np.ndarray
        and X.dtype.kind == "f"
        and X.ndim == 2
        and len(X) >= min_rows
        and (X.shape[1] > 0 if reset else X.shape[1] == getattr(estimator, "n_features_in_", None))
        and _names(estimator) is None
    )


def _as_array(estimator: Any, X: Any, reset: bool, min_rows: int) -> Array:
    if _is_plain(estimator, X, reset, min_rows):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        else:
            _check_fitted(estimator)
        return X
    X = _match_columns(estimator, _unmasked(X), reset)
    try:
        return validate(
            estimator, X, reset=reset, ensure_all_finite=False, ensure_min_samples=min_rows
        )
    except (TypeError, ValueError):
        if nw.dependencies.is_into_dataframe(X):
            _check_types(X)  # NumPy's own message names no column.
        raise


def _check_types(frame: Any) -> None:
    for name, kind in nw.from_native(frame).schema.items():
        if not (kind.is_numeric() or kind == nw.Boolean):
            raise ValueError(f"Column {name!r} holds {kind}, not numbers. Leave it out.")


def check_numbers(
    estimator: Any, X: Any, *, reset: bool, allow_blank: bool = False, min_rows: int = 1
) -> Array:
    """X as a two-dimensional array of its own numeric type, not copied if that can be avoided.

    With `reset`, the estimator records the columns. Without, it must be fitted, and a frame's
    columns are matched to the recorded ones by name.
    """
    array = _as_array(estimator, X, reset, min_rows)
    _check_cells(_names(estimator), allow_blank, array)
    return array


def check_rows(
    estimator: Any, X: Any, *, reset: bool, allow_blank: bool = False, min_rows: int = 1
) -> Rows:
    """Like `check_numbers`, for methods that need only visit the rows in blocks.

    X may also be anything that `open_input` opens. Parts are checked as they are read.
    """
    X = open_input(X)
    if not isinstance(X, Partitions):
        return ArrayRows(
            check_numbers(estimator, X, reset=reset, allow_blank=allow_blank, min_rows=min_rows)
        )
    parts, example = _check_parts(estimator, X, reset, min_rows)
    check = functools.partial(_check_cells, _names(estimator), allow_blank)
    return PartitionRows(parts, lambda part: check(_numbers(part, example.dtype)), example)


@contextmanager
def unchecked_rows(estimator: Any, X: Any, *, min_rows: int = 1) -> Iterator[Rows]:
    """Rows for a fit that a blank or infinity is sure to fail. Only then is one looked for."""
    X = open_input(X)
    if isinstance(X, Partitions):
        parts, example = _check_parts(estimator, X, True, min_rows)
        rows: Rows = PartitionRows(parts, functools.partial(_numbers, dtype=example.dtype), example)
    else:
        rows = ArrayRows(_as_array(estimator, X, True, min_rows))
    try:
        yield rows
    except ValueError:
        count, first = rows.find(lambda block: np.asarray(~np.isfinite(block).all(axis=1)))
        if count:
            raise _fault(_names(estimator), rows.take(first), first[0], False) from None
        raise


def _check_parts(
    estimator: Any, parts: Partitions, reset: bool, min_rows: int
) -> tuple[Partitions, Array]:
    """The parts' columns that the estimator uses, and a row of the type that they are read in."""
    parts = _match_columns(estimator, parts, reset)
    template = parts.template
    validate(estimator, template, reset=reset, skip_check_array=True)
    if isinstance(template, np.ndarray):
        dtype = template.dtype
        if dtype.kind not in "biuf":
            raise ValueError(f"The array holds {dtype}, not real numbers.")
    else:
        schema = nw.from_native(template).schema
        _check_types(template)
        single = all(kind == nw.Float32 for kind in schema.dtypes())
        dtype = np.dtype(np.float32 if single else np.float64)
    if not template.shape[1]:
        raise ValueError("The table has no columns.")
    if min_rows > 1 and parts.count() < min_rows:
        raise ValueError(f"At least {min_rows} rows are needed, and there are {parts.count()}.")
    return parts, np.zeros((1, template.shape[1]), dtype)


def _numbers(part: Any, dtype: np.dtype[Any]) -> Array:
    if nw.dependencies.is_polars_dataframe(part):
        polars = nw.get_native_namespace(part)
        return part.cast(polars.Float32 if dtype == np.float32 else polars.Float64).to_numpy()
    if nw.dependencies.is_pandas_dataframe(part):
        return part.to_numpy(dtype, na_value=np.nan)
    return np.asarray(_unmasked(part))


class KnownColumns:
    """Stands in for an estimator while columns other than those of its fitted input are checked."""

    n_features_in_: int

    def fit(self, X: Any, y: Any = None) -> Self:
        check_rows(self, X, reset=True)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))


def check_codes(model: Any, X: Any, width: int, allow_blank: bool = False) -> Rows:
    """What `transform` returned, as rows. A frame that has the output names is matched by name."""
    X = open_input(X)
    if hasattr(template_of(X), "columns"):
        names = model.get_feature_names_out()
        if set(names) & set(template_of(X).columns):
            X = select_columns(X, names)
    code = KnownColumns()
    rows = check_rows(code, X, reset=True, allow_blank=allow_blank)
    if code.n_features_in_ != width:
        raise ValueError(
            f"This model's code has {width} columns, not {code.n_features_in_}. "
            "Pass what transform returned."
        )
    return rows


def _names(estimator: Any) -> Array | None:
    return getattr(estimator, "feature_names_in_", None)


def _check_cells(names: Array | None, allow_blank: bool, array: Array) -> Array:
    if array.dtype.kind == "f" and not is_surely_finite(array):
        for span in spans(len(array), max(1, 2**18 // array.shape[1])):
            if not _is_fine(array[span], allow_blank).all():
                raise _fault(names, array[span], span.start, allow_blank)
    return array


def _is_fine(block: Array, allow_blank: bool) -> Array:
    return ~np.isinf(block) if allow_blank else np.isfinite(block)


def _fault(names: Array | None, block: Array, first_row: int, allow_blank: bool) -> RowError:
    row, column = np.argwhere(~_is_fine(block, allow_blank))[0]
    fault = "blank (NaN)" if np.isnan(block[row, column]) else "infinite"
    return RowError(
        "The value in",
        int(first_row + row),
        f", column {_label(names, column)} is {fault}. Correct it or drop the row.",
    )


def is_blank(item: Any) -> bool:
    """Whether a cell of any type holds no value."""
    if isinstance(item, str):
        return not item.strip()
    return item is None or str(item) in ("nan", "NaT", "<NA>")


def inside_unit_interval(codes: Array) -> Array:
    """Codes from 0 to 1, in float64 and kept off both ends, which have no finite inverse."""
    if (outside := codes[(codes < 0) | (codes > 1)]).size:
        raise ValueError(f"A uniform code lies between 0 and 1, and {outside[0]:g} does not.")
    return np.clip(as_float(codes), 1e-300, 1 - 2.0**-53)
