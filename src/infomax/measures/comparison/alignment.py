"""Reading samples of several tables into the same columns, which the first one defines."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from infomax.columns.cells import TIMES, by_name, parse_words, text_columns, to_cells
from infomax.columns.frames_in import Field, TypedTable, read_frame, read_source, spelt_as
from infomax.columns.frames_out import build_table
from infomax.columns.identifiers import role_of_text
from infomax.columns.inference import infer_columns, spellings
from infomax.columns.kinds import FREE_TEXT, MAX_LABELS, UNSEEN, Column
from infomax.columns.text.spelling import Spelling
from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.measures.sources import as_array
from infomax.rows.blocks import ArrayRows, draw_positions, spans
from infomax.rows.checks import KnownColumns, open_input, template_of
from infomax.rows.partitions import Partitions, Place, RowError, work_on

UNREADABLE = np.inf  # The cell of a value that has another type than its column.
# Of each table. More would find changes below a thirtieth of a standard deviation, and take longer.
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 2_000_000, 1000
_PART_ROWS = 2**16
# Of a number's mantissa. The rest is what arithmetic, or a trip through text, may change.
_DOUBLE_BITS, _SINGLE_BITS = 44, 24


class InputTable:
    """Anything that `MaxEntFilter.fit` takes, and what to call it in an error."""

    def __init__(self, table: Any, label: str) -> None:
        self.label, self._table = label, open_input(table)
        frame = nw.from_native(template_of(self._table), eager_only=True, pass_through=True)
        self._is_frame = isinstance(frame, nw.DataFrame)
        if not isinstance(self._table, Partitions):
            self._table = frame if self._is_frame else as_array(frame)
        if not self._is_frame and len(shape := template_of(self._table).shape) != 2:
            raise ValueError(f"{label} must be a table of rows and columns, not of shape {shape}.")
        table = self._table
        self.n_rows = table.count() if isinstance(table, Partitions) else len(table)
        if self.n_rows < 2:
            raise ValueError(f"A comparison needs at least 2 rows, and {label} has {self.n_rows}.")
        self.is_named = self._is_frame and all(isinstance(name, str) for name in frame.columns)
        width = template_of(self._table).shape[1]
        self.names = list(frame.columns) if self.is_named else [f"x{j}" for j in range(width)]

    def sample(self, names: list[str], most: int, seed: int, labelled: set[str]) -> TypedTable:
        """Rows in random order. A seed picks the same places in tables of the same length."""
        rng = np.random.default_rng(seed)
        positions = draw_positions(self.n_rows, min(most, self.n_rows), rng)
        rising = np.sort(positions)

        def pick(part: Any, first_row: int) -> list[Any]:
            start, stop = np.searchsorted(rising, [first_row, first_row + len(part)])
            return [self._select(part, names)[rising[start:stop] - first_row]]

        if isinstance(self._table, Partitions):
            parts = self._table.fold(pick, operator.add, rising)
            taken = nw.concat(parts) if self._is_frame else np.concatenate(parts)
        else:
            (taken,) = pick(self._table, 0)
        try:
            return self._typed(taken[rising.searchsorted(positions)], names, labelled)
        except RowError as error:
            before, row, after = error.args
            raise RowError(f"{self.label}: {before}", int(positions[row]), after) from None

    def parts(self, names: list[str], labelled: set[str]) -> Iterator[TypedTable]:
        """All the rows, a part at a time."""

        def read(part: Any, _: Any) -> TypedTable:
            return self._typed(self._select(part, names), names, labelled)

        if isinstance(self._table, Partitions):
            return self._table.each(read)
        return (
            work_on(read, self._table[span], Place(0, span.start))
            for span in spans(self.n_rows, _PART_ROWS)
        )

    def _select(self, part: Any, names: list[str]) -> Any:
        part = nw.from_native(part, eager_only=True) if self._is_frame else open_input(part)
        place = {name: j for j, name in enumerate(self.names)}
        return part if names == self.names else part[:, [place[name] for name in names]]

    def _typed(self, part: Any, names: list[str], labelled: set[str]) -> TypedTable:
        if self._is_frame:
            return read_frame(part, names, labelled)
        known = KnownColumns()
        known.n_features_in_ = len(names)
        typed = read_source(known, part, reset=False)
        renamed = [field._replace(name=n) for field, n in zip(typed.fields, names, strict=True)]
        return typed._replace(fields=renamed)


class SharedColumn:
    """A column of the first table, into which the same column of any table is read.

    A label is a place in `labels`, which grows as tables bring new ones. Of a column whose values
    are not compared, a cell is 0 or blank.
    """

    def __init__(self, column: Column) -> None:
        self.column, self.name, self.bits = column, column.name, _DOUBLE_BITS
        self.has_values = column.kind != "ignored" and (
            column.kind != "constant" or bool(column.labels)
        )
        self.is_labelled = self.has_values and column.is_labelled
        self.is_ordered = self.has_values and not column.is_labelled
        known = self._spelt(np.arange(len(column.labels) * self.is_labelled))
        self._places = {label: place for place, label in enumerate(known)}
        self.stray = ""  # The first value that could not be read.

    @property
    def labels(self) -> list[str]:
        return list(self._places)

    def read(self, field: Field, given: Array) -> Array:
        column, present = self.column, ~np.isnan(given)
        if not self.has_values or not present.any():
            return np.where(present, 0.0, np.nan)
        is_stray, readable = self._strays(field, given)
        cells = to_cells(_alone(readable, np.where(is_stray, np.nan, given)), [column])
        cells = cells.collect(_PART_ROWS)[:, 0]
        if not self.is_labelled:
            if is_stray.any():
                self.stray = self.stray or _as_given(field, given[is_stray][:1])[0]
            return np.where(is_stray, UNREADABLE, cells)
        if (is_new := is_stray | (cells == UNSEEN)).any():
            values, which = np.unique(given[is_new], return_inverse=True)
            places = self._places
            new = [places.setdefault(text, len(places)) for text in _as_given(field, values)]
            cells[is_new] = np.array(new)[which]
        return cells

    def _strays(self, field: Field, given: Array) -> tuple[Array, Field]:
        """The cells that have another type than the column, and the field without their words."""
        column, present = self.column, ~np.isnan(given)
        if field.storage != "text":
            are_dates = [kind in ("date", "datetime") for kind in (field.storage, column.storage)]
            clash = are_dates[0] != are_dates[1] and column.storage != "text"
            return present & clash, field._replace(storage=column.storage) if clash else field
        if column.storage == "text":
            return np.zeros(len(given), bool), field
        return _without_strays(field, given, spelt_as(field, column.text_spelling))

    def rounded(self, cells: Array) -> Array:
        if not self.is_ordered:
            return cells
        mantissas, exponents = np.frexp(cells)
        return np.ldexp(np.round(mantissas * 2.0**self.bits), exponents - self.bits)

    def values(self, cells: Array) -> Any:
        """A Polars series of labels as text, or of plain numbers or dates."""
        if self.is_labelled:
            column = Column(self.name, "category", "text", labels=self.labels)
            return build_table([column], cells[:, None], "polars").to_series()
        return _plain_series(self.column, np.where(cells == UNREADABLE, np.nan, cells))

    def spelt(self, cell: float) -> str:
        """A cell as a message shows it."""
        if self.is_labelled:
            return self.labels[int(cell)]
        if self.column.storage in TIMES:
            (text,) = self._spelt(np.array([cell if self.column.storage == "date" else cell // 1]))
            return text.removesuffix(" 00:00:00")
        return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell + 0.0:.5g}"

    def _spelt(self, cells: Array) -> list[str]:
        if self.column.storage == "text":
            return [self.column.labels[place] for place in cells]
        return [str(v) for v in _plain_series(self.column, cells)] if len(cells) else []


def _plain_series(column: Column, cells: Array) -> Any:
    plain = replace(column, frame_type=None, is_spelt=False)
    return build_table([plain], cells[:, None], "polars").to_series()


def _alone(field: Field, given: Array) -> TypedTable:
    return TypedTable([field], ArrayRows(given[:, None]), None)


def _without_strays(field: Field, given: Array, spelling: Spelling) -> tuple[Array, Field]:
    """The cells whose text spells no value, and the field in which they are blank."""
    is_bad = np.isinf(parse_words(_alone(field, given), 0, spelling, strict=False))
    words = tuple("" if bad else word for word, bad in zip(field.vocabulary, is_bad, strict=True))
    return np.isin(given, np.flatnonzero(is_bad)), field._replace(vocabulary=words)


def _infer(table: TypedTable, kinds: dict[str, str]) -> list[Column]:
    """The columns as a fit has them, except that a word among numbers is no error."""
    fields, given = list(table.fields), table.rows.collect()
    spelt = spellings(fields, kinds)
    if not spelt and all(map(_is_set_aside, fields)):  # Then they are what is to be compared.
        kinds = {field.name: "category" for field in fields} | kinds
    for j, spelling in spelt.items():
        is_stray, readable = _without_strays(fields[j], given[:, j], spelling)
        if 2 * is_stray.sum() > sum(readable.counts):
            kinds.setdefault(readable.name, "category")
        else:
            fields[j] = readable
    return infer_columns(table._replace(fields=fields), given, kinds)


def _is_set_aside(field: Field) -> bool:
    is_text = field.storage == "text"
    return is_text and bool(role_of_text(field.name, field.vocabulary, np.array(field.counts)))


def _mostly_recur(field: Field) -> bool:
    return 2 * field.counts.count(1) < sum(field.counts) and len(field.counts) <= MAX_LABELS


def _as_given(field: Field, values: Array) -> list[str]:
    if field.storage == "text":
        return [field.vocabulary[int(place)] for place in values]
    column = Column(field.name, "continuous", field.storage, field.time_zone)
    return [str(value).removesuffix(".0") for value in _plain_series(column, values)]


class AlignedTables(NamedTuple):
    """`cells` are samples of the tables, in random order: of a, b and any held-out rows."""

    tables: list[InputTable]
    columns: list[SharedColumn]
    cells: list[Array]
    left_out: dict[str, str]  # Why the values of some columns are not compared.

    def all_cells(self, place: int) -> Iterator[Array]:
        """All the rows of one of the tables, in parts."""
        if len(self.cells[place]) == self.tables[place].n_rows:
            yield self.cells[place]
            return
        names, labelled = _wanted(self.columns)
        for part in self.tables[place].parts(names, labelled):
            yield _rounded(self.columns, _read(self.columns, part))


def align(
    tables: list[InputTable], kinds: Mapping[Any, str] | None, rng: np.random.Generator
) -> AlignedTables:
    a, *others = tables
    _name_by_place(tables)
    in_b = set(others[0].names)
    chosen = by_name(kinds or {}, list(dict.fromkeys([*a.names, *others[0].names])))
    ignored = [name for name in a.names if chosen.get(name) == "ignored"]
    names = [name for name in a.names if name in in_b and name not in ignored]
    if not names:
        raise ValueError(
            f"The tables have no column to compare. {a.label} has {listed(a.names, most=5)}, "
            f"and {others[0].label} has {listed(others[0].names, most=5)}."
        )
    for table in others[1:]:
        if missing := [name for name in names if name not in table.names]:
            raise ValueError(f"{table.label} lacks columns that are compared: {listed(missing)}.")

    most = int(np.clip(_MOST_CELLS // len(names), _LEAST_ROWS, _MOST_ROWS))
    seed = int(rng.integers(2**63))
    first = a.sample(names, most, seed, set())
    found = _infer(first, {name: kind for name, kind in chosen.items() if name in names})
    columns = list(map(SharedColumn, found))
    samples = [first, *(table.sample(names, most, seed, _wanted(columns)[1]) for table in others)]
    cells = [_read(columns, sample) for sample in samples]
    is_filled = [not np.isnan(values).all() for values in cells[1].T]
    # A model leaves out labels that have few rows each, but they can drift as any others do.
    if sparse := {
        field.name: "category"
        for field, column, filled in zip(first.fields, found, is_filled, strict=True)
        if column.role == FREE_TEXT and filled and _mostly_recur(field)
    }:
        return align(tables, chosen | sparse, rng)
    for j, column in enumerate(columns):
        if column.is_ordered and any(_is_single(side[:, j]) for side in cells):
            column.bits = _SINGLE_BITS
    left_out = dict.fromkeys(ignored, "ignored") | {c.name: c.role for c in found if c.role}
    # Generators leave identifiers and free text out, and are none the worse for it.
    kept = [j for j, c in enumerate(found) if is_filled[j] or not c.role]
    left_out |= {
        c.name: f"{c.role}, blank in b" for j, c in enumerate(found) if c.role and j not in kept
    }
    columns = [columns[j] for j in kept]
    cells = [_rounded(columns, side[:, kept]) for side in cells]
    return AlignedTables(tables, columns, cells, left_out)


def _name_by_place(tables: list[InputTable]) -> None:
    """A table without names takes those of the first that has them."""
    model = next((table for table in tables if table.is_named), tables[0])
    for table in tables:
        if not table.is_named:
            if len(table.names) != len(model.names):
                raise ValueError(
                    f"{table.label} has {len(table.names):,} columns without names, and "
                    f"{model.label} has {len(model.names):,}. Give the same columns, or name them."
                )
            table.names = model.names


def _wanted(columns: list[SharedColumn]) -> tuple[list[str], set[str]]:
    return [c.name for c in columns], text_columns([c.column for c in columns])


def _read(columns: list[SharedColumn], table: TypedTable) -> Array:
    given = np.asfortranarray(table.rows.collect(), np.float64)
    return np.array(list(map(SharedColumn.read, columns, table.fields, given.T))).T


def _rounded(columns: list[SharedColumn], cells: Array) -> Array:
    return np.array(list(map(SharedColumn.rounded, columns, cells.T))).T


def _is_single(values: Array) -> bool:
    """Whether these were once float32: they fit it exactly, and some need most of its digits."""
    mantissas = np.frexp(values[np.isfinite(values)])[0]
    fine = mantissas * 2.0**_SINGLE_BITS
    return bool((fine == np.round(fine)).all() and (fine % 16).any() and (values % 1 > 0).any())
