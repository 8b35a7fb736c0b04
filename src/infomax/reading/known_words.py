"""The lexicon itself, so that no rule overrides an entry such as "colonel"."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter

from infomax.core.aliases import Array
from infomax.core.state import record
from infomax.reading.sequences import Guesses, Packed, pack, unpack

# The share of a known word's probability that goes to its listed pronunciations.
TRUST = 0.99


@record
class KnownWords:
    """Encoded entries sorted by word, each side as the arrays of a `Packed`."""

    words: tuple[Array, ...]
    sounds: tuple[Array, ...]

    @functools.cached_property
    def _sorted_words(self) -> list[str]:
        return unpack(Packed(*self.words))

    def put_first(self, word: str, guesses: Guesses, n: int) -> Guesses:
        """The `n` best guesses, led by the word's own entries if it has any."""
        first = bisect_left(self._sorted_words, word)
        if self._sorted_words[first : first + 1] != [word]:
            return guesses
        symbols, starts = self.sounds
        starts = starts[first : bisect_right(self._sorted_words, word) + 1]
        listed = unpack(Packed(symbols[starts[0] : starts[-1]], starts - starts[0]))
        chances = dict.fromkeys(listed, TRUST / len(listed))
        for sound, chance in guesses:
            chances[sound] = chances.get(sound, 0.0) + (1 - TRUST) * chance
        return sorted(chances.items(), key=itemgetter(1), reverse=True)[:n]


def remember(entries: Iterable[tuple[str, str]]) -> KnownWords:
    words, sounds = zip(*sorted(dict.fromkeys(entries), key=itemgetter(0)), strict=True)
    return KnownWords(tuple(pack(words)), tuple(pack(sounds)))
