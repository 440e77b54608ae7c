"""One model's state on the log server."""

import uuid

from ...core.errors import OneHopError
from ..address import RedisAddress
from ..log import LogDownError
from . import layout
from .log import RedisLog
from .server import connect


class RedisStore:
    shared = True

    def __init__(self, address: RedisAddress, model: str) -> None:
        self._server, self._model = connect(address), model
        self.choice_name = f"{self._key('choice')} at {address}"

    def open_log(self) -> RedisLog:
        if weakness := self._server.weak_settings():
            raise OneHopError(weakness)
        keys = [self._key(part) for part in layout.SCRIPT_KEYS]
        with self._server.asking() as client:
            client.eval(layout.CREATE, len(keys), *keys, layout.LAYOUT_FORMAT, uuid.uuid4().hex[:16])
        return RedisLog(self._server, self._model, follow=True)

    def find_log(self) -> RedisLog | None:
        with self._server.asking() as client:
            found = client.exists(*map(self._key, layout.SCRIPT_KEYS))
        return RedisLog(self._server, self._model, follow=False) if found else None

    def read_choice(self) -> bytes | None:
        with self._server.asking() as client:
            choice, dispute = client.mget(self._key("choice"), self._key("dispute"))
        if dispute:
            raise LogDownError(dispute.decode())
        return choice

    def swap_choice(self, old: bytes | None, new: bytes) -> bool:
        with self._server.asking() as client:
            return bool(client.eval(layout.SWAP, 1, self._key("choice"), old or b"", new))

    def _key(self, part: str) -> str:
        return layout.key(self._server.address.prefix, self._model, part)
