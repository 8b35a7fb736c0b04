"""Smith 1995, ch. 3: what the chapter proposes for its reading model, and does not run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from infomax import ChunkReader, ContextReader
from infomax.papers.reading import percent_right
from infomax.papers.results import Check, Result, ResultTable
from infomax.papers.words import Entries, WordList
from infomax.plot.papers import Bars, grouped_bars

_Chunks = list[tuple[str, list[str]]]
_OTHER_LIST = "The size of the effect depends on the word list."
_DRILL = "With few chunks, the misread words are largely exceptions, and drilling spoils the rules."
# How often a lesioned reader goes wrong in moving from one chunk to the next.
_SLIP = 0.7


def _split(rng: np.random.Generator, entries: WordList) -> tuple[Entries, Entries]:
    """Entries to teach, and a tenth that are as new to the model as non-words are."""
    new, known = np.split(rng.permutation(len(entries.words)), [len(entries.words) // 10])
    return entries.part(np.sort(known)), entries.part(new)


def _score(reader: Any, entries: Entries) -> float:
    return percent_right(reader.predict(entries[0]), entries[1])


def _more(what: str, expected: str, first: float, second: float, *, by: float = 0) -> Check:
    computed = f"{first:.1f} against {second:.1f} percent"
    return Check(what, expected, computed, first > second + by, _OTHER_LIST, published=False)


def non_words(rng: np.random.Generator, entries: WordList) -> Result:
    taught, new = _split(rng, entries)
    tests = {"Held-out words": new, **entries.nonwords}
    readers = {
        "The thesis's": ChunkReader(3000, 6).fit(*taught),
        "With boundaries": ChunkReader(3000, 6, boundaries=True).fit(*taught),
        "With context": ContextReader().fit(*taught),
    }
    scores = {n: [_score(reader, test) for test in tests.values()] for n, reader in readers.items()}
    plain, _, context = scores.values()
    forced = _score(ChunkReader(3000, 6, force_split=True).fit(*taught), taught)
    checks = [
        _more("The thesis's forced split, against held-out words", "flatters", forced, plain[0]),
        *(
            _more(f"{name}: with context, against without", "more are right", *pair)
            for name, *pair in zip(tests, context, plain, strict=True)
        ),
    ]
    words, phones = list(tests.values())[-1]
    said = readers["The thesis's"].predict(words)
    wrong = [
        [w, " ".join(p), " ".join(s)] for w, p, s in zip(words, phones, said, strict=True) if p != s
    ]
    lists = (
        "The lists of non-words accept one pronunciation each, though people give several."
        if entries.nonwords
        else "Give --nonwords FILE to add a published list, such as Glushko's (1979)."
    )
    return Result(
        "The thesis imitates non-words by forcing known words to be split, and proposes a real "
        "test. It also proposes detectors that depend on the letters round them, which is what "
        f"ContextReader has. The readers learn nine tenths of {entries.source}. {lists}",
        checks,
        {
            "Words that the readers were not taught.": grouped_bars(
                Bars("", "Read correctly, percent", [n.rsplit(".")[0] for n in tests], scores)
            )
        },
        [ResultTable("Some errors of the thesis's model.", ["Word", "Right", "Said"], wrong[:8])],
    )


def _regular(rng: np.random.Generator, entries: WordList) -> set[str]:
    """The words that an accurate reader gets right without being taught them."""
    places, regular = rng.permutation(len(entries.words)), set()
    for fold in np.array_split(places, 5):
        reader = ContextReader(n_passes=3).fit(*entries.part(np.setdiff1d(places, fold)))
        words, phones = entries.part(fold)
        said = reader.predict(words)
        regular |= {w for w, p, s in zip(words, phones, said, strict=True) if p == s}
    return regular


def lesions(rng: np.random.Generator, entries: WordList) -> Result:
    (taught, new), regular = _split(rng, entries), _regular(rng, entries)
    intact, short = (ChunkReader(3000, longest).fit(*taught) for longest in (6, 3))

    def stray_eye(before: str, chunk: str, _: list[str]) -> list[str]:
        return intact.predict([rng.choice([chunk[1:], before[-1] + chunk])])[0]

    def lose_place(_: str, __: str, sound: list[str]) -> list[str]:
        return sound * int(rng.choice([0, 2]))

    def slipping(fault: Callable[[str, str, list[str]], list[str]]) -> Callable[[str], list[str]]:
        def read(word: str) -> list[str]:
            said, before = [], ""
            for chunk, sound in _chunks(intact, word):
                said += fault(before, chunk, sound) if before and rng.random() < _SLIP else sound
                before = chunk
            return said

        return read

    def whole_only(word: str) -> list[str]:
        return chunks[0][1] if len(chunks := _chunks(intact, word)) == 1 else []

    readers = {
        "None": lambda word: intact.predict([word])[0],
        "Poor eye control": slipping(stray_eye),
        "Losing the place": slipping(lose_place),
        "Whole words only": whole_only,
        "No long chunks": lambda word: short.predict([word])[0],
    }
    tests = {
        "Exception words": [(w, p) for w, p in zip(*taught, strict=True) if w not in regular],
        "Non-words": [(w, p) for w, p in zip(*new, strict=True) if w in regular],
    }
    scores = {
        name: np.array(
            [
                percent_right([read(w) for w, _ in test], [p for _, p in test])
                for read in readers.values()
            ]
        )
        for name, test in tests.items()
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        exceptions, nonwords = (100 * each[1:] / each[0] for each in scores.values())
    checks = [
        _more(
            f"{name}: skill kept for exception words, against non-words",
            "far more",
            kept,
            lost,
            by=25,
        )
        for name, kept, lost in zip(list(readers)[1:4], exceptions, nonwords, strict=False)
    ]
    what = "No long chunks: skill kept for non-words, against exception words"
    return Result(
        "Some patients read exception words but not non-words, and others the reverse. The thesis "
        "suggests four lesions that would give this double dissociation without two routes. Poor "
        "eye control drops or repeats a letter, and losing the place a whole chunk, in "
        f"{_SLIP:.0%} of moves between chunks. The last keeps chunks of up to three letters. The "
        f"{len(tests['Exception words'])} exception words are taught ones that ContextReader "
        f"cannot guess, and the {len(tests['Non-words'])} non-words are untaught ones that it can.",
        [*checks, _more(what, "far more", nonwords[-1], exceptions[-1], by=25)],
        {
            "The model with 3,000 chunks.": grouped_bars(
                Bars("", "Read correctly, percent", list(readers), scores, "Lesion")
            )
        },
    )


def _chunks(reader: ChunkReader, word: str) -> _Chunks:
    try:
        return reader.split(word)
    except ValueError:
        return []


def _compared(readers: dict[str, ChunkReader], taught: Entries, new: Entries) -> Bars:
    """Reading the taught words, reading the new ones, and spelling the taught ones."""
    scores = {
        name: [
            _score(reader, taught),
            _score(reader, new),
            percent_right(reader.spell(taught[1]), taught[0]),
        ]
        for name, reader in readers.items()
    }
    return Bars("", "Right, percent", ["Taught words", "New words", "Spelling"], scores)


def boundaries(rng: np.random.Generator, entries: WordList) -> Result:
    taught, new = _split(rng, entries)
    readers = {
        "Plain": ChunkReader(3000, 6),
        "Marked": ChunkReader(3000, 6, boundaries=True),
        "Plain, all chunks": ChunkReader(None, 10),
        "Marked, all chunks": ChunkReader(None, 10, boundaries=True),
    }
    panel = _compared({name: each.fit(*taught) for name, each in readers.items()}, taught, new)
    plain, marked, every, every_marked = np.array(list(panel.series.values()))
    return Result(
        "The model misreads “apt” because “leapt” and “rapt” hold it. The thesis expects marks for "
        "a word's two ends to cure that. The marks take up room in a chunk, so they are tried "
        "with its 3,000 chunks of up to six symbols, and with all chunks of up to ten.",
        [
            _more(
                "Taught words, all chunks: marked against plain",
                "markedly more",
                every_marked[0],
                every[0],
                by=3,
            ),
            _more("New words, 3,000 chunks: marked against plain", "more", marked[1], plain[1]),
            _more("Spelling, 3,000 chunks: marked against plain", "more", marked[2], plain[2]),
        ],
        {"With only six symbols, the marks leave no room for longer words.": grouped_bars(panel)},
    )


def correction(rng: np.random.Generator, entries: WordList) -> Result:
    taught, new = _split(rng, entries)
    panels, checks = [], []
    for size in ((200, 5), (3000, 6)):
        plain = ChunkReader(*size).fit(*taught)
        said = plain.predict(taught[0])
        wrong = [(w, p) for w, p, s in zip(*taught, said, strict=True) if p != s]
        drilled = zip(*zip(*taught, strict=True), *wrong * 3, strict=True)
        readers = {
            "None": plain,
            "Amending": ChunkReader(*size, correction_rounds=5).fit(*taught),
            "Drilling": ChunkReader(*size).fit(*drilled),
        }
        panel = _compared(readers, taught, new)
        panels.append(replace(panel, title=f"{size[0]:,} chunks"))
        none, amended, drill = np.array(list(panel.series.values()))
        name = f"{size[0]:,} chunks"
        checks.append(
            _more(f"{name}, taught words: amending against none", "more", amended[0], none[0])
        )
        check = _more(f"{name}, taught words: drilling against none", "more", drill[0], none[0])
        checks.append(replace(check, why=_DRILL))
    return Result(
        "The thesis proposes two kinds of error correction. One amends the sound of any chunk "
        "that keeps causing errors. In the other a teacher repeats examples, which here are the "
        "misread words, three more times each.",
        checks,
        {"Each kind of correction.": grouped_bars(*panels)},
    )
