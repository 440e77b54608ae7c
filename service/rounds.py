"""Slow work that callers share: whatever arrives during one round is done together in the next."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from ..core.errors import UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Rounds(Generic[Item, Result]):
    def __init__(self, work: Callable[[list[Item]], Iterable[Result]], max_queue: int) -> None:
        """`work` runs in a thread, and gives one result for each item."""
        self._work, self._max_queue = work, max_queue
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._running: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "onehop-log")

    def join(self, item: Item) -> asyncio.Future[Result]:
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
            group, self._waiting = self._waiting, []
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
