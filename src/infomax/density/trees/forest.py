"""Trees that split rows, and whose every leaf holds a correction for each question."""

from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import lowest_bit
from infomax.core.state import record

UNIT = 1 / 512  # Of a stored correction, in log-odds.


@record
class Forest:
    """Each bin of each feature lists, a bit a leaf, the leaves that it allows in each tree.

    A row's leaf is the one that all its bins allow (as in QuickScorer, Lucchese et al. 2015), so no
    tree is walked, and one vector operation serves many.
    """

    features: Array  # Columns of the rows' bins.
    starts: Array  # Each feature's first row in `masks`.
    masks: Array  # (bins, trees) uint32.
    firsts: Array  # Each tree's first row in `values`.
    values: Array  # (leaves of all trees, questions) int16.

    @staticmethod
    def empty() -> "Forest":
        none = np.zeros(0, np.int64)
        return Forest(none, none, np.zeros((0, 0), np.uint32), none, np.zeros((0, 0), np.int16))

    @cached_property
    def reliance(self) -> Array:
        """Roughly, each feature's share in deciding the leaves."""
        allowed = np.bitwise_count(self.masks).astype(float)
        excluded = (
            (np.diff(np.r_[self.firsts, len(self.values)]) / allowed).mean(1)
            if allowed.size
            else allowed.ravel()
        )
        shares = (
            np.add.reduceat(np.log(excluded), self.starts)
            / np.diff(np.r_[self.starts, len(excluded)])
            if allowed.size
            else excluded
        )
        return shares / (shares.sum() or 1)

    def corrections(self, bins: Array) -> Array:
        """(rows, questions) in log-odds."""
        found = np.empty((len(bins), self.values.shape[1]), np.float32)
        if found.size:
            _add_up(bins, self.features, self.starts, self.masks, self.firsts, self.values, found)
        return found


@kernel
def _add_up(
    bins: Array,
    features: Array,
    starts: Array,
    masks: Array,
    firsts: Array,
    values: Array,
    found: Array,
) -> None:
    trees, width = masks.shape[1], values.shape[1]
    allowed, totals = np.empty(trees, np.uint32), np.empty(width, np.int32)
    for i in range(len(bins)):
        for t in range(trees):
            allowed[t] = 0xFFFFFFFF
        for f in range(len(features)):
            row = np.uint64(starts[f] + bins[i, features[f]])
            for t in range(trees):
                allowed[t] &= masks[row, t]
        for q in range(width):
            totals[q] = 0
        for t in range(trees):
            leaf = np.uint64(firsts[t] + lowest_bit(allowed[t]))
            for q in range(width):
                totals[q] += values[leaf, q]
        for q in range(width):
            found[i, q] = totals[q] * np.float32(UNIT)
