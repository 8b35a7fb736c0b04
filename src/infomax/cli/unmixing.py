"""The work of `infomax unmix`, on a table or on sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl
from scipy.fft import next_fast_len

from infomax.cli.fitting import number_columns
from infomax.cli.frames import after_carried, frame_of
from infomax.cli.paths import check_output
from infomax.cli.training_table import open_training_table
from infomax.core.aliases import Array
from infomax.core.messages import listed, warn
from infomax.filters.ica.estimator import InfomaxICA, chosen_components
from infomax.filters.iva.estimator import MAX_CHANNELS, MAX_FRAME_LENGTH, InfomaxIVA
from infomax.filters.iva.spectra import shared_information
from infomax.io.models import save
from infomax.io.sounds import is_sound, read_sounds, write_sound
from infomax.io.tables import ReadOptions, write_table
from infomax.rows.partitions import Spread

_STABLE = 0.8
_FRAME_SECONDS = 0.256
# In nats shared by the outputs. Where both filters separate, they differ by half of this, and the
# plain one is the cleaner.
_CLEARLY_LESS = 0.02
_STILL_MIXED = 0.1


@dataclass(frozen=True)
class UnmixJob:
    """What is asked for, whatever the kind of input."""

    output: str | None
    figure: str | None
    model_path: str | None
    checkpoint: str | None
    remove: list[int]
    settings: dict[str, Any]


def report_stability(stability: Array | None) -> list[str] | None:
    """Say which components recur over the starts, and give a figure's labels for them all."""
    if stability is None:
        return None
    unstable = np.flatnonzero(stability < _STABLE).tolist()
    doubt = f" Do not rely on {listed(unstable, str, most=64)}." if unstable else ""
    count = len(stability) - len(unstable)
    click.echo(f"{count} recur over the starts, with a stability above {_STABLE}.{doubt}", err=True)
    return [f"{number} (stability {value:.2f})" for number, value in enumerate(stability)]


def _check_channels(job: UnmixJob, names: Sequence[str]) -> None:
    if len(names) < 2:
        raise ValueError(f"Unmixing needs two or more channels, not only {names[0]!r}.")
    chosen_components(job.remove, job.settings["n_components"] or len(names))


def _keep(job: UnmixJob, model: Any, head: pl.DataFrame, rate: float | None = None) -> None:
    """Draw the sources of these rows, and save the filter."""
    chosen_components(job.remove, model.mixing_.shape[-1])
    labels = report_stability(getattr(model, "stability_", None))
    if job.figure:
        from infomax.plot import independent_components, save_figure

        mixing = model.mixing_
        patterns = np.median(np.abs(mixing), axis=0) if mixing.ndim == 3 else mixing
        extras: dict[str, Any] = {"marked": job.remove, "rate": rate, "labels": labels}
        figure = independent_components(model.transform(head), patterns, head.columns, **extras)
        save_figure(figure, job.figure)
    if job.model_path:
        save(model, job.model_path)


def _unmixed(job: UnmixJob, model: Any, rows: pl.DataFrame) -> pl.DataFrame:
    """The sources of the rows, or their channels without the chosen sources."""
    if job.remove:
        return frame_of(model.remove(rows, job.remove), rows.columns)
    return frame_of(model.transform(rows), list(model.get_feature_names_out()))


def unmix_table(job: UnmixJob, path: str, options: ReadOptions, spread: Spread) -> None:
    with open_training_table(path, options, spread) as training:
        names = number_columns(training.excerpt.cells, training.kinds, "unmix", clocks=False)
        _check_channels(job, names)
        channels = training.select(names)
        model = InfomaxICA(**job.settings).fit(channels, checkpoint=job.checkpoint)
        click.echo(
            f"Found {len(model.components_)} components, which remove "
            f"{model.information_removed(channels):.3f} nats of mutual information a sample.",
            err=True,
        )
        _keep(job, model, training.head[names])

        def beside_the_rest(table: pl.DataFrame) -> pl.DataFrame:
            result = after_carried(table, names, _unmixed(job, model, table[names]))
            return result[table.columns] if job.remove else result

        training.write(beside_the_rest, job.output)


def unmix_sounds(job: UnmixJob, paths: tuple[str, ...], split: bool, delays: bool | None) -> None:
    sound = read_sounds(paths)
    target = Path(job.output or "-")
    parts = [target.with_stem(f"{target.stem}-{n}") for n in range(split * len(sound.names))]
    for part in parts:
        check_output(part, *paths, job.figure, job.model_path)
    _check_channels(job, sound.names)
    channels = pl.from_numpy(sound.samples, sound.names, orient="row")
    model = _fit_sounds(job, channels, sound.rate, delays)
    _keep(job, model, channels, sound.rate)
    result = _unmixed(job, model, channels)
    if not is_sound(target):
        write_table(result, job.output)
        return
    files = zip(parts, result, strict=False) if split else [(target, result)]
    for path, samples in files:
        write_sound(samples.to_numpy(), sound.rate, path, normalise=not job.remove)


def _fit_sounds(job: UnmixJob, channels: pl.DataFrame, rate: int, delays: bool | None) -> Any:
    """The filter with or without delays: that asked for, or that whose outputs share less."""
    frame = min(2 * next_fast_len(max(round(rate * _FRAME_SECONDS / 2), 1)), MAX_FRAME_LENGTH)

    def shared_by(signals: Array) -> float:
        return shared_information(signals, 2 * max(frame // 8, 1))

    model: Any = None
    count, shared = job.settings["n_components"], np.inf
    if not delays:
        model = InfomaxICA(**job.settings).fit(channels, checkpoint=job.checkpoint)
        count, shared = len(model.components_), shared_by(model.transform(channels))
    if delays or (delays is None and shared > _CLEARLY_LESS and channels.width <= MAX_CHANNELS):
        rival = InfomaxIVA(count, frame_length=frame, n_jobs=job.settings["n_jobs"])
        if (less := shared_by(rival.fit_transform(channels))) < shared - _CLEARLY_LESS:
            model, shared = rival, less
    before, count = shared_by(channels.to_numpy()), model.mixing_.shape[-1]
    click.echo(
        f"Found {count} sources, mixed {'with' if isinstance(model, InfomaxIVA) else 'without'} "
        f"delays or echoes. They share {shared:.2f} nats, and the channels {before:.2f}.",
        err=True,
    )
    if shared > max(before / 2, _STILL_MIXED * (count - 1)):
        warn(
            "The outputs are still mixed. Sources must stay in place, be no more than the "
            "microphones, and be recorded by one clock."
        )
    return model
