"""The bounded queue between a lane's reader and the stages that follow the workers."""

import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

from streamproc.runtime.calls import Stopped

T = TypeVar("T")


class Window(Generic[T]):
    """First in, first out, and full at `most_items`, `most_bytes` or an age of `most_seconds`."""

    def __init__(self, most_items: int, most_bytes: Callable[[], int], most_seconds: float) -> None:
        self._most_items, self._most_bytes = most_items, most_bytes
        self._most_seconds = most_seconds
        self._entries: deque[tuple[T, int, float]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: T, nbytes: int = 0) -> None:
        """Add `item`, then wait until there is room for another."""
        with self._changed:
            self._entries.append((item, nbytes, monotonic()))
            self._bytes += nbytes
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or not self._is_full())
            if self._closed:
                raise Stopped

    def get(self) -> T:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._entries)
            if self._closed:
                raise Stopped
            item, nbytes, _ = self._entries.popleft()
            self._bytes -= nbytes
            self._changed.notify_all()
            return item

    def close(self) -> None:
        """Make every `put` and `get`, waiting or later, raise `Stopped`."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _is_full(self) -> bool:
        if self._entries and monotonic() - self._entries[0][2] > self._most_seconds:
            return True
        return len(self._entries) >= self._most_items or self._bytes >= self._most_bytes()
