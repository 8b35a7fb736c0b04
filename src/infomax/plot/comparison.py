"""One self-contained HTML page about how two tables differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from infomax.core.aliases import FilePath, Seed
from infomax.measures.comparison.alignment import AlignedTables
from infomax.measures.comparison.comparing import compare_tables, input_tables
from infomax.measures.comparison.verdict import Comparison
from infomax.plot import tables
from infomax.plot.pages import write_html

_MOST_PANELS, _MOST_PAIRS = 16, 4


def write_comparison(
    a: Any,
    b: Any,
    path: FilePath,
    holdout: Any = None,
    *,
    titles: Sequence[str] = ("a", "b"),
    kinds: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Comparison:
    """Run `infomax.compare`, write its verdict as a page with figures, and return it.

    The page loads nothing and runs no script. It shows real values.
    """
    result, aligned = compare_tables(input_tables(a, b, holdout), kinds, n_jobs, random_state)
    write_page(result, aligned, path, titles)
    return result


def write_page(
    result: Comparison, aligned: AlignedTables, path: FilePath, titles: Sequence[str]
) -> None:
    columns = {column.name: j for j, column in enumerate(aligned.columns) if column.has_values}
    shown = [name for name in result.columns if name in columns][:_MOST_PANELS]
    pairs = [pair.names for pair in result.pairs if set(pair.names) <= set(columns)][:_MOST_PAIRS]
    drawn = [columns[name] for name in dict.fromkeys(sum(pairs, tuple(shown)))]
    a, b = (
        pl.DataFrame([aligned.columns[j].values(cells[:, j]) for j in drawn])
        for cells in aligned.cells[:2]
    )
    figures: dict[str, Figure] = {}
    if shown:
        figures["marginals"] = tables.marginals(a, b, shown, result.sides)
    if pairs:
        figures["pairs"] = tables.column_pairs(a, b, pairs, result.sides)
    write_html(path, "comparison.html", figures, result=result, titles=titles, shown=len(shown))
