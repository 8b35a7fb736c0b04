"""A label against its column, and against the rows that share another column's value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from infomax.columns.kinds import UNSEEN, Column
from infomax.core.aliases import Array
from infomax.density.partners import closest_columns
from infomax.outliers.checks.base import EXPECTED
from infomax.outliers.checks.spelling import misspellings
from infomax.outliers.checks.terms import label_codes

_PARTNERS = 3  # The columns that each one is tabulated against.
_BINS = 24  # A number with more values is binned, and only its being blank is checked here.
_MOST_ENTRIES = 1_000_000
_BASE_NATS = 0.5
_RULE_WEIGHT = 1.0  # More ranks the exceptions to a rule above merely rare pairs.
_RARITY_WEIGHT = 0.6  # Most rare labels are right.


@dataclass
class Suspects:
    """Evidence against each label in itself, then against an unseen one and a blank."""

    columns: list[int]
    nats: Array
    meant: Array
    wording: str

    def evidence(self, cells: Array) -> Array:
        return self.nats[label_codes(cells[:, self.columns[0]])]

    def expected(self, cells: Array) -> Array:
        return self.meant[label_codes(cells[:, self.columns[0]])]


def fit_suspects(j: int, column: Column, counts: Array) -> Iterator[Suspects]:
    """`counts` are of each label in the whole table."""
    # Good and Turing: where many labels are seen once, one more is no surprise.
    rivals = 1 + np.count_nonzero(counts == 1)
    rarity = np.log(np.maximum(counts.max() / rivals / np.maximum(counts, 0.25), 1))
    nats = np.r_[_RARITY_WEIGHT * rarity, np.log(max(counts.sum() / rivals**2, 1)), 0]
    yield Suspects([j], nats, np.full(len(nats), float(counts.argmax())), "a rare label")
    if column.storage == "text":
        places = {label: place for place, label in enumerate(column.labels)}
        nats, meant = np.zeros(len(nats)), np.full(len(nats), np.nan)
        for label, found in misspellings(dict(zip(places, counts.tolist(), strict=True))).items():
            meant[places[label]], nats[places[label]] = places[found[0]], found[1]
        if nats.any():
            yield Suspects([j], nats, meant, "perhaps {expected} misspelt")


class _Groups(NamedTuple):
    """A column's values or bins, and last its blanks."""

    column: int
    edges: Array
    values: Array

    @staticmethod
    def of(j: int, column: Column, cells: Array) -> "_Groups":
        present = np.sort(cells[~np.isnan(cells)])
        values = np.r_[UNSEEN, : len(column.labels)] if column.is_labelled else np.unique(present)
        if len(values) > _BINS and not column.is_labelled:
            values = np.unique(
                present[((np.arange(_BINS) + 0.5) / _BINS * len(present)).astype(int)]
            )
        return _Groups(j, values[1:] / 2 + values[:-1] / 2, np.r_[values, np.nan])

    def __call__(self, cells: Array) -> Array:
        values = cells[:, self.column]
        return np.where(np.isnan(values), len(self.values) - 1, self.edges.searchsorted(values))


@dataclass
class Crosstab:
    target: _Groups
    key: _Groups
    nats: Array  # (keys, targets)
    modes: Array
    wording: str = EXPECTED

    @property
    def columns(self) -> list[int]:
        return [self.target.column, self.key.column]

    def evidence(self, cells: Array) -> Array:
        return self.nats[self.key(cells), self.target(cells)]

    def expected(self, cells: Array) -> Array:
        return self.modes[self.key(cells)]


def fit_crosstabs(columns: list[Column], sample: Array, are_tied: Array) -> Iterator[Crosstab]:
    """Of no pair of columns that `are_tied` by an exact check."""
    groups = [_Groups.of(j, column, sample[:, j]) for j, column in enumerate(columns)]
    codes = [group(sample) for group in groups]
    for j, partners in enumerate(closest_columns(columns, sample, _PARTNERS)):
        target, own, cells = groups[j], codes[j], sample[:, j]
        if not columns[j].is_labelled and (target.values[own] != cells)[~np.isnan(cells)].any():
            if not np.isnan(cells).any():
                continue
            target = _Groups(
                j, np.zeros(0), np.array([target.values[len(target.edges) // 2], np.nan])
            )
            own = target(sample)
        for k in partners:
            shape = len(groups[k].values), len(target.values)
            if shape[0] * shape[1] <= _MOST_ENTRIES and not are_tied[j, k]:
                counts = np.bincount(codes[k] * shape[1] + own, minlength=shape[0] * shape[1])
                counts = counts.reshape(shape)
                yield Crosstab(target, groups[k], _nats(counts), target.values[counts.argmax(1)])


def _nats(counts: Array) -> Array:
    """How much rarer each pair is than chance, and how nearly the key fixes the target."""
    of_keys, of_targets, n = counts.sum(1), counts.sum(0), counts.sum()
    rarity = np.log(np.maximum(np.outer(of_keys, of_targets) / n / np.maximum(counts, 0.5), 1))
    missed = n - counts.max(1).sum() + np.count_nonzero(of_keys == 1)
    rule = max(np.log((n - of_targets.max() + 1) / (missed + 1)), 0)
    nats = rarity + np.minimum(rarity, 1) * (_BASE_NATS + _RULE_WEIGHT * rule)
    nats[-1] = nats[:, -1] = 0  # A blank is never held against a row.
    return nats.astype(np.float32)
