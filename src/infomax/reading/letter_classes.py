"""Two classes of letters that tend to alternate: in most scripts, vowels and consonants."""

import numpy as np
from scipy import sparse

from infomax.core.aliases import Array
from infomax.reading.sequences import Packed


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
