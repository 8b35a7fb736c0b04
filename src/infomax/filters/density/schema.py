"""Deciding what each given column is, and turning given values into a model's cells."""

import datetime as dt
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from infomax.aliases import Array
from infomax.blocks import Rows
from infomax.filters.density.columns import (
    KINDS,
    MAX_COLUMNS,
    MAX_LABELS,
    Column,
    is_free_text,
    is_identifier,
    profile,
)
from infomax.filters.density.mixture import UNSEEN
from infomax.filters.density.sources import EXACT_INTEGERS, SECONDS_A_DAY, Field, Source, read_given
from infomax.inputs import check_choice
from infomax.parallel import parallel_map
from infomax.parts import RowError

_TIMES = ("date", "datetime", "duration")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_FEW_LABELS = 20


def first_twins(values: Array) -> Array:
    """For each row, the position of the first row that equals it."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float64).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    hashes = (bits ^ bits >> np.uint64(32)) @ (2 * multipliers + 1)
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    return first[which]


def infer_columns(source: Source, sample: Array, kinds: Mapping[Any, str] | None) -> list[Column]:
    """Describe each field from a sample of the rows. `kinds` overrides by name or position."""
    names = [field.name for field in source.fields]
    if not 0 < len(names) <= MAX_COLUMNS:
        raise ValueError(
            f"The table has {len(names):,} columns; it needs from 1 to {MAX_COLUMNS:,}."
        )
    chosen = by_name(kinds or {}, names)
    for name, kind in chosen.items():
        check_choice(f"The kind of {name!r}", kind, KINDS)
    repeats = np.bincount(first_twins(sample))
    copies = float(np.median(repeats[repeats > 0]))
    numbered = [
        j for j, f in enumerate(source.fields) if _numbers_are_labels(f, chosen.get(f.name))
    ]
    labels = dict(zip(numbered, _distinct(source.rows, numbered), strict=True))

    def infer(j: int) -> Column:
        kind = chosen.get(names[j])
        if source.container and _holds_long_codes(source.fields[j], sample[:, j], kind):
            return Column(names[j], "ignored", "integer")
        if j in labels:
            return _labelled(source.fields[j], labels[j].tolist(), kind)
        return _infer(source, j, sample[:, j].astype(np.float64), kind, copies)

    columns = parallel_map(infer, range(len(names)))
    if all(column.kind == "ignored" for column in columns):
        raise ValueError(
            f"No column is left to model: {', '.join(names[:10])} hold identifiers or free text, "
            "or were set aside."
        )
    return columns


def _holds_long_codes(field: Field, values: Array, kind: str | None) -> bool:
    """Whether whole numbers are too long for a float, so that they would come back altered."""
    if field.storage != "integer" or not (np.abs(values) > EXACT_INTEGERS).any():
        return False
    if kind == "category":
        raise ValueError(
            f"Column {field.name!r} holds codes too long to keep as numbers. Convert it to text."
        )
    return kind is None


def _numbers_are_labels(field: Field, kind: str | None) -> bool:
    by_type = kind is None and (field.storage == "boolean" or field.is_categorical)
    return field.storage != "text" and (kind == "category" or by_type)


def _distinct(rows: Rows, columns: list[int]) -> list[Array]:
    """The values in each of these columns over all the rows, up to one more than the limit."""

    def values(block: Array) -> list[Array]:
        found = (np.unique(block[:, j]).astype(np.float64) for j in columns)
        return [column[~np.isnan(column)] for column in found]

    def unite(first: list[Array], second: list[Array]) -> list[Array]:
        return [np.union1d(a, b)[: MAX_LABELS + 1] for a, b in zip(first, second, strict=True)]

    return rows.reduce(values, unite, 2**15) if columns else []


def by_name(settings: Mapping[Any, Any], names: list[str]) -> dict[str, Any]:
    named = {}
    for key, setting in settings.items():
        name = names[key] if isinstance(key, int | np.integer) and 0 <= key < len(names) else key
        if name not in names:
            listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
            raise ValueError(f"There is no column {key!r}. The columns are {listed}.")
        named[name] = setting
    return named


def _infer(source: Source, j: int, values: Array, kind: str | None, copies: float) -> Column:
    field, values = source.fields[j], values[~np.isnan(values)]
    name, storage = field.name, field.storage
    if kind == "ignored":
        return Column(name, kind, storage)
    if storage == "text":
        words = field.vocabulary
        storage = meaning_of_text(field, kind)
        if storage == "text":
            if kind is None and is_free_text(np.bincount(values.astype(int), minlength=len(words))):
                return Column(name, "ignored", storage)
            return _labelled(field, list(words), kind)
        values = _parse(source, j, storage)[values.astype(int)]
    if kind == "constant" or not len(values) or values.min() == values.max():
        distinct, counts = np.unique(values, return_counts=True)
        return Column(
            name, "constant", storage, field.time_zone, distinct[counts.argsort()[-1:]].tolist()
        )
    if kind is None and storage not in _TIMES and source.container and is_identifier(name, values):
        return Column(name, "ignored", storage)
    if kind == "date" and storage not in _TIMES:
        raise ValueError(f"Column {name!r} holds numbers, not dates.")
    found = profile(values, copies, find_ties=kind != "continuous")
    if storage == "datetime" and found["step"] <= 1:
        for unit in (60, 3600, SECONDS_A_DAY):
            if not ((values - values[0]) % unit).any():
                found.update(step=float(unit), origin=float(values[0]))
    if kind == "rounded" and not found["step"]:
        raise ValueError(f"Column {name!r} cannot be rounded: its values lie on no regular grid.")
    kind = "date" if storage in _TIMES else "rounded" if found["step"] else "continuous"
    return Column(name, kind, storage, field.time_zone, **found)


def _labelled(field: Field, labels: list[Any], kind: str | None) -> Column:
    if len(labels) > MAX_LABELS:
        raise ValueError(
            f"Column {field.name!r} has more labels than the limit of {MAX_LABELS:,}. "
            "Merge the rare ones or leave it out."
        )
    if kind == "constant" and len(labels) > 1:
        raise ValueError(f"Column {field.name!r} is not constant: it has {len(labels)} labels.")
    kind = "category" if len(labels) > 1 else "constant"
    return Column(field.name, kind, field.storage, field.time_zone, labels)


def _number(word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in word else math.nan


def _seconds(word: str) -> float:
    try:
        moment = dt.datetime.fromisoformat(word.strip())
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def meaning_of_text(field: Field, kind: str | None) -> str:
    """The storage of text that spells numbers or ISO dates, and otherwise "text"."""
    if kind in ("category", "constant") or (kind is None and field.is_categorical):
        return "text"
    words = field.vocabulary[:: max(1, len(field.vocabulary) // 1000)]
    dates = [word for word in words if _ISO_DATE.fullmatch(word.strip())]
    if kind == "date" or (kind is None and len(dates) > 0.9 * len(words)):
        return "date" if all(len(word.strip()) == 10 for word in dates) else "datetime"
    numerals = [word for word in words if not math.isnan(_number(word))]
    # Leading zeros, or more digits than a float holds, mark codes and not quantities.
    padded = any(re.match(r"0\d|\d{16}", word) for word in numerals)
    spelt = len(words) > _FEW_LABELS and len(numerals) > 0.9 * len(words) and not padded
    return "float" if kind or spelt else "text"


def unseen_values(source: Source, column: Column, limit: int) -> list[str]:
    """The first few values of a labelled column that are not among its labels, as text."""
    j = [field.name for field in source.fields].index(column.name)
    convert, words = _converter(source, j, column), source.fields[j].vocabulary
    assert convert is not None

    def unseen(block: Array) -> Array:
        values = np.unique(block[~np.isnan(block[:, j]), j]).astype(np.float64)
        return values[convert(values) == UNSEEN][:limit]

    values = source.rows.reduce(unseen, lambda a, b: np.union1d(a, b)[:limit], 2**15)
    return [repr(words[int(value)]) if words else f"{value:g}" for value in values]


def _parse(source: Source, j: int, storage: str) -> Array:
    """The number that each word of a text field spells."""
    field = source.fields[j]
    values = np.array(list(map(_seconds if storage in _TIMES else _number, field.vocabulary)))
    if np.isnan(values).any():
        faulty = np.flatnonzero(np.isnan(values))
        first = source.rows.find(lambda block: np.isin(block[:, j], faulty))[1]
        raise RowError(
            f"{field.vocabulary[int(source.rows.take(first)[0, j])]!r} in",
            int(first[0]),
            f", column {field.name!r} is not a {'date' if storage in _TIMES else 'number'}. "
            "Correct it or leave it blank; or, if the column holds labels, give it the kind "
            "'category'.",
        )
    return values / SECONDS_A_DAY if storage == "date" else values


def to_cells(source: Source, columns: list[Column]) -> Rows:
    """The source's rows as cells of these columns."""
    place = {field.name: j for j, field in enumerate(source.fields)}
    order = [place[column.name] for column in columns]
    converters = {
        a: convert
        for a, column in enumerate(columns)
        if (convert := _converter(source, order[a], column))
    }

    def convert_block(block: Array) -> Array:
        cells = np.array(block[:, order], np.float64, order="C")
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
            listed = ", ".join(map(repr, column.labels[:20])) + ", ..." * (len(column.labels) > 20)
            raise ValueError(
                f"Column {column.name!r} was never {given[column.name]!r}. Its labels are {listed}."
            )
    return cells


def _converter(source: Source, j: int, column: Column) -> Callable[[Array], Array] | None:
    field = source.fields[j]
    if column.storage in ("date", "datetime") and field.storage in ("integer", "float"):
        return functools.partial(_refuse_as_dates, column.name)
    if field.storage != "text":
        scale = {("date", "datetime"): SECONDS_A_DAY, ("datetime", "date"): 1 / SECONDS_A_DAY}.get(
            (field.storage, column.storage), 1
        )
        if column.is_labelled:
            return lambda values: _positions(column, values * scale)
        return None if scale == 1 else lambda values: values * scale
    if column.storage == "text":
        place = {label: position for position, label in enumerate(column.labels)}
        table = np.array([place.get(word, UNSEEN) for word in field.vocabulary])
    elif column.is_labelled:
        truth = {"true": "1", "false": "0"}
        read = _seconds if column.storage in _TIMES else _number
        values = np.array([read(truth.get(word.lower(), word)) for word in field.vocabulary])
        table = _positions(column, values / (SECONDS_A_DAY if column.storage == "date" else 1))
    else:
        table = _parse(source, j, column.storage)
    return lambda positions: table[positions.astype(np.int64)]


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
    labels = np.array([_number(str(label)) for label in column.labels] + [np.nan])
    order = np.argsort(labels, kind="stable")
    nearest = order[np.minimum(np.searchsorted(labels[order], values), len(order) - 1)]
    return np.where(labels[nearest] == values, nearest, UNSEEN)
