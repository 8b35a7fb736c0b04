"""Choosing the warp, the size and the settings of the mixture on held-out rows.

Two pilot mixtures grow by splitting. At each size the search tries to bend the warp and to change
the prior, and keeps what held-out rows like. More mixtures of about the best size then join them:
an average of mixtures is one mixture, and a better one than any of its members.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from infomax.aliases import Array
from infomax.blocks import gather, spans
from infomax.filters.density import em
from infomax.filters.density.mixture import WIDE, Distances, Mixture, Points, choose, posterior
from infomax.filters.density.warp import Splines, Warp, gentle, normal_scores, straight
from infomax.filters.density.warp_learning import Bend, Partition, refine
from infomax.parallel import parallel_map

_DOFS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 200, 500, 2000])
_COMPONENTS = 160  # In the whole average, at an effort of 1.
_STEPS = 40
_MOST_SLOPES = 520  # Learning the warp takes time and memory quadratic in its slopes.
_LARGEST_BENT = 48
_SLIGHT = 2e-4  # Nats a row.
_PASSES = 10  # Over the rows, at most, for each size.


@dataclass(frozen=True)
class Space:
    """The rows under one warp, with the training rows' blanks filled by draws."""

    start: Splines
    bend: Bend | None
    unbent: Array
    points: Points
    frame: em.Frame
    entered: Points
    held: Points
    held_log_slope: float

    @property
    def warp(self) -> Warp:
        return _compose(self.start, self.bend)


@dataclass(frozen=True)
class Candidate:
    space: Space
    members: list[Mixture]
    statistics: list[em.Statistics]
    prior: em.Prior
    next_dof: int = 10  # What held-out rows suggest for the next round of training.
    inflation: float = 1.0
    score: float = -math.inf

    @property
    def size(self) -> int:
        return len(self.members[0].weights)


def _compose(start: Splines, bend: Bend | None) -> Warp:
    return Warp((start,) if bend is None else (start, bend.splines()))


def broad_component(frame: em.Frame, like: Mixture, frequencies: Array) -> Mixture:
    """One component over everything, so that no row is impossible and no gap is empty."""
    variances = 2 * np.square(frame.colour_t).sum(0) + 1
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
    broad = broad_component(frame, average, average.tables @ average.weights)
    kept = average.weights >= min(2.5 / len(members) / rows, average.weights.max())
    shares = np.array([average.weights[kept].sum(), average.weights[~kept].sum() + 0.5 / rows])
    average = average.take(np.flatnonzero(kept))
    average = replace(average, factors=average.factors / math.sqrt(inflation))
    return Mixture.average([average, broad], shares / shares.sum())


class Search:
    """`train` and `held` are unwarped and shuffled; `train` is worth `rows` independent rows."""

    def __init__(
        self,
        train: Points,
        held: Points,
        label_starts: Array,
        rows: float,
        effort: float,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self.train, self.held, self.label_starts = train, held, label_starts
        self.rows, self.effort, self.rng, self.advance = rows, effort, rng, advance
        self.d = train.numbers.shape[1]
        self.most_labels = int(np.diff(label_starts).max(initial=0))
        self.blank = np.isnan(train.numbers)
        self.incomplete = np.flatnonzero(self.blank.any(1))
        self.knot_count = min(
            int(np.clip(rows ** (1 / 3) / 1.5, 5, 18)), _MOST_SLOPES // max(self.d, 1)
        )

    def run(self) -> Candidate:
        total = _COMPONENTS * self.effort
        largest = int(
            min(total / 2, self.rows / (self.d + 4) / 3, 4e9 * self.effort / self._cost())
        )
        ladder = [math.ceil(largest / 2**i) for i in range(int(math.log2(max(largest, 1))), -1, -1)]
        ladder = [size for size in ladder if size > 1]
        early = [size for size in ladder if size <= 4 and self.d <= WIDE]

        climbs = [self._climb(self._begin(start), early) for start in self._starts()]
        current, best = max(climbs, key=lambda climb: climb[1].score)
        for size in ladder[len(early) :]:
            previous = current
            current, best = self._climb(current, [size], best)
            # Some structure shows only once there are enough components, so small sizes all run.
            if best is not current and (
                (size >= 16 and best is not previous) or self.d * size > 400
            ):
                break
        return self._recruit(best, total)

    def simplest(self) -> Candidate:
        """A shrunken single component, for tables too small to hold any rows out."""
        start = Splines.join([straight(values) for values in self._ordered()])
        return self._single(start, em.Prior(1.0, self.d + 1.0, 1.0))

    def _cost(self) -> float:
        """Multiplications for one component to see all the rows once, times a margin."""
        return 1.0 + len(self.train.numbers) * self.d**2

    def _ordered(self) -> list[Array]:
        def ordered(column: Array) -> Array:
            values = np.sort(column)[: np.count_nonzero(~np.isnan(column))]
            return values if len(values) else np.zeros(1)

        return parallel_map(ordered, list(self.train.numbers.T))

    def _starts(self) -> list[Splines]:
        ordered = self._ordered()
        kinds = [gentle, normal_scores] if self.d else [gentle]
        starts = [Splines.join(parallel_map(kind, ordered)) for kind in kinds]
        # A bend can undo the gentle curves, but a wide table gets no bend.
        if self.knot_count < 5 and starts[0].nodes.shape[1] > 2 * self.d:
            starts.append(Splines.join([straight(values) for values in ordered]))
        return starts

    def _space(self, start: Splines, bend: Bend | None, unbent: Array) -> Space:
        numbers = unbent if bend is None else _apply(bend.splines(), unbent)
        points, frame = Points(numbers, self.train.labels), em.Frame.around(numbers)
        held, log_slopes = _compose(start, bend).with_log_slopes(self.held.numbers)
        return Space(
            start,
            bend,
            unbent,
            points,
            frame,
            frame.enter(points),
            Points(held, self.held.labels),
            log_slopes.sum() / len(held),
        )

    def _single(self, start: Splines, prior: em.Prior) -> Candidate:
        unbent = _apply(start, self.train.numbers)
        unbent[self.blank] = self.rng.standard_normal(np.count_nonzero(self.blank))
        space = self._space(start, None, unbent)
        fit = Candidate(space, [self._seed(space, 10)], [], prior)
        for _ in range(6 if len(self.incomplete) else 1):
            fit = self._train(fit, 3)
        return fit

    def _seed(self, space: Space, dof: int) -> Mixture:
        sizes = np.diff(self.label_starts)
        even = 1 / np.repeat(sizes, sizes)[:, None]
        frame = space.frame
        return Mixture(
            np.ones(1), frame.centre[None], frame.whiten_t.T[None], dof, even, self.label_starts
        )

    def _begin(self, start: Splines) -> Candidate:
        ridge = self.d if self.rows < 30 * self.d else 0.1
        fit = self._judge(self._single(start, em.Prior(4.0 + self.d / 4, ridge, 1.0)))
        fit = self._tune(fit, rounds=6)
        if self.d >= 8 and 1.3 * self.d < self.rows < 300 * self.d:
            spectral = self._with_prior(fit, fit.prior._replace(spectral=True))
            fit = max(fit, spectral, key=lambda fit: fit.score)
        for _ in range(2):
            if fit.next_dof != fit.members[0].dof:
                fit = self._judge(self._train(fit, 3))
        return self._bend(fit, rounds=3)

    def _climb(
        self, current: Candidate, sizes: list[int], best: Candidate | None = None
    ) -> tuple[Candidate, Candidate]:
        best = best or current
        for size in sizes:
            pilots = current.members if len(current.members) > 1 else current.members * 2
            pilots = [em.split(member, size, self.rng) for member in pilots]
            current = self._judge(self._train(replace(current, members=pilots), _STEPS))
            if 4 <= size <= _LARGEST_BENT:
                current = self._bend(current, rounds=1 + (self.effort >= 2))
            current = self._tune(current, rounds=1)
            if current.score > best.score + 1 / len(self.held.numbers) + 3e-4 * self.d:
                best = current
            self.advance(1)
        return current, best

    def _recruit(self, best: Candidate, total: float) -> Candidate:
        """Add members up to twice the pilots' size: an average bears more detail than one fit."""
        wanted = min(
            (total - 2 * best.size) / best.size / 1.5,
            self.effort * np.clip(72 / (self.d + 1), 2, 8),
        )
        wanted = min(wanted, 8e9 * self.effort / self._cost() / best.size)
        if wanted < 1 or self.rows < 4 * self.d or (best.size == 1 and self.d > WIDE):
            return best
        count = 2 * math.ceil(wanted / 2)
        room = (total - 2 * best.size) / count
        sizes = np.linspace(
            best.size, max(best.size, min(2 * best.size, 2 * room - best.size)), count
        )

        def grow(job: tuple[int, np.random.Generator]) -> tuple[Mixture, em.Statistics]:
            size, rng = job
            member = self._seed(best.space, best.members[0].dof)
            for level in range(math.ceil(math.log2(size)), -1, -1):
                member = em.split(member, math.ceil(size / 2**level), rng)
                member, statistics = self._fit(best, member, _STEPS, rng, settle=level == 0)
            return member, statistics

        jobs = list(zip(np.ceil(sizes[::-1]).astype(int), self.rng.spawn(count), strict=True))
        members, statistics = zip(*parallel_map(grow, jobs), strict=True)
        joined = replace(
            best, members=[*best.members, *members], statistics=[*best.statistics, *statistics]
        )
        self.advance(1)
        return max(best, self._tune(self._judge(joined), rounds=1), key=lambda fit: fit.score)

    def _fit(
        self,
        fit: Candidate,
        member: Mixture,
        steps: int,
        rng: np.random.Generator,
        settle: bool = True,
    ) -> tuple[Mixture, em.Statistics]:
        """Take steps on small batches; to settle, end with one on all the rows."""
        space, n = fit.space, len(self.train.numbers)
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

    def _train(self, fit: Candidate, steps: int) -> Candidate:
        """Train every member further, drawing the blanks afresh half way."""
        fit = replace(fit, members=[replace(m, dof=fit.next_dof) for m in fit.members])
        if len(self.incomplete):
            fit = self._train_members(fit, (steps + 1) // 2, settle=fit.size == 1)
            fit, steps = replace(fit, space=self._redraw(fit)), (steps + 1) // 2
        return self._train_members(fit, steps, settle=True)

    def _train_members(self, fit: Candidate, steps: int, settle: bool) -> Candidate:
        jobs = list(zip(fit.members, self.rng.spawn(len(fit.members)), strict=True))
        done = parallel_map(lambda job: self._fit(fit, job[0], steps, job[1], settle), jobs)
        return replace(fit, members=[m for m, _ in done], statistics=[s for _, s in done])

    def _redraw(self, fit: Candidate) -> Space:
        space, blocks = fit.space, spans(len(self.incomplete), fit.members[0].block_rows)
        seeds = self.rng.spawn(len(blocks))

        def draw(index: int) -> Array:
            rows = self.incomplete[blocks[index]]
            numbers = np.where(self.blank[rows], np.nan, space.points.numbers[rows])
            member = fit.members[index % len(fit.members)]
            drawn = member.complete(
                Points(numbers, space.points.labels[rows]), seeds[index]
            ).numbers
            # A draw from far out in a heavy tail would drag the frame with it.
            drawn = np.clip(drawn, -12, 12)
            if space.bend is not None:
                drawn = space.bend.splines().apply(drawn, inverse=True)[0]
            return np.where(self.blank[rows], drawn, space.unbent[rows])

        unbent = space.unbent.copy()
        unbent[self.incomplete] = np.concatenate(parallel_map(draw, range(len(blocks))))
        return self._space(space.start, space.bend, unbent)

    def _judge(self, fit: Candidate) -> Candidate:
        """Score the average on held-out rows, and let them choose its tails."""
        mixture, held = assemble(fit.members, fit.space.frame, 1.0, self.rows), fit.space.held
        blocks = spans(len(held.numbers), mixture.block_rows)

        def measure(span: slice) -> tuple[Distances, Array]:
            distances = mixture.distances(held.take(span))
            shares = posterior(distances, mixture.dof, fit.inflation)[1]
            chosen = choose(shares, np.random.default_rng(span.start))
            return distances, distances.squared[np.arange(len(chosen)), chosen]

        measured = parallel_map(measure, blocks)
        squared = np.concatenate([own for _, own in measured])
        present = np.concatenate([distances.present for distances, _ in measured])
        dof, inflation = _choose_tails(squared, present, mixture.dof, fit.size / self.rows)
        totals = parallel_map(
            lambda part: posterior(part[0], mixture.dof, inflation)[0].sum(), measured
        )
        score = sum(totals) / len(held.numbers) + fit.space.held_log_slope
        return replace(fit, next_dof=dof, inflation=inflation, score=score)

    def _tune(self, fit: Candidate, rounds: int) -> Candidate:
        """Move each strength of the prior up or down while held-out rows approve."""
        floors = {}
        if self.d > 1 and (fit.size > 1 or not fit.prior.spectral):
            floors["ridge"] = 1e-3
        if fit.size > 1 and self.d:
            floors["pooling"] = 2.0
        if fit.size > 1 and len(self.label_starts) > 1:
            floors["smoothing"] = 0.03
        for name, floor in floors.items():
            raised, change = self._slide(fit, name, 3, floor, rounds)
            # A strength that makes no difference when tripled makes less when cut to a third.
            fit = self._slide(fit, name, 1 / 3, floor, rounds)[0] if change < -_SLIGHT else raised
        return fit

    def _slide(
        self, fit: Candidate, name: str, factor: float, floor: float, rounds: int
    ) -> tuple[Candidate, float]:
        """Keep scaling one strength. Returns the best fit, and what the first step gained."""
        gains = []
        for _ in range(rounds):
            old = getattr(fit.prior, name)
            new = max(old * factor, floor)
            if new == old:
                break
            changed: dict[str, Any] = {name: float(new)}
            trial = self._with_prior(fit, fit.prior._replace(**changed))
            gains.append(trial.score - fit.score)
            fit = trial if gains[-1] > 0 else fit
            if gains[-1] < _SLIGHT:
                break
        return fit, gains[0] if gains else 0.0

    def _with_prior(self, fit: Candidate, prior: em.Prior) -> Candidate:
        def estimate(job: tuple[Any, Mixture]) -> Mixture:
            return em.maximise(*job, fit.space.frame, prior)

        members = parallel_map(estimate, list(zip(fit.statistics, fit.members, strict=True)))
        return self._judge(replace(fit, members=members, prior=prior))

    def _bend(self, fit: Candidate, rounds: int) -> Candidate:
        if self.knot_count < 5 or self.d == 0 or self.rows < 10 * self.d + 100:
            return fit
        for _ in range(rounds):
            space = fit.space
            old = space.bend or Bend.none(space.unbent, self.knot_count)
            n = len(space.unbent)
            share = min(math.ceil(n / len(fit.members)), int((2000 + 100 * fit.size) * self.effort))
            first = int(self.rng.integers(n))
            jobs = [
                (member, (first + i * share + np.arange(share)) % n, rng)
                for i, (member, rng) in enumerate(
                    zip(fit.members, self.rng.spawn(len(fit.members)), strict=True)
                )
            ]
            partitions = parallel_map(functools.partial(_partition, space), jobs)
            bend = refine(
                old, partitions, fit.prior.pooling, min(1.0, self.rows / share / len(jobs))
            )
            members = [_transport(member, space.bend, bend) for member in fit.members]
            moved = replace(
                fit, space=self._space(space.start, bend, space.unbent), members=members
            )
            trial = self._judge(self._train(moved, _STEPS // 3))
            gain = trial.score - fit.score
            fit = trial if gain > 0 else fit
            if gain < 0.02:
                break
        return fit


def _apply(splines: Splines, numbers: Array) -> Array:
    return gather(lambda span: splines.apply(numbers[span])[0], len(numbers), 4096)


def _partition(space: Space, job: tuple[Mixture, Array, np.random.Generator]) -> Partition:
    member, rows, rng = job
    components, weights = np.empty(len(rows), int), np.empty(len(rows))
    for span in spans(len(rows), member.block_rows):
        distances = member.distances(space.points.take(rows[span]))
        components[span] = chosen = choose(posterior(distances, member.dof)[1], rng)
        weights[span] = 1 / (member.dof + distances.squared[np.arange(len(chosen)), chosen])
    return Partition(space.unbent[rows], components, weights)


def _transport(member: Mixture, old: Bend | None, new: Bend) -> Mixture:
    """Carry components to a new bend by its chords across them."""
    reach = np.linalg.norm(member.roots, axis=2)
    ends = np.concatenate([member.means - reach, member.means + reach])
    if old is not None:
        ends = old.splines().apply(ends, inverse=True)[0]
    low, high = np.split(new.splines().apply(ends)[0], 2)
    factors = member.factors * (2 * reach / (high - low))[:, None, :]
    return replace(member, means=(low + high) / 2, factors=factors)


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
