"""The pandas or Polars type that a column came in, kept as plain values, and casting back to it."""

import contextlib
import datetime as dt
import re
from dataclasses import field
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.core.state import record

_PLAIN = (str, bool, int, float)
# A cast that fails in one of these ways leaves a column in the nearest type that holds it.
_UNFIT = (TypeError, ValueError, ArithmeticError, ImportError, NotImplementedError)


@record
class FrameType:
    name: str  # As Polars and Narwhals name it, such as "Int8".
    arguments: list[Any] = field(default_factory=list)  # Its time unit, or precision and scale.
    pandas: str = ""  # The dtype's name. For a categorical, that of its categories.
    items: str = ""  # The class of the items, if the dtype is object.
    # In their order. For a column of objects, the items that are neither text nor of one class.
    categories: list[Any] = field(default_factory=list)

    @property
    def is_categorical(self) -> bool:
        return self.name in ("Categorical", "Enum")

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that it holds."""
        if re.fullmatch(r"U?Int(8|16|32)", self.name):
            return float(np.iinfo(self.name.lower()).min), float(np.iinfo(self.name.lower()).max)
        return (0.0 if self.name.startswith("UInt") else -np.inf), np.inf

    @property
    def most_counted(self) -> float:
        """It holds every whole number up to this one."""
        if self.name == "Decimal":
            return 10.0 ** (self.arguments[0] - self.arguments[1]) - 1
        return {"Float16": 2.0**11, "Float32": 2.0**24}.get(self.name, self.limits[1])


def type_of(series: Any) -> FrameType:
    """Of a Narwhals series."""
    dtype, native = series.dtype, series.to_native()
    name = type(dtype).__name__
    arguments = [
        getattr(dtype, a) for a in ("time_unit", "precision", "scale") if hasattr(dtype, a)
    ]
    if not series.implementation.is_pandas_like():
        return FrameType(name, arguments, categories=list(getattr(dtype, "categories", ())))
    if native.dtype.name == "category":
        name, native = "Enum" if native.dtype.ordered else "Categorical", native.dtype.categories
    classes = set(map(type, native.dropna().tolist())) if native.dtype == object else set()
    kept = []
    if name in ("Enum", "Categorical") and hasattr(native, "get_indexer"):
        kept = [item if type(item) in _PLAIN else str(item) for item in native.tolist()]
    elif str in classes and len(classes) > 1:
        kept = [item for item in native.dropna().unique() if type(item) in _PLAIN[1:]]
    items = classes.pop().__name__ if len(classes) == 1 else ""
    return FrameType(name, arguments, _dtype_name(native.dtype), items, kept)


def _dtype_name(dtype: Any) -> str:
    if hasattr(dtype, "pyarrow_dtype"):  # pandas cannot parse all the names that it gives these.
        import pyarrow as pa

        return "arrow:" + pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes().hex()
    return f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype)


def cast_pandas(series: Any, kind: FrameType | None) -> Any:
    """The series in this type, if that changes no value."""
    import pandas as pd

    with contextlib.suppress(*_UNFIT):
        if not (kind and kind.pandas):
            return series
        if not kind.is_categorical or kind.pandas.startswith("arrow:"):
            return _cast_plain(series, kind)
        is_text = not pd.api.types.is_numeric_dtype(series.dropna().infer_objects())
        keys = list(map(str, kind.categories)) if is_text else kind.categories
        codes = pd.Index(keys, dtype=object).get_indexer(series.astype(object))
        if (series.notna() & (codes < 0)).any():
            return series.astype("category")
        categories = pd.Index(_cast_plain(pd.Series(kind.categories, dtype=object), kind))
        return pd.Series(pd.Categorical.from_codes(codes, categories, kind.name == "Enum"))
    return series


def _cast_plain(series: Any, kind: FrameType) -> Any:
    import pandas as pd

    dtype: Any = kind.pandas
    if dtype == "object":
        return _objects(series, kind)
    if found := re.fullmatch(r"interval\[(.*), (\w+)\]", dtype):
        ends = series.astype(object).str[1:-1].str.split(", ")
        inner = "float64" if series.hasnans and "int" in found[1] else found[1]
        left, right = (ends.str[side].astype(inner) for side in (0, 1))
        return pd.Series(pd.arrays.IntervalArray.from_arrays(left, right, found[2]))
    if dtype.startswith("arrow:"):
        import pyarrow as pa

        arrow = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(dtype[6:])))[0].type
        if pa.types.is_time(arrow):
            series = _objects(series, FrameType("Time", items="time"))
        exact = not (pa.types.is_floating(arrow) or pa.types.is_decimal(arrow))
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(series).cast(arrow, safe=exact)))
    with np.errstate(all="ignore"):
        cast = series.astype(dtype)
    if cast.dtype.kind in "iub" and not cast.astype(float).equals(series.astype(float)):
        return series
    return cast if cast.dtype.kind != "f" or not np.isinf(cast).any() else series


def _objects(series: Any, kind: FrameType) -> Any:
    import pandas as pd

    readers: dict[str, Any] = {
        "date": dt.date.fromisoformat,
        "time": dt.time.fromisoformat,
        "datetime": dt.datetime.fromisoformat,
        "timedelta": lambda text: pd.Timedelta(text).to_pytimedelta(),
        "Timestamp": pd.Timestamp,
        "Timedelta": pd.Timedelta,
        "Decimal": Decimal,
        "int": lambda number: int(number) if float(number) % 1 == 0 else number,
    }
    others = {str(item): item for item in kind.categories}
    read = readers.get(kind.items, lambda item: others.get(item, item))
    items = {item: read(item) for item in series.dropna().unique().tolist()}
    return pd.Series(list(map(items.get, series.tolist())), dtype=object)


def cast_polars(series: Any, kind: FrameType | None) -> Any:
    """The series in this type, if that changes no value."""
    import polars as pl

    dtype: Any = getattr(pl.datatypes, kind.name, None) if kind else None
    if kind is None or dtype is None or (series.dtype == pl.String) != _holds_text(kind):
        return series
    if dtype == pl.Enum:
        dtype = pl.Enum(list(map(str, kind.categories)))
    elif kind.name in ("Datetime", "Duration") and series.dtype == dtype:
        return series.dt.cast_time_unit(
            kind.arguments[0].replace("s", "ms", kind.arguments == ["s"])
        )
    elif dtype == pl.Decimal:
        dtype = pl.Decimal(*kind.arguments)
    elif not (dtype.is_numeric() or kind.is_categorical):
        return series
    cast = series.cast(dtype, strict=False)
    is_exact = not dtype.is_integer() or cast.cast(series.dtype).equals(series)
    return cast if is_exact and cast.count() == series.count() else series


def _holds_text(kind: FrameType) -> bool:
    return kind.is_categorical or getattr(nw, kind.name, None) in (nw.String, nw.Object)
