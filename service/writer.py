"""One model's log, as the event loop uses it: whatever arrives during one flush shares the next."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from .events import warn
from .log import LogDownError, UpdateLog
from .rounds import Rounds
from .settings import Settings

_RETRY_SECONDS = 30


class Writer:
    def __init__(self, log: UpdateLog, model: Path, settings: Settings) -> None:
        self.log, self.model, self._settings = log, model, settings
        self._appends = Rounds(self._append, settings.max_queue)
        self._syncs = Rounds(self._sync, settings.max_queue)
        self._compaction: subprocess.Popen[str] | None = None
        self._next_compaction = 0.0
        self._failing = False

    def write(self, entry: bytes) -> asyncio.Future[int]:
        """Resolves to the entry's graph version once it is on the disk."""
        return self._appends.join(entry)

    def sync(self) -> asyncio.Future[None]:
        """Resolves once every write that was acknowledged before the call has reached this machine."""
        return self._syncs.join()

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
        if time.monotonic() < self._next_compaction:
            return
        with suppress(LogDownError):
            if self.log.claim_compaction(self._settings.compact_bytes):
                self._compaction = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.compaction", self.model],
                    # Not an argument, since anyone can list those and this may hold a password.
                    env=os.environ | {"ONEHOP_STATE": str(self._settings.state)},
                    stderr=subprocess.PIPE,
                    text=True,
                )

    def close(self) -> None:
        if self._compaction:
            self._compaction.kill()  # Safe at any moment: it replaces the snapshot whole, and then trims.
            self._compaction.communicate()
        self._appends.close()
        self._syncs.close()
        self.log.close()

    def _append(self, entries: list[bytes]) -> range:
        try:
            last = self.log.append(entries)
        except Exception as error:
            if not self._failing:
                warn("writes are refused", model=self.model.name, reason=str(error))
            self._failing = True
            raise
        self._failing = False
        return range(last - len(entries) + 1, last + 1)

    def _sync(self, callers: list[bytes]) -> list[None]:
        self.log.sync()
        return [None] * len(callers)
