"""A fitted density over cells, and the questions that it answers about a block of rows."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.mixture import rosenblatt
from infomax.density.mixture.components import (
    BLANK,
    Mixture,
    Points,
    posterior,
    without_each_number,
)
from infomax.density.mixture.dequantisation import Dequantiser
from infomax.density.mixture.forecasts import Surroundings
from infomax.density.mixture.relations import enforce, holds
from infomax.density.mixture.rosenblatt import UNSEEN_LOGIT
from infomax.density.mixture.warp import Warp
from infomax.rows.blocks import gather, spans


@record
class Density:
    columns: list[Column]  # Those that are modelled.
    warp: Warp
    mixture: Mixture
    relations: Array
    rows: int  # How many it learnt from.
    widening: float  # Of intervals, which would be too sure of the blanks that it learnt around.

    @cached_property
    def layout(self) -> Dequantiser:
        return Dequantiser(self.columns)

    @property
    def n_components(self) -> int:
        return len(self.mixture.weights)

    @property
    def block_rows(self) -> int:
        return self.mixture.block_rows

    @cached_property
    def _generator(self) -> Mixture:
        """The mixture without its broad component, whose draws would resemble no row."""
        return self.mixture.take(np.arange(len(self.mixture.weights) - 1))

    @property
    def unexpected_cost(self) -> float:
        """Nats charged for a value that training ruled out: it is rarer than one row in all."""
        return math.log(2 * self.rows + 2)

    def _points(self, cells: Array, rng: np.random.Generator | None = None) -> Points:
        opened = self.layout.open(cells)
        numbers, labels = opened.spread(rng) if rng else opened.points
        return Points(self.warp.forward(numbers), labels)

    def _cells(self, points: Points) -> Array:
        return self.layout.close(Points(self.warp.inverse(points.numbers), points.labels))

    def log_density(self, cells: Array) -> Array:
        opened = self.layout.open(cells)
        numbers, log_slopes = self.warp.with_log_slopes(opened.points.numbers)
        warped = self.mixture.log_density(Points(numbers, opened.points.labels))
        penalty = self.unexpected_cost * self.layout.unexpected(cells).sum(1)
        return warped + log_slopes.sum(1) + opened.log_stretch - penalty

    def marginal_log_density(self, cells: Array, group: list[int]) -> Array:
        """The mixture's log density of these columns alone. Ties must have been spread out."""
        layout = self.layout
        unwarped, labels = layout.open(cells).points
        numbers, log_slopes = self.warp.with_log_slopes(unwarped)
        kept = np.flatnonzero(np.isin(layout.numbers, group))
        mixture = self.mixture if len(kept) == numbers.shape[1] else self.mixture.marginal(kept)
        known = Points(numbers[:, kept], labels[:, np.isin(layout.categories, group)])
        warped = gather(lambda span: mixture.log_density(known.take(span)), len(cells), 4096)
        return warped + log_slopes[:, kept].sum(1)

    def encode(self, cells: Array) -> Array:
        """The logit of each cell's place in its distribution, given the columns before it."""
        layout, logits = self.layout, np.empty(cells.shape)
        logits[:, layout.numbers], logits[:, layout.categories] = rosenblatt.encode(
            self.mixture, self._points(cells)
        )
        logits[:, layout.constants] = 0 * cells[:, layout.constants]
        return self.with_unexpected_codes(cells, logits)

    def with_unexpected_codes(self, cells: Array, logits: Array) -> Array:
        """Values that a column never had go beyond any ordinary code, and so decode too."""
        layout, (anchored, anchors) = self.layout, self.layout.anchors
        if (unexpected := layout.unexpected(cells)).any():
            beyond, change = np.full(cells.shape, UNSEEN_LOGIT), cells[:, anchored] - anchors
            beyond[:, anchored] = np.copysign(UNSEEN_LOGIT + np.arcsinh(np.abs(change)), change)
            logits[unexpected] = beyond[unexpected]
        return logits

    def decode(self, logits: Array) -> Array:
        def decode_ordinary(logits: Array) -> Array:
            numbers, labels = logits[:, self.layout.numbers], logits[:, self.layout.categories]
            return self._cells(rosenblatt.decode(self.mixture, numbers, labels))

        return self.layout.tidy(self.with_unexpected_cells(logits, decode_ordinary))

    def with_unexpected_cells(self, logits: Array, decode: Callable[[Array], Array]) -> Array:
        """What `decode` makes of the ordinary codes, and what the others stand for."""
        layout, (anchored, anchors) = self.layout, self.layout.anchors
        beyond = np.abs(logits) >= UNSEEN_LOGIT - 1
        beyond[:, layout.numbers] = False
        cells, codes = decode(np.where(beyond, np.nan, logits)), logits[:, anchored]
        change = np.sign(codes) * np.sinh(np.clip(np.abs(codes) - UNSEEN_LOGIT, 0, 700))
        cells[:, anchored] = np.where(beyond[:, anchored], anchors + change, cells[:, anchored])
        cells[np.isnan(logits)] = np.nan
        return cells

    def surroundings(self, cells: Array, every: bool) -> Surroundings:
        return Surroundings(self.mixture, self._points(cells), every)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        blank = np.full((n, len(self.columns)), np.nan)
        return self._generate(blank, lambda cells: self._generator.sample(len(cells), rng))

    def draw_blanks(self, cells: Array, rng: np.random.Generator) -> Array:
        return self._generate(
            cells, lambda rows: self.mixture.complete(self._points(rows, rng), rng)
        )

    def _generate(self, cells: Array, draw: Callable[[Array], Points], tries: int = 10) -> Array:
        made = self._merge(cells, self.layout.confine(self._cells(draw(cells)), reflect=True))
        if tries and len(self.relations) and not (kept := holds(self.relations, made)).all():
            made[~kept] = self._generate(cells[~kept], draw, tries - 1)
        return made

    def _merge(self, cells: Array, proposed: Array) -> Array:
        """The cells, with blanks taken from the proposal and, within bounds, relations restored."""
        blank = np.isnan(cells)
        merged = np.where(blank, proposed, cells)
        if not len(self.relations):
            return merged
        low, high = np.array([(c.low, c.high) for c in self.columns]).T
        ranges = np.where(np.isfinite(high), high - low, 0)
        related = self.layout.tidy(enforce(self.relations, merged.copy(), blank, ranges))
        clipped = np.clip(related, low, high)
        possible = ~(blank & (np.abs(related - clipped) > 1e-9 * ranges)).any(1)
        return np.where(blank & possible[:, None], clipped, merged)

    def fill_blanks(self, cells: Array, coverage: float | None = None) -> Array:
        """(rows, 1, columns): each blank's median or likeliest label.

        With `coverage` it is (rows, 3, columns), adding the ends of each number's interval.
        """
        tails = [] if coverage is None else [(1 - coverage) / 2, (1 + coverage) / 2]
        points, dof = self._points(cells), self.mixture.dof
        distances = self.mixture.distances(points)
        shares = posterior(distances, dof)[1]
        rows, columns = np.nonzero(np.isnan(points.numbers))
        found = rosenblatt.quantiles(
            distances, dof, shares, rows, *self.mixture.conditionals(points.numbers), [0.5, *tails]
        )[0]
        found[:, 1:] += (self.widening - 1) * (found[:, 1:] - found[:, :1])
        labels = points.labels.copy()
        for j in np.flatnonzero((labels == BLANK).any(0)).tolist():
            likeliest = self._label_odds(shares, j).argmax(1) + self.layout.label_starts[j]
            labels[:, j] = np.where(labels[:, j] == BLANK, likeliest, labels[:, j])
        filled = []
        for level, values in enumerate(found.T):
            points.numbers[rows, columns] = values
            proposed = self._cells(Points(points.numbers, labels))
            filled.append(self.layout.confine(proposed, reflect=False, snap=level == 0))
        for j in self.layout.flags:
            low, high = self.columns[j].labels
            odds_of_low = self._label_odds(shares, self.layout.categories.index(j))[:, 0]
            for end, tail in zip(filled[1:], tails, strict=True):
                end[:, j] = np.where(odds_of_low >= tail, low, high)
        best = self._merge(cells, filled[0])
        ends = [
            np.where(np.isnan(cells), outer(end, best), cells)
            for outer, end in zip((np.minimum, np.maximum), filled[1:], strict=False)
        ]
        return np.stack([best, *ends], axis=1)

    def _label_odds(self, shares: Array, category: int) -> Array:
        first, last = self.layout.label_starts[category : category + 2]
        return shares @ self.mixture.tables[first:last].T

    def explain(self, cells: Array) -> Array:
        """(rows, 2, columns): each cell's surprise in nats, and its expected value."""
        layout, points, dof = self.layout, self._points(cells), self.mixture.dof
        surprise = np.zeros(cells.shape)
        expected = Points(np.empty_like(points.numbers), np.empty_like(points.labels))
        block_rows = max(1, 2**15 // (len(self.mixture.weights) * max(len(layout.numbers), 1)))
        for span in spans(len(cells), block_rows):
            found = self._explain_numbers(points.take(span))
            surprise[span, layout.numbers], expected.numbers[span] = found
        for a, others in enumerate(self.mixture.without_each_label(points)):
            j, shares = layout.categories[a], posterior(others, dof)[1]
            odds = self._label_odds(shares, a)
            expected.labels[:, a] = odds.argmax(1) + layout.label_starts[a]
            seen = np.maximum(points.labels[:, a] - layout.label_starts[a], 0)
            surprise[:, j] = np.log(odds.max(1) / odds[np.arange(len(cells)), seen])
        surprise[layout.unexpected(cells)] = self.unexpected_cost
        surprise[np.isnan(cells)] = np.nan
        return np.stack([surprise, layout.confine(self._cells(expected), reflect=False)], axis=1)

    def _explain_numbers(self, points: Points) -> tuple[Array, Array]:
        """Each warped number's surprise and median, given the rest of its row."""
        numbers, dof, whole = points.numbers, self.mixture.dof, self.mixture.distances(points)
        conditionals = self.mixture.conditionals(numbers, every=True)
        others = without_each_number(numbers, whole, *conditionals)
        of_others, shares = posterior(others, dof)
        medians, tops = rosenblatt.quantiles(
            others, dof, shares, np.arange(numbers.size), *conditionals, [0.5], with_tops=True
        )
        own = posterior(whole, dof)[0][:, None] - of_others.reshape(numbers.shape)
        return np.maximum(tops.reshape(own.shape) - own, 0), medians.reshape(own.shape)


def spread_ties(column: Column, values: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A column's values moved evenly over the room that their ties share, and the log of what
    turns a density of the result into one of the values."""
    opened = Dequantiser([column]).open(values[:, None])
    return opened.spread(rng).numbers[:, 0], opened.log_stretch
