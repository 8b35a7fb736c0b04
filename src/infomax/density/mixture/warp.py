"""Smooth monotone maps of each column, invertible over the whole line."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.scratch import scratch
from infomax.core.state import record
from infomax.rows.blocks import as_float

_TAIL_BEND = 1.5
_STRAIGHT_TAIL = 1.0  # Warped units beyond the data before a tail starts to bend.
_CHUNK = 128
_VALUE, _WIDTH, _HEIGHT, _LEFT, _RIGHT = range(5)


@record
class Splines:
    """A rational quadratic spline a column (Gregory and Delbourgo, 1982), with arcsinh tails."""

    nodes: Array  # Three rows: the knots, values and slopes of all columns, end to end.
    starts: Array  # Where each column's nodes begin, and where the last column's end.
    bend: float  # How soon the tails turn from straight to logarithmic.

    @staticmethod
    def join(columns: list[Array], bend: float = _TAIL_BEND) -> "Splines":
        starts = np.cumsum([0, *(nodes.shape[1] for nodes in columns)])
        return Splines(np.ascontiguousarray(np.hstack([np.empty((3, 0)), *columns])), starts, bend)

    def column(self, j: int) -> "Splines":
        return Splines.join([self.nodes[:, self.starts[j] : self.starts[j + 1]]], self.bend)

    def apply(self, x: Array, inverse: bool = False) -> tuple[Array, Array]:
        """The mapped values and the forward map's slopes there. Blanks stay blank."""
        x = as_float(x)
        mapped, slopes = np.empty_like(x), np.empty_like(x)
        _apply(self.nodes, self.starts, self.bend, x, inverse, mapped, slopes)
        return mapped, slopes


@record
class Warp:
    """Splines applied one after another."""

    stages: tuple[Splines, ...]

    def forward(self, x: Array) -> Array:
        for stage in self.stages:
            x = stage.apply(x)[0]
        return x

    def with_log_slopes(self, x: Array) -> tuple[Array, Array]:
        product = np.ones(x.shape)
        for stage in self.stages:
            x, slopes = stage.apply(x)
            product *= slopes
        return x, np.log(np.maximum(product, np.finfo(float).tiny))

    def inverse(self, z: Array) -> Array:
        for stage in reversed(self.stages):
            z = stage.apply(z, inverse=True)[0]
        return z


@kernel
def _apply(
    nodes: Array, starts: Array, bend: float, x: Array, inverse: bool, out: Array, slopes: Array
) -> None:
    given, wanted = (1, 0) if inverse else (0, 1)
    # Each stage runs over a chunk of one column, so that it has no branches and can vectorise.
    rows, pieces = scratch(_CHUNK, np.uint64), scratch(_CHUNK, np.uint64)
    work = scratch((5, _CHUNK + 8))
    for first in range(0, len(x), _CHUNK):
        for j in range(x.shape[1]):
            low, last, size = starts[j], starts[j + 1] - 1, np.uint64(0)
            lowest, highest = nodes[given, low], nodes[given, last]
            for i in range(first, min(first + _CHUNK, len(x))):
                value = x[i, j]
                if lowest < value < highest:
                    rows[size], pieces[size], work[_VALUE, size] = i, low, value
                    size += np.uint64(1)
                elif math.isnan(value):
                    out[i, j], slopes[i, j] = value, 1.0
                else:
                    end = low if value <= lowest else last
                    beyond = bend * (value - nodes[given, end])
                    if inverse:
                        beyond = math.sinh(min(max(beyond, -600.0), 600.0))
                        out[i, j] = nodes[0, end] + beyond / (bend * nodes[2, end])
                    else:
                        beyond = min(max(beyond * nodes[2, end], -1e300), 1e300)
                        out[i, j] = nodes[1, end] + math.asinh(beyond) / bend
                    slopes[i, j] = nodes[2, end] / math.hypot(1.0, beyond)
            span = last - low
            while span > 1:
                half = np.uint64(span >> 1)
                for n in range(size):
                    pieces[n] += half * np.uint64(nodes[given, pieces[n] + half] <= work[_VALUE, n])
                span -= span >> 1
            for n in range(size):
                this, following = pieces[n], pieces[n] + np.uint64(1)
                work[_VALUE, n] -= nodes[given, this]
                work[_WIDTH, n] = nodes[given, following] - nodes[given, this]
                work[_HEIGHT, n] = nodes[wanted, following] - nodes[wanted, this]
                work[_LEFT, n], work[_RIGHT, n] = nodes[2, this], nodes[2, following]
            for n in range(size):
                width, height = work[_WIDTH, n], work[_HEIGHT, n]
                secant = width / height if inverse else height / width
                left, right = work[_LEFT, n] / secant, work[_RIGHT, n] / secant
                excess = left + right - 2.0
                t = work[_VALUE, n] / width
                if inverse:
                    b = left - t * excess
                    root = math.sqrt(max(b * b + 4.0 * (1.0 - b) * t, 0.0))
                    top, bottom = (2.0 * t, b + root) if b > 0.0 else (root - b, 2.0 * (1.0 - b))
                    t = top / bottom
                both = t * (1.0 - t)
                shrink = 1.0 / (1.0 + excess * both)
                work[_VALUE, n] = height * (t if inverse else (t * t + left * both) * shrink)
                rise = right * t * t + 2.0 * both + left * (1.0 - t) * (1.0 - t)
                work[_LEFT, n] = secant * rise * shrink * shrink
            for n in range(size):
                out[rows[n], j] = nodes[wanted, pieces[n]] + work[_VALUE, n]
                slopes[rows[n], j] = work[_LEFT, n]


def mean_and_spread(numbers: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, even where its squares would overflow."""
    units = np.ldexp(0.5, np.frexp(np.abs(numbers).max(0))[1])
    scaled = numbers / units
    return scaled.mean(0) * units, scaled.std(0) * units


def _through(knots: Array, values: Array) -> Array:
    """Nodes of a monotone curve through the points, leaving out any that tie."""
    rising = np.r_[True, np.diff(knots) > 1e-13 * np.abs(knots[1:])]
    knots, values = knots[rising], values[rising]
    if len(knots) < 2:
        knots, values = knots[0] + np.array([0, abs(knots[0]) or 1]), np.array([0.0, 1.0])
    widths, heights = np.diff(knots), np.diff(values)
    secants = heights / widths
    # The harmonic mean keeps a spike's steep slope from spilling into its neighbours.
    inner = (heights[1:] + heights[:-1]) / (heights[1:] / secants[:-1] + heights[:-1] / secants[1:])
    first, last = secants[[0, 0]], secants[[-1, -1]]
    before, after = (
        max(_STRAIGHT_TAIL / slope[0], 1e-13 * abs(end))
        for slope, end in ((first, knots[0]), (last, knots[-1]))
    )
    return np.array(
        [
            [knots[0] - before, *knots, knots[-1] + after],
            [values[0] - before * first[0], *values, values[-1] + after * last[0]],
            [*first, *inner, *last],
        ]
    )


def _even_ranks(n: int, count: int) -> Array:
    """Ranks whose normal scores are evenly spaced, stopping short of the extremes."""
    edge = ndtri(max(1 - 2 / n, 0.9))
    return np.unique((ndtr(np.linspace(-edge, edge, count)) * (n - 1)).round().astype(int))


def normal_scores(ordered: Array) -> Array:
    """Nodes that send sorted values to a normal, with extra knots at spikes and gaps."""
    n = len(ordered)
    ranks = _even_ranks(n, max(3, round(n ** (1 / 3))))
    probes = np.arange(ranks[0], ranks[-1], max(1, n // 3000))
    for _ in range(4):
        piece = np.searchsorted(ranks, probes, side="right") - 1
        misfit = np.abs(np.interp(ordered[probes], ordered[ranks], ranks) - probes)
        misfit /= np.sqrt(np.diff(ranks))[piece]
        worst = np.zeros(len(ranks))
        np.maximum.at(worst, piece, misfit)
        # By Kolmogorov's law, an even piece passes this mark once in a thousand times.
        added = probes[(misfit == worst[piece]) & (misfit > 2)]
        if not len(added):
            break
        ranks = np.union1d(ranks, added)
    return _through(ordered[ranks], ndtri((ranks + 0.5) / n))


def _standardised(ordered: Array, values: Array, ranks: Array) -> Array:
    shares = np.gradient(ranks)
    centred = values - np.average(values, weights=shares)
    return _through(ordered[ranks], centred / np.sqrt(np.average(centred**2, weights=shares)))


def straight(ordered: Array) -> Array:
    """Nodes that only standardise sorted values."""
    ends = ordered[_even_ranks(len(ordered), 2)[[0, -1]]]
    if ends[0] == ends[1]:
        ends = ordered[[0, -1]]
    inside = (np.clip(ordered, *ends) - ends[0]) / (ends[1] - ends[0] or 1)
    return _through(ends, (np.array([0, 1]) - inside.mean()) / (inside.std() or 1))


def gentle(ordered: Array) -> Array:
    """Nodes of the arcsinh curve that makes sorted values most normal, or straight ones.

    The family runs from straight to logarithmic, and has no wiggles to blur a tight relation.
    """
    n = len(ordered)
    probes = ordered[np.linspace(0, n - 1, 202).astype(int)[1:-1]]
    spread = probes[150] - probes[50]
    if n < 30 or spread == 0:
        return straight(ordered)
    # Seen from a wild value the curve is straight, and from farther off rounding would flatten it.
    ends = np.clip(ordered[[0, -1]], probes[100] - 1e6 * spread, probes[100] + 1e6 * spread)
    centres = np.repeat([ends[0], probes[100], ends[1]], 5)[:, None]
    scales = spread * np.tile([0.01, 0.1, 0.3, 1, 3], 3)[:, None]
    scaled = (probes - centres) / scales
    misfit = np.log(np.arcsinh(scaled).std(1) * scales[:, 0]) + np.log(np.hypot(1, scaled)).mean(1)
    best = misfit.argmin()
    if np.log(((probes - probes[100]) / spread).std() * spread) - misfit[best] < 0.03 + 8 / n:
        return straight(ordered)
    ranks = _even_ranks(n, 48)
    curve = np.arcsinh((ordered[ranks] - centres[best]) / scales[best])
    with np.errstate(all="ignore"):
        nodes = _standardised(ordered, curve, ranks)
    # Beside many values such as 1e30, rounding can flatten a curve, but not a straight line.
    return nodes if np.isfinite(nodes).all() and (nodes[2] > 0).all() else straight(ordered)
