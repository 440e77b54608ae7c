"""A fixed number of keep-alive HTTP connections, each with at most one request in flight."""

import asyncio
import ssl
from collections import deque
from collections.abc import Callable
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from .target import Target

# Outcomes other than an HTTP status.
TIMED_OUT, NOT_SENT, CLOSED, NOT_HTTP = -1, -2, -3, -4

RECONNECT_PAUSE_S = 0.1

Finish = Callable[[int, int, bytes], None]  # request number, outcome, first bytes of the answer


class Connection(asyncio.Protocol):
    def __init__(self, idle: "deque[Connection]", finish: Finish) -> None:
        self.request: int | None = None
        self.sent_at = 0.0
        self.answered = False
        self.lost = asyncio.Event()
        self._idle = idle
        self._finish = finish
        self._parser = HttpResponseParser(self)  # pyright: ignore[reportArgumentType]
        self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._idle.append(self)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._body = data
            self.drop(NOT_HTTP)

    def on_body(self, body: bytes) -> None:
        self._body = self._body or body

    def on_message_complete(self) -> None:
        if self.request is None:  # unasked for, such as a 408 on an idle connection
            self.drop(CLOSED)
            return
        self.answered = True
        if self._parser.should_keep_alive():
            self._idle.append(self)
        else:
            self.transport.abort()
        self._end(self._parser.get_status_code())

    def connection_lost(self, exc: Exception | None) -> None:
        self.drop(CLOSED)
        self.lost.set()

    def drop(self, outcome: int) -> None:
        """Close the connection, and give `outcome` to its request if it has one."""
        self.transport.abort()
        if self in self._idle:
            self._idle.remove(self)
        self._end(outcome)

    def _end(self, outcome: int) -> None:
        request, body = self.request, self._body
        self.request, self._body = None, b""
        if request is not None:
            self._finish(request, outcome, body)


class Pool:
    """Opens every connection before the clock starts, and reopens those that are lost.

    `idle` is used first in, first out, which spreads the load over the server's workers.
    """

    def __init__(self, target: Target, size: int, timeout_s: float, finish: Finish) -> None:
        self.idle: deque[Connection] = deque()
        self.open: set[Connection] = set()
        self.last_error = ""
        self._target = target
        self._address = target.host
        self._tls = ssl.create_default_context() if target.tls else None
        self._size = size
        self._timeout_s = timeout_s
        self._finish = finish
        self._keepers: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> None:
        try:
            first = await self._connect()
            self._address = first.transport.get_extra_info("peername")[0]  # resolve the name once
            others = await asyncio.gather(*(self._connect() for _ in range(self._size - 1)))
        except OSError as error:
            await self.__aexit__()
            raise self._target.unreachable(error) from None
        self._keepers = [asyncio.create_task(self._keep(connection)) for connection in [first, *others]]

    async def __aexit__(self, *_: object) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        self.idle.clear()
        for connection in self.open:
            connection.transport.abort()

    async def _connect(self) -> Connection:
        # Connecting may have to wait for a retransmitted SYN, whatever the time-out of requests is.
        async with asyncio.timeout(max(self._timeout_s, 5)):
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: Connection(self.idle, self._finish),
                self._address,
                self._target.port,
                ssl=self._tls,
                server_hostname=self._target.host if self._tls else None,
            )
        self.open.add(connection)
        return connection

    async def _keep(self, connection: Connection) -> None:
        while True:
            await connection.lost.wait()
            self.open.discard(connection)
            if not connection.answered:
                await asyncio.sleep(RECONNECT_PAUSE_S)
            try:
                connection = await self._connect()
            except OSError as error:
                self.last_error = repr(error)
                connection.answered = False
