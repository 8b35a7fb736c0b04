"""Rows so far out that they alone would decide a linear filter."""

from collections.abc import Callable

import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.rows.blocks import Rows

_PILOT_ROWS = 2048
_LEAST_ROWS = 50
_LISTED = 10


def without_spikes(rows: Rows, label: Callable[[int], str] = str) -> tuple[Rows, str]:
    """The rows with isolated spikes set to the median row, and a sentence that names any spikes.

    A spike is 8 to 20 times as far out as 99% of its column; the more rows, the less one matters.
    Frequent spikes that show in most columns at once may be a sparse source, so those are kept.
    """
    if rows.n_rows < _LEAST_ROWS:
        return rows, ""
    pilot = rows.pilot(_PILOT_ROWS)
    centre = pilot[:, pilot.shape[1] // 2]
    usual = np.sort(np.abs(pilot - centre[:, None]))[:, int(0.99 * (pilot.shape[1] - 1))]
    # A column that is nearly always constant, such as a trigger, has no scale to judge by.
    limit = np.where(usual > 0, np.clip(0.1 * np.sqrt(rows.n_rows), 8, 20) * usual, np.inf)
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
        return rows, ""
    n_spiked, first = rows.find(has_spike, _LISTED)
    found = (
        f"There are spikes, far beyond the usual values, in {_some('row', first, n_spiked, str)} "
        f"(counting from 0) of {_some('column', columns, len(columns), label)}."
    )
    widespread = counts.sum() > n_spiked * len(centre) / 2
    if n_spiked > max(10, rows.n_rows * (0.002 if widespread else 0.05)):
        return rows, f"{found} They are many, so they were kept. If they are faults, drop them."
    return rows.map(mend), f"{found} Those rows were left out of the fit."


def _some(noun: str, first: Array, count: int, label: Callable[[int], str]) -> str:
    return f"{noun}{'s' * (count > 1)} {listed(first.tolist(), label, most=_LISTED, total=count)}"
