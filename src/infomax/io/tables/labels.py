"""Columns of labels, in which one label may be typed in several ways."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import polars as pl

from infomax.core.messages import quoted, warn
from infomax.io.tables.blanks import PADDING, TEXT_BLANKS, without_blanks
from infomax.io.tables.names import tidy
from infomax.io.tables.typed import as_text

# A column with more distinct texts holds identifiers or prose, which are left as they are.
_MOST_LABELS = 1000
_CODE = re.compile("[A-Z]{2,5}")
_WHOLE_AS_FLOAT = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class Labels:
    """Reads a column as text, spelt as in `known` where only the typing differs."""

    blanks: frozenset[str]
    known: tuple[str, ...] = ()
    texts: tuple[str, ...] | None = None  # All that the column holds, if that has been seen.

    def __call__(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        text, known = as_text(cells), set(self.known)
        if not (known or self.texts or _has_few(text)):
            return without_blanks(_all_tidied(text), self.blanks)
        strange = (t for t in self.texts or as_dict(count_labels(text)) if t not in known)
        changes = {old: new for old in strange if (new := self._spelt(old)) != old}
        if not changes:
            return text
        return text.replace(list(changes), pl.Series(list(changes.values()), dtype=pl.String))

    def _spelt(self, text: str) -> str | None:
        label = _tidied(text)
        if label in self.blanks and label not in self.known:
            return None
        return (self.known and label and self._spellings.get(_key(label))) or label

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        spellings: dict[str, str | None] = {}
        for label in self.known:
            key = _key(label)
            spellings[key] = None if key in spellings else label
        return spellings


def few_labels(cells: pl.Series) -> dict[str, int] | None:
    """How often each text occurs, unless the column holds too many to be labels."""
    return as_dict(count_labels(cells)) if cells.dtype == pl.String and _has_few(cells) else None


def _has_few(text: pl.Series) -> bool:
    return len(text) <= _MOST_LABELS or text.head(5 * _MOST_LABELS).n_unique() <= _MOST_LABELS


def count_labels(cells: pl.Series, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """How often each text occurs, added to earlier counts unless the texts are already many."""
    if earlier is not None and earlier.height > 5 * _MOST_LABELS:
        return earlier
    counts = as_text(cells).alias("cell").value_counts()
    if earlier is None:
        return counts
    return pl.concat(c.cast({"count": pl.Int64}) for c in (earlier, counts)).group_by("cell").sum()


def as_dict(counts: pl.DataFrame) -> dict[str, int]:
    counted = dict(zip(counts["cell"].to_list(), counts["count"].to_list(), strict=True))
    counted.pop(None, None)
    return counted


def labels_by_count(
    name: str, counts: Mapping[str, int], blanks: frozenset[str], merge: bool
) -> Labels:
    """A reader for a column of text. With `merge`, Male and MALE become the commoner of them."""
    tidied = (label for label in map(_tidied, counts) if label not in blanks)
    found = set(islice(tidied, 5 * _MOST_LABELS))
    if len(found) > _MOST_LABELS and not all(map(_CODE.fullmatch, found)):
        return Labels(blanks)
    found.update(tidied)
    # Beside EU or ZA, NA is North America or Namibia.
    codes = all(map(_CODE.fullmatch, found)) and 2 in map(len, found)
    if codes and blanks is TEXT_BLANKS and found.isdisjoint(["YES", "OK", "ON"]):
        blanks = blanks - {"NA"}
    if not merge or len(found) > _MOST_LABELS:
        return Labels(blanks)
    commonest = sorted(counts, key=lambda text: (counts[text], text), reverse=True)
    labels = [label for label in dict.fromkeys(map(_tidied, commonest)) if label in found]
    spellings: dict[str, list[str]] = {}
    for label in labels:
        spellings.setdefault(_key(label), []).append(label)
    merged = [group for group in spellings.values() if len(group) > 1 and _is_one_word(group)]
    if not merged:
        return Labels(blanks)
    warn(
        f"In column {quoted(name)}, {quoted(merged[0][1])} is read as "
        f"{quoted(merged[0][0])}. To keep such spellings apart, declare it a category with --kind."
    )
    rarer = {label for group in merged for label in group[1:]}
    return Labels(blanks, tuple(label for label in labels if label not in rarer))


def _is_one_word(spellings: list[str]) -> bool:
    """Case carries meaning in short codes (mW and MW) and where it is mixed (AaBb)."""
    key = _key(spellings[0])
    return (sum(map(str.isalpha, key)) >= 4 or key in ("yes", "no")) and all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in spellings
    )


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(PADDING)).replace("\u00a0", " ")


def _all_tidied(text: pl.Series) -> pl.Series:
    """`_tidied` but for the padding, where there are too many texts to take one by one."""
    if (text.str.len_bytes() == text.str.len_chars()).all():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def _key(label: str) -> str:
    key = unicodedata.normalize("NFKC", tidy(label)).casefold().removesuffix(".")
    return whole[1] if (whole := _WHOLE_AS_FLOAT.fullmatch(key)) else key
