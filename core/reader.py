"""JSON to a `Block` in one compiled call, for one model."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from .block import Block, Lists
from .compiled import columns
from .compiled.hop import SKIPPED
from .compiled.nodes import ID_ENDS, LISTS, NEIGHBOR_ENDS, STATUS, TOP_K, read_nodes
from .contract import Limits
from .encoding import Encoder
from .encoding.encoder import Writer, places_of
from .encoding.values import Expected
from .errors import OneHopError
from .ids import IdIndex
from .parsing import MAX_KEYS, Unread, check_keys, load_json
from .strings import Strings

_KINDS = {
    "number": columns.NUMBER,
    "boolean": columns.BOOLEAN,
    "category": columns.CATEGORY,
    "text": columns.TEXT,
    "vector": columns.VECTOR,
}


Read = tuple[Block, np.ndarray, list[int]]
"""The nodes, each one's `top_k` or 0, and a node's place for each category that training never saw."""


class Reader:
    def __init__(self, encoder: Encoder, limits: Limits) -> None:
        self._width, self._limits = encoder.schema.width, limits
        self._writers, self._tables = _tables(encoder)
        self._keys_each = 10 + 2 * len(self._writers)
        """The most keys, objects and lists in a plain node, apart from values left to the encoder."""

    def requests(self, bodies: Sequence[bytes], model: bytes) -> Read | None:
        """Bodies for one node each, which must give the JSON string `model` unless that is empty."""
        return self._read(b"\0".join(bodies), 0, model, len(bodies))[0]

    def batch(self, nodes: Unread) -> Read | None:
        """None unless every node is plain."""
        read, end = self._read(nodes.body, nodes.opening, b"", len(nodes))
        return read if read and end == nodes.closing and read[0].status.min() != SKIPPED else None

    def _read(self, body: bytes, opening: int, model: bytes, room: int) -> tuple[Read | None, int]:
        if self._width >= 1 << 24:  # Indices are read as float32.
            return None, 0
        x, facts = np.empty((room, self._width), np.float32), np.zeros((LISTS + 1, room + 1), np.int64)
        texts, lists = np.empty((3, len(body)), np.uint8), np.empty((2, len(body) // 2 + 2), np.int64)
        count, end, listed, left, owners = read_nodes(
            body, opening, model, x, facts, texts, lists, *self._tables
        )
        if not count or listed > self._limits.neighbors:
            return None, end
        if opening and count * self._keys_each + left > MAX_KEYS:
            check_keys(body)
        if count < room:
            x, facts = x[:count], facts[:, : count + 1]
        block = Block(Strings(texts[0], facts[ID_ENDS]), x, facts[STATUS, 1:])
        if listed >= 0:
            names = Strings(texts[1], lists[0, : listed + 1])
            block.lists = Lists(names, facts[NEIGHBOR_ENDS], facts[LISTS, 1:])
        unseen = self._encode(block, texts[2, :left].tobytes(), lists[1, :owners].tolist()) if left else []
        return (block, facts[TOP_K, 1:], unseen), end

    def _encode(self, block: Block, left: bytes, owners: list[int]) -> list[int]:
        """Write the values that the kernel left. A node with a bad one is skipped."""
        nodes, unseen = owners[::2], []
        try:
            values = load_json(b"[%b0]" % left)
        except OneHopError:
            block.status[nodes] = SKIPPED
            return unseen
        cells, width, writers = block.x.reshape(-1).data, self._width, self._writers
        for node, column, value in zip(nodes, owners[1::2], values, strict=False):
            try:
                if writers[column](value, cells[node * width :]):
                    unseen.append(node)
            except Expected:
                block.status[node] = SKIPPED
        return unseen


def _tables(encoder: Encoder) -> tuple[list[Writer], tuple[Any, ...]]:
    """A writer for each column, and the tables of `compiled/columns.py`."""
    plan, writers, places, start = [], [], {}, 0
    for at, column in enumerate(encoder.schema.columns or ()):
        plan.append((_KINDS.get(column.kind, columns.OTHER), start, start + column.width, column.size))
        writers.append(encoder.writers[column.name])
        places |= {columns.key(at, value): place for value, place in places_of(column, start).items()}
        start += column.width
    names = [*encoder.writers, *encoder.ignored] if plan else []
    for at, name in enumerate(names):
        for escaped in (False, True):
            places[columns.key(columns.NAMES, json.dumps(name, ensure_ascii=escaped)[1:-1])] = at
    plan += [(columns.OTHER, 0, 0, 0)] * (len(names) - len(plan))
    writers += [lambda *_: None] * (len(names) - len(writers))
    keys, blank = Strings.of(places), encoder.encode({})[0] if plan else np.zeros(0, np.float32)
    arrays = np.array(plan, np.int64).reshape(-1, 4), blank, np.array(list(places.values()), np.int64)
    return writers, (*arrays, *IdIndex(keys, *IdIndex.build(keys)).arrays)
