"""Entropy, mutual information and total correlation of discrete, continuous and mixed data."""

import math
import zlib
from typing import Any

import numpy as np

from infomax.core.aliases import Seed
from infomax.core.choices import UNITS
from infomax.core.messages import warn
from infomax.core.parallel import threads
from infomax.core.parameters import check_choice, make_rng
from infomax.measures.choice import answer
from infomax.measures.question import NEIGHBOURS, Estimate, MeasureSettings, Question
from infomax.measures.sources import read_variables
from infomax.measures.variables import Variable


def entropy(
    x: Any,
    *,
    independent_rows: bool = False,
    unit: str = "nats",
    method: str = "auto",
    n_neighbors: int = NEIGHBOURS,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Estimate:
    """The entropy of the source of these observations; the joint entropy of several columns.

    Labels, whole numbers, and numbers with at most 20 values that recur, are discrete. Other
    numbers have differential entropy, which depends on their units and may be negative. The
    arguments are those of `mutual_information`.

    Examples
    --------
    >>> round(entropy(list("aaabccccdd"), method="plugin", unit="bits").value, 6)
    1.846439
    >>> round(entropy(np.random.default_rng(0).normal(size=5000)).value, 1)
    1.4
    """
    question = Question([read_variables(x, "x")], [])
    settings = MeasureSettings(method, n_neighbors, 0, independent_rows)
    return _ask(question, settings, unit, n_jobs, random_state)


def mutual_information(
    x: Any,
    y: Any,
    given: Any = None,
    *,
    permutations: int = 0,
    independent_rows: bool = False,
    unit: str = "nats",
    method: str = "auto",
    n_neighbors: int = NEIGHBOURS,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Estimate:
    """How much x tells of y, beyond what `given` tells.

    Where the rows are too few for the dependence, the result says that it is a lower bound. If y
    is an exact monotone or linear function of a continuous x, it is infinite, with a warning.

    Parameters
    ----------
    x, y, given : list, array, series or frame
        A value or a row for each observation: numbers, labels or dates. Rows are paired by
        position, and those with a blank are left out.
    permutations : int
        How many shuffles to make for `p_value`, which is at least 1 / (permutations + 1). A series
        is shifted instead, and under `given` only rows that are alike in it trade places.
    independent_rows : bool
        Whether the rows are known to be independent, whatever their order. By default, if
        neighbouring rows are alike in both x and y, the estimate and its error allow for that.
    unit : "nats" or "bits"
    method : str
        "counts" treats every value as a label and corrects the bias, and "plugin" does not
        correct it. "gaussian" sees only linear dependence. "ksg" uses nearest neighbours (Kraskov
        et al., 2004) on normal scores, and suits a few dimensions. "filter" uses the density of
        `MaxEntFilter`, and suits many. "auto" compares these and two more, and the result says
        which answered.
    n_neighbors : int
        For "ksg". More give less noise, and more bias when the dependence is strong.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator
        For breaking ties and fitting. It is fixed by default, so that a call can be repeated.

    Examples
    --------
    >>> cause, noise, more = np.random.default_rng(0).normal(size=(3, 2000))
    >>> x, y = cause + noise / 2, cause + more / 2
    >>> round(mutual_information(x, y).value, 1), round(mutual_information(x, y, cause).value, 1)
    (0.5, 0.0)
    """
    known = [] if given is None else read_variables(given, "given")
    question = Question([read_variables(x, "x"), read_variables(y, "y")], known)
    settings = MeasureSettings(method, n_neighbors, permutations, independent_rows)
    return _ask(question, settings, unit, n_jobs, random_state)


def total_correlation(
    x: Any,
    *,
    permutations: int = 0,
    independent_rows: bool = False,
    unit: str = "nats",
    method: str = "auto",
    n_neighbors: int = NEIGHBOURS,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Estimate:
    """The redundancy of the columns: their separate entropies, less their joint one.

    It is zero only if they are independent (Watanabe, 1960). The arguments are those of
    `mutual_information`.

    Examples
    --------
    >>> xor = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> round(total_correlation(xor, unit="bits").value, 6)
    1.0
    """
    variables = read_variables(x, "x")
    # A lone column shares nothing, just as it would with a constant.
    parts = [[variable] for variable in variables] + [[]]
    settings = MeasureSettings(method, n_neighbors, permutations, independent_rows)
    return _ask(Question(parts, []), settings, unit, n_jobs, random_state)


def _ask(
    question: Question, settings: MeasureSettings, unit: str, n_jobs: int | None, seed: Seed
) -> Estimate:
    check_choice("unit", unit, UNITS)
    check_lengths(question.variables)
    question = complete_rows(question)
    with threads(n_jobs):
        found = answer(question, settings, independent_rng(seed, question.variables))
    if math.isinf(found.value):
        warn(found.note)
    return found.to(unit)


def check_lengths(variables: list[Variable]) -> None:
    n = len(variables[0].values)
    if uneven := [variable for variable in variables if len(variable.values) != n]:
        raise ValueError(
            f"{variables[0].name} has {n:,} rows and {uneven[0].name} has "
            f"{len(uneven[0].values):,}. Each needs one row for each observation."
        )


def complete_rows(question: Question) -> Question:
    blank = np.array([np.isnan(variable.values) for variable in question.variables])
    if not blank.any():
        return question
    complete = blank.sum(0) == 0
    if complete.sum() < 2:
        worst = question.variables[blank.sum(1).argmax()]
        raise ValueError(
            f"Fewer than 2 rows have no blank. {worst.name} has the most blanks: fill them or "
            "leave it out."
        )
    return question.take(complete)


def independent_rng(seed: Seed, variables: list[Variable]) -> np.random.Generator:
    """Ties must be broken independently of data drawn from this very seed, and of the ties in other
    data, or many tests of one design would share their luck. So the rows' ups and downs count."""
    steps = b"".join(np.packbits(np.diff(v.values[:1000]) > 0).tobytes() for v in variables)
    return np.random.default_rng([int(make_rng(seed).integers(2**63)), zlib.crc32(steps)])
