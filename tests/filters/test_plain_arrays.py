"""Plain arrays skip scikit-learn's checks, and must meet the same refusals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from infomax import Whitening


def test_faults_are_still_refused(rng):
    X = rng.normal(size=(20, 3))
    with pytest.raises(NotFittedError):
        Whitening().transform(X)
    model = Whitening().fit(X)
    for faulty, message in [(X[:, :2], "2 features"), (X[:0], "0 sample"), (X * np.nan, "blank")]:
        with pytest.raises(ValueError, match=message):
            model.transform(faulty)


def test_a_second_fit_forgets_the_first(rng):
    X = rng.normal(size=(20, 3))
    model = Whitening().fit(pd.DataFrame(X, columns=list("abc")))
    with pytest.warns(UserWarning, match="feature names"):
        before = model.score(X)
    assert not hasattr(model.fit(2 * X), "feature_names_in_")
    assert model.score(2 * X) == pytest.approx(before - 3 * np.log(2))
