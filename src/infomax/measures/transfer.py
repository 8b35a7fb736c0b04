"""Transfer entropy: what one series' past tells of another, beyond that one's own past."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from infomax.core.aliases import Seed
from infomax.core.choices import MAX_HISTORY, MAX_LAGS, UNITS
from infomax.core.messages import warn
from infomax.core.parallel import threads
from infomax.core.parameters import check_choice, check_number
from infomax.measures.choice import answer_prepared, prepare
from infomax.measures.information import check_lengths, complete_rows, independent_rng
from infomax.measures.question import NEIGHBOURS, Estimate, MeasureSettings, Question
from infomax.measures.significance import check_shuffles, p_values, shuffled_strengths
from infomax.measures.sources import read_variables
from infomax.measures.variables import Variable

MAX_PAST_COLUMNS = 400
_FEWEST_ROWS = 3


def transfer_entropy(
    source: Any,
    target: Any,
    lag: int | Iterable[int] = 1,
    history: int = 1,
    given: Any = None,
    *,
    permutations: int = 0,
    unit: str = "nats",
    method: str = "auto",
    n_neighbors: int = NEIGHBOURS,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Estimate:
    """How much the source, `lag` rows back, tells of the target beyond the target's own past.

    This is the transfer entropy of Schreiber (2000). It shows that the source helps to predict the
    target, which a hidden common cause or too short a `history` can also bring about.

    Parameters
    ----------
    source, target : list, array, series or frame
        Series of numbers or labels, with a row for each of evenly spaced times.
    lag : int or several
        Of several, such as `range(1, 11)`, the one with the most information answers, and `by_lag`
        holds them all. The standard error and p-values allow for that choice.
    history : int
        How many of the target's last rows are known.
    given : list, array, series or frame, optional
        Other series that may relay the transfer or drive both sides. Their `history` rows before
        the target's are known too, and their `history` rows before the source's.

    The other arguments are those of `mutual_information`.

    Examples
    --------
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> target = np.roll(source, 3) + noise
    >>> found = transfer_entropy(source, target, lag=range(1, 6), permutations=19)
    >>> found.lag, round(found.value, 1), found.p_value
    (3, 0.3, 0.05)
    """
    check_choice("unit", unit, UNITS)
    settings = MeasureSettings(method, n_neighbors, permutations)
    sources, targets = read_variables(source, "source"), read_variables(target, "target")
    known = [] if given is None else read_variables(given, "given")
    check_lengths(sources + targets + known)
    past = Past(lag, history, len(sources[0].values))
    check_shuffles(permutations, len(past.lags))
    questions = map(complete_rows, past.questions(sources, targets, known))
    with threads(n_jobs):
        found = scan(
            questions, past.lags, settings, independent_rng(random_state, sources + targets)
        )
    if np.isinf(found.value):
        warn(found.note)
    return found.to(unit)


class Past:
    """Series as they were some rows back, over the rows that have a past at every lag."""

    def __init__(self, lag: int | Iterable[int], history: int, n_rows: int) -> None:
        lags = list(itertools.islice(lag, MAX_LAGS + 1)) if np.iterable(lag) else [lag]
        if not 0 < len(lags) <= MAX_LAGS:
            raise ValueError(f"A scan takes from 1 to {MAX_LAGS:,} lags.")
        for each in lags:
            check_number("lag", each, at_least=1, whole=True)
        check_number("history", history, at_least=1, at_most=MAX_HISTORY, whole=True)
        self.lags, self.history, self.n_rows = sorted(set(map(int, lags))), history, n_rows

    def questions(
        self, sources: list[Variable], targets: list[Variable], known: list[Variable]
    ) -> Iterator[Question]:
        """One for each lag."""
        depth = self.lags[-1] + self.history if known else max(self.lags[-1], self.history)
        if self.n_rows < depth + _FEWEST_ROWS:
            raise ValueError(
                f"The lag and the history need at least {depth + _FEWEST_ROWS:,} rows, and there "
                f"are only {self.n_rows:,}."
            )

        if (width := self.history * (len(targets) + 2 * len(known))) > MAX_PAST_COLUMNS:
            raise ValueError(
                f"A history of {self.history} makes {width:,} columns to allow for, and the limit "
                f"is {MAX_PAST_COLUMNS}. Shorten it, or give fewer series."
            )

        @functools.lru_cache(2 * (width + len(targets) + len(sources)))
        def back(variable: Variable, rows: int) -> Variable:
            name = f"{variable.name} at lag {rows}" if rows else variable.name
            values = variable.values[depth - rows : self.n_rows - rows]
            return Variable(name, values, variable.is_label)

        recent = range(1, self.history + 1)
        for lag in self.lags:
            steps = sorted({*recent, *(lag + rows for rows in recent)})
            given = [back(v, rows) for v in targets for rows in recent]
            given += [back(v, rows) for v in known for rows in steps]
            yield Question([[back(v, 0) for v in targets], [back(v, lag) for v in sources]], given)


def scan(
    questions: Iterable[Question],
    lags: list[int],
    settings: MeasureSettings,
    rng: np.random.Generator,
) -> Estimate:
    """The estimate at the best lag, in nats."""
    by_lag, strengths, seed = {}, [], int(rng.integers(2**63))
    for lag, asked in zip(lags, questions, strict=True):
        question = prepare(asked, settings, rng)
        by_lag[lag] = replace(answer_prepared(question, asked.n_rows, settings, rng), lag=lag)
        if settings.permutations:
            strengths.append(shuffled_strengths(question, settings, rng, seed))
    for lag, p_value in zip(lags, p_values(strengths) if strengths else [], strict=False):
        by_lag[lag] = replace(by_lag[lag], p_value=p_value)
    best = max(by_lag.values(), key=float)
    if len(lags) == 1:
        return best
    # The largest of many passes two of these errors by luck as seldom as one passes two of its own.
    widening = -ndtri(ndtr(-2) / len(lags)) / 2
    return replace(best, stderr=float(best.stderr * widening), by_lag=by_lag)
