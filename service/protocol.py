"""uvicorn's HTTP protocol, with deadlines for slow clients and a shortcut for small predictions.

The shortcut takes a plain, permitted prediction from the parser to the desk and writes the answer in one
piece: no task, no ASGI messages, no router. Anything else goes to the FastAPI app as if the shortcut did not
exist.

Clients repeat their headers, so the request lines and headers that took the shortcut are remembered, byte for
byte. A packet that is one of those and its whole body needs neither the parser nor the access check again.
"""

import asyncio
from time import monotonic, perf_counter
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ..core.errors import OneHopError
from ..core.predictor import Predictor
from ..core.scores import Scores
from .answers import error_answer
from .desk import SMALL_BODY, failure
from .exchange import JSON, PARSERS, Exchange, Request, json_exchange
from .inference_protocol import INFER_PATH, exchange
from .tensors import HEADER_LENGTH
from .worker import Worker

_MAX_HEAD_BYTES = 64 << 10
_MAX_PIPELINED = 256
_REMEMBERED_HEADS, _REMEMBERED_BYTES = 4096, 1024
_ANSWER = b"%bcontent-length: %d\r\n%b\r\n%b"
_JSON_LINE = b"content-type: application/json\r\n"


class Protocol(HttpToolsProtocol):
    _exchange: Exchange

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._worker: Worker = self.app_state["worker"]
        self._timeout = self._worker.settings.request_timeout
        self._small = min(SMALL_BODY, self._worker.settings.max_body_bytes)
        self._body: list[bytes] | None = None  # Not None while the shortcut is reading a request.
        self._heads: dict[bytes, tuple[Exchange, int]] = self.app_state["heads"]
        self._taken: bytes | None = None  # The body that the shortcut took from the latest packet.
        # Whether the last prediction was plain, and the model that it named: the next is probably alike.
        self._plain, self._model = False, None
        self._packet = b""  # The request that is being tried as a plain one.
        self._began = self._last_drained = perf_counter()
        self._queued_at: float | None = None  # When the request that awaits its answer began.
        self._receiving = self._upgrading = self._used = False
        self._head_bytes = 0
        self._watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(transport)
        self._watch = self.loop.call_later(self._timeout / 4, self._check_deadlines)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._body = None
        if self._watch:
            self._watch.cancel()

    def data_received(self, data: bytes) -> None:
        if self._queued_at is not None:
            self._worker.desk.flush()  # Pipelined answers must keep their order.
        if self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        head, _, body = data.partition(b"\r\n\r\n")
        idle = len(head) < _REMEMBERED_BYTES and not (
            self._receiving or self._queued_at is not None or self.flow.write_paused or self._app_is_busy()
        )
        known = self._heads.get(head) if idle else None
        if known and known[1] == len(body):
            self._began, self._exchange, self._used = perf_counter(), known[0], True
            plain = self._plain and known[0].route == "/predict"
            if plain and self._worker.desk.enqueue_plain(self._model, body, self._finish_plain):
                self._queued_at, self._packet = self._began, data
                return
            if self._predict(body):
                return
        self._taken = None
        self._feed(data)
        if idle and self._taken == body and not self._receiving:
            if len(self._heads) >= _REMEMBERED_HEADS:
                self._heads.clear()
            self._heads[head] = self._exchange, len(body)

    def on_message_begin(self) -> None:
        self.url, self.headers, self.expect_100_continue = b"", [], False
        self._began, self._receiving, self._used = perf_counter(), True, True

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if self._queued_at is not None or self._taken is not None:
            self._worker.desk.flush()  # Pipelined requests keep their order, and don't fill the queue.
        if self._parser().should_upgrade():
            self._upgrading = True
        elif chosen := self._shortcut():
            self._body, self._exchange = [], chosen
        else:
            self._hand_to_app()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._body is None:
            super().on_body(body)
        else:
            self._body.append(body)

    def on_message_complete(self) -> None:
        if self._upgrading:
            return
        self._receiving, self._head_bytes = False, 0
        if self._body is not None:
            body, self._body = b"".join(self._body), None
            if self._predict(body):
                self._taken = body
                return
            self._hand_to_app()
            super().on_body(body)
        super().on_message_complete()

    def shutdown(self) -> None:
        if self._queued_at is not None or (self._receiving and not self._app_is_busy()):
            self.deadline = 0.0  # The answer that is owed will close the connection.
        else:
            super().shutdown()

    def _predict(self, body: bytes) -> bool:
        """False if the request must go to the app after all."""
        desk, self._queued_at = self._worker.desk, self._began
        try:
            desk.check_room()
            if desk.enqueue(self._exchange.decode(body), self._finish):
                return True
        except Exception as error:
            self._queued_at = None
            self._refuse(error, self._began)
            return True
        self._queued_at = None
        return False

    def _feed(self, data: bytes) -> None:
        self._head_bytes += len(data)
        while data:
            data = self._parse(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")

    def _parser(self) -> Any:
        return self.parser

    def _parse(self, data: bytes) -> bytes:
        """Returns what is left to parse.

        Java's client offers HTTP/2 by default, and the parser then skips the body. Such a request is read
        again without the offer.
        """
        try:
            self._parser().feed_data(data)
            return b""
        except httptools.HttpParserUpgrade as upgrade:
            if (method := self._parser().get_method()) != b"CONNECT":
                self.parser, self._upgrading = httptools.HttpRequestParser(self), False
                lines = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
                return b"%b %b HTTP/1.1\r\n%b\r\n%b" % (
                    method,
                    self.url,
                    b"".join(lines),
                    data[upgrade.args[0] :],
                )
        except httptools.HttpParserError:
            pass
        self.send_400_response("Invalid HTTP request received.")
        return b""

    def _app_is_busy(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _shortcut(self) -> Exchange | None:
        """How to answer the request whose headers have been read, unless it needs the app."""
        headers, parser, path = dict(self.headers), self._parser(), self.url.decode("latin-1")
        if not (
            0 < int(headers.get(b"content-length", 0)) <= self._small
            and b"content-encoding" not in headers
            and parser.get_method() == b"POST"
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
            and not (self.expect_100_continue or self.flow.write_paused or self._app_is_busy())
            and self._worker.access.refusal("POST", path, headers) is None
        ):
            return None
        if path in PARSERS:
            return json_exchange(path, self._worker.limits)
        if match := INFER_PATH.fullmatch(path):
            length = headers.get(HEADER_LENGTH.encode())
            return exchange(
                match.groupdict(), None if length is None else length.decode("latin-1"), self._worker.limits
            )
        return None

    def _hand_to_app(self) -> None:
        if len(self.pipeline) >= _MAX_PIPELINED:
            raise OverflowError("too many pipelined requests")  # The parser's caller closes the connection.
        url, headers, expect = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expect
        self.headers.extend(headers)
        super().on_headers_complete()

    def _finish(self, predictor: Predictor, request: Request, scores: Scores) -> None:
        began, self._queued_at = self._queued_at or 0.0, None
        self._plain = bool(predictor.express and predictor.express.suits(request, scores))
        self._model = request.get("model")
        try:
            answer = self._exchange.encode(predictor, request, scores)
        except Exception as error:
            return self._refuse(error, began)
        self._write(200, *answer, began)

    def _finish_plain(self, answer: bytes | None) -> None:
        packet, self._packet, self._queued_at = self._packet, b"", None
        if answer is not None:
            self._write(200, answer, JSON, self._began)
        elif not self.transport.is_closing():
            self._feed(packet)

    def _refuse(self, error: Exception, began: float) -> None:
        status, body, headers = error_answer(
            error if isinstance(error, OneHopError) else failure(), self._exchange.route
        )
        self._write(status, body, JSON | headers, began)

    def _write(self, status: int, body: bytes, headers: dict[str, str], began: float) -> None:
        if self.transport.is_closing():
            return
        if metrics := self._worker.metrics:
            metrics.request(self._exchange.route, str(status), perf_counter() - began)
        lines = (
            _JSON_LINE if headers is JSON else "".join(map("%s: %s\r\n".__mod__, headers.items())).encode()
        )
        if last := monotonic() >= self.deadline:
            lines += b"connection: close\r\n"
        self.transport.write(_ANSWER % (STATUS_LINE[status], len(body), lines, body))
        if last:
            self.transport.close()

    def _check_deadlines(self) -> None:
        now = perf_counter()
        if not self.transport.get_write_buffer_size():
            self._last_drained = now
        patience = self._timeout if self._receiving or not self._used else self.timeout_keep_alive
        waiting = self._receiving or not (self._app_is_busy() or self._queued_at is not None)
        if now - self._last_drained > self._timeout or (waiting and now - self._began > patience):
            self.transport.abort()
        else:
            self._watch = self.loop.call_later(self._timeout / 4, self._check_deadlines)
