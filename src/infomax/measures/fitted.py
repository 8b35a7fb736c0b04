"""Information from the density of the maximum-entropy filter."""

import numpy as np

from infomax.columns.kinds import MAX_LABELS, Column
from infomax.core.aliases import Array
from infomax.density.fitting import fit_density, sample_size
from infomax.density.model import Density
from infomax.measures.gaussian import by_gaussian
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import as_labels, spread_numbers
from infomax.rows.blocks import ArrayRows

FEWEST_FILTER_ROWS = 20
MOST_FILTER_COLUMNS = 500
_FOLDS = 6
_MOST_ROWS = 100_000
_SHUFFLED_ROWS = 1000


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
    question = question.take(rng.permutation(question.n_rows)[:_MOST_ROWS])
    n, d = question.n_rows, len(question.variables)
    columns, cells, log_stretch = _cells(question, rng)
    fits = _FOLDS if n < 300 else 3 if n < 1000 else 2
    # Only many rows of few columns can use more components than the filter's default.
    effort = 3.0 if n >= 5000 and 2 < d <= 12 else 1.0
    left_out = np.arange(n) % _FOLDS == np.arange(fits)[:, None]
    pointwise = np.empty((fits, n))
    for fit, unseen in enumerate(left_out):
        train = cells[~unseen]
        sample = train[: sample_size(d, 1.0)]
        density = fit_density(columns, ArrayRows(train), sample, effort, rng)[0]
        if or_gaussian and fit == 0 and _gaussian_fits_better(density, cells, question):
            return by_gaussian(question)
        pointwise[fit] = _pointwise(density, cells, question, rng)
    return _halfway(pointwise - question.is_entropy * log_stretch, left_out, question)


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
    n = len(cells)
    if not question.is_entropy:
        # Ill-fitting marginals raise the ratio even for rows whose parts were shuffled apart.
        blocks = [*question.parts, question.given]
        orders = np.array([rng.permutation(min(n, _SHUFFLED_ROWS)) for _ in blocks])
        rows = orders.repeat([len(block) for block in blocks], axis=0).T
        cells = np.vstack([cells, np.take_along_axis(cells, rows, 0)])
    terms = [
        weight * density.marginal_log_density(cells, group) for weight, group in question.terms
    ]
    ratios = -np.sum(terms, axis=0)
    return ratios if question.is_entropy else ratios[:n] - max(ratios[n:].mean(), 0)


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
    # The two errors cancel only to first order, so a share of their gap stays in doubt.
    doubt = gaps.var() / (4 * len(gaps)) + abs(gaps.mean()) / (2 * n) + (gaps.mean() / 8) ** 2
    return Estimate.mean_of(middle, "filter", doubt)
