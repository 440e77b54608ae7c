"""The end of the log, in this process's memory, so that a request never waits for the network."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from itertools import takewhile

_KEPT_SECONDS = 10
"""Models read the tail several times a second. One that misses this much is loaded afresh."""


class Tail:
    def __init__(self, head: int, mark: bytes) -> None:
        self.head = self._floor = head
        self._mark = mark
        self._entries: deque[tuple[int, bytes, float]] = deque()
        self._lock = threading.Lock()

    def end(self) -> tuple[int, bytes]:
        with self._lock:
            return self.head, self._mark

    def read(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        with self._lock:
            later = takewhile(lambda entry: entry[0] > after, reversed(self._entries))
            return self._floor, [(version, body) for version, body, _ in later][::-1]

    def extend(self, entries: Iterable[tuple[int, bytes, bytes]]) -> None:
        """Versions, bodies and marks that follow on from some earlier `end`. Threads may overlap."""
        now = time.monotonic()
        with self._lock:
            for version, body, mark in entries:
                if version > self.head:
                    self._entries.append((version, body, now))
                    self.head, self._mark = version, mark
            while self._entries and self._entries[0][2] < now - _KEPT_SECONDS:
                self._floor = self._entries.popleft()[0]

    def skip(self, floor: int, head: int, mark: bytes) -> None:
        """Start again at `head`, if entries through `floor` were trimmed before they got here."""
        with self._lock:
            if floor > self.head:
                self._entries.clear()
                self.head, self._floor, self._mark = head, head, mark
