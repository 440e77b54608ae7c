"""A Predictor that follows the update log."""

import threading
import time
from collections.abc import Iterator

import orjson

from ..core.entries import Entry
from ..core.errors import UnavailableError
from ..core.predictor import Predictor
from ..core.stamp import Stamp
from .log import UpdateLog
from .snapshot import history


class LiveModel:
    def __init__(self, predictor: Predictor, log: UpdateLog | None) -> None:
        log = None if predictor.whole_graphs else log
        self.predictor, self._log = predictor, log
        self.graph_version = 0
        self.last_named = time.monotonic()
        """When a request last asked for this version by number."""
        self.lost = False
        """The log was trimmed past this model, which must now be loaded afresh."""
        self._lock = threading.Lock()
        if log is None:
            return
        if (included := predictor.manifest.includes) and included.log == log.id:
            self.graph_version = included.graph_version
        predictor.updater.apply(self._replay(log))
        while log.recent(self.graph_version)[0] > self.graph_version:  # The replay took a long time.
            self._apply(*log.read(self.graph_version))
        predictor.stamp = Stamp(log=log.id, graph_version=self.graph_version)

    def catch_up(self) -> None:
        """Apply every write that has reached this machine."""
        if self._log is None or self._log.head() <= self.graph_version:
            return
        with self._lock:
            self._apply(*self._log.recent(self.graph_version))

    def _apply(self, floor: int, entries: list[tuple[int, bytes]]) -> None:
        if floor > self.graph_version:
            self.lost = True
            raise UnavailableError("this worker fell behind the update log and is reloading; try again")
        if entries:
            self.predictor.updater.apply(orjson.loads(body) for _, body in entries)
            self.graph_version = entries[-1][0]

    def _replay(self, log: UpdateLog) -> Iterator[Entry]:
        for version, entry, _ in history(log, self.graph_version):
            self.graph_version = version
            yield entry
