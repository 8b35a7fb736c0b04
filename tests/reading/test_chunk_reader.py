import math
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infomax import ChunkReader

WORDS = ["bat", "bit", "tab", "tin", "nab", "an"]
PHONES = [list(word.upper()) for word in WORDS]


@pytest.fixture(scope="module")
def monosyllables(data_dir):
    """With tS and dZ as two symbols each, as the thesis writes them."""
    lines = (data_dir / "lexicons" / "pmsp.tsv").read_text("utf-8").splitlines()
    words, phones = zip(*(line.split("\t") for line in lines), strict=True)
    return words, [text.replace("C", "t S").replace("j", "d Z").split() for text in phones]


def percent_equal(answers, right):
    return 100 * sum(map(operator.eq, answers, right)) / len(right)


@pytest.mark.parametrize(
    ("reader", "published"),
    [
        (ChunkReader(3000, 6), 92),
        (ChunkReader(200, 5), 44),
        (ChunkReader(200, 5, all_candidates=True), 52),
        (ChunkReader(3000, 6, force_split=True), 54),
    ],
    ids=str,
)
def test_published_reading_figures(monosyllables, reader, published):
    words, phones = monosyllables
    assert abs(percent_equal(reader.fit(words, phones).predict(words), phones) - published) < 3


def test_published_spelling_figure(monosyllables):
    words, phones = monosyllables
    assert abs(percent_equal(ChunkReader(200, 5).fit(words, phones).spell(phones), words) - 31) < 3


def test_published_misreadings(monosyllables):
    """The thesis has kaS for ache: its a is this lexicon's @."""
    answers = ChunkReader().fit(*monosyllables).predict(["apt", "ache", "cry", "arch"])
    assert list(map("".join, answers)) == ["pt", "k@S", "kript", "rtS"]


def count_score(both, letters, sound, n, length):
    return both * length


def information(both, letters, sound, n, length):
    cells = [
        (both, letters, sound),
        (letters - both, letters, n - sound),
        (sound - both, n - letters, sound),
        (n - letters - sound + both, n - letters, n - sound),
    ]
    return sum(cell / n * math.log(cell * n / (row * col)) for cell, row, col in cells if cell)


@pytest.mark.parametrize(
    ("scoring", "twin"), [("count", count_score), ("mutual_information", information)]
)
@given(
    st.lists(
        st.tuples(st.text("ab", min_size=1, max_size=4), st.text("XYZ", min_size=2, max_size=4)),
        min_size=1,
    )
)
def test_scores_match_direct_counting(scoring, twin, entries):
    reader = ChunkReader(None, 2, scoring=scoring)
    reader.fit([word for word, _ in entries], [list(sound) for _, sound in entries])
    chunk = entries[0][0][:2]
    with_chunk = [sound for word, sound in entries if chunk in word]
    rivals = {s[i : i + n] for s in with_chunk for i in range(len(s)) for n in (1, 2)}
    expected = {
        rival: twin(
            sum(rival in sound for sound in with_chunk),
            len(with_chunk),
            sum(rival in sound for _, sound in entries),
            len(entries),
            len(rival),
        )
        for rival in rivals
    }
    sounds, scores = zip(*reader.best_sounds(chunk), strict=True)
    assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:5], abs=1e-9)
    assert scores == pytest.approx([expected["".join(sound)] for sound in sounds], abs=1e-9)


def test_the_commoner_of_two_overlapping_chunks_claims_first():
    reader = ChunkReader(None, 2).fit(["ab", "bc", "bcd"], ["A B", "B C", "B C D"])
    assert [chunk for chunk, _ in reader.split("abc")] == ["a", "bc"]


def test_forced_split():
    assert len(ChunkReader().fit(WORDS, PHONES).split("bat")) == 1
    for boundaries in False, True:
        reader = ChunkReader(force_split=True, boundaries=boundaries).fit(WORDS, PHONES)
        assert len(reader.split("bat")) == 2


def test_boundaries_tell_a_word_from_its_continuations():
    words, phones = ["hat", "hate", "hater"], [list("hat"), list("hAt"), list("hAtR")]
    assert ChunkReader().fit(words, phones).predict(["hat"]) != phones[:1]
    reader = ChunkReader(boundaries=True).fit(words, phones)
    assert reader.split("hat") == [("#hat#", phones[0])]
    assert reader.best_sounds("#hat#")[0] == (phones[0], 3)


def test_correction_only_gains(language):
    words, phones = language[:2]
    scores = [
        ChunkReader(100, 3, correction_rounds=rounds).fit(words, phones).score(words, phones)
        for rounds in (0, 1, 5)
    ]
    assert scores[0] + 0.1 < scores[1] <= scores[2]


def test_correction_can_silence_a_letter():
    words, phones = ["a", "b", "ab", "abe", "bae"], ["A", "B", "A B", "A B", "B A"]
    reader = ChunkReader(None, 1, correction_rounds=3).fit(words, phones)
    assert reader.split("abe") == [("a", ["A"]), ("b", ["B"]), ("e", [])]


def test_letters_that_no_chunk_covers_are_not_skipped():
    reader = ChunkReader(2, 1).fit(WORDS, PHONES)
    assert reader.predict_nbest(["bat"]) == [([], "no learned chunks give it a sound")]
    with pytest.raises(ValueError, match="'bat' cannot be split"):
        reader.split("bat")
    with pytest.raises(ValueError, match="'bat' is not among"):
        reader.best_sounds("bat")


@pytest.mark.parametrize("setting", [{"n_features": 0}, {"max_length": 1.5}, {"scoring": "mi"}])
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ChunkReader(**setting).fit(WORDS, PHONES)
