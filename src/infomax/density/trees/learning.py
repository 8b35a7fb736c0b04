"""Fitting the second stage: leaves, an order of the columns, and each column's two links."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.core.deferred import Deferred
from infomax.core.parallel import on_as_many_threads, parallel_map
from infomax.core.parameters import make_rng
from infomax.density.model import Density
from infomax.density.rules.facts import Facts
from infomax.density.rules.rulebook import Rulebook
from infomax.density.trees import predictors
from infomax.density.trees.association import Association, column_order, label_order
from infomax.density.trees.calibration import calibrate
from infomax.density.trees.chain import Chain, Stage, most_blanks
from infomax.density.trees.copies import coarse_originals, find_copies
from infomax.density.trees.evidence import Evidence
from infomax.density.trees.growth import BinnedRows
from infomax.density.trees.leaf_learning import holding, number_leaves
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves, ValueGrid, label_cells
from infomax.density.trees.link_learning import Fitted, LinkLearner, fit_best
from infomax.density.trees.links import HINTS, Difference, Link, Outlook, Setting
from infomax.density.trees.questions import Questions
from infomax.density.trees.scales import HINT_BINS, LabelScale, NumberScale, spread_bins
from infomax.progress import progress
from infomax.rows.blocks import spans

_CANDIDATES = 48  # The columns that a link's trees may look at: those that share most with its own.
_SMOOTH_NATS = 0.02  # A number whose heaps gain less a row may do without them.
_TIGHT = 0.6  # A forecast or a difference is tight if its spread is this share of the column's.
# This share of the rows hide some cells, on average that share of them. More would serve rows with
# blanks at the cost of whole ones.
_HIDING_SHARE, _HIDDEN_SHARE = 0.25, 0.2
# How many questions trees correct. Quantiles gain by a few sound ones, and samples by detail.
_COARSE_QUESTIONS, _FINE_QUESTIONS = 31, 160
_CHAIN_CAUTION = 2.0  # What a few rows show helps to predict, but makes samples lean on those rows.
_CALIBRATION_ROWS = 8192


class Learnt(NamedTuple):
    stage: Stage
    joint: float  # Nats a held-out row.
    apart: float  # The same, of each column alone.


class StageLearner:
    """Each fold comes with a mixture that has not seen its rows, and so errs as on new ones.

    The last fold is held out from the trees too.
    """

    def __init__(
        self,
        folds: list[Array],
        unseeing: list[Density],
        rulebook: Rulebook,
        facts: Facts,
        association: Association,
        rng: np.random.Generator,
    ) -> None:
        self.density = density = unseeing[-1]
        self.cells = cells = np.asfortranarray(np.concatenate(folds))
        self.rulebook, self.facts, self.association, self.rng = rulebook, facts, association, rng
        self.n_train, self.d = len(cells) - len(folds[-1]), len(density.columns)
        self.clear = 1 + 0.5 * math.log(self.d + 1)  # Among more columns, more gain by luck.
        sums = [
            facts.computed_last(entry.columns) for entry in association.sums if entry.share > 0.5
        ]
        self.order = order = column_order(
            association.shared,
            rulebook.precedences(self.d)
            + coarse_originals(facts)
            + [(three[:2], three[2]) for three in sums],
        )
        leaves, self.is_smooth = zip(*parallel_map(self._leaves, range(self.d)), strict=True)
        self.blank_shares = np.isnan(cells).mean(0)
        self.stage = Stage(
            order,
            list(leaves),
            list(map(Link.plain, leaves, self.blank_shares)),
            None,
            most_blanks(density, order, cells),
        )
        self.chains = [Chain(each, rulebook, self.stage) for each in unseeing]
        self.chain, self.starts = self.chains[-1], np.cumsum([0, *map(len, folds)]).tolist()

    def learn(self, final: Density) -> Learnt:
        """`final` is the mixture once it has seen every row."""
        fits = self._fit_links()
        links = [fit.link for fit in fits]
        held = ~np.isnan(self.cells[self.n_train :])
        steps = held.sum(0) @ self.chain.log_steps
        joint, apart = (
            (nats - steps) / len(held)
            for nats in (sum(fit.nats for fit in fits), self._apart(links))
        )
        chain = Chain(final, self.rulebook, replace(self.stage, links=links))
        n_rows = min(_CALIBRATION_ROWS, 4 * len(self.cells), 4 * chain.block_rows())
        links = calibrate(chain, [fit.counts for fit in fits], n_rows, self.rng)
        # Predictors take two fifths of the time, and no sample or code needs them.
        seed = int(self.rng.integers(2**63))
        later = Deferred(on_as_many_threads(lambda: self._fit_predictors(make_rng(seed))))
        return Learnt(replace(self.stage, links=links, predictors=later), joint, apart)

    def _leaves(self, j: int) -> tuple[LabelLeaves | NumberLeaves, bool]:
        """A column's leaves, and whether it is smooth enough to do without them."""
        column, cells = self.density.columns[j], self.facts.cells[:, j]
        if j in self.density.layout.numbers:
            values, calendar = self.facts.once_a_person(j), self.rulebook.calendar(j)
            values = values[~np.isnan(values)]
            if not len(values):
                return NumberLeaves.bare(column), True
            leaves, gain = number_leaves(
                column, values, calendar.between(values) if calendar else None
            )
            fixed = self.rulebook.fixed(j, self.facts.cells, self.order)
            leaves = holding(leaves, column, cells, fixed)
            is_fine = self.facts.sizes[j] > 128 or not column.step
            return leaves, is_fine and gain < _SMOOTH_NATS and not column.masses
        possible = label_cells(column)
        labels = LabelLeaves(possible, Questions.halving(np.ones(1))).find(cells)
        counts = np.maximum(np.bincount(labels[labels >= 0], minlength=len(possible)), 0.3)
        order = label_order(labels, counts, self.association, j)
        return LabelLeaves(possible[order], Questions.halving(counts[order])), False

    def _forms(self, j: int, given: Array, is_chained: bool) -> list[Link]:
        """The untrained links to try for column j, given these columns. The smoothest is last."""
        reached, scale = np.isin(np.arange(self.d), given), self.chain.scales[j]
        fixed = self.rulebook.demands(j, self.facts.cells[:1000], reached, ~reached).value
        copies = find_copies(self.facts, j, given.tolist(), self.association.sums, fixed)
        link = replace(
            self.stage.links[j],
            over_code=False,
            copies=copies,
            has_blanks=is_chained and bool(self.blank_shares[j]),
        )
        forms = [link]
        if (
            is_chained
            and (fixed is None or np.isnan(fixed).mean() > 0.5)
            and (difference := self._difference(j, given))
        ):
            kept = [formula for formula in copies if formula.columns != [difference.column]]
            forms.append(replace(link, difference=difference, copies=kept))
        forms += [replace(link, over_code=True)] * int(self.is_smooth[j])
        return [
            replace(form, biases=np.zeros(len(form.questions(scale)) + form.n_extras))
            for form in forms
        ]

    def _difference(self, j: int, given: Array) -> Difference | None:
        """From the column on the same grid that this one keeps closest to, if it keeps close."""
        scales, some = self.chain.scales, self.cells[:500]
        grid, some = scales[j].grid, some[~np.isnan(some[:, j])]
        if (
            not grid.step
            or len(some) < 20
            or self.facts.sizes[j] < 30
            or self.density.columns[j].is_trait
            # A row that lands on a closed day is drawn again. Other calendars are too sparse.
            or ((calendar := self.rulebook.calendar(j)) and calendar.form != "weekday")
            or self.density.columns[j].masses
        ):
            return None
        others = [
            a
            for a in given.tolist()
            if scales[a].grid.step == grid.step
            and not (scales[a].grid.origin - grid.origin) % grid.step
            and not self.blank_shares[a]
        ]
        spreads = np.ptp(
            np.quantile(np.c_[some[:, j], some[:, [j]] - some[:, others]], [0.2, 0.8], axis=0),
            axis=0,
        )
        if not others or spreads[1:].min() >= _TIGHT / 2 * spreads[0]:
            return None
        a = others[int(spreads[1:].argmin())]
        column = Column("", "rounded", "float", step=grid.step)
        cells = self.facts.cells
        differences = grid.nearest(cells[:, j]) - grid.nearest(cells[:, a])
        differences = column.snap(differences[~np.isnan(differences)])
        return Difference(a, number_leaves(column, differences, grid=ValueGrid(grid.step, 0.0))[0])

    def _fit_links(self) -> list[Fitted]:
        order, places = self.stage.order, np.argsort(self.stage.order)
        given = [order[: places[j]] for j in range(self.d)]
        return self._fit_all(
            given,
            True,
            lambda chain, span: chain.settings(self.cells[span]),
            min(self.chain.block_rows(), 2048),
            self.rng,
        )

    def _fit_predictors(self, rng: np.random.Generator) -> list[Link]:
        n = len(self.cells)
        shares = rng.exponential(_HIDDEN_SHARE, n) * (rng.random(n) < _HIDING_SHARE)
        is_hidden = (rng.random((n, self.d), np.float32) < shares[:, None]) & (
            self.blank_shares < predictors.OFTEN_BLANK
        )

        def settings(chain: Chain, span: slice) -> Iterable[tuple[int, Setting]]:
            context = predictors.Context(
                chain, np.where(is_hidden[span], np.nan, self.cells[span]), True
            )
            return ((j, context.setting(j)) for j in range(self.d))

        given = [np.delete(np.arange(self.d), j) for j in range(self.d)]
        block_rows = predictors.block_rows(self.chain, len(self.density.layout.numbers))
        return [fit.link for fit in self._fit_all(given, False, settings, block_rows, rng)]

    def _fit_all(
        self,
        given: list[Array],
        is_chained: bool,
        settings: Callable[[Chain, slice], Iterable[tuple[int, Setting]]],
        block_rows: int,
        rng: np.random.Generator,
    ) -> list[Fitted]:
        forms = parallel_map(lambda j: self._forms(j, given[j], is_chained), range(self.d))
        bins = np.empty((2 * self.d, len(self.cells)), np.uint8)

        def look(block: tuple[Chain, slice]) -> dict[int, list[Evidence]]:
            chain, span = block
            is_held, found = np.arange(span.start, span.stop) >= self.n_train, {}
            for j, setting in settings(chain, span):
                found[j] = [
                    Evidence.of(Outlook(form, setting), self.cells[span, j], is_held)
                    for form in forms[j]
                ]
            bins[:, span] = setting.bins[:, :-HINTS].T
            return found

        blocks, seeds = parallel_map(look, self._blocks(block_rows)), rng.spawn(self.d)
        has_second = [
            is_chained
            and isinstance(scale, NumberScale)
            and bool(
                scale.day or np.median(blocks[0][j][0].hints[:, 1]) < spread_bins(np.array(_TIGHT))
            )
            for j, scale in enumerate(self.chain.scales)
        ]

        def fit(j: int) -> Fitted:
            columns = given[j][
                np.argsort(-self.association.shared[j, given[j]], kind="stable")[:_CANDIDATES]
            ]
            columns = np.r_[columns, [self.d + a for a in columns if has_second[a]]].astype(int)
            is_coarse = not is_chained and isinstance(self.chain.scales[j], NumberScale)
            learners, most_corrected = [], _COARSE_QUESTIONS if is_coarse else _FINE_QUESTIONS
            for form, *parts in zip(forms[j], *(block.pop(j) for block in blocks), strict=True):
                evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
                learner = LinkLearner(
                    form,
                    self.chain.scales[j],
                    evidence,
                    *self._features(j, form, columns, bins, evidence.hints),
                    self.n_train,
                    self.clear,
                    most_corrected,
                    _CHAIN_CAUTION if is_chained else 1.0,
                )
                learners.append(learner)
            advance(1)
            return fit_best(learners, seeds[j])

        # The longest jobs go first, so that the threads finish together.
        jobs = sorted(
            range(self.d), key=lambda j: -len(given[j]) * len(forms[j]) * self.facts.entropies[j]
        )
        with progress("Trees", self.d) as advance:
            fits = dict(zip(jobs, parallel_map(fit, jobs), strict=True))
        return [fits[j] for j in range(self.d)]

    def _blocks(self, most_rows: int) -> Iterator[tuple[Chain, slice]]:
        for chain, (start, stop) in zip(self.chains, itertools.pairwise(self.starts), strict=True):
            for span in spans(stop - start, most_rows):
                yield chain, slice(start + span.start, start + span.stop)

    def _features(
        self, j: int, link: Link, columns: Array, bins: Array, hints: Array
    ) -> tuple[BinnedRows, Array]:
        """What a link's trees see, and where a setting's bins have each feature."""
        scales, own = self.chain.scales, self.chain.scales[j]
        sizes = [scales[a].n_bins if a < self.d else HINT_BINS for a in columns]
        sizes += [max(own.n_bins, HINT_BINS), HINT_BINS, *[own.n_bins] * len(link.copies)]
        used = len(sizes) - len(columns)
        is_label = [
            isinstance(scales[a], LabelScale) if a < self.d else bool(scales[a - self.d].day)
            for a in columns
        ]
        features = BinnedRows(
            np.ascontiguousarray(np.c_[bins[columns].T, hints[:, :used]]),
            np.cumsum([0, *sizes]),
            np.array(is_label + [False] * used),
        )
        return features, np.r_[columns, 2 * self.d + np.arange(used)]

    def _apart(self, links: list[Link]) -> float:
        """The nats of the held-out cells, each taken alone."""
        held, total = self.cells[self.n_train :], 0.0
        for j, (link, scale) in enumerate(zip(links, self.chain.scales, strict=True)):
            values = held[:, j][~np.isnan(held[:, j])]
            if link.over_code and isinstance(scale, NumberScale):
                z, log_slopes = scale.warp.with_log_slopes(held[:, j])
                warped = self.density.mixture.log_marginal(self.density.layout.numbers.index(j), z)
                total += (warped + log_slopes).sum() + len(values) * self.chain.log_steps[j]
                continue
            leaves, counts = (
                scale.leaves.find(scale.grid.nearest(values)),
                scale.leaves.questions.counts,
            )
            # Each row is left out of its own leaf's count.
            total += np.log(np.maximum(counts[leaves[leaves >= 0]] - 1, 0.5) / counts.sum()).sum()
            if isinstance(scale, NumberScale):
                _, own, _, density = scale.leaves.place(leaves, *scale.grid.cell(values))
                total += np.log(np.maximum(np.where(own > 0, own, density), 1e-30)).sum()
        return total
