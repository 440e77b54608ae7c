"""Live writes as they are logged: raw values that any version of a model can read.

This is a stored format. Later releases must go on reading it.
"""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

import numpy as np

from .errors import InputError


class NodeEntry(TypedDict):
    id: str
    create: NotRequired[bool]
    """Without it, a write to a node that does not exist is skipped."""
    features: NotRequired[dict[str, Any]]
    """{"columns": {...}}, {"dense": [...]} or {"width": n, "indices": [...], "values": [...]}."""
    label: NotRequired[str | None]


class Entry(TypedDict, total=False):
    """Applied in the order of these keys. An edge is skipped if either end does not exist by then."""

    directed: bool
    remove_edges: list[tuple[str, str]]
    remove_nodes: list[str]
    nodes: list[NodeEntry]
    add_edges: list[tuple[str, str, float]]


def pack_vector(vector: np.ndarray) -> dict[str, Any]:
    vector = vector.astype(np.float32)
    (indices,) = (vector != 0).nonzero()
    if 4 * len(indices) >= len(vector):
        return {"dense": vector.tolist()}
    return {"width": len(vector), "indices": indices.tolist(), "values": vector[indices].tolist()}


def unpack_features(packed: Mapping[str, Any]) -> np.ndarray | dict[str, Any]:
    if "columns" in packed:
        return packed["columns"]
    if "dense" in packed:
        return np.array(packed["dense"], np.float32)
    vector = np.zeros(packed["width"], np.float32)
    vector[packed["indices"]] = packed["values"]
    return vector


def check_form(features: object, columns: bool) -> None:
    """A table model stores raw columns only: a vector would mean something else to its next version."""
    if columns and not isinstance(features, dict):
        raise InputError("features: found numbers, expected raw values by column, which outlast retraining")
