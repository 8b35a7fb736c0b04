"""The information between many pairs of columns."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.choices import UNITS
from infomax.core.parallel import parallel_map, threads
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.measures.choice import answer, noting_copies
from infomax.measures.question import NEIGHBOURS, Estimate, MeasureSettings, Question
from infomax.measures.series import with_same_memory
from infomax.measures.significance import check_shuffles
from infomax.measures.sources import read_columns, read_target
from infomax.measures.transfer import Past, scan
from infomax.measures.twins import uncopied_rows
from infomax.measures.variables import Variable
from infomax.progress import progress

MAX_PAIRED_COLUMNS = 500
_ROW_BUDGET = 4_000_000  # Rows times pairs.
_LEAST_ROWS = 5000
_CACHED_CELLS = 3_000_000


@dataclass(frozen=True)
class InformationMatrix:
    """Square, symmetric arrays over the columns in `names`. `np.asarray` gives `values`.

    The diagonal is a discrete or rounded column's entropy, and otherwise infinite. A pair that
    is present together in fewer than two rows is NaN. With `permutations`, `p_values` are those of
    each pair alone, and `q_values` are corrected for the number of pairs: of the pairs below 0.05,
    about 5% at most are false discoveries.
    """

    names: list[str]
    values: Array
    stderr: Array
    methods: Array
    n_rows: Array
    unit: str
    notes: Array
    p_values: Array | None = None
    q_values: Array | None = None

    @property
    def correlation(self) -> Array:
        """From 0 to 1: the correlation of two Gaussians that share as much (Linfoot, 1957)."""
        return equivalent_correlation(self.values, self.unit)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)


def equivalent_correlation(information: Array, unit: str) -> Array:
    return np.sqrt(-np.expm1(-2 * information * UNITS[unit]))


def information_matrix(
    table: Any,
    *,
    permutations: int = 0,
    independent_rows: bool = False,
    unit: str = "nats",
    method: str = "auto",
    kinds: Mapping[Any, str] | None = None,
    max_rows: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> InformationMatrix:
    """The mutual information between every two columns of an array or frame.

    Columns are read as `MaxEntFilter` reads them, so identifiers and free text are left out, and
    `kinds` overrides that. A pair is measured on the rows where both are present, by counts or by
    nearest neighbours. It uses a random `max_rows` of them: by default 4 million divided by the
    number of pairs, and at least 5,000. The other arguments are those of `mutual_information`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(2000, 3))
    >>> x[:, 2] = x[:, 0] ** 2 + 0.3 * x[:, 2]
    >>> (information_matrix(x).values[0, 1:] > 0.1).tolist()
    [False, True]
    """
    check_choice("unit", unit, UNITS)
    settings = MeasureSettings(method, NEIGHBOURS, permutations, independent_rows, quick=True)
    rng = make_rng(random_state)
    with threads(n_jobs):
        variables = [v for v in read_columns(table, kinds, rng).values() if v is not None]
        d = len(variables)
        pairs = all_pairs(d) + [(j, j) for j in range(d)]
        found = [e.to(unit) for e in measure_pairs(variables, pairs, [], settings, max_rows, rng)]
    place = np.empty((d, d), int)
    first, second = np.transpose(pairs)
    place[first, second] = place[second, first] = np.arange(len(pairs))
    fields = ("value", "stderr", "method", "n_rows", "note")
    values, stderr, methods, rows, notes = (
        np.array([getattr(e, f) for e in found], object if f == "note" else None)[place]
        for f in fields
    )
    p = np.array([estimate.p_value for estimate in found], float)
    tested = (p[place], q_values(p)[place]) if permutations else ()
    names = [v.name for v in variables]
    return InformationMatrix(names, values, stderr, methods, rows, unit, notes, *tested)


def information_scores(
    X: Any,
    y: Any,
    *,
    unit: str = "nats",
    kinds: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Array:
    """Each column's mutual information with the target: a `score_func` for `SelectKBest`.

    The target may be labels or numbers. Identifiers, free text and empty columns score 0.
    `SelectKBest` itself takes only numbers without blanks; `InformationSelector` takes any table.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> SelectKBest(information_scores, k=1).fit(X, np.abs(X[:, 2]) > 1).get_support(True)
    array([2])
    """
    rng = make_rng(random_state)
    with threads(n_jobs):
        columns = list(read_columns(X, kinds, rng).values())
        variables = [v for v in columns if v is not None]
        target = [read_target(y, len(variables[0].values))]
        pairs = [(j, len(variables)) for j in range(len(variables))]
        settings = MeasureSettings(independent_rows=True, quick=True)
        found = measure_pairs(variables + target, pairs, [], settings, 100_000, rng)
    scores = np.zeros(len(columns))
    scores[[v is not None for v in columns]] = [estimate.to(unit).value for estimate in found]
    return np.where(np.isnan(scores), 0, scores)


def all_pairs(columns: int) -> list[tuple[int, int]]:
    if columns > MAX_PAIRED_COLUMNS:
        raise ValueError(
            f"There are {columns:,} columns, and all pairs are measured for at most "
            f"{MAX_PAIRED_COLUMNS}. Choose some, or measure each against one target."
        )
    return list(itertools.combinations(range(columns), 2))


def measure_pairs(
    variables: list[Variable],
    pairs: list[tuple[int, int]],
    given: list[Variable],
    settings: MeasureSettings,
    max_rows: int | None,
    rng: np.random.Generator,
    past: Past | None = None,
) -> list[Estimate]:
    """An estimate in nats for each pair of positions in `variables`.

    With a `past`, it is the transfer entropy from the first to the second.
    """
    tests = sum(a != b for a, b in pairs) * (len(past.lags) if past else 1)
    check_shuffles(settings.permutations, tests)
    if max_rows is None:
        max_rows = max(_LEAST_ROWS, _ROW_BUDGET // max(tests, 1))
    check_number("max_rows", max_rows, at_least=2, whole=True)
    n_rows = len(variables[0].values)
    is_searched = settings.counts_copies_once and not past  # Lags need every row in its place.
    if is_searched and (rows := uncopied_rows(variables + given, rng)) is not None:
        variables, given = ([v.take(rows) for v in group] for group in (variables, given))
    kept = len(variables[0].values)
    sample, seed = _Sample(kept, max_rows, rng), int(rng.integers(2**63))

    def measure(pair: tuple[int, int]) -> Estimate:
        first, second = ([variables[j]] for j in pair)
        own_rng = np.random.default_rng([seed, *pair])
        try:
            if past:
                questions = map(sample.of, past.questions(first, second, given))
                return scan(questions, past.lags, settings, own_rng)
            own = replace(settings, permutations=0) if pair[0] == pair[1] else settings
            return answer(sample.of(Question([first, second], given)), own, own_rng)
        except _TooFewRowsError as error:
            note = "Fewer than 2 rows have both."
            return Estimate(math.nan, math.nan, "none", error.args[0], note=note)

    with progress("Measuring", len(pairs)) as advance:

        def measure_and_count(pair: tuple[int, int]) -> Estimate:
            advance(1)
            return noting_copies(measure(pair), kept / n_rows)

        return parallel_map(measure_and_count, pairs)


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's (1995): the share of false findings among those this significant."""
    found, tested = np.full(len(p_values), np.nan), np.flatnonzero(~np.isnan(p_values))
    falling = tested[np.argsort(-p_values[tested])]
    found[falling] = np.minimum.accumulate(
        p_values[falling] * len(tested) / np.arange(len(tested), 0, -1)
    )
    return found


class _TooFewRowsError(Exception):
    pass


class _Sample:
    """At most so many rows without a blank, in their order. Pairs share the columns' sorting."""

    def __init__(self, n_rows: int, max_rows: int, rng: np.random.Generator) -> None:
        self.shuffled, self.max_rows = rng.permutation(n_rows), max_rows
        cache = functools.lru_cache(max(_CACHED_CELLS // min(n_rows, max_rows), 8))
        self._rows, self._taken = cache(self._find_rows), cache(self._take)
        self._blanks = functools.lru_cache(max(_CACHED_CELLS // n_rows, 8))(self._find_blanks)

    def of(self, question: Question) -> Question:
        blanks, n = frozenset(map(self._blanks, question.variables)) - {b""}, question.n_rows
        if not blanks and n <= self.max_rows:
            return question
        if len(rows := self._rows(blanks, n)) < 2:
            raise _TooFewRowsError(len(rows))
        *parts, given = (
            [self._taken(v, blanks) for v in p] for p in (*question.parts, question.given)
        )
        return Question(parts, given)

    @staticmethod
    def _find_blanks(variable: Variable) -> bytes:
        blank = np.isnan(variable.values)
        return np.packbits(blank).tobytes() if blank.any() else b""

    def _find_rows(self, blanks: frozenset[bytes], n: int) -> Array:
        rows = self.shuffled[self.shuffled < n]
        for bits in blanks:  # A column that is mostly blank keeps all the rows that it has.
            rows = rows[np.unpackbits(np.frombuffer(bits, np.uint8))[rows] == 0]
        return np.sort(rows[: self.max_rows])

    def _take(self, variable: Variable, blanks: frozenset[bytes]) -> Variable:
        rows = self._rows(blanks, n := len(variable.values))
        is_most = len(rows) > 0.9 * n and not self._blanks(variable)
        return with_same_memory(variable, rows) if is_most else variable.take(rows)
