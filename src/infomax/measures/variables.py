"""Whatever a caller passes as a variable, as columns of floats that know what they hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator

from infomax.aliases import Array
from infomax.filters.density.columns import Column, profile
from infomax.filters.density.layout import Layout
from infomax.filters.density.schema import infer_columns, to_cells
from infomax.filters.density.sources import Field, Source, read_source

_FEW_VALUES = 20
_ROWS_A_VALUE = 50
_EXACT_IN_FLOAT = 2**52  # Long serial numbers are counted from their least, or they would merge.
_SAMPLED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: Array  # Labels are numbered, and blanks are NaN.
    is_label: bool  # Its values have no order.

    def take(self, rows: Array) -> "Variable":
        return replace(self, values=self.values[rows])

    @cached_property
    def order(self) -> Array:
        return np.argsort(self.values)

    @cached_property
    def codes(self) -> Array:
        """Each value's place among the distinct values."""
        ordered, codes = self.values[self.order], np.empty(len(self.values), np.int64)
        codes[self.order] = np.cumsum(np.r_[False, ordered[1:] != ordered[:-1]])
        return codes

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes)

    @cached_property
    def is_whole(self) -> bool:
        return bool((self.values == np.round(self.values)).all())

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it takes labels, whole numbers, or a few values again and again."""
        few = len(self.counts) <= max(1, min(_FEW_VALUES, len(self.values) / 2))
        return self.is_label or few or self.is_whole

    @cached_property
    def column(self) -> Column:
        """The grid and point masses of its numbers."""
        found = profile(self.values, float(np.median(self.counts)), find_ties=True)
        return Column(self.name, "rounded" if found["step"] else "continuous", "float", **found)

    def normal_scores(self, rng: np.random.Generator) -> Array:
        """Ranks on a normal scale. Ties are broken at random, which changes no information."""
        n, order = len(self.values), self.order
        if len(self.counts) < n:
            order = np.argsort(self.codes + 0.5 * rng.random(n))
        scores = np.empty(n)
        scores[order] = _normal_quantiles(n)
        return scores


@lru_cache(maxsize=1)
def _normal_quantiles(n: int) -> Array:
    return ndtri((np.arange(n) + 0.5) / n)


def read_variables(x: Any, name: str) -> list[Variable]:
    """The columns of a list, array, series or frame. `name` stands for it in messages."""
    source = _read(x, name)
    cells = np.asarray(source.rows.collect(), np.float64)
    named = source.container is not None
    fields = [
        field if named else field._replace(name=name + f"[{j}]" * (cells.shape[1] > 1))
        for j, field in enumerate(source.fields)
    ]
    return [_variable(field, values) for field, values in zip(fields, cells.T, strict=True)]


def read_table(
    table: Any, kinds: Mapping[Any, str] | None, rng: np.random.Generator
) -> dict[str, Variable | None]:
    """Every column by name, as a model would read it: None for identifiers and free text."""
    source = _read(table, "The table")
    columns = infer_columns(source, source.rows.sample(_SAMPLED_ROWS, rng), kinds)
    kept = [column for column in columns if column.kind != "ignored"]
    cells = to_cells(source, kept).collect(8192).T.copy()
    variables: dict[str, Variable | None] = dict.fromkeys(column.name for column in columns)
    for column, values in zip(kept, cells, strict=True):
        variables[column.name] = Variable(column.name, values, column.is_labelled)
    return variables


def joint_codes(variables: list[Variable]) -> Array:
    """A number for each distinct combination of values, counting from 0."""
    codes = variables[0].codes
    for variable in variables[1:]:
        codes = codes * len(variable.counts) + variable.codes
        if codes.max() < 4 * len(codes):
            codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
        else:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def as_labels(variables: list[Variable]) -> list[bool]:
    """Labels, and numbers with so few values that every combination of them has many rows."""
    apart = [variable.is_label for variable in variables]
    cells = math.prod(len(variable.counts) for variable in variables if variable.is_label)
    for j in np.argsort([len(variable.counts) for variable in variables], kind="stable"):
        size, n = len(variables[j].counts), len(variables[j].values)
        crowded = size <= _FEW_VALUES and cells * size * _ROWS_A_VALUE <= n
        if not apart[j] and variables[j].is_discrete and (size <= 2 or crowded):
            apart[j], cells = True, cells * size
    return apart


def spread_numbers(variables: list[Variable], rng: np.random.Generator) -> tuple[Array, Array]:
    """The values spread over the room that ties share, and the log of what turns their density
    into the probability of discrete values and point masses."""
    columns, log_stretch = [], np.zeros(len(variables[0].values))
    for variable in variables:
        if variable.is_discrete and len(variable.counts) <= _FEW_VALUES:
            variable = Variable(variable.name, variable.codes.astype(float), False)
        column = variable.column
        opened = Layout([column]).open(variable.values[:, None])
        values = opened.spread(rng).numbers[:, 0]
        if not column.step and len(variable.counts) < len(values):
            values = _part_twins(values, rng)
        columns.append(values)
        log_stretch += opened.log_stretch + (
            math.log(column.step or 1) if variable.is_discrete else 0
        )
    return np.stack(columns, axis=1), log_stretch


def _part_twins(values: Array, rng: np.random.Generator) -> Array:
    """Spread values that tie on no grid between the midpoints to their neighbours."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = np.gradient(distinct) * (counts > 1)
    return values + room[which] * (rng.random(len(values)) - 0.5)


def _read(x: Any, name: str) -> Source:
    native = nw.from_native(x, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.Series):
        native = native.alias(str(native.name or name)).to_frame()
    if isinstance(native, nw.DataFrame):
        whole = (c for c in native.iter_columns() if c.dtype.is_integer() and c.count())
        huge = [c - c.min() for c in whole if c.min() > _EXACT_IN_FLOAT]
        x = (native.with_columns(huge) if huge else native).to_native()
    else:
        x = _as_array(x, name)
    if len(x) < 2 or not x.shape[1]:
        raise ValueError(f"{name} needs at least 2 rows and a column, but has shape {x.shape}.")
    try:
        return read_source(BaseEstimator(), x, reset=True)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _as_array(x: Any, name: str) -> Array:
    if np.ma.isMaskedArray(x):
        x = x.tolist()
    try:
        array = np.asarray(list(x) if isinstance(x, str) else x)
    except ValueError as error:
        raise ValueError(f"The rows of {name} are not all of one length.") from error
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must hold a value or a row for each observation, but has {array.ndim} "
            "dimensions. Pass a list, an array, a series or a frame."
        )
    if array.dtype.kind in "US" and isinstance(x, list | tuple):
        array = np.asarray(x, object)  # Numbers and blanks beside text stay what they are.
    elif array.dtype.kind in "mM":
        array = np.where(np.isnat(array), np.nan, array.astype(np.int64))
    elif array.dtype.kind in "iu" and array.size:
        least = array.min(0)
        array = array - least * (least > _EXACT_IN_FLOAT)
    return array[:, None] if array.ndim == 1 else array


def _variable(field: Field, values: Array) -> Variable:
    if field.storage != "text":
        return Variable(field.name, values.copy(), field.is_categorical)
    words = field.vocabulary
    if not field.is_categorical and len(words) > _FEW_VALUES and any("." in w for w in words):
        try:  # NumPy turns numbers into text when it stacks them beside labels.
            numbers = np.array([*words, "nan"], np.float64)
            return Variable(field.name, numbers[np.nan_to_num(values, nan=-1).astype(int)], False)
        except ValueError:
            pass
    return Variable(field.name, values.copy(), True)
