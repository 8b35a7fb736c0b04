import subprocess
import sys

import pytest
from click.testing import CliRunner

import infomax
from infomax.cli import main
from infomax.io.lexicons import format_entry, read_lexicon


@pytest.fixture
def run(context_reader, language, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    infomax.save(context_reader, "model.npz")
    (tmp_path / "words.tsv").write_text("".join(map(format_entry, *language[:2])), "utf-8")

    def invoke(line, *more, stdin=None):
        arguments = ["lexicon", *line.split(), *more]
        return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)

    return invoke


@pytest.mark.parametrize("reader", ["context", "chunk"])
def test_train(run, reader, request, language):
    assert run(f"train words.tsv -o new.npz --reader {reader}").exit_code == 0
    expected = request.getfixturevalue(f"{reader}_reader").predict(language[2])
    assert infomax.load("new.npz").predict(language[2]) == expected


def test_a_model_never_replaces_another_lexicon(run, tmp_path):
    (tmp_path / "mine.dict").write_text("a A")
    assert "End it in .npz" in run("train words.tsv -o mine.dict").stderr
    assert (tmp_path / "mine.dict").read_text() == "a A"


def test_train_names_what_it_left_out(run):
    result = run("train words.tsv - -o new.npz", stdin="w D A B L Y U\n<unk> spn\n")
    assert "could not be aligned (see --max-phones):\n  w: D A B L Y U" in result.stderr
    assert "<unk>" in result.stderr


def test_words_come_from_arguments_a_file_or_standard_input(run, tmp_path):
    (tmp_path / "list").write_bytes(b"Bat\r\n\r\nBOX\r\nBat\r\n")
    results = [
        run("read model.npz Bat BOX"),
        run("read model.npz -i list"),
        run("read model.npz", stdin="Bat\nBOX"),
    ]
    assert [result.stdout for result in results] == ["Bat\tB A T\nBOX\tB O K S\n"] * 3


def test_nbest_output_is_a_lexicon(run, tmp_path):
    run("read model.npz cite -n 3 --min-probability 0 -p -o out.dict")
    chances = [
        float(line.split("\t")[1]) for line in (tmp_path / "out.dict").read_text().splitlines()
    ]
    assert chances[0] > 0.9 and min(chances) > 0
    words, phones, _ = read_lexicon("out.dict")
    assert words == ["cite"] * 3 and phones[0] == ["S", "I:", "T"]


def test_lists_are_not_padded(run, context_reader):
    assert run("read model.npz cite -n 5").stdout == "cite\tS I: T\n"
    [(guesses, _)] = context_reader.predict_nbest(["acecie"], 20, min_probability=0)
    mass = guesses[0][1] + guesses[1][1] / 2
    assert run(f"read model.npz acecie --mass {mass} --min-probability 0").stdout.count("\n") == 2


def test_a_short_list_is_read_with_numpy_alone(run):
    """Each of the others would take longer to load than the list takes to read."""
    code = (
        "import sys; from infomax.cli import main; "
        "main(['lexicon', 'read', 'model.npz', 'box'], standalone_mode=False); "
        "assert not (found := {'numba', 'scipy', 'sklearn', 'polars'} & set(sys.modules)), found"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"box\tB O K S\n"


def test_unreadable_words_are_counted_and_named(run):
    result = run("read model.npz bat b52 bát bøt")
    assert (result.exit_code, result.stdout) == (0, "bat\tB A T\nbát\tB A T\nbøt\tB O T\n")
    assert "1 of 4 words could not be read:\n  b52: the lexicon never had '5'" in result.stderr
    assert "bøt: read 'ø'" in result.stderr
    assert "bát: read without" in result.stderr


def test_a_list_of_which_nothing_can_be_read_fails_and_keeps_the_old_output(run, tmp_path):
    (tmp_path / "out").write_text("old")
    result = run("read model.npz 42 -o out")
    assert result.exit_code == 1 and "digit four" in result.stderr
    assert (tmp_path / "out").read_text() == "old"


def test_spell(run):
    results = [
        run("spell model.npz", "B O K S"),
        run("spell model.npz B O K S"),
        run("spell model.npz", stdin="B  O K S\n"),
    ]
    assert [result.stdout for result in results] == ["box\tB O K S\n"] * 3


def test_evaluate(run):
    lexicon = "bat B A T\nbox B O S\nbox B O K S\ntin T A N\n"
    assert run("evaluate model.npz -", stdin=lexicon).stdout == (
        "Word error: 33.33% (1 of 3)\nPhone error: 10.00%\n\n"
        "word\texpected\tanswer\ntin\tT A N\tT I N\n"
    )
    spelled = run("evaluate model.npz - --spelling", stdin="bat B A T\nbocs B O K S\n").stdout
    assert "Word error: 50.00%" in spelled and "B O K S\tbocs\tbox" in spelled


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("train words.tsv -o words.tsv", "a file in use"),
        ("read model.npz bat -o model.npz", "a file in use"),
        ("evaluate model.npz words.tsv -o ./words.tsv", "a file in use"),
        ("train -o new.npz", "Give a lexicon"),
        ("train model.npz -o new.npz", "is not utf-8 text"),
        ("train words.tsv -o new.npz --encoding klingon", "'klingon' is unknown"),
        ("read words.tsv bat", "not an infomax model"),
        ("read model.npz", "Give some words"),
        ("read model.npz words.tsv", "--input words.tsv"),
        ("read model.npz bat -o missing/out", "missing/out"),
    ],
)
def test_mistakes_get_a_sentence_and_lose_nothing(run, tmp_path, line, why):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code != 0 and why in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
