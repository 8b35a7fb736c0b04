"""The oddest rows of a table, each with the cells to blame."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from infomax.core.aliases import Array, Seed
from infomax.core.messages import shortened
from infomax.core.parameters import make_rng
from infomax.density.maxent import MaxEntFilter
from infomax.outliers.detector import NoveltyDetector

MOST_BLAMED_ROWS = 1000
_BLAME_NATS = 4.5  # Three standard deviations of a normal.
_TRIMMED = 0.02
_ORDINARY_ROWS = 20_000


class OddRows(NamedTuple):
    """Rows by falling oddness. `surprise` is (rows, names), for at most `MOST_BLAMED_ROWS` rows."""

    positions: Array
    oddness: Array  # Beyond a typical row, in units of the spread of ordinary rows.
    blame: list[str | None]
    surprise: Array
    names: list[str]


def odd_rows(
    table: pl.DataFrame,
    count: int | None = None,
    *,
    kinds: Mapping[str, str] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> OddRows:
    """Judge each row against the rest of its table."""
    return _against(table, table, count, kinds, n_jobs, make_rng(random_state))


def odd_rows_under(
    model: Any, table: pl.DataFrame, count: int | None = None, random_state: Seed = None
) -> OddRows:
    """Judge each row against the data that a `MaxEntFilter` or `NoveltyDetector` was fitted on.

    A filter has partly learnt to expect its own training rows, however odd, and the table may hold
    some. So its samples stand in for the data: odd rows are as rare among them as they were in
    training. Its own surprise, which sees finer dependence, counts where it objects more strongly.
    A detector blames no cells.
    """
    if isinstance(model, NoveltyDetector):
        oddness = -model.score_samples(table)
        positions = np.argsort(-oddness, kind="stable")[:count]
        return OddRows(positions, oddness[positions], [None] * len(positions), np.empty((0, 0)), [])
    rng = make_rng(random_state)
    samples = pl.DataFrame(model.sample(_ORDINARY_ROWS, random_state=rng))
    usual, found = (np.nansum(model.explain(t).surprise, axis=1) for t in (samples[:2000], table))
    low, middle, high = np.quantile(usual, [0.1, 0.5, 0.8])
    objection = (found - middle) / max((high - low) / 2, 1) - 1
    return _against(samples, table, count, kinds_for_subset(model), model.n_jobs, rng, objection)


def _against(
    reference: pl.DataFrame,
    table: pl.DataFrame,
    count: int | None,
    kinds: Mapping[str, str] | None,
    n_jobs: int | None,
    rng: np.random.Generator,
    least_oddness: Array | float = -np.inf,
) -> OddRows:
    """Rank the table's rows by a `NoveltyDetector` of the reference rows.

    A filter that had seen the odd ones would have learnt to expect them, so the cells are judged
    by one that is fitted to the others.
    """
    detector = NoveltyDetector(kinds=kinds, n_jobs=n_jobs, random_state=rng).fit(reference)
    usual = -detector.score_samples(reference)
    ordinary = np.argsort(usual, kind="stable")[: max(2, int(len(usual) * (1 - _TRIMMED)))]
    names = [name for name, kind in detector.column_kinds_.items() if kind != "ignored"]
    judge = MaxEntFilter(
        effort=0.25, kinds=kinds_for_subset(detector), n_jobs=n_jobs, random_state=rng
    ).fit(reference[rng.permutation(ordinary)[:_ORDINARY_ROWS], names])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of labels left unseen.
        oddness = usual if table is reference else -detector.score_samples(table)
        oddness = np.maximum(oddness - np.median(usual), least_oddness)
        positions = np.argsort(-oddness, kind="stable")[:count]
        oddest = table[positions[:MOST_BLAMED_ROWS], names]
        surprise, expected = judge.explain(oddest)
    blame = [
        _blame(names, nats, row, instead)
        for nats, row, instead in zip(surprise, oddest.rows(), expected.rows(), strict=True)
    ]
    extremes = _extremes(reference[names], oddest)
    blame = [cells or together for cells, together in zip(blame, extremes, strict=True)]
    blame += [None] * (len(positions) - len(blame))
    return OddRows(positions, oddness[positions], blame, surprise, names)


def kinds_for_subset(model: Any) -> dict[str, str]:
    """The kinds that a model of some of the rows must be told, if it is to read them alike."""
    declared = {name for name, kind in (model.kinds or {}).items() if kind == "continuous"}
    return {
        name: kind
        for name, kind in model.column_kinds_.items()
        if kind == "category" or name in declared
    }


def _blame(names: list[str], nats: Array, row: tuple, expected: tuple) -> str | None:
    nats = np.nan_to_num(nats)
    worst = [j for j in np.argsort(-nats)[:3] if nats[j] >= max(_BLAME_NATS, nats.max() / 3)]
    faults = (f"{names[j]} is {shown(row[j])}, expected {shown(expected[j], 4)}" for j in worst)
    return "; ".join(faults) or None


def _extremes(table: pl.DataFrame, rows: pl.DataFrame) -> list[str | None]:
    """Cells in the outer hundredth of their column: several may be extreme and yet agree."""
    found: list[list[str]] = [[] for _ in range(rows.height)]
    for column in table:
        if column.dtype.is_numeric() and column.count() >= 100:
            cells = rows[column.name]
            low, high = column.quantile(0.005), column.quantile(0.995)
            for word, beyond in (("low", cells < low), ("high", cells > high)):
                for row in beyond.arg_true():
                    found[row].append(f"{column.name} is {shown(cells[row])}, very {word}")
    return ["; ".join(faults[:3]) or None for faults in found]


def shown(value: Any, digits: int = 7) -> str:
    """A cell as a person would write it."""
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
    return "blank" if value is None else shortened(str(value), 40)
