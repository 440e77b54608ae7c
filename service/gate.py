"""What every request passes on its way to a route: access, the body's limits, and counting."""

import asyncio
import zlib
from collections.abc import Callable, Mapping
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import NotJSONError, OneHopError, TooLargeError, UnavailableError, brief
from .answers import Refusal, error_answer
from .desk import SMALL_BODY
from .exchange import PARSERS
from .worker import Worker

BODY = "onehop.body"
_BODIES_AT_ONCE = 4


def error_response(error: OneHopError, path: str) -> Response:
    status, body, headers = error_answer(error, path)
    return Response(body, status, headers, "application/json")


class Gate:
    """Large bodies, coming in or going out, share one budget of memory; past it they get a 503."""

    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        self._app, self._worker = app, worker
        self._limit = worker.settings.max_body_bytes
        self._spare = _BODIES_AT_ONCE * max(self._limit, 8 << 20)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, held, headers = perf_counter(), 500, 0, dict(scope["headers"])

        def hold(size: int) -> None:
            nonlocal held
            if size > max(held, SMALL_BODY):
                if size - held > self._spare:
                    raise UnavailableError("overloaded: too many large requests are in progress; try again")
                self._spare, held = self._spare - (size - held), size

        async def watched_send(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                hold(min(self._limit, int(dict(message["headers"]).get(b"content-length", 0))))
                status = message["status"]
            elif held and not message.get("more_body"):
                # The second send returns once the client has read the first, so the budget is held till then.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        try:
            if refusal := self._worker.access.refusal(scope["method"], scope["path"], headers):
                raise refusal
            if scope["method"] == "POST":
                scope[BODY] = await self._read(headers, receive, hold)
            await self._app(scope, receive, watched_send)
        except OneHopError as error:
            await error_response(error, scope["path"])(scope, receive, watched_send)
        finally:
            self._spare += held
            scope.pop(BODY, None)
            if metrics := self._worker.metrics:
                known = scope["path"] if scope["path"] in (*PARSERS, "/graph/updates") else "other"
                metrics.request(
                    getattr(scope.get("route"), "path", known), str(status), perf_counter() - began
                )

    async def _read(
        self, headers: Mapping[bytes, bytes], receive: Receive, hold: Callable[[int], None]
    ) -> bytes:
        self._check_size(int(headers.get(b"content-length", 0)))
        encoding = headers.get(b"content-encoding", b"identity").lower()
        if encoding not in (b"identity", b"gzip", b"deflate"):
            raise Refusal(
                415, f"Content-Encoding: found {brief(encoding.decode('latin-1'))}, expected gzip or deflate"
            )
        chunks, size, more = [], 0, True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise Refusal(400, "body: the connection closed before it ended")
            chunks.append(message.get("body", b""))
            size, more = size + len(chunks[-1]), message.get("more_body", False)
            self._check_size(size)
            hold(size)
        body = b"".join(chunks)
        if encoding == b"identity":
            return body
        inflated = _inflate(body, SMALL_BODY)
        if len(inflated) > SMALL_BODY:
            hold(self._limit)
            inflated = await asyncio.to_thread(_inflate, body, self._limit)
        self._check_size(len(inflated))
        return inflated

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(f"body: found {size:,} bytes or more, expected at most {self._limit:,}")


def _inflate(body: bytes, limit: int) -> bytes:
    """Stops one byte past `limit`."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        inflated = inflater.decompress(body, limit + 1)
    except zlib.error as error:
        raise NotJSONError(f"body: expected compressed data, but {error}") from None
    if len(inflated) <= limit and not inflater.eof:
        raise NotJSONError("body: expected compressed data, but it ends early")
    return inflated
