"""An n-gram model of graphones, with interpolated modified Kneser-Ney smoothing.

Chen and Goodman (1998) give the smoothing, and Bisani and Ney (2008) its use on joint sequences.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.sequences import Packed, starts_of

# New words resemble a lexicon less than its words resemble each other, so discounts are raised.
DISCOUNT_BOOST = 1.1


@record
class NgramTrie:
    """Every n-gram seen is a node, numbered by length and then in sorted order.

    Node 0 is the empty context, and node 1 the edge of a word. Only nodes shorter than the
    model's order can be contexts, so only they have `children` and `log_backoff`.
    """

    last: Array  # The n-gram's last graphone.
    log_probability: Array  # Of that graphone after the others.
    shorter: Array  # The node without the first graphone.
    children: Array  # Node i is extended by the nodes from children[i] up to children[i + 1].
    log_backoff: Array  # The weight of the shorter context, for a graphone that is no child.

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a trie from a file must not lead them astray.
        n_nodes, n_contexts = len(self.last), len(self.log_backoff)
        limits = np.clip(np.arange(n_nodes, dtype=np.int32), 1, n_contexts)
        if not (
            self.shorter.shape == self.log_probability.shape == (n_nodes,)
            and self.children.shape == (n_contexts + 1,)
            and np.all((self.shorter >= 0) & (self.shorter < limits))
            and 0 <= self.children.min() <= self.children.max() <= n_nodes
        ):
            raise ValueError("the n-gram's nodes do not fit together")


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
    children = 1 + starts_of(np.bincount(parents[1:], minlength=n_contexts))
    return NgramTrie(last, np.log(probability), shorter, children.astype(np.int32), np.log(backoff))


def _discounts(counts: Array) -> Array:
    """What is taken from counts of 1, 2 and more, kept sensible for tiny lexicons."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    k = np.arange(1, 4)
    estimate = k - (k + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.clip(estimate * DISCOUNT_BOOST, 0.1 * k, 0.98 * k)
