"""What makes a model of mixed tables a scikit-learn estimator."""

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.columns.fitted import FittedColumns


class TableEstimator(FittedColumns, BaseEstimator):
    """An estimator that takes arrays and frames of numbers, labels, dates and blanks."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_fitted(self) -> None:
        check_is_fitted(self)
