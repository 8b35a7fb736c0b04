"""A rare label that is one slip of the keyboard from a common one."""

import math
from collections import defaultdict
from collections.abc import Mapping

_LONGEST = 60  # Characters that a slip is looked for in.
_COMMON = 3  # Rows of a label that may be the one meant, and how many times rarer its slip is.
_LETTER_NATS = 2.0  # Against two words being so alike by accident, for each letter after the first.
_MOST_NATS = 7.0


def misspellings(counts: Mapping[str, int]) -> dict[str, tuple[str, float]]:
    """For each suspect label, the label that was meant, and the evidence in nats.

    >>> misspellings({"rent": 900, "rnet": 1, "own": 500})["rnet"][0]
    'rent'
    """
    common = sorted((label for label in counts if counts[label] >= _COMMON), key=counts.__getitem__)
    owners = defaultdict(list)
    for label in reversed(common):
        for stub in _stubs(label):
            owners[stub].append(label)
    nearest = {}
    for label in counts if common else ():
        rivals = {other for stub in _stubs(label) for other in owners.get(stub, [])[:2]} - {label}
        if rivals:
            nearest[label] = max(sorted(rivals), key=counts.__getitem__)
    # Among codes, such as states or airports, even common labels are a slip apart.
    crowded = {label for label in common if _plain(nearest.get(label, label)) != _plain(label)}
    found = {}
    for label, meant in nearest.items():
        count, nats = max(counts[label], 1), _MOST_NATS
        if counts[meant] < _COMMON * count or _digits(label) != _digits(meant):
            continue
        if _plain(label) != _plain(meant):
            if _are_two_slips(_plain(label), _plain(meant)):
                continue
            accidents = (len(crowded) - len(crowded & {label, meant})) / len(common)
            letters = sum(map(str.isalpha, meant))
            nats = min(nats, _LETTER_NATS * (letters - 1), -2 * math.log(accidents + 1e-9))
            # Slips seldom recur, and variants that differ in one letter are often meant.
            is_variant = len(label) == len(meant) and sorted(label) != sorted(meant)
            nats -= math.log(count) * (1 + is_variant)
        if (nats := nats + math.log(counts[meant] / count)) > 0:
            found[label] = meant, nats
    return found


def _are_two_slips(word: str, other: str) -> bool:
    """PSA and UPS share a stub, but one letter was dropped and another added."""
    differences = sum(a != b for a, b in zip(word, other, strict=False))
    return len(word) == len(other) and differences > 1 and sorted(word) != sorted(other)


def _digits(label: str) -> list[str]:
    return [character for character in label if character.isdigit()]


def _plain(label: str) -> str:
    return " ".join(label.casefold().split())


def _stubs(label: str) -> set[str]:
    """Two labels share one if a letter was dropped, added, changed or moved."""
    word = _plain(label)
    return {word, *(word[:i] + word[i + 1 :] for i in range(min(len(word), _LONGEST)))}
