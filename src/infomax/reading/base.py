"""What both readers do alike once fitted: answer in both directions, and say what they cannot."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from infomax.core.messages import listed, quoted, warn
from infomax.core.parameters import check_number
from infomax.reading.alphabets import Alphabet, Prepared, composed, normalise
from infomax.reading.entries import check_entries, check_pronunciations, check_words
from infomax.reading.scoring import Evaluation, compare, group_variants
from infomax.reading.sequences import Guesses

MAX_GUESSES = 100
# Answers less likely than this are right for fewer than 3 words in 1,000.
NEGLIGIBLE = 0.001

T = TypeVar("T")


class LexiconWarning(UserWarning):
    """Some entries were left out of training, or some inputs were not read as written."""


class Answer(NamedTuple, Generic[T]):
    """(output, probability) pairs, likeliest first. If there are none, `note` says why.

    Beside guesses, a note names the characters that had to be replaced or ignored.
    """

    guesses: list[tuple[T, float]]
    note: str


class LexiconModel:
    """Reads words aloud and spells them, as a lexicon taught it to."""

    letters_: list[str]
    phones_: list[str]
    unaligned_: list[tuple[str, list[str]]]

    if TYPE_CHECKING:
        fold_case: bool

    def _convert(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        """At most `n` outputs, none of them empty, for each encoded input."""
        raise NotImplementedError

    def _is_listed(self, word: str) -> bool:
        """Whether the model has entries of its own for this encoded word."""
        return False

    def _check_fitted(self) -> None:
        """Only an estimator can be unfitted."""

    def predict(self, words: Iterable[str]) -> list[list[str]]:
        """Each word's likeliest phones. A word that cannot be read gets `[]`, and a warning."""
        words = check_words(words)
        answers = self.predict_nbest(words, 1)
        _warn_of_notes(words, answers, "words were not read as written")
        return [guesses[0][0] if guesses else [] for guesses, _ in answers]

    def predict_nbest(
        self,
        words: Iterable[str],
        n: int = 5,
        *,
        mass: float = 1.0,
        min_probability: float = NEGLIGIBLE,
    ) -> list[Answer[list[str]]]:
        """For each word, up to `n` pronunciations with their probabilities.

        After the likeliest, the list stops once it holds `mass` of the probability, or before an
        answer that has less than `min_probability`.
        """
        letters, phones = self._alphabets()
        inputs = [
            letters.prepare_word(word, self.fold_case, self._is_listed)
            for word in check_words(words)
        ]
        return self._answer(inputs, n, mass, min_probability, phones.decode, spelling=False)

    def spell(self, pronunciations: Iterable[Sequence[str]]) -> list[str]:
        """Each pronunciation's likeliest spelling, or `""` and a warning if there is none."""
        pronunciations = check_pronunciations(pronunciations)
        answers = self.spell_nbest(pronunciations, 1)
        _warn_of_notes(map(" ".join, pronunciations), answers, "pronunciations were not spelled")
        return [guesses[0][0] if guesses else "" for guesses, _ in answers]

    def spell_nbest(
        self,
        pronunciations: Iterable[Sequence[str]],
        n: int = 5,
        *,
        mass: float = 1.0,
        min_probability: float = NEGLIGIBLE,
    ) -> list[Answer[str]]:
        """For each pronunciation, spellings with their probabilities, as in `predict_nbest`."""
        letters, phones = self._alphabets()
        inputs = list(map(phones.prepare_phones, check_pronunciations(pronunciations)))
        return self._answer(inputs, n, mass, min_probability, letters.write, spelling=True)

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
            self._check_fitted()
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
        self._check_fitted()
        return Alphabet(self.letters_), Alphabet(self.phones_)

    def _answer(
        self,
        inputs: list[Prepared],
        n: int,
        mass: float,
        min_probability: float,
        decode: Callable[[str], T],
        spelling: bool,
    ) -> list[Answer[T]]:
        check_number("n", n, at_least=1, at_most=MAX_GUESSES, whole=True)
        check_number("mass", mass, above=0, at_most=1)
        check_number("min_probability", min_probability, at_least=0, at_most=1)
        distinct = list(dict.fromkeys(part for parts, _ in inputs for part in parts))
        converted = dict(zip(distinct, self._convert(distinct, n, spelling), strict=True))
        answers = []
        for parts, note in inputs:
            guesses = converted[parts[0]] if parts else []
            for part in parts[1:]:
                guesses = _join(guesses, converted[part], n)
            if parts and not guesses:
                note = f"no learned chunks give it {'a spelling' if spelling else 'a sound'}"
            guesses = _likely(guesses, mass, min_probability)
            answers.append(Answer([(decode(text), chance) for text, chance in guesses], note))
        return answers


def _likely(guesses: Guesses, mass: float, min_probability: float) -> Guesses:
    total = 0.0
    for count, (_, chance) in enumerate(guesses):
        if count and (total >= mass or chance < min_probability):
            return guesses[:count]
        total += chance
    return guesses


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
