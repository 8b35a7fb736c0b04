"""Agglomerative clustering of a map's units, each of which stands for a group of rows."""

import numpy as np

from infomax.core.aliases import Array

# A gap counts in full only between groups of well over this many rows. With fewer, stray rows take
# clusters of their own; with more, a large population is cut in two before a small one is found.
_TELLING_ROWS = 20
# An empty unit joins its nearest group at almost no cost, and hardly moves it.
_EMPTY_SIZE = 1e-6


def merge_groups(means: Array, sizes: Array, n_clusters: int) -> Array:
    """A cluster for each group, numbered from the largest.

    The cheapest pair is merged, again and again. A pair costs the squared distance between its
    means times h / (h + _TELLING_ROWS), where h = ab / (a + b) for sizes a and b. That is Ward's
    linkage for small groups, and centroid linkage for large ones. Memory is linear in the groups.

    >>> merge_groups(np.array([[0.0], [1], [5], [9]]), np.array([500, 400, 50, 1]), 2).tolist()
    [0, 0, 1, 1]
    """
    count, means = len(means), means - np.median(means, axis=0)
    weights = np.maximum(sizes, _EMPTY_SIZE)
    squares, clusters = np.vecdot(means, means), np.arange(count)
    partners, cheapest = np.zeros(count, int), np.zeros(count)

    def find_partner(group: int) -> None:
        distances = np.maximum(squares + squares[group] - 2 * (means @ means[group]), 0)
        costs = distances / (1 + _TELLING_ROWS * (1 / weights + 1 / weights[group]))
        costs[group] = np.inf
        partners[group] = costs.argmin()
        cheapest[group] = costs[partners[group]]

    # Of any pair, the group that looked later has seen the other as it now is. So the cheapest
    # entry is the cheapest pair, unless its partner has changed since.
    stale = np.ones(count, bool)
    for _ in range(count - n_clusters):
        while stale[kept := int(cheapest.argmin())]:
            find_partner(kept)
            stale[kept] = False
        gone = partners[kept]
        weights[kept] += weights[gone]
        means[kept] += (means[gone] - means[kept]) * weights[gone] / weights[kept]
        squares[kept], squares[gone], cheapest[gone] = means[kept] @ means[kept], np.inf, np.inf
        clusters[clusters == gone] = kept
        stale |= (partners == kept) | (partners == gone)
        find_partner(kept)
    found, clusters = np.unique(clusters, return_inverse=True)
    return np.argsort(np.argsort(-weights[found], kind="stable"))[clusters]
