"""Noticing that neighbouring rows are not independent, and measuring how far that reaches.

Two columns find information in each other by chance when both have a memory. One that is as good
as shuffled, given the other, makes the pair safe: so trials sorted by stimulus are no series.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.measures.question import Memory, Question
from infomax.measures.regression import group_means, unexplained
from infomax.measures.variables import Variable

_BEYOND_CHANCE = 4.0  # Standard deviations. Lower would take more tables for series.
_LAGS = 4  # Every oscillation is in step with itself at one of so many, at some scale.
_FEWEST_BLOCKS = 8
_FEWEST_WINDOWS = 8  # In the whole series, or in the stretch that holds one label.
_ALIKE = 0.05  # A product of two autocorrelations that calls for a window.
_DECAYS = 4  # In a window. Fewer leave more bias, and more leave fewer neighbours.
_SLIGHT_INFLATION = 1.05
_DEALT = np.random.default_rng(0).normal(size=(3, 1009))


class Trace(NamedTuple):
    """The features of some columns that have a memory."""

    features: Array  # (features, rows)
    reach: int  # The longest lag at which it may matter, or 0.
    autocorrelations: Array  # (features, lags from 1)


def find_memory(question: Question) -> Memory:
    parts = question.parts
    if question.is_entropy:
        if any(variable.is_sorted for variable in parts[0]):
            return Memory()  # It is the sorting that makes such rows alike.
        traces = [trace_of(parts[0], [])] * 2
    else:
        lasting = [part for part in parts if any(v.once(_own_trace).reach for v in part)]
        if len(lasting) < 2 or sum(_is_slow_beside(part, question) for part in lasting) < 2:
            return Memory()
        traces = sorted(
            (trace_of(part, question.given) for part in lasting), key=lambda t: -t.reach
        )
    if not (reach := traces[1].reach):
        return Memory()
    first = traces[0].autocorrelations[:, :reach]
    second = np.concatenate([trace.autocorrelations[:, :reach] for trace in traces[1:]])
    # Bartlett's (1935) variance of a correlation between two independent series.
    inflation = max(1 + 2 * float((first @ second.T).max()), 1.0)
    alike = np.abs(first).max(0) * np.abs(second).max(0)
    window = round(_DECAYS * float(alike[alike > _ALIKE].sum()))
    if not window and inflation < _SLIGHT_INFLATION:
        return Memory()
    if window * _FEWEST_WINDOWS > min(v.once(_stretch) for part in parts for v in part):
        return Memory(0, inflation, is_drift=True)
    return Memory(window, inflation)


def trace_of(part: list[Variable], given: list[Variable]) -> Trace:
    """The memory that the given columns do not explain."""
    if len(part) == 1 and not (given and part[0].once(_own_trace).reach):
        return part[0].once(_own_trace)
    features = np.concatenate([variable.once(_own_trace).features for variable in part])
    if given and len(features):
        features = np.array([unexplained(row, given) for row in features])
    return _trace(features)


def with_same_memory(variable: Variable, rows: Array) -> Variable:
    """Most of a column's rows, which are spared a search for the memory that the whole has."""
    taken, trace = variable.take(rows), variable.once(_own_trace)
    taken.know(_own_trace, trace._replace(features=trace.features.take(rows, axis=1)))
    return taken


def _is_slow_beside(part: list[Variable], question: Question) -> bool:
    others = [v for other in question.parts if other is not part for v in other]
    features = [row for variable in part for row in variable.once(_own_trace).features]
    # A sorted column tells a row's place, but for the order among its ties.
    steps = [v for v in others if v.is_sorted]
    predictors = others + question.given
    if len(predictors) == 1:  # As for every pair of a table, so steps stand in for a curve.
        predictors, steps = [], steps or [others[0].once(_in_steps)]
    for row in features:
        left = unexplained(row, predictors) if predictors else row
        for variable in steps:
            left = left - group_means(left, variable)[0]
        if _reach(left, _bar(len(features))):
            return True
    return False


def _recurs(variable: Variable) -> bool:
    """Whether its values may stand for groups of rows, as the numbers of subjects do."""
    return variable.is_label or 3 * len(variable.counts) <= len(variable.values)


def _in_steps(variable: Variable) -> Variable:
    if _recurs(variable):
        return variable
    steps_a_deviation = math.sqrt(len(variable.values)) / 5
    return Variable(variable.name, np.floor(variable.mid_scores * steps_a_deviation), False)


def _stretch(variable: Variable) -> float:
    """How many rows a window must be small beside: twice those that a typical label spans."""
    n = len(variable.values)
    if not _recurs(variable):
        return n
    starts = variable.counts.cumsum() - variable.counts
    first, last = (end.reduceat(variable.order, starts) for end in (np.minimum, np.maximum))
    spans = last - first + 1
    return min(n, 2 * spans @ variable.counts / n)


def _own_trace(variable: Variable) -> Trace:
    """Of a number's level and size, or of numbers that are dealt to labels at random."""
    if variable.is_label:
        dealt = _DEALT[: min(len(variable.counts) - 1, len(_DEALT)) or 1]
        return _trace(dealt.take(variable.codes, axis=1, mode="wrap"))
    return _trace(_level_and_size(variable.values, *variable.median_and_scale))


@kernel
def _level_and_size(values: Array, middle: float, scale: float) -> Array:
    features = np.empty((2, len(values)))
    for i in range(len(values)):
        features[0, i] = (values[i] - middle) / (2 * scale + abs(values[i] - middle))
        features[1, i] = abs(features[0, i])
    return features


def _trace(features: Array) -> Trace:
    n, reaches = features.shape[1], [_reach(row, _bar(len(features))) for row in features]
    if not any(reaches):
        return Trace(np.empty((0, n)), 0, np.empty((0, n // 4)))
    features = features[np.flatnonzero(reaches)]
    size = fft.next_fast_len(n + n // 4, real=True)
    spectra = fft.rfft((features - features.mean(1, keepdims=True)).astype(np.float32), size)
    products = fft.irfft(spectra.real**2 + spectra.imag**2, size)
    return Trace(features, min(max(reaches), n // 4), products[:, 1 : n // 4 + 1] / products[:, :1])


def _bar(n_features: int) -> float:
    """The more features are looked at, the further one of them strays by chance."""
    return math.sqrt(_BEYOND_CHANCE**2 + 2 * math.log(max(n_features / 2, 1)))


@kernel
def _reach(values: Array, bar: float) -> int:
    """Sums of 1, 2, 4... rows are compared with the next few, against the spread of white noise."""
    n, size, reach, mean, variance = len(values), 1, 0, 0.0, 0.0
    for i in range(n):
        mean += values[i]
    sums = np.empty(n, np.float32)
    for i in range(n):
        sums[i] = values[i] - mean / n
        variance += sums[i] * sums[i] / n
    while n >= _FEWEST_BLOCKS and variance > 1e-16:
        for lag in range(1, _LAGS + 1):
            later, product = sums[lag:], np.float32(0)
            for i in range(n - lag):
                product += sums[i] * later[i]
            if product > bar * variance * size * math.sqrt(n):
                reach = 2 * _LAGS * size
        n, size = n // 2, 2 * size
        for i in range(n):
            sums[i] = sums[2 * i] + sums[2 * i + 1]
    return reach
