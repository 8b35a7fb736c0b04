"""A pronunciation tool: aligned chunks, a joint n-gram, and re-ranking by letter context."""

from collections.abc import Sequence

import numpy as np

from infomax.core.aliases import Seed
from infomax.core.parameters import check_number, make_rng
from infomax.reading.alphabets import normalise
from infomax.reading.context_model import ContextModel, JointModel, remember
from infomax.reading.estimator import Reader
from infomax.reading.kernels.alignment import align, number_graphones
from infomax.reading.kernels.reranker import fit_network
from infomax.reading.ngram import fit_lookahead, fit_ngrams
from infomax.reading.sequences import matched_side, pack

# The size of the n-gram and the network together, for each node of the n-gram. The network's
# compression then changes about one answer in 400.
_BYTES_A_NODE = 21


class ContextReader(ContextModel, Reader):
    """Learn to pronounce and to spell new words from a lexicon, in any script.

    Letters are aligned with phones by expectation-maximisation. An n-gram over the aligned chunks
    (Bisani and Ney 2008) proposes candidates, and a small network re-ranks them by the letters
    round each chunk and by letter classes learned from the lexicon. It sees one word at a time,
    so it cannot choose between homographs. A letter that it never met is read as the nearest that
    it knows.

    Parameters
    ----------
    order : int
        The n-gram's length, in letters.
    max_phones : int
        The most phones that one letter may stand for. A Hangul syllable counts as its jamo.
    n_passes : int or None
        Passes over the lexicon that train the re-ranking network, which take most of the time.
        None means 10, or up to 25 for a small lexicon.
    beam : int
        Candidates kept during the search. It widens when many answers are asked for.
    look_up : bool
        Answer a word of the lexicon with its own entries first, sharing 99% of the probability.
    fold_case : bool
        Treat capitals as small letters.
    random_state : int, Generator or None
        Seeds the network. It is fixed by default, so that a lexicon always gives one model.
    n_jobs : int or None
        Threads for reading and spelling; None means every core.

    Attributes
    ----------
    letters_, phones_ : list of str
        The symbols of the lexicon, with letters decomposed (NFD).
    letter_classes_ : tuple of two lists of str
        Letters that tend to alternate: in an alphabet, the vowels and then the consonants.
    unaligned_ : list of (str, list of str)
        Entries that taught it nothing, having over `max_phones` phones for each letter.

    Examples
    --------
    >>> words = ["shop", "ship", "hop", "sip", "dish", "hid", "sod", "pod"]
    >>> phones = ["ʃ ɒ p", "ʃ ɪ p", "h ɒ p", "s ɪ p", "d ɪ ʃ", "h ɪ d", "s ɒ d", "p ɒ d"]
    >>> reader = ContextReader().fit(words, phones)
    >>> reader.predict(["Shod"])
    [['ʃ', 'ɒ', 'd']]
    >>> reader.spell([["h", "ɪ", "p"]])
    ['hip']
    """

    def __init__(
        self,
        order: int = 8,
        *,
        max_phones: int = 4,
        n_passes: int | None = None,
        beam: int = 16,
        look_up: bool = True,
        fold_case: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(fold_case)
        self.order = order
        self.max_phones = max_phones
        self.n_passes = n_passes
        self.beam = beam
        self.look_up = look_up
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def letter_classes_(self) -> tuple[list[str], list[str]]:
        letters, vowels = np.array(self.letters_), self.model_.network.vowels[1:]
        return letters[vowels].tolist(), letters[~vowels].tolist()

    def _check_parameters(self) -> None:
        check_number("order", self.order, at_least=2, at_most=16, whole=True)
        check_number("max_phones", self.max_phones, at_least=1, at_most=16, whole=True)
        if self.n_passes is not None:
            check_number("n_passes", self.n_passes, at_least=1, whole=True)
        check_number("beam", self.beam, at_least=1, at_most=256, whole=True)

    def _can_align(self, word: str, phones: Sequence[str]) -> bool:
        return len(phones) <= self.max_phones * len(word)

    def _learn(self, words: list[str], sounds: list[str]) -> None:
        written, spoken = pack(words), pack(sounds)
        counts = align(written, spoken, self.max_phones)
        graphones, entries = number_graphones(written, spoken, counts)
        ngrams = fit_ngrams(entries, self.order)
        n_bytes = _BYTES_A_NODE * len(ngrams.last) - ngrams.nbytes
        self.model_ = JointModel(
            graphones,
            ngrams,
            fit_network(entries, graphones, self.n_passes, n_bytes, make_rng(self.random_state)),
            fit_lookahead(entries, *matched_side(graphones, spelling=False)),
            fit_lookahead(entries, *matched_side(graphones, spelling=True)),
        )
        letters, phones = self._alphabets()
        unaligned = [
            (letters.encode(spelling), phones.encode(sound))
            for word, sound in self.unaligned_
            if letters.covers(spelling := normalise(word, self.fold_case)) and phones.covers(sound)
        ]
        self.known_words_ = remember([*zip(words, sounds, strict=True), *unaligned])

    def _is_worth_compiling(self, inputs: list[str], n: int) -> bool:
        return True  # Fitting has loaded the kernels, or else later calls will repay it.
