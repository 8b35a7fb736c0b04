"""A linear model of a link's answers, as a second opinion on each column's main effect.

The mixture and the trees shrink every effect, and on few rows drop some that a regression plainly
shows. Each such effect becomes a tree of one feature, which then needs only a weight.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from infomax.core.aliases import Array, f32
from infomax.density.trees.boosting import Answers, Tree
from infomax.density.trees.growth import MOST_LEAVES, BinnedRows

_MOST_FEATURES, _MOST_TERMS = 24, 100
_MOST_STEPS, _LONGEST_MOVE = 4, 2.0
_FEWEST_RARER = 10  # Answers of the rarer kind. With fewer, chance makes any effect look plain.
_FEWEST_ROWS = 5  # Of a label with a term of its own.
_PLAIN = 3.0  # The chi-squared for each of its terms from which an effect counts.


class Effect(NamedTuple):
    tree: Tree
    leaves: Array  # Of the rows.
    doubt: float  # Curvature that pulls its weight towards none: more terms fit more noise.


class _Terms(NamedTuple):
    """Of one feature."""

    bins: slice  # Its own, among those of all.
    leaf_of_bin: Array
    leaves: Array  # Of the rows.
    basis: Array  # (leaves, terms)


def main_effects(
    features: BinnedRows, count: int, answers: Answers, directions: Array, lead: float
) -> list[Effect]:
    """Of the first `count` features, along each of the (directions, questions) in log-odds.

    A direction has none unless one is plain by a further `lead`, which chance seldom gives.
    """
    counts = answers.tally(directions.shape[1]) + 0.5
    directions = directions[directions @ counts.min(0) > _FEWEST_RARER]
    if not len(directions) or not (chosen := _choose_terms(features, count)):
        return []
    sizes = np.array([terms.basis.shape[1] for terms in chosen])
    firsts, n = np.cumsum(sizes) - sizes, len(features.bins)
    design = np.hstack(
        [*(terms.basis.take(terms.leaves, 0) for terms in chosen), np.ones((n, 1), f32)]
    )
    chances = (counts[1] / counts.sum(0)).astype(f32)[answers.questions]
    slopes, freedom = np.zeros((len(directions), sizes.sum())), np.zeros(len(chosen))
    for own, direction in zip(slopes, directions.astype(f32), strict=True):
        steps = direction[answers.questions]
        found, alone, explained, shares = _regress(
            design,
            np.bincount(answers.rows, steps * (answers.said - chances), n),
            np.bincount(answers.rows, steps**2 * chances * (1 - chances), n),
        )[:, :-1]
        alone, explained, shares = np.add.reduceat([alone, explained, shares], firsts, axis=1)
        leads = np.maximum(alone, explained) - _PLAIN * shares
        is_plain = (leads > 0.01) & (leads.max() > lead)
        own[:], freedom = found * is_plain.repeat(sizes), freedom + shares * is_plain

    def effect(terms: _Terms, own: Array, freedom: float) -> Effect:
        masks = np.full(features.starts[-1], 2**MOST_LEAVES - 1, np.uint32)
        masks[terms.bins] = np.uint32(1) << terms.leaf_of_bin
        return Effect(Tree(masks, terms.basis @ own.T @ directions), terms.leaves, 4 + 2 * freedom)

    parts = zip(chosen, np.split(slopes, firsts[1:], axis=1), freedom, strict=True)
    return [effect(*part) for part in parts if part[2] > 0]


def fit_weights(answers: Answers, terms: Array, doubts: Array, size: int) -> tuple[Array, Array]:
    """The weights of these (terms, answers) log-odds, and biases that keep each question's mean."""
    weights, centres = np.zeros(len(terms)), np.zeros((len(terms), size))
    biases = np.zeros(size)
    for _ in range(_MOST_STEPS):
        gradients, curvatures = answers.slopes()
        for term, centre in zip(terms, centres, strict=True):
            sums = answers.sums(np.array([curvatures * term, curvatures]), None, 1, size)[0]
            centre += (mean := sums[:, 0] / (sums[:, 1] + f32(1e-3)))
            answers._replace(logits=term).move(None, -mean[None])
        pull = terms @ gradients - doubts * weights
        steps = np.linalg.solve((terms * curvatures) @ terms.T + np.diag(doubts), pull)
        moves = steps.astype(f32) @ terms
        # Where an answer is rare, a whole step would overshoot.
        share = min(_LONGEST_MOVE / (longest := float(np.abs(moves).max()) + 1e-9), 1)
        weights, biases = weights + share * steps, biases - share * steps @ centres
        answers.logits[:] += f32(share) * moves
        if longest < _LONGEST_MOVE / 2:
            break
    return weights, biases


def _regress(design: Array, gradients: Array, curvatures: Array) -> Array:
    """(4, terms): a Newton step, two chi-squareds, and each term's degree of freedom.

    The first is what a term adds to the others. The second is its share of what all explain, which
    alike terms divide between them.
    """
    if not (is_asked := curvatures > 0).all():
        design, gradients, curvatures = design[is_asked], gradients[is_asked], curvatures[is_asked]
    weighted, pull = (
        design * np.sqrt(curvatures, dtype=f32)[:, None],
        gradients.astype(f32) @ design,
    )
    covariance = np.linalg.inv(weighted.T @ weighted + np.eye(len(pull)))
    step, variances = covariance @ pull, covariance.diagonal()
    unexplained = max((gradients @ gradients - step @ pull) / max(curvatures.sum(), 1e-9), 0.2)
    return np.array([step, *np.array([step / variances, pull]) * step / unexplained, 1 - variances])


def _choose_terms(features: BinnedRows, count: int) -> list[_Terms]:
    chosen, room = [], _MOST_TERMS
    for f in range(min(count, _MOST_FEATURES)):
        terms = _terms(features, f)
        if 0 < (size := terms.basis.shape[1]) <= room:
            chosen.append(terms)
            room -= size
    return chosen


def _terms(features: BinnedRows, f: int) -> _Terms:
    """One for each label but the commonest. A number has its normal score, and one for blanks."""
    first, last = features.starts[f : f + 2].tolist()
    size = last - first - 1
    # Blanks have a leaf of their own, and neighbours share one where bins are many.
    leaf_of_bin = (np.arange(-1, size) * min(size, MOST_LEAVES - 1) // size + 1).astype(np.uint8)
    leaves = leaf_of_bin.take(features.bins[:, f])
    counts = np.bincount(leaves, minlength=leaf_of_bin[-1] + 1)
    has_term = counts >= _FEWEST_ROWS
    if features.is_label[f]:
        has_term[counts.argmax()] = False
        basis = np.eye(len(counts))[:, has_term]
    else:
        ranks, basis = np.cumsum(counts[1:]), np.eye(len(counts), 1 + has_term[0])
        basis[:, -1] = np.append(0, ndtri((ranks - counts[1:] / 2 + 0.5) / (ranks[-1] + 1)))
    centred = basis - counts @ basis / len(leaves)
    return _Terms(slice(first, last), leaf_of_bin, leaves, centred.astype(f32))
