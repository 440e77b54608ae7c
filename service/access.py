"""Who may ask what: API keys or, without any, checks that keep web pages out."""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address

from ..core.errors import InputError, brief
from .answers import Refusal
from .settings import Settings

PROBES = frozenset({"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"})
_DOCS = frozenset({"/", "/docs", "/openapi.json"})


def check_exposure(settings: Settings) -> None:
    if settings.read_key and settings.read_key == settings.write_key:
        raise InputError("the read key and the write key are the same, so readers could write; change one")
    try:
        loopback = settings.host == "localhost" or ip_address(settings.host).is_loopback
    except ValueError:
        loopback = False
    if not (loopback or settings.read_key or settings.write_key or settings.open):
        raise InputError(
            f"--host {settings.host} would let anyone who can reach it read and change stored nodes. "
            "Set ONEHOP_READ_KEY and ONEHOP_WRITE_KEY, or pass --open."
        )


class Access:
    def __init__(self, settings: Settings) -> None:
        self._read_key, self._write_key = (
            (settings.read_key or "").encode(),
            (settings.write_key or "").encode(),
        )
        self.keyed = bool(self._read_key or self._write_key)
        self._hosts = frozenset(
            host.lower() for host in ("localhost", settings.host, *settings.allowed_hosts)
        )

    def refusal(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Refusal | None:
        if path in PROBES and method != "POST":
            return None
        return (
            self._check_key(method, path, headers)
            if self.keyed
            else self._check_browser(method, path, headers)
        )

    def _check_key(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Refusal | None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        writer, reader = hmac.compare_digest(key, self._write_key), hmac.compare_digest(key, self._read_key)
        if not (key and (writer or reader) and scheme.lower() == b"bearer"):
            return (
                None
                if path in _DOCS and method != "POST"
                else Refusal(401, "Authorization: expected `Bearer KEY` with a valid key")
            )
        if not writer and method == "POST" and not path.startswith(("/predict", "/v2/")):
            return Refusal(
                403, "Authorization: found the read key, expected the write key (ONEHOP_WRITE_KEY)"
            )
        return None

    def _check_browser(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Refusal | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not _is_allowed(host, self._hosts):
            return Refusal(
                403,
                f"Host: found {brief(host.decode('latin-1'))}, expected localhost or an IP address. "
                "Add the name to ONEHOP_ALLOWED_HOSTS, or set an API key.",
            )
        if origin is not None and origin.partition(b"://")[2] != host:
            return Refusal(403, "Origin: found another site's page, expected none")
        # A page can send a form's types, or none, without asking first. Triton's client sends none, and is
        # told from a page by having no Origin.
        kind = headers.get(b"content-type", b"")
        if method == "POST" and kind != b"application/json":
            kind = kind.partition(b";")[0].strip().lower()
            if kind != b"application/json" and not (
                path.startswith("/v2/") and kind in (b"", b"application/octet-stream")
            ):
                return Refusal(
                    415, f"Content-Type: found {brief(kind.decode('latin-1'))}, expected application/json"
                )
        return None


@lru_cache(64)
def _is_allowed(host: bytes, allowed: frozenset[str]) -> bool:
    """A page reaches a local port by pointing its own name at it, so an address in Host is always safe."""
    text = host.decode("latin-1").lower()
    name = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
    try:
        return name in allowed or bool(ip_address(name).version)
    except ValueError:
        return False
