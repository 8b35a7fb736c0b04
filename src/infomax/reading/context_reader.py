"""A pronunciation tool: aligned chunks, a joint n-gram, and re-ranking by letter context."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from infomax.aliases import Array, Seed
from infomax.blocks import spans
from infomax.inputs import check_number, make_rng
from infomax.parallel import parallel_map, threaded
from infomax.reading.alignment import align
from infomax.reading.base import Guesses, Reader
from infomax.reading.graphones import number_graphones, write_out
from infomax.reading.lookahead import Lookahead, fit_lookahead
from infomax.reading.ngram import NgramTrie, fit_ngrams
from infomax.reading.reranker import ContextNetwork, fit_network, score_paths
from infomax.reading.search import matched_side, search
from infomax.reading.sequences import pack, unpack

# A candidate's score is this blend of its two log-probabilities. Chosen on development words, so
# that a softmax of the scores is calibrated.
NGRAM_WEIGHT, NETWORK_WEIGHT = 0.4, 0.6
# In spelling, the network judges only the sounds, and the n-gram must judge the letters too.
SPELLING_WEIGHTS = 0.7, 0.3
# In nats: when one answer is wanted, paths this far behind the best are dropped.
MARGIN = 8.0


class ContextReader(Reader):
    """Learn to pronounce and to spell new words from a lexicon, in any script.

    Letters are aligned with phones by expectation-maximisation. An n-gram over the aligned chunks
    (Bisani and Ney 2008) proposes candidates, and a small network re-ranks them by the letters
    round each chunk and by letter classes learned from the lexicon. It sees one word at a time,
    so it cannot choose between homographs, and it cannot read a letter that it never met.

    Parameters
    ----------
    order : int
        The n-gram's length, in letters.
    max_phones : int
        The most phones that one letter may stand for. A Hangul syllable counts as its jamo.
    n_passes : int
        Passes over the lexicon that train the re-ranking network. They take most of the time.
    beam : int
        Candidates kept during the search. It widens when many answers are asked for.
    fold_case : bool
        Treat capitals as small letters.
    random_state : int, Generator or None
        Seeds the network. It is fixed by default, so that a lexicon always gives one model.
    n_jobs : int or None
        Threads; None means every core.

    Attributes
    ----------
    letters_, phones_ : list of str
        The symbols of the lexicon, with letters decomposed (NFD).
    letter_classes_ : tuple of two lists of str
        Letters that tend to alternate: in an alphabet, the vowels and then the consonants.
    unaligned_ : list of (str, list of str)
        Entries that were left out, having over `max_phones` phones for each letter.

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

    graphones_: Array
    ngrams_: NgramTrie
    network_: ContextNetwork
    letter_lookahead_: Lookahead
    phone_lookahead_: Lookahead

    def __init__(
        self,
        order: int = 8,
        *,
        max_phones: int = 4,
        n_passes: int = 10,
        beam: int = 16,
        fold_case: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(fold_case)
        self.order = order
        self.max_phones = max_phones
        self.n_passes = n_passes
        self.beam = beam
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def letter_classes_(self) -> tuple[list[str], list[str]]:
        letters, vowels = np.array(self.letters_), self.network_.vowels[1:]
        return letters[vowels].tolist(), letters[~vowels].tolist()

    def _check_parameters(self) -> None:
        check_number("order", self.order, at_least=2, at_most=16, whole=True)
        check_number("max_phones", self.max_phones, at_least=1, at_most=16, whole=True)
        check_number("n_passes", self.n_passes, at_least=1, whole=True)
        check_number("beam", self.beam, at_least=1, at_most=256, whole=True)

    def _can_align(self, word: str, phones: Sequence[str]) -> bool:
        return len(phones) <= self.max_phones * len(word)

    def _learn(self, words: list[str], sounds: list[str]) -> None:
        letters, phones = pack(words), pack(sounds)
        graphones, entries = number_graphones(
            letters, phones, align(letters, phones, int(self.max_phones))
        )
        self.ngrams_ = fit_ngrams(entries, self.order)
        self.letter_lookahead_ = fit_lookahead(entries, *matched_side(graphones, spelling=False))
        self.phone_lookahead_ = fit_lookahead(entries, *matched_side(graphones, spelling=True))
        self.network_ = fit_network(entries, graphones, self.n_passes, make_rng(self.random_state))
        self.graphones_ = graphones

    @threaded
    def _convert(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        self._check_parameters()
        blocks = [inputs[span] for span in spans(len(inputs), 32 if spelling else 512) if inputs]
        return list(chain(*parallel_map(lambda block: self._rank(block, n, spelling), blocks)))

    def _rank(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        graphones = self.graphones_
        paths, owners, joint = search(
            self.ngrams_,
            graphones,
            self.phone_lookahead_ if spelling else self.letter_lookahead_,
            pack(inputs),
            spelling=spelling,
            width=max(int(self.beam), 3 * int(n)),
            margin=MARGIN if n == 1 else 3 * MARGIN,
        )
        of_ngrams, of_network = SPELLING_WEIGHTS if spelling else (NGRAM_WEIGHT, NETWORK_WEIGHT)
        scores = of_ngrams * joint + of_network * score_paths(self.network_, graphones, paths)
        outputs = unpack(write_out(paths, matched_side(graphones, not spelling)[0]))

        best = np.full(len(inputs), -np.inf)
        np.maximum.at(best, owners, scores)
        chances = np.exp(scores - best[owners])
        chances /= np.bincount(owners, chances)[owners]
        # Paths that differ only in their alignment are one answer.
        merged: list[dict[str, float]] = [{} for _ in inputs]
        for owner, output, chance in zip(owners.tolist(), outputs, chances.tolist(), strict=True):
            if output:
                merged[owner][output] = merged[owner].get(output, 0.0) + chance
        return [sorted(found.items(), key=lambda guess: -guess[1])[:n] for found in merged]
