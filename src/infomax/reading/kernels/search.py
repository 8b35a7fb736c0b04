"""Beam search for the likeliest paths of graphones that match letters, or match phones."""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.reading.ngram import Lookahead, NgramTrie
from infomax.reading.search import RECOVERY, Candidates
from infomax.reading.sequences import Packed, matched_side

# What a slot of the beam holds beside its score.
_NODE, _GRAPHONE, _PREVIOUS = range(3)
# Silent letters could pad a spelling without end.
_LETTERS_PER_SYMBOL = 8


def search(
    trie: NgramTrie,
    graphones: Array,
    lookahead: Lookahead,
    inputs: Packed,
    *,
    spelling: bool,
    width: int,
    margin: float,
) -> Candidates:
    """Up to `width` paths for each input, all within `margin` nats of its best."""
    side, bounds = matched_side(graphones, spelling)
    if spelling:
        ranges = np.tile(bounds[1:], (len(lookahead.groups), 1))
    else:
        ranges = np.column_stack([bounds[:-1], bounds[1:]])
    n_inputs, longest = len(inputs.lengths), inputs.lengths.max(initial=0)
    room = (len(inputs.symbols) + n_inputs) * width * _LETTERS_PER_SYMBOL
    steps, starts = np.empty(room, np.int32), np.zeros(n_inputs * width + 1, np.int64)
    owners, scores = np.empty(n_inputs * width, np.int64), np.empty(n_inputs * width)
    found = _search(
        trie.for_kernels,
        (side.copy(), np.count_nonzero(side, axis=1), ranges, lookahead.log_fit),
        (inputs.symbols, inputs.starts, lookahead.rows(inputs)),
        float(margin),
        (
            np.empty((longest + 2, width)),
            np.zeros((longest + 2, width, 3), np.int64),
            np.full(len(graphones), -1),
        ),
        (steps, starts, owners, scores),
    )
    paths = Packed(steps[: starts[found]], starts[: found + 1])
    return Candidates(paths, owners[:found], scores[:found])


@scalar
def _first_child_from(last: Array, low: int, high: int, graphone: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if last[middle] < graphone:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _search(
    trie: tuple[Array, ...],
    table: tuple[Array, ...],
    inputs: tuple[Array, ...],
    margin: float,
    beam: tuple[Array, ...],
    found: tuple[Array, ...],
) -> int:
    """Row j of the beam holds, best first, the paths that have matched j symbols.

    A silent letter matches no phone, so in spelling it extends a path within its own row.
    """
    last, log_probability, shorter, children, log_backoff = trie
    side, advances, ranges, log_fit = table
    symbols, input_starts, ahead = inputs
    scores, slots, tried_by = beam
    steps, starts, owners, path_scores = found
    width = scores.shape[1]
    n_found = expansion = 0
    slack = margin + RECOVERY
    for owner in range(len(input_starts) - 1):
        start = input_starts[owner]
        n = input_starts[owner + 1] - start
        for j in range(n + 2):
            for rank in range(width):
                scores[j, rank] = -np.inf
        scores[0, 0], slots[0, 0, _NODE] = 0.0, 1

        for j in range(n + 1):
            # After the last symbol come the edge, graphone 0, and in spelling silent letters.
            symbol = symbols[start + j] if j < n else 0
            low, high = ranges[symbol, 0] if j < n else 0, ranges[symbol, 1]
            for rank in range(width):
                base, node = scores[j, rank], slots[j, rank, _NODE]
                if base <= scores[j, 0] - slack:
                    break
                if node >= len(log_backoff):
                    node = shorter[node]
                base -= log_fit[ahead[start + owner + j], slots[j, rank, _GRAPHONE]]
                expansion += 1
                while True:
                    stop = children[node + 1]
                    for child in range(_first_child_from(last, children[node], stop, low), stop):
                        graphone = last[child]
                        if graphone >= high:
                            break
                        if tried_by[graphone] == expansion:
                            continue
                        tried_by[graphone] = expansion
                        row = j + advances[graphone] if graphone else n + 1
                        if graphone and row > n:
                            continue
                        score = base + log_probability[child]
                        if graphone:
                            score += log_fit[ahead[start + owner + row], graphone]
                        fits = score > max(scores[row, width - 1], scores[row, 0] - slack)
                        for k in range(advances[graphone]):
                            fits = fits and side[graphone, k] == symbols[start + j + k]
                        # Slots that were already extended must stay where they are.
                        top = rank + 1 if row == j else 0
                        if not fits or top == width:
                            continue
                        place = width - 1
                        while place > top and scores[row, place - 1] < score:
                            scores[row, place] = scores[row, place - 1]
                            for field in range(3):
                                slots[row, place, field] = slots[row, place - 1, field]
                            place -= 1
                        scores[row, place] = score
                        slots[row, place, _NODE] = child
                        slots[row, place, _GRAPHONE] = graphone
                        slots[row, place, _PREVIOUS] = j * width + rank
                    base += log_backoff[node]
                    worst_kept = max(scores[j + 1, width - 1], scores[j + 1, 0] - slack)
                    if node == 0 or base <= worst_kept:
                        break
                    node = shorter[node]

        for rank in range(width):
            if scores[n + 1, rank] <= scores[n + 1, 0] - margin:
                break
            first = end = starts[n_found]
            slot = slots[n + 1, rank, _PREVIOUS]
            while slot and end - first < (n + 1) * _LETTERS_PER_SYMBOL:
                steps[end] = slots[slot // width, slot % width, _GRAPHONE]
                slot = slots[slot // width, slot % width, _PREVIOUS]
                end += 1
            if slot:
                continue
            for k in range((end - first) // 2):
                steps[first + k], steps[end - 1 - k] = steps[end - 1 - k], steps[first + k]
            owners[n_found], path_scores[n_found] = owner, scores[n + 1, rank]
            n_found += 1
            starts[n_found] = end
    return n_found
