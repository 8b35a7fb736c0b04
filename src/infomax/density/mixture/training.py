"""Training mixtures on the search's rows, under a warp that may change."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.mixture import em
from infomax.density.mixture.components import Mixture, Points
from infomax.density.mixture.splitting import LabelGuide, split
from infomax.density.mixture.warp import Splines, Warp
from infomax.density.mixture.warp_learning import Bend
from infomax.rows.blocks import gather, spans

STEPS = 70
_PASSES = 10  # Over the rows, at most, in one spell of training.


@dataclass(frozen=True)
class Space:
    """The rows under one warp, with the training rows' blanks filled by draws."""

    start: Splines
    bend: Bend | None
    unbent: Array
    points: Points
    frame: em.WhiteBasis
    entered: Points
    held: Points
    held_log_slopes: Array
    label_starts: Array

    @cached_property
    def guide(self) -> LabelGuide | None:
        return LabelGuide.of(self.points, self.label_starts)

    @property
    def warp(self) -> Warp:
        return _compose(self.start, self.bend)


@dataclass(frozen=True)
class Candidate:
    space: Space
    members: list[Mixture]
    statistics: list[em.Statistics]
    prior: em.Prior
    rows: float  # How many independent rows the members have seen.
    next_dof: int = 10  # What held-out rows suggest for the next round of training.
    inflation: float = 1.0
    scores: Array = field(default_factory=lambda: np.array([-np.inf]))  # Of the held-out rows.

    @cached_property
    def score(self) -> float:
        return float(self.scores.sum()) / len(self.scores)

    def clearly_beats(self, other: "Candidate") -> bool:
        """Whether the lead exceeds its standard error, and three nats over all the rows."""
        lead = self.scores - other.scores
        return bool(lead.mean() > max(lead.std() / math.sqrt(len(lead)), 3 / len(lead)))

    @property
    def size(self) -> int:
        return len(self.members[0].weights)


def _compose(start: Splines, bend: Bend | None) -> Warp:
    return Warp((start,) if bend is None else (start, bend.splines))


class Trainer:
    """`train` and `held` are unwarped and shuffled; `train` is worth `rows` independent rows."""

    def __init__(
        self, train: Points, held: Points, label_starts: Array, rows: float, effort: float
    ) -> None:
        self.points, self.held, self.label_starts = train, held, label_starts
        self.rows, self.effort = rows, effort
        self.d = train.numbers.shape[1]
        self.most_labels = int(np.diff(label_starts).max(initial=0))
        self.blank = np.isnan(train.numbers)
        # Or an exact relation would reward any trick that narrows a component below the floor.
        noise = np.random.default_rng(0).standard_normal(held.numbers.shape)
        self.jitter = math.sqrt(em.VARIANCE_FLOOR) * noise
        self.incomplete = np.flatnonzero(self.blank.any(1))

    def space(self, start: Splines, bend: Bend | None, unbent: Array) -> Space:
        numbers = unbent if bend is None else _apply(bend.splines, unbent)
        points, frame = Points(numbers, self.points.labels), em.WhiteBasis.around(numbers)
        held, log_slopes = _compose(start, bend).with_log_slopes(self.held.numbers)
        return Space(
            start,
            bend,
            unbent,
            points,
            frame,
            frame.enter(points),
            Points(held + self.jitter, self.held.labels),
            log_slopes.sum(1),
            self.label_starts,
        )

    def single(self, start: Splines, prior: em.Prior, rng: Generator) -> Candidate:
        """One component, fitted under an unbent warp."""
        unbent = _apply(start, self.points.numbers)
        unbent[self.blank] = rng.standard_normal(np.count_nonzero(self.blank))
        space = self.space(start, None, unbent)
        fit = Candidate(
            space, [space.frame.one_component(10, self.label_starts)], [], prior, self.rows
        )
        for _ in range(6 if len(self.incomplete) else 1):
            fit = self.train(fit, 3, rng)
        return fit

    def grow(self, like: Candidate, size: int, rng: Generator) -> tuple[Mixture, em.Statistics]:
        """A new member of this size, split up from one component."""
        member = like.space.frame.one_component(like.members[0].dof, self.label_starts)
        for level in range(math.ceil(math.log2(size)), -1, -1):
            member = split(member, math.ceil(size / 2**level), rng, like.space.guide)
            member, statistics = self._fit(like, member, STEPS, rng, settle=level == 0)
        return member, statistics

    def _fit(
        self,
        fit: Candidate,
        member: Mixture,
        steps: int,
        rng: Generator,
        settle: bool = True,
    ) -> tuple[Mixture, em.Statistics]:
        """Take steps on small batches; to settle, end with one on all the rows."""
        space, n = fit.space, len(self.points.numbers)
        size = len(member.weights)
        batch = min(n, 384 + size * max(20, 3 * self.d) + 8 * self.most_labels)
        useful = 3 if size == 1 else min(12 + size, round(_PASSES * self.effort**0.5 * n / batch))
        batches = np.full(min(steps, useful), batch)
        if settle:
            batches[-1] = n
        statistics = em.iterate(
            member, space.frame, space.entered, fit.prior, batches, int(rng.integers(n)), self.rows
        )
        return em.maximise(statistics, member, space.frame, fit.prior), statistics

    def train(self, fit: Candidate, steps: int, rng: Generator) -> Candidate:
        """Train every member further, drawing the blanks afresh half way."""
        fit = replace(fit, members=[replace(m, dof=fit.next_dof) for m in fit.members])
        if len(self.incomplete):
            fit = self._train_members(fit, (steps + 1) // 2, rng, settle=fit.size == 1)
            fit, steps = replace(fit, space=self._redraw(fit, rng)), (steps + 1) // 2
        return self._train_members(fit, steps, rng, settle=True)

    def _train_members(self, fit: Candidate, steps: int, rng: Generator, settle: bool) -> Candidate:
        jobs = list(zip(fit.members, rng.spawn(len(fit.members)), strict=True))
        done = parallel_map(lambda job: self._fit(fit, job[0], steps, job[1], settle), jobs)
        return replace(fit, members=[m for m, _ in done], statistics=[s for _, s in done])

    def _redraw(self, fit: Candidate, rng: Generator) -> Space:
        space, blocks = fit.space, spans(len(self.incomplete), fit.members[0].block_rows)
        seeds = rng.spawn(len(blocks))
        numbers, unbent = space.points.numbers.copy(), space.unbent.copy()

        def draw(index: int) -> None:
            rows = self.incomplete[blocks[index]]
            blank, known = self.blank[rows], numbers[rows]
            hidden = Points(np.where(blank, np.nan, known), space.points.labels[rows])
            drawn = fit.members[index % len(fit.members)].complete(hidden, seeds[index]).numbers
            # A draw from far out in a heavy tail would drag the frame with it.
            drawn = np.where(blank, drawn.clip(-12, 12), np.nan)
            numbers[rows] = np.where(blank, drawn, known)
            if space.bend is not None:
                drawn = space.bend.splines.apply(drawn, inverse=True)[0]
            unbent[rows] = np.where(blank, drawn, unbent[rows])

        parallel_map(draw, range(len(blocks)))
        points, frame = Points(numbers, space.points.labels), em.WhiteBasis.around(numbers)
        entered = frame.enter(points)
        return replace(space, unbent=unbent, points=points, frame=frame, entered=entered)


def _apply(splines: Splines, numbers: Array) -> Array:
    return gather(lambda span: splines.apply(numbers[span])[0], len(numbers), 4096)
