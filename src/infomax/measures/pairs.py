"""The information between many pairs of columns."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.choices import MEASURING_METHODS, UNITS
from infomax.core.parallel import parallel_map, threads
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.measures.choice import NEIGHBOURS, answer
from infomax.measures.question import Estimate, Question
from infomax.measures.sources import read_columns, read_variables
from infomax.measures.variables import Variable
from infomax.progress import progress

MAX_PAIRED_COLUMNS = 500
_ROW_BUDGET = 4_000_000  # Rows times pairs.
_LEAST_ROWS = 5000


@dataclass(frozen=True)
class InformationMatrix:
    """Square, symmetric arrays over the columns in `names`. `np.asarray` gives `values`.

    The diagonal is a discrete or rounded column's entropy, and otherwise infinite. A pair that
    is present together in fewer than two rows is NaN.
    """

    names: list[str]
    values: Array
    stderr: Array
    methods: Array
    n_rows: Array
    unit: str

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
    number of pairs, and at least 5,000.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(2000, 3))
    >>> x[:, 2] = x[:, 0] ** 2 + 0.3 * x[:, 2]
    >>> (information_matrix(x).values[0, 1:] > 0.1).tolist()
    [False, True]
    """
    rng = make_rng(random_state)
    with threads(n_jobs):
        variables = [v for v in read_columns(table, kinds, rng).values() if v is not None]
        d = len(variables)
        pairs = all_pairs(d) + [(j, j) for j in range(d)]
        found = measure_pairs(variables, pairs, [], unit, method, max_rows, rng)
    place = np.empty((d, d), int)
    first, second = np.transpose(pairs)
    place[first, second] = place[second, first] = np.arange(len(pairs))
    fields = ("value", "stderr", "method", "n_rows")
    values, stderr, methods, rows = (
        np.array([getattr(e, f) for e in found])[place] for f in fields
    )
    return InformationMatrix([v.name for v in variables], values, stderr, methods, rows, unit)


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

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> SelectKBest(information_scores, k=1).fit(X, np.abs(X[:, 2]) > 1).get_support(True)
    array([2])
    """
    rng = make_rng(random_state)
    with threads(n_jobs):
        columns, target = list(read_columns(X, kinds, rng).values()), read_variables(y, "y")
        variables = [v for v in columns if v is not None]
        if len(target) > 1 or len(target[0].values) != len(variables[0].values):
            raise ValueError(
                f"y must hold one value for each of the {len(variables[0].values):,} rows of X, "
                f"but has shape {np.shape(y)}."
            )
        pairs = [(j, len(variables)) for j in range(len(variables))]
        found = measure_pairs(variables + target, pairs, [], unit, "auto", 100_000, rng)
    scores = np.zeros(len(columns))
    scores[[v is not None for v in columns]] = [estimate.value for estimate in found]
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
    unit: str,
    method: str,
    max_rows: int | None,
    rng: np.random.Generator,
) -> list[Estimate]:
    """An estimate for each pair of positions in `variables`."""
    check_choice("unit", unit, UNITS)
    check_choice("method", method, MEASURING_METHODS)
    if max_rows is None:
        max_rows = max(_LEAST_ROWS, _ROW_BUDGET // max(sum(a != b for a, b in pairs), 1))
    check_number("max_rows", max_rows, at_least=2, whole=True)
    n, seed = len(variables[0].values), int(rng.integers(2**63))
    everything, shuffled = variables + given, rng.permutation(n)
    sampled = [v.take(shuffled[:max_rows]) for v in everything] if n > max_rows else everything
    has_blanks = [np.isnan(v.values).any() for v in everything]

    def measure(pair: tuple[int, int]) -> Estimate:
        used = [*pair, *range(len(variables), len(everything))]
        chosen = [sampled[j] for j in used]
        if any(has_blanks[j] for j in used):
            # A column that is mostly blank keeps all the rows that it has.
            present = ~np.logical_or.reduce([np.isnan(everything[j].values) for j in used])
            rows = shuffled[present[shuffled]][:max_rows]
            chosen = [everything[j].take(rows) for j in used]
        first, second, *known = chosen
        if len(first.values) < 2:
            note = "Fewer than 2 rows have both."
            return Estimate(math.nan, math.nan, "none", len(first.values), unit, note)
        own_rng = np.random.default_rng([seed, *pair])
        question = Question([[first], [second]], known)
        return answer(question, method, NEIGHBOURS, own_rng, quick=True).to(unit)

    with progress("Measuring", len(pairs)) as advance:

        def measure_and_count(pair: tuple[int, int]) -> Estimate:
            advance(1)
            return measure(pair)

        return parallel_map(measure_and_count, pairs)
