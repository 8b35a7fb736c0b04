"""A column as a few yes-or-no questions, each of which halves the leaves that are still open."""

import heapq
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import exp64, log64
from infomax.core.scratch import scratch
from infomax.core.simd import RUN64, add_up, load, zeros
from infomax.core.state import record
from infomax.density.mixture.forecasts import Forecast, enter
from infomax.density.mixture.student import WORK_ROWS, masses
from infomax.density.trees.forest import UNIT

# The mixture's log-odds count up to these. Of a label it is often too sure, and trees move by a few
# units at most. A number's tails are heavy already, and a lower limit would scatter stray values.
_SUREST_LABEL, _SUREST_NUMBER = 7.0, 14.0
_MOST_BINS = 255


@record
class Questions:
    """Question q asks whether the leaf is at least `splits[q]`. The most often asked come first."""

    splits: Array
    children: Array  # (questions, 2): what is asked after no and after yes, or -1.
    counts: Array  # (leaves,) training rows, and never zero.

    @staticmethod
    def halving(counts: Array) -> "Questions":
        totals = np.r_[0, np.cumsum(counts)]
        splits: list[int] = []
        children = np.full((len(counts) - 1, 2), -1)
        waiting = [(0.0, 0, len(counts), 0, 0)] if len(counts) > 1 else []
        while waiting:
            _, first, last, parent, side = heapq.heappop(waiting)
            if splits:
                children[parent, side] = len(splits)
            splits.append(cut := middle(totals, first, last))
            for side, (low, high) in enumerate([(first, cut), (cut, last)]):
                if high - low > 1:
                    entry = (totals[low] - totals[high], low, high, len(splits) - 1, side)
                    heapq.heappush(waiting, entry)
        return Questions(np.array(splits, np.int64), children, counts.astype(float))

    def __len__(self) -> int:
        return len(self.splits)

    @cached_property
    def spans(self) -> Array:
        """(questions, 2): the first leaf that each concerns, and the one after its last."""
        spans = np.tile([0, len(self.counts)], (len(self), 1))
        for q, (no, yes) in enumerate(self.children.tolist()):
            if no >= 0:
                spans[no] = spans[q, 0], self.splits[q]
            if yes >= 0:
                spans[yes] = self.splits[q], spans[q, 1]
        return spans

    @cached_property
    def shares_below(self) -> Array:
        return np.r_[0, np.cumsum(self.counts)] / self.counts.sum()

    @cached_property
    def answer_counts(self) -> Array:
        """(2, questions): the rows that said no and yes."""
        totals = np.r_[0, np.cumsum(self.counts)]
        return np.diff(totals[[self.spans[:, 0], self.splits, self.spans[:, 1]]], axis=0)

    @cached_property
    def depths(self) -> Array:
        """How many questions lead to each leaf."""
        first, last = (np.bincount(ends, minlength=len(self.counts) + 1) for ends in self.spans.T)
        return np.cumsum(first - last)[:-1]

    def bins(self, fewest_rows: int) -> Array:
        """Each leaf's bin: what the questions that are asked of enough rows can tell apart."""
        asked = min(np.count_nonzero(self.answer_counts.sum(0) >= fewest_rows), _MOST_BINS - 2)
        return np.cumsum(np.bincount(self.splits[:asked], minlength=len(self.counts)))


def middle(totals: Array, first: int, last: int) -> int:
    """The cut strictly between `first` and `last` that best halves the running totals."""
    half = (totals[first] + totals[last]) / 2
    cut = min(max(int(totals.searchsorted(half)), first + 1), last - 1)
    return cut - (cut > first + 1 and half - totals[cut - 1] < totals[cut] - half)


class Odds(NamedTuple):
    """For a block of rows, all that decides the answers.

    An answer's log-odds are `trust` times the mixture's, plus its bias, plus its correction.
    """

    forecast: Forecast
    cuts: Array  # (leaves - 1, 1) warped numbers, or (leaves - 1, K) the labels' mass below.
    trust: Array  # (rows,)
    heed: Array  # (rows,) the share of the bias and the correction that counts: all, as a rule.
    biases: Array  # (questions,)
    corrections: Array  # (rows, at least `corrected`) in whole units.
    corrected: int  # How many of the questions have corrections.
    allowed: Array  # (rows or 1, leaves + 1) running counts of the leaves that rules leave open.
    escape: float  # The chance of a leaf drawn by frequency alone, so that none is impossible.


class Descent(NamedTuple):
    """Where rows ended."""

    leaves: Array
    masses: Array  # (3, rows): the probability below the leaf, in it and above it.
    edges: Array  # (4, rows): the mixture's mass below and above the leaf's start, and its end.
    path: Array  # Row after row, the questions that were asked.
    path_logits: Array  # The log-odds of yes for each, or NaN if a rule answered it.


def descend(
    questions: Questions,
    odds: Odds,
    leaves: Array | None = None,
    tails: Array | None = None,
    keep_path: bool = False,
) -> Descent:
    """Go to these leaves, or to those that hold these `tails`. A blank is leaf -1, or NaN.

    A negative tail is minus the mass below a point, and a positive one the mass above it.
    """
    n = len(odds.trust)
    leaves = np.full(n, -1) if leaves is None else np.ascontiguousarray(leaves, np.int64)
    steps = questions.depths[leaves[leaves >= 0]].sum() if keep_path else 0
    path, path_logits = np.empty(steps, np.int16), np.empty(steps, np.float32)
    found = Descent(leaves, np.full((3, n), np.nan), np.full((4, n), np.nan), path, path_logits)
    tails = np.full(n, np.nan) if tails is None else np.ascontiguousarray(tails)
    _descend(questions.splits, questions.children, questions.shares_below, odds, tails, found)
    return found


@kernel
def _descend(
    splits: Array, children: Array, shares: Array, odds: Odds, tails: Array, found: Descent
) -> None:
    forecast, cuts, trust, heed, biases, corrections, corrected, allowed, escape = odds
    leaves, leaf_masses, edges, path, path_logits = found
    work, step = scratch((WORK_ROWS, forecast.parts.shape[2])), 0
    is_label = forecast.parts.shape[1] == 1
    surest = _SUREST_LABEL if is_label else _SUREST_NUMBER
    for i in range(len(leaves)):
        leaf, tail = leaves[i], tails[i]
        if leaf < 0 and math.isnan(tail):
            continue
        rule, count = min(i, len(allowed) - 1), 0
        if trust[i] and not is_label:
            count = enter(forecast, i, work)
        q, first, last = 0 if len(splits) else -1, 0, len(shares) - 1
        below, own, above = 0.0, 1.0 - escape, 0.0
        start_below, start_above, end_below, end_above = 0.0, 1.0, 1.0, 0.0
        while q >= 0:
            cut, lower, upper, mixed = splits[q], 0.0, 0.0, 0.0
            if trust[i]:
                if is_label:
                    summed = zeros(work)
                    for k in range(0, cuts.shape[1], RUN64):
                        summed += load(forecast.parts, (i, 0, k)) * load(cuts, (cut - 1, k))
                    lower = add_up(summed)
                    upper = 1.0 - lower
                else:
                    curve = forecast.curves[forecast.which[i]]
                    lower, upper, _, _, boost = masses(work, count, curve, cuts[cut - 1, 0])
                    if boost != 1.0:
                        lower, upper = (0.0, 1.0) if lower < upper else (1.0, 0.0)
                no = lower - start_below if lower < 0.5 else start_above - upper
                yes = end_below - lower if end_below < 0.5 else upper - end_above
                mixed = log64(max(yes, 1e-100) / max(no, 1e-100))
                mixed = min(max(mixed, -surest), surest)
            learnt = biases[q] + (UNIT * corrections[i, q] if q < corrected else 0.0)
            logit = trust[i] * mixed + heed[i] * learnt
            yes = exp64(logit)
            no = 1.0 / (1.0 + yes)
            yes *= no
            can_no = allowed[rule, cut] > allowed[rule, first]
            can_yes = allowed[rule, last] > allowed[rule, cut]
            if can_no != can_yes:
                no, yes, logit = 1.0 * can_no, 1.0 * can_yes, np.nan
            if step < len(path):
                path[step], path_logits[step] = q, logit
                step += 1
            if leaf >= 0:
                is_yes = cut <= leaf
            elif tail < 0:
                is_yes = -tail >= below + own * no + escape * shares[cut]
            else:
                is_yes = tail < above + own * yes + escape * (1.0 - shares[cut])
            if is_yes:
                below, own, first = below + own * no, own * yes, cut
                start_below, start_above = lower, upper
            else:
                above, own, last = above + own * yes, own * no, cut
                end_below, end_above = lower, upper
            q = children[q, np.int64(is_yes)]
        leaves[i] = first
        leaf_masses[0, i] = below + escape * shares[first]
        leaf_masses[1, i] = own + escape * (shares[last] - shares[first])
        leaf_masses[2, i] = above + escape * (1.0 - shares[last])
        edges[0, i], edges[1, i] = start_below, start_above
        edges[2, i], edges[3, i] = end_below, end_above
