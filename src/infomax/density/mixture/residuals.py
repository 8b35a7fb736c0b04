"""Each component's standardised residual of one number, given the numbers before it.

Blanks among those are integrated out as in a square-root information filter: each keeps one
equation, and Givens rotations with these free every later residual of them. That costs the
square of their number, so in a very wide row a blank is held at its mean once `LAG` later numbers
have had their say on it, or once `MOST_CARRIED` later blanks wait behind it.

The rotations need no square roots (Gentleman, 1973): a blank's equation is scaled so that its own
term is 1, and the equation's variance is kept in that term's place.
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
    affine, known, _, equations = system
    for k in range(0, affine.shape[2], RUN64):
        even, odd = load(affine, (0, j, k)), zeros(affine)
        for b in range(1, j, 2):  # Two sums, since each addition waits for the last.
            even += load(affine, (b, j, k)) * known[i, b - 1]
            odd += load(affine, (1 + b, j, k)) * known[i, b]
        if j % 2:
            even += load(affine, (j, j, k)) * known[i, j - 1]
        store(equations, (slot, m, CONSTANT, k), even + odd)
        store(equations, (slot, m, IN_Z, k), load(affine, (1 + j, j, k)))
        if m:
            _free_of_blanks(system, i, slot, j, m, k)


@inlined
def _free_of_blanks(system: Residuals, i: int, slot: int, j: int, m: int, k: int) -> None:
    affine, _, blanks, equations = system
    for a in range(m):
        store(equations, (slot, m, _BLANKS + a, k), load(affine, (1 + blanks[i, a], j, k)))
    variance, constant = zeros(affine) + 1.0, load(equations, (slot, m, CONSTANT, k))
    in_z = load(equations, (slot, m, IN_Z, k))
    for a in range(m):
        own = _BLANKS + a
        doubt, term = load(equations, (slot, a, own, k)), load(equations, (slot, m, own, k))
        widened = variance + doubt * term * term
        doubt = doubt / widened
        store(equations, (slot, a, own, k), doubt * variance)
        gain, variance = doubt * term, widened
        for c in range(np.uint64(own + 1), np.uint64(_BLANKS + m)):
            old = load(equations, (slot, a, c, k))
            new = load(equations, (slot, m, c, k)) - term * old
            store(equations, (slot, m, c, k), new)
            store(equations, (slot, a, c, k), old + gain * new)
        old = load(equations, (slot, a, CONSTANT, k))
        constant -= term * old
        store(equations, (slot, a, CONSTANT, k), old + gain * constant)
        store(equations, (slot, a, IN_Z, k), gain * in_z)
    scale = 1.0 / root(variance)
    store(equations, (slot, m, CONSTANT, k), constant * scale)
    store(equations, (slot, m, IN_Z, k), in_z * scale)


@inlined
def settle(system: Residuals, i: int, j: int, m: int, z: float) -> None:
    """After `residual`: number j is z, or, if that is NaN, the row's next blank."""
    _, known, blanks, equations = system
    is_blank = math.isnan(z)
    known[i, j], blanks[i, m] = 0.0 if is_blank else z, j
    for k in range(0, equations.shape[3] if m or is_blank else 0, RUN64):
        for a in range(m):
            term = load(equations, (i, a, IN_Z, k))
            if is_blank:
                store(equations, (i, a, _BLANKS + m, k), term)
            else:
                store(
                    equations, (i, a, CONSTANT, k), load(equations, (i, a, CONSTANT, k)) + term * z
                )
        if is_blank:
            spread = 1.0 / load(equations, (i, m, IN_Z, k))
            store(equations, (i, m, CONSTANT, k), load(equations, (i, m, CONSTANT, k)) * spread)
            store(equations, (i, m, _BLANKS + m, k), spread * spread)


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
                store(equations, (i, a, IN_Z, k), -1.0 * rest)
            mean += load(shares, (i, k)) * load(equations, (i, 0, IN_Z, k))
        known[i, blanks[i, 0]], m = add_up(mean), m - 1
        for a in range(m):
            blanks[i, a] = blanks[i, a + 1]
            for k in range(0, equations.shape[3], RUN64):
                store(equations, (i, a, CONSTANT, k), load(equations, (i, a + 1, CONSTANT, k)))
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
