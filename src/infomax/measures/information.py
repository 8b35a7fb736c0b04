"""Entropy, mutual information and total correlation of discrete, continuous and mixed data."""

import math
from typing import Any

import numpy as np

from infomax.core.aliases import Seed
from infomax.core.choices import MEASURING_METHODS, UNITS
from infomax.core.messages import warn
from infomax.core.parallel import threads
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.measures.choice import NEIGHBOURS, answer
from infomax.measures.question import Estimate, Question
from infomax.measures.sources import read_variables


def entropy(
    x: Any,
    *,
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
    return _ask(question, unit, method, n_neighbors, n_jobs, random_state)


def mutual_information(
    x: Any,
    y: Any,
    given: Any = None,
    *,
    unit: str = "nats",
    method: str = "auto",
    n_neighbors: int = NEIGHBOURS,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Estimate:
    """How much x tells of y, beyond what `given` tells.

    Every method misses dependence that is too intricate for the number of rows, so in many
    dimensions the estimate tends to be low. If y is an exact monotone or linear function of a
    continuous x, the value is infinite, with a warning.

    Parameters
    ----------
    x, y, given : list, array, series or frame
        A value or a row for each observation: numbers, labels or dates. Rows are paired by
        position, and those with a blank are left out.
    unit : "nats" or "bits"
    method : str
        "counts" treats every value as a label and corrects the bias, and "plugin" does not
        correct it. "gaussian" sees only linear dependence. "ksg" uses nearest neighbours (Kraskov
        et al., 2004) on normal scores, and suits a few dimensions. "filter" uses the density of
        `MaxEntFilter`, and suits many. "auto" chooses, and the result says which.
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
    return _ask(question, unit, method, n_neighbors, n_jobs, random_state)


def total_correlation(
    x: Any,
    *,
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
    return _ask(Question(parts, []), unit, method, n_neighbors, n_jobs, random_state)


def _ask(
    question: Question, unit: str, method: str, k: int, n_jobs: int | None, seed: Seed
) -> Estimate:
    check_choice("unit", unit, UNITS)
    check_choice("method", method, MEASURING_METHODS)
    check_number("n_neighbors", k, at_least=1, at_most=1000, whole=True)
    variables, n = question.variables, question.n_rows
    if uneven := [variable for variable in variables if len(variable.values) != n]:
        raise ValueError(
            f"{variables[0].name} has {n:,} rows and {uneven[0].name} has "
            f"{len(uneven[0].values):,}. Each needs one row for each observation."
        )
    blank = np.array([np.isnan(variable.values) for variable in variables])
    if blank.any():
        complete = blank.sum(0) == 0
        if complete.sum() < 2:
            raise ValueError(
                f"Fewer than 2 rows have no blank. {variables[blank.sum(1).argmax()].name} has the "
                "most blanks: fill them or leave it out."
            )
        question = question.take(complete)
    # The data may have been drawn from this very seed, and ties must be broken independently.
    rng = np.random.default_rng(make_rng(seed).integers(2**63))
    with threads(n_jobs):
        found = answer(question, method, k, rng)
    if math.isinf(found.value):
        warn(found.note)
    return found.to(unit)
