"""Slow work that callers share: whatever arrives during one round is done together in the next."""

import asyncio
from bisect import bisect
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Generic, TypeVar

from ..core.errors import UnavailableError

Result = TypeVar("Result")
_ROUND_BYTES = 4 << 20
"""So that a crowd of large writes takes more rounds, and not one that outlasts a timeout."""


class Rounds(Generic[Result]):
    def __init__(self, work: Callable[[list[bytes]], Iterable[Result]], max_queue: int) -> None:
        """`work` runs in a thread, and gives one result for each item."""
        self._work, self._max_queue = work, max_queue
        self._waiting: list[tuple[bytes, asyncio.Future[Result]]] = []
        self._running: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "onehop-log")

    def join(self, item: bytes = b"") -> asyncio.Future[Result]:
        if len(self._waiting) >= self._max_queue:
            raise UnavailableError("overloaded: too many requests are waiting for the update log; try again")
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((item, done))
        self._running = self._running or asyncio.create_task(self._run())
        return done

    def close(self) -> None:
        self._thread.shutdown()

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            taken = max(1, bisect(list(accumulate(len(item) for item, _ in self._waiting)), _ROUND_BYTES))
            group, self._waiting = self._waiting[:taken], self._waiting[taken:]
            try:
                results = await loop.run_in_executor(self._thread, self._work, [item for item, _ in group])
            except Exception as error:
                for _, done in group:
                    if not done.cancelled():
                        done.set_exception(error)
            else:
                for result, (_, done) in zip(results, group, strict=True):
                    if not done.cancelled():
                        done.set_result(result)
        self._running = None
