"""Values beyond the data that a row's own cells force, such as the total of a record order.

Links draw and predict only within the data's range, so these are filled in before they are asked.
"""

import numpy as np

from infomax.core.aliases import Array
from infomax.density.trees.chain import Chain
from infomax.density.trees.scales import NumberScale


def with_forced_values(chain: Chain, cells: Array, wanted: Array) -> Array:
    """The cells, with each wanted number that the rules put beyond the data."""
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
                known[rows, j], is_beyond = _forced(chain, j, known[rows])
                found[rows[is_beyond], j] = known[rows[is_beyond], j]
        if np.isnan(known).sum() == blanks:
            break
    return found


def _forced(chain: Chain, j: int, cells: Array) -> tuple[Array, Array]:
    """The value that rules leave column j in each row, or NaN; and whether it lies beyond."""
    scale, is_other = chain.scales[j], np.arange(cells.shape[1]) != j
    demands = chain.rulebook.demands(j, cells, is_other, np.zeros_like(is_other))
    values = np.full(len(cells), np.nan) if demands.value is None else demands.value
    if isinstance(scale, NumberScale):
        (least, most), (low, high) = scale.leaves.extremes, scale.bounds(demands)
        low, high = low + scale.grid.reach, high - scale.grid.reach
        middle = np.fmin(low, high) / 2 + np.fmax(low, high) / 2
        values = np.where(np.isnan(values) & ((low > most) | (high < least)), middle, values)
        values, margin = scale.grid.nearest(values), max(scale.grid.reach, demands.tolerance)
    else:
        least, most, margin = scale.leaves.cells.min(), scale.leaves.cells.max(), 1e-6
    values = np.where(np.isfinite(values), values, np.nan)
    return values, (values < least - margin) | (values > most + margin)
