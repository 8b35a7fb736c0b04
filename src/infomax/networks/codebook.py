"""Finding the nearest of a set of units, over the cells of a row that are present."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from infomax.core.affine import subtract_row
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.rows.blocks import Rows, is_surely_finite, spans

NO_UNIT = -1
_SCORE_CELLS = 2**18


def block_rows(n_units: int) -> int:
    """Rows to a block, such that their scores against every unit stay in cache."""
    return min(max(_SCORE_CELLS // n_units, 128), 2048)


@dataclass(frozen=True)
class Coordinates:
    """Coordinates in which the data are of moderate size."""

    center: Array
    scale: float | Array

    @property
    def length(self) -> float:
        """What a distance of 1 in the frame is reported as."""
        return 1.0 if isinstance(self.scale, np.ndarray) else self.scale

    def enter(self, points: Array) -> Array:
        moved = subtract_row(points, self.center)
        moved *= 1 / self.scale
        return moved

    def enter_single(self, points: Array) -> Array:
        return self.enter(points).astype(np.float32)

    def leave(self, points: Array) -> Array:
        return np.ascontiguousarray(points, np.float64) * self.scale + self.center


def extend(block: Array) -> Array:
    """Rows followed by a column of ones or, if some cells are blank, by a 0/1 mark for each cell.

    Distances to all units are then one matrix product, and a sum of rows carries its own counts.
    """
    blank = np.isnan(block)
    if blank.any():
        return np.hstack([np.where(blank, 0, block), ~blank])
    return np.hstack([block, np.ones((len(block), 1), bool)])


class Scorer:
    """Scores extended rows against units: x·w - |w|²/2, which is highest for the nearest."""

    def __init__(self, units: Array) -> None:
        self.units = units
        self._whole = np.concatenate([units, np.vecdot(units, units)[:, None] / -2], axis=1).T

    def __call__(self, extended: Array) -> Array:
        if extended.shape[1] == len(self._whole):
            return extended @ self._whole
        return extended @ np.hstack([self.units, self.units**2 / -2]).T

    def complete(self, block: Array) -> Array:
        """The scores of rows without blanks. With few units, extending the rows costs too much."""
        if len(self.units) > 2 * block.shape[1]:
            return self(extend(block))
        return subtract_row(block @ self._whole[:-1], -self._whole[-1], in_place=True)


def sums_by_winner(rows: Rows, units: Array) -> tuple[Array, Array]:
    """For each unit, the sum of the float32 rows that it wins, and the cells' counts.

    The counts are a single column unless they differ between inputs.
    """
    n_units, n_inputs = units.shape
    scorer = Scorer(units.astype(np.float32))

    def totals(block: Array) -> tuple[Array, Array]:
        extended = extend(block)
        parts = spans(len(block), block_rows(n_units))
        winners = np.concatenate([scorer(extended[part]).argmax(axis=1) for part in parts])
        marks = np.ones(len(block), np.float32), winners, np.arange(len(block) + 1)
        sums = csc_array(marks, shape=(n_units, len(block))) @ extended
        return sums[:, :n_inputs], np.broadcast_to(sums[:, n_inputs:], units.shape)

    sums, counts = rows.sum(totals, max(1024, n_units))
    return sums, counts[:, :1] if (counts == counts[:, :1]).all() else counts


class Codebook:
    """Answers about blocks of rows, for units in the data's own space."""

    def __init__(self, units: Array, frame: Coordinates) -> None:
        self.frame = frame if _needs_frame(units, frame) else None
        self.length = self.frame.length if self.frame else 1.0
        self.units = self._enter(units)
        self._scorer = Scorer(self.units)

    def _enter(self, points: Array) -> Array:
        return self.frame.enter(points) if self.frame else points

    def _match(self, block: Array) -> tuple[Array, Array, Array]:
        """The rows within the frame, their scores, and the positions of those wholly blank."""
        inside = self._enter(block)
        if is_surely_finite(inside):
            return inside, self._scorer.complete(inside), np.empty(0, int)
        return inside, self._scorer(extend(inside)), np.flatnonzero(np.isnan(inside).all(axis=1))

    def winners(self, block: Array) -> Array:
        _, scores, empty = self._match(block)
        winners = scores.argmax(axis=1)
        winners[empty] = NO_UNIT
        return winners

    def best_two(self, block: Array) -> tuple[Array, Array]:
        _, scores, empty = self._match(block)
        first = scores.argmax(axis=1)
        scores[np.arange(len(block)), first] = -np.inf
        first[empty] = NO_UNIT
        return first, scores.argmax(axis=1)

    def hits(self, block: Array) -> Array:
        winners = self.winners(block)
        return np.bincount(winners[winners != NO_UNIT], minlength=len(self.units))

    def errors(self, block: Array) -> Array:
        inside, scores, empty = self._match(block)
        gaps = self.units.take(scores.argmax(axis=1), axis=0)
        gaps -= inside
        return self._lengths(_squared_lengths(gaps), empty)

    def distances(self, block: Array) -> Array:
        inside, squares, empty = self._match(block)
        squares *= -2
        squares += _squared_lengths(inside)[:, None]
        return self._lengths(np.maximum(squares, 0, out=squares), empty)

    def _lengths(self, squares: Array, empty: Array) -> Array:
        squares[empty] = np.nan
        np.sqrt(squares, out=squares)
        return squares * self.length if self.frame else squares


def _needs_frame(units: Array, frame: Coordinates) -> bool:
    """Float64 has digits to spare, unless the middle units are close together and far from zero."""
    if isinstance(frame.scale, np.ndarray) or not 1e-100 < frame.scale < 1e100 or len(units) < 2:
        return True
    offsets = units - frame.center
    spacing = np.partition(np.vecdot(offsets, offsets), 1)[1]
    return not frame.center @ frame.center < 1e4 * spacing


def _squared_lengths(block: Array) -> Array:
    """Over the cells that are present."""
    squares = np.einsum("ij,ij->i", block, block)
    if np.isnan(squares).any():
        return _squared_lengths(np.where(np.isnan(block), 0, block))
    return squares


@kernel
def nearest(row: Array, weights: Array, costs: Array) -> int:
    """Add each unit's squared distance to `costs` (not negative), and find the lowest.

    `weights` are inputs x units, so that the loops vectorise however few the inputs are.
    """
    n_inputs, n_units = weights.shape
    j = 0
    while j < n_inputs:
        if j + 4 <= n_inputs and not np.isnan(row[j] + row[j + 1] + row[j + 2] + row[j + 3]):
            a, b, c, d = row[j], row[j + 1], row[j + 2], row[j + 3]
            for unit in range(n_units):
                p, q = a - weights[j, unit], b - weights[j + 1, unit]
                r, s = c - weights[j + 2, unit], d - weights[j + 3, unit]
                costs[unit] += p * p + q * q + r * r + s * s
            j += 4
            continue
        a = row[j]
        if not np.isnan(a):
            for unit in range(n_units):
                p = a - weights[j, unit]
                costs[unit] += p * p
        j += 1
    # Floats that are not negative sort as their bits do, and a minimum of integers vectorises.
    bits = costs.view(np.int32)
    lowest, winner = bits[0], np.int32(n_units - 1)
    for unit in range(n_units):
        lowest = min(lowest, bits[unit])
    for unit in range(n_units):
        winner = min(winner, np.int32(unit) if bits[unit] == lowest else np.int32(n_units))
    return int(winner)
