"""Values that a row's own cells force, which are filled in before any link is asked.

A cell that was drawn first could contradict them. And links keep within the data's range, which
the total of a record order does not.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees.chain import Chain
from infomax.density.trees.scales import NumberScale


def with_forced_values(chain: Chain, cells: Array, wanted: Array) -> Array:
    """The cells, with each wanted number that the rules settle."""
    rulebook, columns = chain.rulebook, chain.density.columns
    ruled = [
        j
        for j in chain.stage.order.tolist()
        if columns[j].is_number and rulebook.about(j) and wanted[:, j].any()
    ]
    found, known = cells.copy(), cells.copy()
    # A value that one rule gives can be the input of another, earlier or later in the order.
    while ruled:
        blanks = np.isnan(known).sum()
        for j in ruled:
            if len(rows := np.flatnonzero(wanted[:, j] & np.isnan(known[:, j]))):
                known[rows, j], is_settled = _forced(chain, j, known[rows])
                found[rows[is_settled], j] = known[rows[is_settled], j]
        if np.isnan(known).sum() == blanks:
            break
    return found


def _forced(chain: Chain, j: int, cells: Array) -> tuple[Array, Array]:
    """The value that rules leave column j in each row, or NaN; and whether it is final."""
    scale, is_other = chain.scales[j], np.arange(cells.shape[1]) != j
    demands = chain.rulebook.demands(j, cells, is_other, np.zeros_like(is_other))
    values = np.full(len(cells), np.nan) if demands.value is None else demands.value
    if isinstance(scale, NumberScale):
        (least, most), (low, high) = scale.leaves.extremes, scale.bounds(demands)
        low, high = low + scale.grid.reach, high - scale.grid.reach
        middle = np.fmin(low, high) / 2 + np.fmax(low, high) / 2
        values = np.where(np.isnan(values) & ((low > most) | (high < least)), middle, values)
        values = np.where(np.isfinite(values), scale.grid.nearest(values), np.nan)
        margin = max(scale.grid.reach, demands.tolerance)
        is_within = (values >= least - margin) & (values <= most + margin)
        near = scale.leaves.onto_atoms(values, 0.9 * demands.tolerance)
        return np.where(is_within, scale.leaves.settle(near), values), ~np.isnan(values)
    values = np.where(np.isfinite(values), values, np.nan)
    least, most = scale.leaves.cells.min(), scale.leaves.cells.max()
    return values, (values < least - 1e-6) | (values > most + 1e-6)
