"""Every test of two tables, joined into one verdict."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from infomax.columns.kinds import UNSEEN
from infomax.core.aliases import Array, Seed
from infomax.core.parallel import threads
from infomax.core.parameters import make_rng
from infomax.density.table_rules import find_table_rules
from infomax.measures.comparison import evidence
from infomax.measures.comparison.alignment import (
    UNREADABLE,
    AlignedTables,
    InputTable,
    SharedColumn,
    align,
)
from infomax.measures.comparison.classifier import detect
from infomax.measures.comparison.column_changes import column_evidence, distance, new_labels
from infomax.measures.comparison.copying import measure_copying
from infomax.measures.comparison.pair_changes import PairEvidence, changed_pairs
from infomax.measures.comparison.pool import Pool
from infomax.measures.comparison.verdict import BrokenRule, ColumnChange, Comparison, PairChange
from infomax.measures.comparison.wording import LETTERS, Sides
from infomax.rows.blocks import ArrayRows

# How the false alarms are shared out. Drift mostly shows in single columns.
_FOR_COLUMNS, _FOR_CLASSIFIER, _FOR_PAIRS, _FOR_RULES = 0.5, 0.35, 0.14, 0.01
_MOST_PAIRS = 100
_NO_SLIP = -math.log(0.005)  # Nine rows against none, of tables of equal size.


def compare(
    a: Any,
    b: Any,
    holdout: Any = None,
    *,
    kinds: Mapping[Any, str] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Comparison:
    """Whether two tables differ, and where: for data drift, and for judging generated rows.

    Boosted trees try to tell their rows apart, each column and pair of columns is tested, and b is
    checked against the rules of a. The p-value allows for all those tests together. It takes rows
    to be independent, so rows of a few patients, or of a few days, differ from those of others.

    Parameters
    ----------
    a, b : arrays, frames, files or Dask collections
        The reference, such as a training table; and the new or generated rows. Columns are matched
        by name, or by position if either has no names. Large tables are sampled.
    holdout : table, optional
        Real rows that the generator of b never saw, to judge whether b copies a.
    kinds : dict, optional
        Overrides the kinds of a's columns, as in `MaxEntFilter`. "ignored" leaves one out.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.
    random_state : int or generator

    Examples
    --------
    >>> import numpy as np
    >>> a, b = np.random.default_rng(0).normal(size=(2, 1000, 4))
    >>> compare(a, b).differ
    False
    >>> b[:125, 2] = np.nan
    >>> result = compare(a, b)
    >>> result.differ, result.columns[0], result.changes["x2"].description
    (True, 'x2', 'blank in 0% of a and 12.5% of b')
    """
    return compare_tables(input_tables(a, b, holdout), kinds, n_jobs, random_state)[0]


def input_tables(a: Any, b: Any, holdout: Any = None) -> list[InputTable]:
    given = {"a": a, "b": b} | ({} if holdout is None else {"holdout": holdout})
    return list(map(InputTable, given.values(), given))


def compare_tables(
    tables: list[InputTable],
    kinds: Mapping[Any, str] | None,
    n_jobs: int | None,
    random_state: Seed,
    sides: Sides = LETTERS,
) -> tuple[Comparison, AlignedTables]:
    """The verdict, and the rows that it rests on."""
    rng = make_rng(random_state)
    with threads(n_jobs):
        aligned = align(tables, kinds, rng)
        return _judge(aligned, sides, rng), aligned


def _judge(aligned: AlignedTables, sides: Sides, rng: np.random.Generator) -> Comparison:
    (table_a, table_b), (a, b) = aligned.tables[:2], aligned.cells[:2]
    pool = Pool(aligned.columns, a, b, sides)
    names = [column.name for column in pool.columns]
    detection = detect(pool, rng)
    own = column_evidence(pool, _FOR_COLUMNS)
    of_pairs, pairs = changed_pairs(pool, _FOR_PAIRS, _MOST_PAIRS)
    # A column that has moved also changes its place among the others.
    pairs = [pair for pair in pairs if pair.evidence > max(own[j].evidence for j in pair.columns)]
    of_rules, broken = _broken_rules(pool, a, b)
    of_classifier = math.log(_FOR_CLASSIFIER) - detection.log_p
    strongest = max(of_classifier, of_pairs, of_rules.max(), *(found.evidence for found in own))

    order = _most_changed_first(
        np.array([found.evidence for found in own]),
        pairs,
        of_rules,
        detection.reliance if of_classifier > evidence.NEEDED else None,
    )
    changes = [
        ColumnChange(
            column.name,
            evidence.p_value(found.evidence),
            distance(column, tally, pool.sizes),
            tuple((1 - tally.counts.sum(1) / pool.sizes).tolist()),
            list(new_labels(column, tally)),
            found.description,
        )
        for column, tally, found in zip(pool.columns, pool.tallies, own, strict=True)
    ]
    twins = np.split(pool.twins, [len(a)])
    return Comparison(
        auc=detection.auc,
        auc_error=detection.error,
        auc_p_value=math.exp(detection.log_p),
        p_value=evidence.p_value(strongest),
        changes={names[j]: changes[j] for j in order},
        pairs=[
            PairChange((names[first], names[second]), evidence.p_value(found), description)
            for (first, second), found, description in pairs
        ],
        broken_rules=broken,
        copying=measure_copying(aligned, rng) if len(aligned.tables) > 2 else None,
        rows=(table_a.n_rows, table_b.n_rows),
        compared_rows=(len(a), len(b)),
        repeated=(_repeated(twins[0]), _repeated(twins[1])),
        shared=float(np.mean(twins[1] < len(a))),
        only_in_a=_missing_from(table_b.names, table_a.names, aligned.left_out),
        only_in_b=_missing_from(table_a.names, table_b.names, aligned.left_out),
        left_out=aligned.left_out,
        sides=sides,
    )


def _repeated(twins: Array) -> float:
    return 1 - len(np.unique(twins)) / len(twins)


def _missing_from(names: list[str], wanted: list[str], left_out: Mapping[str, str]) -> list[str]:
    known = {*names, *left_out}
    return [name for name in wanted if name not in known]


def _most_changed_first(
    own: Array, pairs: list[PairEvidence], of_rules: Array, reliance: Array | None
) -> Array:
    """By their clear evidence; and the rest by the classifier, if it found something."""
    clear = np.where(own > evidence.NEEDED, own, 0)
    clear += np.where(of_rules > evidence.NEEDED, of_rules, 0) / 2
    for pair in pairs:
        clear[list(pair.columns)] += pair.evidence / 2
    return np.lexsort([-(own if reliance is None else reliance), np.isinf(own), -clear])


def _broken_rules(pool: Pool, a: Array, b: Array) -> tuple[Array, list[BrokenRule]]:
    """For each column, the evidence of its most broken rule; and the rules that b breaks."""
    used = np.flatnonzero([column.has_values for column in pool.columns])
    of_columns = np.full(len(pool.columns), -np.inf)
    if not len(used):
        return of_columns, []
    columns = [pool.columns[j] for j in used]
    a, b = (np.array(list(map(_as_known, columns, cells.T[used]))).T for cells in (a, b))
    rulebook = find_table_rules([c.column for c in columns], ArrayRows(a), a).rulebook
    # Rules are chosen for holding in a, from several for each pair of columns.
    allowance = math.log(_FOR_RULES / len(used) ** 2)
    found = {}
    for rule in rulebook.rules:
        rows = np.array([rulebook.breaks(rule, cells, True).sum() for cells in (a, b)])
        if rule.text and rows[1] * len(a) > rows[0] * len(b):
            strength = evidence.of_shares(rows, pool.sizes, pool.overdispersion)
            is_slip = bool(strength < _NO_SLIP)
            found[rule.text] = BrokenRule(rule.text, (int(rows[0]), int(rows[1])), is_slip)
            np.maximum.at(of_columns, used[rule.columns], strength + allowance)
    return of_columns, sorted(found.values(), key=lambda rule: (rule.is_slip, -rule.rows[1]))


def _as_known(column: SharedColumn, cells: Array) -> Array:
    if column.is_labelled:
        return np.where(cells >= len(column.column.labels), UNSEEN, cells)
    return np.where(cells == UNREADABLE, np.nan, cells)
