"""Smith 1995, ch. 3: reading aloud by the chunks that letters and sounds have in common."""

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from infomax import ChunkReader, ContextReader
from infomax.papers.results import Check, Result, ResultTable, near
from infomax.papers.words import WordList
from infomax.plot.papers import Bars, grouped_bars

_MARGIN = 3
_OTHER_LIST = (
    "The score depends on the word list. The thesis used Seidenberg and McClelland's monosyllables."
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


def percent_right(answers: Sequence[Any], right: Sequence[Any]) -> float:
    return 100 * sum(map(operator.eq, answers, right)) / len(right) if right else np.nan


def reading(rng: np.random.Generator, entries: WordList) -> Result:
    words, phones, source, _ = entries

    def recall(reader: ChunkReader) -> float:
        return percent_right(reader.fit(words, phones).predict(words), phones)

    large, small = ChunkReader(3000, 6), ChunkReader(200, 5)
    scores = {
        "3,000 chunks": (92, recall(large)),
        "200 chunks": (44, recall(small)),
        "200, any sound": (52, recall(ChunkReader(200, 5, all_candidates=True))),
        "3,000, split": (54, recall(ChunkReader(3000, 6, force_split=True))),
    }
    spelt = small.spell(phones)
    scores["200, spelling"] = 31, percent_right(spelt, words)
    # A spelling is phonetic if an accurate reader says the intended sounds for it.
    heard = ContextReader().fit(words, phones).predict(spelt)
    sound = [s == w or h == p for s, w, h, p in zip(spelt, words, heard, phones, strict=True)]
    scores["200, phonetic"] = 49, 100 * float(np.mean(sound))
    gain = recall(ChunkReader(200, 5, scoring="mutual_information")) - scores["200 chunks"][1]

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
    if longer := [word for word in words if len(word) == 7]:
        lost = sum(word in mistakes for word in longer)
        checks.append(
            Check(
                "Words of seven letters, with chunks of up to six",
                "are misread",
                f"{lost} of {len(longer)}",
                lost > len(longer) / 2,
                _OTHER_LIST,
            )
        )
    with contextlib.suppress(ValueError):  # In some lists, "pt" is not a common chunk.
        [(said, _), *_] = small.best_sounds("pt")
        checks.append(
            Check(
                "With 200 chunks, “pt”",
                "takes a vowel as well, as in “kept”",
                " ".join(said),
                len(said) == 3,
                _OTHER_LIST,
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
        "A spelling counts as phonetic if ContextReader reads it as the intended sounds. "
        f"The words here are {source}. As in the thesis, the scores are for the words taught.",
        checks,
        {
            "The six scores.": grouped_bars(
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
