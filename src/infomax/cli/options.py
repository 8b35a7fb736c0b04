"""Options that commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from infomax.core.choices import KINDS

Command = Callable[..., Any]

_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

# A table may be a file, a folder of Parquet files, or "-" for standard input.
table_argument = click.argument("table", type=click.Path(exists=True, allow_dash=True))
model_argument = click.argument("model", type=click.Path(exists=True, dir_okay=False))
model_and_table_arguments = click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="[MODEL] TABLE",
    type=click.Path(exists=True, allow_dash=True),
)
_table_output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="File to write: .csv, .tsv, .xlsx, .parquet or .npy.  [default: CSV on standard output]",
)


def _write_bare(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        from infomax.io.tables.formulas import GUARDING

        context.call_on_close(functools.partial(GUARDING.reset, GUARDING.set(False)))


bare_text_option = click.option(
    "--bare-text",
    is_flag=True,
    expose_value=False,
    callback=_write_bare,
    help="In a CSV, put no apostrophe before text that a spreadsheet would run as a formula.",
)


def output_option(command: Command) -> Command:
    return _table_output_option(bare_text_option(command))


seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="Seed of the random numbers.",
)
jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Threads to use.  [default: every core]",
)


def _connect(context: click.Context, _: click.Parameter, address: str | None) -> Any:
    if address is None or context.resilient_parsing:
        return map
    from infomax.core.extras import require

    require("distributed", "dask")
    from infomax.rows.cluster import connect

    return context.with_resource(connect(address))


# The command gets `spread`: the built-in `map`, or one that runs on the workers.
scheduler_option = click.option(
    "--scheduler",
    "spread",
    metavar="ADDRESS",
    callback=_connect,
    help="Work on a Dask cluster, such as tcp://127.0.0.1:8786.",
)
figure_option = functools.partial(click.option, "--figure", type=click.Path(dir_okay=False))
model_option = functools.partial(
    click.option, "--model", "model_path", type=click.Path(dir_okay=False)
)
checkpoint_option = click.option(
    "--checkpoint",
    type=click.Path(dir_okay=False),
    help="Keep the fit's progress in this file, and resume from it if it exists.",
)


def assignments(
    entries: tuple[str, ...], option: str, from_right: bool = False
) -> list[tuple[str, str]]:
    """Split each NAME=VALUE."""
    if wrong := [entry for entry in entries if "=" not in entry]:
        raise click.BadParameter(f"write COLUMN=VALUE, not {wrong[0]!r}.", param_hint=option)
    pairs = (entry.rsplit("=", 1) if from_right else entry.split("=", 1) for entry in entries)
    return [(name.strip(), value.strip()) for name, value in pairs]


def _parse_kinds(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    kinds = dict(assignments(entries, "--kind", from_right=True))
    if wrong := [kind for kind in kinds.values() if kind.lower() not in KINDS]:
        raise click.BadParameter(f"{wrong[0]!r} is not one of {', '.join(KINDS)}.")
    return {name: kind.lower() for name, kind in kinds.items()}


def _parse_separator(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    text = _SEPARATOR_NAMES.get(text or "", text)
    if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
        raise click.BadParameter(f"give one character, 'tab' or 'space', not {text!r}.")
    return text


_kind_option = click.option(
    "--kind",
    "kinds",
    multiple=True,
    metavar="COLUMN=KIND",
    callback=_parse_kinds,
    help=f"Declare a column's kind: {', '.join(KINDS)}. Repeatable.",
)
_READING: dict[str, Callable[[Command], Command]] = {
    "columns": click.option(
        "--columns", multiple=True, metavar="A,B", help="Read only these columns."
    ),
    "exclude": click.option(
        "--exclude", multiple=True, metavar="A,B", help="Do not read these columns."
    ),
    "kinds": _kind_option,
    "sheet": click.option(
        "--sheet", metavar="NAME", help="Sheet of a workbook or array of an .npz: name or number."
    ),
    "encoding": click.option(
        "--encoding", default="utf-8", metavar="NAME", help="Of a text file.  [default: utf-8]"
    ),
    "separator": click.option(
        "--separator", metavar="CHAR", callback=_parse_separator, help="Between cells."
    ),
    "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark."),
    "date_order": click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="For dates such as 01/02/2024.",
    ),
    "header": click.option(
        "--header/--no-header", default=None, help="Whether a row names the columns."
    ),
    "header_rows": click.option(
        "--header-rows",
        type=click.IntRange(1, 100),
        metavar="N",
        help="Rows that the header takes. The first names the columns.",
    ),
    "skip_rows": click.option(
        "--skip-rows", type=click.IntRange(0, 10_000), metavar="N", help="Rows above the table."
    ),
    "blanks": click.option(
        "--blank",
        "blanks",
        multiple=True,
        metavar="TEXT",
        help="What marks a blank cell, in place of NA and the like. Repeatable.",
    ),
}


def table_options(command: Command, *, without: tuple[str, ...] = ()) -> Command:
    """Add the options for reading a table. The command gets one `ReadOptions`, as `options`."""
    added = {name: option for name, option in _READING.items() if name not in without}

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> Any:
        from infomax.io.tables import ReadOptions

        options = ReadOptions(**{name: kwargs.pop(name) for name in added})
        return command(*args, options=options, **kwargs)

    decorated: Command = run
    for option in reversed(added.values()):
        decorated = option(decorated)
    return decorated


def model_table_options(command: Command) -> Command:
    """`table_options` for a command whose model has fixed each column's kind."""
    return table_options(command, without=("kinds",))
