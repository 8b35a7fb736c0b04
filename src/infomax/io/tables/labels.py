"""Columns of labels, in which one label may be typed in several ways."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from infomax.io.tables.blanks import TEXT_BLANKS, blanked, without_blanks
from infomax.io.tables.names import tidy
from infomax.io.tables.typed import as_text
from infomax.messages import quoted, warn

# A column with more distinct texts holds identifiers or prose, which are left as they are.
_MOST_LABELS = 1000


@dataclass(frozen=True)
class Labels:
    """Reads a column as text, spelt as in `known` where only the typing differs."""

    blanks: frozenset[str]
    known: tuple[str, ...] = ()

    def __call__(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        text = as_text(cells)
        if not self.known:
            return blanked(_tidied(text), self.blanks)
        strange = text.filter(~text.is_in(self.known)).unique()
        if not len(strange):
            return text
        tidied = blanked(_tidied(strange), self.blanks.difference(self.known))
        return text.replace(strange, pl.Series([self._spelt(t) for t in tidied], dtype=pl.String))

    def _spelt(self, label: str | None) -> str | None:
        return label and (self._spellings.get(_key(label)) or label)

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        spellings: dict[str, str | None] = {}
        for label in self.known:
            key = _key(label)
            spellings[key] = None if key in spellings else label
        return spellings


def find_labels(cells: pl.Series, blanks: frozenset[str], merge: bool) -> Labels:
    """A reader for a column of text. With `merge`, Male and MALE become the commoner of them."""
    if cells.dtype != pl.String or cells.head(5 * _MOST_LABELS).n_unique() > _MOST_LABELS:
        return Labels(blanks)
    return labels_by_count(cells.name, count_labels(cells), blanks, merge)


def count_labels(cells: pl.Series, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """How often each text occurs, added to earlier counts unless the texts are already many."""
    if earlier is not None and earlier.height > 5 * _MOST_LABELS:
        return earlier
    counts = as_text(cells).alias("cell").value_counts().cast({"count": pl.Int64})
    return counts if earlier is None else pl.concat([earlier, counts]).group_by("cell").sum()


def labels_by_count(name: str, counts: pl.DataFrame, blanks: frozenset[str], merge: bool) -> Labels:
    counts = counts.sort("count", "cell", descending=True)
    labels = without_blanks(_tidied(counts["cell"]), blanks).drop_nulls()
    labels = labels.unique(maintain_order=True)
    # Beside EU or ZA, NA is North America or Namibia.
    codes = labels.str.contains("^[A-Z]{2,5}$").all() and (labels.str.len_bytes() == 2).any()
    if codes and blanks is TEXT_BLANKS and not labels.is_in(["YES", "OK", "ON"]).any():
        blanks = blanks - {"NA"}
    if not merge or len(labels) > _MOST_LABELS:
        return Labels(blanks)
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


def _tidied(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    if (text.str.len_bytes() == text.str.len_chars()).all():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def _key(label: str) -> str:
    key = unicodedata.normalize("NFKC", tidy(label)).casefold().removesuffix(".")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", key)
