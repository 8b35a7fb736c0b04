"""One self-contained HTML page about a table and its filter."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from infomax.columns.fitted import in_plain_values, read_in_plain_values
from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.parallel import threads
from infomax.core.parameters import make_rng
from infomax.measures import information_matrix
from infomax.measures.comparison.verdict import Comparison
from infomax.outliers.ranking import kinds_for_subset, odd_rows
from infomax.plot import tables
from infomax.plot.findings import (
    count_copies,
    describe_column,
    headline,
    judge_held_out,
    judge_samples,
)
from infomax.plot.frames import as_polars
from infomax.plot.pages import write_html
from infomax.progress import progress

_MOST_PANELS, _MOST_MAPPED, _MOST_PAIRS = 20, 30, 4
_MOST_ROWS = 20_000
_SAMPLES = 10_000
_ODD_ROWS = 10
_FEWEST_ROWS = 20


def write_report(
    model: Any,
    table: Any,
    path: FilePath,
    *,
    title: str = "Table",
    row_numbers: Any = None,
    random_state: Seed = 0,
) -> None:
    """Write a page that shows what a fitted `MaxEntFilter` found in `table`, a frame or array.

    It opens with the verdict of `compare` on the model's generated rows. The page loads nothing and
    runs no script. It names rows by `row_numbers`, or else by their position from 0. Flatness and
    closeness are measured with a second fit, so this takes longer than the first.
    """
    rng, frame = make_rng(random_state), as_polars(table)
    names = list(model.get_feature_names_out())
    values = as_polars(read_in_plain_values(model, table))
    if not (hasattr(model, "feature_names_in_") and set(names) <= set(frame.columns)):
        frame.columns = list(model.column_kinds_)  # The model has read them by position.
    spelt = [c.name for c in values if c.dtype != pl.String and frame[c.name].dtype != pl.Float32]
    frame = frame.with_columns(
        values[name] for name in spelt if model.column_kinds_[name] != "category"
    )
    rows = np.arange(frame.height) if row_numbers is None else np.asarray(row_numbers)
    if len(rows) != frame.height:
        raise ValueError(f"There are {len(rows):,} row_numbers for {frame.height:,} rows.")
    figures: dict[str, Figure] = {}

    with progress("Report", 4) as advance, threads(model.n_jobs):
        samples = as_polars(in_plain_values(model).sample(_SAMPLES, random_state=rng))
        verdict = judge_samples(model, frame, samples, rng)
        worst = verdict.columns
        figures["marginals"] = tables.marginals(frame, samples, worst[:_MOST_PANELS])
        advance(1)

        held_out = judge_held_out(model, frame, rng)
        if held_out and (flatness := held_out.flatness):
            code, coded = flatness.code[:, :_MOST_PANELS], flatness.names[:_MOST_PANELS]
            figures["flatness"] = tables.code_flatness(code, coded, "uniform")
        advance(1)

        mapped = [name for name in names if name in worst[:_MOST_MAPPED]]
        figures |= _dependence_figures(model, frame, samples, mapped, verdict, rng)
        advance(1)

        kinds = kinds_for_subset(model)
        odd = odd_rows(frame[names], _ODD_ROWS, kinds=kinds, n_jobs=model.n_jobs, random_state=rng)
        telling = np.sort(np.argsort(-np.nan_to_num(odd.surprise).max(axis=0))[:_MOST_MAPPED])
        figures["surprise"] = tables.cell_surprise(
            odd.surprise[:, telling], [odd.names[j] for j in telling], rows[odd.positions]
        )
        advance(1)

        described = model.describe_columns()
        write_html(
            path,
            "report.html",
            figures,
            title=title,
            model=model,
            row_count=frame.height,
            modelled=len(names),
            most_panels=_MOST_PANELS,
            most_mapped=_MOST_MAPPED,
            verdict=verdict,
            headline=headline(verdict, held_out),
            columns=[
                describe_column(frame[n], text) for n, text in described.items() if n in frame
            ],
            held_out=held_out,
            odd_rows=list(zip(rows[odd.positions], odd.oddness, odd.blame, strict=True)),
            copies=count_copies(frame, samples),
        )


def _dependence_figures(
    model: Any,
    frame: pl.DataFrame,
    samples: pl.DataFrame,
    shown: list[str],
    verdict: Comparison,
    rng: np.random.Generator,
) -> dict[str, Figure]:
    some = frame[rng.permutation(frame.height)[:_MOST_ROWS]]
    names = [name for name in shown if some[name].drop_nulls().n_unique() > 1]
    if len(names) < 2 or some.height < _FEWEST_ROWS:
        return {}
    kinds = {name: kind for name, kind in kinds_for_subset(model).items() if name in names}
    matrix = information_matrix(
        some[names], unit="bits", kinds=kinds, n_jobs=model.n_jobs, random_state=rng
    )
    bits, names = np.where(matrix.n_rows >= _FEWEST_ROWS, matrix.values, np.nan), matrix.names
    figures = {"dependence": tables.dependence_map(bits, names)}
    numeric = [model.column_kinds_[n] != "category" and some[n].n_unique() > 10 for n in names]
    strongest = _strongest_pairs(np.where(np.outer(numeric, numeric), bits, np.nan))
    pairs = [pair.names for pair in verdict.pairs] + [(names[a], names[b]) for a, b in strongest]
    if pairs:
        figures["pairs"] = tables.column_pairs(some, samples, [*dict.fromkeys(pairs)][:_MOST_PAIRS])
    return figures


def _strongest_pairs(bits: Array) -> list[tuple[int, int]]:
    """Pairs that share no column come first, so that one cluster does not fill the figure."""
    pairs = [(a, b) for a, b in np.argwhere(np.triu(~np.isnan(bits), 1)).tolist()]
    pairs.sort(key=lambda pair: -bits[pair])
    chosen: list[tuple[int, int]] = []
    for pair in pairs:
        if not any(set(pair) & set(other) for other in chosen):
            chosen.append(pair)
    return list(dict.fromkeys(chosen + pairs))[:_MOST_PAIRS]
