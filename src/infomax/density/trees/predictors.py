"""Each column given all the others: predictions, filled blanks and surprising cells.

The chain could answer these only by trying every value against every later column. So each column
has a second link, which learnt from rows with cells hidden at random and takes any blanks.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees.chain import Chain
from infomax.density.trees.links import HINTS, Link, Outlook, Setting
from infomax.density.trees.scales import LabelScale

OFTEN_BLANK = 0.05  # From this share on, trees learn from a column's own blanks, and hide no more.
_BLOCK_FLOATS = 2**22
_WINDOW = 0.25  # Standard deviations to each side, within which a normal has a mass of:
_USUAL_MASS = 0.1974


class Context:
    """A block of rows, as the predictors see it."""

    def __init__(self, chain: Chain, cells: Array, every: bool) -> None:
        self._chain, self._cells = chain, np.asfortranarray(cells)
        # Even just beyond the data, as on a later date, the mixture takes a row for an outlier.
        self._surroundings = chain.density.surroundings(np.clip(cells, *chain.extremes), every)
        self._bins = np.zeros((len(cells), 2 * len(chain.scales) + HINTS), np.uint8)
        for j, scale in enumerate(chain.scales):
            self._bins[:, j] = scale.bins(self._cells[:, j])

    def show_as_blank(self, is_blank: Array) -> None:
        """To the trees alone."""
        self._bins[:, : is_blank.shape[1]][is_blank] = 0

    def setting(
        self,
        j: int,
        rows: Array | slice = slice(None),
        filled: Array | None = None,
        is_sampling: bool = False,
    ) -> Setting:
        """Rules see the block as it has been `filled` so far, so that what is filled in agrees."""
        chain, layout = self._chain, self._chain.density.layout
        scale, bins = chain.scales[j], self._bins[rows]
        if isinstance(scale, LabelScale):
            forecast = self._surroundings.of_label(
                layout.categories.index(j) if scale.first_label is not None else None, rows
            )
        else:
            forecast = self._surroundings.of_number(layout.numbers.index(j), rows)
        bins[:, -HINTS], bins[:, 1 - HINTS] = scale.hints(forecast)
        cells, others = self._cells[rows], np.arange(len(chain.scales)) != j
        demands = chain.rulebook.demands(
            j, cells if filled is None else filled[rows], others, others & (filled is not None)
        )
        return Setting(scale, forecast, bins, cells, demands, chain.escape * (not is_sampling))


def block_rows(chain: Chain, cells_a_row: float) -> int:
    return int(np.clip(_BLOCK_FLOATS / chain.density.n_components / (cells_a_row + 4), 128, 4096))


class Predictors:
    def __init__(self, chain: Chain, links: Sequence[Link]) -> None:
        self.chain, self.links = chain, links

    def outlook(self, cells: Array, j: int, is_sampling: bool) -> Outlook:
        """Of column j, whatever the rows have there."""
        hidden = np.where(np.arange(cells.shape[1]) == j, np.nan, cells)
        return Outlook(
            self.links[j], Context(self.chain, hidden, False).setting(j, is_sampling=is_sampling)
        )

    @cached_property
    def _telling_shares(self) -> Array:
        """How often each column is blank, or 0 if too seldom for that to tell the trees much."""
        counts = np.array([own.questions.counts.sum() for own in self.chain.stage.leaves])
        shares = (1 - counts / counts.max()) * self.chain.has_blanks
        return shares * (shares >= OFTEN_BLANK)

    @cached_property
    def _drawing_order(self) -> Array:
        """The blanker columns last. Once filled, a blank no longer tells of the row's other cells,
        as a question that went unasked tells of the year."""
        order, lateness = self.chain.stage.order, self._telling_shares.copy()
        places = np.argsort(order)
        precedences = self.chain.rulebook.precedences(len(order))
        for earlier, later in sorted(precedences, key=lambda each: places[each[1]]):
            if (places[earlier] < places[later]).all():
                lateness[later] = lateness[[*earlier, later]].max()
        return order[np.argsort(lateness[order], kind="stable")]

    def _wanting(self, wanted: Array, order: Array) -> Iterator[tuple[int, Array]]:
        for j in order.tolist():
            if len(rows := np.flatnonzero(wanted[:, j])) and (
                self.chain.density.columns[j].is_number or self.chain.density.columns[j].labels
            ):
                yield j, rows

    def fill(self, cells: Array, wanted: Array, tails: list[float]) -> Array:
        """(1 + tails, rows, columns): medians or likeliest labels, and then other quantiles."""
        context, found = Context(self.chain, cells, False), np.tile(cells, (1 + len(tails), 1, 1))
        for j, rows in self._wanting(wanted, self.chain.stage.order):
            outlook = Outlook(self.links[j], context.setting(j, rows, found[0], is_sampling=True))
            found[:, rows, j] = self.chain.rulebook.mended(j, outlook.best(), found[0, rows])
            if tails and self.chain.density.columns[j].is_number:
                outlook = Outlook(self.links[j], context.setting(j, rows, cells, is_sampling=True))
                found[1:, rows, j] = [outlook.quantiles(np.full(len(rows), tail)) for tail in tails]
        return found

    def draw(
        self, cells: Array, wanted: Array, uniforms: Array, start: Array | None = None
    ) -> tuple[Array, Array]:
        """Fill the wanted cells one after another. Also gives the log chance of what was drawn.

        With many blanks a row, integrating them out each time is slow, and a joint draw from the
        mixture can `start` in their place.
        """
        filled, log_chances = cells.copy(), np.zeros(len(cells))
        for j, rows in self._wanting(wanted, self._drawing_order):
            seen = (
                filled[rows]
                if start is None
                else np.where(np.isnan(filled[rows]), start[rows], filled[rows])
            )
            seen[:, j] = np.nan
            context = Context(self.chain, seen, False)
            if start is not None:
                context.show_as_blank(np.isnan(filled[rows]) & (self._telling_shares > 0))
            setting = context.setting(j, filled=filled[rows], is_sampling=True)
            outlook = Outlook(self.links[j], setting)
            drawn = outlook.draw(uniforms[rows, j])
            filled[rows, j] = self.chain.rulebook.mended(j, drawn, filled[rows])
            log_chances[rows] += outlook.log_probability(filled[rows, j]) - self.chain.log_steps[j]
        return filled, log_chances

    def explain(self, cells: Array) -> tuple[Array, Array]:
        """Each cell's surprise in nats, and its expected value."""
        context, (surprise, expected) = (
            Context(self.chain, cells, True),
            np.empty((2, *cells.shape)),
        )
        for j, link in enumerate(self.links):
            setting = context.setting(j)
            outlook, values, scale = Outlook(link, setting), cells[:, j], setting.scale
            expected[:, j] = outlook.best()
            if isinstance(scale, LabelScale):
                surprise[:, j] = outlook.log_probability(expected[:, j]) - outlook.log_probability(
                    values
                )
                continue
            # A window, and not a point, so that a heap does not make all else surprising.
            z, reach = scale.warp.forward(values), _WINDOW * setting.forecast.moments[1]
            mass = outlook.mass_between(
                np.fmin(scale.warp.inverse(z - reach), values),
                np.fmax(scale.warp.inverse(z + reach), values),
            )
            surprise[:, j] = np.log(_USUAL_MASS / np.maximum(mass, 1e-300))
        return np.maximum(surprise, 0), expected
