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


def blanked(text: pl.Series, blanks: frozenset[str]) -> pl.Series:
    blank = text.is_in(pl.Series(list(blanks), dtype=pl.String).implode()).fill_null(False)
    return text.set(blank, None) if blank.any() else text


def without_blanks(text: pl.Series, blanks: frozenset[str]) -> pl.Series:
    """Cells without their padding, and with a null for each of `blanks`."""
    return blanked(text.str.strip_chars(), blanks)
