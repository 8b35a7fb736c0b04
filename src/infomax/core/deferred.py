"""Fitted state that is worked out only when something first needs it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Deferred(Sequence[T]):
    """The list that `make` returns, which must be the same whenever it is called.

    A copy, a pickle or a model file gets the list, and never the rows that `make` holds.
    """

    def __init__(self, make: Callable[[], list[T]]) -> None:
        self._held: Callable[[], list[T]] | list[T] = make
        self._lock = threading.Lock()

    def _items(self) -> list[T]:
        with self._lock:
            if not isinstance(self._held, list):
                self._held = self._held()
            return self._held

    def __getitem__(self, place: Any) -> Any:
        return self._items()[place]

    def __len__(self) -> int:
        return len(self._items())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._items(),)
