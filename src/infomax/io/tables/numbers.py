"""Numbers as people spell them: either decimal mark, grouped thousands, currency signs."""

import re
from typing import Any

import polars as pl

SYMBOL = r"[$€£¥₹%]"
_GAP = r"[ \u00a0\u202f\u2009'’]"


def _pattern(decimal: str, *groupings: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}({'|'.join(groupings)}|({_GAP}[0-9]{{3}})+)"
    return rf"^[-+]?(({whole})({decimal}[0-9]*)?|{decimal}[0-9]+)([eE][-+]?[0-9]+)?$"


_PATTERNS = {
    ".": _pattern(r"\.", "(,[0-9]{3})+", "(,[0-9]{2})+,[0-9]{3}"),  # The second is Indian.
    ",": _pattern(",", r"(\.[0-9]{3})+"),
}


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Floats, with a null for each cell that is no number under this decimal mark."""
    plain = _parse_plain(text, decimal)
    if plain.null_count() == text.null_count():
        return plain
    bare = _bare(text)
    digits = bare.str.replace_all(f"{_GAP}|[{',' if decimal == '.' else '.'}]", "")
    values = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return plain.fill_null(
        values.set(~bare.str.contains(_PATTERNS[decimal]).fill_null(False), None)
    )


def _parse_plain(text: pl.Series, decimal: str) -> pl.Series:
    if decimal == ".":
        return text.cast(pl.Float64, strict=False)
    plain = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return plain.set(text.str.contains(".", literal=True), None)


def are_numbers(text: pl.Series) -> pl.Series:
    """Which cells are numbers under either decimal mark and in any currency."""
    text = text.str.replace(rf"\s*{SYMBOL}\s*", "")
    return parse_numbers(text, ".").is_not_null() | parse_numbers(text, ",").is_not_null()


def _bare(text: pl.Series) -> pl.Series:
    """Take off the column's currency or percent sign, and bring a minus sign to the front."""
    symbols = text.str.extract(f"({SYMBOL})").drop_nulls()
    # Beside 5%, a bare 0.1 may well mean 10%.
    if len(symbols) and (symbols[0] != "%" or len(symbols) == text.filter(text != "0").count()):
        # Only the first sign goes, so a column that mixes currencies is refused.
        sign = f"[{symbols[0]}]"
        text = text.str.replace(rf"^([-+−(]?){sign}\s*|\s*{sign}(\)?)$", "${1}${2}")
    return text.str.replace(r"^[−–](.+)$|^\(([^-+]+)\)$|^([^-+]+)-$", "-${1}${2}${3}")


def decimal_marks(text: pl.Series) -> set[str]:
    """The marks under which the most cells are numbers: both if cells like 1,234 cannot tell."""
    if not text.str.contains(r"^[^\pL]*[0-9][^\pL]*([eE][-+]?[0-9]+)?$").any():
        return set(".,")
    sample = text.filter(text.str.contains("[.,]")).head(5000)
    for mark, other in (".,", ",."):
        fits_other = all(re.match(_PATTERNS[other], cell) for cell in sample.head(20))
        if not fits_other and not _parse_plain(sample, mark).has_nulls():
            return {mark}
    failures = {mark: parse_numbers(sample, mark).null_count() for mark in ".,"}
    if len(set(failures.values())) == 1 and len(sample) == 5000:
        failures = {mark: parse_numbers(text, mark).null_count() for mark in ".,"}
    return {mark for mark, count in failures.items() if count == min(failures.values())}


def are_within(integers: pl.Series, limit: int) -> bool:
    ends: list[Any] = [integers.min(), integers.max()]
    return all(abs(end or 0) <= limit for end in ends)


def holds_codes(text: pl.Series) -> bool:
    """Whether digits would change as numbers: 007, or more of them than a float holds."""
    odd = text.str.starts_with("0") | (text.str.len_bytes() > 15)
    suspects = text.filter(odd)
    if not len(suspects) or not suspects.str.contains(r"^(0[0-9]+|[0-9]{16,})$").any():
        return False
    return not text.str.contains("[.,]").any()


def have_units(text: pl.Series) -> bool:
    """Whether cells are measurements such as "12.5 kg" or "<0.1", rather than labels like "3rd"."""
    pattern = r"^(?:[A-Z]{3} |[<>~≈] ?)?[-+]?[0-9][0-9.,]*\s?([\pL°][\pL/²³°.]{0,7})?$"
    cells = text.filter(text.str.contains(pattern))
    if 2 * len(cells) <= len(text) or not cells.str.contains("[^0-9.,]").any():
        return False
    varied = cells.str.contains(r"[0-9][.,][0-9]").any() or cells.n_unique() > 30
    return varied and cells.str.extract(pattern).n_unique() <= 4
