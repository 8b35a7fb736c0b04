"""Fitting one link to what the rows show about its column."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array, f32
from infomax.density.trees import boosting
from infomax.density.trees.boosting import Answers, Boosted, Tree
from infomax.density.trees.effects import Effect, fit_weights, main_effects
from infomax.density.trees.evidence import Evidence
from infomax.density.trees.growth import BinnedRows
from infomax.density.trees.links import Link
from infomax.density.trees.scales import NumberScale, Scale

_TRUST_ROWS = 6000  # Enough training rows to compare starts by.
# Trees take over some of what the mixture knows, and two opinions are better than one.
_TRUST_KEPT = 0.9
# Nats of curvature that pull trust towards all of it, against noise in few rows.
_TRUST_PRIOR = 20.0
_EFFECT_ROWS = 20_000  # With more, what trees leave of an effect is slight.
_EFFECT_QUESTIONS = 8  # Of a label, each with effects of its own.
_FEWEST_ASKED = 20  # Of a question that trees correct.
_ROWS_FOR_MIXTURE = 100  # Imagined at each question over the code, to say that it is already even.


class Fitted(NamedTuple):
    link: Link
    nats: float  # Of the held-out values, in all.
    counts: Array  # (2, questions): the noes and yeses that were seen or imagined.


class LinkLearner:
    """The first `n_train` rows are learnt from, and the rest decide how much.

    A part of the link is kept only if it gains `clear` nats over all of those.
    """

    def __init__(
        self,
        link: Link,
        scale: Scale,
        evidence: Evidence,
        features: BinnedRows,
        columns: Array,
        n_train: int,
        clear: float,
        most_corrected: int,
        caution: float,
    ) -> None:
        self.link, self.evidence, self.n_train, self.clear = link, evidence, n_train, clear
        self.features, self.columns = features, columns
        self.caution, self.is_number = caution, isinstance(scale, NumberScale)
        self.questions = questions = link.questions(scale)
        self.answers, size = evidence.answers(questions), len(questions)
        counts = np.c_[questions.answer_counts, np.ones((2, link.n_extras))]
        if link.has_blanks:  # Even odds would double a rare blank.
            counts[:, -1] = self.answers.tally(counts.shape[1])[:, -1] + 0.1
        self.frequencies, self.imagined = np.log(counts[1] / counts[0]), counts / counts.sum(0)
        self.corrected = min(int((counts[:, :size].sum(0) >= _FEWEST_ASKED).sum()), most_corrected)
        is_tail = np.zeros(len(self.frequencies), bool)
        if link.over_code:
            self.imagined[:, :size] *= _ROWS_FOR_MIXTURE
            self.corrected = size
        elif isinstance(scale, NumberScale):
            # No training row lies in a tail, so only imagined ones keep it possible.
            for side, split in enumerate((1, size)):
                self.imagined[side, :size][questions.splits == split] = questions.counts[-side]
                is_tail[:size] |= questions.splits == split
        self.width = self.corrected + link.n_extras
        # Where the forest has each question, or -1.
        self.places = np.r_[np.arange(size), np.arange(self.corrected, self.width)]
        self.places[self.corrected : size] = self.places[is_tail] = -1
        # Less than this is not worth the time that the mixture adds to every query.
        self.slight = self.clear + 0.002 * (len(evidence.leaves) - n_train)

        within = evidence.within.sum(0)
        can_follow = bool(within[1] - within[0] > self.slight)
        self.trust = self._choose_trust(can_follow)
        self.follows = bool(self.trust and can_follow)
        self.started = self._start(self.answers, _TRUST_KEPT * self.trust, n_train)[0]
        self.nats = within[int(self.follows)] - self._held_loss(self.started)
        self.boosted = Boosted.nothing()

    @property
    def is_plain(self) -> bool:
        return self._leaves_plain(self.nats)

    def _leaves_plain(self, nats: float) -> bool:
        """The mixture's own shape is smooth, and yields only to a wide lead."""
        return bool(nats < self._plain_nats + 2 * self.clear)

    @property
    def merit(self) -> float:
        nats = self._plain_nats if self.is_plain else self.nats
        return nats + 2 * self.clear * self.link.over_code

    def boost(self, rng: np.random.Generator) -> None:
        if len(self.columns) <= 2:  # The forecast alone is all that the first column has.
            return
        started = self.started.renumbered(self.places)
        is_density = started.questions != self.width - self.link.has_blanks
        boosted = boosting.boost(
            self.features, started, self.n_train, self.width, is_density, rng, self.caution
        )
        whole, of_density = boosted.gains
        # Where the mixture stays as it is, trees tell only of blanks.
        if whole - of_density * self._leaves_plain(self.nats + of_density) > self.clear:
            self.boosted, self.nats = boosted, self.nats + of_density

    def finish(self) -> Fitted:
        """The link, learnt from all the rows."""
        link, features, columns, boosted = self.link, self.features, self.columns, self.boosted
        trust, nats = self.trust * (_TRUST_KEPT if boosted.trees else 1), self.nats
        started, biases = self._start(self.answers, trust, len(self.evidence.leaves))
        counts = self.imagined + started.tally(len(biases))
        corrected = started.renumbered(self.places)
        trees, size = boosting.refit(features, corrected, boosted, self.width), len(self.questions)
        effects = self._effects(features, len(columns) - 2 - len(link.copies), corrected)
        added = []
        if effects or (trust and trees):
            started.logits[self.places[started.questions] >= 0] = corrected.logits
            steps, shifts = self._weigh(started, bool(trust), effects)
            trust, biases = trust + float(steps[0]), biases + shifts
            added = [e.tree.times(step) for e, step in zip(effects, steps[1:], strict=True)]
        if self.is_plain:
            counts[:, :size], nats = 0, self._plain_nats
            biases[:size] = self.frequencies[:size] if added else 0
            trees = self._of_blanks_alone(trees, keep_width=bool(added))
        if not trees and (self.is_plain or not (trust or added)):
            counts[:] = 0  # Odds that are the same in every row need no calibration.
        forest = boosting.forest_of(trees + added, features, columns)
        link = replace(link, trust=trust, follows=self.follows, biases=biases, forest=forest)
        return Fitted(replace(link, is_learnt=True), float(nats), counts)

    @cached_property
    def _plain_nats(self) -> float:
        """Of the held-out values under the mixture as it is, if the link could leave it so."""
        if not self.link.over_code or self.link.copies:
            return -np.inf
        held, shares = self.evidence.leaves[self.n_train :], np.diff(self.questions.shares_below)
        return float(self.evidence.within[:, 0].sum() + np.log(shares[held[held >= 0]]).sum())

    def _of_blanks_alone(self, trees: list[Tree], keep_width: bool) -> list[Tree]:
        size = len(self.questions)
        if not self.link.has_blanks:
            return []
        if keep_width:
            return [tree.times(np.arange(self.width) >= size) for tree in trees]
        return [tree._replace(values=tree.values[:, size:]) for tree in trees]

    def _choose_trust(self, can_follow: bool) -> float:
        """The lowest point of a parabola through the held-out losses at none, half and all.

        A mixture that can be followed inside the leaves is worth its time whatever it gains here.
        """
        if self.link.over_code or self.link.difference or not len(self.questions):
            return 0.0
        some = self.answers.parted(max(self.n_train - _TRUST_ROWS, 0))[1]
        none, half, whole = (
            self._held_loss(self._start(some, trust, self.n_train)[0]) for trust in (0.0, 0.5, 1.0)
        )
        bend = 4 * max(whole + none - 2 * half, 1e-9)
        best = float(
            np.clip((bend / 2 - (whole - none) + _TRUST_PRIOR) / (bend + _TRUST_PRIOR), 0, 1)
        )
        if can_follow:
            return max(best, 0.05)
        return best if none - min(half, whole) > self.slight and best > 0.05 else 0.0

    def _effects(self, features: BinnedRows, count: int, answers: Answers) -> list[Effect]:
        if len(features.bins) > _EFFECT_ROWS:
            return []
        directions = np.eye(min(self.corrected, _EFFECT_QUESTIONS), self.width)
        if self.is_number:
            # A shift of the whole number moves each question by the share of rows that it concerns.
            ends = self.questions.shares_below[self.questions.spans[: self.corrected]]
            directions = np.pad(np.diff(ends).T, [(0, 0), (0, self.link.n_extras)])
        return main_effects(features, count, answers, directions, 4 * self.clear)

    def _weigh(
        self, answers: Answers, is_trusted: bool, effects: list[Effect]
    ) -> tuple[Array, Array]:
        """The change in trust, then the effects' weights; and the change in the biases.

        Trees that stop early win back only some of what was left to them.
        """
        terms = np.zeros((1 + len(effects), len(answers.rows)), f32)
        terms[0] = is_trusted * self.answers.logits
        for term, effect in zip(terms[1:], effects, strict=True):
            values = effect.tree.values.take(self.places, 1) * (self.places >= 0)
            answers._replace(logits=term).move(effect.leaves, values)
        doubts = np.array([_TRUST_PRIOR, *(effect.doubt for effect in effects)])
        return fit_weights(answers, terms, doubts, len(self.places))

    def _start(self, answers: Answers, trust: float, n_fitted: int) -> tuple[Answers, Array]:
        """The answers with their logits before any tree, and the biases in those."""
        biases = (1 - trust) * self.frequencies
        answers = answers._replace(logits=f32(trust) * answers.logits)
        return answers, boosting.fit_biases(answers, n_fitted, biases, self.imagined)

    def _held_loss(self, answers: Answers) -> float:
        """Without the blank's question, which is no part of a row's density."""
        held = answers.parted(self.n_train)[1]
        return (
            held.take(held.questions != len(self.frequencies) - 1) if self.link.has_blanks else held
        ).loss()


def fit_best(learners: list[LinkLearner], rng: np.random.Generator) -> Fitted:
    """Of one column's forms, with the smoothest last."""
    *others, smoothest = learners
    smoothest.boost(rng)
    for learner in others:
        # If trees find nothing that the mixture missed, they will not make up for a worse start.
        is_hopeless = smoothest.is_plain and learner.merit < smoothest.merit
        if learner.link.difference or not is_hopeless:
            learner.boost(rng)
    return max(learners, key=lambda learner: learner.merit).finish()
