"""Lexicon files as CMUdict, WikiPron, Kaldi and the Montreal Forced Aligner write them."""

import io
import re
import reprlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

from infomax.core.aliases import FilePath
from infomax.reading.entries import check_spacing, entry_fault

MAX_LINE = 10_000

Readable = FilePath | BinaryIO

_NUMBER = re.compile(r"\d*\.?\d+([eE][-+]?\d+)?")
# Bare digits are phones in X-SAMPA, but no phone looks like this.
_DECIMAL = re.compile(r"\d*\.\d+([eE][-+]?\d+)?|\d+[eE]-\d+")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"\s#")
_STRESS = re.compile(r"(?<=[A-Za-z])[012]$")
_NOT_SPEECH = re.compile(r"<.+>|\[.+\]|\{.+\}|!SIL", re.IGNORECASE)
_HEADER = re.compile(
    r"(word|spelling|grapheme|orthography)s?\W.*(pronunciation|phone|phoneme|transcription|ipa)s?",
    re.IGNORECASE,
)
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x19\ud800-\udfff]")


class Lexicon(NamedTuple):
    """Distinct entries in the file's order, and the markers such as `<unk>` that were left out."""

    words: list[str]
    pronunciations: list[list[str]]
    markers: list[str]


class _Line(NamedTuple):
    number: int
    word: str
    columns: list[str]
    after_hash: str
    tabbed: bool


def read_lexicon(
    source: Readable, *, strip_stress: bool = False, encoding: str = "utf-8-sig"
) -> Lexicon:
    """Read lines of a word and its spaced phones, from a path or a binary file.

    Comments, variant numbers as in `read(2)` and probabilities before the phones are dropped.
    `strip_stress` turns ARPAbet's `AH0`, `AH1` and `AH2` into `AH`.

    >>> read_lexicon(io.BytesIO(b"read R IY1 D\\nread(2) R EH1 D # past")).pronunciations
    [['R', 'IY1', 'D'], ['R', 'EH1', 'D']]
    """
    entries: dict[tuple[str, ...], None] = {}
    markers = []
    try:
        for number, word, phones in _entries(_lines(source, encoding)):
            if fault := entry_fault(word, phones):
                raise ValueError(f"line {number}: {fault}.")
            if _NOT_SPEECH.fullmatch(word):
                markers.append(word)
                continue
            if strip_stress:
                phones = [_STRESS.sub("", phone) for phone in phones]
            entries[_VARIANT.sub("", word), *map(sys.intern, phones)] = None
        words, pronunciations = [entry[0] for entry in entries], [list(e[1:]) for e in entries]
        if not words:
            raise ValueError("it has no entries. Each line needs a word and then its phones.")
        check_spacing(words, pronunciations)
    except ValueError as error:
        raise ValueError(f"{_name(source)}: {error}") from None
    return Lexicon(words, pronunciations, markers)


def read_list(source: Readable, *, encoding: str = "utf-8-sig") -> list[str]:
    """The lines of a list of words or of pronunciations, without blank lines and comments."""
    try:
        texts = (text.lstrip() for _, text in _lines(source, encoding))
        return [text for text in texts if not text.startswith("# ")]
    except ValueError as error:
        raise ValueError(f"{_name(source)}: {error}") from None


def format_entry(word: str, phones: Sequence[str], probability: float | None = None) -> str:
    """One line of a lexicon. The aligners take a probability only as a positive plain decimal."""
    middle = "" if probability is None else f"{max(probability, 1e-4):.4f}\t"
    return f"{word}\t{middle}{' '.join(phones)}\n"


def _name(source: Readable) -> str:
    return str(source if isinstance(source, str | PathLike) else getattr(source, "name", "input"))


def _lines(source: Readable, encoding: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that say something. The source is closed afterwards."""
    binary = Path(source).open("rb") if isinstance(source, str | PathLike) else source  # noqa: SIM115
    with binary, io.TextIOWrapper(binary, encoding, errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if _NOT_TEXT.search(line):
                raise ValueError(
                    f"line {number} is not {encoding.removesuffix('-sig')} text. Save the file "
                    "as UTF-8, or give its encoding, such as latin-1 or utf-16."
                )
            if len(line) > MAX_LINE:
                raise ValueError(f"line {number} is over the limit of {MAX_LINE:,} characters.")
            # Files that were joined keep their byte-order marks, and DOS files an end mark.
            text = line.replace("\ufeff", "").replace("\x1a", "").rstrip()
            if text and not text.lstrip().startswith(";;;"):
                yield number, text


def _split(number: int, line: str) -> _Line:
    text = line.lstrip()
    if line[0] == "\t" and "\t" not in text and text[0] != "#":
        raise ValueError(f"line {number} has no word before its tab.")
    mark = _COMMENT.search(text) if "#" in text else None
    text, after_hash = (text[: mark.start()].strip(), text[mark.end() :]) if mark else (text, "")
    if "\t" not in text:
        word, *rest = text.split(maxsplit=1)
        return _Line(number, word, rest, after_hash, False)
    word, *columns = filter(None, map(str.strip, text.split("\t")))
    # Kaldi's scripts put a space before a probability and a tab after it.
    head, _, tail = word.rpartition(" ")
    if _DECIMAL.fullmatch(tail) and head:
        word = head.rstrip()
    return _Line(number, word, columns, after_hash, True)


def _entries(texts: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, list[str]]]:
    """Each entry's line number, word and phones. Other lines settle what one leaves open."""
    lines = [_split(*text) for text in texts]
    plain = [line for line in lines if not line.word.startswith("#")]
    if plain and _HEADER.fullmatch(" ".join([plain[0].word, *plain[0].columns])):
        lines.remove(plain.pop(0))
    _refuse_csv(plain)
    mostly_tabbed = sum(line.tabbed for line in plain) > len(plain) / 2
    in_columns = any(" " in column for line in plain if line.tabbed for column in line.columns)
    n_numbers = _count_leading_numbers(plain)
    known = {
        phone
        for line in plain
        if line.tabbed or not mostly_tabbed
        for column in line.columns
        for phone in column.split()
    }

    def are_phones(items: list[str]) -> bool:
        return sum(item in known for item in items) > len(items) / 2

    first_items = {line.word for line in plain}
    if len(first_items) < len(plain) / 5 and are_phones(list(first_items)):
        raise ValueError("its lines start with phones. Each needs a word first.")

    for line in lines:
        phones = " ".join(line.columns).split()
        if line.word.startswith("#"):  # A comment, unless it is like CMUdict's #HASH-MARK.
            bare = not (line.word.strip("#") or line.tabbed)
            if bare or not are_phones([item for item in phones if not _DECIMAL.fullmatch(item)]):
                continue
        if mostly_tabbed and not line.tabbed and phones and not are_phones(phones):
            raise ValueError(
                f"line {line.number} has no tab after its word, unlike the others. If it is not "
                "an entry, start it with '# '."
            )
        skip = _count_number_columns(line) if in_columns and line.columns[1:] else n_numbers
        while skip < len(phones) and _DECIMAL.fullmatch(phones[skip]):
            skip += 1
        phones = phones[skip:]
        if line.after_hash.startswith(" ") and are_phones(line.after_hash.split()):
            phones += ["#", *line.after_hash.split()]  # Here it parts the words of a phrase.
        yield line.number, *_unwrap(line.word, phones)


def _count_leading_numbers(lines: list[_Line]) -> int:
    """Kaldi has a probability, or that and three silence terms, on every line or on none."""

    def has_numbers(line: _Line, count: int) -> bool:
        items = " ".join(line.columns).split()
        numeric = len(items) > count and all(map(_NUMBER.fullmatch, items[:count]))
        return numeric and float(items[0]) <= 1

    return next((n for n in (4, 1) if all(has_numbers(line, n) for line in lines)), 0)


def _count_number_columns(line: _Line) -> int:
    """Where tabs part columns and spaces part phones, only numbers precede the phones."""
    for column in line.columns[:-1]:
        if not all(map(_NUMBER.fullmatch, column.split())):
            raise ValueError(
                f"line {line.number} has another column after {reprlib.repr(column)}. The phones "
                "must come last, with only numbers between them and the word."
            )
    return len(" ".join(line.columns[:-1]).split())


def _refuse_csv(lines: list[_Line]) -> None:
    for separator in ",;|":
        joined = [line for line in lines if not line.tabbed and separator in line.word[1:]]
        if len(joined) > len(lines) / 2:
            raise ValueError(
                f"line {joined[0].number} and most others have {separator!r} after the word. "
                "Put a tab there instead."
            )


def _unwrap(word: str, phones: list[str]) -> tuple[str, list[str]]:
    """Remove a spreadsheet's quotes, and the slashes or brackets round a transcription."""
    quoted = len(word) > 2 and word[0] == word[-1] == '"'
    if phones and phones[0][0] + phones[-1][-1] in ("//", "[]", '""'):
        text = " ".join(phones)
        inner = text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]
        if inner.strip() and (text[0] != "[" or "]" not in inner):
            phones = inner.split()
    return word[1:-1].replace('""', '"') if quoted else word, phones
