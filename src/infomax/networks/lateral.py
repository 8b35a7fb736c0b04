"""Principal components from Hebbian inputs and anti-Hebbian lateral connections."""

import math
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.compilation import kernel
from infomax.core.messages import warn
from infomax.core.parameters import check_choice
from infomax.networks.base import check_rate, dot, fixed_rate
from infomax.networks.principal import PrincipalNetwork
from infomax.networks.settling import LINEAR, OSCILLATING, Dynamics, SettlingNetwork, settle_row
from infomax.rows.blocks import BlockFunction, Rows

# Symmetric weights must learn this much faster than two units' inputs to keep the units apart.
_SYMMETRIC_HASTE = 4.0
_LEAST_PIVOT = 1e-3


class LateralPCA(PrincipalNetwork, SettlingNetwork):
    """Linear units y = Wx + Uy that decorrelate each other (Smith 1995, ch. 1 and 2).

    Each unit follows Oja's rule, and a lateral weight follows ΔUᵢⱼ = -η yᵢyⱼ. With one-way
    connections the units learn the principal components in order, and U decays to zero (Rubner
    and Tavan 1989). With symmetric ones they span the principal subspace without being
    orthogonal, U persists, and every row must settle (Földiák 1989). The symmetric network is
    fragile at fixed rates from five units up, and cannot part components whose variances differ by
    much more than a thousand times. `fit` warns if the outputs stay correlated.

    `transform` gives the exact fixed point. `settle` shows how the units reach it.

    Parameters
    ----------
    n_components : int
    connections : "one-way" or "symmetric"
        One-way, a unit hears only those before it, so training needs one ordered sweep a row.
    update : "random", "batch" or "differential"
        Units settle one at a time in random order, all at once, or all by a share `step`. If
        over 1% of the rows oscillate in training, there is a `ConvergenceWarning`.
    step : float
    tol : float
        A row has settled when a sweep changes the outputs by this share, on average.
    max_sweeps : int
    learning_rate, lateral_rate : "auto" or float
        Fixed rates for W and U, such as the published 0.01 and 0.02. "auto" suits any scale. It
        also keeps a symmetric network stable, and has it learn from the exact fixed point.
    center, n_epochs, record_every, random_state, n_jobs
        As for `OjaNetwork`.

    Attributes
    ----------
    components_ : array (units, inputs)
        W.
    lateral_ : array (units, units)
        U. Row i holds the weights into unit i.
    mean_sweeps_ : float
    n_oscillating_ : int
        How many of the rows presented made the outputs oscillate.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 5, 2]
    >>> network = LateralPCA(2, random_state=0).fit(X)
    >>> abs(network.components_).argmax(axis=1).tolist(), bool(abs(network.lateral_).max() < 0.05)
    ([1, 2], True)
    """

    _recorded: ClassVar[tuple[str, ...]] = ("components_", "lateral_")

    def __init__(
        self,
        n_components: int = 2,
        *,
        connections: str = "one-way",
        update: str = "random",
        step: float = 0.5,
        tol: float = 0.1,
        max_sweeps: int = 100,
        learning_rate: str | float = "auto",
        lateral_rate: str | float = "auto",
        center: bool = True,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.connections = connections
        self.update = update
        self.step = step
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.learning_rate = learning_rate
        self.lateral_rate = lateral_rate
        self.center = center
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_settling()
        check_choice("connections", self.connections, ["one-way", "symmetric"])
        check_rate("lateral_rate", self.lateral_rate)

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        super()._start(sample, rng)
        self._start_lateral(self.n_components)

    def _learn(self, block: Array) -> None:
        counts = _learn_laterally(
            self._centred(block),
            self.components_,
            self.lateral_,
            self.power_,
            self._retention(block),
            (fixed_rate(self.learning_rate), fixed_rate(self.lateral_rate)),
            self.connections == "symmetric",
            self._dynamics(),
            self.seed_ + self.n_samples_seen_,
        )
        self._count(*counts)

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        super()._train(rows, rng)
        outputs = rows.map(self._response()).sample(2000, rng)
        sizes = np.linalg.norm(outputs, axis=0)
        if len(outputs) > self.n_components and sizes.all():
            worst = np.abs(np.triu((outputs / sizes).T @ (outputs / sizes), 1)).max()
            if worst > 0.5:
                warn(
                    f"Two outputs still have a correlation of {worst:.2f}, so a component is "
                    "probably missing. Standardise the columns, or use fewer components.",
                    ConvergenceWarning,
                )

    def _finish_learning(self) -> None:
        super()._finish_learning()
        if self.connections == "symmetric" and np.linalg.eigvalsh(self.lateral_)[-1] >= 1:
            warn(
                "The lateral weights have an eigenvalue of 1 or more, so the outputs no longer "
                f"settle. Try a learning_rate below {self.learning_rate!r}, or the default.",
                ConvergenceWarning,
            )

    def _dynamics(self) -> Dynamics:
        return self._make_dynamics(LINEAR)

    def _drive(self) -> BlockFunction:
        return affine(self.components_, before=self.mean_)

    def _filters(self) -> Array:
        return np.linalg.solve(np.eye(len(self.lateral_)) - self.lateral_, self.components_)


@kernel
def _learn_laterally(
    block: Array,
    weights: Array,
    lateral: Array,
    power: Array,
    retention: Array,
    rates: tuple[float, float],
    symmetric: bool,
    dynamics: Dynamics,
    seed: int,
) -> tuple[int, int]:
    n_units, n_inputs = weights.shape
    drive, y, gains = np.empty(n_units), np.zeros(n_units), np.empty(n_units)
    factor = np.empty((n_units, n_units))
    _factorise(lateral, factor)
    total_sweeps = n_oscillating = 0
    for t in range(len(block)):
        x = block[t]
        for i in range(n_units):
            drive[i] = dot(weights[i], x)
        if symmetric:
            sweeps, status = settle_row(drive, lateral, y, dynamics, seed + t, symmetric)
            total_sweeps += sweeps
            n_oscillating += status == OSCILLATING
            if not rates[0]:
                _fixed_point(drive, factor, y)
        else:
            for i in range(n_units):
                y[i] = drive[i] + dot(lateral[i], y)
            total_sweeps += 1
        length, response = math.sqrt(dot(x, x)), dot(y, y)
        for i in range(n_units):
            power[i] = retention[t] * power[i] + y[i] * y[i]
            # Counting the row's own size keeps every step below 1, however wild the row is.
            if symmetric:
                limit = power[i] + length**2 + 4 * _SYMMETRIC_HASTE * response
            else:
                limit = power[i] + 2 * length * abs(y[i])
            gains[i] = rates[0] or (1 / limit if y[i] else 0.0)
        for i in range(n_units):
            output, step = y[i], gains[i] * y[i]
            for j in range(n_inputs):
                weights[i, j] += step * (x[j] - output * weights[i, j])
            for j in range(i):
                if rates[0] or rates[1] or not (gains[i] and gains[j]):
                    rate = rates[1] or 2 * rates[0]
                elif symmetric:
                    rate = _SYMMETRIC_HASTE * (gains[i] + gains[j])
                else:
                    # Beside a far stronger unit, twice the gain would overshoot.
                    strength = (1 - retention[t]) * power[j] + y[j] * y[j]
                    rate = gains[i] + 1 / (1 / gains[i] + 4 * n_units * strength)
                lateral[i, j] -= rate * output * y[j]
                if symmetric:
                    lateral[j, i] = lateral[i, j]
        if symmetric and not rates[0]:
            # A step that would let the outputs run away is answered by weakening all of U.
            while not _factorise(lateral, factor):
                for i in range(n_units):
                    for j in range(n_units):
                        lateral[i, j] *= 0.95
    return total_sweeps, n_oscillating


@kernel
def _factorise(lateral: Array, factor: Array) -> bool:
    """Set `factor` to the Cholesky factor of 1 - U. False if the units would not settle."""
    for i in range(len(lateral)):
        for j in range(i + 1):
            rest = (i == j) - lateral[i, j] - dot(factor[i, :j], factor[j, :j])
            if i == j and -math.inf < rest < _LEAST_PIVOT:
                return False
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
    return True


@kernel
def _fixed_point(drive: Array, factor: Array, y: Array) -> None:
    for i in range(len(y)):
        y[i] = (drive[i] - dot(factor[i, :i], y[:i])) / factor[i, i]
    for i in range(len(y) - 1, -1, -1):
        y[i] /= factor[i, i]
        for j in range(i):
            y[j] -= factor[i, j] * y[i]
