"""One self-contained HTML page about what was removed from each recording of a study."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from infomax.core.aliases import Array, FilePath
from infomax.io.recordings import joined, scalp_layout

_MOST_DRAWN = 12
_UNITS = {"mag": ("fT", 1e15), "grad": ("fT/cm", 1e13)}
# A recording is worth a look if this much more of its variance went than of the median one.
_UNUSUAL_SHARE = 0.25


@dataclass
class RecordingOutcome:
    """What became of one recording. `removed` holds `Artefact`s, and `share` is of the variance."""

    name: str
    output: str | None
    n_channels: int = 0
    n_components: int = 0
    removed: list[Any] = field(default_factory=list)
    share: float = 0.0
    figures: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str = ""

    def illustrate(self, ica: Any, signals: Any, filters: Array, patterns: Array) -> None:
        """Measure and draw the change now, so that no recording need be kept.

        `filters` and `patterns` are those of the removed components, in the channels' units.
        """
        from infomax.plot.signals import before_and_after, independent_components

        if not self.removed:
            return
        channels = joined(signals, ica.ch_names, good=True)
        channels[:, ~np.isfinite(channels).all(axis=0)] = 0
        sources, rate = filters @ channels, signals.info["sfreq"]
        sources -= sources.mean(axis=1, keepdims=True)
        before, after = np.transpose(
            [
                (old.var(), (old - pattern @ sources).var())
                for old, pattern in zip(channels, patterns, strict=True)
            ]
        )
        # Each type of sensor counts alike, whatever its unit.
        kinds = np.array(ica.info.get_channel_types())
        falls = (before - after) / [before[kinds == kind].mean() for kind in kinds]
        self.share, most = max(falls.mean(), 0), int(np.argmax(falls))

        unit, scale = _UNITS.get(kinds[most], ("µV", 1e6))
        old, new = scale * channels[most], scale * (channels[most] - patterns[most] @ sources)
        change = before_and_after(old, new, ica.ch_names[most], unit, rate)
        drawn = self.removed[:_MOST_DRAWN]
        components = independent_components(
            sources[:_MOST_DRAWN].T,
            patterns[:, :_MOST_DRAWN],
            ica.ch_names,
            rate=rate,
            marked=range(len(drawn)),
            scalp=scalp_layout(ica.info),
            labels=[f"{artefact.component}: {artefact.kind}" for artefact in drawn],
        )
        self.figures = {"change": _as_png(change), "components": _as_png(components)}


def _as_png(figure: Any) -> str:
    """Dense traces take several times the room as SVG, and a study has hundreds."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="png", dpi=90)
    return base64.b64encode(image.getvalue()).decode()


def write_study_page(
    outcomes: Sequence[RecordingOutcome], kinds: Sequence[str], path: FilePath
) -> None:
    """The page loads nothing and runs no script. `kinds` are the artefacts that were asked for."""
    from infomax.plot.pages import write_html

    done = [outcome for outcome in outcomes if not outcome.error]
    usual = float(np.median([outcome.share for outcome in done])) if done else 0.0
    write_html(
        path,
        "study.html",
        {},
        rows=[(outcome, _doubts(outcome, kinds, usual)) for outcome in outcomes],
        kinds=kinds,
        done=done,
        usual=usual,
        most_drawn=_MOST_DRAWN,
    )


def _doubts(outcome: RecordingOutcome, kinds: Sequence[str], usual: float) -> list[str]:
    """Why a reader should look at this recording."""
    if outcome.error:
        return ["failed"]
    found = {artefact.kind for artefact in outcome.removed}
    doubts = {
        "no eye component": "eye" in kinds and "eye" not in found,
        "much more removed than usual": outcome.share > usual + _UNUSUAL_SHARE,
        "over a third of the components removed": 3 * len(outcome.removed) > outcome.n_components,
    }
    return [doubt for doubt, applies in doubts.items() if applies]
