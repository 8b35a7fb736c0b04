"""What a fitted `ContextReader` holds, and how it answers. It needs only NumPy to load."""

import functools
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parameters import check_number
from infomax.core.state import record
from infomax.reading.base import LexiconModel
from infomax.reading.ngram import MAX_LOOKAHEAD_CELLS, Lookahead, NgramTrie
from infomax.reading.reranker import ContextNetwork, describe, score_paths
from infomax.reading.search import search_letters
from infomax.reading.sequences import (
    Guesses,
    Packed,
    as_text,
    matched_side,
    narrowed,
    pack,
    unpack,
    write_out,
)

# A candidate's score blends its log-probabilities under the n-gram and the network. The weights
# were chosen on development words, so that a softmax of the scores is calibrated.
READING_WEIGHTS = 0.45, 0.5
# The network judges only sounds, so in spelling the n-gram alone must judge the letters.
SPELLING_WEIGHTS = 0.8, 0.2
# In nats: paths this far behind the best are dropped, when one answer is wanted and when more are.
MARGIN_FOR_ONE, MARGIN_FOR_MANY = 6.0, 20.0
# The share of a known word's probability that goes to its listed pronunciations.
TRUST = 0.99
# NumPy finds one answer for each of this many letters in the time that Numba takes to load.
_SHORT_LIST_LETTERS = 30_000


@record
class JointModel:
    graphones: Array
    ngrams: NgramTrie
    network: ContextNetwork
    letter_lookahead: Lookahead
    phone_lookahead: Lookahead

    def __post_init__(self) -> None:
        # Kernels check no bounds, so a model from a file must not lead them astray.
        n_graphones, network = len(self.graphones), self.network
        if not (
            _below(self.ngrams.last, n_graphones)
            and _below(self.graphones[:, 0], len(network.vowels))
            and self.graphones[-1, 0] == len(network.vowels) - 1
            and _below(network.sounds, len(network.outputs))
            and len(network.sounds) == n_graphones
            and not network.vowels[0]
            and self.ngrams.n_children[0] == n_graphones
            and len(self.letter_lookahead.groups) == len(network.vowels)
            and all(
                ahead.groups.min() == 0
                and ahead.shape[1] == n_graphones
                and ahead.shape[0] <= max(MAX_LOOKAHEAD_CELLS / n_graphones, 4)
                and (ahead.table is None or ahead.table.shape == ahead.shape)
                for ahead in (self.letter_lookahead, self.phone_lookahead)
            )
        ):
            raise ValueError("the reader's parts do not fit together")


def _below(indices: Array, size: int) -> bool:
    return 0 <= indices.min() <= indices.max() < size


def best_outputs(
    model: JointModel, inputs: Sequence[str], *, n: int, beam: int, spelling: bool, compiled: bool
) -> list[Guesses]:
    """The `n` likeliest outputs of each input. Probabilities are shares of the candidates found."""
    search, score = search_letters, score_paths
    if compiled:
        from infomax.reading.kernels import reranker
        from infomax.reading.kernels import search as kernel

        search, score = functools.partial(kernel.search, spelling=spelling), reranker.score_paths
    graphones, given = model.graphones, pack(inputs)
    paths, owners, joint = search(
        model.ngrams,
        graphones,
        model.phone_lookahead if spelling else model.letter_lookahead,
        given,
        width=max(beam, 3 * n),
        margin=MARGIN_FOR_ONE if n == 1 else MARGIN_FOR_MANY,
    )
    written = write_out(paths, matched_side(graphones, not spelling)[0])
    words = (written, np.arange(len(owners))) if spelling else (given, owners)
    contexts = describe(model.network, graphones, paths, *words)
    of_ngrams, of_network = SPELLING_WEIGHTS if spelling else READING_WEIGHTS
    scores = of_ngrams * joint + of_network * score(model.network, graphones, paths, contexts)
    best = np.full(len(inputs), -np.inf)
    np.maximum.at(best, owners, scores)
    chances = np.exp(scores - best[owners])
    chances /= np.bincount(owners, chances)[owners]

    # Paths that differ only in their alignment are one answer.
    outputs = unpack(written)
    merged: list[dict[str, float]] = [{} for _ in inputs]
    for owner, output, chance in zip(owners.tolist(), outputs, chances.tolist(), strict=True):
        if output:
            merged[owner][output] = merged[owner].get(output, 0.0) + chance
    ranked = [sorted(found.items(), key=itemgetter(1), reverse=True)[:n] for found in merged]
    # Where every likely path is silent, as for the French "h", the wider search finds a sound.
    if n == 1 and (mute := [place for place, guesses in enumerate(ranked) if not guesses]):
        again = [inputs[place] for place in mute]
        wider = best_outputs(model, again, n=2, beam=beam, spelling=spelling, compiled=compiled)
        for place, guesses in zip(mute, wider, strict=True):
            ranked[place] = guesses[:1]
    return ranked


@record
class KnownWords:
    """The lexicon itself, so that no rule overrides an entry such as "colonel".

    The encoded entries are sorted by word, with each side as the arrays of a `Packed`.
    """

    words: tuple[Array, ...]
    sounds: tuple[Array, ...]

    @functools.cached_property
    def _text(self) -> str:
        return as_text(self.words[0])

    def entries(self, word: str) -> list[str]:
        """The word's own pronunciations."""
        text, starts = self._text, self.words[1].data
        numbers = range(len(starts) - 1)

        def word_at(number: int) -> str:
            return text[starts[number] : starts[number + 1]]

        first = stop = bisect_left(numbers, word, key=word_at)
        while stop in numbers and word_at(stop) == word:
            stop += 1
        return unpack(Packed(*self.sounds).part(slice(first, stop))) if stop > first else []

    def put_first(self, word: str, guesses: Guesses, n: int) -> Guesses:
        """The `n` best guesses, led by the word's own entries if it has any."""
        if not (listed := self.entries(word)):
            return guesses
        chances = dict.fromkeys(listed, TRUST / len(listed))
        for sound, chance in guesses:
            chances[sound] = chances.get(sound, 0.0) + (1 - TRUST) * chance
        return sorted(chances.items(), key=itemgetter(1), reverse=True)[:n]


def remember(entries: Iterable[tuple[str, str]]) -> KnownWords:
    words, sounds = zip(*sorted(dict.fromkeys(entries), key=itemgetter(0)), strict=True)
    return KnownWords(*(tuple(map(narrowed, pack(side))) for side in (words, sounds)))


class ContextModel(LexiconModel):
    """A `ContextReader` without scikit-learn, for a command that reads one list and ends."""

    model_: JointModel
    known_words_: KnownWords

    if TYPE_CHECKING:
        beam: int
        look_up: bool
        n_jobs: int | None

    def _is_listed(self, word: str) -> bool:
        return self.look_up and bool(self.known_words_.entries(word))

    def _is_worth_compiling(self, inputs: list[str], n: int) -> bool:
        effort = max(self.beam, 3 * n) / 16 * (1 if n == 1 else 3)
        return sum(map(len, inputs)) * effort > _SHORT_LIST_LETTERS

    def _convert(self, inputs: list[str], n: int, spelling: bool) -> list[Guesses]:
        check_number("beam", self.beam, at_least=1, at_most=256, whole=True)
        compiled = spelling or self._is_worth_compiling(inputs, n)
        size = 32 if spelling else 512
        blocks = [inputs[start : start + size] for start in range(0, len(inputs), size)]
        work = functools.partial(
            best_outputs, self.model_, n=n, beam=self.beam, spelling=spelling, compiled=compiled
        )
        if compiled:
            from infomax.core.parallel import parallel_map, threads

            with threads(self.n_jobs):
                found = list(chain(*parallel_map(work, blocks)))
        else:
            found = list(chain(*map(work, blocks)))
        if spelling or not self.look_up:
            return found
        return [self.known_words_.put_first(*pair, n) for pair in zip(inputs, found, strict=True)]
