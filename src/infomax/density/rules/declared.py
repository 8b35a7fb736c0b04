"""Rules that a user declares, as SQL expressions which Polars parses and evaluates."""

import itertools
import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from infomax.columns.cells import to_cells
from infomax.columns.frames_in import read_frame
from infomax.columns.frames_out import build_table
from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.messages import listed, quoted
from infomax.core.state import record
from infomax.density.rules.demands import Demands
from infomax.density.rules.sql import parse, reading

MAX_RULES, MAX_RULE_LENGTH = 200, 1000
_SECANT_STEPS = 30
_TIMES = ("date", "datetime", "duration")
# How a column may stand to an expression, and the same with the sides swapped.
_MIRRORS = {"eq": "eq", "ge": "le", "gt": "lt", "le": "ge", "lt": "gt"}


@record
class Declared:
    """One condition. A row in which it is neither true nor false, as with a blank, keeps it."""

    columns: list[int]
    kinds: list[Column]
    text: str

    @cached_property
    def _terms(self) -> list[Any]:
        dated = {kind.name: kind for kind in self.kinds if kind.storage in _TIMES}

        def with_dates(term: Any) -> Any:
            for relation, left, right in _readings(term):
                if (
                    left.meta.is_column()
                    and left.meta.output_name() in dated
                    and right.meta.is_literal()
                ):
                    kind = dated[left.meta.output_name()]
                    return getattr(operator, relation)(left, _as_time(right.cast(str), kind))
            return term

        return list(map(with_dates, _joined_by_and(parse(self.text))))

    @cached_property
    def comparisons(self) -> list[tuple[int, str, Any, list[int]]]:
        """Each column that stands alone on one side: how it compares, with what, and in which."""
        places = dict(zip((kind.name for kind in self.kinds), self.columns, strict=True))
        found = []
        for term in self._terms:
            for relation, left, right in _readings(term):
                needs = [places[name] for name in right.meta.root_names()]
                if left.meta.is_column() and (j := places[left.meta.output_name()]) not in needs:
                    found.append((j, relation, right, needs))
        return found

    @cached_property
    def _equations(self) -> list[tuple[Any, list[int]]]:
        """Each equation among plain numbers, as what must be zero and its columns."""
        found = []
        for term in self._terms:
            for relation, left, right in itertools.islice(_readings(term), 1):
                numbers = self._numbers(left, right)
                if relation == "eq" and len(numbers) == len(set(term.meta.root_names())) > 1:
                    found.append((left - right, list(numbers.values())))
        return found

    @property
    def precedences(self) -> list[tuple[list[int], int]]:
        """An equation is best solved for its most finely graded column."""

        def fineness(j: int) -> float:
            kind = self.kinds[self.columns.index(j)]
            return (kind.high - kind.low) / kind.step if kind.step else np.inf

        ordered = (sorted(columns, key=fineness) for _, columns in self._equations)
        return [(columns[:-1], columns[-1]) for columns in ordered]

    def _frame(self, cells: Array) -> Any:
        """In the widest types, so that arithmetic does not overflow."""
        import polars as pl

        kinds = [Column(c.name, c.kind, c.storage, c.time_zone, c.labels) for c in self.kinds]
        frame = build_table(kinds, cells[:, self.columns], "polars")
        return frame.with_columns(pl.selectors.integer().cast(pl.Float64))

    def broken(self, cells: Array) -> Array:
        import polars as pl

        broken, frame = np.zeros(len(cells), bool), self._frame(cells)
        with reading(self.text):
            for term in self._terms:
                for relation, left, right in _readings(term):
                    if all(kind.is_numeric() for kind in frame.select(a=left, b=right).dtypes):
                        # 0.1 + 0.2 is not 0.3 in floats, and a price is only exact to its cent.
                        slack = self._slack(left, right) * (relation in ("eq", "ge", "le"))
                        gap = pl.when((left - right).abs() <= slack).then(0).otherwise(left - right)
                        term = getattr(operator, relation)(gap, 0)
                    break
                holds = frame.with_columns(term.alias(""))[""]
                if holds.dtype != pl.Boolean:
                    raise ValueError(f"The rule {quoted(self.text)} is not true or false of a row.")
                broken |= ~holds.fill_null(True).to_numpy()
        return broken

    def _slack(self, *sides: Any) -> Any:
        import polars as pl

        steps = {kind.name: kind.step for kind in self.kinds}
        alone = [steps[side.meta.output_name()] for side in sides if side.meta.is_column()]
        is_computed = any(not side.meta.is_column() and side.meta.root_names() for side in sides)
        size = pl.max_horizontal(
            sides[0].abs(), *(pl.col(c).abs() / 1000 for c in self._numbers(*sides))
        )
        return 0.5001 * max(alone, default=0) * is_computed + 1e-9 * size

    def _numbers(self, *expressions: Any) -> dict[str, int]:
        """The columns of plain numbers among those that these name, and their places."""
        named = {name for expression in expressions for name in expression.meta.root_names()}
        return {
            kind.name: j
            for kind, j in zip(self.kinds, self.columns, strict=True)
            if kind.name in named and kind.is_number and kind.storage in ("float", "integer")
        }

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        kind = self.kinds[self.columns.index(j)]
        for column, relation, other, needs in self.comparisons:
            if column != j or not reached[needs].all() or (kind.is_labelled and relation != "eq"):
                continue
            values = self._as_cells(other, kind, cells)
            past = (relation in ("gt", "lt")) * np.maximum(kind.step / 2, 1e-12 * np.abs(values))
            if relation == "eq":
                demands.fix(values, 1e-9 * float(np.nan_to_num(kind.high - kind.low, posinf=0)))
            elif relation in ("ge", "gt"):
                demands.at_least(values + past)
            else:
                demands.at_most(values - past)
        stands_alone = any(
            column == j and relation == "eq" for column, relation, *_ in self.comparisons
        )
        for gap, columns in () if stands_alone else self._equations:
            if j in columns and reached[np.setdiff1d(columns, j)].all():
                demands.fix(self._solved(gap, j, kind, cells), 1e-9 * (kind.high - kind.low))

    def _solved(self, gap: Any, j: int, kind: Column, cells: Array) -> Array:
        """Where in its range column j closes the gap, by the secant method. NaN if nowhere."""
        trial, span = cells.copy(), kind.high - kind.low

        def gaps(values: Array) -> Array:
            trial[:, j] = values
            with reading(self.text):
                return self._frame(trial).with_columns(gap.alias(""))[""].cast(float).to_numpy()

        old, new = (np.full(len(cells), kind.low + share * span) for share in (0.3, 0.6))
        old_gaps, steps = gaps(old), np.zeros(len(cells))
        for _ in range(_SECANT_STEPS):
            new_gaps = gaps(new)
            with np.errstate(all="ignore"):
                steps = np.where(
                    np.abs(new - old) > 1e-12 * span,
                    new_gaps * (new - old) / (old_gaps - new_gaps),
                    steps,
                )
            steps[np.isinf(steps)] = np.nan
            old, old_gaps, new = new, new_gaps, np.clip(new + steps, kind.low, kind.high)
            if not (np.abs(steps) > 1e-12 * span).any():
                break
        return np.where(np.abs(steps) <= 1e-9 * span, new, np.nan)

    def _as_cells(self, expression: Any, kind: Column, cells: Array) -> Array:
        """Each row's value of an expression, as a cell of the column that it is compared with."""
        with reading(self.text):
            frame = self._frame(cells).with_columns(expression.alias(kind.name))[[kind.name]]
        if frame.dtypes[0].is_float():
            frame = frame.to_series().replace([np.inf, -np.inf], None).to_frame()
        try:
            return to_cells(read_frame(frame, [kind.name]), [kind]).collect()[:, 0]
        except (TypeError, ValueError):
            raise ValueError(
                f"The rule {quoted(self.text)} compares {kind.name!r} with values of another kind."
            ) from None


def _as_time(text: Any, kind: Column) -> Any:
    """A date, or for a time of day or a duration '26:30', '26:30:00' or a number of seconds."""
    import polars as pl

    if kind.storage != "duration":
        return text.str.to_datetime(time_zone=kind.time_zone)
    parts = text.str.split(":").cast(pl.List(pl.Float64))
    hours, minutes, seconds = (parts.list.get(k, null_on_oob=True) for k in range(3))
    total = (3600 * hours + 60 * minutes + seconds.fill_null(0)).fill_null(hours)
    return pl.duration(microseconds=(1e6 * total).round().cast(pl.Int64))


def _operands(expression: Any, combine: Any) -> tuple[Any, Any] | None:
    """The two sides of an expression, if it is this combination of them."""
    sides = expression.meta.pop()
    for left, right in (sides, sides[::-1]) if len(sides) == 2 else ():
        # Beside a decimal number, Polars has operators of SQL's own, which only show in its text.
        name = combine.__name__.replace("ge", "gt_eq").replace("le", "lt_eq")
        as_sql = f"{left}.sql_{name}([{right}])"
        if combine(left, right).meta.eq(expression) or str(expression) == as_sql:
            return left, right
    return None


def _joined_by_and(expression: Any) -> Iterator[Any]:
    if sides := _operands(expression, operator.and_):
        for side in sides:
            yield from _joined_by_and(side)
    else:
        yield expression


def _readings(term: Any) -> Iterator[tuple[str, Any, Any]]:
    """A comparison as it is written, and mirrored."""
    for relation, mirror in _MIRRORS.items():
        if sides := _operands(term, getattr(operator, relation)):
            yield relation, *sides
            yield mirror, *sides[::-1]


def declare(texts: Any, columns: list[Column], sample: Array) -> list[Declared]:
    """Parse the rules, and check that each speaks of one row of the modelled columns."""
    if not texts:
        return []
    texts = [texts] if isinstance(texts, str) else list(texts)
    if len(texts) > MAX_RULES or not all(
        isinstance(t, str) and len(t) <= MAX_RULE_LENGTH for t in texts
    ):
        raise ValueError(
            f"rules must be at most {MAX_RULES} texts of at most {MAX_RULE_LENGTH:,} characters."
        )
    places, rules = {column.name: j for j, column in enumerate(columns)}, []
    for text in texts:
        parsed = parse(text)
        names = list(dict.fromkeys(parsed.meta.root_names()))
        missing = [name for name in names if name not in places]
        if missing or not names:
            what = f"{listed(missing)}, which is not a" if names else "no"
            raise ValueError(
                f"The rule {quoted(text)} names {what} modelled column. Those are "
                f"{listed(places, most=20)}. Put a label in single quotes, and a name with spaces "
                "in double ones."
            )
        used = [places[name] for name in names]
        rule = Declared(used, [columns[j] for j in used], text.strip())
        for term in _joined_by_and(parsed):
            if any(
                relation != "eq" and any(_readings(side)) for relation, side, _ in _readings(term)
            ):
                raise ValueError(f"The rule {quoted(text)} chains comparisons. Join them with AND.")
        # A rule that cannot be worked out fails now, not when a row is first drawn.
        rule.broken(trial := sample[:200])
        every = np.ones(len(columns), bool)
        for j in used:
            rule.demand(j, trial, every, Demands(len(trial), ~every))
        rules.append(rule)
    return rules
