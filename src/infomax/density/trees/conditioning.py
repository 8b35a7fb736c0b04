"""Generating rows that meet conditions on any of their columns.

A row is a function of one uniform number a cell. With the conditioned cells forced, those numbers
need only be weighted by how likely the conditions were, and a few Metropolis steps do that. They
start from the mixture's exact answer, so a rare condition takes no longer than a common one.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from infomax.core.aliases import Array
from infomax.density.trees.chain import Chain
from infomax.density.trees.links import Link, Outlook, Setting
from infomax.density.trees.predictors import Predictors

# For each row: whole new ones, which settle a common condition, and then smaller moves, which a
# rare one needs and which set copies of one row apart.
_FRESH, _STEPS = 6, 6
_SWEEPS, _FAR_TAIL = 4, 0.01  # For the start, over the conditioned columns.
_FAR_WORSE = 3.0  # Nats.
_REUSES = 2  # How often a fresh row may be taken, on average.


class Conditions(NamedTuple):
    values: Array  # (rows, columns), NaN where a cell is not fixed.
    ranges: dict[int, tuple[float, float]]
    sets: dict[int, Array]  # NaN among the members allows a blank.

    @property
    def are_values(self) -> bool:
        return not self.ranges and not self.sets

    @property
    def are_alike(self) -> bool:
        return np.array_equal(self.values[1:], self.values[:-1], equal_nan=True)

    @property
    def is_blank(self) -> Array:
        """(columns,)"""
        return np.array(
            [j in self.sets and np.isnan(self.sets[j]).any() for j in range(self.values.shape[1])]
        )

    @property
    def is_loose(self) -> Array:
        """(columns,) whether each is held to a range or a set."""
        return np.isin(np.arange(self.values.shape[1]), [*self.ranges, *self.sets])

    def take(self, rows: Array | slice) -> "Conditions":
        return self._replace(values=self.values[rows])


def draw_given(chain: Chain, given: Conditions, rng: np.random.Generator) -> Array:
    """A row for each row of conditions, or infinities where none was found."""
    walker, (n, d) = _Walker(chain, given), given.values.shape
    noise = rng.standard_normal((2, n, d))  # For values, and for whether they are blank.
    if walker.is_worth_steps:
        forced = given.values if given.are_values else walker.agreeing(walker.walk(noise)[0], rng)
        start = chain.density.draw_blanks(forced, rng)
        weights = walker.walk(noise, start=start, rng=rng)[1]

        def take(trial: Array, trial_weights: Array) -> None:
            with np.errstate(invalid="ignore"):
                is_taken = ~(np.log(rng.random(n)) > trial_weights - weights)
            noise[:, is_taken], weights[is_taken] = trial[:, is_taken], trial_weights[is_taken]

        fresh = rng.standard_normal((2, _FRESH, n, d))
        fresh_weights = np.array([walker.walk(fresh[:, step])[1] for step in range(_FRESH)])
        if given.are_alike and fresh_weights.max() > -np.inf:
            # With one condition for all, any row may take any of the fresh ones.
            shares = softmax(fresh_weights.ravel())
            count = min(n, int(_REUSES / (shares @ shares)))
            chosen = rng.permutation(
                np.cumsum(shares).searchsorted(
                    (np.arange(count) + rng.random()) / count * (1 - 1e-12)
                )
            )
            # Under a rare condition, even the best of them may be far from meeting it.
            if np.median(fresh_weights.ravel()[chosen]) >= np.median(weights) - _FAR_WORSE:
                noise[:, :count] = fresh.reshape(2, -1, d)[:, chosen]
                weights[:count] = fresh_weights.ravel()[chosen]
        else:
            for step in range(_FRESH):
                take(fresh[:, step], fresh_weights[step])
        for step in range(_STEPS):
            sizes = rng.random((n, d)) < 0.3 if step % 2 else rng.uniform(0.1, 0.7, (n, 1))
            trial = np.sqrt(1 - sizes**2) * noise + sizes * rng.standard_normal(noise.shape)
            take(trial, walker.walk(trial)[1])
        noise = noise[:, rng.permutation(n)] if given.are_alike else noise
    cells, weights = walker.walk(noise, whole=True)
    cells[~(weights > -np.inf)] = np.inf
    return cells


class _Walker:
    def __init__(self, chain: Chain, given: Conditions) -> None:
        self.chain, self.given, order = chain, given, chain.stage.order
        self.is_fixed = np.asarray(~np.isnan(given.values).all(0))
        self.is_given = self.is_fixed | given.is_loose
        places = np.flatnonzero(self.is_given[order])
        self.last = order[places[-1]] if len(places) else -1
        self.is_worth_steps = (
            bool(len(places))
            and places[-1] > 0
            and not self.is_fixed[order[: places[-1] + 1]].all()
        )

    def agreeing(self, cells: Array, rng: np.random.Generator) -> Array:
        """The given columns alone, each drawn again under its condition, given all the others."""
        given, cells = self.given, np.where(self.is_given, cells, np.nan)
        mixture = Predictors(self.chain, list(map(Link.plain, self.chain.stage.leaves)))
        loose = [
            *given.ranges,
            *(j for j in given.sets if not given.is_blank[j] and len(given.sets[j]) > 1),
        ]
        sweeps = range(_SWEEPS if self.is_given.sum() > 1 else 0)
        for sweep, j in itertools.product(sweeps, loose):
            outlook, uniforms = mixture.outlook(cells, j, True), rng.random(len(cells))
            if j in given.sets:
                drawn, chances = self._draw_among(outlook, given.sets[j], uniforms)
            else:
                drawn, chances = outlook.draw_between(uniforms, *given.ranges[j])
                if sweep < _SWEEPS // 2:  # Draws from a heavy tail would wander, and not converge.
                    nearest = np.clip(outlook.best(), *given.ranges[j])
                    drawn = np.where(chances < _FAR_TAIL, nearest, drawn)
            cells[:, j] = np.where(chances > 0, drawn, cells[:, j])
        return cells

    def walk(
        self,
        noise: Array,
        whole: bool = False,
        start: Array | None = None,
        rng: np.random.Generator | None = None,
    ) -> tuple[Array, Array]:
        """The rows that this noise makes, up to the last condition or `whole`, and log weights.

        With `start`, the noise is first moved to where it gives about those rows.
        """
        chain, given = self.chain, self.given
        cells, weights = np.array(given.values, order="F"), np.zeros(len(given.values))
        reached = np.zeros(len(self.is_given), bool)
        for j, setting in chain.settings(cells, is_sampling=True):
            outlook = Outlook(chain.links[j], setting)
            blank_chances, values = outlook.blank_chances(), given.values[:, j]
            if start is not None and rng is not None and not self.is_fixed[j]:
                shares = self._shares_below(outlook, j, start[:, j], rng.random(len(cells)))
                noise[0, :, j] = np.where(
                    np.isnan(shares), noise[0, :, j], ndtri(shares.clip(1e-7, 1 - 1e-7))
                )
            uniforms, is_free = ndtr(noise[0, :, j]), np.isnan(values)
            with np.errstate(divide="ignore"):
                if j in given.ranges:
                    cells[:, j], chances = outlook.draw_between(uniforms, *given.ranges[j])
                    weights += np.log(chances * (1 - blank_chances))
                elif j in given.sets:
                    cells[:, j], chances = self._draw_among(outlook, given.sets[j], uniforms)
                    weights += np.log(chances)
                else:
                    if not is_free.all():
                        # A value may lie beyond the data, where nothing is drawn but all is scored.
                        scored = Outlook(chain.links[j], setting._replace(escape=chain.escape))
                        weights += np.where(
                            is_free, 0, scored.log_probability(values) + np.log1p(-blank_chances)
                        )
                    if is_free.any():
                        uniforms[~is_free | (ndtr(noise[1, :, j]) < blank_chances)] = np.nan
                        drawn, change = self._draw_free(j, setting, outlook, uniforms, reached)
                        drawn = chain.rulebook.mended(j, drawn, cells)
                        cells[:, j], weights = np.where(is_free, drawn, values), weights + change
            reached[j] = True
            if j == self.last and not whole:
                break
        if not whole:
            for rule in chain.rulebook.rules:
                if reached[rule.columns].all() and self.is_given[rule.columns].any():
                    weights[chain.rulebook.breaks(rule, cells, blanks_count=True)] = -np.inf
        return cells, weights

    def _draw_free(
        self, j: int, setting: Setting, outlook: Outlook, uniforms: Array, reached: Array
    ) -> tuple[Array, Array | float]:
        """Values that rules allow beside the fixed cells to come, and the change in weight."""
        chain, ahead = self.chain, self.is_fixed & ~reached
        ahead[j] = False
        if not any(ahead[rule.columns].any() for rule in chain.rulebook.about(j)):
            return outlook.draw(uniforms, in_order=True), 0.0
        known = reached | ahead
        demands = chain.rulebook.demands(j, setting.cells, known, ~known & ~chain.has_blanks)
        guided = Outlook(chain.links[j], setting._replace(demands=demands.joined(setting.demands)))
        drawn = guided.draw(uniforms, in_order=True)
        return drawn, np.nan_to_num(
            outlook.log_probability(drawn) - guided.log_probability(drawn), neginf=-np.inf
        )

    def _shares_below(self, outlook: Outlook, j: int, values: Array, within: Array) -> Array:
        """The uniform numbers that draw these values, under the column's own condition."""
        given = self.given
        with np.errstate(divide="ignore", invalid="ignore"):
            if j in given.ranges:
                return outlook.share_between(values, within, *given.ranges[j])
            if j not in given.sets:
                return expit(outlook.logits(values, within))
            members, chances = given.sets[j][:, None], _chances(outlook, given.sets[j])
            below = (chances * ((members < values) + within * (members == values))).sum(0)
            return np.where(np.isnan(values) | given.is_blank[j], np.nan, below / chances.sum(0))

    def _draw_among(self, outlook: Outlook, members: Array, uniforms: Array) -> tuple[Array, Array]:
        running = np.cumsum(_chances(outlook, members), axis=0)
        places = np.minimum((running < uniforms * running[-1]).sum(0), len(members) - 1)
        return members[places], running[-1]


def _chances(outlook: Outlook, members: Array) -> Array:
    """(members, rows)"""
    blank = outlook.blank_chances()
    return np.array(
        [
            blank
            if np.isnan(member)
            else (1 - blank) * np.exp(outlook.log_probability(np.full(outlook.n, member)))
            for member in members
        ]
    )
