"""Hebbian rules without lateral connections: Hebb's, Oja's and Sanger's."""

import math

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.compilation import kernel
from infomax.core.parameters import check_choice
from infomax.networks.base import dot, fixed_rate
from infomax.networks.principal import PrincipalNetwork


class OjaNetwork(PrincipalNetwork):
    """Linear units y = Wx that learn the directions of greatest variance.

    One unit finds the first principal component. Under Oja's rule, several find an orthonormal
    basis of the principal subspace, but not the components themselves (Oja 1982, 1989). Learning
    is slow where the last wanted variance is close to the next. For accuracy and speed on real
    streams, use `StreamingPCA`.

    Parameters
    ----------
    n_components : int
    rule : "oja", "normalized" or "hebb"
        "oja" is ΔW = ηy(x - Wᵀy)ᵀ. "hebb" is ΔW = ηyxᵀ, whose weights grow without limit, all
        towards the first component. "normalized" follows each such step by making the rows
        orthonormal in turn, which finds the components in order.
    learning_rate : "auto" or float
        A number is a fixed η, which must be well below one over the squared length of a row.
        "auto" suits any scale. For Oja's subspace it is a matrix, as in Yang (1995).
    center : bool
        Subtract the running mean from each row. The published rules do not.
    n_epochs : int, optional
        Passes over the rows. By default, enough for 20,000 to 100,000 presentations.
    record_every : int, optional
        Keep the weights in `history_` every so many rows.
    random_state, n_jobs
        The seed, and the number of threads (all cores by default).

    Attributes
    ----------
    components_ : array (units, inputs)
    mean_ : array (inputs,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 5, 2]
    >>> abs(OjaNetwork(random_state=0).fit(X).components_).round(1)
    array([[0., 1., 0.]])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        rule: str = "oja",
        learning_rate: str | float = "auto",
        center: bool = True,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.rule = rule
        self.learning_rate = learning_rate
        self.center = center
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("rule", self.rule, ["oja", "normalized", "hebb"])

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        super()._start(sample, rng)
        if self.rule == "oja":
            self.power_ = np.zeros((self.n_components, self.n_components))

    def _learn(self, block: Array) -> None:
        state = self._centred(block), self.components_, self.power_, self._retention(block)
        if self.rule == "oja":
            _oja(*state, fixed_rate(self.learning_rate))
        else:
            _hebb(*state, fixed_rate(self.learning_rate), self.rule == "normalized")


class SangerNetwork(PrincipalNetwork):
    """Linear units that learn the principal components in order (Sanger 1989).

    Each unit follows Oja's rule on what the units before it leave unexplained:
    Δwᵢ = ηyᵢ(x - Σ_{j≤i} yⱼwⱼ). Components of nearly equal variance part slowly. For accuracy and
    speed on real streams, use `StreamingPCA`.

    The parameters and attributes are those of `OjaNetwork`, without `rule`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 5, 2]
    >>> abs(SangerNetwork(2, random_state=0).fit(X).components_).round(1)
    array([[0., 1., 0.],
           [0., 0., 1.]])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        learning_rate: str | float = "auto",
        center: bool = True,
        n_epochs: int | None = None,
        record_every: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.center = center
        self.n_epochs = n_epochs
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn(self, block: Array) -> None:
        rate = fixed_rate(self.learning_rate)
        _sanger(self._centred(block), self.components_, self.power_, self._retention(block), rate)


@kernel
def _hebb(
    block: Array, weights: Array, power: Array, retention: Array, rate: float, normalize: bool
) -> None:
    n_units, n_inputs = weights.shape
    for t in range(len(block)):
        x = block[t]
        for i in range(n_units):
            w = weights[i]
            y = dot(w, x)
            power[i] = retention[t] * power[i] + y * y
            step = rate * y if rate else (y / power[i] if power[i] > 0 else 0.0)
            for j in range(n_inputs):
                w[j] += step * x[j]
            if normalize:
                for earlier in range(i):
                    overlap = dot(w, weights[earlier])
                    for j in range(n_inputs):
                        w[j] -= overlap * weights[earlier, j]
                shrink = 1 / math.sqrt(dot(w, w))
                for j in range(n_inputs):
                    w[j] *= shrink


@kernel
def _sanger(block: Array, weights: Array, power: Array, retention: Array, rate: float) -> None:
    n_units, n_inputs = weights.shape
    residual = np.empty(n_inputs)
    for t in range(len(block)):
        for j in range(n_inputs):
            residual[j] = block[t, j]
        for i in range(n_units):
            y = dot(weights[i], block[t])
            power[i] = retention[t] * power[i] + y * y
            # Counting the row's own length keeps the step below 1, however wild the row is.
            limit = power[i] + dot(residual, residual)
            step = rate * y if rate else (y / limit if limit > 0 else 0.0)
            for j in range(n_inputs):
                residual[j] -= y * weights[i, j]
                weights[i, j] += step * residual[j]


@kernel
def _oja(block: Array, weights: Array, factor: Array, retention: Array, rate: float) -> None:
    n_units, n_inputs = weights.shape
    residual, y, steps = np.empty(n_inputs), np.empty(n_units), np.empty(n_units)
    for t in range(len(block)):
        x = block[t]
        length = math.sqrt(dot(x, x))
        if length == 0:
            continue
        for j in range(n_inputs):
            residual[j] = x[j]
        for i in range(n_units):
            y[i] = steps[i] = output = dot(weights[i], x)
            for j in range(n_inputs):
                residual[j] -= output * weights[i, j]
        gain = rate
        if not rate:
            _divide_by_power(y, steps, factor, retention[t], length)
            gain = 1 / (1 + math.sqrt(dot(steps, steps) * dot(residual, residual)))
        for i in range(n_units):
            step = gain * steps[i]
            for j in range(n_inputs):
                weights[i, j] += step * residual[j]


@kernel
def _divide_by_power(y: Array, steps: Array, factor: Array, kept: float, length: float) -> None:
    """Update R = kept·R + yyᵀ, held as FᵀF with F upper triangular, and set steps to R⁻¹y.

    `steps` enters as a copy of y, and y is used up. Unlike a running inverse, F cannot drift.
    """
    count, shrink = len(y), math.sqrt(kept)
    for i in range(count):
        pivot = max(factor[i, i] * shrink, 1e-8 * length) if factor[i, i] else length
        factor[i, i] = math.sqrt(pivot * pivot + y[i] * y[i])
        cosine, sine = pivot / factor[i, i], y[i] / factor[i, i]
        steps[i] /= factor[i, i]
        for j in range(i + 1, count):
            old = factor[i, j] * shrink
            factor[i, j] = cosine * old + sine * y[j]
            y[j] = cosine * y[j] - sine * old
            steps[j] -= factor[i, j] * steps[i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            steps[i] -= factor[i, j] * steps[j]
        steps[i] /= factor[i, i]
