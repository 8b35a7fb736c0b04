"""Rules of arithmetic: exact linear relations, and one column never exceeding another."""

from collections.abc import Iterator

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.mixture.warp import mean_and_spread
from infomax.density.rules.demands import Demands
from infomax.density.rules.facts import ROWS_A_SLIP, Facts, is_slight

_SEARCHED_ROWS = 4000
EXACT = 1e-5  # In standard deviations. Sums in float32 are about this far off.
_SEARCH_WORK = 3e8  # Multiplications spent on subsets of the columns, which blanks make necessary.
_MOST_ORDERS = 200


@record
class Linear:
    """The columns times their weights add up to `total`. The last column is the one computed.

    With `blanks_hide_terms`, a row with blanks has room for values there that would keep the rule.
    """

    columns: list[int]
    weights: Array
    total: float
    tolerance: float
    ranges: Array  # (columns, 2): each term's least and greatest.
    text: str
    blanks_hide_terms: bool = False

    def broken(self, cells: Array) -> Array:
        return np.abs(cells[:, self.columns] @ self.weights - self.total) > self.tolerance

    def is_sum_of_own_dummies(self, facts: Facts) -> bool:
        """Whether the last column tells which of the others is on, as a year does of its flags."""
        *flags, last = self.columns
        if len(flags) < 2 or (facts.sizes[flags] != 2).any():
            return False
        return len(np.unique(complete(facts.cells[:, flags]), axis=0)) == facts.sizes[last] > 2

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        place = self.columns.index(j)
        is_other = np.arange(len(self.columns)) != place
        if not (known := reached[self.columns] & is_other).any():
            return
        terms = np.where(
            known, cells[:, self.columns] * self.weights, np.where(is_other, np.nan, 0)
        )
        missing, weight = np.isnan(terms), self.weights[place]
        left, is_whole = self.total - np.nansum(terms, axis=1), ~missing.any(1)
        if is_whole.any():
            demands.fix(np.where(is_whole, left / weight, np.nan), self.tolerance / abs(weight))
        # Enough must be left for the terms to come.
        is_coming = (demands.coming | (self.blanks_hide_terms & ~reached))[self.columns]
        is_partial = ~is_whole & ~(missing & ~is_coming).any(1)
        if is_partial.any():
            least, most = _possible_sums(missing, self.ranges, self.tolerance)
            bounds = np.where(is_partial, (left - [most, least]) / weight, np.nan)
            demands.at_least(bounds.min(0))
            demands.at_most(bounds.max(0))


def _possible_sums(missing: Array, ranges: Array, tolerance: float) -> Array:
    """The least and the most that each row's missing terms can add up to."""
    return (missing @ ranges + tolerance * np.array([-1, 1])).T


@record
class Order:
    """The second column is at least the first plus `gap`."""

    columns: list[int]
    gap: float
    text: str

    def broken(self, cells: Array) -> Array:
        return cells[:, self.columns[1]] < cells[:, self.columns[0]] + self.gap * (1 - 1e-6)

    def demand(self, j: int, cells: Array, reached: Array, demands: Demands) -> None:
        lesser, greater = self.columns
        if j == greater and reached[lesser]:
            demands.at_least(cells[:, lesser] + self.gap)
        elif j == lesser and reached[greater]:
            demands.at_most(cells[:, greater] - self.gap)


def find_linear(facts: Facts, suspects: list[list[int]]) -> list[Linear]:
    """Each is judged on all the rows in which its own columns are present.

    `suspects` are groups of columns that are worth a look whatever their blanks.
    """
    usable = [j for j in facts.varying if facts.columns[j].is_number or facts.sizes[j] == 2]
    usable = facts.computed_last(usable)
    found: dict[int, Linear] = {}
    rank = {j: place for place, j in enumerate(usable)}
    for group in [*_present_together(facts, usable), *suspects]:
        columns = np.array(sorted((j for j in group if j not in found), key=rank.__getitem__), int)
        for members in _dependent_sets(complete(facts.ordinary[:, columns])[:_SEARCHED_ROWS]):
            if rule := _verified(facts, facts.computed_last(columns[members].tolist())):
                found.setdefault(int(columns[members[-1]]), rule)
    rules = sorted(found.values(), key=lambda rule: len(rule.columns))
    for place, rule in enumerate(rules):
        rules[place] = _shortened(facts, rule, rules[:place])
    return rules


def _shortened(facts: Facts, rule: Linear, others: list[Linear]) -> Linear:
    """With subtotals in place of their parts, a rule also holds where a part is blank."""
    for other in reversed(others):
        if 2 * len(shared := set(rule.columns) & set(other.columns)) <= len(other.columns):
            continue
        ours, theirs = np.zeros((2, len(facts.columns)))
        ours[rule.columns], theirs[other.columns] = rule.weights, other.weights
        is_left = min(
            (~np.isclose(ours, theirs * ours[j] / theirs[j], 1e-4, 0) for j in sorted(shared)),
            key=np.count_nonzero,
        )
        columns = np.flatnonzero(is_left).tolist()
        if len(columns) < len(rule.columns) and (
            shorter := _verified(facts, facts.computed_last(columns))
        ):
            return _shortened(facts, shorter, others)
    return rule


def complete(values: Array) -> Array:
    return values[~np.isnan(values).any(1)]


def _present_together(facts: Facts, usable: list[int]) -> Iterator[list[int]]:
    """Large groups of columns that enough rows have all of."""
    present, rng = facts.codes[usable, :_SEARCHED_ROWS] >= 0, np.random.default_rng(0)
    always, seen, work = np.asarray(present.all(1)), set(), 0.0
    by_blanks = np.argsort(-present.sum(1), kind="stable")[always.sum() :]
    for attempt in range(100 if len(by_blanks) else 1):
        chosen, rows = always.copy(), np.ones(present.shape[1], bool)
        for place in rng.permutation(by_blanks) if attempt else by_blanks:
            if np.count_nonzero(rows & present[place]) >= max(
                2 * chosen.sum() + 40, attempt % 2 * len(rows) // 4
            ):
                chosen[place], rows = True, rows & present[place]
        if chosen.tobytes() not in seen:
            seen.add(chosen.tobytes())
            yield np.array(usable, int)[chosen].tolist()
            if (work := work + rows.sum() * (chosen.sum() + 10) ** 2 * 10) > _SEARCH_WORK:
                return


def _standardised(values: Array) -> tuple[Array, Array, Array]:
    mean, spread = mean_and_spread(values)
    spread[spread <= 1e-13 * np.abs(mean)] = np.inf
    return values / spread - mean / spread, mean, spread


def _dependent_sets(values: Array) -> Iterator[Array]:
    """For each column that those before it give exactly, it and the ones that it needs."""
    if not 2 <= values.shape[1] <= len(values) - 10:
        return
    seen = set()
    for _ in range(1 + (len(values) >= ROWS_A_SLIP)):
        standard = _standardised(values)[0]
        variances, directions = np.linalg.eigh(standard.T @ standard / len(values))
        null = directions[:, variances < EXACT**2 / 100].T
        for last in range(values.shape[1] - 1, 0, -1):
            if len(null) and abs(null[best := np.abs(null[:, last]).argmax(), last]) > 1e-6:
                null[best] /= null[best, last]
                null = np.delete(null - np.outer(null[:, last], null[best]), best, 0)
                if last not in seen:
                    seen.add(last)
                    yield _needed_for(standard, last)
        # A slip stands out in the direction that the other rows do not use.
        whitened = standard @ (directions / np.sqrt(np.maximum(variances, EXACT**2)))
        values = values[
            np.sort(np.argsort(np.abs(whitened).max(1))[: len(values) - len(values) // 100])
        ]


def _needed_for(standard: Array, last: int) -> Array:
    """The first independent columns that a dependent one is a combination of."""
    rows = standard[:, : last + 1]
    independent = np.flatnonzero(
        np.abs(np.asarray(np.linalg.qr(rows, mode="r")).diagonal()[:last])
        > EXACT * len(rows) ** 0.5
    )
    weights = np.linalg.lstsq(rows[:, independent], rows[:, last])[0]
    needed = independent[np.abs(weights) > 1e-6]
    # Columns that are nearly alike can fit the rounding errors, with weights that seem to matter.
    while len(needed) > 1:
        inverse = np.linalg.pinv(rows[:, needed])
        losses = (inverse @ rows[:, last]) ** 2 / np.square(inverse).sum(1)
        if losses.min() > len(rows) * (EXACT / 10) ** 2:
            break
        needed = np.delete(needed, losses.argmin())
    return np.r_[needed, last]


def _verified(facts: Facts, columns: list[int]) -> Linear | None:
    values = complete(facts.ordinary[:, columns])
    if len(columns) < 2 or len(values) < len(columns) + 10:
        return None
    kept = np.ones(len(values), bool)
    for _ in range(4):
        standard, mean, spread = _standardised(values[kept])
        slopes = np.linalg.lstsq(standard[:, :-1], standard[:, -1])[0]
        if not (np.isfinite(spread).all() and np.abs(slopes).min() > 1e-6):
            return None
        weights = np.r_[-slopes * spread[-1] / spread[:-1], 1]
        errors = np.abs((values - mean) @ weights)
        if errors[kept].max() < EXACT * spread[-1] / 10:
            break
        kept = errors <= np.quantile(errors, 1 - 1.5 / ROWS_A_SLIP)
    noise = float(errors[kept].mean())
    weights = np.array(list(map(tidied, weights, max(1e-6 * spread[-1], noise) / spread)))
    total = tidied(float(np.median(values @ weights)), max(1e-7 * spread[-1], noise))
    errors = np.abs(values @ weights - total)
    holds = errors < min(EXACT * spread[-1], (facts.columns[columns[-1]].step or np.inf) / 4)
    # Each column's chance of fitting, were it unrelated, is at most that of its commonest value.
    surprise = -np.log(facts.counts[columns[-1]].max() / facts.counts[columns[-1]].sum())
    if not is_slight((~holds).sum(), len(values)) or surprise * (
        len(values) - len(columns)
    ) < facts.needed(2):
        return None
    terms = weights * values[holds]
    tolerance = max(2 * errors[holds].max(), 1e-12 * np.abs(terms).max(), 1e-9 * spread[-1])
    return _over_all_rows(facts, columns, weights, total, float(tolerance))


def _over_all_rows(
    facts: Facts, columns: list[int], weights: Array, total: float, tolerance: float
) -> Linear | None:
    terms = weights * facts.cells[:, columns]
    missing, left = np.isnan(terms), total - np.nansum(terms, axis=1)
    is_gappy = missing.any(1)
    is_slip = ~is_gappy & (np.abs(left) > tolerance)
    if not is_slight(is_slip.sum(), (~is_gappy).sum()):
        return None
    sound = np.r_[terms[~is_gappy & ~is_slip], weights * facts.ordinary[:, columns][is_gappy]]
    ranges = np.c_[np.nanmin(sound, axis=0), np.nanmax(sound, axis=0)]
    least, most = _possible_sums(missing, ranges, tolerance)
    has_room = bool(is_slight(np.sum(is_gappy & ((left < least) | (left > most))), facts.n))
    text = _linear_text(facts, columns, weights, total)
    return Linear(columns, weights, total, tolerance, ranges, text, has_room)


def tidied(value: float, slack: float) -> float:
    """The shortest decimal of up to four digits that is this near, if there is one."""
    short = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 5)))
    return next((number for number in short if abs(number - value) <= slack), value)


def _linear_text(facts: Facts, columns: list[int], weights: Array, total: float) -> str:
    sides: tuple[list[str], list[str]] = ([], [])
    for j, weight in sorted(zip(columns, weights, strict=True)):
        name = facts.name(j)
        if facts.columns[j].is_labelled and facts.columns[j].storage != "boolean":
            name = f"({name} = {facts.spelt(j, 1)})"
        sides[bool(weight < 0)].append(name if abs(weight) == 1 else f"{abs(weight):.6g} * {name}")
    if total or not sides[1]:
        sides[bool(total >= 0)].append(f"{abs(total):.12g}")
    return " = ".join(
        " + ".join(side)
        for side in sorted(sides, key=len)[:: -1 if len(sides[1]) == bool(total) else 1]
    )


def find_orders(facts: Facts, linear: list[Linear]) -> list[Order]:
    """Pairs that chance would often reverse, and whose differences come up against zero."""
    numbers = [j for j in facts.numbers if facts.sizes[j] > 2]
    few, alike = facts.cells[:200, numbers].T, [set(rule.columns) for rule in linear]
    found = {}
    for a, lesser in zip(numbers, few, strict=True):
        for b in np.array(numbers)[(few < lesser).sum(1) <= 2].tolist():
            if (
                a != b
                and not any({a, b} == group for group in alike)
                and (gap := _gap(facts, a, b)) is not None
            ):
                found[a, b] = gap
    after = np.zeros((len(facts.columns),) * 2, np.float32)
    after[tuple(np.array(list(found), int).reshape(-1, 2).T)] = 1
    implied = after @ after > 0
    # Implied orders are kept too, unlisted: with both ends drawn first, they leave room between.
    return [
        Order(
            [a, b],
            found[a, b],
            ""
            if implied[a, b]
            else f"{facts.name(b)} {'>' if found[a, b] else '>='} {facts.name(a)}",
        )
        for a, b in sorted(found, key=lambda pair: implied[pair])[:_MOST_ORDERS]
    ]


def _gap(facts: Facts, a: int, b: int) -> float | None:
    first, second = facts.columns[a], facts.columns[b]
    are_times = first.kind == "date"
    if (
        facts.values[a][-1] <= facts.values[b][0]
        or (first.kind == "date") != (second.kind == "date")
        or (are_times and first.storage != second.storage)
    ):
        return None
    pairs = complete(facts.cells[:, [a, b]])
    lesser, greater = pairs[pairs.any(1)].T  # That both are zero says nothing of their order.
    n, differences = len(lesser), greater / 2 - lesser / 2
    slips, ties = (
        np.count_nonzero(differences < 0),
        np.count_nonzero(differences == 0),
    )
    by_chance = np.sort(greater).searchsorted(lesser).sum() / max(n, 1)
    if not is_slight(slips, n) or by_chance < (facts.needed(2) + 10 * slips) * (
        1 - 0.5 * are_times
    ):
        return None
    near, quarter = np.quantile(differences, [0.02, 0.25])
    step = first.step if first.step == second.step else 0.0
    is_edge = ties >= 3 + 20 * slips or are_times
    if not is_edge and (
        n < ROWS_A_SLIP
        or near > max(quarter / 3, step)
        or (np.abs(differences[differences < 0]) < quarter).any()
    ):
        return None
    least = np.count_nonzero(np.abs(2 * differences - step) < step / 4)
    return step * bool(least >= facts.needed(0) and (pairs[:, 0] != pairs[:, 1]).all())
