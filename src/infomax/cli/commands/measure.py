"""infomax measure: the information that the columns of a table share."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    jobs_option,
    output_option,
    seed_option,
    table_argument,
    table_options,
)
from infomax.cli.paths import check_output
from infomax.core.choices import MAX_HISTORY, MAX_LAGS, MAX_PERMUTATIONS, MEASURING_METHODS, UNITS
from infomax.core.messages import listed, quoted

if TYPE_CHECKING:
    import polars as pl

    from infomax.io.tables import ReadOptions
    from infomax.measures.question import Estimate


def _lags(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    lags: list[int] = []
    for item in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–:]\s*(\d{1,9})\s*)?", item)
        if not ends or not 0 < int(ends[1]) <= int(ends[2] or ends[1]):
            raise click.BadParameter(
                f"{quoted(item)} is not a lag such as 3, or a range such as 1-10."
            )
        lags += range(int(ends[1]), int(ends[2] or ends[1]) + 1)[: MAX_LAGS + 1]
        if len(lags) > MAX_LAGS:
            raise click.BadParameter(f"A scan takes at most {MAX_LAGS:,} lags.")
    return lags


@click.command()
@table_argument
@output_option
@click.option("--target", metavar="COLUMN", help="Measure every other column against this one.")
@click.option(
    "--given", multiple=True, metavar="A,B", help="Count only what these columns do not explain."
)
@click.option(
    "--permutations",
    type=click.IntRange(0, MAX_PERMUTATIONS),
    default=0,
    metavar="N",
    help="Shuffle N times for p-values, and for q-values that allow for the number of pairs.",
)
@click.option(
    "--transfer",
    is_flag=True,
    help="Measure transfer entropy from each column to each other, with the rows as a time series.",
)
@click.option(
    "--lag",
    metavar="N",
    callback=_lags,
    help="Rows back to take the source, or several to try, as 1-10 or 1,7,14. Implies --transfer."
    "  [default: 1]",
)
@click.option(
    "--history",
    type=click.IntRange(1, MAX_HISTORY),
    metavar="N",
    help="Rows of the target's past to allow for. Implies --transfer.  [default: 1]",
)
@click.option(
    "--independent-rows",
    is_flag=True,
    help="Take the rows as independent, even if neighbours are alike because the table is sorted.",
)
@click.option("--unit", type=click.Choice(list(UNITS)), default="nats", show_default=True)
@click.option(
    "--method",
    type=click.Choice(MEASURING_METHODS),
    default="auto",
    show_default=True,
)
@click.option(
    "--max-rows",
    type=click.IntRange(min=2),
    metavar="N",
    help="Rows to draw for each pair.  [default: 4 million / pairs, and at least 5,000]",
)
@seed_option
@jobs_option
@table_options
def command(
    table: str,
    output: str | None,
    target: str | None,
    given: tuple[str, ...],
    permutations: int,
    transfer: bool,
    lag: list[int] | None,
    history: int | None,
    independent_rows: bool,
    unit: str,
    method: str,
    max_rows: int | None,
    seed: int,
    jobs: int | None,
    options: ReadOptions,
) -> None:
    """Rank pairs of columns by their mutual information or transfer entropy.

    It is 0 for independent columns, and sees any kind of dependence, between numbers, labels or
    dates. Beside it come its standard error, the correlation of two Gaussians that would share as
    much, the method, and how many rows were used. A pair leaves out rows where either is blank.
    """
    import numpy as np

    from infomax.cli.fitting import declared_kinds
    from infomax.core.parallel import threads
    from infomax.io.tables import check_table_path, names, open_table, write_table
    from infomax.measures.pairs import all_pairs, measure_pairs
    from infomax.measures.question import NEIGHBOURS, MeasureSettings
    from infomax.measures.sources import read_columns
    from infomax.measures.transfer import Past

    check_output(output, table)
    check_table_path(output)
    with open_table(table, options) as opened:
        frame, kinds = opened.collect(), declared_kinds(opened)
    known = names.find_all(given, frame.columns)
    target = None if target is None else names.find(target, frame.columns)
    if target in known:
        raise click.UsageError(f"{quoted(target)} cannot be both the target and given.")
    settings = MeasureSettings(method, NEIGHBOURS, permutations, independent_rows, quick=True)
    past = Past(lag or 1, history or 1, frame.height) if transfer or lag or history else None
    rng = np.random.default_rng(seed)
    with threads(jobs):
        columns = read_columns(frame, kinds, rng)
        usable = {name: variable for name, variable in columns.items() if variable is not None}
        if left_out := [name for name in columns if name not in usable]:
            if asked := [name for name in left_out if name in (target, *known)]:
                raise ValueError(
                    f"Column {quoted(asked[0])} is left out as an identifier or free text. "
                    "To use it, declare its kind with --kind."
                )
            click.echo(f"Left out as identifiers or free text: {listed(left_out)}.", err=True)
        free = [name for name in usable if name not in known]
        if len(free) < 2:
            raise ValueError(f"A pair needs two columns to measure, and there are {len(free)}.")
        if target is None:
            pairs = all_pairs(len(free))
            pairs += [(second, first) for first, second in pairs] if past else []
        else:
            pairs = [(j, free.index(target)) for j, name in enumerate(free) if name != target]
        variables, conditions = ([usable[name] for name in group] for group in (free, known))
        found = measure_pairs(variables, pairs, conditions, settings, max_rows, rng, past)
    named = [(free[first], free[second]) for first, second in pairs]
    write_table(_ranking(named, found, unit, bool(past), bool(permutations)), output)


def _ranking(
    pairs: list[tuple[str, str]],
    found: list[Estimate],
    unit: str,
    is_directed: bool,
    is_tested: bool,
) -> pl.DataFrame:
    import numpy as np
    import polars as pl

    from infomax.measures.pairs import equivalent_correlation, q_values

    found = [estimate.to(unit) for estimate in found]
    values, stderr, p = np.array([(e.value, e.stderr, e.p_value) for e in found], float).T
    sides = ("source", "target") if is_directed else ("column", "other")
    columns: dict[str, Any] = dict(zip(sides, zip(*pairs, strict=True), strict=True))
    if is_directed:
        columns["lag"] = pl.Series([estimate.lag for estimate in found], dtype=pl.Int64)
    columns |= {unit: values.round(6), "stderr": stderr.round(6)}
    if is_tested:
        columns |= {"p_value": p.round(6), "q_value": q_values(p).round(6)}
    columns |= {
        "correlation": equivalent_correlation(values, unit).round(4),
        "method": [estimate.method for estimate in found],
        "rows": [estimate.n_rows for estimate in found],
        "note": pl.Series([estimate.note or None for estimate in found], dtype=pl.String),
    }
    ranking = pl.DataFrame(columns).fill_nan(None)
    ranking = ranking.sort(unit, descending=True, nulls_last=True, maintain_order=True)
    # A spreadsheet has no infinity, so an unbounded pair has only its note to say so.
    return ranking.with_columns(pl.when(pl.col(unit).is_finite()).then(unit))
