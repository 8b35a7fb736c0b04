"""A layer that raises the entropy of its responses (Smith 1995, ch. 6 and 7)."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number
from infomax.core.state import all_or_nothing
from infomax.measures.patterns import PatternInformation, check_frequencies, pattern_information
from infomax.networks.base import MAX_LINKED_UNITS, Network, check_rate, typical_size
from infomax.networks.connectivity import Wiring, full_wiring
from infomax.networks.entropy_rules import (
    ACTIVATIONS,
    RULES,
    activation_of,
    present_across_units,
    respond,
    spread,
    stages,
)
from infomax.rows.blocks import BlockFunction, Rows, as_float, spans
from infomax.rows.checks import check_rows

# The automatic settings are the published ones for digits of this size, carried to other data.
_DIGIT_PIXELS, _DIGIT_SIZE = 64, 0.61
_STEPS = 600
_SEARCHED_ROWS = 2**16


class EntropyNetwork(Network):
    """Units y = f(W (x - mean_) - θ) that learn to respond differently to different patterns.

    The aim is the information that the responses, from 0 to 1, still carry once Gaussian noise is
    added to them (Smith 1995, ch. 6). `information` measures it. Each rule finds a local optimum.

    Parameters
    ----------
    n_units : int, optional
        Eight by default, or as many as `wiring` has.
    rule : str
        "bound" climbs a lower bound on the information, and is the one to use. "pairs" pushes each
        pair of responses apart until they are clear of the noise, and does about as well.
        "across-patterns" raises each unit's variance, and duplicates units. These three use
        logistic units, and compare the patterns of a batch.

        "across-units" is the rule that the thesis simulated: one pattern at a time, on uncentred
        input, each unit moves away from the others' mean. It leaves some patterns with no unit.

        "untrained" is the baseline: the signs of random projections.
    noise : float
        The standard deviation of the noise on each response.
    learning_rate : float or "auto"
        A fixed step up the gradient, in the data's units. The thesis's is 0.001. "auto" suits any
        scale, and for the batch rules means Adam.
    batch_size : int
        Rows compared at once. `fit` compares all the patterns if there are no more than this.
    n_init : int
        In that case, the number of random starts from which the best is kept.
    decay, threshold_rate, target_activity : float
        For "across-units": the share of each weight lost after every ten rows (a pass over the
        thesis's digits), and the rate at which thresholds seek the target mean response.
    activation : "cosine", "ramp" or "signed"
        For "across-units": half a cosine wave from 0 to 1, or the drive clipped to 0..1 or −1..1.
    wiring : Wiring, optional
        Limited connections, from `infomax.networks.connectivity`. Each group then learns alone.
    n_epochs, record_every, random_state, n_jobs
        As for every network.

    Attributes
    ----------
    components_ : (units, inputs)
    lateral_ : (units, units), the weights from earlier units; None unless the wiring has any.
    thresholds_ : (units,)
    mean_ : (inputs,)

    Examples
    --------
    >>> network = EntropyNetwork(2, random_state=0).fit(np.eye(4))
    >>> sorted(network.transform(np.eye(4)).round().tolist())
    [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    """

    lateral_: Array | None
    thresholds_: Array
    mean_: Array
    scale_: float
    # The batch rules' running means of the gradient and its square, and the unfinished batch.
    momenta_: Array
    n_steps_: int
    pending_: Array

    _recorded: ClassVar[tuple[str, ...]] = ("components_", "thresholds_")

    def __init__(
        self,
        n_units: int | None = None,
        rule: str = "bound",
        *,
        noise: float = 0.2,
        learning_rate: float | str = "auto",
        batch_size: int = 128,
        n_init: int = 3,
        decay: float = 0.001,
        threshold_rate: float = 0.1,
        target_activity: float = 0.1,
        activation: str = "cosine",
        wiring: Wiring | None = None,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.rule = rule
        self.noise = noise
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_init = n_init
        self.decay = decay
        self.threshold_rate = threshold_rate
        self.target_activity = target_activity
        self.activation = activation
        self.wiring = wiring
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None, frequencies: Any = None) -> Self:
        """Learn from the patterns in X, which occur at these `frequencies` (equal by default)."""
        rows = check_rows(self, X, reset=True).map(as_float)
        shares = None if frequencies is None else check_frequencies(frequencies, rows.n_rows)
        self._train_patterns(rows, shares, self._reset())
        self.pending_ = self.pending_[:0].copy()  # A saved model would hold these rows.
        return self

    def information(self, X: Any, frequencies: Any = None) -> PatternInformation:
        """How much the noisy responses tell of which row of X was shown, in nats."""
        return pattern_information(np.asarray(self.transform(X)), self.noise, frequencies)

    def _check_parameters(self) -> None:
        check_choice("rule", self.rule, RULES)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_number("noise", self.noise, above=0)
        check_rate("learning_rate", self.learning_rate)
        check_number("batch_size", self.batch_size, at_least=2, at_most=8192, whole=True)
        check_number("n_init", self.n_init, at_least=1, whole=True)
        for name in ("decay", "threshold_rate", "target_activity"):
            check_number(name, getattr(self, name), at_least=0, at_most=1)
        if self.n_units is not None:
            check_number("n_units", self.n_units, at_least=1, at_most=MAX_LINKED_UNITS, whole=True)
        if self.wiring is None:
            return
        if not isinstance(self.wiring, Wiring):
            raise ValueError("wiring must be a Wiring, from infomax.networks.connectivity.")
        self.wiring.check(self.n_features_in_)
        if self.n_units not in (None, len(self.wiring.groups)):
            raise ValueError(
                f"n_units={self.n_units}, but the wiring has {len(self.wiring.groups)}."
            )

    def _wiring(self) -> Wiring:
        return self.wiring or full_wiring(self.n_features_in_, self.n_units or 8)

    def _start_rows(self) -> int:
        return 512

    def _presentations(self, n_rows: int | None) -> int:
        if self.rule == "untrained":
            return 1
        if self.rule != "across-units":
            return max(_STEPS * self.batch_size, n_rows or 0)
        return max(min(300 * n_rows, 20_000), n_rows) if n_rows else 3000

    @property
    def _weights(self) -> Array:
        """From the inputs and then from earlier units, as the wiring's mask has them."""
        parts = [self.components_] if self.lateral_ is None else [self.components_, self.lateral_]
        return np.hstack(parts)

    @_weights.setter
    def _weights(self, weights: Array) -> None:
        self.components_, lateral = np.hsplit(weights, [self.n_features_in_])
        self.lateral_ = lateral if lateral.size else None

    def _weight_units(self, mask: Array) -> Array:
        """For each connection, the weight that acts as 1 does on a pixel of the thesis's digits."""
        units = mask * np.sqrt(_DIGIT_PIXELS / mask.sum(axis=1, keepdims=True))
        units[:, : self.n_features_in_] *= _DIGIT_SIZE / self.scale_
        return units

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        centred = self.rule != "across-units"
        self.mean_ = sample.mean(axis=0) * centred
        self.scale_ = typical_size(sample - self.mean_)
        mask = self._wiring().mask
        self._weights = 0.03 * rng.uniform(-1, 1, mask.shape) * self._weight_units(mask)
        self.thresholds_ = np.zeros(len(mask))
        if centred and self.lateral_ is not None:
            self.thresholds_ = self.lateral_.sum(axis=1) / 2  # Earlier units average a half.
        self.momenta_ = np.zeros((2, len(mask), mask.shape[1] + 1) if centred else 0)
        self.n_steps_, self.pending_ = 0, sample[:0].copy()

    def _response(self) -> BlockFunction:
        drive = affine(self.components_, before=self.mean_, after=-self.thresholds_)
        lateral, activate = self.lateral_, activation_of(self.rule, self.activation)
        order = [] if lateral is None else stages(lateral)
        return lambda block: respond(drive(block), lateral, order, activate)

    def _train_patterns(self, rows: Rows, shares: Array | None, rng: np.random.Generator) -> None:
        if self.rule not in ("across-units", "untrained") and (few := self._few(rows, shares, rng)):
            self._train_on_all(*few, rng)
        elif shares is None:
            self._train(rows, rng)
        else:
            patterns, epochs = np.asarray(rows.collect()), self.n_epochs
            self.n_planned_ = epochs * len(shares) if epochs else self._presentations(len(shares))

            def draw(count: int) -> Array:
                return patterns[rng.choice(len(shares), count, p=shares)]

            def blocks() -> Iterator[Array]:
                for span in spans(self.n_planned_, 2**14):
                    yield draw(span.stop - span.start)

            self._start(draw(self._start_rows()), rng)
            self._present(blocks(), self.n_planned_)

    def _few(
        self, rows: Rows, shares: Array | None, rng: np.random.Generator
    ) -> tuple[Array, Array] | None:
        """The distinct patterns and their probabilities, if they fit in one batch."""
        if rows.n_rows > _SEARCHED_ROWS:
            return None
        if len(np.unique(rows.sample(2 * self.batch_size, rng), axis=0)) > self.batch_size:
            return None
        patterns, which = np.unique(np.asarray(rows.collect()), axis=0, return_inverse=True)
        totals = np.bincount(which.ravel(), shares)
        patterns, totals = patterns[totals > 0], totals[totals > 0]
        return (patterns, totals / totals.sum()) if len(patterns) <= self.batch_size else None

    def _train_on_all(self, patterns: Array, shares: Array, rng: np.random.Generator) -> None:
        n_steps, trials = self.n_epochs or _STEPS, []
        self.n_planned_ = n_steps * len(patterns)
        for _ in range(self.n_init):
            self._start(patterns, rng)
            self.n_samples_seen_, self.history_, climb = 0, {}, self._climber()
            with self._learning(self.n_planned_) as count_rows:
                for done in range(n_steps):
                    value = climb(patterns, shares, done / n_steps)
                    count_rows(len(patterns))
            trials.append((round(value, 6), dict(vars(self))))
        self.__dict__.update(max(trials, key=lambda trial: trial[0])[1])

    def _learn(self, block: Array) -> None:
        if self.rule == "across-units":
            self._learn_across_units(block)
        elif self.rule != "untrained":
            rows, size = np.concatenate([self.pending_, block]), self.batch_size
            first = self.n_samples_seen_ - len(self.pending_)
            whole = len(rows) - len(rows) % size
            if whole:
                climb, shares = self._climber(), np.full(size, 1 / size)
                for start in range(0, whole, size):
                    climb(rows[start : start + size], shares, (first + start) / self.n_planned_)
            self.pending_ = rows[whole:].copy()

    def _learn_across_units(self, block: Array) -> None:
        wiring, weights = self._wiring(), self._weights
        mask = wiring.mask
        if self.learning_rate == "auto":
            rates = 0.001 * self._weight_units(mask)[mask] ** 2
        else:
            rates = np.full(mask.sum(), float(self.learning_rate))
        firsts = np.cumsum([0, *mask.sum(axis=1)]).astype(np.uint64)
        links = weights[mask]
        present_across_units(
            block,
            (firsts, np.nonzero(mask)[1].astype(np.uint32), links, rates),
            self.thresholds_,
            np.unique(wiring.groups, return_inverse=True)[1],
            (float(self.threshold_rate), float(self.target_activity), float(self.decay)),
            list(ACTIVATIONS).index(self.activation),
            self.n_samples_seen_,
        )
        weights[mask] = links
        self._weights = weights

    def _climber(self) -> Callable[[Array, Array, float], float]:
        """A function that takes one step on a batch, given how much of the training is done."""
        wiring = self._wiring()
        mask = wiring.mask
        members = [np.flatnonzero(wiring.groups == group) for group in np.unique(wiring.groups)]
        order = [] if wiring.units is None else stages(wiring.units)
        # The last column is the threshold's.
        units = np.column_stack([self._weight_units(mask), np.full(len(mask), 2.0)])

        def climb(patterns: Array, shares: Array, done: float) -> float:
            signals = patterns - self.mean_
            drive = signals @ self.components_.T - self.thresholds_
            outputs = respond(drive, self.lateral_, order, expit)
            total, pull = 0.0, np.empty_like(outputs)
            for group in members:
                value, pull[:, group] = spread(self.rule, outputs[:, group], shares, self.noise)
                total += value
            pull *= outputs * (1 - outputs)
            if order:
                signals = np.hstack([signals, outputs])
            gradient = np.column_stack([pull.T @ signals * mask, -pull.sum(axis=0)])
            change = self._change(gradient, units, done)
            self._weights = self._weights + change[:, :-1]
            self.thresholds_ = self.thresholds_ + change[:, -1]
            return total

        return climb

    def _change(self, gradient: Array, units: Array, done: float) -> Array:
        self.n_steps_ += 1
        if self.learning_rate != "auto":
            return float(self.learning_rate) * gradient
        gradient = gradient * units
        self.momenta_[0] += 0.1 * (gradient - self.momenta_[0])
        self.momenta_[1] += 0.05 * (gradient**2 - self.momenta_[1])
        mean = self.momenta_[0] / (1 - 0.9**self.n_steps_)
        size = np.sqrt(self.momenta_[1] / (1 - 0.95**self.n_steps_)) + 1e-6
        return 0.03 * 0.2 ** min(done, 1) * units * mean / size
