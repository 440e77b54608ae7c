"""Request bytes to a checked request, with long feature lists read straight into arrays."""

from typing import Any

import numpy as np
import simdjson
from pydantic_core import from_json

from .contract import Limits, check_count, check_request
from .errors import InputError, NotJSONError
from .graphs.contract import check_graph_request

MAX_KEYS = 1_000_000
"""Keys and lists in one body: each becomes a Python object many times the size of its text."""
_SHORT = 384
_MOST_FIELDS = 16


class _Unusual(Exception):
    """The body is left to the general parser."""


def parse_request(body: bytes, limits: Limits) -> dict[str, Any]:
    return check_request(load_with_arrays(body, limits), limits)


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


def load_with_arrays(body: bytes, limits: Limits) -> Any:
    """What `load_json` gives, except that a node's flat list of numeric `features` may be an array."""
    if len(body) > _SHORT and body[0] == ord("{") and b"[" in body:
        try:
            document: Any = simdjson.Parser().parse(body)
            fields, lists = _fields(document, limits, True)
            # simdjson flattens nested lists in silence, so every bracket must be accounted for.
            at = -1
            for _ in range(lists + 1):
                at = body.find(b"[", at + 1)
            if at < 0:
                return fields
        except InputError:
            raise
        except (_Unusual, ValueError, TypeError, KeyError, RuntimeError):
            pass
    return load_json(body)


def _fields(source: Any, limits: Limits, top: bool) -> tuple[dict[str, Any], int]:
    """A request or one of its nodes as a dict, and the number of lists in it."""
    if type(source) is not simdjson.Object or (count := len(source)) > _MOST_FIELDS:
        raise _Unusual
    fields: dict[str, Any] = {}
    lists = 0
    for key in source:
        value = source[key]
        if type(value) is simdjson.Array:
            lists += 1
            if key == "features":
                value = np.frombuffer(value.as_buffer(of_type="d"))
            elif key == "nodes" and top:
                check_count("nodes", len(value), limits.batch)
                nodes = [_fields(node, limits, False) for node in value]
                value = [node for node, _ in nodes]
                lists += sum(inner for _, inner in nodes)
            elif len(value) <= limits.neighbors:
                value = list(value)
                if not {str, int, float}.issuperset(map(type, value)):
                    raise _Unusual
            else:
                raise _Unusual
        elif type(value) is simdjson.Object:
            raise _Unusual
        fields[key] = value
    if len(fields) != count:  # A repeated key: simdjson finds its first value, and JSON readers the last.
        raise _Unusual
    return fields, lists
