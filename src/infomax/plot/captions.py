"""Users' names and labels, shortened to fit a figure and yet all different."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from infomax.plot.style import caption

_CONTEXT = 3  # Characters kept before the first that differs.


def captions(names: Iterable[object], most: int = 24) -> list[str]:
    """Names of at most so many characters. Those that would be equal show where they differ."""
    whole = [caption(name, 10_000) for name in names]
    short = [caption(name, most) for name in whole]
    groups = defaultdict[str, set[str]](set)
    for name, text in zip(whole, short, strict=True):
        groups[text].add(name)
    short = [
        _where_it_differs(name, groups[text], most) if len(groups[text]) > 1 else text
        for name, text in zip(whole, short, strict=True)
    ]
    while len(counts := Counter(short)) < len(short):
        short = [
            f"{caption(text, most - 6)} ({place})" if counts[text] > 1 else text
            for place, text in enumerate(short, 1)
        ]
    return short


def titles(names: Iterable[object], width: int) -> list[str]:
    """The same on up to two lines, broken between words where that is possible."""
    return [_on_two_lines(text, width) for text in captions(names, 2 * width - 4)]


def _on_two_lines(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    cuts = range(len(text) - width, width + 1)
    cut = min(cuts, key=lambda cut: (text[cut - 1].isalnum(), abs(2 * cut - len(text))))
    return f"{text[:cut]}\n{text[cut:]}"


def _where_it_differs(name: str, alike: set[str], most: int) -> str:
    first = next(n for n, letters in enumerate(zip_longest(*alike)) if len(set(letters)) > 1)
    head = most // 3
    text = f"{name[:head]}…{name[max(first - _CONTEXT, head) :]}"
    return text if len(text) <= most else text[: most - 1] + "…"
