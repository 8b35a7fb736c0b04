"""How much redundancy each layer of a stack removes."""

from dataclasses import dataclass
from numbers import Real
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
from infomax.rows.blocks import ArrayRows, Rows, draw_positions
from infomax.rows.checks import open_input, select_columns, template_of
from infomax.rows.partitions import PartitionRows, Partitions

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
    names = getattr(layers[0], "feature_names_in_", None)
    # A table's model would put smoothed values back on their steps, or take them for new labels.
    smooth = not hasattr(layers[0], "dithered_code")
    inputs = _sample(select_columns(open_input(X), names), smooth)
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


def _sample(X: Any, smooth: bool) -> Any:
    """Enough rows to measure. With `smooth`, rounded values are spread over their step.

    Otherwise a filter would turn their lattice into clusters, which would pass for low entropy.
    """
    values, rng = np.asarray(template_of(X)), make_rng(0)
    if values.ndim != 2:
        return X
    in_parts = isinstance(X, Partitions)
    rows: Rows = PartitionRows(X, np.asarray, values) if in_parts else ArrayRows(values)
    count = min(rows.n_rows, max(_MEASURED_ROWS, 10 * values.shape[1]))
    chosen = np.sort(draw_positions(rows.n_rows, count, rng))
    frame = nw.from_native(template_of(X), eager_only=True, pass_through=True)
    is_frame = isinstance(frame, nw.DataFrame)
    kinds = frame.schema.dtypes() if is_frame else []
    numeric = all(kind.is_numeric() or kind == nw.Boolean for kind in kinds)
    sample = _numbers(rows.take(chosen)) if numeric else None
    if sample is None:
        return X if in_parts else frame[chosen].to_native() if is_frame else values[chosen]
    for column in sample.T if smooth else ():
        levels, which, ties = np.unique(column, return_inverse=True, return_counts=True)
        # A column with a very common value is a code or has a point mass, and is left alone.
        if 1 < ties.max() <= _COMMONEST_SHARE * count:
            column += np.gradient(levels)[which] * rng.uniform(-0.5, 0.5, count)
    if is_frame and all(isinstance(name, str) for name in frame.columns):
        return nw.from_numpy(sample, frame.columns, backend=frame.implementation).to_native()
    return sample


def _numbers(table: Any) -> Array | None:
    values = np.asarray(table)
    # A pandas frame with a boolean or nullable column comes as objects.
    if values.dtype == object and all(issubclass(t, Real) for t in set(map(type, values.flat))):
        values = values.astype(np.float64)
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
