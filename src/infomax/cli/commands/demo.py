"""infomax demo: the main job, on a real table that comes with scikit-learn."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import polars as pl


# Efron, Hastie, Johnstone and Tibshirani's 442 diabetes patients, with their blood tests named.
_NAMES = ["age", "sex", "bmi", "pressure", "chol", "ldl", "hdl", "chol_ratio", "log_tg", "glucose"]
_MARK = ".infomax-demo"


@click.command()
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="infomax-demo",
    show_default=True,
    help="Folder to write to.",
)
@click.pass_context
def command(ctx: click.Context, folder: Path) -> None:
    """See it work on a real table.

    Fits a model to the records of 442 diabetes patients, then encodes, decodes and generates rows
    and writes a report, showing each command as it goes.
    """
    import numpy as np
    import polars as pl
    from sklearn.datasets import load_diabetes

    from infomax.cli.commands import decode, encode, fit, sample
    from infomax.io.tables import read_table, write_table

    names = ["patients.csv", "model.npz", "code.csv", "decoded.csv", "samples.csv", "report.html"]
    table, model, code, decoded, samples, report = paths = [str(folder / name) for name in names]
    if not (folder / _MARK).exists() and (taken := [p for p in paths if Path(p).exists()]):
        raise ValueError(f"The demo would replace {taken[0]}. Choose another folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()

    def run(step: click.Command, name: str, *arguments: str) -> None:
        shown = [f"./{word}" if word in paths and word[0] == "-" else word for word in arguments]
        click.secho(f"\n$ infomax {name} {shlex.join(shown)}", bold=True)
        with step.make_context(name, shown, parent=ctx) as context:
            step.invoke(context)

    def show(frame: pl.DataFrame) -> None:
        rows = [frame.columns, *([f"{cell:.4g}" for cell in row] for row in frame.head(3).rows())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("  " + " ".join(map(str.rjust, row, widths)))

    measurements, progression = load_diabetes(return_X_y=True, scaled=False)
    write_table(pl.DataFrame(measurements, _NAMES).with_columns(progression=progression), table)
    real = read_table(table)
    click.echo(f"{table} holds the records of {real.height} diabetes patients:")
    show(real)

    run(fit.command, "fit", table, "--kind", "sex=category", "-o", model, "--report", report)

    run(encode.command, "encode", model, table, "-o", code)
    codes = read_table(code)
    show(codes)
    before, after = (
        np.abs(np.triu(np.corrcoef(frame.to_numpy().T), 1)).max() for frame in (real, codes)
    )
    click.echo(f"The strongest correlation fell from {before:.2f} to {after:.2f}.")

    run(decode.command, "decode", model, code, "-o", decoded)
    error = np.abs(read_table(decoded).to_numpy() - real.to_numpy()).max()
    click.echo(f"The rows came back with a largest error of {error:.1g}.")

    run(sample.command, "sample", model, "-n", "1000", "--given", "age=60", "-o", samples)
    click.echo("Generated patients, all aged 60:")
    show(read_table(samples))

    click.echo(f"\nOpen the report in a browser: {Path(report).resolve().as_uri()}")
    click.echo("Then try a table of your own: infomax fit TABLE -o model.npz --report report.html")
