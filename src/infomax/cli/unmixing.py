"""The work of `infomax unmix`, on a table or on sound."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from infomax.cli.fitting import number_columns
from infomax.cli.frames import after_carried, frame_of
from infomax.cli.paths import check_output
from infomax.cli.training_table import open_training_table
from infomax.core.aliases import Array
from infomax.filters.ica.estimator import InfomaxICA, chosen_components
from infomax.io.models import save
from infomax.io.sounds import is_sound, read_sounds, write_sound
from infomax.io.tables import ReadOptions, write_table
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
