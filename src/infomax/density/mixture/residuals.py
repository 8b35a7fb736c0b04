"""Each component's standardised residual of one number, given the numbers before it.

Blanks among those are integrated out as in a square-root information filter: each keeps one
equation, and Givens rotations with these free every later residual of them. That costs the
square of their number, so in a very wide row a blank is held at its mean once `LAG` later numbers
have had their say on it, or once `MOST_CARRIED` later blanks wait behind it.
"""

import math
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import inlined, kernel, scalar
from infomax.core.simd import RUN64, add_up, aligned, load, root, store, zeros
from infomax.density.mixture.components import Mixture

# An equation has a constant, a term in the current number z, and then a term in each blank.
CONSTANT, IN_Z, _BLANKS = range(3)
LAG, MOST_CARRIED = 96, 48


class Residuals(NamedTuple):
    affine: Array  # The mixture's own.
    known: Array  # (rows, d), zero where blank.
    blanks: Array  # (rows, d) the columns of the blanks so far.
    equations: Array  # (rows, most blanks + 1, terms, padded K)

    @staticmethod
    def start(mixture: Mixture, rows: int, most_blanks: int) -> "Residuals":
        _, d, size = mixture.affine.shape
        equations = aligned((rows, most_blanks + 1, _BLANKS + most_blanks, size))
        return Residuals(mixture.affine, np.empty((rows, d)), np.empty((rows, d), int), equations)

    def with_room(self, most_blanks: int) -> "Residuals":
        rows, count, terms, size = self.equations.shape
        if most_blanks < count:
            return self
        room = most_blanks + 1 + most_blanks // 4
        wider = aligned((rows, 1 + room, _BLANKS + room, size))
        wider[:, :count, :terms] = self.equations
        return self._replace(equations=wider)


@scalar
def residual(system: Residuals, i: int, slot: int, j: int, m: int) -> None:
    """Make equation `m` in a slot the residual of row i's number j, free of the row's m blanks."""
    affine, known, blanks, equations = system
    for k in range(0, affine.shape[2], RUN64):
        offset = load(affine, (0, j, k))
        for b in range(j):
            offset += load(affine, (1 + b, j, k)) * known[i, b]
        store(equations, (slot, m, CONSTANT, k), offset)
        store(equations, (slot, m, IN_Z, k), load(affine, (1 + j, j, k)))
        for a in range(m):
            store(equations, (slot, m, _BLANKS + a, k), load(affine, (1 + blanks[i, a], j, k)))
    for a in range(m):
        own = _BLANKS + a
        for k in range(0, affine.shape[2], RUN64):
            pivot, term = load(equations, (slot, a, own, k)), load(equations, (slot, m, own, k))
            length = root(pivot * pivot + term * term)
            store(equations, (slot, a, own, k), length)
            inverse = 1.0 / length
            cosine, sine = pivot * inverse, term * inverse
            for n in range(_BLANKS + m - a - 1):
                c = n if n < _BLANKS else n + a + 1
                old, new = load(equations, (slot, a, c, k)), load(equations, (slot, m, c, k))
                store(equations, (slot, a, c, k), cosine * old + sine * new)
                store(equations, (slot, m, c, k), cosine * new - sine * old)


@inlined
def settle(system: Residuals, i: int, j: int, m: int, z: float) -> None:
    """After `residual`: number j is z, or, if that is NaN, the row's next blank."""
    _, known, blanks, equations = system
    is_blank = math.isnan(z)
    known[i, j], blanks[i, m] = 0.0 if is_blank else z, j
    for a in range(m + is_blank):
        for k in range(0, equations.shape[3], RUN64):
            term = load(equations, (i, a, IN_Z, k))
            if is_blank:
                store(equations, (i, a, _BLANKS + m, k), term)
            else:
                store(
                    equations, (i, a, CONSTANT, k), load(equations, (i, a, CONSTANT, k)) + term * z
                )
            store(equations, (i, a, IN_Z, k), zeros(equations))


@kernel
def retire(system: Residuals, j: int, n_blank: Array, shares: Array) -> None:
    """Once number j is settled: fix the blanks that lag too far behind, and count those left."""
    for i in range(len(n_blank)):
        n_blank[i] = _retire(system, i, j, n_blank[i], shares)


@inlined
def _retire(system: Residuals, i: int, j: int, m: int, shares: Array) -> int:
    _, known, blanks, equations = system
    while m > MOST_CARRIED or (m and j - blanks[i, 0] - (m - 1) >= LAG):
        mean = zeros(shares)
        for k in range(0, equations.shape[3], RUN64):
            # Back-substitution, with the terms in z as room for the solution.
            for a in range(m - 1, -1, -1):
                rest = load(equations, (i, a, CONSTANT, k))
                for b in range(a + 1, m):
                    rest += load(equations, (i, a, _BLANKS + b, k)) * load(
                        equations, (i, b, IN_Z, k)
                    )
                store(
                    equations,
                    (i, a, IN_Z, k),
                    -1.0 * rest / load(equations, (i, a, _BLANKS + a, k)),
                )
            mean += load(shares, (i, k)) * load(equations, (i, 0, IN_Z, k))
        known[i, blanks[i, 0]], m = add_up(mean), m - 1
        for a in range(m):
            blanks[i, a] = blanks[i, a + 1]
            for k in range(0, equations.shape[3], RUN64):
                store(equations, (i, a, CONSTANT, k), load(equations, (i, a + 1, CONSTANT, k)))
                store(equations, (i, a, IN_Z, k), zeros(equations))
                for b in range(_BLANKS + a, _BLANKS + m):
                    store(equations, (i, a, b, k), load(equations, (i, a + 1, b + 1, k)))
    return m


def most_carried(is_blank: Array) -> int:
    """The most blanks that any of these rows has equations for at once."""
    if is_blank.shape[1] <= LAG:
        return min(int(is_blank.sum(1).max(initial=0)), MOST_CARRIED + 1)
    most = 0
    for row in is_blank[is_blank.sum(1).argsort()[-100:]]:
        seen = np.cumsum(~row)[row]
        most = max(most, (seen.searchsorted(seen + LAG) - np.arange(len(seen))).max(initial=0))
    return min(int(most), MOST_CARRIED + 1)
