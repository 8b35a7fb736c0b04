"""The AUC with which boosted trees tell generated rows from held-out ones; 0.5 is best.

The peers' samples move to the nearest training value, so that rounding does not give them away.
"""

from harness import print_table  # isort: skip

import numpy as np
import polars as pl
import polars.selectors as cs
from real_data import TABLES, table
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score

from infomax import MaxEntFilter


def copula(train, n, rng):
    scores = stats.norm.ppf(stats.rankdata(train, axis=0) / (len(train) + 1))
    drawn = rng.multivariate_normal(np.zeros(train.shape[1]), np.corrcoef(scores.T), n)
    ranks = (stats.norm.cdf(drawn) * len(train)).astype(int)
    return np.take_along_axis(np.sort(train, axis=0), ranks, axis=0)


def gaussian_mixture(train, n, rng):
    mean, spread = train.mean(0), train.std(0)
    standard = (train - mean) / spread
    fits = [GaussianMixture(2**i, random_state=0).fit(standard) for i in range(1, 6)]
    drawn = min(fits, key=lambda fit: fit.bic(standard)).sample(n)[0] * spread + mean
    for column, seen in zip(drawn.T, map(np.unique, train.T), strict=True):
        column[:] = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, column)]
    return rng.permutation(drawn)


def detection(real, generated):
    X, y = np.r_[real, generated], np.repeat([0, 1], len(real))
    classifier = HistGradientBoostingClassifier(random_state=0)
    return cross_val_score(classifier, X, y, cv=3, scoring="roc_auc").mean()


def compare(name):
    rng = np.random.default_rng(0)
    frame = (
        table(name)
        .drop_nulls()
        .unique(maintain_order=True)
        .sample(fraction=1, shuffle=True, seed=0)
    )
    count = min(len(frame) // 3, 4000)
    numbered = [
        pl.col(c).cast(pl.Enum(frame[c].unique().sort())).to_physical()
        for c in frame.select(cs.string()).columns
    ]
    generated = MaxEntFilter(random_state=0).fit(frame[count:]).sample(count, random_state=0)
    real, train, ours = (
        part.with_columns(numbered).to_numpy().astype(float)
        for part in (frame[:count], frame[count:], generated)
    )
    return {
        "table": name,
        "ours": detection(real, ours),
        "Gaussian copula": detection(real, copula(train, count, rng)),
        "GaussianMixture": detection(real, gaussian_mixture(train, count, rng)),
    }


if __name__ == "__main__":
    print_table([compare(name) for name in TABLES])
