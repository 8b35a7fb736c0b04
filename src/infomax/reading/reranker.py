"""A small network that judges a path of graphones by the context of each letter.

For one letter, a hidden layer adds a row of weights for each feature, and a softmax chooses among
the sounds that the letter can have. Features cover the letters on both sides and the sounds that
follow, which is what a left-to-right n-gram cannot see. They are hashed into the rows, so their
definitions here are part of the model file format.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.core.elementary import exp32
from infomax.core.state import record
from infomax.progress import progress
from infomax.reading.graphones import letter_ranges
from infomax.reading.letter_classes import find_vowels
from infomax.reading.sequences import Packed

f32 = np.float32

N_HIDDEN = 128
LEARNING_RATE = 0.02
# The share of features hidden from each training step.
DROPOUT = 0.3
INPUT_SCALE, OUTPUT_SCALE = 0.01, 0.2

_REACH = 5  # Letters seen on each side.
_OF_LETTERS, _OF_SOUNDS = 36, 12  # How many features there are of each kind.
_SCRAMBLE = -7046029254386353131  # Fibonacci hashing: 2**64 over the golden ratio.
_SETTLED = 0.99  # A sound predicted this surely teaches too little to be worth a step.


@record
class ContextNetwork:
    vowels: Array  # For each letter number, its class.
    sounds: Array  # For each graphone, the number of its run of phones. Silence is 0.
    inputs: Array  # (hashed features, hidden units)
    outputs: Array  # (runs of phones, hidden units)


def fit_network(
    entries: Packed, graphones: Array, n_passes: int | None, rng: np.random.Generator
) -> ContextNetwork:
    """Stochastic gradient ascent on the log-probability of aligned entries."""
    vowels = find_vowels(Packed(graphones[entries.symbols, 0], entries.starts))
    sounds = np.unique(graphones[:, 1:], axis=0, return_inverse=True)[1].ravel()
    n_rows = 2 ** int(np.clip(np.log2(len(entries.symbols)), 10, 16))
    inputs = rng.standard_normal((n_rows, N_HIDDEN), f32) * f32(INPUT_SCALE)
    outputs = rng.standard_normal((sounds.max() + 1, N_HIDDEN), f32) * f32(OUTPUT_SCALE)
    network = ContextNetwork(vowels, sounds, inputs, outputs)
    n_entries = len(entries.lengths)
    n_passes = n_passes or int(np.clip(300_000 / len(entries.symbols), 10, 25))
    with progress("Learning letter context", n_passes) as advance:
        for done in range(n_passes):
            rates = LEARNING_RATE * (1 - (done + np.arange(n_entries) / n_entries) / n_passes)
            order, seed = rng.permutation(n_entries), int(rng.integers(2**62))
            _visit(network, graphones, entries, order, rates, seed)
            advance(1)
    inputs *= f32(1 - DROPOUT)
    return network


def score_paths(network: ContextNetwork, graphones: Array, paths: Packed) -> Array:
    """The log-probability of each path's sounds, given its letters."""
    n_paths = len(paths.lengths)
    return _visit(network, graphones, paths, np.arange(n_paths), np.zeros(n_paths), 0)


def _visit(
    network: ContextNetwork, graphones: Array, paths: Packed, order: Array, rates: Array, seed: int
) -> Array:
    longest, n_hidden = paths.lengths.max(initial=0), network.inputs.shape[1]
    scores = np.zeros(len(order))
    _sweep(
        (network.vowels, network.sounds, network.inputs, network.outputs),
        (graphones[:, 0].copy(), letter_ranges(graphones)),
        (paths.symbols, paths.starts, order),
        (rates, int(DROPOUT * 1024), seed),
        (
            np.zeros(longest + 2 * _REACH + 1, np.int64),
            np.zeros((longest, _OF_LETTERS + _OF_SOUNDS), np.int64),
            np.zeros(_OF_LETTERS + _OF_SOUNDS, np.uint32),
            np.zeros((longest + 2, n_hidden), f32),
            np.zeros(len(graphones), f32),
            np.zeros(longest),
        ),
        scores,
    )
    return scores


@scalar
def _pair(first: int, second: int) -> int:
    return first * 1000003 + second


@scalar
def _nearest_vowels(word: Array, vowels: Array, at: int, step: int) -> int:
    """The first two letters of the next group of vowels in one direction."""
    while vowels[word[at]]:
        at += step
    while word[at] and not vowels[word[at]]:
        at += step
    return _pair(word[at], word[at + step])


@kernel
def _describe_letters(word: Array, n: int, vowels: Array, features: Array) -> None:
    """`word` has n letters, with `_REACH` edges on each side."""
    first, last = _REACH, _REACH + n - 1
    beginning, ending = _pair(word[first], word[first + 1]), _pair(word[last - 1], word[last])
    n_groups = groups_so_far = 0
    for at in range(first, last + 1):
        n_groups += vowels[word[at]] and not vowels[word[at - 1]]
    for i in range(n):
        at, row = first + i, features[i]
        groups_so_far += vowels[word[at]] and not vowels[word[at - 1]]
        before, after = min(groups_so_far, 4), min(n_groups - groups_so_far, 4)
        pattern = 0
        for k in range(11):
            row[k] = word[at + k - 5]
        for k in range(6):
            row[11 + k] = _pair(word[at + k - 3], word[at + k - 2])
            pattern = 3 * pattern + (word[at + k - 2] > 0) + vowels[word[at + k - 2]]
        for k in range(4):
            row[17 + k] = _pair(row[12 + k], word[at + k])
        row[21], row[22] = pattern, _pair(pattern, word[at])
        row[23], row[24] = _pair(before, after), _pair(_pair(before, after), word[at])
        row[25], row[26] = min(i, 8), min(n - i, 10)
        row[27], row[28] = beginning, _pair(beginning, word[first + 2])
        row[29], row[30] = ending, _pair(ending, word[last - 2])
        row[31], row[32] = _pair(word[last], after), _pair(ending, after)
        row[33] = _nearest_vowels(word, vowels, at, 1)
        row[34] = _nearest_vowels(word, vowels, at, -1)
        row[35] = word[at]


@kernel
def _describe_sounds(
    word: Array, path: Array, vowels: Array, sounds: Array, features: Array
) -> None:
    """The graphones, sounds and sounded vowels that follow each letter, nearest first."""
    graphone1 = graphone2 = sound1 = sound2 = sound3 = vowel1 = vowel2 = vowel3 = vowel4 = 0
    for i in range(len(path) - 1, -1, -1):
        row, letter = features[i, _OF_LETTERS:], word[_REACH + i]
        row[0], row[1], row[2] = graphone1, graphone2, _pair(graphone1, letter)
        row[3], row[4], row[5], row[6] = sound1, sound2, sound3, _pair(sound1, sound2)
        row[7], row[8], row[9], row[10] = vowel1, vowel2, vowel3, vowel4
        row[11] = _pair(vowel1, vowel2)
        graphone1, graphone2 = path[i], graphone1
        if sounds[graphone1]:
            sound1, sound2, sound3 = sounds[graphone1], sound1, sound2
            if vowels[letter]:
                vowel1, vowel2, vowel3, vowel4 = sound1, vowel1, vowel2, vowel3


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
    training: tuple[Array, int, int],
    scratch: tuple[Array, ...],
    scores: Array,
) -> None:
    """Score each path, and learn from it if its rate is positive.

    Rival paths have the same letters and often the same ending, so scoring reuses that work.
    """
    vowels, sounds, inputs, outputs = network
    letters, ranges = table
    steps, starts, order = paths
    rates, dropout, seed = training
    word, features, rows, layers, chances, log_chances = scratch
    hidden, error = layers[-1], layers[-2]
    previous = steps[:0]
    for turn in range(len(order)):
        path, rate = steps[starts[order[turn]] : starts[order[turn] + 1]], f32(rates[turn])
        n = len(path)
        same_letters = rate == 0 and n == len(previous)
        for i in range(n + _REACH):
            letter = letters[path[i]] if i < n else 0
            same_letters = same_letters and word[_REACH + i] == letter
            word[_REACH + i] = letter
        if not same_letters:
            _describe_letters(word, n, vowels, features)
        _describe_sounds(word, path, vowels, sounds, features)

        same_ending = same_letters
        for i in range(n - 1, -1, -1):
            low, high = ranges[word[_REACH + i]], ranges[word[_REACH + i] + 1]
            if high - low < 2:
                continue
            same_ending = same_ending and path[i] == previous[i]
            if same_ending:
                scores[turn] += log_chances[i]
                continue
            context, choices = layers[i], sounds[low:high]
            n_rows = n_letter_rows = 0
            for k in range(_OF_LETTERS if same_letters else 0, _OF_LETTERS + _OF_SOUNDS):
                rows[n_rows] = ((_pair(features[i, k], k) * _SCRAMBLE) >> 40) & (len(inputs) - 1)
                seed = seed * 6364136223846793005 + 1442695040888963407
                n_rows += rate == 0 or (seed >> 40) & 1023 >= dropout
                n_letter_rows = n_rows if k < _OF_LETTERS else n_letter_rows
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
