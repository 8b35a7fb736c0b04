"""The non-linear maximum-entropy filter and its inverse generator (Smith 1995, ch. 4)."""

from sklearn.base import DensityMixin, TransformerMixin

from infomax.columns.estimator import TableEstimator
from infomax.density.table_learner import TableLearner


class MaxEntFilter(TableLearner, TransformerMixin, DensityMixin, TableEstimator):
    """Turns the rows of a table into independent, evenly spread outputs, and back.

    Each output is one column's distribution function given the columns before it: a mixture of
    Student-t components, corrected by boosted trees and held to the table's rules. Everything is
    chosen on held-out rows. The same fit scores, generates, predicts, fills and explains rows. It
    takes rows to be independent, and it promises no privacy.

    The trees that predict and fill cells are learnt when first needed, or when the model is saved.
    So the first `impute`, `conditional` or `explain` takes about two thirds as long as `fit`.

    Parameters
    ----------
    output : "normal", "uniform" or "imputed"
        What `transform` returns: a standard normal code; a code in (0, 1), which cannot tell apart
        rows beyond about eight standard deviations; or the table with its blanks filled, for use
        as an imputer in a `Pipeline`.
    trees : bool
        Whether trees correct the mixture. Without them the fit is several times as quick, and
        generated rows of a mixed table are much easier to tell from real ones.
    rules : list of str, optional
        SQL conditions that every row keeps, such as "end >= start". Others are found unasked.
    effort : float
        Scales the size of the mixture, and with it the time of every method.
    kinds : dict, optional
        Overrides the inferred kinds, by column name or position: "continuous", "rounded",
        "category", "date", "constant", "identifier" or "ignored". The last two are not modelled:
        in samples an identifier has fresh values, and an ignored column is blank.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator, optional

    Attributes
    ----------
    column_kinds_ : dict
    rules_ : list of str
    entropy_ : float
        Bits a row. For numbers it is differential entropy, so it depends on their units.
    redundancy_ : float
        Bits a row saved over coding each column alone.
    gain_over_gaussian_ : float
        Bits a row saved over one Gaussian with independent categories.
    n_components_ : int

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2000, 2))
    >>> X = np.c_[x[:, 0], x[:, 0] ** 2 + 0.1 * x[:, 1]]
    >>> model = MaxEntFilter(random_state=0).fit(X)
    >>> np.allclose(model.inverse_transform(model.transform(X)), X)
    True
    >>> round(float(model.impute([[1.5, np.nan]])[0, 1]))
    2
    """

    transform = TableLearner.transform  # `set_output` wraps only what a class names itself.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "distribution_")
