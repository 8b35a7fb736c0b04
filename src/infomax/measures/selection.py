"""Choosing columns one by one, each for what it adds to those already chosen.

Information given several columns cannot be estimated well from neighbours or counts. So what the
chosen columns predict is taken out of the target, by boosting tables of one or two of them, and a
candidate is scored by what such tables of it tell of the rest. Every table is judged on rows that
it has not seen, so a column of many labels has no advantage.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from infomax.core.aliases import Array, Seed
from infomax.core.compilation import kernel
from infomax.core.parallel import parallel_map, threaded
from infomax.core.parameters import check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.measures.sources import as_array, read_columns, read_target
from infomax.measures.twins import uncopied_rows
from infomax.measures.variables import FEW_VALUES, Variable
from infomax.progress import progress
from infomax.rows.checks import open_input, select_columns

Bins = dict[int, Array]  # Each row's bin in a column, at each resolution.
Table = tuple[Array, Array]  # Each row's bin along either side.

_MOST_ROWS, _MOST_CELLS = 50_000, 20_000_000
_BINS_ALONE = (6, 24, 96)
_BINS_PAIRED = (3, 10)
_PARTNERS = 6  # The first columns chosen, which a later one is tried together with.
_SHORTLIST, _FULL_ROUND = 40, 10  # After those, only the best are rescored, but every tenth time.
_SHRINKAGES = np.array([2.0, 12.0, 80.0])  # Rows' worth of belief that a cell's mean is 0.
_MOST_CONTRASTS = 12
_RATE, _SWEEPS = 0.5, 5  # Of boosting. Faster would let one table take what a smoother one should.
_SLIGHT = 1e-4  # The share of the variance below which a table is not worth its noise.


class InformationSelector(SelectorMixin, BaseEstimator):
    """Feature selection that picks each column for what it adds to those already chosen.

    Unlike a ranking, it passes over copies of a chosen column, and finds a column that matters
    only together with a chosen one. Columns may hold numbers, labels, dates and blanks.

    Parameters
    ----------
    n_features : int
        How many columns to keep, or all that can be used if there are fewer.
    kinds : dict, optional
        Overrides the inferred kinds of columns, as for `MaxEntFilter`. Identifiers and free text
        are otherwise never chosen.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator
        For drawing 50,000 rows from a longer table.

    Attributes
    ----------
    order_ : (n_features,), the positions of the chosen columns, in the order of their choice.
    gains_ : (n_features,), roughly how many nats each added.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> InformationSelector(2).fit(np.c_[a, np.exp(a), noise, b], a + b / 2).order_
    array([0, 3])
    """

    order_: Array
    gains_: Array

    def __init__(
        self,
        n_features: int = 10,
        *,
        kinds: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_features = n_features
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """The target may be labels or numbers, and rows where it is blank are left out."""
        check_number("n_features", self.n_features, at_least=1, whole=True)
        if y is None:
            raise ValueError(
                "InformationSelector requires y to be passed, but the target y is None."
            )
        if not nw.dependencies.is_into_dataframe(X):
            check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=2)
        rng = make_rng(self.random_state)
        columns = list(read_columns(X, self.kinds, rng, self).values())
        usable = {j: variable for j, variable in enumerate(columns) if variable}
        target = read_target(y, len(next(iter(usable.values())).values))
        rows = rng.permutation(np.flatnonzero(~np.isnan(target.values)))
        rows = np.sort(rows[: min(_MOST_ROWS, _MOST_CELLS // len(usable))])
        variables = [variable.take(rows) for variable in (*usable.values(), target)]
        if len(rows) < 2 or len(variables[-1].counts) < 2:
            raise ValueError("y has only one class or value, so no column can tell anything of it.")
        if (once := uncopied_rows(variables, rng)) is not None:
            variables = [variable.take(once) for variable in variables]
        bins, target = parallel_map(_binned, variables[:-1]), variables[-1]
        order, gains = _select(bins, target, min(self.n_features, len(bins)), rng)
        self.order_, self.gains_ = np.array(list(usable))[order], np.array(gains)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns as they were, in the table's order. A frame stays a frame."""
        kept = self.get_support(indices=True)
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            X = as_array(X) if isinstance(X, list | tuple) else open_input(X)
            return validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)[:, kept]
        if hasattr(self, "feature_names_in_"):
            return select_columns(X, self.feature_names_in_[kept])
        validate_data(self, X, reset=False, skip_check_array=True)
        return frame[:, kept.tolist()].to_native()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "order_")
        return np.isin(np.arange(self.n_features_in_), self.order_)


def _select(
    bins: list[Bins], target: Variable, count: int, rng: np.random.Generator
) -> tuple[list[int], list[float]]:
    is_number = not target.is_label and len(target.counts) > min(FEW_VALUES, len(target.values) / 2)
    outputs = _standard(target.mid_scores[:, None]) if is_number else _contrasts(target, rng)
    left, gains, scores = outputs, [], np.zeros(len(bins))
    chosen: list[int] = []
    tables: list[list[Table]] = []
    with progress("Selecting", count) as advance:
        while len(chosen) < count:
            working = [*chain(*tables[:_PARTNERS], *tables[_PARTNERS:][-_PARTNERS:])]
            left = _boosted(left, working)
            wanted = _standard(np.c_[left, _spread(left, working)]) if is_number else left
            partners = [bins[j] for j in chosen[:_PARTNERS]]
            # The prediction stands for all the chosen columns at once.
            predicted = Variable("", (outputs - left)[:, 0].round(9), False)
            tried = partners + [_binned(predicted)] * (len(chosen) > 1 and left.shape[1] == 1)
            free = [j for j in range(len(bins)) if j not in chosen]
            if len(chosen) > _PARTNERS and len(chosen) % _FULL_ROUND:
                free = sorted(free, key=lambda j: -scores[j])[:_SHORTLIST]
            scores[free] = parallel_map(
                partial(_explained, wanted), [_tables(bins[j], tried) for j in free]
            )
            chosen.append(free[int(scores[free].argmax())])
            tables.append(list(_tables(bins[chosen[-1]], partners)))
            gains.append(_in_nats(left, tables[-1], working, is_number))
            advance(1)
    return chosen, gains


def _in_nats(left: Array, added: list[Table], earlier: list[Table], is_number: bool) -> float:
    """As for a Gaussian; of a label, right where it is barely told and where it is told exactly."""
    if not is_number:
        explained = max(_explained(left, added), 0)
        return math.log1p(explained) * (1 + explained / left.shape[1]) / 2
    spread = _spread(_boosted(left, added), earlier)
    shares = [_explained(_standard(output), added) for output in (left, spread)]
    return float(-np.log1p(-np.clip(shares, 0, 1 - 1e-6)).sum() / 2)


def _spread(left: Array, tables: list[Table]) -> Array:
    """What the tables leave of the residuals' size: a column may tell only how widely they vary."""
    return _boosted(_standard(np.abs(left)), tables)


def _contrasts(target: Variable, rng: np.random.Generator) -> Array:
    """(rows, contrasts) between the labels, uncorrelated and of variance 1."""
    roots = np.sqrt(target.counts / len(target.values))[:, None]
    directions = rng.normal(size=(len(roots), min(len(roots) - 1, _MOST_CONTRASTS))) * roots
    return (np.linalg.qr(np.c_[roots, directions])[0][:, 1:] / roots)[target.codes]


def _standard(values: Array) -> Array:
    return (values - values.mean(0)) / (values.std(0) + 1e-12)


def _binned(variable: Variable) -> Bins:
    """Blanks have a bin of their own, and so do the commonest labels."""
    present = ~np.isnan(variable.values)
    known, found = variable.take(present), {}
    for size in {*_BINS_ALONE, *_BINS_PAIRED}:
        found[size] = np.zeros(len(present), np.uint16)
        if not present.any():
            continue
        if variable.is_label:
            places = np.minimum(np.argsort(np.argsort(-known.counts, kind="stable")), size**2)
        elif len(known.counts) <= size:
            places = np.arange(len(known.counts))
        else:
            places = size * (2 * known.counts.cumsum() - known.counts) // (2 * len(known.values))
        found[size][present] = 1 + places[known.codes]
    return found


def _tables(bins: Bins, partners: list[Bins]) -> Iterator[Table]:
    one_bin = np.zeros_like(bins[_BINS_ALONE[0]])
    for size in _BINS_ALONE:
        yield bins[size], one_bin
    for size in _BINS_PAIRED:
        for partner in partners:
            yield bins[size], partner[size]


def _explained(left: Array, tables: Iterable[Table]) -> float:
    return max(_fit_table(left, *table, _SHRINKAGES)[0] for table in tables)


def _boosted(outputs: Array, tables: list[Table]) -> Array:
    """What the tables leave of the outputs."""
    left = outputs.copy()
    for _ in range(_SWEEPS):
        for first, second in tables:
            explained, means = _fit_table(left, first, second, _SHRINKAGES)
            if explained > _SLIGHT * np.square(left).mean():
                left -= _RATE * means[first, second]
    return left


@kernel
def _fit_table(
    values: Array, first: Array, second: Array, shrinkages: Array
) -> tuple[float, Array]:
    """The variance that the cells' means explain of rows left out of them, and those means."""
    n, outputs = values.shape
    shape = (int(first.max()) + 1, int(second.max()) + 1)
    sums, squares, counts = np.zeros((*shape, outputs)), np.zeros(shape), np.zeros(shape)
    for i in range(n):
        a, b = first[i], second[i]
        counts[a, b] += 1
        for k in range(outputs):
            sums[a, b, k] += values[i, k]
            squares[a, b] += values[i, k] ** 2
    explained = np.zeros(len(shrinkages))
    for a in range(shape[0]):
        for b in range(shape[1]):
            if counts[a, b] > 1:
                total = 0.0
                for k in range(outputs):
                    total += sums[a, b, k] ** 2
                for s in range(len(shrinkages)):
                    share = 1 / (counts[a, b] - 1 + shrinkages[s])
                    spent = (counts[a, b] - 2) * total + squares[a, b]
                    explained[s] += share * (2 * (total - squares[a, b]) - share * spent)
    best = explained.argmax()
    for a in range(shape[0]):
        for b in range(shape[1]):
            for k in range(outputs):
                sums[a, b, k] /= counts[a, b] + shrinkages[best]
    return explained[best] / n, sums
