"""The oddest rows of a table, each with the cells to blame."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from infomax.columns.cells import by_name
from infomax.columns.fitted import FittedColumns, in_plain_values
from infomax.columns.learning import learn_columns
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threads
from infomax.core.parameters import check_number, make_rng
from infomax.outliers.blame import by_detector, by_filter, with_new_labels, worded
from infomax.outliers.inspection import Inspection
from infomax.outliers.views import Views, fit_views, sample_size
from infomax.rows.blocks import Rows, spans

MOST_BLAMED_ROWS = 1000  # Of those that are not suspect.
SUSPECT = 5.0
_NOTABLE = 3.0  # Oddness below which a row is blamed only if it was asked for.
_USUAL_NATS = 2.0  # The least that a typical row's worst cell is taken to have.
_USUAL_SPREADS = 1.8  # What a tenth of the rows of a normal table exceed, in a few columns.
_FAULT_NATS = 3.0  # Beyond that, for a cell to be blamed on its own.
_ORDINARY_ROWS = 10_000
_BLOCK_ROWS = 8192


class OddRows(NamedTuple):
    """Rows by falling oddness.

    Attributes
    ----------
    positions : array
        Of the rows in the table, from 0.
    oddness : array
        0 for a typical row, and suspect above 5.
    blame : list of str or None
        The cells at fault, and what was expected there.
    surprise : array of shape (rows, names)
        The evidence against each cell in nats, for at most 1,000 rows.
    names : list of str
    """

    positions: Array
    oddness: Array
    blame: list[str | None]
    surprise: Array
    names: list[str]


def odd_rows(
    table: Any,
    count: int | None = None,
    *,
    kinds: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> OddRows:
    """Find the bad cells and odd rows of a frame or array, judged against the rest of it.

    A row is odd if a cell is far from what the row's other cells predict, breaks a rule that
    nearly all rows keep, or is a misspelt label; or if `NoveltyDetector` finds it odd as a whole.
    `count` keeps only so many rows. `kinds` is as for `MaxEntFilter`.

    Examples
    --------
    >>> import polars as pl
    >>> homes = pl.DataFrame({"tenure": ["rent", "own"] * 200 + ["rnet"]})
    >>> odd = odd_rows(homes, 1)
    >>> odd.positions, odd.blame
    (array([400]), ['tenure is rnet, perhaps rent misspelt'])
    """
    rng = make_rng(random_state)
    with threads(n_jobs):
        fitted = FittedColumns()
        if not isinstance(table, pl.DataFrame):  # Only other tables need scikit-learn's checks.
            from infomax.outliers.detector import NoveltyDetector

            fitted = NoveltyDetector()
        cells, sample = learn_columns(fitted, table, kinds, rng, sample_size)
        cells = cells.cached()
        return _ranked(fitted, fit_views(fitted._modelled, sample, rng), cells, cells, count, rng)


def odd_rows_under(
    model: Any, table: pl.DataFrame, count: int | None = None, random_state: Seed = None
) -> OddRows:
    """Judge each row against the data that a `MaxEntFilter` or `NoveltyDetector` was fitted on.

    A filter has partly learnt to expect its own training rows, however odd, and the table may hold
    some. So its samples stand in for the data: odd rows are as rare among them as they were in
    training. Its own surprise, which sees finer dependence, counts where it objects more strongly.
    """
    from infomax.outliers.detector import NoveltyDetector

    if isinstance(model, NoveltyDetector):
        oddness = -model.score_samples(table)
        positions, blame = _oddest(oddness, count, lambda rows: by_detector(model, table[rows]))
        return OddRows(positions, oddness[positions], blame, np.empty((0, 0)), [])
    rng = make_rng(random_state)
    samples = pl.DataFrame(in_plain_values(model).sample(_ORDINARY_ROWS, random_state=rng))
    usual, found = (np.nansum(model.explain(t).surprise, axis=1) for t in (samples[:2000], table))
    low, middle, high = np.quantile(usual, [0.1, 0.5, 0.8])
    objection = (found - middle) / max((high - low) / 2, 1) - 1
    kinds = kinds_for_subset(model)
    detector = NoveltyDetector(kinds=kinds, n_jobs=model.n_jobs, random_state=rng).fit(samples)
    # The filter has already warned of labels that it has not seen.
    with threads(model.n_jobs), warnings.catch_warnings(action="ignore", category=UserWarning):
        reference, cells = (detector._cells(t).cached() for t in (samples, table))
        judged = _Judged(model, table, objection)
        return _ranked(detector, detector.views_, reference, cells, count, rng, judged)


class _Judged(NamedTuple):
    """A filter, the table as it came, and the oddness that the filter gives its rows."""

    model: Any
    table: pl.DataFrame
    objection: Array


def _ranked(
    fitted: FittedColumns,
    views: Views,
    reference: Rows,
    cells: Rows,
    count: int | None,
    rng: np.random.Generator,
    judged: _Judged | None = None,
) -> OddRows:
    names = [column.name for column in fitted._modelled]
    inspection = Inspection(fitted._modelled, reference, cells, rng)

    def measure(block: Array) -> Array:
        return np.c_[inspection.surprise(block).max(1), -views.score(block)]

    usual = np.asarray(reference.map(measure).collect(_BLOCK_ROWS))
    found = usual if cells is reference else np.asarray(cells.map(measure).collect(_BLOCK_ROWS))
    typical = np.maximum(np.median(usual, axis=0), [_USUAL_NATS, -np.inf])
    nats, spreads = (found - typical).T
    # Where a tenth of the rows lie far out, lying far out means less.
    spreads /= max(1, (np.quantile(usual[:, 1], 0.9, method="lower") - typical[1]) / _USUAL_SPREADS)
    spreads = np.maximum(spreads, judged.objection) if judged else spreads
    # Real tables have long tails, so a distant row must not outrank a certain fault. Each measure
    # is brought to about SUSPECT where it begins to be telling.
    oddness = np.maximum(2.5 * nats - 4, 2 * np.arcsinh(spreads))

    def explain(rows: Array) -> list[str]:
        block, build = cells.take(rows), in_plain_values(fitted)._builder()
        values = judged.table[rows, names] if judged else build(block)
        faults = inspection.faults(block, typical[0] + _FAULT_NATS)
        texts = worded(with_new_labels(faults, inspection.columns, block, values), values, build)
        if judged and (left := [i for i, text in enumerate(texts) if not text]):
            others = iter(by_filter(judged.model, judged.table[rows[left]]))
            texts = [text or next(others) for text in texts]
        if left := [i for i, text in enumerate(texts) if not text]:
            doubts = worded(inspection.doubts(block[left]), values[left], build)
            for i, text in zip(left, doubts, strict=True):
                verdict = "odd as a whole" if oddness[rows[i]] >= SUSPECT else "no clear fault"
                texts[i] = f"{verdict}: {text}" if text else verdict
        return texts

    positions, blame = _oddest(oddness, count, explain)
    surprise = inspection.surprise(cells.take(positions[:MOST_BLAMED_ROWS]))
    return OddRows(positions, oddness[positions], blame, surprise, names)


def _oddest(
    oddness: Array, count: int | None, explain: Callable[[Array], list[str]]
) -> tuple[Array, list[str | None]]:
    """The rows to give, and the blame of those that are suspect, notable or asked for."""
    if count is not None:
        check_number("count", count, at_least=1, whole=True)
    positions = np.argsort(-oddness, kind="stable")[:count]
    notable = len(positions) if count else np.count_nonzero(oddness > _NOTABLE)
    blamed = int(max(min(notable, MOST_BLAMED_ROWS), (oddness[positions] >= SUSPECT).sum()))
    blame: list[str | None] = [None] * len(positions)
    for span in spans(blamed, MOST_BLAMED_ROWS) if blamed else ():
        blame[span] = explain(positions[span])
    return positions, blame


def kinds_for_subset(model: Any) -> dict[str, str]:
    """The kinds that a model of some of the rows must be told, if it is to read them alike."""
    declared = by_name(model.kinds or {}, list(model.column_kinds_))
    # Whole numbers might pass for identifiers. A finer grid is safer sought than demanded.
    whole = {column.name for column in model._modelled if column.step >= 1 and not column.step % 1}
    return {
        name: kind
        for name, kind in model.column_kinds_.items()
        if kind == "category"
        or declared.get(name) == "continuous"
        or (declared.get(name) == "rounded" and name in whole)
    }
