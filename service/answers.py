"""Errors as HTTP answers."""

from typing import NamedTuple

import orjson

from ..core.errors import InputError, NotFoundError, NotJSONError, OneHopError, TooLargeError


class Refusal(OneHopError):
    """A fault of HTTP itself, with its status."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class ErrorAnswer(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


_STATUSES = ((NotJSONError, 400), (NotFoundError, 404), (TooLargeError, 413), (InputError, 422))
_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


def error_answer(error: OneHopError, path: str) -> ErrorAnswer:
    """The Open Inference Protocol has its own key for the message."""
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)
    status = error.status if isinstance(error, Refusal) else status
    body = orjson.dumps({"error" if path.startswith("/v2") else "detail": str(error)})
    return ErrorAnswer(status, body, _HEADERS.get(status, {}))
