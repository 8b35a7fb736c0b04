"""Frames that come in parts, as rows of floats. Each part is read as a frame in memory is."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.cells import by_name, text_columns, to_cells
from infomax.columns.frames_in import Field, TypedTable, read_frame
from infomax.columns.inference import as_values, spellings
from infomax.columns.kinds import MAX_LABELS, NUMERIC_STORAGES, UNSEEN, Column
from infomax.columns.text.shapes import witnesses
from infomax.core.aliases import Array
from infomax.rows.blocks import Rows
from infomax.rows.partitions import PartitionRows, Partitions


def read_partitions(
    parts: Partitions, names: list[str], kinds: Mapping[Any, str] | None
) -> TypedTable:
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
            fields[j] = field
        for j, spelling in spellings(fields, chosen).items():
            fields[j] = as_values(fields[j], spelling)

    # Free text is not read again, unless its words repeat and so may name people with many rows.
    read = [j for j, f in enumerate(fields) if not f.is_thinned or np.mean(f.counts) > 1.5]
    columns = [_as_given(fields[j]) for j in read]
    rows = part_cells(parts.select([labels[j] for j in read or [0]]), columns)
    width, thinned = len(fields), [j for j in read if fields[j].is_thinned]

    def widen(block: Array) -> Array:
        values = np.full((len(block), width), np.nan)
        values[:, read] = block
        values[:, thinned] = np.where(values[:, thinned] == UNSEEN, np.nan, values[:, thinned])
        return values

    is_whole = len(read) == width and not thinned
    return TypedTable(fields, rows if is_whole else rows.map(widen), template.container)


def part_cells(
    parts: Partitions,
    columns: list[Column],
    convert: Callable[[TypedTable, list[Column]], Rows] = to_cells,
) -> Rows:
    """The cells of parts that have just these columns, in this order."""
    names = [column.name for column in columns]

    def read(part: Any) -> Array:
        return convert(read_frame(part, names, text_columns(columns)), columns).collect(8192)

    return PartitionRows(parts, read, np.zeros((1, len(columns))))


def holds_frames(parts: Any) -> bool:
    return isinstance(parts, Partitions) and nw.dependencies.is_into_dataframe(parts.template)


def _as_given(field: Field) -> Column:
    kind, labels = "category" if field.storage == "text" else "continuous", list(field.vocabulary)
    return Column(field.name, kind, field.storage, field.time_zone, labels, spelling=field.spelling)


def _thinned(field: Field) -> Field:
    """Of too many words, an even selection that does not depend on the order of the rows."""
    if len(field.vocabulary) <= MAX_LABELS:
        return field
    words, counts = field.vocabulary, dict(zip(field.vocabulary, field.counts, strict=True))
    even = heapq.nsmallest(MAX_LABELS + 1, words, lambda word: zlib.crc32(word.encode()))
    kept = tuple(sorted({*even, *witnesses(words)}))
    return field._replace(vocabulary=kept, counts=tuple(counts[w] for w in kept), is_thinned=True)


def _merge(first: Field, second: Field) -> Field:
    if first.storage == second.storage:
        counts = Counter(dict(zip(first.vocabulary, first.counts, strict=True)))
        counts.update(dict(zip(second.vocabulary, second.counts, strict=True)))
        words, kind = tuple(sorted(counts)), first.frame_type
        if kind and second.frame_type:  # Each partition may have categories of its own.
            categories = dict.fromkeys(kind.categories + second.frame_type.categories)
            kind = replace(kind, categories=list(categories))
        tallies = tuple(counts[word] for word in words)
        return _thinned(first._replace(vocabulary=words, counts=tallies, frame_type=kind))
    for blank, other in ((first, second), (second, first)):
        if blank.storage == "text" and not blank.vocabulary:
            return other
    if first.storage in NUMERIC_STORAGES and second.storage in NUMERIC_STORAGES:
        return first._replace(storage="float")
    raise ValueError(
        f"Column {first.name!r} holds {first.storage} values in some partitions and "
        f"{second.storage} in others. Give it one type, with astype."
    )
