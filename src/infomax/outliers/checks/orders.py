"""A number against another that it nearly never exceeds, as a part does its total."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.outliers.checks.base import unless_slight

_MOST_SLIPS = 0.03  # Of the rows. More would pass a strong association off as a rule.
_FEWEST_ROWS = 50
_MOST_ORDERS = 200
_TIMES_CHANCE = 5  # How much oftener than its slips chance must break an order.
_WEIGHT, _BASE_NATS = 1.5, 1.0  # More rank a broken order above an odd number.


@dataclass
class Ceiling:
    columns: list[int]
    rooms: Array  # Sorted halves of the second column less the first.
    step: float
    deviation: float
    support: float  # The log of how much oftener unrelated columns would be out of order.
    is_limit: bool  # If not, the columns only rise together, and may be in unrelated units.
    floor_wording: str = "but is rarely below {others}, which is {expected}"

    @property
    def wording(self) -> str:
        if self.is_limit:
            return "but rarely exceeds {others}, which is {expected}"
        return "unusually high for its {others}"

    def evidence(self, cells: Array) -> Array:
        """Rows crowd up to a true limit and stop. Beyond a mere tendency they thin out slowly."""
        excess = cells[:, self.columns[0]] / 2 - cells[:, self.columns[1]] / 2
        nats, rows, place = (
            np.zeros(len(cells)),
            np.flatnonzero(excess > 0),
            self.rooms.searchsorted,
        )
        inside = place(excess[rows], "right") - place(0, "right")
        outside = place(0) - place(-excess[rows])
        cliff = np.minimum(np.log((inside + 1) / (outside + 1)), self.support + 2)
        nats[rows] = _WEIGHT * cliff + _BASE_NATS
        return unless_slight(nats, excess - self.step / 4, self.deviation / 3)

    def expected(self, cells: Array) -> Array:
        """A cell that keeps the order is as expected, so that no blame cites an unbroken one."""
        value, ceiling = cells[:, self.columns].T
        return np.where(value > ceiling, ceiling, value)


def fit_ceilings(columns: list[Column], sample: Array) -> Iterator[Ceiling]:
    """The best supported, among the pairs that a few rows suggest."""
    numbers = [j for j, c in enumerate(columns) if c.is_number and len(np.unique(sample[:, j])) > 3]
    few, hopes = sample[:300, numbers].T, []
    shuffled = np.roll(few, len(sample) // 2, axis=1) if len(sample) < 300 else few[:, ::-1]
    for a, lesser in zip(numbers, few, strict=True):
        slips, chance = (few < lesser).sum(1), (shuffled < lesser).sum(1)
        is_hope = (slips <= 2 * _MOST_SLIPS * len(lesser)) & (chance >= 2 * slips)
        hopes += [(chance[p] / (slips[p] + 1), a, numbers[p]) for p in np.flatnonzero(is_hope)]
    for _, a, b in sorted((hope for hope in hopes if hope[1] != hope[2]), reverse=True)[
        :_MOST_ORDERS
    ]:
        if (columns[a].kind == "date") != (columns[b].kind == "date"):
            continue
        x, y = sample[:, a] / 2, sample[:, b] / 2
        is_telling = ~np.isnan(x + y) & ((x != 0) | (y != 0))
        x, y = x[is_telling], y[is_telling]
        slips = int(np.count_nonzero(x > y))
        if len(x) < _FEWEST_ROWS or slips > _MOST_SLIPS * len(x):
            continue
        ordered = np.sort(x)
        if (times := np.sort(y).searchsorted(ordered).mean() / (slips + 1)) > _TIMES_CHANCE:
            deviation = ordered[len(x) * 5 // 6] - ordered[len(x) // 6] or np.ptp(x) or 1
            is_limit = _slips_without_limit(x, y) > _TIMES_CHANCE * (slips + 1)
            rooms = np.sort(y - x)
            yield Ceiling([a, b], rooms, columns[a].step, deviation, math.log(times), is_limit)


def _slips_without_limit(x: Array, y: Array) -> float:
    """How often x would exceed y if only the correlation of their normal scores tied them."""
    scores = [_normal_scores(values) for values in (x, y)]
    spread = math.sqrt(float(scores[0] @ scores[0] * (scores[1] @ scores[1])))
    correlation = np.clip(scores[0] @ scores[1] / (spread or 1), -0.9999, 0.9999)
    edges = ndtri(np.sort(y).searchsorted(x) / len(y))
    return float(ndtr((edges - correlation * scores[0]) / math.sqrt(1 - correlation**2)).sum())


def _normal_scores(values: Array) -> Array:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((counts.cumsum() - counts / 2) / len(values))[places]
    return scores - scores.mean()
