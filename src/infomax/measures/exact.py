"""Exact relations, which no estimate from a sample's density can handle."""

import numpy as np

from infomax.core.aliases import Array
from infomax.measures.question import Question
from infomax.measures.variables import Variable

_BEYOND_CHANCE = 12  # Distinct values that do not fall into one order by luck.
_PROBED_ROWS = 2000


def _identity(variable: Variable) -> bytes | int:
    """Equal for variables that are rising or falling functions of each other."""
    size = len(variable.counts)
    if variable.is_label or (size < _BEYOND_CHANCE and not variable.is_discrete):
        return id(variable)
    codes = variable.codes
    if 2 * codes[0] == size - 1:
        return min(codes.tobytes(), (size - 1 - codes).tobytes())
    return (codes if 2 * codes[0] < size - 1 else size - 1 - codes).tobytes()


def without_redundant(question: Question) -> Question:
    """Drop constants, and columns that repeat another of their part or a given one."""

    def novel(part: list[Variable], known: list[Variable]) -> list[Variable]:
        if len(part) + len(known) < 2:
            return [v for v in part if len(v.counts) > 1]
        taken = {v.once(_identity) for v in known}
        distinct = {v.once(_identity): v for v in reversed(part) if len(v.counts) > 1}
        return [v for identity, v in reversed(distinct.items()) if identity not in taken]

    given = novel(question.given, [])
    if question.is_entropy:  # A continuous copy makes the density singular, and must be reported.
        part = question.parts[0]
        kept = novel([v for v in part if v.is_discrete], [])
        return Question([kept + [v for v in part if not v.is_discrete]], [])
    return Question([novel(part, given) for part in question.parts], given)


def find_copies(question: Question) -> tuple[Variable, Variable] | None:
    """Two many-valued variables, of which one is a monotone function of the other."""
    if len(question.variables) < 2:
        return None
    seen: dict[bytes | int, Variable] = {}
    for variable in (v for part in question.parts for v in part):
        if len(variable.counts) >= _BEYOND_CHANCE and not variable.is_label:
            if (identity := variable.once(_identity)) in seen:
                return seen[identity], variable
            seen[identity] = variable
    return None


def has_linear_relation(question: Question) -> bool:
    """Whether unrounded columns lose a dimension together that they do not lose apart."""
    variables, n = question.variables, question.n_rows
    unrounded = [j for j, v in enumerate(variables) if not v.is_discrete]
    if len(unrounded) < 2 or min(n, _PROBED_ROWS) < len(unrounded) + 5:
        return False

    def lost(group: list[int]) -> int:
        lengths = _singular_lengths([variables[j] for j in group])
        return int((lengths < 1e-11 * lengths[0]).sum())

    if not lost(unrounded):
        return False
    unrounded = [j for j in unrounded if not variables[j].column.step]
    return sum(w * lost([j for j in group if j in unrounded]) for w, group in question.terms) != 0


def _singular_lengths(variables: list[Variable]) -> Array:
    """The falling singular values of some rows of a constant and the standardised variables."""
    n = len(variables[0].values) if variables else 1
    rows = slice(None, None, max(1, n // _PROBED_ROWS))
    values = np.ones((len(variables) + 1, len(range(n)[rows])))
    for column, variable in zip(values[1:], variables, strict=True):
        column[:] = variable.standard[rows]
    # Each row counts alike, or one wild row would flatten all the others.
    return np.linalg.svd((values / np.abs(values).max(0)).T, compute_uv=False)
