"""How units with lateral connections settle on their outputs (Smith 1995, ch. 2).

With feed-forward drive h and lateral weights U, linear units seek y = h + Uy from y = 0. Writing
μ for the eigenvalues of a symmetric U, the three ways of updating them converge as follows.

- "batch" moves all units at once. It needs every |μ| < 1, and oscillates if some μ ≤ -1.
- "random" moves one unit at a time, in a fresh order each sweep. It needs only μ < 1.
- "differential" moves all units a share δ of the way. It needs μ < 1 and δ < 2 / (1 - min μ).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from infomax.core.aliases import Array, Seed
from infomax.core.compilation import kernel
from infomax.core.elementary import exp64
from infomax.core.messages import warn
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.networks.base import Network, dot
from infomax.rows.blocks import BlockFunction

LINEAR, LOGISTIC, CLIPPED = range(3)
SETTLED, OSCILLATING, STILL_MOVING = range(3)
_LOGISTIC_GAIN = 10.0
# Rarer oscillations are counted, but bring no warning.
_TOLERATED_SHARE = 0.01


class Dynamics(NamedTuple):
    """How to settle.

    LINEAR and LOGISTIC units move a share `step` of the way to their response. CLIPPED units add
    `step` times their input, without leak, and stay between 0 and 1. Linear units have settled
    when the mean of |Δy| / |y| is below `step * tol`, and the others when every |Δy| is.
    """

    unit: int
    in_turn: bool
    step: float
    tol: float
    max_sweeps: int


@dataclass(frozen=True)
class Settling:
    """For each row: the outputs, the sweeps taken, and whether it settled or was oscillating."""

    outputs: Array
    sweeps: Array
    settled: Array
    oscillating: Array


class SettlingNetwork(Network):
    """Units joined by lateral weights. A subclass takes `update`, `step`, `tol`, `max_sweeps`."""

    lateral_: Array
    total_sweeps_: int
    n_oscillating_: int

    @property
    def mean_sweeps_(self) -> float:
        """The mean number of sweeps that a row took to settle during training."""
        return self.total_sweeps_ / self.n_samples_seen_

    @threaded
    def settle(self, X: Any, random_state: Seed = None) -> Settling:
        """Let the units settle on each row, and report how that went.

        `random_state` picks the random order of updates, which is otherwise fixed by the fit.
        """
        rows = self._rows(X)
        seed = self.seed_ if random_state is None else int(make_rng(random_state).integers(2**62))
        found = np.asarray(rows.map(self._settler(seed, rescue=False)).collect())
        outputs, sweeps, status = found[:, :-2], found[:, -2].astype(np.int64), found[:, -1]
        return Settling(outputs, sweeps, status == SETTLED, status == OSCILLATING)

    def _dynamics(self) -> Dynamics:
        raise NotImplementedError

    def _drive(self) -> BlockFunction:
        """The function from a block of rows to each unit's feed-forward input."""
        raise NotImplementedError

    def _settler(self, seed: int, rescue: bool) -> BlockFunction:
        """The function from rows to their outputs, followed by the sweeps and the status."""
        self._check_settling()
        drive, dynamics, lateral = self._drive(), self._dynamics(), np.array(self.lateral_)
        return lambda block: settle_rows(drive(block), lateral, dynamics, seed, rescue)

    def _check_settling(self) -> None:
        check_choice("update", self.update, ["random", "batch", "differential"])
        check_number("step", self.step, above=0)
        check_number("tol", self.tol, at_least=0)
        check_number("max_sweeps", self.max_sweeps, at_least=1, whole=True)

    def _make_dynamics(self, unit: int) -> Dynamics:
        step = self.step if self.update == "differential" or unit == CLIPPED else 1
        in_turn = self.update == "random"
        return Dynamics(unit, in_turn, float(step), float(self.tol), int(self.max_sweeps))

    def _start_lateral(self, n_units: int) -> None:
        self.lateral_ = np.zeros((n_units, n_units))
        self.total_sweeps_ = self.n_oscillating_ = 0

    def _count(self, sweeps: int, oscillating: int) -> None:
        self.total_sweeps_ += sweeps
        self.n_oscillating_ += oscillating

    def _present(self, blocks: Iterator[Array], total: int | None = None) -> None:
        before = self.n_oscillating_
        super()._present(blocks, total)
        if self.n_oscillating_ > max(before, _TOLERATED_SHARE * self.n_samples_seen_):
            warn(
                f"The outputs oscillated on {self.n_oscillating_:,} of {self.n_samples_seen_:,} "
                'rows, so those were settled again in random order. Try update="random", or '
                'update="differential" with a smaller step.',
                ConvergenceWarning,
            )


@kernel
def settle_rows(
    drives: Array, lateral: Array, dynamics: Dynamics, seed: int, rescue: bool
) -> Array:
    """Each row's outputs, sweeps and status. Every row meets the same random orders."""
    n_units = len(lateral)
    found, y = np.empty((len(drives), n_units + 2)), np.empty(n_units)
    for t in range(len(drives)):
        sweeps, status = settle_row(drives[t], lateral, y, dynamics, seed, rescue)
        for i in range(n_units):
            found[t, i] = y[i]
        found[t, n_units], found[t, n_units + 1] = sweeps, status
    return found


@kernel
def settle_row(
    drive: Array, lateral: Array, y: Array, dynamics: Dynamics, seed: int, rescue: bool
) -> tuple[int, int]:
    """Fill y with the outputs, and return the sweeps and the status.

    With `rescue`, outputs that oscillate are replaced by those of random order, which cannot.
    """
    sweeps, status = _settle(drive, lateral, y, dynamics, dynamics.in_turn, seed)
    if rescue := rescue and status == OSCILLATING:
        _settle(drive, lateral, y, dynamics, rescue, seed)
    return sweeps, status


@kernel
def _settle(
    drive: Array, lateral: Array, y: Array, dynamics: Dynamics, in_turn: bool, seed: int
) -> tuple[int, int]:
    n_units = len(y)
    inputs, moves, order = np.empty(n_units), np.empty(n_units), np.empty(n_units, np.int64)
    for i in range(n_units):
        y[i], moves[i], order[i] = 0.0, 0.0, i
    state, agreement = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15), 0.0
    for sweep in range(1, dynamics.max_sweeps + 1):
        for i in range(n_units):
            if in_turn:  # A Fisher-Yates shuffle, from the high bits of Knuth's generator.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                other = (np.int64(state >> np.uint64(33)) * (i + 1)) >> 31
                order[i], order[other] = order[other], order[i]
            else:
                inputs[i] = drive[i] + dot(lateral[i], y)
        change, agreement = 0.0, 0.0
        for place in range(n_units):
            i = order[place]
            total = drive[i] + dot(lateral[i], y) if in_turn else inputs[i]
            if dynamics.unit == CLIPPED:
                move = min(max(y[i] + dynamics.step * total, 0.0), 1.0) - y[i]
            elif dynamics.unit == LOGISTIC:
                move = dynamics.step * (1 / (1 + exp64(-_LOGISTIC_GAIN * total)) - y[i])
            else:
                move = dynamics.step * (total - y[i])
            y[i] += move
            agreement += move * moves[i]
            moves[i] = move
            if dynamics.unit != LINEAR:
                change = max(change, abs(move))
            elif move:
                change += abs(move / y[i]) / n_units
        if change <= dynamics.step * dynamics.tol:
            return sweep, SETTLED
    # In an oscillation each sweep undoes the last.
    return dynamics.max_sweeps, OSCILLATING if agreement < 0 and not in_turn else STILL_MOVING
