"""Peers under the names of our methods. Each is imported only if a job that needs it is run."""

import harness  # noqa: F401  # isort: skip

import functools

import networks
import numpy as np
import polars as pl
from scipy.linalg import solve_triangular
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import cross_val_score

# What a query costs these peers grows little, or not at all, with the rows that they learnt from.
FEW_ROWS = 300


class Flow:
    def fit(self, X):
        from warped_flow import WarpedFlow

        X = np.asarray(X, float)[:FEW_ROWS]
        self.flow = WarpedFlow().fit(X[len(X) // 10 :], X[: len(X) // 10])
        return self

    def score_samples(self, X):
        return self.flow.score_samples(np.asarray(X))

    def score(self, X):
        return self.score_samples(X).mean()

    def transform(self, X):
        return self.flow.transform(np.asarray(X))

    def inverse_transform(self, code):
        return self.flow.inverse_transform(code)

    def sample(self, n):
        return self.flow.sample(n)


class TreeImputer:
    """Of scikit-learn's imputers, the one whose error comes near ours. Here it is cut short."""

    def fit(self, X):
        trees = ExtraTreesRegressor(20, random_state=0)
        self.imputer = IterativeImputer(trees, max_iter=2, random_state=0).fit(X[:FEW_ROWS])
        return self

    def impute(self, X):
        return self.imputer.transform(X)


class Cholesky:
    def fit(self, X):
        root = np.linalg.cholesky(np.cov(X.T))
        self.filter = solve_triangular(root, np.eye(len(root)), lower=True)
        return self


class Picard:
    def fit(self, X):
        import ica

        ica.picard(X, 0, 1e-6, ortho=False, extended=True)
        return self


class AuxIVA:
    def fit_transform(self, X):
        import rooms

        return rooms.auxiva(X)


class XPySom:
    def fit(self, X):
        self.som = networks.xpysom(np.asarray(X, np.float32), 0)
        return self

    def predict(self, X):
        return self.som.winner(X)

    def quantization_error(self, X):
        return self.som.quantization_error(X)

    def topographic_error(self, X):
        return self.som.topographic_error(X)

    def hit_map(self, X):
        return self.som.activation_response(X)

    def label_map(self, X, labels):
        return self.som.labels_map(X, labels)

    def u_matrix(self):
        return self.som.distance_map()


class FlowSOM:
    kernel = staticmethod(functools.cache(networks.flowsom_kernel))

    def fit(self, X):
        networks.flowsom_map(self.kernel(), X, 0)
        return self


def infomeasure_transfer(source, target, permutations=0):
    import infomeasure

    estimator = infomeasure.estimator(source, target, measure="te", approach="ksg")
    if permutations:
        estimator.statistical_test(permutations, method="permutation_test")
    return estimator.global_val()


def lightgbm_gains(X, y):
    from lightgbm import LGBMRegressor

    trees = LGBMRegressor(importance_type="gain", n_jobs=1, verbose=-1)
    return trees.fit(X, y).feature_importances_


def classifier_auc(a, b):
    """How well boosted trees tell two tables apart, which is one of the things `compare` says."""
    both = pl.concat([a, b]).with_columns(pl.selectors.string().cast(pl.Categorical))
    trees, sides = HistGradientBoostingClassifier(random_state=0), [0] * len(a) + [1] * len(b)
    return cross_val_score(trees, both, sides, cv=2, scoring="roc_auc").mean()
