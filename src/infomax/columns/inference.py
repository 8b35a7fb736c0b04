"""Deciding what each given column is."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from infomax.columns.cells import TIMES, by_name, parse_words, read_number
from infomax.columns.frames_in import EXACT_INTEGERS, SECONDS_A_DAY, Field, TypedTable
from infomax.columns.grids import profile
from infomax.columns.kinds import (
    MAX_COLUMNS,
    MAX_LABELS,
    Column,
    is_free_text,
    is_identifier,
)
from infomax.columns.local_days import are_midnights, to_days
from infomax.core.aliases import Array
from infomax.core.choices import KINDS
from infomax.core.messages import listed
from infomax.core.parallel import parallel_map
from infomax.core.parameters import check_choice
from infomax.rows.blocks import Rows

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_FEW_LABELS = 20


def first_twins(values: Array) -> Array:
    """For each row, the position of the first row that equals it."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float64).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    hashes = (bits ^ bits >> np.uint64(32)) @ (2 * multipliers + 1)
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    return first[which]


def infer_columns(
    source: TypedTable, sample: Array, kinds: Mapping[Any, str] | None
) -> list[Column]:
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
            f"No column is left to model: {listed(names, str)} hold identifiers or free text, "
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


def _infer(source: TypedTable, j: int, values: Array, kind: str | None, copies: float) -> Column:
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
        values = parse_words(source, j, storage)[values.astype(int)]
    if kind == "constant" or not len(values) or values.min() == values.max():
        distinct, counts = np.unique(values, return_counts=True)
        return Column(
            name, "constant", storage, field.time_zone, distinct[counts.argsort()[-1:]].tolist()
        )
    if kind is None and storage not in TIMES and source.container and is_identifier(name, values):
        return Column(name, "ignored", storage)
    if kind == "date" and storage not in TIMES:
        raise ValueError(f"Column {name!r} holds numbers, not dates.")
    if storage == "datetime" and (zone := field.time_zone) and are_midnights(values, zone):
        storage, values = "date", to_days(values, zone)
    found = profile(values, copies, find_ties=kind != "continuous")
    if storage == "datetime" and found["step"] <= 1:
        for unit in (60, 3600, SECONDS_A_DAY):
            if not ((values - values[0]) % unit).any():
                found.update(step=float(unit), origin=float(values[0]))
    if kind == "rounded" and not found["step"]:
        raise ValueError(f"Column {name!r} cannot be rounded: its values lie on no regular grid.")
    kind = "date" if storage in TIMES else "rounded" if found["step"] else "continuous"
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


def meaning_of_text(field: Field, kind: str | None) -> str:
    """The storage of text that spells numbers or ISO dates, and otherwise "text"."""
    if kind in ("category", "constant") or (kind is None and field.is_categorical):
        return "text"
    words = field.vocabulary[:: max(1, len(field.vocabulary) // 1000)]
    dates = [word for word in words if _ISO_DATE.fullmatch(word.strip())]
    if kind == "date" or (kind is None and len(dates) > 0.9 * len(words)):
        return "date" if all(len(word.strip()) == 10 for word in dates) else "datetime"
    numerals = [word for word in words if not math.isnan(read_number(word))]
    # Leading zeros, or more digits than a float holds, mark codes and not quantities.
    padded = any(re.match(r"0\d|\d{16}", word) for word in numerals)
    spelt = len(words) > _FEW_LABELS and len(numerals) > 0.9 * len(words) and not padded
    return "float" if kind or spelt else "text"
