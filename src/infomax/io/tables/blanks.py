"""The ways in which people and programs write "no value"."""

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
