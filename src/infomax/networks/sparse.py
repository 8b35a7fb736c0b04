"""Sparse codes from Hebbian inputs, lateral inhibition and adaptive thresholds."""

from typing import ClassVar, NamedTuple

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.compilation import kernel
from infomax.core.parameters import check_number
from infomax.networks.base import MAX_LINKED_UNITS, check_rate, dot, fixed_rate, typical_size
from infomax.networks.settling import (
    CLIPPED,
    LOGISTIC,
    OSCILLATING,
    Dynamics,
    SettlingNetwork,
    settle_row,
)
from infomax.rows.blocks import BlockFunction

# Values that decay for ever are stopped here, because denormal numbers are very slow.
_NEGLIGIBLE = 1e-30


class _Rule(NamedTuple):
    weight_rate: float
    lateral_rate: float
    threshold_rate: float
    # Thresholds hold a running mean of each output, updated at `tracking`, between these limits.
    low: float
    high: float
    tracking: float
    binary: bool
    # For so many rows at the start, only the thresholds learn.
    warm_up: int


class _SparseNetwork(SettlingNetwork):
    thresholds_: Array
    activity_: Array
    scale_: float

    _recorded: ClassVar[tuple[str, ...]] = ("components_", "lateral_", "thresholds_")
    # The squared length of a typical row in the experiment that the rates were chosen for.
    _reference_power: ClassVar[float]
    _reference_activity: ClassVar[float]

    def _rule(self) -> _Rule:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._check_settling()
        check_number("n_units", self.n_units, at_least=1, at_most=MAX_LINKED_UNITS, whole=True)
        check_rate("activity", self.activity, at_most=1)
        check_number("learning_rate", self.learning_rate, at_least=0, at_most=1)
        check_number("lateral_rate", self.lateral_rate, at_least=0)
        check_number("threshold_rate", self.threshold_rate, at_least=0)
        check_rate("scale", self.scale)

    def _start_rows(self) -> int:
        return 256

    def _presentations(self, n_rows: int | None) -> int:
        return min(max(20_000, n_rows or 0), 200_000)

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        self._start_lateral(self.n_units)
        self.components_ = rng.random((self.n_units, sample.shape[1]))
        self.thresholds_ = np.zeros(self.n_units)
        self.activity_ = np.full(self.n_units, self._target())
        self.scale_ = self._measure_scale(sample) if self.scale == "auto" else float(self.scale)

    def _measure_scale(self, sample: Array) -> float:
        size = typical_size(sample)
        powers = np.sum((sample / size) ** 2, axis=1)
        if not powers.any():
            return 1.0
        return size * float(np.sqrt(np.median(powers[powers > 0]) / self._reference_power))

    def _learn(self, block: Array) -> None:
        state = self.components_, self.lateral_, self.thresholds_, self.activity_
        rule, dynamics, seen = self._rule(), self._dynamics(), self.n_samples_seen_
        self._count(*_learn_sparsely(block / self.scale_, *state, rule, dynamics, seen, self.seed_))

    def _target(self) -> float:
        return fixed_rate(self.activity) or min(self._reference_activity, 2 / self.n_units)

    def _rates(self) -> tuple[float, float, float]:
        return float(self.learning_rate), float(self.lateral_rate), float(self.threshold_rate)

    def _drive(self) -> BlockFunction:
        weights, thresholds = self.components_.T / self.scale_, self.thresholds_
        return lambda block: block @ weights - thresholds

    def _response(self) -> BlockFunction:
        settler = self._settler(self.seed_, rescue=True)
        finish = np.round if self._rule().binary else np.copy
        return lambda block: finish(settler(block)[:, :-2])


class FoldiakNetwork(_SparseNetwork):
    """Binary units that learn the independent parts of their input (Földiák 1990).

    The units settle towards y = logistic(10(Wx + Uy - θ)) and are rounded to 0 or 1. An active
    unit's weights move towards the row. Units that fire together more than by chance come to
    inhibit each other, and thresholds keep each unit active for a share `activity` of the rows.

    It is meant for rows that are mostly zero, with parts that add or overlap. It does not centre
    the data, and finds nothing in rows that a large offset makes alike.

    Parameters
    ----------
    n_units : int
    activity : "auto" or float
        The share of rows for which a unit should fire. It should be near the share in which a part
        appears. "auto" is the published 1/8, or less if that would be over two units a row.
    learning_rate, lateral_rate, threshold_rate : float
        The published β, α and γ. They apply to the rows divided by `scale`.
    scale : "auto" or float
        "auto" gives a typical row the length that it has in the published experiment.
    update : "differential", "random" or "batch"
        Units settle all by a share `step`, one at a time in random order, or all at once.
    step, tol, max_sweeps
        Settling ends when no output moves by `step * tol`, or after `max_sweeps`.
    n_epochs : int, optional
        Passes over the rows. By default there are 20,000 to 200,000 presentations.
    record_every : int, optional
        Keep the weights and thresholds in `history_` every so many rows.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default).

    Attributes
    ----------
    components_ : array (units, inputs)
        The mean of the rows that make each unit fire, divided by `scale_`.
    lateral_ : array (units, units)
    thresholds_ : array (units,)
    mean_sweeps_ : float
    n_oscillating_ : int

    Examples
    --------
    >>> bars = np.vstack([np.repeat(np.eye(8), 8, axis=1), np.tile(np.eye(8), 8)])
    >>> X = ((np.random.default_rng(0).random((3000, 16)) < 1 / 8) @ bars).clip(0, 1)
    >>> codes = FoldiakNetwork(16, random_state=0).fit(X).transform(bars)
    >>> len(set(codes.argmax(axis=1)))
    16
    """

    _reference_power: ClassVar[float] = 15.0
    _reference_activity: ClassVar[float] = 1 / 8

    def __init__(
        self,
        n_units: int = 16,
        *,
        activity: str | float = "auto",
        learning_rate: float = 0.02,
        lateral_rate: float = 0.1,
        threshold_rate: float = 0.02,
        scale: str | float = "auto",
        update: str = "differential",
        step: float = 0.2,
        tol: float = 0.01,
        max_sweeps: int = 50,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.activity = activity
        self.learning_rate = learning_rate
        self.lateral_rate = lateral_rate
        self.threshold_rate = threshold_rate
        self.scale = scale
        self.update = update
        self.step = step
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        super()._start(sample, rng)
        self.components_ /= np.linalg.norm(self.components_, axis=1, keepdims=True)

    def _rule(self) -> _Rule:
        target = self._target()
        return _Rule(*self._rates(), target, target, tracking=1.0, binary=True, warm_up=100)

    def _dynamics(self) -> Dynamics:
        return self._make_dynamics(LOGISTIC)


class FeatureDetectorNetwork(_SparseNetwork):
    """Clipped units that come to detect common features of their input (Smith 1995, ch. 2).

    The state has no leak: y ← clip(y + step·(Wx - θ + Uy), 0, 1), so nearly every output ends at
    0 or 1. The thesis gives no learning rules. These are like `FoldiakNetwork`'s, but a threshold
    moves only when its unit's mean output strays from `activity` by more than half.

    Both faults that the thesis reports can occur. In random order, a row may have more than one
    stable code: `transform` always uses one order, and `settle` takes a seed for others. Updated
    all at once with a large `step`, the outputs may oscillate: `settle` shows that, and
    `transform` falls back on random order for those rows.

    The parameters and attributes are those of `FoldiakNetwork`, except that `step` applies to
    every `update`, so that "batch" and "differential" are the same, and "auto" activity is at
    most 0.1.

    Examples
    --------
    >>> X = np.eye(10)[np.random.default_rng(0).integers(10, size=1000)]
    >>> codes = FeatureDetectorNetwork(10, random_state=0).fit(X).transform(X)
    >>> bool(np.isin(codes, [0, 1]).mean() > 0.95)
    True
    """

    _reference_power: ClassVar[float] = 4.0
    _reference_activity: ClassVar[float] = 0.1

    def __init__(
        self,
        n_units: int = 10,
        *,
        activity: str | float = "auto",
        learning_rate: float = 0.02,
        lateral_rate: float = 0.05,
        threshold_rate: float = 0.02,
        scale: str | float = "auto",
        update: str = "random",
        step: float = 1.0,
        tol: float = 0.01,
        max_sweeps: int = 200,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.activity = activity
        self.learning_rate = learning_rate
        self.lateral_rate = lateral_rate
        self.threshold_rate = threshold_rate
        self.scale = scale
        self.update = update
        self.step = step
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        super()._start(sample, rng)
        self.components_ *= 0.25
        self.thresholds_ += 0.5

    def _rule(self) -> _Rule:
        low, high = 0.5 * self._target(), 1.5 * self._target()
        return _Rule(*self._rates(), low, high, tracking=0.01, binary=False, warm_up=0)

    def _dynamics(self) -> Dynamics:
        return self._make_dynamics(CLIPPED)


@kernel
def _learn_sparsely(
    block: Array,
    weights: Array,
    lateral: Array,
    thresholds: Array,
    activity: Array,
    rule: _Rule,
    dynamics: Dynamics,
    seen: int,
    seed: int,
) -> tuple[int, int]:
    n_units, n_inputs = weights.shape
    drive, y, chance = np.empty(n_units), np.empty(n_units), np.empty(n_units)
    total_sweeps = n_oscillating = 0
    for t in range(len(block)):
        x = block[t]
        for i in range(n_units):
            drive[i] = dot(weights[i], x) - thresholds[i]
        sweeps, status = settle_row(drive, lateral, y, dynamics, seed + seen + t, True)
        total_sweeps += sweeps
        n_oscillating += status == OSCILLATING
        for i in range(n_units):
            if rule.binary:
                y[i] = y[i] > 0.5
            activity[i] = max(activity[i] + rule.tracking * (y[i] - activity[i]), _NEGLIGIBLE)
            chance[i] = rule.low if rule.binary else activity[i]
        warming = seen + t < rule.warm_up
        rate = rule.threshold_rate * (5 if warming else 1)
        _adapt_thresholds(thresholds, activity, rule.low, rule.high, rate)
        if warming:
            continue
        for i in range(n_units):
            if y[i]:
                step = rule.weight_rate * y[i]
                for j in range(n_inputs):
                    moved = weights[i, j] + step * (x[j] - weights[i, j])
                    weights[i, j] = moved if abs(moved) > _NEGLIGIBLE else 0.0
            for j in range(n_units):
                excess = y[i] * y[j] - chance[i] * chance[j]
                lateral[i, j] = min(lateral[i, j] - rule.lateral_rate * excess, 0.0)
            lateral[i, i] = 0.0
    return total_sweeps, n_oscillating


@kernel
def _adapt_thresholds(
    thresholds: Array, activity: Array, low: float, high: float, rate: float
) -> None:
    """Raise the thresholds of units more active than `high`, and lower those below `low`."""
    for unit in range(len(thresholds)):
        thresholds[unit] += rate * (activity[unit] - min(max(activity[unit], low), high))
