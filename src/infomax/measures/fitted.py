"""Information from the density of the maximum-entropy filter."""

import numpy as np

from infomax.aliases import Array
from infomax.blocks import ArrayRows
from infomax.filters.density.columns import MAX_LABELS, Column
from infomax.filters.density.fitting import fit_density, sample_size
from infomax.filters.density.mixture import Points
from infomax.filters.density.model import Density
from infomax.measures.folds import FOLDS, MOST_ROWS, halfway, log_ratios
from infomax.measures.gaussian import by_gaussian
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import as_labels, spread_numbers

FEWEST_FILTER_ROWS = 20
MOST_FILTER_COLUMNS = 500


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
    question = question.take(rng.permutation(question.n_rows)[:MOST_ROWS])
    n, d = question.n_rows, len(question.variables)
    columns, cells, log_stretch = _cells(question, rng)
    fits = FOLDS if n < 300 else 3 if n < 1000 else 2
    # Only many rows of few columns can use more components than the filter's default.
    effort = 3.0 if n >= 5000 and 2 < d <= 12 else 1.0
    left_out = np.arange(n) % FOLDS == np.arange(fits)[:, None]
    pointwise = np.empty((fits, n))
    for fit, unseen in enumerate(left_out):
        train = cells[~unseen]
        sample = train[: sample_size(d, 1.0)]
        density = fit_density(columns, ArrayRows(train), sample, effort, rng)[0]
        if or_gaussian and fit == 0 and _gaussian_fits_better(density, cells, question):
            return by_gaussian(question)
        pointwise[fit] = _pointwise(density, cells, question, rng)
    return halfway(pointwise - question.is_entropy * log_stretch, left_out, question, "filter")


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
    unwarped, labels = density.layout.open(cells).points
    numbers, log_slopes = density.warp.with_log_slopes(unwarped)
    ratios = log_ratios(density.mixture, Points(numbers, labels), question, rng)
    return ratios - question.is_entropy * log_slopes.sum(1)
