"""Numbers in shared memory: each worker adds to its own, and any worker can read them all.

prometheus-client's own multi-process counters take a lock and pack a value on each increment, which would be
a tenth of a request's time.
"""

import multiprocessing
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from ..core.durable import locked

Key = tuple[str, ...]
_CELLS = 1 << 14
_SEGMENT = _CELLS * 64
_OWNER, _KEY_BYTES, _SPILL, _FIRST = range(4)


def shared_memory(workers: int) -> Any:
    """Made before the workers, and handed to each. A replacement may start before its forerunner ends."""
    return multiprocessing.RawArray("B", _SEGMENT * (workers if workers == 1 else 2 * workers))


class _Segment:
    """A worker's cells, then the keys of those in use, as JSON lines."""

    def __init__(self, memory: memoryview) -> None:
        self.cells, self.text = memory[: _CELLS * 8].cast("d"), memory[_CELLS * 8 :]

    def keys(self) -> dict[Key, int]:
        lines = bytes(self.text[: int(self.cells[_KEY_BYTES])]).splitlines()
        return {tuple(orjson.loads(line)): cell for cell, line in enumerate(lines, _FIRST)}

    def alive(self) -> bool:
        owner = int(self.cells[_OWNER])
        try:
            return owner > 0 and os.kill(owner, 0) is None
        except OSError:
            return False


class Counters(dict[Key, int]):
    """`counters.cells[counters[key]] += 1`, from the event loop only."""

    def __init__(self, memory: Any, lock: Path) -> None:
        view = memoryview(memory).cast("B")
        self._segments = [_Segment(view[at : at + _SEGMENT]) for at in range(0, len(view), _SEGMENT)]
        with locked(lock):
            # A worker that replaces a dead one takes over its counts.
            self._own = next(segment for segment in self._segments if not segment.alive())
            self._own.cells[_OWNER] = os.getpid()
        self.cells = self._own.cells
        super().__init__(self._own.keys())

    def __missing__(self, key: Key) -> int:
        line, start = orjson.dumps(key) + b"\n", int(self.cells[_KEY_BYTES])
        if _FIRST + len(self) >= _CELLS or start + len(line) > len(self._own.text):
            return _SPILL
        self._own.text[start : start + len(line)] = line
        self.cells[_KEY_BYTES] = start + len(line)
        self[key] = _FIRST + len(self)
        return self[key]

    def everyone(self) -> Iterator[tuple[Key, float, bool]]:
        """Each worker's values, and whether that worker still runs."""
        for segment in self._segments:
            alive = segment.alive()
            yield from ((key, segment.cells[cell], alive) for key, cell in segment.keys().items())
