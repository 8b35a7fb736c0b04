"""From the words and phones that people type to the symbols that a reader has learned."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from anyascii import anyascii

# Limits well above real use. The longest dictionary words have under 100 letters.
MAX_LETTERS = 200
MAX_PHONES = 400
MAX_SYMBOLS = 50_000

_BETWEEN_PARTS = re.compile(r"[-\s_/\u2010-\u2015]+")
_APOSTROPHES = str.maketrans("’ʼ‘", "'''")
# Accents, punctuation and invisible marks: a word can still be read without them.
_DISPENSABLE = re.compile("[\u0300-\u036f'\".,;:!?()“”\xad\u200b-\u200f\ufeff]")
# For a Latin letter that the lexicon has no match for, what sounds most like it.
_ALIKE = {
    "b": "p v", "c": "k s", "d": "t", "f": "p v", "g": "k", "h": "kh", "i": "y e", "j": "y i",
    "k": "c q g", "l": "r", "p": "b", "q": "k c", "r": "l", "s": "c z", "t": "d", "u": "o",
    "v": "w b f", "w": "v u", "x": "k+s c+s s", "y": "i j", "z": "s",
}  # fmt: skip


def normalise(word: str, fold_case: bool = True) -> str:
    """A word as it is learned: in lower case, with accents and Hangul syllables decomposed."""
    word = word.strip().lower() if fold_case else word.strip()
    return word if word.isascii() else unicodedata.normalize("NFD", word.translate(_APOSTROPHES))


def composed(letters: Iterable[str]) -> str:
    """Letters as people write them, with accents and syllables put together again."""
    return unicodedata.normalize("NFC", "".join(letters))


def name_characters(characters: Iterable[str]) -> str:
    return ", ".join(
        f"{character!r} ({unicodedata.name(character, f'U+{ord(character):04X}').lower()})"
        for character in dict.fromkeys(characters)
    )


def _in_latin(letter: str) -> str:
    return "".join(filter(str.isalpha, anyascii(letter).lower()))


def _is_writing(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" or bool(_DISPENSABLE.match(character))


class Prepared(NamedTuple):
    """The encoded parts of an input, none if it must be refused, and what was amiss."""

    parts: list[str]
    note: str = ""


class Alphabet:
    """Numbers symbols from 1, so that a sequence of them can be held as a string."""

    def __init__(self, symbols: Sequence[str]) -> None:
        if len(symbols) > MAX_SYMBOLS:
            raise ValueError(
                f"The lexicon has {len(symbols):,} distinct letters or phones, and the limit is "
                f"{MAX_SYMBOLS:,}. Check that phones are separated by spaces."
            )
        self._codes = {symbol: chr(number) for number, symbol in enumerate(symbols, 1)}
        self._symbols = dict(zip(self._codes.values(), symbols, strict=True))

    def covers(self, symbols: Iterable[str]) -> bool:
        return all(map(self._codes.__contains__, symbols))

    def encode(self, symbols: Iterable[str]) -> str:
        return "".join(map(self._codes.__getitem__, symbols))

    def decode(self, text: str) -> list[str]:
        return list(map(self._symbols.__getitem__, text))

    def write(self, text: str) -> str:
        return composed(self.decode(text))

    def prepare_word(
        self, word: str, fold_case: bool, is_listed: Callable[[str], bool] = lambda _: False
    ) -> Prepared:
        """Split a word at hyphens and spaces, and replace or drop letters that were never seen."""
        if len(word) > MAX_LETTERS:
            return Prepared([], f"longer than the limit of {MAX_LETTERS} letters")
        word = normalise(word, fold_case)
        parts = [part for part in _BETWEEN_PARTS.split(word) if part]
        if parts != [word] and self.covers(word) and is_listed(self.encode(word)):
            parts = [word]
        try:
            return Prepared(list(map(self.encode, parts)), "" if parts else "has no letters")
        except KeyError:
            pass
        parts = ["".join(self._plain(letter, fold_case) for letter in part) for part in parts]
        unknown = [letter for part in parts for letter in part if letter not in self._codes]
        # Digits and symbols stand for whole words, so an answer without them would be wrong.
        if unreadable := [each for each in unknown if not _is_writing(each)]:
            return Prepared([], f"the lexicon never had {name_characters(unreadable)}")
        nearest = {letter: self._nearest(letter) for letter in unknown}
        known = [self.encode(part.translate(str.maketrans(nearest))) for part in parts]
        if not any(known):
            return Prepared([], f"the lexicon never had {name_characters(unknown)}")
        changes = [
            f"{name_characters(old)} as {composed(new)!r}"
            if new
            else f"without {name_characters(old)}"
            for old, new in nearest.items()
        ]
        note = f"read {', '.join(changes)}" if changes else ""
        return Prepared([part for part in known if part], note)

    @functools.cached_property
    def _by_latin(self) -> dict[str, str]:
        """The known letters by their transliterations. The plainest has the shortest name."""
        letters = [symbol for symbol in self._codes if unicodedata.category(symbol)[0] in "LM"]
        letters.sort(key=lambda letter: len(unicodedata.name(letter, "")))
        found: dict[str, str] = {}
        for letter in letters:
            found.setdefault(_in_latin(letter), letter)
        for latin, alike in _ALIKE.items():
            for spelt in alike.split():
                if all(pieces := [found.get(each, "") for each in spelt.split("+")]):
                    found.setdefault(latin, "".join(pieces))
        # A syllabary has no lone consonants.
        for latin, letter in list(found.items()):
            found.setdefault(latin[:1], letter)
        found.pop("", None)
        return found

    def _nearest(self, letter: str) -> str:
        """The known letters that are transliterated most like this one, longest matches first."""
        latin, known = "" if _DISPENSABLE.match(letter) else _in_latin(letter), ""
        while latin:
            sizes = range(len(latin), 0, -1)
            size = next((size for size in sizes if latin[:size] in self._by_latin), 1)
            latin, known = latin[size:], known + self._by_latin.get(latin[:size], "")
        return known

    def _plain(self, letter: str, fold_case: bool) -> str:
        """For an unknown letter such as ﬁ or ß, the known letters that it stands for, if any."""
        plain = unicodedata.normalize("NFKD", letter.casefold() if fold_case else letter)
        return plain if letter not in self._codes and self.covers(plain) else letter

    def prepare_phones(self, phones: Sequence[str]) -> Prepared:
        if len(phones) > MAX_PHONES:
            return Prepared([], f"longer than the limit of {MAX_PHONES} phones")
        if not phones:
            return Prepared([], "has no phones")
        if unknown := [repr(phone) for phone in dict.fromkeys(phones) if phone not in self._codes]:
            hint = "; put spaces between phones" if len(phones) == 1 else ""
            return Prepared([], f"the lexicon never had the phone {', '.join(unknown)}{hint}")
        return Prepared([self.encode(phones)])
