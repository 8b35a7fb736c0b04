"""How errors and warnings name things."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any

# Their frames lie between a caller and the code that warns.
_INSIDE = {"infomax", "sklearn", "contextlib", "functools"}


def shortened(text: str, most: int) -> str:
    """At most so many characters. Both ends stay, since names often differ only at one."""
    if len(text) <= most:
        return text
    return text[: most // 2] + "…" + text[len(text) + 1 - most // 2 :]


def on_one_line(text: object, most: int) -> str:
    """Shortened, with spaces in place of line breaks and other control characters."""
    return shortened("".join(c if c.isprintable() else " " for c in str(text)), most)


def quoted(value: Any) -> str:
    """A user's text or value: short, with control characters spelt out."""
    return repr(shortened(str(value), 60) if isinstance(value, str) else value)


def listed(
    items: Iterable[Any],
    show: Callable[[Any], str] = quoted,
    *,
    most: int = 12,
    separator: str = ", ",
    total: int | None = None,
) -> str:
    """The first few items, and how many more there are of them, or of a `total`.

    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    items = list(items)
    rest = (total or len(items)) - len(items[:most])
    return separator.join(map(show, items[:most])) + f" and {rest:,} more" * (rest > 0)


def percent(share: float) -> str:
    """It is 0% or 100% only if it is exactly so."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the library, however deep within it the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INSIDE:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
