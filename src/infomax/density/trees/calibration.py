"""Moving each link's biases until generated rows give each answer as often as real ones did.

A link learns from real rows, which generated ones only resemble. On those it gives rare labels too
seldom, and small errors add up along the chain.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from infomax.core.aliases import Array
from infomax.core.parallel import parallel_map
from infomax.density.rules.demands import Demands
from infomax.density.trees import boosting
from infomax.density.trees.chain import Chain
from infomax.density.trees.evidence import Evidence
from infomax.density.trees.links import Link, Outlook
from infomax.rows.blocks import spans

_LONGEST_STEP = 1.5


def calibrate(
    chain: Chain, counts: list[Array], n_rows: int, rng: np.random.Generator
) -> list[Link]:
    """`counts` are the (2, questions) real noes and yeses of each link, or zeros to leave it be."""
    links, order = list(chain.links), [j for j in chain.stage.order.tolist() if counts[j].any()]

    def trials(n: int, rng: np.random.Generator) -> Iterator[Array]:
        """A block's sums for each link in that order, which is moved before the block goes on."""
        cells = np.full((n, len(links)), np.nan, order="F")
        for j, setting in chain.settings(cells, is_sampling=True):
            outlook = Outlook(links[j], setting)
            cells[:, j] = outlook.draw_or_blank(rng)
            if counts[j].any():
                sums = _sums(_answers(outlook, cells[:, j]), counts[j].shape[1])
                if causes := chain.rulebook.limiting_blanks(j):
                    values = np.where(np.isnan(cells[:, causes]).any(1), cells[:, j], np.nan)
                    sums = sums + _settled_sums(outlook, values, chain.demands(j, cells, False))
                yield sums
                if links[j] is not outlook.link:
                    cells[:, j] = outlook.of(links[j]).draw_or_blank(rng)

    parts = spans(n_rows, chain.block_rows())
    blocks = list(map(trials, (span.stop - span.start for span in parts), rng.spawn(len(parts))))
    for j in order:
        if (steps := _steps(np.sum(parallel_map(next, blocks), 0), counts[j])).any():
            links[j] = replace(links[j], biases=links[j].biases + steps)
    return links


def _answers(outlook: Outlook, cells: Array) -> boosting.Answers:
    evidence = Evidence.of(outlook, cells, np.zeros(outlook.n, bool))
    return evidence.answers(outlook.link.questions(outlook.scale))


def _sums(answers: boosting.Answers, size: int) -> Array:
    """(4, questions): the times asked, the chances of yes, their squares, and the curvature."""
    gradients, curvatures = answers.slopes()
    chances = answers.said - gradients
    terms = None, chances, chances**2, curvatures
    return np.array([np.bincount(answers.questions, weights, size) for weights in terms])


def _settled_sums(outlook: Outlook, values: Array, when_scoring: Demands) -> Array:
    """Of the answers that a rule about blanks gave. Real rows were asked those questions, since
    their blanks might be unknown values, so generated ones must count too."""
    unsettled = Outlook(outlook.link, outlook.setting._replace(demands=when_scoring))
    size = len(outlook.link.biases)
    noes, yeses = _answers(unsettled, values).tally(size) - _answers(outlook, values).tally(size)
    return np.array([noes + yeses, yeses, yeses, np.zeros(size)])


def _steps(sums: Array, counts: Array) -> Array:
    """Newton's, each shrunk by as much as chance explains of its gap."""
    size, (asked, expected, squares, curvature) = counts.shape[1], sums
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
