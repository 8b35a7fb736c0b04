"""The oddest rows of a table, each with the cells to blame."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from infomax.aliases import Array, Seed
from infomax.filters.maxent import MaxEntFilter
from infomax.filters.novelty import NoveltyDetector
from infomax.inputs import make_rng
from infomax.progress import announce_once

MOST_BLAMED_ROWS = 1000
_BLAME_NATS = 4.5  # Three standard deviations of a normal.
_TRIMMED = 0.02
_ORDINARY_ROWS = 20_000


class OddRows(NamedTuple):
    """Rows by falling oddness. `surprise` is (rows, names), for at most `MOST_BLAMED_ROWS` rows."""

    positions: Array
    oddness: Array  # Roughly nats beyond a typical row.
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
    """Judge each row against the rest of its table.

    A `NoveltyDetector` ranks the rows. A filter that had seen the odd ones would have learnt to
    expect them, so the cells are judged by one that is fitted to the others.
    """
    rng = make_rng(random_state)
    detector = NoveltyDetector(kinds=kinds, n_jobs=n_jobs, random_state=rng).fit(table)
    oddness = -detector.score_samples(table)
    ordinary = np.argsort(oddness, kind="stable")[: max(2, int(len(oddness) * (1 - _TRIMMED)))]
    modelled = [name for name, kind in detector.column_kinds_.items() if kind != "ignored"]
    judge = MaxEntFilter(
        effort=0.25, kinds=kinds_for_subset(detector), n_jobs=n_jobs, random_state=rng
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of labels left unseen.
        judge.fit(table[rng.permutation(ordinary)[:_ORDINARY_ROWS], modelled])
        return _ranked(judge, table, oddness, count)


def odd_rows_under(model: Any, table: pl.DataFrame, count: int | None = None) -> OddRows:
    """Judge each row against the data that a `MaxEntFilter` or `NoveltyDetector` was fitted on.

    Under a filter, oddness adds up the surprise of a row's cells. Unlike a density, that does not
    depend on the units of whichever cells are blank. A detector blames no cells.

    A filter has learnt to expect its own training rows, however odd. So a table with as many rows
    as those is taken to be them, and is judged against itself.
    """
    if isinstance(model, NoveltyDetector):
        oddness = -model.score_samples(table)
        positions = np.argsort(-oddness, kind="stable")[:count]
        return OddRows(positions, oddness[positions], [None] * len(positions), np.empty((0, 0)), [])
    if table.height == model.density_.rows:
        announce_once("This seems to be the training table, so it is judged against itself.")
        modelled, kinds = list(model.get_feature_names_out()), kinds_for_subset(model)
        return odd_rows(table[modelled], count, kinds=kinds, n_jobs=model.n_jobs, random_state=0)
    return _ranked(model, table, np.nansum(model.explain(table).surprise, axis=1), count)


def kinds_for_subset(model: Any) -> dict[str, str]:
    """The kinds that a model of some of the rows must be told, if it is to read them alike."""
    declared = {name for name, kind in (model.kinds or {}).items() if kind == "continuous"}
    return {
        name: kind
        for name, kind in model.column_kinds_.items()
        if kind == "category" or name in declared
    }


def _ranked(model: Any, table: pl.DataFrame, oddness: Array, count: int | None) -> OddRows:
    positions = np.argsort(-oddness, kind="stable")[:count]
    names = [name for name, kind in model.column_kinds_.items() if kind != "ignored"]
    oddest = table[positions[:MOST_BLAMED_ROWS], names]
    surprise, expected = model.explain(oddest)
    blame = [
        _blame(names, nats, row, instead)
        for nats, row, instead in zip(surprise, oddest.rows(), expected.rows(), strict=True)
    ]
    extremes = _extremes(table[names], oddest)
    blame = [cells or together for cells, together in zip(blame, extremes, strict=True)]
    blame += [None] * (len(positions) - len(blame))
    return OddRows(positions, oddness[positions] - np.median(oddness), blame, surprise, names)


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
    text = "blank" if value is None else str(value)
    return text if len(text) <= 40 else text[:39] + "…"
