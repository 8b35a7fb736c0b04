"""One self-contained HTML page about what was removed from each recording of a study."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from infomax.core.aliases import FilePath
from infomax.io.atomic import replacing
from infomax.io.recordings import joined, scalp_layout

_MOST_DRAWN = 12
_UNITS = {"mag": ("fT", 1e15), "grad": ("fT/cm", 1e13)}
# A recording is worth a look if this much more of its variance went than of the median one.
_UNUSUAL_SHARE = 0.25


@dataclass
class Outcome:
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

    def illustrate(self, ica: Any, before: Any, after: Any) -> None:
        """Measure and draw the change now, so that no recording need be kept."""
        from infomax.plot.signals import before_and_after, independent_components

        if not self.removed:
            return
        old, new = joined(before, ica.ch_names, good=True), joined(after, ica.ch_names, good=True)
        kinds, rate = np.array(ica.info.get_channel_types()), before.info["sfreq"]
        # Each type of sensor counts alike, whatever its unit.
        variances = old.var(axis=1)
        weights = np.array([1 / variances[kinds == kind].mean() for kind in kinds])
        self.share = max(1 - np.mean(weights * new.var(axis=1)), 0)

        most = int(np.argmax(weights * (old - new).var(axis=1)))
        unit, scale = _UNITS.get(kinds[most], ("µV", 1e6))
        change = before_and_after(
            scale * old[most], scale * new[most], ica.ch_names[most], unit, rate
        )
        drawn = self.removed[:_MOST_DRAWN]
        numbers = [artefact.component for artefact in drawn]
        components = independent_components(
            joined(ica.get_sources(before), numbers, good=True).T,
            ica.get_components()[:, numbers],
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


def write_study_page(outcomes: Sequence[Outcome], kinds: Sequence[str], path: FilePath) -> None:
    """The page loads nothing and runs no script. `kinds` are the artefacts that were asked for."""
    from infomax.plot.pages import render

    done = [outcome for outcome in outcomes if not outcome.error]
    usual = float(np.median([outcome.share for outcome in done])) if done else 0.0
    page = render(
        "study.html",
        rows=[(outcome, _doubts(outcome, kinds, usual)) for outcome in outcomes],
        kinds=kinds,
        done=done,
        usual=usual,
        most_drawn=_MOST_DRAWN,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _doubts(outcome: Outcome, kinds: Sequence[str], usual: float) -> list[str]:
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
