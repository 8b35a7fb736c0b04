"""Shifts that the spread of a column hides, but that show among rows that are otherwise alike."""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.measures.comparison import evidence
from infomax.measures.comparison.pool import Pool, normal_scores

_MOST_FLAGS, _FLAGS_A_COLUMN = 300, 8  # Labels and blanks that help to predict a number.
_MOST_GROUPINGS = 20  # More are slower to choose from.
_LEAST_EXPLAINED = 0.5  # Of a number's variance, for its groups to be worth another test.


class Regression:
    """Each number's normal score less what the other columns predict of it (Hawkins 1991)."""

    def __init__(self, pool: Pool, numbers: list[int]) -> None:
        self.pool, self.numbers = pool, numbers
        features = [
            pool.tallies[j].of_rows(normal_scores(pool.tallies[j].totals).astype(np.float32), 0)
            for j in numbers
        ]
        flags = [
            (place, j)
            for j, tally in enumerate(pool.tallies if numbers else [])
            for place in range(
                1 if j in numbers else min(tally.bins.max(initial=1), _FLAGS_A_COLUMN)
            )
            if place or tally.counts.sum() < len(pool.is_b)
        ]
        flags = sorted(flags)[:_MOST_FLAGS]
        features += [pool.bins[:, j] == place for place, j in flags]
        self.owners = np.array([*numbers, *(j for _, j in flags)], int)
        self.features = np.array(features, np.float32).reshape(-1, len(pool.is_b))
        self.features -= self.features.mean(1, keepdims=True)
        self.covariance = (self.features @ self.features.T).astype(float) / len(pool.is_b)

    def shifts(self, columns: list[int]) -> dict[int, float]:
        """In standard errors, for each number among these columns, given the rest of them."""
        used = np.flatnonzero(np.isin(self.owners, columns))
        numbers = self.owners[used[used < len(self.numbers)]].tolist()
        if not numbers or len(used) < 2:
            return {}
        ridge = 1e-4 + (len(used) / len(self.pool.is_b)) ** 2
        precision = np.linalg.inv(self.covariance[np.ix_(used, used)] + ridge * np.eye(len(used)))
        errors = precision[: len(numbers)].astype(np.float32) @ self.features[used]
        return dict(zip(numbers, _shifts(self.pool, numbers, errors), strict=True))


def shifts_within_groups(
    pool: Pool, numbers: list[int], columns: list[int]
) -> dict[int, tuple[int, float]]:
    """The column that best groups each number, and the shift within its groups in standard errors.

    Both are among `columns`. A product largely fixes its price, but a regression has room for only
    a few labels of a column.
    """
    sizes = {j: len(tally.values) for j, tally in enumerate(pool.tallies) if j in columns}
    groupings = [j for j in sizes if _FLAGS_A_COLUMN < sizes[j] <= len(pool.is_b) / 2]
    groupings.sort(key=lambda j: (pool.columns[j].is_ordered, -sizes[j]))
    found = {}
    for j in sorted(set(numbers) & set(columns)):
        tally, others = pool.tallies[j], [k for k in groupings[:_MOST_GROUPINGS] if k != j]
        scores = tally.of_rows(normal_scores(tally.totals), np.nan)
        least = (1 - _LEAST_EXPLAINED) * np.nanvar(scores) * tally.totals.sum()
        for k in others:
            errors = _less_group_means(scores, pool.tallies[k].codes)
            if (squares := errors @ errors) < least:
                least, found[j] = squares, (k, _shifts(pool, [j], errors[None])[0])
    return found


@kernel
def _less_group_means(scores: Array, groups: Array) -> Array:
    """Each score less the mean of the others in its group, if there are any. A blank gives 0."""
    sums, counts = np.zeros((2, groups.max() + 2))
    for i in range(len(scores)):
        if not np.isnan(scores[i]):
            sums[groups[i]] += scores[i]
            counts[groups[i]] += 1
    errors = np.zeros(len(scores))
    for i in range(len(scores)):
        if not np.isnan(scores[i]):
            errors[i] = scores[i] - (sums[groups[i]] - scores[i]) / max(counts[groups[i]] - 1, 1)
    return errors


def _shifts(pool: Pool, numbers: list[int], errors: Array) -> list[float]:
    """In standard errors, how much higher the (numbers, rows) errors are in b."""
    # Where a relation is all but exact, its few exceptions would decide the test.
    errors = np.clip(errors / (errors.std(1, keepdims=True) + 1e-12), -3, 3)
    present = pool.bins.T[numbers] > 0
    errors *= present
    sides = np.split(np.array([present, errors, errors**2]), pool.sizes[:1], axis=2)
    sizes, sums, squares = np.stack([side.sum(2, dtype=float) for side in sides], axis=1)
    return evidence.mean_shift(sizes, sums, squares, pool.overdispersion).tolist()
