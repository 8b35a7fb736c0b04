"""Which method answers a question.

An estimate of shared information misses structure, and seldom invents it. So the methods that
apply are lined up, the one that assumes most first, and each keeps the answer unless a later one
finds clearly more. The filter is slow, and joins only where the others may have fallen short.
"""

import math
from dataclasses import replace

import numpy as np

from infomax.measures.counts import (
    by_counts,
    by_plugin,
    by_recurrence,
    nearly_all_recur,
    plain_entropy,
    single_share,
    suits_counts,
)
from infomax.measures.decoder import by_decoder
from infomax.measures.exact import find_copies, has_linear_relation, without_redundant
from infomax.measures.fitted import by_filter, fits_filter
from infomax.measures.gaussian import by_copula, by_gaussian
from infomax.measures.neighbours import FEW_COLUMNS, by_neighbours
from infomax.measures.question import Estimate, MeasureSettings, Question, lower_bound, noted
from infomax.measures.regression import without_given_trends
from infomax.measures.screening import Links, find_links, summarised
from infomax.measures.series import find_memory
from infomax.measures.significance import coincidence, p_values, shuffled_strengths
from infomax.measures.twins import are_copies, without_twins
from infomax.measures.variables import Variable, as_labels, joint_codes

_ROWS_TO_CHOOSE_FILTER = 100
_MOST_ROWS_KEPT = 0.9  # With fewer, the note says so.
_WIDEST_WINDOW = 500  # Leaving a window out takes time in its width, so a slower series is thinned.


def prepare(question: Question, settings: MeasureSettings, rng: np.random.Generator) -> Question:
    """The question without the columns and rows that repeat others, and with its rows' memory."""
    question = without_redundant(question)
    parts = [part for part in question.parts if part]
    if len(parts) < 2 - question.is_entropy:
        return Question([], [])
    question = question._replace(parts=parts)
    if settings.counts_copies_once:
        question = without_twins(question, rng)
    if settings.independent_rows:
        return question
    memory = find_memory(question)
    searches = settings.method in ("auto", "ksg") and not question.is_entropy
    if searches and memory.window > _WIDEST_WINDOW and not suits_counts(question):
        step = math.ceil(memory.window / _WIDEST_WINDOW)
        return prepare(question.take(np.arange(0, question.n_rows, step)), settings, rng)
    return question._replace(memory=memory)


def answer(question: Question, settings: MeasureSettings, rng: np.random.Generator) -> Estimate:
    """The estimate in nats, with its p-value if that is asked for."""
    prepared = prepare(question, settings, rng)
    found = answer_prepared(prepared, question.n_rows, settings, rng)
    if not settings.permutations:
        return found
    strengths = shuffled_strengths(prepared, settings, rng, int(rng.integers(2**63)))
    return replace(found, p_value=p_values([strengths])[0])


def answer_prepared(
    question: Question, n_rows: int, settings: MeasureSettings, rng: np.random.Generator
) -> Estimate:
    if not question.parts:
        return Estimate(0.0, 0.0, settings.method.replace("auto", "counts"), n_rows)
    found = _with_memory(_bounded(_measure(question, settings, rng), question), question, rng)
    return noting_copies(found, question.n_rows / n_rows)


def noting_copies(found: Estimate, kept_share: float) -> Estimate:
    note = f"Rows that repeat others count once, which leaves {found.n_rows:,}."
    return noted(found, note) if kept_share < _MOST_ROWS_KEPT and note not in found.note else found


def _measure(question: Question, settings: MeasureSettings, rng: np.random.Generator) -> Estimate:
    method, k = settings.method, settings.n_neighbors
    if method in ("counts", "plugin"):
        return by_counts(question) if method == "counts" else by_plugin(question)
    if method == "auto" and suits_counts(question):
        counted = by_counts(question)
        model = None if settings.quick else by_decoder(question)
        return _referee([model, counted])

    copies, cause = find_copies(question), ""
    if copies or has_linear_relation(question):
        cause = "The columns obey an exact linear relation"
        if copies:
            cause = f"{copies[1].name} is an exact function of {copies[0].name}"
        rounded = [v for v in copies or [] if v.is_discrete or v.column.step]
        if not question.is_entropy and not rounded:
            note = f"{cause}, so the information is unbounded."
            return Estimate(
                math.inf, 0.0, method.replace("auto", "exact"), question.n_rows, note=note
            )
        if not question.is_entropy and len(question.variables) == 2:
            note = f"{cause}, so the information is bounded only by the rounding."
            return noted(
                min((_entropy_of_grid(v, settings, rng) for v in rounded), key=float), note
            )

    if method == "gaussian":
        found = by_gaussian(question)
    elif method == "filter":
        found = by_filter(question, rng)
    elif method == "ksg":
        found = by_neighbours(without_given_trends(question, rng), k, rng)
    elif question.is_entropy:
        found = _entropy(question, settings, rng)
    else:
        found = _no_less_than_recurs(_shared(question, settings, rng), question)
    if cause and question.is_entropy:
        return noted(
            found, f"{cause}, so only their precision keeps the entropy from minus infinity."
        )
    if cause:
        found = replace(found, note="", is_lower_bound=False)
        return lower_bound(found, f"{cause}, which only their rounding limits")
    return found


def _shared(question: Question, settings: MeasureSettings, rng: np.random.Generator) -> Estimate:
    variables, k = question.variables, settings.n_neighbors
    is_wide = len(variables) > FEW_COLUMNS and _can_fit(question) and not settings.quick
    plain = question if is_wide else without_given_trends(question, rng)
    near = None if is_wide else _by_neighbours_or_codes(question, plain, k, rng)
    if near and settings.quick:
        if not question.given:
            return near
        return _no_less_than_a_pair(near, question, find_links(question, rng), settings, rng)
    is_countable = all(v.is_discrete for v in variables) and single_share(question) < 0.5
    decoded, counted = by_decoder(question), by_counts(question) if is_countable else None
    if near and not near.is_lower_bound and len(variables) == 2:
        return _referee([decoded, near, counted])

    near = near and _referee([near, by_neighbours(plain, k, rng, ranked=False)])
    links = find_links(question, rng)
    copula = None if links.curved.any() else by_copula(question, rng)
    if copula and not (near and _finds_more(near, copula)):
        return copula
    finds_nothing = near and not near.is_lower_bound and near.value < near.stderr
    can_help = _can_fit(question) and not finds_nothing
    fitted = _by_filters(question, links, rng) if can_help else None
    found = _referee([decoded, fitted, near, counted])
    # Neighbours cannot see more than log(n / k), which is what an exact function would give.
    if near and near.value > math.log(question.n_rows / k) - 1.5 and not decoded:
        found = lower_bound(found, "The dependence is too fine to resolve, and may be unbounded")
    return _no_less_than_a_pair(found, question, links, settings, rng)


def _no_less_than_recurs(found: Estimate, question: Question) -> Estimate:
    """Exact values that go together, as in a price list, are too fine for a smooth estimate."""
    if len(question.parts) > 2 or question.given or not all(v.has_ties for v in question.variables):
        return found
    recurring = by_recurrence(question)
    doubt = math.hypot(0 if found.is_lower_bound else found.stderr, recurring.stderr)
    if recurring.value - found.value <= 2 * doubt:
        return found
    if are_copies(question, joint_codes(question.variables)):
        return found
    return by_counts(question) if nearly_all_recur(question) else recurring


def _by_neighbours_or_codes(
    question: Question, plain: Question, k: int, rng: np.random.Generator
) -> Estimate:
    """Whole numbers that often recur may be codes, whose order only hides what they tell."""
    near, apart = by_neighbours(plain, k, rng), as_labels(question.variables)
    for place, (variable, *others) in enumerate(question.parts):
        if others or apart[question.places[place][0]] or not variable.is_whole:
            continue
        if variable.typical_count >= k:
            parts = [*plain.parts[:place], [variable.once(_as_label)], *plain.parts[place + 1 :]]
            coded = by_neighbours(plain._replace(parts=parts), k, rng)
            near = coded if _finds_more(coded, near) else near
    return near


def _as_label(variable: Variable) -> Variable:
    return Variable(variable.name, variable.values, True)


def _referee(estimates: list[Estimate | None]) -> Estimate:
    """The first estimate that no later one clearly exceeds, with what they leave in doubt."""
    found, *rivals = (estimate for estimate in estimates if estimate)
    if not rivals:
        return found
    least = min(rival.stderr for rival in rivals)
    if any(_finds_more(rival, found) for rival in rivals):
        return _referee([*rivals])
    excess = max(0, *(rival.value - found.value for rival in rivals))
    return replace(found, stderr=math.sqrt(max(found.stderr, least) ** 2 + excess**2 / 2))


def _finds_more(rival: Estimate, found: Estimate) -> bool:
    return rival.value - found.value > 2 * rival.stderr


def _can_fit(question: Question) -> bool:
    return question.n_rows >= _ROWS_TO_CHOOSE_FILTER and fits_filter(question)


def _by_filters(question: Question, links: Links, rng: np.random.Generator) -> Estimate:
    """The filter spreads its detail over all the columns, so it may find more among fewer."""
    plain = without_given_trends(question, rng, only_strong=True)
    fits = [by_filter(plain, rng, or_gaussian=True)]
    if len(question.variables) > FEW_COLUMNS and (smaller := summarised(plain, links)):
        fits.append(by_filter(smaller, rng, or_gaussian=True))
    return max(fits, key=float)


def _no_less_than_a_pair(
    found: Estimate,
    question: Question,
    links: Links,
    settings: MeasureSettings,
    rng: np.random.Generator,
) -> Estimate:
    """Groups share at least what two of their columns do, and two are far easier to measure.

    Under a condition, I(x; y | near, far) ≥ I(x; y | near) - I(x; far | near), where the given
    columns that are linked to the pair are the near ones.
    """
    variables, (*places, known) = question.variables, question.places
    part_of = np.repeat(np.arange(len(places)), list(map(len, places)))
    across = links.curved[: len(part_of), : len(part_of)] * (part_of[:, None] < part_of)
    best = np.unravel_index(across.argmax(), across.shape)
    near = [variables[j] for j in known if links.linked[j, best].any()]
    if across[best] <= max(found.value / 2, 0) or len(near) + 2 == len(variables):
        return found
    quick, (x, y) = replace(settings, quick=True, permutations=0), (variables[j] for j in best)
    pair = answer(Question([[x], [y]], near), quick, rng)
    if far := [v for v in question.given if v not in near]:
        leak = min((answer(Question([[v], far], near), quick, rng) for v in (x, y)), key=float)
        stderr = math.hypot(pair.stderr, leak.stderr)
        pair = replace(pair, value=pair.value - leak.value, stderr=stderr)
    if pair.value < found.value + 2 * math.hypot(pair.stderr, found.stderr):
        return found
    reason = f"Among more columns it is lost, and this is what {x.name} and {y.name} alone share"
    return lower_bound(replace(pair, note="", is_lower_bound=False), reason)


def _entropy(question: Question, settings: MeasureSettings, rng: np.random.Generator) -> Estimate:
    """A density that misses structure reads too high, so here the lower estimate is the better."""
    variables, k = question.variables, settings.n_neighbors
    numbers = len(variables) - sum(as_labels(variables))
    if len(variables) == 1 or not _can_fit(question):
        return by_neighbours(question, k, rng) if numbers else by_counts(question)
    if all(v.is_discrete for v in variables):
        # Counts fall short by the rows not seen. A filter higher than that has missed something.
        counted, fitted = by_counts(question), by_filter(question, rng)
        plausible = math.exp(counted.value - fitted.value) >= 1 - single_share(question)
        return fitted if plausible else counted
    # Beyond three numbers, neighbours err in either direction.
    near = by_neighbours(question, k, rng) if 0 < numbers <= 3 else None

    def falls_short(found: Estimate) -> bool:
        return near is not None and found.value - near.value > 2 * near.stderr

    copula = None if find_links(question, rng).curved.any() else by_copula(question, rng)
    if copula and not falls_short(copula):
        return copula
    fitted = by_filter(question, rng, or_gaussian=True)
    return near if near and falls_short(fitted) else fitted


def _with_memory(found: Estimate, question: Question, rng: np.random.Generator) -> Estimate:
    """Say what a series is worth. Where it drifts, shifted copies show what chance can do."""
    memory = question.memory
    if question.is_entropy or not memory.is_series or math.isinf(found.value):
        return found
    if memory.is_drift and found.value > found.stderr:
        chance = found.value * coincidence(question, rng)
        if chance > found.stderr:
            note = (
                "The rows drift or are grouped, and the error allows for that being a coincidence. "
                "If the table is only sorted, declare its rows independent."
            )
            return noted(replace(found, stderr=chance), note)
    if memory.inflation < 2:
        return found
    worth = float(f"{question.n_rows / memory.inflation:.2g}")
    return noted(found, f"The rows are a series, worth about {worth:,.0f} independent ones.")


def _entropy_of_grid(
    variable: Variable, settings: MeasureSettings, rng: np.random.Generator
) -> Estimate:
    """The entropy of rounded values, taken as discrete."""
    if not variable.is_discrete:
        column = variable.column
        steps = np.round((variable.values - column.origin) / column.step)
        variable = Variable(variable.name, steps, False)
    return answer(Question([[variable]], []), replace(settings, method="auto", permutations=0), rng)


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
