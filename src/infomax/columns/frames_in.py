"""Arrays and frames as rows of floats, whatever their columns hold."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.frame_types import FrameType, type_of
from infomax.columns.text.numbers import LONG_CODE
from infomax.columns.text.spelling import Spelling
from infomax.columns.text.survey import AmbiguityError, Survey
from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array
from infomax.rows.blocks import ArrayRows, Rows
from infomax.rows.checks import check_rows, is_blank, select_columns, template_of, validate
from infomax.rows.partitions import RowError


class Field(NamedTuple):
    """A column as it was given. Text is a position in `vocabulary`; a date is in days, and a
    datetime or duration in seconds."""

    name: str
    storage: str
    time_zone: str | None = None
    vocabulary: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()  # The rows that have each word.
    frame_type: FrameType | None = None
    spelling: Spelling | None = None  # If the values were given as text.
    is_thinned: bool = False  # Whether `vocabulary` is only some of too many words.

    @property
    def is_categorical(self) -> bool:
        """Whether the caller's type says so."""
        return bool(self.frame_type and self.frame_type.is_categorical)


class TypedTable(NamedTuple):
    fields: list[Field]
    rows: Rows
    container: str | None  # The library whose frame this was.


def read_source(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    needed: Iterable[str] = (),
    labelled: Collection[str] = (),
) -> TypedTable:
    """Check X against the estimator, or with `reset` record its columns there.

    Of a frame with names, a fitted estimator reads only the `needed` columns.
    """
    frame = X if type(X) is np.ndarray else nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return read_frame(*match_frame(estimator, X, reset=reset, needed=needed), labelled)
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
    if reset and labels and nw.dependencies.is_polars_dataframe(template):
        # Its names are distinct strings, and importing scikit-learn would slow every command.
        estimator.n_features_in_ = len(labels)
        estimator.feature_names_in_ = np.array(labels, object)
    else:
        validate(estimator, template, reset=reset, skip_check_array=True)
    return X, column_names(estimator)


def read_frame(X: Any, names: list[str], labelled: Collection[str] = ()) -> TypedTable:
    """A frame in memory, whose first columns are given these names. Some must be `labelled`."""
    frame = nw.from_native(X, eager_only=True)
    container = "pandas" if frame.implementation.is_pandas_like() else "polars"
    read = map(read_series, names, frame.iter_columns(), (name in labelled for name in names))
    return _join(list(read), len(frame), container)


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


def read_series(name: str, series: Any, as_labels: bool = False) -> tuple[Field, Array]:
    """With `as_labels`, whatever is no number is read as the text that it prints."""
    series = series.alias("")  # Polars takes a name such as ^x$ for a pattern.
    dtype, present, frame_type = series.dtype, np.ones(len(series), bool), type_of(series)
    if frame_type.pandas.startswith("period") and not (as_labels or frame_type.is_categorical):
        series = nw.from_native(series.to_native().dt.start_time, series_only=True)
        dtype = series.dtype
    if series.null_count():
        present, series = ~series.is_null().to_numpy().astype(bool), series.drop_nulls()
    field = Field(name, "duration")
    if dtype.is_numeric() or (dtype == nw.Boolean and not as_labels):
        storage = "integer" if dtype.is_integer() else "boolean" if dtype == nw.Boolean else "float"
        field, found = Field(name, storage), series.cast(nw.Float64).to_numpy()
    elif as_labels:
        field, found = _read_objects(name, series.to_list(), as_labels)
    elif dtype == nw.Date:
        field = Field(name, "date")
        found = series.dt.timestamp("ms").to_numpy() / (1e3 * SECONDS_A_DAY)
    elif dtype == nw.Datetime:
        field = Field(name, "datetime", dtype.time_zone)
        found = series.dt.timestamp("us").to_numpy() / 1e6
    elif dtype == nw.Duration:
        found = series.dt.total_microseconds().to_numpy() / 1e6
    elif dtype == nw.Time and series.implementation.is_polars():
        found = series.cast(nw.Int64).to_numpy() / 1e9
    else:
        field, found = _read_objects(name, series.to_list())
    values = np.full(len(present), np.nan)
    values[present] = found
    return field._replace(frame_type=frame_type), values


def survey_of(fields: Iterable[Field]) -> Survey:
    return Survey({f.name: dict(zip(f.vocabulary, f.counts, strict=True)) for f in fields})


def spelt_as(field: Field, like: Spelling | None, survey: Survey | None = None) -> Spelling:
    """How a field of text is spelt. `like` is what it must hold, if that is known."""
    try:
        return (survey or survey_of([field])).spelling(field.name, like)
    except AmbiguityError as doubt:
        raise ValueError(
            f"{doubt} Convert the column to numbers or dates, or give it the kind 'category'."
        ) from None


def _read_objects(name: str, objects: Any, as_labels: bool = False) -> tuple[Field, Array]:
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
    exact = max(map(abs, whole), default=0) < LONG_CODE
    exact = exact and not (as_labels and any(isinstance(item, bool) for item in positions))
    for storage, types in (("boolean", bool | np.bool_), ("integer", Integral), ("float", Real)):
        if exact and present and all(isinstance(item, types) for item in present.values()):
            values[list(present)] = list(present.values())
            return Field(name, storage), values[which]
    vocabulary = sorted({str(item) for item in present.values()})
    place = {word: position for position, word in enumerate(vocabulary)}
    values[list(present)] = [place[str(item)] for item in present.values()]
    rows_of = np.bincount(which, minlength=len(positions))[list(present)]
    counts = np.bincount(values[list(present)].astype(int), rows_of).astype(int).tolist()
    return Field(name, "text", None, tuple(vocabulary), tuple(counts)), values[which]
