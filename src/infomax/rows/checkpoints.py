"""Checkpoints: a record of the sum that each pass over the rows gave.

A seed and those sums decide a fit. So a fit resumes by starting again and being handed the
recorded sums in place of its passes, and no solver needs to know of it.
"""

import hashlib
import io
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.parameters import make_rng
from infomax.core.state import estimator_name, parameters_of
from infomax.progress import announce_once
from infomax.rows.blocks import BLOCK_ROWS, BlockFunction, Combine, Rows, add_totals

_APPLICATION_ID = 0x494D5801
_PROBE_ROWS = 64
_SECONDS_BETWEEN_SAVES = 10


class Checkpoint:
    """What a fit takes its seed and its rows from. This one keeps nothing."""

    def __init__(self, seed: Seed) -> None:
        self.seed = seed

    def watch(self, rows: Rows) -> Rows:
        """The same rows, whose sums are recorded or recalled."""
        return rows


@contextmanager
def resuming(path: FilePath | None, estimator: Any) -> Iterator[Checkpoint]:
    """Keep a checkpoint of the fit inside at `path`, if any, and delete it when the fit ends."""
    if path is None:
        yield Checkpoint(estimator.random_state)
        return
    import sqlite3

    file = Path(path)
    try:
        with closing(sqlite3.connect(file.absolute(), isolation_level=None)) as database:
            journal = _Journal(database, file, estimator)
            try:
                yield journal
            except Exception:
                if not journal.count_passes():  # It would only refuse the corrected data.
                    database.close()
                    file.unlink(missing_ok=True)
                raise
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot be used as a checkpoint ({error}).") from error
    file.unlink(missing_ok=True)


class _Journal(Checkpoint):
    def __init__(self, database: Any, file: Path, estimator: Any) -> None:
        self._database, self._file, self._passes = database, file, itertools.count()
        if not file.stat().st_size:
            database.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION_ID};"
                "CREATE TABLE records (name TEXT PRIMARY KEY, value BLOB); COMMIT"
            )
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ValueError(f"{file} exists and is not a checkpoint. Choose another name.")
        settings = parameters_of(estimator) | {"n_jobs": None}
        self.seed = estimator.random_state
        if not isinstance(self.seed, Integral):
            settings["random_state"] = None
            self.seed = self._first("seed", int(make_rng(self.seed).integers(2**62)))
        self._settings = _digest(estimator_name(estimator), *itertools.chain(*settings.items()))

    def _get(self, name: str) -> Any:
        found = self._database.execute("SELECT value FROM records WHERE name = ?", [name])
        return (found.fetchone() or [None])[0]

    def _put(self, name: str, value: Any) -> None:
        self._database.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", [name, value])

    def _first(self, name: str, value: Any) -> Any:
        """The value that was first recorded under this name."""
        if self._get(name) is None:
            self._put(name, value)
        return self._get(name)

    def count_passes(self) -> int:
        query = "SELECT count(*) FROM records WHERE name LIKE 'pass %'"
        return int(self._database.execute(query).fetchone()[0])

    def watch(self, rows: Rows) -> Rows:
        probe = rows.sample(_PROBE_ROWS, np.random.default_rng(0))
        checksum = rows.reduce(_checksum, np.add, 8 * BLOCK_ROWS)
        job = _digest(self._settings, rows.n_rows, probe, checksum)
        if self._first("job", job) != job:
            raise ValueError(
                f"The checkpoint {self._file} belongs to other data or settings. Restore those to "
                "resume, or delete it to start afresh."
            )
        if begun := self.count_passes():
            announce_once(f"Resuming from {self._file}, which reaches pass {begun:,}.")
        return _WatchedRows(rows, probe, self)

    def sum(
        self, rows: Rows, probe: Array, statistic: Callable[[Array], Any], block_rows: int
    ) -> Any:
        """The next pass's sum, carried on from as much of it as is recorded."""
        # What the statistic gives on a few rows is part of the pass's name, so that a fit which
        # has taken another path, as on another processor, is given no stale sum.
        on_probe = statistic(probe)
        several = isinstance(on_probe, tuple)
        mark = _digest(rows.is_lazy, *on_probe if several else [on_probe])
        name, done, total = f"pass {next(self._passes)} {mark}", 0, None
        if (record := self._get(name)) is not None:
            with np.load(io.BytesIO(record)) as arrays:
                done, *terms = (array[()] for array in arrays.values())
            total = tuple(terms) if several else terms[0]
        if done == rows.n_rows:
            return total
        saved = time.monotonic()
        for end, term in rows.sum_in_stretches(statistic, block_rows, int(done)):
            total = term if total is None else add_totals(total, term)
            if end == rows.n_rows or time.monotonic() - saved >= _SECONDS_BETWEEN_SAVES:
                np.savez(buffer := io.BytesIO(), end, *total if several else [total])
                self._put(name, buffer.getvalue())
                saved = time.monotonic()
        return total


def _checksum(block: Array) -> Array:
    """Each column's bits, added with overflow: exact, wherever the blocks are cut."""
    bits = np.where(np.isnan(block), np.nan, block).astype(np.float64).view(np.uint64)
    return (bits ^ bits >> np.uint64(32)).sum(axis=0)


def _digest(*values: Any) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return digest.hexdigest()


class _WatchedRows(Rows):
    def __init__(self, rows: Rows, probe: Array, journal: _Journal) -> None:
        self._rows, self._probe, self._journal = rows, probe, journal
        self.n_rows, self.dtype, self.is_lazy = rows.n_rows, rows.dtype, rows.is_lazy

    def sum(self, statistic: Callable[[Array], Any], block_rows: int = BLOCK_ROWS) -> Any:
        return self._journal.sum(self._rows, self._probe, statistic, block_rows)

    def reduce(
        self, statistic: Callable[[Array], Any], combine: Combine, block_rows: int = BLOCK_ROWS
    ) -> Any:
        return self._rows.reduce(statistic, combine, block_rows)

    def map(self, function: BlockFunction) -> Rows:
        return _WatchedRows(self._rows.map(function), function(self._probe), self._journal)

    def collect(self, block_rows: int = BLOCK_ROWS) -> Any:
        return self._rows.collect(block_rows)

    def cached(self) -> Rows:
        return _WatchedRows(self._rows.cached(), self._probe, self._journal)

    def take(self, positions: Array) -> Array:
        return self._rows.take(positions)

    def in_order(self) -> Iterator[Array]:
        return self._rows.in_order()
