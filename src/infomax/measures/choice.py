"""Which method answers a question, and what is known of the answer beforehand."""

import math
from dataclasses import replace

import numpy as np

from infomax.measures.counts import by_counts, plain_entropy, single_share
from infomax.measures.exact import (
    find_copies,
    has_linear_relation,
    without_redundant,
    without_twins,
)
from infomax.measures.fitted import by_filter, fits_filter
from infomax.measures.gaussian import by_copula, by_gaussian
from infomax.measures.neighbours import by_neighbours
from infomax.measures.question import Estimate, Question
from infomax.measures.screening import curved_pairs
from infomax.measures.variables import Variable, as_labels, joint_codes

NEIGHBOURS = 5
_ROWS_TO_CHOOSE_FILTER = 100
_FEW_DIMENSIONS = 6
_FEW_ROWS, _MANY_ROWS = 200, 5000
_FEW_SINGLES = 0.05


def answer(
    question: Question, method: str, k: int, rng: np.random.Generator, quick: bool = False
) -> Estimate:
    """The estimate in nats. If `quick`, up to three columns never wait for the filter."""
    n, is_entropy = question.n_rows, question.is_entropy
    question = without_redundant(question)
    question = question._replace(parts=[part for part in question.parts if part])
    if len(question.parts) < 2 - is_entropy:
        return Estimate(0.0, 0.0, "counts" if method == "auto" else method, n)
    if method in ("auto", "ksg", "filter"):
        question = without_twins(question, rng)
    if method == "auto" and _suits_counts(question):
        method = "counts"
    if method in ("counts", "plugin"):
        return _bounded(by_counts(question, corrected=method == "counts"), question)

    note = ""
    copies = find_copies(question)
    if copies or has_linear_relation(question):
        cause = "The columns obey an exact linear relation"
        if copies:
            cause = f"{copies[1].name} is an exact function of {copies[0].name}"
        rounded = [v for v in copies or [] if v.is_discrete or v.column.step]
        if is_entropy:
            note = f"{cause}, so only their precision keeps the entropy from minus infinity."
        elif not rounded:
            note = f"{cause}, so the information is unbounded."
            return Estimate(math.inf, 0.0, "exact" if method == "auto" else method, n, note=note)
        else:
            note = f"{cause}, so the information is bounded only by the rounding."
            if len(question.variables) == 2:
                return replace(_entropy_of_grid(rounded[0], k, rng), note=note)
            note += " It may be larger than this."

    if method == "gaussian":
        found = by_gaussian(question)
    elif method == "filter":
        found = by_filter(question, rng)
    elif method == "ksg":
        found = by_neighbours(question, k, rng)
    else:
        found = _best(question, k, rng, quick)
    return _bounded(replace(found, note=note or found.note), question)


def _suits_counts(question: Question) -> bool:
    variables, few_rows = question.variables, question.n_rows < _ROWS_TO_CHOOSE_FILTER
    if not all(variable.is_discrete for variable in variables):
        # Shared information does not depend on units, so coarsely rounded numbers count too.
        coarse = all(20 * len(variable.counts) < question.n_rows for variable in variables)
        return coarse and not question.is_entropy and single_share(question) < _FEW_SINGLES
    singles = single_share(question)
    if question.is_entropy and len(variables) > 1:
        return singles < 0.1 or few_rows
    if question.is_entropy:
        return singles <= 0.9 or few_rows or variables[0].is_label
    if singles > 0.5 and len(variables) > 2 and not few_rows:
        return False
    return singles < _FEW_SINGLES or all(v.is_label or len(v.counts) <= 10 for v in variables)


def _best(question: Question, k: int, rng: np.random.Generator, quick: bool) -> Estimate:
    """Neighbours in the fewest dimensions, and otherwise a Gaussian if one will do, or the filter.

    Both miss structure and seldom invent it, so where both run, neighbours win if they find
    clearly more.
    """
    variables, n = question.variables, question.n_rows
    numbers = len(variables) - sum(as_labels(variables))
    if n < _ROWS_TO_CHOOSE_FILTER or not fits_filter(question):
        if not numbers:
            return by_counts(question)
        return by_neighbours(question, k, rng)
    simple = numbers and len(variables) <= 2 - question.is_entropy
    if question.is_entropy and not simple and all(v.is_discrete for v in variables):
        # Counts fall short by the rows not seen. A filter higher than that has missed something.
        counted, fitted = by_counts(question), by_filter(question, rng)
        plausible = math.exp(counted.value - fitted.value) >= 1 - single_share(question)
        return fitted if plausible else counted
    if quick and numbers and len(variables) == 3:
        return by_neighbours(question, k, rng)
    curved = {} if simple else curved_pairs(variables, rng)
    copula = None if simple or curved else by_copula(question, rng)
    # On few rows of five or six columns, neighbours see nothing that tests of normality miss.
    is_plain = copula and copula.method == "gaussian" and n < _FEW_ROWS
    if not 0 < numbers <= (4 if is_plain else _FEW_DIMENSIONS):
        found = copula or by_filter(question, rng, or_gaussian=True)
        return _no_less_than_a_pair(found, question, curved, k, rng)
    near = by_neighbours(question, k, rng)
    # Neighbours cannot see more than about log(n / k), and fall short well before that.
    strained = numbers > 1 and not question.is_entropy and near.value > math.log(n / k) - 3
    if simple and (quick or not strained):
        found = near
    else:
        found = _second_opinion(question, near, by_copula(question, rng) if simple else copula, rng)
        found = _no_less_than_a_pair(found, question, curved, k, rng)
    if strained and not question.given and near.value > math.log(n / k) - 2:
        note = (
            f"The dependence is finer than {n:,} rows are sure to resolve, so the information "
            "may be larger, or unbounded."
        )
        return replace(found, note=note)
    return found


def _second_opinion(
    question: Question, near: Estimate, copula: Estimate | None, rng: np.random.Generator
) -> Estimate:
    """A density's estimate, unless that of neighbours, `near`, will do."""

    def falls_short(fitted: Estimate) -> bool:
        return (near.value - fitted.value) * (-1 if question.is_entropy else 1) > 2 * near.stderr

    if copula and not falls_short(copula):
        return copula
    if question.given:
        return by_filter(question, rng, or_gaussian=True)
    numbers = len(question.variables) - sum(as_labels(question.variables))
    # What neighbours miss among numbers is a share of what they find, and small among dense rows.
    enough = 1 if numbers <= 3 and question.n_rows >= _MANY_ROWS else near.stderr
    if not question.is_entropy and numbers == len(question.variables) and near.value < enough:
        return near
    fitted = by_filter(question, rng, or_gaussian=True)
    trusted = not question.is_entropy or numbers <= 3
    return near if trusted and falls_short(fitted) else fitted


def _no_less_than_a_pair(
    found: Estimate,
    question: Question,
    curved: dict[tuple[int, int], float],
    k: int,
    rng: np.random.Generator,
) -> Estimate:
    """Groups share at least what two of their columns do, and two are far easier to measure."""
    part_of = [number for number, part in enumerate(question.parts) for _ in part]
    across = [] if question.given else [(a, b) for a, b in curved if part_of[a] != part_of[b]]
    if not across or curved[best := max(across, key=curved.__getitem__)] < found.value / 2:
        return found
    first, second = (question.variables[j] for j in best)
    pair = answer(Question([[first], [second]], []), "auto", k, rng, quick=True)
    if pair.value < found.value + 2 * math.hypot(pair.stderr, found.stderr):
        return found
    note = (
        f"This is what {first.name} and {second.name} alone share. Their dependence is too fine "
        "to follow among more columns, so the information may be larger."
    )
    return replace(pair, note=note)


def _entropy_of_grid(variable: Variable, k: int, rng: np.random.Generator) -> Estimate:
    """The entropy of rounded values, taken as discrete."""
    if not variable.is_discrete:
        column = variable.column
        steps = np.round((variable.values - column.origin) / column.step)
        variable = Variable(variable.name, steps, False)
    return answer(Question([[variable]], []), "auto", k, rng)


def _bounded(found: Estimate, question: Question) -> Estimate:
    """No information is negative, and none exceeds the entropy of a side with a few values."""
    if question.is_entropy and not all(v.is_discrete for v in question.variables):
        return found
    value = max(found.value, 0.0)
    if question.is_entropy and found.method in ("ksg", "filter"):
        ranges = (np.ptp(v.values) + 1 if v.is_whole else len(v.counts) for v in question.variables)
        value = min(value, sum(map(math.log, ranges)))
    if len(question.parts) == 2 and found.method != "counts":
        for part in question.parts:
            if all(variable.is_discrete for variable in part):
                counts = np.bincount(joint_codes(part))
                if 10 * len(counts) <= question.n_rows or len(counts) == 2:
                    value = min(value, plain_entropy(counts))
    return replace(found, value=value)
