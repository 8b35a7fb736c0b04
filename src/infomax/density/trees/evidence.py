"""What rows show about a link: the questions that were asked of each, and the answers."""

from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees.boosting import Answers
from infomax.density.trees.links import HINTS, Outlook
from infomax.density.trees.questions import Questions, descend


class Evidence(NamedTuple):
    hints: Array
    leaves: Array  # -1 where no leaf was asked for.
    path: Array
    path_logits: Array
    extras: Array  # (rows, copies and blank): 1 for yes, 0 for no, -1 if not asked.
    extra_logits: Array
    within: Array  # (held-out rows asked, 2): nats inside the leaf, if even and if tilted.

    @staticmethod
    def of(outlook: Outlook, cells: Array, is_held: Array) -> "Evidence":
        link, scale, over_leaves = outlook.link, outlook.scale, outlook.over_leaves
        points = scale.grid.nearest(scale.points(cells))
        is_open, extras = ~np.isnan(points), []
        for value, tolerance in zip(*outlook.offers(), strict=True):
            is_equal = np.abs(points - value) <= tolerance
            extras.append(np.where(is_open & ~np.isnan(value), is_equal, -1))
            is_open &= ~is_equal
        extras = extras[len(extras) - len(link.copies) :]
        if link.has_blanks:
            demanded = outlook.setting.demands.blank
            extras.append(np.where(demanded is None or demanded == 0, np.isnan(cells), -1))
        points = np.where(is_open, points, np.nan)
        found = descend(
            link.questions(scale),
            over_leaves.odds,
            over_leaves.find(*scale.grid.cell(points)),
            keep_path=True,
        )
        within = np.zeros((0, 2))
        if (is_held := is_held & is_open).any():
            within = over_leaves.log_within(
                found, *scale.grid.cell(np.where(is_held, points, np.nan))
            )[is_held]
        return Evidence(
            outlook.setting.bins[:, -HINTS:].copy(),
            found.leaves.astype(np.int16),
            found.path,
            found.path_logits,
            np.reshape(extras, (len(extras), len(cells))).T.astype(np.int8),
            outlook.extra_logits.astype(np.float32),
            within,
        )

    def answers(self, questions: Questions) -> Answers:
        """All but those that a rule gave."""
        asked = np.flatnonzero(self.leaves >= 0).astype(np.uint32)
        depths = questions.depths[self.leaves[asked]]
        said = self.leaves[asked].repeat(depths) >= questions.splits.astype(np.int16)[self.path]
        answers = Answers(
            asked.repeat(depths),
            self.path.view(np.uint16),
            said.astype(np.float32),
            self.path_logits,
        )
        if (is_forced := np.isnan(answers.logits)).any():
            answers = answers.take(~is_forced)
        if not self.extras.size:
            return answers
        rows, extra = np.nonzero(self.extras >= 0)
        more = (
            rows,
            len(questions) + extra,
            self.extras[rows, extra],
            self.extra_logits[rows, extra],
        )
        answers = Answers(
            *(np.r_[old, new.astype(old.dtype)] for old, new in zip(answers, more, strict=True))
        )
        return answers.take(np.argsort(answers.rows, kind="stable"))
