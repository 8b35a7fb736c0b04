"""A small network that judges a path of graphones by the context of each letter.

For one letter, a hidden layer adds a row of weights for each feature, and a softmax chooses among
the sounds that the letter can have. Features cover the letters on both sides and the sounds that
follow, which is what a left-to-right n-gram cannot see. They are hashed into the rows, so their
definitions here are part of the model file format.
"""

import functools
from typing import NamedTuple

import numpy as np

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.sequences import Packed, letter_ranges, narrowed, runs, starts_of

MAX_ROWS = 2**16
N_FEATURES = 36, 12  # Of the letters, and of the sounds.
_REACH = 5  # Letters seen on each side.
_SCRAMBLE = -7046029254386353131  # Fibonacci hashing: 2**64 over the golden ratio.


@record
class ContextNetwork:
    """The weights from the features are most of a model, so they are kept by `compress`."""

    vowels: Array  # For each letter number, its class.
    sounds: Array  # For each graphone, the number of its run of phones. Silence is 0.
    n_rows: int  # Features are hashed into this many rows, of which those not `kept` are zero.
    kept: Array
    codes: Array  # (kept rows, axes), to be multiplied by each row's scale.
    scales: Array
    axes: Array | None  # (axes, hidden units), or None if each unit is an axis.
    outputs: Array  # (runs of phones, hidden units)

    def __post_init__(self) -> None:
        n_hidden = self.outputs.shape[1]
        n_axes, width = (n_hidden, n_hidden) if self.axes is None else self.axes.shape
        if not (
            0 <= self.kept.min() <= self.kept.max() < self.n_rows <= MAX_ROWS
            and self.codes.shape == (len(self.kept), n_axes)
            and self.scales.shape == self.kept.shape
            and width == n_hidden
        ):
            raise ValueError("the network's weights do not fit together")

    @functools.cached_property
    def _places(self) -> tuple[Array, Array]:
        """For every row, its place among the codes, and its scale."""
        places, scales = np.zeros(self.n_rows, np.intp), np.zeros(self.n_rows, np.float32)
        places[self.kept], scales[self.kept] = np.arange(len(self.kept)), self.scales
        return places, scales

    def sum_rows(self, rows: Array) -> Array:
        """For each line of row numbers, the sum of those rows of weights."""
        places, scales = (each.take(rows) for each in self._places)
        total = np.empty((len(rows), 1, self.codes.shape[1]), np.float32)
        for start in range(0, len(rows), 32):  # So few stay in the cache.
            part = slice(start, start + 32)
            codes = self.codes.take(places[part], axis=0).astype(np.float32)
            np.matmul(scales[part, None], codes, out=total[part])
        return total[:, 0] if self.axes is None else total[:, 0] @ self.axes

    @functools.cached_property
    def for_kernels(self) -> tuple[Array, Array]:
        """The weights from the features and to the outputs, whole and in float32."""
        inputs = np.zeros((self.n_rows, self.outputs.shape[1]), np.float32)
        rows = self.codes * self.scales[:, None]
        inputs[self.kept] = rows if self.axes is None else rows @ self.axes
        return inputs, self.outputs.astype(np.float32)


def compress(inputs: Array, n_bytes: int) -> tuple[Array, Array, Array, Array | None]:
    """The `kept`, `codes`, `scales` and `axes` of weights, at a byte each and `n_bytes` in all.

    Most features are rare and their rows stay small, so only the largest rows are kept. Twice as
    many fit on half of the principal axes, which is chosen if it keeps more of their power.
    """

    def largest(rows: Array) -> tuple[float, Array, Array]:
        powers = np.vecdot(rows, rows)
        kept = np.sort(np.argsort(-powers, kind="stable")[: n_bytes // rows.shape[1]])
        return powers[kept].sum(), kept, rows[kept]

    power, kept, rows = largest(inputs)
    axes = None
    if len(kept) < len(inputs):
        principal = np.linalg.eigh(inputs.T @ inputs)[1][:, inputs.shape[1] // 2 :]
        if (halved := largest(inputs @ principal))[0] > power:
            (_, kept, rows), axes = halved, principal.T.astype(np.float16)
    scales = np.abs(rows).max(axis=1) / 127
    return narrowed(kept), np.rint(rows / scales[:, None]).astype(np.int8), scales, axes


class Contexts(NamedTuple):
    """The rows of weights for each step of some paths. Rival paths share those of the letters."""

    of_letters: Array  # (letters of the words, features)
    firsts: Array  # For each path, where its word starts in `of_letters`.
    of_sounds: Array  # (steps of the paths, features)


def _pair(first: Array, second: Array) -> Array:
    return first * 1000003 + second


def _hashed(features: list[Array], first_kind: int, n_rows: int) -> Array:
    kinds = first_kind + np.arange(len(features))
    mixed = _pair(np.array(features), kinds[:, None])
    mixed *= _SCRAMBLE
    return np.ascontiguousarray((mixed >> 40).astype(np.uint16).T & np.uint16(n_rows - 1))


def letter_rows(words: Packed, vowels: Array, n_rows: int) -> Array:
    """(letters, 36): the letters round each one, their classes, and its place in the word."""
    starts = words.starts + _REACH * np.arange(1, len(words.starts) + 1)
    at, which = runs(starts[:-1], words.lengths)
    first, last = starts[which], starts[which + 1] - _REACH - 1
    text = np.zeros(starts[-1], np.int64)
    text[at] = words.symbols
    vowel = vowels[text]
    opens, closes = vowel.copy(), vowel.copy()
    opens[1:] &= ~vowel[:-1]
    closes[:-1] &= ~vowel[1:]
    groups = np.cumsum(opens)
    before = np.minimum(groups[at] - groups[first - 1], 4)
    after = np.minimum(groups[last] - groups[at], 4)
    # Where the nearest other group of vowels is met in each direction, or else the edge.
    stops = np.flatnonzero(opens | (text == 0))
    right = stops[np.searchsorted(stops, at, "right")]
    stops = np.flatnonzero(closes | (text == 0))
    left = stops[np.searchsorted(stops, at) - 1]

    window = text[np.arange(-_REACH, _REACH + 1)[:, None] + at]
    letter, pairs = window[_REACH], _pair(window[2:8], window[3:9])
    pattern = 3 ** np.arange(5, -1, -1) @ (np.sign(window[3:9]) + vowels[window[3:9]])
    beginning, ending = _pair(text[first], text[first + 1]), _pair(text[last - 1], text[last])
    features = [
        *window,
        *pairs,
        *_pair(pairs[1:5], window[5:9]),
        *(pattern, _pair(pattern, letter)),
        *(_pair(before, after), _pair(_pair(before, after), letter)),
        *(np.minimum(at - first, 8), np.minimum(last + 1 - at, 10)),
        *(beginning, _pair(beginning, text[first + 2]), ending, _pair(ending, text[last - 2])),
        *(_pair(text[last], after), _pair(ending, after)),
        *(_pair(text[right], text[right + 1]), _pair(text[left], text[left - 1]), letter),
    ]
    return _hashed(features, 0, n_rows)


def sound_rows(paths: Packed, graphones: Array, vowels: Array, sounds: Array, n_rows: int) -> Array:
    """(steps, 12): the graphones, the sounds and the sounded vowels that follow each step."""
    steps = paths.symbols.astype(np.int64)
    letters, heard = graphones[steps, 0], sounds[steps]
    ends = np.repeat(paths.starts[1:], paths.lengths)

    def following(values: Array, counted: Array, count: int) -> Array:
        so_far = starts_of(counted)
        places = so_far[1:] + np.arange(count)[:, None]
        return np.append(values[counted], 0).take(places, mode="clip") * (places < so_far[ends])

    graphone = following(steps, steps > 0, 2)
    sound, vowel = (
        following(heard, heard > 0, 3),
        following(heard, (heard > 0) & vowels[letters], 4),
    )
    features = [*graphone, _pair(graphone[0], letters), *sound, _pair(sound[0], sound[1])]
    return _hashed([*features, *vowel, _pair(vowel[0], vowel[1])], N_FEATURES[0], n_rows)


def describe(
    network: ContextNetwork, graphones: Array, paths: Packed, words: Packed, owners: Array
) -> Contexts:
    """Path i has the letters of word `owners[i]`."""
    return Contexts(
        letter_rows(words, network.vowels, network.n_rows),
        words.starts[owners],
        sound_rows(paths, graphones, network.vowels, network.sounds, network.n_rows),
    )


def score_paths(
    network: ContextNetwork, graphones: Array, paths: Packed, contexts: Contexts
) -> Array:
    """The log-probability of each path's sounds, given its letters."""
    outputs = network.outputs.astype(np.float32)
    places, which = runs(contexts.firsts, paths.lengths)
    of_letters = network.sum_rows(contexts.of_letters)
    ranges, letters = letter_ranges(graphones), graphones[paths.symbols, 0]
    chances = np.ones(len(letters))
    for letter in np.flatnonzero(np.bincount(letters)):
        low, high, steps = ranges[letter], ranges[letter + 1], np.flatnonzero(letters == letter)
        hidden = network.sum_rows(contexts.of_sounds[steps])
        hidden += of_letters[places[steps]]
        drives = outputs[network.sounds[low:high]] @ np.maximum(hidden, 0, out=hidden).T
        odds = np.exp(drives - drives.max(axis=0))
        chances[steps] = odds[paths.symbols[steps] - low, np.arange(len(steps))] / odds.sum(axis=0)
    return np.bincount(which, np.log(chances + 1e-30))
