"""infomax unmix: separate mixed signals into independent sources."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    bare_text_option,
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
    check_page_path,
)
from infomax.core.choices import ARTEFACTS, DEVICES, MAX_STARTS

if TYPE_CHECKING:
    from infomax.io.tables import ReadOptions
    from infomax.rows.partitions import Spread


def _parse_removals(
    _: click.Context, __: click.Parameter, entries: tuple[str, ...]
) -> list[int | str]:
    parts = " ".join(entries).replace(",", " ").lower().split()
    if not all(part.isdecimal() or part in ARTEFACTS for part in parts) or (entries and not parts):
        raise click.BadParameter(
            f"give component numbers such as 0,3, or some of {','.join(ARTEFACTS)}, "
            f"not {','.join(entries)!r}."
        )
    return [int(part) if part.isdecimal() else part for part in parts]


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    help="A table; .wav for sound; .fif, .edf, .bdf, .vhdr or .set for a recording. For many "
    "recordings, a folder, or a name with {name} in it.  [default: CSV on standard output]",
)
@click.option(
    "--remove",
    multiple=True,
    metavar="0,3",
    callback=_parse_removals,
    help="Write the input without these components, in place of the sources. For a recording, "
    f"{', '.join(ARTEFACTS)} stand for the components of that kind.",
)
@click.option(
    "--apply",
    "saved",
    metavar="NAME-ica.fif",
    help="Clean recordings with a saved ICA. --remove replaces the components that it excludes.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False),
    help="Show what was removed from the recordings in this .html page.  "
    "[default for many: report.html beside them]",
)
@bare_text_option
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
    "--starts",
    "n_starts",
    type=click.IntRange(1, MAX_STARTS),
    default=1,
    metavar="N",
    help="Fit this many starts, keep the most likely, and say which components recur.",
)
@click.option(
    "--device",
    type=click.Choice(DEVICES),
    default="cpu",
    help="With cuda, the passes over the rows run on an NVIDIA GPU.",
)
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
@click.option(
    "--delays/--no-delays",
    default=None,
    help="Whether sound is mixed with delays and echoes.  [default: whichever separates better]",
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
    remove: list[int | str],
    saved: str | None,
    report: str | None,
    figure: str | None,
    model_path: str | None,
    highpass: float | None,
    split: bool,
    delays: bool | None,
    seed: int,
    jobs: int | None,
    spread: Spread,
    checkpoint: str | None,
    options: ReadOptions,
    **settings: Any,
) -> None:
    """Separate mixed signals into independent sources (ICA), or remove EEG and MEG artefacts.

    INPUTS is one table with a row for each sample, WAV files recorded together, or any number of
    EEG or MEG recordings (EDF, BDF, FIF, BrainVision, EEGLAB), continuous or in epochs. Components
    are numbered from 0. The same input and options give the same components.

    \b
    infomax unmix mic1.wav mic2.wav -o voice.wav --split
    infomax unmix night.edf -o sources.fif --figure components.png
    infomax unmix night.edf -o clean.edf --remove 0,3
    infomax unmix study/*.edf -o clean/ --remove eye,muscle
    """
    from infomax.cli.unmixing import UnmixJob, unmix_sounds, unmix_table
    from infomax.io.recordings import is_recording
    from infomax.io.sounds import is_sound
    from infomax.io.tables import check_table_path

    sound, recordings = all(map(is_sound, inputs)), all(map(is_recording, inputs))
    if len(inputs) > 1 and not (sound or recordings):
        raise click.UsageError("Give one table, only recordings, or only WAV files.")
    numbers = [part for part in remove if isinstance(part, int)]
    kinds = [part for part in remove if isinstance(part, str)]
    as_sound = sound and is_sound(output or "")
    misplaced = {
        "--highpass applies only to EEG and MEG recordings": highpass is not None
        and not recordings,
        "--apply applies only to EEG and MEG recordings": saved and not recordings,
        "--report applies only to EEG and MEG recordings": report and not recordings,
        "Only a recording's components have names. Give --remove numbers": kinds and not recordings,
        "--scheduler applies only to tables": spread is not map and (sound or recordings),
        "--checkpoint applies only to tables and WAV files": checkpoint and recordings,
        "--delays applies only to WAV files": delays and not sound,
        "--split needs WAV inputs and -o NAME.wav": split and not as_sound,
    }
    for message, applies in misplaced.items():
        if applies:
            raise click.UsageError(f"{message}.")
    check_figure_path(figure)
    check_model_path(model_path)
    check_page_path(report)
    if settings["device"] == "cuda":
        from infomax.filters.ica.passes import open_cuda

        open_cuda()

    settings |= {"random_state": seed, "n_jobs": jobs}
    job = UnmixJob(output, figure, model_path, checkpoint, numbers, settings)
    if recordings:
        from infomax.cli.study import Study

        Study(job, kinds, saved, 1.0 if highpass is None else highpass, options).run(inputs, report)
        return
    if not as_sound:
        check_table_path(output)
    check_outputs([output, figure, model_path, checkpoint], inputs)
    if sound:
        unmix_sounds(job, inputs, split, delays)
    else:
        unmix_table(job, inputs[0], options, spread)
