"""Which columns of a table tell most about each other."""

import numpy as np

from infomax.columns.kinds import Column
from infomax.core.aliases import Array
from infomax.density.rules.facts import Facts
from infomax.density.trees.association import Association

_LEAST_NATS = 0.02


def closest_columns(columns: list[Column], sample: Array, most: int) -> list[list[int]]:
    """For each column, those that share most information with it, the closest first."""
    shared = Association.of(Facts(columns, sample), []).shared
    np.fill_diagonal(shared, 0)
    closest = np.argsort(-shared, axis=1, kind="stable")[:, :most]
    return [
        row[nats[row] > _LEAST_NATS].tolist() for row, nats in zip(closest, shared, strict=True)
    ]
