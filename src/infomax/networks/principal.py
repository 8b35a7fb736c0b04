"""What the networks that seek principal components share: centring and scale-free steps."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from infomax.core.affine import affine
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.parallel import threaded
from infomax.core.parameters import check_number
from infomax.networks.base import Network, check_rate
from infomax.rows.blocks import BlockFunction, Rows, as_float, block_length
from infomax.rows.checks import check_codes


class PrincipalNetwork(Network):
    """Linear units. A subclass takes `n_components`, `learning_rate` and `center`.

    With `learning_rate="auto"`, a unit's rate is one over a decaying sum of its squared outputs
    (Diamantaras and Kung 1996), kept in `power_`. That needs no tuning to the data's scale, and
    lets a unit learn a faint component as quickly as a strong one.
    """

    mean_: Array
    power_: Array

    _sized_by: ClassVar[str | None] = "n_components"

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The rows nearest the mean that have these outputs."""
        check_is_fitted(self)
        return rebuild(self, X, np.linalg.pinv(self._filters()))

    def _filters(self) -> Array:
        """Units x inputs: the map from centred rows to outputs."""
        return self.components_

    def _response(self) -> BlockFunction:
        return affine(self._filters(), before=self.mean_)

    def _check_parameters(self) -> None:
        check_components(self.n_components, self.n_features_in_)
        check_rate("learning_rate", self.learning_rate)

    def _presentations(self, n_rows: int | None) -> int:
        if n_rows is None:
            return 2000
        wanted = min(max(200 * n_rows, 20_000), 100_000)
        return -(-wanted // n_rows) * n_rows

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        weights = rng.uniform(-0.1, 0.1, (self.n_components, sample.shape[1]))
        if self.learning_rate == "auto":
            weights = np.ascontiguousarray(np.linalg.qr(weights.T)[0].T)
        self.components_ = weights
        self.mean_ = np.zeros(sample.shape[1])
        self.power_ = np.zeros(self.n_components)

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        super()._train(rows, rng)
        if self.center:
            self.mean_ = rows.sum(lambda block: block.sum(axis=0)) / rows.n_rows

    def _finish_learning(self) -> None:
        super()._finish_learning()
        if not np.isfinite(self.power_).all():
            raise self._divergence()

    def _centred(self, block: Array) -> Array:
        return (
            _subtract_running_mean(block, self.mean_, self.n_samples_seen_)
            if self.center
            else block
        )

    def _retention(self, block: Array) -> Array:
        """For each row, the share of `power_` that is kept. What is forgotten sets the step.

        Steps stay large for most of the plan, to part components of similar variance, and then
        fall as 1/t, to average the noise away.
        """
        steps = self._steps(block)
        return 1 - 8 / (steps + 32) - 0.005 * np.maximum(1 - steps / self.n_planned_, 0) ** 2


def check_components(n_components: Any, n_inputs: int) -> None:
    check_number("n_components", n_components, at_least=1, whole=True)
    if n_components > n_inputs:
        raise ValueError(
            f"n_components={n_components} is more than the data's n_features={n_inputs}. "
            "Ask for fewer components."
        )


def rebuild(network: Any, outputs: Any, patterns: Array) -> Any:
    """Rows from their outputs, given each unit's pattern (inputs x units)."""
    rows = check_codes(network, outputs, patterns.shape[1]).map(as_float)
    return rows.map(affine(patterns, after=network.mean_)).collect(block_length(len(patterns)))


@kernel
def _subtract_running_mean(block: Array, mean: Array, count: int) -> Array:
    centred = np.empty_like(block)
    for t in range(len(block)):
        share = 1 / (count + t + 1)
        for j in range(len(mean)):
            mean[j] += share * (block[t, j] - mean[j])
            centred[t, j] = block[t, j] - mean[j]
    return centred
