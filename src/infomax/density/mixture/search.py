"""Choosing the warp, the size and the settings of the mixture on held-out rows.

Two pilot mixtures grow by splitting. At each size the search tries to bend the warp and to change
the prior, and keeps what held-out rows like. More mixtures of about the best size then join them:
an average of mixtures is one mixture, and a better one than any of its members.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from infomax.columns.grids import without_fillers
from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.mixture import em
from infomax.density.mixture.components import Mixture, Points
from infomax.density.mixture.splitting import split
from infomax.density.mixture.training import STEPS, Candidate, Trainer
from infomax.density.mixture.validation import judge, tune, with_prior
from infomax.density.mixture.warp import Splines, gentle, normal_scores, straight
from infomax.density.mixture.warp_learning import Assignment, Bend, assign, refine, transport

_COMPONENTS = 146  # In the whole average, at an effort of 1.
_WORK = 4e9  # Multiplications in one pass of one member over the rows, at most.
# Each number of a row costs each component the square of the row's blanks. In all, at most:
_BLANK_WORK, _FEWEST_COMPONENTS = 1.5e10, 12
_MOST_SLOPES = 520  # Learning the warp takes time and memory quadratic in its slopes.
_FEWEST_KNOTS = 5
_LARGEST_BENT = 48
_LARGEST_SCOUT = 24
# Beside a value so far out, a curve would leave the rest no digits. Its tails take such values.
_FILLER_SPREADS = 1e12
_WIDE = 72  # Columns beyond which the search tries fewer things.


class Search:
    """`train` and `held` are unwarped and shuffled; `train` is worth `rows` independent rows."""

    def __init__(
        self,
        train: Points,
        held: Points,
        label_starts: Array,
        rows: float,
        effort: float,
        rng: Generator,
        advance: Callable[[int], object],
    ) -> None:
        self.trainer = Trainer(train, held, label_starts, rows, effort)
        self.rows, self.effort, self.rng, self.advance = rows, effort, rng, advance
        n, self.d = train.numbers.shape
        blank_work = rows * self.d * np.square(self.trainer.blank.sum(1)).mean()
        self.total = effort * np.clip(
            _BLANK_WORK / (1 + blank_work), _FEWEST_COMPONENTS, _COMPONENTS
        )
        self.affordable = _WORK * effort / (1 + n * self.d**2)
        knots = int(np.clip(rows ** (1 / 3) / 1.5, _FEWEST_KNOTS, 18))
        self.knots = min(knots, _MOST_SLOPES // max(self.d, 1))
        self.can_bend = self.d > 0 and self.knots >= _FEWEST_KNOTS and rows >= 10 * self.d + 100

    def run(self) -> Candidate:
        largest = max(1, int(min(self.total / 2, self.rows / (self.d + 4) / 3, self.affordable)))
        halvings = range(int(math.log2(largest)), -1, -1)
        ladder = [size for i in halvings if (size := math.ceil(largest / 2**i)) > 1]
        early = [size for size in ladder if size <= 4 and self.d <= _WIDE]

        starts = self._starts()
        seeds = self.rng.spawn(len(starts))

        def try_start(i: int) -> tuple[Candidate, Candidate]:
            unbent = self._begin(starts[i], seeds[i])
            best = self._bend(unbent, 3, seeds[i])
            # Bending for one component distorts clusters, so the gentle start grows without that.
            current = unbent if i == 0 and early else best
            for size in early:
                current, best = self._climb(current, best, size, seeds[i])
            return current, best

        climbs = parallel_map(try_start, range(len(starts)))
        current, best = climbs[0]
        for other in climbs[1:]:  # A wigglier start has to earn its place.
            current, best = other if other[1].clearly_beats(best) else (current, best)
        # Clusters that are Gaussian as they stand show that only once each has a component.
        scout = None if current is climbs[0][0] else climbs[0][0]
        for size in ladder[len(early) :]:
            had_stalled = best is not current
            current, best = self._climb(current, best, size, self.rng)
            if scout and size <= _LARGEST_SCOUT:
                scout = self._grow(scout, size, self.rng)
                if scout.clearly_beats(best):
                    current, best, scout = scout, scout, None
            self.advance(1)
            # Some structure shows only once there are enough components, so small sizes all run.
            if best is not current and ((had_stalled and size >= 16) or self.d * size > 400):
                break
        return self._recruit(best)

    def simplest(self) -> Candidate:
        """A shrunken single component, for tables too small to hold any rows out."""
        start = Splines.join([straight(values) for values in self._ordered()])
        return self.trainer.single(start, em.Prior(1.0, self.d + 1.0, 1.0), self.rng)

    def _ordered(self) -> list[Array]:
        def ordered(column: Array) -> Array:
            values = np.sort(column)[: np.count_nonzero(~np.isnan(column))]
            return without_fillers(values, _FILLER_SPREADS) if len(values) else np.zeros(1)

        return parallel_map(ordered, list(self.trainer.points.numbers.T))

    def _starts(self) -> list[Splines]:
        ordered = self._ordered()
        kinds = [gentle, normal_scores] if self.d else [gentle]
        starts = [Splines.join(parallel_map(kind, ordered)) for kind in kinds]
        # A bend can undo the gentle curves, but a wide or short table gets none.
        if not self.can_bend and starts[0].nodes.shape[1] > 4 * self.d:
            starts.insert(0, Splines.join([straight(values) for values in ordered]))
        return starts

    def _begin(self, start: Splines, rng: Generator) -> Candidate:
        ridge = float(self.d) if self.rows < 30 * self.d else 0.0
        fit = self.trainer.single(start, em.Prior(4.0 + self.d / 4, ridge, 1.0), rng)
        fit = tune(judge(fit), rounds=6)
        if self.d >= 8 and 1.3 * self.d < self.rows < 300 * self.d:
            fit = _better(fit, with_prior(fit, fit.prior._replace(spectral=True)))
        for _ in range(2):
            if fit.next_dof != fit.members[0].dof:
                fit = judge(self.trainer.train(fit, 3, rng))
        return fit

    def _grow(self, fit: Candidate, size: int, rng: Generator) -> Candidate:
        pilots = fit.members if len(fit.members) > 1 else fit.members * 2
        pilots = [split(member, size, rng, fit.space.guide) for member in pilots]
        return judge(self.trainer.train(replace(fit, members=pilots), STEPS, rng))

    def _climb(
        self, current: Candidate, best: Candidate, size: int, rng: Generator
    ) -> tuple[Candidate, Candidate]:
        """The pilots grown to this size, and the best candidate so far."""
        current = self._grow(current, size, rng)
        if 3 <= size <= _LARGEST_BENT:
            current = self._bend(current, 1 + (self.effort >= 2), rng)
        current = tune(current, rounds=1)
        worthwhile = current.score > best.score + 3e-4 * self.d
        return current, current if worthwhile and _convinces(current, best) else best

    def _recruit(self, best: Candidate) -> Candidate:
        """Add members up to twice the pilots' size: an average bears more detail than one fit."""
        room = self.total - 2 * best.size
        wanted = min(
            room / best.size / 1.5,
            self.effort * np.clip(72 / (self.d + 1), 2, 8),
            2 * self.affordable / best.size,
        )
        if wanted < 1 or self.rows < 4 * self.d or (best.size == 1 and self.d > _WIDE):
            return best
        count = 2 * math.ceil(wanted / 2)
        largest = np.clip(2 * room / count - best.size, best.size, 2 * best.size)
        # Equal pairs finish together on two cores.
        sizes = np.linspace(largest, best.size, count).reshape(-1, 2).mean(1).repeat(2)
        sizes = np.ceil(sizes).astype(int)

        def grow(job: tuple[int, Generator]) -> tuple[Mixture, em.Statistics]:
            return self.trainer.grow(best, *job)

        grown = parallel_map(grow, list(zip(sizes, self.rng.spawn(count), strict=True)))
        joined = replace(
            best,
            members=best.members + [member for member, _ in grown],
            statistics=best.statistics + [statistics for _, statistics in grown],
        )
        self.advance(1)
        joined = tune(judge(joined), rounds=1)
        # Averaging helps more surely than held-out rows can show, unless one component is enough.
        return joined if best.size > 1 or joined.clearly_beats(best) else best

    def _bend(self, fit: Candidate, rounds: int, rng: Generator) -> Candidate:
        for _ in range(rounds if self.can_bend else 0):
            space, bend = fit.space, self._better_bend(fit, rng)
            moved = replace(
                fit,
                space=self.trainer.space(space.start, bend, space.unbent),
                members=[transport(member, space.bend, bend) for member in fit.members],
            )
            trial = judge(self.trainer.train(moved, STEPS // 5, rng))
            gain = trial.score - fit.score
            fit = trial if _convinces(trial, fit) else fit
            if gain < 0.02:
                break
        return fit

    def _better_bend(self, fit: Candidate, rng: Generator) -> Bend:
        """Each member assigns its own share of the rows, so that none is overfitted."""
        space, count, n = fit.space, len(fit.members), len(fit.space.unbent)
        share = min(math.ceil(n / count), int((2000 + 100 * fit.size) * self.effort))
        shares = (rng.integers(n) + np.arange(count * share).reshape(count, share)) % n
        seeds = rng.spawn(count)

        def part(i: int) -> Assignment:
            rows = shares[i]
            return assign(fit.members[i], space.points.take(rows), space.unbent[rows], seeds[i])

        old = space.bend or Bend.none(space.unbent, self.knots)
        worth = min(1.0, self.rows / shares.size)
        return refine(old, parallel_map(part, range(count)), fit.prior.pooling, worth)


def _convinces(trial: Candidate, fit: Candidate) -> bool:
    """A simple model yields only to a clear lead. Once many components are needed, any will do."""
    return trial.score > fit.score if fit.size >= 8 else trial.clearly_beats(fit)


def _better(first: Candidate, second: Candidate) -> Candidate:
    return second if second.score > first.score else first
