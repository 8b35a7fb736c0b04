"""The joint distribution: each column in turn, given those before it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.density.mixture.components import Mixture
from infomax.density.mixture.dequantisation import ColumnWarp
from infomax.density.mixture.forecasts import Walk
from infomax.density.mixture.residuals import most_carried
from infomax.density.model import Density
from infomax.density.rules.demands import Demands
from infomax.density.rules.rulebook import Rulebook
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves
from infomax.density.trees.links import HINTS, Link, Outlook, Setting
from infomax.density.trees.scales import LabelScale, NumberScale, Scale

_BLOCK_ROWS = 4096
_BLOCK_FLOATS, _MOST_FLOATS = 2**22, 2**23  # Short blocks keep in cache, but cost time in Python.


@record
class Stage:
    """What the second stage learnt."""

    order: Array
    leaves: list[LabelLeaves | NumberLeaves]
    links: list[Link]
    predictors: Sequence[Link] | None  # Each column given all the others. None without trees.
    most_blanks: int  # That one row has to marginalise at once.


def most_blanks(density: Density, order: Array, cells: Array) -> int:
    """That a walk over these rows, in this order, marginalises at once."""
    return most_carried(np.isnan(cells)[:, order[np.isin(order, density.layout.numbers)]])


class Chain:
    def __init__(self, density: Density, rulebook: Rulebook, stage: Stage) -> None:
        self.density, self.rulebook, self.stage, self.links = density, rulebook, stage, stage.links
        self.escape = max(0.5 / (density.rows + 1), 1e-6)
        self.has_blanks = np.array([link.has_blanks for link in stage.links])
        self._places = np.argsort(stage.order)

    @cached_property
    def _mixture(self) -> Mixture:
        places = {j: place for place, j in enumerate(self.density.layout.numbers)}
        return self.density.mixture.marginal(
            np.array([places[j] for j in self.stage.order if j in places], int)
        )

    @cached_property
    def scales(self) -> list[Scale]:
        density, layout = self.density, self.density.layout
        places = {j: place for place, j in enumerate(layout.numbers)}
        starts = dict(zip(layout.categories, layout.label_starts.tolist(), strict=False))

        def scale(j: int) -> Scale:
            column, leaves = density.columns[j], self.stage.leaves[j]
            if isinstance(leaves, LabelLeaves):
                return LabelScale(leaves, density.mixture.padded_tables, starts.get(j))
            return NumberScale(leaves, ColumnWarp(column, density.warp, places[j]), column.day)

        return list(map(scale, range(len(density.columns))))

    @cached_property
    def extremes(self) -> Array:
        """(2, columns): each number's least and greatest value."""
        found = np.outer([-1, 1], np.full(len(self.links), np.inf))
        for j, leaves in enumerate(self.stage.leaves):
            if isinstance(leaves, NumberLeaves):
                found[:, j] = leaves.extremes
        return found

    def block_rows(self, cells: Array | None = None) -> int:
        """How many rows to walk at once. Each blank that is marginalised takes room."""
        blanks, size = self._most_blanks(cells), self.density.mixture.padded_tables.shape[1]
        floats = size * (18 + (blanks + 2) ** 2 // 2)
        fewest = np.clip(_MOST_FLOATS // floats, 1, 256)
        return int(np.clip(_BLOCK_FLOATS // floats, fewest, _BLOCK_ROWS))

    def _most_blanks(self, cells: Array | None) -> int:
        stage = self.stage
        return stage.most_blanks if cells is None else most_blanks(self.density, stage.order, cells)

    def settings(
        self, cells: Array, is_sampling: bool = False, like: Array | None = None
    ) -> Iterator[tuple[int, Setting]]:
        """Each column in turn. The caller may fill in its cells before asking for the next.

        They will be blank where those `like` them are.
        """
        n, d = cells.shape
        blanks = self._most_blanks(None if is_sampling else cells if like is None else like)
        walk, bins = Walk(self._mixture, n, blanks), np.zeros((n, 2 * d + HINTS), np.uint8)
        unknown, escape = None, 0.0 if is_sampling else self.escape
        for j in self.stage.order.tolist():
            scale = self.scales[j]
            forecast = (
                walk.forecast_label() if isinstance(scale, LabelScale) else walk.forecast_number()
            )
            bins[:, 2 * d], bins[:, 2 * d + 1] = scale.hints(forecast)
            demands = self.demands(j, cells, is_sampling)
            yield j, Setting(scale, forecast, bins, cells, demands, escape, unknown)
            bins[:, j] = scale.bins(cells[:, j])
            if not self.has_blanks[j] and not bins[:, j].all():
                unknown = np.zeros(bins.shape, np.float32) if unknown is None else unknown
                unknown[:, j] = unknown[:, d + j] = bins[:, j] == 0
            if isinstance(scale, NumberScale):
                walk.observe_number(z := scale.observed(cells[:, j]))
                bins[:, d + j] = scale.second_bins(cells[:, j], z, forecast)
            elif scale.first_label is not None:
                walk.observe_label(scale.table_rows(cells[:, j]))

    def demands(self, j: int, cells: Array, is_sampling: bool) -> Demands:
        """What the rules ask of column j, given those before it."""
        reached = self._places < self._places[j]
        return self.rulebook.demands(j, cells, reached, ~reached & ~self.has_blanks, is_sampling)

    def outlooks(self, cells: Array, is_sampling: bool = False) -> Iterator[tuple[int, Outlook]]:
        for j, setting in self.settings(cells, is_sampling):
            yield j, Outlook(self.links[j], setting)

    @cached_property
    def log_steps(self) -> Array:
        """What turns the probability of a cell of each column's grid into a density."""
        return np.log(
            [
                max(c.step, s.grid.step) if c.step else 1
                for c, s in zip(self.density.columns, self.scales, strict=True)
            ]
        )

    def log_densities(self, cells: Array) -> Array:
        """(rows, columns), and NaN for a blank or an unexpected value."""
        cells, found = np.asfortranarray(cells), np.empty(cells.shape, order="F")
        for j, outlook in self.outlooks(cells):
            found[:, j] = outlook.log_probability(cells[:, j])
        return found - self.log_steps

    def encode(self, cells: Array, rng: np.random.Generator | None = None) -> Array:
        """Logits of the middle of each value's interval or, with `rng`, of anywhere in it."""
        cells, logits = np.array(cells, order="F"), np.empty(cells.shape)
        for j, outlook in self.outlooks(cells):
            logits[:, j] = outlook.logits(cells[:, j], rng.random(len(cells)) if rng else 0.5)
            cells[:, j] = outlook.as_decoded(cells[:, j])
        return logits

    def decode(self, logits: Array) -> Array:
        cells = np.full(logits.shape, np.nan, order="F")
        for j, setting in self.settings(cells, like=logits):
            cells[:, j] = Outlook(self.links[j], setting).cells_at(logits[:, j])
        return np.ascontiguousarray(cells)

    def draw(self, n: int, rng: np.random.Generator, start: Array | None = None) -> Array:
        """Rows, of which a few may have run into a dead end and so break a rule.

        They keep what they have in `start`, which is infinite from some place in the order on.
        """
        cells = np.full((n, len(self.links)), np.nan, order="F")
        for j, outlook in self.outlooks(cells, is_sampling=True):
            drawn = self.rulebook.mended(j, outlook.draw_or_blank(rng), cells)
            cells[:, j] = (
                drawn if start is None else np.where(np.isinf(start[:, j]), drawn, start[:, j])
            )
        return cells
