"""What both readers do alike as scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from infomax.core.messages import listed, warn
from infomax.core.state import all_or_nothing
from infomax.reading.alphabets import normalise
from infomax.reading.base import LexiconModel, LexiconWarning
from infomax.reading.entries import check_entries


class Reader(LexiconModel, BaseEstimator, ABC):
    """Learns from a lexicon to read words aloud and to spell them."""

    def __init__(self, fold_case: bool) -> None:
        self.fold_case = fold_case

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _learn(self, words: list[str], sounds: list[str]) -> None:
        """Fit to encoded entries."""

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

    def _check_fitted(self) -> None:
        check_is_fitted(self, "letters_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = tags.target_tags.required = True
        return tags
