"""Request bytes to a checked request, with long feature lists read straight into arrays."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

from .compiled.lifting import lift
from .contract import Limits, check_count, check_request
from .errors import InputError, NotJSONError, OneHopError
from .graphs.contract import check_graph_request

MAX_KEYS = 1_000_000
"""Keys and lists in one body: each becomes a Python object many times the size of its text."""
_KEY_ENDS = b'":', b" :", b"\t:", b"\n:", b"\r:"
_SHORT = 384
_BATCH = re.compile(
    rb'\{(?:\s*"\w+"\s*:\s*(?:"[\w.-]*"|[\w.+-]+)\s*,){0,8}\s*"nodes"\s*:\s*(\[)\s*\{[^{}]{0,200}+(\{?)'
)
"""Options, the bracket before the nodes, and any brace within the first node."""


@dataclass(frozen=True)
class Unread:
    """A batch's `nodes`, still as the text between two brackets. They are best read by their model."""

    body: bytes
    opening: int
    closing: int
    room: int
    """No fewer than the nodes, if all are like the first."""

    def __len__(self) -> int:
        return self.room

    def parse(self, options: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
        """The whole request, by the general parser. `options` is what it has been taken for."""
        request = _parse_whole(self.body, limits)
        if request.keys() - {"matrix"} != options.keys() or any(
            request[key] != options[key] for key in options if key != "nodes"
        ):
            raise InputError("nodes: found it twice, expected it once")
        return request


def parse_request(body: bytes, limits: Limits) -> dict[str, Any]:
    """A checked request, except that a batch's `nodes` may be `Unread`."""
    if match := _BATCH.match(body):
        opening, closing = match.start(1), body.rfind(b"]")
        braces = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("{")) - 1
        room = int(braces + 1) // 2 if match[2] else int(braces)
        if opening < closing and room <= limits.batch:
            with suppress(OneHopError):
                options = check_request(load_json(body[: opening + 1] + body[closing:]), limits)
                return options | {"nodes": Unread(body, opening, closing, room)}
    return _parse_whole(body, limits)


def _parse_whole(body: bytes, limits: Limits) -> dict[str, Any]:
    document, matrix = load_with_arrays(body)
    request = check_request(document, limits)
    if matrix is not None:
        request["matrix"] = matrix
    return request


def parse_graph_request(body: bytes, limits: Limits) -> dict[str, Any]:
    return check_graph_request(load_json(body), limits)


def check_keys(text: bytes) -> None:
    if len(text) > MAX_KEYS and (opened := text.count(b"[") + text.count(b"{")) + text.count(b":") > MAX_KEYS:
        check_count("keys and lists", opened + sum(map(text.count, _KEY_ENDS)), MAX_KEYS)


def load_json(body: bytes) -> Any:
    """NaN and Infinity are read, so that validation can name the field that holds them."""
    check_keys(body)
    try:
        return from_json(body, cache_strings="keys")
    except ValueError as error:
        raise NotJSONError(f"body: expected JSON, but {error}") from None


def load_with_arrays(
    body: bytes, items: str = "nodes", key: str = "features"
) -> tuple[Any, np.ndarray | None]:
    """What `load_json` gives, but a flat list of numbers under `key` may be a float32 array.

    That goes for each of `items` or, without those, for the top object. If there are several and all have
    such a list, these are also returned as the rows of one array.
    """
    if len(body) > _SHORT and body[0] == ord("{"):
        rest, rows = lift(body, b'"%b"' % key.encode())
        if count := len(rows):
            try:
                document = load_json(rest.tobytes())
            except NotJSONError:
                return load_json(body), None  # For the place of the fault in the body as it was sent.
            listed = document.get(items)
            listed = listed if type(listed) is list else [document]
            restored = 0
            for item in listed:
                if type(item) is dict and type(at := item.get(key)) is int:
                    item[key], restored = rows[at], restored + 1
            if restored == count:
                return document, rows if count == len(listed) > 1 else None
    return load_json(body), None
