"""Dates as people spell them, with or without a time of day."""

import re
from collections.abc import Iterator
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
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|([ T])(?:.{8}(\.\d{3}|\.\d{6}|)$)?)")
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
    first = str(text.first(ignore_nulls=True))
    for iso_format in _iso_formats(first) if text.head(100).count() else ():
        moments = text.str.to_datetime(iso_format, time_unit="us", strict=False, cache=False)
        if moments.null_count() == text.null_count() and _are_after_999(moments):
            return moments
    distinct = text.unique()
    return text.replace_strict(
        distinct, _parse_any(distinct, order, first), return_dtype=pl.Datetime("us")
    )


def _iso_formats(cell: str) -> Iterator[str]:
    """The cell's own length comes first, since Polars parses that far faster than `%.f`."""
    if not (found := _ISO.match(cell)):
        return
    gap, fraction = found.groups()
    if not gap:
        yield "%Y-%m-%d"
        return
    if fraction is not None:
        yield f"%Y-%m-%d{gap}%H:%M:%S" + f".%{len(fraction) - 1}f" * bool(fraction)
    yield f"%Y-%m-%d{gap}%H:%M:%S%.f"


def _are_after_999(moments: pl.Series) -> bool:
    """A year below 1000 is some other spelling's day."""
    return (moments.cast(pl.Int64) >= _YEAR_1000).all()


def _parse_any(text: pl.Series, order: str, example: str) -> pl.Series:
    result = pl.Series(text.name, [None], pl.Datetime("us")).new_from_index(0, len(text))
    unshaped = text.count()
    # No cell has two shapes, and most columns have only the example's.
    for shape in sorted(_SPELLINGS[order], key=lambda shape: not re.match(shape, example)):
        if not unshaped:
            break
        day, clock = text.str.extract_groups(f"^({shape}){_TIME}").struct.unnest()
        if not day.count():
            continue
        unshaped -= day.count()
        day_format, aim = _SPELLINGS[order][shape], result.count() + day.count()
        if "%b" in day_format:
            day = day.str.replace("([a-zA-Z]{3})[a-zA-Z]+", "${1}")
        joined, formats = day.str.replace_all("[-/., ]+", "-"), [day_format]
        if clock.count():
            joined += " " + clock.fill_null("0:00:00").str.replace(" ?UTC$", "Z")
            formats = [f"{day_format} {clock_format}" for clock_format in _CLOCKS]
        for spelling in formats:
            moments = joined.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            result = result.fill_null(moments.dt.replace_time_zone(None))
            if result.count() == aim:
                break
    return result


def date_orders(text: pl.Series) -> set[str]:
    """The orders under which the most cells are dates: both if cells like 01/02 cannot tell."""
    doubtful = text.filter(text.str.contains(DAY_OR_MONTH)).unique()
    if not len(doubtful):
        return set(ORDERS)
    failures = {order: parse_dates(doubtful, order).null_count() for order in ORDERS}
    return {order for order, count in failures.items() if count == min(failures.values())}
