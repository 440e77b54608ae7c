"""A labelled graph, as every loader hands it to training."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from scipy.sparse import csr_array

from ..core.encoding import FeatureSchema
from ..core.stamp import Stamp
from ..core.strings import Strings


class Role(IntEnum):
    """A node's place in a split that the user gave."""

    NONE = -1
    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Graph:
    ids: Strings
    x: np.ndarray | csr_array
    """float32 [nodes, schema.width]: the vectors that requests carry, before any scaling."""
    adjacency: csr_array
    """Row v lists the nodes whose messages reach v, as `adjacency_of` builds it."""
    labels: np.ndarray
    """int32 [nodes]: an index into `classes`, or -1 for unlabelled."""
    classes: list[str]
    schema: FeatureSchema
    directed: bool = False
    weighted: bool = False
    rows: Strings | None = None
    """For a graph read from a table: each node's columns as they were given, as a JSON object."""
    id_column: str = "id"
    label_column: str = "label"
    roles: np.ndarray | None = None
    """int8 [nodes] of `Role`, when the user chose the split."""
    stamp: Stamp | None = None
    notes: list[str] = field(default_factory=list)
    """What the user should know about the data, a sentence each, for the terminal and the report."""


def adjacency_of(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int, directed: bool
) -> csr_array:
    """float32 CSR with sorted rows and no self-loops. A repeated edge keeps its last weight."""
    proper = source != target
    source, target = source[proper].astype(np.int64), target[proper].astype(np.int64)
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys = target * nodes + source
    if weight is None:
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
        data = np.ones(len(keys), np.float32)
    else:
        keys, last = np.unique(keys[::-1], return_index=True)
        data = weight[proper][::-1][last].astype(np.float32)
    indptr = np.searchsorted(keys, np.arange(nodes + 1) * nodes)
    index = np.int32 if 2 * len(keys) < 2**31 else np.int64
    half = csr_array((data, (keys % nodes).astype(index), indptr.astype(index)), shape=(nodes, nodes))
    return half if directed else csr_array(half + half.T)
