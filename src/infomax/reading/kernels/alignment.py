"""Which phones each letter stands for, learned without labels.

Every letter sounds as a run of zero or more phones, with a probability that depends on the letter
alone. Expectation-maximisation over all such alignments finds those probabilities.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.core.compilation import kernel, scalar
from infomax.reading.sequences import Packed, starts_of

ROUNDS = 10
# One phone a letter is favoured: each phone more or fewer costs this factor.
UNEVEN_PENALTY = 0.2
# Equally likely alignments, as of a doubled letter, all give the sound to the earlier letter.
TIE_BREAK = 1e-6


def align(words: Packed, sounds: Packed, max_phones: int) -> Array:
    """The number of phones that each letter stands for.

    No entry may have more than `max_phones` times as many phones as letters.
    """
    # One more than an even spread is room enough, and spares the rest of the lattice.
    reach = np.minimum(-(-sounds.lengths // words.lengths) + 1, max_phones)

    # Pairs of a letter and a run are hashed into a table too roomy for collisions to matter.
    size = 2 ** int(np.clip(np.log2(len(words.symbols)) + 6, 16, 20))
    rng = np.random.default_rng(0)
    letter_keys = rng.integers(size, size=words.symbols.max() + 1, dtype=np.uint32)
    run_keys = np.zeros((len(sounds.symbols) + 1, max_phones + 1), np.uint32)
    for length in range(1, max_phones + 1):
        keys = rng.integers(size, size=sounds.symbols.max() + 1, dtype=np.uint32)
        last = keys[sounds.symbols[length - 1 :]]
        run_keys[: len(last), length] = run_keys[: len(last), length - 1] ^ last

    lattices = (letter_keys[words.symbols], words.starts, run_keys, sounds.starts, reach)
    shares = 1 / np.bincount(words.symbols)[words.symbols]
    prior = UNEVEN_PENALTY ** np.abs(np.arange(max_phones + 1.0) - 1)
    probabilities = np.ones(size)
    for _ in range(ROUNDS):
        expected = np.full(size, 1e-12)
        _expect(*lattices, probabilities, prior, shares, expected)
        probabilities = expected
    counts = np.zeros(len(words.symbols), np.int64)
    _best_paths(*lattices, np.log(probabilities), np.log(prior), counts)
    return counts


def number_graphones(words: Packed, sounds: Packed, counts: Array) -> tuple[Array, Packed]:
    """The table of distinct graphones, and the aligned entries as paths."""
    first_phone = starts_of(counts)[:-1]
    columns = [words.symbols]
    numbers = words.symbols.astype(np.int64)
    for k in range(counts.max()):
        columns.append(np.where(k < counts, sounds.symbols.take(first_phone + k, mode="clip"), 0))
        _, numbers = np.unique(numbers << 16 | columns[-1], return_inverse=True)
    table = np.zeros((numbers.max() + 2, len(columns)), np.int32)
    table[numbers + 1] = np.column_stack(columns)
    return table, Packed((numbers + 1).astype(np.int32), words.starts)


@scalar
def _band(done: int, n: int, m: int, reach: int) -> tuple[int, int]:
    """The range of phone counts that `done` of n letters can cover, on the way to all m."""
    return max(0, m - (n - done) * reach), min(m, done * reach) + 1


@kernel
def _expect(
    letters: Array,
    word_starts: Array,
    runs: Array,
    sound_starts: Array,
    reaches: Array,
    probabilities: Array,
    prior: Array,
    shares: Array,
    expected: Array,
) -> None:
    """Add each pair's expected share of its letter's occurrences, by forward-backward."""
    for entry in range(len(reaches)):
        word, sound, reach = word_starts[entry], sound_starts[entry], reaches[entry]
        n, m = word_starts[entry + 1] - word, sound_starts[entry + 1] - sound
        forward, backward = np.zeros((n + 1, m + 1)), np.zeros((n + 1, m + 1))
        forward[0, 0] = 1.0
        for i in range(n):
            low, high = _band(i, n, m, reach)
            for j in range(low, high):
                for k in range(min(reach, m - j) + 1):
                    pair = letters[word + i] ^ runs[sound + j, k]
                    forward[i + 1, j + k] += forward[i, j] * probabilities[pair] * prior[k]
        if forward[n, m] < 1e-280:
            continue
        backward[n, m] = 1 / forward[n, m]
        for i in range(n - 1, -1, -1):
            low, high = _band(i, n, m, reach)
            for j in range(low, high):
                for k in range(min(reach, m - j) + 1):
                    pair = letters[word + i] ^ runs[sound + j, k]
                    onward = probabilities[pair] * prior[k] * backward[i + 1, j + k]
                    backward[i, j] += onward
                    expected[pair] += forward[i, j] * onward * shares[word + i]


@kernel
def _best_paths(
    letters: Array,
    word_starts: Array,
    runs: Array,
    sound_starts: Array,
    reaches: Array,
    log_probabilities: Array,
    log_prior: Array,
    counts: Array,
) -> None:
    for entry in range(len(reaches)):
        word, sound, reach = word_starts[entry], sound_starts[entry], reaches[entry]
        n, m = word_starts[entry + 1] - word, sound_starts[entry + 1] - sound
        best, taken = np.zeros((n + 1, m + 1)), np.zeros((n + 1, m + 1))
        for j in range(m):
            best[n, j] = -np.inf
        for i in range(n - 1, -1, -1):
            for j in range(m + 1):
                best[i, j] = -np.inf
                for k in range(min(reach, m - j) + 1):
                    pair = letters[word + i] ^ runs[sound + j, k]
                    score = log_probabilities[pair] + log_prior[k] + best[i + 1, j + k]
                    if score > best[i, j] - TIE_BREAK:
                        best[i, j], taken[i, j] = score, k
        j = 0
        for i in range(n):
            counts[word + i] = taken[i, j]
            j += counts[word + i]
