"""The work of `infomax unmix` on EEG and MEG recordings, one or a whole study."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from infomax.cli.paths import check_output
from infomax.cli.shown_warnings import showing_each_once
from infomax.cli.unmixing import UnmixJob, report_stability
from infomax.core.messages import warn
from infomax.filters.ica.estimator import chosen_components
from infomax.io import recordings
from infomax.io.atomic import replacing
from infomax.io.recordings import Recording, is_recording, joined, recording_suffix
from infomax.io.tables import ReadOptions, check_table_path, write_table
from infomax.io.tables.names import distinct, find_all
from infomax.mne import Artefact, find_artefacts, fit_ica, remove_components
from infomax.mne.cleaning import check_channels, high_passed
from infomax.mne.fitting import filters, patterns
from infomax.plot.study import RecordingOutcome, write_study_page

_NAME = "{name}"
_MNE_LABELS = {"eye": "eog", "heart": "ecg", "muscle": "muscle", "line": "line_noise"}


@dataclass(frozen=True)
class Study:
    """What is asked for each recording. In `job` and `saved`, {name} stands for its name."""

    job: UnmixJob
    kinds: list[str]
    saved: str | None
    highpass: float
    options: ReadOptions

    @property
    def _cleans(self) -> bool:
        return bool(self.job.remove or self.kinds or self.saved)

    def run(self, inputs: Sequence[str], report: str | None) -> None:
        """One recording's failure does not stop the others, but fails the command."""
        many, output = len(inputs) > 1, self.job.output or "-"
        to_folder = _NAME not in output and (
            Path(output).is_dir()
            or output.endswith(("/", os.sep))
            or (many and output != "-" and not Path(output).suffix)
        )
        self._check_usage(many, to_folder, report)
        plans = [
            self._plan(name, f"{Path(output) / _NAME}{path[-len(recording_suffix(path)) :]}")
            if to_folder
            else self._plan(name, self.job.output)
            for path, name in zip(inputs, _names(inputs), strict=True)
        ]
        if many and self._cleans and not report:
            folder = output if to_folder else Path(output.partition(_NAME)[0] + "_").parent
            report = str(Path(folder) / "report.html")
        _prepare_files(plans, inputs, report, make_folders=many or to_folder or _NAME in output)

        outcomes = []
        for path, plan in zip(inputs, plans, strict=True):
            outcomes.append(outcome := RecordingOutcome(path, plan.job.output))
            if many:
                click.echo(f"{path}:", err=True)
            try:
                with showing_each_once(outcome.warnings):
                    plan._process(outcome, inputs, draw=bool(report))
            except (ValueError, RuntimeError, OSError) as error:
                if not many and isinstance(error, RuntimeError):  # MNE's word for bad input.
                    raise click.ClickException(str(error)) from error
                if not many:
                    raise
                outcome.error = str(error)
                click.echo(f"Error: {error}", err=True)
        if report:
            write_study_page(outcomes, self.kinds, report)
            click.echo(f"Wrote {report}.", err=True)
        if failed := sum(bool(outcome.error) for outcome in outcomes):
            raise click.ClickException(f"{failed} of the {len(outcomes)} recordings failed.")

    def _check_usage(self, many: bool, to_folder: bool, report: str | None) -> None:
        job = self.job
        unnamed = [path for path in (job.figure, job.model_path) if path and _NAME not in path]
        faults = {
            "A recording's --model is in MNE's format. Name it NAME-ica.fif": (
                job.model_path and not job.model_path.endswith(".fif")
            ),
            f"For several recordings, give -o a folder, or a name such as 'clean/{_NAME}.fif'": (
                many and not to_folder and _NAME not in (job.output or "")
            ),
            f"For several recordings, put {_NAME} in the names of --figure and --model": (
                many and unnamed
            ),
            "Each recording has its own components. Remove them by kind, such as --remove eye": (
                many and job.remove and (not self.saved or _NAME in self.saved)
            ),
            "--report shows what was removed, so it needs --remove or --apply": (
                report and not self._cleans
            ),
        }
        for message, applies in faults.items():
            if applies:
                raise click.UsageError(f"{message}.")

    def _plan(self, name: str, output: str | None) -> "Study":
        """The same study, with the files of one recording."""
        output, figure, model_path, saved = (
            path and path.replace(_NAME, name)
            for path in (output, self.job.figure, self.job.model_path, self.saved)
        )
        job = replace(self.job, output=output, figure=figure, model_path=model_path)
        return replace(self, job=job, saved=saved)

    def _process(self, outcome: RecordingOutcome, inputs: Sequence[str], draw: bool) -> None:
        job, output = self.job, self.job.output or "-"
        recording = recordings.read_recording(outcome.name, self.options.encoding)
        signals, in_use = recording.signals, [*map(Path, inputs), *recording.files]
        for written in (output, job.figure, job.model_path):
            check_output(written, *recording.files)
        with recordings.quiet_mne() as mne:
            ica = _read_ica(mne, self.saved, signals) if self.saved else None
            names = ica.ch_names if ica else self._chosen_channels(signals)
            chosen_components(job.remove, job.settings["n_components"] or len(names))
            if is_recording(output):
                like = recording if self._cleans else _like_sources(recording, names[0])
                if lost := recordings.rehearse_writing(like, output, names, in_use):
                    advice = "" if ".fif" in recording_suffix(output) else " A .fif file would."
                    warn(f"{output} cannot keep {'; '.join(lost)}.{advice}")
            ica = self._decompose(signals, names, ica, outcome, draw)
            if self._cleans:
                result = replace(recording, signals=remove_components(ica, signals, ica.exclude))
            else:
                result = Recording(ica.get_sources(signals))
        if is_recording(output):
            recordings.write_recording(result, output, names if ica.exclude else (), in_use)
        else:
            write_table(_as_table(result), job.output)

    def _decompose(
        self, signals: Any, names: list[str], ica: Any, outcome: RecordingOutcome, draw: bool
    ) -> Any:
        """Fit unless there is an `ica` already, choose what to remove, and draw and save it."""
        job = self.job
        is_looked_at = not ica or self.kinds or job.figure or draw
        fitted = high_passed(signals, self.highpass, names) if is_looked_at else signals
        if not ica:
            ica = fit_ica(fitted, picks=names, **job.settings)
            click.echo(f"Found {ica.n_components_} components in {len(names)} channels.", err=True)
        outcome.n_channels, outcome.n_components = len(names), ica.n_components_
        labels = report_stability(getattr(ica, "stability_", None))
        outcome.removed = self._choose(ica, fitted)
        if job.figure:
            _draw_components(ica, fitted, job.figure, labels)
        if draw:
            outcome.illustrate(
                ica, fitted, filters(ica)[ica.exclude], patterns(ica)[:, ica.exclude]
            )
        if job.model_path:
            with replacing(job.model_path) as draft:
                ica.save(draft, overwrite=True)
        return ica

    def _chosen_channels(self, signals: Any) -> list[str]:
        """Those named, whatever their type, or else the EEG and MEG; less the bad and excluded."""
        named = find_all(self.options.columns, signals.ch_names)
        left_out = {*find_all(self.options.exclude, signals.ch_names), *signals.info["bads"]}
        usual = recordings.brain_channels(signals.info)
        names = [name for name in signals.ch_names if name in {*(named or usual)} - left_out]
        if len(names) < 2:
            raise ValueError(
                "ICA needs at least two good EEG or MEG channels. Name others with --columns."
            )
        return names

    def _choose(self, ica: Any, fitted: Any) -> list[Artefact]:
        """Decide what to remove, say why, and note it in `ica` as MNE would."""
        if self.job.remove or self.kinds:
            given = chosen_components(self.job.remove, ica.n_components_)
            removed = {number: Artefact(number, "chosen", "was named") for number in given}
        else:
            removed = {
                n: Artefact(n, "chosen", "is excluded in the saved ICA") for n in ica.exclude
            }
        if self.kinds:
            found = find_artefacts(ica, fitted, self.kinds)
            removed |= {artefact.component: artefact for artefact in found}
            for artefact in found:
                click.echo(f"Removing {artefact}.", err=True)
            for kind in self.kinds:
                ica.labels_[_MNE_LABELS[kind]] = [a.component for a in found if a.kind == kind]
            if absent := [kind for kind in self.kinds if not ica.labels_[_MNE_LABELS[kind]]]:
                click.echo(f"Removing no {' or '.join(absent)} component.", err=True)
        elif self.saved and not removed:
            warn(f"{self.saved} excludes nothing, so nothing was removed.")
        ica.exclude = sorted(removed)
        return [removed[number] for number in ica.exclude]


def _names(inputs: Sequence[str]) -> list[str]:
    """Each path without its suffix, from the folder that holds them all."""
    paths = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (links keep their names)
    top = os.path.commonpath([path.parent for path in paths])
    return [str(path.relative_to(top))[: -len(recording_suffix(path))] for path in paths]


def _prepare_files(
    plans: list[Study], inputs: Sequence[str], report: str | None, make_folders: bool
) -> None:
    """Check every file that will be written, before any work."""
    jobs = [plan.job for plan in plans]
    for job in jobs:
        if not is_recording(job.output or ""):
            check_table_path(job.output)
    written = [path for job in jobs for path in (job.output, job.figure, job.model_path) if path]
    written += [report] if report else []
    read = [*inputs, *(plan.saved for plan in plans if plan.saved)]
    uses = Counter(Path(path).resolve() for path in [*written, *read])
    for path in written:
        if uses[Path(path).resolve()] > 1:
            raise ValueError(f"Writing {path} would replace a file in use. Choose another name.")
    for path in written:
        if make_folders:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        check_output(path)


def _read_ica(mne: Any, path: str, signals: Any) -> Any:
    try:
        ica = mne.preprocessing.read_ica(path)
    except FileNotFoundError:
        raise
    except Exception as error:  # MNE fails in many ways on a file of another kind.
        raise ValueError(f"{path} cannot be read as an ICA that MNE saved: {error}") from error
    check_channels(ica, signals)
    return ica


def _like_sources(recording: Recording, channel: str) -> Recording:
    """A recording as the sources will be: of no unit or place, with the same times and events."""
    signals = recording.signals
    like = signals.copy().pick([channel]).del_proj([] if signals.proj else "all")
    like.rename_channels({channel: "ICA000"}).apply_function(lambda values: 0 * values, "all")
    like.set_channel_types({"ICA000": "misc"}, on_unit_change="ignore")
    like.info["chs"][0]["loc"][:] = 0
    return Recording(like)


def _draw_components(ica: Any, fitted: Any, path: str, labels: list[str] | None) -> None:
    from infomax.plot import independent_components, save_figure

    figure = independent_components(
        joined(ica.get_sources(fitted), good=True).T,
        ica.get_components(),
        ica.ch_names,
        rate=fitted.info["sfreq"],
        marked=ica.exclude,
        labels=labels,
        scalp=recordings.scalp_layout(ica.info),
    )
    save_figure(figure, path)


def _as_table(recording: Recording) -> pl.DataFrame:
    signals = recording.signals
    clocks = {"time": signals.times}
    if not recording.is_continuous:
        numbers = np.arange(len(signals)).repeat(len(signals.times))
        clocks = {"epoch": numbers, "time": np.tile(signals.times, len(signals))}
    names = distinct([*clocks, *signals.ch_names])
    return pl.DataFrame(dict(zip(names, [*clocks.values(), *joined(signals)], strict=True)))
