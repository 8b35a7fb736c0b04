"""Smith 1995, ch. 3: reading aloud by the chunks that letters and sounds have in common."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from infomax import ChunkReader
from infomax.papers.results import Check, Result, ResultTable, near
from infomax.papers.words import WordList
from infomax.plot.papers import Bars, grouped_bars
from infomax.reading.base import LexiconWarning

_MARGIN = 3
_OTHER_LIST = (
    "The score depends on the word list. The thesis used Seidenberg and McClelland's "
    "monosyllables, and wrote the first sounds of “chip” and “jam” as two phones each."
)
# The first words in the thesis's appendix of errors, less homographs, and what its model said.
_MISREAD = {
    "ache": "kaS",
    "apt": "pt",
    "arc": "ortS",
    "arch": "rtS",
    "are": "Ar",
    "arm": "rm",
    "aunt": "nt",
    "bear": "bErD",
    "boot": "bU",
    "bough": "b*t",
    "brig": "br",
    "butt": "byUt",
    "cat": "ka",
    "clan": "kla",
    "clot": "kl",
    "cloth": "kl",
}


def _percent_right(answers: Sequence[Any], right: Sequence[Any]) -> float:
    return 100 * sum(map(operator.eq, answers, right)) / len(right)


def reading(rng: np.random.Generator, entries: WordList) -> Result:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LexiconWarning)  # A word that is not read counts as wrong.
        return _reading(rng, entries)


def _reading(rng: np.random.Generator, entries: WordList) -> Result:
    words, phones, source = entries

    def recall(reader: ChunkReader) -> float:
        return _percent_right(reader.fit(words, phones).predict(words), phones)

    large, small = ChunkReader(3000, 6), ChunkReader(200, 5)
    scores = {
        "3,000 chunks": (92, recall(large)),
        "200 chunks": (44, recall(small)),
        "200, any sound": (52, recall(ChunkReader(200, 5, all_candidates=True))),
        "3,000, split": (54, recall(ChunkReader(3000, 6, force_split=True))),
        "200, spelling": (31, _percent_right(small.spell(phones), words)),
    }
    gain = recall(ChunkReader(200, 5, scoring="mutual_information")) - scores["200 chunks"][1]
    new, known = np.split(rng.permutation(len(words)), [len(words) // 10])
    taught = ChunkReader(3000, 6).fit([words[i] for i in known], [phones[i] for i in known])
    fresh = _percent_right(taught.predict([words[i] for i in new]), [phones[i] for i in new])

    mistakes = {mistake.given: mistake for mistake in large.evaluate(words, phones).mistakes}
    checks = [
        near(f"Percent right: {name}", published, computed, _MARGIN, _OTHER_LIST, digits=4)
        for name, (published, computed) in scores.items()
    ]
    checks.append(
        Check(
            "Pairing 200 chunks by mutual information (footnote 3 misprints it)",
            "slightly better",
            f"{gain:+.1f} points",
            0 < gain < 2 * _MARGIN,
            _OTHER_LIST,
        )
    )
    if shared := [word for word in _MISREAD if word in words]:
        again = sum(word in mistakes for word in shared)
        checks.append(
            Check(
                "Words in this list that open the thesis's appendix of errors",
                "are misread",
                f"{again} of {len(shared)}",
                again >= 0.75 * len(shared),
                "A word is misread because of the longer words that hold it, and those differ.",
            )
        )
    errors = [
        [
            word,
            " ".join(chunk for chunk, _ in large.split(word)),
            " ".join(mistakes[word].expected),
            " ".join(mistakes[word].answer),
            _MISREAD.get(word, ""),
        ]
        for word in sorted(mistakes, key=lambda word: word not in _MISREAD)[:12]
    ]
    published, computed = zip(*scores.values(), strict=True)
    series = {"Published": published, "Computed": computed}
    return Result(
        "Each common chunk of letters takes the chunk of phones that it most often shares a word "
        "with, and a word is read by its longest chunks. The model keeps 3,000 or 200 chunks of "
        "each length. It may also choose among all sounds, be made to split every word, or spell. "
        f"The words here are {source}. As in the thesis, the scores are for the words taught: with "
        f"3,000 chunks, only {fresh:.0f}% of a held-out tenth are read correctly.",
        checks,
        {
            "The five scores.": grouped_bars(
                Bars("", "Words right, percent", list(scores), series, "Chunks of each length")
            )
        },
        [
            ResultTable(
                "Errors with 3,000 chunks. A short word takes its sound from longer ones that "
                "hold it. The last column is in the thesis's own symbols.",
                ["Word", "Chunks", "Right", "Said", "Said in the thesis"],
                errors,
            )
        ],
    )
