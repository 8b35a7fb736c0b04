"""How well each graphone suits the two symbols after it.

The beam adds this to a path's score while it decides what to keep. Without it, a choice that only
later symbols justify, like the silent k of "knee", is dropped before they arrive.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.graphones import write_out
from infomax.reading.sequences import Packed, starts_of

MAX_CELLS = 2**20


@record
class Lookahead:
    groups: Array  # Common symbols have a group each, and the rest share the last.
    log_fit: Array  # (pairs of groups, graphones), at most 0.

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
    n_groups = int(np.clip(np.sqrt(MAX_CELLS / n_graphones), 2, len(frequencies)))
    groups = np.minimum(np.argsort(np.argsort(-frequencies, kind="stable")) + 1, n_groups - 1)
    groups[0] = 0

    places = starts_of(np.count_nonzero(side, axis=1)[entries.symbols])[1:]
    places += np.repeat(np.arange(len(entries.lengths)), entries.lengths)
    cells = _pairs_ahead(written, groups)[places] * n_graphones + entries.symbols
    both = np.bincount(cells, minlength=n_groups**2 * n_graphones).reshape(n_groups, n_groups, -1)
    first = both.sum(axis=1, keepdims=True)
    usual = both.sum(axis=2, keepdims=True) + 0.1
    usual /= usual.sum(axis=1, keepdims=True)
    # Each of the two probabilities is smoothed by a few imagined occurrences.
    fit = (first + 5 / n_groups) / (first.sum(axis=0) + 5) * (both + 10 * usual) / (first + 10)
    log_fit = np.log(fit).reshape(-1, n_graphones)
    log_fit -= np.repeat(np.maximum.reduceat(log_fit, rivals[:-1], axis=1), np.diff(rivals), axis=1)
    return Lookahead(groups, log_fit.astype(np.float32))
