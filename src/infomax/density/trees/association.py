"""How much each pair of columns shares, and the orders of columns and of labels that follow."""

import math
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.scratch import zeroed
from infomax.density.rules.facts import Facts
from infomax.density.trees.copies import Sum, frequent_sums
from infomax.density.trees.questions import middle

_PAIR_CELLS = 2e8  # Rows times pairs of columns: more finds weaker dependence, and takes longer.
_PARTNERS, _AXES = 10, 6


class Association(NamedTuple):
    bins: Array  # (columns, rows), coarse.
    shared: Array  # (columns, columns) nats.
    sums: list[Sum]

    @staticmethod
    def of(facts: Facts, clocks: list[int]) -> "Association":
        most = int(
            np.clip(math.sqrt(min(facts.n, 2 * _PAIR_CELLS / len(facts.columns) ** 2)) / 4, 3, 12)
        )
        bins = np.array([_coarse_bins(facts, j, most) for j in range(len(facts.columns))])
        return Association(bins, shared_information(bins), frequent_sums(facts, clocks))


def _coarse_bins(facts: Facts, j: int, most: int) -> Array:
    """Blanks, then the commonest labels or equal parts of a number's values."""
    counts = facts.counts[j]
    if facts.columns[j].is_labelled:
        places = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), 4 * most - 1)
    elif len(counts) <= most:
        places = np.arange(len(counts))
    else:
        parts = (np.cumsum(counts) - counts / 2) * most // counts.sum()
        places = np.unique(parts, return_inverse=True)[1]
    return np.r_[1 + places, 0].astype(np.uint8)[facts.codes[j]]


def shared_information(bins: Array) -> Array:
    """Nats between each pair of the (columns, rows) bins, less what chance would give.

    Each column's entropy is on the diagonal.
    """
    d = len(bins)
    bins = np.ascontiguousarray(bins[:, : int(np.clip(2 * _PAIR_CELLS / d**2, 300, 20_000))])
    counts = np.arange(bins.shape[1] + 1.0)
    joint = np.zeros((2, d, d))
    _joint_entropies(bins, bins.max(1) + np.int64(1), counts * np.log(np.maximum(counts, 1)), joint)
    entropies, cells = joint
    alone, sizes = entropies.diagonal(), cells.diagonal()
    chance = np.minimum(np.outer(sizes - 1, sizes - 1), 1.5 * cells) / (2 * bins.shape[1])
    shared = np.maximum(alone[:, None] + alone - entropies - chance, 0)
    np.fill_diagonal(shared, alone)
    return shared


@kernel
def _joint_entropies(bins: Array, sizes: Array, terms: Array, found: Array) -> None:
    n, table = bins.shape[1], zeroed(256 * 256, np.uint32)
    for a in range(len(bins)):
        for b in range(a + 1):
            size, total, cells = np.uint64(sizes[b]), 0.0, 0
            for i in range(n):
                table[bins[a, i] * size + bins[b, i]] += 1
            for cell in range(sizes[a] * sizes[b]):
                total += terms[table[cell]]
                cells += table[cell] > 0
                table[cell] = 0
            found[0, a, b] = found[0, b, a] = (terms[n] - total) / n
            found[1, a, b] = found[1, b, a] = cells


def column_order(shared: Array, precedences: list[tuple[list[int], int]]) -> Array:
    """Each next column is the one most tied to those so far, unless a rule would have it wait.

    A precedence is some columns and the one that they determine. The first of two that clash holds.
    """
    d = len(shared)
    waits = np.zeros(
        (d, d), bool
    )  # Whether a row's column comes after another, however indirectly.
    for earlier, later in precedences:
        if not waits[earlier, later].any():
            before = np.asarray(waits[earlier].any(0))
            before[earlier] = True
            waits[waits[:, later] | (np.arange(d) == later)] |= before
    pull = 1e-6 * (shared.sum(1) - shared.diagonal())
    order, waiting = [], waits.sum(1)
    for _ in range(d):
        order.append(j := int(np.where(waiting == 0, pull, -1).argmax()))
        pull, waiting, waiting[j] = np.maximum(pull, shared[j]), waiting - waits[:, j], -1
    return np.array(order)


def label_order(labels: Array, counts: Array, association: Association, j: int) -> Array:
    """Labels in an order whose halves, and their halves, keep alike company in the other columns.

    This is correspondence analysis against the columns that share most with this one.
    """
    present, profiles = labels >= 0, []
    bins, shared = association.bins, association.shared[j] * (np.arange(len(association.bins)) != j)
    for partner in np.argsort(-shared, kind="stable")[:_PARTNERS]:
        if shared[partner] > 0 and len(counts) > 2:
            size = int(bins[partner].max()) + 1
            pairs = labels[present] * size + bins[partner, present]
            table = np.bincount(pairs, minlength=len(counts) * size).reshape(-1, size)
            usual = (table.sum(0) + 1) / (table.sum() + size)
            profiles.append((table - np.outer(table.sum(1), usual)) / np.sqrt(usual))
    if not profiles:
        return np.argsort(-counts, kind="stable")
    places = np.hstack(profiles) / (counts[:, None] + 3)
    places = places @ _axes(places, counts)[:, :_AXES]
    order, waiting = np.arange(len(counts)), [(0, len(counts))]
    while waiting:
        first, last = waiting.pop()
        part = order[first:last]
        if len(part) > 2 and counts[part].sum() > counts.sum() / 256:
            part[:] = part[
                np.argsort(places[part] @ _axes(places[part], counts[part])[:, 0], kind="stable")
            ]
            cut = first + middle(np.r_[0, np.cumsum(counts[part])], 0, len(part))
            waiting += [(first, cut), (cut, last)]
    return order


def _axes(places: Array, counts: Array) -> Array:
    centred = (places - counts @ places / counts.sum()) * np.sqrt(counts)[:, None]
    axes = np.linalg.svd(centred, full_matrices=False)[2].T
    return axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(axes.shape[1])])
