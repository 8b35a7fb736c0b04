"""The ways in which people and programs write "no value"."""

import polars as pl

TEXT_BLANKS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", r"\N", "?"}
)
# Among words, "None" and "-" are answers. Among numbers they are not.
NUMBER_BLANKS = TEXT_BLANKS | {
    "na",
    "n.a.",
    "NAN",
    "None",
    "none",
    "Null",
    ".",
    "-",
    "--",
    "–",
    "—",
}


# What Polars strips. Python's own `strip` also takes four control characters.
PADDING = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and not "\x1c" <= c <= "\x1f")


def without_blanks(text: pl.Series, blanks: frozenset[str]) -> pl.Series:
    """Cells without their padding, and with a null for each of `blanks`."""
    text = text.str.strip_chars()
    for blank in _possible_in(text, blanks):
        if (found := text == blank).any():
            text = text.set(found, None)
    return text


def _possible_in(text: pl.Series, blanks: frozenset[str]) -> list[str]:
    """The blanks that sort among the cells: of a column of dates, say, none does."""
    first, last = text.min(), text.max()
    return [blank for blank in blanks if str(first) <= blank <= str(last)] if text.count() else []
