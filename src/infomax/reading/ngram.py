"""An n-gram model of graphones, with interpolated modified Kneser-Ney smoothing.

Chen and Goodman (1998) give the smoothing, and Bisani and Ney (2008) its use on joint sequences.
"""

import dataclasses
import functools

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.sequences import Packed, narrowed, runs, starts_of, write_out

# New words resemble a lexicon less than its words resemble each other, so discounts are raised.
DISCOUNT_BOOST = 1.1
# The lookahead's table has at most this many cells, which leaves rarer symbols to share a group.
MAX_LOOKAHEAD_CELLS = 2**20


@record
class NgramTrie:
    """Every n-gram seen is a node, numbered by length and then in sorted order.

    Node 0 is the empty context, and node 1 + g is graphone g. Only nodes shorter than the model's
    order can be contexts, so only they have `n_children` and `log_backoff`.
    """

    last: Array  # The n-gram's last graphone.
    log_probability: Array  # Of that graphone after the others.
    shorter: Array  # The node without the first graphone.
    n_children: Array  # How many nodes extend this one.
    log_backoff: Array  # The weight of the shorter context, for a graphone that is no child.

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a trie from a file must not lead them astray.
        n_nodes, n_contexts = len(self.last), len(self.log_backoff)
        limits = np.clip(np.arange(n_nodes, dtype=np.int32), 1, n_contexts)
        if not (
            self.shorter.shape == self.log_probability.shape == (n_nodes,)
            and self.n_children.shape == (n_contexts,)
            and np.all((self.shorter >= 0) & (self.shorter < limits))
            and 0 <= self.n_children.min() <= self.n_children.max() < n_nodes
            and self.n_children.sum() == n_nodes - 1
        ):
            raise ValueError("the n-gram's nodes do not fit together")

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, field.name).nbytes for field in dataclasses.fields(self))

    @functools.cached_property
    def for_kernels(self) -> tuple[Array, ...]:
        """The fields in types of 32 bits. The fourth gives where each node's children start."""
        return (
            self.last.astype(np.int32),
            self.log_probability.astype(np.float32),
            self.shorter.astype(np.int32),
            1 + starts_of(self.n_children).astype(np.int32),
            self.log_backoff.astype(np.float32),
        )

    @functools.cached_property
    def _keys(self) -> Array:
        """For the nodes from 1 on, parent and last graphone as one number. They are in order."""
        keys = np.repeat(np.arange(len(self.n_children), dtype=np.int64) << 32, self.n_children)
        keys += self.last[1:]
        return keys

    def children_between(self, nodes: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """The children with graphones from `low` up to `high`, and their parents' positions."""
        order = np.argsort(nodes)  # In order, the searches share what is in the cache.
        bounds = (nodes << 32)[order, None] + np.column_stack([low, high])[order]
        first, stop = np.searchsorted(self._keys, bounds).T
        children, which = runs(first + 1, stop - first)
        return children, order[which]


def fit_ngrams(entries: Packed, order: int) -> NgramTrie:
    """Estimate the probability of each graphone, or the word's end, after `order - 1` others."""
    n_graphones = int(entries.symbols.max()) + 1
    stream = np.insert(entries.symbols, entries.starts, 0)
    # The stream positions at which n-grams of the current length end, and their nodes.
    ends = np.arange(1, len(stream))
    node_at = np.zeros(len(stream), np.int32)
    levels = []
    n_nodes = 1
    for length in range(1, order + 1):
        keys = node_at[ends - 1].astype(np.int64) * n_graphones + stream[ends]
        keys, nodes, counts = np.unique(keys, return_inverse=True, return_counts=True)
        shorter = np.zeros(len(keys), np.int32)
        shorter[nodes] = node_at[ends]
        node_at[ends], node_at[0] = nodes + n_nodes, 1
        parents, last = np.divmod(keys, n_graphones)
        levels.append([array.astype(np.int32) for array in (parents, last, shorter, counts)])
        n_nodes += len(keys)
        if length > 1:
            ends = ends[stream[ends - length + 1] != 0]  # No n-gram reaches past a word's start.
        if not len(ends):
            break
    return _smooth(levels, n_graphones)


def _smooth(levels: list[list[Array]], n_graphones: int) -> NgramTrie:
    root = np.zeros(1, np.int32)
    parents, last, shorter, counts = (
        np.concatenate([root, *arrays]) for arrays in zip(*levels, strict=True)
    )
    bounds = 1 + starts_of(np.array([len(level[0]) for level in levels]))
    # An n-gram that longer ones back off to counts once for each graphone seen before it.
    predecessors = np.bincount(shorter, minlength=len(shorter))
    counts = np.where(predecessors > 0, predecessors, counts)

    n_contexts = bounds[-2]
    probability = np.full(len(last), 1 / n_graphones, np.float32)
    backoff = np.ones(n_contexts, np.float32)
    for level in map(slice, bounds[:-1], bounds[1:]):
        count, parent = counts[level], parents[level]
        discount = _discounts(count)[np.minimum(count, 3) - 1]
        total = np.bincount(parent, count)[parent]
        backoff[parent] = np.bincount(parent, discount)[parent] / total
        lower = probability[shorter[level]]
        probability[level] = (count - discount) / total + backoff[parent] * lower
    return NgramTrie(
        narrowed(last),
        np.log(probability).astype(np.float16),
        narrowed(shorter),
        narrowed(np.bincount(parents[1:], minlength=n_contexts)),
        np.log(backoff).astype(np.float16),
    )


def _discounts(counts: Array) -> Array:
    """What is taken from counts of 1, 2 and more, kept sensible for tiny lexicons."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    k = np.arange(1, 4)
    estimate = k - (k + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.clip(estimate * DISCOUNT_BOOST, 0.1 * k, 0.98 * k)


@record
class Lookahead:
    """How well each graphone suits the two symbols after it.

    The beam adds this to a path's score while it decides what to keep. Without it, a choice that
    only later symbols justify, like the silent k of "knee", is dropped before they arrive.
    """

    groups: Array  # Common symbols have a group each, and the rest share the last.
    rivals: Array  # Bounds of the ranges of graphones that compete.
    cells: Array  # The cells of `log_fit` that were seen, and how often.
    counts: Array
    table: Array | None = None  # `log_fit` itself, from a file that has no counts.

    @property
    def shape(self) -> tuple[int, int]:
        return (int(self.groups.max()) + 1) ** 2, int(self.rivals[-1])

    @functools.cached_property
    def log_fit(self) -> Array:
        """(pairs of groups, graphones), at most 0."""
        if self.table is not None:
            return self.table
        n_groups, rivals = int(self.groups.max()) + 1, self.rivals
        both = np.zeros((n_groups, n_groups, rivals[-1]), np.float32)
        both.flat[self.cells] = self.counts
        first = both.sum(axis=1, keepdims=True)
        usual = both.sum(axis=2, keepdims=True) + 0.1
        usual /= usual.sum(axis=1, keepdims=True)
        # Each of the two probabilities is smoothed by a few imagined occurrences.
        fit = (first + 5 / n_groups) / (first.sum(axis=0) + 5) / (first + 10) * (both + 10 * usual)
        # Sums of binary fractions are exact, so both searches see the same ties.
        log_fit = np.rint(1024 * np.log(fit)).reshape(self.shape) / 1024
        best = np.maximum.reduceat(log_fit, rivals[:-1], axis=1)
        return log_fit - np.repeat(best, np.diff(rivals), axis=1)

    def rows(self, inputs: Packed) -> Array:
        return _pairs_ahead(inputs, self.groups)


def _pairs_ahead(sequences: Packed, groups: Array) -> Array:
    """The pair of groups to come, at each place in each sequence including its end."""
    first = groups[np.insert(sequences.symbols, sequences.starts[1:], 0)]
    return first * (groups.max() + 1) + np.where(first > 0, np.roll(first, -1), 0)


def fit_lookahead(entries: Packed, side: Array, rivals: Array) -> Lookahead:
    """`side` gives each graphone's symbols, and `rivals` the ranges of those that compete."""
    written, n_graphones = write_out(entries, side), len(side)
    frequencies = np.bincount(written.symbols)
    n_groups = int(np.clip(np.sqrt(MAX_LOOKAHEAD_CELLS / n_graphones), 2, len(frequencies)))
    groups = np.minimum(np.argsort(np.argsort(-frequencies, kind="stable")) + 1, n_groups - 1)
    groups[0] = 0

    places = starts_of(np.count_nonzero(side, axis=1)[entries.symbols])[1:]
    places += np.repeat(np.arange(len(entries.lengths)), entries.lengths)
    cells = _pairs_ahead(written, groups)[places] * n_graphones + entries.symbols
    cells, counts = np.unique(cells, return_counts=True)
    return Lookahead(groups, rivals, narrowed(cells), narrowed(counts))
