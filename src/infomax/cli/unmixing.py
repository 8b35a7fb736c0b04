"""The work of `infomax unmix`, on a table, on sound or on a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import polars as pl

from infomax.cli.fitting import number_columns
from infomax.cli.frames import after_carried, frame_of
from infomax.cli.paths import check_output
from infomax.cli.training_table import open_training_table
from infomax.core.aliases import Array
from infomax.filters.ica.estimator import InfomaxICA, chosen_components
from infomax.io import recordings
from infomax.io.atomic import replacing
from infomax.io.models import save
from infomax.io.sounds import is_sound, read_sounds, write_sound
from infomax.io.tables import ReadOptions, write_table
from infomax.io.tables.names import distinct, find_all
from infomax.mne import fit_ica
from infomax.progress import announce_once
from infomax.rows.partitions import Spread


@dataclass(frozen=True)
class UnmixJob:
    """What is asked for, whatever the kind of input."""

    output: str | None
    figure: str | None
    model_path: str | None
    checkpoint: str | None
    remove: list[int]
    settings: dict[str, Any]


def _fit(
    job: UnmixJob, channels: Any, head: pl.DataFrame, rate: float | None = None
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Fit the channels, draw their first rows and save the filter.

    The result gives the sources of any rows, or their channels without the chosen sources.
    """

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
            return frame_of(model.remove(rows, remove), names)
        return frame_of(model.transform(rows), list(model.get_feature_names_out()))

    return unmix


def _draw(job: UnmixJob, sources: Array, patterns: Array, names: list[str], **extras: Any) -> None:
    if job.figure:
        from infomax.plot import independent_components, save_figure

        figure = independent_components(sources, patterns, names, marked=job.remove, **extras)
        save_figure(figure, job.figure)


def unmix_table(job: UnmixJob, path: str, options: ReadOptions, spread: Spread) -> None:

    with open_training_table(path, options, spread) as training:
        names = number_columns(training.excerpt.cells, training.kinds, "unmix", clocks=False)
        unmix = _fit(job, training.select(names), training.head[names])

        def beside_the_rest(table: pl.DataFrame) -> pl.DataFrame:
            result = after_carried(table, names, unmix(table[names]))
            return result[table.columns] if job.remove else result

        training.write(beside_the_rest, job.output)


def unmix_sounds(job: UnmixJob, paths: tuple[str, ...], split: bool) -> None:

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


def unmix_recording(job: UnmixJob, path: str, highpass: float | None, options: ReadOptions) -> None:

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

    chosen = find_all(options.columns, raw.ch_names) or raw.ch_names
    excluded = find_all(options.exclude, raw.ch_names)
    copy = raw.copy().pick([name for name in chosen if name not in excluded])
    return copy.filter(highpass, None) if highpass > raw.info["highpass"] else copy
