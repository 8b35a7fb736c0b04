"""Columns of labels, in which one label may be typed in several ways."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

from infomax.columns.text.spelling import TEXT_BLANKS
from infomax.core.messages import quoted, warn

# A column with more distinct texts holds identifiers or prose, whose spellings stay apart.
MOST_MERGED = 1000
_CODE = re.compile("[A-Z]{2,5}")
_SMALL_WORD = re.compile("(?<= )(A|An|And|At|By|For|From|In|Of|On|Or|The|To|With)(?= )")


def tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip()).replace("\u00a0", " ")


def corrections(
    name: str, counts: Mapping[str, int], blanks: frozenset[str], merge: bool
) -> dict[str, str | None]:
    """The texts that are blank, or stand for another. With `merge`, Male and MALE are one."""
    commonest = sorted(counts, key=lambda text: (counts[text], text), reverse=True)
    labels = {text: tidied(text) for text in commonest}
    found = [label for label in dict.fromkeys(labels.values()) if label not in blanks]
    # Beside EU or ZA, NA is North America or Namibia.
    codes = all(map(_CODE.fullmatch, found)) and 2 in map(len, found)
    if codes and blanks is TEXT_BLANKS and {"YES", "OK", "ON"}.isdisjoint(found):
        blanks = blanks - {"NA"}
    spellings: dict[str, list[str]] = {}
    for label in found if merge and len(found) <= max(20, sum(counts.values()) / 2) else ():
        spellings.setdefault(_key(label), []).append(label)
    merged = [group for group in spellings.values() if len(group) > 1 and _is_one_word(group)]
    if merged:
        warn(
            f"In column {quoted(name)}, {quoted(merged[0][1])} is read as {quoted(merged[0][0])}. "
            "To keep such spellings apart, declare it a category with --kind."
        )
    meant = {rarer: group[0] for group in merged for rarer in group} | dict.fromkeys(blanks)
    return {text: new for text, label in labels.items() if (new := meant.get(label, label)) != text}


def matcher(known: Sequence[str]) -> Callable[[str], int | None]:
    """A function that gives the position of the known label which a text is a spelling of."""
    places = {label: place for place, label in enumerate(known)}
    alike: dict[str, list[str]] = {}

    def place_of(text: str) -> int | None:
        # A whole number gains a point in a pandas column that has blanks.
        for spelt in (text, text := tidied(text), text.removesuffix(".0"), text + ".0"):
            if spelt in places:
                return places[spelt]
        for label in () if alike else known:
            alike.setdefault(_key(label), []).append(label)
        found = alike.get(_key(text), [])
        return places[found[0]] if len(found) == 1 and _is_one_word([text, *found]) else None

    return place_of


def _is_one_word(spellings: list[str]) -> bool:
    """Case carries meaning in short codes (mW and MW) and where it is mixed (AaBb)."""
    key, usual = _key(spellings[0]), (str.lower, str.upper, str.title, str.capitalize, _headline)
    if (
        len({unicodedata.normalize("NFKC", text).strip().removesuffix(".") for text in spellings})
        == 1
    ):
        return True
    is_word = sum(map(str.isalpha, key)) >= 4 or key in ("yes", "no")
    return is_word and all(any(text == case(text) for case in usual) for text in spellings)


def _headline(text: str) -> str:
    """As in Commission of Crime."""
    return _SMALL_WORD.sub(lambda word: word[0].lower(), text.title())


def _key(label: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(label.split())).casefold().removesuffix(".")
