"""Request bytes to a checked request, with long feature lists read straight into arrays."""

from typing import Any

import numpy as np
from pydantic_core import from_json

from .compiled.lifting import lift
from .contract import Limits, check_count, check_request
from .errors import NotJSONError
from .graphs.contract import check_graph_request

MAX_KEYS = 1_000_000
"""Keys and lists in one body: each becomes a Python object many times the size of its text."""
_SHORT = 384


def parse_request(body: bytes, limits: Limits) -> dict[str, Any]:
    document, matrix = load_with_arrays(body)
    request = check_request(document, limits)
    if matrix is not None:
        request["matrix"] = matrix
    return request


def parse_graph_request(body: bytes, limits: Limits) -> dict[str, Any]:
    return check_graph_request(load_json(body), limits)


def check_keys(text: bytes) -> None:
    if len(text) > MAX_KEYS:
        check_count("keys and lists", sum(map(text.count, (b'":', b"[", b"{"))), MAX_KEYS)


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
