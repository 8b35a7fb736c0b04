"""infomax unmix: separate mixed signals into independent sources."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    checkpoint_option,
    figure_option,
    jobs_option,
    model_option,
    scheduler_option,
    seed_option,
    table_options,
)
from infomax.cli.paths import (
    check_figure_path,
    check_model_path,
    check_outputs,
)

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


def _parse_numbers(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> list[int]:
    parts = " ".join(entries).replace(",", " ").split()
    if not all(part.isdecimal() for part in parts) or (entries and not parts):
        raise click.BadParameter(f"give component numbers such as 0,3, not {','.join(entries)!r}.")
    return [int(part) for part in parts]


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A table; .wav for sound; .fif, .edf, .vhdr or .set for a recording.  "
    "[default: CSV on standard output]",
)
@click.option(
    "--remove",
    multiple=True,
    metavar="0,3",
    callback=_parse_numbers,
    help="Write the input without these components, in place of the sources.",
)
@figure_option(help="Draw the components in this .png, .svg or .pdf file.")
@model_option(
    help="Save the filter, for encode and decode. For a recording it is MNE's NAME-ica.fif.",
)
@click.option(
    "--components",
    "n_components",
    type=click.IntRange(min=1),
    metavar="N",
    help="Sources to find.  [default: the rank of the channels]",
)
@click.option("--extended/--plain", default=True, help="Whether sources may be sub-Gaussian too.")
@click.option("--orthogonal", is_flag=True, help="Keep the sources exactly uncorrelated.")
@click.option("--adaptive", is_flag=True, help="Learn each source's density: slower and better.")
@click.option(
    "--tol",
    type=click.FloatRange(min=0, min_open=True),
    default=1e-6,
    show_default=True,
    help="Gradient at which to stop.",
)
@click.option(
    "--max-iter", type=click.IntRange(min=1), default=2000, metavar="N", help="Most steps to take."
)
@click.option(
    "--reject-spikes/--keep-spikes",
    default=True,
    help="Whether isolated spikes are left out of the fit.",
)
@click.option(
    "--highpass",
    type=click.FloatRange(min=0),
    metavar="HZ",
    help="Fit a recording above this frequency. The output is not filtered.  [default: 1]",
)
@click.option("--split", is_flag=True, help="Write NAME-0.wav, NAME-1.wav and so on, each mono.")
@seed_option
@jobs_option
@scheduler_option
@checkpoint_option
@table_options
def command(
    inputs: tuple[str, ...],
    output: str | None,
    remove: list[int],
    figure: str | None,
    model_path: str | None,
    highpass: float | None,
    split: bool,
    seed: int,
    jobs: int | None,
    spread: Spread,
    checkpoint: str | None,
    options: ReadOptions,
    **settings: Any,
) -> None:
    """Separate mixed signals into independent sources (ICA).

    INPUTS is one table with a row for each sample, WAV files recorded together, or one EEG or MEG
    recording (EDF, BDF, FIF, BrainVision, EEGLAB). Components are numbered from 0. The same input
    and options give the same components, so look at a figure, then run again with --remove.

    \b
    infomax unmix mic1.wav mic2.wav -o voice.wav --split
    infomax unmix night.edf -o sources.fif --figure components.png
    infomax unmix night.edf -o clean.edf --remove 0,3
    """
    from infomax.cli.unmixing import UnmixJob, unmix_recording, unmix_sounds, unmix_table
    from infomax.io.recordings import is_recording
    from infomax.io.sounds import is_sound
    from infomax.io.tables import check_table_path

    sound, recording = all(map(is_sound, inputs)), is_recording(inputs[0])
    if len(inputs) > 1 and not sound:
        raise click.UsageError("Give one table, one recording, or else only WAV files.")
    if highpass is not None and not recording:
        raise click.UsageError("--highpass applies only to EEG and MEG recordings.")
    if spread is not map and (sound or recording):
        raise click.UsageError("--scheduler applies only to tables, such as Parquet or npy files.")
    if checkpoint and recording:
        raise click.UsageError("--checkpoint applies only to tables and WAV files.")
    as_sound, as_recording = sound and is_sound(output or ""), is_recording(output or "")
    if split and not as_sound:
        raise click.UsageError("--split needs WAV inputs and -o NAME.wav.")
    if not (as_sound or (recording and as_recording)):
        check_table_path(output)
    check_figure_path(figure)
    check_model_path(model_path)
    check_outputs([output, figure, model_path, checkpoint], inputs)

    settings |= {"random_state": seed, "n_jobs": jobs}
    job = UnmixJob(output, figure, model_path, checkpoint, remove, settings)
    if sound:
        unmix_sounds(job, inputs, split)
    elif recording:
        unmix_recording(job, inputs[0], highpass, options)
    else:
        unmix_table(job, inputs[0], options, spread)
