"""Text that a spreadsheet would run as a formula, and the apostrophe that stops it in a CSV."""

from contextvars import ContextVar

import polars as pl

GUARDING = ContextVar("guarding", default=True)
_FORMULA = r"^'*\s*([=@]|[-+][0-9.]*[^0-9.])"
# A sign before digits and punctuation alone calls nothing, and is mostly a number or a time.
_HARMLESS = (
    r"^'*\s*[-+]([A-Z]{0,3}\$)?[\d\s.,:'’%\p{Sc}]*([eE][-+]?\d+)?$|^-+$|^-\d+ days? [+\d:.]+$"
)


def guarded(text: pl.Series) -> pl.Series:
    at = _formulas(text if GUARDING.get() else text.clear(), _FORMULA)
    return text.clone().scatter(at, "'" + text.gather(at)) if len(at) else text


def unguarded(text: pl.Series) -> pl.Series:
    at = _formulas(text, "^'" + _FORMULA[1:])
    return text.clone().scatter(at, text.gather(at).str.slice(1)) if len(at) else text


def _formulas(text: pl.Series, start: str) -> pl.Series:
    at = text.str.contains(start).arg_true()
    return at.filter(~text.gather(at).str.contains(_HARMLESS))
