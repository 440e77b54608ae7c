"""A neighbor list that a request gives in place of the cached one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import InputError, brief
from .graph import CachedGraph
from .scores import Scores, name_of

Listed = tuple[np.ndarray, Sequence[tuple[str, int]], np.ndarray | None]
"""Graph rows, (id, row in the student's output) of peers in the same request, and the weights of both."""


def listed_neighbors(graph: CachedGraph, request: Scores, at: int, node_id: str | None) -> Listed:
    node = request.items[at]
    names, given = list(map(str, node.get("neighbors") or ())), node.get("neighbor_weights")
    if given is not None and (len(given) != len(names) or node.get("neighbors") is None):
        raise InputError(
            f"neighbor_weights: found {len(given)}, expected one for each of {len(names)} neighbors"
        )
    listed: dict[Any, Any] = dict.fromkeys(names) if given is None else dict(zip(names, given, strict=True))
    listed.pop(node_id, None)
    rows: dict[str, int] = {}
    peers: dict[str, int] = {}
    for name, row in zip(listed, graph.rows_of(listed), strict=True):
        if row is not None and row not in graph.unusable:
            rows[name] = row
        elif (position := _peer(request, name)) is not None:
            peers[name] = position
        else:
            request.unknown_neighbors.setdefault(at, []).append(name)
    weights = None if given is None else np.array([listed[name] for name in (*rows, *peers)], np.float32)
    return np.array(list(rows.values()), np.int32), list(peers.items()), weights


def _peer(request: Scores, name: str) -> int | None:
    if request.peers is None:
        request.peers = {}
        for node_id, position in zip(map(name_of, request.items), request.fresh, strict=False):
            request.peers[node_id] = -1 if node_id in request.peers else position
    if (position := request.peers.get(name)) == -1:
        raise InputError(f"neighbors: found {brief(name)}, the id of several nodes here, expected of one")
    return position
