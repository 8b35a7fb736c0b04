"""Trees that split rows, and whose every leaf holds a correction for each question."""

from functools import cached_property

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.elementary import lowest_bit
from infomax.core.scratch import scratch
from infomax.core.simd import RUN16, RUN32, load, pad, saturated_sum, store, zeros
from infomax.core.state import record

UNIT = 1 / 512  # Of a stored correction, in log-odds.
_ROWS = 64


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

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @cached_property
    def _in_runs(self) -> tuple[Array, Array]:
        return pad(self.masks), pad(self.values)

    def corrections(self, bins: Array) -> Array:
        """(rows, at least `width`), in whole units."""
        masks, values = self._in_runs
        found = np.empty((len(bins), values.shape[1]), np.int16)
        if found.size:
            _add_up(bins, self.features, self.starts, masks, self.firsts, values, found)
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
    allowed, leaves = scratch(masks.shape[1], np.uint32), scratch((_ROWS, len(firsts)), np.uint32)
    for start in range(0, len(bins), _ROWS):
        for i in range(start, min(start + _ROWS, len(bins))):
            for t in range(0, masks.shape[1], RUN32):
                run = load(masks, (starts[0] + bins[i, features[0]], t))
                for f in range(1, len(features)):
                    run = run & load(masks, (starts[f] + bins[i, np.uint64(features[f])], t))
                store(allowed, (t,), run)
            for t in range(len(firsts)):
                leaves[i - start, t] = firsts[t] + lowest_bit(allowed[t])
        for q in range(0, values.shape[1], RUN16):
            for i in range(start, min(start + _ROWS, len(bins))):
                total = zeros(values)
                for t in range(len(firsts)):
                    total = saturated_sum(total, load(values, (leaves[i - start, t], q)))
                store(found, (i, q), total)
