"""The information through a noisy linear channel, and two ways to maximise it (Campa et al.).

Inputs are principal components here, so their covariance is diagonal. Rotating them changes neither
the objective nor the path of an ascent.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize

from infomax.core.aliases import Array


@dataclass(frozen=True)
class Channel:
    """Input `variances` in falling order, the noises' variances, and what limits the weights.

    The weights J use the power Σ prices ∘ J². It is fixed at `power`, or else costs `decay` / 2.
    """

    variances: Array
    prices: Array
    output_noise: float
    input_noise: float
    decay: float
    power: float | None

    def best_gains(self, n_outputs: int) -> Array:
        """The squared weight that the optimum gives to each leading component."""
        signal, prices = self.variances[:n_outputs], self.prices[:n_outputs]
        outer, inner = self.output_noise, self.input_noise

        def gains_at(decay: float) -> Array:
            worth = signal / (decay * prices)
            root = np.sqrt((outer * signal) ** 2 + 4 * inner * outer * worth * (signal + inner))
            return np.maximum(
                0, 2 * outer * (worth - outer) / (outer * (signal + 2 * inner) + root)
            )

        if (power := self.power) is None:
            gains = gains_at(self.decay)
        else:
            # The decay is now a Lagrange multiplier. At the ceiling, nothing survives.
            ceiling = np.log(2 * np.max(signal / prices) / outer)
            found = brentq(
                lambda level: prices @ gains_at(np.exp(level)) - power,
                ceiling - 300,
                ceiling,
                xtol=1e-15,
                maxiter=500,
            )
            gains = gains_at(np.exp(found))
            if not gains.any():  # Power too slight to move the multiplier goes to the strongest.
                gains[0] = 1
            gains *= power / (prices @ gains)
        return np.pad(gains, (0, n_outputs - len(gains)))

    def _output_covariances(self, weights: Array) -> tuple[Array, Array]:
        """Of the outputs' noise, and of the outputs in all."""
        noise = self.output_noise * np.eye(len(weights)) + self.input_noise * weights @ weights.T
        return noise, noise + (weights * self.variances) @ weights.T

    def information(self, weights: Array) -> tuple[float, Array]:
        """Nats carried, and their gradient."""
        noise, total = self._output_covariances(weights)
        nats = (np.linalg.slogdet(total)[1] - np.linalg.slogdet(noise)[1]) / 2
        gradient = np.linalg.solve(total, weights * (self.variances + self.input_noise))
        if self.input_noise:
            gradient -= self.input_noise * np.linalg.solve(noise, weights)
        return float(nats), gradient

    def decoder(self, weights: Array) -> Array:
        """The linear map from noisy outputs back to inputs that has the least squared error."""
        return np.linalg.solve(self._output_covariances(weights)[1], weights * self.variances).T

    def stretch(self, weights: Array) -> float:
        """The factor that brings weights to the fixed power, if there is one."""
        return float(np.sqrt(self.power / np.sum(self.prices * weights**2))) if self.power else 1.0

    def objective(self, weights: Array) -> tuple[float, Array]:
        """What is maximised, and its gradient. At fixed power the weights' size does not count."""
        stretch = self.stretch(weights)
        weights = weights * stretch
        nats, gradient = self.information(weights)
        if self.power is None:
            return nats - self.decay * np.sum(weights**2) / 2, gradient - self.decay * weights
        multiplier = np.vdot(gradient, weights) / self.power
        return nats, stretch * (gradient - multiplier * self.prices * weights)

    @property
    def typical_weights(self) -> Array:
        """The size of weight on each input that the limit on power allows."""
        return np.sqrt((self.power or 1 / self.decay) / self.prices)

    def imbalance(self, weights: Array, gradient: Array) -> float:
        """The gradient in nats for a typical change of weight, which is 0 at an optimum."""
        return float(np.abs(gradient * self.typical_weights).max() / self.stretch(weights))

    def survivors(self, weights: Array) -> tuple[Array, Array]:
        """The weights without components that an ascent had all but silenced, and their gains."""
        directions = np.linalg.svd(weights * np.sqrt(self.variances), full_matrices=False)[0]
        parts = directions.T @ weights
        signal = parts**2 @ self.variances / self.output_noise
        alive = (signal > 1e-7) | (np.sum((parts / self.typical_weights) ** 2, axis=1) > 1e-7)
        gains = np.sum(parts[alive] ** 2, axis=1)
        return directions[:, alive] @ parts[alive], np.pad(gains, (0, len(weights) - len(gains)))


def ascend(
    channel: Channel, direction: Array, rate: float | None, tol: float, max_iter: int
) -> tuple[Array, int]:
    """Climb from small weights along `direction`. Returns the weights and the steps taken."""
    unit = channel.typical_weights
    weights = 0.3 * unit * direction / np.sqrt(direction.shape[1])
    weights *= channel.stretch(weights)
    if rate is not None:
        return _climb_at_fixed_rate(channel, weights, rate, tol, max_iter)

    def loss(flat: Array) -> tuple[float, Array]:
        value, gradient = channel.objective(flat.reshape(weights.shape) * unit)
        return -value, -(gradient * unit).ravel()

    options = {"maxiter": max_iter, "maxfun": 10 * max_iter, "ftol": 0, "gtol": tol / 1000}
    found = minimize(loss, (weights / unit).ravel(), jac=True, method="L-BFGS-B", options=options)
    weights = found.x.reshape(weights.shape) * unit
    return weights * channel.stretch(weights), max(int(found.nit), 1)


def _climb_at_fixed_rate(
    channel: Channel, weights: Array, rate: float, tol: float, max_iter: int
) -> tuple[Array, int]:
    limit = 1e4 * channel.typical_weights.max()
    for n_iter in range(1, max_iter + 1):
        gradient = channel.objective(weights)[1]
        if channel.imbalance(weights, gradient) <= tol / 10:
            return weights, n_iter
        weights = weights + rate * gradient
        weights *= channel.stretch(weights)
        if not np.abs(weights).max() < limit:
            raise ValueError(
                f"The ascent diverged at learning_rate={rate}. Lower it, or leave it as None."
            )
    return weights, max_iter
