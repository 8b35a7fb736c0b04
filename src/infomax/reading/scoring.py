"""Word and phone error of a reader's answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from infomax.reading.alphabets import composed, normalise

Symbols = TypeVar("Symbols", bound=Sequence[str])


class Mistake(NamedTuple):
    """A wrong answer, beside the nearest right one."""

    given: str
    expected: Sequence[str]
    answer: Sequence[str]
    edits: int


@dataclass(frozen=True)
class Evaluation:
    """Errors as shares of 1. For spelling, `symbol_error` counts letters instead of phones."""

    n_words: int
    word_error: float
    symbol_error: float
    mistakes: list[Mistake]


def group_variants(
    words: Sequence[str], pronunciations: Sequence[Symbols], fold_case: bool = True
) -> dict[str, list[Symbols]]:
    """The distinct pronunciations of each normalised word."""
    variants: dict[str, list[Symbols]] = {}
    for word, phones in zip(words, pronunciations, strict=True):
        listed = variants.setdefault(normalise(word, fold_case), [])
        if phones not in listed:
            listed.append(phones)
    return variants


def compare(accepted: dict[str, list[Symbols]], answers: Sequence[Symbols]) -> Evaluation:
    """Any accepted variant is right, and edits are counted to the nearest one."""
    mistakes = []
    n_symbols = 0
    for (given, variants), answer in zip(accepted.items(), answers, strict=True):
        nearest = answer
        if answer not in variants:
            edits = [edit_distance(variant, answer) for variant in variants]
            nearest = variants[edits.index(min(edits))]
            mistakes.append(Mistake(composed(given), nearest, answer, min(edits)))
        n_symbols += len(nearest)
    n_edits = sum(mistake.edits for mistake in mistakes)
    return Evaluation(len(accepted), len(mistakes) / len(accepted), n_edits / n_symbols, mistakes)


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    row = list(range(len(second) + 1))
    for i, symbol in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (symbol != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]
