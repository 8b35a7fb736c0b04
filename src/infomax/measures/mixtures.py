"""Information from a few small mixtures, for questions of few columns.

The filter searches long for the density that best predicts new rows. An estimate that lies half way
between seen and unseen rows needs no such care: mild overfitting cancels. So this tries a few
fixed warps and sizes, and errs on the side of more components.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from infomax.aliases import Array
from infomax.filters.density import em
from infomax.filters.density.mixture import Mixture, Points
from infomax.filters.density.warp import Splines, bulk, gentle, straight
from infomax.measures.exact import singular_lengths
from infomax.measures.folds import FOLDS, MOST_ROWS, halfway, log_ratios
from infomax.measures.question import Estimate, Question
from infomax.measures.ranks import log_slopes, ranks_of, untied
from infomax.measures.variables import Variable, as_labels, normal_quantiles
from infomax.parallel import parallel_map

_MOST_COLUMNS = 12
_MOST_COMPONENTS = 64
_TAIL_DOFS = (10, 5, 3, 2, 1)
_STEPS = 18
_JUDGING_ROWS = 2000  # Of each fold.
_MANY_ROWS = 3000
_NORMAL_ENTROPY = math.log(2 * math.pi * math.e) / 2
_CLEARLY = 2.0  # Standard errors.


class _View(NamedTuple):
    """The rows, in random order, under one warp."""

    points: Points
    log_slopes: Array
    frame: em.Frame
    entered: Points

    @staticmethod
    def of(numbers: Array, log_slopes: Array) -> "_View":
        points, frame = Points(numbers, np.empty((len(numbers), 0), int)), em.Frame.around(numbers)
        return _View(points, log_slopes, frame, frame.enter(points))


class _Trial(NamedTuple):
    view: _View
    size: int
    dof: int
    mixtures: list[Mixture]  # One for each fold that judges.
    scores: Array  # Of the rows left out.

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    def lead_over(self, other: "_Trial") -> float:
        """In standard errors."""
        leads = self.scores - other.scores
        return float(leads.mean() / (leads.std() / math.sqrt(len(leads)) + 1e-12))


def by_mixtures(question: Question, rng: np.random.Generator) -> Estimate | None:
    """The estimate, unless the filter would do better.

    Labels need its guided splits, many columns its shrinkage, and intricate shapes its size.
    """
    n, d = question.n_rows, len(question.variables)
    if d > min(_MOST_COLUMNS, n / 8) or any(as_labels(question.variables)):
        return None
    if n > MOST_ROWS:
        question, n = question.take(rng.permutation(n)[:MOST_ROWS]), MOST_ROWS
    (variables, log_stretch), rows = untied(question.variables, rng), rng.permutation(n)
    # Fewer rows make noisier fits, so more of them are averaged.
    fits, judges, members = (4, 4, 4) if n < 500 else (2, 2, 3) if n < _MANY_ROWS else (2, 1, 2)
    left_out, seeds = np.arange(n) % FOLDS == np.arange(fits)[:, None], rng.spawn(fits)
    if (best := _search(question, variables, rows, left_out[:judges], rng)) is None:
        return None

    def ratios(fold: int) -> Array:
        mixtures = best.mixtures[fold : fold + 1]
        while len(mixtures) < (members if best.size > 1 else 1):
            mixtures.append(_fit(best.view, ~left_out[fold], best.size, best.dof, seeds[fold]))
        return log_ratios(Mixture.average(mixtures), best.view.points, question, seeds[fold])

    pointwise = np.array(parallel_map(ratios, range(fits)))
    if question.is_entropy:
        pointwise -= best.view.log_slopes + log_stretch[rows]
    return halfway(pointwise, left_out, question, "mixtures")


def _search(
    question: Question,
    variables: list[Variable],
    rows: Array,
    left_out: Array,
    rng: np.random.Generator,
) -> _Trial | None:
    """The warp, size and tails that the rows left out like best, if any will do."""
    n, d = len(rows), len(variables)
    ordered, ranks = np.array([v.ordered for v in variables]), ranks_of(variables)[:, rows]

    def scored(quantiles: Array) -> _View:
        slopes = np.take_along_axis(log_slopes(ordered, quantiles), ranks, 1)
        return _View.of(quantiles[ranks.T], slopes.sum(0))

    def attempt(view: _View, size: int, dof: int) -> _Trial:
        mixtures = [_fit(view, ~unseen, size, dof, rng) for unseen in left_out]
        held = (np.flatnonzero(unseen)[:_JUDGING_ROWS] for unseen in left_out)
        scores = [
            mixture.log_density(view.points.take(judges)) + view.log_slopes[judges]
            for mixture, judges in zip(mixtures, held, strict=True)
        ]
        return _Trial(view, size, dof, mixtures, np.concatenate(scores))

    views = [scored(normal_quantiles(n)), *_smooth_views(ordered, ranks)]
    lengths, unexplained = singular_lengths(variables), views[0].frame.colour_t.diagonal()
    if lengths[-1] < 0.003 * lengths[0] or unexplained.min() < 0.01:
        return None  # A linear relation of the values, or of their ranks, is all but exact.
    size = int(np.clip(2.4 * math.sqrt(n / (d + 4)), 4, _MOST_COMPONENTS))
    # Heavy tails forgive the noise of a fit to few rows.
    dof = int(np.clip(1.5 * n ** (1 / 3), 10, 20))
    half = max((attempt(view, size // 2, dof) for view in views), key=lambda trial: trial.score)
    full = attempt(half.view, size, dof)
    best = half if half.lead_over(full) > _CLEARLY else full
    while best is not full and best.size > 3:
        if (smaller := attempt(best.view, best.size // 2, dof)).lead_over(best) < _CLEARLY:
            break
        best = smaller

    # One component is enough for columns that share only a linear relation and a scale.
    single = attempt(views[0], 1, 100)
    for dof in _TAIL_DOFS:
        if (heavier := attempt(scored(_student_quantiles(n, dof)), 1, dof)).score < single.score:
            break
        single = heavier
    # Averaging will improve the mixtures by about this much.
    if single.score > best.score + 0.6 * d / math.sqrt(n):
        return single
    if n >= _MANY_ROWS:
        # If the last doubling still found much, the filter's larger mixtures will find more.
        before, after = (_dependence(trial, left_out[0], question, rng) for trial in (half, full))
        if after - before > max(3.5 / math.sqrt(n), 0.03 * after):
            return None
    return best


def _dependence(
    trial: _Trial, unseen: Array, question: Question, rng: np.random.Generator
) -> float:
    """A rough answer, from as many seen rows as unseen. Entropy counts down from white noise's."""
    held = np.flatnonzero(unseen)[:_JUDGING_ROWS]
    points = trial.view.points.take(np.r_[held, np.flatnonzero(~unseen)[: len(held)]])
    found = float(log_ratios(trial.mixtures[0], points, question, rng).mean())
    return _NORMAL_ENTROPY * len(question.variables) - found if question.is_entropy else found


def _smooth_views(ordered: Array, ranks: Array) -> Iterator[_View]:
    """Unlike ranks, these warps keep clusters Gaussian and tight relations tight."""
    values, usual = np.take_along_axis(ordered, ranks, 1).T, list(map(bulk, ordered))
    with np.errstate(all="ignore"):
        lines, curves = (Splines.join(list(map(kind, usual))) for kind in (straight, gentle))
    for splines in [lines] if np.array_equal(lines.nodes, curves.nodes) else [lines, curves]:
        numbers, slopes = splines.apply(values)
        # Beside many values such as 1e30, rounding can flatten a column.
        if (slopes > 0).all() and (numbers.std(0) > 0.01).all():
            yield _View.of(numbers, np.log(slopes).sum(1))


def _fit(view: _View, seen: Array, size: int, dof: int, rng: np.random.Generator) -> Mixture:
    """EM from round components on random rows."""
    rows, frame, d = np.flatnonzero(seen), view.frame, len(view.frame.centre)
    mixture = frame.one_component(dof, np.zeros(1, np.int64))
    if size > 1:
        means = view.points.numbers[rng.choice(rows, size, replace=False)]
        factors = np.tile(1.5 * np.eye(d), (size, 1, 1))
        tables = np.empty((0, size))
        mixture = Mixture(
            np.full(size, 1 / size), means, factors, dof, tables, mixture.label_starts
        )
    batches = np.full(_STEPS if size > 1 else 5, min(len(rows), 384 + size * max(20, 3 * d)))
    batches[-1] = len(rows)
    prior, start = em.Prior(2 + d / 4, 0.0, 1.0), int(rng.integers(len(rows)))
    sums = em.iterate(mixture, frame, view.entered.take(rows), prior, batches, start, len(rows))
    return em.maximise(sums, mixture, frame, prior)


def _student_quantiles(n: int, dof: int) -> Array:
    return np.sinh(np.interp(normal_quantiles(n), *_student_table(dof)))


@lru_cache
def _student_table(dof: int) -> tuple[Array, Array]:
    """Normal scores, and the arcsinh of the Student quantiles there, which are slow to find."""
    scores = np.linspace(-5, 5, 201)
    return scores, np.arcsinh(stdtrit(dof, ndtr(scores)))
