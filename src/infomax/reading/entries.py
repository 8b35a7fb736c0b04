"""Checks on the words and pronunciations that callers pass to a reader."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

from infomax.reading.alphabets import MAX_LETTERS, MAX_PHONES


def check_words(words: Any) -> list[str]:
    """Words as a list, from any sequence of strings or a table of one column."""
    if getattr(words, "shape", ())[1:] == (1,):
        words = (words.to_numpy() if hasattr(words, "to_numpy") else words)[:, 0]
    words = _as_list(words, "words", '["cat", "dog"]')
    for index, word in enumerate(words):
        if not isinstance(word, str):
            raise ValueError(
                f"Word {index} (counting from 0) is {reprlib.repr(word)}, not text. If a table "
                'reader took "nan" or "null" for a blank, use infomax.io.lexicons.read_lexicon.'
            )
    return words


def check_pronunciations(pronunciations: Any) -> list[Sequence[str]]:
    """Each pronunciation as a list of phones. A string is split at its spaces."""
    checked = _as_list(pronunciations, "pronunciations", '[["k", "a", "t"]]')
    for index, phones in enumerate(checked):
        try:
            if isinstance(phones, str):
                checked[index] = phones.split()
            else:
                checked[index] = phones if isinstance(phones, list) else list(phones)
                "".join(checked[index])
        except TypeError:
            raise ValueError(
                f"Pronunciation {index} (counting from 0) is {reprlib.repr(phones)}. Give a list "
                'of phones as text, such as ["k", "a", "t"].'
            ) from None
    return checked


def check_entries(words: Any, pronunciations: Any) -> tuple[list[str], list[Sequence[str]]]:
    words, pronunciations = check_words(words), check_pronunciations(pronunciations)
    if len(words) != len(pronunciations) or not words:
        raise ValueError(
            f"There are {len(words)} words and {len(pronunciations)} pronunciations. Give one of "
            "each for every entry, repeating a word that has several pronunciations."
        )
    for index, (word, phones) in enumerate(zip(words, pronunciations, strict=True)):
        if fault := entry_fault(word, phones):
            raise ValueError(f"Entry {index} (counting from 0): {fault}.")
    check_spacing(words, pronunciations)
    return words, pronunciations


def entry_fault(word: str, phones: Sequence[str]) -> str | None:
    """Why no reader can take this entry."""
    if not word.strip():
        return "the word is empty"
    if len(word) > MAX_LETTERS:
        return f"{reprlib.repr(word)} is longer than the limit of {MAX_LETTERS} letters"
    if len(phones) > MAX_PHONES:
        return f"{reprlib.repr(word)} has more than the limit of {MAX_PHONES} phones"
    if not phones or not all(phones):
        return f"{word!r} has no phones, or an empty one. Give its phones or remove it"
    return None


def check_spacing(words: Sequence[str], pronunciations: Sequence[Sequence[str]]) -> None:
    """Refuse a lexicon in which most words of several letters have one long phone."""
    several = [pair for pair in zip(words, pronunciations, strict=True) if len(pair[0]) > 2]
    joined = [(word, phones[0]) for word, phones in several if len(phones) == 1 < len(phones[0])]
    if len(joined) > len(several) / 2:
        word, phone = joined[0]
        if word.count(" ") > 1:
            raise ValueError(f"The word {word!r} looks like phones. Words must come first.")
        raise ValueError(
            f"The phones seem to be written without spaces: {word!r} has the single phone "
            f"{reprlib.repr(phone)}. Put a space between phones."
        )


def _as_list(items: Any, name: str, example: str) -> list[Any]:
    if (
        isinstance(items, str | bytes)
        or not isinstance(items, Iterable)
        or hasattr(items, "columns")
    ):
        raise ValueError(
            f"The {name} must be a list, such as {example}, not {reprlib.repr(items)}."
        )
    return list(items)
