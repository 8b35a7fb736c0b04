"""Whitening beside scikit-learn's PCA, and the time to localise a filter.

Run: python benchmarks/whitening.py
"""

from harness import print_table, timed  # isort: skip

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

from infomax import LocalWhitening, Whitening
from infomax.filters.local import pixel_covariance


def correlated_rows(n_rows, n_columns, dtype):
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
    generator = np.linalg.cholesky(0.9**lags)
    return (rng.standard_normal((n_rows, n_columns)) @ generator.T + 10).astype(dtype)


def whiteness_error(codes):
    return float(np.abs(np.cov(codes.T) - np.eye(codes.shape[1])).max())


def against_pca(n_rows, n_columns, dtype):
    X = correlated_rows(n_rows, n_columns, dtype)
    solvers = ["covariance_eigh", "full"] if X.size <= 10**6 else ["covariance_eigh"]
    peers = [PCA(whiten=True, svd_solver=solver) for solver in solvers]
    peer = min(peers, key=lambda model: timed(partial(model.fit, X), 3)[1])
    row = {"rows x columns": f"{n_rows:,} x {n_columns}", "type": X.dtype.name}
    for job in ("fit", "fit_transform"):
        theirs, ours = (timed(partial(getattr(m, job), X), 5)[1] for m in (peer, Whitening()))
        row |= {f"PCA {job}, s": theirs, f"ZCA {job}, s": ours, f"{job} speed-up": theirs / ours}
    row["PCA error"] = whiteness_error(peer.fit_transform(X))
    return row | {"ZCA error": whiteness_error(Whitening().fit_transform(X))}


def localise(side, kernel, width, exponent=2, ridge=0):
    covariance = pixel_covariance((side, side), width, kernel)
    model = LocalWhitening((side, side), exponent=exponent, ridge=ridge)
    seconds = timed(partial(model.fit_covariance, covariance))[1]
    return {
        "grid": f"{side} x {side}",
        "kernel": f"{kernel} {width}",
        "exponent": exponent,
        "ridge": ridge,
        "cost": f"{model.wiring_cost_:.6g}",
        "steps": model.n_iter_,
        "converged": model.converged_,
        "seconds": seconds,
    }


if __name__ == "__main__":
    sizes = [(1000, 10), (1_000_000, 8), (200_000, 64), (100_000, 256), (10_000, 1024)]
    print_table([against_pca(*size, dtype) for size in sizes for dtype in ("float64", "float32")])
    cases = [(4, "gaussian", 1), (12, "gaussian", 1), (32, "gaussian", 1)]
    cases += [(12, "gaussian", 1, 1), (12, "gaussian", 1, 2, 1e-3), (12, "gaussian", 2, 2, 1e-2)]
    cases += [(12, "exponential", width) for width in (0.5, 1, 2)]
    print_table([localise(*case) for case in cases])
