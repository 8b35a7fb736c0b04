"""Dask: parts that stay on their workers, and work sent to a scheduler.

This module is imported only when a caller has brought a Dask collection or a scheduler's address.
"""

import functools
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from infomax.core.aliases import Array
from infomax.core.extras import require
from infomax.core.parallel import alone
from infomax.progress import announce_once
from infomax.rows.blocks import MEMORY_BYTES, Combine
from infomax.rows.partitions import Partitions, Place, Spread, Work, no_rows, work_on

_FAN_IN = 16
_CONNECT_SECONDS = 10


class DaskPartitions(Partitions):
    """The chunks of a Dask array, or the partitions of a Dask data frame."""

    is_lazy = True

    def __init__(self, table: Any, lengths: list[int] | None = None) -> None:
        if table.ndim != 2:
            raise ValueError(
                f"A table has 2 dimensions, and this has {table.ndim}. Make each row one sample."
            )
        if isinstance(table, da.Array):
            if np.isnan(table.shape[1]):
                raise ValueError("The number of columns is unknown. Call compute_chunk_sizes().")
            table = table.rechunk({1: -1})
            self.template = np.empty((0, table.shape[1]), table.dtype)
            lengths = None if np.isnan(table.shape[0]) else list(table.chunks[0])
        else:
            self.template = require("dask.dataframe.utils", "dask").make_meta(table)
        self._table, self._lengths = table, lengths

    @functools.cached_property
    def _parts(self) -> list[Any]:
        parts = self._table.to_delayed()
        return parts if isinstance(parts, list) else list(parts.ravel())

    def _places(self) -> list[Place]:
        if self._lengths is None:
            return [Place(number, None) for number in range(len(self._parts))]
        starts = itertools.accumulate(self._lengths[:-1], initial=0)
        return list(itertools.starmap(Place, enumerate(starts)))

    def _tasks(self, work: Work, numbers: Iterable[int], empty: Any = None) -> list[Any]:
        packed, places, run = _packed((work, empty)), self._places(), dask.delayed(_visit_part)
        return [run(packed, self._parts[number], *places[number]) for number in numbers]

    def count(self) -> int:
        if self._lengths is None:
            self._lengths = list(dask.compute(*map(dask.delayed(len), self._parts)))
        return sum(self._lengths)

    def select(self, names: Sequence[Any]) -> "DaskPartitions":
        return DaskPartitions(self._table[list(names)], self._lengths)

    def each(self, work: Work) -> Iterator[Any]:
        if not self.count():
            raise no_rows()
        results = (task.compute() for task in self._tasks(work, range(len(self._parts))))
        return (result for result in results if result is not None)

    def fold(self, work: Work, combine: Combine, positions: Array | None = None) -> Any:
        numbers: Iterable[int] = range(len(self._parts))
        if positions is not None and self._lengths is not None:
            numbers = np.unique(np.searchsorted(np.cumsum(self._lengths), positions, "right"))
        tasks = self._tasks(work, numbers)
        # The tree's shape is fixed, so the sum does not depend on which worker ran what.
        packed, merge = _packed(combine), dask.delayed(_merge)
        while len(tasks) > _FAN_IN:
            starts = range(0, len(tasks), _FAN_IN)
            tasks = [merge(packed, *tasks[start : start + _FAN_IN]) for start in starts]
        result = merge(packed, *tasks).compute()
        if result is None:
            raise no_rows()
        return result

    def apply(self, function: Callable[[Any], Any], example: Any) -> Any:
        empty = example[:0]
        tasks = self._tasks(lambda part, _: function(part), range(len(self._parts)), empty)
        if not isinstance(example, np.ndarray):
            return require("dask.dataframe", "dask").from_delayed(tasks, empty, verify_meta=False)
        lengths: list[Any] = self._lengths or [np.nan] * len(tasks)
        chunks = [
            da.from_delayed(task, (length, *empty.shape[1:]), meta=empty)
            for task, length in zip(tasks, lengths, strict=True)
        ]
        return da.concatenate(chunks)

    def keep(self, function: Callable[[Any], Array], example: Array) -> "DaskPartitions | None":
        if self.count() * example.nbytes > _room():
            return None
        return DaskPartitions(self.apply(function, example).persist())


def _room() -> float:
    """The bytes that may be held between passes: a third of the workers' memory."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        return MEMORY_BYTES
    return sum(worker["memory_limit"] or MEMORY_BYTES for worker in _workers(client)) / 3


def _workers(client: Any) -> list[dict[str, Any]]:
    return list(client.sync(client.scheduler.identity)["workers"].values())


def _packed(value: Any) -> Any:
    """One node of the graph, which travels to each worker once and which Dask does not search."""
    return dask.delayed(cloudpickle.dumps(value), traverse=False)


def _visit_part(packed: bytes, part: Any, number: int, first_row: int | None) -> Any:
    work, empty = pickle.loads(packed)
    with alone():
        return work_on(work, part, Place(number, first_row)) if len(part) else empty


def _merge(packed: bytes, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return functools.reduce(pickle.loads(packed), present) if present else None


@contextmanager
def connect(address: str) -> Iterator[Spread]:
    """Yield a `map` that runs on the scheduler's workers, a few items ahead of its reader."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786."
        ) from error

    def spread(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        if not (slots := sum(worker["nthreads"] for worker in _workers(client))):
            announce_once(f"Waiting for a worker to join {address}.")
        packed = client.submit(bytes, cloudpickle.dumps(work), pure=False)
        running: deque[Any] = deque()
        try:
            for item in items:
                running.append(client.submit(_run, packed, cloudpickle.dumps(item), pure=False))
                if len(running) > 2 * max(slots, 1):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OSError(f"The cluster at {address} could not finish the job: {error}") from error

    with client:
        yield spread


def _run(work: bytes, item: bytes) -> Any:
    with alone():
        return pickle.loads(work)(pickle.loads(item))
