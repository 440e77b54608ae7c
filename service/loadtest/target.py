"""The server under test: where it is, and how a request to it is spelt."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import orjson

from ...core.errors import InputError, UnavailableError, brief


class Target:
    """`url` is the server's address, with or without `route` on its end."""

    def __init__(self, url: str, route: str = "/predict", key: str | None = None) -> None:
        for name, text in {"the URL": url, "the route": route, "the key": key or ""}.items():
            if not (text.isascii() and text.isprintable()):
                raise InputError(f"{name} has a character that is not printable ASCII")
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = parts.port
        except ValueError as error:
            raise InputError(f"the URL is not valid: {error}") from None
        if parts.username is not None:
            raise InputError("the URL has a user name in it; give the server's key with --key")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or " " in url:
            raise InputError(f"the URL is {brief(url)}; expected one like http://127.0.0.1:8000")

        self.tls = parts.scheme == "https"
        self.host = parts.hostname
        self.port = port or (443 if self.tls else 80)
        self.route = "/" + route.lstrip("/")
        if self.route == "/predict" and parts.path.rstrip("/").endswith("/predict/graph"):
            self.route = "/predict/graph"
        self._prefix = parts.path.rstrip("/").removesuffix(self.route)
        self.base = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._headers = {"Host": parts.netloc} | ({"Authorization": f"Bearer {key}"} if key else {})

    def post(self, body: bytes) -> bytes:
        """The whole request as it goes on the wire, so that sending it later is one write."""
        headers = self._headers | {"Content-Type": "application/json", "Content-Length": len(body)}
        lines = [f"POST {self._prefix}{self.route} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
        return "\r\n".join(lines).encode() + b"\r\n\r\n" + body

    def get_list(self, route: str, field: str) -> list[Any]:
        """The list under `field` in the JSON answer to a GET."""
        connect = HTTPSConnection if self.tls else HTTPConnection
        try:
            with closing(connect(self.host, self.port, timeout=30)) as connection:
                connection.request("GET", self._prefix + route, headers=self._headers)
                with connection.getresponse() as response:
                    status, body = response.status, response.read()
        except (OSError, HTTPException) as error:
            raise self.unreachable(error) from None
        answered = f"GET {self.base}{route} answered {status}: {excerpt(body)}"
        if status in (401, 403):
            raise InputError(f"{answered}. Give the server's read key with --key or ONEHOP_READ_KEY.")
        if status != 200:
            raise InputError(answered)
        try:
            return list(orjson.loads(body)[field])
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{answered}, which is not what OneHop answers. For another server, give --requests FILE."
            ) from None

    def unreachable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"cannot reach {self.base}: {error!r}")


def excerpt(body: bytes) -> str:
    """The start of an answer, quoted so that it cannot steer a terminal."""
    return brief(body[:300].decode(errors="replace"), 240)
