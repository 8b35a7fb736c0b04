"""Deciding what each given column is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from infomax.columns.cells import TIMES, by_name, parse_words
from infomax.columns.frames_in import Field, TypedTable, spelt_as, survey_of
from infomax.columns.fresh_identifiers import MOST_STUDIED, learn_form
from infomax.columns.grids import (
    meant_decimals,
    profile,
    without_dust,
    without_zero_dust,
    zero_dust,
)
from infomax.columns.identifiers import are_long_codes, is_identifier, role_of_text
from infomax.columns.kinds import IDENTIFIER, MAX_COLUMNS, MAX_LABELS, Column
from infomax.columns.local_days import are_midnights, to_days
from infomax.columns.text.shapes import witnesses
from infomax.columns.text.spelling import VALUE_BLANKS, Spelling
from infomax.columns.text.survey import DECLARED
from infomax.columns.text.times import SECONDS_A_DAY, latest_year
from infomax.columns.text.writing import with_template
from infomax.columns.traits import find_traits
from infomax.columns.twins import first_twins
from infomax.core.aliases import Array
from infomax.core.choices import KINDS
from infomax.core.messages import listed
from infomax.core.parallel import parallel_map
from infomax.core.parameters import check_choice
from infomax.rows.blocks import Rows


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
    labels = dict(zip(numbered, _distinct(source.rows, numbered, MAX_LABELS), strict=True))
    spelt = spellings(source.fields, chosen)

    def infer(j: int) -> Column:
        field, kind = source.fields[j], chosen.get(names[j])
        values = sample[~np.isnan(sample[:, j]), j].astype(np.float64)
        share = min(len(sample) / source.rows.n_rows, 1)
        if j in spelt:
            field, values = _read_words(source, j, spelt[j], values, share < 1)
        if role := _role(field, values, kind, share, bool(source.container)):
            return _set_aside(source, j, field, values, role, len(sample))
        if field.storage == "text" or j in labels:
            found = _labelled(
                field, labels[j].tolist() if j in labels else [*field.vocabulary], kind
            )
        else:
            found = _measured(field, values, kind, copies)
        spelling = found.spelling or field.spelling
        return replace(
            found, frame_type=field.frame_type, spelling=spelling, is_spelt=bool(field.spelling)
        )

    columns = parallel_map(infer, range(len(names)))
    if all(column.kind == "ignored" for column in columns):
        raise ValueError(
            f"No column is left to model: {listed(names, str)} hold identifiers or free text, "
            "or were set aside."
        )
    identifiers = [j for j, column in enumerate(columns) if column.role == IDENTIFIER]
    for j in find_traits(sample, identifiers):
        if columns[j].kind != "ignored":
            columns[j] = replace(
                columns[j], is_trait=True, masses=[], mass_widths=[], levels=[], recurring=[]
            )
    return columns


def spellings(fields: list[Field], kinds: Mapping[str, str]) -> dict[int, Spelling]:
    """By position, how the fields of text that hold numbers, dates or times spell them."""
    texts = {j: field for j, field in enumerate(fields) if field.storage == "text"}
    survey, found = survey_of(texts.values()), {}
    for j, field in texts.items():
        kind = kinds.get(field.name)
        if kind in DECLARED or not (kind or field.is_categorical):
            spelling = spelt_as(field, DECLARED.get(kind or ""), survey)
            if spelling.type != "text":
                found[j] = with_template(spelling, field.vocabulary)
    return found


def as_values(field: Field, spelling: Spelling) -> Field:
    """The field that text becomes once it is read."""
    storage = "duration" if spelling.type == "time" else spelling.type
    return Field(field.name, storage, frame_type=field.frame_type, spelling=spelling)


def _read_words(
    source: TypedTable, j: int, spelling: Spelling, positions: Array, with_ends: bool
) -> tuple[Field, Array]:
    table = parse_words(source, j, spelling)
    values = table[positions.astype(int)]
    if with_ends:  # The first and last words are not the least and greatest values.
        values = np.r_[values, np.setdiff1d([np.fmin.reduce(table), np.fmax.reduce(table)], values)]
    return as_values(source.fields[j], spelling), values[~np.isnan(values)]


def _role(field: Field, values: Array, kind: str | None, share: float, is_named: bool) -> str:
    """Why a column is not modelled, if it is not."""
    is_long = is_named and field.storage == "integer" and are_long_codes(values)
    if is_long and kind == "category":
        raise ValueError(
            f"Column {field.name!r} holds codes too long to keep as numbers. Convert it to text."
        )
    if kind:
        return kind if kind in ("ignored", IDENTIFIER) else ""
    if field.storage == "text":
        return role_of_text(field.name, field.vocabulary, np.array(field.counts))
    is_number = is_named and field.storage in ("integer", "float")
    return IDENTIFIER if is_long or (is_number and is_identifier(field.name, values, share)) else ""


def _set_aside(
    source: TypedTable, j: int, field: Field, values: Array, role: str, sampled: int
) -> Column:
    """An ignored column, which keeps its type and none of its values."""
    given, kind = source.fields[j], field.frame_type and replace(field.frame_type, categories=[])
    storage = "text" if field.spelling else field.storage
    column = Column(field.name, "ignored", storage, field.time_zone, frame_type=kind)
    if role != IDENTIFIER:
        return replace(column, role="" if role == "ignored" else role)
    if storage in (*TIMES, "boolean") or (given.storage != "text" and (values % 1).any()):
        raise ValueError(
            f"Column {field.name!r} cannot be an identifier. Give it the kind 'ignored'."
        )
    rows, present = source.rows.n_rows, len(values) / sampled
    if given.storage == "text":
        texts = [word for word in given.vocabulary if word.strip() not in VALUE_BLANKS]
        present = 1.0 if given.is_thinned else sum(given.counts) / rows
        each = float(np.mean(given.counts)) if texts else 1.0
    else:
        distinct = np.unique(values)
        if sampled < rows:
            distinct = np.union1d(distinct, _distinct(source.rows, [j], MOST_STUDIED)[0])
        texts = [str(int(value)) for value in distinct.tolist()]
        is_unique = len(np.unique(values)) >= 0.99 * len(values) or are_long_codes(values)
        each = 1.0 if is_unique else max(present * rows / len(texts), 1.0)
    are_all = len(texts) <= MOST_STUDIED and not given.is_thinned
    if len(texts) > MOST_STUDIED:
        texts = [*texts[:: 1 + len(texts) // MAX_LABELS], *witnesses(texts)]
    form = learn_form(texts, are_all, each, max(1 - present, 0)) if texts else None
    return replace(column, role=role, form=form)


def _numbers_are_labels(field: Field, kind: str | None) -> bool:
    by_type = kind is None and (field.storage == "boolean" or field.is_categorical)
    return field.storage != "text" and (kind == "category" or by_type)


def _distinct(rows: Rows, columns: list[int], limit: int) -> list[Array]:
    """The values in each of these columns over all the rows, up to one more than the limit."""

    def values(block: Array) -> list[Array]:
        found = (np.unique(block[:, j]).astype(np.float64) for j in columns)
        return [column[~np.isnan(column)] for column in found]

    def unite(first: list[Array], second: list[Array]) -> list[Array]:
        return [np.union1d(a, b)[: limit + 1] for a, b in zip(first, second, strict=True)]

    return rows.reduce(values, unite, 2**15) if columns else []


def _measured(field: Field, values: Array, kind: str | None, copies: float) -> Column:
    name, storage = field.name, field.storage
    if kind == "constant" or not len(values) or values.min() == values.max():
        distinct, counts = np.unique(values, return_counts=True)
        return Column(
            name, "constant", storage, field.time_zone, distinct[counts.argsort()[-1:]].tolist()
        )
    if kind == "date" and storage not in TIMES:
        raise ValueError(f"Column {name!r} holds numbers, not dates.")
    if storage == "datetime" and (zone := field.time_zone) and are_midnights(values, zone):
        storage, values = "date", to_days(values, zone)
    places, is_single = (
        meant_decimals(values) if storage == "float" and kind != "continuous" else (None, False)
    )
    if places is not None and np.ptp(meant := without_dust(values, places, is_single)):
        found = profile(meant, copies, find_ties=True)
        found.update(decimals=places, recurring=[], dust="float32" if is_single else "arithmetic")
    else:
        floor = zero_dust(values) if storage == "float" else 0.0
        found = profile(without_zero_dust(values, floor), copies, find_ties=kind != "continuous")
        found.update(zero_dust=floor)
    if storage == "datetime" and found["step"] <= 1:
        for unit in (60, 3600, SECONDS_A_DAY):
            if not ((values - values[0]) % unit).any():
                found.update(step=float(unit), origin=float(values[0]))
    if kind == "rounded" and not found["step"]:
        raise ValueError(f"Column {name!r} cannot be rounded: its values lie on no regular grid.")
    kind = "date" if storage in TIMES else "rounded" if found["step"] else "continuous"
    spelling = field.spelling or Spelling(storage)
    least, most = field.frame_type.limits if field.frame_type else (-np.inf, np.inf)
    if spelling.type == "time" or (field.frame_type and field.frame_type.name == "Time"):
        spelling, least, most = (
            replace(spelling, type="time"),
            0,
            SECONDS_A_DAY - (found["step"] or 1),
        )
    found.update(low=max(found["low"], least), high=min(found["high"], max(most, values.max())))
    if storage in ("date", "datetime"):
        spelling = replace(
            spelling, last_year=_last_year(values / (1 if storage == "date" else SECONDS_A_DAY))
        )
    return Column(name, kind, storage, field.time_zone, spelling=spelling, **found)


def _last_year(days: Array) -> int:
    """Of the hundred years in which new dates are placed if they give only two digits."""
    first, middle, last = (
        (1970 + np.quantile(days, [0.01, 0.5, 0.99]) // 365.2425).astype(int).tolist()
    )
    return max(min((first + last) // 2 + 50, latest_year()), middle)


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
