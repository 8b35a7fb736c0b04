"""A number against robust regressions on the few columns that best predict it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.outliers.checks.base import EXPECTED, Tail, unless_slight
from infomax.outliers.checks.terms import (
    Product,
    Scale,
    Term,
    bulk,
    design,
    indicators,
    label_codes,
    medians_by_label,
    scales_of,
    select_forward,
    standardised,
)

_TERM_GAIN, _PRODUCT_GAIN = 0.04, 0.2  # Of the variance that is left.
_ROWS_A_TERM = 10
_GAPPY = 0.05  # If a predictor is blank more often, a second regression does without it.
_SLIGHT = 0.03  # Standard deviations of the column. A smaller miss is as good as none.
_SHARP = 0.2  # Standard deviations, which nearly all the misses of a formula stay within.
_REWEIGHTINGS = 5
_BANDS = 8  # Of predictions, each with its own spread of misses.
_EXTRAPOLATION = 0.2  # How much of what is predicted beyond the usual ranges may be wrong.


@dataclass
class Regression:
    scale: Scale
    step: float
    terms: list[Term]
    weights: Array
    ranges: Array  # (2, terms + 1)
    bands: Array  # (2, bands): a prediction, and the relative spread of its misses.
    tail: Tail
    deviation: float

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys([self.scale.column, *(term.column for term in self.terms)]))

    @property
    def is_sharp(self) -> bool:
        """Whether it is nearly a formula."""
        return bool(self.terms) and self.tail.start < _SHARP * self.deviation

    def evidence(self, cells: Array) -> Array:
        X, values = design(self.terms, cells), cells[:, self.scale.column]
        predicted = X @ self.weights
        low, high = (self.scale.forward(values + side * self.step) for side in (-0.5, 0.5))
        misses = np.maximum(low - predicted, predicted - high)
        doubt = _EXTRAPOLATION * np.abs(X - X.clip(*self.ranges)) @ np.abs(self.weights)
        units = np.interp(predicted, *self.bands) + doubt / self.tail.start
        nats = self.tail.nats(misses / units, (high - low) / units)
        return unless_slight(nats, misses, self.deviation)

    def expected(self, cells: Array) -> Array:
        return self.scale.inverse(design(self.terms, cells) @ self.weights)

    @property
    def wording(self) -> str:
        return EXPECTED if self.terms else "typically {expected}"


def fit_regressions(columns: list[Column], sample: Array, are_tied: Array) -> Iterator[Regression]:
    """For each number: one on nothing, and one for each scale on which it may be linear.

    Pairs of columns that `are_tied` have an exact check, and do not predict each other here.
    """
    scales = [
        s for j, c in enumerate(columns) if c.is_number for s in scales_of(j, c, sample[:, j])
    ]
    if not scales:
        return
    codes = {
        j: label_codes(sample[:, j]) % (len(column.labels) + 2)
        for j, column in enumerate(columns)
        if column.kind == "category"
    }
    counts = {j: np.bincount(codes[j], minlength=len(columns[j].labels) + 2) for j in codes}
    terms: list[Term] = [*scales, *(term for j in codes for term in indicators(j, counts[j]))]
    features, blanks = standardised(terms, sample), np.isnan(sample).mean(0)
    gram = features @ features.T
    many = [j for j in codes if len(columns[j].labels) > 2]

    def explained(j: int, feature: Array) -> float:
        sums = np.bincount(codes[j], feature, len(counts[j]))
        return (sums**2 / np.maximum(counts[j], 1)).sum() - np.count_nonzero(sums) / len(feature)

    for place, scale in enumerate(scales):
        y, step = scale(sample), columns[scale.column].step
        rows = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
        share = 1 - np.unique(y[rows], return_counts=True)[1].max() / len(rows)
        keys = sorted(many, key=lambda j: explained(j, features[place]))[-2:]
        effects = [medians_by_label(j, codes[j][rows], y[rows], len(counts[j])) for j in keys]
        own = standardised(effects, sample)
        covariances = _Bordered(gram, np.c_[own @ features.T, own @ own.T])
        offered = [*terms, *effects]
        owners = np.array([term.column for term in offered])
        allowed = (owners != scale.column) & ~are_tied[scale.column, owners]
        choices: list[list[Term]] = [] if scale.is_log else [[]]
        for _ in range(2):
            places = select_forward(covariances, place, allowed, len(rows), _TERM_GAIN)
            choices += [chosen] if (chosen := [offered[t] for t in places]) else []
            if not (
                gappy := [t.column for t in chosen if np.isnan(t(sample)[rows]).mean() > _GAPPY]
            ):
                break
            allowed &= ~np.isin(owners, gappy) & (blanks[owners] <= blanks[scale.column] + _GAPPY)
        for chosen in choices:
            if regression := _fit(scale, step, chosen, sample, share):
                yield regression


@dataclass
class _Bordered:
    """The rows of a Gram matrix with a few more features."""

    gram: Array
    border: Array

    def __call__(self, place: int) -> Array:
        if place >= len(self.gram):
            return self.border[place - len(self.gram)].astype(float)
        return np.concatenate([self.gram[place], self.border[:, place]], dtype=float)


def _fit(
    scale: Scale, step: float, terms: list[Term], sample: Array, share: float
) -> Regression | None:
    """`share` of the rows differ from the column's commonest value."""
    X, y = design(terms, sample), scale(sample)
    is_whole = ~np.isnan(X.sum(1) + y)
    X, y = X[is_whole], y[is_whole]
    if len(y) < max(_ROWS_A_TERM * len(terms), 3):
        return None
    both = np.c_[X, y]
    ordered = np.sort(both, axis=0)
    low, high = ranges = bulk(ordered)
    is_usual = ((np.abs(both - (low + high) / 2) <= 1.5 * (high - low)) | (low == high)).all(1)
    if is_usual.sum() < len(terms) + 2:
        return None
    deviation = y[is_usual].std() + 1e-9
    least = _SLIGHT * deviation
    weights, trust = _reweighted(X, y, is_usual.astype(float), least, share)
    if not terms:  # Between two distant groups, a mean is typical of neither.
        weights = ordered[len(y) // 2, -1:]
    elif np.quantile(np.abs(y - X @ weights), 0.8) > least / 3:
        reach = np.outer([-1, 1], high - low) / 4
        held = np.where(low < high, ranges + reach, ordered[[0, -1]]).T
        offered = [
            Product(terms[a], terms[b], held[[a, b]])
            for a in range(min(len(terms), 4))
            for b in range(a + 1)
        ]
        Z = design(offered, sample)[is_whole, :-1]
        if places := _useful(Z, X, y, trust):
            terms, X = (
                [*terms, *(offered[p] for p in places)],
                np.c_[X[:, :-1], Z[:, places], X[:, -1]],
            )
            weights, trust = _reweighted(X, y, trust, least, share)
    predicted = X @ weights
    misses = np.abs(y - predicted)
    bands = _bands(predicted, misses, least, _BANDS if terms else 1)
    tail = Tail.of(misses / np.interp(predicted, *bands), least, share)
    return Regression(scale, step, terms, weights, bulk(np.sort(X, axis=0)), bands, tail, deviation)


def _solve(X: Array, y: Array, trust: Array) -> Array:
    weighted = X.T * trust
    return np.linalg.lstsq(weighted @ X, weighted @ y, rcond=1e-12)[0]


def _reweighted(
    X: Array, y: Array, trust: Array, least: float, share: float
) -> tuple[Array, Array]:
    """Geman and McClure's robust weights, and each row's trust."""
    place = int((len(y) - 1) * (1 - 0.2 * share))
    for _ in range(_REWEIGHTINGS):
        weights = _solve(X, y, trust)
        misses = np.abs(y - X @ weights)
        usual = max(np.partition(misses, place)[place], least / 3)
        trust = 1 / (1 + (misses / (2 * usual)) ** 2) ** 2
    return weights, trust


def _useful(Z: Array, X: Array, y: Array, trust: Array) -> list[int]:
    """The columns of Z that explain much of what X leaves of y."""
    both, last = np.c_[Z, y], Z.shape[1]
    left = (both - X @ _solve(X, both, trust)) * np.sqrt(trust)[:, None]
    left /= np.linalg.norm(left, axis=0) + 1e-6
    gram = left.T @ left
    return select_forward(gram.__getitem__, last, np.arange(last + 1) < last, len(y), _PRODUCT_GAIN)


def _bands(predicted: Array, misses: Array, least: float, most: int) -> Array:
    parts = np.array_split(np.argsort(predicted), max(1, min(most, len(misses) // 100)))
    middles = [predicted[part[len(part) // 2]] for part in parts]
    spreads = np.array([np.sort(misses[part])[int(0.9 * len(part))] for part in parts]) + least
    return np.array([middles, np.maximum(spreads / np.median(spreads), 1)])
