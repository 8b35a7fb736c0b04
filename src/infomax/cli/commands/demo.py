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

    Fits a model to the records of diabetes patients, with numbers, labels, an identifier and
    blanks. It then generates rows and judges them, fills the blanks, and encodes and decodes the
    rows, showing each command as it goes.
    """
    import numpy as np

    from infomax.cli.commands import compare, decode, encode, fit, impute, sample
    from infomax.io.tables import read_table, write_table

    names = ["patients", "held_out", "synthetic", "samples", "filled", "code", "decoded"]
    paths = [
        str(folder / name) for name in [*(f"{n}.csv" for n in names), "model.npz", "report.html"]
    ]
    table, held_out, synthetic, samples, filled, code, decoded, model, report = paths
    if not (folder / _MARK).exists() and (taken := [p for p in paths if Path(p).exists()]):
        raise ValueError(f"The demo would replace {taken[0]}. Choose another folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()

    def run(step: click.Command, name: str, *arguments: str) -> None:
        shown = [f"./{word}" if word in paths and word[0] == "-" else word for word in arguments]
        click.secho(f"\n$ infomax {name} {shlex.join(shown)}", bold=True)
        with step.make_context(name, shown, parent=ctx) as context:
            step.invoke(context)

    patients = _patients()
    write_table(patients.filter(is_held := np.arange(len(patients)) % 4 == 3), held_out)
    write_table(patients.filter(~is_held), table)
    real = read_table(table)
    click.echo(
        f"{table} holds the records of {real.height} diabetes patients (Efron and others, 2004).\n"
        "We added an identifier and a class of weight, and hid some glucose readings:"
    )
    _show(real)

    run(fit.command, "fit", table, "-o", model, "--report", report)

    run(sample.command, "sample", model, "-n", str(real.height), "-o", synthetic)
    _show(read_table(synthetic))
    run(compare.command, "compare", table, synthetic, "--holdout", held_out)

    given = ["--given", "age=60", "--given", "weight=obese"]
    run(sample.command, "sample", model, "-n", "1000", *given, "-o", samples)
    _show(read_table(samples))

    run(impute.command, "impute", model, table, "-o", filled)
    _show(read_table(filled))

    run(encode.command, "encode", model, table, "-o", code)
    _show(read_table(code))
    run(decode.command, "decode", model, code, "-o", decoded)
    pairs = zip(read_table(decoded)[real.columns].rows(), real.rows(), strict=True)
    click.echo(
        f"{sum(back == row for back, row in pairs)} of {real.height} rows came back exactly."
    )

    click.echo(f"\nOpen the report in a browser: {Path(report).resolve().as_uri()}")
    click.echo("Then try a table of your own: infomax fit TABLE -o model.npz --report report.html")


def _patients() -> pl.DataFrame:
    import polars as pl
    from sklearn.datasets import load_diabetes

    measurements, progression = load_diabetes(return_X_y=True, scaled=False)
    row, bmi = pl.int_range(pl.len()), pl.col("bmi")
    return pl.DataFrame(measurements, _NAMES).select(
        patient_id=pl.format("P{}", 1000 + row),
        age=pl.col("age").cast(pl.Int64),
        sex=pl.col("sex").cast(pl.Int64),
        bmi=bmi,
        weight=pl.when(bmi >= 30)
        .then(pl.lit("obese"))
        .when(bmi >= 25)
        .then(pl.lit("over"))
        .otherwise(pl.lit("normal")),
        **{name: pl.col(name) for name in ("pressure", "chol", "ldl", "hdl")},
        glucose=pl.when(row % 9 != 1).then("glucose"),
        progression=pl.Series(progression),
    )


def _show(frame: pl.DataFrame) -> None:
    def spelt(cell: object) -> str:
        return f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else str(cell)

    rows = [frame.columns, *(list(map(spelt, row)) for row in frame.head(3).rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  " + " ".join(map(str.rjust, row, widths)))
