"""infomax unmix"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from infomax.cli.options import (
    check_model_path,
    check_output,
    checkpoint_option,
    jobs_option,
    scheduler_option,
    seed_option,
    table_options,
)
from infomax.progress import announce_once

if TYPE_CHECKING:
    from collections.abc import Callable

    import polars as pl

    from infomax.aliases import Array
    from infomax.io.tables import ReadOptions
    from infomax.parts import Spread

_FILE = click.Path(dir_okay=False)


def _parse_numbers(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> list[int]:
    parts = " ".join(entries).replace(",", " ").split()
    if not all(part.isdecimal() for part in parts) or (entries and not parts):
        raise click.BadParameter(f"give component numbers such as 0,3, not {','.join(entries)!r}.")
    return [int(part) for part in parts]


@dataclass(frozen=True)
class _Job:
    """What is asked for, whatever the kind of input."""

    output: str | None
    figure: str | None
    model_path: str | None
    checkpoint: str | None
    remove: list[int]
    settings: dict[str, Any]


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
@click.option("--figure", type=_FILE, help="Draw the components in this .png, .svg or .pdf file.")
@click.option(
    "--model",
    "model_path",
    type=_FILE,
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
    from infomax.io.recordings import is_recording
    from infomax.io.signals import is_sound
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
    if figure and Path(figure).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise click.UsageError("End the name of --figure in .png, .svg or .pdf.")
    check_model_path(model_path)
    written = [output, figure, model_path, checkpoint]
    for index, path in enumerate(written):
        check_output(path, *inputs, *written[:index])

    job = _Job(
        output,
        figure,
        model_path,
        checkpoint,
        remove,
        settings | {"random_state": seed, "n_jobs": jobs},
    )
    if sound:
        _unmix_sounds(job, inputs, split)
    elif recording:
        _unmix_recording(job, inputs[0], highpass, options)
    else:
        _unmix_table(job, inputs[0], options, spread)


def _fit(
    job: _Job, channels: Any, head: pl.DataFrame, rate: float | None = None
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Fit the channels, draw their first rows and save the filter.

    The result gives the sources of any rows, or their channels without the chosen sources.
    """
    import polars as pl

    from infomax import InfomaxICA, save
    from infomax.filters.ica import chosen_components

    names, remove = head.columns, job.remove
    if len(names) < 2:
        raise ValueError(f"Unmixing needs two or more channels, not only {names[0]!r}.")
    chosen_components(remove, job.settings["n_components"] or len(names))
    model = InfomaxICA(**job.settings).fit(channels, checkpoint=job.checkpoint)
    chosen_components(remove, len(model.components_))
    removed = model.information_removed(channels)
    announce_once(
        f"Found {len(model.components_)} components, which remove {removed:.3f} nats of mutual "
        "information a sample."
    )
    if job.figure:
        _draw(job, model.transform(head), model.mixing_, names, rate=rate)
    if job.model_path:
        save(model, job.model_path)

    def unmix(rows: pl.DataFrame) -> pl.DataFrame:
        if remove:
            return pl.from_numpy(model.remove(rows, remove), names, orient="row")
        sources = model.transform(rows)
        return pl.from_numpy(sources, list(model.get_feature_names_out()), orient="row")

    return unmix


def _draw(job: _Job, sources: Array, patterns: Array, names: list[str], **extras: Any) -> None:
    if job.figure:
        from infomax.plot.signals import independent_components
        from infomax.plot.style import save_figure

        figure = independent_components(sources, patterns, names, marked=job.remove, **extras)
        save_figure(figure, job.figure)


def _unmix_table(job: _Job, path: str, options: ReadOptions, spread: Spread) -> None:
    import polars as pl

    from infomax.cli.passes import open_passes

    with open_passes(path, options, spread) as passes:
        names = _signal_columns(passes.excerpt.cells, passes.kinds, path)
        unmix = _fit(job, passes.select(names), passes.head[names])

        def beside_the_rest(table: pl.DataFrame) -> pl.DataFrame:
            carried, result = [c for c in table if c.name not in names], unmix(table[names])
            if clashes := set(result.columns) & {column.name for column in carried}:
                raise ValueError(
                    f"The column {min(clashes)!r} has an output's name. Rename or exclude it."
                )
            result = pl.DataFrame([*carried, *result])
            return result[table.columns] if job.remove else result

        passes.write(beside_the_rest, job.output)


def _signal_columns(table: pl.DataFrame, kinds: dict[str, str], path: str) -> list[str]:
    from infomax.io.signals import is_clock

    names = [
        column.name
        for column in table
        if column.dtype.is_numeric() and column.count()
        if kinds.get(column.name) in ("continuous", "rounded") or not is_clock(column.to_numpy())
    ]
    if not names:
        raise ValueError(f"{path} has no columns of signals to unmix.")
    if carried := [name for name in table.columns if name not in names]:
        announce_once(f"Carried along unchanged: {', '.join(map(repr, carried))}.")
    return names


def _unmix_sounds(job: _Job, paths: tuple[str, ...], split: bool) -> None:
    import polars as pl

    from infomax.io.signals import is_sound, read_sounds, write_sound
    from infomax.io.tables import write_table

    sound = read_sounds(paths)
    target = Path(job.output or "-")
    parts = [target.with_stem(f"{target.stem}-{n}") for n in range(split * len(sound.names))]
    for part in parts:
        check_output(part, *paths, job.figure, job.model_path)
    channels = pl.from_numpy(sound.samples, sound.names, orient="row")
    result = _fit(job, channels, channels, sound.rate)(channels)
    if not is_sound(target):
        write_table(result, job.output)
        return
    files = zip(parts, result, strict=False) if split else [(target, result)]
    for path, samples in files:
        write_sound(samples.to_numpy(), sound.rate, path, normalise=not job.remove)


def _unmix_recording(job: _Job, path: str, highpass: float | None, options: ReadOptions) -> None:
    import polars as pl

    from infomax.filters.ica import chosen_components
    from infomax.io import recordings
    from infomax.io.atomic import replacing
    from infomax.io.tables import write_table
    from infomax.io.tables.names import distinct
    from infomax.mne import fit_ica

    if job.model_path and not job.model_path.endswith(".fif"):
        raise click.UsageError("A recording's --model is in MNE's format. Name it NAME-ica.fif.")
    raw = recordings.read_recording(path)
    in_use = [path, *filter(None, raw.filenames)]
    for written in (job.output, job.figure, job.model_path):
        check_output(written, *in_use)

    with recordings.quiet_mne():
        fitted = _fitting_copy(raw, 1.0 if highpass is None else highpass, options)
        chosen_components(job.remove, job.settings["n_components"] or len(fitted.ch_names))
        ica = fit_ica(fitted, **job.settings)
        chosen_components(job.remove, ica.n_components_)
        announce_once(f"Found {ica.n_components_} components in {len(ica.ch_names)} channels.")
        if job.figure:
            shown = ica.get_sources(fitted).get_data().T
            extras = {"rate": raw.info["sfreq"], "scalp": recordings.scalp_layout(ica.info)}
            _draw(job, shown, ica.get_components(), ica.ch_names, **extras)
        ica.exclude = sorted(set(job.remove))
        if job.model_path:
            with replacing(job.model_path) as draft:
                ica.save(draft, overwrite=True)
        result = _cleaned(raw, ica) if job.remove else ica.get_sources(raw)
    if job.output and recordings.is_recording(job.output):
        recordings.write_recording(result, job.output, in_use)
    else:
        names = distinct(["time", *result.ch_names])
        columns = zip(names, [result.times, *result.get_data()], strict=True)
        write_table(pl.DataFrame(dict(columns)), job.output)


def _cleaned(raw: Any, ica: Any) -> Any:
    """The recording without the excluded components. Its offsets were not fitted, so they stay."""
    offsets = raw.get_data(ica.ch_names).mean(axis=1, keepdims=True)
    return ica.apply(raw).apply_function(
        lambda data: data + (offsets - data.mean(axis=1, keepdims=True)),
        ica.ch_names,
        channel_wise=False,
    )


def _fitting_copy(raw: Any, highpass: float, options: ReadOptions) -> Any:
    """The chosen channels of a recording, without the slow drifts that would mislead ICA."""
    from infomax.io.tables.names import find_all

    chosen = find_all(options.columns, raw.ch_names) or raw.ch_names
    excluded = find_all(options.exclude, raw.ch_names)
    copy = raw.copy().pick([name for name in chosen if name not in excluded])
    return copy.filter(highpass, None) if highpass > raw.info["highpass"] else copy
