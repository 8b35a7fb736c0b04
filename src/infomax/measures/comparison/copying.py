"""Whether generated rows copy the rows that their generator learnt from."""

from typing import NamedTuple

import numpy as np

from infomax.columns.twins import row_hashes
from infomax.core.aliases import Array
from infomax.core.compilation import kernel
from infomax.core.messages import percent
from infomax.measures.comparison import evidence
from infomax.measures.comparison.alignment import AlignedTables, SharedColumn
from infomax.measures.comparison.classifier import detect
from infomax.measures.comparison.pool import Pool
from infomax.rows.blocks import gather

_MOST_JUDGED = 4000  # Generated rows. More would narrow an error that is already 0.008 at most.
_HONEST_CLOSENESS = 0.55  # Any fitted model lies a little nearer the rows that it saw.
_FEW_COPIES, _CLEAR = 0.002, -np.log(0.003)  # A share, and three standard errors as evidence.
_DECILES = np.arange(1, 10) / 10


class Copying(NamedTuple):
    """How near b lies to a, measured against held-out rows that its generator never saw.

    Attributes
    ----------
    closeness : float
        The share of b's rows that are nearer a row of a than a held-out one, with equally many of
        each. Distance is the number of columns that differ, with numbers in deciles, and ties
        count half. 0.5 is ideal, and more means that b leans on a's own rows.
    closeness_error : float
        Its standard error.
    copies, holdout_copies : float
        The shares of b's rows, and of the held-out rows, that equal a row of a.
    holdout_auc, holdout_auc_error : float
        With which the classifier tells b from the held-out rows. Rows that lie close to a's own
        flatter the AUC against a, and not this one.
    leans : bool
        Whether closeness or copies are clearly beyond what a model that copies nothing reaches.
    """

    closeness: float
    closeness_error: float
    copies: float
    holdout_copies: float
    holdout_auc: float
    holdout_auc_error: float
    leans: bool

    def sentences(self) -> list[str]:
        return [
            f"Against the held-out rows, the AUC is {self.holdout_auc:.2f} "
            f"± {self.holdout_auc_error:.2f}.",
            f"Closeness to a is {self.closeness:.2f} ± {self.closeness_error:.2f}, where 0.5 is "
            f"ideal. {percent(self.copies)} of b's rows are copies of a row of a, and "
            f"{percent(self.holdout_copies)} of the held-out rows are.",
            f"So b {'leans' if self.leans else 'does not seem to lean'} on a's own rows.",
        ]


def measure_copying(aligned: AlignedTables, rng: np.random.Generator) -> Copying:
    used = [j for j, column in enumerate(aligned.columns) if column.has_values]
    a, b, held = (cells[:, used] for cells in aligned.cells)
    hashes = row_hashes(np.concatenate([b, held]))
    is_copy = np.zeros(len(hashes), bool)
    for cells in aligned.all_cells(0):
        is_copy |= np.isin(hashes, row_hashes(cells[:, used]))
    size = min(len(a), len(held))
    columns = [aligned.columns[j] for j in used]
    closeness, error = _closeness(columns, a[:size], held[:size], b)
    counts, sizes = np.add.reduceat(is_copy, [0, len(b)], dtype=int), np.array([len(b), len(held)])
    copies, by_chance = (counts / sizes).tolist()
    leans = closeness > max(_HONEST_CLOSENESS, 0.5 + 3 * error) or bool(
        copies > by_chance + _FEW_COPIES and evidence.of_shares(counts, sizes, 1) > _CLEAR
    )
    detection = detect(Pool(aligned.columns, aligned.cells[2], aligned.cells[1]), rng)
    return Copying(closeness, error, copies, by_chance, detection.auc, detection.error, leans)


def _closeness(columns: list[SharedColumn], a: Array, held: Array, b: Array) -> tuple[float, float]:
    cells, size = np.concatenate([a, held, b[:_MOST_JUDGED]]), len(a)
    codes = np.empty(cells.T.shape, np.int16)
    for column, values, own in zip(columns, cells.T, codes, strict=True):
        real = values[: 2 * size][np.isfinite(values[: 2 * size])]
        if column.is_ordered:
            edges = np.quantile(real, _DECILES) if len(real) else real
            own[:] = np.where(np.isnan(values), -1, edges.searchsorted(values))
        else:
            own[:] = np.unique(values, return_inverse=True)[1]
    judged = np.ascontiguousarray(codes[:, 2 * size :].T)

    def nearest(rows: Array) -> tuple[Array, Array]:
        rows = np.ascontiguousarray(rows)
        found = gather(lambda span: _nearest(judged[span], rows), len(judged), 256)
        return found[:, 0], found[:, 1]

    (to_a, in_a), (to_held, in_held) = map(nearest, np.split(codes[:, : 2 * size], 2, axis=1))
    lead = np.sign(to_held - to_a) / 2
    # Rows of b that have the same nearest row rise and fall together.
    by_row = np.bincount(np.where(lead > 0, in_a, size + in_held), lead)
    return float(0.5 + lead.mean()), float(np.sqrt(by_row @ by_row) / len(lead))


@kernel
def _nearest(judged: Array, rows: Array) -> Array:
    """For each of the judged, its distance to the nearest of (columns, rows), and which that is."""
    found, distances = np.empty((len(judged), 2), np.int64), np.empty(rows.shape[1], np.int16)
    for i in range(len(judged)):
        for n in range(len(distances)):
            distances[n] = 0
        for j in range(len(rows)):
            code, column = judged[i, j], rows[j]
            for n in range(len(distances)):
                distances[n] += column[n] != code
        best = np.int64(2**62)
        for n in range(len(distances)):
            best = np.minimum(best, np.int64(distances[n]) << 32 | n)
        found[i, 0], found[i, 1] = best >> 32, best & 0xFFFFFFFF
    return found
