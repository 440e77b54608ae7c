"""One server process's parts, and their upkeep."""

import asyncio
import multiprocessing
import signal
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ..core.contract import Limits
from ..core.errors import OneHopError
from .access import Access
from .address import locate
from .counters import Counters, shared_memory
from .desk import Desk
from .events import logger, warn
from .metrics import Metrics
from .registry import Registry
from .settings import Settings

_TICK = 0.25
_TICKS_PER_SCAN = 4


class Worker:
    def __init__(self, settings: Settings, memory: Any = None) -> None:
        """`memory` is the `shared_memory` that this worker's metrics share with its siblings'."""
        self.settings, self.access = settings, Access(settings)
        self.limits = Limits(settings.max_batch, settings.max_neighbors)
        self.registry = Registry(settings)
        self.metrics = None
        if settings.metrics:
            place = locate(settings.state)
            lock = place if isinstance(place, Path) else Path(tempfile.gettempdir())
            counters = Counters(shared_memory(1) if memory is None else memory, lock)
            self.metrics = Metrics(counters, self.registry)
        self.desk = Desk(self.registry, self.metrics, settings.max_queue)
        self._complaint: str | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.desk.loop = asyncio.get_running_loop()
        upkeep = asyncio.create_task(self._keep_up())
        try:
            yield
        finally:
            upkeep.cancel()
            self.desk.close()
            self.registry.close()

    async def _keep_up(self) -> None:
        scan: asyncio.Future[None] | None = None
        parent = multiprocessing.parent_process() if self.settings.workers > 1 else None
        for tick in count(1):
            await asyncio.sleep(_TICK)
            if parent and not parent.is_alive():
                signal.raise_signal(signal.SIGTERM)
            if tick % _TICKS_PER_SCAN == 0 and (scan is None or scan.done()):
                scan = self.desk.loop.run_in_executor(None, self._scan)
            self.registry.catch_up()
            if self.metrics:
                self.metrics.report_progress()

    def _scan(self) -> None:
        try:
            self.registry.refresh()
            self._complaint = None
        except (OneHopError, OSError) as error:
            if self._complaint != str(error):
                warn("the repository could not be read; serving goes on", reason=str(error))
            self._complaint = str(error)
        except Exception:
            logger.exception("the repository could not be read; serving goes on")
