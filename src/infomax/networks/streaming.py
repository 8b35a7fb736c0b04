"""Principal components of a stream, in one pass and in memory linear in the columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from infomax.core.affine import affine
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threaded
from infomax.core.state import all_or_nothing
from infomax.filters.span import leading_signs
from infomax.networks.base import Network
from infomax.networks.principal import check_components, rebuild
from infomax.networks.sketch import BATCH_ROWS, StreamScatter, StreamSketch, empty_summary
from infomax.rows.blocks import BlockFunction, spans
from infomax.rows.checks import check_rows


class StreamingPCA(Network):
    """Principal component analysis in one pass: the network to choose for real streams.

    Up to 512 columns it keeps the scatter matrix, and is exact. For more, it keeps a sketch of
    rank 2·n_components + 16 and folds in 1,000 rows at a time, so memory and time a row are
    linear in the columns. The sketch loses accuracy if many more directions than that have nearly
    the variance of the last component. Every row counts equally whatever its place in the stream,
    and there is no rate to tune. As in any PCA, a large enough outlier claims a component.

    A model of more than 512 columns that is saved in mid-stream holds the rows not yet folded in.

    Parameters
    ----------
    n_components : int
    center : bool
        Take the components about the mean.
    record_every : int, optional
        Keep the components in `history_` every so many rows.
    random_state, n_jobs
        The seed of the sketch, and the number of threads (all cores by default).

    Attributes
    ----------
    components_ : array (n_components, inputs)
        Orthonormal, by falling variance, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_ : array (n_components,)
    mean_ : array (inputs,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 5, 2]
    >>> pca = StreamingPCA(2)
    >>> for block in np.split(X, 5):
    ...     pca = pca.partial_fit(block)
    >>> np.sqrt(pca.explained_variance_).round()
    array([5., 2.])
    """

    summary_: StreamScatter | StreamSketch

    n_epochs: ClassVar[int] = 1
    _sized_by: ClassVar[str | None] = None

    def __init__(
        self,
        n_components: int = 2,
        *,
        center: bool = True,
        record_every: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.record_every = record_every
        self.random_state = random_state
        self.n_jobs = n_jobs

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X in one pass, starting afresh."""
        rows = check_rows(self, X, reset=True)
        self._start(np.empty((0, self.n_features_in_)), self._reset())
        self._present(block for part in rows.in_order() for block in self._blocks(part))
        self.n_planned_ = self.n_samples_seen_
        self.summary_ = self.summary_.complete()
        self._result = self._solve()
        return self

    @threaded
    def inverse_transform(self, X: Any) -> Any:
        """The points of the principal subspace that have these outputs."""
        check_is_fitted(self)
        return rebuild(self, X, self.components_.T)

    @property
    def components_(self) -> Array:  # type: ignore[override]
        return self._result["components"]

    @property
    def explained_variance_(self) -> Array:
        return self._result["variances"]

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._result["shares"]

    @property
    def mean_(self) -> Array:
        return self._result["mean"]

    # Solving takes longer than adding a block, so it waits until the answer is wanted.
    @cached_property
    def _result(self) -> dict[str, Array]:
        check_is_fitted(self)
        return self._solve()

    def _solve(self) -> dict[str, Array]:
        summary = self.summary_.complete()
        squares, axes = summary.spectrum(self.n_components)
        return {
            "components": axes * leading_signs(axes)[:, None],
            "variances": squares / max(summary.count - summary.centred, 1),
            "shares": squares / (summary.total or 1.0),
            "mean": summary.mean,
        }

    def _check_parameters(self) -> None:
        check_components(self.n_components, self.n_features_in_)

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        rank = 2 * self.n_components + 16
        self._keep(empty_summary(sample.shape[1], rank, bool(self.center), self.seed_))

    def _blocks(self, X: Array) -> Iterator[Array]:
        return (X[span] for span in spans(len(X), BATCH_ROWS))

    def _learn(self, block: Array) -> None:
        try:
            with np.errstate(over="raise", invalid="raise"):
                self._keep(self.summary_.add(block))
        except FloatingPointError:
            raise self._divergence() from None

    def _keep(self, summary: StreamScatter | StreamSketch) -> None:
        self.summary_ = summary
        self.__dict__.pop("_result", None)

    def _finish_learning(self) -> None:
        if not np.isfinite(self.summary_.total):
            raise self._divergence()

    def _response(self) -> BlockFunction:
        return affine(self.components_, before=self.mean_)
