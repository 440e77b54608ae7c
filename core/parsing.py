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


def load_with_arrays(body: bytes) -> tuple[Any, np.ndarray | None]:
    """What `load_json` gives, except that nodes' flat lists of numeric `features` may be float32 arrays.

    If every one of `nodes` has such a list, they are also returned as the rows of one array.
    """
    if len(body) > _SHORT and body[0] == ord("{"):
        rest, rows = lift(body)
        if count := len(rows):
            try:
                document = load_json(rest.tobytes())
            except NotJSONError:
                return load_json(body), None  # For the place of the fault in the body as it was sent.
            nodes = document.get("nodes")
            nodes = nodes if type(nodes) is list else [document]
            restored = 0
            for node in nodes:
                if type(node) is dict and type(at := node.get("features")) is int:
                    node["features"], restored = rows[at], restored + 1
            if restored == count:
                return document, rows if count == len(nodes) > 1 else None
    return load_json(body), None
