"""What both readers do alike: take entries, answer in both directions, and say what they cannot."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, Generic, NamedTuple, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.core.messages import listed, quoted, warn
from infomax.core.parameters import check_number
from infomax.core.state import all_or_nothing
from infomax.reading.alphabets import Alphabet, Prepared, composed, normalise
from infomax.reading.entries import check_entries, check_pronunciations, check_words
from infomax.reading.scoring import Evaluation, compare, group_variants
from infomax.reading.sequences import Guesses

MAX_GUESSES = 100

T = TypeVar("T")


class LexiconWarning(UserWarning):
    """Some entries were left out of training, or some inputs were not read in full."""


class Answer(NamedTuple, Generic[T]):
    """(output, probability) pairs, likeliest first. If there are none, `note` says why.

    Beside guesses, a note names the accents or punctuation that had to be ignored.
    """

    guesses: list[tuple[T, float]]
    note: str


class Reader(BaseEstimator, ABC):
    """Learns from a lexicon to read words aloud and to spell them."""

    letters_: list[str]
    phones_: list[str]
    unaligned_: list[tuple[str, list[str]]]

    def __init__(self, fold_case: bool) -> None:
        self.fold_case = fold_case

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _learn(self, words: list[str], sounds: list[str]) -> None:
        """Fit to encoded entries."""

    @abstractmethod
    def _convert(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        """At most `n` outputs, none of them empty, for each encoded input."""

    def _can_align(self, word: str, phones: Sequence[str]) -> bool:
        return True

    @all_or_nothing
    def fit(self, words: Iterable[str], pronunciations: Iterable[Sequence[str]]) -> Self:
        """Learn from entries. A word with several pronunciations is given once for each.

        A pronunciation is a list of phones, or a string with spaces between them.
        """
        self._check_parameters()
        spellings, sounds, unaligned = [], [], []
        for word, phones in zip(*check_entries(words, pronunciations), strict=True):
            letters = normalise(word, self.fold_case)
            if self._can_align(letters, phones):
                spellings.append(letters)
                sounds.append(phones)
            else:
                unaligned.append((word, list(phones)))
        if unaligned:
            summary = (
                f"{len(unaligned):,} of {len(unaligned) + len(sounds):,} entries have too many "
                f"phones to be aligned: {listed(word for word, _ in unaligned)}"
            )
            if not sounds:
                raise ValueError(f"{summary}. Raise max_phones.")
            warn(f"{summary}. See unaligned_ and max_phones.", LexiconWarning)

        self.letters_ = sorted(set("".join(spellings)))
        self.phones_ = sorted(map(str, set(chain.from_iterable(sounds))))
        self.unaligned_ = unaligned
        written, spoken = self._alphabets()
        self._learn(list(map(written.encode, spellings)), list(map(spoken.encode, sounds)))
        return self

    def predict(self, words: Iterable[str]) -> list[list[str]]:
        """Each word's likeliest phones. A word that cannot be read gets `[]`, and a warning."""
        words = check_words(words)
        answers = self.predict_nbest(words, 1)
        _warn_of_notes(words, answers, "words were not read in full")
        return [guesses[0][0] if guesses else [] for guesses, _ in answers]

    def predict_nbest(self, words: Iterable[str], n: int = 5) -> list[Answer[list[str]]]:
        """For each word, up to `n` pronunciations with their probabilities."""
        letters, phones = self._alphabets()
        inputs = [letters.prepare_word(word, self.fold_case) for word in check_words(words)]
        return self._answer(inputs, n, phones.decode, spelling=False)

    def spell(self, pronunciations: Iterable[Sequence[str]]) -> list[str]:
        """Each pronunciation's likeliest spelling, or `""` and a warning if there is none."""
        pronunciations = check_pronunciations(pronunciations)
        answers = self.spell_nbest(pronunciations, 1)
        _warn_of_notes(map(" ".join, pronunciations), answers, "pronunciations were not spelled")
        return [guesses[0][0] if guesses else "" for guesses, _ in answers]

    def spell_nbest(self, pronunciations: Iterable[Sequence[str]], n: int = 5) -> list[Answer[str]]:
        """For each pronunciation, up to `n` spellings with their probabilities."""
        letters, phones = self._alphabets()
        inputs = list(map(phones.prepare_phones, check_pronunciations(pronunciations)))
        return self._answer(inputs, n, letters.write, spelling=True)

    def evaluate(
        self,
        words: Iterable[str],
        pronunciations: Iterable[Sequence[str]],
        *,
        spelling: bool = False,
    ) -> Evaluation:
        """Word error, phone error and the mistakes, over the distinct words of a lexicon.

        Any listed pronunciation of a word is right. With `spelling`, the task is reversed.
        """
        words, pronunciations = check_entries(words, pronunciations)
        if not spelling:
            check_is_fitted(self, "phones_")
            if unknown := sorted(set(chain(*pronunciations)) - set(self.phones_)):
                warn(
                    "These entries have phones that the reader never learned, so it cannot get "
                    f"them right: {listed(unknown, str)}.",
                    LexiconWarning,
                )
            variants = group_variants(words, list(map(list, pronunciations)), self.fold_case)
            return compare(variants, self.predict(variants))
        homophones: dict[str, list[str]] = {}
        for word, phones in zip(words, pronunciations, strict=True):
            written = composed(normalise(word, self.fold_case))
            homophones.setdefault(" ".join(phones), []).append(written)
        return compare(homophones, self.spell(homophones))

    def score(self, words: Iterable[str], pronunciations: Iterable[Sequence[str]]) -> float:
        """The share of distinct words that are read as one of their listed pronunciations."""
        return 1 - self.evaluate(words, pronunciations).word_error

    def _alphabets(self) -> tuple[Alphabet, Alphabet]:
        check_is_fitted(self, "letters_")
        return Alphabet(self.letters_), Alphabet(self.phones_)

    def _answer(
        self, inputs: list[Prepared], n: int, decode: Callable[[str], T], spelling: bool
    ) -> list[Answer[T]]:
        check_number("n", n, at_least=1, at_most=MAX_GUESSES, whole=True)
        distinct = list(dict.fromkeys(part for parts, _ in inputs for part in parts))
        converted = dict(zip(distinct, self._convert(distinct, n, spelling), strict=True))
        answers = []
        for parts, note in inputs:
            guesses = converted[parts[0]] if parts else []
            for part in parts[1:]:
                guesses = _join(guesses, converted[part], n)
            if parts and not guesses:
                note = f"no learned chunks give it {'a spelling' if spelling else 'a sound'}"
            answers.append(Answer([(decode(text), chance) for text, chance in guesses], note))
        return answers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = tags.target_tags.required = True
        return tags


def _join(heads: Guesses, tails: Guesses, n: int) -> Guesses:
    joined: dict[str, float] = {}
    for head, head_chance in heads:
        for tail, tail_chance in tails:
            joined.setdefault(head + tail, head_chance * tail_chance)
    return heapq.nlargest(n, joined.items(), key=lambda guess: guess[1])


def _warn_of_notes(inputs: Iterable[str], answers: list[Answer[Any]], what: str) -> None:
    noted = [(given, note) for given, (_, note) in zip(inputs, answers, strict=True) if note]
    if noted:
        named = listed(noted, lambda pair: f"{quoted(pair[0])}: {pair[1]}", separator="; ")
        warn(f"{len(noted):,} of {len(answers):,} {what}. {named}.", LexiconWarning)
