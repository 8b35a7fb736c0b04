"""Dates as people spell them, with or without a time of day."""

import re
from datetime import datetime, timedelta

import polars as pl

ORDERS = ("day-first", "month-first")
DAY_OR_MONTH = r"^[0-9][0-9]?[-/][0-9]"
MONTH_START = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
MONTH = MONTH_START + r"[a-zA-Z]{0,6}\.?"

_TIME = r"(?:,?[ T]+(\d\d?:\d\d.*))?$"
# Each spelling: its shape, and its format once the parts are joined by dashes.
_UNAMBIGUOUS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": "%Y-%m-%d",
    r"\d\d?\.\d\d?\.\d{4}": "%d-%m-%Y",
    r"\d\d\.\d\d\.\d\d": "%d-%m-%y",
    rf"\d\d?[- ]{MONTH},?[- ]\d{{4}}": "%d-%b-%Y",
    rf"\d\d?[- ]{MONTH}[- ]\d\d": "%d-%b-%y",
    rf"{MONTH} \d\d?,? \d{{4}}": "%b-%d-%Y",
}
_FOUR, _TWO = r"\d\d?[-/]\d\d?[-/]\d{4}", r"\d\d?/\d\d?/\d\d"
_SPELLINGS = {
    "day-first": _UNAMBIGUOUS | {_FOUR: "%d-%m-%Y", _TWO: "%d-%m-%y"},
    "month-first": _UNAMBIGUOUS | {_FOUR: "%m-%d-%Y", _TWO: "%m-%d-%y"},
}
_ANY_DATE = f"^({'|'.join(_SPELLINGS['day-first'])}){_TIME}"
_ISO = {
    r"\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d ": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT": "%Y-%m-%dT%H:%M:%S%.f",
}
_YEAR_1000 = (datetime(1000, 1, 1) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")


def look_like_dates(text: pl.Series) -> bool:
    return 2 * text.str.contains(_ANY_DATE).sum() > text.count()


def has_times(text: pl.Series) -> bool:
    return bool(text.str.contains(":", literal=True).any())


def has_zones(text: pl.Series) -> bool:
    return bool(text.str.contains(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$").any())


def parse_dates(text: pl.Series, order: str) -> pl.Series:
    """Moments, in UTC where a zone is given, with a null for each cell that is no date."""
    first = text.head(100).first(ignore_nulls=True)
    for shape, iso_format in _ISO.items():
        if isinstance(first, str) and re.match(shape, first):
            moments = text.str.to_datetime(iso_format, time_unit="us", strict=False, cache=False)
            if moments.null_count() == text.null_count() and _are_after_999(moments):
                return moments
    distinct = text.unique()
    return text.replace_strict(
        distinct, _parse_any(distinct, order), return_dtype=pl.Datetime("us")
    )


def _are_after_999(moments: pl.Series) -> bool:
    """A year below 1000 is some other spelling's day."""
    return (moments.cast(pl.Int64) >= _YEAR_1000).all()


def _parse_any(text: pl.Series, order: str) -> pl.Series:
    result = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for shape, day_format in _SPELLINGS[order].items():
        if result.null_count() == text.null_count():
            break
        parts = text.str.extract_groups(f"^({shape}){_TIME}").struct.unnest()
        day, clock = parts[:, 0], parts[:, 1]
        if not day.count():
            continue
        clock = clock.fill_null("0:00:00").str.replace(" ?UTC$", "Z")
        day = day.str.replace("([a-zA-Z]{3})[a-zA-Z]+", "${1}")
        joined = day.str.replace_all("[-/., ]+", "-") + " " + clock
        for clock_format in _CLOCKS:
            moments = joined.str.to_datetime(
                f"{day_format} {clock_format}", time_unit="us", strict=False
            )
            result = result.fill_null(moments.dt.replace_time_zone(None))
            if result.count() >= text.count():
                break
    return result


def date_orders(text: pl.Series) -> set[str]:
    """The orders under which the most cells are dates: both if cells like 01/02 cannot tell."""
    doubtful = text.filter(text.str.contains(DAY_OR_MONTH)).unique()
    if not len(doubtful):
        return set(ORDERS)
    failures = {order: parse_dates(doubtful, order).null_count() for order in ORDERS}
    return {order for order, count in failures.items() if count == min(failures.values())}
