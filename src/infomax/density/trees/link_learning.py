"""Fitting one link to what the rows show about its column."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees import boosting
from infomax.density.trees.boosting import Answers, Boosted
from infomax.density.trees.evidence import Evidence
from infomax.density.trees.forest import Forest
from infomax.density.trees.growth import BinnedRows
from infomax.density.trees.links import Link
from infomax.density.trees.scales import NumberScale, Scale

f32 = np.float32
_TRUST_ROWS = 6000  # Enough training rows to compare starts by.
# Trees take over some of what the mixture knows, and two opinions are better than one.
_TRUST_KEPT = 0.9
# Nats of curvature that pull trust towards all of it, against noise in few rows.
_TRUST_PRIOR = 20.0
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
        n_train: int,
        clear: float,
        most_corrected: int,
        caution: float,
    ) -> None:
        self.link, self.evidence, self.n_train, self.clear = link, evidence, n_train, clear
        self.caution = caution
        self.questions = questions = link.questions(scale)
        self.answers, size = evidence.answers(questions), len(questions)
        counts = np.c_[questions.answer_counts, np.ones((2, link.n_extras))]
        self.frequencies, self.imagined = np.log(counts[1] / counts[0]), counts / counts.sum(0)
        self.corrected = min(int((counts[:, :size].sum(0) >= _FEWEST_ASKED).sum()), most_corrected)
        self.is_tail = np.zeros(len(self.frequencies), bool)
        if link.over_code:
            self.imagined[:, :size] *= _ROWS_FOR_MIXTURE
            self.corrected = size
        elif isinstance(scale, NumberScale):
            # No training row lies in a tail, so only imagined ones keep it possible.
            for side, split in enumerate((1, size)):
                self.imagined[side, :size][questions.splits == split] = questions.counts[-side]
                self.is_tail[:size] |= questions.splits == split
        self.width = self.corrected + link.n_extras
        # Less than this is not worth the time that the mixture adds to every query.
        self.slight = self.clear + 0.002 * (len(evidence.leaves) - n_train)

    def fit(self, features: BinnedRows, columns: Array, rng: np.random.Generator) -> Fitted:
        link, trust, within = self.link, self._choose_trust(), self.evidence.within.sum(0)
        follows = bool(trust and within[1] - within[0] > self.slight)
        started = self._start(self.answers, _TRUST_KEPT * trust, self.n_train)[0]
        nats = within[int(follows)] - self._held_loss(started)
        boosted, started = Boosted.nothing(), self._correctable(started)
        if len(columns) > 2:  # The forecast alone is all that the first column has.
            is_density = started.questions != self.width - link.has_blanks
            boosted = boosting.boost(
                features, started, self.n_train, self.width, is_density, rng, self.caution
            )
        boosted = boosted if boosted.gains[0] > self.clear else Boosted.nothing()
        trust, nats = trust * (_TRUST_KEPT if boosted.trees else 1), nats + boosted.gains[1]
        started, biases = self._start(self.answers, trust, len(self.evidence.leaves))
        counts = self.imagined + started.tally(len(biases))
        forest = boosting.refit(features, columns, self._correctable(started), boosted, self.width)
        if link.over_code and not link.copies:
            # The mixture's own shape is smooth, and yields only to a wide lead.
            held, size = self.evidence.leaves[self.n_train :], len(self.questions)
            plain = within[0] + np.log(np.diff(self.questions.shares_below)[held[held >= 0]]).sum()
            if nats < plain + 2 * self.clear:
                biases[:size], counts[:, :size], nats = 0, 0, plain
                forest = (
                    replace(forest, values=forest.values[:, size:].copy())
                    if link.has_blanks
                    else Forest.empty()
                )
        return Fitted(
            replace(
                link, trust=trust, follows=follows, biases=biases, forest=forest, is_learnt=True
            ),
            float(nats),
            counts,
        )

    def _choose_trust(self) -> float:
        """The lowest point of a parabola through the held-out losses at none, half and all."""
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
        return best if none - min(half, whole) > self.slight and best > 0.05 else 0.0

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

    def _correctable(self, answers: Answers) -> Answers:
        """The answers that trees correct, with their questions numbered as the forest has them."""
        size, places = len(self.questions), np.arange(len(self.frequencies))
        is_corrected = ~self.is_tail & ((places < self.corrected) | (places >= size))
        places[size:] -= size - self.corrected
        return answers.renumbered(np.where(is_corrected, places, -1))
