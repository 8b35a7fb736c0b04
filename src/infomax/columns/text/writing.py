"""Writing values as a column of text spells them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from infomax.columns.text import numbers, times
from infomax.columns.text.shapes import by_shape
from infomax.columns.text.spelling import CLOCK, FAMILIES, NUMBER, TRUTH, Spelling
from infomax.core.aliases import Array

_FIELDS = ("year", "month", "name", "day", "days", "hour", "minute", "second", "fraction", "half")
_ISO = "%(year)04d-%(month)02d-%(day)02d"
_TIME = "%(hour)02d:%(minute)02d:%(second)02d%(rest)s"
_PLAIN = {
    "date": _ISO,
    "datetime": f"{_ISO} {_TIME}",
    "time": _TIME,
    "duration": f"%(minus)s{_TIME}",
}


def with_template(spelling: Spelling, texts: Sequence[str]) -> Spelling:
    """The spelling, with what it takes to write values as these texts are written."""
    texts = [text.strip() for text in texts[:: 1 + len(texts) // 2000]]
    shapes = [s for s in by_shape(texts) if np.isfinite(spelling.read_shape(s)).any()]
    shapes.sort(key=lambda shape: -len(shape.at))
    family, mark = FAMILIES[spelling.type], spelling.convention or "."
    if family == NUMBER:
        found = [parts for shape in shapes if (parts := numbers.parts(shape.text, mark))]
        return _with_number_template(spelling, found) if found else spelling
    if family == TRUTH:
        word = next((text for text in texts if text.lower() in ("true", "false")), "true")
        return replace(spelling, template=word)
    match = times.CLOCK.fullmatch if family == CLOCK else times.moment_parts
    found = [parts for shape in shapes if (parts := match(shape.text))]
    return replace(spelling, template=_time_template(spelling, found)) if found else spelling


def _with_number_template(spelling: Spelling, found: list[re.Match[str]]) -> Spelling:
    usual = next((each for each in found if spelling.symbol in each.string), found[0])
    signed = (each for each in found if numbers.is_negative(each))
    negative = next((each for each in signed if spelling.symbol in each.string), None)
    return replace(
        spelling,
        template=re.sub(r"[-+−–()]", "", _surroundings(usual)),
        negative=_surroundings(negative) if negative else "",
        grouping="".join(each["whole"].replace("9", "") for each in found)[:1],
        decimals=min(len(each["fraction"] or ".") - 1 for each in found),
    )


def _surroundings(number: re.Match[str]) -> str:
    return f"{number['before']}9{number['after']}"


def _time_template(spelling: Spelling, found: list[re.Match[str]]) -> str:
    """The commonest of the shapes that have the most fields."""
    usual = max(found, key=lambda each: sum(bool(each.groupdict().get(f)) for f in _FIELDS))
    swapped = spelling.convention == "month-first" and "either" in usual.groupdict()
    template = usual.string
    for field in sorted(filter(usual.groupdict().get, (*_FIELDS, "east")), key=usual.start)[::-1]:
        seen = {text for each in found if (text := each.groupdict().get(field))}
        start, stop = usual.span(field)
        if field == "east":
            east, stop = abs(spelling.offset or 0) // 60, usual.end("zone")
            new = f"{'-' if (spelling.offset or 0) < 0 else '+'}{east // 60:02}"
            if east % 60 or usual["east_minutes"]:
                new += f"{':' * (':' in usual['zone'])}{east % 60:02}"
        elif field == "name":
            is_full = any(len(name) > 3 and name.lower() != "sept" for name in seen)
            case = "_upper" * usual[field].isupper() + "_lower" * usual[field].islower()
            new = f"%(name{case})s" if is_full else f"%(name{case}).3s"
        elif field == "half":
            new = "%(half_lower)s" if usual[field].islower() else "%(half)s"
        elif field == "fraction":
            new = f"%(fraction).{max(map(len, seen))}s"
        else:
            if swapped:
                field = {"day": "month", "month": "day"}.get(field, field)
            field = "short_year" if field == "year" and len(usual[field]) == 2 else field
            new = f"%({field})0{min(map(len, seen))}d"
        template = template[:start] + new + template[stop:]
    if usual.re is times.CLOCK and any(re.search(" day(?!s)", each.string) for each in found):
        template = re.sub(" days?", " day%(plural)s", template)  # pandas writes "1 days".
    is_signed = usual.re is times.CLOCK and not usual["days"]
    return "%(minus)s" + template.removeprefix("-") if is_signed else template


def write(spelling: Spelling, values: Array) -> Array:
    """Text for each value, or None for NaN. Dates and times are given in seconds."""
    present = ~np.isnan(values)
    distinct, which = np.unique(values[present], return_inverse=True)
    family = FAMILIES[spelling.type]
    if family == NUMBER:
        words = [_number(spelling, value) for value in distinct.tolist()]
    elif family == TRUTH:
        usual = spelling.template or "true"
        case = str.upper if usual.isupper() else str.title if usual.istitle() else str.lower
        words = [case("true" if value else "false") for value in distinct]
    else:
        words = _times(spelling, distinct)
    texts = np.full(len(values), None, object)
    texts[present] = np.array(words, object)[which]
    return texts


def _number(spelling: Spelling, value: float) -> str:
    if spelling.symbol == "%":
        value = float(f"{value * 10**-spelling.percent_exponent:.15g}")
    digits = repr(abs(value)).removesuffix(".0")
    if "e" not in digits:
        whole, _, fraction = digits.partition(".")
        whole = f"{int(whole):_}".replace("_", spelling.grouping)
        fraction = fraction.ljust(spelling.decimals, "0")
        digits = f"{whole}{spelling.convention or '.'}{fraction}" if fraction else whole
    else:
        digits = digits.replace(".", spelling.convention or ".")
    template = spelling.template or "9"
    return ((spelling.negative or "-" + template) if value < 0 else template).replace("9", digits)


def _times(spelling: Spelling, seconds: Array) -> list[str]:
    zone = "" if spelling.offset is None else "Z"
    template = spelling.template or _PLAIN[spelling.type] + zone
    shift = (spelling.offset or 0) if spelling.template else 0
    ticks = times.microseconds(seconds + shift, are_moments=FAMILIES[spelling.type] != CLOCK)
    is_count = "%(minus)s" in template  # Its hours go past 24.
    whole, fraction = np.divmod(np.abs(ticks) if is_count else ticks, 10**6)
    days, hour = (0 * whole, whole // 3600) if is_count else np.divmod(whole // 3600, 24)
    months = days.view("M8[D]").astype("M8[M]")
    year, month = np.divmod(months.view(np.int64) + 12 * 1970, 12)
    fractions = np.char.zfill(fraction.astype(str), 6) if len(ticks) else fraction
    is_morning = hour % 24 < 12
    fields = {
        "minus": np.where(ticks < 0, "-", ""),
        "year": year,
        "short_year": year % 100,
        "month": month + 1,
        "name": np.array(times.MONTHS.split(), object)[month],
        "name_upper": np.array(times.MONTHS.upper().split(), object)[month],
        "name_lower": np.array(times.MONTHS.lower().split(), object)[month],
        "day": days - months.astype("M8[D]").view(np.int64) + 1,
        "days": days,
        "plural": np.where(np.abs(days) == 1, "", "s"),
        "hour": (hour + 11) % 12 + 1 if "%(half" in template else hour,
        "half": np.where(is_morning, "AM", "PM"),
        "half_lower": np.where(is_morning, "am", "pm"),
        "minute": whole // 60 % 60,
        "second": whole % 60,
        "fraction": fractions,
        "rest": np.array([f".{digits}".rstrip("0").rstrip(".") for digits in fractions.tolist()]),
    }
    used = [fields[name].tolist() for name in re.findall(r"%\((\w+)\)", template)]
    positional = re.sub(r"%\(\w+\)", "%", template)
    return [positional % row for row in zip(*used, strict=True)]
