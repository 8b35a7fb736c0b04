"""Deciding what each column of text holds, from how often each of its texts occurs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from infomax.columns.text import numbers, times
from infomax.columns.text.shapes import Shape, bare, by_shape
from infomax.columns.text.spelling import (
    CLOCK,
    CONVENTIONS,
    DATE,
    FAMILIES,
    NUMBER,
    TEXT_BLANKS,
    TRUTH,
    VALUE_BLANKS,
    Spelling,
    needs_convention,
)
from infomax.core.messages import quoted

FEW_LABELS = 20
TEXT = Spelling("text")
# What text must spell if its column is declared to be of these kinds.
DECLARED = {"continuous": Spelling("float"), "rounded": Spelling("float"), "date": Spelling("date")}
_WIDEST = {NUMBER: "float", DATE: "datetime", CLOCK: "duration", TRUTH: "boolean"}
_MEASUREMENT = "a measurement"
# V57, 2013FAIL, 207a and 98115-4820; and dates with an unknown part, such as ??/03/1953.
_CODE = re.compile(
    r"[A-Za-z]{1,3}-?9[9.]*|9+([A-Z][A-Z9]*|[a-f])|9{5}-9{4}|.*(-9/|\?\?|XX|UNK).*9999"
)
DOUBTS = {
    NUMBER: "could have a decimal mark or a thousands separator",
    DATE: "could have the day or the month first",
}


class AmbiguityError(ValueError):
    """A text can be read in two ways. Its arguments are the column, the text and its family."""

    def __str__(self) -> str:
        return f"{quoted(self.args[1])} in column {quoted(self.args[0])} {DOUBTS[self.args[2]]}."


@dataclass(frozen=True)
class Survey:
    """The texts of a table's columns with their counts, and what else is known of the table."""

    counts: Mapping[str, Mapping[str, int]]
    typed: bool = True  # Whether the table could have held numbers as numbers.
    blanks: frozenset[str] = VALUE_BLANKS
    separator: str | None = None
    declared: tuple[str | None, ...] = ()  # Conventions that the user gave.
    shown: tuple[str | None, ...] = ()  # Conventions that columns outside `counts` show.

    @cached_property
    def columns(self) -> dict[str, "_Texts"]:
        return {name: _Texts(counts, self.blanks) for name, counts in self.counts.items()}

    def spelling(self, name: str, like: Spelling | None = None) -> Spelling:
        """How a column is spelt. `like` gives its family, and settles doubts, if that is known."""
        texts = self.columns[name]
        family = FAMILIES.get(like.type) if like else texts.family(self.typed)
        if like is DECLARED["date"] and texts.of_family(CLOCK):
            family, like = CLOCK, None
        if like and family == CLOCK and texts.counts and not texts.of_family(CLOCK):
            family, like = NUMBER, Spelling("float")  # So many seconds.
        if family is None:
            return TEXT
        spelling = like or Spelling(_WIDEST[family])
        shapes = texts.of_family(family)
        if family == NUMBER and shapes:
            spelling = replace(spelling, symbol=_symbol(texts, shapes))
        if family in CONVENTIONS:
            spelling = replace(spelling, convention=self._convention(name, spelling))
        is_guess = not (like or any(self.declared))
        if is_guess and spelling.convention == self.separator == "," and "." in self._proved:
            lists = [shape for shape in shapes if "," in shape.text]  # Is 4,6 "4 and 6"?
            if 3 * texts.cells(lists) < texts.counts.total():
                texts.stray, are_few = _first(lists), _size(shapes) - _size(lists) <= FEW_LABELS
                return TEXT if are_few else replace(spelling, convention=".")
        return _narrowed(spelling, shapes) if shapes else spelling

    def _convention(self, name: str, spelling: Spelling) -> str:
        texts, family = self.columns[name], FAMILIES[spelling.type]
        if declared := set(self.declared) & set(CONVENTIONS[family]):
            return str(declared.pop())
        proved, doubtful = texts.evidence(spelling)
        if proved or spelling.convention:
            return proved or spelling.convention
        if family == DATE and not doubtful:
            return ""
        if len(elsewhere := self._proved & set(CONVENTIONS[family])) == 1:
            return elsewhere.pop()
        if family == NUMBER and not doubtful:
            return "." if self.separator in (",", None) else ""
        if family == NUMBER and self._has_decimal_point(texts, spelling, doubtful, bool(elsewhere)):
            return "."
        raise AmbiguityError(name, doubtful, family)

    def _has_decimal_point(self, texts: "_Texts", own: Spelling, cell: str, split: bool) -> bool:
        """Whether all else points away from the countries that write 1.234 for a thousand."""
        hundreds = any(re.fullmatch(r"\D*999?\D*", shape.text) for shape in texts.shapes)
        english = self.separator in (",", None)
        if "," in cell:
            return own.symbol in ("$", "£", "¥", "₹") or (english and hundreds)
        foreign = self.separator == ";" or own.symbol in ("€", "R$")
        return not (foreign or split or (hundreds and not english))

    @cached_property
    def _proved(self) -> set[str]:
        """The conventions that some column leaves no doubt about."""
        families = ((texts, texts.family(self.typed)) for texts in self.columns.values())
        found = (texts.proves(family) for texts, family in families if family in CONVENTIONS)
        return {each for each in (*found, *self.shown) if each}


class _Texts:
    """One column's texts that are not blank."""

    def __init__(self, counts: Mapping[str, int], blanks: frozenset[str]) -> None:
        self.counts = Counter[str]()
        for text, count in counts.items():
            if (text := bare(text)) not in blanks:
                self.counts[text] += count
        self._marks = set() if self.counts else set(map(bare, counts)) - TEXT_BLANKS
        self.stray: str | None = None  # What makes labels of a column that is mostly values.

    @cached_property
    def shapes(self) -> list[Shape]:
        return by_shape(list(self.counts))

    def cells(self, shapes: Iterable[Shape]) -> int:
        return sum(sum(map(self.counts.__getitem__, shape.words)) for shape in shapes)

    def of_family(self, family: str | None) -> list[Shape]:
        return [shape for shape in self.shapes if family_of(shape.text) == family]

    def family(self, typed: bool) -> str | None:
        """The family of the column's values. None: it holds labels."""
        if not self.counts:
            return None if typed or self._marks & VALUE_BLANKS else NUMBER
        if len(self.counts) <= 6 and all(w.lower() in ("true", "false") for w in self.counts):
            return None if typed else TRUTH
        if are_words(self.counts):
            return None
        family = max((NUMBER, DATE, CLOCK), key=lambda family: _size(self.of_family(family)))
        values, measured = self.of_family(family), self.of_family(_MEASUREMENT)
        if family == NUMBER and values and numbers.are_codes(values):
            return None
        distinct, cells = _size(values), self.cells(values)
        rows, size = self.counts.total(), len(self.counts)
        whole = all(re.fullmatch(r"-?9+", shape.text) for shape in values)
        if not (2 * distinct > size or 2 * cells + (not whole) > rows):
            are_levels = size <= FEW_LABELS and rows >= 2 * size
            return NUMBER if not are_levels and _have_units(measured + values, size) else None
        are_few = distinct <= FEW_LABELS and (whole or cells >= 2 * distinct)
        strays = [shape for shape in self.shapes if family_of(shape.text) != family]
        if family == CLOCK and any(re.fullmatch("9+:99:99", shape.text) for shape in values):
            strays += [s for s in values if re.fullmatch("9+:99", s.text)]  # Hours, or minutes?
        if not strays:
            self.stray = numbers.spelt_twice(self.counts) if are_few else None
            are_bare = all(re.fullmatch(r"-?9+(\.9+)?", shape.text) for shape in values)
            return None if self.stray or (typed and are_few and are_bare) else family
        codes = [shape for shape in strays if _CODE.fullmatch(shape.text)]
        # Slips are few, or they would be labels. Spreadsheets mark a failed formula with #.
        are_many = _size(strays) - _size(measured) > np.clip(size // 10, 2, 10)
        are_labels = are_few or are_many or codes or family == CLOCK
        if not are_labels or any(shape.text[0] == "#" for shape in strays):
            return family
        self.stray = _first(codes or strays)
        return None

    def evidence(self, spelling: Spelling) -> tuple[str, str]:
        """The convention under which more texts have values; else a text that it would change."""
        family, lead, doubtful = FAMILIES[spelling.type], 0, list[str]()
        for shape in self.shapes:
            if needs_convention(shape, family):
                first, second = spelling.readings(shape)
                lead += int(np.isnan(second).sum() - np.isnan(first).sum())
                doubtful += shape.words[np.abs(first - second) > 0].tolist()
        return CONVENTIONS[family][lead < 0] if lead else "", min(doubtful, default="")

    def proves(self, family: str) -> str:
        symbol = _symbol(self, self.of_family(NUMBER))
        return self.evidence(Spelling(_WIDEST[family], symbol=symbol))[0]


def are_words(texts: Iterable[str]) -> bool:
    """Settles most columns of labels and prose by a few hundred texts."""
    texts = list(texts)
    some = texts[:: 1 + len(texts) // 300]
    values = sum(len(s.at) for s in by_shape(some) if family_of(s.text))
    return not values or (len(texts) > 300 and 10 * values < len(some))


@lru_cache(4096)
def family_of(shape: str) -> str | None:
    if len(shape) > 400:
        return None
    if numbers.is_number(shape):
        return NUMBER
    if "9" not in shape:
        return None
    if times.moment_parts(shape):
        return DATE
    if times.CLOCK.fullmatch(shape):
        return CLOCK
    return _MEASUREMENT if numbers.MEASUREMENT.fullmatch(shape) else None


def _size(shapes: Iterable[Shape]) -> int:
    return sum(len(shape.at) for shape in shapes)


def _first(shapes: Iterable[Shape]) -> str:
    return min(min(shape.words) for shape in shapes)


def _have_units(shapes: list[Shape], distinct: int) -> bool:
    """Whether texts are many different measurements in a few units, and not labels like "3rd"."""
    units = {re.sub(r"[-+9.,\s]", "", shape.text) for shape in shapes}
    varied = _size(shapes) > 30 or any(re.search("9[.,]9", shape.text) for shape in shapes)
    return varied and 2 * _size(shapes) > distinct and len(units) <= 4


def _symbol(texts: _Texts, shapes: list[Shape]) -> str:
    """The commonest sign. A few percentages do not outvote plain numbers."""
    votes = Counter[str]()
    for shape in shapes:
        votes[numbers.symbol_of(shape.text)] += len(shape.at)
    plain = votes.pop("", 0) - ("0" in texts.counts)
    symbol = max(votes, key=votes.__getitem__, default="")
    return "" if symbol == "%" and plain > votes[symbol] else symbol


def _narrowed(spelling: Spelling, shapes: list[Shape]) -> Spelling:
    """The narrowest type of its family that holds these shapes, with their century and zone."""
    family = FAMILIES[spelling.type]
    if family == NUMBER:
        found = [numbers.parts(shape.text, spelling.convention or ".") for shape in shapes]
        fractions = any(each and (each["fraction"] or each["exponent"]) for each in found)
        return replace(spelling, type="float" if fractions or spelling.symbol == "%" else "integer")
    if family == CLOCK:
        seconds = np.concatenate([spelling.read_shape(shape) for shape in shapes])
        is_span = "day" in shapes[0].text or (np.abs(seconds // times.SECONDS_A_DAY) > 0).any()
        return replace(spelling, type="duration" if is_span else "time")
    dated = [(shape, parts) for shape in shapes if (parts := times.moment_parts(shape.text))]
    short = [shape.number(parts.span("year")) for shape, parts in dated if len(parts["year"]) == 2]
    if short and not spelling.last_year:
        spelling = replace(spelling, last_year=times.last_of_run(np.concatenate(short)))
    zones = {int(east) for s, parts in dated if parts["zone"] for east in times.offsets(s, parts)}
    return replace(
        spelling,
        type="datetime" if any(parts["hour"] for _, parts in dated) else "date",
        offset=zones.pop() if len(zones) == 1 else 0 if zones else None,
    )
