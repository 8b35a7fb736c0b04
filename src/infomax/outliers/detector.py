"""Anomaly detection with scikit-learn's interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from infomax.columns.estimator import TableEstimator
from infomax.columns.learning import learn_columns
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threaded
from infomax.core.parameters import check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.outliers.views import Views, fit_views, sample_size

_BLOCK_ROWS = 2048
_ODD_SPREADS = 5.0


class NoveltyDetector(OutlierMixin, TableEstimator):
    """Scores how ordinary each row of a table is. The training rows may hold anomalies.

    A row is odd if it lies far from its nearest neighbours, holds rare values, or holds values
    that rarely meet. Neighbours count at every scale, so one setting serves clean and dirty
    training data. Blanks are never held against a row. The fit looks at a few thousand rows, and
    a tight cluster of more than about a tenth of them counts as ordinary. To find the single bad
    cells of a table, use `odd_rows`.

    Parameters
    ----------
    contamination : "auto" or float
        The share of training rows that `predict` calls odd, up to 0.5. "auto" instead sets the
        threshold well beyond the spread of ordinary rows, so clean data has few.
    kinds : dict, optional
        Overrides the inferred kinds of columns, as for `MaxEntFilter`.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional

    Attributes
    ----------
    offset_ : float
        The score below which a row is odd.
    column_kinds_ : dict

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2000, 2))
    >>> X = np.c_[x[:, 0], x[:, 0] + 0.1 * x[:, 1]]
    >>> NoveltyDetector(random_state=0).fit(X).predict([[1, 1], [1, -1], [1, np.nan]])
    array([ 1, -1,  1])
    """

    views_: Views
    offset_: float

    def __init__(
        self,
        contamination: float | str = "auto",
        *,
        kinds: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.contamination = contamination
        self.kinds = kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from an array, or a pandas or Polars frame. Rows with blanks count too."""
        if self.contamination != "auto":
            check_number("Unless 'auto', contamination", self.contamination, above=0, at_most=0.5)
        rng = make_rng(self.random_state)
        cells, sample = learn_columns(self, X, self.kinds, rng, sample_size)
        self.views_, threshold = fit_views(self._modelled, sample, rng), -_ODD_SPREADS
        if not isinstance(self.contamination, str):
            scores = cells.map(self.views_.score).collect(_BLOCK_ROWS)
            threshold = float(np.quantile(np.asarray(scores), self.contamination))
        self.offset_ = threshold
        return self

    @threaded
    def score_samples(self, X: Any) -> Array:
        """Lower for odder rows: 0 for a typical one, in units of the spread of ordinary rows."""
        return self._cells(X).map(self.views_.score).collect(_BLOCK_ROWS)

    def decision_function(self, X: Any) -> Array:
        """The scores less `offset_`: negative for odd rows."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for odd rows, and 1 for ordinary ones."""
        return np.where(self.decision_function(X) < 0, -1, 1)
