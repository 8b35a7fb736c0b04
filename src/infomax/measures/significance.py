"""P-values, from what quick estimates find once the dependence has been shuffled away."""

import math
from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.measures.counts import by_counts, plain_entropy, suits_counts
from infomax.measures.gaussian import by_copula
from infomax.measures.neighbours import FEW_COLUMNS, Neighbourhoods
from infomax.measures.question import NEIGHBOURS, MeasureSettings, Memory, Question
from infomax.measures.regression import unexplained, without_given_trends
from infomax.measures.series import trace_of
from infomax.measures.variables import Variable, as_labels, joint_codes, paired_codes

Orders = Mapping[int, Array]  # The parts that move, and the rows that take each place.
Statistic = Callable[[Orders], float]

MAX_SHUFFLES = 10_000_000  # Over all the pairs and lags of one call.
_ROWS_A_CELL = 8  # Of those that trade places under a condition. More blur the condition.
_FEWEST_BLOCKS = 10
_MOST_INDICATORS = 30
_WIDE_ROWS = 1000  # Among many columns, a search for neighbours takes time in the square of this.
_SHIFTS = 6
_SHIFTED_ROWS = 1000


def check_shuffles(permutations: int, tests: int) -> None:
    if permutations * tests > MAX_SHUFFLES:
        raise ValueError(
            f"{permutations:,} permutations for each of {tests:,} tests are more than the limit of "
            f"{MAX_SHUFFLES:,} in all. Ask for fewer, or measure fewer pairs or lags."
        )


def p_values(strengths: list[Array]) -> list[float]:
    """For each test, how often the strongest of them all is as strong in a shuffle.

    Taking the strongest allows for having looked at them all (Westfall and Young, 1993).
    """
    table = np.array(strengths)
    return (table.max(0) >= table[:, :1]).mean(1).tolist()


def shuffled_strengths(
    question: Question, settings: MeasureSettings, rng: np.random.Generator, seed: int
) -> Array:
    """How dependent the rows are as they stand, and then in each shuffle that the seed gives.

    A statistic or two are sensitive to different things. They are put on one scale by their spread
    over the shuffles, and the larger counts.
    """
    nothing = np.full(settings.permutations + 1, -np.inf)
    if not question.parts:
        return nothing
    method = settings.method
    is_counted = method in ("counts", "plugin") or (method == "auto" and suits_counts(question))
    plain = question if is_counted else without_given_trends(question, rng)
    kinds: list[Callable[[Question], Statistic]] = [_counted] if is_counted else []
    if not is_counted and method != "gaussian":
        kinds.append(partial(_near, k=settings.n_neighbors, seed=int(rng.integers(2**63))))
    # Under a condition, a curve that the regression missed would pass for a correlation.
    is_straight = not question.given or (not is_counted and by_copula(question, rng))
    if method == "gaussian" or (method in ("auto", "filter") and is_straight):
        kinds.append(_linear)
    kinds.append(partial(_tie_breaker, noise=rng.normal(size=question.n_rows)))
    if question.memory.is_drift:

        def measure(own: np.random.Generator | None) -> list[float]:
            slid = _slid(plain, own.uniform(-1, 1) if own else 0)
            return [kind(slid)({}) for kind in kinds]
    else:
        shuffle = _shuffler(plain, is_counted, settings)
        statistics = [kind(plain) for kind in kinds]

        def measure(own: np.random.Generator | None) -> list[float]:
            orders = shuffle(own) if own else {}
            return [statistic(orders) for statistic in statistics]

    shuffles = (np.random.default_rng([seed, number]) for number in range(settings.permutations))
    found = np.array([measure(None), *parallel_map(measure, shuffles)]).round(12)
    spreads = found.std(0)
    if spreads[:-1].max() < 1e-12:
        return nothing
    scaled = (found - found.mean(0)) / np.maximum(spreads, 1e-12)
    return scaled[:, :-1].max(1) + 1e-7 * scaled[:, -1]


def _slid(question: Question, share: float) -> Question:
    """The middle half of the rows, with the first part's from up to a quarter earlier or later.

    Where a series drifts, its ends do not meet, so a circular shift would leave a seam that the
    real rows lack (Harris, 2020).
    """
    quarter, (first, *rest) = question.n_rows // 4, question.parts
    rows = np.arange(quarter, question.n_rows - quarter)
    *parts, given = ([v.take(rows) for v in part] for part in (*rest, question.given))
    return Question([[v.take(rows + round(share * quarter)) for v in first], *parts], given)


def coincidence(question: Question, rng: np.random.Generator) -> float:
    """The share of the information that is typically still found when the parts are shifted."""
    rows = np.arange(0, question.n_rows, math.ceil(question.n_rows / _SHIFTED_ROWS))
    question = question.take(rows)._replace(memory=Memory())
    n, is_counted = len(rows), suits_counts(question)
    # Evenly spread, but out of step with groups of equal size.
    shifts = (n * (np.arange(1, _SHIFTS + 1) * (math.sqrt(5) - 1) / 2 % 1)).astype(int)
    if is_counted:
        first, *rest = question.parts

        def measure(order: Array) -> float:
            return by_counts(question._replace(parts=[[v.take(order) for v in first], *rest])).value
    else:
        search = Neighbourhoods(without_given_trends(question, rng), NEIGHBOURS, rng)

        def measure(order: Array) -> float:
            return float(search.pointwise({0: order}).mean())

    own, *shifted = (max(measure(np.roll(np.arange(n), shift)), 0) for shift in (0, *shifts))
    return min(math.sqrt(np.square(shifted).mean()) / (own + 1e-12), 1.0)


def _shuffler(
    question: Question, is_counted: bool, settings: MeasureSettings
) -> Callable[[np.random.Generator], Orders]:
    """What draws orders that keep all but the dependence in question."""
    n, parts, rows = question.n_rows, question.parts, np.arange(question.n_rows)
    slow = [not settings.independent_rows and trace_of(p, question.given).reach > 0 for p in parts]
    if question.memory.is_series:
        return lambda rng: {p: np.roll(rows, int(rng.random() * n)) for p in range(len(parts) - 1)}
    # A part with a memory stays as it is.
    moved = sorted(range(len(parts)), key=slow.__getitem__)[:-1]
    if not question.given:
        # Blocks keep a memory that is too faint to have been noticed, and cost independent rows
        # nothing. Sorted rows are alike within a block because of the very dependence in question.
        is_sorted = any(variable.is_sorted for variable in question.variables)
        size = 1 if is_sorted else max(1, min(n // _FEWEST_BLOCKS, math.isqrt(n)))
        blocks, rest = rows[: n - n % size].reshape(-1, size), rows[n - n % size :]
        return lambda rng: {
            part: np.concatenate([blocks[rng.permutation(len(blocks))].ravel(), rest])
            for part in moved
        }
    cells = _cells(question.given, is_counted)
    places = np.argsort(cells, kind="stable")

    def within_cells(rng: np.random.Generator) -> Orders:
        order = np.empty(n, np.int64)
        order[places] = np.argsort(cells + 0.5 * rng.random(n))
        return {moved[0]: order}

    return within_cells


def _cells(given: list[Variable], is_counted: bool) -> Array:
    """Small groups of rows that have the same given labels, and nearly the same given numbers."""
    apart = [True] * len(given) if is_counted else as_labels(given)
    labels = [v for v, alone in zip(given, apart, strict=True) if alone]
    n = len(given[0].values)
    cells = joint_codes(labels) if labels else np.zeros(n, np.int64)
    scores = np.array([v.mid_scores for v in given if v not in labels])
    while len(scores):
        # Halve each cell across its widest side, as a k-d tree does.
        sizes = np.bincount(cells)
        centred = scores - np.array([np.bincount(cells, row) / sizes for row in scores])[:, cells]
        spreads = np.array([np.bincount(cells, row**2) for row in centred])
        is_split = (sizes > _ROWS_A_CELL) & (spreads.max(0) > 1e-12)
        above = centred[spreads.argmax(0)[cells], np.arange(n)] > 0
        if not is_split.any():
            break
        cells = paired_codes(cells, 1 * (above & is_split[cells]))
    return cells


def _near(question: Question, k: int, seed: int) -> Statistic:
    if len(question.variables) <= FEW_COLUMNS or question.n_rows <= _WIDE_ROWS:
        search = Neighbourhoods(question, k, np.random.default_rng(seed))
        return lambda orders: float(search.pointwise(orders).mean())
    rows = np.linspace(0, question.n_rows - 1, _WIDE_ROWS).astype(int)
    given = [v.take(rows) for v in question.given]

    def on_some_rows(orders: Orders) -> float:
        parts = [
            [v.take(orders[p][rows] if p in orders else rows) for v in part]
            for p, part in enumerate(question.parts)
        ]
        return _near(Question(parts, given), k, seed)({})

    return on_some_rows


def _tie_breaker(question: Question, noise: Array) -> Statistic:
    """A number with no meaning. Small tables often tie, which would make p-values too large."""
    first, second = (part[0].mid_scores for part in question.parts[:2])
    whole, noise = slice(None), noise[: question.n_rows]
    return lambda orders: float(first[orders.get(0, whole)] * second[orders.get(1, whole)] @ noise)


def _counted(question: Question) -> Statistic:
    parts = list(map(joint_codes, question.parts))
    known = [joint_codes(question.given)] if question.given else []

    def entropy(columns: list[Array]) -> float:
        return plain_entropy(np.bincount(reduce(paired_codes, columns + known)))

    def statistic(orders: Orders) -> float:
        columns = [codes[orders.get(p, slice(None))] for p, codes in enumerate(parts)]
        # Only a shift changes what a part shares with the given columns.
        own = sum(entropy([columns[p]]) for p in range(len(parts))) if known else 0
        return own - entropy(columns)

    return statistic


def _linear(question: Question) -> Statistic:
    """The sum of the squared canonical correlations of scores and of the commonest labels."""

    def basis(part: list[Variable]) -> Array:
        rows = []
        for v in part:
            commonest = np.argsort(-v.counts, kind="stable")[:_MOST_INDICATORS]
            rows += list(1.0 * (v.codes == commonest[:, None])) if v.is_label else [v.mid_scores]
        left = np.array([unexplained(row, question.given) for row in rows])
        left /= np.linalg.norm(left, axis=1, keepdims=True) + 1e-300
        directions, lengths, _ = np.linalg.svd(left.T, full_matrices=False)
        # The ridge keeps the statistic alive where columns outnumber rows.
        return directions * lengths / np.sqrt(lengths**2 + len(left) / question.n_rows)

    bases = list(map(basis, question.parts))

    def statistic(orders: Orders) -> float:
        moved = [rows[orders.get(p, slice(None))] for p, rows in enumerate(bases)]
        first, rest = moved[0], np.hstack(moved[1:])
        among_rest = np.square(rest.T @ rest).sum() / 2 if len(moved) > 2 else 0
        return math.sqrt(np.square(first.T @ rest).sum() + among_rest)

    return statistic
