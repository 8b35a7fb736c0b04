"""Numbers as people spell them: either decimal mark, grouped thousands, currency signs."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from infomax.columns.text.shapes import Shape
from infomax.core.aliases import Array

# A float or a spreadsheet would change the last digits of a whole number this large.
LONG_CODE = 10**15
_SYMBOL = r"(?:[A-Z]{0,3}\$|[€£¥₹₩₽₺%])"
_ZERO = re.compile(rf"(?!.*%)({_SYMBOL}\s*[-–]|[-–]\s*{_SYMBOL})")  # As accountants write it.
_SIGNS = {"": "", "+": "", "-": "-", "−": "-", "–": "-", "()": "-"}
_GROUPS = {".": r"(,999)+|(,99)+,999", ",": r"(\.999)+"}  # The second is Indian.
_PATTERNS = {
    mark: re.compile(
        rf"(?P<before>[-+−–(]?({_SYMBOL}\s*[-+−(]?)?)(?=[{mark}]?9)"
        rf"(?P<whole>9*|9{{1,3}}({groups}|([ \u00a0\u202f\u2009'’]999)+))"
        rf"(?P<fraction>[{mark}]9*)?(?P<exponent>[eE][-+]?9+)?(?P<after>\s*{_SYMBOL}?[-)]?)"
    )
    for mark, groups in _GROUPS.items()
}
# "12.5 kg", "USD 3" and "<0.1", as against labels such as "2013FAIL" and "V57".
MEASUREMENT = re.compile(
    r"(?:[A-Z]{3} |[<>~≈] ?)[-+]?9[9.,]*|[-+]?9[9.,]*(?:\s|(?![A-Z]))(?!.*9)[\w°][\w/°.]{0,7}"
)


@functools.lru_cache(4096)
def parts(shape: str, mark: str) -> re.Match[str] | None:
    found = _PATTERNS[mark].fullmatch(shape)
    return found if found and _signs(found) in _SIGNS else None


def _signs(found: re.Match[str]) -> str:
    return re.sub(r"[^-+−–()]", "", found["before"] + found["after"])


def is_negative(found: re.Match[str]) -> bool:
    return bool(_SIGNS[_signs(found)])


def is_number(shape: str) -> bool:
    """Under either mark. Infinity counts, so that it is refused by name."""
    infinite = shape.lstrip("+-").lower() in ("inf", "infinity")
    return bool(parts(shape, ".") or parts(shape, ",") or _ZERO.fullmatch(shape) or infinite)


def symbol_of(shape: str) -> str:
    return "".join(re.findall(_SYMBOL, shape))


def read(shape: Shape, mark: str, symbol: str, percent_exponent: int) -> Array | float:
    """NaN unless the shape is a number under this mark, and in the column's unit `symbol`."""
    found, own = parts(shape.text, mark), symbol_of(shape.text)
    if own and own != symbol and (symbol or own == "%"):
        return np.nan
    if not found:
        infinite = "inf" in shape.text.lower() and is_number(shape.text)
        return np.inf if infinite else 0.0 if _ZERO.fullmatch(shape.text) else np.nan
    digits = [i for i in range(*found.span("whole")) if shape.text[i] == "9"]
    rest = [*range(*found.span("fraction")), *range(*found.span("exponent"))]
    plain = np.ascontiguousarray(shape.characters[:, digits + rest], np.uint8)
    plain[plain == ord(",")] = ord(".")
    numerals = plain.view(f"S{plain.shape[1]}")[:, 0]
    if own == "%" and not found["exponent"]:  # Dividing would turn 2.8% into 0.027999...
        numerals = np.char.add(numerals, b"e%d" % percent_exponent)
    with np.errstate(over="ignore"):
        values = numerals.astype(np.float64) * (-1 if is_negative(found) else 1)
    if own == "%" and found["exponent"]:
        values *= 10.0**percent_exponent
    if len(digits) < len(found["whole"]):
        values[plain[:, 0] == ord("0")] = np.nan  # 0,125 has no thousands.
    if symbol == "%" and not own:
        values[values != 0] = np.nan  # Beside 5%, a bare 0.1 may mean either 10% or 0.1%.
    return values


def are_codes(shapes: Sequence[Shape]) -> bool:
    """Whether reading these numerals as numbers would lose something."""
    texts = [shape.text for shape in shapes]
    if all(text.count(".") == 3 for text in texts) and all(
        int(part) < 256 for shape in shapes for part in re.findall(r"\d+", " ".join(shape.words))
    ):
        return True  # Network addresses.
    # Ranges with an open end: 50-, 55- and 60-, or 1935- among years.
    ended = [word for shape in shapes if re.fullmatch("9+-", shape.text) for word in shape.words]
    if ended and (
        all(re.fullmatch("9+-", text) for text in texts)
        or all(re.fullmatch(r"(1\d|20)\d\d-", word) for word in ended)
    ):
        return True
    return not re.search("[.,]", "".join(texts)) and any(
        (text.startswith("+") and text.count("9") > 8)  # A telephone number.
        or (text.lstrip("-").isdigit() and 10 ** (text.count("9") - 1) >= LONG_CODE)
        or (text.isdigit() and len(text) > 1 and min(shape.words)[0] == "0")
        for text, shape in zip(texts, shapes, strict=True)
    )


def spelt_twice(counts: Mapping[str, int]) -> str | None:
    """A numeral such as 250.00 that recurs beside 250.0, as only codes do."""
    common = {text for text, count in counts.items() if count > 1 and "." in text[:-1]}
    return min((text + "0" for text in common if text + "0" in common), default=None)
