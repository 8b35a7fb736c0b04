"""Competitive learning with a conscience."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import entr

from infomax.core.aliases import Array, Seed
from infomax.core.choices import MAX_UNITS
from infomax.core.compilation import kernel
from infomax.core.parameters import check_choice, check_number, nats_in
from infomax.networks.base import check_rate, fixed_rate
from infomax.networks.codebook import nearest, sums_by_winner
from infomax.networks.prototypes import PrototypeNetwork, starting_units
from infomax.rows.blocks import ArrayRows, Rows

# A unit steps by this over its wins. 1 would average in early rows that it no longer owns.
_FORGETTING = 4.0
_REVIVAL_CELLS = 2**22


class CompetitiveNetwork(PrototypeNetwork):
    """Units that compete for each row. Only the winner learns, by moving towards the row.

    The winner has the least |x - w|² + γ(f - 1/n_units), where f is how often it has won lately.
    That handicap is the conscience (DeSieno 1988): it spreads the wins, which raises the entropy
    of the code. `predict` leaves it out. A mild conscience gives the prototypes of k-means, and a
    strong one gives up squared error for units that are used evenly.

    With a conscience, `fit` leaves no unit unused if there are enough distinct rows. `partial_fit`
    follows the recent rows, so use `fit` for a table that is sorted.

    Parameters
    ----------
    n_units : int
    conscience : float
        γ, as a multiple of `conscience_scale`. 0 turns the conscience off, and 10 is strong.
    conscience_scale : "auto" or float
        A squared distance. "auto" is `n_units` times the recent mean squared distance to the
        winner, which suits data of any scale.
    learning_rate : "auto" or float
        The share of the way that the winner moves. "auto" falls with the unit's own wins.
    init : "k-means++" or array (units, inputs)
    n_epochs : int, optional
        Passes over the rows. By default the length of training is set by the number of units.
    record_every : int, optional
        Keep the weights and frequencies in `history_` every so many rows.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default).

    Attributes
    ----------
    components_ : array (units, inputs)
    frequencies_ : array (units,)
        Each unit's share of the recent wins.
    wins_ : array (units,)
        How many rows each unit has learnt from.
    distortion_ : float
        The recent mean squared distance to the winner, in units of `scale_` squared.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> network = CompetitiveNetwork(8, random_state=0).fit(X)
    >>> network.winner_entropy(X, unit="bits") > 2.95
    True
    """

    frequencies_: Array
    wins_: Array
    distortion_: float

    _recorded: ClassVar[tuple[str, ...]] = ("components_", "frequencies_")

    def __init__(
        self,
        n_units: int = 8,
        *,
        conscience: float = 0.1,
        conscience_scale: str | float = "auto",
        learning_rate: str | float = "auto",
        init: str | Array = "k-means++",
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.conscience = conscience
        self.conscience_scale = conscience_scale
        self.learning_rate = learning_rate
        self.init = init
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def winner_entropy(self, X: Any, unit: str = "nats") -> float:
        """The entropy of the winning unit over the rows of X: at most log(n_units)."""
        size, hits = nats_in(unit), self.hits(X)
        return float(entr(hits / hits.sum()).sum()) / size

    def _check_parameters(self) -> None:
        check_number("n_units", self.n_units, at_least=1, at_most=MAX_UNITS, whole=True)
        check_number("conscience", self.conscience, at_least=0)
        check_rate("conscience_scale", self.conscience_scale)
        check_rate("learning_rate", self.learning_rate, at_most=1)
        if isinstance(self.init, str):
            check_choice("init", self.init, ["k-means++"])

    def _start_rows(self) -> int:
        return max(1024, 40 * self.n_units)

    def _presentations(self, n_rows: int | None) -> int:
        n_rows, enough = n_rows or 0, 1000 * self.n_units
        return max(10_000, min(10 * n_rows, enough), min(n_rows, 3 * enough // 2))

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        frame = self._choose_frame(sample)
        if isinstance(self.init, str):
            self.components_ = frame.leave(
                spread_out(frame.enter_single(sample), self.n_units, rng)
            )
        else:
            self.components_ = starting_units(self.init, self.n_units, sample.shape[1])
        self.frequencies_ = np.full(self.n_units, 1 / self.n_units)
        self.wins_ = np.zeros(self.n_units, np.int64)
        self.distortion_ = 0.0

    def _learn(self, block: Array) -> None:
        frame = self._frame()
        weights = frame.enter_single(self.components_).T.copy()
        self.distortion_ = _compete(
            block,
            (frame.center, 1 / frame.length),
            weights,
            self.frequencies_,
            self.wins_,
            self.distortion_,
            float(self.conscience),
            fixed_rate(self.conscience_scale) / frame.length / frame.length,
            fixed_rate(self.learning_rate),
        )
        self.components_ = frame.leave(weights.T)

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        super()._train(rows, rng)
        if not self.conscience:
            return
        # A unit for rare rows can miss a small sample, so look further before calling it dead.
        size, used = self._start_rows(), np.zeros(self.n_units, bool)
        while True:
            sample = rows.sample(size, rng)
            used |= self._hits(sample) > 0
            if used.all():
                return
            if size >= rows.n_rows or sample.size >= _REVIVAL_CELLS:
                self._revive(sample)
                return
            size *= 3

    def _hits(self, sample: Array) -> Array:
        return ArrayRows(sample).sum(self._codebook().hits, self._block_rows())

    def _revive(self, sample: Array) -> None:
        """Move units that win none of these rows onto the rows that are served worst."""
        for _ in range(self.n_units):
            idle = np.flatnonzero(self._hits(sample) == 0)
            if not len(idle):
                return
            errors = ArrayRows(sample).map(self._codebook().errors).collect(self._block_rows())
            for unit in idle:
                worst = errors.argmax()
                if errors[worst] <= 1e-6 * self._frame().length:  # There are no more distinct rows.
                    return
                self.components_[unit], self.wins_[unit] = sample[worst], 1
                errors = np.minimum(errors, np.linalg.norm(sample - sample[worst], axis=1))


def spread_out(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Starting units for float32 rows, by greedy k-means++ (Arthur and Vassilvitskii 2007).

    Each then moves to the mean of its rows. In many dimensions a unit left on one noisy row would
    lose every contest to the first neighbour that averaged its noise away.
    """
    draws = rng.random((count, 2 + int(math.log(count))))
    units = points[_spread_out(points, points.T.copy(), draws)].astype(np.float64)
    for _ in range(2):
        sums, counts = sums_by_winner(ArrayRows(points), units)
        np.divide(sums, counts, out=units, where=counts > 0)
    return units


@kernel
def _spread_out(points: Array, columns: Array, draws: Array) -> Array:
    n_points = len(points)
    chosen = np.empty(len(draws), np.int64)
    gaps = np.empty(n_points, np.float32)
    trial = np.empty(n_points, np.float32)
    best = np.empty(n_points, np.float32)
    odds = np.empty(n_points)
    for k in range(len(draws)):
        total = 0.0
        for i in range(n_points):
            gaps[i] = best[i] if k else np.inf
            total += gaps[i] if k else 1.0
            odds[i] = total
        lowest = np.inf
        for attempt in range(draws.shape[1]):
            candidate = 0
            while candidate < n_points - 1 and odds[candidate] <= draws[k, attempt] * total:
                candidate += 1
            for i in range(n_points):
                trial[i] = 0
            nearest(points[candidate], columns, trial)
            left = 0.0
            for i in range(n_points):
                trial[i] = min(trial[i], gaps[i])
                left += trial[i]
            if left < lowest or attempt == 0:
                lowest, chosen[k] = left, candidate
                best, trial = trial, best
    return chosen


@kernel
def _compete(
    block: Array,
    frame: tuple[Array, float],
    weights: Array,
    frequencies: Array,
    wins: Array,
    distortion: float,
    conscience: float,
    fixed_scale: float,
    fixed_step: float,
) -> float:
    """Learn float32 weights (inputs x units) within the frame. A fixed value of 0 means "auto"."""
    n_inputs, n_units = weights.shape
    costs, x = np.empty(n_units, np.float32), np.empty(n_inputs, np.float32)
    center, shrink = frame
    memory = min(0.001, 0.05 / n_units)
    for t in range(len(block)):
        for j in range(n_inputs):
            x[j] = (block[t, j] - center[j]) * shrink
        gain = conscience * (fixed_scale or n_units * distortion)
        for unit in range(n_units):
            costs[unit] = gain * frequencies[unit]
            # The floor keeps an idle unit's frequency from sinking into slow denormal numbers.
            frequencies[unit] = max(frequencies[unit] * (1 - memory), 1e-12)
        winner = nearest(x, weights, costs)
        frequencies[winner] += memory
        wins[winner] += 1
        rate = np.float32(fixed_step or _FORGETTING / (wins[winner] + 2 * _FORGETTING))
        squared = np.float32(0)
        for j in range(n_inputs):
            gap = x[j] - weights[j, winner]
            weights[j, winner] += rate * gap
            squared += gap * gap
        # The cap keeps one wild row from making the conscience overrule all distances.
        distortion += 0.002 * (min(float(squared), 50 * distortion or np.inf) - distortion)
    return distortion
