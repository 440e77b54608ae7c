"""The connection to the log server, and whether that server can be trusted with writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from redis import Redis, RedisError, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..address import RedisAddress
from ..log import LogDownError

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
            # A server quotes the arguments of a command that it does not know.
            cause = str(error).partition(", with args")[0].rstrip(". ")
            raise LogDownError(f"the log server {self.address} failed: {cause}.{outcome}") from None

    def weakness(self) -> str | None:
        """How the server's settings could lose an acknowledged write. Raises if it cannot be reached."""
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


@cache
def connect(address: RedisAddress) -> Server:
    """One pool of connections for the life of the process."""
    return Server(address)
