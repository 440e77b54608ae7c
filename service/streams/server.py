"""The connection to the log server, and whether that server can be trusted with writes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from redis import AuthenticationError, OutOfMemoryError, ReadOnlyError, Redis, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..address import PASSWORD_VARIABLE, RedisAddress
from ..log import LogDownError
from .layout import key

_DURABLE = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


class Server:
    def __init__(self, address: RedisAddress) -> None:
        self.address = address
        tls_files: dict[str, Any] = dict(address.tls_files)
        self.client: Any = Redis(
            address.host,
            address.port,
            address.database,
            username=address.user,
            password=address.password,
            ssl=address.tls,
            socket_timeout=address.timeout,
            socket_connect_timeout=address.timeout,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
            max_connections=10_000,
            **tls_files,
        )

    @contextmanager
    def asking(self, outcome: str = "") -> Iterator[Any]:
        """The client, with its errors turned into ours."""
        try:
            yield self.client
        except (RedisError, OSError) as error:
            raise LogDownError(f"the log server {self.address} failed: {_cause(error)}.{outcome}") from None

    def weakness(self) -> str | None:
        """Why no write should be sent here now. Raises if the server cannot be reached."""
        return self.weak_settings() or self._refusal()

    def weak_settings(self) -> str | None:
        """How the server's settings could lose an acknowledged write."""
        remedy = "To accept the risk, add ?unchecked=yes to --state."
        with self.asking() as client:
            client.ping()
            if self.address.unchecked:
                return None
            try:
                found = client.config_get("*append*") | client.config_get("maxmemory*")
            except ResponseError:
                return (
                    f"the log server {self.address} refuses CONFIG GET, so nothing shows that it keeps "
                    f"acknowledged writes. {remedy}"
                )
        expected = _DURABLE | ({} if found.get("maxmemory") == "0" else {"maxmemory-policy": "noeviction"})
        faults = [
            f"found {name} {found.get(name)}, expected {value}"
            for name, value in expected.items()
            if found.get(name) != value
        ]
        if faults:
            return (
                f"the log server {self.address} could lose acknowledged writes: {'; '.join(faults)}. {remedy}"
            )
        return None

    def _refusal(self) -> str | None:
        with self.asking() as client:
            try:
                # Refused whenever a write would be, yet it stores nothing, since the key does not exist.
                client.set(key(self.address.prefix, "-", "probe"), "", xx=True)
            except ResponseError as error:
                return f"the log server {self.address} takes no writes: {_cause(error)}."
        return None


def _cause(error: Exception) -> str:
    if isinstance(error, OutOfMemoryError):
        return "it is full. Raise its maxmemory"
    if isinstance(error, ReadOnlyError):
        return "it is a read-only copy. Give --state its primary"
    if isinstance(error, AuthenticationError):
        return (
            f"{str(error).rstrip('. ')}. Check {PASSWORD_VARIABLE}, or the user and password in ONEHOP_STATE"
        )
    # A server quotes the arguments of a command that it does not know, and the hash of a script that fails.
    return re.split(", with args| script: ", str(error))[0].rstrip(". ")


@cache
def connect(address: RedisAddress) -> Server:
    """One pool of connections for the life of the process."""
    return Server(address)
