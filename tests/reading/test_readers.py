"""What both readers promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import infomax
from infomax.reading.alphabets import MAX_LETTERS, MAX_PHONES, Alphabet
from infomax.reading.base import LexiconWarning
from infomax.reading.scoring import compare, edit_distance


def test_case_is_folded(reader):
    assert reader.predict(["Shot", "SHOT", " shot "]) == reader.predict(["shot"]) * 3


def test_case_can_be_kept(kind):
    reader = kind(fold_case=False).fit(["a", "A", "t"], [["a"], ["aː"], ["t"]])
    assert reader.predict(["A", "a"]) == [["aː"], ["a"]]


@pytest.mark.parametrize("word", ["bat-to-shin", "bat to shin", "bat–to_shin", "-bat-to-shin-"])
def test_compounds_are_read_part_by_part(reader, word):
    first, second, third = reader.predict(["bat", "to", "shin"])
    assert reader.predict([word]) == [first + second + third]


def test_an_unseen_accent_is_named_and_the_word_still_read(reader):
    with pytest.warns(LexiconWarning, match="'baté': read without.*acute"):
        assert reader.predict(["baté"]) == reader.predict(["bate"])


@pytest.mark.parametrize(
    ("word", "nearest", "named"),
    [
        ("tøn", "ton", "'ø' .latin small letter o with stroke. as 'o'"),
        ("Łódź", "lods", "'ł' .* as 'l', without .*acute.*, 'z' .* as 's'"),
        ("шип", "ship", "sha. as 'sh'"),
        ("kæt", "caet", "'k' .* as 'c', 'æ' .* as 'ae'"),
    ],
)
def test_an_unknown_letter_is_named_and_read_as_its_nearest(reader, word, nearest, named):
    with pytest.warns(LexiconWarning, match=named):
        assert reader.predict([word]) == reader.predict([nearest])


@pytest.mark.parametrize(
    ("letters", "word", "nearest"),
    [("ийкшс", "kіш", "киш"), ("ийкшс", "x", "кс"), ("ぁあかた", "カアt", "かあた")],
)
def test_the_nearest_letter_may_be_of_any_script(letters, word, nearest):
    alphabet = Alphabet(letters)
    assert alphabet.prepare_word(word, True).parts == [alphabet.encode(nearest)]


def test_variant_letters_stand_for_known_ones(reader):
    assert reader.predict(["ｂａｔ", "baß"]) == reader.predict(["bat", "bass"])


@pytest.mark.parametrize(
    ("word", "why"),
    [
        ("bat9", "never had '9'"),
        ("bat€", "euro sign"),
        ("", "has no letters"),
        ("...", "full stop"),
        ("a" * (MAX_LETTERS + 1), "limit of 200 letters"),
    ],
)
def test_an_unreadable_word_is_named_and_spares_the_others(reader, word, why):
    with pytest.warns(LexiconWarning, match=f"1 of 2 words.*{why}"):
        assert reader.predict([word, "bat"]) == [[], *reader.predict(["bat"])]


def test_an_unknown_phone_is_named(reader):
    with pytest.warns(LexiconWarning, match="phone 'BAT'; put spaces"):
        assert reader.spell(["BAT"]) == [""]


def test_hangul_is_read_and_spelled_by_its_jamo(kind):
    words, phones = ["가", "나", "고", "다", "도"], ["k a", "n a", "k o", "t a", "t o"]
    settings = {"scoring": "mutual_information", "max_length": 1}
    reader = kind(**settings if kind is infomax.ChunkReader else {}).fit(words, phones)
    assert reader.predict(["노"]) == [["n", "o"]]
    assert reader.spell([["n", "o"]]) == ["노"]


def test_no_character_is_reserved(kind):
    phones = [["a_T5"], ["|"], ["}"], ["#"], ["É"]]
    assert kind().fit(list("a|}#e"), phones).predict(list("a|}#e")) == phones


@pytest.mark.parametrize(
    ("words", "phones", "why"),
    [
        (["cat", "dog"], ["kæt", "dɒg"], "without spaces"),
        (["cat", "dog"], [["kæt"], ["dɒg"]], "without spaces"),
        (["cat", "dog"], ["k æ t"], "2 words and 1 pronunciations"),
        ([], [], "0 words"),
        ("cat", ["k æ t"], "must be a list"),
        (["cat"], None, "must be a list"),
        (["cat", float("nan")], ["k æ t", "n æ n"], "Word 1 .* is nan"),
        (["cat"], [[1, 2]], "Pronunciation 0"),
        (["cat", "dog"], ["k æ t", []], "Entry 1 .*'dog' has no phones"),
        (["cat"], [["k"] * (MAX_PHONES + 1)], "limit of 400 phones"),
    ],
)
def test_bad_entries_are_refused(kind, words, phones, why):
    with pytest.raises(ValueError, match=why):
        kind().fit(words, phones)


@pytest.mark.parametrize("box", [np.array, pd.Series, pd.DataFrame, iter, tuple])
def test_words_come_in_any_container(reader, box):
    assert reader.predict(box(["bat", "shin"])) == reader.predict(["bat", "shin"])


def test_nothing_to_read(reader):
    assert reader.predict([]) == reader.spell([]) == []


def test_saved_and_pickled_readers_answer_alike(reader, language, tmp_path):
    infomax.save(reader, tmp_path / "reader.npz")
    words, phones = language[2:]
    for copy in infomax.load(tmp_path / "reader.npz"), pickle.loads(pickle.dumps(reader)):
        assert copy.predict_nbest(words) == reader.predict_nbest(words)
        assert copy.spell_nbest(phones[:10]) == reader.spell_nbest(phones[:10])


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
    ],
)
def test_scikit_learn_checks_that_need_no_numeric_data(kind, check):
    check(kind.__name__, kind())


@pytest.mark.filterwarnings("ignore::infomax.reading.base.LexiconWarning")
def test_pipelines_and_cross_validation(reader, language):
    scores = cross_val_score(make_pipeline(clone(reader)), *language[:2], cv=2)
    assert (scores > 0.05).all()
    with pytest.raises(NotFittedError):
        clone(reader).predict(["bat"])


@given(word=st.text(max_size=12) | st.text("abcehinstx- ", max_size=30))
def test_any_text_gets_phones_or_a_reason(context_reader, chunk_reader, word):
    for reader in context_reader, chunk_reader:
        [(guesses, note)] = reader.predict_nbest([word], 3)
        assert guesses or note
        assert all(phones and 0 <= chance <= 1 + 1e-9 for phones, chance in guesses)


def test_errors_are_counted_to_the_nearest_variant():
    accepted = {"read": [list("rid"), list("red")], "cats": [list("k"), list("kats")]}
    result = compare(accepted, [list("red"), list("kat")])
    assert (result.n_words, result.word_error, result.symbol_error) == (2, 0.5, 1 / 7)
    assert result.mistakes == [("cats", list("kats"), list("kat"), 1)]


def test_edit_distance():
    assert [edit_distance("kitten", other) for other in ("sitting", "", "kitten")] == [3, 6, 0]


def test_evaluating_on_another_phone_set_says_so(reader):
    with pytest.warns(LexiconWarning, match="never learned.*A1"):
        assert reader.score(["bat"], ["B A1 T"]) == 0
