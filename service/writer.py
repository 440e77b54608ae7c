"""Durable writes for one model: whatever arrives during one disk flush shares the next."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..core.errors import UnavailableError
from .events import warn
from .log import UpdateLog
from .settings import Settings
from .snapshot import SNAPSHOT_FILE

_RETRY_SECONDS = 30


class Writer:
    def __init__(self, log: UpdateLog, folder: Path, model: Path, settings: Settings) -> None:
        self.log, self._folder, self.model, self._settings = log, folder, model, settings
        self._waiting: list[tuple[bytes, asyncio.Future[int]]] = []
        self._flushing: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "onehop-log")
        self._compaction: subprocess.Popen[str] | None = None
        self._next_compaction = 0.0
        self._failing = False

    def write(self, entry: bytes) -> asyncio.Future[int]:
        """Resolves to the entry's graph version once it is on the disk."""
        if len(self._waiting) >= self._settings.max_queue:
            raise UnavailableError("overloaded: too many writes are waiting for the disk; try again")
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, done))
        self._flushing = self._flushing or asyncio.create_task(self._flush())
        return done

    def tend(self) -> None:
        """Compact when the log outgrows the snapshot, so that each byte is rewritten only a few times."""
        if self._compaction:
            if self._compaction.poll() is None:
                return
            _, complaint = self._compaction.communicate()
            if self._compaction.returncode:
                warn("compaction failed", model=self.model.name, reason=complaint.strip()[-300:])
                self._next_compaction = time.monotonic() + _RETRY_SECONDS
            self._compaction = None
        snapshot = self._folder / SNAPSHOT_FILE
        limit = max(self._settings.compact_bytes, snapshot.stat().st_size if snapshot.exists() else 0)
        if self.log.size() > limit and time.monotonic() >= self._next_compaction:
            command = [sys.executable, "-P", "-m", f"{__package__}.compaction", self._folder, self.model]
            self._compaction = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def close(self) -> None:
        if self._compaction:
            self._compaction.kill()  # Safe at any moment: it replaces one file, then runs one transaction.
            self._compaction.communicate()
        self._thread.shutdown()
        self.log.close()

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                last = await loop.run_in_executor(
                    self._thread, self.log.append, [entry for entry, _ in group]
                )
            except Exception as error:
                if not self._failing:
                    warn("writes are refused", model=self.model.name, reason=str(error))
                self._failing = True
                for _, done in group:
                    if not done.cancelled():
                        done.set_exception(error)
            else:
                self._failing = False
                for version, (_, done) in enumerate(group, last - len(group) + 1):
                    if not done.cancelled():
                        done.set_result(version)
        self._flushing = None
