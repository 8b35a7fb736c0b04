"""Training the re-ranking network, and scoring many paths with it."""

import numpy as np
from scipy import sparse

from infomax.core.aliases import Array, f32
from infomax.core.compilation import kernel, scalar
from infomax.core.elementary import exp32
from infomax.progress import progress
from infomax.reading.reranker import (
    MAX_ROWS,
    N_FEATURES,
    ContextNetwork,
    Contexts,
    compress,
    letter_rows,
    sound_rows,
)
from infomax.reading.sequences import Packed, letter_ranges
from infomax.rows.blocks import spans

N_HIDDEN = 128
LEARNING_RATE = 0.02
# The share of features hidden from each training step.
DROPOUT = 0.3
INPUT_SCALE, OUTPUT_SCALE = 0.01, 0.2
_LEAST_BYTES = 2**16
_SETTLED = 0.99  # A sound predicted this surely teaches too little to be worth a step.


def fit_network(
    entries: Packed, graphones: Array, n_passes: int | None, n_bytes: int, rng: np.random.Generator
) -> ContextNetwork:
    """Stochastic gradient ascent on the log-probability of aligned entries.

    The weights are then compressed to about `n_bytes`.
    """
    words = Packed(graphones[entries.symbols, 0], entries.starts)
    vowels, n_entries = find_vowels(words), len(entries.lengths)
    sounds = np.unique(graphones[:, 1:], axis=0, return_inverse=True)[1].ravel()
    n_rows = min(2 ** max(int(np.log2(len(entries.symbols))), 10), MAX_ROWS)
    of_letters, of_sounds = (np.empty((len(words.symbols), n), np.uint16) for n in N_FEATURES)
    for span in spans(n_entries, 1024):
        steps = slice(entries.starts[span.start], entries.starts[span.stop])
        of_letters[steps] = letter_rows(words.part(span), vowels, n_rows)
        of_sounds[steps] = sound_rows(entries.part(span), graphones, vowels, sounds, n_rows)
    contexts = Contexts(of_letters, entries.starts, of_sounds)
    inputs = rng.standard_normal((n_rows, N_HIDDEN), f32) * f32(INPUT_SCALE)
    outputs = rng.standard_normal((sounds.max() + 1, N_HIDDEN), f32) * f32(OUTPUT_SCALE)
    n_passes = n_passes or int(np.clip(300_000 / len(entries.symbols), 10, 25))
    with progress("Learning letter context", n_passes) as advance:
        for done in range(n_passes):
            rates = LEARNING_RATE * (1 - (done + np.arange(n_entries) / n_entries) / n_passes)
            order, seed = rng.permutation(n_entries), int(rng.integers(2**62))
            _visit((sounds, inputs, outputs), graphones, entries, contexts, order, rates, seed)
            advance(1)
    del contexts, of_letters, of_sounds  # Compression needs their room.
    inputs *= f32(1 - DROPOUT)
    halves = outputs.astype(np.float16)
    packed = compress(inputs, max(n_bytes - halves.nbytes, _LEAST_BYTES))
    return ContextNetwork(vowels, sounds, n_rows, *packed, halves)


def find_vowels(words: Packed) -> Array:
    """For each letter number, whether it is in the class that less often follows itself.

    The classes are the signs of the lowest eigenvector of the normalised graph of neighbouring
    letters, which is the cut that most pairs of neighbours cross.
    """
    stream = np.insert(words.symbols, words.starts, 0)
    left, right = stream[:-1], stream[1:]
    pairs = (left > 0) & (right > 0) & (left != right)
    left, right, size = left[pairs], right[pairs], stream.max() + 1
    graph = sparse.csr_array((np.ones(len(left)), (left, right)), shape=(size, size))
    graph = graph + graph.T
    # Damping keeps a few rare letters that only meet each other from taking the eigenvector.
    degree = graph.sum(axis=1)
    degree += 0.1 * degree.mean() + 1e-9
    side = np.zeros(size)
    side[degree.argmax()] = 1
    for _ in range(200):
        side -= graph @ side / degree
        side /= np.abs(side).max()
    vowels = side > 0
    if np.sum(vowels[left] & vowels[right]) > np.sum(~vowels[left] & ~vowels[right]):
        vowels = side < 0
    vowels[0] = False  # The edge of a word.
    return vowels


def score_paths(
    network: ContextNetwork, graphones: Array, paths: Packed, contexts: Contexts
) -> Array:
    """The log-probability of each path's sounds, given its letters."""
    weights, n_paths = (network.sounds, *network.for_kernels), len(paths.lengths)
    return _visit(weights, graphones, paths, contexts, np.arange(n_paths), np.zeros(n_paths), 0)


def _visit(
    weights: tuple[Array, ...],
    graphones: Array,
    paths: Packed,
    contexts: Contexts,
    order: Array,
    rates: Array,
    seed: int,
) -> Array:
    longest, n_hidden = paths.lengths.max(initial=0), weights[1].shape[1]
    scores = np.zeros(len(order))
    _sweep(
        weights,
        (graphones[:, 0].copy(), letter_ranges(graphones)),
        (paths.symbols, paths.starts, order),
        tuple(contexts),
        (rates, int(DROPOUT * 1024), seed),
        (
            np.zeros(sum(N_FEATURES), np.uint32),
            np.zeros((longest + 2, n_hidden), f32),
            np.zeros(len(graphones), f32),
            np.zeros(longest),
        ),
        scores,
    )
    return scores


@scalar
def _add_rows(total: Array, weights: Array, rows: Array, start: int, stop: int) -> None:
    """Four at a time, so that their fetches from memory overlap."""
    while start + 4 <= stop:
        a, b, c, d = rows[start], rows[start + 1], rows[start + 2], rows[start + 3]
        for unit in range(len(total)):
            total[unit] += weights[a, unit] + weights[b, unit] + weights[c, unit] + weights[d, unit]
        start += 4
    for k in range(start, stop):
        a = rows[k]
        for unit in range(len(total)):
            total[unit] += weights[a, unit]


@kernel
def _softmax(hidden: Array, outputs: Array, choices: Array, chances: Array) -> None:
    top, total = f32(-np.inf), f32(0)
    for k in range(len(choices)):
        weights, drive = outputs[choices[k]], f32(0)
        for unit in range(len(hidden)):
            drive += weights[unit] * hidden[unit]
        chances[k], top = drive, max(top, drive)
    for k in range(len(choices)):
        chances[k] = exp32(chances[k] - top)
        total += chances[k]
    for k in range(len(choices)):
        chances[k] /= total


@kernel
def _sweep(
    network: tuple[Array, ...],
    table: tuple[Array, ...],
    paths: tuple[Array, ...],
    contexts: tuple[Array, ...],
    training: tuple[Array, int, int],
    scratch: tuple[Array, ...],
    scores: Array,
) -> None:
    """Score each path, and learn from it if its rate is positive.

    Rival paths have the same letters and often the same ending, so scoring reuses that work.
    """
    sounds, inputs, outputs = network
    letters, ranges = table
    steps, starts, order = paths
    rates, dropout, seed = training
    of_letters, firsts, of_sounds = contexts
    n_of_letters = of_letters.shape[1]
    rows, layers, chances, log_chances = scratch
    hidden, error = layers[-1], layers[-2]
    previous = steps[:0]
    for turn in range(len(order)):
        start, first = starts[order[turn]], firsts[order[turn]]
        path, rate = steps[start : starts[order[turn] + 1]], f32(rates[turn])
        same_letters = rate == 0 and turn > 0 and first == firsts[order[turn - 1]]
        same_ending = same_letters
        for i in range(len(path) - 1, -1, -1):
            low, high = ranges[letters[path[i]]], ranges[letters[path[i]] + 1]
            if high - low < 2:
                continue
            same_ending = same_ending and path[i] == previous[i]
            if same_ending:
                scores[turn] += log_chances[i]
                continue
            context, choices = layers[i], sounds[low:high]
            n_rows = n_letter_rows = 0
            for k in range(n_of_letters if same_letters else 0, len(rows)):
                if k < n_of_letters:
                    rows[n_rows] = of_letters[first + i, k]
                else:
                    rows[n_rows] = of_sounds[start + i, k - n_of_letters]
                seed = seed * 6364136223846793005 + 1442695040888963407
                n_rows += rate == 0 or (seed >> 40) & 1023 >= dropout
                n_letter_rows = n_rows if k < n_of_letters else n_letter_rows
            if not same_letters:
                for unit in range(len(hidden)):
                    context[unit] = 0
                _add_rows(context, inputs, rows, 0, n_letter_rows)
            for unit in range(len(hidden)):
                hidden[unit], error[unit] = context[unit], 0
            _add_rows(hidden, inputs, rows, n_letter_rows, n_rows)
            for unit in range(len(hidden)):
                hidden[unit] = max(hidden[unit], f32(0))
            _softmax(hidden, outputs, choices, chances)
            right = path[i] - low
            log_chances[i] = np.log(chances[right] + 1e-30)
            scores[turn] += log_chances[i]
            if rate == 0 or chances[right] > _SETTLED:
                continue

            for k in range(len(choices)):
                miss, weights = f32(k == right) - chances[k], outputs[choices[k]]
                if abs(miss) > 0.002:
                    for unit in range(len(hidden)):
                        error[unit] += rate * miss * weights[unit]
                        weights[unit] += rate * miss * hidden[unit]
            for unit in range(len(hidden)):
                error[unit] = error[unit] if hidden[unit] > 0 else f32(0)
            for k in range(n_rows):
                row = rows[k]
                for unit in range(len(hidden)):
                    inputs[row, unit] += error[unit]
        previous = path
