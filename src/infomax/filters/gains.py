"""How much redundancy each layer of a stack removes."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.stats
from scipy.special import digamma, ndtri

from infomax.core.aliases import Array
from infomax.core.parameters import make_rng
from infomax.core.spacings import log_spacings
from infomax.filters.linear import LinearFilter
from infomax.filters.squashing import SquashingFilter
from infomax.rows.checks import select_columns

_MEASURED_ROWS = 20_000
_COMMONEST_SHARE = 0.2


@dataclass(frozen=True)
class LayerGain:
    """The redundancy, in nats, that a layer removed, and what is left in its outputs.

    `method` is "jacobian" if the gain counts every kind of dependence, and "rank correlation" if it
    counts only what rank correlations show, or "none". `redundancy` is always by rank.
    """

    name: str
    n_outputs: int
    gain: float
    method: str
    redundancy: float


def measure_layers(layers: list[Any], X: Any) -> list[LayerGain]:
    """Pass a sample of X through fitted layers, and measure each."""
    inputs = _smoothed_sample(select_columns(X, getattr(layers[0], "feature_names_in_", None)))
    before, found = _numbers(inputs), []
    had = np.nan if before is None else redundancy(before)
    for layer in layers:
        outputs = layer.transform(inputs)
        after = _numbers(outputs)
        left = np.nan if after is None else redundancy(after)
        gain, method = had - left, "none" if np.isnan(had - left) else "rank correlation"
        if before is not None and after is not None and before.shape == after.shape:
            stretch = _log_jacobians(layer, inputs, outputs)
            if stretch is not None:
                exact = _summed_entropies(before) - _summed_entropies(after) + stretch.mean()
                gain, method = (float(exact), "jacobian") if np.isfinite(exact) else (gain, method)
        found.append(LayerGain(type(layer).__name__, outputs.shape[1], gain, method, left))
        inputs, before, had = outputs, after, left
    return found


def _smoothed_sample(X: Any) -> Any:
    """Enough rows to measure, with rounded values spread over their step.

    Otherwise a filter would turn their lattice into clusters, which would pass for low entropy.
    """
    values, rng = np.asarray(X), make_rng(0)
    if values.ndim != 2:
        return X
    count = min(len(values), max(_MEASURED_ROWS, 10 * values.shape[1]))
    chosen = np.sort(rng.choice(len(values), count, replace=False))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    is_frame = isinstance(frame, nw.DataFrame)
    sample = _numbers(values[chosen])
    if sample is None:
        return frame[chosen].to_native() if is_frame else values[chosen]
    for column in sample.T:
        levels, which, ties = np.unique(column, return_inverse=True, return_counts=True)
        # A column with a very common value is a code or has a point mass, and is left alone.
        if 1 < ties.max() <= _COMMONEST_SHARE * count:
            column += np.gradient(levels)[which] * rng.uniform(-0.5, 0.5, count)
    if is_frame and all(isinstance(name, str) for name in frame.columns):
        return nw.from_numpy(sample, frame.columns, backend=frame.implementation).to_native()
    return sample


def _numbers(table: Any) -> Array | None:
    values = np.asarray(table)
    usable = values.dtype.kind in "biuf" and np.isfinite(values).all()
    return values.astype(np.float64) if usable else None


def _log_jacobians(layer: Any, inputs: Any, outputs: Any) -> Array | None:
    """log |det ∂y/∂x| for each row, if the layer is an invertible filter."""
    # A density is the Jacobian times the density that the outputs are meant to have.
    target = getattr(layer, "output", None) if hasattr(layer, "score_samples") else None
    if target == "uniform" or isinstance(layer, SquashingFilter):
        return layer.score_samples(inputs)
    if target == "normal":
        return layer.score_samples(inputs) - scipy.stats.norm.logpdf(np.asarray(outputs)).sum(
            axis=1
        )
    if isinstance(layer, LinearFilter):
        return np.full(len(outputs), np.linalg.slogdet(layer.components_)[1])
    return None


def _summed_entropies(values: Array) -> float:
    """Of the columns, from the spacings of their sorted values; NaN if ties prevent that."""
    count = len(values)
    spacings = log_spacings(np.sort(values.T), max(1, round(count ** (1 / 3) / 2)))
    total = float(np.sum(spacings.mean(axis=1) + digamma(count + 1)))
    return total if np.isfinite(total) else np.nan


def redundancy(values: Array) -> float:
    """The total correlation, in nats, of a Gaussian with these columns' rank correlations.

    The part that chance alone would give is taken off. With no more rows than columns, it is NaN.
    """
    values = values[:, np.ptp(values, axis=0) > 0]
    count, width = values.shape
    if width < 2:
        return 0.0
    if count <= width + 1:
        return np.nan
    correlations = np.corrcoef(ndtri(scipy.stats.rankdata(values, axis=0) / (count + 1)).T)
    # The floor gives a duplicated column a large but finite redundancy.
    found = np.log(np.maximum(np.linalg.eigvalsh(correlations), 1 / count)).sum()
    chance = np.sum(digamma((count - 1 - np.arange(width)) / 2) - digamma((count - 1) / 2))
    return float(chance - found) / 2
