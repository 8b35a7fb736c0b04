"""Turning given values into a model's cells."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from infomax.columns.frames_in import TypedTable, read_given, spelt_as
from infomax.columns.grids import without_zero_dust
from infomax.columns.kinds import UNSEEN, Column
from infomax.columns.local_days import to_days
from infomax.columns.text.labels import matcher
from infomax.columns.text.spelling import FAMILIES, VALUE_BLANKS, Spelling
from infomax.columns.text.times import SECONDS_A_DAY
from infomax.core.aliases import Array
from infomax.core.messages import listed, quoted
from infomax.rows.blocks import Rows
from infomax.rows.partitions import RowError

TIMES = ("date", "datetime", "duration")


def by_name(settings: Mapping[Any, Any], names: list[str]) -> dict[str, Any]:
    named = {}
    for key, setting in settings.items():
        name = names[key] if isinstance(key, int | np.integer) and 0 <= key < len(names) else key
        if name not in names:
            raise ValueError(
                f"There is no column {key!r}. The columns are {listed(names, str, most=20)}."
            )
        named[name] = setting
    return named


def unseen_values(source: TypedTable, column: Column, limit: int) -> list[str]:
    """The first few values of a labelled column that are not among its labels, as text."""
    j = [field.name for field in source.fields].index(column.name)
    convert, words = _converter(source, j, column), source.fields[j].vocabulary
    assert convert is not None

    def unseen(block: Array) -> Array:
        values = np.unique(block[~np.isnan(block[:, j]), j]).astype(np.float64)
        return values[convert(values) == UNSEEN][:limit]

    values = source.rows.reduce(unseen, lambda a, b: np.union1d(a, b)[:limit], 2**15)
    return [repr(words[int(value)]) if words else f"{value:g}" for value in values]


def parse_words(source: TypedTable, j: int, spelling: Spelling, strict: bool = True) -> Array:
    """The value that each word of a text field spells. If it spells none: an error, or infinity."""
    field = source.fields[j]
    values, faulty = spelling.read(field.vocabulary, VALUE_BLANKS)
    if strict and faulty.any():
        first = source.rows.find(lambda block: np.isin(block[:, j], np.flatnonzero(faulty)))[1]
        raise RowError(
            f"{quoted(field.vocabulary[int(source.rows.take(first)[0, j])])} in",
            int(first[0]),
            f", column {field.name!r} is not {FAMILIES[spelling.type]}. Correct it or leave it "
            "blank; or, if the column holds labels, give it the kind 'category'.",
        )
    return np.where(faulty, np.inf, values / (SECONDS_A_DAY if spelling.type == "date" else 1))


def text_columns(columns: list[Column]) -> set[str]:
    return {column.name for column in columns if column.storage == "text"}


def to_cells(source: TypedTable, columns: list[Column]) -> Rows:
    """The source's rows as cells of these columns."""
    place = {field.name: j for j, field in enumerate(source.fields)}
    order = [place[column.name] for column in columns]
    converters = {
        a: convert
        for a, column in enumerate(columns)
        if (convert := _converter(source, order[a], column))
    }

    is_all = order == list(range(len(source.fields)))

    def convert_block(block: Array) -> Array:
        cells = np.array(block if is_all else block[:, order], np.float64, order="C")
        for a, convert in converters.items():
            present = ~np.isnan(cells[:, a])
            cells[present, a] = convert(cells[present, a])
        return cells

    return source.rows.map(convert_block)


def given_cells(columns: list[Column], given: Mapping[Any, Any], n: int) -> Array:
    """`n` rows of the modelled columns, blank but for the given values."""
    given = by_name(given, [column.name for column in columns])
    modelled = [column for column in columns if column.kind != "ignored"]
    if ignored := given.keys() - {column.name for column in modelled}:
        raise ValueError(
            f"Column {min(ignored)!r} is left out of the model, so it cannot be fixed."
        )
    blanks = {column.name: None for column in modelled}
    cells = to_cells(read_given(blanks | given, n), modelled).collect()
    for column, values in zip(modelled, cells.T, strict=True):
        if column.is_labelled and (values == UNSEEN).any():
            wrong = given[column.name]
            wrong = wrong[int((values == UNSEEN).argmax())] if isinstance(wrong, list) else wrong
            raise ValueError(
                f"Column {column.name!r} was never {wrong!r}. "
                f"Its labels are {listed(column.labels, most=20)}."
            )
    return cells


def _converter(source: TypedTable, j: int, column: Column) -> Callable[[Array], Array] | None:
    field = source.fields[j]
    if column.storage in ("date", "datetime") and field.storage in ("integer", "float"):
        return functools.partial(_refuse_as_dates, column.name)
    if field.storage == "text" and column.storage == "text":
        places = map(matcher(column.labels), field.vocabulary)
        table = np.array([UNSEEN if place is None else place for place in places])
    elif field.storage == "text":
        spelling = spelt_as(field, column.text_spelling)
        table = parse_words(source, j, spelling, strict=not column.is_labelled)
        if convert := _from_values(spelling.type, column):
            table[~np.isnan(table)] = convert(table[~np.isnan(table)])
    else:
        return _from_values(field.storage, column)
    return lambda positions: table[positions.astype(np.int64)]


def _from_values(storage: str, column: Column) -> Callable[[Array], Array] | None:
    if (zone := column.day_zone) and storage != "date":
        return lambda seconds: to_days(seconds, zone)
    scales = {("date", "datetime"): SECONDS_A_DAY, ("datetime", "date"): 1 / SECONDS_A_DAY}
    scale = scales.get((storage, column.storage), 1)
    if column.is_labelled:
        return lambda values: _positions(column, values * scale)
    if column.dust:
        return column.undusted
    if column.zero_dust:
        return functools.partial(without_zero_dust, floor=column.zero_dust)
    return None if scale == 1 else lambda values: values * scale


def _refuse_as_dates(name: str, numbers: Array) -> Array:
    """A wholly blank column may have any type."""
    if len(numbers):
        raise ValueError(
            f"Column {name!r} holds numbers, such as {numbers[0]:.12g}, where the model has dates. "
            "Convert them to dates."
        )
    return numbers


def _positions(column: Column, values: Array) -> Array:
    """Where numbers stand among a column's labels, which may be numerals."""
    labels = (
        np.array([*column.labels, np.nan])
        if column.storage != "text"
        else np.r_[Spelling("float", ".").read(column.labels, frozenset())[0], np.nan]
    )
    order = np.argsort(labels, kind="stable")
    nearest = order[np.minimum(np.searchsorted(labels[order], values), len(order) - 1)]
    return np.where(labels[nearest] == values, nearest, UNSEEN)
