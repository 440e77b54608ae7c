"""The update log: what a server needs of one, and the embedded one on SQLite."""

import mmap
import os
import sqlite3
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from ..core.durable import locked, replace_file, sync
from ..core.errors import OneHopError, UnavailableError

LOG_FORMAT = 1
LOG_FILE = "log.sqlite"


class LogDownError(UnavailableError):
    """The log cannot be used for now, through no fault of a model or a request."""


class UpdateLog(Protocol):
    """Entries under rising numbers, the graph versions, and the snapshot of those that have been trimmed.

    Safe across threads and processes. Only `head`, `recent`, `size` and `trouble` suit the event loop: the
    rest may wait for a disk or a network.
    """

    id: str
    """Tells this log from any other, so that a stamp is never read against the wrong one."""
    snapshot_name: str

    def head(self) -> int:
        """The last version known here. Called on every request, so it must cost next to nothing."""
        ...

    def sync(self) -> None:
        """Bring `head` up to every write that has been acknowledged anywhere."""
        ...

    def trouble(self) -> str | None:
        """Why a write would be refused now, if that is known."""
        ...

    def append(self, entries: Sequence[bytes], first: int = 0) -> int:
        """Store all or none durably, numbered from at least `first`, and return the last one's version."""
        ...

    def read(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        """The version up to which the log has been trimmed, and the later entries past `after`."""
        ...

    def recent(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        """As `read`, from the part of the log that is on this machine."""
        ...

    def trim(self, through: int) -> None: ...

    def size(self) -> int:
        """Roughly the bytes held."""
        ...

    def exported(self) -> int:
        """The version of the latest export."""
        ...

    def mark_exported(self, version: int) -> None: ...

    def snapshot(self) -> Iterator[bytes]:
        """Its lines. Raises OSError or ValueError if they cannot be read."""
        ...

    def save_snapshot(self, through: int, lines: Iterable[bytes]) -> None:
        """Replace it whole and durably, or not at all."""
        ...

    def claim_compaction(self, least: int) -> bool:
        """Whether the caller should compact, the log having outgrown `least` bytes and the snapshot."""
        ...

    def compaction_lock(self, wait: bool) -> AbstractContextManager[None]:
        """Excludes other compactions and exports. Without `wait`, raises BlockingIOError."""
        ...

    def close(self) -> None: ...


class SQLiteLog:
    """The head is mirrored in a mapped file, so that workers notice each other's writes with no query."""

    def __init__(self, folder: Path) -> None:
        self._path, self._head_path = folder / LOG_FILE, folder / "head"
        self._snapshot, self._lock_path = folder / "snapshot.jsonl", folder / "compaction.lock"
        self.snapshot_name = str(self._snapshot)
        self._writing, self._reading = threading.Lock(), threading.Lock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._head_path.open("a+b") as file, locked(self._head_path):
                if os.fstat(file.fileno()).st_size < 8:
                    os.write(file.fileno(), bytes(8))
                self._head = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
                self._writer = self._connect()
                self._create()
                self._head[0] = self._last()
            self._reader = self._connect()
            (self.id,) = self._reader.execute("SELECT id FROM meta").fetchone()
        except (sqlite3.Error, OSError) as error:
            raise OneHopError(
                f"cannot open the update log {self._path}: {error}. --state must name a writable folder."
            ) from error

    def head(self) -> int:
        return self._head[0]

    def sync(self) -> None:
        """Every writer moves the head before it acknowledges."""

    def trouble(self) -> None:
        """A disk's faults show only when it is written."""

    def append(self, entries: Sequence[bytes], first: int = 0) -> int:
        with self._writing, locked(self._head_path):
            with self._transaction():
                first = max(first, self._last() + 1)
                self._writer.executemany("INSERT INTO entries VALUES (?, ?)", enumerate(entries, first))
            last = self._head[0] = first + len(entries) - 1
        return last

    def read(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        # One statement, so that the floor and the entries are of one moment.
        query = (
            "SELECT version, body FROM entries WHERE version > ? "
            "UNION ALL SELECT floor, NULL FROM meta ORDER BY 1"
        )
        with self._reading:
            (floor, _), *entries = self._reader.execute(query, (after,)).fetchall()
        return floor, entries

    recent = read

    def trim(self, through: int) -> None:
        with self._writing, locked(self._head_path), self._transaction():
            self._writer.execute("DELETE FROM entries WHERE version <= ?", (through,))
            self._writer.execute("UPDATE meta SET floor = max(floor, ?)", (through,))

    def size(self) -> int:
        return self._value(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )

    def exported(self) -> int:
        return self._value("SELECT exported FROM meta")

    def mark_exported(self, version: int) -> None:
        with self._writing, locked(self._head_path), self._transaction():
            self._writer.execute("UPDATE meta SET exported = max(exported, ?)", (version,))

    def snapshot(self) -> Iterator[bytes]:
        with self._snapshot.open("rb") as file:
            yield from file

    def save_snapshot(self, through: int, lines: Iterable[bytes]) -> None:
        replace_file(self._snapshot, lines)

    def claim_compaction(self, least: int) -> bool:
        return self.size() > max(least, self._snapshot.stat().st_size if self._snapshot.exists() else 0)

    def compaction_lock(self, wait: bool) -> AbstractContextManager[None]:
        self._lock_path.touch()
        return locked(self._lock_path, wait)

    def close(self) -> None:
        with self._writing, self._reading:
            self._reader.close()
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        for setting in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "journal_size_limit=8388608"):
            connection.execute(f"PRAGMA {setting}")
        return connection

    def _create(self) -> None:
        (found,) = self._writer.execute("PRAGMA user_version").fetchone()
        if found == 0:
            with self._transaction():
                self._writer.execute("CREATE TABLE entries (version INTEGER PRIMARY KEY, body BLOB NOT NULL)")
                self._writer.execute("CREATE TABLE meta (id TEXT, floor INTEGER, exported INTEGER)")
                self._writer.execute("INSERT INTO meta VALUES (?, 0, 0)", (uuid.uuid4().hex[:16],))
                self._writer.execute(f"PRAGMA user_version = {LOG_FORMAT}")
            sync(self._path.parent.parent)
        elif found != LOG_FORMAT:
            self._writer.close()
            raise OneHopError(
                f"{self._path} is of format {found}, and this OneHop reads {LOG_FORMAT}. Upgrade it."
            )

    def _last(self) -> int:
        query = "SELECT coalesce((SELECT max(version) FROM entries), floor) FROM meta"
        return self._writer.execute(query).fetchone()[0]

    def _value(self, query: str) -> int:
        with self._reading:
            return self._reader.execute(query).fetchall()[0][0]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.OperationalError as error:
            raise UnavailableError(
                f"the update log cannot be written ({error}), so nothing was changed. Is the disk full?"
            ) from error
