"""Beam search for the likeliest paths of graphones that match some words, in NumPy.

All the words advance together, a letter at a time. `kernels.search` finds the same paths several
times faster, and can also spell, but takes longer to load than this does to read a short list.
"""

from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.reading.ngram import Lookahead, NgramTrie
from infomax.reading.sequences import Packed, letter_ranges, runs, starts_of

# An unfinished path may yet make up this many nats on the leader.
RECOVERY = 5.0


class Candidates(NamedTuple):
    """Paths, grouped by the input that they match and best first."""

    paths: Packed
    owners: Array
    log_probabilities: Array


def search_letters(
    trie: NgramTrie,
    graphones: Array,
    lookahead: Lookahead,
    words: Packed,
    *,
    width: int,
    margin: float,
) -> Candidates:
    """Up to `width` paths for each word, all within `margin` nats of its best."""
    ranges, lengths = letter_ranges(graphones), words.lengths
    letters = np.insert(words.symbols, words.starts[1:], 0)  # Each word ends with the edge.
    ahead, firsts = lookahead.rows(words), starts_of(lengths + 1)
    owners, nodes = np.arange(len(lengths)), np.ones(len(lengths), np.int64)
    scores, paths = np.zeros(len(owners)), np.zeros((len(owners), lengths.max() + 1), np.int32)
    finished = []
    for done in range(lengths.max() + 1):
        at = firsts[owners] + done
        low, high = ranges[letters[at]], ranges[letters[at] + 1]
        tried, parents = runs(low, high - low)
        children, scores = _extend(trie, nodes, scores, low, high, tried, parents)
        rows = ahead.take(at + 1, mode="clip") * len(graphones)
        hopes = scores + lookahead.log_fit.take(rows[parents] + tried)
        slack = np.where(lengths == done, margin, margin + RECOVERY)
        kept = _best_of_each(hopes, owners[parents], slack, width)
        owners, paths = owners[parents[kept]], paths[parents[kept]]
        nodes, scores, paths[:, done] = children[kept], scores[kept], tried[kept]
        ended = lengths[owners] == done
        finished.append((owners[ended], scores[ended], paths[ended]))
        owners, nodes, scores, paths = (each[~ended] for each in (owners, nodes, scores, paths))
    owners, scores, paths = map(np.concatenate, zip(*finished, strict=True))
    order = np.argsort(owners, kind="stable")
    owners, scores, paths = owners[order], scores[order], paths[order]
    return Candidates(Packed(paths[paths > 0], starts_of(lengths[owners])), owners, scores)


def _extend(
    trie: NgramTrie,
    nodes: Array,
    scores: Array,
    low: Array,
    high: Array,
    tried: Array,
    parents: Array,
) -> tuple[Array, Array]:
    """The node and the score that each path reaches by each graphone from `low` up to `high`."""
    offsets = starts_of(high - low)[:-1] - low
    nodes = np.where(nodes < len(trie.log_backoff), nodes, trie.shorter[nodes])
    scores, live, levels = scores.copy(), np.arange(len(nodes)), []
    while len(live):
        found, which = trie.children_between(nodes, low[live], high[live])
        levels.append((offsets[live[which]] + trie.last[found], found, scores[live[which]]))
        scores[live] += trie.log_backoff[nodes]
        nodes = trie.shorter[nodes].astype(np.int64)
        live, nodes = live[nodes > 0], nodes[nodes > 0]
    # Every graphone follows the empty context, and each longer context overrules the shorter.
    children, scores = tried + 1, scores[parents]
    for places, found, before in reversed(levels):
        children[places], scores[places] = found, before
    return children, scores + trie.log_probability[children]


def _best_of_each(scores: Array, owners: Array, slack: Array, width: int) -> Array:
    """Positions of each owner's `width` best scores within its `slack`. Owners are in order."""
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    best = np.zeros(len(slack))
    best[owners[firsts]] = np.maximum.reduceat(scores, firsts)
    near = np.flatnonzero(scores > (best - slack)[owners])
    owners = owners[near]
    near = near[np.argsort(owners * slack.max() + best[owners] - scores[near], kind="stable")]
    counts = np.bincount(owners)
    return near[np.arange(len(near)) - starts_of(counts)[owners] < width]
