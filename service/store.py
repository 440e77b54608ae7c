"""Where one model's log and choice of version are kept: in a folder, or on a server that replicas share."""

from pathlib import Path
from typing import Protocol

from ..core.durable import locked, replace_file
from ..core.extras import require
from .address import locate
from .log import LOG_FILE, SQLiteLog, UpdateLog


class Store(Protocol):
    shared: bool
    """Other machines write here too, and their writes take a moment to arrive."""
    choice_name: str

    def open_log(self) -> UpdateLog:
        """For a server: made if need be, and kept up to date."""
        ...

    def find_log(self) -> UpdateLog | None:
        """For a command, which creates nothing."""
        ...

    def read_choice(self) -> bytes | None: ...

    def swap_choice(self, old: bytes | None, new: bytes) -> bool:
        """Store `new` durably if `old` is still there."""
        ...


def open_store(state: Path | str, model: str) -> Store:
    place = locate(state)
    if isinstance(place, Path):
        return FolderStore(place / model)
    require("redis")
    from .streams.store import RedisStore

    return RedisStore(place, model)


class FolderStore:
    shared = False

    def __init__(self, folder: Path) -> None:
        self._folder, self._choice = folder, folder / "serving.json"
        self.choice_name = str(self._choice)

    def open_log(self) -> SQLiteLog:
        return SQLiteLog(self._folder)

    def find_log(self) -> SQLiteLog | None:
        return self.open_log() if (self._folder / LOG_FILE).exists() else None

    def read_choice(self) -> bytes | None:
        try:
            return self._choice.read_bytes()
        except FileNotFoundError:
            return None

    def swap_choice(self, old: bytes | None, new: bytes) -> bool:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._folder):
            if self.read_choice() != old:
                return False
            replace_file(self._choice, [new])
        return True
