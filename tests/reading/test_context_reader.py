import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import infomax
from infomax import ContextReader
from infomax.core.parallel import threads
from infomax.io.lexicons import read_lexicon
from infomax.io.models import load_reader
from infomax.reading.alphabets import MAX_LETTERS, Alphabet
from infomax.reading.base import LexiconWarning
from infomax.reading.kernels import reranker
from infomax.reading.kernels.alignment import align
from infomax.reading.kernels.search import search
from infomax.reading.ngram import fit_ngrams
from infomax.reading.reranker import compress, describe, score_paths
from infomax.reading.search import search_letters
from infomax.reading.sequences import pack, unpack


def step(trie, node, graphone):
    """The slow twin of the search: a log-probability by backing off, and the next node."""
    if node >= len(trie.log_backoff):
        node = trie.shorter[node]
    first = 1 + int(trie.n_children[:node].sum())
    for child in range(first, first + int(trie.n_children[node])):
        if trie.last[child] == graphone:
            return float(trie.log_probability[child]), child
    lower, child = step(trie, trie.shorter[node], graphone)
    return float(trie.log_backoff[node]) + lower, child


def log_probability(trie, path):
    total, node = 0.0, 1
    for graphone in [*map(ord, path), 0]:
        gain, node = step(trie, node, graphone)
        total += gain
    return total


def every_path(reader, word):
    letters = Alphabet(reader.letters_).encode(word)
    choices = [map(chr, np.flatnonzero(reader.model_.graphones[:, 0] == ord(c))) for c in letters]
    return letters, list(map("".join, itertools.product(*choices)))


def test_learns_rules_that_need_context(context_reader, language):
    assert context_reader.score(*language[2:]) >= 0.98
    assert context_reader.predict(["cecate"]) == [["S", "E", "K", "A:", "T"]]


def test_spellings_read_back_as_their_phones(context_reader, language):
    phones = language[3]
    assert context_reader.score(context_reader.spell(phones), phones) >= 0.98
    assert context_reader.spell(["Ʃ A: M", "B O K S"]) == ["shame", "box"]


def test_finds_the_vowels(context_reader):
    assert context_reader.letter_classes_[0] == list("aeiou")


def test_alignment_finds_silent_and_double_letters():
    words = ["ax", "xa", "at", "ta", "hat", "ath", "tax", "att", "a"]
    phones = ["AKS", "KSA", "AT", "TA", "AT", "AT", "TAKS", "AT", "A"]
    counts = align(pack(words), pack(phones), 4)
    assert (
        "".join(map(str, counts)) == "12" + "21" + "11" + "11" + "011" + "110" + "112" + "110" + "1"
    )


@given(st.lists(st.text("\1\2\3", min_size=1, max_size=6), max_size=20), st.integers(2, 6))
def test_every_context_has_probabilities_that_sum_to_one(entries, order):
    trie = fit_ngrams(pack(["\1\2\3", *entries]), order)
    for node in range(len(trie.last)):
        total = sum(np.exp(step(trie, node, graphone)[0]) for graphone in range(4))
        assert total == pytest.approx(1, abs=2e-3)  # Logarithms are kept as float16.


@pytest.mark.parametrize("word", ["cite", "shax", "ecs"])
def test_a_wide_search_is_exhaustive(context_reader, word):
    reader = context_reader
    letters, paths = every_path(reader, word)
    model = reader.model_.ngrams, reader.model_.graphones, reader.model_.letter_lookahead
    found = search(*model, pack([letters]), spelling=False, width=256, margin=1e3)
    expected = {path: log_probability(reader.model_.ngrams, path) for path in paths}
    scores = dict(zip(unpack(found.paths), found.log_probabilities, strict=True))
    assert scores == pytest.approx(expected, abs=1e-4)


def test_spelling_paths_have_their_ngram_probability(context_reader):
    reader = context_reader
    phones = pack([Alphabet(reader.phones_).encode(["Ʃ", "A:", "K", "S"])])
    model = reader.model_.ngrams, reader.model_.graphones, reader.model_.phone_lookahead
    found = search(*model, phones, spelling=True, width=16, margin=30)
    expected = [log_probability(reader.model_.ngrams, path) for path in unpack(found.paths)]
    assert len(expected) > 5
    assert found.log_probabilities == pytest.approx(expected, abs=1e-4)


@given(
    words=st.lists(st.text("abcehinstx", min_size=1, max_size=9), min_size=1, max_size=5),
    width=st.integers(1, 20),
    margin=st.sampled_from([2, 6, 20]),
)
def test_numpy_and_the_kernel_find_the_same_paths(context_reader, words, width, margin):
    model, letters = context_reader.model_, Alphabet(context_reader.letters_)
    given = (
        model.ngrams,
        model.graphones,
        model.letter_lookahead,
        pack([*map(letters.encode, words)]),
    )
    found = search_letters(*given, width=width, margin=margin)
    compiled = search(*given, spelling=False, width=width, margin=margin)
    assert unpack(found.paths) == unpack(compiled.paths)
    assert found.owners.tolist() == compiled.owners.tolist()
    assert found.log_probabilities == pytest.approx(compiled.log_probabilities)


@pytest.mark.parametrize("scorer", [score_paths, reranker.score_paths])
def test_the_network_is_a_distribution_and_reuse_changes_nothing(context_reader, scorer):
    model = context_reader.model_.network, context_reader.model_.graphones
    letters, paths = every_path(context_reader, "cishe")

    def score(paths):
        contexts = describe(*model, pack(paths), pack([letters]), np.zeros(len(paths), int))
        with threads(1):  # As the reader does: the weights that this caches must round alike.
            return scorer(*model, pack(paths), contexts)

    together = score(paths := sorted(paths, key=lambda path: path[::-1]))
    assert np.exp(together).sum() == pytest.approx(1, abs=1e-4)
    assert together == pytest.approx([score([path])[0] for path in paths], abs=1e-4)


@pytest.mark.parametrize(("n_large", "rank", "shape"), [(20, 16, (25, 16)), (45, 6, (50, 8))])
def test_compression_keeps_the_large_rows_or_the_main_axes(n_large, rank, shape, rng):
    weights = 1e-4 * rng.normal(size=(200, 16))
    weights[:n_large] += rng.normal(size=(n_large, rank)) @ rng.normal(size=(rank, 16))
    kept, codes, scales, axes = compress(weights, 400)
    restored = np.zeros_like(weights)
    restored[kept] = (codes * scales[:, None]) @ (np.eye(16) if axes is None else axes)
    assert (codes.shape, codes.nbytes) == (shape, 400)
    assert np.linalg.norm(restored - weights) < 0.01 * np.linalg.norm(weights)


def test_a_model_loaded_without_its_estimator_answers_alike(context_reader, language, tmp_path):
    infomax.save(context_reader, tmp_path / "reader.npz")
    plain, words = load_reader(tmp_path / "reader.npz"), [*language[0][:20], *language[2]]
    for ours, theirs in zip(
        *(m.predict_nbest(words) for m in (plain, context_reader)), strict=True
    ):
        assert [sound for sound, _ in ours.guesses] == [sound for sound, _ in theirs.guesses]
        assert [p for _, p in ours.guesses] == pytest.approx([p for _, p in theirs.guesses], 1e-4)
    assert plain.spell(language[3][:5]) == context_reader.spell(language[3][:5])


def test_a_file_from_the_first_release_answers_alike_without_its_estimator():
    path = Path(__file__).parents[1] / "io/saved_models/format-1/ContextReader.npz"
    recorded = json.loads(path.with_suffix(".json").read_text())["predict"]
    assert load_reader(path).predict(["tat", "bab"]) == recorded


def test_lists_stop_at_a_mass_or_a_threshold(context_reader):
    def chances(**limits):
        [(guesses, _)] = context_reader.predict_nbest(["acecie"], 20, **limits)
        return [chance for _, chance in guesses]

    every = chances(min_probability=0)
    assert chances() == [chance for chance in every if chance >= 0.001] != every
    assert chances(min_probability=every[2]) == every[:3]
    assert chances(min_probability=0, mass=every[0] + every[1] / 2) == every[:2]
    assert chances(min_probability=1) == chances(mass=1e-9) == every[:1]


def test_a_listed_compound_keeps_its_own_entry(language):
    reader = ContextReader(n_passes=1).fit([*language[0], "to-be"], [*language[1], list("TUBI")])
    assert reader.predict(["To-be", "to-ta"]) == [list("TUBI"), list("TOTA")]


def test_nbest_is_distinct_sorted_and_normalised(context_reader, language):
    words = [*language[2], "cite-cate"]
    answers = context_reader.predict_nbest(words, 3, min_probability=0)
    assert [guesses[0][0] for guesses, _ in answers] == context_reader.predict(words)
    assert max(len(guesses) for guesses, _ in answers) == 3
    for guesses, _ in answers:
        chances = [chance for _, chance in guesses]
        assert len({tuple(phones) for phones, _ in guesses}) == len(guesses)
        assert chances == sorted(chances, reverse=True)
        assert 0.5 < sum(chances) < 1 + 1e-9


def test_neither_threads_nor_batches_change_an_answer(language):
    words = language[0]
    one, two = (ContextReader(look_up=False, n_jobs=n).fit(*language[:2]) for n in (1, 2))
    answers = one.predict_nbest(words)
    assert two.predict_nbest(words) == answers
    assert one.predict_nbest(words[600:601]) == answers[600:601]


def test_unaligned_entries_are_counted_and_named():
    with pytest.warns(LexiconWarning, match="1 of 2 entries.*'w'"):
        reader = ContextReader().fit(["at", "w"], ["a t", "d a b l j u"])
    assert reader.unaligned_ == [("w", list("dablju"))]
    with pytest.raises(ValueError, match="Raise max_phones"):
        ContextReader().fit(["w"], ["d a b l j u"])
    assert ContextReader(max_phones=6).fit(["w"], ["d a b l j u"]).predict(["w"]) == [
        list("dablju")
    ]


def test_a_word_of_the_lexicon_gets_its_own_entries_first(language):
    words = [*language[0], "Colonel", "colonel", "x"]
    phones = [*language[1], list("KENAL"), list("KONAL"), list("EKSES")]
    with pytest.warns(LexiconWarning, match="'x'"):
        reader = ContextReader().fit(words, phones)
    [(guesses, _)] = reader.predict_nbest(["COLONEL"], 3, min_probability=0)
    assert sorted(sound for sound, _ in guesses[:2]) == [list("KENAL"), list("KONAL")]
    assert [chance for _, chance in guesses] == pytest.approx([0.5, 0.5, 0], abs=0.011)
    assert reader.predict(["x-x"]) == [list("EKSES") * 2]
    assert reader.set_params(look_up=False).predict(["x"]) == [["K", "S"]]


def test_the_longest_word(language):
    word, phones = "ta" * (MAX_LETTERS // 2), ["T", "A"] * (MAX_LETTERS // 2)
    reader = ContextReader(look_up=False).fit([word, *language[0]], [phones, *language[1]])
    assert reader.predict([word]) == [phones]
    assert reader.spell([phones]) == [word]


@given(
    st.lists(
        st.tuples(st.text("abc", min_size=1, max_size=5), st.text("XYZ", min_size=2, max_size=4)),
        min_size=1,
        max_size=6,
    )
)
def test_any_tiny_lexicon_can_be_learned(entries):
    words, phones = [word for word, _ in entries], [list(sound) for _, sound in entries]
    reader = ContextReader(look_up=False).fit(words, phones)
    assert all(reader.predict(words))
    assert all(reader.spell(phones))


@pytest.mark.parametrize("setting", [{"order": 1}, {"beam": 0}, {"n_passes": 0}, {"max_phones": 0}])
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ContextReader(**setting).fit(["at"], ["a t"])


def test_a_model_that_points_outside_itself_is_refused(context_reader):
    trie = context_reader.model_.ngrams
    with pytest.raises(ValueError, match="n-gram"):
        dataclasses.replace(trie, shorter=trie.shorter + 1)
    model = context_reader.model_
    with pytest.raises(ValueError, match="do not fit"):
        dataclasses.replace(model, graphones=model.graphones[:-1])
    with pytest.raises(ValueError, match="weights do not fit"):
        dataclasses.replace(model.network, n_rows=2**40)


def test_french_beats_phonetisaurus(data_dir, tmp_path):
    folder = data_dir / "lexicons" / "sigmorphon2021"
    train, test = (read_lexicon(folder / f"fre_{part}.tsv")[:2] for part in ("train", "test"))
    infomax.save(reader := ContextReader().fit(*train), tmp_path / "french.npz")
    assert reader.evaluate(*test).word_error < 0.108
    assert (tmp_path / "french.npz").stat().st_size < 3.4e6
    assert all(reader.predict(["h", "e", "hh"]))


def test_a_failed_refit_leaves_no_mixture_of_two_lexicons():
    reader = ContextReader().fit(["at"], ["a t"])
    with pytest.raises(ValueError, match="non-negative"):
        reader.set_params(random_state=-1).fit(["on"], ["o n"])
    assert reader.predict(["at"]) == [["a", "t"]] and reader.letters_ == ["a", "t"]
