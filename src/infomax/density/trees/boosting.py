"""Learning the odds of one column's questions: biases, and then boosted trees."""

import math
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array, f32
from infomax.core.compilation import kernel
from infomax.core.elementary import exp32, log32, lowest_bit
from infomax.core.scratch import scratch, zeroed
from infomax.core.simd import RUN32, aligned, load, repeat, store, zeros
from infomax.density.trees.forest import UNIT, Forest
from infomax.density.trees.growth import (
    CURVATURE,
    MOST_LEAVES,
    BinnedRows,
    GrownTree,
    Workspace,
    grow,
)

_RATE = 0.35  # Of each Newton step. Less fits a little better, and takes more trees.
_REFIT_RATE = 0.39  # The held-out rows then join in, and more rows bear longer steps.
_RIDGE = 1.5  # Curvature that pulls each side of a split towards its parent, at a caution of 1.
_DOUBT = f32(2)  # A step that gains only this chi-squared is halved.
_SIZES = (MOST_LEAVES, 10, 3)  # Held-out rows choose how many of each tree's splits are kept.
_MOST_TREES = 200
_STRETCH_PRIOR = 30.0  # Curvature that keeps the trees at their own size, against noise.
# Boosting stops once this many trees together gain less than this many nats a held-out row.
_PATIENCE, _LEAST_GAIN = 6, 5e-4
_TRIAL, _PROMISE = 3, 1.0  # If so many first trees gain fewer nats in all, no more are grown.
# A question with more curvature than this counts for less in choosing splits, lest the first few
# questions decide them all.
_AMPLE = 300.0
# With twice as many rows or more, trees take turns at parts of them, unless answers are so sure
# that a part would hold too few surprises.
_ROWS_A_TREE, _CURVATURE_A_TREE = 14_000, 7000


class Answers(NamedTuple):
    """Each time that a question was asked of a row, in the order of the rows."""

    rows: Array  # uint32
    questions: Array  # uint16
    said: Array  # float32: 1 for yes.
    logits: Array  # float32: the log-odds of yes so far.

    def take(self, which: slice | Array) -> "Answers":
        return Answers(*(values[which] for values in self))

    def parted(self, n_train: int) -> tuple["Answers", "Answers"]:
        """Those of the training rows, which come first, and those of the held-out ones."""
        cut = self.rows.searchsorted(np.uint32(n_train))
        return self.take(slice(cut)), self.take(slice(cut, None))

    def renumbered(self, places: Array) -> "Answers":
        """With each question at its new place, and without those whose place is -1."""
        kept = Answers(*map(np.empty_like, self))
        return kept.take(slice(_renumber(self, places, kept)))

    def tally(self, size: int) -> Array:
        """(2, questions): the noes and the yeses."""
        sums = self.sums(np.array([1 - self.said, self.said]), None, 1, size)
        return sums[0].T.astype(float)

    def slopes(self, out: Array | None = None) -> Array:
        """(2, answers): the gradient and the curvature of the log likelihood."""
        out = np.empty((2, len(self.rows)), f32) if out is None else out
        _slopes(self.said, self.logits, out)
        return out

    def sums(self, slopes: Array, leaves: Array | None, count: int, size: int) -> Array:
        """(leaves, questions, 2). Without `leaves`, all the rows are in one."""
        sums = np.zeros((count, size, 2), f32)
        _sum_by_leaf(self, slopes, self._one_leaf() if leaves is None else leaves, sums)
        return sums

    def move(self, leaves: Array | None, values: Array) -> None:
        """Add (leaves, questions) corrections to the logits."""
        _move(self, self._one_leaf() if leaves is None else leaves, values.astype(f32, copy=False))

    def _one_leaf(self) -> Array:
        return np.zeros(int(self.rows[-1:].sum()) + 1, np.uint8)

    def loss(self) -> float:
        return _loss(self.said, self.logits)


def fit_biases(answers: Answers, n_fitted: int, start: Array, imagined: Array) -> Array:
    """The biases with which the first rows, and (2, questions) imagined answers, are expected to
    say yes as often as they did. They are added to all the logits."""
    fitted, size, biases = answers.parted(n_fitted)[0], len(start), start.copy()
    (noes, yeses), step, slopes = fitted.tally(size), start, None
    wanted = np.log((yeses + imagined[1]) / (noes + imagined[0]))
    for _ in range(4):
        answers.move(None, step[None])
        gradient, curvature = fitted.sums(slopes := fitted.slopes(slopes), None, 1, size)[0].T
        expected = np.maximum([noes + gradient, yeses - gradient], 1e-6)
        # Newton's step on the logit of the mean, which is exact for rare or equal odds.
        slope = np.clip(curvature * (1 / expected).sum(0), 0.25, 1)
        step = np.clip((wanted - np.log(expected[1] / expected[0])) / slope, -4, 4) * (
            curvature > 0
        )
        biases += step
        if np.abs(step).max(initial=0) < 0.05:
            break
    answers.move(None, step[None])
    return biases


class Boosted(NamedTuple):
    trees: list[GrownTree]
    stretch: float  # Stopping early leaves effects short, by a factor that held-out rows tell.
    gains: Array  # Nats of the held-out rows: in all, and where counted.
    ridge: float = _RIDGE

    @staticmethod
    def nothing() -> "Boosted":
        return Boosted([], 1.0, np.zeros(2))


def boost(
    features: BinnedRows,
    answers: Answers,
    n_train: int,
    width: int,
    is_counted: Array,
    rng: np.random.Generator,
    caution: float = 1.0,
) -> Boosted:
    """Trees while they help the held-out rows. With more `caution`, few rows decide less."""
    train, held = answers.parted(n_train)
    n, is_counted = len(features.bins), is_counted[len(train.rows) :]
    if not len(train.rows) or not len(held.rows):
        return Boosted.nothing()
    slopes = train.slopes()
    sketches, leaves = aligned((n_train, RUN32), f32), np.empty(n, np.uint8)
    asked = train.rows[np.r_[True, train.rows[1:] != train.rows[:-1]]]
    curvatures = train.sums(slopes, None, 1, width)[0, :, 1]
    scales = (1 + curvatures / _AMPLE) ** -0.5
    work = Workspace.of(features, caution / _lanes_in_use(curvatures * scales**2))
    ridge = caution * _RIDGE
    n_parts = max(min(len(asked) // _ROWS_A_TREE, int(curvatures.sum() / _CURVATURE_A_TREE)), 1)
    parts = [
        (train.take(slice(*train.rows.searchsorted([rows[0], rows[-1] + 1]))), rows)
        for rows in np.array_split(asked, n_parts)
    ]

    def held_losses() -> tuple[float, float]:
        loss = held.loss()
        return loss, loss if is_counted.all() else held.take(is_counted).loss()

    trees: list[GrownTree] = []
    losses, records = [held_losses()], np.zeros(len(_SIZES))
    start = best_logits = held.logits.copy()
    while len(trees) < _MOST_TREES:
        part, rows = parts[len(trees) % len(parts)]
        _sketch(part, slopes := part.slopes(), _mixer(scales, rng), sketches)
        tree = grow(features, sketches, rows.copy(), work)
        _find_leaves(features, tree.masks, leaves)
        sums = part.sums(slopes, leaves, len(tree.parents), width)
        options = [_newton(sums, tree, size, _RATE, ridge) for size in _SIZES]
        # The last few trees choose the size. A tree that chose its own would gain by luck.
        latest = np.array([_loss_after(held, leaves, values) for values in options])
        best, records = int((records if trees else latest).argmin()), 0.6 * records + latest
        trees.append(tree.pruned(_SIZES[best]))
        answers.move(leaves, options[best])
        losses.append(held_losses())
        best_logits = held.logits.copy() if losses[-1] == min(losses) else best_logits
        recent = [loss for loss, _ in losses[-1 - _PATIENCE :]]
        if len(recent) > _PATIENCE and recent[0] - min(recent[1:]) < _LEAST_GAIN * (n - n_train):
            break
        if len(trees) == _TRIAL and losses[0][0] - min(losses)[0] < _PROMISE:
            break
    count, moved = losses.index(min(losses)), best_logits - start
    gradients, curvatures = held._replace(logits=best_logits).slopes()
    stretch = 1 + float(gradients @ moved / (curvatures @ moved**2 + _STRETCH_PRIOR))
    return Boosted(trees[:count], stretch, np.subtract(losses[0], losses[count]), ridge)


class Tree(NamedTuple):
    masks: Array  # (bins,) the leaves that each allows.
    values: Array  # (leaves, questions)

    def times(self, weight: float | Array) -> "Tree":
        return Tree(self.masks, weight * self.values)


def refit(features: BinnedRows, answers: Answers, boosted: Boosted, width: int) -> list[Tree]:
    """The trees with corrections learnt from all the rows, whose logits they move."""
    leaves, slopes = np.empty(len(features.bins), np.uint8), np.empty((2, len(answers.rows)), f32)
    trees, start = [], answers.logits.copy()
    for tree in boosted.trees:
        _find_leaves(features, tree.masks, leaves)
        sums = answers.sums(answers.slopes(slopes), leaves, len(tree.parents), width)
        answers.move(leaves, values := _newton(sums, tree, MOST_LEAVES, _REFIT_RATE, boosted.ridge))
        trees.append(Tree(tree.masks, values).times(boosted.stretch))
    answers.logits[:] += f32(boosted.stretch - 1) * (answers.logits - start)
    return trees


def forest_of(trees: list[Tree], features: BinnedRows, columns: Array) -> Forest:
    """`columns` are the features' places."""
    if not trees:
        return Forest.empty()
    masks, values = zip(*trees, strict=True)
    parts = np.split(np.stack(masks, axis=1), features.starts[1:-1])
    used = [f for f, part in enumerate(parts) if (part != part[0]).any()] or [0]
    return Forest(
        columns[used],
        np.cumsum([0, *(len(parts[f]) for f in used)])[:-1],
        np.concatenate([parts[f] for f in used]),
        np.cumsum([0, *map(len, values)])[:-1],
        np.rint(np.concatenate(values) / UNIT).astype(np.int16),
    )


def _lanes_in_use(weights: Array) -> float:
    """The effective number of a sketch's lanes, given each question's weight in it."""
    shares = (weights + 1e-9) / (weights + 1e-9).sum()
    return 1 / float(shares @ shares + (len(weights) > CURVATURE) / CURVATURE)


def _mixer(scales: Array, rng: np.random.Generator) -> Array:
    """(questions, lanes): a lane for each question if they are few, and otherwise random signs."""
    mixer = np.eye(len(scales), RUN32, dtype=f32)
    if len(scales) > CURVATURE:
        mixer[:] = np.where(rng.random(mixer.shape, f32) < 0.5, -1, 1) / math.sqrt(CURVATURE)
    mixer[:, CURVATURE] = scales
    return mixer * scales[:, None].astype(f32)


def _loss_after(answers: Answers, leaves: Array, values: Array) -> float:
    moved = answers._replace(logits=answers.logits.copy())
    moved.move(leaves, values)
    return moved.loss()


def _newton(sums: Array, tree: GrownTree, size: int, rate: float, ridge: float) -> Array:
    """Each leaf's corrections, as if the tree had stopped at this many leaves."""
    values = np.zeros(sums.shape[:2], f32)
    _step_down(sums.copy(), np.empty_like(sums), tree.parents, size, f32(rate), f32(ridge), values)
    return values


@kernel
def _step_down(
    sums: Array, stayed: Array, parents: Array, size: int, rate: float, ridge: float, values: Array
) -> None:
    """Each side of each split takes a Newton step from its parent's value, shrunk if it is weak."""
    count, width = values.shape
    for leaf in range(count - 1, 0, -1):
        for q in range(width):
            for term in range(2):
                stayed[leaf, q, term] = sums[parents[leaf], q, term]
                sums[parents[leaf], q, term] += sums[leaf, q, term]
    for leaf in range(count):
        parent = parents[leaf]
        for side in range(2 if leaf else 1):
            totals, target = (stayed, parent) if side else (sums, leaf)
            for q in range(width):
                start = values[parent, q]
                pull, stiffness = (
                    totals[leaf, q, 0] - totals[leaf, q, 1] * start,
                    totals[leaf, q, 1] + ridge,
                )
                sure = f32(leaf < size) * pull * pull / (pull * pull + _DOUBT * stiffness)
                values[target, q] = start + sure * pull / stiffness
    for leaf in range(count):
        for q in range(width):
            step = rate * min(max(values[leaf, q], f32(-4)), f32(4))
            values[leaf, q] = np.rint(step * f32(1 / UNIT)) * f32(UNIT)


@kernel
def _slopes(said: Array, logits: Array, out: Array) -> None:
    for e in range(len(said)):
        chance = f32(1) / (f32(1) + exp32(-logits[e]))
        out[0, e], out[1, e] = said[e] - chance, chance * (f32(1) - chance)


@kernel
def _loss(said: Array, logits: Array) -> float:
    total = 0.0
    for e in range(len(said)):
        total += log32(f32(1) + exp32((f32(1) - f32(2) * said[e]) * logits[e]))
    return total


@kernel
def _sketch(answers: Answers, slopes: Array, mixer: Array, sketches: Array) -> None:
    picks = zeroed((2, RUN32), f32)
    for lane in range(RUN32):
        picks[np.int64(lane == CURVATURE), lane] = 1
    of_gradient, of_curvature = load(picks, (0, 0)), load(picks, (1, 0))
    total, previous = zeros(mixer), np.uint32(0)
    for e in range(len(answers.rows)):
        row = answers.rows[e]
        both = of_gradient * repeat(slopes, (0, e)) + of_curvature * repeat(slopes, (1, e))
        total = total * f32(row == previous) + both * load(mixer, (answers.questions[e], 0))
        store(sketches, (row, 0), total)
        previous = row


@kernel
def _find_leaves(features: BinnedRows, masks: Array, leaves: Array) -> None:
    bins, starts, _ = features
    allowed = scratch(len(bins), np.uint32)
    for i in range(len(bins)):
        allowed[i] = 0xFFFFFFFF
    for f in range(bins.shape[1]):
        is_used, start = False, np.uint64(starts[f])
        for b in range(starts[f], starts[f + 1]):
            is_used |= masks[b] != masks[start]
        for i in range(len(bins) if is_used else 0):
            allowed[i] &= masks[start + bins[i, f]]
    for i in range(len(bins)):
        leaves[i] = lowest_bit(allowed[i])


@kernel
def _sum_by_leaf(answers: Answers, slopes: Array, leaves: Array, sums: Array) -> None:
    for e in range(len(answers.rows)):
        leaf, q = leaves[answers.rows[e]], answers.questions[e]
        sums[leaf, q, 0] += slopes[0, e]
        sums[leaf, q, 1] += slopes[1, e]


@kernel
def _move(answers: Answers, leaves: Array, values: Array) -> None:
    for e in range(len(answers.rows)):
        answers.logits[e] += values[leaves[answers.rows[e]], answers.questions[e]]


@kernel
def _renumber(answers: Answers, places: Array, kept: Answers) -> int:
    count = np.uint64(0)
    for e in range(len(answers.rows)):
        place = places[answers.questions[e]]
        kept.rows[count], kept.questions[count] = answers.rows[e], max(place, 0)
        kept.said[count], kept.logits[count] = answers.said[e], answers.logits[e]
        count += np.uint64(place >= 0)
    return int(count)
