import numpy as np

from infomax.measures.counts import by_counts, single_share
from infomax.measures.neighbours import by_neighbours
from infomax.measures.question import Estimate, Question

METHODS = ("auto", "counts", "plugin", "ksg")


def answer(
    question: Question, method: str, k: int, rng: np.random.Generator, quick: bool = False
) -> Estimate:
    from dataclasses import replace

    discrete = all(variable.is_discrete for variable in question.variables)
    labels = all(variable.is_label for variable in question.variables)
    if method in ("counts", "plugin") or labels or (discrete and single_share(question) < 0.02):
        found = by_counts(question, method != "plugin")
    else:
        found = by_neighbours(question, k, rng)
    return replace(found, value=max(found.value, 0.0))
