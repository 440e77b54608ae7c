"""What `--state` names: a folder, or a Redis or Valkey server. No message here quotes a URL."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from ..core.errors import InputError

PASSWORD_VARIABLE = "ONEHOP_STATE_PASSWORD"
_URL = re.compile(r"\s*rediss?:|.*://|[^/]*:[0-9]{4,5}(/[0-9]*)?(\?.*)?\s*$", re.IGNORECASE)
"""Also one that is quoted or lacks its scheme. As a folder's name, it would give each replica its own log."""
_FORM = "redis://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?OPTIONS], or rediss:// for TLS"
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_OPTIONS = {
    "prefix": (r"[A-Za-z0-9._:-]{1,100}", "up to 100 letters, digits, dots, colons, dashes and underscores"),
    "timeout": (r"[1-9][0-9]{0,2}(\.[0-9]+)?|0\.[1-9][0-9]*", "seconds, from 0.1 to 999"),
    "unchecked": ("yes|no", "yes or no"),
    **dict.fromkeys(_TLS_FILES, (".+", "a file's path")),
}


@dataclass(frozen=True)
class RedisAddress:
    host: str
    port: int
    database: int
    tls: bool
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)
    prefix: str
    timeout: float
    unchecked: bool
    """The operator vouches for the server's durability."""
    tls_files: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"redis{'s' * self.tls}://{host}:{self.port}/{self.database}"


def locate(state: Path | str) -> Path | RedisAddress:
    if not _URL.match(str(state)):
        return Path(state)
    try:
        url = urlsplit(str(state).strip())
        port, database = url.port or 6379, re.fullmatch("/?([0-9]{0,9})/?", url.path)
        # A later @ means that a password's / or ? ended the host early, and the host would be part of it.
        if url.scheme not in ("redis", "rediss") or not (url.hostname and database) or "@" in url.query:
            raise ValueError
        if url.fragment or "" in url.hostname.removesuffix(".").split("."):
            raise ValueError
    except ValueError:
        raise InputError(
            f"--state: found a URL of another form, expected {_FORM}, with no quotes around it. "
            f"Percent-encode a password's punctuation, or put the password in {PASSWORD_VARIABLE}."
        ) from None
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    for name, value in options.items():
        if name not in _OPTIONS:
            raise InputError(f"--state: found an unknown option, expected some of {', '.join(_OPTIONS)}")
        if not re.fullmatch(_OPTIONS[name][0], value):
            raise InputError(f"--state: found another value for {name}, expected {_OPTIONS[name][1]}")
        if name in _TLS_FILES and url.scheme != "rediss":
            raise InputError(f"--state: found {name} with redis://, which has no TLS; expected rediss://")
    return RedisAddress(
        host=url.hostname,
        port=port,
        database=int(database[1] or 0),
        tls=url.scheme == "rediss",
        user=unquote(url.username or "") or None,
        password=unquote(url.password or "") or os.environ.get(PASSWORD_VARIABLE) or None,
        prefix=options.get("prefix", "onehop"),
        timeout=float(options.get("timeout", 2)),
        unchecked=options.get("unchecked") == "yes",
        tls_files=tuple((name, options[name]) for name in _TLS_FILES if name in options),
    )


def holds_password(state: str) -> bool:
    return isinstance(locate(state), RedisAddress) and bool(urlsplit(state.strip()).password)
