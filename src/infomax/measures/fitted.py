"""Information from the density of the maximum-entropy filter."""

import math

import numpy as np

from infomax.columns.kinds import MAX_LABELS, Column
from infomax.core.aliases import Array
from infomax.density.fitting import fit_density, sample_size
from infomax.density.model import Density
from infomax.measures.gaussian import by_gaussian
from infomax.measures.question import Estimate, Question, lower_bound
from infomax.measures.variables import as_labels, spread_numbers
from infomax.rows.blocks import ArrayRows

FEWEST_FILTER_ROWS = 20
MOST_FILTER_COLUMNS = 500
_FOLDS = 6
_MOST_ROWS = 100_000
_SHUFFLED_ROWS = 8000
_EFFORTS = [3.0, 10.0]  # The second takes three times as long, so it is only for what needs it.
_WINDOWS_A_STRETCH = 4
_STILL_LEARNING = 0.2  # A gap between seen and new rows, as a share of what was found.


def fits_filter(question: Question) -> bool:
    return (
        question.n_rows >= FEWEST_FILTER_ROWS
        and len(question.variables) <= MOST_FILTER_COLUMNS
        and all(len(v.counts) <= MAX_LABELS for v in question.variables if v.is_label)
    )


def by_filter(question: Question, rng: np.random.Generator, or_gaussian: bool = False) -> Estimate:
    """The mean log ratio of the exact marginals of the filter's mixture.

    With `or_gaussian`, a Gaussian answers if it fits clearly better, as it can when a linear
    relation is all but exact.
    """
    if not fits_filter(question):
        raise ValueError(
            f"The filter needs at least {FEWEST_FILTER_ROWS} rows, at most {MOST_FILTER_COLUMNS} "
            f"columns and at most {MAX_LABELS:,} labels in a column. Try method 'auto'."
        )
    question = question.take(np.sort(rng.permutation(question.n_rows)[:_MOST_ROWS]))
    n, d = question.n_rows, len(question.variables)
    columns, cells, log_stretch = _cells(question, rng)
    fits = 3 if n < 1000 else 2  # More are no more accurate.
    # Only many rows of few columns can use more components than the filter's default.
    efforts = _EFFORTS if n >= 5000 and 2 < d <= 12 else [1.0]
    # In a series, whole stretches are left out: a row beside a training row is as good as seen.
    stretch = max(1, min(_WINDOWS_A_STRETCH * question.memory.window, n // (2 * _FOLDS)))
    folds = rng.permutation(math.ceil(n / stretch))[np.arange(n) // stretch] % _FOLDS
    left_out = folds == np.arange(fits)[:, None]
    pointwise = np.empty((fits, n))
    for effort in efforts:
        for fit, unseen in enumerate(left_out):
            train = cells[rng.permutation(np.flatnonzero(~unseen))]
            sample = train[: sample_size(d, 1.0)]
            density = fit_density(columns, ArrayRows(train), sample, effort, rng)[0]
            if or_gaussian and fit == 0 and _gaussian_fits_better(density, cells, question):
                return by_gaussian(question)
            pointwise[fit] = _pointwise(density, cells, question, rng)
        found = _halfway(pointwise - question.is_entropy * log_stretch, left_out, question)
        if not (found.is_lower_bound and found.value > 3 * found.stderr):
            break
    return found


def _cells(question: Question, rng: np.random.Generator) -> tuple[list[Column], Array, Array]:
    """Ties are spread out beforehand, so that a row's density stands for its probability."""
    variables, columns = question.variables, []
    cells, log_stretch = np.empty((question.n_rows, len(variables))), np.zeros(question.n_rows)
    for j, (variable, is_label) in enumerate(zip(variables, as_labels(variables), strict=True)):
        if is_label:
            labels = list(range(len(variable.counts)))
            columns.append(Column(variable.name, "category", "integer", labels=labels))
            cells[:, j] = variable.codes
        else:
            columns.append(Column(variable.name, "continuous", "float"))
            cells[:, [j]], stretch = spread_numbers([variable], rng)
            log_stretch += stretch
    return columns, cells, log_stretch


def _gaussian_fits_better(density: Density, cells: Array, question: Question) -> bool:
    variables, n = question.variables, question.n_rows
    if n < 10 * len(variables) or any(v.is_discrete or len(v.counts) < n for v in variables):
        return False
    joint = Question([variables], []).take(np.arange(min(n, 20 * len(variables) + 2000)))
    filtered = -density.log_density(cells[: joint.n_rows]).mean()
    return by_gaussian(joint).value < filtered - 0.05 - 0.01 * len(variables)


def _pointwise(
    density: Density, cells: Array, question: Question, rng: np.random.Generator
) -> Array:
    """Each row's share of the answer, from the density's exact marginals."""

    def log_ratios(rows: Array) -> Array:
        return -np.sum([w * density.marginal_log_density(rows, g) for w, g in question.terms], 0)

    if question.is_entropy:
        return log_ratios(cells)
    # Ill-fitting marginals raise the ratio even for rows whose parts were shuffled apart, where it
    # should average 1 (Donsker and Varadhan, 1983). Under a condition, only its log is bounded.
    n = len(cells)
    firsts = rng.integers(n, size=min(max(5 * n, 1000), _SHUFFLED_ROWS))
    others = [(firsts + rng.integers(1, n, len(firsts))) % n for _ in question.parts]
    shuffled = [
        cells[:, p][rows] for p, rows in zip(question.places, [firsts, *others], strict=True)
    ]
    apart = log_ratios(np.hstack(shuffled))
    ratios = np.exp(np.minimum(apart, 50))
    least = 0 if question.given else ratios.mean() - ratios.std() / math.sqrt(len(ratios))
    return log_ratios(cells) - max(apart.mean(), math.log(max(least, 1)))


def _halfway(pointwise: Array, left_out: Array, question: Question) -> Estimate:
    """The mean of the (fits, rows) log ratios, between rows that were seen and those left out.

    Noise in a fit raises the ratio on the rows that it saw by as much as it lowers it on new ones.
    The gap is measured on rows that one fit saw and another did not.
    """
    n, seen = pointwise.shape[1], np.average(pointwise, axis=0, weights=~left_out)
    gaps = (pointwise - seen)[left_out]
    middle = seen + gaps.mean() / 2
    if not question.is_entropy:
        # A shrunken fit of pure noise gains on its own rows without losing on new ones.
        middle -= max(middle.mean() - 2 * max(seen.mean() + gaps.mean(), 0), 0)
    # The two errors cancel only to first order, so the error covers both ends.
    gap = abs(gaps.mean())
    doubt = gaps.var() / (4 * len(gaps)) + gap / (2 * n) + (gap / 3) ** 2
    chance = question.is_entropy * len(question.variables) ** 2 / n
    found = question.estimate(middle, "filter", doubt, chance)
    if not question.is_entropy and gap > max(_STILL_LEARNING * found.value, found.stderr):
        return lower_bound(found, f"A density of these columns needs more than {n:,} rows")
    return found
