"""The model's doubt about its own effects, which multiple imputation must pass on.

Each filled table takes one draw of the errors in those effects, so like rows err alike. Any one
cell is still drawn from its own distribution.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from infomax.core.aliases import Array
from infomax.density.trees.leaves import LabelLeaves, NumberLeaves

_IMAGINED_ROWS = 10  # With each label, since the fit shrinks the effect of a rare one.


def doubtful_uniforms(
    leaves: list[LabelLeaves | NumberLeaves], cells: Array, seed: int, rng: np.random.Generator
) -> Array:
    """A uniform number for each cell. Rows with one `seed` share the errors of a linear model."""
    errors, d = np.random.default_rng(seed), len(leaves)
    seen = np.array([own.questions.counts.sum() for own in leaves])
    shifts, variances = np.tile(errors.standard_normal(d), (len(cells), 1)), np.ones(len(cells))
    for own, values in zip(leaves, cells.T, strict=True):
        found, below = own.find(values), own.questions.shares_below
        if isinstance(own, LabelLeaves):
            shares = np.diff(below)
            terms = np.sqrt((1 - shares) / (shares + _IMAGINED_ROWS / seen.max()))
            effects = errors.standard_normal((len(shares), d))[found]
        else:
            terms, effects = ndtri((below[1:] + below[:-1]) / 2), errors.standard_normal(d)
        term = np.append(terms, 0)[found]  # A blank has no effect.
        shifts += term[:, None] * effects
        variances += term**2
    noise = rng.standard_normal(cells.shape) + shifts / np.sqrt(seen)
    return ndtr(noise / np.sqrt(1 + variances[:, None] / seen))
