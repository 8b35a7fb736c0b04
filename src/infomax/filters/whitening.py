"""Whitening: the maximum-entropy filter for Gaussian data (Smith 1995, ch. 4)."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.choices import WHITENING_METHODS
from infomax.core.messages import warn
from infomax.core.parallel import threaded
from infomax.core.parameters import check_choice, check_number, make_rng
from infomax.filters.covariance import Moments
from infomax.filters.second_order import SecondOrderFilter
from infomax.filters.span import Span, log_volume
from infomax.filters.white_filters import WhiteFilter, best_shrinkage, plain_cholesky, whiten
from infomax.rows.blocks import ArrayRows, as_float
from infomax.rows.checks import check_rows, column_label


class WhiteningFilter(SecondOrderFilter):
    """A filter with uncorrelated outputs of variance 1, and so a Gaussian model of the data.

    A subclass has the parameters `shrinkage` and `ridge`.
    """

    columns_: Array | None
    shrinkage_: float

    @threaded
    def sample(self, n: int = 1, random_state: Seed = None) -> Array:
        """New rows with the data's mean and covariance: white noise through the generator."""
        check_is_fitted(self)
        check_number("n", n, at_least=0, whole=True)
        noise = make_rng(random_state).normal(size=(n, len(self.components_)))
        return ArrayRows(noise).map(affine(self.mixing_, after=self.mean_)).collect()

    @threaded
    def score_samples(self, X: Any) -> Any:
        """Each row's Gaussian log-density in nats, within the directions that the filter keeps."""
        rows = check_rows(self, X, reset=False).map(as_float)
        codes = rows.map(affine(self.components_, before=self.mean_))
        peak = -self._log_volume - len(self.components_) * np.log(2 * np.pi) / 2
        return codes.map(lambda block: peak - np.vecdot(block, block) / 2).collect()

    @cached_property
    def _log_volume(self) -> float:
        return log_volume(self.mixing_)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density of the rows, in nats."""
        return float(self.score_samples(X).mean())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Outputs that each stand for one column keep its name; others are numbered."""
        numbered = super().get_feature_names_out(input_features)
        if self.columns_ is None:
            return numbered
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.columns_]

    def _check_parameters(self) -> None:
        check_number("ridge", self.ridge, at_least=0)
        if self.shrinkage != "auto":
            check_number("shrinkage", self.shrinkage, at_least=0, at_most=1)

    def _regularised(self, moments: Moments) -> Moments:
        auto = self.shrinkage == "auto"
        self.shrinkage_ = best_shrinkage(moments) if auto else float(self.shrinkage)
        if not (self.shrinkage_ or self.ridge):
            return moments
        covariance = moments.covariance * (1 - self.shrinkage_)
        np.fill_diagonal(covariance, np.diag(moments.covariance) + self.ridge)
        return Moments(0, moments.mean, covariance, np.zeros(len(covariance)))

    def _keep(self, white: WhiteFilter) -> None:
        self.__dict__.pop("_log_volume", None)
        self.components_, self.mixing_ = white.components, white.mixing
        self.columns_ = white.columns

    def _report_rank(self, span: Span, n_outputs: int) -> None:
        if n_outputs < span.rank or span.rank == len(span.scale):
            return
        if 0 < self.moments_.count <= span.rank + 1:
            message = (
                "There are too few rows to fill every direction, so the filter has fewer outputs "
                "than columns. Add rows, or set shrinkage='auto'."
            )
        else:
            loss = span.describe_loss(lambda column: column_label(self, column))
            message = f"{loss} The filter has {n_outputs} outputs."
        warn(message)


class Whitening(WhiteningFilter):
    """A linear filter whose outputs are uncorrelated, each with variance 1.

    For Gaussian data this is the maximum-entropy filter (Smith 1995, ch. 4); it leaves any other
    dependence in place. The five methods (Kessy, Lewin and Strimmer 2018) differ by a rotation.

    The outputs are always white. If flat, duplicated or dependent columns lower the rank, there are
    fewer outputs than columns, and a warning names the cause. A covariance too ill-conditioned to
    whiten in float64 is refused.

    Parameters
    ----------
    method : "zca", "pca", "cholesky", "zca-cor" or "pca-cor"
        "zca" stays closest to the input, and "pca" orders outputs by the variance they explain. The
        "-cor" forms do the same for standardised columns, so units do not matter. With "cholesky",
        each output is the part of its column that the earlier columns do not predict.
    n_components : int, optional
        Keep only this many principal directions.
    cutoff : float
        Drop principal directions with less than this share of the largest one's variance.
    shrinkage : float from 0 to 1, or "auto"
        Scale all correlations by 1 - shrinkage first. "auto" suits few rows of many columns.
    ridge : float
        Add this to every variance first. With either remedy it is the altered covariance that is
        whitened, so weak directions come out with a variance under 1.
    reject_spikes : bool
        Leave out of the fit, and name, occasional rows that lie far beyond all the others.
    n_jobs : int, optional
        Threads; every core by default.

    Attributes
    ----------
    components_ : (outputs, columns), the filter.
    mixing_ : (columns, outputs), the generator.
    mean_ : (columns,)
    columns_ : (outputs,), the column that each output stands for; None for the PCA methods.
    shrinkage_ : the shrinkage used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2)) @ [[2, 1], [0, 1]]
    >>> np.allclose(np.cov(Whitening().fit_transform(X).T), np.eye(2))
    True
    """

    def __init__(
        self,
        method: str = "zca",
        *,
        n_components: int | None = None,
        cutoff: float = 0.0,
        shrinkage: float | str = 0.0,
        ridge: float = 0.0,
        reject_spikes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.cutoff = cutoff
        self.shrinkage = shrinkage
        self.ridge = ridge
        self.reject_spikes = reject_spikes
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("method", self.method, WHITENING_METHODS)
        check_number("cutoff", self.cutoff, at_least=0, at_most=1)
        if self.n_components is not None:
            limits = {"at_least": 1, "at_most": self.n_features_in_}
            check_number("n_components", self.n_components, **limits, whole=True)

    def _solve(self, moments: Moments) -> None:
        moments = self._regularised(moments)
        keeps_all = self.n_components is None and not self.cutoff
        if self.method == "cholesky" and keeps_all and (white := plain_cholesky(moments)):
            self._keep(white)
            return
        white, span = whiten(moments, self.method, self.n_components, self.cutoff)
        self._keep(white)
        if len(white.components) != self.n_components:
            self._report_rank(span, len(white.components))
