"""Drawing rows again while they break a rule, without thinning out any kind of row.

To drop a whole row would do that. So it first keeps its cells before the rule's, and fewer when
those lead nowhere. Nor may it escape by leaving the rule's cells blank.
"""

from collections.abc import Callable

import numpy as np

from infomax.core.aliases import Array
from infomax.core.messages import listed
from infomax.density.trees.chain import Chain
from infomax.rows.blocks import in_blocks

_TRIES, _STRICT_TRIES = 40, 8  # After the strict ones, blanks may fall anywhere.
_FEWEST_TRIED = 256  # Rows in a try, so that a few unlucky ones do not take many.
_KEEPING_ALL = 16  # Copies of one row in a try. If so many fail, its first cells lead nowhere.
_HOPEFUL = 0.15  # The share of a try's rows that must succeed, or the next keeps less of them.


def keeping_rules(
    chain: Chain, n: int, draw: Callable[[Array, Array], Array], has_conditions: bool
) -> Array:
    """`draw` takes rows' numbers and their starts, and marks a failure as infinite."""
    places, rules = np.argsort(chain.stage.order), chain.rulebook.rules
    if not n:
        return np.zeros((0, len(places)))

    def attempt(rows: Array, start: Array) -> tuple[Array, Array, Array]:
        drawn = in_blocks(draw, chain.block_rows(), rows, start)
        is_failure = np.asarray(np.isinf(drawn).any(1))
        broken = chain.rulebook.broken(np.where(is_failure[:, None], np.nan, drawn), True)
        return drawn, broken, ~is_failure & ~broken.any(0)

    cells, broken, is_good = attempt(np.arange(n), np.full((n, len(places)), np.inf))
    kept, is_needed = np.full(n, len(places)), np.zeros(cells.shape, bool)
    for rule, rows in zip(rules, map(np.flatnonzero, broken), strict=True):
        if len(rows):
            kept[rows] = np.minimum(kept[rows], places[rule.columns].min())
            own = rows[:, None], np.array(rule.columns)
            is_needed[own] |= ~np.isnan(cells[own]).any(1, keepdims=True)
    wanting, failures = np.flatnonzero(~is_good), int(not is_good.any())
    for tries in range(1, _TRIES):
        if not len(wanting) or failures == (3 if has_conditions else 20):
            break
        tried = wanting.repeat(copies := max(1, _FEWEST_TRIED // len(wanting)))
        # A row's last good copy is taken, and those long before the last keep less of it.
        shares = np.minimum(_KEEPING_ALL / np.arange(copies, 0, -1), 1) ** 2
        lengths = np.outer(kept[wanting], shares).astype(int).reshape(-1, 1)
        drawn, broken, is_good = attempt(tried, np.where(places < lengths, cells[tried], np.inf))
        failures = (failures + 1) * (not is_good.any())
        if tries <= _STRICT_TRIES:
            is_good &= ~(np.isnan(drawn) & is_needed[tried]).any(1)
        cells[tried[is_good]], wanting = drawn[is_good], np.setdiff1d(wanting, tried[is_good])
        kept = kept if is_good.mean() > _HOPEFUL else kept * 2 // 3
    if not len(wanting):
        return cells
    texts = [r.text for r, rows in zip(rules, broken, strict=True) if r.text and rows.mean() > 0.3]
    aim = "meets those conditions" if has_conditions else "keeps every rule"
    raise ValueError(
        f"No row could be generated that {aim}."
        + f" These rules stood in the way: {listed(texts, most=3)}." * bool(texts)
    )
