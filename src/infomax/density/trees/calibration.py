"""Moving each link's biases until generated rows give each answer as often as real ones did.

A link learns from real rows, which generated ones only resemble. On those it gives rare labels too
seldom, and small errors add up along the chain.
"""

from dataclasses import replace

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees import boosting
from infomax.density.trees.chain import Chain
from infomax.density.trees.evidence import Evidence
from infomax.density.trees.links import Link, Outlook

_LONGEST_STEP = 1.5


def calibrate(
    chain: Chain, counts: list[Array], n_rows: int, rng: np.random.Generator
) -> list[Link]:
    """`counts` are the (2, questions) real noes and yeses of each link, or zeros to leave it be."""
    links = list(chain.links)
    cells = np.full((n_rows, len(links)), np.nan, order="F")
    waiting = {j for j, own in enumerate(counts) if own.any()}
    for j, setting in chain.settings(cells, is_sampling=True):
        if not waiting:
            break
        outlook = Outlook(links[j], setting)
        cells[:, j] = outlook.draw_or_blank(rng)
        if j not in waiting:
            continue
        waiting.remove(j)
        answers = Evidence.of(outlook, cells[:, j], np.zeros(n_rows, bool)).answers(
            links[j].questions(setting.scale)
        )
        if (steps := _steps(answers, counts[j])).any():
            links[j] = replace(links[j], biases=links[j].biases + steps)
            cells[:, j] = outlook.of(links[j]).draw_or_blank(rng)
    return links


def _steps(answers: boosting.Answers, counts: Array) -> Array:
    """Newton's, each shrunk by as much as chance explains of its gap."""
    size, gradients_and_curvatures = counts.shape[1], answers.slopes()
    chances = answers.said - gradients_and_curvatures[0]
    asked, expected, squares, curvature = (
        np.bincount(answers.questions, weights, size)
        for weights in (None, chances, chances**2, gradients_and_curvatures[1])
    )
    if not (usable := np.flatnonzero((asked > 2) & (counts.min(0) > 0) & (curvature > 1e-6))).size:
        return np.zeros(size)
    n, mean = asked[usable], np.clip(expected[usable] / asked[usable], 1e-6, 1 - 1e-6)
    gaps = np.log(counts[1, usable] / counts[0, usable] * (1 - mean) / mean)
    noise = (np.maximum(squares[usable] / n - mean**2, 0) / (mean * (1 - mean)) ** 2 + 0.1) / n
    slopes = np.clip(curvature[usable] / n / (mean * (1 - mean)), 0.25, 1)
    steps = np.zeros(size)
    steps[usable] = np.clip(
        gaps * np.maximum(1 - 2 * noise / (gaps**2 + 1e-12), 0) / slopes,
        -_LONGEST_STEP,
        _LONGEST_STEP,
    )
    return steps
