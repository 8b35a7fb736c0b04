"""One link: a column's distribution given some others, as learnt and for a block of rows."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.mixture.forecasts import Forecast
from infomax.density.rules.demands import Demands
from infomax.density.trees.copies import MOST_COPIES, Formula
from infomax.density.trees.distributions import (
    Bounded,
    Distribution,
    OfLabels,
    OverCode,
    OverValues,
    WithCopies,
    between,
)
from infomax.density.trees.forest import UNIT, Forest
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves
from infomax.density.trees.questions import Odds, Questions
from infomax.density.trees.scales import LabelScale, NumberScale, Scale, leaves_between, open_leaves

# Trees see two bins for each column, then two for the forecast and one for each copy's value.
HINTS = 2 + MOST_COPIES
# Equal parts of the mixture's code, and thinner ones towards its ends.
_ENDS = 2.0 ** np.arange(4)
CODE_QUESTIONS = Questions.halving(np.r_[1, _ENDS, np.full(30, 16.0), _ENDS[::-1], 1])
_UNKNOWN_WEIGHT = (
    1.5  # Trees that rely on unknown cells for two thirds of their splits are ignored.
)


@record
class Difference:
    """Leaves over a column less an earlier one, as for an end date less its start."""

    column: int
    leaves: NumberLeaves


@record
class Link:
    """Its questions are those that lead to a leaf, then one for each copy, then "is it blank?".

    The leaves cut the column's values, or a `difference`, or with `over_code` the mixture's code.
    """

    over_code: bool
    trust: float  # In the mixture's log-odds.
    follows: bool  # Whether the mixture also tilts each leaf.
    biases: Array
    forest: Forest  # It corrects the first few questions, and the copies' and the blank's.
    copies: list[Formula]
    has_blanks: bool
    difference: Difference | None = None
    is_learnt: bool = True

    @staticmethod
    def plain(leaves: LabelLeaves | NumberLeaves, blank_share: float = 0.0) -> "Link":
        """The mixture as it is."""
        over_code = isinstance(leaves, NumberLeaves) and not (len(leaves.atoms) or leaves.rhythm)
        biases = np.zeros(len(CODE_QUESTIONS if over_code else leaves.questions))
        biases = np.append(biases, [logit(min(blank_share, 1 - 1e-12))] if blank_share else [])
        return Link(
            over_code, 1.0, True, biases, Forest.empty(), [], bool(blank_share), None, False
        )

    @property
    def n_extras(self) -> int:
        return len(self.copies) + self.has_blanks

    def questions(self, scale: Scale) -> Questions:
        return CODE_QUESTIONS if self.over_code else (self.difference or scale).leaves.questions


class Setting(NamedTuple):
    """All that a link is told about a block of rows."""

    scale: Scale
    forecast: Forecast
    bins: Array  # (rows, twice the columns + HINTS)
    cells: Array
    demands: Demands
    escape: float  # The chance of breaking a rule or leaving the data's range. Zero when sampling.
    unknown: Array | None = None  # Like `bins`: 1 for a blank like none that the trees saw.


class Outlook:
    """A link's distribution for a block of rows: its leaves, then its copies, then its bounds."""

    def __init__(self, link: Link, setting: Setting) -> None:
        self.link, self.setting, self.n = link, setting, len(setting.bins)
        self.scale = scale = setting.scale
        self.copies = [
            scale.grid.nearest(formula.evaluate(setting.cells)) for formula in link.copies
        ]
        for place, values in enumerate(self.copies, -MOST_COPIES):
            setting.bins[:, place] = scale.bins(values)
        self._corrections = link.forest.corrections(setting.bins)

    def of(self, link: Link) -> "Outlook":
        """Of a link with other biases, but the same trees."""
        other = Outlook(replace(link, forest=Forest.empty()), self.setting)
        other.link, other._corrections = link, self._corrections
        return other

    @cached_property
    def extra_logits(self) -> Array:
        """(rows, copies and blank)"""
        extras, width = self.link.n_extras, self.link.forest.width
        biases = self.link.biases[len(self.link.biases) - extras :]
        if not width:
            return np.tile(biases, (self.n, 1))
        return biases + UNIT * self._corrections[:, width - extras : width]

    @cached_property
    def over_leaves(self) -> OfLabels | OverValues | OverCode:
        link, scale, (_, forecast, _, cells, demands, escape, unknown) = (
            self.link,
            self.scale,
            self.setting,
        )
        questions, corrected = (
            link.questions(scale),
            max(link.forest.width - link.n_extras, 0),
        )
        # Trees that lean on a cell which is unknown give way to the mixture, which can do without.
        heed = np.ones(self.n)
        if unknown is not None and corrected:
            heed = np.maximum(
                1 - _UNKNOWN_WEIGHT * unknown[:, link.forest.features] @ link.forest.reliance, 0
            )
        trust = (
            np.zeros(self.n) if link.over_code or link.difference else 1 - heed * (1 - link.trust)
        )

        def odds(allowed: Array) -> Odds:
            return Odds(
                forecast,
                scale.cuts,
                trust,
                heed,
                link.biases,
                self._corrections,
                corrected,
                allowed,
                escape,
            )

        if isinstance(scale, LabelScale):
            return OfLabels(questions, odds(scale.allowed(demands)))
        if link.over_code:
            is_plain = not corrected and not link.biases[: len(questions)].any()
            return OverCode(questions, odds(open_leaves(len(questions) + 1)), scale.warp, is_plain)
        leaves, shifts = scale.leaves, np.zeros(1)
        if link.difference:
            leaves, shifts = link.difference.leaves, cells[:, link.difference.column]
            if np.isnan(shifts).any():
                typical = leaves.cuts[leaves.questions.splits[0] - 1]
                shifts = np.where(
                    np.isnan(shifts), scale.warp.inverse(forecast.moments[0]) - typical, shifts
                )
            shifts = scale.grid.nearest(shifts)
        low, high = (
            None if bound is None else edge - shifts
            for bound, edge in zip((demands.low, demands.high), self._bounds, strict=True)
        )
        return OverValues(
            leaves,
            odds(leaves_between(leaves, low, high, not escape)),
            link.follows,
            shifts,
            scale.warp,
        )

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        assert isinstance(self.scale, NumberScale)
        low, high = self.scale.bounds(self.setting.demands)
        slack = self._slack * bool(self.setting.escape)  # A computed value may tie with a bound.
        return low - slack, high + slack

    def offers(self) -> tuple[Array, Array]:
        """(offers, rows) points: any that rules fix, then the copies. Also each one's tolerance."""
        scale, demands = self.scale, self.setting.demands
        is_exact = isinstance(scale, LabelScale) or scale.grid.step > 0
        values = self.copies
        tolerances = [formula.tolerance * (not is_exact) for formula in self.link.copies]
        if demands.value is not None:
            values, tolerances = [self._fixed, *values], [self._slack, *tolerances]
        points = np.reshape(list(map(scale.points, values)), (len(values), self.n))
        return points, np.array(tolerances)[:, None]

    @cached_property
    def _fixed(self) -> Array:
        assert self.setting.demands.value is not None
        return self.scale.grid.nearest(self.setting.demands.value)

    @cached_property
    def _unbounded(self) -> Distribution:
        values, tolerances = self.offers()
        if not len(values):
            return self.over_leaves
        chances, count = np.full(values.shape, 1 - self.setting.escape), len(self.copies)
        chances[len(values) - count :] = np.minimum(expit(self.extra_logits[:, :count].T), 1 - 1e-6)
        chances[np.isnan(values)] = 0
        left = np.cumprod(1 - chances, axis=0)
        chances[1:] *= left[:-1]
        return WithCopies(self.over_leaves, values, chances, left[-1], tolerances)

    @cached_property
    def _whole(self) -> Distribution:
        demands = self.setting.demands
        if isinstance(self.scale, LabelScale) or (demands.low is None and demands.high is None):
            return self._unbounded
        return Bounded(self._unbounded, *self._bounds, self.setting.escape)

    def blank_chances(self) -> Array:
        chances = expit(self.extra_logits[:, -1]) if self.link.has_blanks else np.zeros(self.n)
        demanded = self.setting.demands.blank
        return chances if demanded is None else np.where(demanded == 0, chances, demanded > 0)

    def logits(self, cells: Array, within: Array | float) -> Array:
        """Of the distribution function, this share of the way through each value's interval."""
        if slack := self._slack:
            gaps = (cells - self._fixed) / slack
            is_near = np.abs(gaps) <= 1
            within = np.where(is_near & (np.abs(gaps) > 1e-6), 0.5 + gaps * 0.499, within)
            cells = np.where(is_near, self._fixed, cells)
        below, own, above, _ = self._whole.masses(
            *self.scale.grid.squeeze(self.scale.points(cells))
        )
        return np.log(
            np.maximum(below + own * within, 1e-300)
            / np.maximum(above + own * (1 - within), 1e-300)
        )

    def cells_at(self, logits: Array) -> Array:
        points = self._whole.point(expit(logits), expit(-logits))
        if slack := self._slack:
            fixed = np.where(points == self._fixed, points, np.nan)
            below, own, _, _ = self._whole.masses(fixed, fixed)
            gaps = slack * ((expit(logits) - below) / own - 0.5) / 0.499
            points = np.where(np.isnan(gaps), points, self.scale.grid.nearest(points + gaps))
        if isinstance(self.scale, NumberScale):
            points = self.scale.leaves.restored(points, slack / 100)
        return self.scale.cells(self.scale.grid.release(points))

    def as_decoded(self, cells: Array) -> Array:
        """A number that all but equals a point of its grid, a copy or an atom decodes as that, and
        later columns must be coded given the same."""
        if isinstance(self.scale, LabelScale):
            return cells
        if (grid := self.scale.grid).step:
            points = grid.nearest(cells)
            return np.where(grid.is_off(cells, points), cells, points)
        for values, formula in zip(self.copies, self.link.copies, strict=True):
            cells = np.where(np.abs(cells - values) <= formula.tolerance, values, cells)
        return self.scale.leaves.restored(cells, self._slack / 100)

    @property
    def _slack(self) -> float:
        """How far a number may lie from what a rule computes. Its code records by how much."""
        tolerance = self.setting.demands.tolerance
        return tolerance * (
            isinstance(self.scale, NumberScale) and tolerance > self.scale.grid.step
        )

    def log_probability(self, cells: Array) -> Array:
        """Of a label, an atom or a cell of the grid, and otherwise the log density."""
        grid = self.scale.grid
        _, own, _, log_density = self._whole.masses(*grid.cell(self.scale.points(cells)))
        with np.errstate(divide="ignore", invalid="ignore"):
            if grid.step:
                return np.log(
                    own + np.exp(np.maximum(log_density + math.log(grid.step), -700 / (own == 0)))
                )
            return np.where(own == 0, log_density, np.log(own))

    def mass_between(self, low: Array, high: Array) -> Array:
        """Of numbers, with both ends included."""
        start, end = self.scale.grid.cell(low)[0], self.scale.grid.cell(high)[1]
        return between(self._whole.masses(start, start), self._whole.masses(end, end))

    def label_chances(self) -> Array:
        """(rows, labels), in the order of the cells."""
        assert isinstance(self.scale, LabelScale)
        leaves = (np.full(self.n, float(leaf)) for leaf in np.argsort(self.scale.positions))
        return np.array([self._whole.masses(leaf, leaf).own for leaf in leaves]).T

    def quantiles(self, levels: Array) -> Array:
        if isinstance(self.scale, NumberScale):
            points = self._whole.point(levels, 1 - levels)
            return self.scale.leaves.settle(points if self.setting.escape else self._kept(points))
        below = np.cumsum(self.label_chances(), axis=1)
        return np.sort(self.scale.leaves.cells)[
            (below[:, :-1] < levels[:, None] * below[:, -1:]).sum(1)
        ]

    def best(self) -> Array:
        """The median, or the likeliest label."""
        if isinstance(self.scale, NumberScale):
            return self.quantiles(np.full(self.n, 0.5))
        return np.sort(self.scale.leaves.cells)[self.label_chances().argmax(1)]

    def draw(self, uniforms: Array, in_order: bool = False) -> Array:
        """Values within the data's range and the rules' bounds. A NaN stays NaN.

        It is slower to keep them `in_order`, so that each rises with its uniform.
        """
        free = self._unbounded
        points = (
            free.draw(uniforms)
            if isinstance(free, WithCopies) and not in_order
            else free.point(uniforms, 1 - uniforms)
        )
        if isinstance(self.scale, LabelScale):
            return self.scale.cells(points)
        low, high = self._drawn_between(-np.inf, np.inf)
        if not self.link.is_learnt:
            # The mixture blurs ties with a bound. Cut off, that mass would move to other values.
            points = self._kept(points)
        # Few draws fall outside, and only those need the cost of the bounds.
        if (outside := (points < low) | (points > high)).any():
            again, low, high = (
                np.where(outside, a, np.nan) for a in (uniforms * 2**20 % 1, low, high)
            )
            inside = self._kept(Bounded(free, low, high, 0.0).point(again, 1 - again))
            points = np.where(outside, inside, points)
        if slack := self._slack:
            points = self.scale.leaves.onto_atoms(points, 0.9 * slack)
        return self.scale.leaves.settle(points)

    def _kept(self, points: Array) -> Array:
        """Within the rules' bounds, which may be too narrow or too far out for masses to find."""
        demands, inset = self.setting.demands, self.scale.grid.reach
        if demands.low is None and demands.high is None:
            return points
        kept = np.fmin(np.fmax(points, self._bounds[0] + inset), self._bounds[1] - inset)
        return np.where(np.isnan(points), points, kept)

    def draw_or_blank(self, rng: np.random.Generator) -> Array:
        uniforms = rng.random(self.n)
        if self.link.has_blanks:
            uniforms[rng.random(self.n) < self.blank_chances()] = np.nan
        return self.draw(uniforms)

    def draw_between(self, uniforms: Array, low: float, high: float) -> tuple[Array, Array]:
        """Numbers in a range with its ends included, and the chance of that range."""
        assert isinstance(self.scale, NumberScale)
        part = self._part(low, high)
        values = self.scale.leaves.settle(part.point(uniforms, 1 - uniforms))
        inside = np.clip(values, low, high)
        return inside, part.inside * ~self.scale.grid.is_off(values, inside)

    def share_between(self, values: Array, within: Array, low: float, high: float) -> Array:
        """The uniform numbers for which `draw_between` gives these values."""
        below, own, _, _ = self._part(low, high).masses(*self.scale.grid.squeeze(values))
        return below + within * own

    def _part(self, low: float, high: float) -> Bounded:
        grid = self.scale.grid
        ends = np.array([low, high])
        # An end may itself be a recurring value that lies off the grid.
        own, margin = grid.squeeze(np.where(np.isinf(ends), np.nan, ends)), 1e-13 * np.abs(ends)
        start = np.fmin(grid.edge(ends[0], -1), own[0][0] - margin[0])
        end = np.fmax(grid.edge(ends[1], 1), own[1][1] + margin[1])
        return Bounded(self._unbounded, *self._drawn_between(start, end), 0.0)

    def _drawn_between(self, low: Array | float, high: Array | float) -> tuple[Array, Array]:
        assert isinstance(self.scale, NumberScale)
        least, most = self.scale.leaves.cuts[[0, -1]]
        return np.fmax(self._bounds[0], np.maximum(low, least)), np.fmin(
            self._bounds[1], np.minimum(high, most)
        )
