"""Columns that were worked out from one or two others: products, ratios, powers and logarithms."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.rules.arithmetic import EXACT, complete, tidied
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import ROWS_A_SLIP, Facts, is_slight

_SCREENED_ROWS = 96
_MOST_ALONE, _MOST_PAIRED = 300, 48  # Columns that are tried as inputs.
_TRIED = 4  # Of the forms that pass the screen, for each result.
_DEFINED = 0.7  # A form must have a value in this share of the rows, as 1 / 0 has not.
_FEWEST_VALUES = 6  # Of a result. Fewer fit some formula by chance, and a lookup serves.
_STEPS_FOR_OFFSET = 100
_LOG_BASES = [1 / math.log(10), 1 / math.log(2)]


class Form(NamedTuple):
    """The product of each input, plus `shift`, to its power; or the logarithm of that."""

    powers: tuple[float, ...]
    is_log: bool = False
    shift: float = 0.0

    def evaluate(self, inputs: list[Array]) -> Array:
        with np.errstate(all="ignore"):
            terms = zip(inputs, self.powers, strict=True)
            product = math.prod((values + self.shift) ** power for values, power in terms)
            found = np.log(product) if self.is_log else product
        return np.where(np.abs(found) < 1e150, found, np.nan)

    def spelt(self, names: list[str]) -> str:
        text = ""
        for name, power in zip(names, self.powers, strict=True):
            name = f"{name} + {self.shift:g}" if self.shift else name
            if abs(power) != 1:
                name = f"sqrt({name})" if power == 0.5 else f"pow({name}, {abs(power):g})"
            text += f" / {name}" if power < 0 else f" * {name}"
        text = text[3:] if self.powers[0] > 0 else "1" + text
        return f"ln({text})" if self.is_log else text


# The simplest come first.
_FORMS = [
    Form((1.0,)),
    Form((1.0,), True),
    Form((1.0,), True, 1.0),
    *(Form((power,)) for power in (2.0, 0.5, 3.0, -1.0)),
    *(Form((1.0, power)) for power in (1.0, -1.0, 2.0, -2.0)),
    Form((1.0, -1.0), True),
]


@record
class Derived:
    """The last column is `scale` times a form of the others, plus `offset`, on its own grid."""

    columns: list[int]
    powers: list[float]
    is_log: bool
    shift: float
    scale: float
    offset: float
    step: float
    slack: float  # Half a step, and the errors of arithmetic.
    ranges: Array  # (columns, 2): each one's least and greatest value.
    text: str

    @property
    def form(self) -> Form:
        return Form(tuple(self.powers), self.is_log, self.shift)

    def evaluate(self, cells: Array) -> Array:
        inputs = [cells[:, j] for j in self.columns[:-1]]
        return self.scale * self.form.evaluate(inputs) + self.offset

    def broken(self, cells: Array) -> Array:
        return np.abs(self.evaluate(cells) - cells[:, self.columns[-1]]) > self.slack

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        *inputs, result = self.columns
        if not all(reached[a] for a in inputs if a != j):
            return
        if j == result:
            self._demand_result(self.evaluate(cells), demands)
            return
        # An input must give the result, or one within its range if that is yet to come.
        ends = np.full((2, len(cells)), np.nan)
        if reached[result]:
            ends[:] = cells[:, result]
        if demands.coming[result] and len(inputs) > 1:
            ends = np.where(np.isnan(ends), self.ranges[-1, :, None], ends)
        if not np.isnan(ends).all():
            low, high = self._inputs_giving(ends + self._reach, inputs.index(j), cells)
            demands.at_least(low)
            demands.at_most(high)

    def _demand_result(self, values: Array, demands: Demands) -> None:
        if self.slack > 0.6 * self.step:  # The errors of arithmetic are no finer than the grid.
            demands.fix(values, self.slack + self.step / 2)
            return
        # Half way between two values of the grid, either will do.
        gaps = np.abs((values - self.ranges[-1, 0]) % self.step - self.step / 2)
        is_tie = gaps <= self.slack - self.step / 2
        demands.fix(np.where(is_tie, np.nan, values))
        if is_tie.any():
            low, high = np.where(is_tie, values, np.nan) + self._reach
            demands.at_least(low)
            demands.at_most(high)

    @property
    def _reach(self) -> Array:
        """(2, 1): most of the slack, to each side."""
        return (self.step / 8 + 0.75 * self.slack) * np.array([[-1], [1]])

    def _inputs_giving(self, results: Array, place: int, cells: Array) -> Array:
        """(2, rows): the least and greatest value of one input, between these two results."""
        power, products = self.powers[place], (results - self.offset) / self.scale
        if power != 1 and self.ranges[place, 0] < 0:  # The sign is lost.
            return np.full(results.shape, np.nan)
        others = [cells[:, a] for a in self.columns[:-1]]
        others[place] = np.ones(len(cells))
        rest = Form(tuple(self.powers)).evaluate(others)
        with np.errstate(all="ignore"):
            terms = (np.exp(products) if self.is_log else products) / np.where(rest, rest, np.nan)
            ends = np.sort((terms if power == 1 else np.maximum(terms, 0) ** (1 / power)), axis=0)
        return np.where(np.isinf(ends), np.nan, ends - self.shift)


def find_derived(facts: Facts, related: list[set[int]]) -> list[Derived]:
    """The likeliest come first. `related` are groups of columns that other rules already tie."""
    numbers = [j for j in facts.numbers if facts.columns[j].kind != "date"]
    results = [j for j in numbers if facts.sizes[j] >= _FEWEST_VALUES][:_MOST_ALONE]
    inputs = sorted(numbers, key=lambda j: -facts.sizes[j])
    found = []
    # A slip spoils the screen that it falls in, so a table that may have slips gets two.
    starts = (0, _SCREENED_ROWS)[: 1 + (facts.n >= ROWS_A_SLIP)]
    screens = [_screened(facts, start, inputs, results) for start in starts]
    for result, *passed in zip(results, *screens, strict=True):
        for form, given in dict.fromkeys(itertools.chain(*passed)):
            is_known = any({*given, result} <= group for group in related)
            if not is_known and (rule := _verified(facts, form, [*given, result])):
                found.append(rule)

    # An equation may hold solved for several columns. The finest was worked out from the others.
    def merit(rule: Derived) -> tuple[float, ...]:
        fineness = -facts.sizes[rule.columns[-1]], rule.step / np.ptp(rule.ranges[-1])
        plainness = rule.offset != 0, rule.scale != 1, _FORMS.index(rule.form)
        return len(rule.columns), *fineness, *plainness

    return sorted(found, key=merit)


def _screened(
    facts: Facts, start: int, inputs: list[int], results: list[int]
) -> list[list[tuple[Form, tuple[int, ...]]]]:
    """For each result, forms and inputs with which a few rows lie on a line, but for rounding."""
    passed: list[list[tuple[float, Form, list[int]]]] = [[] for _ in results]
    if not results:
        return []
    cells = np.ascontiguousarray(facts.ordinary[start : start + _SCREENED_ROWS].T)
    targets = _Standardised.of(cells[results])
    steps = np.array([facts.columns[j].step for j in results]) / targets.spreads
    allowed = steps**2 / 6 + EXACT**2
    paired = np.array(list(itertools.permutations(inputs[:_MOST_PAIRED], 2)), int).reshape(-1, 2)
    for form in _FORMS:
        given = paired if len(form.powers) == 2 else np.array(inputs[:_MOST_ALONE])[:, None]
        if form.powers != (1, 1):  # A flag can only switch a number on and off.
            given = given[(facts.sizes[given] > 2).all(1)]
        if form.powers == (1, 1) or (form.is_log and len(form.powers) == 2):
            given = given[given[:, 0] < given[:, 1]]
        terms = _Standardised.of(form.evaluate(list(cells[given.T])))
        errors = terms.errors_in(targets)
        for a, b in np.argwhere(errors < allowed):
            is_asked = ~np.isnan(cells[[*given[a], results[b]]]).any(0)
            if results[b] not in given[a] and terms.present[a, is_asked].mean() > _DEFINED:
                passed[b].append((errors[a, b] / allowed[b], form, given[a].tolist()))
    return [
        [
            (form, tuple(given))
            for _, form, given in sorted(some, key=lambda entry: (len(entry[2]), entry[0]))[:_TRIED]
        ]
        for some in passed
    ]


class _Standardised(NamedTuple):
    values: Array  # (series, rows), and 0 for a blank.
    present: Array
    spreads: Array

    @staticmethod
    def of(values: Array) -> "_Standardised":
        present = np.abs(values) < 1e150
        counts, values = present.sum(1, keepdims=True).clip(1), np.where(present, values, 0)
        values = (values - values.sum(1, keepdims=True) / counts) * present
        spreads = np.sqrt(np.square(values).sum(1, keepdims=True) / counts) + 1e-150
        return _Standardised(values / spreads, present.astype(float), spreads[:, 0])

    def errors_in(self, other: "_Standardised") -> Array:
        """The mean squared error of a line from each series to each of the other's, or NaN."""
        (x, has_x, _), (y, has_y, _) = self, other
        n, x_sums, y_sums = has_x @ has_y.T, x @ has_y.T, has_x @ y.T
        with np.errstate(all="ignore"):
            xx, yy = (x * x) @ has_y.T - x_sums**2 / n, has_x @ (y * y).T - y_sums**2 / n
            left = yy - (x @ y.T - x_sums * y_sums / n) ** 2 / xx
            return np.where((n >= 10) & (left < 0.02 * yy) & (xx > 1e-6), left / n, np.nan)


def _verified(facts: Facts, form: Form, columns: list[int]) -> Derived | None:
    *inputs, results = complete(facts.ordinary[:, columns]).T
    terms, step = form.evaluate(inputs), facts.columns[columns[-1]].step
    terms, results = terms[~np.isnan(terms)], results[~np.isnan(terms)]
    counts = np.unique(results, return_counts=True)[1]
    if len(counts) < _FEWEST_VALUES or len(results) < _DEFINED * len(inputs[0]):
        return None
    # A new term's chance of fitting, were it unrelated, is at most that of the commonest result.
    evidence = -np.log(counts.max() / len(results)) * (len(np.unique(terms)) - 4)
    if evidence < facts.needed(len(columns)):
        return None
    if not (line := _line(terms, results, step, form.is_log)):
        return None
    scale, offset, errors = line
    excess, largest = errors.max() - step / 2, np.abs(results).max()
    if excess > 1e-9 * largest:  # Worked out in float32, whose errors grow with the value.
        excess = max(excess, 1e-7 * largest)
    excess = max(excess, min(1e-6 * results.std(), step / 1000 or np.inf))
    rule = Derived(
        columns,
        list(form.powers),
        form.is_log,
        form.shift,
        scale,
        offset,
        step,
        float(step / 2 + 2 * excess),
        np.array([facts.values[j][[0, -1]] for j in columns]),
        "",
    )
    if not is_slight(rule.broken(facts.cells).sum(), (facts.codes[columns] >= 0).all(0).sum()):
        return None
    return replace(rule, text=_text(facts, form, rule))


def _line(
    terms: Array, results: Array, step: float, is_log: bool
) -> tuple[float, float, Array] | None:
    """A tidy scale and offset that give the results but for rounding, and the errors left."""
    # Any smooth trend passes through coarse steps, if its line may lie anywhere.
    for has_offset in (False, True)[: 1 + (results.std() > _STEPS_FOR_OFFSET * step)]:
        kept = np.ones(len(results), bool)
        for _ in range(3):
            centred = terms[kept] - has_offset * terms[kept].mean()
            if not (size := math.sqrt(np.mean(centred**2))):
                return None
            scale = float(np.mean(centred * results[kept])) / size**2
            errors = results - scale * terms
            errors = np.abs(errors - has_offset * errors[kept].mean())
            kept = errors <= np.quantile(errors, 1 - 1 / ROWS_A_SLIP, method="higher")
        noise = EXACT * results[kept].std()
        doubt = 1.3 * step / math.sqrt(len(results)) + noise / 10
        known = (base for base in _LOG_BASES if is_log and abs(base - scale) < doubt / size)
        scale = next(known, tidied(scale, doubt / size))
        errors = results - scale * terms
        offset = tidied(float(errors[kept].mean()), doubt) if has_offset else 0.0
        errors = np.abs(errors - offset)
        holds = errors <= step / 2 + noise
        if scale and is_slight((~holds).sum(), len(results)):
            return scale, offset, errors[holds]
    return None


def _text(facts: Facts, form: Form, rule: Derived) -> str:
    *names, name = map(facts.name, rule.columns)
    text = form.spelt(names)
    if form.is_log and rule.scale in _LOG_BASES:
        text = ("log10", "log2")[_LOG_BASES.index(rule.scale)] + text.removeprefix("ln")
    elif rule.scale != 1:
        text = f"{rule.scale:.9g} * {text}".replace(" * 1 / ", " / ")
    if rule.offset:
        text += f" {'+' if rule.offset > 0 else '-'} {abs(rule.offset):.9g}"
    return f"{name} = {text}"
