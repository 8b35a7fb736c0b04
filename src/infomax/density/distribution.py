"""The fitted distribution of a table's cells, and every question that it answers about a block."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.model import Density
from infomax.density.rules.rulebook import Rulebook
from infomax.density.trees import predictors
from infomax.density.trees.chain import Chain, Stage
from infomax.density.trees.conditioning import Conditions, draw_given
from infomax.density.trees.doubt import doubtful_uniforms
from infomax.density.trees.forced import with_forced_values
from infomax.density.trees.links import Link
from infomax.density.trees.plain import plain_stage
from infomax.density.trees.predictors import Predictors
from infomax.density.trees.redrawing import keeping_rules
from infomax.density.trees.scales import NumberScale
from infomax.rows.blocks import in_blocks

_DRAWS, _MOST_DRAWN = 12, 4  # To marginalise a row's unknown cells, if it has so few.
_FEW_BLANKS = 12


@record
class TableDistribution:
    """Without trees, the mixture answers whatever no rule or blank bears on."""

    density: Density
    rulebook: Rulebook
    stage: Stage | None

    @property
    def has_trees(self) -> bool:
        return self.stage is not None and self.stage.predictors is not None

    @property
    def block_rows(self) -> int:
        return 4096 if self.has_trees else 1024

    @cached_property
    def chain(self) -> Chain:
        stage = self.stage or plain_stage(
            self.density, self.rulebook, np.zeros((0, len(self.density.columns)))
        )
        return Chain(self.density, self.rulebook, stage)

    @cached_property
    def predictors(self) -> Predictors:
        stage = self.chain.stage
        return Predictors(self.chain, stage.predictors or list(map(Link.plain, stage.leaves)))

    def _predicting(
        self, work: Callable[..., Array], cells: Array, *more: Array, every: bool = False
    ) -> Array:
        forecasts = cells.shape[1] if every else np.isnan(cells).sum() / max(len(cells), 1)
        return in_blocks(work, predictors.block_rows(self.chain, forecasts), cells, *more)

    def log_density(self, cells: Array) -> Array:
        if not self.has_trees:
            return self.density.log_density(cells)
        found, blank = self._chained(cells), np.isnan(cells)
        if blank.any():
            self._marginalise(cells, blank, found)
        ruled_out = self.density.layout.unexpected(cells) | (
            ~blank & self.rulebook.blanks_asked(cells, True)
        )
        return found - self.density.unexpected_cost * ruled_out.sum(1)

    def _chained(self, cells: Array) -> Array:
        return np.nansum(
            in_blocks(self.chain.log_densities, self.chain.block_rows(cells), cells), axis=1
        )

    def _marginalise(self, cells: Array, blank: Array, found: Array) -> None:
        """Average over the cells that the trees never saw blank, by importance sampling.

        `found` has the chain's own answer, in which trees that lean on such a cell give way.
        """
        order = self.chain.stage.order
        unknown = blank & (~self.chain.has_blanks | self.rulebook.blanks_asked(cells, False))
        unknown[:, order] &= np.cumsum(~blank[:, order[::-1]], axis=1)[:, ::-1] > 0
        counts = unknown.sum(1)
        if len(rows := np.flatnonzero((counts > 0) & (counts <= _MOST_DRAWN))):
            # The same evenly spread draws for every row, whose score thus depends on no other.
            levels = np.tile((np.arange(_DRAWS)[:, None] + 0.5) / _DRAWS, cells.shape[1])
            uniforms = np.tile(np.random.default_rng(0).permuted(levels, axis=0), (len(rows), 1))

            def weigh(block: Array, wanted: Array, uniforms: Array) -> Array:
                filled, log_chances = self.predictors.draw(block, wanted, uniforms)
                return self._chained(filled) - log_chances

            copies = rows.repeat(_DRAWS)
            weights = self._predicting(weigh, cells[copies], unknown[copies], uniforms).reshape(
                -1, _DRAWS
            )
            found[rows] = np.fmax(logsumexp(weights, axis=1) - np.log(_DRAWS), found[rows] - 3)

    def encode(self, cells: Array, rng: np.random.Generator | None = None) -> Array:
        """With `rng`, each tied value is spread over its interval."""
        if not self.has_trees and rng is None:
            return self.density.encode(cells)
        logits = in_blocks(
            lambda block: self.chain.encode(block, rng), self.chain.block_rows(cells), cells
        )
        return self.density.with_unexpected_codes(cells, logits)

    def decode(self, logits: Array) -> Array:
        if not self.has_trees:
            return self.density.decode(logits)
        rows = self.chain.block_rows(logits)
        return self.density.with_unexpected_cells(
            logits, lambda codes: in_blocks(self.chain.decode, rows, codes)
        )

    def sample(
        self, n: int, rng: np.random.Generator, blanks: bool, given: Conditions | None = None
    ) -> Array:
        if self.stage is None and given is None:
            return self.density.sample(n, rng)
        if self.stage is None and given is not None and given.are_values:
            return in_blocks(
                lambda cells: self.density.draw_blanks(cells, rng),
                self.density.block_rows,
                given.values,
            )

        if given is not None:
            is_free = [isinstance(s, NumberScale) for s in self.chain.scales] & ~given.is_loose
            given = given._replace(values=self._forced(given.values, is_free)[0])

        def draw(rows: Array, start: Array) -> Array:
            if given is None:
                return self.chain.draw(len(rows), rng, start)
            return draw_given(self.chain, given.take(rows), rng)

        cells = keeping_rules(self.chain, n, draw, given is not None)
        if not blanks:
            wanted = np.isnan(cells) & (True if given is None else ~given.is_blank)
            rows = np.flatnonzero(wanted.any(1))
            cells[rows] = self.draw_blanks(cells[rows], wanted[rows], rng)
        return cells

    def to_fill(self, cells: Array, everywhere: bool) -> Array:
        """The blanks, less those that a rule explains."""
        return np.isnan(cells) & (everywhere or ~self.rulebook.blanks_asked(cells, True))

    def _forced(self, cells: Array, wanted: Array) -> tuple[Array, Array]:
        """The cells with what rules force, and which are still wanted."""
        wanted = wanted & np.isnan(cells)
        if self.rulebook.rules:
            cells = with_forced_values(self.chain, cells, wanted)
        return cells, wanted & np.isnan(cells)

    def draw_blanks(
        self, cells: Array, wanted: Array, rng: np.random.Generator, doubt_seed: int | None = None
    ) -> Array:
        """With trees, `doubt_seed` draws errors in the model's effects, which the rows share."""

        def by_mixture(block: Array) -> Array:
            return in_blocks(
                lambda some: self.density.draw_blanks(some, rng), self.density.block_rows, block
            )

        if not self.has_trees and not self.rulebook.rules:
            return by_mixture(cells)

        def draw(block: Array, wanted: Array) -> Array:
            start = by_mixture(block) if wanted.sum() > _FEW_BLANKS * len(block) else None
            uniforms = (
                doubtful_uniforms(self.chain.stage.leaves, block, doubt_seed, rng)
                if self.has_trees and doubt_seed is not None
                else rng.random(block.shape)
            )
            return self.predictors.draw(block, wanted, uniforms, start)[0]

        cells, wanted = self._forced(cells, wanted)
        filled, wanting = cells.copy(), np.arange(len(cells))
        given_broken = self.rulebook.broken(cells)
        for _ in range(5):  # A row's own cells may leave no way to keep every rule.
            if len(wanting):
                filled[wanting] = self._predicting(draw, cells[wanting], wanted[wanting])
                wanting = wanting[self._newly_broken(filled[wanting], given_broken[:, wanting])]
        return filled

    def _newly_broken(self, cells: Array, before: Array) -> Array:
        fillable = np.array(
            [rule not in self.rulebook.explaining_blanks for rule in self.rulebook.rules], bool
        )
        return (self.rulebook.broken(cells) & ~before)[fillable].any(0)

    def fill_blanks(self, cells: Array, wanted: Array, coverage: float | None = None) -> Array:
        """(rows, 1, columns): each wanted blank's median or likeliest label.

        With `coverage` it is (rows, 3, columns), adding the ends of each number's interval.
        """
        if not self.has_trees and not self.rulebook.rules:
            return in_blocks(
                lambda block: self.density.fill_blanks(block, coverage),
                self.density.block_rows,
                cells,
            )
        cells, wanted = self._forced(cells, wanted)
        reach = self.density.widening * ndtri((1 + (coverage or 0)) / 2)
        tails = ndtr([-reach, reach]).tolist() if coverage else []
        filled = self._predicting(
            lambda block, which: self.predictors.fill(block, which, tails).swapaxes(0, 1),
            cells,
            wanted,
        )
        # Medians that each keep the rules can together break one, which a joint draw does not.
        if len(
            rows := np.flatnonzero(self._newly_broken(filled[:, 0], self.rulebook.broken(cells)))
        ):
            filled[rows, 0] = self.draw_blanks(cells[rows], wanted[rows], np.random.default_rng(0))
        if tails:
            filled[:, 1], filled[:, 2] = (
                np.fmin(filled[:, 1], filled[:, 0]),
                np.fmax(filled[:, 2], filled[:, 0]),
            )
        return filled

    def label_chances(self, cells: Array, j: int) -> Array:
        chances = self._predicting(
            lambda block: self.predictors.outlook(block, j, False).label_chances(), cells
        )
        return chances / chances.sum(1, keepdims=True)

    def quantiles(self, cells: Array, j: int, levels: Array) -> Array:
        def find(block: Array) -> Array:
            outlook = self.predictors.outlook(block, j, True)
            return np.column_stack(
                [outlook.quantiles(np.full(len(block), level)) for level in levels]
            )

        cells = self._forced(cells, np.ones(cells.shape[1], bool))[0]
        return np.where(np.isnan(cells[:, [j]]), self._predicting(find, cells), cells[:, [j]])

    def explain(self, cells: Array) -> Array:
        """(rows, 2, columns): each cell's surprise in nats, and its expected value."""
        if not self.has_trees and not self.rulebook.rules:
            return in_blocks(self.density.explain, self.density.block_rows, cells)
        both = self._predicting(
            lambda block: np.stack(self.predictors.explain(block), axis=1), cells, every=True
        )
        ruled_out = self.density.layout.unexpected(cells) | self.rulebook.blanks_asked(cells, True)
        for rule, rows in zip(self.rulebook.rules, self.rulebook.broken(cells), strict=True):
            ruled_out[:, rule.columns] |= rows[:, None]
        both[:, 0] = np.where(
            ruled_out, np.fmax(both[:, 0], self.density.unexpected_cost), both[:, 0]
        )
        both[:, 0][np.isnan(cells)] = np.nan
        return both
