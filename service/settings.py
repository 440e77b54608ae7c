"""A server's settings. Each is an option of `onehop serve` and an ONEHOP_* variable."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    models: Path = Path("models")
    state: Path | str = field(default="state", repr=False)
    """A folder, or the URL of a log server, which may hold a password."""
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    device: str = "auto"

    read_key: str | None = field(default=None, repr=False)
    write_key: str | None = field(default=None, repr=False)
    open: bool = False
    allowed_hosts: tuple[str, ...] = ()

    max_body_bytes: int = 32 << 20
    max_batch: int = 4096
    max_neighbors: int = 100_000
    max_queue: int = 2048
    request_timeout: float = 20.0
    drain_seconds: float = 1.0
    compact_bytes: int = 4 << 20
    metrics: bool = True
