"""Frames that come in parts, as rows of floats. Each part is read as a frame in memory is."""

import heapq
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.cells import by_name, to_cells
from infomax.columns.frames_in import Field, TypedTable, read_frame
from infomax.columns.inference import meaning_of_text
from infomax.columns.kinds import MAX_LABELS, Column
from infomax.core.aliases import Array
from infomax.rows.blocks import Rows
from infomax.rows.partitions import PartitionRows, Partitions

_NUMBERS = ("boolean", "integer", "float")


def survey(parts: Partitions, names: list[str], kinds: Mapping[Any, str] | None) -> TypedTable:
    """The parts, whose columns have these names, as one source with every label of every part."""
    template = read_frame(parts.template, names)
    chosen, labels = by_name(kinds or {}, names), list(parts.template.columns)
    fields = template.fields
    # An empty column of objects or categories reads as text, whatever the parts hold.
    if texts := [j for j, field in enumerate(fields) if field.storage == "text"]:
        parts.count()
        text_names = [names[j] for j in texts]
        found = parts.select([labels[j] for j in texts]).fold(
            lambda part, _: list(map(_thinned, read_frame(part, text_names).fields)),
            lambda first, second: list(map(_merge, first, second)),
        )
        for j, field in zip(texts, found, strict=True):
            if len(field.vocabulary) > MAX_LABELS:
                storage = meaning_of_text(field, chosen.get(field.name))
                field = field if storage == "text" else Field(field.name, storage)
            fields[j] = field

    # Free text is not read again: that its words are too many is all that matters.
    read = [j for j, field in enumerate(fields) if len(field.vocabulary) <= MAX_LABELS]
    columns = [_as_given(fields[j]) for j in read]
    rows = part_cells(parts.select([labels[j] for j in read or [0]]), columns)
    width = len(fields)

    def widen(block: Array) -> Array:
        values = np.full((len(block), width), np.nan)
        values[:, read] = block
        return values

    return TypedTable(fields, rows if len(read) == width else rows.map(widen), template.container)


def part_cells(
    parts: Partitions,
    columns: list[Column],
    convert: Callable[[TypedTable, list[Column]], Rows] = to_cells,
) -> Rows:
    """The cells of parts that have just these columns, in this order."""
    names = [column.name for column in columns]

    def read(part: Any) -> Array:
        return convert(read_frame(part, names), columns).collect(8192)

    return PartitionRows(parts, read, np.zeros((1, len(columns))))


def holds_frames(parts: Any) -> bool:
    return isinstance(parts, Partitions) and nw.dependencies.is_into_dataframe(parts.template)


def _as_given(field: Field) -> Column:
    kind = "category" if field.storage == "text" else "continuous"
    return Column(field.name, kind, field.storage, field.time_zone, list(field.vocabulary))


def _thinned(field: Field) -> Field:
    """Of too many words, an even selection that does not depend on the order of the rows."""
    if len(field.vocabulary) <= MAX_LABELS:
        return field
    kept = heapq.nsmallest(MAX_LABELS + 1, field.vocabulary, lambda word: zlib.crc32(word.encode()))
    return field._replace(vocabulary=tuple(sorted(kept)))


def _merge(first: Field, second: Field) -> Field:
    if first.storage == second.storage:
        words = tuple(sorted({*first.vocabulary, *second.vocabulary}))
        return _thinned(first._replace(vocabulary=words))
    for blank, other in ((first, second), (second, first)):
        if blank.storage == "text" and not blank.vocabulary:
            return other
    if first.storage in _NUMBERS and second.storage in _NUMBERS:
        return first._replace(storage="float")
    raise ValueError(
        f"Column {first.name!r} holds {first.storage} values in some partitions and "
        f"{second.storage} in others. Give it one type, with astype."
    )
