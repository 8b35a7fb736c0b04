"""infomax compare: whether two tables differ, and where."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from infomax.cli.options import jobs_option, seed_option, table_options
from infomax.cli.paths import check_output, check_page_path

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions, Table

_TABLE = click.Path(exists=True, allow_dash=True)
_CHECK_FAILED = 3  # Click has 1 for an error, and 2 for wrong usage.


@click.command()
@click.argument("a", type=_TABLE)
@click.argument("b", type=_TABLE)
@click.option(
    "--holdout",
    type=_TABLE,
    metavar="TABLE",
    help="Real rows that the generator of B never saw, to judge whether B copies A.",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Also write this HTML page.")
@click.option(
    "--check",
    is_flag=True,
    help=f"Exit with status {_CHECK_FAILED} if the tables differ, or if B lacks a column of A.",
)
@seed_option
@jobs_option
@table_options
def command(
    a: str,
    b: str,
    holdout: str | None,
    output: str | None,
    check: bool,
    seed: int,
    jobs: int | None,
    options: ReadOptions,
) -> None:
    """Say whether two tables differ, and where.

    A is the reference, such as last month's rows or a training table. B holds the new or generated
    rows. The verdict has a p-value, the AUC of a classifier that tells their rows apart, the
    columns and pairs of columns that differ, and the rules of A that B breaks. Columns are matched
    by name, and large tables are sampled.
    """
    from infomax.cli.fitting import declared_kinds, table_title
    from infomax.cli.training_table import TrainingTable
    from infomax.io.tables.names import match
    from infomax.measures.comparison.alignment import InputTable
    from infomax.measures.comparison.comparing import compare_tables

    paths = [a, b, *([holdout] if holdout else [])]
    if paths.count("-") > 1:
        raise click.UsageError("Only one table can come from standard input.")
    check_output(output, *paths)
    check_page_path(output)
    with ExitStack() as stack:
        opened = _open_alike(paths, options, stack)
        tables = [InputTable(TrainingTable(table, map).rows, table.label) for table in opened]
        for table, file in zip(tables, opened, strict=True):
            in_a = {own: name for name, own in match(tables[0].names, table.names).items()}
            table.names = [in_a.get(name, name) for name in table.names]
            table.is_named = file.source.named
        result, aligned = compare_tables(tables, declared_kinds(opened[0]), jobs, seed)
    for side, table in zip(("a", "b", "holdout"), tables, strict=False):
        click.echo(f"{side}: {table.label}, {table.n_rows:,} rows")
    click.echo(result.summary())
    if output:
        from infomax.plot.comparison import write_page

        write_page(result, aligned, output, list(map(table_title, paths)))
        click.echo(f"Wrote {output}.", err=True)
    if check and (result.differ or result.only_in_a):
        raise SystemExit(_CHECK_FAILED)


def _open_alike(paths: list[str], options: ReadOptions, stack: ExitStack) -> list[Table]:
    """Open each table with the options, which may name columns that only another one has."""
    from infomax.io.tables import open_table
    from infomax.io.tables.names import find, find_all, match
    from infomax.io.tables.reading import rereadable

    if not (options.columns or options.exclude or options.kinds):
        return [stack.enter_context(open_table(path, options)) for path in paths]
    files, names = [stack.enter_context(rereadable(path)) for path in paths], []
    for file in files:
        with open_table(file, replace(options, columns=(), exclude=(), kinds={})) as table:
            names.append(table.source.names)
    known = list(dict.fromkeys(name for own in names for name in own))
    chosen, excluded = find_all(options.columns, known), find_all(options.exclude, known)
    kinds = {find(name, known): kind for name, kind in options.kinds.items()}
    tables = []
    for file, own in zip(files, names, strict=True):
        narrowed = replace(
            options,
            columns=tuple(match(chosen, own).values()) or options.columns,
            exclude=tuple(match(excluded, own).values()),
            kinds={found: kinds[name] for name, found in match(kinds, own).items()},
        )
        tables.append(stack.enter_context(open_table(file, narrowed)))
    return tables
