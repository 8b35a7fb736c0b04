"""Migrations of the novelty detector."""

import numpy as np

from infomax.io.migrations import Saved, migration


@migration(1, "Views")
def _write_the_formula_as_cases(views: Saved) -> None:
    """Format 1 had two tables of costs and two mixtures, and no neighbours. Its oddness was

    coarse + 2 clip(values - max(coarse, 0) - 1, 0, 3) + 2 max(together - suspect, 0).
    """
    old, margins = views.fields, views.fields["margins"].fields
    # Its four views, from the costs of: far cells, rare values, the blurred and the sharp mixture.
    weights = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, -1, 0, 1]])
    far_cells, far_row, values, together = np.c_[weights, -old["centres"]] / old["spreads"][:, None]
    coarse, one = (far_cells + far_row) / 2, np.eye(5)[-1]
    rare_values = np.array([values - coarse - one, values - one, 3 * one])
    views.fields = {
        "warping": Saved("Warping", {"columns": old["columns"], "splines": old["warp"]}),
        "margins": [
            Saved("Margins", margins | {n: margins[n][..., k] for n in ("number_costs", "typical")})
            for k in range(2)
        ],
        "mixtures": [Saved("TrimmedMixture", {"mixture": old[n]}) for n in ("blurred", "sharp")],
        "neighbourhoods": [],
        "cases": [
            coarse + 2 * (claims + combination)
            for claims in (np.zeros((1, 5)), rare_values)
            for combination in (0, together - old["suspect"] * one)
        ],
        "unexpected_costs": old["unexpected_costs"],
    }
