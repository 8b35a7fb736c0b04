"""Scoring a candidate on held-out rows, which also choose its tails and its prior."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import log64
from infomax.core.parallel import parallel_map
from infomax.density.mixture import em
from infomax.density.mixture.components import Distances, Mixture, choose, posterior
from infomax.density.mixture.training import Candidate
from infomax.rows.blocks import spans

_DOFS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 200, 500, 2000])
_SLIGHT = 2e-4  # Nats a row.


def assemble(
    members: list[Mixture], frame: em.WhiteBasis, inflation: float, rows: float
) -> Mixture:
    """The average of the members, with a broad last component so that no row is impossible.

    That takes the place of components which hold a row or two, and so have only memorised them.
    """
    average = Mixture.average(members)
    kept = average.weights >= min(2.5 / len(members) / rows, average.weights.max())
    weights = np.concatenate([average.weights[kept], [average.weights @ ~kept + 0.5 / rows]])
    broad = np.diag((4 * np.square(frame.colour_t).sum(0) + 2) ** -0.5)
    frequencies = average.tables @ average.weights
    return Mixture(
        weights / weights.sum(),
        np.concatenate([average.means[kept], frame.centre[None]]),
        np.concatenate([average.factors[kept] / math.sqrt(inflation), broad[None]]),
        average.dof,
        np.concatenate([average.tables.compress(kept, axis=1), frequencies[:, None]], axis=1),
        average.label_starts,
        np.unique(np.cumsum([0, *kept])[np.cumsum([0, *(len(m.weights) for m in members)])]),
    )


def judge(fit: Candidate) -> Candidate:
    """Score the average on held-out rows, and let them choose its tails."""
    mixture, held = assemble(fit.members, fit.space.frame, 1.0, fit.rows), fit.space.held
    # An even number of equal blocks keeps two cores busy.
    pairs = math.ceil(len(held.numbers) / mixture.block_rows / 2)
    blocks = spans(len(held.numbers), max(256, math.ceil(len(held.numbers) / pairs / 2)))

    def measure(span: slice) -> tuple[Distances, Array]:
        distances = mixture.distances(held.take(span))
        uniforms = _uniforms(span.start, span.stop)
        return distances, choose(distances, mixture.dof, uniforms, fit.inflation)[1]

    measured = parallel_map(measure, blocks)
    squared = np.concatenate([own for _, own in measured])
    present = np.concatenate([distances.present for distances, _ in measured])
    dof, inflation = _choose_tails(squared, present, mixture.dof, fit.size / fit.rows)
    parts = parallel_map(lambda part: posterior(part[0], mixture.dof, inflation)[0], measured)
    scores = np.concatenate(parts) + fit.space.held_log_slopes
    return replace(fit, next_dof=dof, inflation=inflation, scores=scores)


@functools.lru_cache(64)
def _uniforms(start: int, stop: int) -> Array:
    """The same for every candidate, so that chance does not favour one."""
    return np.random.default_rng(start).random(stop - start)


def tune(fit: Candidate, rounds: int) -> Candidate:
    """Move each strength of the prior up or down while held-out rows approve."""
    floors, d = {}, fit.members[0].means.shape[1]
    if d > 1 and (fit.size > 1 or not fit.prior.spectral):
        floors["ridge"] = 0.1
    if fit.size > 1 and d:
        floors["pooling"] = 2.0
    if fit.size > 1 and len(fit.members[0].tables):
        floors["smoothing"] = 0.03
    for name, floor in floors.items():
        # Labels are often all but certain within a component, so their smoothing has far to fall.
        falls = max(rounds, 3) if name == "smoothing" else rounds
        raised, change = _slide(fit, name, 3, floor, rounds)
        # A strength that makes no difference when tripled makes less when cut to a third.
        fit = _slide(fit, name, 1 / 3, floor, falls)[0] if change < -_SLIGHT else raised
    return fit


def _slide(
    fit: Candidate, name: str, factor: float, floor: float, rounds: int
) -> tuple[Candidate, float]:
    """Keep scaling one strength. Returns the best fit, and what the first step gained."""
    gains = []
    for _ in range(rounds):
        old = getattr(fit.prior, name)
        new = max(old * factor, floor)
        if name == "ridge" and factor < 1 and new == floor:
            new = 0.0  # Any ridge at all blurs a tight relation.
        if new == old:
            break
        changed: dict[str, Any] = {name: float(new)}
        trial = with_prior(fit, fit.prior._replace(**changed))
        gains.append(trial.score - fit.score)
        fit = trial if gains[-1] > 0 else fit
        if gains[-1] < _SLIGHT:
            break
    return fit, gains[0] if gains else 0.0


def with_prior(fit: Candidate, prior: em.Prior) -> Candidate:
    def estimate(job: tuple[Any, Mixture]) -> Mixture:
        return em.maximise(*job, fit.space.frame, prior)

    members = parallel_map(estimate, list(zip(fit.statistics, fit.members, strict=True)))
    return judge(replace(fit, members=members, prior=prior))


def _choose_tails(squared: Array, present: Array, dof: int, crowding: float) -> tuple[int, float]:
    """The best degrees of freedom for these distances, and the best inflation at the current ones.

    `crowding` is components a training row. Scales need inflating by about that times the
    columns, so the noisy held-out estimate is trusted only as far as overfitting could explain it.
    """
    counts, cells = np.bincount(present), int(present.sum())
    if cells == 0:
        return dof, 1.0
    scores, inflations = np.empty((2, len(_DOFS)))
    _score_tails(_DOFS, squared, present.astype(float), counts, scores, inflations)
    current = _DOFS.searchsorted(dof)
    scores[current] += 1.0
    # Lighter tails than these gain nothing measurable, and leave far rows with no usable code.
    allowed = _DOFS.searchsorted(50 + 8 * (len(counts) - 1), side="right")
    plausible = (3 * crowding * (cells / len(squared) + 2)) ** 2
    trust = plausible / (plausible + 2 / cells + 2 / (dof * len(squared)))
    return int(_DOFS[scores[:allowed].argmax()]), float(inflations[current] ** trust)


@kernel
def _score_tails(
    dofs: Array, squared: Array, present: Array, counts: Array, scores: Array, inflations: Array
) -> None:
    """Each dof's best inflation and log likelihood. `counts` tallies the values of `present`."""
    for option in range(len(dofs)):
        dof, inflation = float(dofs[option]), 1.0
        for _ in range(5):
            weights = weighted = cells = 0.0
            for i in range(len(squared)):
                weight = (dof + present[i]) / (dof * inflation + squared[i])
                weights += weight
                weighted += weight * squared[i]
                cells += present[i]
            inflation = weighted / weights * len(squared) / cells + 1e-9
        score = 0.0
        for i in range(len(squared)):
            score -= log64(1 + squared[i] / (dof * inflation)) * (dof + present[i]) / 2
        for size in range(len(counts)):
            if counts[size]:
                constant = math.lgamma((dof + size) / 2) - math.lgamma(dof / 2)
                score += counts[size] * (constant - size / 2 * math.log(dof * inflation))
        scores[option], inflations[option] = score, inflation
