import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from infomax.io.lexicons import MAX_LINE, format_entry, read_lexicon, read_list

ENTRIES = [("read", "R IY1 D"), ("read", "R EH1 D"), ("a", "AH0")]
CLEAN = "read\tR IY1 D\nread\tR EH1 D\na\tAH0\n"


def entries(content, **options):
    content = content.encode() if isinstance(content, str) else content
    words, phones, _ = read_lexicon(io.BytesIO(content), **options)
    return list(zip(words, map(" ".join, phones), strict=True))


SAME_LEXICON = {
    "wikipron": CLEAN,
    "crlf and mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cmudict": "read R IY1 D\nread(2) R EH1 D # past tense\na AH0",
    "old cmudict": ";;; # CMUdict\n;;;\nread  R IY1 D\nread(1)  R EH1 D\na  AH0\n",
    "comments": "# My words\n#\n#more words\n" + CLEAN.replace("AH0", "AH0\t# the article"),
    "loose": "\n  read \t R  IY1 D \t\n\t\nread R EH1 D\na\tAH0\n\n",
    "all tabs": CLEAN.replace(" ", "\t"),
    "kaldi probabilities": "read 1 R IY1 D\nread 0.25 R EH1 D\na 1e-05 AH0\n",
    "kaldi script": "read 1.0\tR IY1 D\nread 1.0\tR EH1 D\na 1.0\tAH0\n",
    "kaldi silence": "read 1 0.5 1 2 R IY1 D\nread 0.2 0.5 1.1 1 R EH1 D\na 1 0.1 1 1 AH0\n",
    "mfa": "read\t1\tR IY1 D\nread\t0.99\t0.1\t2\t1.0\tR EH1 D\na\tAH0\n",
    "header": "Word\tPronunciation\n" + CLEAN,
    "quotes": '"read"\t"R IY1 D"\n"read"\t"R EH1 D"\n"a"\t"AH0"\n',
    "slashes": "read\t/R IY1 D/\nread\t/ R EH1 D /\na\t[AH0]\n",
    "repeats": CLEAN + CLEAN,
    "markers": "<unk>\tspn\n!SIL\tsil\n[noise]\tspn\n" + CLEAN,
}


@pytest.mark.parametrize("name", SAME_LEXICON)
def test_every_format_gives_the_same_entries(name):
    assert entries(SAME_LEXICON[name]) == ENTRIES


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize(
    "listed",
    [
        [("oeuf", "9 f"), ("eux", "2"), ("y", "1 t")],
        [("ma", "m a_T5"), ("tsk", "|\\ }"), ("ah", '" a')],
        [("nan", "n a n"), ("null", "n u l"), ("#hash", "n a l"), (";semi", "s e")],
        [("to", "t u"), ("toto", "t u # t u")],
    ],
)
def test_odd_words_and_phones_are_kept(listed, separator):
    assert entries("".join(f"{word}{separator}{phones}\n" for word, phones in listed)) == listed


def test_numbers_are_found_by_column():
    assert entries("oeuf\t1\t9 f\neux\t2\nice cream\t1\t1 s\n") == [
        ("oeuf", "9 f"),
        ("eux", "2"),
        ("ice cream", "1 s"),
    ]


def test_stress_is_stripped_only_from_letters():
    listed = entries("a AH0\na(2) AH1\neux 2\n", strip_stress=True)
    assert listed == [("a", "AH"), ("eux", "2")]


def test_another_encoding():
    assert entries(CLEAN.encode("utf-16"), encoding="utf-16") == ENTRIES


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "no entries"),
        ("cat\tkæt\ndog\tdɒg\n", "without spaces"),
        (CLEAN + "dog\n", "line 4: 'dog' has no phones"),
        (CLEAN + "dog\t0.5\n", "line 4: 'dog' has no phones"),
        (CLEAN + "\tD AO1 G\n", "line 4 has no word"),
        ("a b\nb a\n" * 6, "start with phones"),
        ("k a t\tcat\n", "Words must come first"),
        (CLEAN + "dog\tD AO1 G\tnoun\n", "line 4 has another column"),
        ("cat\tk a t\t12\ndog\td o g\t7\n", "line 1 has another column"),
        ("My own words\n" + CLEAN, "line 1 has no tab"),
        (CLEAN.replace("\t", ","), "',' after the word"),
        ("a a\ncafé k a f e\n".encode("latin-1"), "line 2 is not utf-8"),
        (CLEAN.encode("utf-16"), "line 1 is not utf-8"),
        ("a" * 201 + " a", "limit of 200 letters"),
        ("a " * MAX_LINE, "limit of 10,000 characters"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_faults_are_named(content, why):
    with pytest.raises(ValueError, match=why):
        entries(content)


def test_word_lists():
    assert read_list(io.BytesIO(b"\xef\xbb\xbf# mine\r\ncat \r\n\r\nice cream")) == [
        "cat",
        "ice cream",
    ]


PIECES = [*'a1#\t \n\r"/[],;\0é', "0.5", "(2)", ";;;", "<s>", "\ufeff", "\u2028", "k a t"]


@settings(max_examples=400)
@given(st.binary(max_size=40) | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_file_gives_whole_entries_or_a_sentence(content):
    try:
        listed = entries(content)
    except ValueError as error:
        assert str(error).startswith("input: ") and str(error).endswith(".")
    else:
        assert listed and all(word.strip() and phones for word, phones in listed)


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.text("abé'.-한1", min_size=1, max_size=5),
            st.lists(st.sampled_from(["a", "t͡ʃ", "9", "a_T5", "|", "}", "@"]), min_size=2),
            st.none() | st.floats(0, 1),
        ),
        min_size=1,
    )
)
def test_what_is_written_reads_back(listed):
    expected = list(dict.fromkeys((word, " ".join(phones)) for word, phones, _ in listed))
    assert entries("".join(format_entry(*entry) for entry in listed)) == expected
