"""Column names: tidying those in a file, and finding those that a user or a model asks for."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from infomax.core.messages import listed
from infomax.io.tables.options import Wanted

# Polars would take * and ^...$ for patterns that match other columns.
POLARS_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded(text: str) -> str:
    """What is left of a name without its case and the marks between its words."""
    return tidy(text.replace("_", " ").removeprefix("# ")).casefold()


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column_{place + 1}" for place in range(count)]


def distinct(names: Sequence[str]) -> list[str]:
    """Number the blank names by their place, and the repeats of a name from 2."""
    names = [name + "_" if POLARS_PATTERN.fullmatch(name) else name for name in names]
    taken, uses, result = set(names), Counter[str](), []
    for place, given in enumerate(names, 1):
        name = stem = given or f"unnamed_{place}"
        uses[stem] += 1
        if uses[stem] > 1 or not given:
            while name in taken:
                name = f"{stem}_{max(uses[stem], 2)}"
                uses[stem] += name in taken
        taken.add(name)
        result.append(name)
    return result


def match(asked: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each name asked for to its column, ignoring case and spacing if that is clear."""
    asked, exact = list(asked), set(names)
    found = {name: name for name in asked if name in exact}
    if len(found) == len(asked):
        return found
    alike: dict[str, list[str]] = {}
    for name in names:
        if name not in found:
            alike.setdefault(folded(name), []).append(name)
    for name in asked:
        if name not in found and len(alike.get(folded(name), [])) == 1:
            found[name] = alike.pop(folded(name))[0]
    return {name: found[name] for name in asked if name in found}


def find(asked: str, names: Sequence[str]) -> str:
    """The column that a user means."""
    if found := match([asked], names):
        return found[asked]
    close = difflib.get_close_matches(asked, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names)}."
    raise ValueError(f"There is no column {asked!r}. {hint}")


def find_all(entries: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that a user means, where an entry may list several with commas."""
    asked = [
        part
        for entry in entries
        for part in ([entry] if match([entry], names) else entry.split(","))
        if part.strip()
    ]
    found = match(asked, names)
    return list(dict.fromkeys(found.get(name) or find(name, names) for name in asked))


def find_wanted(wanted: Mapping[str, Wanted], names: list[str], named: bool) -> dict[str, str]:
    """The column for each that a model wants: by name, or else by place."""
    found = match(wanted, names)
    needed = [name for name, column in wanted.items() if not column.optional]
    if not (missing := [name for name in needed if name not in found]):
        return found
    if not named or (set(wanted) == set(numbered(len(wanted))) and not found):
        for order in (list(wanted), needed):
            if len(order) == len(names):
                return dict(zip(order, names, strict=True))
    if not named:
        raise ValueError(
            f"The table has {len(names)} columns and no header, and the model needs "
            f"{len(needed)}: {listed(needed)}. Add a header or choose with --columns."
        )
    raise ValueError(f"The model needs columns that are missing here: {listed(missing)}.")


def choose_part(asked: str, names: Sequence[str], noun: str) -> str:
    """A sheet or array, by its name or its number from 1."""
    if found := match([asked], names):
        return found[asked]
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise ValueError(f"There is no {noun} {asked!r}. The file has {listed(names)}.")
