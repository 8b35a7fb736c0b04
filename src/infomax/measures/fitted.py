"""Information from a density fitted to the rows: one Gaussian, or the maximum-entropy filter's."""

import math

import numpy as np
from scipy.special import digamma

from infomax.aliases import Array
from infomax.blocks import ArrayRows, gather
from infomax.filters.density.columns import MAX_LABELS, Column
from infomax.filters.density.fitting import fit_density, sample_size
from infomax.filters.density.mixture import BLANK, Points
from infomax.filters.density.model import Density
from infomax.measures.question import Estimate, Question
from infomax.measures.variables import as_labels, spread_numbers

FEWEST_FILTER_ROWS = 20
MOST_FILTER_COLUMNS = 500
_MOST_FILTER_ROWS = 100_000
_FOLDS = 6


def by_gaussian(question: Question) -> Estimate:
    """Exact for a Gaussian, with the bias of each log-determinant taken away."""
    variables, n = question.variables, question.n_rows
    if labels := [v.name for v in variables if v.is_label and len(v.counts) > 2]:
        raise ValueError(f"{labels[0]} holds labels, which no Gaussian describes. Try 'auto'.")
    if n <= len(variables) + 1:
        raise ValueError(f"A Gaussian of {len(variables)} columns needs more than {n} rows.")
    centred = np.stack([v.values - v.values.mean() for v in variables], axis=1)
    scales = np.abs(centred).max(0)
    value, pointwise, parameters = 0.0, np.zeros(n), 0.0
    for weight, group in question.terms:
        d = len(group)
        directions, lengths, _ = np.linalg.svd(centred[:, group] / scales[group], False)
        log_volume = np.log(np.maximum(lengths, 1e-15 * lengths[0]) * scales[group]).sum()
        bias = digamma((n - 1 - np.arange(d)) / 2).sum() / 2
        value += weight * (log_volume - bias + d / 2 * math.log(math.pi * math.e))
        pointwise += weight * n / 2 * np.square(directions).sum(1)
        parameters += weight * d * (d + 1) / 2
    variance = pointwise.var() / n + abs(parameters) / (2 * n**2)
    return Estimate(float(value), math.sqrt(variance), "gaussian", n)


def fits_filter(question: Question) -> bool:
    return (
        question.n_rows >= FEWEST_FILTER_ROWS
        and len(question.variables) <= MOST_FILTER_COLUMNS
        and all(len(v.counts) <= MAX_LABELS for v in question.variables if v.is_label)
    )


def by_filter(question: Question, rng: np.random.Generator, or_gaussian: bool = False) -> Estimate:
    """The mean log ratio of one mixture's exact marginals.

    Noise in the fit raises that ratio on the rows that it saw by as much as it lowers it on new
    ones, so the estimate lies half way. Each fit leaves out different rows, and the gap is
    measured on rows that one fit saw and another did not. With `or_gaussian`, a Gaussian answers if
    it fits clearly better, as it can when a linear relation is all but exact.
    """
    if not fits_filter(question):
        raise ValueError(
            f"The filter needs at least {FEWEST_FILTER_ROWS} rows, at most {MOST_FILTER_COLUMNS} "
            f"columns and at most {MAX_LABELS:,} labels in a column. Try method 'auto'."
        )
    question = question.take(rng.permutation(question.n_rows)[:_MOST_FILTER_ROWS])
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
        pointwise[fit] = _pointwise(density, cells, question)
        if not question.is_entropy:
            # Ill-fitting marginals raise the ratio even for rows whose parts were shuffled apart.
            shuffled = _pointwise(density, _shuffled(cells[:1000], question, rng), question)
            pointwise[fit] -= max(shuffled.mean(), 0)
    seen = np.average(pointwise, axis=0, weights=~left_out)
    gaps = (pointwise - seen)[left_out]
    middle = seen + gaps.mean() / 2
    if question.is_entropy:
        middle -= log_stretch
    else:
        # A shrunken fit of pure noise gains on its own rows without losing on new ones.
        middle -= max(middle.mean() - 2 * max(seen.mean() + gaps.mean(), 0), 0)
    # The two errors cancel only to first order, so a share of their gap stays in doubt.
    doubt = gaps.var() / (4 * len(gaps)) + abs(gaps.mean()) / (2 * n) + (gaps.mean() / 8) ** 2
    return Estimate.mean_of(middle, "filter", doubt)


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
    filtered = _pointwise(density, cells[: joint.n_rows], joint).mean()
    return by_gaussian(joint).value < filtered - 0.05 - 0.01 * len(variables)


def _shuffled(cells: Array, question: Question, rng: np.random.Generator) -> Array:
    blocks = np.hsplit(cells, np.cumsum([len(part) for part in question.parts]))
    return np.hstack([rng.permutation(block) for block in blocks])


def _pointwise(density: Density, cells: Array, question: Question) -> Array:
    layout = density.layout
    unwarped, labels = layout.open(cells).points
    numbers, log_slopes = density.warp.with_log_slopes(unwarped)

    def log_marginal(group: list[int]) -> Array:
        kept = np.flatnonzero(np.isin(layout.numbers, group))
        mixture = density.mixture.marginal(kept)
        known = np.where(np.isin(layout.categories, group), labels, BLANK)
        points = Points(numbers[:, kept], known)
        warped = gather(lambda span: mixture.log_density(points.take(span)), len(cells), 2048)
        return warped + log_slopes[:, kept].sum(1)

    return -np.sum([weight * log_marginal(group) for weight, group in question.terms], axis=0)
