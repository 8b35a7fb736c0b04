"""Scoring a candidate on held-out rows, which also choose its tails and its prior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from infomax.aliases import Array
from infomax.blocks import spans
from infomax.filters.density import em
from infomax.filters.density.mixture import Distances, Mixture, choose, posterior
from infomax.filters.density.training import Candidate
from infomax.parallel import parallel_map

_DOFS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 200, 500, 2000])
_SLIGHT = 2e-4  # Nats a row.


def _broad_component(frame: em.Frame, like: Mixture, frequencies: Array) -> Mixture:
    """One component over everything, so that no row is impossible and no gap is empty."""
    variances = 4 * np.square(frame.colour_t).sum(0) + 2
    return replace(
        like,
        weights=np.ones(1),
        means=frame.centre[None],
        factors=np.diag(variances**-0.5)[None],
        tables=frequencies[:, None],
    )


def assemble(members: list[Mixture], frame: em.Frame, inflation: float, rows: float) -> Mixture:
    """The average of the members, with a broad last component.

    That takes the place of components which hold a row or two, and so have only memorised them.
    """
    average = Mixture.average(members)
    broad = _broad_component(frame, average, average.tables @ average.weights)
    kept = average.weights >= min(2.5 / len(members) / rows, average.weights.max())
    shares = np.array([average.weights[kept].sum(), average.weights[~kept].sum() + 0.5 / rows])
    average = average.take(np.flatnonzero(kept))
    average = replace(average, factors=average.factors / math.sqrt(inflation))
    return Mixture.average([average, broad], shares / shares.sum())


def judge(fit: Candidate) -> Candidate:
    """Score the average on held-out rows, and let them choose its tails."""
    mixture, held = assemble(fit.members, fit.space.frame, 1.0, fit.rows), fit.space.held
    # An even number of equal blocks keeps two cores busy.
    pairs = math.ceil(len(held.numbers) / mixture.block_rows / 2)
    blocks = spans(len(held.numbers), max(256, math.ceil(len(held.numbers) / pairs / 2)))

    def measure(span: slice) -> tuple[Distances, Array]:
        distances = mixture.distances(held.take(span))
        uniforms = np.random.default_rng(span.start).random(len(distances.present))
        return distances, choose(distances, mixture.dof, uniforms, fit.inflation)[1]

    measured = parallel_map(measure, blocks)
    squared = np.concatenate([own for _, own in measured])
    present = np.concatenate([distances.present for distances, _ in measured])
    dof, inflation = _choose_tails(squared, present, mixture.dof, fit.size / fit.rows)
    parts = parallel_map(lambda part: posterior(part[0], mixture.dof, inflation)[0], measured)
    scores = np.concatenate(parts) + fit.space.held_log_slopes
    return replace(fit, next_dof=dof, inflation=inflation, scores=scores)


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
    cells = present.sum()
    if cells == 0:
        return dof, 1.0
    dofs = _DOFS[:, None].astype(float)
    inflation = np.ones_like(dofs)
    for _ in range(5):
        weights = (dofs + present) / (dofs * inflation + squared)
        inflation = (weights @ squared / weights.sum(1) * len(squared) / cells)[:, None] + 1e-9
    sizes, counts = np.unique(present, return_counts=True)
    constants = (
        gammaln((dofs + sizes) / 2) - gammaln(dofs / 2) - sizes / 2 * np.log(dofs * inflation)
    )
    scores = (
        constants @ counts - (np.log1p(squared / (dofs * inflation)) * (dofs + present)).sum(1) / 2
    )
    scores += 1.0 * (dof == _DOFS)
    # Lighter tails than these gain nothing measurable, and leave far rows with no usable code.
    scores[50 + 8 * present.max() < _DOFS] = -np.inf
    plausible = (3 * crowding * (present.mean() + 2)) ** 2
    trust = plausible / (plausible + 2 / cells + 2 / (dof * len(squared)))
    return int(_DOFS[scores.argmax()]), float(inflation[dof == _DOFS][0, 0] ** trust)
