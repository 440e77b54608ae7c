"""The update log on a stream. A thread follows it, and requests read only what that thread has brought."""

import os
import socket
import threading
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import redis

from ...core.errors import OneHopError
from ..events import logger, note, warn
from ..log import LogDownError
from . import layout
from .server import Server, connect
from .tail import Tail

_PAGE = 512
_CHUNK_BYTES = 1 << 20
_PAUSE = 0.25
_AUDIT_SECONDS = 5
_LEASE_SECONDS = 15
_CLAIM_SECONDS = _DISPUTE_SECONDS = 5
_STAGING_SECONDS = 120
_RETRIES = 2
_BYTES_IN_A_TIMEOUT = 4 << 20


class _Stored(NamedTuple):
    version: int
    body: bytes
    mark: bytes
    previous: int
    after: bytes


class _LossError(LogDownError):
    """The server lacks writes that this process has seen."""


class RedisLog:
    def __init__(self, server: Server, model: str, follow: bool) -> None:
        """Opens a log that exists. One that does not `follow` learns of others' writes only in `sync`."""
        self._server, self._model, self._timeout = server, model, server.address.timeout
        self.snapshot_name = f"{self._key('snapshot')} at {server.address}"
        self._outage: str | None = None
        self._weakness: str | None = None
        self._lease = ""
        self._closed = threading.Event()
        _, meta = self._fetch(None)
        if self._dispute:
            raise LogDownError(f"the log server {server.address} cannot be used: {self._dispute}")
        where = f"{self._key('meta')} at {server.address}"
        if not meta:
            raise OneHopError(f"{where} is missing, though the log is there. Restore the server's backup.")
        if (found := int(meta[b"format"])) != layout.LAYOUT_FORMAT:
            raise OneHopError(
                f"{where} is of format {found}, and this OneHop reads {layout.LAYOUT_FORMAT}. Upgrade it."
            )
        self.id, self._meta = meta[b"id"].decode(), meta
        self._tail = Tail(int(meta[b"head"]), meta[b"mark"])
        self._following = follow
        if follow:
            threading.Thread(target=self._follow, name="onehop-follow", daemon=True).start()

    def head(self) -> int:
        return self._tail.head

    def recent(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        return self._tail.read(after)

    def trouble(self) -> str | None:
        return self._outage or self._weakness or self._dispute

    def size(self) -> int:
        meta = self._meta
        return int(meta[b"written"]) - int(meta[b"trimmed"])

    def sync(self) -> None:
        self._sync()

    def append(self, entries: Sequence[bytes], first: int = 0) -> int:
        if trouble := self.trouble():
            raise LogDownError(f"nothing was changed: {trouble}")
        # The token makes a retry harmless. The deadline keeps a write that was given up on from landing
        # later, over one that was acknowledged meanwhile.
        patience = self._timeout * (1 + sum(map(len, entries)) // _BYTES_IN_A_TIMEOUT)
        token, deadline = _token(), time.monotonic() + self._clock + patience
        arguments = (token, first, deadline, int(3000 * patience), *entries)
        last, *followed = self._run(layout.APPEND, *arguments, extra=f"receipt:{token}", patience=patience)
        if tuple(followed) == self._tail.end():
            numbered = enumerate(entries, last - len(entries) + 1)
            self._tail.extend((version, body, token.encode()) for version, body in numbered)
        elif self._tail.head < last:
            with suppress(LogDownError):  # The write is durable, and must be acknowledged.
                self._sync()
        return last

    def read(self, after: int) -> tuple[int, list[tuple[int, bytes]]]:
        end, found, reached = int(self._sync()[b"head"]), [], after
        with self._asking() as client:
            while reached < end and (page := client.xrange(self._key("log"), reached + 1, end, _PAGE)):
                found += _decoded(page)
                reached = found[-1].version
        # The floor is read last, so that it covers whatever was trimmed between pages.
        floor = int(self._sync()[b"floor"])
        found = [entry for entry in found if entry.version > floor]
        self._check_whole(found, max(after, floor), end)
        return floor, [(entry.version, entry.body) for entry in found]

    def trim(self, through: int) -> None:
        self._run(layout.TRIM, through)

    def exported(self) -> int:
        return int(self._sync()[b"exported"])

    def mark_exported(self, version: int) -> None:
        self._run(layout.MARK_EXPORTED, version)

    def snapshot(self) -> Iterator[bytes]:
        chunks: list[bytes] = []
        with self._asking() as client:
            token = client.hget(self._key("meta"), "snapshot")
            while True:
                # Not a transaction, which a full server would refuse. The token is read after the chunk.
                both = client.pipeline(transaction=False).lindex(self._key("snapshot"), len(chunks))
                chunk, current = both.hget(self._key("meta"), "snapshot").execute()
                if current != token:
                    token, chunks = current, []  # It was replaced meanwhile.
                elif chunk is None:
                    break
                else:
                    chunks.append(chunk)
        for chunk in chunks:
            try:
                yield from zlib.decompress(chunk).splitlines()
            except zlib.error as error:
                raise ValueError(str(error)) from error

    def save_snapshot(self, through: int, lines: Iterable[bytes]) -> None:
        token, size, chunks = _token(), 0, 0
        staged = self._key(f"staged:{token}")
        try:
            for chunk in _chunked(lines):
                with self._asking() as client:
                    both = client.pipeline().rpush(staged, zlib.compress(chunk, 1))
                    both.expire(staged, _STAGING_SECONDS).execute()
                size, chunks = size + len(chunk), chunks + 1
            self._run(layout.PUBLISH, token, through, size, chunks, extra=f"staged:{token}")
        except LogDownError:
            # If this is what filled the server, it would keep writes out until it expired.
            with suppress(redis.RedisError):
                self._server.client.delete(staged)
            raise

    def claim_compaction(self, least: int) -> bool:
        if self.trouble() or self.size() <= max(least, int(self._meta[b"snapshot_bytes"])):
            return False
        # Every worker of every replica gets here within a second, and one process is enough.
        with self._asking() as client:
            busy = client.exists(self._key("lock"))
            return not busy and bool(client.set(self._key("claim"), 1, nx=True, ex=_CLAIM_SECONDS))

    @contextmanager
    def compaction_lock(self, wait: bool) -> Iterator[None]:
        """A lease, which lapses if its holder dies. The scripts refuse a holder whose lease has lapsed."""
        token, done = _token(), threading.Event()
        with self._asking() as client:
            lock = client.lock(self._key("lock"), timeout=_LEASE_SECONDS, thread_local=False)
            acquired = lock.acquire(blocking=wait, token=token)
        if not acquired:
            raise BlockingIOError

        def renew() -> None:
            while not done.wait(_LEASE_SECONDS / 5):
                with suppress(redis.RedisError):
                    lock.reacquire()

        threading.Thread(target=renew, name="onehop-lease", daemon=True).start()
        self._lease = token
        try:
            yield
        finally:
            self._lease = ""
            done.set()
            with suppress(redis.RedisError):
                lock.release()

    def close(self) -> None:
        self._closed.set()

    def _key(self, part: str) -> str:
        return layout.key(self._server.address.prefix, self._model, part)

    @contextmanager
    def _asking(self, outcome: str = "", server: Server | None = None) -> Iterator[Any]:
        """Fails at once during an outage, which only the following thread keeps testing."""
        if outage := self._outage:
            raise LogDownError(outage)
        with (server or self._server).asking(outcome) as client:
            try:
                yield client
            except redis.TimeoutError:
                if self._following:
                    self._set_outage(f"the log server {self._server.address} does not answer.")
                raise

    def _run(self, script: str, *arguments: Any, extra: str = "meta", patience: float = 0) -> list[Any]:
        """An append has its own `patience`, and is sent again if its connection breaks."""
        server = connect(replace(self._server.address, timeout=patience or self._timeout))
        keys = [self._key(part) for part in (*layout.SCRIPT_KEYS, extra)]
        guards = (self.id, self._tail.head, self._lease)
        with self._asking(" The change may or may not have been stored.", server) as client:
            for _ in range(_RETRIES if patience else 0):
                with suppress(redis.ConnectionError):
                    return self._accepted(client.register_script(script)(keys, [*guards, *arguments]))
            return self._accepted(client.register_script(script)(keys, [*guards, *arguments]))

    def _accepted(self, answer: bytes | list[Any]) -> list[Any]:
        if isinstance(answer, bytes):
            raise LogDownError(f"the log server {self._server.address} refused the change: {answer.decode()}")
        return answer

    def _fetch(self, after: int | None, wait: bool = False) -> tuple[list[_Stored], dict[bytes, bytes]]:
        """In one round trip, a page of entries and then the state of the log."""
        asked = self._server.client.pipeline(transaction=False)
        if after is not None:
            patience = int(min(500, 250 * self._timeout)) if wait else None
            asked.xread({self._key("log"): f"{after}-0"}, _PAGE, patience)
        with self._server.asking():
            *streams, meta, dispute, now = (
                asked.hgetall(self._key("meta")).get(self._key("dispute")).time().execute()
            )
        self._clock: float = now[0] + now[1] / 1e6 - time.monotonic()
        self._dispute: str | None = dispute and dispute.decode()
        return _decoded(streams[0][0][1] if streams and streams[0] else []), meta

    def _pull(self, wait: bool = False) -> dict[bytes, bytes]:
        """Bring a page into the tail, once it is seen to continue the history that is already there."""
        head, mark = self._tail.end()
        page, meta = self._fetch(head, wait)
        if meta.get(b"id", b"").decode() != self.id:
            raise self._loss(head, "another log" if meta else "no log")
        found, floor = int(meta[b"head"]), int(meta[b"floor"])
        if found < head:
            raise self._loss(head, f"graph version {found}")
        if floor > head:
            self._tail.skip(floor, found, meta[b"mark"])
        elif (page and page[0].after != mark) or (found == head and meta[b"mark"] != mark):
            raise self._loss(head, "other writes under the same numbers")
        else:
            self._check_whole(page, head, head)
            self._tail.extend((entry.version, entry.body, entry.mark) for entry in page)
        self._meta = meta
        return meta

    def _sync(self) -> dict[bytes, bytes]:
        if outage := self._outage:
            raise LogDownError(outage)
        meta = self._pull()
        target = int(meta[b"head"])
        while (before := self._tail.head) < target:
            meta = self._pull()
            if self._tail.head == before:
                raise self._loss(target, f"no entries after {before}")
        return meta

    def _check_whole(self, entries: list[_Stored], after: int, through: int) -> None:
        """Something other than OneHop may have trimmed or deleted entries."""
        for entry in entries:
            if entry.previous > after:
                raise self._loss(entry.previous, f"a gap after {after}")
            after = entry.version
        if after < through:
            raise self._loss(through, f"no entries after {after}")

    def _loss(self, head: int, found: str) -> _LossError:
        return _LossError(
            f"the log server {self._server.address} has lost acknowledged writes to {self._model}: found "
            f"{found}, expected graph version {head} of log {self.id}. Restore its data or, to accept the "
            f"loss, stop every replica for {_DISPUTE_SECONDS} s."
        )

    def _follow(self) -> None:
        audited = 0.0
        while not self._closed.is_set():
            try:
                interval = _PAUSE if self._weakness else _AUDIT_SECONDS
                if self._outage or time.monotonic() > audited + interval:
                    self._audit()
                    audited = time.monotonic()
                self._pull(wait=not self._outage)
                self._set_outage(None)
            except _LossError as error:
                self._set_outage(str(error))
                # So that a replica that never saw those writes neither starts nor reuses their numbers.
                claim = f"process {os.getpid()} on {socket.gethostname()} reports that {error}"
                with suppress(redis.RedisError):
                    self._server.client.set(self._key("dispute"), claim, ex=_DISPUTE_SECONDS)
            except LogDownError as error:
                self._set_outage(str(error))
            except Exception:
                if not self._outage:
                    logger.exception("the update log could not be followed")
                self._set_outage("the update log could not be followed; the server's log has the cause.")
            if self._outage:
                self._closed.wait(_PAUSE)

    def _audit(self) -> None:
        before, self._weakness = self._weakness, self._server.weakness()
        if self._weakness and self._weakness != before:
            warn("writes are refused; reads go on", model=self._model, reason=self._weakness)
        elif before and not self._weakness:
            note("writes are taken again", model=self._model)

    def _set_outage(self, reason: str | None) -> None:
        before, self._outage = self._outage, reason
        if reason and reason != before and not self._closed.is_set():
            warn("the log is out of reach; reads go on", model=self._model, reason=reason)
        elif before and not reason:
            note("the log is back", model=self._model, graph_version=self.head())


def _token() -> str:
    return uuid.uuid4().hex[:16]


def _decoded(page: list[Any]) -> list[_Stored]:
    return [
        _Stored(int(id[:-2]), fields[b"body"], fields[b"mark"], int(fields[b"previous"]), fields[b"after"])
        for id, fields in page
    ]


def _chunked(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
