"""The coarse and the sharp view of a table, and how their verdicts make one score."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import entr

from infomax.aliases import Array
from infomax.filters.density import em
from infomax.filters.density.columns import Column
from infomax.filters.density.layout import Layout
from infomax.filters.density.mixture import BLANK, Mixture, Points, posterior
from infomax.filters.density.warp import Splines, straight
from infomax.state import record

P = dict(
    noise=1.0,
    cdof=4,
    sdof=8,
    trim=0.05,
    ctrim=0.1,
    size=16,
    w=1.0,
    cs=(1, 2, 4, 8),
    rows=4096,
    steps=10,
    mode=0,
    retrim=0.05,
    members=2,
)


@record
class Views:
    columns: list[Column]
    scaling: Splines
    coarse: list[Mixture]
    sharp: list[Mixture]
    centres: Array  # Each view's median oddness.
    spreads: Array

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.columns)

    def oddness(self, cells: Array) -> Array:
        numbers, labels = self.layout.open(cells).points
        points = Points(self.scaling.apply(numbers)[0], labels)
        return np.stack([_oddness(view, points) for view in (self.coarse, self.sharp)], axis=1)

    def score(self, cells: Array) -> Array:
        excess = (self.oddness(cells) - self.centres) / self.spreads
        return -np.logaddexp(*excess.T) - 10 * self.layout.unexpected(cells).sum(1)


def _oddness(members: list[Mixture], points: Points) -> Array:
    return -sum(_log_density(member, points) for member in members) / len(members)


def _log_density(mixture: Mixture, points: Points) -> Array:
    """The log density that each row would be expected to have if its blanks were filled."""
    distances = mixture.distances(points)
    log_density, shares = posterior(distances, mixture.dof)
    d = points.numbers.shape[1]
    if len(rows := np.flatnonzero(distances.present < d)):
        whole = mixture.distances(Points(np.zeros((len(rows), d)), points.labels[rows]))
        narrowing = (shares[rows] * (whole.log_prior - distances.log_prior[rows])).sum(1)
        log_density[rows] += narrowing - (d - distances.present[rows]) * 1.419
    for j in np.flatnonzero((points.labels == BLANK).any(0)):
        first, last = mixture.label_starts[j : j + 2]
        entropies = entr(mixture.tables[first:last]).sum(0)
        log_density -= (points.labels[:, j] == BLANK) * (shares @ entropies)
    return log_density


def fit_views(
    columns: list[Column], sample: Array, rng: np.random.Generator
) -> tuple[Views, float]:
    layout = Layout(columns)
    sample = sample[: P["rows"]]
    numbers, labels = layout.open(sample).spread(rng)
    scaling = Splines.join([straight(np.sort(c[~np.isnan(c)])) for c in numbers.T])
    numbers = scaling.apply(numbers)[0]
    numbers = np.where(np.isnan(numbers), rng.standard_normal(numbers.shape), numbers)
    points, starts = Points(numbers, labels), layout.label_starts
    blurred = Points(numbers + P["noise"] * rng.standard_normal(numbers.shape), labels)
    coarse = _grow(blurred, starts, P["cs"], P["cdof"], rng)
    odd = _oddness(coarse, points)
    kept = points.take(odd <= np.quantile(odd, 1 - P["ctrim"]))
    sharp = _grow(kept, starts, (1, 2, 4, 8, 16), P["sdof"], rng)[2:]
    views = Views(columns, scaling, coarse, sharp, np.zeros(2), np.ones(2))
    low, middle, high = np.quantile(views.oddness(sample), [0.1, 0.5, 0.8], axis=0)
    return replace(views, centres=middle, spreads=(high - low) / 2 + 0.1), -7.0


def _grow(
    points: Points, starts: Array, sizes: tuple, dof: int, rng: np.random.Generator
) -> list[Mixture]:
    n, d = points.numbers.shape
    frame = em.Frame.around(points.numbers)
    entered, prior = frame.enter(points), em.Prior(4.0 + d, 0.1, 1.0)
    even = 1 / np.repeat(np.diff(starts), np.diff(starts))[:, None]
    member = Mixture(np.ones(1), frame.centre[None], frame.whiten_t.T[None], dof, even, starts)
    members = []
    for size in sizes:
        member = em.split(member, size, rng)
        batches = np.full(P["steps"], min(n, 1024))
        statistics = em.iterate(member, frame, entered, prior, batches, int(rng.integers(n)), n)
        members.append(member := em.maximise(statistics, member, frame, prior))
    return members
