"""Rows so far out that they alone would decide a linear filter."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import listed, warn
from infomax.rows.blocks import Rows

_PILOT_ROWS = 2048
_LEAST_ROWS = 50
_LISTED = 10


@dataclass(frozen=True)
class Spikes:
    """The rows, in which `count` that held spikes have been set to the median row, `centre`."""

    mended: Rows
    count: int
    centre: Array


def spike_distance(n_rows: int) -> float:
    """How many times as far out as 99% of its column a spike is. Among more, one matters less."""
    return min(max(0.1 * math.sqrt(n_rows), 8), 20)


def find_spikes(rows: Rows, label: Callable[[int], str] = str) -> Spikes:
    """Mend isolated spikes, and name any spikes in a warning.

    Frequent spikes that show in most columns at once may be a sparse source, so those are kept.
    """
    if rows.n_rows < _LEAST_ROWS:
        return Spikes(rows, 0, np.empty(0))
    pilot = rows.pilot(_PILOT_ROWS)
    centre = pilot[:, pilot.shape[1] // 2]
    usual = np.sort(np.abs(pilot - centre[:, None]))[:, int(0.99 * (pilot.shape[1] - 1))]
    # A column that is nearly always constant, such as a trigger, has no scale to judge by.
    limit = np.where(usual > 0, spike_distance(rows.n_rows) * usual, np.inf)
    low, high = centre - limit, centre + limit

    def outside(block: Array) -> Array:
        return (block < low) | (block > high)

    def count(block: Array) -> Array:
        far = outside(block)
        return far.sum(axis=0) if far.any() else np.zeros(len(centre))

    def has_spike(block: Array) -> Array:
        return np.asarray(outside(block).any(axis=1))

    def mend(block: Array) -> Array:
        return np.where(has_spike(block)[:, None], centre, block)

    counts = rows.sum(count, max(1024, 2**16 // len(centre)))
    columns = np.flatnonzero(counts)
    if len(columns) == 0:
        return Spikes(rows, 0, centre)
    n_spiked, first = rows.find(has_spike, _LISTED)
    found = (
        f"There are spikes, far beyond the usual values, in {_some('row', first, n_spiked, str)} "
        f"(counting from 0) of {_some('column', columns, len(columns), label)}."
    )
    widespread = counts.sum() > n_spiked * len(centre) / 2
    if n_spiked > max(10, rows.n_rows * (0.002 if widespread else 0.05)):
        warn(f"{found} They are many, so they were kept. If they are faults, drop them.")
        return Spikes(rows, 0, centre)
    warn(f"{found} Those rows were left out of the fit.")
    return Spikes(rows.map(mend), n_spiked, centre)


def _some(noun: str, first: Array, count: int, label: Callable[[int], str]) -> str:
    return f"{noun}{'s' * (count > 1)} {listed(first.tolist(), label, most=_LISTED, total=count)}"
