"""The linear map that carries most information through noise (Campa et al.)."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from infomax.core.aliases import Array, Seed
from infomax.core.messages import warn
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.filters.capacity import Channel, ascend
from infomax.filters.covariance import Moments
from infomax.filters.second_order import SecondOrderFilter
from infomax.filters.white_filters import principal_filter


class InfomaxChannel(SecondOrderFilter):
    """The weights J for which y = J (x + input noise) + output noise tells most about x.

    It maximises I(x; y) - decay · Σ J² / 2 for Gaussian x, or I(x; y) alone at a fixed `power`
    (Campa, Del Giudice, Nadal and Parga). The rows of J span the leading principal components, and
    under decay only those with a variance above decay · output_noise survive. The optimum is unique
    up to a rotation of the outputs. For non-Gaussian data, `information_` is an upper bound.

    `transform` gives the outputs without noise, and `transmit` with it. `inverse_transform` is the
    linear decoder of least squared error for the noisy outputs, so it shrinks towards the mean.

    Parameters
    ----------
    n_components : int, optional
        The number of outputs; one for each column by default.
    output_noise, input_noise : float
        Variances, in the squared units of the outputs and the inputs.
    decay : float
        The price of squared weight, in nats. Not used if `power` is given.
    solver : "exact" or "ascent"
        The closed form, or a climb up the gradient from random weights.
    power : float, optional
        The fixed total of the squared weights (`constraint="weights"`), or of the outputs'
        variances before output noise (`constraint="output"`).
    learning_rate : float, optional
        The paper's fixed step for the ascent. By default L-BFGS chooses the steps.
    tol, max_iter, random_state
        The ascent's relative gradient to reach, limit on steps, and starting point.
    reject_spikes : bool
        Leave out of the fit, and name, occasional rows that lie far beyond all the others.
    n_jobs : int, optional
        Threads; every core by default.

    Attributes
    ----------
    components_ : (outputs, columns), the weights J.
    mixing_ : (columns, outputs), the decoder.
    gains_ : (outputs,), the squared singular values of J, in order of signal strength.
    information_ : nats carried for each row.
    n_active_ : the number of surviving components.
    mean_, n_iter_, converged_

    Examples
    --------
    >>> channel = InfomaxChannel(3, output_noise=1.5).fit_covariance(np.diag([4, 2, 1, 0.5, 0.25]))
    >>> channel.n_active_, round(channel.information_, 5)
    (2, 0.63426)
    """

    gains_: Array
    information_: float
    n_active_: int
    n_iter_: int
    converged_: bool

    def __init__(
        self,
        n_components: int | None = None,
        output_noise: float = 0.1,
        input_noise: float = 0.0,
        decay: float = 1.0,
        solver: str = "exact",
        *,
        power: float | None = None,
        constraint: str = "weights",
        learning_rate: float | None = None,
        tol: float = 1e-6,
        max_iter: int = 20_000,
        random_state: Seed = None,
        reject_spikes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.output_noise = output_noise
        self.input_noise = input_noise
        self.decay = decay
        self.solver = solver
        self.power = power
        self.constraint = constraint
        self.learning_rate = learning_rate
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.reject_spikes = reject_spikes
        self.n_jobs = n_jobs

    def transmit(self, X: Any, random_state: Seed = None) -> Array:
        """The outputs for these rows, with both noises drawn afresh."""
        clean = np.asarray(self.transform(X))
        noise = self.input_noise * self.components_ @ self.components_.T
        noise += self.output_noise * np.eye(len(noise))
        return make_rng(random_state).normal(size=clean.shape) @ np.linalg.cholesky(noise).T + clean

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            limits = {"at_least": 1, "at_most": self.n_features_in_}
            check_number("n_components", self.n_components, **limits, whole=True)
        for name in ("output_noise", "decay", "tol"):
            check_number(name, getattr(self, name), above=0)
        for name in ("power", "learning_rate"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=0)
        check_number("input_noise", self.input_noise, at_least=0)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        check_choice("solver", self.solver, ("exact", "ascent"))
        check_choice("constraint", self.constraint, ("weights", "output"))

    def _solve(self, moments: Moments) -> None:
        loadings = principal_filter(moments).mixing
        variances = np.sum(loadings**2, axis=0)
        axes = loadings / np.sqrt(variances)
        by_output = self.power is not None and self.constraint == "output"
        prices = variances + self.input_noise if by_output else np.ones(len(variances))
        channel = Channel(
            variances, prices, self.output_noise, self.input_noise, self.decay, self.power
        )
        n_outputs = self.n_components or self.n_features_in_

        if self.solver == "exact":
            self.gains_, self.n_iter_, self.converged_ = channel.best_gains(n_outputs), 1, True
            weights = np.sqrt(self.gains_)[:, None] * np.eye(n_outputs, len(variances))
        else:
            weights, self.gains_ = channel.survivors(self._ascend(channel, n_outputs))
        self.n_active_ = int(np.count_nonzero(self.gains_))
        self.information_ = channel.information(weights)[0]
        self.components_, self.mixing_ = weights @ axes.T, axes @ channel.decoder(weights)

    def _ascend(self, channel: Channel, n_outputs: int) -> Array:
        start = make_rng(self.random_state).normal(size=(n_outputs, len(channel.variances)))
        weights, self.n_iter_ = ascend(channel, start, self.learning_rate, self.tol, self.max_iter)
        self.converged_ = channel.imbalance(weights, channel.objective(weights)[1]) <= self.tol
        if not self.converged_:
            warn(
                f"The ascent had not converged after {self.n_iter_} steps. Raise max_iter, or use "
                "solver='exact'.",
                ConvergenceWarning,
            )
        return weights
